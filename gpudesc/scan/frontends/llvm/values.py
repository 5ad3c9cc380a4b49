"""The SSA values of one LLVM function, and the sites that read them."""

import bisect
import functools
import re
from collections.abc import Callable, Iterator, Sequence

from gpudesc.findings import InputError
from gpudesc.intrinsics.dialects.tables.llvm import PREFIX
from gpudesc.ptx.body import Body
from gpudesc.scan.frontends.llvm.body import SsaBody
from gpudesc.scan.frontends.llvm.declarations import GlobalVariables, plain_name, read_parameters
from gpudesc.scan.frontends.llvm.operations import LlvmOperations
from gpudesc.scan.frontends.llvm.types import width_of
from gpudesc.scan.frontends.ptx.registers import PtxRegisters
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.graph import Graph
from gpudesc.scan.ir.leaves import Missing, Parameter, Unfollowed
from gpudesc.scan.ir.nodes import ANY_OF, Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.ir.sites import Site, is_of_interest, lift_call
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.llvm import NAME, CallSyntax, TypedValue, find_call, integer, typed
from gpudesc.syntax.ptx import statements

_INTERESTING = re.compile(r"(?:tcgen05|wgmma|async\.bulk|mbarrier|tensormap|fence|prefetch|\.async)\.")
_CALL = re.compile(r"(?:\w*tail\s+)?(?:call|invoke)\b")
_MEMBER = re.compile(rf"extractvalue\s++\{{[^}}]*+\}}\s*+(%{NAME})")
_STORE = re.compile(r"^store |\bst\.shared|stmatrix\.|cp\.async\.c[ag]\.")
_SHARED_POINTER = re.compile(rf"ptr addrspace\(3\)(?>(?: [a-z]++)*) ([%@]{NAME})")


@functools.lru_cache(maxsize=256)
def _assembly(template: str) -> Body:
    """The statements of a piece of inline PTX."""
    body = Body()
    for statement in statements(template, fragment=True):
        body.add(statement)
    return body


