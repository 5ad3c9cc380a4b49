"""Legal values that disagree with each other, in a GEMM whose stages hold 16384 bytes of A and 32768 of B."""

from gpudesc.memory import TiledMap
from gpudesc.scan import scan
from tests.boundaries.table import LEGAL, Table, error, note, warning
from tests.scan.pipelines import RINGS, TENSOR_LOAD, gemm
from tests.support import DATA

START, STEP, GAP = warning("slice.start"), warning("slice.step"), warning("slice.gap")
ALLOC = "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32"
FREE = "tcgen05.dealloc.cta_group::1.sync.aligned.b32"


@Table
def kernel(**changes):
    return scan(gemm(**changes)).findings


kernel.expect(LEGAL, ring=[*RINGS][:3], stages=[2, 3, 4])
kernel.expect(LEGAL, ring="reciprocal", stages=3)
kernel.expect(LEGAL, ring="mask", stages=[2, 4])

# 9.7.18.3.3: K-major slices lie side by side in a row of 128 bytes, and 8 rows make an atom.
kernel.expect(STEP, b_steps=[(0, 0, 0, 0), (0, 16, 32, 48), (0, 512, 1024, 1536), (0, 32, 64, 64), (0, 64, 32, 96)])
kernel.expect(STEP, a_steps=(0, 0, 0, 0), b_steps=[(0, 32, 64, 96), (0, 0, 0, 0)])
kernel.expect(GAP, a_steps=(0, 64), b_steps=(0, 64))
kernel.expect(START, a_steps=(0, 32, 64, 96, 128), b_steps=(0, 32, 64, 96, 128))
kernel.expect(GAP, b_swizzle=["64B", "32B"])
kernel.expect(GAP, b_sbo=2048, n=128)
kernel.expect(STEP, transpose_b=True, n=64)
# Any order will do if A and B keep it, and a split-precision product uses each slice of B twice.
kernel.expect(LEGAL, a_steps=(96, 64, 32, 0), b_steps=(96, 64, 32, 0))
kernel.expect(LEGAL, a_steps=(0, 32, 64, 96), b_steps=(0, 0, 32, 32), b_swizzle="64B", b_sbo=512, expected=32768)
kernel.limit(START, "b_start", [16384], [16384 + 128, 16384 + 512])
kernel.expect(START, b_start=16384 + 16, a_steps=(0, 32), b_steps=(0, 32))
# The swizzle goes by address bits, so a tile may lie off its period where its copy does.
kernel.expect(LEGAL, b_start=16384 + 128, b_copy=16384 + 128, stage_bytes=50176)
kernel.expect(START, b_copy=16384 + 128, stage_bytes=50176)

# MN-major: 16 rows of K are two atoms, and the LBO leads to the next 64 of N.
MN = {"transpose_b": True, "n": 128, "expected": 32768, "stage_bytes": 32768}
kernel.expect(LEGAL, b_lbo=8192, b_steps=(0, 2048, 4096, 6144), **MN)
kernel.expect(LEGAL, b_lbo=1024, b_sbo=2048, b_steps=(0, 4096, 8192, 12288), **MN)
kernel.expect(STEP, b_lbo=1024, b_sbo=8192, b_steps=(0, 2048, 4096, 6144), **MN)
kernel.expect(STEP, b_lbo=8192, b_steps=[(0, 1024, 2048, 3072), (0, 0, 0, 0)], **MN)

# 9.7.15.16.14: the pending count must come back to 0.
kernel.limit(warning("mbarrier.bytes"), "expected", [49152], [16384, 49136, 49168, 98304])
kernel.expect(error("mbarrier.bytes"), expected=None)
kernel.expect(LEGAL, expected=[None, 16384], entry=".func")

POOL = ".extern .shared .align 1024 .b8 pool[];"
HELPERS = [f"{POOL}\n.func helper() {{ {body} ret; }}" for body in ("mbarrier.expect_tx.shared.b64 [x], 16;", "")]
kernel.limit(error("mbarrier.bytes"), "pool", HELPERS[:1], HELPERS[1:], expected=None, before="call helper;")

# 9.7.10.28.5.2 and 5.1.7.
kernel.expect(error("copy.alignment") | START, b_copy=16384 + 64)
kernel.expect(error("copy.alignment") | START, stage_bytes=49152 + 64)
kernel.limit(error("kernel.multicast"), "mask", [1, 2, 3], [4, 7], directives=".reqnctapercluster 2")
kernel.expect(LEGAL, mask=7)
TO_SEVERAL = [
    "mbarrier.arrive.release.cluster.shared::cluster.multicast::cluster::32b.b64 _, [bars+64], 1, {};",
    "mbarrier.expect_tx.relaxed.cluster.shared::cluster.multicast::cluster::32b.b64 [bars+64], 0, {};",
    "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [bars+64], {};",
]
kernel.limit(
    error("kernel.multicast"),
    "after",
    [each.format(3) for each in TO_SEVERAL],
    [each.format(4) for each in TO_SEVERAL],
    directives=".reqnctapercluster 2",
    target="sm_107a",
    version="9.4",
)
# 9.7.10.29, and CUTLASS for the unit of a stride before CUDA 12.5, whose PTX is 8.5.
STRIDE = "tensormap.replace.tile.global_stride.global.b1024.b64 [w], 0, {};"
kernel.limit(error("replace.value"), "before", [STRIDE.format(176)], [STRIDE.format(180)])


