"""The box of one TMA copy: which rows of the tensor it has, and where their bytes go in shared memory."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpudesc.enums import Swizzle
from gpudesc.geometry.boxes import pixel_place, tile_steps
from gpudesc.geometry.storage import CHUNK
from gpudesc.intrinsics.tensor import FOUR_ROWS
from gpudesc.intrinsics.vocabulary import Mode
from gpudesc.memory.map_enums import PADDED, DataType, OobFill
from gpudesc.memory.maps.limits import box_rows, shared_bits
from gpudesc.memory.tensor_map import Im2colMap, TensorMap, TiledMap, bounding_box
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.ops.atomics import Combine
from gpudesc.run.results import unmodelled
from gpudesc.run.rounding import rounded
from gpudesc.run.values import TYPES, Array
from gpudesc.swizzles import COPY_ATOMS, LINE, LONGEST_PERIOD

# What a load puts outside the tensor for the fill NaN, in every 16 bits.
_NAN_FILL = 0x7FF7
_HALF_CHUNK = CHUNK // 2


class BoxRows(NamedTuple):
    """`rows` rows of `row_bytes` bytes as global memory packs them. Of each, the bytes `inside` lie in the tensor.

    `present` numbers the rows that lie in the tensor, and `addresses` has where the inside of each begins.
    """

    map: TensorMap
    rows: int
    row_bytes: int
    inside: slice
    present: Array
    addresses: Array

    @property
    def size(self) -> int:
        """The bytes that an mbarrier counts, which leave out padding."""
        return self.rows * self.row_bytes

    @property
    def shared_size(self) -> int:
        return self.size * shared_bits(self.map.type) // self.map.type.bits

    def chunk_origins(self) -> Array:
        """For each row, the address that each of its chunks in shared memory comes from, or 0 outside the tensor."""
        step = CHUNK * self.size // self.shared_size
        origins = np.zeros((self.rows, self.row_bytes // step), np.int64)
        first, end = self.inside.start // step, max(-(-self.inside.stop // step), 0)
        origins[self.present, first:end] = self.addresses.view(np.int64)[:, None] + np.arange(end - first) * step
        return origins

    def load(self, memory: GlobalMemory) -> Array:
        """The box as shared memory has it, before the swizzle."""
        image = np.zeros((self.rows, self.row_bytes), np.uint8)
        if self.map.oob_fill is OobFill.NAN:
            image.view(np.uint16)[...] = _NAN_FILL
        length = self.inside.stop - self.inside.start
        for region, which, offsets in memory.parts(self.addresses, length, is_write=False) if len(self.present) else ():
            image[self.present[which], self.inside] = region.rows(length)[offsets]
        if self.map.type in (DataType.TF32, DataType.TF32_FTZ):
            return rounded(image.view(np.float32).astype(np.float64), TYPES["tf32"], "rn").view(np.uint8)
        if self.map.type in PADDED:
            groups = image.reshape(-1, CHUNK * self.map.type.bits // 8)
            return np.pad(groups, ((0, 0), (0, CHUNK - groups.shape[1])))
        return image

    def store(self, memory: GlobalMemory, image: Array, combine: Combine | None) -> None:
        """What lies outside the tensor is dropped. A store of 6-bit elements takes each from the low bits of a byte."""
        if self.map.type is DataType.B6X16_P32:
            image = np.packbits(
                np.unpackbits(image.reshape(-1, 1), axis=1, count=6, bitorder="little"), bitorder="little"
            )
        image, length = image.reshape(self.rows, self.row_bytes), self.inside.stop - self.inside.start
        for region, which, offsets in memory.parts(self.addresses, length, is_write=True) if len(self.present) else ():
            rows, new = region.rows(length), image[self.present[which], self.inside]
            if combine and len(np.unique(offsets)) < len(offsets):
                for offset, row in zip(offsets, new, strict=True):
                    rows[offset] = combine(rows[offset], row)
            else:
                rows[offsets] = combine(rows[offsets], new) if combine else new


def box_of(m: TensorMap, mode: Mode, coordinates: Sequence[int], offsets: Sequence[int]) -> BoxRows:
    """The map and the copy must suit each other."""
    first, *outer = coordinates
    if isinstance(m, Im2colMap):
        rows = np.arange(m.pixels_per_column, dtype=np.int64)
        width, places = m.channels_per_pixel, np.array(pixel_place(rows, outer, offsets, bounding_box(m, outer)))
    elif isinstance(m, TiledMap):
        steps = _tile_steps(m.box, m.element_strides)
        width, places = m.box[0], np.array([outer]) if mode in FOUR_ROWS else steps + np.array(outer, np.int64)[:, None]
    else:
        raise unmodelled(f"a copy through a {type(m).__name__}")
    bits = m.type.bits
    start, end = max(first, 0), min(first + width, m.dims[0])
    is_present = (places.view(np.uint64) < np.array(m.dims[1:], np.uint64)[:, None]).all(axis=0) & (start < end)
    present = np.flatnonzero(is_present)
    addresses = (np.array(m.strides, np.int64) @ places)[present].view(np.uint64) + (
        (m.address or 0) + start * bits // 8
    )
    inside = slice((start - first) * bits // 8, (end - first) * bits // 8)
    return BoxRows(m, places.shape[1], width * bits // 8, inside, present, addresses)


@functools.lru_cache(maxsize=64)
def _tile_steps(box: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    """For each outer dimension, how far each row of a tile lies from the first."""
    rows = box_rows(box, strides)
    return np.array(tile_steps(np.arange(rows), box[1:], strides[1:]), np.int64).reshape(len(box) - 1, rows)


def shared_pieces(swizzle: Swizzle, address: int, size: int) -> tuple[int, Array]:
    """The bytes that a swizzle moves as one piece, and for each piece of a box, its index in shared memory."""
    piece = _HALF_CHUNK if swizzle is Swizzle.B128_ATOM32_FLIP8 else CHUNK
    in_period = address % LONGEST_PERIOD
    return piece, _pieces_in_period(swizzle, in_period, size, piece) + (address - in_period) // piece


@functools.lru_cache(maxsize=64)
def _pieces_in_period(swizzle: Swizzle, address: int, size: int, piece: int) -> Array:
    """The swizzle acts on absolute addresses. The flip exchanges the halves of each chunk in every other line."""
    plain = np.arange(address, address + size, piece)
    flips = plain // LINE % 2 * _HALF_CHUNK * (piece == _HALF_CHUNK)
    return np.asarray(COPY_ATOMS[swizzle].swizzle(plain) ^ flips) // piece  # type: ignore[arg-type]
