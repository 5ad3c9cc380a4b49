import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import BlockScaledDescriptor, DescriptorError, InstructionDescriptor, Kind, decode
from gpudesc.bits.diagnosis import findings_of
from gpudesc.bits.known import KnownBits
from gpudesc.descriptors import class_for
from gpudesc.descriptors.base import own_layout
from tests.support import refusal, rules_of

INPUTS = {"f16": "bf16", "tf32": "tf32", "f8f6f4": "e4m3", "i8": "s8", "ti16": "s1z4m11", "mxf8f6f4": "e4m3"}
TARGETS = [f"sm_{number}{form}" for number in (100, 103, 107, 110) for form in "af"]


def make(kind="f16", **fields):
    inputs = INPUTS.get(kind, "e2m1")
    usual = {"a_type": inputs, "b_type": inputs, "m": 128, "n": 128} | ({"target": "sm_107a"} if kind == "ti16" else {})
    usual |= {"scale_type": "ue8m0"} if kind == "mxf4nvf4" else {}
    return class_for(Kind(kind))(kind=kind, **usual | fields)


def is_legal(kind, qualifiers=None, **fields):
    try:
        return not rules_of(make(kind, **fields).check(**qualifiers or {}))
    except DescriptorError:
        return False


def by(step):
    return set(range(step, 257, step))


@pytest.mark.parametrize(
    ("kinds", "cta_group", "ws", "sparse", "shapes"),
    [
        ("f16 tf32 f8f6f4", 1, False, False, {64: by(8), 128: by(8)}),
        ("f16 tf32 f8f6f4", 2, False, True, {128: by(16), 256: by(16)}),
        ("i8", 1, False, False, dict.fromkeys((64, 128), by(16) | {8, 24})),
        ("i8 ti16", 2, False, False, {128: by(32), 256: by(32)}),
        ("ti16", 1, False, False, {64: by(8), 128: by(16)}),
        ("f16 tf32 f8f6f4 i8 ti16", 1, True, False, {m: {64, 128, 256} for m in (32, 64, 128)}),
        ("f16 tf32 f8f6f4 i8 ti16", 1, True, True, {m: {64, 128} for m in (32, 64, 128)}),
        ("f16 mxf4", 2, True, False, {}),
        ("mxf8f6f4 mxf4 mxf4nvf4", 1, True, False, {}),
        ("mxf8f6f4 mxf4 mxf4nvf4", 1, False, True, {128: by(8)}),
        ("mxf8f6f4 mxf4 mxf4nvf4", 2, False, False, {128: by(16), 256: by(16)}),
        ("mxf8f6f4 mxf4 mxf4nvf4", 2, False, True, {256: by(16)}),
    ],
)
def test_the_shape_table(kinds, cta_group, ws, sparse, shapes):
    expected = {(m, n) for m, ns in shapes.items() for n in ns}
    grid = list(itertools.product((0, 16, 32, 48, 64, 128, 256, 384), range(0, 281, 8)))
    for kind in kinds.split():
        qualifiers = {"cta_group": cta_group, "ws": ws}
        assert {(m, n) for m, n in grid if is_legal(kind, qualifiers, m=m, n=n, sparse=sparse)} == expected


@pytest.mark.parametrize(
    ("kind", "fields", "targets"),
    [
        ("f16", {}, "100a 100f 103a 103f 107a 107f 110a 110f"),
        ("i8", {}, "100a 110a"),
        ("ti16", {}, "107a 107f"),
        ("mxf4", {"sparse": True}, "100a 103a 107a 110a"),
        ("mxf4", {"sparse": True, "sparsity_version": 0}, "100a 103a 110a"),
        ("mxf4", {"sparse": True, "sparsity_version": 1}, "107a"),
        ("mxf4", {"k": 96}, "103a 103f 107a"),
        ("mxf4", {"k": 192, "sparse": True}, "107a"),
        ("mxf4nvf4", {"k": 128, "m": 256}, "107a 107f"),
        ("f8f6f4", {"k": 64}, "107a 107f"),
        ("mxf8f6f4", {"k": 128, "sparse": True}, "107a 107f"),
        ("mxf4nvf4", {"scale_type": "ue5m3"}, "107a 107f"),
        ("mxf4nvf4", {"scale_type": "ue4m3", "a_scale_id": 2}, "107a 107f"),
        ("mxf8f6f4", {"a_scale_lanes": 128}, "107a 107f"),
    ],
)
def test_the_target_table(kind, fields, targets):
    assert [target[3:] for target in TARGETS if is_legal(kind, target=target, **fields)] == targets.split()


@pytest.mark.parametrize(
    ("kind", "target", "reserved"),
    [
        ("f16", "sm_100a", 0x20800040),
        ("f8f6f4", "sm_107a", 0x00800040),
        ("mxf8f6f4", "sm_103a", 0x8700004B),
        ("mxf8f6f4", "sm_107f", 0x0300004B),
        ("mxf4", "sm_100a", 0x8700004B),
        ("mxf4", "sm_103a", 0x0700004B),
        ("mxf4nvf4", "sm_107a", 0x02000043),
    ],
)
def test_reserved_bits(kind, target, reserved):
    readings = [decode(make(kind).pack() | 1 << bit, kind=kind, target=target)[0] for bit in range(32)]
    assert sum(1 << bit for bit in range(32) if "idesc.reserved" in rules_of(readings[bit].findings)) == reserved


