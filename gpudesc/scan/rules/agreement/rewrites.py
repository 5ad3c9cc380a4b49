"""Tells the tiles that threads write, in memory that a copy uses too.

Triton loads a tile by TMA, converts it in registers, and stores the result over it in another size and layout.
"""

import bisect
from collections.abc import Sequence

from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.ir.program import Function
from gpudesc.scan.rules.agreement.tiles import Extent
from gpudesc.scan.rules.agreement.uses import Uses
from gpudesc.scan.values.affine.addresses import lowest
from gpudesc.scan.values.affine.forms import Affine
from gpudesc.scan.values.facts import Facts


def not_rewritten(extents: Sequence[Extent], uses: Uses, function: Function, facts: Facts) -> list[Extent]:
    """The tiles into which no thread stores before their first MMA, other than to draft a tensor map there."""
    if not (extents and any(copy.is_load for copy in uses.copies)):
        return list(extents)
    first_store: dict[int, int] = {}
    for line, node in function.stores(range(max(extent.tile.slices[0].site.line for extent in extents))):
        first_store.setdefault(_in_first_thread(facts.affine.solve(node)), line)
    addresses = sorted(first_store.keys() - {edit.address.constant for edit in uses.map_edits})

    def is_rewritten(extent: Extent) -> bool:
        start = lowest(extent.start)
        inside = addresses[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, start + extent.span)]
        return any(first_store[address] < extent.tile.slices[0].site.line for address in inside)

    return [extent for extent in extents if not is_rewritten(extent)]


def _in_first_thread(address: Affine) -> int:
    """A swizzle's XOR makes the bounds of a store's address far wider than its tile, so one value stands for it."""
    form = address.modulo(OFFSET_BITS)
    return form.constant + sum(factor * unknown.table[0] for unknown, factor in form.terms if unknown.table)
