"""The entry point of the LLVM front end: it cuts a module into functions, with their targets and source lines."""

import functools
import math
import posixpath
import re
from collections.abc import Iterable, Iterator

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.ptx.locations import DEEPEST_INLINING
from gpudesc.scan.frontends.llvm.body import SsaBody
from gpudesc.scan.frontends.llvm.declarations import GlobalVariables, plain_name
from gpudesc.scan.frontends.llvm.values import SsaValues
from gpudesc.scan.ir.program import HARMLESS_CALLS, Frame, Function
from gpudesc.syntax.llvm import NAME, unescape
from gpudesc.syntax.llvm_module import logical_lines

_CPU = re.compile(r'"target-cpu"="([^"]*+)"')
_ATTRIBUTES = re.compile(r"^[ \t]*+attributes\s++(#\d++)([^\n]*+)", re.M)
_GROUP = re.compile(r"#\d+")
_FUNCTION_NAME = re.compile(rf"@{NAME}")
_INSTRUCTION = re.compile(rf"%{NAME}\s*=\s*(?!type\b)|(?:tail )?call\b")
_UNFINISHED = re.compile(r"attributes[^}]*|declare[^)]*|[@!][^=]*")
_METADATA = re.compile(r"^[ \t]*+!(\d{1,9})\s*+=[^!\n]*+!DI(?:Location|File|Subprogram|LexicalBlock)", re.M)
_CLUSTER = re.compile(r'"nvvm\.cluster_dim"="(\d{1,4})(?:,(\d{1,4}))?(?:,(\d{1,4}))?"')
# Any call but to an intrinsic, to libdevice's mathematics, or to printf and assert.
_OWN_CALL = re.compile(
    rf"^(?:\w*tail )?call [^@\"\n]*?(?:@(?!llvm\.|__nv_|{'|'.join(HARMLESS_CALLS)})[\w\"$]|%[\w.]++\()".encode(), re.M
)
_TOP_LEVEL = ("@", "!", "%", "$", "^", "declare", "attributes", "target", "source_filename", "module", "uselistorder")


class _DebugLocations:
    """Follows an instruction's `!dbg` to a file and line. The metadata is indexed on first use."""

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

    def of(self, instruction: str) -> list[str]:
        """An instruction's source line, and then those of the calls that it was inlined through."""
        attached = re.search(r"!dbg !(\d+)", instruction)
        location, sources = attached[1] if attached else None, []
        for _ in range(DEEPEST_INLINING):
            if not location:
                break
            file = self._field(self._field(location, "scope"), "file")
            name, folder = self._field(file, "filename"), self._field(file, "directory")
            if name and folder not in (None, "", "."):
                name = posixpath.join(str(folder), name)
            if (line := self._field(location, "line")) and line != "0":
                sources.append(f"{unescape(name or '?')}:{line}")
            location = self._field(location, "inlinedAt")
        return sources


class LlvmModule:
    """The text of one LLVM module, which begins on `first_line` of its file.

    Instructions outside any function, as in a pasted fragment, form a last function without a name.
    """

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text, self._first_line = text, first_line
        self._attributes = dict(_ATTRIBUTES.findall(text))
        self._variables, self._sources = GlobalVariables(text), _DebugLocations(text)

    def functions(self) -> Iterator[Function]:
        return map(self._lift, self._bodies(logical_lines(self._text, self._first_line)))

    def _lift(self, body: SsaBody) -> Function:
        attributes = body.header + "".join(self._attributes.get(group, "") for group in _GROUP.findall(body.header))
        cpu, cluster = _CPU.search(attributes), _CLUSTER.search(attributes)
        values = SsaValues(body, self._variables)
        return Function(
            name=_name_in(body.header),
            sites=values.sites(self._sources.of),
            target=cpu[1] if cpu else None,
            cluster=math.prod(map(int, cluster.groups("1"))) if cluster else None,
            parameters=[parameter.name for parameter, _ in values.parameters.values()],
            frame=functools.partial(self._frame, body),
            stores=values.stores,
            control_flow=lambda: values.control,
            results=values.results,
            place_of=lambda index: (body.lines[index], self._sources.of(body.texts[index])),
        )

    def _frame(self, body: SsaBody) -> Frame:
        """The back end may reorder static variables, so the order is known only if there is at most one."""
        is_whole = "ptx_kernel" in body.header and not body.texts.matches(_OWN_CALL)
        shared = self._variables.shared_in(body.texts)
        static = [symbol for symbol in shared if not symbol.is_dynamic]
        return Frame(is_whole, shared, is_whole and len(static) <= 1 and all(symbol.size for symbol in static))

    def _bodies(self, lines: Iterable[tuple[int, str]]) -> Iterator[SsaBody]:
        loose = current = SsaBody()
        header = line = ""
        for number, line in lines:
            if line.startswith("define"):
                if current is not loose:
                    raise unreadable(f"line {number}: the function before this one is not closed")
                header, current = line, SsaBody(line, number)
            elif current is not loose and line == "}":
                yield current
                current = loose
            elif current is not loose or _INSTRUCTION.match(line):
                current.add(number, line)
            elif not line.startswith(_TOP_LEVEL):
                raise unreadable(f"line {number}: {quote(line)} is not LLVM IR")
        if current is not loose:
            raise unreadable("the text ends inside a function", "Is the file truncated?")
        if self._lacks_attributes(header) or _UNFINISHED.fullmatch(line):
            raise unreadable("the text ends before the module does", "Is the file truncated?")
        yield loose

    def _lacks_attributes(self, header: str) -> bool:
        """Whether a whole module ends before a function's attribute groups. A pasted fragment may leave them out."""
        is_whole = "source_filename" in self._text[:4096]
        return is_whole and any(group not in self._attributes for group in _GROUP.findall(header))


def _name_in(header: str) -> str:
    name = _FUNCTION_NAME.search(header)
    return plain_name(name[0]) if name else ""
