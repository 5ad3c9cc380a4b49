"""A reading as a labelled bit diagram for notebooks."""

from html import escape

from bitstring import Bits

from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.phrases import bit_ranges, runs_of
from gpudesc.pictures import PALETTE
from gpudesc.render.readings import Row, rows_of, title_of, value_of

_CELL, _MARGIN, _LINE = 13, 10, 17


def _colour(row: Row, place: int | None) -> str:
    """Red for a fault, grey for a part without a label, and else one colour a label."""
    if row.wrong:
        return "#fb9a99"
    if place is None:
        return "#eeeeee"
    return PALETTE[place % len(PALETTE)]


def bit_diagram(reading: Reading) -> str:
    """HTML: the bits, highest first, with a line from each field to its label."""
    width, rows = layout_of(reading).width, rows_of(reading)
    digits, known = (Bits(uint=number, length=width).bin for number in (reading.value, reading.known_mask))
    labelled = [row for row in rows if row.field.name != "reserved" or row.wrong]
    right = _MARGIN + width * _CELL
    shapes, longest = [], 0
    for row in rows:
        place = labelled.index(row) if row in labelled else None
        colour = _colour(row, place)
        for low, high in runs_of(row.field.mask):
            x, length = right - (high + 1) * _CELL, (high - low + 1) * _CELL
            shapes.append(f'<rect x="{x}" y="20" width="{length}" height="22" fill="{colour}" stroke="#555"/>')
            if place is not None:
                y = 58 + place * _LINE
                shapes.append(f'<path d="M{x + length / 2} 42V{y}H{right + 6}" fill="none" stroke="#999"/>')
        if place is not None:
            label = f"{row.field.name} [{bit_ranges(row.field.mask)}] = {row.meaning}"
            longest, y = max(longest, len(label)), 58 + place * _LINE
            shapes.append(f'<rect x="{right + 6}" y="{y - 5}" width="10" height="10" fill="{colour}" stroke="#555"/>')
            shapes.append(f'<text x="{right + 22}" y="{y + 4}">{escape(label)}</text>')
    for index, (digit, is_known) in enumerate(zip(digits, known, strict=True)):
        centre, bit = _MARGIN + (index + 0.5) * _CELL, width - 1 - index
        shapes.append(f'<text x="{centre}" y="35" text-anchor="middle">{digit if is_known == "1" else "?"}</text>')
        if bit % 8 == 0 or not index:
            shapes.append(f'<text x="{centre}" y="15" text-anchor="middle" font-size="9" fill="#555">{bit}</text>')
    across, down = right + 32 + round(longest * 7.3), 56 + len(labelled) * _LINE
    findings = "".join(f"<pre>{escape(str(finding))}</pre>" for finding in reading.findings)
    return (
        f"<div><code>{value_of(reading)}</code> {escape(title_of(reading))}<br><b>{escape(reading.summary)}</b><br>"
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {across} {down}" width="{across}" style="max-width:100%"'
        f' font-family="monospace" font-size="12" fill="#111"><rect width="100%" height="100%" fill="#fff"/>'
        f"{''.join(shapes)}</svg>{findings}</div>"
    )
