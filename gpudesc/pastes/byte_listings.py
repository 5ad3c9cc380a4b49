"""Bytes in rows of equally wide hex groups, as gdb's x, xxd, hexdump and od print them."""

import re
from typing import NamedTuple

from gpudesc.pastes.byte_forms import HALF, MOST_BYTES, WHOLE, ByteReading, PastedBytes, joined
from gpudesc.pastes.code import writer_of

_LONGEST_ROW = 2000
_GROUPS = "|".join(
    rf"{group}(?>(?:[ \t]++{group})*)"
    for group in (rf"{prefix}[0-9a-f]{{{digits}}}(?!\S)" for prefix in ("0x", "") for digits in (16, 8, 4, 2))
)
_SYMBOL = r"(?:\s<[^\t]{1,200}?>)?"
# A column of text may follow. Without a colon, an offset is told from the groups by its width.
_WITH_OFFSET = re.compile(
    rf"(?<!\S)(?P<offset>(?:0x[0-9a-f]{{1,16}}|[0-9a-f]{{4,16}})(?={_SYMBOL}:)|[0-9a-f]{{6,8}}){_SYMBOL}(?P<colon>:)?"
    rf"[ \t]++(?P<groups>{_GROUPS})",
    re.I,
)
_BEFORE_OFFSET = re.compile(rf"\s(?=(?:0x)?[0-9a-f]{{4,16}}{_SYMBOL}:\s)", re.I)
_AT_THE_END = re.compile(rf"(?<!\S)(?P<groups>{_GROUPS})\s*+$", re.I)
_LAST_OFFSET = re.compile(r"(?<!\S)([0-9a-f]{6,8})\s*+$", re.I)
_REPEAT_MARK = re.compile(r"(?<!\S)\*\s*+$")
_MAY_BE_ROW = re.compile(
    r"[0-9a-f]{2}:?[ \t]++(?:0x)?[0-9a-f]{2,16}+(?!\S)|:\s++0x[0-9a-f]{16}|:\s++-?\d++\s++-?\d", re.I
)
# gdb's x prints 64-bit words two to a row, and in decimal if that was its last format.
_DECIMAL_WORDS = re.compile(rf"(?<!\S)(0x[0-9a-f]{{1,16}}){_SYMBOL}:\s++(-?\d{{1,20}})\s++(-?\d{{1,20}})$")
_ROW_BYTES = 16
_OD_DIGITS = 7


class Row(NamedTuple):
    writer: tuple[str, ...]
    offset: str | None
    has_colon: bool
    groups: list[str]

    @property
    def unit(self) -> int:
        return len(self.groups[0].removeprefix("0x")) // 2

    @property
    def size(self) -> int:
        return self.unit * len(self.groups)


def rows_in(line: str) -> list[Row]:
    """The row that a line holds after any prefix; or all of them, where a shell or a chat has joined the lines."""
    if len(line) > _LONGEST_ROW or not _MAY_BE_ROW.search(line):
        return []
    parts = _BEFORE_OFFSET.split(line)
    rows = [row for row in map(_row_in, parts if len(parts) > 2 else [line]) if row]
    return [row._replace(writer=writer_of(parts[0])) for row in rows] if len(parts) > 2 else rows


