"""The entry point to the analyses: everything that the rules ask about the values of a function."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from gpudesc.bits.field import ones
from gpudesc.bits.known import KnownBits
from gpudesc.geometry.storage import CHUNK
from gpudesc.intrinsics.model.roles import OperandRole
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import Frame, Function
from gpudesc.scan.ir.sites import Site
from gpudesc.scan.values.affine.forms import Cause
from gpudesc.scan.values.affine.solver import AffineSolver
from gpudesc.scan.values.bits.assumptions import NoCarrySolver, Stepped
from gpudesc.scan.values.bits.fields import matrix_fields
from gpudesc.scan.values.bits.reasons import ReasonSolver
from gpudesc.scan.values.bits.solver import KnownBitsSolver
from gpudesc.scan.values.bits.value_sets import ALWAYS, NOTHING_KNOWN, PLACEHOLDER, ValueSet, collect, given, single
from gpudesc.swizzles import LINE
from gpudesc.targets import Target

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.search import Witnesses

_FOLLOWED_FORMATS = frozenset(("smem", "wgmma", "tmem"))
# The bits of a start address that lie within the longest period of a swizzle. Slices differ in few of them.
_WITHIN_PERIOD = 0x3F


class Facts:
    """The analyses of one function. Nothing is lifted or solved until it is asked for."""

    def __init__(self, target: Target | None, function: Function) -> None:
        self.target, self.function = target, function
        self.forget_bits()

    def forget_bits(self) -> None:
        """Free the known bits of all nodes. Any that are asked for again are solved again."""
        self._sound, self._no_carry = KnownBitsSolver(self.target), NoCarrySolver(self.target)
        self._reasons = ReasonSolver(self._sound)

    @functools.cached_property
    def frame(self) -> Frame:
        return self.function.frame()

    @functools.cached_property
    def layout(self) -> SharedLayout:
        shared = list(self.frame.shared)
        # MLIR declares dynamic shared memory as one static byte, which the kernel then runs past.
        if [variable.size for variable in shared] == [1]:
            shared = [attrs.evolve(shared[0], size=None, is_dynamic=True)]
        return SharedLayout(shared, is_exact=self.frame.is_in_order)

    @functools.cached_property
    def affine(self) -> AffineSolver:
        return AffineSolver(self.layout)

    @functools.cached_property
    def witnesses(self) -> "Witnesses":
        # Only a finding needs a witness, and most scans have none.
        from gpudesc.scan.values.witness.search import Witnesses

        return Witnesses(self.layout, self.function.control_flow())

    def witnessed(self, site: Site, node: Node, values: ValueSet) -> ValueSet:
        """Those of an operand's values for which a witness is found."""
        unseen = {known for known, _ in values}
        for visit in self.witnesses.visits(site):
            value = visit.value(node)
            unseen = {known for known in unseen if value & known.mask != known.value}
            if not unseen:
                break
        return tuple(pair for pair in values if pair[0] not in unseen)

    def bounded(self, node: Node, values: ValueSet, *, is_matrix: bool) -> ValueSet:
        """Those of a descriptor's values that its affine form allows, with the further bits that the form shows.

        The start address of a matrix descriptor is left as it is, because it depends on where the variables are placed.
        """
        bound = self.affine.algebra.known_bits(self.affine.solve(node), node.width)
        mask = bound.mask & ~matrix_fields(self.target).start_address if is_matrix else bound.mask
        allowed = [(known, choices) for known, choices in values if not (known.value ^ bound.value) & known.mask & mask]
        return collect((known.replace(mask, bound.value & mask), choices) for known, choices in allowed) or values

    def plain_values(self, node: Node, role: OperandRole) -> ValueSet | None:
        """A shortcut for `values`: an address's or a descriptor's known bits, taken from its affine form.

        It gives None unless that form tells the judge as much. The rules between instructions need the form anyway,
        and the known-bits analysis is slow on a pipeline's stage counter.
        """
        if role.checked or (role.holds and not _FOLLOWED_FORMATS.issuperset(role.holds)):
            return None
        form = self.affine.solve(node)
        # A tensor copy wants more of a source or a destination than its role says.
        if not role.holds and form.residue(LINE if role.aligned == CHUNK else role.aligned) == 0:
            return NOTHING_KNOWN
        low_word = form.modulo(WORD).terms
        if any(unknown.origin and factor == 1 for unknown, factor in low_word) and len(role.holds) < 2:
            return NOTHING_KNOWN if role.holds in ((), ("tmem",)) else None
        if not (role.holds and form.has(Cause.STAGE) and self.layout.is_exact):
            return None
        known, start = self.affine.algebra.known_bits(form, node.width), matrix_fields(self.target).start_address
        if node.width < 2 * WORD or not known.covers(ones(node.width) & ~start):
            return None
        mask = known.mask & (~start | _WITHIN_PERIOD)
        return single(KnownBits(known.value & mask, mask), ALWAYS)

    def values(self, node: Node) -> ValueSet:
        """Every value that the node can take, as known bits with their choices and marks."""
        return self._sound.solve(node) or NOTHING_KNOWN

    def assume_no_carry(self, descriptor: Node, stepped: Stepped) -> None:
        """Let `assumed_values` assume that no add which leads to this descriptor carries out of these fields.

        Call this for all the operands of an instruction before asking for any, because they may share adds.
        """
        self._no_carry.assume(descriptor, stepped)

    def assumed_values(self, node: Node) -> ValueSet:
        """Like `values`, under what `assume_no_carry` has assumed."""
        return self._no_carry.solve(node) or NOTHING_KNOWN

    def why_unknown(self, node: Node) -> str:
        """The cause of a node's unknown bits, in words for a report."""
        return self._reasons.why_unknown(node)


def reaching(values: ValueSet, conditions: Sequence[Node]) -> ValueSet:
    """The values that can reach an instruction which runs under these conditions. A 0 is marked as a placeholder."""
    possible = [pair for pair in values if given((pair,), conditions)] or values
    found = []
    for known, choices in possible:
        is_zero = known.covers(ones(WORD)) and not known.value
        found.append((known, choices | {PLACEHOLDER} if is_zero else choices))
    return tuple(found)
