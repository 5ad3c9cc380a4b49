"""The known-bits analysis, which gives each node a small set of partly known values."""

import functools
from collections.abc import Sequence

from gpudesc.bits.arithmetic import ones
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import LoopPhi, MergePhi, Node, Phi
from gpudesc.scan.ir.ops import COPIES, Op
from gpudesc.scan.ir.predicates import question_of
from gpudesc.scan.values.bits.fields import lowest_bit, matrix_fields
from gpudesc.scan.values.bits.transfer import Transfer, bits_of_leaf, transfer_of
from gpudesc.scan.values.bits.trips import trip_count
from gpudesc.scan.values.bits.value_sets import (
    ALWAYS,
    MARKS,
    MOST_VALUES,
    NOTHING_KNOWN,
    SOME_TRIP,
    Possibility,
    ValueSet,
    collect,
    combine,
    forget_choices,
    given,
    merged,
    single,
    under,
)
from gpudesc.scan.values.solver import SparseSolver, is_loop_carried
from gpudesc.targets import Target

_MOST_ROUNDS = 300
# A cycle with more nodes than this widens early, because it cannot afford a round for each value.
_LARGE_CYCLE, _MOST_VALUES_IN_A_LARGE_CYCLE = 200, 2
# Kernels repeat their arithmetic. A result that rests on no choice holds in any function.
_combine_without_choices = functools.lru_cache(maxsize=1024)(combine)


class KnownBitsSolver(SparseSolver[ValueSet]):
    """Finds a set with every value that a node can take. The set is empty for a node that no value reaches.

    Short counted loops are unrolled, and other cycles are iterated with widening. The target only tells where the
    descriptor fields end, at which widening stops.
    """

    def __init__(self, target: Target | None) -> None:
        super().__init__()
        self._target = target
        self._trip_counts: dict[LoopPhi, int | None] = {}
        # Choices refer to the function, so a cache that outlived it would keep it in memory.
        self._combine_with_choices = functools.lru_cache(maxsize=512)(combine)

    def compute(self, node: Node, looping: bool) -> ValueSet:
        op = node.op
        if not isinstance(op, (Op, Phi)):
            return single(bits_of_leaf(node), ALWAYS)
        inputs = tuple([self[arg] for arg in node.args])
        if isinstance(op, Phi):
            return _phi(op, inputs, looping)
        if op is Op.SELECT:
            return _select(node.args[0], *inputs)
        if op is Op.SHUFFLE:
            return forget_choices(inputs[0])
        cached = self._combine_with_choices if _has_choices(inputs) else _combine_without_choices
        return cached(self.transfer(op, node, looping), node.width, inputs, looping and op not in COPIES)

    def transfer(self, op: Op, node: Node, looping: bool) -> Transfer:
        """The transfer function for a node, which a subclass may replace."""
        return transfer_of(op, node.args[0].width)

    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        phis = [node for node in cycle if is_loop_carried(node)]
        loop = phis[0].op if phis else None
        if isinstance(loop, LoopPhi) and all(phi.op is loop for phi in phis):
            if loop not in self._trip_counts:
                self._trip_counts[loop] = trip_count(loop, MOST_VALUES)
            trips, inside = self._trip_counts[loop], set(cycle)
            if trips and not any(arg in inside for phi in phis for arg in phi.args[:-1]):
                self._unroll(cycle, phis, loop, trips)
                return
        self._iterate(cycle)

    def _unroll(self, cycle: Sequence[Node], phis: Sequence[Node], loop: LoopPhi, trips: int) -> None:
        """Solve a counted loop trip by trip, so that only values of the same trip are combined."""
        found: dict[Node, list[Possibility]] = {node: [] for node in cycle}
        # An input from outside the cycle may differ by trip too, as the loop's counter does.
        varying = {arg: self[arg] for node in cycle for arg in node.args if arg not in found and len(self[arg]) > 1}
        entering = {phi: [pair for arg in phi.args[:-1] for pair in self[arg]] for phi in phis}
        for trip in range(trips):
            for arg, values in varying.items():
                self[arg] = tuple(pair for pair in values if under([pair], loop, trip))
            for phi in phis:
                self[phi] = forget_choices(entering[phi])
            for node in cycle:
                if node not in entering:
                    self[node] = self.compute(node, False)
                found[node] += under(under(self[node], *SOME_TRIP), loop, trip)
            entering = {phi: list(self[phi.args[-1]]) for phi in phis}
        for arg, values in varying.items():
            self[arg] = values
        for node, pairs in found.items():
            self[node] = collect(pairs)

    def _iterate(self, cycle: Sequence[Node]) -> None:
        """Iterate to a fixed point. A phi collects values until it has too many, and is widened from then on."""
        for node in cycle:
            self[node] = ()
        is_large = len(cycle) > _LARGE_CYCLE
        most_values = _MOST_VALUES_IN_A_LARGE_CYCLE if is_large else MOST_VALUES
        widened: set[Node] = set()

        def grown(phi: Node, old: ValueSet, new: ValueSet) -> ValueSet:
            if phi not in widened and len({known for known, _ in old + new}) <= most_values:
                return collect(old + new)
            widened.add(phi)
            return self._widened_by_fields(old, new) if is_large else merged(old + new)

        for _ in range(_MOST_ROUNDS):
            changed = False
            for node in cycle:
                old, new = self[node], self.compute(node, True)
                if old and new != old and isinstance(node.op, Phi):
                    new = grown(node, old, new)
                if new != old:
                    self[node] = new
                    changed = True
            if not changed:
                return
        for node in cycle:
            self[node] = NOTHING_KNOWN

    def _widened_by_fields(self, old: ValueSet, new: ValueSet) -> ValueSet:
        """Merge two rounds' values. Where bits are lost, give up the rest of their field or word too.

        Otherwise a carry would take a round for each bit that it climbs.
        """
        (before, _), (after, _) = old[0], merged(old + new)[0]
        lost = before.mask & ~after.mask
        fields = matrix_fields(self._target)
        below_lbo = lowest_bit(fields.leading_byte_offset) - 1
        regions = (fields.start_address, below_lbo, ones(WORD), ones(2 * WORD))
        region = next((mask for mask in regions if lost <= mask), -1)
        kept = ~(region & -lowest_bit(lost))
        return single(KnownBits(after.value & kept, after.mask & kept), ALWAYS)


def _phi(phi: Phi, inputs: tuple[ValueSet, ...], looping: bool) -> ValueSet:
    if not isinstance(phi, MergePhi):
        return forget_choices(pair for values in inputs for pair in values)
    # Lifting a branch condition is costly, so it is done only where there are values to tell apart.
    if not looping and len({known for values in inputs for known, _ in values}) > 1:
        inputs = tuple(given(values, phi.conditions(edge)) for edge, values in enumerate(inputs))
    return collect(pair for edge, values in enumerate(inputs) for pair in under(values, phi, edge))


def _has_choices(inputs: tuple[ValueSet, ...]) -> bool:
    for values in inputs:
        for _, choices in values:
            if not choices <= MARKS:
                return True
    return False


def _select(predicate: Node, truths: ValueSet, if_true: ValueSet, if_false: ValueSet) -> ValueSet:
    question, answer = question_of(predicate)
    can_be_true = any(not known.mask or known.value for known, _ in truths)
    can_be_false = any(not known.value for known, _ in truths)
    if can_be_true and can_be_false:
        return collect([*under(if_true, question, answer), *under(if_false, question, not answer)])
    if can_be_true:
        return if_true
    return if_false if can_be_false else ()
