"""The canvas on which every picture is drawn. It alone writes SVG, and it escapes all text."""

import html
import math
from collections.abc import Sequence
from typing import Literal

from gpudesc.phrases import printable

# Pale colours under black text, for telling things apart.
PALETTE = ("#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#ffed6f", "#8dd3c7", "#fccde5", "#d9b38c")
RED_INK, BLUE_INK, GREY_INK = "#b3261e", "#1558b0", "#555"
FAULT_FILL, IDLE_FILL = "#fb9a99", "#eee"

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]

_FONT_SIZE, _BORDER = 12, 12
# The width of a character for a font size of 1. It is right for monospace fonts, and generous for others.
_CHARACTER_WIDTH = 0.61
_SHARE_RIGHT_OF_ANCHOR = {"start": 1, "middle": 0.5, "end": 0}
_ARROW_LENGTH, _ARROW_HALF_WIDTH = 7, 4


def escaped(text: object) -> str:
    """Text that stays text in SVG and HTML. Control characters, which XML forbids, are spelled out."""
    return html.escape(printable(str(text)))


def text_width(text: str, size: int = _FONT_SIZE) -> float:
    """An estimate, since the viewer chooses the font."""
    return len(text) * size * _CHARACTER_WIDTH


class Canvas:
    """A white sheet that grows to hold its shapes. x runs right and y down, in pixels from the top left corner.

    Later shapes cover earlier ones.
    """

    def __init__(self, title: str = "", *, monospace: bool = False) -> None:
        self._font = "monospace" if monospace else "Helvetica, Arial, sans-serif"
        self._elements = [_element("title", escaped(title))] if title else []
        self._right = self._bottom = 0.0

    def text(
        self,
        x: float,
        y: float,
        text: object,
        *,
        anchor: Anchor = "start",
        size: int | None = None,
        colour: str | None = None,
        bold: bool = False,
    ) -> None:
        """One line of text on the baseline `y`. `anchor` says which part of it lies at `x`."""
        width = text_width(printable(str(text)), size or _FONT_SIZE)
        style = {"text_anchor": None if anchor == "start" else anchor, "font_weight": "bold" if bold else None}
        element = _element("text", escaped(text), x=x, y=y, font_size=size, fill=colour, **style)
        self._add(element, (x + width * _SHARE_RIGHT_OF_ANCHOR[anchor], y))

    def characters(self, x: float, y: float, text: str, pitch: float) -> None:
        """Text with each character centred in a cell `pitch` wide. The tips of rectangles under it still show."""
        starts = " ".join(_number(x + (index + 0.5) * pitch - text_width("0") / 2) for index in range(len(text)))
        self._add(_element("text", escaped(text), x=starts, y=y, pointer_events="none"), (x + len(text) * pitch, y))

    def rectangle(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        *,
        fill: str = "none",
        outline: str | None = None,
        thickness: float | None = None,
        opacity: float | None = None,
        tip: str = "",
    ) -> None:
        """A rectangle whose top left corner is at `x`, `y`. A browser shows `tip` under the pointer."""
        style = {"fill": fill, "stroke": outline, "stroke_width": thickness, "opacity": opacity}
        element = _element(
            "rect", tip and _element("title", escaped(tip)), x=x, y=y, width=width, height=height, **style
        )
        self._add(element, (x + width, y + height))

    def line(self, *points: Point, colour: str, thickness: float | None = None, dashed: bool = False) -> None:
        """Straight lines from each point to the next."""
        style = {"stroke": colour, "stroke_width": thickness, "stroke_dasharray": "4 2" if dashed else None}
        self._add(_element("polyline", points=_points(points), fill="none", **style), *points)

    def arrow(self, start: Point, end: Point, *, colour: str) -> None:
        """A line in any direction, with a head at `end`."""
        self.line(start, end, colour=colour, thickness=1.5)
        angle = math.atan2(end[1] - start[1], end[0] - start[0])
        cos, sin = math.cos(angle), math.sin(angle)
        base_x, base_y = end[0] - _ARROW_LENGTH * cos, end[1] - _ARROW_LENGTH * sin
        corners = [(base_x - side * sin, base_y + side * cos) for side in (_ARROW_HALF_WIDTH, -_ARROW_HALF_WIDTH)]
        self._add(_element("polygon", points=_points([end, *corners]), fill=colour, stroke=colour), *corners)

    def paste(self, other: "Canvas", y: float) -> None:
        """Another sheet's shapes, moved down by `y`."""
        shapes, right, bottom = other._elements, other._right, other._bottom  # noqa: SLF001
        self._add(_element("g", "\n".join(shapes), transform=f"translate(0 {_number(y)})"), (right, y + bottom))

    def _add(self, element: str, *reach: Point) -> None:
        self._elements.append(element)
        for x, y in reach:
            self._right, self._bottom = max(self._right, x), max(self._bottom, y)

    def to_svg(self) -> str:
        """The picture, for a file or for HTML. In a narrow page it shrinks to fit."""
        width, height = math.ceil(self._right) + _BORDER, math.ceil(self._bottom) + _BORDER
        sheet = _element("rect", width=width, height=height, fill="#fff")
        svg = _element(
            "svg",
            "\n".join(["", sheet, *self._elements, ""]),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width} {height}",
            width=width,
            height=height,
            style="max-width:100%;height:auto",
            font_family=self._font,
            font_size=_FONT_SIZE,
            fill="#111",
        )
        return f"{svg}\n"


def _element(tag: str, content: str = "", /, **attributes: str | float | None) -> str:
    """`content` is markup already. An attribute that is None is left out, and _ in a name stands for -."""
    given = {name.replace("_", "-"): value for name, value in attributes.items() if value is not None}
    spelled = (
        f' {name}="{escaped(value) if isinstance(value, str) else _number(value)}"' for name, value in given.items()
    )
    opening = f"<{tag}{''.join(spelled)}"
    return f"{opening}>{content}</{tag}>" if content else f"{opening}/>"


def _number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").removesuffix(".")


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)
