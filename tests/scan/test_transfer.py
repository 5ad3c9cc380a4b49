"""Each known-bits transfer function against plain integers, on every partly known input of a small width."""

import functools
import itertools
import operator
from typing import NamedTuple

import pytest

from gpudesc.bits.arithmetic import common
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.ops import COMPARISONS, Op
from gpudesc.scan.values.bits.transfer import transfer_of

WIDTH = 4
# With three partly known operands, 4 bits would be half a million cases.
NARROW = 2


class Partial(NamedTuple):
    """An integer of `width` bits. Those in `mask` are known, and are those of `value`."""

    value: int
    mask: int
    width: int


def ones(width):
    return (1 << width) - 1


def exactly(value, width):
    return Partial(value, ones(width), width)


def constant(value):
    return exactly(int(value), 32)


def zero_extended(partial, width):
    return Partial(partial.value, partial.mask | ones(width) ^ ones(partial.width), width)


def known(partial):
    return KnownBits(partial.value, partial.mask)


def call(op, width, *operands):
    """Call an operation's transfer function. This and CALLS are all that the file knows of their convention."""
    return Partial(*transfer_of(op, operands[0].width)(width, *map(known, operands)), width)


def plain(op):
    return lambda *operands: call(op, operands[0].width, *operands)


def shift(op):
    return lambda a, amount: call(op, a.width, a, zero_extended(amount, 32))


# Each operation as a function of its operands.
CALLS = {
    "common": lambda a, b: Partial(*common(known(a), known(b)), a.width),
    "resize": lambda a, width: call(Op.RESIZE, width, a),
    "extend": lambda a, width, signed: call(Op.SIGN_EXTEND if signed else Op.ZERO_EXTEND, width, a),
    "funnel": lambda *operands, left: plain(Op.FUNNEL_LEFT if left else Op.FUNNEL_RIGHT)(*operands),
    "bit_not": plain(Op.NOT),
    "bit_and": plain(Op.AND),
    "bit_or": plain(Op.OR),
    "bit_xor": plain(Op.XOR),
    "add": plain(Op.ADD),
    "subtract": plain(Op.SUBTRACT),
    "multiply": plain(Op.MULTIPLY),
    "divide": plain(Op.DIVIDE),
    "remainder": plain(Op.REMAINDER),
    "signed_divide": plain(Op.DIVIDE_SIGNED),
    "signed_remainder": plain(Op.REMAINDER_SIGNED),
    "extract": plain(Op.EXTRACT),
    "insert": plain(Op.INSERT),
    "lookup3": plain(Op.LOOKUP3),
    "permute": plain(Op.PERMUTE),
    "shift_left": shift(Op.SHIFT_LEFT),
    "shift_right": shift(Op.SHIFT_RIGHT),
    "shift_right_signed": shift(Op.SHIFT_RIGHT_SIGNED),
    ("min", False): plain(Op.MIN),
    ("max", False): plain(Op.MAX),
    ("min", True): plain(Op.MIN_SIGNED),
    ("max", True): plain(Op.MAX_SIGNED),
    **{key: functools.partial(call, op, 1) for key, op in COMPARISONS.items()},
}


@functools.cache
def partials(width):
    """Every way to know some of `width` bits."""
    every = range(1 << width)
    return [Partial(value, mask, width) for mask in every for value in every if value & mask == value]


@functools.cache
def integers_of(partial):
    """Every integer that a partly known one may be."""
    found = [partial.value]
    for bit in range(partial.width):
        if not partial.mask >> bit & 1:
            found += [number | 1 << bit for number in found]
    return found


def signed(number, width=WIDTH):
    return number - (1 << width) if number >> width - 1 else number


def check(operation, model, *choices, exact=True):
    """On each combination of operands, every bit that `operation` calls known is that of `model`.

    With `exact`, fully known operands give a fully known result. `model` returns None where any result is right.
    """
    for operands in itertools.product(*choices):
        result = operation(*operands)
        assert result.value & ~result.mask == 0, operands
        assert result.mask & ~ones(result.width) == 0, operands
        answers = {model(*numbers) for numbers in itertools.product(*map(integers_of, operands))} - {None}
        assert all(answer & result.mask == result.value for answer in answers), (operands, result)
        if exact and answers and all(operand.mask == ones(operand.width) for operand in operands):
            assert result.mask == ones(result.width), operands


def truncating_divide(a, b):
    return int(signed(a) / signed(b)) if b else None


def truncating_remainder(a, b):
    return signed(a) - truncating_divide(a, b) * signed(b) if b else None


def on_signed(function):
    return lambda a, b: function(signed(a), signed(b))


# As in PTX, a shift by more than the width is a shift by the width. Python's shifts give the same.
BINARY = {
    "bit_and": operator.and_,
    "bit_or": operator.or_,
    "bit_xor": operator.xor,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "shift_right_signed": lambda a, by: signed(a) >> by,
    "divide": lambda a, b: a // b if b else None,
    "remainder": lambda a, b: a % b if b else None,
    ("min", False): min,
    ("max", False): max,
    ("min", True): on_signed(min),
    ("max", True): on_signed(max),
}
for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
    BINARY[name, False] = getattr(operator, name)
    BINARY[name, True] = on_signed(getattr(operator, name))