@pytest.mark.parametrize(
    ("kind", "fields", "value"),
    [
        ("f8f6f4", {"k": 64}, 0x28200010),
        ("ti16", {}, 0x08200DA0),
        ("mxf8f6f4", {"k": 64, "a_scale_lanes": 128}, 0x8CA00000),
        ("mxf4nvf4", {"k": 128, "m": 256, "scale_type": "ue5m3"}, 0x11201488),
        ("mxf4", {"k": 192, "sparse": True}, 0x88A01484),
    ],
)
def test_sm_107_bits_as_the_isa_tables_give_them(kind, fields, value):
    made = make(kind, target="sm_107a", **fields)
    assert made.pack() == value
    assert type(made).unpack(value, kind=kind, target="sm_107a") == made


@pytest.mark.parametrize(
    ("kind", "fields", "rule", "words"),
    [
        ("f16", {"n": 512}, "shape", "n is 512, must be 8 to 256 in steps of 8"),
        ("f16", {"m": 48, "n": 504}, "shape", "m is 48"),
        ("f16", {"m": 256, "n": 8}, "shape", "cta_group 2"),
        ("f16", {"k": 32}, "shape", "k is 32, must be 16"),
        ("f16", {"saturate": True}, "saturate", "i8"),
        ("f16", {"d_type": "f16"}, "type", "bf16"),
        ("tf32", {"a_type": "bf16"}, "type", "must be tf32"),
        ("i8", {"negate_b": True}, "negate", "negate_b"),
        ("i8", {"sparse": True, "sparsity_selector": 1}, "sparsity", "must be 0"),
        ("f8f6f4", {"transpose_b": True, "n": 24}, "shape", "transposed 8-bit B"),
        ("f8f6f4", {"k": 64, "a_type": "e2m1", "target": "sm_107a"}, "type", "e4m3 or e5m2"),
        ("f8f6f4", {"k": 64, "m": 64, "n": 8, "target": "sm_107a"}, "shape", "larger K"),
        ("mxf8f6f4", {"k": 64, "a_type": "e2m1", "transpose_a": True, "target": "sm_107a"}, "transpose", "larger K"),
        ("mxf8f6f4", {"scale_type": "ue4m3"}, "scale-type", "ue8m0"),
        ("mxf4", {"transpose_a": True}, "transpose", "K-major"),
        ("mxf4", {"b_scale_id": 1}, "scale-id", "0 or 2"),
        ("mxf4", {"d_type": "f16"}, "type", "f32"),
    ],
)
def test_illegal_fields_name_the_rule_and_the_fix(kind, fields, rule, words):
    error = refusal(make, kind, **fields)
    assert rules_of(error.findings) == {f"idesc.{rule}"}
    assert words in str(error)


@pytest.mark.parametrize(
    ("kind", "fields", "qualifiers", "severity", "rule"),
    [
        ("f16", {}, {"sparse": True}, "error", "sparsity"),
        ("f16", {"m": 64}, {"ashift": True}, "error", "qualifiers"),
        ("f16", {"transpose_a": True}, {"a_in_tmem": True}, "error", "transpose"),
        ("f16", {"n": 8}, {"a_in_tmem": True}, "note", "shape"),
        ("ti16", {"transpose_a": True}, {}, "warning", "transpose"),
        ("f8f6f4", {"a_type": "e2m1", "transpose_a": True}, {}, "note", "transpose"),
        ("f8f6f4", {"b_type": "e5m2", "target": "sm_107a"}, {"lut_b": True}, "error", "qualifiers"),
        ("mxf4", {"sparsity_version": 1}, {}, "note", "sparsity"),
        ("mxf4", {}, {"block_size": 16}, "error", "qualifiers"),
        ("mxf4nvf4", {"scale_type": "ue4m3"}, {"block_size": 32}, "error", "scale-type"),
        ("mxf4nvf4", {"a_scale_id": 2}, {"block_size": 16}, "error", "scale-id"),
    ],
)
def test_check_under_qualifiers(kind, fields, qualifiers, severity, rule):
    assert [(f.severity, f.rule) for f in make(kind, **fields).check(**qualifiers)] == [(severity, f"idesc.{rule}")]


def test_the_wrong_class_names_the_right_one():
    assert "BlockScaledDescriptor" in str(refusal(InstructionDescriptor.unpack, 0x08C00480, kind="mxf4"))
    fields = {"kind": "f16", "a_type": "f16", "b_type": "f16", "m": 128, "n": 8}
    assert "Use InstructionDescriptor" in str(refusal(BlockScaledDescriptor, **fields))
    assert "1 or 2" in str(refusal(make().check, cta_group=3))


@given(st.sampled_from(list(Kind)), st.lists(st.integers(0, 31), max_size=3), st.sets(st.integers(0, 31), max_size=5))
def test_a_partly_known_value_is_blamed_only_if_every_completion_is_illegal(kind, flips, unknown):
    made = make(kind.value)
    value, hidden = made.pack() ^ sum(1 << bit for bit in set(flips)), sum(1 << bit for bit in unknown)
    completions = (value & ~hidden | sum(choice) for choice in itertools.product(*((0, 1 << bit) for bit in unknown)))
    possible = any(not own_layout(made).count_errors(KnownBits.exactly(whole, 32), {}) for whole in completions)
    blamed = rules_of(findings_of(own_layout(made), KnownBits(value & ~hidden, 0xFFFFFFFF ^ hidden), {}))
    assert not (blamed and possible)
    assert unknown or bool(blamed) != possible
