"""Each case in which a rule between instructions gives up or adjusts a value, as a kernel that needs it.

Where it can, a row that passes has a faulty twin, which shows that the rule is in reach. The kernels hold only what
their case needs, and are not meant to run.
"""

from gpudesc.memory import TiledMap
from gpudesc.scan import scan
from tests.boundaries.packed import idesc, matrix
from tests.boundaries.table import LEGAL, Table, error, note, warning
from tests.scan.sketches import (
    COMMIT,
    POOL,
    alloc,
    built,
    bulk,
    descriptor,
    either,
    expect,
    free,
    init,
    load,
    loop,
    mmas,
    replace,
    sketch,
    store,
    tmem_load,
    wgmmas,
)
from tests.scan.test_sass import listing

START, STEP, GAP = warning("slice.start"), warning("slice.step"), warning("slice.gap")
BYTES, LIKELY_BYTES = error("mbarrier.bytes"), warning("mbarrier.bytes")
OPERAND, SHORT_BOX, OVERLAP = error("tensormap.operand"), warning("tensormap.operand"), warning("copy.overlap")
ALIGNMENT, ALLOCATION, DEALLOC = error("copy.alignment"), error("tmem.allocation"), warning("tmem.dealloc")


@Table
def kernel(body="", box_a=None, box_b=None, interleave="none", **header):
    """A box is that of an f16 map whose swizzle is as wide as its rows."""
    maps = {
        index: TiledMap(type="f16", dims=(4096,) * len(box), box=box, swizzle=f"{2 * box[0]}B", interleave=interleave)
        for index, box in enumerate((box_a, box_b))
        if box
    }
    return scan(sketch(body, **header), maps=maps).findings


def twins(verdict, correct, faulty, **others):
    kernel.limit(verdict, "body", [correct], [faulty], **others)


def legal(*bodies, **others):
    kernel.expect(LEGAL, body=list(bodies), **others)


def fill(template, *values):
    """As `str.format`, for PTX that has braces of its own."""
    for value in values:
        template = template.replace("{}", str(value), 1)
    return template


STAGED = "mad.lo.s32 x, stage, {}, base; mov.u32 bar, bars; mad.lo.s32 bar, stage, 8, bar;\n"
BY_WARP = "and.b32 y, warp, 1; mad.lo.s32 x, y, {}, base;\n"
BY_RANK = "and.b32 y, rank, 1; mad.lo.s32 x, y, {}, base;\n"
# An aligned address in no known variable.
ELSEWHERE = "and.b32 y, m, -16384;\n"
BY_PARAMETER = "bfe.u32 y, n, 3, 1; mad.lo.s32 x, y, {}, base;\n"

# Any rule needs a path, and compares only instructions that can run in one CTA.
twins(GAP, either("gt.u32 p, tid, 5000", mmas(sbo=2048)), either("gt.u32 p, tid, 50", mmas(sbo=2048)))
TWO_LAYOUTS = either("eq.u32 p, n, 7", expect(4096) + load(), name="copies") + "{}"
twins(
    LIKELY_BYTES,
    fill(TWO_LAYOUTS, either("ne.u32 p, n, 7", mmas())),
    fill(TWO_LAYOUTS, either("ne.u32 p, m, 7", mmas())),
)

# slice.gap: another MMA may read the bytes in between, even one that is not seen.
twins(GAP, *(BY_WARP.format(step) + mmas("x", sbo=2048) for step in (1024, 32768)))
UNREAD_MMAS = ["tcgen05.mma.newer [m], w, w, n, 1;", "tcgen05.mma.cta_group::1.kind::f16 [m], w, w, 0x8100010, 1;"]
kernel.expect(note("intrinsic.unmodelled"), body=mmas(sbo=2048) + UNREAD_MMAS[0])
legal(mmas(sbo=2048) + UNREAD_MMAS[1], ELSEWHERE + mmas("y", sbo=2048))
kernel.limit(GAP, "entry", [".func"], [".entry"], body=mmas(sbo=2048))
# Less than an atom between two atoms is padding.
UNSWIZZLED = {"swizzle": "none", "b_steps": (0,), "lbo": 4096}
twins(GAP, mmas(sbo=144, **UNSWIZZLED), mmas(sbo=256, **UNSWIZZLED))
# Two MMAs on the two sides of a branch do not follow each other.
for verdict, skip in [(GAP, 64), (STEP, 0)]:
    first, second = mmas(b_steps=(0,)), mmas(b_steps=(skip,), a_steps=(32,))
    twins(verdict, either("eq.u32 p, tid, 0", first, second), first + second)
# A descriptor that is wrong by itself gets no second finding.
kernel.expect(warning("layout.overlap"), body=mmas(sbo=512, b_steps=(0, 0, 0, 0)))

