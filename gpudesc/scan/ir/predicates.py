"""Puts predicates in a canonical form, so that two which test the same thing can be recognised.

A predicate becomes a question and the answer that makes it true. `x < y`, `!(x >= y)` and a copy of either are all the
question (LT, x, y) with the answer True. A predicate that is no comparison is its own question.
"""

from collections.abc import Hashable, Iterable

from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_MOST_COPIES = 8
_MOST_PARTS = 16
# Each comparison as one of five canonical tests, and the answer to that test which makes it true.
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
    """A predicate's question, behind copies and negations, and the answer that makes the predicate true."""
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
    """The questions and answers that follow if all these predicates hold, with those of their `and`s and `or`s."""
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
    """The arguments that must have the same truth value: both sides of a true `and`, or of a false `or`."""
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