def _row_in(line: str) -> Row | None:
    if words := _DECIMAL_WORDS.search(line):
        in_hex = [f"{int(word) % 2**64:#018x}" for word in words.groups()[1:]]
        return Row(writer_of(line[: words.start()]), words[1], True, in_hex)
    for match in _WITH_OFFSET.finditer(line):
        groups = match["groups"].lower().split()
        row = Row(writer_of(line[: match.start()]), match["offset"], bool(match["colon"]), groups)
        is_offset = row.has_colon or len(match["offset"]) != len(groups[0])
        # A date or a time in a prefix may look like the start of a row.
        if is_offset and (row.size >= _ROW_BYTES // 2 or match.end() == len(line)):
            return row
    if match_at_end := _AT_THE_END.search(line):
        row = Row(writer_of(line[: match_at_end.start()]), None, False, match_at_end["groups"].lower().split())
        # The end of a longer list of unpadded numbers is no row.
        follows_number = re.search(r"(?<!\S)(?:0x)?[0-9a-f]++,?\s++$", line[: match_at_end.start()], re.I)
        if len(row.groups) > 1 and row.size % (_ROW_BYTES // 2) == 0 and not follows_number:
            return row
    return None


class Listing:
    """Rows that follow each other in memory."""

    def __init__(self, first: Row, number: int) -> None:
        self._first = self._last = first
        self._groups = list(first.groups)
        self.first_line = number
        self._numbers = [number]
        # od counts in octal or in decimal, with seven digits.
        may_be_od = first.offset is not None and not first.has_colon and len(first.offset) == _OD_DIGITS
        self._bases = [8, 16, 10] if may_be_od else [16]
        # Where among the groups a `*` stands for an unknown number of repeats of a row.
        self._marks: list[tuple[int, list[str]]] = []

    @property
    def size(self) -> int:
        return self._first.unit * len(self._groups)

    def awaits(self, number: int) -> bool:
        """Whether the listing may go on after this line of other text, such as a pager's question."""
        return self._first.offset is not None and self.size % HALF != 0 and number - self._numbers[-1] <= 3

    def take(self, line: str, row: Row | None, number: int) -> bool:
        """Add the line, if it continues the listing."""
        first = self._first
        if self.size >= MOST_BYTES:
            return False
        if row:
            is_alike = row.writer == first.writer and len(row.groups[0]) == len(first.groups[0])
            if not is_alike or not self._reaches(row.offset):
                return False
            self._groups += row.groups
            self._last = row
        elif _REPEAT_MARK.search(line):
            self._marks.append((len(self._groups), self._last.groups))
        elif not ((last := _LAST_OFFSET.search(line)) and self._reaches(last[1])):
            return False
        self._numbers.append(number)
        return True

    def _reaches(self, offset: str | None) -> bool:
        """Whether the rows so far end at this offset, once the row before a `*` is repeated."""
        start = self._first.offset
        if start is None or offset is None:
            # Without offsets, a `*` in the second half of a record stands for the rest of it.
            return start is offset and not (self._marks and self.size > HALF)
        bases = [base for base in self._bases if base == 16 or all(int(digit, 16) < base for digit in start + offset)]
        for base in bases:
            gap = int(offset, base) - int(start, base) - self.size
            if self._marks and 0 < gap <= MOST_BYTES and gap % self._last.size == 0:
                self._groups += self._last.groups * (gap // self._last.size)
                self._marks.clear()
            elif gap or self._marks:
                continue
            self._bases = bases[bases.index(base) :]
            return True
        return False

    def pasted(self) -> PastedBytes:
        first, groups, remark = self._first, self._groups, ""
        if self._marks:
            place, repeated = self._marks[0]
            if len(self._marks) > 1:
                # Nothing says how the missing rows are shared out.
                groups = groups[:place]
            else:
                repeats = (-self.size % WHOLE) // (first.unit * len(repeated))
                groups = groups[:place] + repeated * repeats + groups[place:]
                remark = f"with * standing for the rows that make up {WHOLE} bytes"
        as_values = joined([int(group, 16) for group in groups], first.unit)
        if first.unit == 1 or groups[0].startswith("0x"):
            readings = [ByteReading(as_values, remark)]
        else:
            # Plain xxd is the one form that shows its order: offsets with colons, and groups of two bytes.
            is_xxd = first.has_colon and first.unit == 2
            in_order = "" if is_xxd else "bytes in memory order"
            readings = [
                ByteReading(as_values, f"little-endian groups of {8 * first.unit} bits {remark}".strip()),
                ByteReading(bytes.fromhex("".join(groups)), f"{in_order} {remark}".strip()),
            ]
            if is_xxd:
                readings.reverse()
        return PastedBytes(tuple(readings), lines=tuple(self._numbers))
