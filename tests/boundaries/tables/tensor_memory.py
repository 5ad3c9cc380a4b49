"""Allocation (PTX ISA 9.7.18.7.1), loads and stores (9.7.18.8), moves (9.7.18.9), and what fits (9.7.18.1)."""

from gpudesc import BlockScaledDescriptor, InstructionDescriptor
from gpudesc.intrinsics import TmemAlloc, TmemCopy, TmemDealloc, TmemLoad, TmemLoadReduce, TmemShift, TmemStore, parse
from gpudesc.memory import TmemPlan
from gpudesc.scan import scan
from tests.boundaries.names import BEFORE_SM_107, SM_107
from tests.boundaries.table import LEGAL, Table, error

RANGE, COLUMNS, SHAPE, WARP = (error(f"tmem.{name}") for name in ("range", "columns", "shape", "warp"))


def at(lane, column):
    return lane << 16 | column


@Table
def allocations(columns, exclusive=False, target="sm_100a", freed_at=None):
    if freed_at is None:
        return TmemAlloc(dst="%slot", columns=columns, exclusive=exclusive).check(target)
    return TmemDealloc(address=freed_at, columns=columns, exclusive=exclusive).check(target)


# Table 58.
allocations.limit(COLUMNS, "columns", [32, 64, 128, 256, 512], [0, 16, 33, 96, 384, 576, 1024], freed_at=[None, 0])
allocations.limit(COLUMNS, "columns", [32, 96, 512], [0, 16, 48, 544], exclusive=True, target=BEFORE_SM_107)
allocations.limit(COLUMNS, "columns", [544, 576], [560, 608], exclusive=True, target=SM_107, freed_at=[None, 0])
allocations.limit(COLUMNS, "columns", [512], [576], target=SM_107)
allocations.limit(RANGE, "freed_at", [0, 256], [288, at(32, 0)], columns=256)


@Table
def accesses(store, shape="32x32b", repeat=1, registers=None, lane=0, column=0, target="sm_100a", **more):
    names, address = "%v" if registers is None else [f"%r{i}" for i in range(registers)], at(lane, column)
    if store:
        return TmemStore(dst=address, src=names, shape=shape, repeat=repeat, **more).check(target)
    return TmemLoad(dst=names, src=address, shape=shape, repeat=repeat, **more).check(target)


BOTH = {"store": [False, True]}
# Tables 59 and 61: the largest repeat and the registers of .x2. Then the columns of .x2, from 9.7.18.2.3.
for shape, most, registers, columns in [
    ("32x32b", 128, 2, 2),
    ("16x64b", 128, 2, 4),
    ("16x128b", 64, 4, 8),
    ("16x256b", 32, 8, 16),
]:
    accesses.limit(SHAPE, "repeat", [1, most], [0, 3, 2 * most], shape=shape, **BOTH)
    accesses.limit(SHAPE, "registers", [registers], [registers - 1, registers + 1], shape=shape, repeat=2, **BOTH)
    accesses.limit(SHAPE, "split", [None], [0, 2], shape=shape, **BOTH)
    accesses.limit(RANGE, "column", [512 - columns], [513 - columns], shape=shape, repeat=2, **BOTH)
    accesses.limit(
        RANGE, "column", [512 - 2 * columns], [513 - 2 * columns], shape=shape, repeat=2, packed=True, **BOTH
    )
accesses.limit(RANGE, "column", [448], [449], repeat=128, target=SM_107, **BOTH)
accesses.limit(SHAPE, "split", [0, 1, -1, at(16, 0)], [None, 1 << 32], shape="16x32bx2", **BOTH)
accesses.limit(RANGE, "split", [504], [505, 1000], shape="16x32bx2", repeat=8, **BOTH)
# 9.7.18.8.1.
accesses.limit(WARP, "lane", [0, 32, 96], [1, 16, 112], **BOTH)
accesses.limit(WARP, "lane", [0, 16, 112], [17, 120], shape="16x64b", **BOTH)


