"""Blocks of bytes, and global memory: the caller's arrays at their own addresses."""

import bisect
import contextlib
import ctypes
from collections.abc import Iterator

import numpy as np

from gpudesc.findings import bad_argument
from gpudesc.run.results import Stop
from gpudesc.run.values import Array, Value
from gpudesc.run_rules import ADDRESS

# No thread accesses more bytes at once.
WIDEST_ACCESS = 32
# An address this close to an array is described by its distance from it.
_NEAR = 1 << 28


class Block:
    """Bytes that are read and written in aligned vectors, by their offsets."""

    def __init__(self, data: Array) -> None:
        self.data = data
        self._views: dict[tuple[object, int], Array] = {}

    @classmethod
    def zeros(cls, size: int) -> "Block":
        return cls(np.zeros(size + -size % WIDEST_ACCESS, np.uint8))

    def vectors(self, dtype: object, count: int) -> Array:
        """The bytes as rows of `count` elements."""
        view = self._views.get((dtype, count))
        if view is None:
            view = self._views[dtype, count] = self.data.view(dtype).reshape(-1, count)
        return view

    def rows(self, length: int) -> Array:
        """A view whose row i is the `length` bytes from offset i on."""
        return np.ndarray((len(self.data) - length + 1, length), np.uint8, self.data, strides=(1, 1))


def aligned_zeros(size: int, alignment: int = 256) -> Array:
    """New bytes at an address such as cudaMalloc gives."""
    room = np.zeros(size + alignment, np.uint8)
    start = -room.ctypes.data % alignment
    return room[start : start + size]


class GlobalArray(Block):
    """One array that a kernel may use, from `start` to `end`. Offsets count from `base`, which is aligned."""

    def __init__(self, array: Array, name: str) -> None:
        self.array, self.name = array, name
        bounds: tuple[int, int] = np.lib.array_utils.byte_bounds(array) if array.size else (array.ctypes.data,) * 2
        self.start, self.end = bounds
        self.base = self.start - self.start % WIDEST_ACCESS
        size = self.end - self.base + -self.end % WIDEST_ACCESS
        super().__init__(np.ctypeslib.as_array((ctypes.c_ubyte * size).from_address(self.base)))
        # Which bytes belong to a strided view.
        self._is_own: Array | None = None
        if array.nbytes < self.end - self.start:
            self._is_own = np.zeros(size, np.bool_)
            shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
            np.ndarray(shape, np.bool_, self._is_own, array.ctypes.data - self.base, strides)[...] = True

    def holds(self, addresses: Array, size: int) -> Array:
        """For each address, whether the `size` bytes from there on lie in the array."""
        is_inside: Array = (addresses >= self.start) & (addresses <= self.end - size)
        if self._is_own is not None and is_inside.any():
            windows = np.lib.stride_tricks.sliding_window_view(self._is_own, size)
            is_inside[is_inside] = windows[addresses[is_inside] - self.base].all(axis=1)
        return is_inside

    def holds_all(self, least: int, end: int) -> bool:
        return self._is_own is None and self.start <= least and end <= self.end

    def element_name(self, address: int) -> str:
        """Such as "a[3, 64]"."""
        array, rest = self.array, address - self.array.ctypes.data
        index = [0] * array.ndim
        for axis in sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])):
            if array.shape[axis] > 1 and array.strides[axis] > 0:
                index[axis], rest = divmod(rest, array.strides[axis])
        return f"{self.name}[{', '.join(map(str, index))}]"


