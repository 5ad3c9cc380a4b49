"""Reads tables whose header names the columns: CSV, Markdown and aligned columns."""

import csv
import re
from typing import NamedTuple

from gpudesc.decoding.logs.names import NO_NAME, Name, NameRole, name_of
from gpudesc.decoding.numbers import numeral_of

_DELIMITERS = "\t|;, "
_LONGEST_ROW = 1 << 16
_TITLE = re.compile(r"(?:[^\W\d]|#)[-\w .#/()\[\]]{0,60}|")


class LogTable(NamedTuple):
    """A table's header: the name of each column, and the character between them."""

    delimiter: str
    columns: tuple[Name, ...]

    def cells(self, line: str) -> list[tuple[Name, str]] | None:
        """Each cell under its column's name, or None if the line is no row of this table."""
        cells = _split(line, self.delimiter)
        columns = self.columns
        if len(cells) == len(columns) + 1 and cells[0].isdigit():
            # pandas gives its index no title.
            columns = (Name(role=NameRole.OTHER), *columns)
        if len(cells) != len(columns) or not any(map(numeral_of, cells)):
            return None
        row = list(zip(columns, cells, strict=True))
        if self.delimiter == " " and not _fits_columns(row):
            return None
        return row


def _fits_columns(row: list[tuple[Name, str]]) -> bool:
    """Whether a row has a value under a descriptor's title. With spaces as delimiter, any sentence may be a header."""
    numerals = [numeral_of(cell) for name, cell in row if name.role is NameRole.DESCRIPTOR or name.half]
    return any(numeral and not (numeral.is_small and numeral.value) for numeral in numerals)


def table_of(line: str) -> LogTable | None:
    """The table that a line is the header of: it holds only titles, and one of them says what its column is."""
    # No title has these marks, so they end a prefix that the front end does not know.
    line = re.sub(r"^.*[:>] ", "", line) if ": " in line or "> " in line else line
    delimiter = next((delimiter for delimiter in _DELIMITERS if delimiter in line), "")
    titles = _split(line, delimiter) if delimiter else []
    if len(titles) < 2 or not all(map(_TITLE.fullmatch, titles)):
        return None
    if any(numeral_of(word) for title in titles for word in title.split()):
        return None
    columns = tuple(name_of(tuple(title.split())) if title else NO_NAME for title in titles)
    if any(name.role is NameRole.DESCRIPTOR or name.half for name in columns):
        return LogTable(delimiter, columns)
    if delimiter != " " and any(name.role is NameRole.OTHER for name in columns):
        return LogTable(delimiter, columns)
    return None


def _split(line: str, delimiter: str) -> list[str]:
    if len(line) > _LONGEST_ROW:
        return []
    if delimiter == " ":
        return line.split()
    return [cell.strip(" `*") for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
