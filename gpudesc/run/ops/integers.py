"""Integer arithmetic. NumPy wraps as PTX does, so most operations are one operator."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.specials import CARRY
from gpudesc.run.values import INTEGER_TYPES, S32, TYPES, U32, ScalarType, Value, packed, per_element, select, unpacked

_LOW_HALF = (1 << 32) - 1
_PAIRS = ("u16x2", "s16x2")


def _integer_type(instruction: RunInstruction, *others: str) -> ScalarType:
    return TYPES[instruction.need(*INTEGER_TYPES, *others)]


def _saturated(wide: Value) -> Value:
    return np.clip(wide, -(1 << 31), (1 << 31) - 1).astype(np.int32)


@operation("add", "sub", "addc", "subc")
def add_or_subtract(instruction: RunInstruction) -> Step:
    combine = operator.add if instruction.name.startswith("add") else operator.sub
    if instruction.name.endswith("c") or "cc" in instruction.modifiers:
        instruction.expect_operands(3)
        return _with_carry(instruction, _integer_type(instruction), lambda a: a)
    kind = _integer_type(instruction, *_PAIRS)
    if kind is S32 and instruction.take("sat"):
        return instruction.computes(lambda a, b: _saturated(combine(a.astype(np.int64), b)), kind, kind, kind)
    kind = kind.raw if kind.elements == 1 else kind
    return instruction.computes(per_element(combine, kind), kind, kind, kind)


def _with_carry(instruction: RunInstruction, kind: ScalarType, first_term: Callable[..., Value]) -> Step:
    """The forms that read or write the carry flag. `first_term` is a function of all sources but the last.

    A subtraction adds the complement, so its flag is set if it does *not* borrow. The ISA says otherwise, but ptxas
    compiles it so, and nvcc's 128-bit division reads the flag of a subc with an addc.
    """
    reads_carry, writes_carry = instruction.name.endswith("c"), instruction.take("cc")
    slot, raw = instruction.kernel.special_slots[CARRY], kind.raw.dtype
    instruction.written.append(slot)
    write = instruction.result(instruction.operands[0], kind.raw)
    *first, last = (instruction.source(text, kind) for text in instruction.operands[1:])
    subtracts = instruction.name.startswith("sub")

    def step(strand: Strand) -> None:
        registers = strand.registers
        start = first_term(*(read(registers) for read in first)).view(raw)
        term = last(registers).view(raw)
        partial = start + (~term if subtracts else term)
        total = partial + (registers[slot].astype(raw) if reads_carry else subtracts)
        write(registers, total)
        if writes_carry:
            registers[slot] = (partial < start) | (total < partial)

    return step


def _high_product(a: Value, b: Value) -> Value:
    bits = 8 * a.itemsize
    if bits < 64:
        return (a.astype(np.int64) * b >> bits).astype(a.dtype)
    x, y = a.view(np.uint64), b.view(np.uint64)
    cross = (x >> 32) * (y & _LOW_HALF) + ((x & _LOW_HALF) * (y & _LOW_HALF) >> 32)
    other = (x & _LOW_HALF) * (y >> 32) + (cross & _LOW_HALF)
    high = ((x >> 32) * (y >> 32) + (cross >> 32) + (other >> 32)).view(a.dtype)
    # The unsigned product takes a negative factor as 2 ** 64 too large.
    return high - (a < 0) * b - (b < 0) * a


def _product_of_24_bits(a: Value, b: Value, shift: int) -> Value:
    return ((a << 8 >> 8).astype(np.int64) * (b << 8 >> 8) >> shift).astype(a.dtype)


@operation("mul", "mad", "madc", "mul24", "mad24")
def multiply(instruction: RunInstruction) -> Step:
    result = kind = _integer_type(instruction)
    has_carry = instruction.name == "madc" or "cc" in instruction.modifiers
    part = instruction.need("lo", "hi") if has_carry or kind.bits == 64 else instruction.need("lo", "hi", "wide")
    product: Callable[[Value, Value], Value]
    if instruction.name.endswith("24"):
        product = functools.partial(_product_of_24_bits, shift=16 * (part == "hi"))
    elif part == "wide":
        result = TYPES[f"{kind.name[0]}{2 * kind.bits}"]
        product = functools.partial(np.multiply, dtype=result.dtype)
    elif part == "hi":
        product = _high_product
    else:
        result = kind = kind.raw
        product = operator.mul
    if instruction.name.startswith("mul"):
        return instruction.computes(product, result, kind, kind)
    if has_carry:
        instruction.expect_operands(4)
        return _with_carry(instruction, kind, product)
    if result is S32 and instruction.take("sat"):
        return instruction.computes(lambda a, b, c: _saturated(product(a, b) + c.astype(np.int64)), *[S32] * 4)
    return instruction.computes(lambda a, b, c: product(a, b) + c, result, kind, kind, result)


@operation("div", "rem")
def divide(instruction: RunInstruction) -> Step:
    """The quotient is rounded towards zero. PTX leaves a division by zero open: here both results are 0."""
    kind = _integer_type(instruction)
    if instruction.name == "rem":
        return instruction.computes(np.fmod, kind, kind, kind)
    quotient = (lambda a, b: (a - np.fmod(a, b)) // b) if kind.is_signed else operator.floordiv
    return instruction.computes(quotient, kind, kind, kind)


@operation("abs", "neg")
def absolute_or_negated(instruction: RunInstruction) -> Step:
    kind = _integer_type(instruction)
    return instruction.computes(abs if instruction.name == "abs" else operator.neg, kind, kind)


@operation("min", "max")
def extreme(instruction: RunInstruction) -> Step:
    kind = _integer_type(instruction, *_PAIRS)
    choose = np.minimum if instruction.name == "min" else np.maximum
    function = (lambda a, b: np.maximum(choose(a, b), 0)) if instruction.take("relu") else choose
    return instruction.computes(per_element(function, kind), kind, kind, kind)


@operation("sad")
def sum_of_absolute_difference(instruction: RunInstruction) -> Step:
    kind = _integer_type(instruction)
    return instruction.computes(lambda a, b, c: c + select(a < b, b - a, a - b), kind, kind, kind, kind)


def _unpacking(instruction: RunInstruction, count: int) -> Callable[[Value], list[Value]]:
    """Cuts a word into `count` integers of 64 bits. The instruction's next type says whether they have signs."""
    sign = instruction.need("u32", "s32")[0]
    kind = ScalarType("", 32, TYPES[f"{sign}{32 // count}"].dtype, count)
    return lambda word: [element.astype(np.int64) for element in unpacked(word, kind)]


