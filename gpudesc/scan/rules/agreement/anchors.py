"""Drops from an operand's start the values that its form has but that no run uses, where they hide its tile.

In `base + (warpgroup - 1) * size`, the warpgroup is never 0. And where each lane holds one stage's descriptor for a
shuffle to pick, the other lanes hold a 0.
"""

from collections.abc import Collection, Sequence

from gpudesc.geometry.storage import CHUNK
from gpudesc.ptx.shared_layout import FIRST_ADDRESS, SharedLayout
from gpudesc.scan.rules.agreement.uses import MmaUse, SliceUse
from gpudesc.scan.values.affine.addresses import lowest, staged_values
from gpudesc.scan.values.affine.forms import Affine, Cause, Terms
from gpudesc.scan.values.bits.fields import matrix_fields
from gpudesc.scan.values.facts import Facts

# Kernels give the first warpgroup or two another job.
_MOST_SKIPPED = 2


def anchored(mmas: Sequence[MmaUse], written: Collection[int], facts: Facts) -> list[MmaUse]:
    """`written` are the addresses at which copies write."""
    layout, reach = facts.layout, (matrix_fields(facts.target).start_address + 1) * CHUNK
    shifts: dict[tuple[str, Terms], int] = {}
    stages: dict[Terms, Affine] = {}

    def moved(own: SliceUse | None) -> SliceUse | None:
        if not (own and own.start.terms):
            return own
        if own.start.terms not in stages:
            stages[own.start.terms] = _without_zero(own.start, facts)
        if stages[own.start.terms].terms != own.start.terms:
            own = own._replace(start=stages[own.start.terms].offset(own.start.constant))
        if not own.start.has(Cause.WARP):
            return own
        key = own.name, own.start.terms
        if key not in shifts:
            shifts[key] = _shift(own.start, written, layout, reach)
        return own._replace(start=Affine((own.start.constant + shifts[key]) % reach, own.start.terms))

    return [mma._replace(a=moved(mma.a), b=moved(mma.b)) for mma in mmas]


def _without_zero(start: Affine, facts: Facts) -> Affine:
    """The terms of a start, less the stages in which it is 0, if the others are evenly spaced."""
    varying, (unknown, _) = Affine(0, start.terms), start.terms[0]
    if start.constant >= FIRST_ADDRESS or len(start.terms) > 1 or not unknown.table:
        return varying
    _, *used = staged_values(varying)
    stride = used[1] - used[0] if len(used) > 1 else 1
    if not used or used != list(range(used[0], used[-1] + 1, stride)):
        return varying
    return facts.affine.algebra.between(("used", unknown), used[0], used[-1], stride, unknown.cause)


def _shift(start: Affine, written: Collection[int], layout: SharedLayout, reach: int) -> int:
    """The fewest steps that lead to where a copy writes, or else out of the addresses that were negative."""
    step = max(factor for unknown, factor in start.terms if unknown.cause is Cause.WARP)
    shifts = [step * skipped for skipped in range(_MOST_SKIPPED + 1)]
    first = lowest(start)
    to_a_copy = (shift for shift in shifts if (first + shift) % reach in written)
    past_zero = (shift for shift in shifts if first + shift >= reach and layout.variable_at((first + shift) % reach))
    return next(to_a_copy, next(past_zero, 0))
