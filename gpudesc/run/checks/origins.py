"""Where each byte of shared memory came from.

An *origin* is the address of a byte in global memory, or a place in an accumulator, or 0 if the byte was computed in
another way. Origins are numbers such that a strided slice of either kind of source is a sum: f(row) + g(column).
"""

import numpy as np

from gpudesc.geometry.storage import CHUNK
from gpudesc.run.checks.shadows import Grains
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.values import Array, Value

ACCUMULATOR = 1 << 60
_ROW_SHIFT, _COLUMN_BYTES = 24, 4


def accumulator_origin(row: Value, column: Value) -> Value:
    return ACCUMULATOR + (row << _ROW_SHIFT) + column * _COLUMN_BYTES


def accumulator_place(origin: Value) -> tuple[Value, Value]:
    """The row and the column."""
    row, byte = divmod(origin - ACCUMULATOR, 1 << _ROW_SHIFT)
    return row, byte // _COLUMN_BYTES


def origin_name(origin: int, memory: GlobalMemory) -> str:
    """Such as "a[3, 64]", or "D[3, 8]" in an accumulator."""
    if origin >= ACCUMULATOR:
        return f"D{list(accumulator_place(origin))}"
    region = memory.region_at(origin)
    return region.element_name(origin) if region and origin < region.end else "a byte outside every array"


class Origins(Grains):
    """For each byte of a shared memory, the element that it came from.

    Each number is the origin of a grain's first byte. The grain's other bytes follow that one in the source.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size, CHUNK)

    def refine(self, grain: int) -> None:
        if grain < self.grain:
            self.grain, self.numbers = grain, _split(self.numbers, self.grain, grain).ravel()

    def write(self, size: int, indexes: Array, origins: Array | None) -> None:
        """`origins` has a row for each access, with an origin for each of its equal parts."""
        if origins is None:
            self.put(size, indexes, 0)
            return
        part = size // origins.shape[1]
        self.refine(part)
        self.put(size, indexes, _split(origins, part, self.grain).reshape(len(origins), -1))

    def read(self, size: int, indexes: Array) -> Array:
        origins = self.get(size, indexes)
        if size < self.grain:
            return np.where(origins, origins + (indexes * size % self.grain)[..., None], 0)
        return origins


def _split(origins: Array, size: int, grain: int) -> Array:
    if size == grain:
        return origins
    whole = origins[..., None]
    return np.where(whole, whole + np.arange(0, size, grain), 0)
