"""What each operation does to known bits. Every function takes the result's width first, and must be sound."""

from collections.abc import Callable
from functools import reduce

from gpudesc.bits.known import KnownBits, signed

Operation = Callable[..., KnownBits]
UNKNOWN = KnownBits(0, 0)
exactly = KnownBits.exactly


def ones(width: int) -> int:
    return (1 << width) - 1


def _within(width: int, value: int, mask: int) -> KnownBits:
    return KnownBits(value & mask & ones(width), mask & ones(width))


def common(a: KnownBits, b: KnownBits) -> KnownBits:
    mask = a.mask & b.mask & ~(a.value ^ b.value)
    return KnownBits(a.value & mask, mask)


def resize(width: int, a: KnownBits) -> KnownBits:
    """Truncate, or widen with bits that are not known."""
    return _within(width, *a)


def extend(width: int, a: KnownBits, size: KnownBits, is_signed: KnownBits) -> KnownBits:
    """Zero- or sign-extend the low `size` bits."""
    low, top = _within(size.value, *a), size.value - 1
    high = ~ones(size.value)
    if not is_signed.value:
        return _within(width, low.value, low.mask | high)
    return _within(width, low.value | high * (low.value >> top), low.mask | high * (low.mask >> top))


def bit_and(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.value & b.value, a.mask & b.mask | a.mask & ~a.value | b.mask & ~b.value)


