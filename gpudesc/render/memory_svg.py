"""The memory maps of reports as one SVG: a bar for each buffer, a row for each region, and the faults by number."""

import functools
import textwrap
from collections.abc import Iterable, Mapping

from gpudesc.findings import Finding
from gpudesc.pictures.canvas import GREY_INK, IDLE_FILL, PALETTE, RED_INK, Canvas
from gpudesc.render.memory_map import buffer_heading, region_in_words, shortened, shown_regions
from gpudesc.scan.memory_maps import Buffer, MemoryMap, Region

# In pixels.
_MARGIN, _BAR_LEFT, _BAR_WIDTH, _ROW_HEIGHT, _TEXT_DROP = 16, 100, 560, 20, 14
_BAR_RIGHT = _BAR_LEFT + _BAR_WIDTH
_CHARACTERS_IN_LINE = 135
_MOST_FUNCTIONS, _REGIONS_DRAWN, _MOST_FAULTS = 12, 24, 20
_ROLES = ("a", "b", "d", "copy", "mbarrier", "scale_a", "scale_b", "metadata")


class _MemoryPicture:
    """Draws rows from top to bottom. `_y` is the top of the next one."""

    def __init__(self) -> None:
        self.canvas = Canvas()
        self._y = _MARGIN

    def line(
        self, words: str, *, indent: int = 0, size: int | None = None, colour: str | None = None, bold: bool = False
    ) -> None:
        self.canvas.text(_MARGIN + indent, self._y + _TEXT_DROP, words, size=size, colour=colour, bold=bold)
        self._y += _ROW_HEIGHT

    def function(self, file: str, memory: MemoryMap) -> None:
        title = f"{shortened(file)}: {shortened(memory.function)}" if memory.function else shortened(file)
        self.line(title, size=14, bold=True)
        faults = memory.faults[:_MOST_FAULTS]
        numbers = {finding: number for number, (_, finding) in enumerate(faults, 1)}
        for buffer in memory.buffers:
            self._buffer(buffer, numbers)
        for line, finding in faults:
            message = f"[{numbers[finding]}] line {line}: {finding.message} [{finding.rule}]"
            for words in textwrap.wrap(message, _CHARACTERS_IN_LINE):
                self.line(words, colour=RED_INK)
            for words in textwrap.wrap(finding.hint or "", _CHARACTERS_IN_LINE):
                self.line(words, indent=20)
        if len(memory.faults) > len(faults):
            self.line(f"and {len(memory.faults) - len(faults)} more faults", colour=RED_INK)
        self._y += _ROW_HEIGHT // 2

    def _buffer(self, buffer: Buffer, numbers: Mapping[Finding, int]) -> None:
        self._y += _ROW_HEIGHT // 3
        self.line(buffer_heading(buffer), bold=True)
        regions = shown_regions(buffer, _REGIONS_DRAWN)
        if not regions:
            return
        canvas, end, top = self.canvas, max(buffer.size or 1, *map(_end, regions)), self._y
        scale = _BAR_WIDTH / end
        for region in regions:
            self._region(region, buffer, scale, numbers)
        if buffer.size and buffer.size < end:
            x = _BAR_LEFT + buffer.size * scale
            canvas.line((x, top), (x, self._y), colour=RED_INK, dashed=True)
        label = functools.partial(canvas.text, y=self._y + _TEXT_DROP, size=11, colour=GREY_INK)
        label(_BAR_LEFT, text=0)
        label(_BAR_RIGHT, text=end, anchor="end")
        if len(buffer.regions) > len(regions):
            label(_BAR_RIGHT + 12, text=f"and {len(buffer.regions) - len(regions)} more")
        self._y += _ROW_HEIGHT

    def _region(self, region: Region, buffer: Buffer, scale: float, numbers: Mapping[Finding, int]) -> None:
        canvas, top, height = self.canvas, self._y + 2, _ROW_HEIGHT - 4
        fill = PALETTE[_ROLES.index(region.role) % len(PALETTE)] if region.role in _ROLES else "#ddd"
        outline, thickness = (RED_INK, 2) if region.faults else (GREY_INK, 0.6)
        canvas.text(_BAR_LEFT - 8, self._y + _TEXT_DROP, region.role, anchor="end")
        if buffer.size:
            canvas.rectangle(_BAR_LEFT, top, max(buffer.size * scale, 2), height, fill=IDLE_FILL)
        for stage in range(region.count or 2):
            x = _BAR_LEFT + max(region.offset + stage * region.stride, 0) * scale
            width, opacity = max((region.size or 0) * scale, 2), 0.35 if stage and region.count is None else None
            canvas.rectangle(x, top, width, height, fill=fill, outline=outline, thickness=thickness, opacity=opacity)
        marks = " ".join(f"[{numbers[fault]}]" for fault in region.faults[:3] if fault in numbers)
        words = f"{marks} {region.offset:+}: {region_in_words(region, buffer)}".strip()
        canvas.text(_BAR_RIGHT + 12, self._y + _TEXT_DROP, words, colour=RED_INK if region.faults else None)
        self._y += _ROW_HEIGHT


def _end(region: Region) -> int:
    """Where the last stage ends. If the number of stages is unknown, two are drawn, the second faintly."""
    return region.offset + ((region.count or 2) - 1) * region.stride + (region.size or 0)


def memory_svg(maps: Iterable[tuple[str, MemoryMap]]) -> str:
    """A picture of maps, each given after the name of its file. If there are too many, those with faults go first."""
    picture, drawable = _MemoryPicture(), [(file, memory) for file, memory in maps if memory.buffers or memory.faults]
    for file, memory in sorted(drawable, key=lambda entry: not entry[1].faults)[:_MOST_FUNCTIONS]:
        picture.function(file, memory)
    if len(drawable) > _MOST_FUNCTIONS:
        picture.line(f"and {len(drawable) - _MOST_FUNCTIONS} more functions")
    if not drawable:
        picture.line("No address in shared or tensor memory could be followed.")
    return picture.canvas.to_svg()
