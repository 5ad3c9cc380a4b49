"""Decodes what people paste: one value, or the descriptors in a log."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import to_integer
from gpudesc.decoding.formats import Options, readings_of
from gpudesc.decoding.likeness import FoundValue, read_numeral
from gpudesc.decoding.numbers import Number, number_of, numeral_of
from gpudesc.descriptors.base import Descriptor, Packed, format_of, own_layout, to_unsigned
from gpudesc.descriptors.reading import Reading
from gpudesc.enums import Kind
from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.text import LINE_LIMIT, clean, line_too_long, to_text
from gpudesc.targets import Target


class Decoded(NamedTuple):
    """A value found in text. `input` is the value as it was written.

    >>> from gpudesc import decode_lines
    >>> (found,) = decode_lines("idesc=0x08400490")
    >>> found.input, found.readings[0].fields["n"]
    ('idesc=0x08400490', 256)
    """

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

    >>> from gpudesc import decode
    >>> (reading,) = decode("0x4000404000010040")
    >>> reading.format, reading.fields["stride_byte_offset"], reading.legal
    ('smem', 1024, True)
    """
    if isinstance(value, Descriptor) and format in (None, format_of(value).name):
        format, kind, target = format_of(value).name, kind or own_layout(value).kind, target or value.target
    options = Options.of(format, kind, cta_group, ws, target)
    if not isinstance(value, str):
        return _copies(readings_of(_as_number(value, options), options))
    found = [_unless_error(result) for result in decode_argument(value, options)]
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
    """The descriptors in a log, one at a time. Lines without one are skipped.

    >>> from gpudesc import decode_lines
    >>> log = "[rank0]: out=0x7f3a40000000\\n[rank0]: desc_a=0x4000404000010040 desc_b=0x6000404000010040"
    >>> [found.readings[0].legal for found in decode_lines(log)]
    [True, False]
    """
    options = Options.of(format, kind, cta_group, ws, target)
    texts = to_text(lines).split("\n") if isinstance(lines, str | bytes) else map(to_text, lines)
    for found in map(_unless_error, _values_in_log(texts, options)):
        yield Decoded(found.input, _copies(found.readings))


def _unless_error(result: FoundValue | InputError) -> FoundValue:
    if isinstance(result, InputError):
        raise result
    return result


def _copies(readings: tuple[Reading, ...]) -> tuple[Reading, ...]:
    """Copies of cached readings, since callers may change `fields`."""
    return tuple(attrs.evolve(reading, fields=dict(reading.fields)) for reading in readings)


def _as_number(value: object, options: Options) -> Number:
    if isinstance(value, Sized) and not isinstance(value, SupportsIndex):
        size = len(value) * (8 if isinstance(value, bytes | bytearray | memoryview) else 1)
        width = 32 if size == 32 else 64
        return Number(to_unsigned(value, width), width, 16)
    unsigned = to_unsigned(value, 64)
    # An integer has no digits to count, so a named 64-bit format takes it whole.
    whole = options.format in ("smem", "wgmma", "zero-column-mask")
    return number_of(to_integer(value, "the packed value"), 16, 64 if whole else 0) or Number(unsigned, 64, 16)


def decode_argument(text: str, options: Options) -> list[FoundValue | InputError]:
    """The values in a command's argument. If it has only one number, that is decoded however odd it looks."""
    if len(text) > LINE_LIMIT:
        raise line_too_long()
    text = text.strip()
    if text.removeprefix("-").isalnum() and (numeral := numeral_of(text)):
        return [FoundValue("", text, read_numeral(numeral, options))]
    return _values_in_text(text, options)


def _values_in_text(text: str, options: Options) -> list[FoundValue | InputError]:
    """The only number in a text, whatever its name and looks; or else its descriptors, as in a log."""
    # Most commands give a plain number, and start faster without these modules.
    from gpudesc.decoding.logs.halves import joined_runs
    from gpudesc.decoding.logs.runs import RunGatherer
    from gpudesc.decoding.logs.selection import ChosenNumber, readings_for
    from gpudesc.decoding.logs.tokens import tokens_of

    runs = joined_runs(RunGatherer(list(tokens_of(clean(text).strip()))).runs(), options)
    numbers = [ChosenNumber(run.name, numeral) for run in runs for numeral in run.numerals]
    if len(numbers) == 1 and "\\" not in text:
        return [FoundValue(numbers[0].name.text, text, readings_for(numbers[0], options))]
    if results := list(_values_in_log([text], options)):
        return results
    problem = "no value that looks like a descriptor" if numbers else "no number"
    hint = "Give hex such as 0x4000404000010040, or decimal. To read a log, use gpudesc decode < FILE."
    raise unreadable(f"{problem} in {quote(text)}", hint)


def _values_in_log(lines: Iterable[str], options: Options) -> Iterator[FoundValue | InputError]:
    from gpudesc.decoding.logs.reader import LogReader
    from gpudesc.pastes.lines import log_lines

    reader = LogReader(options)
    for line in log_lines(lines):
        yield from reader.read(line)
