"""Cuts the text of a PTX module into function definitions."""

import re
from collections.abc import Iterator, Mapping

import attrs

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.ptx.body import Body
from gpudesc.ptx.declarations import VARIABLE_DIRECTIVES, Header, PtxSpace, Variable, declare, read_header
from gpudesc.ptx.locations import Locations, unescaped
from gpudesc.syntax.ptx import CLOSE, FUNCTION, OPEN, statements

_FILE = re.compile(r'\.file\s++(\d{1,9})\s++"([^"\n]*+)"')


class ModuleVariables:
    """The variables that a module declares outside its functions."""

    def __init__(self) -> None:
        self.by_name: dict[str, Variable] = {}
        self._shared_places: dict[str, int] = {}
        # Each dynamic variable that is more aligned than all before it. No other moves a later one.
        self._aligning: list[Variable] = []

    def declare(self, directive: str, rest: str) -> None:
        variable = declare(self.by_name, directive, rest)
        if variable and variable.space is PtxSpace.SHARED:
            self._shared_places.setdefault(variable.name, len(self._shared_places))
            if variable.is_dynamic and all(variable.alignment > other.alignment for other in self._aligning):
                self._aligning.append(variable)

    @property
    def has_shared(self) -> bool:
        return bool(self._shared_places)

    def shared_among(self, names: set[str]) -> list[Variable]:
        """In the order of their declarations. Even a dynamic variable that is not used aligns those that follow it."""
        used = {name for name in names if name in self._shared_places}
        if any(self.by_name[name].is_dynamic for name in used):
            used.update(variable.name for variable in self._aligning)
        return [self.by_name[name] for name in sorted(used, key=self._shared_places.__getitem__)]


@attrs.define(eq=False)
class Definition:
    """One function of a module, with the `.target` and `.version` that stand above it."""

    header: Header
    module_variables: ModuleVariables
    source_files: Mapping[str, str]
    target: str | None = None
    version: str | None = None
    body: Body = attrs.Factory(Body)
    locations: Locations = attrs.Factory(Locations)
    variables: dict[str, Variable] = attrs.Factory(dict)

    def variable(self, name: str) -> Variable | None:
        return self.variables.get(name) or self.module_variables.by_name.get(name)

    def sources_of(self, index: int) -> tuple[str, ...]:
        """The source line of a statement, as "file:line", and then the calls through which it was inlined."""
        return self.locations.sources_of(self.source_files, index)

    def shared_variables(self) -> list[Variable]:
        """Those that get shared memory, in ptxas's order: the function's own first, and no unused static one."""
        own = [variable for variable in self.variables.values() if variable.space is PtxSpace.SHARED]
        if not (own or self.module_variables.has_shared):
            return []
        names = self.body.operands.names()
        declared = [*own, *self.module_variables.shared_among(names)]
        has_dynamic = any(variable.is_dynamic and variable.name in names for variable in declared)
        return [variable for variable in declared if variable.name in names or (variable.is_dynamic and has_dynamic)]


def definitions_in(text: str, first_line: int = 1) -> Iterator[Definition]:
    """Each function in turn. At a damaged place it raises `InputError`, after giving those before it.

    Instructions outside any function, as in a pasted fragment, form a last one without a name.
    """
    source_files = {number: unescaped(name) for number, name in _FILE.findall(text)}
    module_variables = ModuleVariables()
    outside = current = Definition(read_header(""), module_variables, source_files)
    header_text: str | None = None
    for statement in statements(text, first_line):
        opcode = statement.opcode
        if opcode == FUNCTION:
            if current is not outside:
                raise unreadable(f"line {statement.line}: the function {quote(current.header.name)} is not closed")
            header_text = statement.operands
            continue
        if opcode[0].isalpha():
            current.body.add_instruction(statement)
        elif header_text and opcode == OPEN:
            current = Definition(
                read_header(header_text), module_variables, source_files, outside.target, outside.version
            )
        elif opcode == CLOSE and not current.body.depth:
            if current is outside:
                raise unreadable(f"line {statement.line}: this brace closes nothing")
            yield current
            current = outside
        elif opcode == ".loc":
            current.locations.add(len(current.body.opcodes), statement.operands)
        elif opcode == ".target":
            outside.target = current.target = statement.operands.partition(",")[0].strip() or None
        elif opcode == ".version":
            outside.version = current.version = statement.operands
        elif opcode.startswith(VARIABLE_DIRECTIVES) and current is outside:
            module_variables.declare(opcode, statement.operands)
        elif opcode.startswith(VARIABLE_DIRECTIVES):
            declare(current.variables, opcode, statement.operands)
        else:
            current.body.add(statement)
        header_text = None
    if current is not outside or outside.body.depth:
        raise unreadable(f"the text ends inside the function {quote(current.header.name)}", "Is the file truncated?")
    if outside.body.opcodes:
        yield outside
