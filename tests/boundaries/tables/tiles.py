"""Tiles as TMA writes them: whole atoms (PTX ISA Table 67), and whole MMA slices of 32 bytes of K."""

from gpudesc import SmemDescriptor
from gpudesc.memory import Tile
from tests.boundaries.names import NARROW, PLAIN_SWIZZLES, SM_107, TARGETS, TCGEN05
from tests.boundaries.table import LEGAL, Table, error, note, warning, without


@Table
def tile(type="f16", major="k", mn=8, k=64, **fields):
    return Tile(type=type, major=major, shape=(mn, k), **fields).findings


SHAPE = error("tile.shape")
SWIZZLE = error("tile.swizzle")
ALIGNMENT = error("tile.alignment")
CAPACITY = error("layout.capacity")
UNCONFIRMED = note("layout.unconfirmed")

# The swizzle, the f16 elements in a row of its atom, and its period in bytes (Table 50).
for swizzle, row, period in [("none", 8, 128), ("32B", 16, 256), ("64B", 32, 512), ("128B", 64, 1024)]:
    least_k = max(row, 16)
    tile.limit(SHAPE, "mn", [8, 24], [4, 12], swizzle=swizzle)
    tile.limit(SHAPE, "k", [least_k, 3 * least_k], [least_k // 2, least_k * 3 // 2], swizzle=swizzle)
    tile.limit(SHAPE, "mn", [row, 3 * row], [row // 2, row * 3 // 2], swizzle=swizzle, major="mn", k=16)
    tile.limit(SHAPE, "k", [16, 48], [8, 24], swizzle=swizzle, major="mn", mn=row)
    tile.limit(ALIGNMENT, "address", [0, period], [-period, 16, period // 2], swizzle=swizzle)
for type, slice_k in [("tf32", 8), ("f16", 16), ("e4m3", 32)]:
    tile.limit(SHAPE, "k", [slice_k, 3 * slice_k], [slice_k // 2], type=type)
tile.limit(SHAPE, "mn", [16], [8], type="e4m3", major="mn")

# Table 65.
ONLY_FOR_TMA = ["128B_atom32B_flip8B", "128B_atom64B", "96B"]
MN_TF32 = {"type": "tf32", "major": "mn", "mn": 32, "k": 8}
tile.limit(SWIZZLE, "swizzle", PLAIN_SWIZZLES, ["128B_atom32B", *ONLY_FOR_TMA], type=["tf32", "f16"])
tile.limit(SWIZZLE, "swizzle", PLAIN_SWIZZLES, ["128B_atom32B"], type=["f16", "e4m3"], major="mn", mn=128, k=32)
tile.limit(SWIZZLE, "swizzle", [None, "128B_atom32B"], PLAIN_SWIZZLES, **MN_TF32)
tile.limit(ALIGNMENT, "address", [512], [256], **MN_TF32)
tile.limit(SHAPE, "mn", [32], [16], type="tf32", major="mn", k=8)
tile.limit(SHAPE, "k", [8], [4], type="tf32", major="mn", mn=32)

# With no swizzle given the widest that fits is taken, and its period applies.
for k, period in [(16, 256), (32, 512), (64, 1024), (128, 1024)]:
    tile.limit(ALIGNMENT, "address", [period], [period // 2], k=k)
tile.limit(ALIGNMENT, "address", [128], [64], major="mn", k=16)
tile.expect(SHAPE, mn=4, address=128)

# cuda.h gives the padded types a box of 128 elements, so TMA writes them only in rows of 128 bytes.
PADDED = {"type": NARROW, "packing": "padded", "k": 128}
tile.expect(UNCONFIRMED, swizzle="128B", **PADDED)
tile.expect(UNCONFIRMED | warning("tile.swizzle"), swizzle=["none", "32B", "64B"], **PADDED)
tile.expect(UNCONFIRMED, type="e2m1", k=[64, 256])
tile.expect(SHAPE, type="e2m1", k=32)
tile.expect(SHAPE, type=["e2m3", "e3m2"], packing="dense", k=[42, 128, 3570])
tile.expect(LEGAL, type=["f16", "e4m3"], packing="padded", swizzle="64B")

WITH_AN_MMA = ["sm_90a", *TCGEN05]
tile.limit(error("layout.operand"), "target", WITH_AN_MMA, without(TARGETS, WITH_AN_MMA))
tile.limit(error("layout.operand"), "target", ["sm_100a"], ["sm_90a"], **MN_TF32)

# 5.1.7. Eight rows of this tile take 1 KiB.
tile.limit(CAPACITY, "address", [227 * 1024], [228 * 1024, 2**31])
tile.limit(CAPACITY, "mn", [16], [24], address=226 * 1024)
tile.limit(warning("layout.capacity"), "address", [326 * 1024], [327 * 1024], target=SM_107)
tile.expect(ALIGNMENT, address=2**32)


@Table
def tile_slice(major="k", mn=128, k=128, swizzle="128B", type="f16", start=1024, lbo=16, sbo=1024, **fields):
    """A descriptor against a tile at 1024. Its swizzle is the tile's, unless `reads` gives another."""
    target = fields.pop("target", "sm_100a")
    descriptor = SmemDescriptor(
        start_address=start,
        leading_byte_offset=lbo,
        stride_byte_offset=sbo,
        swizzle=fields.pop("reads", swizzle),
        target=target,
        **fields,
    )
    return Tile(type=type, major=major, shape=(mn, k), swizzle=swizzle, address=1024, target=target).check(descriptor)


NO_SLICE = error("tile.slice")
REMARK = note("tile.slice")

# K-major: four slices to a 128-byte row, then the next column of atoms, 128 rows on. The tile ends at 33792.
tile_slice.limit(NO_SLICE, "start", [1024, 1056, 1120, 9216, 17408, 32864], [0, 1008, 1040, 1152, 1536, 32896, 33792])
tile_slice.expect(REMARK, start=[2048, 16384])
tile_slice.expect(LEGAL, start=[3072, 5120])
tile_slice.expect(LEGAL, lbo=[0, 1024, 4096])
tile_slice.limit(NO_SLICE, "sbo", [1024], [0, 512, 1008, 1040, 2048])
tile_slice.limit(NO_SLICE, "mn", [8], [16], sbo=0)
tile_slice.limit(NO_SLICE, "start", [4096], [3072], mn=32, sbo=0)
tile_slice.expect(NO_SLICE, reads=["none", "32B", "64B", "128B_atom32B"])
tile_slice.expect(NO_SLICE | REMARK, reads="64B", sbo=512)
tile_slice.limit(NO_SLICE, "base_offset", [0], [1, 4, 7])
tile_slice.limit(NO_SLICE, "base_offset", [0, 4], [1, 2], swizzle="64B", sbo=512)
tile_slice.expect(LEGAL, leading_mode="absolute", target="sm_103a")

# With no swizzle a slice is two core matrices wide, so both offsets count and the base offset does not.
UNSWIZZLED = {"swizzle": "none", "k": 32}
tile_slice.limit(NO_SLICE, "lbo", [2048], [0, 128, 1024], sbo=128, **UNSWIZZLED)
tile_slice.limit(NO_SLICE, "sbo", [128], [0, 256, 2048], lbo=2048, **UNSWIZZLED)
tile_slice.limit(NO_SLICE, "start", [5120], [1056, 3072, 9216], lbo=2048, sbo=128, **UNSWIZZLED)
tile_slice.expect(LEGAL, base_offset=7, lbo=2048, sbo=128, **UNSWIZZLED)

# MN-major: a column of atoms is 32 rows of 128 bytes, and a slice takes 16 of the rows.
MN_MAJOR = {"major": "mn", "k": 32}
tile_slice.limit(NO_SLICE, "lbo", [4096], [16, 2048, 8192], **MN_MAJOR)
tile_slice.limit(NO_SLICE, "sbo", [1024], [0, 2048], lbo=4096, **MN_MAJOR)
tile_slice.limit(NO_SLICE, "start", [3072, 5120, 7168], [1056, 2048, 9216], lbo=4096, **MN_MAJOR)
tile_slice.limit(NO_SLICE, "mn", [64], [128], lbo=0, **MN_MAJOR)
tile_slice.limit(NO_SLICE, "start", [5120], [3072], lbo=0, **MN_MAJOR)
tile_slice.limit(NO_SLICE, "leading_mode", ["relative"], ["absolute"], lbo=4096, target="sm_103a", **MN_MAJOR)
tile_slice.limit(NO_SLICE, "sbo", [512], [1024], type="tf32", swizzle="128B_atom32B", lbo=4096, **MN_MAJOR)
tile_slice.expect(NO_SLICE | REMARK, major="mn", lbo=16)
tile_slice.expect(NO_SLICE | REMARK, major="mn", lbo=2048, sbo=128, **UNSWIZZLED)
