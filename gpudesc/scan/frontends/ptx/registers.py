"""The SSA values of one PTX function's registers, and the sites that read them."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from gpudesc.ptx.body import Body
from gpudesc.scan.frontends.ptx.operations import LOADS, lift_load, lift_operation, result_width
from gpudesc.scan.ir.cfg import Cfg
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.graph import Graph
from gpudesc.scan.ir.leaves import Missing, SpecialRegister, Unfollowed
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.ir.sites import Site, is_of_interest, lift_instruction
from gpudesc.scan.ir.ssa import SsaBuilder
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate

_OPERAND = re.compile(r"(!?)\s*+([a-zA-Z_$%][\w$.]*+)\s*+([-+].*)?", re.S)
# The special registers that addresses are made of and whose names have no dot. Any name with a dot is special too.
_SPECIAL_REGISTERS = ("%laneid", "%cluster_ctarank")
# The width given to a register that is never written.
_ANY_WIDTH = 64
# How many steps of a function's budget each input of a phi costs.
_EFFORT_OF_PHI_INPUT = 20

# Gives the node for a name that the function has not written: an input of inline assembly, a symbol or nothing.
Outside = Callable[[str], Node | None]


class PtxRegisters(SsaBuilder):
    """Lifts the registers of a PTX function, or of one piece of inline assembly.

    An `index` is that of a statement in the `Body`. A `register` is a name made unique by `Body.register`.
    """

    def __init__(self, graph: Graph, body: Body, outside: Outside, parameters: Mapping[str, int]) -> None:
        super().__init__(graph, body, body.writers)
        self._body, self._outside, self._parameters = body, outside, parameters
        self.results: list[Node | None] = [None] * len(body.opcodes)
        self._further_results: dict[tuple[int, str], Node] = {}
        # Every unlifted result holds this, and a bound method is a new object each time.
        self._result_lifter = self._lift_result

    @functools.cached_property
    def control(self) -> ControlFlow:
        return ControlFlow(self._graph, Cfg(self._body.successors()), self._condition_on)

    def sites(
        self,
        sources_of: Callable[[int], Sequence[str]],
        line: int | None = None,
        around: Callable[[], list[Node]] = list,
    ) -> Iterator[Site]:
        """The function's sites. Inline assembly has the `line` of its call, and the conditions `around` that."""
        body = self._body
        wanted = set(filter(is_of_interest, set(body.opcodes)))
        conditions_at = self._conditions  # Every site holds this, and a bound method is a new object each time.
        for index, opcode in enumerate(body.opcodes):
            if opcode in wanted:
                sources = sources_of(index)
                yield Site(
                    line=line or body.lines[index],
                    source=sources[0] if sources else None,
                    inlined_at=tuple(sources[1:]),
                    opcode=opcode,
                    lifted=lift_instruction(
                        opcode, split_list(body.operands[index]), functools.partial(self.operand, index)
                    ),
                    conditions=functools.partial(conditions_at, index, around),
                    block=body.block_of(index),
                    accumulator=body.first_written(index) if opcode.startswith("wgmma.mma") else None,
                )

    def stores(self, lines: range | None = None) -> Iterator[tuple[int, Node]]:
        """The line and the address of each store by a thread to shared memory."""
        body = self._body
        for index, opcode in enumerate(body.opcodes):
            is_store = opcode.startswith(("st.", "stmatrix.", "cp.async.c")) and ".shared" in opcode
            if is_store and (lines is None or body.lines[index] in lines):
                address = body.operands[index].partition("]")[0].partition("[")[2]
                yield body.lines[index], self.operand(index, address.strip(), 32)

    def operand(self, index: int, text: str, width: int) -> Node:
        """The node for the text of an operand at a statement."""
        graph = self._graph
        if (number := evaluate(text)) is not None:
            return graph.constant(bool(number) if width == 1 else number, width)
        match = _OPERAND.fullmatch(text)
        if not match:
            return graph.node(Missing.UNREADABLE_OPERAND, width)
        negated, name, added = match.groups()
        offset = evaluate(added) if added else 0
        if offset is None or "." in name or name in _SPECIAL_REGISTERS:
            return graph.node(SpecialRegister(name[1:]) if name[0] == "%" else Missing.UNREADABLE_OPERAND, width)
        node = graph.fit(self._before(index, self._body.register(name, index)), width)
        if offset:
            node = graph.offset(node, offset)
        return graph.negate(node) if negated and width == 1 else node

    def at_end(self, name: str, width: int) -> Node:
        """The node for a register after the last statement, as an output of inline assembly has it."""
        return self.operand(len(self._body.opcodes), name, width)

    def _guard(self, index: int) -> Node:
        return self.operand(index, self._body.guards[index], 1)

    def _conditions(self, index: int, around: Callable[[], list[Node]]) -> list[Node]:
        guard = [self._guard(index)] if index in self._body.guards else []
        return [*guard, *self.control.conditions_at(self._body.block_of(index)), *around()]

    def _condition_on(self, source: int, target: int) -> Node | None:
        if jump := self._body.branch_on(source, target):
            index, wanted = jump
            return self._graph.condition(self._guard(index), wanted)
        if indexed := self._body.case_on(source, target):
            index, case = indexed
            chooser = self.operand(index, self._body.operands[index].partition(",")[0].strip(), 32)
            return self._graph.equals(chooser, case)
        return None

    def _unwritten(self, register: str) -> Node:
        return self._outside(register) or self._graph.node(Missing.UNSET_REGISTER, _ANY_WIDTH)

    def _lift_phi(self, block: int, register: str, width: int) -> Node:
        # Unlike machine code, PTX may have any number of registers, and so of phis.
        self.control.cfg.spend(_EFFORT_OF_PHI_INPUT * len(self.control.cfg.predecessors[block]))
        return super()._lift_phi(block, register, width)

    def _width_of(self, register: str) -> int:
        first = self._body.writers(register)[0]
        return self._result_width(first, self._body.position_of(register, first))

    def _result_width(self, index: int, position: int) -> int:
        return result_width(self._body.opcodes[index], self._body.operands[index], position)

    def _written(self, register: str, index: int) -> Node:
        position = self._body.position_of(register, index)
        node = self._further_results.get((index, register)) if position else self.results[index]
        if node is None:
            width = self._result_width(index, position)
            node = self._graph.later(width, self._result_lifter, register, index, position, width)
            if position:
                self._further_results[index, register] = node
            else:
                self.results[index] = node
        return node

    def _lift_result(self, register: str, index: int, position: int, width: int) -> Node:
        graph, body = self._graph, self._body
        opcode, operands = body.opcodes[index], split_list(body.operands[index])
        read = functools.partial(self.operand, index)
        if opcode.startswith(LOADS):
            node = lift_load(graph, body, self._parameters, index, position, read)
        else:
            node = lift_operation(graph, opcode, operands, position, read) or graph.node(Unfollowed(opcode), width)
        node = graph.fit(node, width)
        if index not in body.guards:
            return node
        previous = self._before(index, register)
        return graph.node(Op.SELECT, width, self._guard(index), node, graph.fit(previous, width))
