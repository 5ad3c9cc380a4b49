"""Finds printed bytes in a log, line by line. It remembers only the lines that the next one may continue."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.pastes.byte_forms import WHOLE, PastedBytes, sightings
from gpudesc.pastes.byte_listings import Listing, Row, rows_in
from gpudesc.pastes.code import LONGEST_PREFIX, writer_of
from gpudesc.syntax.text import clean

# A line without any of these begins no bytes, and most lines are passed over at the cost of one search.
_MAY_HOLD_BYTES = re.compile(
    r"""
      opaque | desc_raw
    # A list, a string, hex digits, or bare numbers.
    | [{\[(] (?: \s*+$ | \[0\] | [^\]\d]{0,20}+\d\w*+(?:[\s,'"(\\]|$) )
    | \\[x0-3]
    | [0-9a-f]{32}
    | (?:\s[-\dxa-f]{1,20}+,?){7}$
    """,
    re.I | re.X,
)
_SHAPE = re.compile(r"\d++|\s++|.")
_MOST_LINES = 160
_SHORTEST_RUN = 32


class _Open(NamedTuple):
    """Bytes that run to the end of a line. `text` has them from their start, and `prefix` stood before that."""

    prefix: str
    text: str
    pasted: PastedBytes


class ByteFinder:
    def __init__(self) -> None:
        self._listing: Listing | None = None
        self._open: _Open | None = None
        self._last_line = 0

    @property
    def first_open_line(self) -> int | None:
        """The first of the lines that may yet turn out to be part of some bytes."""
        if self._listing:
            return self._listing.first_line
        return self._open.pasted.lines[0] if self._open else None

    def read(self, line: str, number: int) -> Iterator[PastedBytes]:
        """The bytes that are complete once this line is known."""
        if not (self._open or self._listing) and len(line) < _SHORTEST_RUN and line.isalnum():
            # One number a line is a common log, and holds no bytes.
            return
        line = clean(line).rstrip()
        if not line:
            # Some pastes have a blank line after every line.
            if number - self._last_line > 1:
                yield from self.finish()
            return
        self._last_line = number
        if self._open:
            text = _continued(self._open, line)
            before, self._open = self._open, None
            if text:
                yield from self._in_text(text, (*before.pasted.lines, number), before.prefix)
                return
            yield before.pasted
        rows = rows_in(line)
        for row in rows:
            yield from self._read_part(line, row, number)
        if not rows:
            yield from self._read_part(line, None, number)

    def _read_part(self, line: str, row: Row | None, number: int) -> Iterator[PastedBytes]:
        if self._listing:
            if self._listing.take(line, row, number):
                return
            if row or not self._listing.awaits(number):
                yield from self.finish()
        if row:
            self._listing = Listing(row, number)
        elif _MAY_HOLD_BYTES.search(line):
            yield from self._in_text(line, (number,))

    def finish(self) -> Iterator[PastedBytes]:
        """What the end of the text leaves."""
        if self._listing:
            yield self._listing.pasted()
        if self._open:
            yield self._open.pasted
        self._listing = self._open = None

    def _in_text(self, text: str, lines: tuple[int, ...], prefix: str | None = None) -> Iterator[PastedBytes]:
        for start, pasted, may_go_on in sightings(text):
            # Only what stands at the start of continued text began on an earlier line.
            pasted = pasted._replace(lines=lines[-1:] if start else lines)
            if self._open:
                continue
            if may_go_on and len(lines) < _MOST_LINES:
                self._open = _Open(text[:start] if prefix is None else prefix, text[start:], pasted)
            else:
                yield pasted


def _continued(before: _Open, line: str) -> str | None:
    """The text with the line joined to it, if that gives more of the same bytes."""
    rest = _without_prefix(line, before.prefix)
    if not set(writer_of(line.removesuffix(rest))) <= set(writer_of(before.prefix)):
        return None
    # Numbers that only spaces separate end with their line. Anything else may be broken in the middle.
    is_spaced = "," not in before.text + rest and re.match(r"[^\\]*[{\[(]", before.text)
    is_index = re.match(r"\s*+\[\d++\]\s*+=", rest)
    if "\\" not in before.text:
        rest = rest.lstrip()
    text = f"{before.text} {rest}" if is_spaced or is_index else before.text + rest
    found = sightings(text)
    if not found or found[0].start:
        return None
    old, new = before.pasted, found[0].pasted
    if new.is_cut and not found[0].may_go_on and not rest.endswith("..."):
        return None
    # A hash at the end of a line is not the start of the digits on the next.
    if before.text.isalnum() and len(new.readings[0].data) > WHOLE:
        return None
    has_changed = (new.readings, new.is_cut) != (old.readings, old.is_cut)
    return text if has_changed or "times>" in rest else None


def _without_prefix(line: str, prefix: str) -> str:
    """The line less the start that it shares with `prefix`, in which numbers and spacing may vary."""
    end = 0
    ours, theirs = (_SHAPE.finditer(text[:LONGEST_PREFIX]) for text in (line, prefix))
    for own, other in zip(ours, theirs, strict=False):
        both = own[0] + other[0]
        if own[0] != other[0] and not both.isdecimal() and not both.isspace():
            break
        if own[0].isspace() or own[0] in "]:|>":
            end = own.end()
    return line[end:]