@Table
def reductions(shape="32x32b", repeat=2, reduction="max", type="f32", **more):
    return TmemLoadReduce(
        dst="%v", result="%r", src="%t", shape=shape, repeat=repeat, reduction=reduction, type=type, **more
    ).check()


reductions.limit(SHAPE, "shape", ["32x32b"], ["16x64b", "16x128b", "16x256b", "16x32bx2"])
reductions.expect(LEGAL, type=["torch.float32", "uint32", "int32"])
reductions.expect(LEGAL, shape="16x32bx2", split=2)
reductions.limit(SHAPE, "repeat", [2, 128], [1, 256])
reductions.limit(error("tmem.reduction"), "reduction", ["min", "max"], ["add", "and"])
reductions.limit(error("tmem.reduction"), "type", ["f32"], ["u32", "s32"], abs=True)
reductions.limit(error("tmem.reduction"), "type", ["f32"], ["u32", "s32"], nan=True)


@Table
def copies(shape, multicast="none", lane=0, column=0):
    return TmemCopy(dst=at(lane, column), src="%d", shape=shape, multicast=multicast).check("sm_100a")


copies.limit(RANGE, "column", [504], [505], shape=["128x256b", "4x256b"])
copies.limit(RANGE, "column", [508], [509], shape="128x128b")
copies.limit(RANGE, "column", [508], [509], shape="64x128b", multicast=["warpx2::02_13", "warpx2::01_23"])
copies.limit(RANGE, "column", [508], [509], shape="32x128b", multicast="warpx4")
copies.limit(RANGE, "lane", [0], [1, 32], shape="128x128b")


@Table
def shifts(lane=0, column=0):
    return TmemShift(address=at(lane, column)).check("sm_100a")


shifts.limit(WARP, "lane", [0, 32, 96], [1, 16])
shifts.limit(RANGE, "column", [504], [505])


@Table
def lines(line):
    return parse(line).findings


SIGNATURE = error("intrinsic.signature")
COMMIT = "tcgen05.commit.cta_group::1.mbarrier::arrive::one"
lines.limit(SIGNATURE, "line", [f"{COMMIT}.shared::cluster.b64 [b];"], [f"{COMMIT}.shared::cta.b64 [b];"])
lines.expect(LEGAL, line="tcgen05.st.sync.aligned.32x32b.x2.b32 [t], {0f3F800000, x};")
lines.expect(LEGAL, line="call void @llvm.nvvm.tcgen05.st.32x32b.x1(ptr addrspace(6) %t, i32 0, i1 false)")
lines.expect(error("intrinsic.operand"), line=[f"tcgen05.ld.sync.aligned.32x32b.x2.b32 {{x, {y}}}, [t];" for y in "x_"])
lines.expect(error("intrinsic.unmodelled"), line="tcgen05.ld.spcompress.sync.aligned.32x32b.x4.max.sp::2:4.f32.b2;")


@Table
def known_bits(instruction, bits):
    """Only these bits of the operand are known."""
    return scan(f"ld.shared.b32 x, [p]; or.b32 v, x, {bits}; {instruction}", target="sm_100a").findings


known_bits.limit(RANGE, "bits", [508], [509], instruction="tcgen05.ld.sync.aligned.32x32b.x4.b32 {a, b, c, d}, [v];")
known_bits.limit(WARP, "bits", [at(32, 0)], [at(16, 0)], instruction="tcgen05.ld.sync.aligned.32x32b.x1.b32 {a}, [v];")
known_bits.limit(COLUMNS, "bits", [0, 64], [16, 96], instruction="tcgen05.alloc.cta_group::1.sync.aligned.b32 [s], v;")
MMA = "tcgen05.mma.cta_group::1.kind::f16"
known_bits.limit(RANGE, "bits", [256], [257], instruction=f"{MMA} [v], a, b, 0x08400490, p;")
known_bits.limit(RANGE, "bits", [0, 16 << 17], [32 << 17], instruction=f"{MMA} [384], a, b, v, p;")


