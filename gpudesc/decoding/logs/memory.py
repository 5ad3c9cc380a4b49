"""Reads the values in rows of memory, as gdb's x, xxd, hexdump and od print them."""

import re

from gpudesc.decoding.formats import Options, may_be_descriptor, readings_of
from gpudesc.decoding.likeness import looks_real, read_numeral
from gpudesc.decoding.logs.halves import are_instructions
from gpudesc.decoding.logs.names import NO_NAME, Name, NameRole, name_of
from gpudesc.decoding.logs.selection import ChosenNumber
from gpudesc.decoding.numbers import WORD_LIMIT, Numeral, little_endian
from gpudesc.findings import InputError, unreadable
from gpudesc.pastes.rows import MemoryRow, final_offset, is_repeat_mark, memory_rows

_WORDS_IN_A_ROW = 4


class MemoryReader:
    """Reads the rows that one process prints.

    gdb's x is aimed at the values, so all of them count. The other tools dump any file, so their rows count only if the
    dump's first data looks like descriptors.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self.last_row: MemoryRow | None = None
        # The index of the byte order in which the dump reads as descriptors, or whether it has shown other data.
        self._order: int | None = None
        self._has_other_data = False

    def chosen_in(self, text: str) -> list[ChosenNumber] | None:
        """The values on a line, or None if it is no part of a dump."""
        if self.last_row and not self.last_row.has_colon and (is_repeat_mark(text) or self._is_final_offset(text)):
            return []
        found = [self._choices(row) for row in memory_rows(text)]
        if not found or None in found:
            self.last_row = None
            return None
        return [choice for choices in found for choice in choices or ()]

    def _is_final_offset(self, text: str) -> bool:
        offset, last = final_offset(text), self.last_row
        return bool(offset and last and len(offset) == len(last.offset or "") and not re.search(r"desc|=", text))

    def _choices(self, row: MemoryRow) -> list[ChosenNumber] | None:
        previous, self.last_row = self.last_row, row
        continues = previous is not None and previous.unit == row.unit and int(row.offset or "1", 16) > 0
        if not continues:
            self._order, self._has_other_data = None, False
        name = name_of((row.symbol.partition("+")[0][-80:],)) if row.symbol else NO_NAME
        if row.words:
            numerals = self._from_gdb(row, name, continues=continues)
        elif _is_from_a_tool(row, continues=continues):
            numerals = self._from_a_tool(row)
        elif row.unit == 4 and len(row.groups) >= _WORDS_IN_A_ROW and not re.search(r"[^\W\d]", row.before):
            # cuobjdump prints sections as bare words. Those that may be descriptors are left to the rules for text.
            numerals = None if self._options.format or self._may_hold_descriptors(row) else []
        else:
            return None
        name = name._replace(role=NameRole.DESCRIPTOR, own=True, half="")
        return None if numerals is None else [ChosenNumber(name, numeral) for numeral in numerals]

    def _from_gdb(self, row: MemoryRow, name: Name, *, continues: bool) -> list[Numeral] | None:
        words = row.words
        if not row.symbol and not continues and row.unit > 2 and re.search(r"(?i)[a-z]\w*+[ @=]++$", row.before):
            # As in `tile 0x400: 0x1`, which is more likely a sentence.
            return None
        base = 16 if words[0].startswith("0x") else 10
        values, width = [int(word, base) for word in words], 8 * row.unit
        if base == 10 and not continues and (largest := max(map(abs, values))) < WORD_LIMIT and width > 16:
            # A short row does not show its unit.
            width = 8 if largest < 256 and len(values) == _WORDS_IN_A_ROW else 32
            if not row.symbol and width == 32 and all(len(word) <= 4 for word in words):
                return None
        if width * len(values) % 32:
            message = f"the memory dump holds {width * len(values) // 8} bytes"
            raise unreadable(message, "Dump whole values, as with x/gx.")
        return self._numerals(list(words), values, width, base, name)

    def _from_a_tool(self, row: MemoryRow) -> list[Numeral]:
        orders = row.byte_orders()
        if self._order is None:
            self._order = self._telling_order([data for data, _ in orders])
        order = 0 if self._order is None and self._options.format else self._order
        if order is None:
            return []
        data, assumption = orders[order]
        if any(data) and not self._options.format and not any(map(may_be_descriptor, _values_in(data))):
            return []
        guess = f"the text was read as {assumption}" if order else ""
        return [numeral._replace(guess=guess) for numeral in self._numerals_in(data)]

    def _may_hold_descriptors(self, row: MemoryRow) -> bool:
        """For a row of words, each of which may also be a value or a high word by itself."""
        if self._order is None:
            data = row.byte_orders()[0][0]
            one_by_one = b"".join(bytes(4) + data[start : start + 4] for start in range(0, len(data), 4))
            self._order = self._telling_order([data, one_by_one])
        return self._order is not None

    def _telling_order(self, orders: list[bytes]) -> int | None:
        """The index of the first way to read a row in which it looks like descriptors, unless other data came first."""
        if self._has_other_data:
            return None
        for order, data in enumerate(orders):
            if any(map(may_be_descriptor, _values_in(data))) and self._look_real(self._numerals_in(data)):
                return order
        self._has_other_data = any(orders[0])
        return None

    def _numerals_in(self, data: bytes) -> list[Numeral]:
        data = data[: len(data) - len(data) % 4]
        return self._numerals(data.hex(" ").split(), list(data), 8, 16, NO_NAME)

    def _look_real(self, numerals: list[Numeral]) -> bool:
        """Whether at least half of the values that are not 0 look like descriptors."""
        try:
            verdicts = [looks_real(read_numeral(numeral, self._options)[0]) for numeral in numerals if numeral.value]
        except InputError:
            return False
        return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)

    def _numerals(self, texts: list[str], values: list[int], width: int, base: int, name: Name) -> list[Numeral]:
        """The values that consecutive units of `width` bits make in little-endian memory."""
        as_words = self._options.format in ("idesc", "tmem") or name.format == "idesc"
        step = max(1, (32 if as_words else 64) // width)
        numerals = []
        for start in range(0, len(values), step):
            whole = little_endian(" ".join(texts[start : start + step]), values[start : start + step], width, base)
            numerals += self._whole_or_words(whole) if step > 1 else [whole]
        return numerals

    def _whole_or_words(self, whole: Numeral) -> list[Numeral]:
        """Two words in memory are the halves of one value, unless they make sense only as instruction descriptors."""
        options = self._options
        if whole.words or options.format or readings_of(whole.meanings[0], options)[0].legal:
            return [whole]
        high, low = (little_endian(f"{word:#010x}", [word], 32) for word in divmod(whole.value, WORD_LIMIT))
        return [low, high] if are_instructions(low, high, options) else [whole]


def _values_in(data: bytes) -> list[int]:
    return [int.from_bytes(data[start : start + 8], "little") for start in range(0, len(data), 8)]


def _is_from_a_tool(row: MemoryRow, *, continues: bool) -> bool:
    """Whether a row is one of xxd, hexdump or od, and not some numbers that happen to be equally wide."""
    if row.groups[0].startswith("0x") or re.search(r"(?i)desc\w*+\W*+$", row.before):
        return False
    if row.offset is None:
        return row.unit <= 2 and (continues or row.size > 8)
    return row.unit <= 2 or continues or (row.offset.startswith("000") and row.offset.endswith(("0", "8")))
