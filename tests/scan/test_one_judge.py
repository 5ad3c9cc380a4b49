"""A constructed tuple, a pasted line and an instruction in a kernel get the same findings, with a map too."""

import re

import attrs
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gpudesc import DescriptorError, SmemDescriptor, Target, testing
from gpudesc.findings import gist_of
from gpudesc.intrinsics import TensorLoad, TensorPrefetch, TensorReduce, TensorStore, parse
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.ptx_writer import write_ptx
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.memory import Im2colWideMap, TensorMap, TiledMap
from gpudesc.scan import scan
from gpudesc.scan.values.facts import Facts
from tests.boundaries.table import tables_in
from tests.intrinsics.variants import can
from tests.scan.pipelines import gemm

# Near the edges of the rules: alignments, limits, signs, and descriptors with one thing wrong.
SMALL = [
    0,
    4,
    8,
    15,
    16,
    24,
    32,
    64,
    128,
    300,
    511,
    512,
    0x300,
    1024,
    16 << 16,
    200 << 16,
    1 << 20,
    2**32 - 16,
]
IDESCS = [0x08400490, 0x08410490, 0x04200010, 0x10400014, 0x08C00480, 0x08400498]
MATRICES = [0x4000404000010040, 0x4000600000010040, 0x4000400100400040, 0x4000004000010047, 0x6000404000010040]


@st.composite
def drafts(draw):
    """A legal instruction, in which some operands then become constants, legal or not."""
    made = draw(testing.intrinsics())
    family, fields = FAMILIES[made.family], attrs.asdict(made, recurse=False)
    for name, role in family.operands.items():
        if role.is_followed and fields[name] is not None and draw(st.booleans()):
            width = draft_of(family, dict(fields)).width_of(name)
            pool = {"idesc": IDESCS, "smem": MATRICES, "wgmma": MATRICES}.get(role.holds[0] if role.holds else "")
            numbers = st.sampled_from([n for n in pool or [] if not n >> width] or [n for n in SMALL if not n >> width])
            fields[name] = tuple(draw(numbers) for _ in fields[name]) if role.many else draw(numbers)
    return draft_of(family, fields)


def scanned(code, target):
    """Less what only a kernel can have."""
    return {finding for finding in scan(code, target=target).findings if not finding.rule.startswith("kernel.")}


@settings(max_examples=max(400, settings().max_examples))
@given(drafts(), st.none() | st.sampled_from(["sm_90a", "sm_100a", "sm_107a"]) | st.sampled_from(Target))
def test_parse_and_scan_agree_on_constant_operands(draft, target):
    line = write_ptx(draft)
    expected = set(parse(line, target).findings)
    assert scanned(line, target) == expected
    if can(write_llvm, draft, 24):
        call = str(write_llvm(draft, 24))
        assert set(parse(call, target).findings) == expected
        assert scanned(f"define void @k() {{\n{call}\nret void\n}}", target) == expected
    try:
        constructed = draft.family.cls(**draft.fields).check(target)
    except DescriptorError as error:
        assert set(error.findings) == {finding for finding in parse(line).findings if finding.severity == "error"}
    else:
        assert set(constructed) == expected


TENSOR_COPIES = st.one_of(*map(testing.intrinsics, [TensorLoad, TensorPrefetch, TensorStore, TensorReduce]))
TENSOR_MAPS = st.deferred(testing.tensor_maps)


