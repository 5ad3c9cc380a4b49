"""The pictures of a run: a tile as it is written beside as it is read, and a timeline of warps."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from gpudesc.phrases import warps_in_words
from gpudesc.pictures.canvas import BLUE_INK, FAULT_FILL, GREY_INK, IDLE_FILL, PALETTE, RED_INK, Canvas, text_width

# For each 16-byte chunk of some lines of shared memory: its row and its chunk in the tile, if it has any.
Cells = tuple[tuple[int, int] | None, ...]

_MARGIN, _LINE = 12, 20
_IN_LINE, _CELL_WIDTH, _LABEL_WIDTH = 8, 44, 44
_LEAST_LANE = 64


class LayoutFault(NamedTuple):
    """Part of a tile as it is written and as it is read, each with its heading. `wrong` is the first wrong chunk."""

    title: str
    written: tuple[str, Cells]
    read: tuple[str, Cells]
    wrong: int
    caption: str

    def draw(self, canvas: Canvas, top: float) -> float:
        """Gives the y at which it ends."""
        canvas.text(_MARGIN, top + _LINE, self.title, bold=True)
        lines, first = len(self.written[1]) // _IN_LINE, top + 2.5 * _LINE
        for line in range(lines):
            canvas.text(_LABEL_WIDTH, first + line * _LINE + 14, f"+{line * 128}", anchor="end", colour=GREY_INK)
        for side, (heading, cells) in enumerate((self.written, self.read)):
            left = _MARGIN + _LABEL_WIDTH + side * (_IN_LINE * _CELL_WIDTH + 2 * _MARGIN)
            canvas.text(left, first - 6, heading)
            corners = [
                (left + place % _IN_LINE * _CELL_WIDTH, first + place // _IN_LINE * _LINE)
                for place in range(len(cells))
            ]
            for (x, y), cell in zip(corners, cells, strict=True):
                fill = PALETTE[cell[1] % len(PALETTE)] if cell else IDLE_FILL
                canvas.rectangle(x, y, _CELL_WIDTH, _LINE, fill=fill, outline="#fff")
                if cell:
                    canvas.text(x + _CELL_WIDTH / 2, y + 14, f"{cell[0]},{cell[1]}", anchor="middle")
            canvas.rectangle(*corners[self.wrong], _CELL_WIDTH, _LINE, outline=RED_INK, thickness=3)
        bottom = first + lines * _LINE
        canvas.text(_MARGIN, bottom + _LINE, self.caption, colour=RED_INK)
        canvas.text(
            _MARGIN,
            bottom + 2 * _LINE,
            "A cell is 16 bytes. It shows the row, and the chunk in that row.",
            colour=GREY_INK,
        )
        return bottom + 2.5 * _LINE


class Moment(NamedTuple):
    """Some warps of the CTA of this `rank` run an instruction. One that is part of the fault has a `remark`."""

    rank: int
    warps: tuple[int, ...]
    label: str
    remark: str


class Timeline(NamedTuple):
    """The last copies, MMAs, barriers and waits before a race or a hang, in the order in which the run made them."""

    title: str
    moments: tuple[Moment, ...]

    def _lanes(self) -> list[tuple[int, list[int]]]:
        """A CTA's rank, and neighbouring warps that take part in the same moments."""

        def part_played(warp: tuple[int, int]) -> tuple[int, list[bool]]:
            return warp[0], [moment.rank == warp[0] and warp[1] in moment.warps for moment in self.moments]

        warps = sorted({(moment.rank, warp) for moment in self.moments for warp in moment.warps})
        return [(key[0], [warp for _, warp in group]) for key, group in itertools.groupby(warps, part_played)]

    def draw(self, canvas: Canvas, top: float) -> float:
        canvas.text(_MARGIN, top + _LINE, f"{self.title}. Time runs down.", bold=True)
        lanes = self._lanes()
        has_ctas = any(rank for rank, _ in lanes)
        first = top + (2.5 + has_ctas) * _LINE
        bottom, width = (
            first + len(self.moments) * _LINE,
            max(_LEAST_LANE, *(text_width(warps_in_words(each)) for _, each in lanes)),
        )
        for place, (rank, warps) in enumerate(lanes):
            middle = _MARGIN + (place + 0.5) * width
            canvas.text(middle, first - 6, warps_in_words(warps), anchor="middle")
            canvas.text(middle, first - 6 - _LINE, f"CTA {rank}" if has_ctas else "", anchor="middle", colour=GREY_INK)
            canvas.line((middle, first), (middle, bottom), colour="#bbb")
        for row, moment in enumerate(self.moments):
            y, right = first + row * _LINE, _MARGIN + len(lanes) * width
            canvas.line((_MARGIN, y + _LINE / 2), (right, y + _LINE / 2), colour=IDLE_FILL)
            for place, (rank, warps) in enumerate(lanes):
                if rank == moment.rank and warps[0] in moment.warps:
                    fill, outline = (FAULT_FILL, RED_INK) if moment.remark else (PALETTE[0], BLUE_INK)
                    canvas.rectangle(
                        _MARGIN + place * width + 14, y + 4, width - 28, _LINE - 8, fill=fill, outline=outline
                    )
            text = f"line {moment.label}: {moment.remark}" if moment.remark else f"line {moment.label}"
            canvas.text(right + 6, y + 14, text, colour=RED_INK if moment.remark else None)
        return bottom + _LINE / 2


Picture = LayoutFault | Timeline


def run_svg(pictures: Iterable[Picture]) -> str:
    """The pictures, one below another."""
    canvas, top = Canvas("The faults of a run"), 0.0
    for picture in pictures:
        top = picture.draw(canvas, top)
    if not top:
        canvas.text(_MARGIN, _LINE, "The run met no layout fault, race or hang.")
    return canvas.to_svg()
