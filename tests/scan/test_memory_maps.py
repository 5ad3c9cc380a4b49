"""What a report says of steps, memory and tensor maps, in Python, in words and as a picture."""

import pickle
from xml.etree import ElementTree

import pytest

from gpudesc import DescriptorError
from gpudesc.memory import TiledMap
from gpudesc.scan import assert_clean, scan, scan_files
from tests.scan.pipelines import RINGS, gemm
from tests.scan.sketches import either, loop, mmas, sketch


def tensor_map(box=(64, 128), swizzle="128B"):
    return TiledMap(type="f16", dims=(4096, 4096), box=box, swizzle=swizzle)


def texts_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(("ring", "stages"), [(ring, 3 if ring == "reciprocal" else 4) for ring in RINGS])
def test_steps_and_stages_are_found_for_every_kind_of_ring(ring, stages):
    (memory,) = scan(gemm(ring=ring, stages=stages)).memory
    found = [(steps.operand, steps.offsets, steps.stages, steps.stride) for steps in memory.steps]
    assert found == [(name, (0, 32, 64, 96), stages, 49152) for name in "ab"]


def test_a_ring_that_only_some_trips_advance_has_no_stage_too_many():
    advance = "add.s32 y, d0, 1; setp.lt.u32 r, y, 4; selp.b32 d0, y, 0, r;"
    product = "mad.lo.s32 x, d0, 8192, base;" + mmas("x")
    body = "".join(either("lt.s32 p, trip, m", product + advance, name=name) for name in ("first", "second"))
    (memory,) = scan(sketch("mov.b32 d0, 0;" + loop(body))).memory
    assert {steps.stages for steps in memory.steps if steps.operand == "b"} == {4}


def test_a_rolled_loop_over_two_columns_of_atoms_has_its_steps_behind_a_mask():
    column = "shl.b32 x, trip, 11; and.b32 x, x, -8192; shl.b32 y, trip, 5; and.b32 y, y, 96; or.b32 x, x, y;"
    part = "shr.u32 y, tid, 7; mad.lo.s32 x, y, 16384, x; add.s32 x, x, base; and.b32 x, x, 0x3FC60;"
    (memory,) = scan(sketch(loop(column + part + mmas("x", (0,)), trips=8))).memory
    assert [(steps.offsets, steps.stages) for steps in memory.steps] == [((0, 32, 64, 96, 8192, 8224, 8256, 8288), 1)]


def test_the_map_leaves_out_a_start_that_only_a_form_has():
    """At least one of the two choices is made."""
    tests = ("lt.u32 p, n, 5", "gt.u32 p, n, 2")
    choices = "".join(f"setp.{test}; selp.b32 y, 8192, 0, p; add.s32 x, x, y;" for test in tests)
    (memory,) = scan(sketch("mov.b32 x, base;" + choices + mmas("x") + mmas("base+8192", d="m"))).memory
    assert [region.offset for region in memory.buffers[0].regions if region.role == "b"] == [8192]


def test_buffers_have_their_regions():
    (memory,) = scan(gemm()).memory
    found = {
        (buffer.space, buffer.address): [(r.role, r.offset, r.size, r.count, r.stride) for r in buffer.regions]
        for buffer in memory.buffers
    }
    assert found == {
        ("shared", 1024): [("mbarrier", 0, 8, 4, 8)],
        ("shared", 2048): [("a", 0, 16384, 4, 49152), ("b", 16384, 32768, 4, 49152)],
        ("tensor", None): [("d", 0, 256, 1, 0)],
    }
    assert pickle.loads(pickle.dumps(scan(gemm()))).memory == (memory,)


def test_a_map_that_is_not_given_is_described():
    def needs(**maps):
        (memory,) = scan(gemm(), maps=maps).memory
        return [(n.parameter, n.index, n.swizzle, n.inner_bytes, n.box_bytes, n.is_exact) for n in memory.map_needs]

    assert needs() == [("map_a", 0, "128B", 128, 16384, True), ("map_b", 1, "128B", 128, 32768, True)]
    assert needs(map_a=tensor_map()) == [("map_b", 1, "128B", 128, 32768, True)]


def test_the_text_gives_steps_memory_and_needs(run):
    output = run("scan", input=gemm(columns=128)).output
    assert "start +0, +32, +64, +96; 4 stages of 49152" in output
    assert "shared memory, pool at 0x800: dynamic" in output
    assert "+16384  b         4 x 32768 bytes, 49152 apart" in output
    assert "256 columns  <- tmem.allocation" in output
    assert "the map map_b must have 128B swizzle, an inner box of 128 bytes, 32768 bytes a box" in output
    assert "shared memory" not in run("scan", "--quiet", input=gemm()).output


