"""Exact integer arithmetic on affine forms: sums, quotients, remainders and low bits."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence

from gpudesc.bits.field import ones
from gpudesc.bits.known import KnownBits, signed
from gpudesc.scan.values.affine.forms import FEW, Affine, Cause, Unknown
from gpudesc.scan.values.bits.fields import lowest_bit

# A form with more terms says nothing useful, and long chains of adds would make it ever longer.
_MOST_TERMS = 8


class Algebra:
    """Arithmetic on the forms of one function, and the table of their unknowns.

    Forms are unbounded integers here, of which a register holds the low bits. A result that is not affine gets a new
    unknown. That is looked up by a key which describes the computation, so equal computations get equal forms.
    """

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._unknowns: dict[Hashable, Unknown] = {}

    def unknown(self, key: Hashable, most: int, cause: Cause = Cause.OTHER, *, least: int = 0) -> Unknown:
        """The unknown that `key` names. The bounds and the cause count only on first use."""
        if key not in self._unknowns:
            self._unknowns[key] = Unknown(next(self._numbers), least, most, cause)
        return self._unknowns[key]

    def anything(self, key: Hashable, width: int, multiple: int = 1, cause: Cause = Cause.OTHER) -> Affine:
        """A form for any value of `width` bits that is a multiple of `multiple`, a power of two."""
        most = ones(width) // multiple
        return Affine.of(self.unknown((key, width, multiple), most, cause), multiple) if most else Affine(0)

    def between(self, key: Hashable, least: int, most: int, step: int, cause: Cause) -> Affine:
        """A form for any value from `least` to `most` in steps of `step`."""
        if least == most:
            return Affine(least)
        last = (most - least) // step
        return Affine.of(self.unknown((key, last, cause), last, cause), step).offset(least)

    def tabulated(self, root: Unknown, values: Sequence[int]) -> Affine:
        """The form that is `values[i]` where `root` is i."""
        first, slope = values[0], (values[-1] - values[0]) // max(len(values) - 1, 1)
        if all(value == first + slope * index for index, value in enumerate(values)):
            return Affine.of(root).times(slope).offset(first)
        least = min(values)
        step = math.gcd(*[value - least for value in values])
        table = tuple([(value - least) // step for value in values])
        unknown = self.unknown((root, table), max(table), root.cause)
        unknown.root, unknown.table = root, table
        return Affine.of(unknown, step).offset(least)

    def _from_table(self, form: Affine, function: Callable[[int], int]) -> Affine | None:
        """A function of a form whose one unknown is tabulated. A mask can leave such a form of a longer one."""
        (unknown, factor), *others = form.terms
        if others or not unknown.table:
            return None
        return self.tabulated(unknown.root, [function(form.constant + factor * value) for value in unknown.table])

    def sum(self, a: Affine, b: Affine, bits: int | None = None) -> Affine:
        """The sum of two forms. Terms that are functions of one root become one term, which keeps the bounds tight.

        With `bits`, only that many low bits of the sum need be right.
        """
        total = a.plus(b)
        if not (a.terms and b.terms):
            return total
        total = self._with_remainders(total, bits)
        roots = [unknown.root for unknown, _ in total.terms]
        for root in [root for root in dict.fromkeys(roots) if roots.count(root) > 1]:
            values = [total.at(root, value) for value in range(root.most + 1)]
            total = Affine(0, values[0].terms).plus(self.tabulated(root, [value.constant for value in values]))
        if len(total.terms) > _MOST_TERMS:
            varying = Affine(0, total.terms)
            return self.between(varying, *varying.bounds(), varying.step, Cause.OTHER).offset(total.constant)
        return total

    def low_bits(self, form: Affine, bits: int) -> Affine:
        """The low bits of a form, read as an unsigned number."""
        if within := _without_wrap(form, 1 << bits):
            return within
        form = form.modulo(bits)
        if within := _without_wrap(form, 1 << bits):
            return within
        step = lowest_bit(form.step)
        varying, varying_bits = form.divided(step), bits - (step.bit_length() - 1)
        if 1 << varying_bits <= FEW and (table := self._from_table(form, lambda value: value % (1 << bits))):
            return table
        unknown = self.unknown(
            (varying, varying_bits), ones(varying_bits), _cause_of_remainder(form, 1 << varying_bits)
        )
        unknown.low = varying, varying_bits
        return Affine.of(unknown, step).offset(form.constant % step)

    def signed(self, form: Affine, bits: int) -> Affine:
        """The low bits of a form, read in two's complement."""
        half = 1 << bits - 1
        return self.low_bits(form.offset(half), bits).offset(-half)

    def quotient(self, form: Affine, divisor: int) -> Affine:
        """The quotient by a positive constant, rounded down."""
        if form.step % divisor == 0:
            return form.divided(divisor)
        (unknown, factor), *others = form.terms
        if unknown.quotient and factor == 1 and not (others or form.constant):
            form, divisor = unknown.quotient[0], unknown.quotient[1] * divisor
        form, divisor = _without_reciprocal(form, divisor)
        rest = Affine(form.constant % divisor, tuple([term for term in form.terms if term[1] % divisor]))
        whole = form.minus(rest).divided(divisor)
        least, most = (bound // divisor for bound in rest.bounds())
        if least == most:
            return whole.offset(least)
        if table := self._from_table(rest, lambda value: value // divisor):
            return whole.plus(table)
        unknown = self.unknown(("quotient", rest, divisor), most, _cause_of(rest), least=least)
        unknown.quotient = rest, divisor
        return whole.plus(Affine.of(unknown))

    def remainder(self, form: Affine, divisor: int) -> Affine:
        """The remainder by a positive constant, from 0 to below that."""
        if divisor == lowest_bit(divisor):
            return self.low_bits(form, divisor.bit_length() - 1)
        form = Affine(form.constant % divisor, tuple([term for term in form.terms if term[1] % divisor]))
        if within := _without_wrap(form, divisor):
            return within
        return Affine.of(self.unknown(("remainder", form, divisor), divisor - 1, _cause_of_remainder(form, divisor)))

    def _with_remainders(self, form: Affine, bits: int | None) -> Affine:
        """Recognise `i - i / n * n`, which is how compilers spell `i % n`.

        A term `i / n * n` is replaced by `i - i % n` if that narrows the bounds, as it does where `i` then cancels.
        """
        for unknown, factor in form.terms:
            if not unknown.quotient or factor % unknown.quotient[1]:
                continue
            dividend, divisor = unknown.quotient
            rest = form.minus(Affine.of(unknown, factor)).minus(
                self.remainder(dividend, divisor).times(factor // divisor)
            )
            whole = dividend.times(factor // divisor)
            # A dividend such as `i - 1` may have wrapped, and then cancels only in the low bits.
            spellings = [whole, _unwrapped(whole, bits)] if bits else [whole]
            form = min(form, *(rest.plus(each) for each in spellings), key=_breadth)
        return form

    def known_bits(self, form: Affine, width: int) -> KnownBits:
        """The known bits of a form: those below its step, and the high bits on which its bounds agree."""
        form = self.low_bits(form, width)
        if not form.terms:
            return KnownBits.exactly(form.constant, width)
        least, most = form.bounds()
        mask = ones(width) & ~ones((least ^ most).bit_length()) | lowest_bit(form.step) - 1
        return KnownBits(least & mask, mask)


def _unwrapped(form: Affine, bits: int) -> Affine:
    """Undo the mask of a multiple of one masked value, if that leaves the low `bits` the same."""
    (unknown, factor), *others = form.terms
    if others or not unknown.low or (factor << unknown.low[1]) % (1 << bits):
        return form
    inner = unknown.low[0]
    return Affine(signed(inner.constant, unknown.low[1]), inner.terms).times(factor).offset(form.constant)


def _breadth(form: Affine) -> int:
    least, most = form.bounds()
    return most - least


def _without_wrap(form: Affine, modulus: int) -> Affine | None:
    """The form modulo `modulus`, if all of its values lie between the same two multiples of that."""
    least, most = form.bounds()
    turns = least // modulus
    if turns != most // modulus:
        return None
    return form.offset(-turns * modulus) if turns else form


def _without_reciprocal(form: Affine, divisor: int) -> tuple[Affine, int]:
    """The dividend and divisor that were meant, where a compiler divides by multiplying with a scaled reciprocal."""
    reciprocal = math.gcd(form.step, form.constant)
    while True:
        meant, dividend = -(-divisor // reciprocal), form.divided(reciprocal)
        least, most = dividend.bounds()
        if least >= 0 and (reciprocal * meant - divisor) * most < divisor:
            return dividend, meant
        if reciprocal % 2:
            return form, divisor
        # The dividend itself may be even.
        reciprocal //= 2


def _cause_of(form: Affine) -> Cause:
    causes = {unknown.cause for unknown, _ in form.terms}
    return causes.pop() if len(causes) == 1 else Cause.OTHER


def _cause_of_remainder(form: Affine, modulus: int) -> Cause:
    """The remainder of a counter by a small number is a ring."""
    return Cause.STAGE if modulus <= FEW and form.has(Cause.TRIP, Cause.STAGE) else _cause_of(form)
