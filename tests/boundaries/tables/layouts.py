"""The bytes that a descriptor reads (PTX ISA 9.7.18.3, 9.7.17.5.1.2 and 5.1.7)."""

from gpudesc import SmemDescriptor, WgmmaDescriptor
from gpudesc.memory import Layout
from tests.boundaries.names import BEFORE_SM_107, FP8, NARROW, PLAIN_SWIZZLES, SM_107
from tests.boundaries.table import LEGAL, Table, error, note, warning


@Table
def layout(type="f16", major="k", mn=8, k=16, swizzle="128B", start=0, lbo=4096, sbo=1024, target="sm_100a", **options):
    cls = WgmmaDescriptor if target == "sm_90a" else SmemDescriptor
    packing = options.pop("packing", None)
    strides = {"leading_byte_offset": lbo, "stride_byte_offset": sbo}
    descriptor = cls(start_address=start, swizzle=swizzle, target=target, **strides, **options)
    return Layout(descriptor, type=type, major=major, shape=(mn, k), packing=packing).findings


OPERAND = error("layout.operand")
OVERLAP = warning("layout.overlap")
UNCONFIRMED = note("layout.unconfirmed")

# The types of each MMA. tf32 is stored as f32.
FLOATS = ["f16", "bf16", "tf32", "f32", *FP8]
layout.limit(OPERAND, "type", [*FLOATS, "u8", "s8"], ["s1z4m11", "s32", "ue8m0"], target=["sm_90a", "sm_100a"])
layout.limit(OPERAND, "type", FLOATS, ["u8", "s8", "s1z4m11"], target=["sm_100f", "sm_103a"])
layout.limit(OPERAND, "type", [*FLOATS, "s1z4m11"], ["u8", "s8"], target=SM_107)
layout.expect(UNCONFIRMED, type=NARROW, target="sm_100a", packing=[None, "dense", "padded"])
layout.expect(UNCONFIRMED, type="b1", target="sm_90a")
layout.expect(UNCONFIRMED | OPERAND, type=NARROW, target="sm_90a")
layout.expect(UNCONFIRMED | OPERAND, type="b1", target="sm_100a")

# wgmma transposes only 16-bit types, and tcgen05 nothing that is packed densely.
layout.limit(OPERAND, "type", ["f16", "bf16"], ["tf32", "e4m3", "s8"], major="mn", target="sm_90a")
layout.expect(LEGAL, type=["f16", "e4m3", "s8"], major="mn", packing=[None, "dense", "padded"])
layout.expect(UNCONFIRMED, type=NARROW, major="mn", packing="padded")
layout.expect(UNCONFIRMED, type=["e2m3", "e3m2"], major="mn")
layout.expect(UNCONFIRMED | OPERAND, type=NARROW, major="mn", packing="dense")
layout.expect(UNCONFIRMED | OPERAND, type="e2m1", major="mn")

# Table 67.
layout.limit(error("layout.undefined"), "major", ["mn"], ["k"], type="tf32", swizzle="128B_atom32B")
layout.expect(error("smem.major-swizzle"), type="tf32", major="mn", swizzle=PLAIN_SWIZZLES, mn=4, k=8)

# An atom is 8 rows of `width` bytes, and a stride that is in use must clear it.
for swizzle, width in [("32B", 32), ("64B", 64), ("128B", 128)]:
    atom, row = 8 * width, width // 2
    layout.limit(OVERLAP, "sbo", [atom], [0, atom - 16], swizzle=swizzle, mn=16, k=row)
    layout.limit(OVERLAP, "mn", [8], [9], swizzle=swizzle, sbo=0, lbo=0)
    layout.limit(OVERLAP, "sbo", [atom], [0, atom - 16], swizzle=swizzle, major="mn", mn=row, k=16)
    layout.limit(OVERLAP, "lbo", [atom], [0, atom - 16], swizzle=swizzle, major="mn", mn=2 * row, k=8)
    layout.limit(OVERLAP, "mn", [row], [row + 1], swizzle=swizzle, major="mn", k=8, lbo=0, sbo=0)
    layout.limit(OVERLAP, "lbo", [2 * atom], [atom], swizzle=swizzle, major="mn", mn=3 * row, k=16, sbo=atom)
    # The ISA has no address for a K-major row that leaves its atom.
    layout.limit(warning("layout.row"), "k", [row], [row + 1], swizzle=swizzle)
    layout.limit(warning("layout.row"), "start", [width - 32], [width - 16], swizzle=swizzle)
    layout.limit(note("layout.row"), "start", [0, atom, 2 * atom], [width, atom - width], swizzle=swizzle)
    layout.expect(UNCONFIRMED, swizzle=swizzle, start=width, base_offset=[1, 7])
