import copy
import pickle

import attrs
import numpy as np
import pytest
from bitstring import Bits
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import (
    DescriptorError,
    SmemDescriptor,
    Swizzle,
    Target,
    TmemAddress,
    WgmmaDescriptor,
    ZeroColumnMask,
    decode,
)
from gpudesc.descriptors.base import format_of
from tests.support import refusal, rules_of

FIELDS = {"start_address": 1024, "leading_byte_offset": 16, "stride_byte_offset": 1024, "swizzle": "128B"}
A, VALUE = SmemDescriptor(**FIELDS), 0x4000404000010040


def test_every_form_of_the_packed_value():
    assert A.pack() == int(A) == VALUE
    assert hex(A) == f"{A:#018x}" == "0x4000404000010040"
    assert A.to_bytes() == bytes.fromhex("4000010040400040")
    for form in (VALUE, np.uint64(VALUE), A.to_bytes(), bytearray(A.to_bytes()), A.to_bits()):
        assert SmemDescriptor.unpack(form) == A
    assert SmemDescriptor.unpack(-9223301530671578048).swizzle is Swizzle.B64


def test_bitstring_cuts_the_same_fields():
    cut = A.to_bits().unpack("u3, u8, u1, u3, u3, u14, u2, u14, u2, u14")
    assert cut == [2, 0, 0, 0, 1, 64, 0, 1, 0, 64]


def test_instances_are_frozen_hashable_and_picklable():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        A.start_address = 0
    for twin in (pickle.loads(pickle.dumps(A)), copy.deepcopy(A), attrs.evolve(A)):
        assert (twin, hash(twin), twin.pack()) == (A, hash(A), VALUE)
    error = pickle.loads(pickle.dumps(refusal(SmemDescriptor, start_address=1)))
    assert rules_of(error.findings) == {"smem.alignment"}


def test_arguments_are_normalised():
    made = SmemDescriptor(**FIELDS | {"start_address": np.int32(1024), "swizzle": " 128b", "target": "SM_100A"})
    assert made == A
    assert type(made.start_address) is int
    assert made.swizzle is A.swizzle is Swizzle.B128
    assert SmemDescriptor(target="sm_101a").target is Target.SM_110A is Target("sm_101a")