@st.composite
def maps_and_copies(draw):
    """A legal map and a legal copy, which mostly have one rank but need not suit each other."""
    copy = draw(TENSOR_COPIES)
    candidates = draw(st.lists(TENSOR_MAPS, min_size=3, max_size=3))
    tensor_map = min(candidates, key=lambda each: len(each.dims) != copy.rank)
    if not isinstance(tensor_map, Im2colWideMap) and draw(st.booleans()) and can(tensor_map.to_bytes):
        tensor_map = TensorMap.from_bytes(tensor_map.to_bytes())
    first = draw(st.sampled_from(["%x", 0, 1, 8, 64, 128, min(tensor_map.dims[0], 2**30) // 16 * 16]))
    changes = {"tensor_map": "%map", "coordinates": (0 if copy.override_dims else first, *copy.coordinates[1:])}
    for name in {"dst", "src"} & attrs.fields_dict(type(copy)).keys():
        changes[name] = draw(st.sampled_from(["%tile", 1024, 1040, 1152]))
    return tensor_map, attrs.evolve(copy, **changes)


def about_maps(findings):
    """Without the name that a kernel has for its map."""
    return {re.sub(r"the map (m|map_b)\b", "the map", str(each)) for each in findings if "tensormap." in each.rule}


def in_a_kernel(copy, tensor_map, target="sm_100a"):
    head = f".version 9.4\n.target {target}\n.func k(.param .u64 m) {{ ld.param.u64 %map, [m];"
    return about_maps(scan(f"{head}\n{copy.to_ptx()}\n}}", maps={0: tensor_map}).findings)


@settings(max_examples=max(300, settings().max_examples), phases=[Phase.generate])
@given(maps_and_copies(), st.sampled_from(["sm_90a", "sm_100a", "sm_103a", "sm_120a"]))
def test_a_map_and_scan_agree_on_a_copy(pair, target):
    tensor_map, copy = pair
    expected = about_maps(tensor_map.check(copy, target=target)) - about_maps(tensor_map.check(target=target))
    assert in_a_kernel(copy, tensor_map, target) == expected


@pytest.mark.parametrize(
    ("fields", "reduction", "words"),
    [
        ({"type": "f32", "box": (32, 8)}, "inc", "error: reduction inc needs type u32"),
        ({"type": "b4x16_p64"}, None, "error: type b4x16_p64 can only be loaded"),
        ({"swizzle": "128B_atom32B_flip8B"}, None, "error: swizzle 128B_atom32B_flip8B can only be loaded"),
        ({"dims": (21, 8), "strides": (32,)}, None, "note: a row of the tensor ends after 21 bytes"),
    ],
)
def test_scan_holds_a_write_to_its_map(fields, reduction, words):
    operands = {"src": "%tile", "tensor_map": "%map", "coordinates": (0, 0)}
    copy = TensorReduce(reduction=reduction, **operands) if reduction else TensorStore(**operands)
    (finding,) = in_a_kernel(copy, TiledMap(**{"type": "u8", "dims": (256, 8), "box": (128, 8)} | fields))
    assert finding.startswith(words)


@pytest.mark.parametrize(("reads", "sbo"), [("none", 128), ("32B", 256), ("64B", 512), ("128B", 1024)])
@pytest.mark.parametrize(
    ("writes", "row"), [("none", 8), ("none", 16), ("none", 64), ("32B", 16), ("64B", 16), ("64B", 32), ("128B", 64)]
)
def test_a_map_and_scan_agree_on_an_operand(reads, sbo, writes, row):
    tensor_map = TiledMap(type="f16", dims=(4096, 4096), box=(row, 256), swizzle=writes)
    descriptor = SmemDescriptor(swizzle=reads, leading_byte_offset=4096, stride_byte_offset=sbo)
    code = gemm(b_swizzle=reads, b_lbo=4096, b_sbo=sbo, a_steps=(0,), b_steps=(0,))
    found = about_maps(scan(code, maps={1: tensor_map}).findings)
    renamed = {re.sub(r"operand b of the MMA on line \d+", "the descriptor", each) for each in found}
    # Only a kernel tells which line sets a field, and how high the box must be.
    renamed = {re.sub(r" Line \d+ sets .*", "", each) for each in renamed}
    assert {each for each in renamed if "from there" not in each} == about_maps(tensor_map.check(descriptor))


def test_a_kernel_with_no_listed_instruction_has_findings_of_its_own(run):
    code = "\n".join(f"tcgen05.relinquish_alloc_permit.cta_group::{group}.sync.aligned;" for group in (1, 2))
    report = scan(code)
    assert (report.instructions, [finding.rule for finding in report.findings]) == ((), ["kernel.cta-group"])
    assert [(record.family, record.line) for record in report.kernels] == [("kernel", 2)]
    for flag in ("--quiet", "--json", "--github"):
        result = run("scan", flag, input=code)
        assert (result.exit_code, "kernel.cta-group" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("tcgen05.cp.cta_group::1.128x256b.newer [t], 0x4000004000010040;", "smem.version"),
        (
            "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16.newer {x, y}, 0x4000404000010040, b, 1, 1, 1, 0, 0;",
            "wgmma.reserved",
        ),
        ("wgmma.mma_async.sync.aligned.m64n8k16.f16.newer.newer {x, y}, a, b, 1, 1, 1, 0, 0;", "intrinsic.unmodelled"),
    ],
)
def test_an_unknown_modifier_hides_no_bad_descriptor_and_is_not_blamed(line, rule):
    assert {finding.rule for finding in scan(line).findings} == {"intrinsic.unmodelled", rule}


@pytest.mark.parametrize(("values", "rules"), [("-256, 512", set()), ("-256, -512", {"copy.coordinate"})])
def test_a_coordinate_is_an_error_only_if_every_path_has_it(values, rules):
    store = "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [w, {x}], [y];"
    assert {finding.rule for finding in scan(f"selp.b32 x, {values}, p;\n{store}").findings} == rules


def test_the_gist_of_a_finding_names_no_place():
    tables = tables_in("agreement") + tables_in("exceptions")
    findings = [each for table in tables for row in table.rows if row.verdict for each in table.findings(row.arguments)]
    placed = [finding for finding in findings if re.search(r"lines? \d|offsets? 0x", finding.message)]
    assert len({finding.rule for finding in placed}) > 10
    assert [gist for gist in map(gist_of, placed) if re.search(r"lines? \d|offsets? 0x", gist)] == []


@pytest.mark.parametrize("changes", [{}, {"b_sbo": 512}, {"b_steps": (0, 32, 64, 112)}])
def test_an_affine_form_stands_in_for_known_bits_with_the_same_findings(changes, monkeypatch):
    """Known bits are slow to follow a ring, and the rules between instructions need the affine form anyway."""
    widths, values = [], Facts.values
    monkeypatch.setattr("gpudesc.scan.rules.checks.origins.FieldOrigins.added_to", lambda _, found, nodes: found)
    monkeypatch.setattr(Facts, "values", lambda facts, node: widths.append(node.width) or values(facts, node))
    quick = scan(gemm(**changes))
    assert 64 not in widths
    monkeypatch.setattr(Facts, "plain_values", lambda *arguments: None)
    assert scan(gemm(**changes)).findings == quick.findings
    assert 64 in widths
