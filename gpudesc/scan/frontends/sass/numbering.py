"""Value numbering for SASS: it makes one node for equal values, and folds constants.

ptxas copies values between register files, and computes them again where that saves a register. Only if those are
recognised can two guards, or two addresses, be seen to be the same.
"""

import operator
from collections.abc import Callable, Hashable

from gpudesc.bits.arithmetic import ones
from gpudesc.bits.known import signed
from gpudesc.scan.ir.graph import WORD, Graph
from gpudesc.scan.ir.leaves import Leaf
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import COMPARISONS, SHIFTS, Op

_COMMUTING: dict[Op, Callable[[int, int], int]] = {
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.ADD: operator.add,
    Op.MULTIPLY: operator.mul,
}
_OPPOSITE_TESTS = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_OPPOSITES = {op: COMPARISONS[_OPPOSITE_TESTS[test], is_signed] for (test, is_signed), op in COMPARISONS.items()}
_TABLE_ROWS = 8
# For each input of a truth table: the rows in which it is 1, and how far those lie from the rows in which it is 0.
_INPUT_ROWS = ((0xF0, 4), (0xCC, 2), (0xAA, 1))


class ValueNumbering:
    """Makes the nodes of one function, and reuses any with the same operation and arguments. It lifts no lazy node."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.true, self.false, self.zero = graph.constant(1, 1), graph.constant(0, 1), graph.constant(0, WORD)
        self._made: dict[Hashable, Node] = {}

    def word(self, number: int) -> Node:
        return self.graph.constant(number, WORD)

    def node(self, op: Op | Leaf, width: int, *args: Node) -> Node:
        key = op, width, args
        node = self._made.get(key)
        if node is None:
            node = self._made[key] = self.graph.node(op, width, *args)
        return node

    def apply(self, op: Op, a: Node, b: Node) -> Node:
        """An operation whose result is as wide as `a`."""
        width, first, second = a.width, a.constant, b.constant
        if op in _COMMUTING and first is not None:
            if second is not None:
                return self.graph.constant(_COMMUTING[op](first, second), width)
            a, b, second = b, a, first
        if second is not None and (simple := self._with_number(op, a, second)):
            return simple
        if a is b and op in (Op.AND, Op.OR):
            return a
        return self.node(op, width, a, self.extend(b, width) if op in SHIFTS else b)

    def _with_number(self, op: Op, a: Node, number: int) -> Node | None:
        """A simpler node for `a op number`, if there is one."""
        width, own = a.width, a.constant
        if op is Op.SUBTRACT:
            return self.apply(Op.ADD, a, self.graph.constant(-number, width))
        if op in SHIFTS and own is not None:
            amount = min(number, width)
            if op is Op.SHIFT_RIGHT_SIGNED:
                own = signed(own, width)
            return self.graph.constant(own << amount if op is Op.SHIFT_LEFT else own >> amount, width)
        neutral = ones(width) if op is Op.AND else int(op is Op.MULTIPLY)
        if number == neutral and (op in _COMMUTING or op in SHIFTS):
            return a
        if (op in (Op.AND, Op.MULTIPLY) and number == 0) or (op is Op.OR and number == ones(width)):
            return self.graph.constant(number, width)
        if op is Op.ADD and a.op is Op.ADD and (earlier := a.args[1].constant) is not None:
            return self.apply(Op.ADD, a.args[0], self.graph.constant(earlier + number, width))
        return None

    def add(self, first: Node, *others: Node) -> Node:
        for other in others:
            first = self.apply(Op.ADD, first, other)
        return first

    def negative(self, node: Node) -> Node:
        return self.apply(Op.SUBTRACT, self.graph.constant(0, node.width), node)

    def invert(self, node: Node) -> Node:
        if (number := node.constant) is not None:
            return self.graph.constant(~number, node.width)
        if node.op is Op.NOT:
            return node.args[0]
        if isinstance(node.op, Op) and node.op in _OPPOSITES:
            return self.node(_OPPOSITES[node.op], 1, *node.args)
        return self.node(Op.NOT, node.width, node)

    def extend(self, node: Node, width: int, *, is_signed: bool = False) -> Node:
        if width <= node.width:
            return node
        if (number := node.constant) is not None:
            return self.graph.constant(signed(number, node.width) if is_signed else number, width)
        return self.node(Op.SIGN_EXTEND if is_signed else Op.ZERO_EXTEND, width, node)

    def truncate(self, node: Node, width: int) -> Node:
        number = node.constant
        return self.node(Op.RESIZE, width, node) if number is None else self.graph.constant(number, width)

    def select(self, predicate: Node, if_true: Node, if_false: Node) -> Node:
        if predicate is self.true or if_true is if_false:
            return if_true
        if predicate is self.false:
            return if_false
        if (if_true, if_false) == (self.true, self.false):
            return predicate
        if (if_true, if_false) == (self.false, self.true):
            return self.invert(predicate)
        return self.node(Op.SELECT, if_true.width, predicate, if_true, if_false)

    def compare(self, test: str, a: Node, b: Node, *, is_signed: bool = False) -> Node:
        """A comparison, by PTX's name for the `test`.

        ptxas may keep a predicate in a register as one of two numbers. Comparing that gives the predicate back.
        """
        first, second = a.constant, b.constant
        if first is not None and second is not None:
            if is_signed:
                first, second = signed(first, a.width), signed(second, b.width)
            return self.true if getattr(operator, test)(first, second) else self.false
        if second is not None and a.op is Op.SELECT and all(arg.constant is not None for arg in a.args[1:]):
            return self.select(a.args[0], *(self.compare(test, arg, b, is_signed=is_signed) for arg in a.args[1:]))
        return self.node(COMPARISONS[test, is_signed], 1, a, b)

    def lookup(self, table: int, inputs: tuple[Node, Node, Node]) -> Node:
        """A LOP3 truth table as ands, ors and xors, which the affine analysis can follow."""
        width, full = inputs[0].width, ones(_TABLE_ROWS)
        if table in (0, full):
            return self.graph.constant(-1 if table else 0, width)
        splits = [(node, *_halves_of(table, place)) for place, node in enumerate(inputs)]
        splits = [(node, if_0, if_1) for node, if_0, if_1 in splits if if_0 != if_1]
        for node, if_0, if_1 in splits:
            if node.constant in (0, ones(width)):
                return self.lookup(if_1 if node.constant else if_0, inputs)
        for node, if_0, if_1 in splits:
            if if_0 == 0 or if_1 == full:
                op, rest = (Op.AND, if_1) if if_0 == 0 else (Op.OR, if_0)
                return self.apply(op, node, self.lookup(rest, inputs))
            if if_1 == 0 or if_0 == full:
                op, rest = (Op.AND, if_0) if if_1 == 0 else (Op.OR, if_1)
                return self.apply(op, self.invert(node), self.lookup(rest, inputs))
            if if_0 ^ if_1 == full:
                return self.apply(Op.XOR, node, self.lookup(if_0, inputs))
        node, if_0, if_1 = min(splits, key=lambda split: split[0].constant is None)
        where_set = self.apply(Op.AND, node, self.lookup(if_1, inputs))
        return self.apply(Op.OR, where_set, self.apply(Op.AND, self.invert(node), self.lookup(if_0, inputs)))


def _halves_of(table: int, place: int) -> tuple[int, int]:
    """The cofactors of a truth table: what is left of it where one input is 0, and where that is 1."""
    rows, distance = _INPUT_ROWS[place]
    if_0, if_1 = table & ~rows, table & rows
    return if_0 | if_0 << distance, if_1 | if_1 >> distance
