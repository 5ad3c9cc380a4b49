"""Finds printed bytes in a log, where they may run over several lines and between the lines of other processes."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpudesc.pastes.byte_forms import HALF_RECORD, MOST_BYTES, RECORD, ByteReading, PastedBytes, byte_matches
from gpudesc.pastes.lines import LogLine, Writer, writer_of
from gpudesc.pastes.prefixes import process_of, shared_start
from gpudesc.pastes.rows import MemoryRow, final_offset, is_repeat_mark, memory_rows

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
_MOST_LINES = 160
_SHORTEST_RUN = 32
# A process that other processes have left this many lines behind is taken to have finished.
_LONGEST_SILENCE = 2000
# Other text, such as a pager's question, may take this many lines between two rows.
_MOST_LINES_BETWEEN_ROWS = 2
_OD_OFFSET_DIGITS = 7


def bytes_and_lines(
    lines: Iterable[LogLine], is_wanted: Callable[[PastedBytes], bool]
) -> Iterator[PastedBytes | LogLine]:
    """The wanted bytes and all other lines, in order. A line waits only while it may be part of some bytes."""
    finders: dict[Writer, _Finder] = {}
    # What each line will be replaced with, by its serial number.
    held: dict[int, list[PastedBytes | LogLine]] = {}

    def replace_lines(found: Iterable[PastedBytes]) -> None:
        for pasted in filter(is_wanted, found):
            for own in pasted.lines:
                held[own.serial] = [item for item in held[own.serial] if item is not own]
            held[pasted.lines[0].serial].append(pasted)

    for line in lines:
        if not finders and len(line.text) < _SHORTEST_RUN and line.text.isalnum():
            # One number a line is a common log, and holds no bytes.
            yield line
            continue
        writer = writer_of(line, finders, by_shape=True)
        finder = finders.pop(writer, None) or _Finder()
        held[line.serial] = [line]
        replace_lines(finder.read(line))
        if finder.open_lines:
            finders[writer] = finder
        oldest = next(iter(finders), None)
        if oldest and finders[oldest].open_lines[-1].serial < line.serial - _LONGEST_SILENCE:
            replace_lines(finders.pop(oldest).finish())
        first_open = min([each.open_lines[0].serial for each in finders.values()], default=line.serial + 1)
        while held and (serial := next(iter(held))) < first_open:
            yield from held.pop(serial)
    for finder in finders.values():
        replace_lines(finder.finish())
    for items in held.values():
        yield from items


class _OpenText(NamedTuple):
    """Bytes in running text that reach the end of a line. `text` has them from their start, and follows `before`."""

    before: str
    text: str
    pasted: PastedBytes


class _Finder:
    """Finds the bytes in the lines of one process."""

    def __init__(self) -> None:
        self._dump: _MemoryDump | None = None
        self._open: _OpenText | None = None
        self._was_blank = False

    @property
    def open_lines(self) -> tuple[LogLine, ...]:
        """The lines of the bytes that the next line may continue."""
        if self._dump:
            return self._dump.lines
        return self._open.pasted.lines if self._open else ()

    def read(self, line: LogLine) -> Iterator[PastedBytes]:
        """The bytes that are complete once this line is known."""
        text = line.text.rstrip()
        was_blank, self._was_blank = self._was_blank, not text
        if not text:
            # Some pastes have a blank line after every line.
            if was_blank:
                yield from self.finish()
            return
        if self._open:
            opened, self._open = self._open, None
            if longer := _continued(opened, text):
                yield from self._in_text(longer, (*opened.pasted.lines, line), opened.before)
                return
            yield opened.pasted
        rows = memory_rows(text)
        for row in rows:
            if not (self._dump and self._dump.take_row(row, line)):
                yield from self.finish()
                self._dump = _MemoryDump(row, line)
        if rows or (self._dump and self._dump.take_mark(line)):
            return
        if self._dump and not self._dump.may_skip_a_line():
            yield from self.finish()
        if _MAY_HOLD_BYTES.search(text):
            yield from self._in_text(text, (line,))

    def finish(self) -> Iterator[PastedBytes]:
        if self._dump:
            yield self._dump.pasted()
        if self._open:
            yield self._open.pasted
        self._dump = self._open = None

    def _in_text(self, text: str, lines: tuple[LogLine, ...], before: str | None = None) -> Iterator[PastedBytes]:
        for start, pasted, may_go_on in byte_matches(text):
            # Only what stands at the start of continued text began on an earlier line.
            pasted = pasted._replace(lines=lines[-1:] if start else lines)
            if may_go_on and len(lines) < _MOST_LINES:
                self._open = _OpenText(text[:start] if before is None else before, text[start:], pasted)
                return
            yield pasted


def _continued(opened: _OpenText, line: str) -> str | None:
    """The text with the line joined to it, if that gives more of the same bytes."""
    prefix = shared_start(line, opened.before)
    if not set(process_of(prefix)) <= set(process_of(opened.before)):
        return None
    rest = line[len(prefix) :]
    # Numbers that only spaces separate end with their line. Anything else may be broken in the middle.
    is_spaced = "," not in opened.text + rest and re.match(r"[^\\]*[{\[(]", opened.text)
    is_index = re.match(r"\s*+\[\d++\]\s*+=", rest)
    if "\\" not in opened.text:
        rest = rest.lstrip()
    text = f"{opened.text} {rest}" if is_spaced or is_index else opened.text + rest
    found = byte_matches(text)
    if not found or found[0].start:
        return None
    old, new = opened.pasted, found[0].pasted
    if new.is_cut and not found[0].may_go_on and not rest.endswith("..."):
        return None
    # A hash at the end of a line is not the start of the digits on the next.
    if opened.text.isalnum() and len(new.readings[0].data) > RECORD:
        return None
    has_changed = (new.readings, new.is_cut) != (old.readings, old.is_cut)
    return text if has_changed or "times>" in rest else None


class _MemoryDump:
    """Rows that follow each other in memory."""

    def __init__(self, first: MemoryRow, line: LogLine) -> None:
        self.lines: tuple[LogLine, ...] = (line,)
        self._first = self._last = first
        self._groups = list(first.groups)
        self._skipped_lines = 0
        # od counts in octal or in decimal, with seven digits.
        may_be_od = first.offset is not None and not first.has_colon and len(first.offset) == _OD_OFFSET_DIGITS
        self._bases = [8, 16, 10] if may_be_od else [16]
        # Where among the groups a `*` stands for an unknown number of repeats of a row.
        self._marks: list[tuple[int, list[str]]] = []

    @property
    def _size(self) -> int:
        return self._first.unit * len(self._groups)

    def may_skip_a_line(self) -> bool:
        """Counts a line of other text, and says whether the dump may go on after it."""
        self._skipped_lines += 1
        is_unfinished = self._first.offset is not None and self._size % HALF_RECORD != 0
        return is_unfinished and self._skipped_lines <= _MOST_LINES_BETWEEN_ROWS

    def take_row(self, row: MemoryRow, line: LogLine) -> bool:
        """Adds the row, if it continues the dump."""
        first = self._first
        is_alike = len(row.groups[0]) == len(first.groups[0]) and process_of(row.before) == process_of(first.before)
        if self._size >= MOST_BYTES or not is_alike or not self._reaches(row.offset):
            return False
        self._groups += row.groups
        self._last = row
        self._add(line)
        return True

    def take_mark(self, line: LogLine) -> bool:
        """Adds the line, if it is the dump's `*` or its final offset."""
        if len(self.lines) >= MOST_BYTES:
            return False
        if is_repeat_mark(line.text):
            self._marks.append((len(self._groups), self._last.groups))
        elif not ((offset := final_offset(line.text)) and self._reaches(offset)):
            return False
        self._add(line)
        return True

    def _add(self, line: LogLine) -> None:
        self.lines += (line,)
        self._skipped_lines = 0

    def _reaches(self, offset: str | None) -> bool:
        """Whether the rows so far end at this offset, once the row before a `*` is repeated."""
        start = self._first.offset
        if start is None or offset is None:
            # Without offsets, a `*` in the second half of a record stands for the rest of it.
            return start is offset and not (self._marks and self._size > HALF_RECORD)
        bases = [base for base in self._bases if base == 16 or all(int(d, 36) < base for d in start + offset)]
        for base in bases:
            gap = int(offset, base) - int(start, base) - self._size
            if self._marks and 0 < gap <= MOST_BYTES and gap % self._last.size == 0:
                self._groups += self._last.groups * (gap // self._last.size)
                self._marks.clear()
            elif gap or self._marks:
                continue
            self._bases = bases[bases.index(base) :]
            return True
        return False

    def pasted(self) -> PastedBytes:
        groups, remark = self._groups, ""
        if self._marks:
            place, repeated = self._marks[0]
            if len(self._marks) > 1:
                # Nothing says how the missing rows are shared out.
                groups = groups[:place]
            else:
                repeats = (-self._size % RECORD) // (self._first.unit * len(repeated))
                groups = groups[:place] + repeated * repeats + groups[place:]
                remark = f"with * standing for the rows that make up {RECORD} bytes"
        orders = self._first._replace(groups=groups).byte_orders()
        return PastedBytes(
            tuple(ByteReading(data, f"{how} {remark}".strip()) for data, how in orders), lines=self.lines
        )
