"""Finds the first warp's place for an operand whose address hangs on the warp.

In `base + (warpgroup - 1) * size`, the warpgroup is never 0, so the form's least value lies before the tile.
"""

from collections.abc import Collection, Sequence

from gpudesc.scan.addresses.linear import Linear, Role, Terms
from gpudesc.scan.addresses.placement import SharedLayout
from gpudesc.scan.addresses.places import lowest
from gpudesc.scan.agreement.uses import Mma, Slice

# Kernels give the first warpgroup or two another job.
_MOST_SKIPPED = 2


def anchored(mmas: Sequence[Mma], written: Collection[int], layout: SharedLayout, reach: int) -> list[Mma]:
    """`written` are the addresses at which copies write. A start address wraps at `reach`."""
    shifts: dict[tuple[str, Terms], int] = {}

    def moved(own: Slice | None) -> Slice | None:
        if not (own and own.start.has(Role.WARP)):
            return own
        key = own.name, own.start.terms
        if key not in shifts:
            shifts[key] = _shift(own.start, written, layout, reach)
        return own._replace(start=Linear((own.start.constant + shifts[key]) % reach, own.start.terms))

    return [mma._replace(a=moved(mma.a), b=moved(mma.b)) for mma in mmas]


def _shift(start: Linear, written: Collection[int], layout: SharedLayout, reach: int) -> int:
    """The fewest steps that lead to where a copy writes, or else out of the addresses that were negative."""
    step = max(factor for unknown, factor in start.terms if unknown.role is Role.WARP)
    shifts = [step * skipped for skipped in range(_MOST_SKIPPED + 1)]
    first = lowest(start)
    to_a_copy = (shift for shift in shifts if (first + shift) % reach in written)
    past_zero = (shift for shift in shifts if first + shift >= reach and layout.variable_at((first + shift) % reach))
    return next(to_a_copy, next(past_zero, 0))
