"""Decodes what people paste: one value, or the descriptors in a log."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpudesc.decoding.formats import Options, readings_of
from gpudesc.decoding.numbers import Number, find_numbers, number_of
from gpudesc.decoding.selection import read_candidate, selected
from gpudesc.descriptors.base import Descriptor, Packed, to_unsigned
from gpudesc.descriptors.reading import Reading
from gpudesc.enums import Kind
from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.text import LINE_LIMIT, clean, line_too_long, to_text
from gpudesc.targets import Target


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
    lines: str | bytes | Iterable[str | bytes],
    format: str | None = None,
    kind: Kind | str | None = None,
    cta_group: int | None = None,
    target: Target | str | None = None,
    *,
    ws: bool | None = None,
) -> Iterator[Decoded]:
    """The descriptors in a log, one at a time. Lines without one are skipped."""
    options = Options.of(format, kind, cta_group, ws, target)
    for line in map(to_text, to_text(lines).split("\n") if isinstance(lines, str | bytes) else lines):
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
    return [Decoded(text.strip(), read_candidate(candidates[0], options))]


def decode_line(line: str, options: Options) -> list[Decoded]:
    if len(line) > LINE_LIMIT:
        raise line_too_long()
    candidates = find_numbers(clean(line), words=_reads_words(options))
    found = [Decoded(candidate.text, readings) for candidate, readings in selected(candidates, options)]
    return [Decoded(line.strip(), found[0].readings)] if len(found) == 1 else found


def _reads_words(options: Options) -> bool:
    return options.format in ("idesc", "tmem")