# slice.step: a new product begins where the accumulator is overwritten, or the layout or the base changes.
twins(STEP, mmas(b_steps=(0,)) + mmas(b_steps=(0,), a_steps=(32,), adds=0), mmas(b_steps=(0, 0)))
legal(mmas(b_steps=(0,)) + mmas(b_steps=(0,), a_steps=(32,), n=32), mmas(b_steps=(0,)) + mmas("m", (0,), a_steps=(32,)))
# A narrow B that no copy brings is a column of ones, by which a kernel sums rows.
STILL = {"b_steps": (0, 0, 0, 0)}
twins(STEP, mmas(n=16, **STILL), mmas(n=32, **STILL))
kernel.expect(STEP, body=expect(2048) + load() + mmas(n=16, **STILL))
kernel.expect(STEP, body=mmas(n=16, a_steps=(0, 0, 0, 0)))
# A slice may be read twice if the next one is read too.
legal(mmas(b_steps=(0, 0, 32), a_steps=(0, 32, 64)))
# A benchmark repeats one MMA, but then no copy brings more than that reads.
REPEATED = {"a_steps": (0, 0, 0, 0), "b_steps": (0, 0, 0, 0)}
twins(STEP, mmas(**REPEATED), expect(8192) + load() + mmas(**REPEATED))
# With A in registers, a few products with one slice may be a split-precision product.
HOPPER, NARROW = {"target": "sm_90a"}, {"swizzle": "32B", "sbo": 256}
twins(STEP, wgmmas((0, 0, 0), (0, 1, 2), **NARROW), wgmmas((0, 0, 0, 0), (0, 1, 2, 3), **NARROW), **HOPPER)
twins(STEP, wgmmas((0, 0), (0, 0)), wgmmas((0, 0), (0, 1)), **HOPPER)
NEWER = wgmmas((0, 0), (0, 1)).replace("f16.f16.f16", "f16.f16.f16.newer")
kernel.expect(note("intrinsic.unmodelled"), body=NEWER, **HOPPER)
legal(wgmmas((0, 0, 4096, 4096), (0, 1, 2, 3)), **HOPPER)
legal(wgmmas((0, 0), (0, 1), swizzle="none", lbo=384, sbo=128), **HOPPER)
legal(expect("n") + load() + mmas(transposed=True, **REPEATED))
# Slices that overlap are wrong whatever the other operand does.
kernel.expect(STEP, body=mmas(a_steps=(0, 16), b_steps=(0, 16)))
# Slices may come in any order, if the one that is passed over is read later.
ACROSS = {"transposed": True, "n": 128, "lbo": 8192, "a": "tmem"}
twins(
    STEP,
    mmas(b_steps=(0, 4096, 2048), a_steps=(0, 16, 8), **ACROSS),
    mmas(b_steps=(0, 4096), a_steps=(0, 16), **ACROSS),
)
legal(BY_PARAMETER.format(32) + mmas("x+64", (0, 8192), a_steps=(0, 32)))
# Two MMAs that run on different trips are not as far apart as their forms.
ON_EACH_TRIP = either("eq.u32 p, stage, 0", mmas("x", (0,))) + either(
    "ne.u32 p, stage, 0", mmas("x", (0,), a_steps=(32,)), name="next"
)
legal(loop(STAGED.format(32) + ON_EACH_TRIP, trips=2))
# A step of 16 slices may lead to another tile, unless the other operand goes on along K.
ONE_ATOM = {"n": 8, "swizzle": "64B", "sbo": 512, "b_steps": (0, 512)}
twins(STEP, mmas(a_steps=(0, 16384), **ONE_ATOM), mmas(a_steps=(0, 32), **ONE_ATOM))
twins(STEP, mmas(a="tmem", a_steps=(0, 64), b_steps=(0, 8192)), mmas(a="tmem", a_steps=(0, 8), b_steps=(0, 8192)))
COLUMNS = {"swizzle": "none", "lbo": 384, "sbo": 128}
twins(STEP, wgmmas((0, 12288, 768), (0, 1, 2), **COLUMNS), wgmmas((0, 12288), (0, 1), **COLUMNS), **HOPPER)
# After the last slice of a row comes another column of atoms.
twins(STEP, mmas(b_steps=(96, 8192), a_steps=(0, 32)), mmas(b_steps=(64, 8192), a_steps=(0, 32)))
# A loop's next trip is a step too, if the tile lies in a variable and the accumulator stays and adds.
WALK = "mad.lo.s32 x, trip, 32, base; mad.lo.s32 y, trip, 64, tmem;\n"
ON_THE_SPOT = {"b_steps": (0,), "a": "x+65536"}
twins(STEP, loop(WALK + mmas(adds=0, **ON_THE_SPOT), 4), loop(WALK + mmas(**ON_THE_SPOT), 4))
legal(loop(WALK + mmas(d="y", **ON_THE_SPOT), 4), loop(WALK + mmas("m", **ON_THE_SPOT), 4))

