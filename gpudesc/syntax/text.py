"""Bytes to clean text, however an editor or a shell saved them."""

import codecs
import io
import re
from collections.abc import Callable, Iterator

from gpudesc.findings import InputError, unreadable

LINE_LIMIT = 1 << 20

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*+[mK]")
_LOOKALIKES = {
    **dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\xad"), ""),
    **dict.fromkeys([0xA0, 0x202F, 0x3000, *range(0x2000, 0x200B)], " "),
    **dict.fromkeys(map(ord, "\u2212\u2010\u2011\u2013"), "-"),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
}


def encoding_of(head: bytes) -> str:
    for mark, name in _BOMS:
        if head.startswith(mark):
            return name
    even, odd = head[0:64:2], head[1:64:2]
    if odd and not any(odd) and all(even):
        return "utf-16-le"
    return "utf-16-be" if odd and not any(even) and all(odd) else "utf-8-sig"


def clean(text: str) -> str:
    """Drop colour codes and invisible characters, and undo what word processors do to spaces, dashes and quotes."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else text.translate(_LOOKALIKES)


def to_text(data: str | bytes) -> str:
    return clean(data if isinstance(data, str) else data.decode(encoding_of(data[:64]), "replace"))


def line_too_long() -> InputError:
    return unreadable("the line is longer than the limit of 1 MiB", "Is this a binary file?")


def read_lines(stream: io.BufferedIOBase, before_waiting: Callable[[], object] = lambda: None) -> Iterator[str]:
    """The lines of a stream as they arrive, in constant memory. Raises at a line over the limit."""
    chunk = stream.read1(1 << 16)
    while 0 < len(chunk) < 4 and b"\n" not in chunk and (more := stream.read1(1 << 16)):
        chunk += more
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding_of(chunk))("replace"), True)
    pending = ""
    while True:
        *lines, pending = (pending + decoder.decode(chunk, not chunk)).split("\n")
        for line in lines:
            if len(line) > LINE_LIMIT:
                raise line_too_long()
            yield line
        if len(pending) > LINE_LIMIT:
            raise line_too_long()
        if not chunk:
            break
        before_waiting()
        chunk = stream.read1(1 << 16)
    if pending:
        yield pending