@pytest.mark.parametrize("name", BINARY, ids=str)
def test_binary_operation(name):
    check(CALLS[name], BINARY[name], partials(WIDTH), partials(WIDTH))


@pytest.mark.parametrize(
    ("name", "model"), [("signed_divide", truncating_divide), ("signed_remainder", truncating_remainder)]
)
def test_signed_division_is_sound_and_is_exact_where_nothing_is_negative(name, model):
    check(CALLS[name], model, partials(WIDTH), partials(WIDTH), exact=False)
    not_negative = [zero_extended(partial, WIDTH) for partial in partials(WIDTH - 1)]
    check(CALLS[name], model, not_negative, not_negative)


def test_not():
    check(CALLS["bit_not"], operator.invert, partials(WIDTH))


def test_common_holds_for_either_operand_and_loses_nothing_of_equal_ones():
    check(CALLS["common"], lambda a, b: a, partials(WIDTH), partials(WIDTH), exact=False)
    check(CALLS["common"], lambda a, b: b, partials(WIDTH), partials(WIDTH), exact=False)
    assert all(CALLS["common"](partial, partial) == partial for partial in partials(WIDTH))


def test_resize_truncates_or_adds_unknown_bits():
    check(functools.partial(CALLS["resize"], width=2), int, partials(WIDTH))
    for partial in partials(WIDTH):
        assert CALLS["resize"](partial, 8) == partial._replace(width=8)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_extend(size):
    check(lambda a: CALLS["extend"](a, 6, signed=False), int, partials(size))
    check(lambda a: CALLS["extend"](a, 6, signed=True), lambda a: signed(a, size), partials(size))


def test_a_change_of_space_keeps_only_the_alignment():
    assert call(Op.CHANGE_SPACE, 64, exactly(0x12480, 64)) == Partial(0x080, ones(10), 64)


def field_bounds(width):
    """Positions and lengths: inside the value, past it, past the 8 bits that count, and partly unknown."""
    return [*map(constant, [*range(width + 2), 255, 257]), Partial(0, ones(32) ^ 1, 32)]


def test_extract():
    def bfe(a, position, length):
        return a >> position % 256 & ones(length % 256)

    check(CALLS["extract"], bfe, partials(WIDTH), field_bounds(WIDTH), field_bounds(WIDTH))


def test_insert():
    def bfi(part, whole, position, length):
        hole = ones(length % 256) << position % 256
        return whole & ~hole | part << position % 256 & hole

    check(CALLS["insert"], bfi, partials(3), partials(3), field_bounds(3), field_bounds(3))


def test_lookup3():
    def lop3(a, b, c, table):
        rows = [4 * (a >> bit & 1) + 2 * (b >> bit & 1) + (c >> bit & 1) for bit in range(NARROW)]
        return sum((table >> row & 1) << bit for bit, row in enumerate(rows))

    every_table = [*map(constant, range(256)), Partial(0x68, ones(32) ^ 0x81, 32)]
    check(CALLS["lookup3"], lop3, *[partials(1)] * 3, every_table)
    check(CALLS["lookup3"], lop3, *[partials(NARROW)] * 3, map(constant, [0x96, 0xCA, 0xE8]))


@pytest.mark.parametrize("left", [False, True])
def test_funnel(left):
    def shf(low, high, amount):
        both = high << WIDTH | low
        return both << amount % WIDTH >> WIDTH if left else both >> amount % WIDTH

    operation = functools.partial(CALLS["funnel"], left=left)
    check(operation, shf, partials(WIDTH), partials(WIDTH), map(constant, range(WIDTH)))
    some = [exactly(0b0011, WIDTH), exactly(0b1010, WIDTH)]
    check(operation, shf, some, some, [zero_extended(amount, 32) for amount in partials(WIDTH)])


@pytest.mark.parametrize("place", range(4))
def test_permute(place):
    """prmt exists at 32 bits only. Each byte of the result gets every partly known selector, on a few sources."""

    def prmt(a, b, selectors):
        source, result = (b << 32 | a).to_bytes(8, "little"), []
        for index in range(4):
            selector = selectors >> 4 * index & 15
            byte = source[selector % 8]
            result.append(byte if selector < 8 else 0xFF * (byte >> 7))
        return int.from_bytes(result, "little")

    others = ones(32) ^ 15 << 4 * place
    selectors = [Partial(0x7531 & others | s.value << 4 * place, others | s.mask << 4 * place, 32) for s in partials(4)]
    # The partly known sources each have an unknown sign bit and an unknown low bit.
    first = [constant(0x8312F140), Partial(0x03127040, 0x7FFFFEFF, 32)]
    second = [constant(0x37A655C4), Partial(0x36A65544, 0xFEFFFF7F, 32)]
    check(CALLS["permute"], prmt, first, second, selectors)
