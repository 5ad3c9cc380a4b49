"""SSA construction on demand, for PTX and SASS, whose registers are written more than once."""

import abc
import bisect
from array import array
from collections.abc import Callable, Sequence
from typing import Protocol

from gpudesc.scan.ir.cfg import Cfg
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.graph import Graph
from gpudesc.scan.ir.leaves import Missing
from gpudesc.scan.ir.nodes import Node


class BasicBlocks(Protocol):
    """A function's instructions, cut into blocks. An instruction is named by its index."""

    @property
    def block_starts(self) -> Sequence[int]: ...

    def block_of(self, index: int) -> int: ...

    def end_of(self, block: int) -> int: ...


class SsaBuilder(abc.ABC):
    """Finds the node that a register holds at an instruction: that of the reaching definition, or a phi.

    A front end subclasses it to say what its instructions compute. `writers_of` gives the indexes of the instructions
    that write a register, in order. Phis are placed only for registers that are read outside the block that wrote them.
    """

    def __init__(self, graph: Graph, blocks: BasicBlocks, writers_of: Callable[[str], list[int]]) -> None:
        self._graph, self._basic_blocks, self._writers_of = graph, blocks, writers_of
        self._placements: dict[str, _PhiPlacement] = {}
        # Every unlifted phi holds this, and a bound method is a new object each time.
        self._phi_lifter = self._lift_phi

    @property
    @abc.abstractmethod
    def control(self) -> ControlFlow: ...

    @abc.abstractmethod
    def _width_of(self, register: str) -> int: ...

    @abc.abstractmethod
    def _written(self, register: str, index: int) -> Node:
        """The register's value just after an instruction that writes it."""

    @abc.abstractmethod
    def _unwritten(self, register: str) -> Node:
        """The register's value where no write reaches."""

    def _before(self, index: int, register: str, block: int | None = None) -> Node:
        """The register's value just before an instruction. For the index after its last, name the `block`."""
        writers = self._writers_of(register)
        if not writers:
            return self._unwritten(register)
        if block is None:
            block = self._basic_blocks.block_of(index)
        earlier = bisect.bisect_left(writers, index)
        if earlier and writers[earlier - 1] >= self._basic_blocks.block_starts[block]:
            return self._written(register, writers[earlier - 1])
        return self._entering(block, register, writers)

    def _entering(self, block: int, register: str, writers: list[int]) -> Node:
        cfg, block_of = self.control.cfg, self._basic_blocks.block_of
        if not cfg.is_reachable(block):
            return self._graph.node(Missing.UNREACHABLE, self._width_of(register))
        # Most of PTX's registers have one definition, which dominates its uses and needs no phi.
        home = block_of(writers[0])
        if len(writers) == 1 and home != block and cfg.is_reachable(home) and cfg.dominates(home, block):
            return self._written(register, writers[0])
        if register not in self._placements:
            self._placements[register] = _PhiPlacement(cfg, set(filter(cfg.is_reachable, map(block_of, writers))))
        placement = self._placements[register]
        if block in placement.phis:
            phi = placement.phis[block] = placement.phis[block] or self._new_phi(block, register)
            return phi
        dominator = placement.nearest_dominator(cfg, block)
        return self._unwritten(register) if dominator is None else self._leaving(dominator, register)

    def _leaving(self, block: int, register: str) -> Node:
        return self._before(self._basic_blocks.end_of(block), register, block)

    def _new_phi(self, block: int, register: str) -> Node:
        width = self._width_of(register)
        return self._graph.later(width, self._phi_lifter, block, register, width)

    def _lift_phi(self, block: int, register: str, width: int) -> Node:
        sources = self.control.cfg.predecessors[block]
        inputs = [self._graph.fit(self._leaving(source, register), width) for source in sources]
        return self.control.phi(block, width, inputs)


class _PhiPlacement:
    """The blocks that define one register, by a write or by a phi.

    The phis lie on the iterated dominance frontier of the writes. All these blocks are kept in the preorder of the
    dominator tree, each with the place of the nearest one that dominates it.
    """

    __slots__ = ("_blocks", "_parents", "_times", "phis")

    def __init__(self, cfg: Cfg, writing_blocks: set[int]) -> None:
        # Each block that needs a phi, with its node once that is made.
        self.phis: dict[int, Node | None] = dict.fromkeys(cfg.iterated_frontier(writing_blocks))
        entered = cfg.intervals[0]
        self._blocks = array("i", sorted(writing_blocks.union(self.phis), key=entered.__getitem__))
        self._times = array("i", [entered[block] for block in self._blocks])
        self._parents = array("i")
        for place, block in enumerate(self._blocks):
            self._parents.append(self._climb(cfg, place - 1, block))

    def _climb(self, cfg: Cfg, place: int, block: int) -> int:
        while place >= 0 and not cfg.dominates(self._blocks[place], block):
            place = self._parents[place]
            cfg.spend(1)
        return place

    def nearest_dominator(self, cfg: Cfg, block: int) -> int | None:
        """The nearest defining block that strictly dominates `block`."""
        place = self._climb(cfg, bisect.bisect_left(self._times, cfg.intervals[0][block]) - 1, block)
        return self._blocks[place] if place >= 0 else None