layout.limit(OVERLAP, "lbo", [128], [0, 112], swizzle="none", sbo=0)
layout.limit(OVERLAP, "sbo", [128], [0, 112], swizzle="none", mn=16, k=8, lbo=0)
layout.limit(OVERLAP, "lbo", [128], [0, 112], swizzle="none", major="mn", mn=8, k=16, sbo=0)
layout.limit(OVERLAP, "sbo", [128], [0, 112], swizzle="none", major="mn", mn=16, k=8, lbo=0)
layout.expect(LEGAL, swizzle="none", start=[16, 112], base_offset=[0, 1])
ATOMS_OF_32 = {"type": "tf32", "major": "mn", "swizzle": "128B_atom32B"}
layout.limit(OVERLAP, "sbo", [512], [496], mn=32, k=8, **ATOMS_OF_32)
layout.limit(OVERLAP, "lbo", [512], [496], mn=64, k=4, **ATOMS_OF_32)

# 9.7.18.10.4: how many narrow elements fill a row of 32 bytes.
for type, packing, fit in [
    ("e2m1", "dense", 64),
    ("e2m1", "padded", 32),
    ("e2m3", "padded", 32),
    ("e2m3", "dense", 42),
]:
    layout.expect(UNCONFIRMED, type=type, packing=packing, swizzle="32B", k=fit)
    layout.expect(UNCONFIRMED | warning("layout.row"), type=type, packing=packing, swizzle="32B", k=fit + 2)

# 9.7.18.3.1.2: under an absolute LBO a row of 48 bytes may leave its atom, and continues at that address.
ABSOLUTE = {"leading_mode": "absolute", "target": "sm_103a", "type": "e4m3", "k": 48, "start": 96}
layout.expect(UNCONFIRMED, lbo=[80, 1024, 228 * 1024 - 1024], **ABSOLUTE)
layout.expect(UNCONFIRMED | OVERLAP, lbo=[96, 112], **ABSOLUTE)
layout.expect(UNCONFIRMED | error("layout.capacity"), lbo=228 * 1024, **ABSOLUTE)
layout.expect(UNCONFIRMED, lbo=228 * 1024, **ABSOLUTE | {"start": 80})
layout.expect(UNCONFIRMED | OVERLAP, lbo=112, **ABSOLUTE | {"k": 33})

# 5.1.7. Each operand here is one 16-byte chunk.
CHUNK = {"swizzle": "none", "mn": 1, "k": 8}
CAPACITY = error("layout.capacity")
layout.limit(CAPACITY, "start", [228 * 1024 - 16], [228 * 1024], target=["sm_90a", *BEFORE_SM_107], **CHUNK)
layout.limit(CAPACITY, "sbo", [227 * 1024], [228 * 1024], mn=16)
layout.limit(CAPACITY, "lbo", [228 * 1024 - 128], [228 * 1024 - 112], swizzle="none")
# The ISA gives no figure for sm_107. Kernels use 334,848 bytes, and a descriptor reaches 512 KiB.
layout.limit(warning("layout.capacity"), "start", [334_848 - 16], [334_848, 2**19 - 16], target=SM_107, **CHUNK)
layout.expect(CAPACITY, start=2**19 - 16, target=SM_107, **CHUNK | {"mn": 2})

layout.limit(error("input.argument"), "mn", [1], [0, -1, 2**16 + 1])
layout.limit(error("input.argument"), "k", [1], [0, -1])
