"""Small sets of partly known values, each with the choices under which it occurs."""

import functools
import itertools
from collections.abc import Hashable, Iterable

from gpudesc.bits.known import KnownBits
from gpudesc.scan import transfer
from gpudesc.scan.ir.nodes import ALWAYS
from gpudesc.scan.transfer import UNKNOWN, Operation

MOST_VALUES = 16
_MOST_CHOICES = 8

# A choice is a predicate or block, and the way it went. A value occurs only under all of its choices.
Choices = frozenset[tuple[Hashable, int]]
Values = tuple[tuple[KnownBits, Choices], ...]
# Marks a value from a later trip of a loop, which the loop may never make.
LATER_TRIP = ("trip", 1)
# Marks a value that combines two choices, which may be tied in a way that is not seen.
COMBINED = ("combined", 1)
# Marks a value from one trip of a counted loop, on which the instruction that uses it may not run.
SOME_TRIP = ("counted", 1)
# Marks a 0 beside other values at a conditional instruction: most likely an initialiser that the condition rules out.
PLACEHOLDER = ("placeholder", 1)
MARKS = frozenset((LATER_TRIP, COMBINED, SOME_TRIP, PLACEHOLDER))
NOTHING_KNOWN: Values = ((UNKNOWN, ALWAYS),)


def merged(values: Iterable[tuple[KnownBits, Choices]]) -> Values:
    return ((functools.reduce(transfer.common, (known for known, _ in values)), ALWAYS),)


def plain(values: Values) -> Values:
    return tuple((known, ALWAYS) for known, _ in values)


@functools.lru_cache(maxsize=4096)
def single(known: KnownBits, marks: Choices) -> Values:
    """Most nodes have one value, and the same as many others, so they share it."""
    return ((known, marks),)


def collect(values: Iterable[tuple[KnownBits, Choices]]) -> Values:
    found: dict[KnownBits, Choices] = {}
    for known, choices in values:
        found[known] = found[known] & choices if known in found else choices
    if len(found) == 1:
        return next(single(known, choices & MARKS) for known, choices in found.items())
    if len(found) > MOST_VALUES:
        return merged(found.items())
    return tuple((known, c if len(c) <= _MOST_CHOICES else c & MARKS) for known, c in found.items())


def _is_possible(choices: Choices) -> bool:
    return len(choices) < 2 or len({subject for subject, _ in choices}) == len(choices)


def under(values: Values, subject: Hashable, way: int) -> list[tuple[KnownBits, Choices]]:
    """The values that can occur if a choice goes one way, marked with it."""
    return [(known, both) for known, choices in values if _is_possible(both := choices | {(subject, way)})]


@functools.lru_cache(maxsize=2048)
def apply(operation: Operation, width: int, arguments: tuple[Values, ...], looping: bool) -> Values:
    if sum(len(values) > 1 for values in arguments) > 2:
        arguments = tuple(map(merged, arguments))
    results = []
    for picks in itertools.product(*arguments):
        parts = [part for _, part in picks if part]
        if _is_possible(choices := parts[0] if len(parts) == 1 else ALWAYS.union(*parts)):
            marks = [COMBINED] * all(choices - part - MARKS for _, part in picks) + [LATER_TRIP] * looping
            results.append(
                (operation(width, *(known for known, _ in picks)), choices.union(marks) if marks else choices)
            )
    return collect(results)