@Table
def stride(version):
    return scan(f".version {version}\n.target sm_90a\n.entry k() {{ {STRIDE.format(180)} }}").findings


stride.expect(note("replace.value"), version="8.4")
stride.expect(error("replace.value"), version="8.5")
STATIC = ".shared .align 1024 .b8 pool[{}];"
kernel.limit(error("smem.buffer"), "pool", [STATIC.format(49152)], [STATIC.format(49136)], stages=1)
kernel.limit(warning("smem.buffer"), "pool", [STATIC.format(98304)], [STATIC.format(98288)], stages=2)
kernel.limit(warning("smem.buffer"), "stages", [4], [5])

# 9.7.18.1.2 and 9.7.18.7.1.
kernel.limit(error("tmem.allocation"), "columns", [256, 512], [32, 128, None])
kernel.limit(error("tmem.allocation"), "d_offset", [0, 256], [257], columns=512)
kernel.limit(error("mma.lane"), "d_offset", [0], [16 << 16, 32 << 16])


def held(*columns, alloc=ALLOC, free=FREE):
    """Further allocations, which are freed before the mainloop."""
    slots = {4 * number: count for number, count in enumerate(columns, 1)}
    allocs = [f"{alloc} [slot+{slot}], {count};" for slot, count in slots.items()]
    return " ".join(allocs + [f"ld.shared.b32 x, [slot+{slot}]; {free} x, {count};" for slot, count in slots.items()])


kernel.limit(error("tmem.total"), "before", [held(256)], [held(256, 32)])
FIRST_FREED = f"ld.shared.b32 x, [slot]; {FREE} x, 256;"
kernel.expect(LEGAL, before=f"{FIRST_FREED} {held(512)}")
kernel.expect(warning("tmem.dealloc"), before=f"{ALLOC} [slot+4], 32;")
# Two allocations that lie side by side can be freed as one.
kernel.expect(LEGAL, before=f"{ALLOC} [slot+4], 256;", freed=512)
RELINQUISH = "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"
ONE_OR_THE_OTHER = f"setp.eq.u32 q, count, 7; @q {RELINQUISH} @q bra on; {held(32)} on:"
IN_A_LOOP = f"mov.b32 trip, 0; on: {held(32)} {RELINQUISH} add.s32 trip, trip, 1; setp.lt.s32 q, trip, {{}}; @q bra on;"
kernel.limit(
    error("tmem.permit"),
    "before",
    [f"{held(32)} {RELINQUISH}", ONE_OR_THE_OTHER, IN_A_LOOP.format(1)],
    [f"{RELINQUISH} {held(32)}", IN_A_LOOP.format(2), IN_A_LOOP.format("count")],
)
SOLE_ALLOC, SOLE_FREE = (each.replace(".cta_group", ".exclusive.cta_group") for each in (ALLOC, FREE))
SOLE = held(96, alloc=SOLE_ALLOC, free=SOLE_FREE)
kernel.limit(
    error("tmem.exclusive"),
    "before",
    [f"{FIRST_FREED} {SOLE}"],
    [SOLE, f"{FIRST_FREED} {held(32, alloc=SOLE_ALLOC)}", f"{FIRST_FREED} {held(32, free=SOLE_FREE)}"],
    version="9.4",
)
kernel.expect(error("tmem.dealloc"), before=f"{FIRST_FREED} {SOLE.replace('x, 96', 'x, 64')}", version="9.4")
kernel.limit(error("tmem.dealloc"), "freed", [256], [512])
kernel.expect(warning("tmem.dealloc"), freed=[0, 128])
kernel.expect(error("tmem.dealloc"), after="mov.u32 tmem, slot;")
kernel.expect(warning("tmem.dealloc"), after="add.s32 tmem, tmem, 128;")
LOAD = "tcgen05.ld.sync.aligned.32x32b.x2.b32 {{x, base}}, [tmem+{}];"
kernel.limit(error("tmem.allocation"), "after", [LOAD.format(254)], [LOAD.format(255)])
kernel.limit(error("tmem.warp"), "after", [LOAD.format(32 << 16)], [LOAD.format(16 << 16)])
# A kernel that is handed its address, or is only a part of one, is not blamed for having no allocation.
kernel.expect(LEGAL, columns=None, entry=".func")


