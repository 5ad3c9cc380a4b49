"""An LLVM IR file as a stream of logical lines."""

import re
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.syntax.llvm import strip_comments

_LINE = re.compile(r"[^\n]*+\n?")
_STRING = re.compile(r'"[^"]*+"')
_CONTINUES = ("to label ", "unwind ", ",", "[")


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each instruction, label or top-level entity without comments, and the number of its first line."""
    parts: list[str] = []
    first = depth = 0
    quoted = False
    for number, match in enumerate(_LINE.finditer(text), 1):
        line = match[0] if quoted else strip_comments(match[0]).strip()
        if not line:
            continue
        if parts and not (depth > 0 or quoted or parts[-1].endswith((",", "=")) or line.startswith(_CONTINUES)):
            yield first, " ".join(parts)
            parts = []
        if not parts:
            first, depth = number, 0
        parts.append(line)
        if quoted or '"' in line:
            line, mark, _ = _STRING.sub("", '"' * quoted + line).partition('"')
            quoted = bool(mark)
        depth += line.count("(") + line.count("[") - line.count(")") - line.count("]")
    if parts:
        last = " ".join(parts)
        if depth > 0 or quoted or last.endswith((",", "=")) or (last[0] in "!a" and last.count("{") > last.count("}")):
            raise unreadable(f"line {first}: the text ends in the middle of a statement", "Is the file truncated?")
        yield first, last