def bit_or(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return KnownBits(a.value | b.value, a.mask & b.mask | a.value | b.value)


def bit_xor(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return _within(width, a.value ^ b.value, a.mask & b.mask)


def bit_not(width: int, a: KnownBits) -> KnownBits:
    return _within(width, ~a.value, a.mask)


def add(width: int, a: KnownBits, b: KnownBits, carry: int = 0) -> KnownBits:
    """A carry is known wherever the least and the greatest sum agree on it."""
    least = a.value + b.value + carry
    greatest = least + (~a.mask & ones(width)) + (~b.mask & ones(width))
    return _within(width, least, a.mask & b.mask & ~(least ^ greatest))


def subtract(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    return add(width, a, bit_not(width, b), 1)


def multiply(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    """Long multiplication, with each row as far as it is known."""
    if a.covers(ones(width)) and b.covers(ones(width)):
        return exactly(a.value * b.value, width)
    a, b = sorted((a, b), key=lambda known: (~known.mask & ones(width) | known.value).bit_count())
    total = exactly(0, width)
    for bit in range(width):
        if (~a.mask | a.value) >> bit & 1:
            row = _left(width, b, bit)
            total = add(width, total, row if a.mask >> bit & 1 else common(row, exactly(0, width)))
    return total


def _left(width: int, a: KnownBits, by: int) -> KnownBits:
    return _within(width, a.value << by, a.mask << by | ones(by))


def _right(width: int, a: KnownBits, by: int) -> KnownBits:
    return _within(width, a.value >> by, (a.mask | ~ones(width)) >> by)


def _right_signed(width: int, a: KnownBits, by: int) -> KnownBits:
    return _within(width, signed(a.value, width) >> by, signed(a.mask, width) >> by)


def _shift(move: Callable[[int, KnownBits, int], KnownBits]) -> Operation:
    """An amount past the width acts as the width, as in PTX. In LLVM the result is poison, so any answer is right.

    The amount has the same width, or 32 bits if that is more.
    """

    def shift(width: int, a: KnownBits, amount: KnownBits) -> KnownBits:
        possible = [by for by in range(width) if not (by ^ amount.value) & amount.mask]
        if amount.value | ~amount.mask & ones(max(width, 32)) >= width or not possible:
            possible.append(width)
        return reduce(common, (move(width, a, by) for by in possible))

    return shift


shift_left, shift_right, shift_right_signed = _shift(_left), _shift(_right), _shift(_right_signed)


def divide(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    if not b.covers(ones(width)) or not b.value:
        return UNKNOWN
    if b.value.bit_count() == 1:
        return _right(width, a, b.value.bit_length() - 1)
    if a.covers(ones(width)):
        return exactly(a.value // b.value, width)
    return _within(width, 0, ~ones(((a.value | ~a.mask & ones(width)) // b.value).bit_length()))


def remainder(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    if not b.covers(ones(width)) or not b.value:
        return UNKNOWN
    if b.value.bit_count() == 1:
        return bit_and(width, a, exactly(b.value - 1, width))
    return (
        exactly(a.value % b.value, width) if a.covers(ones(width)) else _within(width, 0, ~ones(b.value.bit_length()))
    )


def if_not_negative(operation: Operation) -> Operation:
    """The signed form of an operation, where it is the same as the unsigned one."""

    def restricted(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
        return operation(width, a, b) if (a.mask & ~a.value & b.mask & ~b.value) >> width - 1 else UNKNOWN

    return restricted


def _extreme(pick: Callable[..., int], is_signed: bool) -> Operation:
    def extreme(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
        if a.mask == b.mask == ones(width):
            return exactly(pick(signed(x.value, width) if is_signed else x.value for x in (a, b)), width)
        return common(a, b)

    return extreme


def _comparison(holds: Callable[[int, int], bool], is_signed: bool) -> Operation:
    def compare(width: int, a: KnownBits, b: KnownBits, size: KnownBits) -> KnownBits:
        if a.mask == b.mask == ones(size.value):
            return exactly(holds(*(signed(x.value, size.value) if is_signed else x.value for x in (a, b))), 1)
        return UNKNOWN

    return compare


signed_divide, signed_remainder = if_not_negative(divide), if_not_negative(remainder)
SHIFTS = (shift_left, shift_right, shift_right_signed)
EXTREMES = {(pick.__name__, is_signed): _extreme(pick, is_signed) for pick in (min, max) for is_signed in (False, True)}
COMPARISONS = {
    (name, is_signed): _comparison(getattr(int, f"__{name}__"), is_signed)
    for name in ("eq", "ne", "lt", "le", "gt", "ge")
    for is_signed in (False, True)
}


def _field(width: int, position: KnownBits, length: KnownBits) -> tuple[int, int] | None:
    if not (position.covers(255) and length.covers(255)):
        return None
    low = min(position.value & 255, width)
    return low, min(length.value & 255, width - low)


def extract(width: int, a: KnownBits, position: KnownBits, length: KnownBits) -> KnownBits:
    field = _field(width, position, length)
    return bit_and(width, _right(width, a, field[0]), exactly(ones(field[1]), width)) if field else UNKNOWN


def insert(width: int, part: KnownBits, whole: KnownBits, position: KnownBits, length: KnownBits) -> KnownBits:
    if not (field := _field(width, position, length)):
        return UNKNOWN
    hole = ones(field[1]) << field[0]
    return KnownBits(*(old & ~hole | new << field[0] & hole for old, new in zip(whole, part, strict=True)))


def lookup3(width: int, a: KnownBits, b: KnownBits, c: KnownBits, table: KnownBits) -> KnownBits:
    """lop3: a bit is known where every row of the truth table that it could use gives the same."""
    if not table.covers(255):
        return UNKNOWN
    can_be = [0, 0]
    for row in range(8):
        fits = ones(width)
        for known, bit in ((a, row >> 2), (b, row >> 1 & 1), (c, row & 1)):
            fits &= ~known.mask | (known.value if bit else ~known.value)
        can_be[table.value >> row & 1] |= fits
    return _within(width, can_be[1], can_be[0] ^ can_be[1])


def permute(width: int, a: KnownBits, b: KnownBits, selectors: KnownBits) -> KnownBits:
    """prmt in its default mode."""
    both, value, mask = KnownBits(a.value | b.value << 32, a.mask | b.mask << 32), 0, 0
    for index in range(4):
        if selectors.covers(15 << 4 * index):
            selector = selectors.value >> 4 * index
            byte = _within(8, *(part >> 8 * (selector & 7) for part in both))
            byte = _right_signed(8, byte, 7) if selector & 8 else byte
            value, mask = value | byte.value << 8 * index, mask | byte.mask << 8 * index
    return KnownBits(value, mask)


def funnel(width: int, low: KnownBits, high: KnownBits, amount: KnownBits, leftwards: KnownBits) -> KnownBits:
    """A funnel shift whose amount wraps."""
    if not amount.covers(width - 1):
        return UNKNOWN
    by = width - amount.value % width if leftwards.value else amount.value % width
    return _within(width, *((lower | upper << width) >> by for lower, upper in zip(low, high, strict=True)))
