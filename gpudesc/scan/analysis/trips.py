"""Finds how often a short counted loop runs, so that no value is imagined for a trip that never happens."""

import functools

from gpudesc.bits.known import KnownBits
from gpudesc.scan import transfer
from gpudesc.scan.ir.nodes import Constant, Join, Loop, Node
from gpudesc.scan.transfer import UNKNOWN

_DEEPEST = 12


def trip_count(loop: Loop, most: int) -> int | None:
    """The most times that the loop's head runs for each entry, if that is known and at most `most`."""
    # What each of the head's joins holds on each trip. Earlier trips are filled first, which keeps recursion shallow.
    seen: dict[tuple[Node, int], KnownBits] = {}

    def value(node: Node, trip: int, depth: int) -> KnownBits:
        if (node, trip) not in seen:
            if depth > _DEEPEST:
                return UNKNOWN
            seen[node, trip] = UNKNOWN
            seen[node, trip] = compute(node, trip, depth + 1)
        return seen[node, trip]

    def compute(node: Node, trip: int, depth: int) -> KnownBits:
        node.define()
        if isinstance(node.op, Constant):
            return node.op.known
        if isinstance(node.op, Join):
            if node.op.loop is not loop or trip < 0:
                return UNKNOWN
            inputs = node.args[-1:] if trip else node.args[:-1]
            return functools.reduce(transfer.common, (value(arg, trip - 1, depth) for arg in inputs))
        return node.op(node.width, *(value(arg, trip, depth) for arg in node.args)) if callable(node.op) else UNKNOWN

    conditions = loop.conditions()
    for trip in range(most):
        known = [value(condition, trip, 0) for condition in conditions]
        if KnownBits(0, 1) in known:
            return trip + 1
        if not any(bit.mask for bit in known):
            break
    return None
