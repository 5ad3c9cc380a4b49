"""The 1,024 bits of a CUtensorMap. NVIDIA promises no layout: this is the one that its compilers and drivers emit.

Bit n is bit n of the 128 bytes as one little-endian integer. An array's slots past the rank hold code 0.
"""

from collections.abc import Mapping

import attrs

from gpudesc.bits.field import FLAG, Declaration, bits
from gpudesc.bits.format import Format
from gpudesc.findings import rule
from gpudesc.memory.map_enums import DataType, Interleave, L2Promotion, OobFill
from gpudesc.targets import BULK_COPY

BYTES = rule("tensormap.bytes", "gpudesc", "A map's bytes were encoded, and hold only what has a known meaning")

SIZE = 128
# Every argument lies in the first half, and some producers write no more.
HALF_SIZE = 64

D = DataType
# Neither the driver's numbers nor PTX's: tf32 has a flag of its own.
_TYPES_BY_CODE = (
    *(D.U8, D.U16, D.U32, D.S32, D.U64, D.S64, D.F16, D.F32),
    *(D.F32_FTZ, D.F64, D.BF16, D.B4X16, D.B4X16_P64, D.B6X16_P32),
)
_INTERLEAVES = (Interleave.NONE, Interleave.B16, Interleave.B32)
_PROMOTIONS = (L2Promotion.NONE, L2Promotion.B64, L2Promotion.B128, L2Promotion.B256)
_FILLS = (OobFill.NONE, OobFill.NAN)
_SPANS = ("none", "32B", "64B", "128B")
_ATOMS = ("16B", "32B", "32B_flip8B", "64B")


def _coded(span: tuple[int, int] | int, values: tuple[str, ...], about: str) -> Mapping[str, Declaration]:
    return bits(span, codes=dict(enumerate(values)), about=about)


def _slot(first: int, width: int, index: int) -> tuple[int, int]:
    """The bits of one entry of an array that begins at bit `first`."""
    low = first + width * index
    return low, low + width - 1


def _stride(index: int) -> int:
    spans = _slot(96, 32, index), _slot(224, 4, index)
    about = f"The stride of dimension {index + 1}"
    return attrs.field(default=0, metadata=bits(*spans, unit=16, suffix=" bytes", about=about))


def _dim(index: int) -> int:
    return attrs.field(default=1, metadata=bits(_slot(256, 32, index), minus=1, about=f"The size of dimension {index}"))


def _element_stride(index: int) -> int:
    about = f"The step inside the box, in dimension {index}"
    return attrs.field(default=1, metadata=bits(_slot(416, 3, index), minus=1, about=about))


def _box(index: int) -> int:
    about = f"The box's size in dimension {index}"
    return attrs.field(default=1, metadata=bits(_slot(440, 8, index), minus=1, about=about))


@attrs.frozen(kw_only=True)
class _CommonBits:
    """The fields that tiled and im2col maps share."""

    address: int = attrs.field(metadata=bits((0, 63), about="The tensor's address in global memory"))
    im2col: bool = attrs.field(metadata=bits(64, codes=FLAG, about="Set in an im2col map, and clear in a tiled one"))
    version: int = attrs.field(
        default=0, metadata=bits((65, 67), about="0 from the driver, 1 from the CuTe DSL and cuBLAS; effect unknown")
    )
    rank: int = attrs.field(metadata=bits((68, 70), minus=1, about="The number of dimensions"))
    type: str = attrs.field(metadata=_coded((71, 74), _TYPES_BY_CODE, "The element type"))
    interleave: str = attrs.field(metadata=_coded((75, 76), _INTERLEAVES, "The interleaved layout"))
    swizzle_span: str = attrs.field(metadata=_coded((77, 78), _SPANS, "The swizzle, less its atom"))
    oob_fill: str = attrs.field(metadata=_coded(79, _FILLS, "What a load puts outside the tensor"))
    tf32: bool = attrs.field(metadata=bits(80, codes=FLAG, about="Makes f32 tf32, and f32.ftz tf32.ftz"))
    l2_promotion: str = attrs.field(metadata=_coded((81, 82), _PROMOTIONS, "The size of a fetch into L2"))
    swizzle_atom: str = attrs.field(metadata=_coded((83, 84), _ATOMS, "The atom of the 128B swizzle"))
    large_allocation: bool = attrs.field(
        metadata=bits(85, codes=FLAG, about="Promises 128 KiB of memory from the address on")
    )
    swizzle_96b: bool = attrs.field(metadata=bits(86, codes=FLAG, about="The 96B swizzle, with span none"))
    stride0: int = _stride(0)
    stride1: int = _stride(1)
    stride2: int = _stride(2)
    stride3: int = _stride(3)
    dim0: int = _dim(0)
    dim1: int = _dim(1)
    dim2: int = _dim(2)
    dim3: int = _dim(3)
    dim4: int = _dim(4)
    element_stride0: int = _element_stride(0)
    element_stride1: int = _element_stride(1)
    element_stride2: int = _element_stride(2)
    element_stride3: int = _element_stride(3)
    element_stride4: int = _element_stride(4)
    driver_box_bytes: int = attrs.field(metadata=bits((512, 575), about="The driver's count of the bytes in a box"))
    swizzle_repeat: int = attrs.field(
        metadata=bits((576, 639), about="The driver's count of the bytes after which the swizzle repeats")
    )


@attrs.frozen(kw_only=True)
class _TiledBits(_CommonBits):
    """The fields of a tiled map."""

    box0: int = _box(0)
    box1: int = _box(1)
    box2: int = _box(2)
    box3: int = _box(3)
    box4: int = _box(4)


_CORNER = "Signed, W lowest: 16 bits at rank 3, 2 x 8 at rank 4, 3 x 5 at rank 5"


@attrs.frozen(kw_only=True)
class _Im2colBits(_CommonBits):
    """The fields of an im2col map."""

    channels_per_pixel: int = attrs.field(metadata=bits((440, 447), minus=1, about="The elements in a row"))
    lower_corner: int = attrs.field(metadata=bits((448, 463), about=_CORNER))
    upper_corner: int = attrs.field(metadata=bits((464, 479), about=_CORNER))
    pixels_per_column: int = attrs.field(metadata=bits((480, 489), minus=1, about="The rows that a copy moves"))


# The fields that hold each array argument, from index 0.
SLOTS = {
    "dims": ("dim0", "dim1", "dim2", "dim3", "dim4"),
    "strides": ("stride0", "stride1", "stride2", "stride3"),
    "element_strides": ("element_stride0", "element_stride1", "element_stride2", "element_stride3", "element_stride4"),
    "box": ("box0", "box1", "box2", "box3", "box4"),
}
# The bits of one entry of a corner, by rank.
CORNER_BITS = {3: 16, 4: 8, 5: 5}
# What no argument sets, and producers differ in.
PRODUCER_FIELDS = ("version", "large_allocation", "driver_box_bytes", "swizzle_repeat")


def _declared(title: str, record: type) -> Format:
    form = Format(name="tensormap", title=title, source="gpudesc", width=8 * SIZE, feature=BULK_COPY)
    form.declare(record, only_rule=BYTES)
    return form


TILED = _declared("tiled tensor map", _TiledBits)
IM2COL = _declared("im2col tensor map", _Im2colBits)
