"""The arguments of the driver's three cuTensorMapEncode calls, typed from cuda.h 13.5."""

from gpudesc.memory import Im2colMap, Im2colWideMap, TiledMap
from tests.boundaries.names import FROM_SM_100, PLAIN_SWIZZLES, SM_90
from tests.boundaries.table import LEGAL, Table, error, note, warning, without

FLOATS = ["f16", "f32", "f64", "bf16", "f32.ftz", "tf32", "tf32.ftz"]
INTEGERS = ["u8", "u16", "u32", "s32", "u64", "s64"]
PADDED = ["b4x16_p64", "b6x16_p32"]
PACKED = ["b4x16", *PADDED]
WITH_ATOMS = ["128B_atom32B", "128B_atom32B_flip8B", "128B_atom64B"]
SWIZZLES = [*PLAIN_SWIZZLES, *WITH_ATOMS]


def reviewed(cls, rank, fields):
    """By default a tensor of bytes whose dimensions are 256, 2, 2 and so on."""
    dims = fields.get("dims", (256, 2, 2, 2, 2, 2)[:rank])
    usual = {"type": "u8", "dims": dims, "strides": (2**20,) * (len(dims) - 1)}
    return cls.review(**usual | fields).findings


@Table
def tiled(rank=3, inner=32, **fields):
    """`inner` is the first entry of the box."""
    box = (inner, 1, 1, 1, 1, 1)[: len(fields.get("dims", range(rank)))]
    return reviewed(TiledMap, rank, {"box": box} | fields)


@Table
def im2col(rank=3, inner=32, pixels=8, **fields):
    """`inner` is the number of channels."""
    return reviewed(Im2colMap, rank, {"channels_per_pixel": inner, "pixels_per_column": pixels} | fields)


@Table
def wide(rank=3, inner=32, pixels=8, swizzle="128B", **fields):
    sizes = {"channels_per_pixel": inner, "pixels_per_column": pixels}
    return reviewed(Im2colWideMap, rank, {"swizzle": swizzle} | sizes | fields)


ADDRESS = error("tensormap.address")
BOX = error("tensormap.box")
DIM = error("tensormap.dim")
ELEMENT_STRIDE = error("tensormap.element-stride")
ENUM = error("tensormap.enum")
IM2COL = error("tensormap.im2col")
RANK = error("tensormap.rank")
STRIDE = error("tensormap.stride")
SWIZZLE = error("tensormap.swizzle")
TARGET = error("tensormap.target")
TYPE = error("tensormap.type")

PADDED_TYPE = {"type": PADDED, "inner": 128}
INTERLEAVED_32B = {"interleave": "32B", "swizzle": "32B"}

# What all three calls demand.
for table in [tiled, im2col, wide]:
    table.limit(ADDRESS, "address", [16, 2**64 - 16], [-16, 1, 8, 24, 2**64])
    table.limit(ADDRESS, "address", [32], [16], **PADDED_TYPE)
    table.expect(LEGAL, address=16, strides=(4112, 16), type="b4x16")
    table.expect(warning("tensormap.address"), address=0)

    table.limit(DIM, "dims", [(1, 1, 1), (2**31, 1, 1), (1, 2**31, 2**31)], [(0, 1, 1), (1, 0, 1), (1, 1, 0)])
    # Earlier versions of cuda.h allow 2^32.
    table.expect(warning("tensormap.dim"), dims=[(2**31 + 1, 1, 1), (1, 1, 2**32)])
    table.expect(DIM, dims=[(2**32 + 1, 1, 1), (1, 1, 2**32 + 1), (1, -1, 1)])
    table.limit(DIM, "dims", [(128, 1, 1), (384, 1, 1)], [(64, 1, 1), (192, 1, 1)], **PADDED_TYPE)
    table.limit(DIM, "dims", [(2, 1, 1)], [(1, 1, 1), (3, 1, 1)], type="b4x16")

    table.limit(STRIDE, "strides", [(0, 0), (2**40 - 16, 2**40 - 16)], [(2**40, 0), (0, 2**40), (-16, 0)])
    table.limit(STRIDE, "strides", [(272, 16)], [(264, 16), (272, 8), (257, 16)])
    table.limit(STRIDE, "strides", [(288, 32)], [(272, 32), (288, 16)], **PADDED_TYPE)
    table.limit(RANK, "strides", [(256, 512)], [(256,), (1, 256, 512)])

    table.limit(ELEMENT_STRIDE, "element_strides", [(1, 8, 8)], [(0, 1, 1), (9, 1, 1), (1, 0, 1), (1, 1, 9)])
    # The driver ignores the first, and PTX ISA 5.5.3.2 wants it to be 1.
    table.expect(warning("tensormap.element-stride"), element_strides=[(2, 1, 1), (8, 1, 1)])
    table.limit(RANK, "element_strides", [(1, 1, 1)], [(1, 1), (1, 1, 1, 1)])

    table.limit(TYPE, "type", FLOATS, INTEGERS, oob_fill="nan", inner=16)
    table.expect(TYPE, type=PACKED, oob_fill="nan", inner=128)
    table.limit(BOX, "inner", [128], [64, 96], type=PADDED)

    # The last number of each enum, and the next.
    table.limit(ENUM, "type", [0, 15], [-1, 16], inner=128)
    table.limit(ENUM, "l2_promotion", [0, 3], [4])
    table.limit(ENUM, "oob_fill", [0, 1], [2], type="f16")
    table.limit(ENUM, "interleave", [0], [3])
    table.limit(ENUM, "swizzle", [2, 4], [-1, 8])

    # The inner size of the box, in bytes, against the swizzle's span.
    table.limit(SWIZZLE, "inner", [64], [80], swizzle="64B")
    table.limit(SWIZZLE, "inner", [128], [144], swizzle=["128B", "128B_atom32B"])
    table.limit(SWIZZLE, "inner", [128], [160], swizzle="64B", type="b4x16")
    table.limit(SWIZZLE, "inner", [32], [40], swizzle="64B", type=["u16", "f16", "bf16"])
    table.limit(SWIZZLE, "inner", [16], [20], swizzle="64B", type=["u32", "s32", "f32", "f32.ftz", "tf32", "tf32.ftz"])
    table.limit(SWIZZLE, "inner", [8], [10], swizzle="64B", type=["u64", "s64", "f64"])

