"""A fragment as a grid of elements, each labelled with the thread and register that hold it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudesc.pictures.canvas import GREY_INK, IDLE_FILL, PALETTE, Canvas

# In pixels: the size of a cell, and the corner of the first.
_WIDTH, _HEIGHT, _LEFT, _TOP, _MARGIN = 44, 20, 74, 112, 16


class Cell(NamedTuple):
    """`part` is None if it need not be shown."""

    thread: int
    register: int
    part: int | None

    def __str__(self) -> str:
        return f"{self.thread}:{self.register}" + ("" if self.part is None else f".{self.part}")


class CellGrid(NamedTuple):
    """The cells to show, by their row and column. `axes` has the words for those two."""

    title: str
    summary: str
    axes: tuple[str, str]
    cells: Mapping[tuple[int, int], Cell]
    remarks: Sequence[str]

    @property
    def rows(self) -> list[int]:
        return sorted({row for row, _ in self.cells})

    @property
    def columns(self) -> list[int]:
        return sorted({column for _, column in self.cells})

    @property
    def key(self) -> str:
        has_parts = self.cells[0, 0].part is not None
        return f"A cell shows thread:register{'.part' if has_parts else ''}."


def fragment_svg(grid: CellGrid) -> str:
    canvas, rows, columns = Canvas(grid.title), grid.rows, grid.columns
    canvas.text(_MARGIN, 26, grid.title, size=16, bold=True)
    canvas.text(_MARGIN, 48, f"{grid.summary}.")
    canvas.text(_MARGIN, 66, f"{grid.key} Each register has a colour, and thread 0's cells have frames.")
    canvas.text(_LEFT - 8, _TOP - 6, grid.axes[1], anchor="end", size=11, colour=GREY_INK)
    for across, column in enumerate(columns):
        canvas.text(_LEFT + (across + 0.5) * _WIDTH, _TOP - 6, column, anchor="middle", size=11)
    frames = []
    for down, row in enumerate(rows):
        y = _TOP + down * _HEIGHT
        canvas.text(_LEFT - 8, y + 14, f"{grid.axes[0]} {row}", anchor="end", size=11)
        for across, column in enumerate(columns):
            x, cell = _LEFT + across * _WIDTH, grid.cells.get((row, column))
            fill = PALETTE[cell.register % len(PALETTE)] if cell else IDLE_FILL
            canvas.rectangle(x, y, _WIDTH, _HEIGHT, fill=fill, outline="#fff")
            if cell:
                canvas.text(x + _WIDTH / 2, y + 14, cell, anchor="middle", size=11)
                if cell.thread == 0:
                    frames.append((x, y))
    for x, y in frames:
        canvas.rectangle(x, y, _WIDTH, _HEIGHT, outline="#222", thickness=1.5)
    for number, remark in enumerate(grid.remarks):
        canvas.text(_MARGIN, _TOP + len(rows) * _HEIGHT + 26 + 18 * number, remark)
    return canvas.to_svg()
