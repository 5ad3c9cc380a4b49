"""Logic, shifts, and operations on fields of bits."""

import operator

import numpy as np

from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import RunInstruction, computing
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import BIT_TYPES, INTEGER_TYPES, PRED, S32, TYPES, U32, U64, Value, select

_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_NOT_FOUND = np.uint32(0xFFFFFFFF)
_WORDS = ("u32", "u64", "s32", "s64")
# For each mode of prmt: the selector that each value of the low two bits stands for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@operation(*_LOGIC)
def logic(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need("pred", *BIT_TYPES)]
    return instruction.computes(_LOGIC[instruction.name], kind, kind, kind)


@operation("not", "cnot")
def negation(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need("pred", *BIT_TYPES)]
    function = operator.invert if instruction.name == "not" else lambda a: (a == 0).astype(kind.dtype)
    return instruction.computes(function, kind, kind)


@operation("lop3")
def truth_table(instruction: RunInstruction) -> Step:
    """With .and or .or, a second result combines whether the first is nonzero with a last source."""
    instruction.need("b32")
    combine = _LOGIC.get(instruction.take("and", "or") or "")
    results, *sources = instruction.expect_operands(6 if combine else 5)
    table = instruction.constant(sources[3])
    rows = [row for row in range(8) if table >> row & 1]

    def function(a: Value, b: Value, c: Value) -> Value:
        terms = ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in rows)
        return sum(terms, np.uint32(0))

    readers = [instruction.source(text, U32) for text in sources[:3]]
    if not combine:
        return computing(function, instruction.result(results, U32), readers)
    word, _, predicate = map(str.strip, results.partition("|"))
    write, write_predicate = instruction.result(word, U32), instruction.result(predicate, PRED)
    read_predicate = instruction.source(sources[4], PRED)

    def step(strand: Strand) -> None:
        registers = strand.registers
        value = function(*[read(registers) for read in readers])
        write(registers, value)
        write_predicate(registers, combine(value != 0, read_predicate(registers)))

    return step


@operation("shl", "shr")
def shift(instruction: RunInstruction) -> Step:
    """As in PTX, NumPy shifts every bit out if the amount is the width or more."""
    kind = TYPES[instruction.need(*BIT_TYPES, *INTEGER_TYPES)]
    move = operator.lshift if instruction.name == "shl" else operator.rshift
    if kind.dtype in (np.uint32, np.uint64):
        return instruction.computes(move, kind, kind, U32)
    if (amount := instruction.literal(instruction.expect_operands(3)[-1], U32)) is not None:
        own_amount = kind.dtype(min(amount, kind.bits))
        return instruction.computes(lambda a, _: move(a, own_amount), kind, kind, U32)
    return instruction.computes(lambda a, n: move(a, np.minimum(n, kind.bits).astype(kind.dtype)), kind, kind, U32)


@operation("shf")
def funnel_shift(instruction: RunInstruction) -> Step:
    is_left, clamps = instruction.need("l", "r") == "l", instruction.need("clamp", "wrap") == "clamp"
    instruction.need("b32")

    def function(low: Value, high: Value, amount: Value) -> Value:
        amount = np.minimum(amount, 32) if clamps else amount & 31
        return high << amount | low >> 32 - amount if is_left else low >> amount | high << 32 - amount

    return instruction.computes(function, U32, U32, U32, U32)


def _bit_length(a: Value) -> Value:
    for amount in (1, 2, 4, 8, 16, 32):
        a = a | a >> amount
    return np.bitwise_count(a).astype(np.uint32)


def _ones(length: Value, dtype: Value) -> Value:
    return ~(~dtype(0) << length)


@operation("popc", "clz")
def count_bits(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need("b32", "b64")]
    if instruction.name == "clz":
        return instruction.computes(lambda a: kind.bits - _bit_length(a), U32, kind)
    return instruction.computes(lambda a: np.bitwise_count(a).astype(np.uint32), U32, kind)