for table in [tiled, im2col]:
    table.limit(SWIZZLE, "inner", [32], [48], swizzle="32B")
    table.limit(SWIZZLE, "inner", [128], [144], swizzle=WITH_ATOMS)
    table.expect(LEGAL, inner=256, swizzle="none")
    # cuda.h demands the 32B swizzle here, but the driver takes others.
    table.limit(warning("tensormap.swizzle"), "swizzle", ["32B"], ["none", "64B", "128B"], interleave="32B")
    table.limit(ADDRESS, "address", [32], [16], **INTERLEAVED_32B)
    table.limit(STRIDE, "strides", [(288, 32)], [(272, 32), (288, 16)], **INTERLEAVED_32B)
    table.expect(LEGAL, interleave="16B", address=16, strides=(272, 16), swizzle=PLAIN_SWIZZLES, inner=256)
    table.expect(LEGAL, interleave="16B", element_strides=(8, 1, 1))
    table.limit(TYPE, "type", ["b4x16", "b4x16_p64"], ["b6x16_p32"], interleave="16B", inner=128)
    for type, swizzles in [
        ("b4x16_p64", ["none", "128B", "128B_atom32B"]),
        ("b6x16_p32", ["none", "128B", "128B_atom32B", "128B_atom64B"]),
    ]:
        table.limit(SWIZZLE, "swizzle", swizzles, without(SWIZZLES, swizzles), type=type, inner=128)
    table.limit(TARGET, "swizzle", PLAIN_SWIZZLES, WITH_ATOMS, target="sm_90a")
    table.limit(TARGET, "type", ["u8"], PACKED, inner=128, target="sm_90a")
    table.limit(TARGET, "target", FROM_SM_100, SM_90, type="b4x16")
    table.expect(ENUM, swizzle=8, target="sm_90a")

