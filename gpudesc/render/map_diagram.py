"""A tensor map's bits as a diagram for notebooks: a row for each 64-bit word, and a key to the fields."""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from bitstring import Bits

from gpudesc.bits.plan import WORD_BITS
from gpudesc.findings import DescriptorError
from gpudesc.memory import Im2colMap, TensorMap
from gpudesc.memory.maps.byte_rules import unknown_bits
from gpudesc.memory.maps.codec import Stored
from gpudesc.memory.maps.format import SLOTS
from gpudesc.memory.maps.limits import array_length
from gpudesc.phrases import bit_ranges, runs_of
from gpudesc.pictures import PALETTE

_CELL, _LEFT, _TOP, _ROW, _BAR, _LINE = 12, 64, 22, 38, 20, 17
_RIGHT = _LEFT + WORD_BITS * _CELL
# The width of a character in a label under the bits.
_LETTER = 6.1
_IDLE, _UNKNOWN = "#eeeeee", "#fb9a99"
# The words after these are drawn only if they hold something.
_KNOWN_WORDS = 10
_KEY_COLUMNS = 2


class _Part(NamedTuple):
    name: str
    value: str
    mask: int
    colour: str


def _parts(m: TensorMap, stored: Stored) -> Iterator[_Part]:
    """The fields in use, lowest first, under the names of the arguments."""
    names: dict[str, str | None] = {}
    for array, slots in SLOTS.items():
        used = array_length(array, stored.rank)
        names |= {slot: f"{array}[{index}]" if index < used else None for index, slot in enumerate(slots)}
    values: dict[str, object] = {**stored.fields, "address": hex(stored.number("address"))}
    if isinstance(m, Im2colMap):
        values |= {"lower_corner": m.lower_corner, "upper_corner": m.upper_corner}
    fields = [field for field in stored.layout.parts if field.name in values and names.get(field.name, field.name)]
    for place, field in enumerate(fields):
        value = values[field.name]
        text = str(value).lower() if isinstance(value, bool) else str(value)
        yield _Part(names.get(field.name) or field.name, text, field.mask, PALETTE[place % len(PALETTE)])


def _bar(low: int, high: int, colour: str, tip: str = "") -> str:
    """A box around bits of one word."""
    x, y = _RIGHT - (high % WORD_BITS + 1) * _CELL, _TOP + low // WORD_BITS * _ROW
    size = f'width="{(high - low + 1) * _CELL}" height="{_BAR}"'
    return f'<rect x="{x}" y="{y}" {size} fill="{colour}" stroke="#555"><title>{escape(tip)}</title></rect>'


def _runs_in_words(mask: int, words: int) -> Iterator[tuple[int, int]]:
    for low, high in runs_of(mask):
        for word in range(low // WORD_BITS, min(high // WORD_BITS + 1, words)):
            yield max(low, word * WORD_BITS), min(high, (word + 1) * WORD_BITS - 1)


def _field_shapes(part: _Part, words: int) -> Iterator[str]:
    for low, high in _runs_in_words(part.mask, words):
        yield _bar(low, high, part.colour, f"{part.name} = {part.value}")
        room = (high - low + 1) * _CELL / _LETTER
        label = next((text for text in (f"{part.name} = {part.value}", part.name) if len(text) <= room), "")
        x, y = _RIGHT - (low % WORD_BITS + (high - low + 1) / 2) * _CELL, _TOP + low // WORD_BITS * _ROW + _BAR + 11
        yield f'<text x="{x}" y="{y}" text-anchor="middle" font-size="10">{escape(label)}</text>'


def _digit_shapes(value: int, words: int) -> Iterator[str]:
    centres = [_LEFT + (place + 0.5) * _CELL for place in range(WORD_BITS)]
    for bit in (*range(0, WORD_BITS, 8), WORD_BITS - 1):
        x = centres[-1 - bit]
        yield f'<text x="{x}" y="{_TOP - 6}" text-anchor="middle" font-size="9" fill="#555">{bit}</text>'
    places = " ".join(str(centre - 3.5) for centre in centres)
    for word in range(words):
        digits, y = Bits(uint=(value >> word * WORD_BITS) % 2**WORD_BITS, length=WORD_BITS).bin, _TOP + word * _ROW + 14
        yield f'<text x="{_LEFT - 6}" y="{y}" text-anchor="end" fill="#555">{word * WORD_BITS} +</text>'
        yield f'<text x="{places}" y="{y}" pointer-events="none">{digits}</text>'


def _key_shapes(parts: list[_Part], top: int, rows: int) -> Iterator[str]:
    for place, part in enumerate(parts):
        x, y = _LEFT + place // rows * (_RIGHT - _LEFT) // _KEY_COLUMNS, top + place % rows * _LINE
        label = f"{part.name} [{bit_ranges(part.mask)}] = {part.value}"
        yield f'<rect x="{x}" y="{y - 9}" width="10" height="10" fill="{part.colour}" stroke="#555"/>'
        yield f'<text x="{x + 16}" y="{y}">{escape(label)}</text>'


def map_diagram(m: TensorMap) -> str | None:
    """HTML, with each word's highest bit first. None if the map's bytes are unknown."""
    try:
        stored = Stored(m.to_bytes())
    except DescriptorError:
        return None
    words = max(_KNOWN_WORDS, -(-stored.value.bit_length() // WORD_BITS))
    parts = list(_parts(m, stored))
    shapes = [_bar(word * WORD_BITS, (word + 1) * WORD_BITS - 1, _IDLE) for word in range(words)]
    for part in parts:
        shapes += _field_shapes(part, words)
    shapes += [_bar(low, high, _UNKNOWN, "unknown") for low, high in _runs_in_words(unknown_bits(stored), words)]
    shapes += _digit_shapes(stored.value, words)
    key_top, key_rows = _TOP + words * _ROW + _LINE, -(-len(parts) // _KEY_COLUMNS)
    shapes += _key_shapes(parts, key_top, key_rows)
    across, down = _RIGHT + 12, key_top + key_rows * _LINE
    findings = "".join(f"<pre>{escape(str(finding))}</pre>" for finding in m.check())
    return (
        f"<div><b>{type(m).__name__}</b> as a CUtensorMap. Grey bits are unused, and the words not shown are 0.<br>"
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {across} {down}" width="{across}" style="max-width:100%"'
        f' font-family="monospace" font-size="12" fill="#111"><rect width="100%" height="100%" fill="#fff"/>'
        f"{''.join(shapes)}</svg>{findings}</div>"
    )
