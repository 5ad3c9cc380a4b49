"""Arithmetic on partly known integers. Every function is sound: a bit that it calls known is so for all inputs.

The first argument is the width of the operands and of the result, unless a function says otherwise.
"""

from collections.abc import Callable
from functools import reduce

from gpudesc.bits.field import ones
from gpudesc.bits.known import KnownBits, signed

UNKNOWN = KnownBits(0, 0)
exactly = KnownBits.exactly
_BYTE = ones(8)


def _within(width: int, value: int, mask: int) -> KnownBits:
    mask &= ones(width)
    return KnownBits(value & mask, mask)


def _zeros(a: KnownBits) -> int:
    """The bits that are known to be 0."""
    return a.mask & ~a.value


def _greatest(width: int, a: KnownBits) -> int:
    return a.value | (~a.mask & ones(width))


def common(a: KnownBits, b: KnownBits) -> KnownBits:
    """The bits on which both agree: what is known of a value that is either one."""
    mask = a.mask & b.mask & ~(a.value ^ b.value)
    return KnownBits(a.value & mask, mask)


def resize(width: int, a: KnownBits) -> KnownBits:
    """Truncate, or widen with bits that are not known."""
    return _within(width, a.value, a.mask)


def zero_extend(width: int, a: KnownBits, *, source_width: int) -> KnownBits:
    low = resize(source_width, a)
    return _within(width, low.value, low.mask | ~ones(source_width))


def sign_extend(width: int, a: KnownBits, *, source_width: int) -> KnownBits:
    # The new bits are known if the sign is, so the mask is extended just as the value is.
    return _within(width, signed(a.value, source_width), signed(a.mask, source_width))


def bit_and(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.value & b.value, (a.mask & b.mask) | _zeros(a) | _zeros(b))


def bit_or(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.value | b.value, (a.mask & b.mask) | a.value | b.value)


