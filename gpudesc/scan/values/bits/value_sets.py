"""Value sets, the domain of the known-bits analysis: a few partly known values, each with its path condition.

The condition is a set of choices. After `p ? 16 : 32`, 16 has the choice (p, True) and 32 has (p, False). An operation
combines only values whose choices agree, so two selects on p give two results, not four. Marks are special choices that
say how sure a value is to occur, and the rules lower a finding that rests on a marked value.
"""

import functools
import itertools
from collections.abc import Hashable, Iterable

from gpudesc.bits.arithmetic import UNKNOWN, common
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.predicates import answers_in
from gpudesc.scan.values.bits.transfer import Transfer

MOST_VALUES = 16
_MOST_CHOICES = 8

# A choice is a subject and the way it went: a predicate's question and its answer, a `MergePhi` and its edge, or a
# `LoopPhi` and its trip. A value occurs only under all of its choices.
Choices = frozenset[tuple[Hashable, int]]
Possibility = tuple[KnownBits, Choices]
ValueSet = tuple[Possibility, ...]

ALWAYS: Choices = frozenset()
# Marks a value from a later trip of a loop, which the loop may never make.
LATER_TRIP = ("trip", 1)
# Marks a value that combines two separate choices, which may be correlated in a way that the analysis does not see.
COMBINED = ("combined", 1)
# Marks a value from one trip of a counted loop, on which the instruction that uses it may not run.
SOME_TRIP = ("counted", 1)
# Marks a 0 beside other values at a conditional instruction: most likely an initialiser that the condition rules out.
PLACEHOLDER = ("placeholder", 1)
MARKS = frozenset((LATER_TRIP, COMBINED, SOME_TRIP, PLACEHOLDER))
NOTHING_KNOWN: ValueSet = ((UNKNOWN, ALWAYS),)


def merged(values: Iterable[Possibility]) -> ValueSet:
    """A set of one value, with the bits on which all of these agree."""
    return ((functools.reduce(common, (known for known, _ in values)), ALWAYS),)


def plain(values: ValueSet) -> ValueSet:
    """The same values without choices or marks."""
    return tuple((known, ALWAYS) for known, _ in values)


@functools.lru_cache(maxsize=4096)
def single(known: KnownBits, marks: Choices) -> ValueSet:
    """A set of one value. Most nodes have such a set, and many the same one, so it is cached and shared."""
    return ((known, marks),)


def collect(values: Iterable[Possibility]) -> ValueSet:
    """A set with each value once, under the choices that all its occurrences share. Too many are merged into one."""
    found: dict[KnownBits, Choices] = {}
    for known, choices in values:
        found[known] = found[known] & choices if known in found else choices
    if len(found) == 1:
        known, choices = found.popitem()
        return single(known, choices & MARKS)
    if len(found) > MOST_VALUES:
        return merged(found.items())
    return tuple((known, _limited(choices)) for known, choices in found.items())


def _limited(choices: Choices) -> Choices:
    return choices if len(choices) <= _MOST_CHOICES else choices & MARKS


def forget_choices(values: Iterable[Possibility]) -> ValueSet:
    """The values with only their marks, since choices do not hold on another trip or in another lane."""
    return collect((known, choices & MARKS) for known, choices in values)


def _is_possible(choices: Choices) -> bool:
    """Whether the choices are consistent: no subject goes two ways."""
    return len(choices) < 2 or len({subject for subject, _ in choices}) == len(choices)


def under(values: Iterable[Possibility], subject: Hashable, way: int) -> list[Possibility]:
    """The values that can occur if a subject goes this way, with that choice added."""
    return [(known, both) for known, choices in values if _is_possible(both := choices | {(subject, way)})]


def given(values: ValueSet, conditions: Iterable[Node]) -> ValueSet:
    """The values that can occur while all of these predicates hold, with those choices added."""
    for question, answer in answers_in(conditions):
        values = tuple(under(values, question, answer))
    return values


def combine(transfer: Transfer, width: int, operands: tuple[ValueSet, ...], later_trip: bool) -> ValueSet:
    """The results of an operation on every combination of its operands' values that can occur."""
    if sum(len(values) > 1 for values in operands) > 2:
        operands = tuple(map(merged, operands))
    results = []
    for picks in itertools.product(*operands):
        parts = [part for _, part in picks if part]
        choices = parts[0] if len(parts) == 1 else ALWAYS.union(*parts)
        if not _is_possible(choices):
            continue
        if all(choices - part - MARKS for _, part in picks):
            choices |= {COMBINED}
        if later_trip:
            choices |= {LATER_TRIP}
        results.append((transfer(width, *(known for known, _ in picks)), choices))
    return collect(results)
