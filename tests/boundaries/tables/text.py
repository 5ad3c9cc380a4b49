"""The rules about text and spelling. They have no limit in the ISA to pin, so each has a simple row."""

from gpudesc import decode
from gpudesc.intrinsics import parse, translate
from gpudesc.memory import read_dumps
from tests.boundaries.table import LEGAL, Table, error, note, warning


@Table
def value(text, format=None):
    return decode(text, format)[0].findings


value.expect(LEGAL, text=["0x4000404000010040", "0x08400490"])
value.expect(note("decode.radix"), text="4000404000010040")
value.expect(note("decode.part"), text="0x40004040")
value.expect(note("decode.format"), text="0x4000004000010040")
value.expect(note("decode.suspect"), text="0x4000440000010040")
value.expect(note("decode.suspect"), text=["0x4000400000080040", "0x8000400000010040"])
value.expect(LEGAL, text="0x0000400000080040")
value.expect(note("decode.guess"), text="0x40004040 0x00010040")
value.expect(error("input.syntax"), text="no number here")
value.expect(error("input.argument"), text="0x08400490", format="no such format")


@Table
def op(text):
    return parse(text).findings


op.expect(LEGAL, text="nvvm.tcgen05.shift %t {group = #nvvm.cta_group<cta_2>} : !llvm.ptr<6>")
op.expect(note("intrinsic.discarded"), text="nvvm.tcgen05.shift %t {ctaGroup = #nvvm.cta_group<cta_2>} : !llvm.ptr<6>")


@Table
def line(text, dialect=None):
    if dialect:
        translate(text, dialect)
    return parse(text).findings


LOAD = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
WIDE_MULTICAST = f"{LOAD}.multicast::cluster::32b [dst], [src], 16, [bar], mask;"
line.expect(LEGAL, text=f"{LOAD} [dst], [src], 16, [bar];")
line.expect(error("intrinsic.signature"), text=f"{LOAD} [dst], [src], 16;")
line.expect(note("intrinsic.lost"), text=f"@p {LOAD} [dst], [src], 16, [bar];")
line.expect(error("intrinsic.unmodelled"), text="call void @llvm.nvvm.tcgen05.no.such.thing()")
line.limit(error("intrinsic.dialect"), "dialect", ["llvm24"], ["llvm22"], text=WIDE_MULTICAST)

# The destination's state space comes first, and .ws is part of the instruction's name.
for legal, reversed_order in [
    (f"{LOAD} [dst], [src], 16, [bar];", ("shared::cluster.global", "global.shared::cluster")),
    ("cp.async.bulk.global.shared::cta.bulk_group [dst], [src], 16;", ("global.shared::cta", "shared::cta.global")),
    ("tcgen05.mma.ws.sp.cta_group::1.kind::f16 [d], a, b, [meta], i, p;", ("ws.sp", "sp.ws")),
]:
    line.limit(error("intrinsic.signature"), "text", [legal], [legal.replace(*reversed_order)])

DUMP = """TMA Desc Addr:   0x7ffc1a2b3c40
format         9
dim            2
gmem_address   0x7f3a40000000
globalDim      (128,128,1,1,1)
globalStrides  (2,256,0,0,0)
boxDim         (64,128,1,1,1)
elementStrides (1,1,1,1,1)
interleave     0
swizzle        3
l2Promotion    2
oobFill        0
Error: Failed to initialize the TMA descriptor {}
"""


@Table
def dump(result):
    (report,) = read_dumps(DUMP.format(result))
    return report.findings


dump.limit(note("tensormap.result"), "result", [0], [1, 700])


@Table
def descriptor_op(start=64, base=0):
    return parse(f"""
        %start = llvm.mlir.constant({start} : i32) : i32
        %base = llvm.mlir.constant({base} : i8) : i8
        %d = nvvm.tcgen05.mma_smem_desc(%start, %l, %s, %base, %m, %z) : (i32, i32, i32, i8, i1, i8) -> i64""").findings


descriptor_op.limit(warning("smem.masked"), "start", [0, 2**14 - 1], [2**14])
descriptor_op.limit(warning("smem.masked"), "base", [7], [8])
