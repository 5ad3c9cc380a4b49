"""Lines that a logger packed into a JSON string."""

import re
from collections.abc import Iterator

_STRING = re.compile(r'"(?P<contents>(?>(?:[^"\\]++|\\.)*))"?')
_BREAK = re.compile(r"\\+(?:r\\+n|[rn])")
_KEY = re.compile(r'desc\w*"\s*:\s*$', re.I)


def unescaped_lines(line: str) -> Iterator[tuple[str, bool]]:
    """The lines within a line, each with whether it is only the wrapping around the logged text."""
    if "\\" not in line:
        yield line, False
        return
    line = re.sub(r"\\{2,}", r"\\\\", line)
    position = 0
    for string in _STRING.finditer(line):
        start, end = string.span()
        if _BREAK.search(string["contents"]) and not _KEY.search(line, max(0, start - 40), start):
            yield from _pieces(line[position:start], is_wrapping=True)
            yield from _pieces(string["contents"], is_wrapping=False)
            position = end
    yield from _pieces(line[position:], is_wrapping=position > 0)


def _pieces(text: str, *, is_wrapping: bool) -> Iterator[tuple[str, bool]]:
    for piece in _BREAK.split(text):
        yield re.sub(r'\\+"', '"', re.sub(r"\\+t", "\t", piece)), is_wrapping
