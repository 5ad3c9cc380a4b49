"""Says, in words and in a picture, how a tile's layout as written differs from the one in which it is read."""

from typing import NamedTuple

import attrs
import numpy as np

from gpudesc.descriptors.reading import Reading
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, Finding
from gpudesc.geometry.storage import CHUNK
from gpudesc.pictures.runs import LayoutFault
from gpudesc.run.checks.misfits import Misfit
from gpudesc.run.checks.origins import Origins
from gpudesc.run.checks.written_layouts import RowLayout, written_layout
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.values import Array
from gpudesc.run_rules import LAYOUT
from gpudesc.swizzles import ATOMS, COPY_ATOMS, LINE

_CHUNKS_DRAWN = 8 * LINE // CHUNK


class TileRead(NamedTuple):
    """A tile as one instruction reads it. `chunks` numbers the 16-byte chunks of each row.

    `name` is what messages call the tile, and `reader` what gives its `swizzle`: a descriptor's `reading`, or a map.
    """

    cta: Cta
    name: str
    chunks: Array
    start: int
    swizzle: Swizzle
    element_bits: int
    reading: Reading | None = None

    def is_written_otherwise(self, origins: Origins) -> bool:
        """Whether the tile is a strided slice under another swizzle."""
        read = RowLayout.of(self.swizzle, self.start)
        written = written_layout(origins, self.start, read.width)
        return bool(written and written.mask and written != read)

    def fault(
        self, origins: Origins, misfit: Misfit, example: str, wrong: int, writer: str, *, is_tma: bool
    ) -> tuple[Finding, LayoutFault | None]:
        """`wrong` is the misfit's chunk. `writer` is such as "line 40", and `is_tma` if that is a tensor copy."""
        read = RowLayout.of(self.swizzle, self.start) if self.swizzle in ATOMS else None
        if not self.reading and self.swizzle is Swizzle.NONE:
            read = RowLayout(self.start, self.chunks.shape[1] * CHUNK)
        written = None if misfit.cause else written_layout(origins, self.start, read.width if read else LINE)
        reader = "the descriptor" if self.reading else "the map"
        if read and written and written != read:
            swizzle = "no swizzle" if self.swizzle is Swizzle.NONE else f"{self.swizzle} swizzle"
            needs = read.pattern if read.width == written.width else f"{read.pattern}, {read.width} bytes a row"
            writes = f"{writer} writes {self.name} with {written.pattern}, {written.width} bytes a row"
            message = f"{writes}; {reader} reads {swizzle}, which needs {needs}"
            hint = f"{self._fix(written, read, is_tma=is_tma)} {example}"
        else:
            message = f"what {reader} reads of {self.name} is no strided slice of what {writer} wrote there"
            suspects = "the descriptor's start, LBO and SBO" if self.reading else "the map's box and swizzle"
            needs = f", which need {read.pattern} on the 16-byte chunks" if read and read.mask and not is_tma else ""
            hint = f"{example} {misfit.cause or f'Check the addresses on {writer}{needs}, and {suspects}.'}"
        # The picture shows whole chunks, so it cannot show a fault within them.
        picture = None if misfit.cause else self._picture(origins, written, wrong, writer, example)
        return LAYOUT.warning(message, hint), picture

    def _fix(self, written: RowLayout, read: RowLayout, *, is_tma: bool) -> str:
        rewrite = f"rows of {read.width} bytes with {read.pattern} on the 16-byte chunks"
        rewrite = f"a box {read.width} bytes wide, by a map with swizzle {self.swizzle}" if is_tma else rewrite
        swizzle = written.swizzle
        if swizzle and written != RowLayout.of(swizzle, written.start):
            period = ATOMS[swizzle].size
            align = f"The tile starts {written.start % period} bytes past a multiple of {period}: align it to {period}"
            return f"{align}." if swizzle is self.swizzle else f"{align}, and use swizzle {swizzle}."
        if not self.reading:
            if not swizzle:
                return f"Write {rewrite}, or give the map the swizzle and box that fit."
            return f"Give the map swizzle {swizzle} and a box {written.width} bytes wide. Or write {rewrite}."
        if not swizzle or swizzle is Swizzle.NONE:
            return f"Write {rewrite}."
        step = ATOMS[swizzle].size
        try:
            right = attrs.evolve(self.reading.to_descriptor(), swizzle=swizzle, stride_byte_offset=step)  # type: ignore[misc]
        except DescriptorError:
            return f"Write {rewrite}."
        return f"Read it with swizzle {swizzle} and SBO {step}: {right.pack():#018x}. Or write {rewrite}."

    def _picture(
        self, origins: Origins, layout: RowLayout | None, wrong: int, writer: str, example: str
    ) -> LayoutFault:
        """The eight lines of 128 bytes around the wrong chunk. `layout` is the one that was written, if known."""
        window = range(wrong - wrong % _CHUNKS_DRAWN, wrong - wrong % _CHUNKS_DRAWN + _CHUNKS_DRAWN)
        sources = origins.numbers[:: CHUNK // origins.grain]
        around = np.unique(sources[self.start // LINE * LINE // CHUNK : max(window.stop, int(self.chunks.max()) + 1)])
        written = _places_in_source(around[around != 0], (layout.width if layout else LINE) // CHUNK)
        first_part = self.start % COPY_ATOMS[self.swizzle].width // CHUNK
        read = {int(chunk): (row, first_part + part) for (row, part), chunk in np.ndenumerate(self.chunks)}
        as_written, as_read = tuple(written.get(int(sources[chunk])) for chunk in window), tuple(map(read.get, window))
        marked, caption = wrong - window.start, example
        for place, (holds, taken) in enumerate(zip(as_written, as_read, strict=True)):
            if layout and holds and taken and holds != taken:
                cells = (f"row {row}, chunk {chunk}" for row, chunk in (holds, taken))
                marked, caption = place, "The marked bytes hold {}, but are read as {}.".format(*cells)
                break
        title = f"From {self.cta.shared.name_of(window.start * CHUNK)} on, {writer} writes {self.name}"
        reader = "the descriptor" if self.reading else "the map"
        return LayoutFault(title, ("As written", as_written), (f"As {reader} reads it", as_read), marked, caption)


def _places_in_source(origins: Array, usual_length: int) -> dict[int, tuple[int, int]]:
    """For sorted origins of chunks: the row and the chunk. A row ends at a gap, or without gaps at its usual length."""
    steps = np.diff(origins)
    is_new_row = steps > steps.min(initial=1 << 62)
    if not is_new_row.any():
        is_new_row = np.arange(1, len(origins)) % usual_length == 0
    rows = np.concatenate([[0], np.cumsum(is_new_row)])
    chunks = np.arange(len(origins)) - np.searchsorted(rows, rows)
    return dict(zip(origins.tolist(), zip(rows.tolist(), chunks.tolist(), strict=True), strict=False))
