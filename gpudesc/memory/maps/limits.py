"""The limits that cuda.h sets on the arguments of the cuTensorMapEncode calls."""

from math import prod

from gpudesc.enums import Swizzle
from gpudesc.memory.map_enums import PADDED, DataType, Interleave


def _from_to(least: int, most: int) -> range:
    return range(least, most + 1)


RANKS = _from_to(1, 5)
# Im2col and interleaved tensors are images: channels, one to three dimensions of pixels, and a batch.
IMAGE_RANKS = _from_to(3, 5)
ADDRESSES = range(2**64)
DIMS = _from_to(1, 2**32)
# cuda.h 13.5 halves the limit of the versions before it.
UNDISPUTED_DIMS = _from_to(1, 2**31)
STRIDE_BITS = 40
STRIDES = range(2**STRIDE_BITS)
BOX_SIZES = _from_to(1, 256)
ELEMENT_STRIDES = _from_to(1, 8)
CHANNELS_PER_PIXEL = _from_to(1, 256)
PIXELS_PER_COLUMN = _from_to(1, 1024)

CORNERS_BY_RANK = {
    3: _from_to(-32768, 32767),
    4: _from_to(-128, 127),
    5: _from_to(-16, 15),
}
WIDE_CORNERS = _from_to(-32768, 32767)

# What dims[0] must be a multiple of.
INNER_DIM_MULTIPLES: dict[DataType | None, int] = {
    DataType.B4X16: 2,
    DataType.B4X16_P64: 128,
    DataType.B6X16_P32: 128,
}
# What box[0] or channels_per_pixel must be for a padded type.
PADDED_INNER_SIZE = 128
# A row of a box is a multiple of this many bytes, and a copy starts on such a multiple.
ROW_UNIT = 16

# The bytes that a row of a box may have.
SWIZZLE_SPANS = {
    Swizzle.B32: 32,
    Swizzle.B64: 64,
    Swizzle.B128: 128,
    Swizzle.B128_ATOM32: 128,
    Swizzle.B128_ATOM32_FLIP8: 128,
    Swizzle.B128_ATOM64: 128,
}
HOPPER_SWIZZLES = (Swizzle.NONE, Swizzle.B32, Swizzle.B64, Swizzle.B128)
WIDE_SWIZZLES = (Swizzle.B64, Swizzle.B128, Swizzle.B128_ATOM32)
SWIZZLES_BY_TYPE: dict[DataType | None, tuple[Swizzle, ...]] = {
    DataType.B4X16_P64: (Swizzle.NONE, Swizzle.B128, Swizzle.B128_ATOM32),
    DataType.B6X16_P32: (Swizzle.NONE, Swizzle.B128, Swizzle.B128_ATOM32, Swizzle.B128_ATOM64),
}

# Dimension 0 has no stride, and neither the channels nor the batch have corners.
_FEWER_THAN_RANK = {"strides": 1, "lower_corner": 2, "upper_corner": 2}


def array_length(name: str, rank: int) -> int:
    length = rank - _FEWER_THAN_RANK.get(name, 0)
    return length if length > 0 else 0


def corner_range(rank: int) -> range:
    """The values that a corner may have. An illegal rank gets the narrowest range."""
    return CORNERS_BY_RANK.get(rank, CORNERS_BY_RANK[5])


def global_alignment(data_type: DataType | None, interleave: Interleave | None) -> tuple[int, str]:
    """What the address and the strides must be multiples of, and the reason as the end of a message."""
    if interleave is Interleave.B32:
        return 32, " with 32B interleave"
    if data_type in PADDED:
        return 32, f" for type {data_type}"
    return 16, ""


def shared_bits(data_type: DataType) -> int:
    """The room that an element takes in shared memory."""
    return 8 if data_type in PADDED else data_type.bits


def box_rows(box: tuple[int, ...], element_strides: tuple[int, ...]) -> int:
    """The rows that a box fills in shared memory. An element stride of n takes every nth, from the first on."""
    return prod(len(range(0, size, max(step, 1))) for size, step in zip(box[1:], element_strides[1:], strict=False))