@Table
def with_maps(a_box=(64, 128), b_box=(64, 256), swizzle="128B", dims=(4096, 4096), unused=False, **changes):
    maps = {
        0: TiledMap(type="f16", dims=dims, box=a_box, swizzle=swizzle),
        "map_b": TiledMap(type="f16", dims=(4096, 4096), box=b_box, swizzle="128B"),
    }
    return scan(gemm(**changes), maps=maps | ({2: maps[0]} if unused else {})).findings


OPERAND, BYTES = error("tensormap.operand"), error("mbarrier.bytes")
with_maps.limit(BYTES, "expected", [49152], [49136, 49168])
with_maps.expect(OPERAND, swizzle="64B", a_box=(32, 256))
with_maps.expect(OPERAND, a_box=(32, 256))
with_maps.expect(warning("tensormap.operand"), b_box=(64, 128), expected=32768)
with_maps.expect(warning("copy.overlap"), a_box=(64, 256), expected=65536)
with_maps.limit(error("tensormap.copy"), "coordinate", [0, 8, -8], [1, 4])
with_maps.expect(error("tensormap.copy"), dims=(4096, 4096, 2), a_box=(64, 128, 1))
with_maps.expect(note("tensormap.copy"), unused=True)
# Threads may convert what a copy brought, and store that over it in another layout.
STORE = "mov.u32 x, %tid.x; mad.lo.s32 x, x, 16, base; st.shared.b32 [x+{}], count;"
with_maps.limit(OPERAND, "between", [STORE.format(0)], [STORE.format(16384)], swizzle="64B", a_box=(32, 256))
kernel.limit(warning("mbarrier.bytes"), "between", [STORE.format(0)], [""], expected=40960)
# Memory that the MMAs are done with may take a box of another layout.
EPILOGUE = f"mbarrier.arrive.expect_tx.shared.b64 _, [bars+64], 512; {TENSOR_LOAD} [base], [w, {{0, 0}}], [bars+64];"
with_maps.expect(LEGAL, after=EPILOGUE)
kernel.expect(LEGAL, after=EPILOGUE)
# Only warps 4 and up copy, behind the last stage. With warp 0, the address would be that of B.
PART_OF_A_WARP = f"""mbarrier.init.shared.b64 [bars+64], 1; mbarrier.init.shared.b64 [bars+72], 1;
mov.u32 x, %tid.x; shr.u32 x, x, 5; sub.s32 x, x, 4; mad.lo.s32 x, x, 8192, base; mad.lo.s32 x, stage, 32768, x;
mov.u32 full, bars; mad.lo.s32 full, stage, 8, full; mbarrier.arrive.expect_tx.shared.b64 _, [full+64], 8192;
{TENSOR_LOAD} [x+98304], [mb, {{0, 0}}], [full+64];"""
kernel.expect(LEGAL, stages=2, between=PART_OF_A_WARP)


@Table
def stored(name, edit=("", "")):
    """Correct kernels with values that no execution has, or with counts that threads share, after one `edit`."""
    findings = scan((CORRECT / name).read_text().replace(*edit)).findings
    return [finding for finding in findings if finding.severity != "note"]


CORRECT = DATA / "correct"
# That one uses up the search for a witness, which is too slow for the mutation run. It has a test of its own.
stored.expect(LEGAL, name=sorted(path.name for path in CORRECT.iterdir() if path.name != "ring_rewind.ptx"))
stored.expect(warning("slice.start") | warning("smem.buffer"), name="loop_lagging_offset.ptx", edit=("8320", "8352"))
stored.expect(warning("tmem.allocation"), name="loop_test_at_top.ptx", edit=("%r1, 2;", "%r1, 3;"))
stored.expect(error("mbarrier.bytes"), name="every_thread_expects.ptx", edit=("[bars], 32;", "[bars], 16;"))
stored.expect(warning("mbarrier.bytes"), name="expect_shared_by_threads.ptx", edit=("[bar], 72;", "[bar], 64;"))
stored.expect(error("mbarrier.bytes"), name="multicast_to_other_ctas.ptx", edit=("[bars], 12;", "[bars], 3;"))
stored.expect(
    error("mbarrier.bytes") | warning("mbarrier.bytes"),
    name="expect_between_copies.ptx",
    edit=("[bars], 3072;", "[bars], 2048;"),
)
stored.expect(error("mbarrier.bytes"), name="try_cancel_bytes.ptx", edit=("[bars], 1040;", "[bars], 512;"))
stored.expect(warning("slice.step"), name="exclusive_layouts_start.ptx", edit=("%rd7, %rd4, 2;", "%rd7, %rd4, 1;"))
