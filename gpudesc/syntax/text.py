"""Turns bytes into text without terminal escapes, however an editor or a shell saved them."""

import codecs
import io
import re
from collections.abc import Callable, Iterator

from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import quote

LINE_LIMIT = 1 << 20

# The escape sequences of ECMA-48. Left for re to compile when a text first needs them, as most texts have none.
_CURSOR_TO_COLUMN = r"\x1b\[[\d;]*+[CGHf`]"
_ESCAPE_SEQUENCE = r"""(?x)
    (?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]                    # colours, erasing, modes
  | \x1b[\]PX^_k][^\x07\x1b\x9c\n]*+(?:[\x07\x9c]|\x1b\\)  # titles and links
  | \x1b[ -/]*+[0-~]                                      # character sets, and sequences of two characters
"""
# What terminfo and readline put beside escape sequences: shift out and in, the bell, and the marks around a prompt.
_CONTROLS = r"[\x01\x02\x07\x0e\x0f]"
# A colour code whose escape character was spelled out by JSON, repr, syslog or a pager, or lost in a copy.
_SPELLED_COLOUR = r"""(?x)
    (?:(?<!\\)\\++(?:u001[bB]|x1[bB]|033|e)|\#033|\^\[|ESC|[\u241b\ufffd])(?:\[[\d;:]*+[mK]|\(B)
  | \[\d{1,3}+(?:[;:][\d;:]*+)?m(?!\]|(?:s|in|\d++s)\b)
"""
_LIKE_COLOUR = re.compile(r"\[\d[\d;:]*+[mK]")
_NUL_INSIDE_A_LINE = r"\0[ \t]*+[^\0\n]"
_LOOKALIKES = {
    **dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\xad"), ""),
    **dict.fromkeys([0xA0, 0x202F, 0x3000, *range(0x2000, 0x200B)], " "),
    **dict.fromkeys(map(ord, "\u2212\u2010\u2011\u2013"), "-"),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
}


def clean(text: str) -> str:
    """Drop terminal escapes and invisible characters, and undo what word processors do to spaces, dashes and quotes.

    Raises if the text has NUL characters, unless they end a line, as the terminator of NVRTC's PTX does.
    """
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text or "\x9b" in text:
        text = re.sub(_CONTROLS, "", re.sub(_ESCAPE_SEQUENCE, "", re.sub(_CURSOR_TO_COLUMN, " ", text)))
    if "[" in text and _LIKE_COLOUR.search(text):
        text = re.sub(_SPELLED_COLOUR, "", text)
    if "\0" in text:
        text = _without_terminators(text)
    return text if text.isascii() else text.translate(_LOOKALIKES)


def _without_terminators(text: str) -> str:
    nul = re.search(_NUL_INSIDE_A_LINE, text)
    if not nul:
        return text.replace("\0", "")
    number = text.count("\n", 0, nul.start()) + 1
    where = f"line {number}" if "\n" in text else quote(text, 24)
    raise unreadable(
        f"{where} has NUL characters: this is binary data, or text of which only a part is UTF-16",
        r"PowerShell's >> appends UTF-16. Write the whole text in one encoding, or pass it through tr -d '\0'.",
    )


def _encoding_of(data: bytes) -> str:
    # `gpudesc decode VALUE` reads no bytes, and starts sooner without this module.
    import json

    return json.detect_encoding(data)


def decoded(data: bytes) -> str:
    """The characters of UTF-8, UTF-16 or UTF-32 bytes, as they are."""
    return data.decode(_encoding_of(data), "replace")


def to_text(data: str | bytes) -> str:
    return clean(data if isinstance(data, str) else decoded(data))


def line_too_long() -> InputError:
    return unreadable("the line is longer than the limit of 1 MiB", "Is this a binary file?")


def read_lines(stream: io.BufferedIOBase, before_waiting: Callable[[], object] = lambda: None) -> Iterator[str]:
    """The lines of a stream as they arrive, in constant memory. Raises at a line over the limit, or with NULs."""
    chunk = stream.read1(1 << 16)
    characters = codecs.getincrementaldecoder(_encoding_of(chunk))("replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    pending = ""
    while True:
        *lines, pending = (pending + decoder.decode(chunk, not chunk)).split("\n")
        for line in lines:
            if len(line) > LINE_LIMIT:
                raise line_too_long()
            yield _without_terminators(line) if "\0" in line else line
        if len(pending) > LINE_LIMIT:
            raise line_too_long()
        if not chunk:
            break
        before_waiting()
        chunk = stream.read1(1 << 16)
    if pending:
        yield _without_terminators(pending)
