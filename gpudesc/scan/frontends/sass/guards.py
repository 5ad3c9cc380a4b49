"""The value of a register after a predicated write, such as `@P0 MOV R2, R4`.

In general that is a select between the new value and the old. But registers are reused: where ptxas knows that a value
is read only under its guard, the old content is unrelated, and must not count as a value of the operand.
"""

from collections.abc import Callable, Iterable

from gpudesc.scan.frontends.sass.numbering import ValueNumbering
from gpudesc.scan.ir.leaves import Missing
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_MOST_TRUTHS = 64
_DEEPEST_IMPLICATION = 3


class GuardedWrites:
    """Makes the nodes of a function's predicated writes, and resolves them for readers that have conditions."""

    def __init__(self, values: ValueNumbering) -> None:
        self._values = values
        # For the node of each guarded write: its guard, the new value, and the old one, which is lifted on demand.
        self._writes: dict[Node, tuple[Node, Node, Callable[[], Node]]] = {}

    def write(self, guard: Node, new: Node, old: Callable[[], Node]) -> Node:
        if guard is self._values.true:
            return new
        if guard is self._values.false:
            return old()
        node = self._values.graph.later(new.width, self._either, guard, new, old)
        self._writes[node] = guard, new, old
        return node

    def _either(self, guard: Node, new: Node, old: Callable[[], Node]) -> Node:
        values = self._values
        return values.graph.node(Op.SELECT, new.width, guard, new, self.under(old(), [values.invert(guard)]))

    def is_guarded(self, node: Node) -> bool:
        return node in self._writes

    def under(self, node: Node, conditions: Iterable[Node]) -> Node:
        """The value that a reader sees if it runs only while these predicates hold."""
        truths = self._truths(conditions)
        while node in self._writes:
            guard, new, old = self._writes[node]
            if self._follows(guard, truths):
                node = new
            elif self._follows(self._values.invert(guard), truths):
                node = old()
            else:
                break
        return node

    def without_stale(self, node: Node, conditions: list[Node]) -> Node:
        """An unknown value in place of a write that may leave stale content.

        This is for a guarded reader, whose guard may imply that of the write in a way that cannot be proved here.
        """
        if node not in self._writes:
            return node
        guard, _, old = self._writes[node]
        earlier = old()
        if self.under(earlier, [*conditions, self._values.invert(guard)]) is not earlier:
            # The two sides of a branch have each written it.
            return node
        return self._values.graph.node(Missing.UNSETTLED_GUARD, node.width)

    def _truths(self, conditions: Iterable[Node]) -> set[Node]:
        """The conditions, and the parts of them that must hold too."""
        found = list(conditions)
        # The list grows as it is walked.
        for truth in found:
            if len(found) > _MOST_TRUTHS:
                break
            if truth.op is Op.AND:
                found += truth.args
            elif truth.op is Op.NOT and truth.args[0].op is Op.OR:
                found += map(self._values.invert, truth.args[0].args)
        return set(found)

    def _follows(self, predicate: Node, truths: set[Node], depth: int = _DEEPEST_IMPLICATION) -> bool:
        """Whether a predicate is one of the truths, or an `and` or `or` that they make true."""
        if predicate in truths:
            return True
        is_inverted = predicate.op is Op.NOT
        inner = predicate.args[0] if is_inverted else predicate
        if not depth or inner.op not in (Op.AND, Op.OR):
            return False
        parts = map(self._values.invert, inner.args) if is_inverted else inner.args
        needs_all = (inner.op is Op.AND) != is_inverted
        following = [self._follows(part, truths, depth - 1) for part in parts]
        return all(following) if needs_all else any(following)
