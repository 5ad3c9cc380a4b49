"""Cuts a listing into the texts of its functions, each with the target that it was assembled for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.targets import TARGET_NAMES

INSTRUCTION_BYTES = 16

_HEADING = re.compile(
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
_CLUSTER_COMMENT = re.compile(r"//## gpudesc cluster (\d{1,4})\b")
_CODE_PREFIX = ".text."
# wgmma, kind i8, tcgen05.shift and the 4-bit kinds, whose sparse forms need a target with the suffix a.
_MAY_NEED_SUFFIX_A = re.compile(r"GMMA\.|UTC(?:[IO]MMA|SHIFT)\b")
_OFFSET_COMMENT = re.compile(r"/\*([0-9a-f]{4,8})\*/[ \t]++[@A-Z]")
# Before sm_70, instructions are shorter and come in groups.
_SHORT_INSTRUCTIONS = re.compile(r"sm_[1-6]\d")
_BRANCH = re.compile(r"/\*([0-9a-f]{4,8})\*/[ \t]++BRA[ \t]++(?:`\(([^)\n]++)\)|(0x[0-9a-f]++))[ \t]*+[;?&]")
# As in `=> 0x7fffe3a5d010 <+16>:  @P0 BRA 0x140`, where the function's name may stand before the plus.
_DEBUGGER_LINE = re.compile(r"^[^<\n]*?0x[0-9a-f]++ <[^\n]*?\+(\d{1,9})>:[ \t]*+([^;\n]*+);?", re.M)


class FunctionListing(NamedTuple):
    """The text of one function, which begins on `line`.

    `may_be_partial` says that it is an excerpt, not a tool's whole output. `hides_relocations` says that an immediate
    which the linker has yet to fill in is printed as 0x0.
    """

    name: str
    text: str
    line: int
    target: str | None
    may_be_partial: bool
    hides_relocations: bool

    @property
    def cluster(self) -> int | None:
        found = _CLUSTER_COMMENT.search(self.text)
        return int(found[1]) if found else None

    @property
    def is_complete(self) -> bool:
        """Whether no offset is missing, up to the branch to itself with which ptxas ends a function.

        This only searches the text. It is for the many functions that have no site, and are never parsed.
        """
        if _SHORT_INSTRUCTIONS.fullmatch(self.target or ""):
            return True
        offsets = _OFFSET_COMMENT.findall(self.text)
        if not offsets or int(offsets[-1], 16) - int(offsets[0], 16) != INSTRUCTION_BYTES * (len(offsets) - 1):
            return False
        return any(map(self._goes_to_itself, _BRANCH.finditer(self.text)))

    def _goes_to_itself(self, branch: re.Match[str]) -> bool:
        offset, label, destination = branch.groups()
        if destination:
            return int(destination, 16) == int(offset, 16)
        return f"{label}:" in self.text[self.text.rfind("*/", 0, branch.start()) + 1 : branch.start()]


def listed_functions(text: str, first_line: int = 1) -> Iterator[FunctionListing]:
    """Each function of a listing. Instructions before any header, as in a pasted fragment, form one without a name."""
    # Every header then follows a newline, which is much faster to search for than the start of a line.
    text = "\n" + text
    target: str | None = None
    opening: re.Match[str] | None = None
    start, line = 0, first_line - 1
    for header in _HEADING.finditer(text):
        # cuobjdump prints the flags inside each function, and nvdisasm once before all.
        if not (header["flags"] and opening and opening["function"]):
            yield from _function(opening, text[start : header.start()], line, target)
            line += text.count("\n", start, header.start())
            opening, start = header, header.start()
        target = _target_after(header, target)
    yield from _function(opening, text[start:], line, target)


def _function(header: re.Match[str] | None, text: str, line: int, target: str | None) -> Iterator[FunctionListing]:
    parts = header.groupdict("") if header else {}
    section, function = parts.get("section", ""), parts.get("function", "")
    if section and not section.startswith(_CODE_PREFIX):
        return
    has_header = bool(section or function)
    if not has_header:
        text = _DEBUGGER_LINE.sub(_as_disassembled, text)
    if has_header or "*/" in text:
        name = section.removeprefix(_CODE_PREFIX) or function or parts.get("dumped", "")
        hides_relocations = bool(function) or (not section and "/* 0x" in text)
        yield FunctionListing(name, text, line, _with_suffix(target, text), not has_header, hides_relocations)


def _as_disassembled(line: re.Match[str]) -> str:
    return f"/*{int(line[1]):04x}*/ {line[2]};"


def _target_after(header: re.Match[str], target: str | None) -> str | None:
    """The target that holds after a header line.

    A `.target` may have lost its suffix, and the flags cannot tell `f` from `a`, so neither replaces a suffix that is
    known.
    """
    if header["target"]:
        is_same_cubin = "code for" not in header[0]
        return target if is_same_cubin and target and target[:-1] == header["target"] else header["target"]
    # Cubins from before CUDA 13 have only the flags.
    number = _ARCHITECTURE_FLAG.search(header["flags"] or "")
    if number and not (target and target[:-1] == f"sm_{number[1]}"):
        return f"sm_{number[1]}a" if "EF_CUDA_ACCELERATORS" in header["flags"] else f"sm_{number[1]}"
    return header["given"] or target


def _with_suffix(target: str | None, code: str) -> str | None:
    """The target with the suffix that its code may need. Either suffix allows all that the bare target does.

    The tools drop the `f` of a target, and those of CUDA 12 the `a` too.
    """
    if not target or not target[-1].isdigit():
        return target
    suffixed = target + ("a" if _MAY_NEED_SUFFIX_A.search(code) else "f")
    return suffixed if TARGET_NAMES.get(suffixed) else target
