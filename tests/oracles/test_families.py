"""Every public class against ptxas, LLVM and MLIR, with variants from its declarations."""

import itertools
import re

import pytest

from gpudesc import DescriptorError
from gpudesc import intrinsics as I
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.lines import read_ptx
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.samples.intrinsics import CLASSES, combinations
from gpudesc.scan import scan
from tests.intrinsics.variants import can
from tests.oracles import families
from tests.oracles.compilers import call, cuda_tool, llvm22_to_ptx, lower, program, ptxas_rejections
from tests.oracles.exceptions import NOT_FROM_PARAMETERS, NOT_SELECTED, ONLY_WE_REFUSE
from tests.oracles.families import draft_behind, ptx_body, variants_of, without_results
from tests.support import rules_of

pytestmark = pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)

HOMES = ("sm_90a", "sm_100a", "sm_103a", "sm_107a")
TARGETS = (*HOMES, "sm_90", "sm_100", "sm_100f", "sm_107f", "sm_110a", "sm_120a")
VERSIONS = ("8.0", "8.1", "8.2", "8.3", "8.4", "8.5", "8.6", "8.7", "8.8", "9.0", "9.1", "9.2", "9.3", "9.4")
# Enough for every variant of the small families. tests/oracles/test_intrinsics.py has all of the large ones.
MANY = 400


def by_home(items, targets_of, homes=HOMES):
    """Each item under the first of these targets that takes it."""
    groups = {}
    for item in items:
        if home := next((home for home in homes if home in targets_of(item)), None):
            groups.setdefault(home, []).append(item)
    return groups.items()


def selected(variants, home):
    is_unselected = NOT_SELECTED.get(type(variants[0]).__name__, lambda variant, target: False)
    return [variant for variant in variants if not is_unselected(variant, home)]


def test_ptxas_assembles_each_variant_and_we_read_it_back(cls):
    for home, variants in by_home(variants_of(cls, MANY), I.Intrinsic.targets):
        bodies = [ptx_body(draft_behind(variant)) for variant in variants]
        assert [bodies[index] for index in ptxas_rejections(bodies, home, "9.4")] == []
        for variant in variants:
            assert cls.from_ptx(variant.to_ptx()).to_ptx() == variant.to_ptx()
            assert not scan(variant.to_ptx(), target=home).findings


def test_targets_and_first_versions_agree_with_ptxas(cls):
    variants = variants_of(cls, 60)
    bodies, tables = [ptx_body(draft_behind(variant)) for variant in variants], [v.targets() for v in variants]
    for target in TARGETS:
        firsts = [table.get(target, "never") for table in tables]
        edges = {VERSIONS.index(first) - step for first in firsts if first != "never" for step in (0, 1)}
        for version in {"9.4", *(VERSIONS[index] for index in edges if index >= 0)}:
            rejected = ptxas_rejections(bodies, target, version, assemble=False)
            wrong = [(bodies[i], first) for i, first in enumerate(firsts) if (first > version) != (i in rejected)]
            assert wrong[:3] == [], (target, version)


def test_our_mlir_lowers_to_our_call_and_our_ptx(cls):
    packable = [variant for variant in variants_of(cls, MANY) if can(variant.pack, 24)]
    for home, variants in by_home(packable, I.Intrinsic.targets, HOMES[::-1]):
        variants = selected(variants, home)
        calls = [variant.pack(24) for variant in variants]
        bodies = [v.to_mlir() if can(v.to_mlir) else families.as_call_intrinsic(v.pack(24)) for v in variants]
        if variants:
            ir, ptx = lower("\n".join(map(families.mlir_function, itertools.count(), calls, bodies)), home, 94)
            for variant, line in zip(variants, families.calls_in(ir, calls), strict=True):
                assert I.unpack(line).pack(24).types == variant.pack(24).types, line
                assert " asm " in line or without_results(I.unpack(line)) == without_results(variant), line
            families.assert_same_ptx(ptx, variants, calls)


def test_llvm_22_verifies_our_calls_and_emits_our_ptx(cls):
    packable = [variant for variant in variants_of(cls, MANY) if can(variant.pack, 22)]
    for variant in packable:
        assert cls.unpack(variant.to_llvm(22)).pack(22) == cls.unpack(variant.pack(22)).pack(22) == variant.pack(22)
    for home, variants in by_home(packable, I.Intrinsic.targets, HOMES[:-1]):
        calls = [variant.pack(22) for variant in variants]
        functions = map(families.llvm_function, itertools.count(), calls)
        module = "\n".join([*{packed.declaration for packed in calls}, *functions])
        families.assert_same_ptx(llvm22_to_ptx(module, home), variants, calls)


