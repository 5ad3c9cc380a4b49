"""Phis and branch conditions, which tie a function's values to its control-flow graph."""

import functools
from collections.abc import Callable, Iterable

from gpudesc.scan.ir.cfg import BLOCKS_ABOVE, Cfg
from gpudesc.scan.ir.graph import Graph
from gpudesc.scan.ir.nodes import LoopPhi, MergePhi, Node, Phi


class ControlFlow:
    """A function's `cfg`, with the conditions of its edges. It makes the function's phis.

    The front end supplies `condition_on(source, target)`: the predicate that holds when an edge is taken, or None.
    """

    def __init__(self, graph: Graph, cfg: Cfg, condition_on: Callable[[int, int], Node | None]) -> None:
        self.cfg = cfg
        self._graph = graph
        self.condition_on = functools.cache(condition_on)
        self._phis: list[MergePhi | LoopPhi | None] = [None] * len(cfg.predecessors)
        # Every `MergePhi` holds this, and a bound method is a new object each time.
        self._merge_conditions = self._conditions_to_enter

    def phi(self, block: int, width: int, inputs: Iterable[Node]) -> Node:
        """A phi at the start of a block, with an input for each of `cfg.predecessors[block]`."""
        phi = self._phis[block]
        if phi is None:
            if self.cfg.is_loop_header(block):
                phi = LoopPhi(block, self._conditions_to_repeat)
            else:
                phi = MergePhi(block, self._merge_conditions)
            self._phis[block] = phi
        return self._graph.node(phi, width, *inputs)

    def block_of(self, phi: Phi) -> int | None:
        """The block of a phi, or None if it belongs to another graph, such as that of inline assembly."""
        if isinstance(phi, MergePhi | LoopPhi) and phi.block < len(self._phis) and self._phis[phi.block] is phi:
            return phi.block
        return None

    def conditions_at(self, block: int, most: int = BLOCKS_ABOVE) -> list[Node]:
        """Predicates that hold whenever a block runs, from the `most` nearest blocks that dominate it."""
        return self._holding(self.cfg.edges_above(block, most))

    def _conditions_to_enter(self, block: int, edge: int) -> list[Node]:
        return self._holding(self.cfg.edges_to_enter(block, edge))

    def _conditions_to_repeat(self, header: int) -> list[Node]:
        return self._holding(self.cfg.edges_to_repeat(header))

    def _holding(self, edges: Iterable[tuple[int, int]]) -> list[Node]:
        """The predicates that are true if these edges are taken."""
        return [condition for edge in edges if (condition := self.condition_on(*edge))]
