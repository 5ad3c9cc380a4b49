"""Puts 64-bit values together again, which machine code computes in two registers with a carry between them.

A descriptor must be one value, because the analysis may assume that no add carries out of its start address.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpudesc.scan.frontends.sass.numbering import ValueNumbering
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.leaves import Unfollowed
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

PAIR = 2 * WORD


class Addend(NamedTuple):
    """One operand of an add, which is subtracted if it `is_negated`."""

    node: Node
    is_negated: bool = False


class RegisterPairs:
    """Pairs up low and high halves. `phi_of(low, high)` gives one phi for both, if they are phis of the same block."""

    def __init__(self, values: ValueNumbering, phi_of: Callable[[Node, Node], Node | None]) -> None:
        self._values, self._phi_of = values, phi_of
        self._wholes: dict[tuple[Node, Node], Node] = {}
        self._carries: dict[Node, tuple[Addend, ...]] = {}

    def whole(self, low: Node, high: Node) -> Node:
        """The 64-bit value with these halves."""
        if (low, high) not in self._wholes:
            self._wholes[low, high] = self._phi_of(low, high) or self._put_together(low, high)
        return self._wholes[low, high]

    def _put_together(self, low: Node, high: Node) -> Node:
        values, graph = self._values, self._values.graph
        if low.op is Op.SELECT and high.op is Op.SELECT and low.args[0] is high.args[0]:
            return graph.later(PAIR, self._selected, low, high)
        widened, upper = values.extend(low, PAIR), high.constant
        if upper is None:
            return graph.insert(widened, high, WORD)
        return values.apply(Op.OR, widened, graph.constant(upper << WORD, PAIR))

    def _selected(self, low: Node, high: Node) -> Node:
        if_true, if_false = map(self.whole, low.args[1:], high.args[1:])
        return self._values.select(low.args[0], if_true, if_false)

    def halves(self, whole: Node) -> tuple[Node, Node]:
        low, high = self._values.truncate(whole, WORD), self.high_half(whole)
        self._wholes.setdefault((low, high), whole)
        return low, high

    def high_half(self, whole: Node) -> Node:
        values = self._values
        return values.truncate(values.apply(Op.SHIFT_RIGHT, whole, values.word(WORD)), WORD)

    def total(self, addends: Sequence[Addend]) -> Node:
        total = self._values.graph.constant(0, addends[0].node.width)
        for node, is_negated in sorted(addends, key=lambda addend: addend.is_negated):
            total = self._values.apply(Op.SUBTRACT if is_negated else Op.ADD, total, node)
        return total

    def carry(self, addends: Sequence[Addend]) -> Node:
        """The carry out of an add, as a predicate that only `add_with_carries` can interpret."""
        node = self._values.graph.node(Unfollowed("a carry"), 1)
        self._carries[node] = tuple(addends)
        return node

    def add_with_carries(self, highs: Sequence[Node], carries: Sequence[Node]) -> Node:
        """The high half of an add. If the carries show what the low half added, it is taken from one 64-bit add."""
        values = self._values
        carries = [carry for carry in carries if carry is not values.false]
        lows = self._low_addends(carries)
        if not lows:
            return values.add(*highs, *(values.extend(carry, WORD) for carry in carries))
        count = max(len(lows), len(highs))
        padded_lows = [*lows, *[Addend(values.zero)] * (count - len(lows))]
        padded_highs = [*highs, *[values.zero] * (count - len(highs))]
        # Every order gives the same sum, but the analysis does best with the one that the source had.
        order = max(itertools.permutations(padded_highs), key=lambda order: sum(map(self._fit, padded_lows, order)))
        whole = self.total([self._widened(low, high) for low, high in zip(padded_lows, order, strict=True)])
        high_half = self.high_half(whole)
        self._wholes.setdefault((self.total(lows), high_half), whole)
        return high_half

    def _low_addends(self, carries: Sequence[Node]) -> Sequence[Addend]:
        """The addends of the low half, if these are all the carries of one add. Three addends have two carries."""
        sources = {self._carries.get(carry, ()) for carry in carries}
        lows = sources.pop() if len(sources) == 1 else ()
        counted = [low for low in lows if low.is_negated or low.node is not self._values.zero]
        has_all = len(carries) == len(set(carries)) >= len(counted) - 1
        return lows if has_all and sum(low.is_negated for low in lows) < 2 else ()

    def _widened(self, low: Addend, high: Node) -> Addend:
        """A 64-bit addend from its halves. To subtract, the code negates the low half and inverts the high one."""
        return Addend(self.whole(low.node, self._values.invert(high) if low.is_negated else high), low.is_negated)

    def _fit(self, low: Addend, high: Node) -> int:
        """A score for how likely two halves are to belong together."""
        zero = self._values.zero
        signs = (
            (low.node, high) in self._wholes,
            low.is_negated == (high.op is Op.NOT or self._values.invert(high).constant == 0),
            low.node is not zero or high is zero,
            low.node.constant is None or high.constant is not None,
        )
        return sum(signs)
