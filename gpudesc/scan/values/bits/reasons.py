"""Explains why a node has unknown bits, by tracing them back to a leaf or a loop."""

from collections.abc import Sequence

from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.leaves import (
    CallResult,
    Leaf,
    LoadedValue,
    Missing,
    Parameter,
    ParameterAddress,
    SpecialRegister,
    Symbol,
    Unfollowed,
)
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.values.bits.solver import KnownBitsSolver
from gpudesc.scan.values.solver import SparseSolver

_IN_A_LOOP = "it changes in a loop"
_TOO_MANY = "it takes too many values to follow"
_LONGEST_OPCODE = 40
_BY_KIND = {
    Symbol: "it is an address, which is fixed only at link time",
    Parameter: "it is a parameter",
    ParameterAddress: "it is the address of a parameter",
    LoadedValue: "it is loaded from memory",
    CallResult: "it is the result of a call",
    SpecialRegister: "it comes from a special register",
}
_MISSING = {
    Missing.UNSET_REGISTER: "a register is not set on every path",
    Missing.UNDEFINED: "it is undefined",
    Missing.UNREACHABLE: "the code cannot be reached",
    Missing.UNREADABLE_OPERAND: "its operand is not understood",
    Missing.UNREADABLE_ASSEMBLY: "it comes from inline assembly that cannot be read",
    Missing.AGGREGATE_MEMBER: "it is part of an aggregate",
    Missing.UNLINKED: "the linker may have yet to fill it in",
    Missing.UNSETTLED_GUARD: "it is written under a guard that may not hold",
}


def _reason_of(leaf: Leaf) -> str:
    if isinstance(leaf, Unfollowed):
        return f"it comes from {leaf.opcode[:_LONGEST_OPCODE]}, which is not followed"
    if isinstance(leaf, Missing):
        return _MISSING[leaf]
    return _BY_KIND.get(type(leaf), "")


def _sources_of_bits(node: Node) -> tuple[Node, ...]:
    """The inputs that can make bits unknown. An unknown predicate or lane only adds another possible value."""
    if node.op is Op.SELECT:
        return node.args[1:]
    return node.args[:1] if node.op is Op.SHUFFLE else node.args


class ReasonSolver(SparseSolver[str]):
    """Hands each leaf's reason on to the nodes that it leaves with unknown bits. Other nodes get an empty one."""

    def __init__(self, known_bits: KnownBitsSolver) -> None:
        super().__init__()
        self._known_bits = known_bits

    def why_unknown(self, node: Node) -> str:
        self._known_bits.solve(node)
        return self.solve(node) or _TOO_MANY

    def compute(self, node: Node, looping: bool) -> str:
        if not self._has_unknown_bits(node):
            return ""
        if isinstance(node.op, Leaf):
            return _reason_of(node.op)
        culprit = self._least_known_input([node])
        return self[culprit] if culprit else ""

    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        culprit = self._least_known_input(cycle)
        # If that input has known bits in its high word, it is the loop that loses them.
        reason = self[culprit] if culprit and not self._first_value(culprit).mask >> WORD else _IN_A_LOOP
        for node in cycle:
            self[node] = reason if self._has_unknown_bits(node) else ""

    def _least_known_input(self, nodes: Sequence[Node]) -> Node | None:
        """Among the inputs that have a reason, the one with the most unknown bits."""
        inputs = [arg for node in nodes for arg in _sources_of_bits(node) if self.is_solved(arg) and self[arg]]
        return max(inputs, key=self._unknown_count, default=None)

    def _has_unknown_bits(self, node: Node) -> bool:
        return any(known.mask.bit_count() < node.width for known, _ in self._known_bits[node])

    def _first_value(self, node: Node) -> KnownBits:
        known, _ = self._known_bits[node][0]
        return known

    def _unknown_count(self, node: Node) -> int:
        return node.width - self._first_value(node).mask.bit_count()