@operation("bfind")
def find_highest_bit(instruction: RunInstruction) -> Step:
    gives_shift, kind = instruction.take("shiftamt"), TYPES[instruction.need(*_WORDS)]

    def function(a: Value) -> Value:
        length = _bit_length(select(a < 0, ~a, a))
        return select(length == 0, _NOT_FOUND, kind.bits - length if gives_shift else length - 1)

    return instruction.computes(function, U32, kind)


@operation("fns")
def find_nth_set_bit(instruction: RunInstruction) -> Step:
    """Counts set bits from `base` on: upwards, or downwards if the offset is negative. Offset 0 tests `base` alone."""
    instruction.need("b32")

    def function(mask: Value, base: Value, offset: Value) -> Value:
        found, remaining = _NOT_FOUND, np.maximum(abs(offset).view(np.uint32), 1).astype(np.int64)
        for distance in range(32):
            place = select(offset < 0, base - distance, base + distance)
            is_set = (mask >> place & 1 == 1) & ((offset != 0) | (distance == 0))
            remaining = remaining - is_set
            found = select(is_set & (remaining == 0), place, found)
        return found

    return instruction.computes(function, U32, U32, U32, S32)


@operation("brev")
def reverse_bits(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need("b32", "b64")]
    return instruction.computes(lambda a: sum((a >> n & 1) << kind.bits - 1 - n for n in range(kind.bits)), kind, kind)


@operation("bfe")
def extract_field(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need(*_WORDS)]
    raw = kind.raw

    def function(a: Value, start: Value, length: Value) -> Value:
        start, length = start & 0xFF, length & 0xFF
        mask = _ones(length, raw.dtype)
        if not kind.is_signed:
            return a >> start & mask
        field = (a.view(kind.dtype) >> start.astype(kind.dtype)).view(raw.dtype) & mask
        is_negative = (length > 0) & (a >> np.minimum(start + length, kind.bits) - 1 & 1 == 1)
        return select(is_negative, field | ~mask, field)

    return instruction.computes(function, raw, raw, U32, U32)


@operation("bfi")
def insert_field(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need("b32", "b64")]

    def function(field: Value, into: Value, start: Value, length: Value) -> Value:
        mask = _ones(length & 0xFF, kind.dtype) << (start & 0xFF)
        return into & ~mask | field << (start & 0xFF) & mask

    return instruction.computes(function, kind, kind, kind, U32, U32)


@operation("bmsk", "szext")
def mask_or_extend(instruction: RunInstruction) -> Step:
    keeps = 0xFFFFFFFF if instruction.need("clamp", "wrap") == "clamp" else 31
    kind = TYPES[instruction.need("b32", "u32", "s32")]

    def extended(a: Value, bits: Value) -> Value:
        dropped = (32 - np.minimum(bits & keeps, 32)).astype(kind.dtype)
        return a << dropped >> dropped

    if instruction.name == "szext":
        return instruction.computes(extended, kind, kind, U32)
    return instruction.computes(
        lambda start, length: _ones(length & keeps, np.uint32) << (start & keeps), U32, U32, U32
    )


def selectors_of(instruction: RunInstruction) -> Value:
    """The function from prmt's third source to its four nibbles, each of which picks a byte."""
    mode = instruction.take(*_PERMUTATIONS)
    table = np.array(_PERMUTATIONS.get(mode or "", ()), np.uint32)
    return (lambda selector: table[selector & 3]) if mode else lambda selector: selector


@operation("prmt")
def permute_bytes(instruction: RunInstruction) -> Step:
    """The top bit of a nibble asks for the byte's sign, eight times."""
    selectors = selectors_of(instruction)
    instruction.need("b32")

    def function(low: Value, high: Value, control: Value) -> Value:
        both, selector, result = high.astype(U64.dtype) << 32 | low, selectors(control), np.uint64(0)
        for place in range(4):
            nibble = selector >> 4 * place
            byte = both >> 8 * (nibble & 7) & 0xFF
            if (nibble & 8).any():
                byte = select(nibble & 8 != 0, (byte >> 7) * 0xFF, byte)
            result = result | byte << 8 * place
        return result.astype(np.uint32)

    return instruction.computes(function, U32, U32, U32, U32)
