"""The path condition of a symbolic execution: the comparisons on unknown values that a path has decided."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from gpudesc.scan.values.affine.forms import Affine, Unknown


class CoinToss(NamedTuple):
    """A choice that nothing else settled. If it `is_retry`, the other outcome has been tried already."""

    outcome: bool
    is_retry: bool


class PathCondition:
    """Decides comparisons of affine forms with zero, and keeps later answers consistent with earlier ones.

    A comparison that the bounds leave open gets the answer that the caller `wanted`, or a random one if that is None.
    If its form has one unknown, the answer narrows that unknown's bounds. Otherwise it is only remembered, so this is
    no full solver: it does not see that x < y and y < z rule out z < x.
    """

    def __init__(self, generator: random.Random) -> None:
        self._random = generator
        # By whether the test is for zero, rather than for a negative number, and by the form that is tested.
        self._answers: dict[tuple[bool, Affine], bool] = {}
        self.begin_attempt(())

    def begin_attempt(self, tosses: Sequence[CoinToss]) -> None:
        """Start an attempt that `undo_attempt` can take back. Its first coin tosses fall as given."""
        self.tosses, self._tosses_used = list(tosses), 0
        self._answers_before = len(self._answers)
        self._bounds_before: list[tuple[Unknown, int, int]] = []

    def undo_attempt(self) -> bool:
        """Returns whether that has widened the bounds of any unknown."""
        while len(self._answers) > self._answers_before:
            self._answers.popitem()
        for unknown, least, most in reversed(self._bounds_before):
            unknown.least, unknown.most = least, most
        return bool(self._bounds_before)

    def tosses_to_retry(self) -> list[CoinToss]:
        """The next attempt of a depth-first search: the last toss that is no retry falls the other way.

        The list is empty if every combination has been tried.
        """
        tosses = list(self.tosses)
        while tosses and tosses[-1].is_retry:
            tosses.pop()
        return [*tosses[:-1], CoinToss(not tosses[-1].outcome, is_retry=True)] if tosses else []

    def toss(self) -> bool:
        if self._tosses_used == len(self.tosses):
            self.tosses.append(CoinToss(self._random.random() < 0.5, is_retry=False))
        self._tosses_used += 1
        return self.tosses[self._tosses_used - 1].outcome

    def is_negative(self, form: Affine, wanted: bool | None) -> bool:
        least, most = form.bounds()
        if most < 0 or least >= 0:
            return most < 0
        if self._answer((False, form), wanted):
            self._narrow(form, least, -1)
            return True
        self._narrow(form, 0, most)
        return False

    def is_zero(self, form: Affine, wanted: bool | None) -> bool:
        least, most = form.bounds()
        if least == most or not least <= 0 <= most or form.constant % form.step:
            return least == most == 0
        if self._answer((True, form), wanted):
            self._narrow(form, 0, 0)
            return True
        # Bounds can leave out 0 only where it is one of their ends.
        self._narrow(form, least or 1, most or -1)
        return False

    def _answer(self, test: tuple[bool, Affine], wanted: bool | None) -> bool:
        if test not in self._answers:
            self._answers[test] = self.toss() if wanted is None else wanted
        return self._answers[test]

    def _narrow(self, form: Affine, least: int, most: int) -> None:
        """If the form has one unknown, tighten its bounds so that the form lies from `least` to `most`."""
        if len(form.terms) != 1:
            return
        ((unknown, factor),) = form.terms
        self._bounds_before.append((unknown, unknown.least, unknown.most))
        low, high = least - form.constant, most - form.constant
        if factor < 0:
            low, high = -high, -low
        unknown.least = max(unknown.least, -(-low // abs(factor)))
        unknown.most = min(unknown.most, high // abs(factor))
