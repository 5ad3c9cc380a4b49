"""Solves short counted loops trip by trip, so that values of one trip stay together."""

from collections.abc import Callable, Sequence

from gpudesc.scan.ir.nodes import LoopPhi, Node
from gpudesc.scan.values.bits.solver import Domain, Solver, is_head
from gpudesc.scan.values.bits.trips import trip_count
from gpudesc.scan.values.bits.value_sets import (
    MOST_VALUES,
    SOME_TRIP,
    Possibility,
    ValueSet,
    collect,
    forget_choices,
    under,
)


class UnrollingSolver(Solver[ValueSet]):
    """Any other cycle is iterated as usual."""

    def __init__(self, domain: Domain[ValueSet], on_solved: Callable[[list[Node]], None]) -> None:
        super().__init__(domain, on_solved)
        self._trips: dict[LoopPhi, int | None] = {}

    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        heads = [node for node in cycle if is_head(node)]
        loop = heads[0].op if heads else None
        if isinstance(loop, LoopPhi) and all(head.op is loop for head in heads):
            if loop not in self._trips:
                self._trips[loop] = trip_count(loop, MOST_VALUES)
            trips, inside = self._trips[loop], set(cycle)
            if trips and not any(arg in inside for head in heads for arg in head.args[:-1]):
                self._unroll(cycle, heads, loop, trips)
                return
        super().solve_cycle(cycle)

    def _unroll(self, cycle: Sequence[Node], heads: Sequence[Node], loop: LoopPhi, trips: int) -> None:
        found: dict[Node, list[Possibility]] = {node: [] for node in cycle}
        # An input from outside the cycle may differ by trip too, as the loop's counter does.
        varying = {arg: self[arg] for node in cycle for arg in node.args if arg not in found and len(self[arg]) > 1}
        entering = {head: [pair for arg in head.args[:-1] for pair in self[arg]] for head in heads}
        for trip in range(trips):
            for arg, values in varying.items():
                self[arg] = tuple(pair for pair in values if under([pair], loop, trip))
            for head in heads:
                self[head] = forget_choices(entering[head])
            for node in cycle:
                if node not in entering:
                    self[node] = self.compute(node, False)
                found[node] += under(under(self[node], *SOME_TRIP), loop, trip)
            entering = {head: list(self[head.args[-1]]) for head in heads}
        for arg, values in varying.items():
            self[arg] = values
        for node, pairs in found.items():
            self[node] = collect(pairs)
