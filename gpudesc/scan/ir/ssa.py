"""Where a register needs joins, for languages that are not in SSA form."""

import bisect
from array import array

from gpudesc.scan.ir.flow import Flow
from gpudesc.scan.ir.nodes import Node


class Placement:
    """The blocks that define one register or join its definitions, in the order of the dominator tree."""

    __slots__ = ("_blocks", "_parents", "_times", "joins")

    def __init__(self, flow: Flow, blocks: set[int]) -> None:
        # Each block that needs a join, with its node once the front end has made one.
        self.joins: dict[int, Node | None] = dict.fromkeys(flow.meeting_points(blocks))
        entered = flow.intervals[0]
        self._blocks = array("i", sorted(blocks.union(self.joins), key=entered.__getitem__))
        self._times = array("i", [entered[block] for block in self._blocks])
        self._parents = array("i")
        for place, block in enumerate(self._blocks):
            self._parents.append(self._climb(flow, place - 1, block))

    def _climb(self, flow: Flow, place: int, block: int) -> int:
        while place >= 0 and not flow.dominates(self._blocks[place], block):
            place = self._parents[place]
            flow.spend(1)
        return place

    def nearest_above(self, flow: Flow, block: int) -> int | None:
        """The nearest of these blocks, other than `block` itself, that every path to it passes."""
        place = self._climb(flow, bisect.bisect_left(self._times, flow.intervals[0][block]) - 1, block)
        return self._blocks[place] if place >= 0 else None