@operation("dp4a", "dp2a")
def dot_product(instruction: RunInstruction) -> Step:
    count = int(instruction.name[2])
    first_byte = 2 * (count == 2 and instruction.need("lo", "hi") == "hi")
    parts_of_a, parts_of_b = _unpacking(instruction, count), _unpacking(instruction, 4)

    def function(a: Value, b: Value, c: Value) -> Value:
        return sum(map(operator.mul, parts_of_a(a), parts_of_b(b)[first_byte:]), c).astype(np.uint32)

    return instruction.computes(function, U32, U32, U32, U32)


@operation("vabsdiff2", "vabsdiff4")
def packed_differences(instruction: RunInstruction) -> Step:
    """The only video instructions that nvcc still emits. With .add, the differences are summed onto the last source."""
    count, adds = int(instruction.name[-1]), instruction.take("add")
    instruction.need("u32", "s32")
    parts_of_a, parts_of_b = _unpacking(instruction, count), _unpacking(instruction, count)

    def function(a: Value, b: Value, c: Value) -> Value:
        differences = [abs(x - y) for x, y in zip(parts_of_a(a), parts_of_b(b), strict=True)]
        if adds:
            return sum(differences, c).astype(np.uint32)
        return packed([each.astype(f"u{4 // count}") for each in differences], 32)

    return instruction.computes(function, U32, U32, U32, U32)
