"""The public side of fragments and formulas: what they take, what they refuse, and their pictures and commands."""

import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

from gpudesc import BlockScaledDescriptor
from gpudesc.intrinsics import TmemLoad, TmemLoadReduce, Wgmma
from gpudesc.memory import Formula, Fragment, Tile, TmemPlan
from tests.support import records, refusal

D = Fragment("wgmma.m64n128k16.f32.bf16.bf16")
TILE = Tile(shape=(128, 128), type="bf16", major="k", address=1024)
SPLIT = TmemLoad(dst="%d", src="%s", shape="16x32bx2", repeat=2, split=16, packed=True)


@pytest.mark.parametrize(
    "given",
    [
        SPLIT,
        SPLIT.to_ptx(guard="%p"),
        str(SPLIT.pack(22)),
        SPLIT.to_mlir(),
        r'asm("tcgen05.ld.sync.aligned.16x32bx2.x2.pack::16b.b32 {%0, %1}, [%2], 16;\n" : "=r"(a), "=r"(b) : "r"(t));',
    ],
    ids=range(5),
)
def test_an_instruction_brings_its_split_and_packing(given):
    assert Fragment(given) == Fragment("tcgen05.ld.16x32bx2.x2.pack::16b", split=16)
    assert Fragment(given).element(32 + 17, 1, 1) == (33, 19)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\x1b[1mldmatrix.sync.aligned.m8n8.x4.trans.shared::cta.b16\x1b[0m {a, b, c, d}, [p];\r\n",
        'asm("ldmatrix.sync.aligned.m8n8.x4"\n    ".trans.shared.b16 {%0, %1, %2, %3}, [%4];")',
        'asm("ldmatrix.sync.aligned.m8n8.x4." \\\n "trans.shared.b16 {%0, %1, %2, %3}, [%4];")',
        "Which ldmatrix is this? `ldmatrix.m8n8.x4.trans.b16`.",
        "%v = call { i32, i32, i32, i32 } @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3(ptr addrspace(3) %p)",
    ],
    ids=range(5),
)
def test_pasted_text_keeps_every_modifier(text):
    assert Fragment(text) == Fragment("ldmatrix.m8n8.x4.trans.b16")


def test_tuples_of_other_forms():
    assert Fragment(Wgmma(n=128, a_type="bf16", b_type="bf16", d="%d", a="%a", b="%b", enable_input_d=True)) == D
    load = TmemLoadReduce(dst="%d", result="%r", src="%t", shape="32x32b", repeat=2, reduction="max", type="f32")
    assert Fragment(load).element(100, 1) == (100, 1)
    assert Fragment("wgmma.mma_async.sync.aligned.m64n8k256.s32.b1.b1.and.popc", "a").element(5, 3, 7) == (9, 167)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ldmatrix.x4.tran"], "'.tran'"),
        (["ldmatrix.x1.b4x16_p64"], "'.b4x16_p64'"),
        (["ldmatrix.m16n16.x1"], "needs .trans"),
        (["ldmatrix.m16n16.x4.trans"], ".x1 or .x2"),
        (['"ldmatrix.x4" TRANS ".b16"'], "macro"),
        (["ldmatrix.x1; stmatrix.x1;"], "2 different"),
        (["ldmatrix.x1", "a"], "only a wgmma"),
        (["wgmma.m64n128k16"], "types of D, A and B"),
        (["wgmma.m64n12k16.f32.f16.f16"], "n is 12"),
        (["wgmma.m64n8k32.f32.f16.f16"], "must be 16"),
        (["wgmma.m64n8k16.f32.f16.f16", "b"], "never in registers"),
        (["tcgen05.ld.16x256b.x64"], "repeat is 64"),
        (["tcgen05.st.32x32b.x1.pack::16b"], "'.pack::16b'"),
        (["wgmma.fence.sync.aligned;"], "is no wgmma"),
        ([None], "no instruction"),
    ],
)
def test_refusals_name_the_cause(arguments, words):
    assert words in str(refusal(Fragment, *arguments))


