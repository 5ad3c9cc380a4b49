"""Diagrams of the fields in a packed value, with the highest bit of each 64-bit word on the left."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.bits.plan import WORD_BITS
from gpudesc.findings import Finding
from gpudesc.phrases import bit_ranges, runs_of
from gpudesc.pictures.canvas import GREY_INK, IDLE_FILL, Canvas, escaped, text_width

# In pixels: the size of a bit, the top of the first word, the step to the next, and the step between lines of a key.
_BIT_WIDTH, _BIT_HEIGHT, _FIRST_WORD_TOP, _WORD_STEP, _KEY_STEP = 12, 20, 22, 38, 17
_LABEL_SIZE = 10
_KEY_COLUMNS = 2


class DrawnField(NamedTuple):
    """The bits of `mask`, filled with a colour. A field whose `value` is None gets no label."""

    name: str
    value: str | None
    mask: int
    colour: str

    @property
    def label(self) -> str:
        return self.name if self.value is None else f"{self.name} = {self.value}"


class _BitGrid:
    """A value of `width` bits on a new canvas, with a row for each word."""

    def __init__(self, known: KnownBits, width: int, fields: Iterable[DrawnField], left: int) -> None:
        self.canvas = canvas = Canvas(monospace=True)
        self._width, self._row_bits = width, min(width, WORD_BITS)
        self.right = left + self._row_bits * _BIT_WIDTH
        for field in (DrawnField("", None, (1 << width) - 1, IDLE_FILL), *fields):
            for x, y, length in self.boxes(field.mask):
                canvas.rectangle(x, y, length, _BIT_HEIGHT, fill=field.colour, outline=GREY_INK, tip=field.label)
        for bit in (*range(0, self._row_bits, 8), self._row_bits - 1):
            canvas.text(
                self.right - (bit + 0.5) * _BIT_WIDTH,
                _FIRST_WORD_TOP - 6,
                bit,
                anchor="middle",
                size=9,
                colour=GREY_INK,
            )
        for row, low in enumerate(range(0, width, WORD_BITS)):
            bits = reversed(range(low, low + self._row_bits))
            digits = "".join(str(known.value >> bit & 1) if known.covers(1 << bit) else "?" for bit in bits)
            canvas.characters(left, _FIRST_WORD_TOP + row * _WORD_STEP + 14, digits, _BIT_WIDTH)

    def boxes(self, mask: int) -> Iterator[tuple[int, int, int]]:
        """The x, y and width of each run of set bits, cut where it passes from one word to the next."""
        for row, start in enumerate(range(0, self._width, WORD_BITS)):
            for low, high in runs_of((mask >> start) % (1 << self._row_bits)):
                yield (
                    self.right - (high + 1) * _BIT_WIDTH,
                    _FIRST_WORD_TOP + row * _WORD_STEP,
                    (high - low + 1) * _BIT_WIDTH,
                )

    def key_entry(self, x: int, middle: int, field: DrawnField) -> None:
        self.canvas.rectangle(x, middle - 5, 10, 10, fill=field.colour, outline=GREY_INK)
        self.canvas.text(x + 16, middle + 4, f"{field.name} [{bit_ranges(field.mask)}] = {field.value}")


def word_diagram(known: KnownBits, width: int, fields: Sequence[DrawnField]) -> Canvas:
    """A value of up to 64 bits, with a line from each field to its label. Unknown bits show as ?."""
    grid = _BitGrid(known, width, fields, left=10)
    for index, field in enumerate(field for field in fields if field.value is not None):
        middle = _FIRST_WORD_TOP + _WORD_STEP + index * _KEY_STEP
        for x, y, length in grid.boxes(field.mask):
            centre = x + length / 2
            grid.canvas.line((centre, y + _BIT_HEIGHT), (centre, middle), (grid.right + 6, middle), colour="#999")
        grid.key_entry(grid.right + 6, middle, field)
    return grid.canvas


def wide_diagram(value: int, words: int, fields: Sequence[DrawnField]) -> Canvas:
    """The first words of a longer value. Labels stand under the fields that have room, and a key lists them all."""
    left, width = 64, words * WORD_BITS
    grid = _BitGrid(KnownBits.exactly(value, width), width, fields, left)
    for word in range(words):
        grid.canvas.text(
            left - 6, _FIRST_WORD_TOP + word * _WORD_STEP + 14, f"{word * WORD_BITS} +", anchor="end", colour=GREY_INK
        )
    labelled = [field for field in fields if field.value is not None]
    key_rows = -(-len(labelled) // _KEY_COLUMNS)
    for index, field in enumerate(labelled):
        for x, y, length in grid.boxes(field.mask):
            if fitting := [text for text in (field.label, field.name) if text_width(text, _LABEL_SIZE) <= length]:
                grid.canvas.text(x + length / 2, y + _BIT_HEIGHT + 11, fitting[0], anchor="middle", size=_LABEL_SIZE)
        column, row = divmod(index, key_rows)
        x = left + column * (grid.right - left) // _KEY_COLUMNS
        grid.key_entry(x, _FIRST_WORD_TOP + words * _WORD_STEP + (row + 1) * _KEY_STEP - 4, field)
    return grid.canvas


def figure(heading: str, caption: str, canvas: Canvas, findings: Iterable[Finding]) -> str:
    """HTML for a notebook: a bold heading, a caption, the picture and the findings."""
    lines = ["\n".join(map(escaped, str(finding).split("\n"))) for finding in findings]
    below = "".join(f"<pre>{line}</pre>" for line in lines)
    return f"<div><b>{escaped(heading)}</b><br>{escaped(caption)}<br>{canvas.to_svg()}{below}</div>"
