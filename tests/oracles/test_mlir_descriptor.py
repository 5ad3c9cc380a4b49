"""The shared-memory descriptor against the IR that MLIR emits for nvvm.tcgen05.mma_smem_desc, run by a JIT."""

import json
import re
import shutil
import sys
from ctypes import CFUNCTYPE, POINTER, c_bool, c_uint8, c_uint32, c_uint64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import SmemDescriptor
from gpudesc.intrinsics import parse
from tests.oracles.compilers import call, jit, lower
from tests.support import ROOT, refusal, rules_of

OP = """
llvm.func @pack(%out: !llvm.ptr, %a: i32, %b: i32, %c: i32, %d: i8, %e: i1, %f: i8) {
  %r = nvvm.tcgen05.mma_smem_desc(%a, %b, %c, %d, %e, %f) : (i32, i32, i32, i8, i1, i8) -> i64
  llvm.store %r, %out : i64, !llvm.ptr
  llvm.return
}"""
# The op's documented swizzle operand. The CUTLASS tests confirm these numbers independently.
SWIZZLES = {0: "none", 1: "128B_atom32B", 2: "128B", 4: "64B", 6: "32B"}


@pytest.fixture(scope="module")
def emitted():
    arguments, body = re.search(r"@pack(\(.*?\))[^\n]*(\n.*?\n\})", lower(OP)[0], re.S).groups()
    signature = CFUNCTYPE(None, POINTER(c_uint64), *[c_uint32] * 3, c_uint8, c_bool, c_uint8)
    function = jit(f"define void @pack{arguments} {{{body}", "pack", signature)

    def pack(*operands):
        out = c_uint64()
        function(out, *operands)
        return out.value

    return pack


units = st.integers(0, 2**14 - 1)
legal_operands = st.one_of(
    st.tuples(units, units, units, st.integers(0, 7), st.just(False), st.sampled_from(list(SWIZZLES))),
    st.tuples(units, units, units, st.just(0), st.just(True), st.just(2)),
)
word, byte = st.integers(0, 2**32 - 1), st.integers(0, 255)
any_operands = st.tuples(word, word, word, byte, st.booleans(), byte)


def fields(operands):
    start, leading, stride, base, absolute, swizzle = operands
    return {
        "start_address": start * 16,
        "leading_byte_offset": leading * 16,
        "stride_byte_offset": stride * 16,
        "base_offset": base,
        "leading_mode": "absolute" if absolute else "relative",
        "swizzle": SWIZZLES[swizzle],
        "target": "sm_103a" if absolute else "sm_100a",
    }


@given(legal_operands)
def test_pack_equals_the_ir(emitted, operands):
    assert SmemDescriptor(**fields(operands)).pack() == emitted(*operands)


@given(legal_operands)
def test_unpack_inverts_the_ir(emitted, operands):
    expected = fields(operands)
    found = SmemDescriptor.unpack(emitted(*operands), target=expected["target"])
    assert {name: getattr(found, name) for name in expected} == expected
    assert found == SmemDescriptor(**expected)
    assert found.pack() == emitted(*operands)


@given(any_operands)
def test_pack_masked_masks_as_the_ir_does(emitted, operands):
    assert SmemDescriptor.pack_masked(*operands) == emitted(*operands)


@given(any_operands)
def test_pack_masked_takes_signed_operands(emitted, operands):
    signed = [value - 2**32 for value in operands[:3]]
    assert SmemDescriptor.pack_masked(*signed, *operands[3:]) == emitted(*operands)


@given(legal_operands.filter(lambda operands: not operands[4]), legal_operands, st.sampled_from([0, 1, 2, 3, 5]))
def test_a_field_changes_only_its_own_bits(emitted, before, other, index):
    after = [*before[:index], other[index], *before[index + 1 :]]
    own = emitted(*(2**32 - 1 if i == index else 0 for i in range(6)))
    own ^= emitted(0, 0, 0, 0, False, 0)
    change = SmemDescriptor(**fields(before)).pack() ^ SmemDescriptor(**fields(after)).pack()
    assert not change & ~own
    assert bool(change) == (before[index] != other[index])


@given(units, units, units, st.sampled_from([3, 5, 7]))
def test_invalid_swizzles_pack_in_the_ir_and_are_refused_here(emitted, start, leading, stride, code):
    value = emitted(start, leading, stride, 0, False, code)
    assert value >> 61 == code
    assert SmemDescriptor.pack_masked(start, leading, stride, 0, False, code) == value
    assert rules_of(refusal(SmemDescriptor.unpack, value).findings) == {"smem.swizzle"}


MUTATIONS = {
    "none": ("", ""),
    "field moved by a bit": ("_bytes((32, 45)", "_bytes((31, 44)"),
    "bit 46 dropped": ("Span(46, 48), 1,", "Span(46, 48), 0,"),
    "swizzle codes swapped": ("4: Swizzle.B64, 6: Swizzle.B32", "6: Swizzle.B64, 4: Swizzle.B32"),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_the_oracle_catches_a_mutated_declaration_that_round_trips(emitted, tmp_path, name):
    shutil.copytree(ROOT / "gpudesc", tmp_path / "gpudesc")
    source = tmp_path / "gpudesc" / "descriptors" / "matrix.py"
    old, new = MUTATIONS[name]
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    cases = [(64, 1, 64, 0, False, code) for code in SWIZZLES]
    script = (
        "from gpudesc import SmemDescriptor as S\n"
        f"made = [S(**f) for f in {[fields(case) for case in cases]}]\n"
        "assert all(S.unpack(d.pack()) == d for d in made)\n"
        "print([d.pack() for d in made])"
    )
    packed = json.loads(call([sys.executable, "-c", script], cwd=tmp_path))
    assert (packed == [emitted(*case) for case in cases]) == (name == "none")


@given(any_operands)
def test_the_op_is_read_to_the_value_of_the_ir(emitted, operands):
    types = ("i32", "i32", "i32", "i8", "i1", "i8")
    constants = [
        f"%{name} = llvm.mlir.constant({int(value)} : {type}) : {type}"
        for name, value, type in zip("abcdef", operands, types, strict=True)
    ]
    parsed = parse("\n".join([*constants, OP.splitlines()[2]]))
    assert int(parsed.fields["value"], 16) == emitted(*operands)
