"""Cuts a PTX file into functions."""

import bisect
import math
import re
from array import array
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.scan.ir import nodes as graph
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import Function
from gpudesc.scan.ptx.body import Body
from gpudesc.scan.ptx.registers import Registers
from gpudesc.syntax.ptx import CLOSE, FUNCTION, OPEN, Statement, statements

_FILE = re.compile(r'\.file\s++(\d{1,9})\s++"([^"\n]*+)"')
_FUNCTION_NAME = re.compile(
    r"\.\w++\s*+(?:\.attribute\s*+\((?:[^()]++|\([^()]*+\)){0,99}\)\s*+)?(?:\([^)]*+\)\s*+)?([\w$%]++)"
)
_CLUSTER = re.compile(r"\.reqnctapercluster\s++(\d{1,4}(?:\s*+,\s*+\d{1,4}){0,2})")
_VARIABLE = re.compile(r"(?<![\w.$%])([a-zA-Z_$%][\w$]*+)\s*+(?:[\[=]|$)")
_SPACES = (".shared", ".global", ".const", ".local", ".extern", ".visible", ".weak", ".common")


class _Reader:
    """One function as it is read, with the source positions of its statements."""

    def __init__(self, header: str, files: dict[str, str]) -> None:
        name, cluster = _FUNCTION_NAME.match(header), _CLUSTER.search(header)
        self.name = name[1] if name else ""
        self.cluster = math.prod(map(int, cluster[1].split(","))) if cluster else None
        self.body, self._files = Body(), files
        self._from, self._file, self._line = array("I"), array("I"), array("I")

    def locate(self, position: str) -> None:
        if numbers := re.match(r"(\d{1,9})\s+(\d{1,9})", position):
            for column, number in zip(
                (self._from, self._file, self._line), (len(self.body.opcodes), *numbers.groups()), strict=True
            ):
                column.append(int(number))

    def source_of(self, index: int) -> str | None:
        place = bisect.bisect_right(self._from, index) - 1
        if place < 0 or not self._line[place]:
            return None
        return f"{self._files.get(str(self._file[place]), '?')}:{self._line[place]}"


def functions(text: str) -> Iterator[Function]:
    """Instructions outside any function, as in a pasted fragment, form one without a name."""
    files = dict(_FILE.findall(text))
    settings: dict[str, str] = {}
    alignments: dict[str, int] = {}

    def symbol(name: str) -> Node | None:
        if name not in alignments:
            return None
        return graph.unknown("it is an address, which is fixed only at link time", 64, alignments[name])

    def finish(reader: _Reader) -> Function:
        sites = Registers(reader.body, symbol).sites(reader.source_of)
        target = settings.get(".target", "").partition(",")[0].strip() or None
        return Function(reader.name, sites, target, settings.get(".version"), reader.cluster)

    loose = current = _Reader("", files)
    header: Statement | None = None
    for statement in statements(text):
        opcode = statement.opcode
        if opcode == FUNCTION:
            if current is not loose:
                raise unreadable(f"line {statement.line}: the function {quote(current.name)} is not closed")
            header = statement
            continue
        if header and opcode == OPEN:
            current = _Reader(header.operands, files)
        elif opcode == CLOSE and not current.body.depth:
            if current is loose:
                raise unreadable(f"line {statement.line}: this brace closes nothing")
            yield finish(current)
            current = loose
        elif opcode == ".loc":
            current.locate(statement.operands)
        elif opcode in (".target", ".version"):
            settings[opcode] = statement.operands
        elif opcode.startswith(_SPACES):
            if variable := _VARIABLE.search(statement.operands[:1000]):
                aligned = re.search(r"\.align\s+(\d{1,6})\b", f"{opcode} {statement.operands[:200]}")
                alignment = int(aligned[1]) if aligned else 1
                alignments[variable[1]] = min(alignment & -alignment or 1, alignments.get(variable[1], 1024))
        else:
            current.body.add(statement)
        header = None
    if current is not loose or loose.body.depth:
        raise unreadable(f"the text ends inside the function {quote(current.name)}", "Is the file truncated?")
    if loose.body.opcodes:
        yield finish(loose)