def bit_xor(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _within(width, a.value ^ b.value, a.mask & b.mask)


def bit_not(width: int, a: KnownBits) -> KnownBits:
    return _within(width, ~a.value, a.mask)


def add(width: int, a: KnownBits, b: KnownBits, carry: int = 0) -> KnownBits:
    """A bit of the sum is known where both inputs are, and the least and the greatest sum agree on it."""
    least = a.value + b.value + carry
    greatest = _greatest(width, a) + _greatest(width, b) + carry
    return _within(width, least, a.mask & b.mask & ~(least ^ greatest))


def subtract(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return add(width, a, bit_not(width, b), 1)


def multiply(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    """Long multiplication, adding a partly known row for each bit of one factor that may be 1."""
    if a.covers(ones(width)) and b.covers(ones(width)):
        return exactly(a.value * b.value, width)
    # The factor with fewer bits that may be 1 gives fewer rows.
    a, b = sorted((a, b), key=lambda factor: _greatest(width, factor).bit_count())
    zero = total = exactly(0, width)
    may_be_one = _greatest(width, a)
    for bit in range(width):
        if may_be_one >> bit & 1:
            row = _left(width, b, bit)
            if not a.covers(1 << bit):
                row = common(row, zero)
            total = add(width, total, row)
    return total


def _left(width: int, a: KnownBits, by: int) -> KnownBits:
    return _within(width, a.value << by, a.mask << by | ones(by))


def _right(width: int, a: KnownBits, by: int) -> KnownBits:
    return _within(width, a.value >> by, (a.mask | ~ones(width)) >> by)


def _right_signed(width: int, a: KnownBits, by: int) -> KnownBits:
    return _within(width, signed(a.value, width) >> by, signed(a.mask, width) >> by)


def _distances(width: int, amount: KnownBits) -> list[int]:
    """How far a shift may move. The amount has the same width as the value, or 32 bits if that is more.

    An amount past the width acts as the width, as in PTX. In LLVM the result is poison, so any answer is right.
    """
    possible = [by for by in range(width) if by & amount.mask == amount.value]
    if _greatest(max(width, 32), amount) >= width or not possible:
        possible.append(width)
    return possible


def shift_left(width: int, a: KnownBits, amount: KnownBits) -> KnownBits:
    return reduce(common, (_left(width, a, by) for by in _distances(width, amount)))


def shift_right(width: int, a: KnownBits, amount: KnownBits) -> KnownBits:
    return reduce(common, (_right(width, a, by) for by in _distances(width, amount)))


def shift_right_signed(width: int, a: KnownBits, amount: KnownBits) -> KnownBits:
    return reduce(common, (_right_signed(width, a, by) for by in _distances(width, amount)))


def _at_most(width: int, limit: int) -> KnownBits:
    return _within(width, 0, ~ones(limit.bit_length()))


def divide(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    if not b.covers(ones(width)) or not b.value:
        return UNKNOWN
    if b.value.bit_count() == 1:
        return _right(width, a, b.value.bit_length() - 1)
    if a.covers(ones(width)):
        return exactly(a.value // b.value, width)
    return _at_most(width, _greatest(width, a) // b.value)


def remainder(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    if not b.covers(ones(width)) or not b.value:
        return UNKNOWN
    if b.value.bit_count() == 1:
        return bit_and(width, a, exactly(b.value - 1, width))
    if a.covers(ones(width)):
        return exactly(a.value % b.value, width)
    return _at_most(width, b.value)


def _neither_is_negative(width: int, a: KnownBits, b: KnownBits) -> bool:
    sign = 1 << width - 1
    return bool(_zeros(a) & _zeros(b) & sign)


def signed_divide(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return divide(width, a, b) if _neither_is_negative(width, a, b) else UNKNOWN


def signed_remainder(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return remainder(width, a, b) if _neither_is_negative(width, a, b) else UNKNOWN


def _numbers(width: int, a: KnownBits, b: KnownBits, is_signed: bool) -> tuple[int, int] | None:
    """The two as plain integers, if both are fully known."""
    if not a.mask == b.mask == ones(width):
        return None
    if is_signed:
        return signed(a.value, width), signed(b.value, width)
    return a.value, b.value


def extreme(width: int, a: KnownBits, b: KnownBits, *, pick: Callable[[int, int], int], is_signed: bool) -> KnownBits:
    """The minimum or the maximum, as `pick` says."""
    numbers = _numbers(width, a, b, is_signed)
    return exactly(pick(*numbers), width) if numbers else common(a, b)


def compare(width: int, a: KnownBits, b: KnownBits, *, test: Callable[[int, int], bool], is_signed: bool) -> KnownBits:
    """The result is one bit."""
    numbers = _numbers(width, a, b, is_signed)
    return exactly(test(*numbers), 1) if numbers else UNKNOWN


def _field(width: int, position: KnownBits, length: KnownBits) -> tuple[int, int] | None:
    """The lowest bit and the size of the field of a bfe or bfi, which read one byte of each operand."""
    if not (position.covers(_BYTE) and length.covers(_BYTE)):
        return None
    low = min(position.value & _BYTE, width)
    return low, min(length.value & _BYTE, width - low)


def extract(width: int, a: KnownBits, position: KnownBits, length: KnownBits) -> KnownBits:
    if not (field := _field(width, position, length)):
        return UNKNOWN
    low, size = field
    return bit_and(width, _right(width, a, low), exactly(ones(size), width))


def insert(width: int, part: KnownBits, whole: KnownBits, position: KnownBits, length: KnownBits) -> KnownBits:
    if not (field := _field(width, position, length)):
        return UNKNOWN
    low, size = field
    moved = KnownBits(part.value << low, part.mask << low)
    return splice(whole, moved, ones(size) << low)


def splice(a: KnownBits, b: KnownBits, mask: int) -> KnownBits:
    """`a`, with the bits in `mask` taken from `b`."""
    return KnownBits((a.value & ~mask) | (b.value & mask), (a.mask & ~mask) | (b.mask & mask))


def lookup3(width: int, a: KnownBits, b: KnownBits, c: KnownBits, table: KnownBits) -> KnownBits:
    """lop3: a bit is known where every row of the truth table that it could use gives the same."""
    if not table.covers(_BYTE):
        return UNKNOWN
    can_be = [0, 0]
    for row in range(8):
        fits = ones(width)
        for known, bit in ((a, row >> 2), (b, row >> 1 & 1), (c, row & 1)):
            fits &= ~known.mask | (known.value if bit else ~known.value)
        can_be[table.value >> row & 1] |= fits
    return _within(width, can_be[1], can_be[0] ^ can_be[1])


def _joined(width: int, low: KnownBits, high: KnownBits) -> KnownBits:
    return KnownBits(low.value | high.value << width, low.mask | high.mask << width)


def _slice(a: KnownBits, low: int, size: int) -> KnownBits:
    return _within(size, a.value >> low, a.mask >> low)


def permute(width: int, a: KnownBits, b: KnownBits, selectors: KnownBits) -> KnownBits:
    """prmt in its default mode. A selector names one of eight bytes, and its top bit asks for that byte's sign."""
    source, value, mask = _joined(32, a, b), 0, 0
    for index in range(4):
        selector = _slice(selectors, 4 * index, 4)
        if selector.covers(ones(4)):
            wants_sign, place = divmod(selector.value, 8)
            byte = _slice(source, 8 * place, 8)
            if wants_sign:
                byte = _right_signed(8, byte, 7)
            value |= byte.value << 8 * index
            mask |= byte.mask << 8 * index
    return KnownBits(value, mask)


def funnel_left(width: int, low: KnownBits, high: KnownBits, amount: KnownBits) -> KnownBits:
    """shf.l.wrap: the upper half of high:low after a shift to the left."""
    if not amount.covers(width - 1):
        return UNKNOWN
    return _slice(_joined(width, low, high), width - amount.value % width, width)


def funnel_right(width: int, low: KnownBits, high: KnownBits, amount: KnownBits) -> KnownBits:
    """shf.r.wrap: the lower half of high:low after a shift to the right."""
    if not amount.covers(width - 1):
        return UNKNOWN
    return _slice(_joined(width, low, high), amount.value % width, width)
