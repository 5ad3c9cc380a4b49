"""Symbolic execution of one thread along one path through a function."""

import bisect
import random
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from gpudesc.bits.field import ones
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.ir.leaves import Constant, LoadedValue, Parameter, ParameterAddress, SpecialRegister, Symbol
from gpudesc.scan.ir.nodes import AnyOf, Node, Phi
from gpudesc.scan.ir.ops import COMPARED, COPIES, Op
from gpudesc.scan.values.affine.algebra import Algebra
from gpudesc.scan.values.affine.forms import Affine
from gpudesc.scan.values.affine.operations import WARP_SIZE, AffineOperations, constant_form
from gpudesc.scan.values.witness.condition import CoinToss, PathCondition

# The epoch of what is assumed before the path begins. No block has been entered in it.
BEFORE_START = -1

# Python's stack is small, so a node deeper than this is evaluated first, on a fresh stack.
_DEEPEST_RECURSION = 100
_MOST_BACKTRACKS = 16
# An input of no more bits than this may take any of its values.
_NARROW_INPUT = 16
# For each minimum and maximum: the comparison that holds if the result is the first argument.
_PICKS_FIRST = {Op.MIN: Op.LT, Op.MIN_SIGNED: Op.LT_SIGNED, Op.MAX: Op.GT, Op.MAX_SIGNED: Op.GT_SIGNED}
_LOGIC = COPIES | {Op.NOT, Op.AND, Op.OR, Op.XOR}
_SAME_IN_A_CTA = ("ctaid.", "nctaid.", "clusterid.", "nclusterid.", "ntid.", "cluster_n")


class Thread(NamedTuple):
    """A thread by its warp, its lane, and its CTA's rank in the cluster."""

    warp: int
    lane: int
    rank: int


class BlockEntry(NamedTuple):
    """One time that a path enters a block.

    The `epoch` is the number of back edges taken so far. A block runs at most once in an epoch, so a node has one value
    in each. `step` counts all earlier entries of the path. `edge` is the index of the predecessor, and so of the
    argument that the block's phis take. If it is None, they are unknown.
    """

    epoch: int
    step: int
    edge: int | None
    is_back_edge: bool


class _EvaluationContext(NamedTuple):
    """When and for whom a node is evaluated. Behind a shuffle, `lane` is not the thread's own.

    If it `is_concrete`, each input takes the least value that the path allows. Otherwise inputs stay symbolic.
    """

    epoch: int
    lane: int
    is_concrete: bool


class _TooDeepError(Exception):
    """Unwinds the stack, so that a node can be evaluated from the top."""

    def __init__(self, node: Node, context: _EvaluationContext) -> None:
        self.node, self.context = node, context


