"""Where a register needs phis, for languages that are not in SSA form."""

import bisect
from array import array

from gpudesc.scan.ir.cfg import Cfg
from gpudesc.scan.ir.nodes import Node


class Placement:
    """The blocks that define one register or join its definitions, in the order of the dominator tree."""

    __slots__ = ("_blocks", "_parents", "_times", "phis")

    def __init__(self, cfg: Cfg, blocks: set[int]) -> None:
        # Each block that needs a join, with its node once the front end has made one.
        self.phis: dict[int, Node | None] = dict.fromkeys(cfg.meeting_points(blocks))
        entered = cfg.intervals[0]
        self._blocks = array("i", sorted(blocks.union(self.phis), key=entered.__getitem__))
        self._times = array("i", [entered[block] for block in self._blocks])
        self._parents = array("i")
        for place, block in enumerate(self._blocks):
            self._parents.append(self._climb(cfg, place - 1, block))

    def _climb(self, cfg: Cfg, place: int, block: int) -> int:
        while place >= 0 and not cfg.dominates(self._blocks[place], block):
            place = self._parents[place]
            cfg.spend(1)
        return place

    def nearest_above(self, cfg: Cfg, block: int) -> int | None:
        """The nearest of these blocks, other than `block` itself, that every path to it passes."""
        place = self._climb(cfg, bisect.bisect_left(self._times, cfg.intervals[0][block]) - 1, block)
        return self._blocks[place] if place >= 0 else None
