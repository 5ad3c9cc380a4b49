"""Decides by its addresses whether descriptors can describe a layout, and finds them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import Major, Swizzle
from gpudesc.geometry.footprint import LBO, SBO, Footprint
from gpudesc.geometry.storage import CHUNK
from gpudesc.memory.notations.printed import Grouping
from gpudesc.memory.tiles.rules import padded_shape
from gpudesc.memory.tiles.tiling import Position, Tiling
from gpudesc.targets import WGMMA, Target


class Fit(NamedTuple):
    """The descriptors that read a layout: the start of each slice along K, and their LBO and SBO.

    `tiling` is the tile of the same shape and swizzle, which may have its atoms elsewhere.
    """

    tiling: Tiling
    starts: list[int]
    offsets: dict[str, int]

    @classmethod
    def of(cls, tiling: Tiling) -> "Fit":
        return cls(tiling, [tiling.start_of(0, k) for k in range(0, tiling.shape[1], tiling.slice_k)], tiling.offsets)

    @property
    def is_tile(self) -> bool:
        return padded_shape(self.tiling) == self.tiling.shape and self == Fit.of(self.tiling)

    def slices(self, target: Target) -> list[tuple[int, SmemDescriptor | WgmmaDescriptor]]:
        """Each slice's first k, and its descriptor."""
        descriptor_class = WgmmaDescriptor if target in WGMMA else SmemDescriptor
        return [
            (
                index * self.tiling.slice_k,
                descriptor_class(
                    start_address=start,
                    leading_byte_offset=self.offsets[LBO],
                    stride_byte_offset=self.offsets[SBO],
                    swizzle=self.tiling.swizzle,
                    target=target,
                ),
            )
            for index, start in enumerate(self.starts)
        ]


class Fitting:
    """Compares a layout with what descriptors of one major-ness and swizzle read.

    `bit_address` takes an element's offset to its place in shared memory, after the layout's own swizzle.
    """

    def __init__(self, tiling: Tiling, grouping: Grouping, bit_address: Callable[[int], int]) -> None:
        self._grouping, self._bit_address = grouping, bit_address
        self._is_k_major = tiling.major is Major.K
        self._rows, self._columns = (grouping.mn, grouping.k) if self._is_k_major else (grouping.k, grouping.mn)
        self._atom, self._pitch = tiling.atom, tiling.storage.pitch
        self._tiling = tiling._replace(address=self._start(0))

        # A descriptor is fixed by where a few elements lie. `faults` then compares all the others.
        offsets = tiling.offsets
        width = tiling.storage.elements_in(self._atom.width)
        for field in tiling.offsets_in_use(0):
            row, column = (0, width) if field == tiling.steps.along else (self._atom.rows, 0)
            if row < len(self._rows) and column < len(self._columns):
                offsets[field] = self._start(self._rows[row] + self._columns[column]) - self._start(0)
        self.fit = Fit(self._tiling, [self._start(offset) for offset in grouping.k[:: tiling.slice_k]], offsets)

    def _start(self, offset: int) -> int:
        """The start address that makes a descriptor read the element at this offset first."""
        return self._atom.swizzle(self._bit_address(offset) // 8)

    def faults(self) -> Iterator[str]:
        """The reasons why the descriptors do not read the layout, the plainest first."""
        atom, swizzle, rows, columns = self._atom, self._tiling.swizzle, self._rows, self._columns
        # Swizzled atoms must keep the phase of the pattern.
        unit = CHUNK if swizzle is Swizzle.NONE else atom.size
        if len(rows) > 1 and (pitch := rows[1] * self._pitch / 8) != atom.width:
            yield f"its rows are {pitch:.10g} bytes apart, and with swizzle {swizzle} they must be {atom.width} apart"
        for field in self._tiling.offsets_in_use(0):
            if (step := self.fit.offsets[field]) < 0 or step % unit:
                yield f"its atoms are {step} bytes apart, which must be a positive multiple of {unit}"
        row_bytes = min(len(columns), self._tiling.slice_k if self._is_k_major else len(columns)) * self._pitch // 8
        for start in self.fit.starts:
            if start < 0 or start % CHUNK or (unit > CHUNK and start % unit + min(row_bytes, atom.width) > atom.width):
                yield f"a slice begins at byte {start}, which is no place for one in atoms of {atom.size} bytes"
        for number, stage in enumerate(self._grouping.stages):
            if stage * self._pitch % (8 * unit):
                yield f"stage {number} lies {stage * self._pitch / 8:.10g} bytes on, which must be a multiple of {unit}"
            for position, actual, read in self._misplaced(stage):
                where = f" of stage {number}" if number else ""
                yield f"its element {position}{where} lies at byte {actual // 8}, and an MMA reads it at {read // 8}"

    def _misplaced(self, stage: int) -> Iterator[tuple[Position, int, int]]:
        """Each element that is not where its slice's descriptor reads it, with both places in bits."""
        slice_k, pitch, per_chunk = self._tiling.slice_k, self._pitch, CHUNK * 8 // self._pitch
        for index, start in enumerate(self.fit.starts):
            first_k = index * slice_k
            k: Sequence[int] = self._grouping.k[first_k : first_k + slice_k]
            rows, columns = (self._rows, k) if self._is_k_major else (k, self._columns)
            footprint = Footprint(
                major=self._tiling.major,
                rows=len(rows),
                row_bytes=len(columns) * pitch // 8,
                swizzle=self._tiling.swizzle,
                start_address=start + stage * pitch // 8,
                leading_byte_offset=self.fit.offsets[LBO],
                stride_byte_offset=self.fit.offsets[SBO],
            )
            for (row, byte), address in footprint.chunks():
                first = byte * 8 // pitch
                for place, column in enumerate(columns[first : first + per_chunk]):
                    actual, read = self._bit_address(stage + rows[row] + column), address * 8 + place * pitch
                    if actual != read:
                        mn, k_in_slice = (row, first + place) if self._is_k_major else (first + place, row)
                        yield Position(mn, first_k + k_in_slice), actual, read
