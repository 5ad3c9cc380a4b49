"""Symbolic execution of one thread along one path through a function."""

import bisect
import random
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from gpudesc.bits.arithmetic import ones
from gpudesc.ptx.declarations import Space
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.ir.leaves import Constant, Load, Parameter, ParameterAddress, SpecialRegister, Symbol
from gpudesc.scan.ir.nodes import AnyOf, Node, Phi
from gpudesc.scan.ir.ops import COMPARED, COPIES, Op
from gpudesc.scan.values.affine.algebra import Algebra
from gpudesc.scan.values.affine.forms import Affine, Unknown
from gpudesc.scan.values.affine.operations import WARP_SIZE, AffineOperations, constant_form

# The epoch of what is assumed before the path begins. No block has been entered in it.
BEFORE_START = -1

# Evaluation recurses this deep, and then puts the rest off, since Python's stack is small.
_DEEPEST = 100
_MOST_BACKTRACKS = 16
# For each minimum and maximum: the comparison that holds if the result is the first argument.
_PICKS_FIRST = {Op.MIN: Op.LT, Op.MIN_SIGNED: Op.LT_SIGNED, Op.MAX: Op.GT, Op.MAX_SIGNED: Op.GT_SIGNED}
_SAME_IN_A_CTA = ("ctaid.", "nctaid.", "clusterid.", "nclusterid.", "ntid.", "cluster_n")


class Thread(NamedTuple):
    """A thread by its warp, its lane, and its CTA's rank in the cluster."""

    warp: int
    lane: int
    rank: int


class Entry(NamedTuple):
    """One time that the path enters a block, by the edge of this index. With no `edge`, its phis are unknown.

    The `epoch` counts the back edges taken so far. A block runs at most once in an epoch, so a node has one value in
    each. `step` counts all the entries before this one.
    """

    epoch: int
    step: int
    edge: int | None
    is_back_edge: bool


class _When(NamedTuple):
    """`lane` differs from the thread's own behind a shuffle. If it `is_concrete`, each input takes its least value."""

    epoch: int
    lane: int
    is_concrete: bool


class _Choice(NamedTuple):
    """How a free predicate was settled, and whether the other way was tried first."""

    way: bool
    is_second: bool


class _TooDeepError(Exception):
    def __init__(self, node: Node, when: _When) -> None:
        self.node, self.when = node, when


