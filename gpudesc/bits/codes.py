"""Sets of codes of one field, and whether a partly known value can or must have one of them."""

import math
from collections.abc import Iterable, Sequence

from gpudesc.bits.field import NARROW_BITS, Field
from gpudesc.bits.known import KnownBits


class CodeList:
    """A set of codes that is small enough to list. `patterns` holds each code shifted to its place in the value."""

    def __init__(self, field: Field, codes: Iterable[int]) -> None:
        self.field = field
        self._members = frozenset(codes)
        self.codes: Sequence[int] = sorted(self._members)
        self.patterns = frozenset(map(field.deposit, self.codes))

    def _count_possible(self, known: KnownBits) -> int:
        mask = known.mask & self.field.mask
        return sum(not (pattern ^ known.value) & mask for pattern in self.patterns)

    def is_possible(self, known: KnownBits) -> bool:
        """Whether some setting of the unknown bits gives one of these codes."""
        mask = self.field.mask
        if known.mask & mask == mask:
            return known.value & mask in self.patterns
        return self._count_possible(known) > 0

    def is_certain(self, known: KnownBits) -> bool:
        """Whether every setting of the unknown bits gives one of these codes."""
        unknown = self.field.mask & ~known.mask
        if not unknown:
            return known.value & self.field.mask in self.patterns
        return self._count_possible(known) == 1 << unknown.bit_count()

    def nearest(self, code: int) -> int:
        return min(self._members, key=lambda other: abs(other - code))


class CodeRange:
    """A set of evenly spaced codes. They are never listed, so the field may be of any width."""

    def __init__(self, field: Field, codes: range) -> None:
        self.field = field
        self.codes = codes

    def _code_and_unknown(self, known: KnownBits) -> tuple[int, int]:
        return self.field.extract(known.value), self.field.extract(~known.mask)

    def is_possible(self, known: KnownBits) -> bool:
        """Whether the unknown bits can complete a code of the range.

        For a partly known code, only the power-of-two factor of the step is tested, so it may wrongly say yes.
        """
        code, unknown = self._code_and_unknown(known)
        if code in self.codes:
            return True
        if not unknown or not self.codes:
            return False
        # Every code of the range ends in the same bits: those below the step's lowest bit.
        ending = (self.codes.step & -self.codes.step) - 1
        if (code ^ self.codes.start) & ending & ~unknown:
            return False
        code |= self.codes.start & ending
        unknown &= ~ending
        # Find the largest candidate that does not pass the end of the range.
        for place in reversed(range(unknown.bit_length())):
            bit = 1 << place
            if unknown & bit and code | bit <= self.codes[-1]:
                code |= bit
        return self.codes.start <= code <= self.codes[-1]

    def is_certain(self, known: KnownBits) -> bool:
        code, unknown = self._code_and_unknown(known)
        lowest_unknown = unknown & -unknown
        return code in self.codes and code | unknown in self.codes and not lowest_unknown % self.codes.step

    def nearest(self, code: int) -> int:
        first, last, step = self.codes[0], self.codes[-1], self.codes.step
        inside = min(max(code, first), last)
        below = inside - (inside - first) % step
        return below if 2 * (inside - below) <= step else below + step


CodeSet = CodeList | CodeRange


def every_code(field: Field) -> CodeRange:
    return CodeRange(field, range(1 << field.width))


def codes_for(field: Field, values: Iterable[object]) -> CodeSet:
    """The codes for some values of a field. Values that the field cannot encode are left out."""
    if isinstance(values, range) and field.codes is None and field.width > NARROW_BITS:
        return CodeRange(field, _code_range(field, values))
    codes = map(field.code_of, values)
    return CodeList(field, (code for code in codes if code is not None))


def _code_range(field: Field, values: range) -> range:
    if values.step < 0:
        values = values[::-1]
    too_small = max(0, -((values.start - field.smallest) // values.step))
    fitting = range(values.start, min(values.stop, field.largest + 1), values.step)[too_small:]
    # If any value is a multiple of the unit, then one of the first `unit` is.
    first = next((value for value in fitting[: field.unit] if not value % field.unit), None)
    if first is None:
        return range(0)
    step = math.lcm(values.step, field.unit)
    start, last = ((value - field.smallest) // field.unit for value in (first, fitting[-1]))
    return range(start, last + 1, step // field.unit)
