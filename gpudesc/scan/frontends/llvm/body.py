"""The instructions of one LLVM function, indexed by block and by the names that they define."""

import re
from array import array
from typing import NamedTuple

from gpudesc.scan.ir.cfg import Cfg
from gpudesc.syntax.llvm import NAME, TypedValue
from gpudesc.syntax.texts import Texts

_LABEL = re.compile(rf"({NAME}):\s*+")
_RESULT = re.compile(rf"(%{NAME})\s*+=\s*+")
_TARGETS = re.compile(rf"\blabel\s++%({NAME})")
_CONDITION = re.compile(rf"br\s+i1\s+(%{NAME})")
_SWITCH = re.compile(rf"switch\s+(i\d{{1,2}})\s+(%{NAME})")
_CASE = re.compile(r"\bi\d{1,2}\s++(-?\d{1,20})\s*+,")
_MOST_CASES = 16
_ENDS_BLOCK = ("br ", "switch ", "ret", "unreachable", "indirectbr ", "invoke ", "callbr ")


class Cases(NamedTuple):
    """The condition of a switch's edge: `chooser` is one of `values`, or for the default edge none of them."""

    chooser: TypedValue
    values: list[int]
    is_default: bool


class SsaBody:
    """The text of one LLVM function. It is kept in parallel arrays, since a long kernel has very many instructions."""

    def __init__(self, header: str = "", line: int = 0) -> None:
        self.header, self.line = header, line
        self.texts = Texts()
        self.lines, self.blocks = array("I"), array("I")
        # The index of the instruction that defines each value, and the block of each label.
        self.defined: dict[str, int] = {}
        self.labels: dict[str, int] = {}
        self._targets: list[list[str]] = [[]]
        self._conditions: dict[int, str] = {}
        self._switches: dict[int, tuple[TypedValue, list[int]]] = {}

    def add(self, number: int, line: str) -> None:
        if label := _LABEL.match(line):
            if self.lines:
                self._targets.append([])
            self.labels[label[1].strip('"')] = len(self._targets) - 1
            line = line[label.end() :]
        block = len(self._targets) - 1
        if result := _RESULT.match(line):
            self.defined[result[1]] = len(self.lines)
            line = line[result.end() :]
        if line.startswith(_ENDS_BLOCK):
            self._targets[block] += [name.strip('"') for name in _TARGETS.findall(line)]
            if condition := _CONDITION.match(line):
                self._conditions[block] = condition[1]
            elif switch := _SWITCH.match(line):
                self._switches[block] = TypedValue(switch[1], switch[2]), [int(case) for case in _CASE.findall(line)]
        if line:
            self.texts.append(line)
            self.lines.append(number)
            self.blocks.append(block)

    def definition_of(self, name: str) -> int | None:
        """The index of the instruction that defines a value, if there is one."""
        index = self.defined.get(name)
        return index if index is not None and index < len(self.lines) else None

    def cfg(self) -> Cfg | None:
        """The control-flow graph, or None if a branch leads to a label that the text lacks."""
        if not all(name in self.labels for names in self._targets for name in names):
            return None
        return Cfg([[self.labels[name] for name in names] for names in self._targets])

    def branch_on(self, source: int, target: int) -> tuple[str, bool] | None:
        """The predicate that decides an edge, and whether it must hold for the edge to be taken."""
        if source not in self._conditions:
            return None
        leads_there = [self.labels[name] == target for name in self._targets[source]]
        if leads_there not in ([True, False], [False, True]):
            return None
        return self._conditions[source], leads_there[0]

    def cases_on(self, source: int, target: int) -> Cases | None:
        """The condition of an edge that leaves a switch, unless the switch has too many cases."""
        if source not in self._switches:
            return None
        chooser, values = self._switches[source]
        leads_there = [self.labels[name] == target for name in self._targets[source]]
        if len(leads_there) != 1 + len(values) or len(values) > _MOST_CASES:
            return None
        is_default, *cases = leads_there
        deciding = [value for value, case in zip(values, cases, strict=True) if case != is_default]
        return Cases(chooser, deciding, is_default) if deciding else None