# cuTensorMapEncodeTiled.
tiled.limit(RANK, "rank", [1, 2, 5], [0, 6])
tiled.limit(RANK, "rank", [3, 5], [2, 6], interleave="16B")
tiled.expect(ENUM, rank=2, interleave=3)
tiled.limit(RANK, "box", [(16, 1, 1)], [(16, 1), (16, 1, 1, 1)])
tiled.limit(BOX, "box", [(256, 1, 1), (16, 256, 1), (16, 1, 256)], [(0, 1, 1), (272, 1, 1), (16, 0, 1), (16, 1, 257)])
for type, per_16_bytes in [("b4x16", 32), ("u8", 16), ("f16", 8), ("f32", 4), ("f64", 2)]:
    tiled.limit(BOX, "inner", [per_16_bytes, 3 * per_16_bytes], [per_16_bytes // 2, per_16_bytes + 1], type=type)
tiled.limit(BOX, "interleave", ["16B"], ["none"], inner=8)
tiled.expect(RANK, box=(), swizzle=["none", "32B"])

# PTX ISA 5.1.7 gives the KiB of shared memory, and for sm_107 kernels do. Each layer of these boxes takes 1 KiB.
TOO_LARGE = warning("tensormap.box")
for target, kib in [([None, "sm_90a", "sm_100a", "sm_110f"], 228), (["sm_120", "sm_120a", "sm_121f"], 100)]:
    tiled.limit(TOO_LARGE, "box", [(256, 4, kib)], [(256, 4, kib + 1)], target=target)
tiled.limit(TOO_LARGE, "box", [(256, 12, 109)], [(256, 8, 164)], target="sm_107a")
tiled.limit(TOO_LARGE, "box", [(1, 228, 256)], [(1, 229, 256)], type="f32", interleave="16B")
tiled.limit(TOO_LARGE, "box", [(128, 8, 228)], [(128, 8, 229)], type=PADDED)
tiled.limit(TOO_LARGE, "box", [(256, 8, 228)], [(256, 9, 228), (256, 7, 229)], element_strides=(1, 2, 1))
tiled.limit(TOO_LARGE, "box", [(16, 16, 4, 1, 228)], [(16, 16, 4, 1, 229)], rank=5)

# Rows that overlap are legal. These two pitches are those of strides in elements, and of dimensions in NumPy's order.
tiled.limit(note("tensormap.stride"), "strides", [(512,), (496,), (0,)], [(256,), (64,)], type="f16", dims=(256, 32))
tiled.expect(LEGAL, type="f16", dims=(256, 1), strides=(256,))
tiled.expect(note("tensormap.stride"), type="f16", dims=(256, 2, 32), strides=[(256, 2**20), (64, 2**20)])
tiled.expect(LEGAL, type="f16", dims=(256, 2, 32), strides=[(256, 2**20), (64, 2**20)], interleave="16B")
tiled.expect(LEGAL, type="u8", dims=(256, 256), strides=(256,))

# cuTensorMapEncodeIm2col and cuTensorMapEncodeIm2colWide.
for table in [im2col, wide]:
    table.limit(RANK, "rank", [3, 4, 5], [2, 6])
    table.limit(IM2COL, "pixels", [1, 1024], [-1, 1025])
    # cuda.h gives no lower limit, but such a copy moves nothing.
    table.expect(warning("tensormap.im2col"), pixels=0)
    table.expect(warning("tensormap.im2col"), inner=0)
im2col.limit(IM2COL, "inner", [256], [-16, 272])
wide.expect(IM2COL | SWIZZLE, inner=272)

for rank, lowest, highest in [(3, -32768, 32767), (4, -128, 127), (5, -16, 15)]:
    dims = (256, *[2**16] * (rank - 2), 2)
    others = (0,) * (rank - 3)
    for name in ["lower_corner", "upper_corner"]:
        legal = [(lowest, *others), (*others, highest)]
        im2col.limit(IM2COL, name, legal, [(lowest - 1, *others), (*others, highest + 1)], dims=dims)
        im2col.expect(RANK, dims=dims, **{name: [others, (0, 0, *others)]})
        wide.limit(IM2COL, name, [-32768, 32767], [-32769, 32768], dims=dims)

# The box must keep a pixel in each spatial dimension.
im2col.limit(IM2COL, "lower_corner", [(3, 5)], [(4, 5), (3, 6)], dims=(256, 4, 6, 2))
im2col.limit(IM2COL, "upper_corner", [(-3, -5)], [(-4, -5), (-3, -6)], dims=(256, 4, 6, 2))
im2col.limit(IM2COL, "upper_corner", [(2,)], [(1,)], lower_corner=(2,), dims=(256, 1, 9))
wide.limit(IM2COL, "lower_corner", [3], [4], dims=(256, 4, 6, 2))
wide.limit(IM2COL, "upper_corner", [-3], [-4], dims=(256, 4, 6, 2))

WIDE_SWIZZLES = ["64B", "128B", "128B_atom32B"]
wide.limit(SWIZZLE, "swizzle", WIDE_SWIZZLES, without(SWIZZLES, WIDE_SWIZZLES))
wide.limit(SWIZZLE, "swizzle", ["128B", "128B_atom32B"], ["none", "32B", "128B_atom64B"], **PADDED_TYPE)
wide.expect(SWIZZLE, swizzle="64B", type="b4x16_p64", inner=128)
# cuda.h lists this one for stores, although its rows exceed the span.
wide.expect(warning("tensormap.swizzle"), swizzle="64B", type="b6x16_p32", inner=128)
wide.expect(LEGAL, mode="w128", pixels=[0, 1025])
wide.limit(ENUM, "mode", [0, 1], [2])
wide.limit(TARGET, "target", FROM_SM_100, SM_90)
# PTX ISA 5.5.6.
wide.limit(IM2COL, "interleave", ["none"], ["16B"])
