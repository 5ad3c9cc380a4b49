"""The sparse, demand-driven solver on which the dataflow analyses are built."""

import abc
from array import array
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from gpudesc.scan.ir.leaves import Leaf
from gpudesc.scan.ir.nodes import AnyOf, LoopPhi, Node

_NOT_WAITING = -1

Result = TypeVar("Result")


def _inputs_of(node: Node) -> tuple[Node, ...]:
    """The nodes that a defined node is computed from. A load's address is not one."""
    return () if isinstance(node.op, Leaf) else node.args


def is_loop_carried(node: Node) -> bool:
    """Whether the node is a phi whose last argument may come from the previous trip of a loop."""
    return isinstance(node.op, (LoopPhi, AnyOf))


class SparseSolver(abc.ABC, Generic[Result]):
    """Gives the nodes of one function a result each, which is never None.

    It visits only what the node that is asked for depends on, one strongly connected component at a time, inputs first.
    An analysis is a subclass that says how to `compute` one node and how to solve a cycle.
    """

    def __init__(self) -> None:
        # Both are indexed by a node's number. The second is the node's place on the stack of Tarjan's algorithm.
        self._results: list[Result | None] = []
        self._places = array("i")

    def solve(self, root: Node) -> Result:
        if not self.is_solved(root):
            for component in self._components(root):
                self.solve_component(component)
        return self[root]

    def solve_component(self, component: list[Node]) -> None:
        first = component[0]
        if len(component) > 1 or first in _inputs_of(first):
            self.solve_cycle(_inputs_first(component))
        else:
            self._results[first.number] = self.compute(first, False)

    def is_solved(self, node: Node) -> bool:
        return node.number < len(self._results) and self._results[node.number] is not None

    def __getitem__(self, node: Node) -> Result:
        """The result for a node that is solved, or is in the cycle being solved."""
        result = self._results[node.number]
        assert result is not None
        return result

    def __setitem__(self, node: Node, result: Result) -> None:
        self._results[node.number] = result

    @abc.abstractmethod
    def compute(self, node: Node, looping: bool) -> Result:
        """A node's result from those of its inputs. `looping` says that a cycle is being iterated to a fixed point."""

    @abc.abstractmethod
    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        """Store a result for each node of a cycle. Only a loop-carried node comes before one of its inputs."""

    def _make_room(self, node: Node) -> None:
        missing = node.number + 64 - len(self._results)  # A few to spare, so that this is rarely called.
        if missing > 0:
            self._results += [None] * missing
            self._places += array("i", [_NOT_WAITING]) * missing

    def _components(self, root: Node) -> Iterator[list[Node]]:
        """The unsolved strongly connected components that `root` depends on, inputs first, by Tarjan's algorithm."""
        self._make_room(root)
        results, places = self._results, self._places
        waiting: list[Node] = []
        # For each node on the path from the root: its next input, and the lowest place in `waiting` that it reaches.
        path, next_inputs, lows = [root], [0], [0]
        while path:
            node, position = path[-1], next_inputs[-1]
            if not position:
                node.define()
                lows[-1] = places[node.number] = len(waiting)
                waiting.append(node)
            inputs = _inputs_of(node)
            while position < len(inputs):
                child = inputs[position]
                position += 1
                if child.number >= len(results):
                    self._make_room(child)
                if places[child.number] != _NOT_WAITING:
                    lows[-1] = min(lows[-1], places[child.number])
                elif results[child.number] is None:
                    next_inputs[-1] = position
                    path.append(child)
                    next_inputs.append(0)
                    lows.append(0)
                    break
            else:
                low = lows.pop()
                del path[-1], next_inputs[-1]
                if low < places[node.number]:
                    lows[-1] = min(lows[-1], low)
                    continue
                component = waiting[low:]
                del waiting[low:]
                for member in component:
                    places[member.number] = _NOT_WAITING
                yield component


def _inputs_first(component: list[Node]) -> list[Node]:
    """A cycle's nodes in execution order, so that one round of the solver is one trip of the loop."""
    inside, order = set(component), []
    for root in component:
        stack = [(root, False)]
        while stack:
            node, ready = stack.pop()
            if ready:
                order.append(node)
            elif node in inside:
                inside.remove(node)
                stack.append((node, True))
                this_trip = node.args[:-1] if is_loop_carried(node) else node.args
                stack += [(arg, False) for arg in this_trip]
    return order
