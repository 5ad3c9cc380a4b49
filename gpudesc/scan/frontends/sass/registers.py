"""The SSA values of one SASS function's registers."""

import functools
from collections.abc import Callable

from gpudesc.scan.frontends.sass.blocks import Blocks
from gpudesc.scan.frontends.sass.guards import GuardedWrites
from gpudesc.scan.frontends.sass.instructions import Instructions
from gpudesc.scan.frontends.sass.numbering import ValueNumbering
from gpudesc.scan.frontends.sass.operands import SassOperands
from gpudesc.scan.frontends.sass.operations import results_of
from gpudesc.scan.frontends.sass.pairs import PAIR, RegisterPairs
from gpudesc.scan.frontends.sass.writes import Writers
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.graph import WORD, Graph
from gpudesc.scan.ir.leaves import CallResult, Leaf, Missing, Unfollowed
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.ir.ssa import SsaBuilder

# The longest chain of instructions that is lifted at once. Python's stack has room for no more.
_LONGEST_EAGER_CHAIN = 40
# Writes whose guards only tell which lane has its turn, so that they count as unconditional.
_ALWAYS_HAPPEN = ("ELECT", "R2UR.BROADCAST")


class SassRegisters(SsaBuilder):
    """Lifts the registers of a SASS function. An `index` is that of an instruction.

    A write is lifted as soon as it is read, so that value numbering can see its operation. Phis are lazy.
    """

    def __init__(self, code: Instructions, blocks: Blocks, *, hides_relocations: bool) -> None:
        self.writers = Writers(code, blocks)
        super().__init__(Graph(), blocks, self.writers.of)
        self._code, self._blocks, self._hides_relocations = code, blocks, hides_relocations
        self.values = ValueNumbering(self._graph)
        self._pairs, self._guards = RegisterPairs(self.values, self._phi_of_pair), GuardedWrites(self.values)
        self._phi_places: dict[Node, tuple[str, int]] = {}
        self._results: dict[int, dict[str, Node]] = {}
        self._after: dict[tuple[str, int], Node] = {}
        self._at_entry: dict[str, Node] = {}
        self._conditions: dict[int, list[Node]] = {}
        self._depth = 0

    @functools.cached_property
    def control(self) -> ControlFlow:
        return ControlFlow(self._graph, self._blocks.cfg, self._condition_on)

    def operands_of_site(self, index: int) -> SassOperands:
        """The reader for an instruction that is checked. It never takes a register's stale content for an operand."""
        return self._operands(functools.partial(self._read_at_site, index))

    def conditions(self, index: int) -> list[Node]:
        """Predicates that hold whenever an instruction runs."""
        block = self._blocks.block_of(index)
        if block not in self._conditions:
            self._conditions[block] = self.control.conditions_at(block)
        guard = self._guard(index)
        return [*([] if guard is self.values.true else [guard]), *self._conditions[block]]

    def _operands(self, register: Callable[[str], Node]) -> SassOperands:
        return SassOperands(self.values, self._pairs, register, hides_relocations=self._hides_relocations)

    def _guard(self, index: int) -> Node:
        text = self._code.guards[index]
        return self._operands(functools.partial(self._before, index)).predicate(text) if text else self.values.true

    def _read(self, index: int, register: str) -> Node:
        node = self._before(index, register)
        if self._code.guards[index] and self._guards.is_guarded(node):
            return self._guards.under(node, [self._guard(index)])
        return node

    def _read_at_site(self, index: int, register: str) -> Node:
        node = self._before(index, register)
        if not self._guards.is_guarded(node):
            return node
        conditions = self.conditions(index)
        node = self._guards.under(node, conditions)
        return node if self._guard(index) is self.values.true else self._guards.without_stale(node, conditions)

    def _condition_on(self, source: int, target: int) -> Node | None:
        if not (jump := self._blocks.branch_on(source, target)):
            return None
        index, is_taken = jump
        opcode, operands = self._code.opcodes[index], self._code.operands(index)
        predicate = self._guard(index)
        if opcode in ("BRA", "BRA.U") and len(operands) == 2:
            second = self._operands(functools.partial(self._read, index)).predicate(operands[0])
            predicate = self.values.apply(Op.AND, predicate, second)
        elif opcode not in ("BRA", "BRA.U", "EXIT", "CALL.REL.NOINC") or (opcode == "EXIT" and operands):
            return None
        if predicate in (self.values.true, self.values.false):
            return None
        return predicate if is_taken else self.values.invert(predicate)

    def _width_of(self, register: str) -> int:
        return 1 if register.startswith(("P", "UP")) else WORD

    def _unwritten(self, register: str) -> Node:
        if register not in self._at_entry:
            self._at_entry[register] = self._graph.node(Missing.UNSET_REGISTER, self._width_of(register))
        return self._at_entry[register]

    def _new_phi(self, block: int, register: str) -> Node:
        node = super()._new_phi(block, register)
        self._phi_places[node] = register, block
        return node

    def _phi_of_pair(self, low: Node, high: Node) -> Node | None:
        """One 64-bit phi for two halves, if they are phis of the same block."""
        if low not in self._phi_places or high not in self._phi_places:
            return None
        (first, block), (second, other_block) = self._phi_places[low], self._phi_places[high]
        return self._graph.later(PAIR, self._lift_phi_of_pair, block, first, second) if block == other_block else None

    def _lift_phi_of_pair(self, block: int, low: str, high: str) -> Node:
        sources = self.control.cfg.predecessors[block]
        lows, highs = ([self._leaving(source, half) for source in sources] for half in (low, high))
        return self.control.phi(block, PAIR, map(self._pairs.whole, lows, highs))

    def _written(self, register: str, index: int) -> Node:
        node = self._after.get((register, index))
        if node is None:
            if self._depth < _LONGEST_EAGER_CHAIN:
                node = self._lift(register, index)
            else:
                node = self._graph.later(self._width_of(register), self._lift, register, index)
            self._after[register, index] = node
        return node

    def _lift(self, register: str, index: int) -> Node:
        code, opcode = self._code, self._code.opcodes[index]
        self._depth += 1
        if index not in self._results:
            read = self._operands(functools.partial(self._read, index))
            is_spill = opcode.startswith("LDL") and self.writers.is_spill(index)
            self._results[index] = results_of(opcode, code.operands(index), read, is_spill=is_spill)
        node = self._results[index].get(register)
        if node is None:
            leaf: Leaf = CallResult() if opcode.startswith("CALL") else Unfollowed(opcode)
            node = self._graph.node(leaf, self._width_of(register))
        elif code.guards[index] and opcode not in _ALWAYS_HAPPEN:
            node = self._guards.write(self._guard(index), node, functools.partial(self._old, index, register))
        self._depth -= 1
        return node

    def _old(self, index: int, register: str) -> Node:
        """The value that stays if a guarded write does not run. If any lane runs an R2UR, all see its result."""
        if self._code.opcodes[index].startswith("R2UR") and self._guard(index) is not self.values.false:
            return self._graph.node(Missing.UNSETTLED_GUARD, self._width_of(register))
        return self._before(index, register)
