"""Tells when two predicates ask the same question."""

from collections.abc import Hashable, Iterable

from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_MOST_COPIES = 8
_MOST_PARTS = 16
# Each comparison as one of five tests, and whether it is true when that test is.
_CANONICAL_TESTS = {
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
        if op in _CANONICAL_TESTS:
            test, agrees = _CANONICAL_TESTS[op]
            return (test, *node.args), answer == agrees
        if op is Op.NOT or (op is Op.XOR and _is_true(node.args[1])):
            answer = not answer
        elif op is not Op.RESIZE or node.args[0].width != 1:
            break
        node = node.args[0]
    return node, answer


def answers_in(conditions: Iterable[Node]) -> list[tuple[Hashable, bool]]:
    """The questions that are answered if all of these predicates hold: their own, and those of their parts."""
    found = []
    for condition in conditions:
        answers = [question_of(condition)]
        # The list grows as it is walked.
        for question, answer in answers:
            if isinstance(question, Node) and len(answers) < _MOST_PARTS:
                for part in _parts(question, answer):
                    asked, makes_true = question_of(part)
                    answers.append((asked, makes_true == answer))
        found += answers
    return found


def _parts(predicate: Node, answer: bool) -> tuple[Node, ...]:
    """The predicates that have the same answer: both sides of a true `and`, or of a false `or`."""
    if predicate.op is (Op.AND if answer else Op.OR):
        return predicate.args
    # LLVM spells `a && b` as `a ? b : false`, and `a || b` as `a ? true : b`.
    if predicate.op is Op.SELECT:
        first, if_true, if_false = predicate.args
        if answer and if_false.constant == 0:
            return first, if_true
        if not answer and _is_true(if_true):
            return first, if_false
    return ()


def _is_true(node: Node) -> bool:
    return node.width == 1 and node.constant == 1
