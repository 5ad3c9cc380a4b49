"""Decodes what people paste: one value, or the descriptors in a log."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpudesc.decoding import notes
from gpudesc.decoding.formats import Options, readings_of
from gpudesc.descriptors.base import Descriptor, Packed, to_unsigned
from gpudesc.descriptors.reading import Reading
from gpudesc.enums import Kind
from gpudesc.findings import InputError, errors_in, unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.numbers import Candidate, Number, find_numbers, number_of
from gpudesc.syntax.text import LINE_LIMIT, clean, line_too_long
from gpudesc.targets import Target

_DESCRIPTOR_LABEL = re.compile(r"desc(?!end|ent|ri(?:be|ption))|tmem|zero_?col")
_OTHER_LABEL = re.compile(
    r"(?<!t)addr|ptr|pointer|hash|seed|mask|flag|hint|policy|time|size|bytes|count|(?<![a-z])(?:p?id|pc)$"
)


class Decoded(NamedTuple):
    """A value found in text. `input` is the value as it was written."""

    input: str
    readings: tuple[Reading, ...]

    def to_json(self) -> dict[str, Any]:
        return {"input": self.input, "readings": [reading.to_json() for reading in self.readings]}


def decode(
    value: "str | Packed",
    format: str | None = None,
    kind: Kind | str | None = None,
    cta_group: int | None = None,
    target: Target | str | None = None,
    *,
    ws: bool | None = None,
) -> tuple[Reading, ...]:
    """The readings of one value, likeliest first: every legal kind, or else the nearest with its errors.

    An illegal value is reported in the findings. Only input that cannot be read raises `DescriptorError`.
    """
    if isinstance(value, Descriptor) and format in (None, value._format.name):
        format, kind, target = value._format.name, kind or value._layout.kind, target or value.target
    options = Options.of(format, kind, cta_group, ws, target)
    if not isinstance(value, str):
        return _copies(readings_of(_as_number(value, options), options))
    found = decode_argument(value, options)
    if len(found) > 1:
        raise unreadable(f"{quote(value)} holds {len(found)} values", "Pass one, or use decode_lines.")
    return _copies(found[0].readings)


def decode_lines(
    lines: str | Iterable[str],
    format: str | None = None,
    kind: Kind | str | None = None,
    cta_group: int | None = None,
    target: Target | str | None = None,
    *,
    ws: bool | None = None,
) -> Iterator[Decoded]:
    """The descriptors in a log, one at a time. Lines without one are skipped."""
    options = Options.of(format, kind, cta_group, ws, target)
    for line in lines.splitlines() if isinstance(lines, str) else lines:
        yield from (Decoded(text, _copies(readings)) for text, readings in decode_line(line, options))


def _copies(readings: tuple[Reading, ...]) -> tuple[Reading, ...]:
    """Callers may change `fields`, and the cache must not see it."""
    return tuple(reading._copy() for reading in readings)


def _as_number(value: Any, options: Options) -> Number:
    if hasattr(value, "__len__") and not hasattr(value, "__index__"):
        size = len(value) * (8 if isinstance(value, bytes | bytearray | memoryview) else 1)
        width = 32 if size == 32 else 64
        return Number(to_unsigned(value, width), width, 16)
    unsigned = to_unsigned(value, 64)
    # An integer has no digits to count, so a named 64-bit format takes it whole.
    whole = options.format in ("smem", "wgmma", "zero-column-mask")
    return number_of(int(value), 16, 64 if whole else 0) or Number(unsigned, 64, 16)


def decode_argument(text: str, options: Options) -> list[Decoded]:
    """Text that the user says holds a value, so its only number is taken however odd it looks."""
    found = decode_line(text, options)
    if found:
        return found
    candidates = find_numbers(clean(text), words=_reads_words(options))
    if len(candidates) != 1:
        problem = "no number" if not candidates else "no value that looks like a descriptor"
        raise unreadable(f"{problem} in {quote(text)}", "Give hex such as 0x4000404000010040, or decimal.")
    return [Decoded(text.strip(), _readings(candidates[0], options))]


def decode_line(line: str, options: Options) -> list[Decoded]:
    if len(line) > LINE_LIMIT:
        raise line_too_long()
    candidates = find_numbers(clean(line), words=_reads_words(options))
    found: dict[tuple[int, int], Decoded] = {}
    for candidate in candidates:
        label = candidate.label[-64:]
        named = _DESCRIPTOR_LABEL.search(label) and not _OTHER_LABEL.search(label.rpartition("desc")[2])
        large = candidate.marked or candidate.digits > 4
        if candidate.alone or (named and large and (options.format == "tmem") == ("tmem" in label)):
            readings = _readings(candidate, options)
        elif not (readings := _unnamed_readings(candidate, options, len(candidates))):
            continue
        # A union shows one value in several ways; bare values are kept even when they repeat.
        key = (len(found), 0) if candidate.alone else (readings[0].value, readings[0].known_mask)
        found.setdefault(key, Decoded(candidate.text, readings))
    if len(found) == 1:
        return [Decoded(line.strip(), decoded.readings) for decoded in found.values()]
    return list(found.values())


def _reads_words(options: Options) -> bool:
    return options.format in ("idesc", "tmem")


def _unnamed_readings(candidate: Candidate, options: Options, neighbours: int) -> tuple[Reading, ...]:
    """The readings of a number in prose, or none if it is more likely a pointer, a time or a count."""
    if not candidate.meanings:
        return ()
    value = candidate.meanings[0].value
    if options.format in ("tmem", "zero-column-mask"):
        fits = options.format != "tmem" or not value >> 32
        return _readings(candidate, options) if neighbours == 1 and candidate.marked and fits else ()
    pointer = 0x50 << 40 <= value < 1 << 48 or value >> 48 == 0xFFFF
    half = candidate.meanings[0].half
    if (
        pointer
        or (candidate.digits < 7 and not (half and candidate.marked))
        or _OTHER_LABEL.search(candidate.label[-64:])
    ):
        return ()
    try:
        readings = _readings(candidate, options)
    except InputError:
        return ()
    first, wide = readings[0], value >> 32 > 0
    if options.format in ("smem", "wgmma") and not first.known_mask >> 32:
        return ()
    if candidate.marked:
        likely = candidate.digits >= 15 or _doubt(first) <= (1 if wide else 2)
    else:
        likely = _doubt(first) <= (candidate.digits >= 16)
    return readings if likely else ()


def _doubt(reading: Reading) -> int:
    """How unlike a real descriptor a reading is: its errors, and strides that no layout has."""
    stride, leading = (reading.fields.get(name) or 0 for name in ("stride_byte_offset", "leading_byte_offset"))
    odd_leading = leading > 16 and leading % 128 and reading.fields.get("leading_mode") != "absolute"
    blank = reading.format == "wgmma" and not stride and not reading.value >> 62
    return len(errors_in(reading.findings)) + 2 * bool(stride % 128 or odd_leading or blank)


def _readings(candidate: Candidate, options: Options) -> tuple[Reading, ...]:
    if not candidate.meanings:
        raise unreadable(f"{quote(candidate.text)} exceeds 64 bits", "No descriptor is wider; check for a stray digit.")
    if len(candidate.meanings) == 1:
        return readings_of(candidate.meanings[0], options)
    choices, failure = [], None
    for number in candidate.meanings:
        try:
            readings = readings_of(number, options)
        except InputError as error:
            failure = failure or error
            continue
        # printf's %x gives these lengths; at any other, hex must be flawless to win.
        usual = candidate.digits in (7, 8, 12, 16) or candidate.text[0] == "0"
        doubt = _doubt(readings[0])
        if number.base == 10 or usual or not doubt:
            favourite = 16 if candidate.digits == 16 or candidate.text[0] == "0" else 10
            choices.append((doubt, number.base != favourite, number, readings))
    if failure and not choices:
        raise failure
    *_, taken, readings = min(choices, key=lambda choice: choice[:2])
    note = notes.radix(candidate.text, taken, next(number for number in candidate.meanings if number is not taken))
    return tuple(reading._with(note) for reading in readings)
