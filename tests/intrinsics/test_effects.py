"""The families' effects name their own fields, and say what the ISA says of each instruction."""

import pytest

from gpudesc.intrinsics.dialects.lines import read_ptx
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.effects import If, Memory, Reads, Writes, fields_in
from gpudesc.intrinsics.model.registry import every_family
from gpudesc.samples.intrinsics import variants
from gpudesc.scan import scan

each_family = pytest.mark.parametrize("family", every_family(), ids=lambda family: family.name)
# The items of effects that name a qualifier. All others name an operand.
QUALIFIERS = {"reduction", "field", "dimension", "pending", "exclusive"}

_SIGNAL = ".mbarrier::complete_tx::bytes"
_REDUCE = "cp.reduce.async.bulk"
_WGMMA = "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {x, y}"
_MMA = "Multiplies d a b enable_input_d, Writes d TENSOR MMA"
EFFECTS = {
    f"cp.async.bulk.shared::cluster.global{_SIGNAL}.multicast::cluster [d], [s], 16, [b], 3;": (
        "Copies src dst size, Reads src GLOBAL, Writes dst SHARED, Completes mbarrier, Multicasts multicast_mask"
    ),
    f"cp.async.bulk.tensor.1d.shared::cta.global{_SIGNAL} [d], [m, {{x}}], [b];": (
        "Copies tensor_map dst coordinates, Reads tensor_map GLOBAL, Writes dst SHARED, Completes mbarrier"
    ),
    "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [m, {x}], [s];": (
        "Copies src tensor_map coordinates, Reads src SHARED, Writes tensor_map GLOBAL, Enqueues BULK_COPIES"
    ),
    f"{_REDUCE}.global.shared::cta.bulk_group.add.u32 [d], [s], 16;": (
        "Copies src dst size reduction, Reads src SHARED, Writes dst GLOBAL, Enqueues BULK_COPIES"
    ),
    f"{_REDUCE}.shared::cluster.shared::cta{_SIGNAL}.add.u32 [d], [s], 16, [b];": (
        "Copies src dst size reduction, Reads src SHARED, Writes dst SHARED, Completes mbarrier"
    ),
    "cp.async.bulk.prefetch.L2.global [s], 16;": "",
    "cp.async.bulk.wait_group 1;": "Drains BULK_COPIES count",
    "tcgen05.mma.cta_group::1.kind::f16 [d], a, b, i, p;": f"{_MMA}, Reads a SHARED, Reads b SHARED, Enqueues TCGEN05",
    "tcgen05.mma.sp.cta_group::1.kind::f16 [d], [a], b, [m], i, p;": (
        f"{_MMA}, Reads a TENSOR MMA, Reads b SHARED, Reads metadata TENSOR MMA, Enqueues TCGEN05"
    ),
    f"{_WGMMA}, a, b, p, 1, 1, 0, 0;": (
        "Multiplies d a b enable_input_d, Reads a SHARED, Reads b SHARED, Enqueues WGMMAS"
    ),
    f"{_WGMMA}, {{q, r, s, t}}, b, p, 1, 1, 0;": (
        "Multiplies d a_registers b enable_input_d, Reads b SHARED, Enqueues WGMMAS"
    ),
    "tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [b];": "Arrives mbarrier TCGEN05",
    "tcgen05.st.sync.aligned.32x32b.x1.b32 [t], {x};": "Writes dst TENSOR ONE_WARP, Enqueues TMEM_STORES",
    "tcgen05.wait::ld.sync.aligned;": "Drains TMEM_LOADS",
    "tcgen05.wait::st.sync.aligned;": "Drains TMEM_STORES",
    "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;": "Relinquishes",
    "mbarrier.arrive.shared.b64 _, [b];": "Arrives mbarrier count",
    "mbarrier.arrive.expect_tx.shared.b64 _, [b], 16;": "Expects mbarrier size, Arrives mbarrier",
    "tensormap.replace.tile.rank.global.b1024.b32 [m], 1;": "EditsMap tensor_map field index value",
}


@pytest.mark.parametrize(("line", "expected"), EFFECTS.items())
def test_the_effects_of_an_instruction(line, expected):
    words = [
        [type(effect).__name__, *(getattr(item, "name", item) for item in effect if item)]
        for effect in read_ptx(line).draft.effects
    ]
    assert ", ".join(map(" ".join, words)) == expected


@each_family
def test_each_effect_names_fields_of_its_family(family):
    choices = [entry for entry in family.effects if isinstance(entry, If)]
    assert {choice.trait for choice in choices} <= family.trait_names
    effects = [entry for entry in family.effects if not isinstance(entry, If)]
    effects += [effect for choice in choices for effect in (choice.then, choice.otherwise) if effect is not None]
    for effect in effects:
        for item, field in effect._asdict().items():
            if isinstance(field, str):
                assert field in (family.qualifiers if item in QUALIFIERS else family.operands), effect


@each_family
def test_each_operand_with_an_extent_is_read_or_written(family):
    for sample in variants(family.cls)[::7]:
        draft = draft_of(family, dict(sample.fields))
        accesses = {(each.operand, each.memory) for each in draft.effects if isinstance(each, Reads | Writes)}
        extents = family.tmem_extents(draft.form, {})
        assert {(name, Memory.TENSOR) for name in extents if draft.fields.get(name)} <= accesses
        named = {field for effect in draft.effects for field in fields_in(effect)}
        assert all(draft.fields[name] is not None for name in named & family.operands.keys())


@each_family
def test_a_report_lists_a_family_under_its_group(family):
    sample = variants(family.cls)[0]
    listed = [each.family for each in scan(sample.build(sample.fields).to_ptx()).instructions]
    assert listed == ([family.listed_as] if family.listed_as else [])
