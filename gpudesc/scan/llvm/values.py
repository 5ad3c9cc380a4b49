"""The SSA values of one LLVM function, parsed only when the analysis asks for them."""

import functools
import re
from array import array
from collections.abc import Callable, Iterable, Iterator

from gpudesc.findings import InputError
from gpudesc.scan.ir import nodes as graph
from gpudesc.scan.ir.flow import Flow
from gpudesc.scan.ir.nodes import Join, Loop, Node
from gpudesc.scan.ir.program import Site, is_of_interest
from gpudesc.scan.ir.texts import Texts
from gpudesc.scan.llvm.operations import constant_expression, lower, lower_call, width_of
from gpudesc.scan.ptx.body import Body
from gpudesc.scan.ptx.registers import Registers
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.llvm import NAME, CallSyntax, Typed, find_call, integer, typed
from gpudesc.syntax.ptx import statements

_LABEL = re.compile(rf"({NAME}):\s*+")
_RESULT = re.compile(rf"(%{NAME})\s*+=\s*+")
_TARGETS = re.compile(rf"\blabel\s++%({NAME})")
_INTERESTING = re.compile(r"tcgen05\.|wgmma\.mma_async|async\.bulk\.")
_CALL = re.compile(r"(?:\w*tail\s+)?(?:call|invoke)\b")
_ENDS_BLOCK = ("br ", "switch ", "ret", "unreachable", "indirectbr ", "invoke ", "callbr ")
_PREFIX = "@llvm.nvvm."


@functools.lru_cache(maxsize=256)
def _assembly(template: str) -> Body:
    body = Body()
    for statement in statements(template, fragment=True):
        body.add(statement)
    return body