def test_tensor_memory_has_cells_that_no_thread_holds():
    fragment = Fragment("tcgen05.ld.16x256b.x1")
    assert [fragment.holder(lane, 0) for lane in (8, 16, 32)] == [(0, 2, 0), None, (32, 0, 0)]
    assert "outside the shape 128 x 8" in str(refusal(fragment.holder, 0, 8))


def test_arrays_of_narrow_types_broadcast_and_do_not_overflow():
    mn, k = np.arange(128, dtype=np.int8)[:, None], np.arange(128, dtype=np.uint8)
    assert TILE.address_of(mn, k).tolist() == [[TILE.address_of(i, j) for j in range(128)] for i in range(128)]
    rows, columns = D.element(mn, k[:64])
    assert sorted((rows * 128 + columns).ravel()) == list(range(64 * 128))
    assert TILE.address_of(np.int8(127), np.array(127)) == TILE.address_of(127, 127)


@pytest.mark.parametrize(
    ("k", "words"),
    [
        (128, "k is 128, must be 0 to 127"),
        (np.array([0, -1]), "k is -1"),
        (Formula("i") + 128, "k is 128"),
        (np.zeros(2), "array of integers"),
        (1.0, "//"),
        ("k); exit(", "no name"),
    ],
    ids=range(6),
)
def test_a_coordinate_outside_the_tile_is_refused(k, words):
    assert words in str(refusal(TILE.address_of, 0, k))


def test_a_named_thread_counts_within_its_warpgroup():
    row, _ = D.element("threadIdx", 2)
    assert eval(row.to_python(), {"threadIdx": 256 + 37}) == 25


def test_a_formula_refuses_what_it_cannot_hold():
    x = Formula("x")
    for attempt in (lambda: x - 1, lambda: x * -1, lambda: x // 0, lambda: x // x, lambda: x & 6, Formula("%1").to_c):
        refusal(attempt)
    assert (x * 8 + 3 >> 3).to_c() == "x"


def labels(picture):
    return [text.text for text in ElementTree.fromstring(picture._repr_svg_()).iterfind(".//{*}text")]


def test_pictures_show_the_numbers():
    assert {"17408", "k 64", "0x4000404000010440", "1168"} <= set(labels(TILE))
    cells = [label for label in labels(D) if label[0].isdigit() and ":" in label]
    assert (len(cells), cells[9 * 16 + 10]) == (256, "5:6")
    plan = TmemPlan(BlockScaledDescriptor(kind="mxf8f6f4", a_type="e4m3", b_type="e4m3", m=128, n=192), stages=2)
    assert {"d[1]", "scale_b: 8 columns from column 388, on 128 lanes"} <= set(labels(plan))


def test_the_fragment_command(run, here):
    table = run("fragment", "--svg", "d.svg", input=f"{D.opcode}\n".encode("utf-16")).stdout.splitlines()
    assert table[3 + 9].split()[2 + 10] == "5:6" and (here / "d.svg").read_text() == D.to_svg()
    assert "thread 37, register 6." in run("fragment", D.opcode, "--at", "25,10").stdout
    (record,) = records(run("fragment", D.opcode, "--json", "--thread=37", "--formula=python"))
    assert record["elements"][37][6] == record["held"][6] == [[25, 10]]
    exec(record["formula"], names := {"thread": 37, "reg": 6})
    assert (names["row"], names["column"]) == (25, 10)
    assert [run("fragment", text).exit_code for text in ("tcgen05.ld.32x32b.x3", "hello")] == [1, 2]


def test_the_plan_command(run, here):
    (record,) = records(run("plan", "0x08400490", "--kind=f16", "--stages=2", "--json", "--svg=plan.svg"))
    assert (record["parts"]["d[1]"], record["allocation"]) == ({"column": 256, "lanes": 128, "columns": 256}, 512)
    assert "d[1]" in (here / "plan.svg").read_text()
    assert "--kind" in run("plan", "0x08400490").stderr
    assert run("plan", "0x08400490", "--kind=f16", "--stages=3").exit_code == 1