@pytest.mark.parametrize(
    ("change", "rule", "words"),
    [
        ({"start_address": 1024.0}, "input.argument", "float"),
        ({"start_address": True}, "input.argument", "bool"),
        ({"start_address": "1024"}, "input.argument", "str"),
        ({"swizzle": 2}, "input.argument", "128B"),
        ({"swizzle": []}, "input.argument", "128B"),
        ({"start_address": 1028}, "smem.alignment", "1024 or 1040"),
        ({"start_address": -16}, "smem.range", "0 to 262128"),
        ({"start_address": 10**5000}, "smem.range", "generic pointer"),
        ({"start_address": 262144}, "smem.target", "sm_107a"),
        ({"stride_byte_offset": 524288}, "smem.range", "262128"),
        ({"base_offset": 8}, "smem.range", "0 to 7"),
        ({"swizzle": "96B"}, "smem.swizzle", "128B_atom32B"),
        ({"leading_mode": "absolute"}, "smem.target", "sm_103a"),
        ({"leading_mode": "absolute", "swizzle": "64B", "target": "sm_103a"}, "smem.absolute-mode", "128B"),
        ({"leading_mode": "absolute", "base_offset": 1, "target": "sm_103a"}, "smem.absolute-mode", "base_offset"),
        ({"lut_segment": 1}, "smem.target", "sm_107a"),
        ({"target": "sm_90a"}, "smem.target", "no tcgen05"),
        ({"target": "sm_100"}, "smem.target", "sm_100a"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_illegal_fields_name_the_rule_and_the_fix(change, rule, words):
    error = refusal(SmemDescriptor, **FIELDS | change)
    assert rules_of(error.findings) == {rule}
    assert words in str(error)


def test_every_reason_is_given_at_once():
    assert len(refusal(SmemDescriptor, start_address=1, stride_byte_offset=1.5, base_offset=9).findings) == 3


@pytest.mark.parametrize("value", [2**64, -(2**63) - 1, 1.0, True, "0x40", b"1234", Bits(uint=1, length=32), None])
def test_unpack_refuses_what_is_no_packed_value(value):
    assert rules_of(refusal(SmemDescriptor.unpack, value).findings) == {"input.argument"}


@pytest.mark.parametrize(
    ("cls", "target", "legal", "reserved"),
    [
        (SmemDescriptor, "sm_100a", VALUE, 0x1FE00000C000C000),
        (SmemDescriptor, "sm_107f", VALUE, 0x1FC0000080008000),
        (WgmmaDescriptor, "sm_90a", 0x4000004000010040, 0x3FF1C000C000C000),
        (ZeroColumnMask, "sm_100a", 0, 0xC000007000000000),
    ],
)
def test_reserved_bits(cls, target, legal, reserved):
    name = format_of(cls).name
    broken = [
        bit
        for bit in range(64)
        if f"{name}.reserved" in rules_of(decode(legal | 1 << bit, name, target=target)[0].findings)
    ]
    assert sum(1 << bit for bit in broken) == reserved


def test_sm_107_has_wider_fields():
    wide = SmemDescriptor(start_address=0x7FFF0, leading_byte_offset=0x7FFF0, lut_segment=1, target="sm_107a")
    assert wide.pack() == 0x002040007FFF7FFF
    assert SmemDescriptor.unpack(wide.pack(), target="sm_107a") == wide
    assert "legal on sm_107a and sm_107f" in str(refusal(SmemDescriptor.unpack, wide.pack()))
    assert rules_of(wide.check(lut_b=False), "warning") == {"smem.lut-segment"}


def test_advance_raises_rather_than_carry():
    assert A.advance(32).pack() == VALUE + 2
    assert A.advance(-1024).start_address == 0
    for step in (8, 2**18, -1040, 1.0):
        refusal(A.advance, step)


def test_conversion_refuses_what_wgmma_lacks():
    assert rules_of(refusal(attrs.evolve(A, swizzle="128B_atom32B").to_wgmma).findings) == {"wgmma.swizzle"}
    absolute = attrs.evolve(A, leading_mode="absolute", target="sm_103a")
    assert rules_of(refusal(absolute.to_wgmma).findings) == {"wgmma.target"}
    assert rules_of(absolute.check(major="mn")) == {"smem.absolute-mode"}


def test_swizzle_against_major_and_element_size():
    atoms = attrs.evolve(A, swizzle="128B_atom32B")
    assert not A.check(major="mn", type="f16") + atoms.check(major="mn", type="tf32") + A.check(major="k")
    assert rules_of(A.check(major="mn", type="tf32")) == rules_of(atoms.check(major="mn", type="e4m3")) != set()
    assert rules_of(atoms.check(major="k"), "warning") == {"smem.major-swizzle"}


@given(st.data(), st.sampled_from([SmemDescriptor, WgmmaDescriptor, ZeroColumnMask, TmemAddress]))
def test_the_generated_codec_equals_the_general_one_on_every_target(data, cls):
    layout, target = format_of(cls).layout(), data.draw(st.sampled_from(list(Target)))
    value = data.draw(st.integers(0, 2**layout.width - 1)) & ~layout.reserved.mask & ~(7 << 46) | layout.constant_bits
    value &= data.draw(st.sampled_from([-1, 0x7F01FF, ~(15 << 49)]))
    value ^= data.draw(st.sampled_from([0, 0, 0, *(1 << bit for bit in range(0, layout.width, 7))]))

    def outcome(function, *arguments, **keywords):
        try:
            made = function(*arguments, **keywords)
        except DescriptorError as error:
            return error.findings
        return repr(made), made.pack()

    # A NumPy integer takes the general path.
    assert outcome(cls.unpack, value, target=target) == outcome(cls.unpack, np.uint64(value), target=target)
    fields = {k: v for k, v in decode(value, format_of(cls).name)[0].fields.items() if v is not None}
    general = {name: np.int64(v) if type(v) is int else v for name, v in fields.items()}
    assert outcome(cls, **fields, target=target) == outcome(cls, **general, target=target)
