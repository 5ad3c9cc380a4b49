"""The affine analysis of a function: the forms of leaves and phis, and of induction variables and rings in loops."""

from collections.abc import Sequence

from gpudesc.bits.arithmetic import ones
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.ir.leaves import Constant, Leaf, SpecialRegister, Symbol
from gpudesc.scan.ir.nodes import LoopPhi, MergePhi, Node, Phi
from gpudesc.scan.ir.ops import COPIES, Op
from gpudesc.scan.values.affine.algebra import Algebra
from gpudesc.scan.values.affine.covering import Spread, covering
from gpudesc.scan.values.affine.forms import FEW, RINGS, Affine, Cause
from gpudesc.scan.values.affine.operations import WARP_SIZE, WARPS_IN_CTA, AffineOperations, constant_form
from gpudesc.scan.values.bits.trips import trip_count
from gpudesc.scan.values.solver import SparseSolver

# No loop is assumed to make more trips. Otherwise any multiple of a counter might wrap, and no `i % n` could be
# followed.
_LONGEST_LOOP = 1 << 23

_LARGEST_CLUSTER = 16
# A ring gains one stage in each round of the solver. A cycle with more nodes cannot afford that, and is no ring.
_RING_ROUNDS, _LARGEST_RING = FEW + 2, 400
_ROUNDS_TO_SETTLE = 12
_DEEPEST_CONDITION = 8
_SMALL_STEPS = range(65)
_COUNTER_OPS = COPIES | {Op.ADD, Op.SUBTRACT}
# The result for a node in a cycle that no value has reached yet. It is compared by identity.
_UNREACHED = Affine(0)


