"""Finds one affine form that covers several, as a phi or a select needs."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpudesc.scan.values.affine.algebra import Algebra
from gpudesc.scan.values.affine.forms import Affine, Cause
from gpudesc.scan.values.bits.fields import lowest_bit


class Spread(NamedTuple):
    """How several forms differ.

    Each is `shared` plus one of the `rests`. Those lie from `least` to `most`, in steps of `step`.
    """

    shared: Affine
    rests: tuple[Affine, ...]
    least: int
    most: int
    step: int

    @classmethod
    def of(cls, forms: Sequence[Affine]) -> "Spread":
        first = forms[0]
        terms = tuple([term for term in first.terms if all(term in form.terms for form in forms)])
        shared = Affine(first.constant, terms)
        rests = tuple([form.minus(shared) for form in forms])
        bounds = [rest.bounds() for rest in rests]
        step = math.gcd(*[rest.step for rest in rests], *[rest.constant for rest in rests])
        return cls(shared, rests, min(least for least, _ in bounds), max(most for _, most in bounds), step)

    @property
    def count_of_values(self) -> int:
        return (self.most - self.least) // self.step + 1 if self.step else 1

    def bounded(self, algebra: Algebra, key: Hashable, cause: Cause) -> Affine:
        """A form for every value within the bounds."""
        return self.shared.plus(algebra.between(key, self.least, self.most, self.step, cause))

    def unbounded(self, algebra: Algebra, key: Hashable, width: int, cause: Cause) -> Affine:
        """A form that keeps only the low bits which all share. Its constant is that of the first form."""
        return self.shared.plus(algebra.anything(key, width, lowest_bit(self.step | 1 << width), cause))


def covering(algebra: Algebra, forms: Sequence[Affine], width: int, choice: Hashable) -> Affine:
    """A form for a value that is one of `forms`, as picked by `choice`: a predicate or a block's phi.

    Two values that the same choice picks, and whose alternatives differ in the same way, share their unknown.
    """
    if all(form == forms[0] for form in forms):
        return forms[0]
    spread = Spread.of(forms)
    pattern = choice, tuple([rest.divided(spread.step) for rest in spread.rests])
    cause = _cause_of(spread.rests)
    if (spread.most - spread.least) >> width:
        # A ring that either advances or wraps to 0 has its first stage at the least constant.
        first = min(rest.constant for rest in spread.rests)
        return spread.unbounded(algebra, (pattern, spread.step), width, cause).offset(first)
    return spread.bounded(algebra, pattern, cause)


def _cause_of(rests: Sequence[Affine]) -> Cause:
    causes = {unknown.cause for rest in rests for unknown, _ in rest.terms} - {Cause.CHOICE}
    if not causes:
        return Cause.CHOICE
    return causes.pop() if len(causes) == 1 else Cause.OTHER
