"""A constructed tuple, a pasted line and an instruction in a kernel get the same findings."""

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import DescriptorError, Target, testing
from gpudesc.intrinsics import parse
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.ptx_writer import write_ptx
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.scan import scan
from tests.intrinsics.variants import can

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