# slice.start: a tile may lie off its period by a base offset, by what a parameter undoes, or together with all others.
twins(START, mmas("base+128", base_offset=1), mmas("base+128"))
twins(START, BY_PARAMETER.format(896) + mmas("x+128"), BY_PARAMETER.format(1024) + mmas("x+128"))
twins(START, mmas("base+128", a="base+65664"), mmas("base+128", a="base+65792"))
kernel.expect(START, body=mmas("base+128", a="tmem", a_steps=(0, 8, 16, 24)))
LOOSE_POOL = ".shared .align 128 .b8 pool[16384];"
IN_TMEM = {"a": "tmem", "a_steps": (0, 8, 16, 24)}
AFTER_A_LINE = f".shared .align 128 .b8 pad[128];\n{LOOSE_POOL}"
legal("mov.u32 y, pad; st.shared.b32 [y], n;" + mmas(**IN_TMEM), pool=AFTER_A_LINE)
legal(mmas("base+16", swizzle="none", lbo=128, sbo=256, b_steps=(0,)))
# Where ptxas's placement is not known, only the declared alignment is.
kernel.limit(START, "pool", [LOOSE_POOL], [POOL], body=mmas("base+128", **IN_TMEM), entry=".func")
# A copy whose address is not followed may write there.
twins(START, expect("n") + load("m") + mmas("base+128"), expect("n") + load("base+32768") + mmas("base+128"))
legal(expect("n") + load("m") + load("base+128") + mmas())
# A copy near a tile's start is another tile's if an MMA starts there, or if it ends before this tile.
NEAR = expect("n") + load("base+128") + mmas()
twins(START, NEAR + mmas("base+128", d="m"), NEAR)
twins(
    START,
    expect(128) + bulk("base+896", 128) + mmas("base+1024"),
    expect(256) + bulk("base+896", 256) + mmas("base+1024"),
)
legal(expect("n") + load() + mmas("base+64", (0, 32)), expect("n") + load("base+128") + mmas(base_offset=1))
legal(BY_PARAMETER.format(128) + expect("n") + load("base+128") + mmas("x"))
legal(store("base+128") + mmas())
legal(ELSEWHERE + expect("n") + load("base+128") + mmas("y+2048"))
NOT_WARP_0 = BY_WARP.format(16384) + expect("n") + load("base+128") + either("eq.u32 p, warp, {}", mmas("x"))
twins(START, fill(NOT_WARP_0, 1), fill(NOT_WARP_0, 0))
kernel.expect(warning("layout.row"), body=mmas(b_steps=(96, 8304), a="tmem", a_steps=(0, 64)))
# Only the copies and tiles of its own variable can excuse a tile.
TWO_POOLS = f".shared .align 1024 .b8 other[32768];\n{POOL}"
IN_OTHER = "mov.u32 x, other;\n"
kernel.expect(START, body=IN_OTHER + expect("n") + load("x+128") + mmas("base+128"), pool=TWO_POOLS)
legal(IN_OTHER + mmas("x", d="m", **IN_TMEM) + mmas("base+128", a="base+65664"), pool=TWO_POOLS)
# With K = 96, a slice takes 48 bytes.
K96 = descriptor("a", "base", 65536, matrix("smem")) + descriptor("b", "base", 48, matrix("smem"))
K96 += "tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 "
K96 += f"[tmem], a, b, {idesc('mxf4', n=64) | 1 << 31}, [m], [n], 1;"
legal(K96, target="sm_103a")
# The first row of an MN-major slice must fit its atom.
MN = {"transposed": True, "b_steps": (0,), "n": 32}
twins(START, mmas("base+48", **MN), mmas("base+80", **MN))

# copy.alignment: an offset that is not a stage may make up the difference.
twins(ALIGNMENT, BY_PARAMETER.format(64) + store("x+64"), BY_PARAMETER.format(128) + store("x+64"))
FIRST_STAGE_ONLY = loop(STAGED.format(8256) + either("eq.u32 p, stage, {}", store("x")))
twins(ALIGNMENT, fill(FIRST_STAGE_ONLY, 0), fill(FIRST_STAGE_ONLY, 1))
# Where the variable may itself be misaligned, only two addresses that contradict each other are an error.
SHIFTED_POOL = ".shared .align 16 .b8 pad[16];\n.shared .align 16 .b8 pool[16384];"
USE_PAD = "mov.u32 y, pad; st.shared.b32 [y], n;"
kernel.expect(note("copy.alignment"), body=USE_PAD + store() + store("base+128"), pool=SHIFTED_POOL)
kernel.expect(LEGAL, body=USE_PAD + store("base+112"), pool=SHIFTED_POOL)
twins(
    ALIGNMENT,
    store("base+16") + store("base+144"),
    store("base+16") + store("base+32"),
    pool=SHIFTED_POOL,
    entry=".func",
)
kernel.expect(ALIGNMENT, body=store("base+64"), entry=".func")
kernel.expect(ALIGNMENT, body=store("base+64"), pool=".shared .align 16 .b8 pool[16384];")
legal(expect(16) + bulk("base+16", 16))

