"""The value of a register at an instruction. Straight code is lifted at once, and joins on demand."""

import bisect
import functools
from collections.abc import Callable

from gpudesc.scan.frontends.sass.blocks import Blocks
from gpudesc.scan.frontends.sass.guards import Guards
from gpudesc.scan.frontends.sass.instructions import Instructions
from gpudesc.scan.frontends.sass.operands import Operands
from gpudesc.scan.frontends.sass.pairs import PAIR, Pairs
from gpudesc.scan.frontends.sass.results import results_of
from gpudesc.scan.frontends.sass.values import Values
from gpudesc.scan.frontends.sass.writers import Writers
from gpudesc.scan.ir.control import Branch, ControlFlow
from gpudesc.scan.ir.graph import WORD, Graph
from gpudesc.scan.ir.leaves import CallResult, Leaf, Missing, Unfollowed
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.ir.ssa import Placement

# The longest chain of instructions that is lifted at once. Python's stack has room for no more.
_DEEPEST = 40
# Their guards only tell which lane has its turn.
_ALWAYS_HAPPEN = ("ELECT", "R2UR.BROADCAST")


def _width_of(register: str) -> int:
    return 1 if register.startswith(("P", "UP")) else WORD


class Registers:
    """An `index` is that of an instruction."""

    def __init__(self, code: Instructions, blocks: Blocks, *, hides_relocations: bool) -> None:
        self._code, self._blocks, self._hides_relocations = code, blocks, hides_relocations
        self._graph = Graph()
        self.values = Values(self._graph)
        self._pairs, self._guards = Pairs(self.values, self._joined_pair), Guards(self.values)
        self.writers = Writers(code, blocks)
        self.control = ControlFlow(self._graph, blocks.cfg, self._branch_on)
        self._placements: dict[str, Placement] = {}
        self._join_places: dict[Node, tuple[str, int]] = {}
        self._results: dict[int, dict[str, Node]] = {}
        self._after: dict[tuple[str, int], Node] = {}
        self._at_entry: dict[str, Node] = {}
        self._conditions: dict[int, list[Node]] = {}
        self._depth = 0

    def operands_of_site(self, index: int) -> Operands:
        """For an instruction that is judged, so that no stale value may pass for one of its operands."""
        return self._operands(functools.partial(self._read_at_site, index))

    def conditions(self, index: int) -> list[Node]:
        """Predicates that hold whenever an instruction runs."""
        block = self._blocks.block_of(index)
        if block not in self._conditions:
            self._conditions[block] = self.control.conditions_at(block)
        guard = self._guard(index)
        return [*([] if guard is self.values.true else [guard]), *self._conditions[block]]

    def _operands(self, register: Callable[[str], Node]) -> Operands:
        return Operands(self.values, self._pairs, register, hides_relocations=self._hides_relocations)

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

    def _branch_on(self, source: int, target: int) -> Branch | None:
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
        return Branch(predicate if is_taken else self.values.invert(predicate), wanted=True)

    def _before(self, index: int, register: str, block: int | None = None) -> Node:
        """The register's value just before an instruction, or at the end of a `block`."""
        if block is None:
            block = self._blocks.block_of(index)
        writers = self.writers.of(register)
        earlier = bisect.bisect_left(writers, index)
        if earlier and writers[earlier - 1] >= self._blocks.starts[block]:
            return self._written(register, writers[earlier - 1])
        cfg = self.control.cfg
        if not cfg.is_reachable(block):
            return self._graph.node(Missing.UNREACHABLE, _width_of(register))
        if register not in self._placements:
            self._placements[register] = Placement(
                cfg, set(filter(cfg.is_reachable, map(self._blocks.block_of, writers)))
            )
        placement = self._placements[register]
        if block in placement.phis:
            return placement.phis[block] or self._new_join(register, block)
        above = placement.nearest_above(cfg, block)
        if above is not None:
            return self._leaving(register, above)
        if register not in self._at_entry:
            self._at_entry[register] = self._graph.node(Missing.UNSET_REGISTER, _width_of(register))
        return self._at_entry[register]

    def _leaving(self, register: str, block: int) -> Node:
        return self._before(self._blocks.end_of(block), register, block)

    def _new_join(self, register: str, block: int) -> Node:
        node = self._graph.later(_width_of(register), self._join, register, block)
        self._placements[register].phis[block] = node
        self._join_places[node] = register, block
        return node

    def _arriving(self, register: str, block: int) -> list[Node]:
        return [self._leaving(register, source) for source in self.control.cfg.predecessors[block]]

    def _join(self, register: str, block: int) -> Node:
        return self.control.phi(block, _width_of(register), self._arriving(register, block))

    def _joined_pair(self, low: Node, high: Node) -> Node | None:
        if low not in self._join_places or high not in self._join_places:
            return None
        (first, block), (second, other_block) = self._join_places[low], self._join_places[high]
        return self._graph.later(PAIR, self._join_pairs, first, second, block) if block == other_block else None

    def _join_pairs(self, low: str, high: str, block: int) -> Node:
        wholes = map(self._pairs.whole, self._arriving(low, block), self._arriving(high, block))
        return self.control.phi(block, PAIR, wholes)

    def _written(self, register: str, index: int) -> Node:
        """The register's value just after an instruction that writes it."""
        node = self._after.get((register, index))
        if node is None:
            if self._depth < _DEEPEST:
                node = self._lift(register, index)
            else:
                node = self._graph.later(_width_of(register), self._lift, register, index)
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
            node = self._graph.node(leaf, _width_of(register))
        elif code.guards[index] and opcode not in _ALWAYS_HAPPEN:
            node = self._guards.write(self._guard(index), node, functools.partial(self._old, index, register))
        self._depth -= 1
        return node

    def _old(self, index: int, register: str) -> Node:
        """What a guarded write may leave in place. If any lane runs an R2UR, all see its result."""
        if self._code.opcodes[index].startswith("R2UR") and self._guard(index) is not self.values.false:
            return self._graph.node(Missing.UNSETTLED_GUARD, _width_of(register))
        return self._before(index, register)
