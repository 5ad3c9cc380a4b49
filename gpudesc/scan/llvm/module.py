"""Cuts an LLVM IR file into functions, and finds their targets and source positions."""

import functools
import math
import re
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.scan.ir.program import Function
from gpudesc.scan.llvm.values import Values
from gpudesc.syntax.llvm import NAME, unescape
from gpudesc.syntax.llvm_module import logical_lines

_CPU = re.compile(r'"target-cpu"="([^"]*+)"')
_ATTRIBUTES = re.compile(r"^[ \t]*+attributes\s++(#\d++)([^\n]*+)", re.M)
_ALIGNED = re.compile(rf"^[ \t]*+(@{NAME})\s*+=[^\n]*,\s*+align\s++(\d{{1,6}})\b", re.M)
_METADATA = re.compile(r"^[ \t]*+!(\d{1,9})\s*+=[^!\n]*+!DI(?:Location|File|Subprogram|LexicalBlock)", re.M)
_CLUSTER = re.compile(r'"nvvm\.cluster_dim"="(\d{1,4})(?:,(\d{1,4}))?(?:,(\d{1,4}))?"')
_TOP_LEVEL = ("@", "!", "%", "$", "^", "declare", "attributes", "target", "source_filename", "module", "uselistorder")


class _Sources:
    """Follows `!dbg` to a file and line. Nodes are indexed on first use, by where they lie in the text."""

    def __init__(self, text: str) -> None:
        self._text = text

    @functools.cached_property
    def _places(self) -> dict[int, int]:
        return {int(match[1]): match.end() for match in _METADATA.finditer(self._text)}

    def _field(self, node: str | None, name: str) -> str | None:
        start = self._places.get(int(node)) if node and node.isdecimal() and len(node) < 10 else None
        line = self._text[start : start + 4096].partition("\n")[0] if start else ""
        match = re.search(rf'\b{name}: (?:!?(\d+)|"([^"]*)")', line)
        return match and (match[1] or match[2])

    def of(self, instruction: str) -> str | None:
        attached = re.search(r"!dbg !(\d+)", instruction)
        location = attached and attached[1]
        name = self._field(self._field(self._field(location, "scope"), "file"), "filename")
        line = self._field(location, "line")
        return f"{unescape(name or '?')}:{line}" if line and line != "0" else None


def functions(text: str) -> Iterator[Function]:
    groups = dict(_ATTRIBUTES.findall(text))
    alignments = {name: min(int(size) & -int(size) or 1, 1024) for name, size in _ALIGNED.findall(text)}
    sources = _Sources(text)
    header, line, values, loose = "", "", None, Values(alignments)
    for number, line in logical_lines(text):
        if line.startswith("define"):
            if values:
                raise unreadable(f"line {number}: the function before this one is not closed")
            header, values = line, Values(alignments)
        elif values and line == "}":
            name = re.search(rf"@({NAME})", header)
            attributes = header + "".join(groups.get(group, "") for group in re.findall(r"#\d+", header))
            cpu, cluster = _CPU.search(attributes), _CLUSTER.search(attributes)
            size = cluster and math.prod(map(int, cluster.groups("1")))
            yield Function(
                unescape(name[1].strip('"')) if name else "", values.sites(sources.of), cpu and cpu[1], None, size
            )
            values = None
        elif values or re.match(rf"(?:%{NAME}\s*=\s*(?!type\b)|(?:tail )?call\b)", line):
            (values or loose).add(number, line)
        elif not line.startswith(_TOP_LEVEL):
            raise unreadable(f"line {number}: {quote(line)} is not LLVM IR")
    if values:
        raise unreadable("the text ends inside a function", "Is the file truncated?")
    # Attribute groups follow the functions and hold their targets. A pasted fragment may leave them out; a module not.
    lacking = {
        group for group in re.findall(r"#\d+", header) if group not in groups and "source_filename" in text[:4096]
    }
    if lacking or re.fullmatch(r"attributes[^}]*|declare[^)]*|[@!][^=]*", line):
        raise unreadable("the text ends before the module does", "Is the file truncated?")
    yield Function("", loose.sites(sources.of), None)