# smem.buffer.
twins(error("smem.buffer"), expect(16) + bulk("base+16368", 16), expect(32) + bulk("base+16368", 32), pool=LOOSE_POOL)
twins(error("smem.buffer"), expect(16) + bulk("base+231408", 16), expect(32) + bulk("base+231408", 32))
kernel.expect(warning("layout.overlap"), body=mmas("base+15360", sbo=512, **IN_TMEM), pool=LOOSE_POOL)
legal(bulk("base+231408", 32), entry=".func")

# tensormap.copy: in a variable, a box may lie off its period.
legal(expect(8192) + load("base+128") + mmas("base+128"), box_a=(64, 64))

# tensormap.operand: memory may be reused through another map, also from the middle of a tile on, and by a store.
BOTH = {"box_a": (64, 64), "box_b": (32, 64)}
REUSE = expect("n", "bars+8") + load("base", "bars+8", "mb") + load("base+4096", "bars+8", "mb")
legal(expect(8192) + load() + mmas() + REUSE, **BOTH)
kernel.expect(OPERAND, body=mmas() + REUSE, box_b=(32, 64))
legal(mmas() + store(), box_b=(32, 64))
legal(expect(8192) + load() + mmas() + expect(4096, "bars+8") + load("base+4096", "bars+8", "mb"), box_b=(32, 64))
kernel.expect(
    note("tensormap.operand"),
    body=expect("n") + load().replace("2d", "3d").replace("0, 0", "0, 0, 0") + mmas(),
    box_a=(64, 8, 1),
    interleave="16B",
)
kernel.expect(SHORT_BOX, body=expect("n") + load() + load("base+4096") + mmas(n=128), box_a=(64, 32))
# A box may be one of the parts that warps or CTAs bring.
HALF = {"box_a": (64, 32)}
twins(
    SHORT_BOX, init() + BY_WARP.format(4096) + expect(8192) + load("x") + mmas(), expect(4096) + load() + mmas(), **HALF
)
legal(
    expect(8192) + load(mask=3) + mmas(),
    init() + BY_RANK.format(4096) + expect(8192) + load("x", mask=3) + mmas(),
    **HALF,
)
BY_LANE = "and.b32 y, tid, 1; mad.lo.s32 x, y, 4096, base;\n"
legal(init() + BY_LANE + expect(8192) + load("x") + mmas(), **HALF)
kernel.expect(SHORT_BOX, body=init() + BY_WARP.format(4096) + expect("n") + load("x") + mmas(), box_a=(64, 16))
kernel.expect(LIKELY_BYTES, body=expect(4096) + load(mask=3) + mmas(), **HALF)
UNEVEN = "and.b32 y, warp, 3; shl.b32 y, y, 2; shr.u32 y, 0x7520, y; and.b32 y, y, 15; mad.lo.s32 x, y, 2048, base;\n"
legal(init() + UNEVEN + expect("n") + load("x"), **HALF)
# A tile in no known variable is fed by no copy.
legal(ELSEWHERE + expect(512) + load() + mmas("y+2048"))
kernel.expect(OVERLAP, body=init() + BY_WARP.format(2048) + expect("n") + load("x"), **HALF)
# Threads that store into a tile after its MMAs, or that draft a map there, do not rewrite it.
WRONG_MAP = expect(4096) + load(tensor_map="mb")
SWIZZLED_STORE = "and.b32 y, tid, 7; xor.b32 y, y, 5; mad.lo.s32 x, y, 16, base; st.shared.b32 [x+{}], n;\n"
twins(
    OPERAND,
    WRONG_MAP + SWIZZLED_STORE.format(-16) + mmas(),
    WRONG_MAP + SWIZZLED_STORE.format(8176) + mmas(),
    box_b=(32, 64),
)
LATE_STORE = mmas() + "st.shared.b32 [base], n;\n" + mmas("base+16384", d="m")
DRAFT = "st.shared.b32 [base], 0;\n" + replace("rank", 1, tensor_map="base").replace(".b1024", ".shared::cta.b1024")
kernel.expect(OPERAND, body=[WRONG_MAP + LATE_STORE, DRAFT + WRONG_MAP + mmas()], box_b=(32, 64))
# Warpgroup 0 copies, and the tile of warpgroup g starts at (g - 1) * 8192.
CONSUMER = "shr.u32 y, tid, 7; sub.s32 y, y, 1; mad.lo.s32 x, y, 8192, base;\n"
for offset in (0, 8192):
    product = either("ge.u32 p, tid, 128", CONSUMER + mmas(f"x+{offset}"))
    twins(LIKELY_BYTES, *(expect(size) + load(f"base+{offset}") + product for size in (8192, 4096)))
kernel.expect(GAP, body=either("ge.u32 p, tid, 128", CONSUMER + mmas("x", sbo=2048, n=16, **IN_TMEM)), pool=LOOSE_POOL)

