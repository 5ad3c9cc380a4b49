"""Reads an affine form as a set of addresses: the lowest, the strides between stages, and the variable they lie in."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from gpudesc.ptx.shared_layout import PlacedVariable, SharedLayout
from gpudesc.scan.values.affine.forms import FEW, Affine, Cause, Unknown

# A term that moves an address further than this is not bounded in any useful way.
_FARTHEST = 1 << 19
_MOST_ADDRESSES = 256
_LAST_WARPGROUP = 7


class Stages(NamedTuple):
    """The stages through which an address steps, `stride` apart. `number` is None if the code does not bound it."""

    stride: int
    number: int | None


def is_bounded(unknown: Unknown, factor: int) -> bool:
    """Whether a term stays within a range that could be a buffer."""
    return unknown.least == 0 and abs(factor) * unknown.most < _FARTHEST


def is_stepping(unknown: Unknown) -> bool:
    """Whether a loop takes an unknown through all its values. Of any other unknown, a kernel may use only some."""
    return unknown.cause in (Cause.STAGE, Cause.TRIP)


def is_thread_index(unknown: Unknown) -> bool:
    """Whether an unknown is the number of the warp or of the lane itself."""
    return (
        unknown.cause in (Cause.WARP, Cause.LANE) and unknown.most == FEW - 1 and not (unknown.low or unknown.quotient)
    )


def has_any_warp(form: Affine) -> bool:
    """Whether an address moves with the warp or the warpgroup, and nothing in it bounds their number."""
    return any(unknown.cause is Cause.WARP and unknown.most >= _LAST_WARPGROUP for unknown, _ in form.terms)


def lowest(form: Affine) -> int:
    """The least value, with each unbounded unknown at 0."""
    falling = (factor * unknown.most for unknown, factor in form.terms if factor < 0 and is_bounded(unknown, factor))
    return form.constant + sum(falling)


def stages_of(form: Affine) -> list[Stages]:
    """The stages of each ring or counter in an address, the widest stride first."""
    stepping = [term for term in form.terms if is_stepping(term[0])]
    found = [Stages(abs(factor), unknown.most + 1) for unknown, factor in stepping if unknown.root.has_few_values]
    # Counters without a bound may cancel each other, as in `i - i / 3 * 3`, so only their common step is sure.
    if open_stride := math.gcd(*[factor for unknown, factor in stepping if not unknown.root.has_few_values]):
        found.append(Stages(open_stride, None))
    return sorted(found, key=lambda stages: -stages.stride)


def staged_values(form: Affine) -> Sequence[int]:
    """The lowest value in each stage and each counted trip, in order."""
    if not form.terms:
        return (form.constant,)
    moves = []
    for unknown, factor in form.terms:
        if is_stepping(unknown) and unknown.root.has_few_values and is_bounded(unknown, factor):
            steps = {factor * value for value in unknown.table or range(unknown.most + 1)}
            moves.append([step - min(steps) for step in sorted(steps)])
    first = lowest(form)
    return sorted({first + sum(steps) for steps in itertools.islice(itertools.product(*moves), _MOST_ADDRESSES)})


def is_followed(form: Affine) -> bool:
    """Whether `lowest` holds. An unbounded counter that is subtracted cancels another, as in `i - i / n * n`."""
    return all(is_bounded(*term) or (is_stepping(term[0]) and term[1] > 0) for term in form.terms)


def variable_of(form: Affine, layout: SharedLayout) -> PlacedVariable | None:
    """The shared variable in which an address lies, or None if the address is not followed well enough to tell."""
    return layout.variable_at(lowest(form)) if is_followed(form) and lowest(form) < _FARTHEST else None


def others_keep(form: Affine, alignment: int) -> bool:
    """Whether every term of an address, other than its stages and trips, is a multiple of an alignment."""
    return all(factor % alignment == 0 for unknown, factor in form.terms if not is_stepping(unknown))


def may_meet(a: Affine, b: Affine, layout: SharedLayout) -> bool:
    """Whether the ranges of two addresses may overlap. Those that are not followed may."""
    if not (variable_of(a, layout) and variable_of(b, layout)):
        return True
    return lowest(a) <= b.bounds()[1] and lowest(b) <= a.bounds()[1]