class SymbolicPath:
    """One path of one thread: the blocks that it has entered, and the values of nodes on the way.

    A value is an affine form, computed on demand. A phi takes the edge by which its block was entered, so counters and
    rings are exact. Parameters and loaded values are unknowns, which the path's `PathCondition` narrow. A predicate is
    always decided, to 0 or 1. Where the methods pass on `wanted`, it is the answer that the caller would like.

    With no `thread`, each epoch stands for any thread of one CTA. Parameters are at least `least_parameter`, and no
    input is large enough to wrap. If that is None, inputs may have any value.
    """

    def __init__(
        self,
        layout: SharedLayout,
        control: ControlFlow | None,
        thread: Thread | None,
        generator: random.Random,
        least_parameter: int | None,
    ) -> None:
        self.entries: dict[int, list[BlockEntry]] = {}  # By block.
        self._layout, self._control, self.thread = layout, control, thread
        self._least_parameter = least_parameter
        self._algebra = Algebra()
        self._operations = AffineOperations(self._algebra)
        self._condition = PathCondition(generator)
        self._forms: dict[tuple[Node, _EvaluationContext], Affine] = {}
        self._forms_before = 0

    def value(self, node: Node, epoch: int) -> int:
        """A node's value in an epoch, where each input is as small as the path allows. So an allocation is at 0."""
        self._begin_attempt()
        return self._evaluate(node, epoch, None, is_concrete=True).bounds()[0] & ones(node.width)

    def exact(self, node: Node, epoch: int, bits: int) -> int | None:
        """The low bits of a node's value in an epoch, if they are the same for all inputs that take this path."""
        self._begin_attempt()
        return self._evaluate(node, epoch, None).modulo(bits).value

    def assume(self, predicate: Node, epoch: int) -> bool:
        """Try to make a predicate true from now on, with backtracking, and return whether that worked."""
        self._begin_attempt()
        for _ in range(_MOST_BACKTRACKS):
            if self._holds(predicate, epoch):
                return True
            tosses = self._condition.tosses_to_retry()
            if not tosses:
                return False
            self._undo_attempt()
            self._begin_attempt(tosses)
        return self._holds(predicate, epoch)

    def rules_out(self, predicate: Node, epoch: int) -> bool:
        """Whether a predicate is surely false. If not, it is assumed from now on, unless that took a coin toss."""
        self._begin_attempt()
        holds = self._holds(predicate, epoch)
        if self._condition.tosses:
            self._undo_attempt()
            return False
        return not holds

    def _begin_attempt(self, tosses: Sequence[CoinToss] = ()) -> None:
        self._condition.begin_attempt(tosses)
        self._forms_before = len(self._forms)

    def _undo_attempt(self) -> None:
        while len(self._forms) > self._forms_before:
            self._forms.popitem()
        if self._condition.undo_attempt():
            self._operations.forget()

    def _holds(self, predicate: Node, epoch: int) -> bool:
        return bool(self._evaluate(predicate, epoch, wanted=True).constant)

    def _evaluate(self, node: Node, epoch: int, wanted: bool | None, *, is_concrete: bool = False) -> Affine:
        """`_form_of` for chains of any length: a node that lies too deep is evaluated, and its user tried again."""
        waiting = [(node, _EvaluationContext(epoch, self.thread.lane if self.thread else 0, is_concrete), wanted)]
        while True:
            try:
                form = self._form_of(*waiting[-1], depth=0)
            except _TooDeepError as deep:
                waiting.append((deep.node, deep.context, None))
                continue
            waiting.pop()
            if not waiting:
                return form

    def _form_of(self, node: Node, context: _EvaluationContext, wanted: bool | None, depth: int) -> Affine:
        # A predicate has one answer on a path, so it is never worked out again from concrete inputs.
        if node.width == 1 and context.is_concrete:
            context = context._replace(is_concrete=False)
        form = self._forms.get((node, context))
        if form is None:
            if depth > _DEEPEST_RECURSION:
                raise _TooDeepError(node, context)
            node.define()
            form = self._execute(node, context, wanted, depth + 1)
            if node.width == 1:
                is_false = self._condition.is_zero(self._algebra.low_bits(form, 1), _opposite(wanted))
                form = Affine(int(not is_false))
            elif context.is_concrete and form.terms:
                form = Affine(form.bounds()[0])
            self._forms[node, context] = form
        return _with_pinned_unknowns(form)

    def _execute(self, node: Node, context: _EvaluationContext, wanted: bool | None, depth: int) -> Affine:
        op, args = node.op, node.args

        def form_of(arg: Node, wanted: bool | None = None, at: _EvaluationContext = context) -> Affine:
            return self._form_of(arg, at, wanted, depth)

        if isinstance(op, AnyOf) and len(args) == 1:
            return form_of(args[0], wanted)
        if isinstance(op, Phi):
            entry = self._last_entry(op, context.epoch)
            if entry is None or entry.edge is None:
                return self._algebra.anything((node, entry.epoch if entry else context.epoch), node.width)
            # What arrives by a back edge was computed in the epoch before.
            return form_of(args[entry.edge], wanted, context._replace(epoch=entry.epoch - entry.is_back_edge))
        if not isinstance(op, Op):
            return self._leaf(node, context)
        if op is Op.SELECT:
            condition, if_true, if_false = args
            # LLVM spells `a && b` as `a ? b : false`, and `a || b` as `a ? true : b`.
            is_logic = node.width == 1 and (if_false.constant == 0 or if_true.constant == 1)
            return form_of(if_true if form_of(condition, wanted if is_logic else None).constant else if_false, wanted)
        if op is Op.SHUFFLE:
            lane = form_of(args[1]).residue(WARP_SIZE)
            return form_of(args[0], wanted, context if lane is None else context._replace(lane=lane))
        if op in COMPARED:
            return Affine(int(self._compare(op, args[0].width, form_of(args[0]), form_of(args[1]), wanted)))
        if op in _PICKS_FIRST:
            a, b = form_of(args[0]), form_of(args[1])
            return a if self._compare(_PICKS_FIRST[op], node.width, a, b, None) else b
        if node.width == args[0].width == 1 and op in _LOGIC:
            return Affine(int(self._logic(node, wanted, lambda arg, wanted: bool(form_of(arg, wanted).constant))))
        return self._operations.apply(op, node, tuple([form_of(arg) for arg in args]))

    def _logic(self, node: Node, wanted: bool | None, holds: Callable[[Node, bool | None], bool]) -> bool:
        """Decide an operation on predicates, and ask of its arguments what would give the wanted answer."""
        if node.op in COPIES:
            return holds(node.args[0], wanted)
        if node.op is Op.NOT:
            return not holds(node.args[0], _opposite(wanted))
        if node.op is Op.XOR:
            second = holds(node.args[1], None)
            return holds(node.args[0], _opposite(wanted) if second else wanted) != second
        # One argument makes an `or` true, or an `and` false. Either may be the one, so both orders are tried.
        one_is_enough = wanted is (node.op is Op.OR)
        parts = node.args[::-1] if one_is_enough and self._condition.toss() else node.args
        return (all if node.op is Op.AND else any)(holds(part, wanted) for part in parts)

    def _compare(self, op: Op, width: int, a: Affine, b: Affine, wanted: bool | None) -> bool:
        difference, is_equality, answer = self._operations.comparison(op, width, a, b)
        decide = self._condition.is_zero if is_equality else self._condition.is_negative
        return decide(_with_pinned_unknowns(difference), wanted if answer else _opposite(wanted)) == answer

    def _last_entry(self, phi: Phi, epoch: int) -> BlockEntry | None:
        """The latest entry into a phi's block, up to an epoch."""
        block = self._control.block_of(phi) if self._control else None
        entries = [] if block is None else self.entries.get(block, [])
        earlier = bisect.bisect_right(entries, epoch, key=lambda entry: entry.epoch)
        return entries[earlier - 1] if earlier else None

    def _leaf(self, node: Node, context: _EvaluationContext) -> Affine:
        leaf, thread = node.op, self.thread
        match leaf:
            case Constant(value):
                return constant_form(value, node.width)
            case Symbol(variable) if variable.name in self._layout.variables:
                rank = thread.rank if thread else 0
                return Affine(self._layout.variables[variable.name].start + (rank << OFFSET_BITS))
            case SpecialRegister("laneid") if thread:
                return Affine(context.lane)
            case SpecialRegister("tid.x") if thread:
                return Affine(thread.warp * WARP_SIZE + context.lane)
            case SpecialRegister("cluster_ctarank") if thread:
                return Affine(thread.rank)
            case SpecialRegister(name) if name.startswith(_SAME_IN_A_CTA):
                return self._input(leaf, node.width)
            case Parameter() | ParameterAddress() | Symbol():
                return self._input(leaf, node.width, self._least_parameter or 0)
            case LoadedValue(PtxSpace.GLOBAL | PtxSpace.CONST) if not thread:
                return self._input(node, node.width)
        # A load or a wait in a loop may give something else on each trip.
        return self._input((node, context.epoch), node.width)

    def _input(self, key: Hashable, width: int, least: int = 0) -> Affine:
        """The unknown for an input. A witness may choose its inputs, so they stay far enough below the sign bit."""
        if self._least_parameter is None or width <= _NARROW_INPUT:
            return self._algebra.anything(key, width)
        return Affine.of(self._algebra.unknown((key, width), 1 << width - 2, least=least))


def _opposite(wanted: bool | None) -> bool | None:
    return None if wanted is None else not wanted


def _with_pinned_unknowns(form: Affine) -> Affine:
    """The form with a constant for each unknown that has only one value left."""
    pinned = [(unknown, factor) for unknown, factor in form.terms if unknown.least == unknown.most]
    if not pinned:
        return form
    constant = form.constant + sum(unknown.least * factor for unknown, factor in pinned)
    return Affine(constant, tuple([term for term in form.terms if term not in pinned]))
