"""The memory maps of reports as one SVG: a bar for each buffer, a row for each region, and the faults by number."""

import textwrap
from collections.abc import Iterable, Mapping
from html import escape

from gpudesc.findings import Finding
from gpudesc.phrases import printable
from gpudesc.pictures import PALETTE
from gpudesc.render.memory_map import buffer_heading, region_in_words, shortened
from gpudesc.scan.memory_maps import Buffer, MemoryMap, Region

_WIDTH, _MARGIN, _BAR_LEFT, _BAR_WIDTH, _ROW = 980, 16, 100, 560, 20
_FAULT_INK, _FAINT_INK = "#b3261e", "#666"
_CHARACTERS_IN_LINE = 135
_MOST_FUNCTIONS, _MOST_REGIONS, _MOST_FAULTS = 12, 24, 20
_ROLES = ("a", "b", "d", "copy", "mbarrier", "scale_a", "scale_b", "metadata")


class _Page:
    """Shapes from top to bottom. `y` is the top of the next row."""

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.y = _MARGIN

    def text(self, x: float, words: object, style: str = "") -> None:
        self.shapes.append(f'<text x="{x:g}" y="{self.y + 14}" {style}>{escape(printable(str(words)))}</text>')

    def line(self, words: str, style: str = "") -> None:
        self.text(_MARGIN, words, style)
        self.y += _ROW

    def box(self, left: float, width: float, style: str) -> None:
        size = f'width="{max(width, 2):.1f}" height="{_ROW - 4}"'
        self.shapes.append(f'<rect x="{_BAR_LEFT + left:.1f}" y="{self.y + 2}" {size} {style}/>')


def _end(region: Region) -> int:
    """Of stages whose number is not known, one more is hinted at."""
    return region.offset + ((region.count or 2) - 1) * region.stride + (region.size or 0)


def _draw_region(page: _Page, region: Region, buffer: Buffer, scale: float, numbers: Mapping[Finding, int]) -> None:
    fill = PALETTE[_ROLES.index(region.role) % len(PALETTE)] if region.role in _ROLES else "#ddd"
    outline = f'stroke="{_FAULT_INK}" stroke-width="2"' if region.faults else 'stroke="#444" stroke-width="0.6"'
    page.text(_BAR_LEFT - 8, region.role, 'text-anchor="end"')
    if buffer.size:
        page.box(0, buffer.size * scale, 'fill="#f3f3f3"')
    for stage in range(region.count or 2):
        faint = ' opacity="0.35"' if stage and region.count is None else ""
        left = max(region.offset + stage * region.stride, 0) * scale
        page.box(left, (region.size or 0) * scale, f'fill="{fill}" {outline}{faint}')
    words = f"{region.offset:+}: {region_in_words(region, buffer)}"
    marks = " ".join(f"[{numbers[fault]}]" for fault in region.faults[:3] if fault in numbers)
    page.text(_BAR_LEFT + _BAR_WIDTH + 12, f"{marks} {words}".strip(), f'fill="{_FAULT_INK}"' if region.faults else "")
    page.y += _ROW


def _draw_buffer(page: _Page, buffer: Buffer, numbers: Mapping[Finding, int]) -> None:
    page.y += _ROW // 3
    page.line(buffer_heading(buffer), 'font-weight="bold"')
    regions = sorted(buffer.regions, key=lambda region: not region.faults)[:_MOST_REGIONS]
    if not regions:
        return
    end, top = max(buffer.size or 1, *map(_end, regions)), page.y
    scale = _BAR_WIDTH / end
    for region in sorted(regions, key=lambda region: region.offset):
        _draw_region(page, region, buffer, scale, numbers)
    faint = f'fill="{_FAINT_INK}" font-size="11"'
    if buffer.size and buffer.size < end:
        x = _BAR_LEFT + buffer.size * scale
        page.shapes.append(f'<path d="M{x:.1f} {top}V{page.y}" stroke="{_FAULT_INK}" stroke-dasharray="4 2"/>')
    page.text(_BAR_LEFT, 0, faint)
    page.text(_BAR_LEFT + _BAR_WIDTH, end, f'{faint} text-anchor="end"')
    if len(buffer.regions) > len(regions):
        page.text(_BAR_LEFT + _BAR_WIDTH + 12, f"and {len(buffer.regions) - len(regions)} more", faint)
    page.y += _ROW


def _draw_function(page: _Page, file: str, memory: MemoryMap) -> None:
    title = f"{shortened(file)}: {shortened(memory.function)}" if memory.function else shortened(file)
    page.line(title, 'font-weight="bold" font-size="14"')
    faults = memory.faults[:_MOST_FAULTS]
    numbers = {finding: number for number, (_, finding) in enumerate(faults, 1)}
    for buffer in memory.buffers:
        _draw_buffer(page, buffer, numbers)
    for line, finding in faults:
        message = f"[{numbers[finding]}] line {line}: {finding.message} [{finding.rule}]"
        for words in textwrap.wrap(message, _CHARACTERS_IN_LINE):
            page.line(words, f'fill="{_FAULT_INK}"')
        for words in textwrap.wrap(finding.hint or "", _CHARACTERS_IN_LINE):
            page.line(words, 'dx="20"')
    if len(memory.faults) > len(faults):
        page.line(f"and {len(memory.faults) - len(faults)} more faults", f'fill="{_FAULT_INK}"')
    page.y += _ROW // 2


def memory_svg(maps: Iterable[tuple[str, MemoryMap]]) -> str:
    """Each map comes after the name of its file. Of many, those with a fault are drawn."""
    page, drawable = _Page(), [(file, memory) for file, memory in maps if memory.buffers or memory.faults]
    for file, memory in sorted(drawable, key=lambda entry: not entry[1].faults)[:_MOST_FUNCTIONS]:
        _draw_function(page, file, memory)
    if len(drawable) > _MOST_FUNCTIONS:
        page.line(f"and {len(drawable) - _MOST_FUNCTIONS} more functions")
    if not drawable:
        page.line("No address in shared or tensor memory could be followed.")
    height = page.y + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}"'
        ' style="max-width:100%" font-family="sans-serif" font-size="12" fill="#222">'
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>{"".join(page.shapes)}</svg>'
    )
