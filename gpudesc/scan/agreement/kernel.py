"""Applies every rule of agreement to one function."""

from collections.abc import Iterator

from gpudesc.scan.agreement.allocations import Allocations, tmem_faults
from gpudesc.scan.agreement.anchors import anchored
from gpudesc.scan.agreement.buffers import alignment_faults, buffer_faults
from gpudesc.scan.agreement.copies import map_faults, mask_faults
from gpudesc.scan.agreement.feeds import Feeds, Transfer, feed_faults
from gpudesc.scan.agreement.maps import GivenMaps, Maps
from gpudesc.scan.agreement.phases import Phases
from gpudesc.scan.agreement.rewrites import not_rewritten
from gpudesc.scan.agreement.slices import slice_faults
from gpudesc.scan.agreement.starts import Starts
from gpudesc.scan.agreement.tiles import Extent, tiles_of
from gpudesc.scan.agreement.transactions import transaction_faults, unexpected_faults
from gpudesc.scan.agreement.uses import Fault, Uses
from gpudesc.scan.facts import Facts
from gpudesc.scan.ir.program import Function


class Kernel:
    """How a function's uses of memory fit together."""

    def __init__(self, function: Function, uses: Uses, facts: Facts, given: GivenMaps) -> None:
        self.uses, self.facts, self.layout = uses, facts, facts.layout
        self.maps = Maps(uses.map_edits, given)
        self.transfers = [Transfer.of(copy, self.maps, self.layout) for copy in uses.copies]
        written = {address for each in self.transfers if each.copy.is_load for address in each.addresses}
        self.extents = [Extent.of(tile) for tile in tiles_of(anchored(uses.mmas, written, facts))]
        as_copied = not_rewritten(self.extents, uses, function, facts)
        self.feeds = Feeds(self.transfers, as_copied, uses.barriers, self.layout)
        self.phases = Phases(uses, self.transfers)
        self.allocations = Allocations(uses, facts)

    def faults(self, cluster: int | None) -> Iterator[Fault]:
        uses, facts, layout = self.uses, self.facts, self.layout
        has_unread_mmas = any("mma" in opcode for opcode in uses.unread)
        sees_every_slice = facts.frame.is_whole and not (uses.has_unknown_slices or has_unread_mmas)
        starts = Starts(self.extents, self.transfers, layout)
        yield from slice_faults(self.extents, starts, self.feeds.filled, sees_every_slice=sees_every_slice)
        yield from alignment_faults(self.transfers, facts)
        yield from buffer_faults(self.transfers, self.extents, facts)
        masks = [(copy.spot, copy.multicast_mask) for copy in uses.copies if copy.multicast_mask]
        yield from mask_faults([*masks, *uses.commit_masks], cluster)
        yield from map_faults(self.transfers, facts.target)
        yield from feed_faults(self.feeds)
        # Elsewhere, the caller may expect or bring the rest.
        if facts.frame.is_whole:
            yield from transaction_faults(self.phases, uses, self.feeds, layout)
            yield from unexpected_faults(self.phases, uses, layout)
        yield from tmem_faults(uses, self.allocations, facts)
