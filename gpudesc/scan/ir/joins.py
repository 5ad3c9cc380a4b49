"""Joins, loops and branch conditions, for every front end."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpudesc.scan.ir.flow import BLOCKS_ABOVE, Flow
from gpudesc.scan.ir.graph import Graph
from gpudesc.scan.ir.nodes import Join, Loop, Merge, Node


class Branch(NamedTuple):
    """An edge is taken only if `predicate` is `wanted`."""

    predicate: Node
    wanted: bool


class Joins:
    """A front end gives its flow, and `branch_on(source, target)`: the branch that decides an edge, if one does."""

    def __init__(self, graph: Graph, flow: Flow, branch_on: Callable[[int, int], Branch | None]) -> None:
        self.flow = flow
        self._graph, self._branch_on = graph, branch_on
        self.condition_on = functools.cache(self._condition_on)
        self._joins: list[Merge | Loop | None] = [None] * len(flow.predecessors)
        # Every merge holds this, and a bound method is a new object each time.
        self._merge_conditions = self._conditions_to_enter

    def join(self, block: int, width: int, inputs: Iterable[Node]) -> Node:
        """The value at the start of a block, from an input for each of `flow.predecessors[block]`."""
        join = self._joins[block]
        if join is None:
            if self.flow.is_loop_head(block):
                join = Loop(block, self._conditions_to_repeat)
            else:
                join = Merge(block, self._merge_conditions)
            self._joins[block] = join
        return self._graph.node(join, width, *inputs)

    def block_of(self, join: Join) -> int | None:
        """None for a join of another flow, such as that of inline assembly."""
        if isinstance(join, Merge | Loop) and join.block < len(self._joins) and self._joins[join.block] is join:
            return join.block
        return None

    def conditions_at(self, block: int, most: int = BLOCKS_ABOVE) -> list[Node]:
        """Predicates that hold whenever a block runs, from the `most` nearest blocks that dominate it."""
        return self._holding(self.flow.edges_above(block, most))

    def _conditions_to_enter(self, block: int, edge: int) -> list[Node]:
        return self._holding(self.flow.way_in(block, edge))

    def _conditions_to_repeat(self, head: int) -> list[Node]:
        return self._holding(self.flow.way_back(head))

    def _holding(self, edges: Iterable[tuple[int, int]]) -> list[Node]:
        """The predicates that are true if these edges are taken."""
        return [condition for edge in edges if (condition := self.condition_on(*edge))]

    def _condition_on(self, source: int, target: int) -> Node | None:
        branch = self._branch_on(source, target)
        return branch and (branch.predicate if branch.wanted else self._graph.negate(branch.predicate))
