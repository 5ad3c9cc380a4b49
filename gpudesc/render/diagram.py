"""A descriptor's bits as a diagram for notebooks."""

import itertools

from gpudesc.descriptors.reading import Reading, known_bits_of, layout_of
from gpudesc.pictures.bit_diagrams import DrawnField, figure, word_diagram
from gpudesc.pictures.canvas import FAULT_FILL, PALETTE
from gpudesc.render.readings import rows_of, title_of, value_of


def bit_diagram(reading: Reading) -> str:
    """HTML. Wrong fields are red, and reserved bits are labelled only if they are set."""
    rows = [row for row in rows_of(reading) if row.field.name != "reserved" or row.wrong]
    fields = [
        DrawnField(row.field.name, row.meaning, row.field.mask, FAULT_FILL if row.wrong else colour)
        for row, colour in zip(rows, itertools.cycle(PALETTE))
    ]
    canvas = word_diagram(known_bits_of(reading), layout_of(reading).width, fields)
    return figure(reading.summary, f"{value_of(reading)}: {title_of(reading)}", canvas, reading.findings)
