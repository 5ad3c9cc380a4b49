"""Bytes to clean text, however an editor or a shell saved them."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator

from gpudesc.findings import InputError, unreadable

LINE_LIMIT = 1 << 20

_COLOUR = re.compile(r"\x1b\[[0-9;]*+[mK]")
_LOOKALIKES = {
    **dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\xad"), ""),
    **dict.fromkeys([0xA0, 0x202F, 0x3000, *range(0x2000, 0x200B)], " "),
    **dict.fromkeys(map(ord, "\u2212\u2010\u2011\u2013"), "-"),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
}


def clean(text: str) -> str:
    """Drop colour codes and invisible characters, and undo what word processors do to spaces, dashes and quotes."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else text.translate(_LOOKALIKES)


def to_text(data: str | bytes) -> str:
    return clean(data if isinstance(data, str) else data.decode(json.detect_encoding(data), "replace"))


def line_too_long() -> InputError:
    return unreadable("the line is longer than the limit of 1 MiB", "Is this a binary file?")


def read_lines(stream: io.BufferedIOBase, before_waiting: Callable[[], object] = lambda: None) -> Iterator[str]:
    """The lines of a stream as they arrive, in constant memory. Raises at a line over the limit."""
    chunk = stream.read1(1 << 16)
    characters = codecs.getincrementaldecoder(json.detect_encoding(chunk))("replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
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
