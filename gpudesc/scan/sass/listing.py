"""Cuts a listing into the texts of its functions, each with the target that it was assembled for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.targets import TARGET_NAMES

_HEADER = re.compile(
    r"""\n[ \t]*+(?:
        \.section[ \t]++(?P<section>[^\s,]++)
      | Function\ :\ (?P<function>\S++)
      | Dump\ of\ assembler\ code\ (?:for\ function\ (?P<dumped>.*):|from\ )
      | (?:\.target[ \t]++|code\ for\ )(?P<target>sm_\d++[af]?)
      | \.headerflags[ \t]++(?P<flags>.*+)
      | //\#\#\ gpudesc\ target\ (?P<given>sm_\d++[af]?)
    )""",
    re.X,
)
_ARCHITECTURE_FLAG = re.compile(r"\bEF_CUDA_SM(\d++)")
_CLUSTER = re.compile(r"//## gpudesc cluster (\d{1,4})\b")
_CODE_SECTION = ".text."
# As in `=> 0x7fffe3a5d010 <+16>:  @P0 BRA 0x140`, where the function's name may stand before the plus.
_DEBUGGER_LINE = re.compile(r"^[^<\n]*?0x[0-9a-f]++ <[^\n]*?\+(\d{1,9})>:[ \t]*+([^;\n]*+);?", re.M)


class Listed(NamedTuple):
    """One function, whose text begins on `line`. If it `may_be_partial`, someone chose the lines.

    If it `hides_relocations`, an immediate that the linker has yet to fill in reads 0x0.
    """

    name: str
    text: str
    line: int
    target: str | None
    may_be_partial: bool
    hides_relocations: bool

    @property
    def cluster(self) -> int | None:
        found = _CLUSTER.search(self.text)
        return int(found[1]) if found else None


def listed_functions(text: str) -> Iterator[Listed]:
    """Instructions before any header, as in a pasted fragment, form a function without a name."""
    # Every header then follows a newline, which is much faster to search for than the start of a line.
    text = "\n" + text
    target: str | None = None
    opening: re.Match[str] | None = None
    start = line = 0
    for header in _HEADER.finditer(text):
        # cuobjdump prints the flags inside each function, and nvdisasm once before all.
        if not (header["flags"] and opening and opening["function"]):
            yield from _function(opening, text[start : header.start()], line, target)
            line += text.count("\n", start, header.start())
            opening, start = header, header.start()
        target = _target_after(header, target)
    yield from _function(opening, text[start:], line, target)


def _function(header: re.Match[str] | None, text: str, line: int, target: str | None) -> Iterator[Listed]:
    parts = header.groupdict("") if header else {}
    section, function = parts.get("section", ""), parts.get("function", "")
    if section and not section.startswith(_CODE_SECTION):
        return
    has_header = bool(section or function)
    if not has_header:
        text = _DEBUGGER_LINE.sub(_as_disassembled, text)
    if has_header or "*/" in text:
        name = section.removeprefix(_CODE_SECTION) or function or parts.get("dumped", "")
        hides_relocations = bool(function) or (not section and "/* 0x" in text)
        yield Listed(name, text, line, _with_suffix(target), not has_header, hides_relocations)


def _as_disassembled(line: re.Match[str]) -> str:
    return f"/*{int(line[1]):04x}*/ {line[2]};"


def _target_after(header: re.Match[str], target: str | None) -> str | None:
    """A `.target` has lost the suffix `f`, and the flags cannot tell it from `a`. Neither undoes what is known."""
    if header["target"]:
        return target if target == f"{header['target']}f" else header["target"]
    # Cubins from before CUDA 13 have only the flags.
    number = _ARCHITECTURE_FLAG.search(header["flags"] or "")
    if number and not (target and target[:-1] == f"sm_{number[1]}"):
        return f"sm_{number[1]}a" if "EF_CUDA_ACCELERATORS" in header["flags"] else f"sm_{number[1]}"
    return header["given"] or target


def _with_suffix(target: str | None) -> str | None:
    """The tools drop the `f` of a family target, which has all that the bare one has."""
    return f"{target}f" if target and TARGET_NAMES.get(f"{target}f") else target
