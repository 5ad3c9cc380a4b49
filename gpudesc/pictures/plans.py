"""A whole tile with its slices and TMA boxes, and a plan of tensor memory with its parts."""

from collections.abc import Mapping, Sequence

from gpudesc.geometry.operand import TypedFootprint
from gpudesc.geometry.tmem import LANES, WARP_LANES
from gpudesc.phrases import count, hex_value
from gpudesc.pictures.canvas import GREY_INK, IDLE_FILL, PALETTE, RED_INK, Canvas
from gpudesc.pictures.layout_svg import draw_layout

# In pixels.
_MARGIN, _LEFT, _SMALL_TEXT, _LINE = 16, 90, 11, 18
_TILE_TOP, _TILE_WIDTH, _TILE_HEIGHT = 102, 840, 192
_PLAN_TOP, _COLUMN_WIDTH, _LANE_HEIGHT = 84, 1.5, 1.25
# The room that a label needs.
_LABEL_WIDTH, _LABEL_HEIGHT, _DESCRIPTOR_WIDTH = 52, 16, 130


def tile_svg(
    title: str,
    shape: tuple[int, int],
    slices: Sequence[tuple[int, int, int]],
    boxes: Sequence[tuple[int, int, int]],
    atoms: TypedFootprint,
) -> str:
    """A slice is its k, start address and descriptor, and a box its mn, k and address. `atoms` is drawn in detail."""
    canvas, (mn_size, k_size) = Canvas(title), shape
    canvas.text(_MARGIN, 26, title, size=16, bold=True)
    canvas.text(_MARGIN, 48, f"Each stripe is the slice that one MMA reads. The tile has {len(slices)} along K.")
    copies = count(len(boxes), "copy fills", "copies fill")
    x_scale, y_scale, bottom = _TILE_WIDTH / k_size, _TILE_HEIGHT / mn_size, _TILE_TOP + _TILE_HEIGHT
    width = _TILE_WIDTH / len(slices)
    canvas.text(_LEFT - 6, bottom + 16, "start", anchor="end", size=_SMALL_TEXT, colour=GREY_INK)
    for index, (k, start, descriptor) in enumerate(slices):
        x, value = _LEFT + k * x_scale, hex_value(descriptor, 64)
        fill = PALETTE[index % len(PALETTE)]
        canvas.rectangle(x, _TILE_TOP, width, _TILE_HEIGHT, fill=fill, opacity=0.6, tip=f"k {k}: {value}")
        if index % _every(width, _LABEL_WIDTH) == 0:
            canvas.text(x + 2, _TILE_TOP - 6, f"k {k}", size=_SMALL_TEXT)
            canvas.text(x + 2, bottom + 16, start, size=_SMALL_TEXT)
        if index % _every(width, _DESCRIPTOR_WIDTH) == 0:
            canvas.text(x + 2, bottom + 32, value, size=_SMALL_TEXT, colour=GREY_INK)
    rows, columns = len({mn for mn, _, _ in boxes}), len({k for _, k, _ in boxes})
    width, height = _TILE_WIDTH / columns, _TILE_HEIGHT / rows
    is_roomy = height >= _LABEL_HEIGHT and width >= _LABEL_WIDTH
    labels = ", and shows the address that it goes to" if is_roomy else ""
    canvas.text(_MARGIN, 66, f"Each frame is a TMA box{labels}. {copies} the tile.")
    for mn, k, address in boxes:
        x, y = _LEFT + k * x_scale, _TILE_TOP + mn * y_scale
        canvas.rectangle(x, y, width, height, outline="#222", thickness=2 if is_roomy else 0.5)
        if is_roomy:
            canvas.text(x + 5, y + 14, address, bold=True)
        if k == 0 and mn * rows // mn_size % _every(height, _LABEL_HEIGHT) == 0:
            canvas.text(_LEFT - 6, y + 12, f"mn {mn}", anchor="end", size=_SMALL_TEXT)
    detail = Canvas()
    draw_layout(detail, atoms, "The first atoms")
    canvas.paste(detail, bottom + 48)
    return canvas.to_svg()


def _every(room: float, needed: int) -> int:
    """Of labels that are `room` apart, every so many fit."""
    step = 1
    while step * room < needed:
        step *= 2
    return step


def plan_svg(title: str, parts: Mapping[str, tuple[int, int, int]], allocation: int, columns: int) -> str:
    """A part is its first column, lanes and columns. The target has `columns` in all."""
    canvas, height = Canvas(title), LANES * _LANE_HEIGHT
    canvas.text(_MARGIN, 26, title, size=16, bold=True)
    canvas.text(_MARGIN, 48, f"The dashed line ends the allocation of {allocation} columns, out of {columns}.")
    canvas.rectangle(_LEFT, _PLAN_TOP, columns * _COLUMN_WIDTH, height, fill=IDLE_FILL)
    canvas.text(_LEFT - 12, _PLAN_TOP - 8, "column", anchor="end", size=_SMALL_TEXT, colour=GREY_INK)
    for column in range(0, columns + 1, 64):
        canvas.text(_LEFT + column * _COLUMN_WIDTH, _PLAN_TOP - 8, column, anchor="middle", size=_SMALL_TEXT)
    warps = range(0, LANES, WARP_LANES)
    for lane in warps:
        canvas.text(_LEFT - 6, _PLAN_TOP + lane * _LANE_HEIGHT + 11, f"lane {lane}", anchor="end", size=_SMALL_TEXT)
    for index, (name, (first, lanes, size)) in enumerate(parts.items()):
        x, width, fill = _LEFT + first * _COLUMN_WIDTH, size * _COLUMN_WIDTH, PALETTE[index % len(PALETTE)]
        # A part with 64 lanes has the first half of each warp's.
        for lane in warps:
            y = _PLAN_TOP + lane * _LANE_HEIGHT
            canvas.rectangle(x, y, width, lanes / len(warps) * _LANE_HEIGHT, fill=fill, outline=GREY_INK, thickness=0.5)
        if width > 8 * len(name):
            canvas.text(x + width / 2, _PLAN_TOP + 15, name, anchor="middle", bold=True)
        y = _PLAN_TOP + height + 16 + index * _LINE
        canvas.rectangle(_LEFT, y, 12, 12, fill=fill, outline=GREY_INK, thickness=0.5)
        canvas.text(_LEFT + 20, y + 11, f"{name}: {count(size, 'column')} from column {first}, on {lanes} lanes")
    x = _LEFT + allocation * _COLUMN_WIDTH
    canvas.line((x, _PLAN_TOP - 4), (x, _PLAN_TOP + height + 6), colour=RED_INK, thickness=2, dashed=True)
    return canvas.to_svg()