class AffineSolver(SparseSolver[Affine]):
    """Gives each node of one function an affine form, whose low bits are the node's value."""

    def __init__(self, layout: SharedLayout) -> None:
        super().__init__()
        self.algebra, self._layout = Algebra(), layout
        self._operations = AffineOperations(self.algebra)
        self.rank = self.algebra.unknown("rank", _LARGEST_CLUSTER - 1, Cause.RANK)
        self._trips: dict[LoopPhi, Affine] = {}

    def compute(self, node: Node, looping: bool) -> Affine:
        op = node.op
        if isinstance(op, Op):
            args = tuple([self[arg] for arg in node.args])
            if looping and any(arg is _UNREACHED for arg in args):
                return _UNREACHED
            return self._operations.apply(op, node, args)
        if not isinstance(op, Phi):
            return self._leaf(node)
        forms = self._arriving(node)
        if not forms:
            return _UNREACHED if looping else self.algebra.anything(node, node.width)
        if isinstance(op, MergePhi):
            return covering(self.algebra, forms, node.width, op)
        # An argument may come from the previous trip, so only the terms that all of them share are kept.
        form = covering(self.algebra, forms, node.width, op if isinstance(op, LoopPhi) else node)
        return form if isinstance(op, LoopPhi) else self._operations.from_other_lane(form, node)

    def _leaf(self, node: Node) -> Affine:
        leaf, algebra = node.op, self.algebra
        if isinstance(leaf, Constant):
            return constant_form(leaf.value, node.width)
        if isinstance(leaf, Symbol) and leaf.variable.name in self._layout.variables:
            return Affine.of(self.rank, 1 << OFFSET_BITS).offset(self._layout.variables[leaf.variable.name].start)
        if not isinstance(leaf, SpecialRegister):
            unknown = algebra.unknown(node, ones(node.width))
            unknown.origin = node
            return Affine.of(unknown)
        lane = Affine.of(self._operations.lane)
        match leaf.name:
            case "laneid":
                return lane
            case "tid.x":
                return lane.plus(Affine.of(algebra.unknown("warp", WARPS_IN_CTA - 1, Cause.WARP), WARP_SIZE))
            case "cluster_ctarank":
                return Affine.of(self.rank)
            case name if name.startswith("cluster_ctaid."):
                return Affine.of(algebra.unknown(name, _LARGEST_CLUSTER - 1, Cause.RANK))
            case name if name.startswith(("ctaid.", "clusterid.", "tid.")):
                return algebra.anything(name, node.width)
        return algebra.anything(node, node.width)

    def _arriving(self, node: Node) -> list[Affine]:
        """The forms that the edges into a phi bring, each restricted by the conditions of its edge."""
        phi, forms = node.op, []
        # Lifting a branch condition is costly, so it is done only where that can pick an offset or bound a ring.
        first = self[node.args[0]]
        picks_offset = any(self[arg].terms == first.terms and self[arg] != first for arg in node.args)
        for edge, arg in enumerate(node.args):
            form = self[arg]
            if form is _UNREACHED:
                continue
            if isinstance(phi, MergePhi) and (picks_offset or form.has(*RINGS)):
                forms += self._under(form, phi.conditions(edge))
            elif isinstance(phi, LoopPhi) and edge == len(node.args) - 1 and form.has(*RINGS):
                forms += self._under(form, phi.conditions())
            else:
                forms.append(form)
        return forms

    def _under(self, form: Affine, conditions: Sequence[Node]) -> list[Affine]:
        """What is left of a form while some predicates hold.

        That is nothing if they cannot hold, a form for each remaining stage or trip if they rule out some, and
        otherwise the form itself.
        """
        truths = [truth for condition in conditions if (truth := self._peek(condition, _DEEPEST_CONDITION))]
        if any(truth.residue(2) == 0 for truth in truths):
            return []
        for unknown, _ in form.terms:
            root = unknown.root
            if not root.has_few_values:
                continue
            values = range(root.most + 1)
            kept = [value for value in values if all(truth.at(root, value).residue(2) != 0 for truth in truths)]
            if len(kept) < len(values):
                return [form.at(root, value) for value in kept]
        return [form]

    def _peek(self, node: Node, depth: int) -> Affine | None:
        """A node's form, without storing it, since it may depend on the cycle that is being solved."""
        if self.is_solved(node):
            return None if self[node] is _UNREACHED else self[node]
        node.define()
        if isinstance(node.op, Leaf):
            return self._leaf(node)
        if not (isinstance(node.op, Op) and depth):
            return None
        args = [form for arg in node.args if (form := self._peek(arg, depth - 1))]
        return self._operations.apply(node.op, node, tuple(args)) if len(args) == len(node.args) else None

    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        """Solve a cycle as an induction variable, else as a ring, else by widening to its constant low bits."""
        only_steps = all(node.op in _COUNTER_OPS or isinstance(node.op, LoopPhi) for node in cycle)
        if only_steps and self._solve_counter(cycle):
            return
        for node in cycle:
            self[node] = _UNREACHED
        ring_rounds = 0 if only_steps or len(cycle) > _LARGEST_RING else _RING_ROUNDS
        unbounded: set[Node] = set()
        counts_up = self._counts_up(cycle)
        for round_number in range(ring_rounds + _ROUNDS_TO_SETTLE):
            if round_number == ring_rounds:
                unbounded.update(cycle)
            changed = False
            for node in cycle:
                new = (
                    self._loop_phi(node, unbounded, counts_up)
                    if isinstance(node.op, LoopPhi)
                    else self.compute(node, True)
                )
                if new != self[node] or (new is _UNREACHED) != (self[node] is _UNREACHED):
                    self[node], changed = new, True
            if not changed and all(self[node] is not _UNREACHED for node in cycle):
                return
        for node in cycle:
            self[node] = self.algebra.anything(node, node.width)

    def _counts_up(self, cycle: Sequence[Node]) -> bool:
        """Whether a cycle only adds small numbers to a small start, as a counter that spans several loops does."""
        inside = set(cycle)
        for node in cycle:
            if not (node.op is Op.ADD or isinstance(node.op, LoopPhi | MergePhi)):
                return False
            given = [self[arg].value for arg in node.args if arg not in inside]
            if any(value not in _SMALL_STEPS for value in given) or (node.op is Op.ADD and not given):
                return False
        return True

    def _solve_counter(self, cycle: Sequence[Node]) -> bool:
        """Solve an induction variable as start + step x trip. Returns False if the cycle is not one."""
        phis = [node for node in cycle if isinstance(node.op, LoopPhi)]
        phi = phis[0] if len(phis) == 1 else None
        if not (phi and isinstance(phi.op, LoopPhi)) or len(phi.args) != 2 or phi.args[0] in cycle:
            return False

        def after_one_trip(form: Affine) -> Affine:
            self[phi] = form
            for node in cycle:
                if node is not phi:
                    self[node] = self.compute(node, False)
            return self[phi.args[1]]

        before = self.algebra.anything(phi, phi.width)
        step = after_one_trip(before).minus(before).modulo(phi.width).value
        if step is None:
            return False
        steps = self._trip_number(phi.op).times(constant_form(step, phi.width).constant)
        after_one_trip(self.algebra.sum(self[phi.args[0]], steps))
        return True

    def _trip_number(self, loop: LoopPhi) -> Affine:
        if loop not in self._trips:
            trips = trip_count(loop, FEW) or _LONGEST_LOOP
            self._trips[loop] = self.algebra.between(loop, 0, trips - 1, 1, Cause.TRIP)
        return self._trips[loop]

    def _loop_phi(self, node: Node, unbounded: set[Node], counts_up: bool) -> Affine:
        """The form of a phi at a loop header. Once it has too many values for a ring, it is widened for good."""
        forms = self._arriving(node)
        if not forms:
            return _UNREACHED
        spread = Spread.of([each for form in forms for each in _first_stages(form)])
        if spread.count_of_values > FEW:
            unbounded.add(node)
        if node in unbounded and counts_up and spread.step and spread.least == 0:
            return spread.shared.plus(self.algebra.between(node, 0, _LONGEST_LOOP, spread.step, Cause.TRIP))
        if node in unbounded:
            # If a wholly unknown value may arrive, the step is no distance between stages.
            arriving = (unknown for rest in spread.rests for unknown, _ in rest.terms)
            is_anything = any(each.cause is Cause.OTHER and each.most >= ones(node.width) for each in arriving)
            return spread.unbounded(self.algebra, node, node.width, Cause.OTHER if is_anything else Cause.TRIP)
        starts_loose = any(unknown.cause is not Cause.STAGE for unknown, _ in spread.rests[0].terms)
        return spread.bounded(self.algebra, node, Cause.LOOSE_STAGE if starts_loose else Cause.STAGE)


def _first_stages(form: Affine) -> list[Affine]:
    """The form as one constant for each value, if it is a small number that a branch has chosen.

    A ring may begin at such a stage. As an unknown of its own, the choice would hide that the ring wraps.
    """
    least, most = form.bounds()
    if len(form.terms) != 1 or not form.has(Cause.CHOICE) or least < 0 or most >= FEW:
        return [form]
    return [Affine(value) for value in range(least, most + 1, form.step)]