class SsaValues:
    """Lifts the values of one LLVM function on demand. An `index` is that of an instruction in the `SsaBody`."""

    def __init__(self, body: SsaBody, variables: GlobalVariables) -> None:
        self._body, self._variables = body, variables
        self._graph = Graph()
        self._operations = LlvmOperations(self._graph, self.value)
        self.results: list[Node | None] = [None] * len(body.lines)
        self._inlined: dict[int, PtxRegisters] = {}
        self._first_calls: dict[int, int] = {}
        self._used_parameters: dict[str, Node] = {}
        # Each use of a struct's member walks the chain that built the struct, so the steps are limited.
        self._member_steps = 10000 + 4 * len(body.lines)
        # Every unlifted result holds this, and a bound method is a new object each time.
        self._result_lifter = self._lift_result

    @functools.cached_property
    def control(self) -> ControlFlow | None:
        cfg = self._body.cfg()
        return ControlFlow(self._graph, cfg, self._condition_on) if cfg else None

    @functools.cached_property
    def parameters(self) -> dict[str, tuple[Parameter, int]]:
        return read_parameters(self._body.header)

    def sites(self, sources_of: Callable[[str], Sequence[str]]) -> Iterator[Site]:
        body = self._body
        for index, line in enumerate(body.lines):
            text = body.texts[index]
            if not (_INTERESTING.search(text) and _CALL.match(text) and (call := find_call(text))):
                continue
            sources = sources_of(call.after)
            block = body.blocks[index]
            conditions = functools.partial(self._conditions_at, block)
            name = call.callee.removeprefix("@")
            if not name:
                for site in self._registers(index, call).sites(functools.partial(_same, sources), line, conditions):
                    accumulator = site.accumulator and self._accumulator(index, call, str(site.accumulator))
                    yield site._replace(block=block, accumulator=accumulator)
            elif name.startswith(PREFIX) and is_of_interest(name.removeprefix(PREFIX)):
                lifted, source = lift_call(name, call.arguments, self._argument), next(iter(sources), None)
                yield Site(line, source, name, lifted, conditions, block, inlined_at=tuple(sources[1:]))

    def stores(self, lines: range) -> Iterator[tuple[int, Node]]:
        """The line and the address of each store by a thread to shared memory."""
        body = self._body
        for index in range(bisect.bisect_left(body.lines, lines.start), bisect.bisect_left(body.lines, lines.stop)):
            line, text = body.lines[index], body.texts[index]
            if not _STORE.search(text):
                continue
            if _CALL.match(text) and (call := find_call(text)) and not call.callee:
                yield from ((line, address) for _, address in self._registers(index, call).stores())
            elif pointer := _SHARED_POINTER.search(text):
                yield line, self.value(TypedValue("ptr addrspace(3)", pointer[1]))

    def _accumulator(self, index: int, call: CallSyntax, register: str) -> tuple[int, str]:
        """A key for a wgmma's accumulator: the first call of the chain that hands on its first register."""
        _, inputs, _ = call.assembly()
        source = self._body.definition_of(inputs[register].value) if register in inputs else None
        member = _MEMBER.match(self._body.texts[source]) if source is not None else None
        before = self._body.definition_of(member[1]) if member else None
        self._first_calls[index] = index if before is None else self._first_calls.get(before, before)
        return self._first_calls[index], register

    def _argument(self, text: str, width: int) -> Node:
        return self.value(TypedValue(f"i{width}", text))

    def value(self, operand: TypedValue) -> Node:
        graph, width, text = self._graph, width_of(operand.type), operand.value
        if text.startswith("%"):
            return graph.fit(self._local(text, width), width)
        if text.startswith("@"):
            return graph.fit(graph.symbol(self._variables.symbol(text)), width)
        # A float's hex digits are those of a double, whatever its type.
        if (number := integer(text)) is not None and not (number and operand.type in ("half", "bfloat", "float")):
            return graph.constant(number, width)
        return graph.later(width, self._operations.constant_expression, operand)

    def _local(self, name: str, width: int) -> Node:
        index = self._body.definition_of(name)
        if index is None:
            return self._parameter(name, width)
        node = self.results[index]
        if node is None:
            node = self.results[index] = self._graph.later(width, self._result_lifter, index, width, None)
        return node

    def _parameter(self, name: str, width: int) -> Node:
        """The node for a value that no instruction defines. It need not be in the header, which a fragment lacks."""
        if name not in self._used_parameters:
            parameter, width = self.parameters.get(name) or (Parameter(None, plain_name(name)), width)
            self._used_parameters[name] = self._graph.parameter(parameter, width)
        return self._used_parameters[name]

    def _registers(self, index: int, call: CallSyntax) -> PtxRegisters:
        """A call's inline assembly, lifted as a small PTX function whose `$N` are the call's operands."""
        if index in self._inlined:
            return self._inlined[index]
        template, inputs, results = call.assembly()

        def outside(name: str) -> Node | None:
            return self.value(inputs[name]) if name in inputs else None

        registers = PtxRegisters(self._graph, _assembly(template), outside, {})
        if results:
            self._inlined[index] = registers
        return registers

    def _lift_result(self, index: int, width: int, member: int | None) -> Node:
        """The node for an instruction's result, or for one member of a result that is a struct."""
        text = self._body.texts[index]
        try:
            if _CALL.match(text) and (call := find_call(text)):
                if not call.callee:
                    return self._registers(index, call).at_end(f"${member or 0}", width)
                return self._operations.call(call, width, member)
        except InputError:
            return self._graph.node(Missing.UNREADABLE_ASSEMBLY, width)
        opcode, _, rest = text.partition(" ")
        parts = [part for part in split_list(rest, angles=True) if not part.startswith("!")]
        if opcode in ("extractvalue", "insertvalue"):
            return self._aggregate(opcode, parts, width, member) or self._graph.node(Missing.AGGREGATE_MEMBER, width)
        if member is not None or not parts:
            return self._graph.node(Unfollowed(opcode), width)
        if opcode == "phi":
            return self._phi(index, parts, width)
        return self._operations.instruction(opcode, parts, width)

    def _aggregate(self, opcode: str, parts: list[str], width: int, member: int | None) -> Node | None:
        match opcode, parts:
            case "extractvalue", [whole, place] if member is None and (wanted := integer(place)) is not None:
                return self._member_of(whole, wanted, width)
            case "insertvalue", [whole, inserted, place] if member is not None and integer(place) is not None:
                if integer(place) == member:
                    return self.value(typed(inserted))
                return self._member_of(whole, member, width)
        return None

    def _member_of(self, whole: str, member: int, width: int) -> Node | None:
        index = self._body.definition_of(typed(whole).value)
        if index is None or not self._body.texts[index].startswith(("insertvalue", "call", "tail")):
            return None
        self._member_steps -= 1
        if self._member_steps <= 0:
            return None
        return self._graph.later(width, self._result_lifter, index, width, member)

    def _phi(self, index: int, parts: list[str], width: int) -> Node:
        kind, _, first = parts[0].partition("[")
        incoming: dict[int | str, Node] = {}
        for part in (first, *parts[1:]):
            value, _, label = part.strip("[] ").rpartition(",")
            name = label.strip().removeprefix("%").strip('"')
            # An entry block often has no label, only its implicit number.
            source: int | str = self._body.labels.get(name, name if 0 in incoming else 0)
            incoming[source] = self._graph.fit(self.value(TypedValue(kind.strip(), value.strip())), width)
        block, control = self._body.blocks[index], self.control
        sources = control.cfg.predecessors[block] if control else ()
        if control and sources and all(source in incoming for source in sources):
            return control.phi(block, width, [incoming[source] for source in sources])
        return self._graph.node(ANY_OF, width, *incoming.values())

    def _conditions_at(self, block: int) -> list[Node]:
        return self.control.conditions_at(block) if self.control else []

    def _condition_on(self, source: int, target: int) -> Node | None:
        if jump := self._body.branch_on(source, target):
            predicate, wanted = jump
            return self._graph.condition(self.value(TypedValue("i1", predicate)), wanted)
        if cases := self._body.cases_on(source, target):
            tests = [self._graph.equals(self.value(cases.chooser), value) for value in cases.values]
            is_listed = functools.reduce(functools.partial(self._graph.operation, Op.OR), tests)
            return self._graph.condition(is_listed, not cases.is_default)
        return None


def _same(sources: Sequence[str], index: int) -> Sequence[str]:
    return sources
