"""A tensor map against the copy that goes through it (PTX ISA 9.7.10.28.5), and against the MMA that reads the tile."""

from gpudesc import SmemDescriptor
from gpudesc.intrinsics import TensorLoad, TensorPrefetch, TensorReduce, TensorStore
from gpudesc.memory import Im2colMap, Im2colWideMap, Tile, TiledMap
from tests.boundaries.names import PLAIN_SWIZZLES
from tests.boundaries.table import LEGAL, Table, error, note, warning, without


def tensor_map(call="tiled", rank=3, inner=128, rows=8, type="u8", width=1024, **fields):
    """`call` is "tiled", "im2col", or the wide mode "w" or "w128". The box has `rows` rows of `inner` elements."""
    fields |= {"type": type, "dims": (width, 256, 8, 8, 8)[:rank]}
    if call == "tiled":
        return TiledMap(**{"box": (inner, rows, 1, 1, 1)[:rank]} | fields)
    fields |= {"channels_per_pixel": inner, "pixels_per_column": rows}
    if call == "im2col":
        return Im2colMap(**fields)
    return Im2colWideMap(**{"mode": call, "swizzle": "128B"} | fields)


def tensor_copy(direction, mode, count, first, shared, space, reduction):
    operands = {"tensor_map": "%m", "mode": mode, "coordinates": (first, *[0] * (count - 1))}
    if direction == "store":
        return TensorStore(src=shared, **operands)
    if direction == "reduce":
        return TensorReduce(src=shared, reduction=reduction, **operands)
    offsets = {"im2col": count - 2, "im2col_w": 2, "im2col_w_128": 2}.get(mode, 0)
    if direction == "prefetch":
        return TensorPrefetch(offsets=(0,) * offsets, **operands)
    return TensorLoad(dst=shared, mbarrier="%b", space=space, offsets=(0,) * offsets, **operands)


@Table
def copies(
    direction="load",
    mode="tile",
    count=3,
    first=0,
    shared="%s",
    space="cluster",
    reduction="add",
    target=None,
    **fields,
):
    """The copy has `count` coordinates, beginning with `first`, and the address `shared` in shared memory."""
    copy = tensor_copy(direction, mode, count, first, shared, space, reduction)
    return tensor_map(**fields).check(copy, target=target)


COPY = error("tensormap.copy")
CALLS = ["tiled", "im2col", "w", "w128"]
PADDED = ["b4x16_p64", "b6x16_p32"]
PACKED = ["b4x16", *PADDED]
WITH_ATOMS = ["128B_atom32B", "128B_atom32B_flip8B", "128B_atom64B"]

copies.limit(COPY, "count", [3], [2, 4], direction=["load", "prefetch", "store"])
for mode, call in [("tile", "tiled"), ("im2col", "im2col"), ("im2col_w", "w"), ("im2col_w_128", "w128")]:
    copies.limit(COPY, "call", [call], without(CALLS, [call]), mode=mode)

# 5.5.3.4.
for direction, mode in [("load", "tile_gather4"), ("store", "tile_scatter4")]:
    copies.limit(COPY, "rows", [1], [2, 4], direction=direction, mode=mode, count=5, rank=2)
    copies.limit(COPY, "rank", [2], [1, 3, 5], direction=direction, mode=mode, count=5, rows=1)