def test_the_picture_marks_each_fault(run, tmp_path):
    report = scan(gemm(b_steps=(0, 16, 32, 48), columns=128), name="<b>&.ptx")
    texts = texts_in(report._repr_svg_())
    assert texts[0] == "<b>&.ptx: gemm"
    assert [text[:3] for text in texts if text.startswith("[") and "line" not in text] == ["[2]", "[1]"]
    assert sum(text.startswith(("[1] line", "[2] line")) for text in texts) == 2
    assert run("scan", "--svg", tmp_path / "k.svg", input=gemm()).exit_code == 0
    assert "+16384: 4 x 32768 bytes, 49152 apart" in texts_in((tmp_path / "k.svg").read_text())
    assert texts_in(scan("").to_svg()) == ["No address in shared or tensor memory could be followed."]


@pytest.mark.parametrize("parameter", [0, "0", "map_a", "map_a+0", "0+0x0"])
def test_a_map_is_named_by_index_or_name(parameter):
    assert_clean(gemm(), maps={parameter: tensor_map()}, strict=True)
    with pytest.raises(AssertionError, match="the map map_a writes swizzle 64B, but operand a of the MMA on line"):
        assert_clean(gemm(), maps={parameter: tensor_map((32, 256), "64B")})


def test_a_map_may_lie_in_a_struct_or_behind_a_pointer():
    wrong = tensor_map((32, 256), "64B")
    in_struct = gemm().replace("map_a[128]", "map_a[256]").replace("[ma, ", "[ma+128, ")
    by_pointer = (
        gemm()
        .replace(".align 64 .b8 map_a[128]", ".u64 map_a")
        .replace("mov.b64 ma, map_a; cvta.param.u64 ma, ma;", "ld.param.u64 ma, [map_a];")
    )
    for text, parameter in ((in_struct, "map_a+128"), (by_pointer, 0)):
        assert [finding.rule for finding in scan(text, maps={parameter: wrong}).findings] == ["tensormap.operand"]


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        ({7: tensor_map()}, "parameter '7', but no kernel has that"),
        ({"mapa": tensor_map()}, "parameter 'mapa', but no kernel has that"),
        ({-1: tensor_map()}, "names no parameter"),
        ({0: b"bytes"}, "not a tensor map"),
        ([tensor_map()], "must be a dict"),
    ],
)
def test_a_map_that_would_check_nothing_is_refused(maps, message, tmp_path):
    with pytest.raises(DescriptorError, match=message):
        scan(gemm(), maps=maps)
    (tmp_path / "k.ptx").write_text(gemm())
    with pytest.raises(DescriptorError, match=message):
        list(scan_files(tmp_path, maps=maps))


def test_the_command_reads_a_map_as_tensormap_does(run, tmp_path):
    (tmp_path / "right.txt").write_text(tensor_map().to_bytes().hex())
    (tmp_path / "wrong.bin").write_bytes(tensor_map((32, 256), "64B").to_bytes())

    def status(*maps):
        return run("scan", *(f"--map={each}" for each in maps), input=gemm()).exit_code

    assert status(f"0={tmp_path}/right.txt") == 0
    assert status(f"map_a={tmp_path}/wrong.bin") == 1
    assert status("0") == status(f"0={tmp_path}/none") == status(f"9={tmp_path}/right.txt") == 2
    assert status(f"0={tmp_path}/right.txt", f"0={tmp_path}/wrong.bin") == 2


# The mangled symbols are those that g++ gives.
@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZZ1kiE3buf", "buf"),
        ("_ZZ1kiE3buf_0", "buf"),
        ("_ZZ1mvE6tile_0", "tile_0"),
        ("_ZZ1jvE7STAGE1A", "STAGE1A"),
        ("_ZZN4demo4gemmILi128EfEEPcPT0_E4tile", "tile"),
        ("_ZZZ1lvENKUlvE_clEvE5inner", "inner"),
        ("_ZN4demo4smemE", "smem"),
        ("_ZN4demoL5quietE", "quiet"),
        ("_ZN4demo3in24E2abE", "E2ab"),
        ("_ZZ1kiE9cut", "_ZZ1kiE9cut"),
        ("_ZN4demo9cutE", "_ZN4demo9cutE"),
        ("STAGE1A", "STAGE1A"),
    ],
)
def test_a_variable_is_called_as_in_the_source(symbol, name):
    report = scan(gemm(b_copy=16400).replace("pool", symbol))
    assert report.memory[0].buffers[1].name == name
    assert any(f" is {name} + 16400" in finding.message for finding in report.findings)


def test_two_variables_of_one_name_keep_their_symbols():
    (memory,) = scan(gemm().replace("bars", "_ZZ1kiE3buf").replace("pool", "_ZZ1kiE3buf_0")).memory
    assert [buffer.name for buffer in memory.buffers[:2]] == ["_ZZ1kiE3buf", "_ZZ1kiE3buf_0"]