class GlobalMemory:
    """The arrays of a run. Nothing outside them is ever touched."""

    def __init__(self) -> None:
        self._regions: list[GlobalArray] = []
        self._starts: list[int] = []
        self._read_only = 0
        self._of_launch: list[GlobalArray] | None = None
        # What the arrays held before their first write. It is kept only while a write can be refused or undone.
        self._before: dict[GlobalArray, Array] = {}
        self._room_to_undo: int | None = None

    def add(self, array: Array, name: str, *, is_lasting: bool = False) -> None:
        """One that is added during a launch goes with it, unless it `is_lasting`."""
        region = GlobalArray(array, name)
        # Of arrays at one address the last is found, so a new name replaces only one that is a mere number.
        other = self.region_at(region.start)
        find = bisect.bisect_right if other and other.name.startswith("memory[") else bisect.bisect_left
        place = find(self._starts, region.start)
        self._starts.insert(place, region.start)
        self._regions.insert(place, region)
        self._read_only += not array.flags.writeable
        if self._of_launch is not None and not is_lasting:
            self._of_launch.append(region)

    def remove(self, array: Array) -> None:
        self._keep([region for region in self._regions if region.array is not array])

    def _keep(self, regions: list[GlobalArray]) -> None:
        self._regions, self._starts = regions, [region.start for region in regions]
        self._read_only = sum(not region.array.flags.writeable for region in regions)

    @contextlib.contextmanager
    def for_one_launch(self) -> Iterator[None]:
        passing = self._of_launch = []
        try:
            yield
        finally:
            self._of_launch, self._before = None, {}
            self._keep([region for region in self._regions if region not in passing])

    @contextlib.contextmanager
    def undoable(self, most_bytes: int) -> Iterator[None]:
        """For `undo`, each array is copied before its first write. Past `most_bytes`, that raises MemoryError."""
        self._room_to_undo = most_bytes
        try:
            yield
        finally:
            self._room_to_undo = None

    def undo(self) -> None:
        for written, before in reversed(self._before.items()):
            written.array[...] = before

    def region_at(self, address: int) -> GlobalArray | None:
        """The array that begins last at or before an address."""
        place = bisect.bisect_right(self._starts, address)
        return self._regions[place - 1] if place else None

    def parts(self, addresses: Value, size: int, *, is_write: bool) -> Iterator[tuple[GlobalArray, Value, Value]]:
        """Sorts accesses of `size` bytes by array: each array, which accesses fall in it, and at which offsets."""
        least, most = (int(addresses.min()), int(addresses.max())) if addresses.ndim else (int(addresses),) * 2
        region = self.region_at(least)
        if region and region.holds_all(least, most + size) and (not is_write or region.array.flags.writeable):
            found = [(region, ..., addresses - region.base)]
        else:
            found = self._scattered_parts(addresses, size, is_write)
        for region, which, offsets in found:
            if is_write and (self._read_only or self._room_to_undo is not None):
                self._before_write(region)
            yield region, which, offsets

    def _scattered_parts(self, addresses: Value, size: int, is_write: bool) -> list[tuple[GlobalArray, Value, Value]]:
        every = np.atleast_1d(addresses)
        found, is_left = [], np.ones(len(every), np.bool_)
        for region in sorted(self._regions, key=lambda region: not region.array.flags.writeable):
            if (which := is_left & region.holds(every, size)).any():
                is_left &= ~which
                found.append((region, which, every[which] - region.base))
        if is_left.any():
            raise self._outside(int(every[is_left][0]), size, is_write)
        return found if addresses.ndim else [(found[0][0], ..., found[0][2][0])]

    def _before_write(self, region: GlobalArray) -> None:
        """A read-only output is a wrong argument, not a fault of the kernel. So the arrays are left as they came."""
        if not region.array.flags.writeable:
            self.undo()
            message = f"the kernel writes to {region.name}, but that array is read-only"
            raise bad_argument(message, "Pass a writable copy.")
        if region not in self._before:
            if self._room_to_undo is not None:
                if region.array.nbytes > self._room_to_undo:
                    raise MemoryError
                self._room_to_undo -= region.array.nbytes
            self._before[region] = region.array.copy()

    def _outside(self, address: int, size: int, is_write: bool) -> Stop:
        access = f"it {'writes' if is_write else 'reads'} {size} bytes"
        region = min(self._regions, key=lambda each: max(each.start - address, address - each.end), default=None)
        if region is None or max(region.start - address, address - region.end) > _NEAR:
            hint = "If a tensor map or a struct points to an array, list that array in `memory`."
            return Stop(ADDRESS.error(f"{access} at {address:#x}, which lies in no array that the run was given", hint))
        offset, length = address - region.start, region.end - region.start
        where = "between the elements of that view" if 0 <= offset <= length - size else f"which has {length} bytes"
        hint = "Check the index arithmetic, the bounds test and the sizes that the kernel is given."
        return Stop(ADDRESS.error(f"{access} at offset {offset} of {region.name}, {where}", hint))