# 5.5.3.1: a box starts on 16 bytes.
for type, step in [("b4x16", 32), ("u8", 16), ("f16", 8), ("f32", 4), ("f64", 2), (PADDED, 128)]:
    copies.limit(COPY, "first", [0, step, -step, "%x"], [1, step // 2], type=type)
SIX_BITS = {"type": "b6x16_p32", "first": 64}
copies.limit(COPY, "target", ["sm_103a", None], ["sm_100a", "sm_103f", "sm_107a"], direction="store", **SIX_BITS)
copies.limit(COPY, "direction", ["store"], ["load"], target="sm_103a", **SIX_BITS)
copies.limit(COPY, "first", [64, 192], [32, 96], type="b6x16_p32", direction="store", target="sm_103a")
copies.expect(LEGAL, first=1, interleave="16B")

# Not in the ISA: a box of 32 elements that crosses the end of a row is reported to be written up to 16 bytes.
TAIL, RAGGED = note("tensormap.copy"), {"type": "u32", "inner": 32, "strides": (256, 65536)}
copies.limit(TAIL, "width", [20, 24, 33], [21, 23, 31], direction=["store", "reduce"], **RAGGED)
copies.limit(TAIL, "first", [0, 4, 40], [8, 36, "%x"], direction="store", width=37, **RAGGED)
copies.expect(LEGAL, direction=["load", "prefetch"], width=21, **RAGGED)

# 5.5.7: an address in shared memory lies on the swizzle's atomicity. Off its period, no MMA can read the tile.
OFF_PERIOD = warning("tensormap.copy")
for direction in ["load", "store"]:
    for swizzle, period in [("none", 128), ("32B", 256), ("64B", 512), ("128B", 1024), ("128B_atom32B", 512)]:
        copies.limit(
            OFF_PERIOD, "shared", [0, period], [32, period // 2], direction=direction, swizzle=swizzle, inner=32
        )
copies.expect(OFF_PERIOD, shared=16, swizzle=PLAIN_SWIZZLES, inner=32)
copies.expect(COPY, shared=[16, 48], swizzle=WITH_ATOMS)
copies.limit(COPY, "shared", [1024, 1024 + 256], [32], swizzle="128B_atom64B")
copies.expect(LEGAL, shared=1024, swizzle="128B_atom32B_flip8B")

# 9.7.10.28.5.1.
copies.limit(COPY, "direction", ["load", "prefetch"], ["store"], type="b4x16_p64")
copies.limit(COPY, "direction", ["load", "prefetch"], ["store"], swizzle="128B_atom32B_flip8B")
copies.limit(COPY, "direction", ["store"], ["load"], type="b6x16_p32", swizzle="128B_atom64B")
copies.expect(LEGAL, direction=["load", "store"], type=["b4x16", "b6x16_p32"], swizzle=["128B", "128B_atom32B"])
copies.expect(LEGAL, direction=["load", "store"], swizzle="128B_atom64B")
for name, plain, restricted in [("type", ["u8"], PACKED), ("swizzle", ["none", "128B"], WITH_ATOMS)]:
    copies.limit(COPY, name, plain, restricted, target="sm_120a")
    copies.expect(LEGAL, target="sm_120a", space="cta", **{name: restricted})
    copies.expect(LEGAL, target=["sm_100a", "sm_110a"], **{name: restricted})

IM2COL = {"call": "im2col", "mode": "im2col", "rank": 4, "count": 4}
WIDE = {"call": "w", "mode": "im2col_w"}
WRITES = {"direction": ["store", "reduce"], "type": "u32", "inner": 32}
copies.limit(COPY, "lower_corner", [(0, 0), (1, 1)], [(-1, 0), (0, -1)], **IM2COL, **WRITES)
copies.limit(COPY, "upper_corner", [(0, 0), (-1, -1)], [(1, 0), (0, 1)], **IM2COL, **WRITES)
copies.limit(COPY, "lower_corner", [0], [-1], **WIDE, **WRITES)
copies.limit(COPY, "upper_corner", [0], [1], **WIDE, **WRITES)
copies.expect(LEGAL, lower_corner=(-1, -1), upper_corner=(1, 1), **IM2COL)

# The element types of cp.reduce.async.bulk.tensor. The ISA's f32 covers the maps' four 32-bit floats.
F32 = ["f32", "f32.ftz", "tf32", "tf32.ftz"]
TYPES = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "bf16", "f64", *F32, *PACKED]
for reduction, types in [
    ("add", ["u32", "s32", "u64", "f16", "bf16", *F32]),
    (["min", "max"], ["u32", "s32", "u64", "s64", "f16", "bf16"]),
    (["inc", "dec"], ["u32"]),
    (["and", "or", "xor"], ["u32", "s32", "u64", "s64"]),
]:
    copies.limit(COPY, "type", types, without(TYPES, types), direction="reduce", reduction=reduction)


@Table
def descriptors(reads="128B", start=0, lbo=16, sbo=1024, base_offset=0, swizzle="128B", rows=16, **fields):
    """The descriptor reads the swizzle `reads`, and the map writes `swizzle`."""
    strides = {"leading_byte_offset": lbo, "stride_byte_offset": sbo}
    descriptor = SmemDescriptor(swizzle=reads, start_address=start, base_offset=base_offset, **strides)
    return tensor_map(swizzle=swizzle, rows=rows, **fields).check(descriptor)


OPERAND = error("tensormap.operand")
DOUBT = warning("tensormap.operand")

# Table 67: the bytes in a row of each atom, and its rows.
for swizzle, width, rows in [("32B", 32, 8), ("64B", 64, 8), ("128B", 128, 8), ("128B_atom32B", 128, 4)]:
    atom = width * rows
    both = {"reads": swizzle, "swizzle": swizzle}
    descriptors.limit(OPERAND, "inner", [width], [width - 16], sbo=atom, **both)
    descriptors.limit(DOUBT, "sbo", [atom], [atom - 16, 2 * atom], inner=width, **both)
    descriptors.limit(DOUBT, "rows", [1, rows], [2 * rows], inner=width, sbo=0, **both)
    descriptors.limit(DOUBT, "rows", [rows, 3 * rows], [2, rows + 1], inner=width, sbo=atom, **both)
    descriptors.limit(OPERAND, "start", [width - 16, atom], [width, atom - 16], inner=width, sbo=atom, **both)
descriptors.expect(LEGAL, start=128, base_offset=1)
descriptors.limit(OPERAND, "swizzle", ["128B"], ["none", *WITH_ATOMS])
descriptors.limit(OPERAND, "inner", [64], [56], type="f16")
descriptors.limit(OPERAND, "inner", [256], [128], type="b4x16")
descriptors.expect(LEGAL, type=PADDED)
descriptors.expect(note("tensormap.operand"), interleave="16B", inner=[16, 128])

UNSWIZZLED = {"reads": "none", "swizzle": "none"}
descriptors.limit(OPERAND, "inner", [16], [32], sbo=128, **UNSWIZZLED)
# Rows of whole atoms suit a tensor that is stored atom by atom.
descriptors.expect(DOUBT, inner=[128, 256], sbo=128, **UNSWIZZLED)
descriptors.limit(DOUBT, "lbo", [128], [256], sbo=256, inner=16, **UNSWIZZLED)
descriptors.limit(DOUBT, "rows", [8], [16], sbo=256, inner=16, **UNSWIZZLED)

# What counts as the rows of a box.
descriptors.limit(DOUBT, "box", [(128, 4, 2), (128, 1, 8)], [(128, 4, 3)])
descriptors.limit(DOUBT, "rows", [15, 16], [14, 17], element_strides=(1, 2, 1))
descriptors.limit(DOUBT, "rows", [8, 16], [12], call=["im2col", "w"])
descriptors.expect(LEGAL, rows=12, call="w128")


@Table
def tiles(holds="e4m3", mn=32, k=256, major="k", packing=None, reads="128B", swizzle="128B", **fields):
    """A tile of `mn` x `k` elements of the type `holds`."""
    tile = Tile(type=holds, shape=(mn, k), major=major, packing=packing, swizzle=reads)
    return tensor_map(swizzle=swizzle, **fields).check(tile)


tiles.limit(OPERAND, "swizzle", ["128B"], ["none", "128B_atom32B"])
tiles.limit(OPERAND, "inner", [128], [64])
tiles.limit(OPERAND, "inner", [16], [32, 128], **UNSWIZZLED)
tiles.limit(DOUBT, "holds", ["e4m3", "s8"], ["f16", "e2m1", "e2m3"])
tiles.limit(DOUBT, "packing", ["padded"], ["dense"], holds="e2m1", type="b4x16_p64")
tiles.limit(DOUBT, "packing", ["dense"], ["padded"], holds="e2m1", type="b4x16", inner=256)
tiles.expect(LEGAL, holds="e2m3", type="b6x16_p32")

# Boxes fill a column of atoms in equal parts. With a further dimension, one box may be several whole columns.
tiles.limit(OPERAND, "rows", [1, 8, 16, 32], [2, 4, 24, 48, 64], rank=2)
tiles.limit(OPERAND, "box", [(128, 32, 1), (128, 32, 2)], [(128, 32, 3), (128, 32, 4), (128, 24, 2), (128, 4, 1)])
tiles.limit(OPERAND, "box", [(128, 32, 3)], [(128, 32, 2)], k=384)
tiles.limit(OPERAND, "rows", [64], [128], major="mn", mn=128, k=64)
tiles.limit(OPERAND, "mn", [128, 256], [64], call="w128", k=128)
tiles.limit(OPERAND, "box", [(64, 32, 4)], [(64, 32, 8)], reads="64B", swizzle="64B")