# A map that the kernel builds is known, but for fields that get two values or that are not modelled.
THROUGH_W = expect("n") + load(tensor_map="w") + mmas()
twins(OPERAND, built() + THROUGH_W, built(swizzle=2) + THROUGH_W)
twins(BYTES, *(built() + expect(size) + load(tensor_map="w") for size in (8192, 4096)))
legal(built(swizzle=2) + replace("swizzle_mode", 1) + THROUGH_W, built(box=("n", 64)) + THROUGH_W)
legal(built(box=(32, 64)) + replace("interleave_layout", 1) + THROUGH_W.replace("{0, 0}", "{1, 0}"))
legal(built(swizzle=4) + THROUGH_W, target="sm_103a")
twins(OPERAND, *(built() + replace("swizzle_atomicity", atom) + THROUGH_W for atom in (0, 1)))
legal(built() + replace("swizzle_atomicity", 0) + replace("swizzle_atomicity", 1) + THROUGH_W)
PICKED = "setp.eq.u32 p, tid, 0; selp.b64 v, 0, 128, p; add.s64 w, w, v;\n"
legal(PICKED + built(swizzle=2) + THROUGH_W)
PUBLISH = (
    "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [w], [base+32768], 128;\n"
)


def drafted(swizzle):
    return built("base+32768", swizzle).replace(".b1024", ".shared::cta.b1024") + PUBLISH


twins(OPERAND, drafted(3) + drafted(2) + THROUGH_W, drafted(2) + drafted(2) + THROUGH_W)
legal(replace("elemtype", 6) + THROUGH_W, replace("rank", 1) + replace("swizzle_mode", 3) + THROUGH_W)
legal(
    built().replace(replace("elemtype", 6), "") + THROUGH_W, built().replace(replace("swizzle_mode", 3), "") + THROUGH_W
)
legal(
    built(box=(32, 64)).replace(replace("element_stride", 1, 1), "") + THROUGH_W,
    built().replace(replace("rank", 1), "") + THROUGH_W,
)
legal(
    built(swizzle=2, box=(32, 64))
    + replace("swizzle_atomicity", 1)
    + expect("n")
    + load(tensor_map="w")
    + mmas(b_steps=(0, 32), swizzle="64B", sbo=512)
)
kernel.expect(error("replace.value"), body=replace("elemtype", 99) + THROUGH_W)
kernel.expect(error("tensormap.copy"), body=replace("elemtype", 6) + THROUGH_W.replace("{0, 0}", "{1, 0}"))
# One of an array of maps is not the map that is given for the first.
OF_AN_ARRAY = "cvt.u64.u32 v, n; mad.lo.s64 mb, v, 128, mb;\n"
kernel.expect(note("tensormap.copy"), body=OF_AN_ARRAY + WRONG_MAP.replace("4096", "n") + mmas(), box_b=(32, 64))
# A given map whose address is replaced still has its box.
kernel.expect(OPERAND, body=replace("global_address", "w", tensor_map="mb") + WRONG_MAP + mmas(), box_b=(32, 64))

