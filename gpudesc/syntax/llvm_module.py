"""An LLVM IR file as a stream of logical lines."""

import re
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.syntax.llvm import NAME, strip_comments

_LINE = re.compile(r"[^\n]*+\n?")
_STRING = re.compile(r'"[^"]*+"')
_CALL = r"(?:(?:must|no)?tail\s++)?call\s"
_SECOND_CALL = re.compile(rf"[)\d]\s++{_CALL}")
# Strings, brackets, and the words with which an instruction or a label begins.
_MARK = re.compile(
    rf'%{NAME}\s*+=\s*+(?:{_CALL})?|"[^"]*+"|[()\[\]{{}}]'
    rf"|(?<![^\s{{])(?:{_CALL}|(?:ret|br|store|switch)\s|unreachable\b|[-\w$.]++:(?=\s))"
)
_CONTINUES = ("to label ", "unwind ", ",", "[")


def logical_lines(text: str, first_number: int = 1) -> Iterator[tuple[int, str]]:
    """Each instruction, label, closing brace or top-level entity without comments, and the number of its first line."""
    for number, line in _joined_lines(text, first_number):
        if line.startswith("define") or line.endswith("}") or _SECOND_CALL.search(line):
            yield from ((number, part) for part in _split(line))
        else:
            yield number, line


def _split(line: str) -> Iterator[str]:
    """LLVM IR needs no line breaks, so a line written by hand may hold a header, instructions and the closing brace."""
    if line.startswith(("!", "@", "attributes", "declare")) or " = type " in line:
        yield line
        return
    start = depth = 0
    in_header, has_parameters = line.startswith("define"), False
    for mark in _MARK.finditer(line):
        text, cut = mark[0], None
        if in_header and text == "{" and has_parameters and not depth:
            cut, in_header = mark.end(), False
        elif text in ("(", "[", "{"):
            depth += 1
        elif text in (")", "]", "}") and depth:
            depth -= 1
            has_parameters = has_parameters or text == ")"
        elif not (depth or in_header or text.startswith('"')):
            cut = mark.start()
        if cut and line[start:cut].strip():
            yield line[start:cut].strip()
            start = cut
    if line[start:].strip():
        yield line[start:].strip()


def _joined_lines(text: str, first_number: int) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    first = depth = 0
    quoted = False
    for number, match in enumerate(_LINE.finditer(text), first_number):
        line = match[0] if quoted else strip_comments(match[0]).strip()
        if not line:
            continue
        if parts and not (depth > 0 or quoted or parts[-1].endswith((",", "=")) or line.startswith(_CONTINUES)):
            yield first, " ".join(parts)
            parts = []
        if not parts:
            first, depth = number, 0
        parts.append(line)
        if quoted:
            line = '"' + line  # Open again the string that the line before left open.
        if '"' in line:
            line, mark, _ = _STRING.sub("", line).partition('"')
            quoted = bool(mark)
        depth += line.count("(") + line.count("[") - line.count(")") - line.count("]")
    if parts:
        last = " ".join(parts)
        if depth > 0 or quoted or last.endswith((",", "=")) or (last[0] in "!a" and last.count("{") > last.count("}")):
            raise unreadable(f"line {first}: the text ends in the middle of a statement", "Is the file truncated?")
        yield first, last
