"""Tells when two predicates ask the same question."""

from collections.abc import Hashable

from gpudesc.scan.ir.leaves import Constant
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_MOST_COPIES = 8
# Each comparison as one of five tests, and whether it is true when that test is.
_TESTS = {
    Op.EQ: (Op.EQ, True),
    Op.NE: (Op.EQ, False),
    Op.LT: (Op.LT, True),
    Op.GE: (Op.LT, False),
    Op.GT: (Op.GT, True),
    Op.LE: (Op.GT, False),
    Op.LT_SIGNED: (Op.LT_SIGNED, True),
    Op.GE_SIGNED: (Op.LT_SIGNED, False),
    Op.GT_SIGNED: (Op.GT_SIGNED, True),
    Op.LE_SIGNED: (Op.GT_SIGNED, False),
}


def question_of(predicate: Node) -> tuple[Hashable, bool]:
    """What a predicate asks, behind copies and negations, and the answer that makes it true."""
    node, answer = predicate, True
    for _ in range(_MOST_COPIES):
        node.define()
        op = node.op
        if not isinstance(op, Op):
            break
        if op in _TESTS:
            test, agrees = _TESTS[op]
            return (test, *node.args), answer == agrees
        if op is Op.NOT or (op is Op.XOR and _is_true(node.args[1])):
            answer = not answer
        elif op is not Op.RESIZE or node.args[0].width != 1:
            break
        node = node.args[0]
    return node, answer


def _is_true(node: Node) -> bool:
    return node.width == 1 and isinstance(node.op, Constant) and node.op.value == 1
