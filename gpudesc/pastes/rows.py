"""Rows of memory, as gdb's x, xxd, hexdump and od print them: an offset, then equally wide groups of digits."""

import re
from typing import NamedTuple

_LONGEST_ROW = 2000
_MAY_BE_ROW = re.compile(r"[0-9a-f]{2}:?[ \t]++(?:0x)?[0-9a-f]{2,16}+(?!\S)|[>0-9a-f]:\s++(?:0x|-?\d++(?:\s|$))", re.I)

# The other patterns are left for re to compile, as most logs have no rows.
_FIELD_START = r"(?<![^\s:>\]|])"
_GROUPS = "|".join(
    rf"{group}(?>(?:[ \t]++{group})*)"
    for group in (rf"{prefix}[0-9a-f]{{{digits}}}(?!\S)" for prefix in ("0x", "") for digits in (16, 8, 4, 2))
)
_SYMBOL = r"(?:\s*+<(?P<symbol>[^\t]{1,400}?)>)?"
_FROM_GDB = (
    rf"(?i){_FIELD_START}(?P<offset>0x(?=[0-9a-f])0*+[0-9a-f]{{0,12}}+){_SYMBOL}:"
    r"(?P<words>(?>(?:\s++0x[0-9a-f]{1,16}+)+)|(?>(?:\s++-?\d{1,20}+)+))\s*+$"
)
# A column of text may follow. Without a colon, an offset is told from the groups by its width.
_WITH_OFFSET = (
    rf"(?i){_FIELD_START}(?P<offset>(?:0x[0-9a-f]{{1,16}}|[0-9a-f]{{4,16}})(?=:|\s<)|[0-9a-f]{{6,8}})"
    rf"{_SYMBOL}(?P<colon>:)?[ \t]++(?P<groups>{_GROUPS})"
)
_WITHOUT_OFFSET = rf"(?i){_FIELD_START}(?P<groups>{_GROUPS})\s*+$"
_BEFORE_OFFSET = r"(?i)\s(?=(?:0x)?[0-9a-f]{4,16}(?:\s<[^\t]{1,400}?>)?:\s)"
_FEWEST_BYTES = 8


class MemoryRow(NamedTuple):
    """One row. `groups` are its hex digits, all equally wide, and `before` is the text that precedes it.

    A row from gdb also has the `symbol` at its address, and its `words` as they were printed, which may be decimal.
    """

    before: str
    offset: str | None
    has_colon: bool
    groups: list[str]
    symbol: str = ""
    words: tuple[str, ...] = ()

    @property
    def unit(self) -> int:
        """The bytes in a group."""
        return len(self.groups[0].removeprefix("0x")) // 2

    @property
    def size(self) -> int:
        return self.unit * len(self.groups)

    def byte_orders(self) -> list[tuple[bytes, str]]:
        """The memory that the groups may show, likeliest first, each with the assumption behind it, if any."""
        groups = [bytes.fromhex(group.removeprefix("0x")) for group in self.groups]
        as_numbers = b"".join(group[::-1] for group in groups)
        if self.unit == 1 or self.groups[0].startswith("0x"):
            return [(as_numbers, "")]
        little_endian = as_numbers, f"little-endian groups of {8 * self.unit} bits"
        # Plain xxd is the one form that shows its order: offsets with colons, and groups of two bytes.
        if self.has_colon and self.unit == 2:
            return [(b"".join(groups), ""), little_endian]
        return [little_endian, (b"".join(groups), "bytes in memory order")]


def memory_rows(text: str) -> list[MemoryRow]:
    """The row that ends a line; or several, where a shell or a chat has joined the lines of a dump."""
    if len(text) > _LONGEST_ROW or not _MAY_BE_ROW.search(text):
        return []
    parts = re.split(_BEFORE_OFFSET, text)
    rows = [row for row in map(_row_in, parts if len(parts) > 2 else [text]) if row]
    return [row._replace(before=rows[0].before) for row in rows]


def is_repeat_mark(text: str) -> bool:
    """Whether a line is the `*` with which hexdump and od stand for repeats of the row above."""
    return bool(re.search(rf"{_FIELD_START}\*\s*+$", text))


def final_offset(text: str) -> str | None:
    """The offset with which hexdump and od end a dump, if the line may be that."""
    match = re.search(rf"(?i){_FIELD_START}([0-9a-f]{{6,8}})\s*+$", text)
    return match[1] if match else None


def _row_in(text: str) -> MemoryRow | None:
    if "0x" in text and (gdb := re.search(_FROM_GDB, text)):
        words = tuple(gdb["words"].lower().split())
        return MemoryRow(text[: gdb.start()], gdb["offset"], True, _groups_of(words), gdb["symbol"] or "", words)
    for match in re.finditer(_WITH_OFFSET, text):
        row = MemoryRow(text[: match.start()], match["offset"], bool(match["colon"]), match["groups"].lower().split())
        is_offset = row.has_colon or len(match["offset"]) != len(row.groups[0])
        # A date or a time may look like the start of a row, but then no column of text follows.
        if is_offset and (row.size >= _FEWEST_BYTES or text[match.end() : match.end() + 2] in ("", "  ")):
            return row
    if bare := re.search(_WITHOUT_OFFSET, text):
        row = MemoryRow(text[: bare.start()], None, False, bare["groups"].lower().split())
        # The end of a longer list of unpadded numbers is no row.
        follows_number = re.search(r"(?i)(?<!\S)(?:0x)?[0-9a-f]++,?\s++$", row.before)
        if len(row.groups) > 1 and row.size % _FEWEST_BYTES == 0 and not follows_number:
            return row
    return None


def _groups_of(words: tuple[str, ...]) -> list[str]:
    """gdb's words in hex, without a last one that is cut short."""
    if words[0].startswith("0x"):
        digits = max(map(len, words)) - len("0x")
        unit = next(unit for unit in (1, 2, 4, 8) if 2 * unit >= digits)
        values = [int(word, 16) for word in (words[:-1] if len(words[-1]) < len(words[0]) else words)]
    else:
        # Decimals do not show their width, but gdb prints two giants, four words, or eight smaller units to a row.
        values = [int(word) for word in words]
        smallest = 1 if all(abs(value) < 256 for value in values) else 2
        unit = {1: 8, 2: 8, 3: 4, 4: 4}.get(len(values), smallest)
    return [f"0x{value % 256**unit:0{2 * unit}x}" for value in values]
