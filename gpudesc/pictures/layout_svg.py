"""A layout as a labelled SVG: the operand on the left, shared memory on the right."""

from itertools import pairwise

from gpudesc.enums import Major
from gpudesc.geometry.footprint import LBO, SBO, Footprint
from gpudesc.geometry.operand import TypedFootprint
from gpudesc.geometry.storage import CHUNK
from gpudesc.phrases import hex_value
from gpudesc.pictures.canvas import BLUE_INK, IDLE_FILL, PALETTE, RED_INK, Canvas
from gpudesc.pictures.chunks import CHUNKS_PER_LINE, Chunk, by_line, heading, shown_chunks, swizzle_words
from gpudesc.swizzles import LINE

# In pixels: the size of a cell, and the corner of the operand's first cell.
_WIDTH, _HEIGHT, _TOP, _LEFT = 50, 21, 152, 118
_MARGIN, _SMALL_TEXT = 16, 11
_NAMES, _INK = {LBO: "LBO", SBO: "SBO"}, {LBO: BLUE_INK, SBO: RED_INK}


def _cell(canvas: Canvas, x: int, y: int, fill: str, label: object) -> None:
    canvas.rectangle(x, y, _WIDTH, _HEIGHT, fill=fill, outline="#fff")
    canvas.text(x + _WIDTH / 2, y + 15, label, anchor="middle", size=_SMALL_TEXT)


def _column_label(canvas: Canvas, x: int, label: str) -> None:
    canvas.text(x + _WIDTH / 2, _TOP - 6, label, anchor="middle", size=_SMALL_TEXT)


def _row_label(canvas: Canvas, x: int, y: int, label: object) -> None:
    canvas.text(x - 6, y + 15, label, anchor="end", size=_SMALL_TEXT)


def _atom_frame(canvas: Canvas, x: int, y: int, columns: int, rows: int) -> None:
    canvas.rectangle(x, y, columns * _WIDTH, rows * _HEIGHT, outline="#222", thickness=2)


def _draw_operand(canvas: Canvas, operand: TypedFootprint, chunks: list[Chunk]) -> None:
    """The chunks in the operand's own order, with a frame around each swizzle atom and arrows for LBO and SBO."""
    footprint = operand.footprint
    atom, steps, last = footprint.atom, footprint.steps, chunks[-1]
    rows, columns, per_atom = last.row + 1, last.column + 1, atom.width // CHUNK
    along, across = ("k", "mn") if footprint.major is Major.K else ("mn", "k")
    for row, column, address, _ in chunks:
        _cell(canvas, _LEFT + column * _WIDTH, _TOP + row * _HEIGHT, PALETTE[column % CHUNKS_PER_LINE], address)
    for column in range(columns):
        _, first = operand.oriented(*operand.element_at(0, CHUNK * column))
        _column_label(canvas, _LEFT + column * _WIDTH, f"{along} {first}")
    for row in range(rows):
        _row_label(canvas, _LEFT, _TOP + row * _HEIGHT, f"{across} {row}")
    edges = sorted({0, columns, *range(per_atom - footprint.row_start // CHUNK, columns, per_atom)})
    for row in range(0, rows, atom.rows):
        for start, end in pairwise(edges):
            _atom_frame(canvas, _LEFT + start * _WIDTH, _TOP + row * _HEIGHT, end - start, min(atom.rows, rows - row))
    if rows > atom.rows:
        ink, x, height = _INK[steps.across], _LEFT - 50, atom.rows * _HEIGHT
        canvas.arrow((x, _TOP), (x, _TOP + height), colour=ink)
        for offset, text in ((-2, _NAMES[steps.across]), (13, footprint.offset(steps.across))):
            canvas.text(x - 6, _TOP + height / 2 + offset, text, anchor="end", colour=ink, bold=True)
    if len(edges) > 2:
        ink, y = _INK[steps.along], _TOP - 24
        canvas.arrow((_LEFT, y), (_LEFT + edges[1] * _WIDTH, y), colour=ink)
        canvas.text(_LEFT, y - 7, f"{_NAMES[steps.along]} {footprint.offset(steps.along)}", colour=ink, bold=True)


def _colour_and_label(chunks: list[Chunk]) -> tuple[str, str]:
    if not chunks:
        return IDLE_FILL, ""
    if len(chunks) > 1:
        return "#fb6a6a", "overlap"
    return PALETTE[chunks[0].column % CHUNKS_PER_LINE], chunks[0].label


def _draw_memory(canvas: Canvas, footprint: Footprint, chunks: list[Chunk], left: int) -> int:
    """The chunks in the order of their addresses, a 128-byte line to a row. Returns the y below the last row."""
    for slot in range(CHUNKS_PER_LINE):
        _column_label(canvas, left + slot * _WIDTH, f"slot {slot}")
    rows_by_atom: dict[int, list[int]] = {}
    y, previous = _TOP, None
    for address, slots in by_line(chunks).items():
        if previous is not None and address != previous + LINE:
            canvas.text(left - 20, y + 10, "...", anchor="middle")
            y += 16
        _row_label(canvas, left, y, address)
        for slot in range(CHUNKS_PER_LINE):
            _cell(canvas, left + slot * _WIDTH, y, *_colour_and_label(slots.get(slot, [])))
        rows_by_atom.setdefault((address - LINE * footprint.base_offset) // footprint.atom.size, []).append(y)
        y, previous = y + _HEIGHT, address
    for tops in rows_by_atom.values():
        _atom_frame(canvas, left, tops[0], CHUNKS_PER_LINE, (tops[-1] - tops[0]) // _HEIGHT + 1)
    return y


def layout_svg(operand: TypedFootprint, descriptor: int) -> str:
    canvas = Canvas(heading(operand))
    draw_layout(canvas, operand, f"{heading(operand)}: {hex_value(descriptor, 64)}")
    return canvas.to_svg()


def draw_layout(canvas: Canvas, operand: TypedFootprint, title: str) -> None:
    footprint, chunks = operand.footprint, shown_chunks(operand)
    left = max(_LEFT + (chunks[-1].column + 1) * _WIDTH + 80, 420)
    canvas.text(_MARGIN, 26, title, size=16, bold=True)
    canvas.text(_MARGIN, 48, swizzle_words(footprint))
    canvas.text(_MARGIN, 84, "The operand, as the MMA sees it", size=14, bold=True)
    canvas.text(_MARGIN, 101, "A cell is a 16-byte chunk, and shows its address.")
    canvas.text(left - 40, 84, "Shared memory, 128 bytes a line", size=14, bold=True)
    canvas.text(left - 40, 101, "A cell shows the mn,k of its first element, and keeps its colour.")
    _draw_operand(canvas, operand, chunks)
    y = max(_draw_memory(canvas, footprint, chunks, left), _TOP + (chunks[-1].row + 1) * _HEIGHT) + 26
    for name, words in operand.offsets_in_words().items():
        canvas.text(_MARGIN, y, f"{_NAMES[name]} = {footprint.offset(name)} bytes, {words}.", colour=_INK[name])
        y += 18
    caption = "Frames are atoms."
    if len(chunks) < footprint.rows * len(range(0, footprint.row_bytes, CHUNK)):
        caption += " Only the first are shown; the pattern repeats."
    canvas.text(_MARGIN, y, caption)
