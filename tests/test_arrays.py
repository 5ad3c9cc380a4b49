import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import DescriptorError, InstructionDescriptor, SmemDescriptor, TmemAddress, arrays, testing
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of
from gpudesc.export import vectors
from tests.support import refusal

VALUE, NEGATIVE = 0x4000404000010040, 0x8000402000010440
LAYOUTS = [(cls, kind) for cls in CLASSES for kind in format_of(cls).kinds or [None]]


def attempt(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except DescriptorError:
        return None


@pytest.mark.parametrize(("cls", "kind"), LAYOUTS)
def test_arrays_equal_the_scalar_path(cls, kind):
    width, random = format_of(cls).width, np.random.default_rng(0)
    cases = list(vectors(format=format_of(cls).name, kind=kind, count=60))
    values = [int(case["value"], 16) for case in cases if case["value"]]
    values += [value ^ 1 << int(random.integers(width)) for value in values]
    for target in {case["target"] for case in cases} | {"sm_120a"}:
        where = {"target": target} | ({"kind": kind} if kind else {})
        scalars = [attempt(cls.unpack, value, **where) for value in values]
        unsigned = np.array(values, f"uint{width}")
        for form in (unsigned, unsigned.view(f"int{width}"), values):
            assert arrays.validate(cls, form, **where).tolist() == [made is not None for made in scalars]
        good = [made for made in scalars if made is not None]
        fields = arrays.unpack(cls, unsigned[arrays.validate(cls, unsigned, **where)], **where)
        assert {name: column.tolist() for name, column in fields.items()} == {
            n: [getattr(d, n) for d in good] for n in fields
        }
        assert arrays.pack(cls, **fields, **where).tolist() == [made.pack() for made in good]
        rows = [case["fields"] for case in cases if case["fields"]]
        expected = [attempt(cls, **row, **where) is None for row in rows]
        for convert in (list, np.array):
            error = refusal(
                arrays.pack, cls, **{name: convert([row[name] for row in rows]) for name in rows[0]}, **where
            )
            assert (error.mask.tolist(), error.index) == (expected, (expected.index(True),))


@given(st.lists(testing.descriptors(InstructionDescriptor, kind="f16", target="sm_100a"), max_size=5))
def test_defaults_and_qualifiers(made):
    columns = {name: [getattr(d, name) for d in made] for name in ("m", "n", "sparse")}
    packed = arrays.pack(InstructionDescriptor, kind="f16", a_type="f16", b_type="F16", **columns)
    scalars = [
        InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=d.m, n=d.n, sparse=d.sparse) for d in made
    ]
    assert (packed.dtype, packed.tolist()) == (np.uint32, [d.pack() for d in scalars])
    pairs = arrays.validate(InstructionDescriptor, packed, kind="f16", cta_group=2)
    assert pairs.tolist() == [not d.check(cta_group=2) for d in scalars]


def test_scalars_broadcast_across_pieces_and_dimensions():
    starts = np.arange(40000, dtype=np.int32).reshape(-1, 1) % 16000 * 16
    packed = arrays.pack(SmemDescriptor, start_address=starts, stride_byte_offset=1024, swizzle=["128B", "64b"])
    assert (packed.shape, packed.dtype) == ((40000, 2), np.uint64)
    last = SmemDescriptor(start_address=starts[-1, 0], stride_byte_offset=1024, swizzle="64B")
    assert (
        attrs.asdict(last).items()
        > {name: a[-1, 1] for name, a in arrays.unpack(SmemDescriptor, packed).items()}.items()
    )
    assert arrays.pack(SmemDescriptor).shape == arrays.unpack(SmemDescriptor, VALUE)["swizzle"].shape == ()


def test_lists_convert_exactly():
    assert arrays.unpack(SmemDescriptor, [VALUE, NEGATIVE, NEGATIVE - 2**64])["start_address"].tolist() == [
        1024,
        17408,
        17408,
    ]
    assert arrays.validate(SmemDescriptor, [VALUE, VALUE + 2**64]).tolist() == [True, False]
    for item in (float(VALUE), None, True, hex(VALUE)):
        assert refusal(arrays.validate, SmemDescriptor, [VALUE, item]).index == (1,)
    assert arrays.validate(TmemAddress, np.array([5, 5 + 2**32, 5 - 2**32])).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"start_address": np.array([0, 16, 8, 4])}, "element 2 (the first of 2 illegal): start_address is 8"),
        ({"start_address": [[0], [2**70]]}, "element (1, 0)"),
        ({"start_address": np.array([-16], np.int8)}, "element 0: start_address is -16"),
        ({"start_address": [16, 16.0]}, "element 1: start_address must be an integer"),
        ({"base_offset": np.array([True])}, "bool"),
        ({"start_address": np.zeros(2)}, "float64"),
        ({"swizzle": np.array([2])}, "swizzle 2 is ambiguous"),
        ({"start_address": [0, 16], "base_offset": [0, 1, 2]}, "broadcast"),
        ({"stride": 0}, "no field"),
    ],
)
def test_bad_input(fields, words):
    assert words in str(refusal(arrays.pack, SmemDescriptor, **fields))
