"""Why bits of a node are unknown: the leaf that they come from, or a loop."""

from collections.abc import Callable

from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.leaves import (
    CallResult,
    Leaf,
    Load,
    Missing,
    Parameter,
    ParameterAddress,
    SpecialRegister,
    Symbol,
    Unfollowed,
)
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.values.bits.solver import is_cyclic
from gpudesc.scan.values.bits.value_sets import ValueSet

_IN_A_LOOP = "it changes in a loop"
_TOO_MANY = "it takes too many values to follow"
_LONGEST_OPCODE = 40
_BY_KIND = {
    Symbol: "it is an address, which is fixed only at link time",
    Parameter: "it is a parameter",
    ParameterAddress: "it is the address of a parameter",
    Load: "it is loaded from memory",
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


def _reason_of(leaf: Leaf) -> str | None:
    if isinstance(leaf, Unfollowed):
        return f"it comes from {leaf.opcode[:_LONGEST_OPCODE]}, which is not followed"
    if isinstance(leaf, Missing):
        return _MISSING[leaf]
    return _BY_KIND.get(type(leaf))


def _sources_of_bits(node: Node) -> tuple[Node, ...]:
    """An unknown predicate or lane adds a value, but no unknown bits."""
    if node.op is Op.SELECT:
        return node.args[1:]
    return node.args[:1] if node.op is Op.SHUFFLE else node.args


class Reasons:
    """Follows a solver of known bits, whose results `values_of` gives."""

    def __init__(self, values_of: Callable[[Node], ValueSet]) -> None:
        self._values_of = values_of
        self._reasons: list[str | None] = []  # By the number of a node.

    def of(self, node: Node) -> str:
        return self._noted(node) or _TOO_MANY

    def note(self, component: list[Node]) -> None:
        """Find the reason for a component that has just been solved."""
        first = component[0].op
        reason = _reason_of(first) if isinstance(first, Leaf) else self._inherited(component)
        if reason is None:
            return
        for node in component:
            for known, _ in self._values_of(node):
                if known.mask.bit_count() < node.width:
                    self._reasons += [None] * (node.number + 1 - len(self._reasons))
                    self._reasons[node.number] = reason
                    break

    def _noted(self, node: Node) -> str | None:
        return self._reasons[node.number] if node.number < len(self._reasons) else None

    def _inherited(self, component: list[Node]) -> str | None:
        """The reason of the input that is least known, unless it is the loop that loses the bits."""
        suspects = []
        for node in component:
            for arg in _sources_of_bits(node):
                if self._noted(arg):
                    suspects.append(arg)
        if not suspects:
            return _IN_A_LOOP if is_cyclic(component) else None
        worst = max(suspects, key=self._unknown_count) if len(suspects) > 1 else suspects[0]
        if is_cyclic(component) and self._first_value(worst).mask >> WORD:
            return _IN_A_LOOP
        return self._noted(worst)

    def _first_value(self, node: Node) -> KnownBits:
        known, _ = self._values_of(node)[0]
        return known

    def _unknown_count(self, node: Node) -> int:
        return node.width - self._first_value(node).mask.bit_count()