# mbarrier.bytes, too few: another expect_tx may add the rest, if it may be on the same mbarrier.
HALF_EXPECTED = expect(512) + bulk()
twins(BYTES, HALF_EXPECTED + expect(512, "m"), HALF_EXPECTED + expect(512, "bars+8"))
UNREAD_EXPECT = "mbarrier.arrive_drop.expect_tx.shared.b64 _, [bar], 512;\n"
twins(BYTES, init() + UNREAD_EXPECT + bulk(), init() + bulk())
legal(UNREAD_EXPECT + HALF_EXPECTED, bulk(), init() + bulk(barrier="m"), init() + expect(1024, "m") + bulk())
legal(expect(512) + bulk() + expect(512))
kernel.expect(BYTES, body=bulk() + expect(1024) + bulk("base+1024"))
# Copies on the two sides of a branch, or in two cases of a switch, do not add up.
twins(
    LIKELY_BYTES,
    *(
        init() + expect(1024) + each
        for each in (
            either("eq.u32 p, tid, 0", bulk(), bulk("base+1024")),
            either("eq.u32 p, tid, 0", bulk()) + bulk("base+1024"),
        )
    ),
)
CASE = (
    init() + expect(1024) + either("eq.u32 p, tid, 0", bulk()) + either("eq.u32 p, {}", bulk("base+1024"), name="next")
)
twins(LIKELY_BYTES, CASE.format("tid, 1"), CASE.format("warp, 0"))
kernel.expect(LIKELY_BYTES, body=CASE.format("tid, 1").replace("setp.eq", "setp.ne"))
# Neither do copies to the mbarriers of other CTAs, nor is it known what those CTAs get.
TO_CTA = "mapa.shared::cluster.u32 y, bar, {0}; mapa.shared::cluster.u32 x, base, {0};\n"
TO_TWO = TO_CTA.format(0) + bulk("x", barrier="y") + TO_CTA.format(1) + bulk("x+1024", barrier="y")
twins(BYTES, expect(1024) + TO_TWO, expect(512) + TO_TWO)
legal(
    expect(4096) + TO_TWO, init(2) + expect(512) + TO_CTA.format(1) + either("eq.u32 p, tid, 0", bulk("x", barrier="y"))
)
# The count of an mbarrier limits only how often threads can arrive.
FIRST_THREAD = either("eq.u32 p, tid, 0", bulk())
twins(LIKELY_BYTES, init() + expect(32, arrives=False) + FIRST_THREAD, init() + expect(32) + FIRST_THREAD)
# A size that is not a constant says nothing, and neither does a part that only some arrivals expect.
legal(expect(4096) + bulk(size="n") + mmas())
twins(LIKELY_BYTES, *(init(count) + BY_WARP.format(4096) + expect(2048) + load("x") + mmas() for count in (2, 1)))
# With `warp - 4` a copy seems to lie before its place, inside a tile whose start it does not write.
SHIFTED = "sub.s32 y, warp, 4; mad.lo.s32 x, y, 1024, base;\n" + expect(1024) + load("x+8192", tensor_map="ma")
legal(init() + expect("n", "bars+8") + load(barrier="bars+8") + mmas() + SHIFTED)
# What the MMAs read from a reused place says nothing of a copy, if a phase that is right brings it by another map.
SMALL_BOX = expect(512, "bars+8") + load(barrier="bars+8", tensor_map="{}")
twins(LIKELY_BYTES, *(expect(size) + load() + mmas() + fill(SMALL_BOX, "mb") for size in (8192, 4096)))
kernel.expect(LIKELY_BYTES, body=expect(8192) + load() + mmas() + fill(SMALL_BOX, "ma"))
kernel.expect(BYTES, body=expect(8192) + load() + mmas() + fill(SMALL_BOX, "mb"), box_b=(64, 64))
legal(expect(4096) + load() + mmas() + expect(512, "bars+8") + load("base+4096", "bars+8", "mb"))
# One copy may fill the parts of B that go into two accumulators.
IN_HALVES = load() + mmas() + mmas("base+8192", d="m")
twins(LIKELY_BYTES, expect(16384) + IN_HALVES, expect(8192) + IN_HALVES)
# The copies of a ring with an unbounded counter may lie between those that are seen.
DOWNWARDS = loop("mad.lo.s32 x, trip, -4096, base;\n" + expect(4096) + load("x+12288"))
AROUND = BY_PARAMETER.format(8192) + expect(4096) + load("x")
for start, others, n in [("base", DOWNWARDS, 128), ("base+4096", AROUND, 96)]:
    legal(expect(4096, "bars+8") + load(start, "bars+8") + others + mmas(n=n))
# Two warps each count the stages, one to expect and one to copy.
SPLIT = (
    init()
    + init(1, "bars+8")
    + either(
        "eq.u32 p, warp, 0",
        loop(STAGED.format(1024) + expect("{}"), name="expecting"),
        loop(STAGED.format(1024) + bulk("x"), name="copying"),
    )
)
kernel.limit(LIKELY_BYTES, "body", [SPLIT.format(1024)], [SPLIT.format(512), SPLIT.format(2048)])

# Under cta_group 2 the first CTA's mbarrier gets both CTAs' bytes, which one CTA expects or each its own.
LEADER = "and.b32 y, bar, 0xFEFFFFFF;\n"
PAIR = {"box_a": (64, 64), "directives": ".reqnctapercluster 2"}
JOINED = load(barrier="y", pair=True)
kernel.limit(
    BYTES, "body", [LEADER + expect(16384) + JOINED], [LEADER + expect(n) + JOINED for n in (8192, 32768)], **PAIR
)
EACH = "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [y], {};\n"
twins(BYTES, *(init(2) + LEADER + EACH.format(size) + JOINED for size in (8192, 4096)), **PAIR)
twins(BYTES, *(LEADER + expect(size) + JOINED + load("base+8192", "y", pair=True) for size in (32768, 16384)), **PAIR)
legal(
    LEADER + EACH.format(256) + either("eq.u32 p, tid, 0", JOINED),
    init(2) + LEADER + expect(8192) + either("eq.u32 p, tid, 0", JOINED),
    **PAIR,
)
kernel.expect(LIKELY_BYTES, body=init(2) + LEADER + EACH.format(4096) + either("eq.u32 p, tid, 0", JOINED), **PAIR)
twins(BYTES, *(expect(size) + load(pair=True) for size in (8192, 16384)), **PAIR)