@Table
def mmas(kind="f16", type="f16", form="", group=1, target="sm_100a", d=0, a=None, meta=None, scales=None, **fields):
    cls = BlockScaledDescriptor if scales else InstructionDescriptor
    fields = {"m": 128, "n": 256, "sparse": meta is not None} | fields
    idesc = cls(kind=kind, a_type=type, b_type=type, target=target, **fields).pack()
    operands = [f"[{d}]", "a" if a is None else f"[{a}]", "b", *([] if meta is None else [f"[{meta}]"]), str(idesc)]
    operands += [f"[{address}]" for address in scales or ()]
    opcode = f"tcgen05.mma{form}{'' if meta is None else '.sp'}.cta_group::{group}.kind::{kind}"
    return parse(f"{opcode} {', '.join(operands)}, p;", target).findings


# 9.7.18.10.5: the layouts D, F, D, E, G, A, B and C at N = 256.
for form, group, m, meta, columns in [
    ("", 1, 128, None, 256),
    ("", 1, 64, None, 256),
    (".ws", 1, 128, None, 256),
    (".ws", 1, 64, None, 128),
    (".ws", 1, 32, None, 64),
    ("", 2, 256, None, 256),
    ("", 2, 128, None, 128),
    ("", 2, 128, 0, 256),
]:
    mmas.limit(RANGE, "d", [512 - columns], [513 - columns], form=form, group=group, m=m, meta=meta)
mmas.limit(RANGE, "d", [256], [257], d_type="f16")
mmas.limit(RANGE, "d", [320], [321], target=SM_107)
mmas.limit(RANGE, "d", [at(16, 256)], [at(16, 257)], m=64)
# 9.7.18.10.4.
mmas.limit(RANGE, "a", [504], [505], meta=[None, 256])
mmas.limit(RANGE, "a", [504], [505], kind="f8f6f4", type=["e4m3", "e2m1"])
mmas.limit(RANGE, "a", [560], [561], kind="f8f6f4", type="e4m3", k=64, target="sm_107a")
mmas.expect(error("intrinsic.operand"), a=0x4000404000010040)
# 9.7.18.10.9: 64 bits of indices for each row of 8-bit types, and 32 for the others.
mmas.limit(RANGE, "meta", [511], [512])
mmas.limit(RANGE, "meta", [510], [511], kind="i8", type="s8")
# 9.7.18.10.7.
MXFP8 = {"kind": "mxf8f6f4", "type": "e4m3", "form": ".block_scale"}
MXFP4 = {"kind": "mxf4", "type": "e2m1", "form": ".block_scale", "target": "sm_103a"}
mmas.limit(RANGE, "scales", [(508, 504)], [(509, 256), (256, 505), (at(32, 256), 260)], **MXFP8)
mmas.limit(RANGE, "scales", [(256, 506)], [(256, 507)], n=192, **MXFP8)
mmas.limit(RANGE, "scales", [(510, 508)], [(511, 256), (256, 509)], group=2, **MXFP8)
mmas.limit(RANGE, "a_scale_id", [0, 1], [2, 3], k=96, scales=(508, 256), **MXFP4)
mmas.limit(RANGE, "a", [500], [501], k=96, scales=(256, 260), **MXFP4)
# CUTLASS leaves the scale id in the address.
mmas.expect(LEGAL, scales=(3 << 30 | 256, 3 << 30 | 260), a_scale_id=3, b_scale_id=3, **MXFP8)


@Table
def plans(n, target="sm_100a", **options):
    TmemPlan(BlockScaledDescriptor(kind="mxf8f6f4", a_type="e4m3", b_type="e4m3", m=128, n=n, target=target), **options)
    return ()


plans.limit(RANGE, "n", [248], [256], stages=2)
plans.limit(RANGE, "k", [640], [672], n=256, stages=2, target=SM_107)
plans.limit(error("input.argument"), "k", [32, 96], [0, 48], n=128)
plans.limit(error("input.argument"), "stages", [1], [0], n=128)
plans.limit(error("idesc.shape"), "n", [16], [8], cta_group=2)
