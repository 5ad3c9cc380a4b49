"""Cuts a PTX file into functions."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import quote
from gpudesc.scan.frontends.ptx.body import Body
from gpudesc.scan.frontends.ptx.declarations import VARIABLE_DIRECTIVES, declare, read_header
from gpudesc.scan.frontends.ptx.locations import Locations
from gpudesc.scan.frontends.ptx.registers import Registers
from gpudesc.scan.frontends.ptx.strings import unescaped
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, Graph
from gpudesc.scan.ir.leaves import ParameterAddress, Space, Symbol
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import HARMLESS_CALLS, Frame, Function
from gpudesc.scan.ir.sites import is_of_interest
from gpudesc.syntax.ptx import CLOSE, FUNCTION, OPEN, Statement, statements_from, without_comments

_CALLEE = re.compile(r"\s*+(?:\([^)]*+\)\s*+,\s*+)?([\w$%]++)")
_FILE = re.compile(r'\.file\s++(\d{1,9})\s++"([^"\n]*+)"')


class _Variables:
    """The variables that a module declares outside its functions."""

    def __init__(self) -> None:
        self.symbols: dict[str, Symbol] = {}
        self._shared_places: dict[str, int] = {}
        # Each dynamic variable that is more aligned than all before it. No other moves a later one.
        self._aligning: list[Symbol] = []

    def declare(self, directive: str, rest: str) -> None:
        symbol = declare(self.symbols, directive, rest)
        if symbol and symbol.space is Space.SHARED:
            self._shared_places.setdefault(symbol.name, len(self._shared_places))
            if symbol.is_dynamic and all(symbol.alignment > other.alignment for other in self._aligning):
                self._aligning.append(symbol)

    @property
    def has_shared(self) -> bool:
        return bool(self._shared_places)

    def shared_among(self, names: set[str]) -> list[Symbol]:
        """In the order of their declarations. Even a dynamic variable that is not used aligns those that follow it."""
        used = {name for name in names if name in self._shared_places}
        if any(self.symbols[name].is_dynamic for name in used):
            used.update(symbol.name for symbol in self._aligning)
        return [self.symbols[name] for name in sorted(used, key=self._shared_places.__getitem__)]


class _Context(NamedTuple):
    """What the statements outside functions have set so far."""

    target: str | None
    version: str | None
    variables: _Variables
    # The functions that have no instruction of interest and no shared memory, and call none that has.
    harmless: set[str]


class _Definition:
    """One function as it is read."""

    def __init__(self, first: Statement) -> None:
        self.first, self.header = first, read_header(first.operands)
        self.body, self.locations = Body(), Locations()
        self.variables: dict[str, Symbol] = {}


class PtxModule:
    """Instructions outside any function, as in a pasted fragment, form a last one without a name."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._files = {number: unescaped(name) for number, name in _FILE.findall(text)}
        self._text, self._first_line = without_comments(text), first_line

    def functions(self) -> Iterator[Function]:
        for definition, context in self._all_definitions():
            yield self._lift(definition, context)

    def function(self, name: str) -> Function | None:
        if name not in self._index:
            return None
        first, context = self._index[name]
        definitions = _definitions(statements_from(self._text, first.start, first.line), context)
        return self._lift(*next(definitions))

    def _all_definitions(self) -> Iterator[tuple[_Definition, _Context]]:
        context = _Context(None, None, _Variables(), set(HARMLESS_CALLS))
        return _definitions(statements_from(self._text, 0, self._first_line), context)

    @functools.cached_property
    def _index(self) -> dict[str, tuple[Statement, _Context]]:
        """From where each function can be read again."""
        index = {}
        # Damage is for `functions` to report.
        with contextlib.suppress(InputError):
            for definition, context in self._all_definitions():
                if definition.header.name:
                    index[definition.header.name] = definition.first, context
        return index

    def _lift(self, definition: _Definition, context: _Context) -> Function:
        graph, header = Graph(), definition.header

        def variable(name: str) -> Node | None:
            symbol = definition.variables.get(name) or context.variables.symbols.get(name)
            if not symbol and name in header.parameters:
                return graph.parameter(ParameterAddress(header.parameters[name], name), ADDRESS_WIDTH)
            return graph.symbol(symbol) if symbol else None

        registers = Registers(graph, definition.body, variable, header.parameters)
        sites = registers.sites(functools.partial(definition.locations.sources_of, self._files))
        return Function(
            name=header.name,
            sites=sites,
            target=context.target,
            version=context.version,
            cluster=header.cluster,
            parameters=list(header.parameters),
            frame=functools.partial(_frame, definition, context),
            stores=registers.stores,
            joins=lambda: registers.joins,
        )


def _calls_only_harmless(body: Body, context: _Context) -> bool:
    calls = (body.operands[index] for index, opcode in enumerate(body.opcodes) if opcode.startswith("call"))
    return all((callee := _CALLEE.match(call)) and callee[1] in context.harmless for call in calls)


def _shared_of(definition: _Definition, context: _Context) -> list[Symbol]:
    """ptxas places a function's own variables before the module's, and no static one that is not used."""
    own = [symbol for symbol in definition.variables.values() if symbol.space is Space.SHARED]
    if not (own or context.variables.has_shared):
        return []
    names = definition.body.operands.names()
    declared = [*own, *context.variables.shared_among(names)]
    has_dynamic = any(symbol.is_dynamic and symbol.name in names for symbol in declared)
    return [symbol for symbol in declared if symbol.name in names or (symbol.is_dynamic and has_dynamic)]


def _is_harmless(definition: _Definition, context: _Context) -> bool:
    body = definition.body
    if any(map(is_of_interest, set(body.opcodes))) or not _calls_only_harmless(body, context):
        return False
    return not _shared_of(definition, context)


def _frame(definition: _Definition, context: _Context) -> Frame:
    is_whole = definition.header.is_kernel and _calls_only_harmless(definition.body, context)
    shared = _shared_of(definition, context)
    is_in_order = is_whole and all(symbol.size or symbol.is_dynamic for symbol in shared)
    return Frame(is_whole, shared, is_in_order)


def _definitions(statements: Iterable[Statement], context: _Context) -> Iterator[tuple[_Definition, _Context]]:
    loose = current = _Definition(Statement(1, FUNCTION))
    header: Statement | None = None
    for statement in statements:
        opcode = statement.opcode
        if opcode == FUNCTION:
            if current is not loose:
                raise unreadable(f"line {statement.line}: the function {quote(current.header.name)} is not closed")
            header = statement
            continue
        if header and opcode == OPEN:
            current = _Definition(header)
        elif opcode == CLOSE and not current.body.depth:
            if current is loose:
                raise unreadable(f"line {statement.line}: this brace closes nothing")
            if not current.header.is_kernel and _is_harmless(current, context):
                context.harmless.add(current.header.name)
            yield current, context
            current = loose
        elif opcode == ".loc":
            current.locations.add(len(current.body.opcodes), statement.operands)
        elif opcode == ".target":
            context = context._replace(target=statement.operands.partition(",")[0].strip() or None)
        elif opcode == ".version":
            context = context._replace(version=statement.operands)
        elif opcode.startswith(VARIABLE_DIRECTIVES) and current is loose:
            context.variables.declare(opcode, statement.operands)
        elif opcode.startswith(VARIABLE_DIRECTIVES):
            declare(current.variables, opcode, statement.operands)
        else:
            current.body.add(statement)
        header = None
    if current is not loose or loose.body.depth:
        raise unreadable(f"the text ends inside the function {quote(current.header.name)}", "Is the file truncated?")
    if loose.body.opcodes:
        yield loose, context
