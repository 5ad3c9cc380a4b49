import attrs
import pytest
from hypothesis import find, given
from hypothesis import strategies as st

from gpudesc import BlockScaledDescriptor, InstructionDescriptor, SmemDescriptor, decode, testing
from gpudesc import intrinsics as I
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of
from gpudesc.memory import Tile
from gpudesc.samples import intrinsics as samples
from gpudesc.samples.choices import Chooser
from gpudesc.samples.descriptors import Descriptors
from gpudesc.samples.memory import TensorMaps, Tiles
from tests.descriptors.test_instruction import is_legal
from tests.intrinsics.variants import can, sorted_out
from tests.support import refusal, rules_of


@given(st.one_of([testing.descriptors(cls) for cls in CLASSES]))
def test_descriptors_round_trip_and_decode_as_legal(made):
    assert attrs.evolve(made).pack() == made.pack()
    (reading,) = decode(made)
    assert reading.to_descriptor() == made


@given(
    testing.descriptors(
        InstructionDescriptor, kind="f8f6f4", target=["sm_107a", "sm_107f"], cta_group=2, k=64, n=[32, 48]
    )
)
def test_constraints_hold(made):
    assert (made.kind, made.target[:6], made.k, made.m == 256 or made.sparse) == ("f8f6f4", "sm_107", 64, True)
    assert made.n in (32, 48)
    assert not rules_of(made.check(cta_group=2))


def test_impossible_constraints_are_refused():
    assert "no legal" in str(refusal(testing.descriptors, InstructionDescriptor, kind="i8", target="sm_103a"))
    assert "no field" in str(refusal(testing.descriptors, SmemDescriptor, kind="f16"))
    assert "smem.swizzle" in str(refusal(testing.illegal_descriptors, SmemDescriptor, rule="idesc.shape"))
    assert "no legal" in str(refusal(testing.intrinsics, I.Mma, kind="mxf4"))


def test_examples_shrink_to_simple_ones():
    assert find(testing.descriptors(SmemDescriptor), lambda d: d.stride_byte_offset > 0) == SmemDescriptor(
        stride_byte_offset=16
    )
    assert find(testing.intrinsics(I.Mma), bool) == I.Mma(
        kind="f16", **{n: f"%{n}" for n in ("d", "a", "b", "idesc", "enable_input_d")}
    )
    assert find(testing.tiles(), bool) == Tile(shape=(8, 16), type="f16", major="k", swizzle="none")


@pytest.mark.parametrize(("cls", "kind"), [(InstructionDescriptor, "i8"), (BlockScaledDescriptor, "mxf4")])
def test_every_shape_can_be_reached(cls, kind):
    source, chooser = Descriptors(cls, {"kind": kind, "target": "sm_100a", "sparse": False}), Chooser.seeded(1)
    reached = {(made.m, made.n) for made in (source.legal(chooser) for _ in range(2500))}
    assert reached == {(m, n) for m in range(32, 257, 32) for n in range(8, 257, 8) if is_legal(kind, m=m, n=n)}


def test_every_intrinsic_variant_can_be_reached():
    def key(made):
        return made.to_ptx().split()[0], getattr(made, "a_in_tmem", None), can(made.pack, 24) and made.pack(24).name

    assert {key(cls(**sample.fields)) for cls in samples.CLASSES for sample in samples.variants(cls)} >= set(
        map(key, sorted_out()[0])
    )


@given(testing.intrinsics(target="sm_100a") | testing.intrinsics(I.BlockScaledMma, sparse=True, target="sm_100a"))
def test_intrinsics_are_legal_and_round_trip(made):
    assert "sm_100a" in made.targets()
    assert not rules_of(made.check("sm_100a"))
    assert I.parse(made.to_ptx()).to_intrinsic().to_ptx() == made.to_ptx()
    assert not can(made.pack, 22) or I.unpack(made.to_llvm(22)) == made


@given(testing.tiles())
def test_a_tiles_slices_cover_it_without_error(tile):
    first, last = tile.layout(), tile.layout(tile.slices[-1].k)
    assert {finding.rule for finding in first.findings + last.findings} <= {"layout.unconfirmed"}
    assert tile.address <= first.span.start <= last.span.stop <= tile.address + tile.bytes


@given(testing.tensor_maps())
def test_tensor_maps_round_trip(made):
    assert type(made).unpack(made.pack()) == made


@pytest.mark.parametrize(
    "make",
    [
        *(lambda cls=cls: Descriptors(cls, {}) for cls in CLASSES),
        lambda: samples.Intrinsics(None, {}),
        lambda: Tiles({}),
        lambda: TensorMaps(None, {}),
    ],
    ids=[*(cls.__name__ for cls in CLASSES), "intrinsics", "tiles", "tensor maps"],
)
def test_an_illegal_case_breaks_its_rule_and_no_other(make):
    source, chooser = make(), Chooser.seeded(2)
    for rule in source.rules() * 40:
        case = source.illegal(chooser, rule)
        assert case.fields is not None or case.value is not None
        if case.fields is not None:
            assert rules_of(refusal(case.cls, **case.fields).findings) == {rule}, case
        if case.value is not None:
            assert rules_of(
                decode(case.value, format_of(case.cls).name, case.kind, target=case.target)[0].findings
            ) == {rule}


@given(
    testing.illegal_descriptors(InstructionDescriptor, rule="idesc.negate")
    | testing.illegal_intrinsics(rule="mma.ashift")
    | testing.illegal_tiles(rule="tile.alignment")
    | testing.illegal_tensor_maps(rule="tensormap.stride")
)
def test_a_named_rule(case):
    assert case.rule in ("idesc.negate", "mma.ashift", "tile.alignment", "tensormap.stride")
    assert rules_of(refusal(case.cls, **case.fields).findings) == {case.rule}
