"""Finds the trip count of a short counted loop, so that the analyses invent no value for a trip that never happens."""

import functools

from gpudesc.bits.arithmetic import UNKNOWN, common
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.leaves import Leaf
from gpudesc.scan.ir.nodes import LoopPhi, Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.values.bits.transfer import bits_of_leaf, transfer_of

_DEEPEST_EXIT_TEST = 12
_FALSE = KnownBits.exactly(0, 1)


def trip_count(loop: LoopPhi, most: int) -> int | None:
    """The most times that a loop's header runs for each entry into the loop, or None if that may exceed `most`.

    It evaluates the loop's conditions on one trip after another, until one of them is false.
    """
    # Each node's value on each trip. Earlier trips are filled in first, which keeps the recursion shallow.
    seen: dict[tuple[Node, int], KnownBits] = {}

    def value(node: Node, trip: int, depth: int) -> KnownBits:
        if (node, trip) not in seen:
            if depth > _DEEPEST_EXIT_TEST:
                return UNKNOWN
            seen[node, trip] = UNKNOWN
            seen[node, trip] = compute(node, trip, depth + 1)
        return seen[node, trip]

    def compute(node: Node, trip: int, depth: int) -> KnownBits:
        node.define()
        op = node.op
        if isinstance(op, Leaf):
            return bits_of_leaf(node)
        if op is loop and trip >= 0:
            inputs = node.args[-1:] if trip else node.args[:-1]
            return functools.reduce(common, (value(arg, trip - 1, depth) for arg in inputs))
        if isinstance(op, Op) and op is not Op.SELECT:
            return transfer_of(op, node.args[0].width)(node.width, *(value(arg, trip, depth) for arg in node.args))
        return UNKNOWN

    conditions = loop.conditions()
    for trip in range(most):
        known = [value(condition, trip, 0) for condition in conditions]
        if _FALSE in known:
            return trip + 1
        if not any(bit.mask for bit in known):
            break
    return None
