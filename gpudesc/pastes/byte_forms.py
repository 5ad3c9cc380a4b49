"""Bytes as programs print them in running text: lists of numbers, string literals and runs of hex digits."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from gpudesc.pastes.lines import LogLine

# Longer runs of bytes are not collected.
MOST_BYTES = 1 << 13
# The sizes of a tensor map and of its first half, which tell where printed bytes end.
RECORD, HALF_RECORD = 128, 64
# Fewer bytes than these say too little to tell what they are the start of.
TELLING_SIZE = 32
_UNITS = (1, 2, 4, 8)
_WORD_BYTES = 8
# A list without a name, and of fewer numbers, could be anything.
_FEWEST_VALUES = 4
# Enough for 128 bytes in any form, with a label on every line.
MOST_LOOSE_CHARACTERS = 1 << 13


class ByteReading(NamedTuple):
    """The bytes that some text may stand for. `how` says how the text was read, where its form does not settle that."""

    data: bytes
    how: str = ""


class PastedBytes(NamedTuple):
    """Printed bytes: the ways to read them, likeliest first, and the lines that hold them.

    It `is_named` if it stands under the name of a CUtensorMap's member, and `is_cut` if it visibly lacks its end.
    """

    readings: tuple[ByteReading, ...]
    is_named: bool = False
    is_cut: bool = False
    lines: tuple[LogLine, ...] = ()

    @property
    def is_too_short_to_tell(self) -> bool:
        return not self.is_named and all(len(reading.data) < TELLING_SIZE for reading in self.readings)


class ByteMatch(NamedTuple):
    """Bytes that begin at `start` of a line. If they `may_go_on`, the next line may hold more of them."""

    start: int
    pasted: PastedBytes
    may_go_on: bool


def _joined(values: Sequence[int], unit: int) -> bytes:
    """Memory that holds these values, signed or not, in `unit` bytes each."""
    return b"".join((value % 256**unit).to_bytes(unit, "little") for value in values)


def byte_matches(line: str) -> list[ByteMatch]:
    """Whatever in a line may be bytes, from left to right."""
    return sorted(
        [*_lists(line), *_strings(line), *_hex_runs(line), *_last_numbers(line)], key=lambda match: match.start
    )


def loose_numbers(text: str) -> PastedBytes | None:
    """The bytes of a text that is nothing but numbers, each line of which may begin with a label."""
    words = re.sub(r"(?m)^.*[=:]", "", text).lower().replace(",", " ").split()
    readings = _bare_readings(words) if len(words) >= _FEWEST_VALUES else ()
    return PastedBytes(readings) if readings else None


_NUMBER = r"-?(?:0x[0-9a-f]{1,16}+|\d{1,20}+)(?![\da-f]|\.\d)"
_ITEM = re.compile(
    rf"""
    \s*+(?:\[\d++\]\s*+=\s*+)?                  # gdb's and lldb's index
    (?: <\w{{1,20}}?_t\s*+({_NUMBER})>            # cuda.bindings
      | [a-z][\w.]{{0,30}}+\(({_NUMBER})\)        # NumPy's scalars
      | \\?["']({_NUMBER})\\?["']               # JSON's strings
      | ({_NUMBER})[ul]*+(?:\ '(?:\\.|[^'])\d*+')?  # gdb may add the character
    )
    (?:\s*+<repeats\s*+(?P<times>\d{{1,4}})\s*+times>)?\s*+,?
    """,
    re.X | re.I,
)
_OPENING = re.compile(r"""(?P<name>\b(?:opaque|desc_raw)[\\"'\s]*+[=:]\s*+)?[{\[(](?!\d++\]\s*+=)""")
_CLOSING = re.compile(r"\s*+[}\])]")
# A terminal may break a line anywhere, so up to one item may be left unread at its end.
_BROKEN_ITEM = re.compile(r"[^,}\n]{0,30}$")
_BROKEN_FIRST = re.compile(r"""\s*+(?:["']\w{0,20})?$""")


def _lists(line: str) -> Iterator[ByteMatch]:
    position = 0
    while opening := _OPENING.search(line, position):
        values: list[int] = []
        position = opening.end()
        while len(values) <= MOST_BYTES and (item := _ITEM.match(line, position)):
            digits = next(filter(None, item.groups())).lower()
            values += [int(digits, 16 if "x" in digits else 10)] * int(item["times"] or 1)
            position = item.end()
        is_named, is_cut = bool(opening["name"]), not _CLOSING.match(line, position)
        may_go_on = is_cut and bool((_BROKEN_ITEM if values or is_named else _BROKEN_FIRST).match(line, position))
        if len(values) <= MOST_BYTES and (is_named or may_go_on or len(values) >= _FEWEST_VALUES):
            readings = (ByteReading(_joined(values, _WORD_BYTES) if is_named else _memory_of(values)),)
            yield ByteMatch(opening.start(), PastedBytes(readings, is_named, is_cut), may_go_on)


def _memory_of(values: Sequence[int]) -> bytes:
    """The values in the smallest unit that holds them all. Zeros have no width, so their count decides."""
    if not any(values):
        sizes = {unit * len(values) for unit in _UNITS}
        return bytes(max(sizes & {RECORD, HALF_RECORD}, default=len(values)))
    least, most = min(values), max(values)
    return _joined(
        values, next((unit for unit in _UNITS if least >= -(256**unit) // 2 and most < 256**unit), _WORD_BYTES)
    )


_BARE = {10: re.compile(r"-?\d{1,20}"), 16: re.compile(r"(?:0x)?[0-9a-f]{1,16}", re.I)}
# The number of values in a whole record or half of one, in any unit.
_COUNTS = {size // unit for size in (RECORD, HALF_RECORD) for unit in _UNITS}


def _bare_readings(words: Sequence[str]) -> tuple[ByteReading, ...]:
    """The readings of words in each base in which all of them are numbers."""
    bases = [base for base, pattern in _BARE.items() if all(map(pattern.fullmatch, words))]
    return tuple(ByteReading(_memory_of([int(word, base) for word in words])) for base in bases)


def _last_numbers(line: str) -> Iterator[ByteMatch]:
    """The numbers that end a line without brackets around them, if they are as many as a record has."""
    words = line.replace(",", " ").rsplit(maxsplit=RECORD + 1)
    numbers = list(takewhile(lambda word: any(pattern.fullmatch(word) for pattern in _BARE.values()), words[::-1]))
    if len(numbers) in _COUNTS and (readings := _bare_readings(numbers[::-1])):
        yield ByteMatch(len(line), PastedBytes(readings), may_go_on=False)


_STRING_START = re.compile(r"""(?<![\w\\])b?["'](?=[^"']{0,64}?\\[x0-3])""")
_PIECE = re.compile(
    r"""
    (?: b?"(?P<double>(?>(?:\\.|[^"\\])*))(?P<end>")?
      | b?'(?P<single>(?>(?:\\.|[^'\\])*))(?P<stop>')?
      | <incomplete\ sequence\ (?P<rest>[\\\d]++)>
    )
    (?:\s*+<repeats\s*+(?P<times>\d{1,4})\s*+times(?:>|$))?(?P<comma>,)?\s*+
    """,
    re.X,
)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|([0-3]?[0-7]{1,2})|(.))")
_NAMED_ESCAPES = {b"a": b"\a", b"b": b"\b", b"t": b"\t", b"n": b"\n", b"v": b"\v", b"f": b"\f", b"r": b"\r"}
_BROKEN_PIECE = re.compile(r"(?:\\|<[\w\s]{0,20})?$")


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    in_hex, in_octal, character = escape.groups()
    if character:
        return _NAMED_ESCAPES.get(character, character)
    return bytes([int(in_hex, 16) if in_hex else int(in_octal, 8)])


def _strings(line: str) -> Iterator[ByteMatch]:
    """Python's bytes, and gdb's strings, which it prints in pieces where a character repeats."""
    position = 0
    while "\\" in line and (start := _STRING_START.search(line, position)):
        data, position, is_cut = b"", start.start(), False
        is_from_gdb = not start[0].startswith("b")
        while len(data) <= MOST_BYTES and (piece := _PIECE.match(line, position)):
            text = piece["double"] or piece["single"] or piece["rest"] or ""
            times = int(piece["times"] or 1) if piece["single"] else 1
            data += _ESCAPE.sub(_escaped_byte, text.encode(errors="replace"))[: MOST_BYTES + 1] * min(times, RECORD)
            position = piece.end()
            is_cut = not (piece["end"] or piece["stop"] or piece["rest"]) or line.startswith("...", position)
            if is_from_gdb and not piece["comma"]:
                break
        if is_from_gdb and not is_cut and len(data) + 1 in (RECORD, HALF_RECORD):
            # gdb takes an array's last zero for the end of a string.
            data += b"\0"
        if len(data) <= MOST_BYTES:
            may_go_on = len(data) < RECORD and bool(_BROKEN_PIECE.match(line, position))
            yield ByteMatch(start.start(), PastedBytes((ByteReading(data),), is_cut=is_cut), may_go_on)


# Descriptors have 16 digits, and binary numbers begin with 0b.
_HEX_RUN = re.compile(r"(?<!\w)(?!0b[01]++\b)(0x)?([0-9a-f]{32,}+)(?!\w)", re.I)


def _hex_runs(line: str) -> Iterator[ByteMatch]:
    for run in _HEX_RUN.finditer(line):
        prefix, digits = run.groups()
        if len(digits) > 2 * MOST_BYTES:
            continue
        data = bytes.fromhex(digits[: len(digits) // 2 * 2])
        words = [
            int.from_bytes(data[start : start + _WORD_BYTES])
            for start in range(0, len(data) - _WORD_BYTES + 1, _WORD_BYTES)
        ]
        readings = [
            ByteReading(data),
            ByteReading(_joined(words, _WORD_BYTES), "64-bit words, each with its top digit first"),
        ]
        if prefix or len(data) in (RECORD, HALF_RECORD):
            number = int(digits, 16).to_bytes(max(RECORD, len(data) + len(digits) % 2), "little")
            readings.append(ByteReading(number, "one number, with the first byte last"))
        may_go_on = run.end() == len(line) and len(digits) < 2 * RECORD
        yield ByteMatch(run.start(), PastedBytes(tuple(readings)), may_go_on)