class Values:
    def __init__(self, alignments: dict[str, int]) -> None:
        self._alignments = alignments
        self._texts = Texts()
        self._lines, self._blocks = array("I"), array("I")
        self._defined: dict[str, int] = {}
        self._nodes: list[Node | None] = []
        self._inlined: dict[int, Registers] = {}
        self._labels: dict[str, int] = {}
        self._jumps: list[list[str]] = [[]]
        self._conditions: dict[int, str] = {}
        self._loops: dict[int, Loop] = {}
        self._parameters: dict[str, Node] = {}
        self._members_seen = 0
        self._build = self._instruction

    def add(self, number: int, line: str) -> None:
        if label := _LABEL.match(line):
            if self._texts:
                self._jumps.append([])
            self._labels[label[1].strip('"')], line = len(self._jumps) - 1, line[label.end() :]
        if result := _RESULT.match(line):
            self._defined[result[1]], line = len(self._texts), line[result.end() :]
        if line.startswith(_ENDS_BLOCK):
            self._jumps[-1] += _TARGETS.findall(line)
            if condition := re.match(rf"br\s+i1\s+(%{NAME})", line):
                self._conditions[len(self._jumps) - 1] = condition[1]
        if line:
            self._texts.append(line)
            self._nodes.append(None)
            self._lines.append(number)
            self._blocks.append(len(self._jumps) - 1)

    @functools.cached_property
    def _flow(self) -> Flow | None:
        """None if a branch leads to a block without a label."""
        try:
            return Flow([[self._labels[name.strip('"')] for name in names] for names in self._jumps])
        except KeyError:
            return None

    def sites(self, source_of: Callable[[str], str | None]) -> Iterator[Site]:
        for index in range(len(self._texts)):
            text = self._texts[index]
            if not (_INTERESTING.search(text) and _CALL.match(text) and (call := find_call(text))):
                continue
            line, source = self._lines[index], source_of(call.after)
            around = functools.partial(self._conditions_at, self._blocks[index])
            if not call.callee:
                yield from self._registers(index, call).sites(functools.partial(_same, source), line, around)
            elif call.callee.startswith(_PREFIX) and is_of_interest(call.callee.removeprefix(_PREFIX)):
                types, operands = ([pair[side] for pair in call.arguments] for side in (0, 1))
                yield Site(line, source, call.callee[1:], operands, self._argument, around, types)

    def _argument(self, text: str, width: int) -> Node:
        return self.value(Typed(f"i{width}", text))

    def value(self, operand: Typed) -> Node:
        width, text = width_of(operand.type), operand.value
        if text.startswith("%"):
            if (index := self._defined.get(text, len(self._nodes))) >= len(self._nodes):
                return graph.fit(self._parameters.setdefault(text, graph.unknown("it is a parameter", width)), width)
            node = self._nodes[index] = self._nodes[index] or Node.later(width, self._build, index, width)
            return graph.fit(node, width)
        if text.startswith("@"):
            return graph.unknown(
                "it is an address, which is fixed only at link time", width, self._alignments.get(text, 1)
            )
        # A float's hex digits are those of a double, whatever its type.
        if (number := integer(text)) is not None and not (number and operand.type in ("half", "bfloat", "float")):
            return graph.constant(number, width)
        return Node.later(width, constant_expression, operand, self.value)

    def _registers(self, index: int, call: CallSyntax) -> Registers:
        """Inline assembly as a small function whose `$N` are this call's operands."""
        if index not in self._inlined:
            template, inputs, results = call.assembly()

            def outside(name: str) -> Node | None:
                return self.value(inputs[name]) if name in inputs else None

            registers = Registers(_assembly(template), outside)
            if not results:
                return registers
            self._inlined[index] = registers
        return self._inlined[index]

    def _instruction(self, index: int, width: int, member: int | None = None) -> Node:
        """The node for an instruction's result, or for one member of a result that is a struct."""
        text = self._texts[index]
        try:
            if _CALL.match(text) and (call := find_call(text)):
                if not call.callee:
                    return self._registers(index, call).at_end(f"${member or 0}", width)
                return lower_call(call, width, member, self.value)
        except InputError:
            return graph.unknown("it comes from inline assembly that cannot be read", width)
        opcode, _, rest = text.partition(" ")
        parts = [part for part in split_list(rest, angles=True) if not part.startswith("!")]
        if opcode in ("extractvalue", "insertvalue"):
            return self._member(opcode, parts, width, member)
        if member is not None or not parts:
            return graph.unknown(f"it comes from {opcode[:40]}, which is not followed", width)
        return self._phi(index, parts, width) if opcode == "phi" else lower(opcode, parts, width, self.value)

    def _member(self, opcode: str, parts: list[str], width: int, member: int | None) -> Node:
        simple = len(parts) == (2 if opcode == "extractvalue" else 3) and (member is None) == (opcode == "extractvalue")
        if simple and (place := integer(parts[-1])) is not None:
            if place == member:
                return self.value(typed(parts[1]))
            whole = self._defined.get(typed(parts[0]).value, len(self._texts))
            if whole < len(self._texts) and self._texts[whole].startswith(("insertvalue", "call", "tail")):
                self._members_seen += 1
                if self._members_seen < 10000 + 4 * len(self._texts):
                    return Node.later(width, self._build, whole, width, place if member is None else member)
        return graph.unknown("it is part of an aggregate", width)

    def _phi(self, index: int, parts: list[str], width: int) -> Node:
        kind, _, parts[0] = parts[0].rpartition("[") if parts[0].count("[") == 1 else parts[0].partition("[")
        block, flow = self._blocks[index], self._flow
        # Listing the inputs as the flow lists the edges gives every phi of a block the same numbering.
        incoming: dict[int | str, Node] = {}
        for part in parts:
            value, _, label = part.strip("[] ").rpartition(",")
            name = label.strip().removeprefix("%").strip('"')
            # An entry block often has no label, only its implicit number.
            source: int | str = self._labels.get(name, name if 0 in incoming else 0)
            incoming[source] = graph.fit(self.value(Typed(kind.strip(), value.strip())), width)
        sources = flow.predecessors[block] if flow else ()
        if not (flow and sources and all(source in incoming for source in sources)):
            return Node(Join(None), width, *incoming.values())
        inputs = (incoming[source] for source in sources)
        if not flow.is_loop_head(block):
            return Node(Join((flow, block), given=self._given), width, *inputs)
        loop = self._loops.setdefault(block, Loop(lambda: self._holding(flow.way_back(block))))
        return Node(Join(None, loop), width, *inputs)

    def _given(self, place: tuple[Flow, int], way: int) -> list[Node]:
        return self._holding(place[0].way_in(place[1], way))

    def _conditions_at(self, block: int) -> list[Node]:
        return self._holding(self._flow.edges_above(block)) if self._flow else []

    def _holding(self, edges: Iterable[tuple[int, int]]) -> list[Node]:
        """The predicates that are true if these edges are taken."""
        found = []
        for source, target in (edge for edge in edges if edge[0] in self._conditions):
            ways = [self._labels[name.strip('"')] == target for name in self._jumps[source]]
            if ways in ([True, False], [False, True]):
                condition = self.value(Typed("i1", self._conditions[source]))
                found.append(condition if ways[0] else graph.negate(condition))
        return found


def _same(source: str | None, index: int) -> str | None:
    return source