# Too many: other bytes may come from elsewhere in the code, by st.async, or from other warps and CTAs.
TWICE_EXPECTED = expect(2048) + bulk()
twins(
    BYTES,
    TWICE_EXPECTED + bulk("base+1024", barrier="m"),
    init() + TWICE_EXPECTED + expect(16, "bars+8") + bulk("base+1024", 16, "bars+8"),
)
ASYNC_STORE = "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [base+32768], n, [{}];\n"
twins(BYTES, TWICE_EXPECTED + ASYNC_STORE.format("m"), TWICE_EXPECTED + ASYNC_STORE.format("bars+8"))
A_TILE = expect(8196) + load() + mmas()
twins(LIKELY_BYTES, A_TILE + ASYNC_STORE.format("bar"), A_TILE + ASYNC_STORE.format("m"), box_a=(64, 64))
legal(expect(8196) + bulk(size=8192) + mmas() + ASYNC_STORE.format("m"))
legal(expect(8196) + load() + ASYNC_STORE.format("m"), box_a=(64, 64))
kernel.expect(BYTES, body=TWICE_EXPECTED + "mbarrier.inval.shared.b64 [bar];")
legal(TWICE_EXPECTED + bulk(), TWICE_EXPECTED + "fabric.newer;")
AS_TWO_PHASES = expect(2048) + either("ne.u32 p, n, 0", bulk()) + expect(0) + bulk("base+1024", "m")
legal(AS_TWO_PHASES, expect(2048) + BY_WARP.format(1024) + bulk("x"))
# With no map, a copy has the room up to its next stage, the next copy, or the next thing behind its tile.
IN_A_RING = init() + init(1, "bars+8") + loop(STAGED.format(8192) + expect("{}") + load("x"))
twins(LIKELY_BYTES, fill(IN_A_RING, 8192), fill(IN_A_RING, 8208))
AFTER = expect(16, "bars+8") + bulk("base+8192", 16, "bars+8")
twins(LIKELY_BYTES, *(expect(size) + load() + mmas() + AFTER for size in (8192, 8208)))
# That room is not known where another map writes at the tile or into it, or where the copy moves by more.
OTHER_USE = expect("n", "bars+16") + load("base+{}", "bars+16", "mb")
legal(
    expect(8192) + load() + mmas() + fill(OTHER_USE, 4096), expect(16384) + load() + mmas() + AFTER + fill(OTHER_USE, 0)
)
legal(init() + BY_WARP.format(16384) + expect(16384) + load("x") + mmas() + AFTER)
# Neither does a copy that steps otherwise, or whose address is not followed, bound the room.
legal(loop(STAGED.format(16384) + expect(24576) + load() + load("x+8192", tensor_map="mb")))
legal(loop(STAGED.format(16384) + "add.s32 y, x, m;\n" + expect(24576) + load("x") + load("y+128", tensor_map="mb")))
legal(loop(STAGED.format(8192) + expect(16384) + load("x") + load("x+16384", tensor_map="mb")))
BOTH_IN_A_STAGE = loop(STAGED.format(16384) + expect("{}") + load("x") + load("x+8192", tensor_map="mb"))
twins(LIKELY_BYTES, fill(BOTH_IN_A_STAGE, 16384), fill(BOTH_IN_A_STAGE, 16400))
# Past 64 copies or mbarriers, the comparison would cost too much.
for count, verdict in [(64, BYTES), (65, LEGAL)]:
    kernel.expect(verdict, body=expect(2048) + "".join(bulk(f"base+{16 * index}", 16) for index in range(count)))
    kernel.expect(verdict, body=HALF_EXPECTED + "".join(expect(16, f"base+{8 * index}") for index in range(count)))
    kernel.expect(verdict, body=init() + bulk() + "".join(expect(16, f"base+{8 * index}") for index in range(count)))

# copy.overlap: the common step of two counters without a bound is not the distance between stages.
TWO_COUNTERS = "mad.lo.s32 x, trip, 1152, base; mad.lo.s32 x, d0, 16384, x;\n"
TWO_COUNTERS += "mad.lo.s32 y, trip, 8, bar; mad.lo.s32 y, d0, 32, y;\n"
INNER = loop(TWO_COUNTERS + expect(1024, "y") + bulk("x", barrier="y"))
legal(f"mov.b32 d0, 0; outer: {INNER} add.s32 d0, d0, 1; setp.lt.s32 p, d0, m; @p bra outer;")
# Copies that are each a warp's part, or that lie on two sides of a branch, may interleave.
twins(OVERLAP, expect(2048) + bulk() + bulk("base+1024"), expect(2048) + bulk() + bulk("base+1008"))
legal(expect(1024) + either("eq.u32 p, tid, 0", bulk(), bulk("base+512")))
legal(expect(2048) + bulk("m") + bulk("m+1024"), expect(2048) + bulk("m") + bulk("n+16"))
legal(expect(2048) + BY_PARAMETER.format(4096) + bulk("x+16") + bulk())


@Table
def machine_code(arrivals, size=32):
    """ptxas drops the guard that elects a lane for a copy, so all 32 lanes may each expect a share."""
    count = 0x100000 - arrivals
    code = f"""S2UR UR10, SR_CgaCtaId; UMOV UR5, 0x400; ULEA UR9, UR10, UR5, 0x18;
    UIADD3 UR8, UPT, UPT, UR9, 0x400, URZ;
    UMOV UR12, {count << 1:#x}; UMOV UR13, {count << 11:#x}; SYNCS.EXCH.64 URZ, [UR9], UR12;
    MOV R4, {size:#x}; SYNCS.ARRIVE.TRANS64 RZ, [UR9], R4; LDCU.64 UR4, c[0x0][0x380]; UMOV UR6, 0x40;
    UBLKCP.S.G [UR8], [UR4], UR6"""
    return scan(listing(code)).findings


