"""Affine forms: a constant plus multiples of bounded unknowns, such as 1024 + 49152 x stage."""

import math
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from gpudesc.scan.ir.nodes import Node

# An unknown with no more values than this has few enough to be enumerated.
FEW = 32


class Cause(Enum):
    """What makes an unknown vary. A ring is a counter that wraps, as the stage index of a pipeline does."""

    STAGE = auto()  # It goes round a ring.
    LOOSE_STAGE = auto()  # A ring whose first value is not known, so that its bounds may be too wide.
    TRIP = auto()  # An induction variable, which grows as a loop runs.
    LANE = auto()
    WARP = auto()
    RANK = auto()  # The CTA's place in its cluster.
    CHOICE = auto()  # The way that a branch or a select went.
    OTHER = auto()


RINGS = (Cause.STAGE, Cause.LOOSE_STAGE)
# What tells apart the threads or CTAs that each take a part of one stage.
THREADS = (Cause.LANE, Cause.WARP, Cause.RANK)


class Unknown:
    """An integer from `least` to `most`. Two forms that share an unknown refer to the same integer.

    An unknown that stands for the result of an operation which is not affine remembers how it came about, so that a
    later operation can see through it.
    """

    __slots__ = ("cause", "least", "low", "most", "negative", "number", "origin", "quotient", "root", "table")

    def __init__(self, number: int, least: int, most: int, cause: Cause) -> None:
        self.number, self.least, self.most, self.cause = number, least, most, cause
        # If it is a function of one unknown with few values: that `root`, and its value for each of the root's.
        self.root = self
        self.table: tuple[int, ...] | None = None
        # If it is the result of a mask: the form whose low bits it holds, and how many.
        self.low: tuple[Affine, int] | None = None
        # If it is a quotient: the dividend and the divisor.
        self.quotient: tuple[Affine, int] | None = None
        # If it is the result of a comparison: the form that is negative where this is 1.
        self.negative: Affine | None = None
        # If it is the value of a leaf: that leaf's node.
        self.origin: Node | None = None

    @property
    def has_few_values(self) -> bool:
        return self.least == 0 and self.most < FEW

    def __repr__(self) -> str:
        return f"{self.cause.name.lower()}{self.number}[{self.least}..{self.most}]"


Terms = tuple[tuple[Unknown, int], ...]


class Affine(NamedTuple):
    """An affine form. `terms` pairs each unknown with its factor, which is not 0, in the order of their numbers."""

    constant: int
    terms: Terms = ()

    @classmethod
    def of(cls, unknown: Unknown, factor: int = 1) -> "Affine":
        return cls(0, ((unknown, factor),))

    @property
    def value(self) -> int | None:
        """The value, if the form is a constant."""
        return None if self.terms else self.constant

    def offset(self, by: int) -> "Affine":
        return Affine(self.constant + by, self.terms) if by else self

    def plus(self, other: "Affine") -> "Affine":
        if not (self.terms and other.terms):
            return Affine(self.constant + other.constant, self.terms or other.terms)
        return Affine(self.constant + other.constant, _gathered(self.terms + other.terms))

    def minus(self, other: "Affine") -> "Affine":
        if self.terms == other.terms:
            return Affine(self.constant - other.constant)
        return self.plus(other.times(-1))

    def times(self, factor: int) -> "Affine":
        if factor in (0, 1):
            return self if factor else ZERO
        return Affine(self.constant * factor, tuple([(unknown, own * factor) for unknown, own in self.terms]))

    def divided(self, divisor: int) -> "Affine":
        """The quotient, rounded down. The divisor must divide every factor."""
        if divisor == 1:
            return self
        return Affine(self.constant // divisor, tuple([(unknown, own // divisor) for unknown, own in self.terms]))

    def bounds(self) -> tuple[int, int]:
        least = most = self.constant
        for unknown, factor in self.terms:
            if factor > 0:
                least, most = least + factor * unknown.least, most + factor * unknown.most
            else:
                least, most = least + factor * unknown.most, most + factor * unknown.least
        return least, most

    @property
    def step(self) -> int:
        """The greatest common divisor of the factors. Any two values differ by a multiple of it. 0 for a constant."""
        return math.gcd(*[factor for _, factor in self.terms])

    def residue(self, modulus: int) -> int | None:
        """The remainder modulo a power of two, if that is the same for all values."""
        return None if self.step % modulus else self.constant % modulus

    def at(self, root: Unknown, value: int) -> "Affine":
        """The form with a value substituted for `root`, and so for each unknown that is a function of it."""
        constant, rest = self.constant, []
        for unknown, factor in self.terms:
            if unknown.root is not root:
                rest.append((unknown, factor))
            else:
                constant += factor * (unknown.table[value] if unknown.table else value)
        return Affine(constant, tuple(rest))

    def modulo(self, bits: int) -> "Affine":
        """The simplest form that has the same low `bits`. It sees through masks that keep those bits."""
        modulus = 1 << bits
        if all(not unknown.low and -modulus < factor < modulus for unknown, factor in self.terms):
            return self if 0 <= self.constant < modulus else Affine(self.constant % modulus, self.terms)
        constant, kept, waiting = self.constant, [], list(self.terms)
        while waiting:
            unknown, factor = waiting.pop()
            if unknown.low and (factor << unknown.low[1]) % modulus == 0:
                inner = unknown.low[0].times(factor)
                constant += inner.constant
                waiting += inner.terms
            else:
                kept.append((unknown, factor))
        terms = [(unknown, _reduced(factor, modulus)) for unknown, factor in _gathered(kept) if factor % modulus]
        return Affine(constant % modulus, tuple(terms))

    def has(self, *causes: Cause) -> bool:
        return any(unknown.cause in causes for unknown, _ in self.terms)


ZERO, ONE = Affine(0), Affine(1)


def _gathered(terms: Iterable[tuple[Unknown, int]]) -> Terms:
    """The terms with one for each unknown, in order."""
    factors: dict[Unknown, int] = {}
    for unknown, factor in terms:
        factors[unknown] = factors.get(unknown, 0) + factor
    return tuple(sorted([term for term in factors.items() if term[1]], key=_number))


def _number(term: tuple[Unknown, int]) -> int:
    return term[0].number


def _reduced(factor: int, modulus: int) -> int:
    """A factor modulo `modulus`, near 0. One that is small already keeps its sign, which keeps the form's bounds."""
    if -modulus < factor < modulus:
        return factor
    return (factor + modulus // 2) % modulus - modulus // 2