class Path:
    """The blocks that a thread has entered, and what the branches on the way imply about the kernel's inputs.

    Phis take the edge by which their block was entered, so counters and rings are exact. Parameters and loaded values
    are unknowns, whose bounds narrow with each comparison that is settled. A predicate that nothing else settles
    is chosen at random. With no `thread`, each epoch stands for any thread of one CTA. With no
    `least_parameter`, inputs may be negative too.
    """

    def __init__(
        self,
        layout: SharedLayout,
        control: ControlFlow | None,
        thread: Thread | None,
        generator: random.Random,
        least_parameter: int | None = None,
    ) -> None:
        self.entries: dict[int, list[Entry]] = {}
        self._layout, self._control, self._thread, self._random = layout, control, thread, generator
        self._least_parameter = least_parameter
        self._algebra = Algebra()
        self._operations = AffineOperations(self._algebra)
        self._forms: dict[tuple[Node, _When], Affine] = {}
        # The comparisons that were settled, by whether they test equality and by their difference.
        self._answers: dict[tuple[bool, Affine], bool] = {}

    def value(self, node: Node, epoch: int) -> int:
        """A node's value in an epoch, where each input is as small as the path allows. So an allocation is at 0."""
        self._begin(())
        return self._evaluated(node, epoch, None, is_concrete=True).bounds()[0] & ones(node.width)

    def grants(self, predicate: Node, epoch: int) -> bool:
        """Whether a predicate can hold. If it can, it does from then on.

        The selects that it depends on are tried both ways, depth first.
        """
        self._begin(())
        for _ in range(_MOST_BACKTRACKS):
            if self._evaluated(predicate, epoch, True).constant:
                return True
            choices = self._choices
            while choices and choices[-1].is_second:
                choices.pop()
            if not choices:
                return False
            self._undo()
            self._begin([*choices[:-1], _Choice(not choices[-1].way, is_second=True)])
        return bool(self._evaluated(predicate, epoch, True).constant)

    def rules_out(self, predicate: Node, epoch: int) -> bool:
        """Whether a predicate is surely false. Otherwise it is assumed from then on, unless that takes a choice."""
        self._begin(())
        holds = self._evaluated(predicate, epoch, True).constant
        if self._choices:
            self._undo()
            return False
        return not holds

    def _begin(self, choices: Sequence[_Choice]) -> None:
        """Start a step that `_undo` can take back, in which the first choices go as given."""
        self._choices, self._choices_made = list(choices), 0
        self._sizes_before = len(self._forms), len(self._answers)
        self._bounds_before: list[tuple[Unknown, int, int]] = []

    def _undo(self) -> None:
        forms, answers = self._sizes_before
        while len(self._forms) > forms:
            self._forms.popitem()
        while len(self._answers) > answers:
            self._answers.popitem()
        for unknown, least, most in reversed(self._bounds_before):
            unknown.least, unknown.most = least, most
        if self._bounds_before:
            self._operations.forget()

    def _choose(self) -> bool:
        if self._choices_made == len(self._choices):
            self._choices.append(_Choice(self._random.random() < 0.5, is_second=False))
        self._choices_made += 1
        return self._choices[self._choices_made - 1].way

    def _evaluated(self, node: Node, epoch: int, wish: bool | None, *, is_concrete: bool = False) -> Affine:
        waiting = [(node, _When(epoch, self._thread.lane if self._thread else 0, is_concrete), wish)]
        while True:
            try:
                form = self._value(*waiting[-1], depth=0)
            except _TooDeepError as deep:
                waiting.append((deep.node, deep.when, None))
                continue
            waiting.pop()
            if not waiting:
                return form

    def _value(self, node: Node, when: _When, wish: bool | None, depth: int) -> Affine:
        if node.width == 1 and when.is_concrete:
            when = when._replace(is_concrete=False)
        form = self._forms.get((node, when))
        if form is None:
            if depth > _DEEPEST:
                raise _TooDeepError(node, when)
            node.define()
            form = self._computed(node, when, wish, depth + 1)
            if node.width == 1:
                is_clear = self._is_zero(self._algebra.low_bits(form, 1), _opposite(wish))
                form = Affine(int(not is_clear))
            elif when.is_concrete and form.terms:
                form = Affine(form.bounds()[0])
            self._forms[node, when] = form
        return _with_pinned_unknowns(form)

    def _computed(self, node: Node, when: _When, wish: bool | None, depth: int) -> Affine:
        op, args = node.op, node.args

        def value(arg: Node, wanted: bool | None = None, at: _When = when) -> Affine:
            return self._value(arg, at, wanted, depth)

        if isinstance(op, AnyOf) and len(args) == 1:
            return value(args[0], wish)
        if isinstance(op, Phi):
            entry = self._last_entry(op, when.epoch)
            if entry is None or entry.edge is None:
                return self._algebra.anything((node, entry.epoch if entry else when.epoch), node.width)
            return value(args[entry.edge], wish, when._replace(epoch=entry.epoch - entry.is_back_edge))
        if not isinstance(op, Op):
            return self._leaf(node, when)
        if op is Op.SELECT:
            # LLVM spells `a && b` as `a ? b : false`, and `a || b` as `a ? true : b`.
            is_logic = node.width == 1 and (args[2].op == Constant(0) or args[1].op == Constant(1))
            return value(args[1 if value(args[0], wish if is_logic else None).constant else 2], wish)
        if op is Op.SHUFFLE:
            lane = value(args[1]).residue(WARP_SIZE)
            return value(args[0], wish, when if lane is None else when._replace(lane=lane))
        if op in COMPARED:
            return Affine(int(self._compare(op, args[0].width, value(args[0]), value(args[1]), wish)))
        if op in _PICKS_FIRST:
            a, b = value(args[0]), value(args[1])
            return a if self._compare(_PICKS_FIRST[op], node.width, a, b, None) else b
        if node.width == args[0].width == 1 and (logic := self._logic(node, wish, value)) is not None:
            return Affine(int(logic))
        return self._operations.apply(op, node, tuple([value(arg) for arg in args]))

    def _logic(self, node: Node, wish: bool | None, value: Callable[[Node, bool | None], Affine]) -> bool | None:
        """An operation on predicates hands the wish on to its arguments."""

        def holds(arg: Node, wanted: bool | None) -> bool:
            return bool(value(arg, wanted).constant)

        if node.op in COPIES:
            return holds(node.args[0], wish)
        if node.op is Op.NOT:
            return not holds(node.args[0], _opposite(wish))
        if node.op is Op.XOR:
            second = holds(node.args[1], None)
            return holds(node.args[0], _opposite(wish) if second else wish) != second
        if node.op in (Op.AND, Op.OR):
            one_is_enough = wish is (node.op is Op.OR)
            parts = node.args[::-1] if one_is_enough and self._choose() else node.args
            return (all if node.op is Op.AND else any)(holds(part, wish) for part in parts)
        return None

    def _last_entry(self, join: Phi, epoch: int) -> Entry | None:
        block = self._control.block_of(join) if self._control else None
        entries = [] if block is None else self.entries.get(block, [])
        earlier = bisect.bisect_right(entries, epoch, key=lambda entry: entry.epoch)
        return entries[earlier - 1] if earlier else None

    def _leaf(self, node: Node, when: _When) -> Affine:
        leaf, thread = node.op, self._thread
        match leaf:
            case Constant(value):
                return constant_form(value, node.width)
            case Symbol(variable) if variable.name in self._layout.variables:
                return Affine(
                    self._layout.variables[variable.name].start + ((thread.rank if thread else 0) << OFFSET_BITS)
                )
            case SpecialRegister("laneid") if thread:
                return Affine(when.lane)
            case SpecialRegister("tid.x") if thread:
                return Affine(thread.warp * WARP_SIZE + when.lane)
            case SpecialRegister("cluster_ctarank") if thread:
                return Affine(thread.rank)
            case SpecialRegister(name) if name.startswith(_SAME_IN_A_CTA):
                return self._input(leaf, node.width)
            case Parameter() | ParameterAddress() | Symbol():
                return self._input(leaf, node.width, self._least_parameter or 0)
            case Load(Space.GLOBAL | Space.CONST) if not thread:
                return self._input(node, node.width)
        # A load or a wait in a loop may give something else on each trip.
        return self._input((node, when.epoch), node.width)

    def _input(self, key: Hashable, width: int, least: int = 0) -> Affine:
        """A witness may choose its inputs. Arithmetic on those that stay below the sign bit does not wrap."""
        if self._least_parameter is None or width <= 16:
            return self._algebra.anything(key, width)
        return Affine.of(self._algebra.unknown((key, width), 1 << width - 2, least=least))

    def _compare(self, op: Op, width: int, a: Affine, b: Affine, wish: bool | None) -> bool:
        question = self._operations.comparison(op, width, a, b)
        settle = self._is_zero if question.is_equality else self._is_negative
        wanted = wish if question.answer else _opposite(wish)
        return settle(_with_pinned_unknowns(question.difference), wanted) == question.answer

    def _is_negative(self, form: Affine, wish: bool | None) -> bool:
        least, most = form.bounds()
        if most < 0 or least >= 0:
            return most < 0
        answer = self._answer((False, form), wish)
        if len(form.terms) == 1:
            self._narrow(form, *((least, -1) if answer else (0, most)))
        return answer

    def _is_zero(self, form: Affine, wish: bool | None) -> bool:
        least, most = form.bounds()
        if least == most or not least <= 0 <= most or form.constant % form.step:
            return least == most == 0
        answer = self._answer((True, form), wish)
        if len(form.terms) == 1:
            self._narrow(form, *((0, 0) if answer else (least or 1, most or -1)))
        return answer

    def _answer(self, question: tuple[bool, Affine], wish: bool | None) -> bool:
        if question not in self._answers:
            self._answers[question] = self._choose() if wish is None else wish
        return self._answers[question]

    def _narrow(self, form: Affine, least: int, most: int) -> None:
        """Tighten the bounds of a form's one unknown, so that the form lies in a range which it overlaps."""
        ((unknown, factor),) = form.terms
        self._bounds_before.append((unknown, unknown.least, unknown.most))
        low, high = least - form.constant, most - form.constant
        if factor < 0:
            low, high = -high, -low
        unknown.least = max(unknown.least, -(-low // abs(factor)))
        unknown.most = min(unknown.most, high // abs(factor))


def _opposite(wish: bool | None) -> bool | None:
    return None if wish is None else not wish


def _with_pinned_unknowns(form: Affine) -> Affine:
    """The form with a constant for each unknown that has only one value left."""
    pinned = [(unknown, factor) for unknown, factor in form.terms if unknown.least == unknown.most]
    if not pinned:
        return form
    constant = form.constant + sum(unknown.least * factor for unknown, factor in pinned)
    return Affine(constant, tuple([term for term in form.terms if term not in pinned]))
