"""Checks that what an MMA or a TMA store reads is a strided slice of what was brought, and says what differs."""

from typing import NamedTuple

import attrs
import numpy as np

from gpudesc.descriptors.reading import Reading
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, Finding
from gpudesc.geometry.storage import CHUNK
from gpudesc.pictures.runs import LayoutFault
from gpudesc.run.checks.origins import Origins, origin_name
from gpudesc.run.checks.written_layouts import RowLayout, written_layout
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.values import Array
from gpudesc.run_rules import LAYOUT
from gpudesc.swizzles import ATOMS, LINE

_LINES_DRAWN = 8


class Misfit(NamedTuple):
    """The first part of a matrix of origins that is not where its row and its column say, and what belongs there."""

    row: int
    part: int
    origin: int
    expected: int


def first_misfit(origins: Array) -> Misfit | None:
    """In a strided slice, and in any choice of its rows and columns, an origin is f(row) + g(column)."""
    row = column = 0
    if not (is_whole := origins.all()):
        row = int(np.count_nonzero(origins, axis=1).argmax())
        column = int((np.count_nonzero(origins, axis=0) * (origins[row] != 0)).argmax())
    expected = origins[:, column, None] + (origins[row] - origins[row, column])
    is_wrong = origins != expected
    if not is_whole:
        is_wrong &= (origins != 0) & (origins[row] != 0) & (origins[:, column, None] != 0)
    if not is_wrong.any():
        return None
    row, part = np.argwhere(is_wrong)[0].tolist()
    return Misfit(row, part, int(origins[row, part]), int(expected[row, part]))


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

    def fault(self, origins: Origins, misfit: Misfit, part_size: int, writer: str) -> tuple[Finding, LayoutFault]:
        """`writer` is such as "line 40"."""
        byte, memory = misfit.part * part_size, self.cta.cluster.grid.memory
        element = f"Element {byte * 8 // self.element_bits} of row {misfit.row}"
        found, expected = origin_name(misfit.origin, memory), origin_name(misfit.expected, memory)
        example = f"{element} is {found}, where {expected} belongs."
        read = RowLayout.of(self.swizzle, self.start) if self.swizzle in ATOMS else None
        written = written_layout(origins, self.start, read.width if read else LINE)
        reader = "the descriptor" if self.reading else "the map"
        if read and written and written != read:
            swizzle = "no swizzle" if self.swizzle is Swizzle.NONE else f"{self.swizzle} swizzle"
            needs = f"{read.pattern}" + f", {read.width} bytes a row" * (read.width != written.width)
            message = f"{writer} writes {self.name} with {written.pattern}, {written.width} bytes a row; {reader} reads {swizzle}, which needs {needs}"
            hint = f"{self._fix(written, read)} {example}"
        else:
            message = f"what {reader} reads of {self.name} is no strided slice of what {writer} wrote there"
            suspects = "the descriptor's start, LBO and SBO" if self.reading else "the map's box and swizzle"
            hint = f"{example} Check the addresses on {writer}, and {suspects}."
        wrong = int(self.chunks[misfit.row, byte // CHUNK])
        return LAYOUT.warning(message, hint), self._picture(origins, wrong, writer, reader, example)

    def _fix(self, written: RowLayout, read: RowLayout) -> str:
        rewrite = f"Write rows of {read.width} bytes with {read.pattern} on the 16-byte chunks"
        swizzle = written.swizzle
        if swizzle and written != RowLayout.of(swizzle, written.start):
            period = ATOMS[swizzle].size
            align = f"The tile starts {written.start % period} bytes past a multiple of {period}: align it to {period}"
            return f"{align}." if swizzle is self.swizzle else f"{align}, and use swizzle {swizzle}."
        if not swizzle or (self.reading and swizzle is Swizzle.NONE):
            return f"{rewrite}." if self.reading else f"{rewrite}, or give the map the swizzle and box that fit."
        if not self.reading:
            return f"Give the map swizzle {swizzle} and a box {written.width} bytes wide. Or {rewrite.lower()}."
        step = ATOMS[swizzle].size
        try:
            right = attrs.evolve(self.reading.to_descriptor(), swizzle=swizzle, stride_byte_offset=step)  # type: ignore[misc]
        except DescriptorError:
            return f"{rewrite}."
        return f"Read it with swizzle {swizzle} and SBO {step}: {right.pack():#018x}. Or w{rewrite[1:]}."

    def _picture(self, origins: Origins, wrong: int, writer: str, reader: str, caption: str) -> LayoutFault:
        """The eight lines of 128 bytes around the wrong chunk."""
        in_line = LINE // CHUNK
        first = wrong - wrong % (in_line * _LINES_DRAWN)
        sources = origins.numbers[:: CHUNK // origins.grain]
        window = sources[first : first + in_line * _LINES_DRAWN].tolist()
        around = np.unique(
            sources[int(self.chunks.min()) // in_line * in_line : (int(self.chunks.max()) // in_line + 1) * in_line]
        )
        places = _places_in_source(
            around[around != 0], ATOMS[self.swizzle].width // CHUNK if self.swizzle in ATOMS else in_line
        )
        start_chunk = self.start % ATOMS[self.swizzle].width // CHUNK if self.swizzle in ATOMS else 0
        taken = {
            chunk: (row, start_chunk + part)
            for row, chunks in enumerate(self.chunks.tolist())
            for part, chunk in enumerate(chunks)
        }
        return LayoutFault(
            f"{self.name}, from {self.cta.shared.name_of(first * CHUNK)} on",
            (f"As {writer} writes it", tuple(places.get(origin) for origin in window)),
            (f"As {reader} reads it", tuple(taken.get(first + place) for place in range(len(window)))),
            wrong - first,
            caption,
        )


def _places_in_source(origins: Array, usual_length: int) -> dict[int, tuple[int, int]]:
    """For sorted origins of chunks: the row and the chunk. A row ends at a gap, or without gaps at its usual length."""
    steps = np.diff(origins)
    is_new_row = steps > steps.min(initial=1 << 62)
    if not is_new_row.any():
        is_new_row = np.arange(1, len(origins)) % usual_length == 0
    rows = np.concatenate([[0], np.cumsum(is_new_row)])
    chunks = np.arange(len(origins)) - np.searchsorted(rows, rows)
    return dict(zip(origins.tolist(), zip(rows.tolist(), chunks.tolist(), strict=True), strict=False))