def test_a_guard_holds_in_every_language(cls, tmp_path):
    variants = [variant for variant in variants_of(cls, 12) if can(lambda v=variant: v.to_mlir(guard="%guard"))]
    variants = list(itertools.filterfalse(NOT_FROM_PARAMETERS.get(cls.__name__, lambda variant: False), variants))
    for home, group in by_home(variants, I.Intrinsic.targets):
        lines = [variant.to_ptx(guard="!%guard") for variant in group]
        bodies = [f".reg .pred %guard; {ptx_body(draft_behind(v), line)}" for v, line in zip(group, lines, strict=True)]
        assert ptxas_rejections(bodies, home, "9.4") == set()
        calls = [write_llvm(draft_behind(variant), 24, "!%guard") for variant in group]
        ops = [variant.to_mlir(guard="!%guard") for variant in group]
        ptx = lower("\n".join(map(families.mlir_function, itertools.count(), calls, ops)), home, 94)[1]
        assert ptx.count("@!%p") == len(group)
        (tmp_path / "k.ptx").write_text(ptx)
        call([cuda_tool("ptxas"), f"-arch={home}", "k.ptx", "-o", "k.cubin"], cwd=tmp_path)


def printed_by(version, module):
    if version == 22:
        return call([program("mlir-opt-22")], input=module)
    ir = pytest.importorskip("iree.compiler.ir")
    with ir.Context():
        return str(ir.Module.parse(module))


@pytest.mark.parametrize("version", [22, 24])
def test_we_read_our_mlir_and_its_short_syntax(cls, version):
    variants = [variant for variant in variants_of(cls, 150) if can(variant.to_mlir, version)]
    calls, bodies = [variant.pack(version) for variant in variants], [variant.to_mlir(version) for variant in variants]
    module = "\n".join(map(families.mlir_function, itertools.count(), calls, bodies))
    for variant, ours, theirs in zip(
        variants, bodies, families.ops_in(printed_by(version, module), calls), strict=True
    ):
        for text in (ours, theirs):
            read = I.parse(text).to_intrinsic()
            assert (type(read), read.pack(version)[:3]) == (cls, variant.pack(version)[:3]), text


def test_what_we_refuse_ptxas_refuses(cls):
    family = FAMILIES[cls.family]
    drafts = (draft_of(family, fields) for fields in families.some(list(combinations(family)), 3000))
    refused = {}
    for draft in families.some([draft for draft in drafts if not draft.is_well_formed and can(ptx_body, draft)], 300):
        line = re.sub(r"^(?:\.reg [^;]*; )*", "", ptx_body(draft))
        # PTX cannot spell every mistake: some come out as a legal line.
        is_spelled = not can(I.Intrinsic.from_ptx, line)
        if is_spelled and not all((cls.__name__, rule) in ONLY_WE_REFUSE for rule in rules_of(draft.faults)):
            refused[line] = ptx_body(draft)
    lines = list(refused)
    for home in HOMES if lines else ():
        rejected = ptxas_rejections(list(refused.values()), home, "9.4", assemble=False)
        assert [line for index, line in enumerate(lines) if index not in rejected][:3] == []


def is_clean(line):
    try:
        return not rules_of(I.parse(line).findings)
    except DescriptorError:
        return False


def test_no_slip_that_ptxas_refuses_is_called_clean(cls):
    lines = [variant.to_ptx() for variant in variants_of(cls, 60)]
    words = sorted({word for line in lines for word in line.split()[0].removesuffix(";").split(".")})
    slips = sorted({slip for line in lines[:6] for slip in families.mutations(line, words)})
    assert len(slips) > 10
    clean = [slip for slip in families.some(slips, 1500) if is_clean(slip)]
    for home, group in by_home(clean, lambda slip: I.parse(slip).targets):
        # A line says nothing of its registers' types, so they are declared as its reading needs them.
        bodies = list(filter(None, (ptx_body(read_ptx(slip).draft, slip) for slip in group)))
        rejected = [bodies[index] for index in sorted(ptxas_rejections(bodies, home, "9.4", assemble=False))]
        assert not rejected, "\n".join(body.rpartition("; ")[2] for body in rejected[:20])
