"""A layout as a labelled SVG: the operand on the left, shared memory on the right."""

from html import escape
from itertools import pairwise

from gpudesc.enums import Major
from gpudesc.geometry.footprint import LBO, SBO, Footprint
from gpudesc.geometry.operand import TypedFootprint
from gpudesc.geometry.storage import CHUNK
from gpudesc.phrases import hex_value
from gpudesc.pictures import PALETTE
from gpudesc.pictures.chunks import SLOTS, Chunk, by_line, heading, shown_chunks, swizzle_words
from gpudesc.swizzles import LINE

_WIDTH, _HEIGHT, _TOP, _LEFT = 50, 21, 152, 118
_NAMES, _INK = {LBO: "LBO", SBO: "SBO"}, {LBO: "#1558b0", SBO: "#b3261e"}


def _text(x: float, y: float, text: object, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" {extra}>{escape(str(text))}</text>'


def _cell(x: int, y: int, fill: str, label: object) -> str:
    box = f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" fill="{fill}" stroke="#fff"/>'
    return box + _text(x + _WIDTH / 2, y + 15, label, extra='font-size="11"')


def _frame(x: int, y: int, columns: int, rows: int) -> str:
    size = f'width="{columns * _WIDTH}" height="{rows * _HEIGHT}"'
    return f'<rect x="{x}" y="{y}" {size} fill="none" stroke="#222" stroke-width="2"/>'


def _arrow(x: int, y: int, right: int, down: int, ink: str) -> str:
    head = "l-7 -4v8z" if right else "l-4 -7h8z"
    return f'<path d="M{x} {y}l{right} {down}m0 0{head}" fill="{ink}" stroke="{ink}" stroke-width="1.5"/>'


def _operand(operand: TypedFootprint, chunks: list[Chunk]) -> list[str]:
    footprint = operand.footprint
    atom, steps, last = footprint.atom, footprint.steps, chunks[-1]
    rows, columns, per_atom = last.row + 1, last.column + 1, atom.width // CHUNK
    along, across = ("k", "mn") if footprint.major is Major.K else ("mn", "k")
    shapes = [
        _cell(_LEFT + c.column * _WIDTH, _TOP + c.row * _HEIGHT, PALETTE[c.column % SLOTS], c.address) for c in chunks
    ]
    for column in range(columns):
        _, first = operand.oriented(*operand.element_at(0, CHUNK * column))
        shapes.append(_text(_LEFT + (column + 0.5) * _WIDTH, _TOP - 6, f"{along} {first}", extra='font-size="11"'))
    shapes += [
        _text(_LEFT - 6, _TOP + row * _HEIGHT + 15, f"{across} {row}", "end", 'font-size="11"') for row in range(rows)
    ]
    edges = sorted({0, columns, *range(per_atom - footprint.row_start // CHUNK, columns, per_atom)})
    for row in range(0, rows, atom.rows):
        height = min(atom.rows, rows - row)
        shapes += [_frame(_LEFT + a * _WIDTH, _TOP + row * _HEIGHT, b - a, height) for a, b in pairwise(edges)]
    if rows > atom.rows:
        ink, middle = _INK[steps.across], _TOP + atom.rows * _HEIGHT / 2
        shapes.append(_arrow(_LEFT - 50, _TOP, 0, atom.rows * _HEIGHT, ink))
        for offset, text in ((-2, _NAMES[steps.across]), (13, footprint.offset(steps.across))):
            shapes.append(_text(_LEFT - 56, middle + offset, text, "end", f'fill="{ink}" font-weight="bold"'))
    if len(edges) > 2:
        ink, label = _INK[steps.along], f"{_NAMES[steps.along]} {footprint.offset(steps.along)}"
        shapes.append(_arrow(_LEFT, _TOP - 24, edges[1] * _WIDTH, 0, ink))
        shapes.append(_text(_LEFT, _TOP - 31, label, "start", f'fill="{ink}" font-weight="bold"'))
    return shapes


def _slot(chunks: list[Chunk]) -> tuple[str, str]:
    """The colour and the label of a slot that holds these chunks."""
    if not chunks:
        return "#f0f0f0", ""
    if len(chunks) > 1:
        return "#fb6a6a", "overlap"
    return PALETTE[chunks[0].column % SLOTS], chunks[0].label


def _memory(footprint: Footprint, chunks: list[Chunk], left: int) -> tuple[list[str], int]:
    shapes = [
        _text(left + (slot + 0.5) * _WIDTH, _TOP - 6, f"slot {slot}", extra='font-size="11"') for slot in range(SLOTS)
    ]
    frames: dict[int, list[int]] = {}
    y, previous = _TOP, None
    for address, slots in by_line(chunks).items():
        if previous is not None and address != previous + LINE:
            shapes.append(_text(left - 20, y + 10, "..."))
            y += 16
        shapes.append(_text(left - 6, y + 15, address, "end", 'font-size="11"'))
        shapes += [_cell(left + slot * _WIDTH, y, *_slot(slots.get(slot, []))) for slot in range(SLOTS)]
        frames.setdefault((address - LINE * footprint.base_offset) // footprint.atom.size, []).append(y)
        y, previous = y + _HEIGHT, address
    return shapes + [_frame(left, tops[0], SLOTS, (tops[-1] - tops[0]) // _HEIGHT + 1) for tops in frames.values()], y


def layout_svg(operand: TypedFootprint, descriptor: int) -> str:
    footprint, chunks = operand.footprint, shown_chunks(operand)
    left = max(_LEFT + (chunks[-1].column + 1) * _WIDTH + 80, 420)
    memory, bottom = _memory(footprint, chunks, left)
    bottom = max(bottom, _TOP + (chunks[-1].row + 1) * _HEIGHT) + 26
    bold = 'font-weight="bold" font-size="14"'
    shapes = [
        _text(
            16,
            26,
            f"{heading(operand)}: {hex_value(descriptor, 64)}",
            "start",
            'font-weight="bold" font-size="16"',
        ),
        _text(16, 48, swizzle_words(footprint), "start"),
        _text(16, 84, "The operand, as the MMA sees it", "start", bold),
        _text(16, 101, "A cell is a 16-byte chunk, and shows its address.", "start"),
        _text(left - 40, 84, "Shared memory, 128 bytes a line", "start", bold),
        _text(left - 40, 101, "A cell shows the mn,k of its first element, and keeps its colour.", "start"),
        *_operand(operand, chunks),
        *memory,
    ]
    for name, words in operand.offsets_in_words().items():
        text = f"{_NAMES[name]} = {footprint.offset(name)} bytes, {words}."
        shapes.append(_text(16, bottom, text, "start", f'fill="{_INK[name]}"'))
        bottom += 18
    caption = "Frames are atoms."
    if len(chunks) < footprint.rows * len(range(0, footprint.row_bytes, CHUNK)):
        caption += " Only the first are shown; the pattern repeats."
    shapes.append(_text(16, bottom, caption, "start"))
    width, height = left + SLOTS * _WIDTH + 20, bottom + 14
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#111">\n'
        f"<title>{escape(heading(operand))}</title>\n"
        f'<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