machine_code.limit(BYTES, "arrivals", [32], [1, 31])
machine_code.expect(BYTES, arrivals=31, size=64)

# tmem.allocation: a kernel that is handed an address, or whose allocations are not all seen, may use any column.
CONSTANT = "mov.b32 tmem, 0;\n" + mmas()
twins(ALLOCATION, mmas() + COMMIT, CONSTANT + COMMIT)
legal(CONSTANT, CONSTANT + "mbarrier.arrive.shared.b64 _, [bar];", "and.b32 tmem, n, 255;\n" + mmas() + COMMIT)
kernel.expect(ALLOCATION, body="and.b32 y, n, 3; shl.b32 y, y, 21;\n" + tmem_load("y") + COMMIT)
legal(alloc(64, modifier=".newer", register="x") + CONSTANT + COMMIT)
BESIDE = alloc(32, register="x") + CONSTANT + COMMIT + free(32, "x")
kernel.limit(ALLOCATION, "entry", [".func"], [".entry"], body=BESIDE)
kernel.expect(error("tmem.range"), body=alloc(32) + tmem_load(600) + COMMIT + free(32))
legal(alloc(32, register="x") + "mov.u64 v, slot; ld.global.b32 tmem, [v];\n" + mmas())
# A slot that either of two allocs writes holds the larger.
for sizes in [(32, 64), (64, 32)]:
    legal(either("eq.u32 p, tid, 0", *map(alloc, sizes)) + "ld.shared.b32 tmem, [slot];\n" + mmas())
# An operand that is wider than its allocation leaves it from any start.
twins(ALLOCATION, *(alloc(size) + "add.s32 y, tmem, n;\n" + mmas(d="y") for size in (64, 32)))
# One load of the allocation's address stands for all.
RELOADED = mmas(b_steps=(0,)) + "ld.shared.b32 tmem, [slot];\n"
twins(STEP, *(alloc(64) + RELOADED + mmas(b_steps=(step,), a_steps=(32,)) for step in (32, 0)))
# The lane is unknown where columns may borrow from it or carry into it, or where an unknown moves it.
twins(error("tmem.warp"), *(alloc(64) + tmem_load(f"tmem+{lane << 16}", "16x64b.x2") for lane in (16, 24)))
BORROW = "and.b32 y, n, 32; add.s32 y, y, tmem;\n" + tmem_load(f"y+{(32 << 16) - 32}")
CARRY = "add.s32 y, n, tmem;\n" + tmem_load(f"y+{16 << 16}")
MOVED = f"and.b32 y, n, {16 << 16}; add.s32 y, y, tmem;\n" + tmem_load(f"y+{16 << 16}")
legal(*(alloc(64) + each for each in (BORROW, CARRY, MOVED)))
HALF_M = mmas(b_steps=(0,), a="tmem", a_steps=(16 << 16,), d="tmem+{}").replace(str(0x8100010), str(0x4100010))
legal(alloc(512) + HALF_M.format(16 << 16) + HALF_M.replace("[tmem+{}]", "[m]").replace(str(256 + (16 << 16)), "256"))
twins(error("mma.lane"), alloc(512) + HALF_M.format(16 << 16), alloc(512) + HALF_M.format(0))

# tmem.total: allocations add up only if one thread makes them all.
SECOND = alloc(512, "slot+4")
twins(
    error("tmem.total"),
    either("lt.u32 p, tid, 32", alloc(32)) + either("gt.u32 p, tid, 63", SECOND, name="next"),
    either("lt.u32 p, tid, 32", alloc(32)) + either("gt.u32 p, tid, 15", SECOND, name="next"),
)
kernel.expect(error("tmem.total"), body=[either("eq.u32 p, tid, 0", alloc(32), alloc(64)) + SECOND, alloc(512) * 2])
kernel.limit(
    error("tmem.total"), "target", ["sm_107a"], ["sm_100a"], body=alloc(512) + alloc(64, "slot+4"), version="9.4"
)

# tmem.dealloc: an allocation may be freed in parts, by a count or an address that is not known, or with its neighbour.
twins(DEALLOC, alloc(64) + COMMIT + free(32) + "add.s32 tmem, tmem, 32;\n" + free(32), alloc(64) + COMMIT + free(32))
TWO = alloc(64) + alloc(64, "slot+4", "x") + COMMIT
twins(DEALLOC, TWO + "add.s32 y, tmem, n;\n" + free(64, "y"), TWO + free(64))
legal(alloc(64) + COMMIT + free(64, "m"), alloc(64) + COMMIT + free(64, 0))
legal(alloc(64) + COMMIT + free("n"), TWO + free(64) + "add.s32 tmem, tmem, 64;\n" + free(64))
legal(alloc(64) + "mov.b32 y, 64;\n" + free(64, "y"), "mov.b32 y, 0;\n" + free(64, "y"))
