"""A tensor map's bits as a diagram for notebooks."""

from collections.abc import Iterator

from gpudesc.bits.plan import WORD_BITS
from gpudesc.findings import DescriptorError
from gpudesc.memory import Im2colMap, TensorMap
from gpudesc.memory.maps.byte_rules import unknown_bits
from gpudesc.memory.maps.codec import Stored
from gpudesc.memory.maps.format import SLOTS
from gpudesc.memory.maps.limits import array_length
from gpudesc.pictures.bit_diagrams import DrawnField, figure, wide_diagram
from gpudesc.pictures.canvas import FAULT_FILL, PALETTE

# The words after these are drawn only if they hold something.
_KNOWN_WORDS = 10


def _fields(m: TensorMap, stored: Stored) -> Iterator[DrawnField]:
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
        yield DrawnField(names.get(field.name) or field.name, text, field.mask, PALETTE[place % len(PALETTE)])


def map_diagram(m: TensorMap) -> str | None:
    """HTML, with each word's highest bit first. None if the map's bytes are unknown."""
    try:
        stored = Stored(m.to_bytes())
    except DescriptorError:
        return None
    words = max(_KNOWN_WORDS, -(-stored.value.bit_length() // WORD_BITS))
    fields = [*_fields(m, stored), DrawnField("unknown", None, unknown_bits(stored), FAULT_FILL)]
    caption = "Grey bits are unused, and the words not shown are 0."
    return figure(f"{type(m).__name__} as a CUtensorMap", caption, wide_diagram(stored.value, words, fields), m.check())
