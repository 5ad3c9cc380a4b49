"""The bytes that copies write against those that MMAs read, with each case in which that comparison gives up.

Unless a row says otherwise, B is a tile of 8192 bytes at `base`, and no copy fills A.
"""

from gpudesc.scan import scan
from tests.boundaries.packed import idesc
from tests.boundaries.table import LEGAL, Table, warning
from tests.scan.sketches import alloc, bulk, either, expect, init, load, loop, mmas, sketch, tmem_load

UNREAD, START, STEP = warning("copy.operand"), warning("slice.start"), warning("slice.step")


@Table
def kernel(body, **header):
    return scan(sketch(body, **header)).findings


def twins(verdict, correct, faulty, **others):
    kernel.limit(verdict, "body", [correct], [faulty], **others)


def boxes(*offsets, size="n", barrier="bar", at="base", tensor_map="ma"):
    """One phase of an mbarrier."""
    return expect(size, barrier) + "".join(load(f"{at}+{offset}", barrier, tensor_map) for offset in offsets)


def by_index(body, stages=3, stride=8192, name="writing"):
    """A loop in which `x` is the address of the stage."""
    return loop(f"mad.lo.s32 x, stage, {stride}, base;\n{body}", stages=stages, name=name)


def by_pointer(body, stages=3, stride=8192, name="writing"):
    """The same with a pointer that the stage's counter rewinds, which no affine form bounds."""
    step = f"add.s32 x, x, {stride}; setp.eq.u32 p, stage, {stages - 1}; @p sub.s32 x, x, {stages * stride};"
    return "mov.b32 x, base;\n" + loop(f"{body}{step}", stages=stages, name=name)


WRITE = "mad.lo.s32 y, stage, 8, bar;\n" + boxes(0, size=8192, barrier="y", at="x")
READ = mmas("x")
RING = by_index(WRITE)


def reading(ring=by_index, body=READ, **changes):
    return ring(body, name="reading", **changes)


# The MMAs' ring is the copies' in its length, its stride and its start.
for ring in (by_index, by_pointer):
    written = init() + ring(WRITE)
    wrong = [{"stages": 2}, {"stages": 4}, {"stride": 4096}, {"stride": 16384}]
    kernel.limit(UNREAD, "body", [written + reading(ring)], [written + reading(ring, **each) for each in wrong])
    kernel.expect(START, body=written + reading(ring, mmas("x+1024")))
    kernel.expect(START, body=ring(boxes(1024, at="x")) + reading(ring))
# Another function may have the other MMAs.
kernel.limit(UNREAD, "entry", [".func"], [".entry"], body=RING + reading(stages=2))
# Nothing is compared if a copy or an operand is not followed, or moves by what paths leave open.
for unknown in (boxes(0, at="m", barrier="bars+8", tensor_map="mb"), mmas("m", d="n")):
    kernel.expect(LEGAL, body=RING + reading(stages=2) + unknown)
BY_INPUT = "setp.eq.u32 p, stage, 1; selp.b32 y, m, 0, p; mad.lo.s32 y, y, 8192, x;\n"
kernel.expect(LEGAL, body=RING + reading(by_pointer, BY_INPUT + mmas("y"), stages=2))
# The layouts that a parameter chooses from are judged one by one.
LONGER = by_index(WRITE, name="other") + by_index(READ, name="other_reading")
twins(UNREAD, *(either("eq.u32 p, m, 0", RING + reading(stages=stages), LONGER) for stages in (3, 2)))

# Two boxes through one map are equally large. The ends of rows may stay unread, as with a head of 96.
TWO_COLUMNS = boxes(0, 8192) + mmas()
kernel.expect(LEGAL, body=TWO_COLUMNS + mmas("base+8192", (0, 32)))
kernel.expect(UNREAD, body=boxes(0, 8192) + mmas(n=96))
# A box holds what is expected, less what the others of its phase have room for.
twins(UNREAD, *(boxes(0, size=size) + mmas() for size in (8192, 16384)))
twins(UNREAD, *(boxes(0, 16384, size=size) + mmas() + mmas("base+16384") for size in (16384 + 8192, 32768)))
TWO_WARPS = expect(16384) + either("eq.u32 p, warp, 0", load(), load("base+32768", tensor_map="mb"))
kernel.expect(LEGAL, body=TWO_WARPS + mmas())
# A tile may go on into the box of another map.
IN_TWO_MAPS = boxes(0, 16384) + boxes(4096, barrier="bars+8", tensor_map="mb")
kernel.expect(LEGAL, body=IN_TWO_MAPS + mmas() + mmas("base+12288", d="m"))
# An LBO that is halved leaves the end of the second column of atoms unread.
ACROSS = {"transposed": True, "n": 128, "a": "tmem", "a_steps": range(0, 64, 8), "b_steps": range(0, 16384, 2048)}
twins(UNREAD, *(boxes(0, 16384) + mmas(lbo=lbo, **ACROSS) for lbo in (16384, 8192)))
# Threads may read a whole box that comes with the MMAs' own, unless it is a stage, or the MMAs go elsewhere for it.
twins(UNREAD, TWO_COLUMNS, boxes(0) + boxes(8192, barrier="bars+8") + mmas())
IN_A_LOOP = expect("n") + loop("mad.lo.s32 x, trip, 8192, base;\n" + load("x"), trips=2)
kernel.expect(LEGAL, body=IN_A_LOOP + mmas())
OTHER_MAP = boxes(32768, barrier="bars+8", tensor_map="mb")
FAR_COLUMN = {"a": "tmem", "a_steps": range(0, 64, 8), "b_steps": (0, 32, 64, 96, 32768, 32800, 32832, 32864)}
twins(UNREAD, boxes(0) + OTHER_MAP + mmas(**FAR_COLUMN), boxes(0, 8192) + OTHER_MAP + mmas(**FAR_COLUMN))
# A row of a box has more than one slice of K. A bulk copy has no rows.
twins(STEP, boxes(0) + mmas(b_steps=(0, 32)), boxes(0) + mmas(b_steps=(0,)))
kernel.expect(STEP, body=boxes(0) + mmas(a_steps=(0, 0), b_steps=(0, 0)))
kernel.expect(LEGAL, body=expect(8192) + bulk(size=8192) + mmas(b_steps=(0,)))

# Memory may be reused for boxes that lie elsewhere, or that are larger.
OTHER_USE = {"barrier": "bars+8", "tensor_map": "mb"}
kernel.expect(LEGAL, body=boxes(0) + by_index(boxes(0, at="x", **OTHER_USE)) + mmas())
kernel.expect(LEGAL, body=boxes(0, size=8192) + boxes(0, size=16384, **OTHER_USE) + mmas())
# Boxes for threads may run on into a tile that threads fill.
kernel.expect(LEGAL, body=RING + mmas("base+16384"))
# A slice may end past its box, as when M is more than a problem has rows, and threads may fill a stage.
kernel.expect(LEGAL, body=by_index(boxes(0, at="x"), stride=2048) + reading(stride=2048))
kernel.expect(LEGAL, body=RING + reading(stages=4) + "st.shared.b32 [base+24576], n;")
# An mbarrier counts half the bytes of a box of padded 4-bit elements.
FP4 = str(idesc("f8f6f4", a_type="e2m1", b_type="e2m1", n=64))
HALVES = mmas() + mmas("base+8192")
PADDED = HALVES.replace("kind::f16", "kind::f8f6f4").replace(str(idesc("f16", n=64)), FP4)
kernel.expect(LEGAL, body=init() + boxes(0, size=8192) + PADDED)

# Warpgroups read on until they would meet the first one's next stage, and CTAs' parts end with their box.
BY_WARPGROUP = "shr.u32 y, tid, 7; mad.lo.s32 y, y, 4096, x;\n" + mmas("y", n=32)
twins(UNREAD, *(RING + reading(body=BY_WARPGROUP, stages=stages) for stages in (3, 2)))
MULTICAST = by_index("mad.lo.s32 y, rank, 4096, x;\n" + expect(8192) + load("y", mask=3))
twins(UNREAD, *(MULTICAST + reading(stages=stages) for stages in (3, 4)))
kernel.expect(UNREAD, body=MULTICAST + reading(stride=6144))
FAR_PARTS = by_index("and.b32 y, warp, 1; mad.lo.s32 y, y, 32768, x;\n" + boxes(0, at="y"))
kernel.expect(LEGAL, body=FAR_PARTS + reading(body=READ + mmas("x+32768")))
# If warpgroup 0 never comes, the start that it would have may be that of another stage.
SECOND_ONLY = "shr.u32 y, tid, 7; mad.lo.s32 y, y, 8192, base;\n" + mmas("y") + mmas("y+8192")
IN_PHASES = "".join(boxes(8192 * stage, barrier=f"bars+{8 * stage}") for stage in range(3))
kernel.expect(LEGAL, body=IN_PHASES + mmas(d="m") + either("ge.u32 p, tid, 128", SECOND_ONLY))
# The first warpgroup to come may take the second part.
ODD_FIRST = "bfe.u32 y, tid, 7, 1; mad.lo.s32 y, y, 4096, x;\n" + mmas("y", n=32)
kernel.expect(LEGAL, body=RING + either("ge.u32 p, tid, 128", reading(by_pointer, ODD_FIRST), name="roles"))
# Paths are those of a few threads, so they do not show what only some late warps add.
LATE_WARPS = "mul.lo.s32 y, tid, tid; setp.gt.u32 p, tid, 700; and.b32 y, y, 1; mad.lo.s32 y, y, 16384, x;\n"
kernel.expect(LEGAL, body=RING + reading(by_pointer, LATE_WARPS + mmas("y"), stages=2))
# A prologue whose count no form bounds is taken to stay in the ring.
PROLOGUE = loop("mad.lo.s32 x, trip, 8192, base;\n" + WRITE, trips="m", name="prologue")
kernel.expect(LEGAL, body=PROLOGUE + RING + reading())
kernel.expect(LEGAL, body=RING + PROLOGUE.replace(WRITE, READ) + reading())
# Paths say nothing of a ring that they do not reach, or that an inner loop keeps them from going round.
kernel.expect(LEGAL, body=RING + mmas() + either("eq.u32 p, tid, 999", reading(by_pointer)))
INNER = f"mov.b32 d0, 0; inner: {mmas('x', (0, 32))} add.s32 d0, d0, 1; setp.lt.s32 p, d0, 32; @p bra inner;\n"
kernel.expect(LEGAL, body=RING + reading(by_pointer, INNER))
# The first thread's paths stand for all, if the others' parts lie after its own.
BY_WARP = "and.b32 y, warp, 7; mad.lo.s32 y, y, 1024, x;\n" + mmas("y", n=8)
twins(UNREAD, *(RING + reading(by_pointer, BY_WARP, stages=stages) for stages in (3, 2)))
# The trips of a rolled loop along K are no stages.
ROLLED = "shr.u32 y, tid, 7; mad.lo.s32 y, y, 4096, x; mad.lo.s32 y, d0, 32, y;\n" + mmas("y", (0,), n=32)
ROLLED = f"mov.b32 d0, 0; inner: {ROLLED} add.s32 d0, d0, 1; setp.lt.s32 p, d0, 4; @p bra inner;\n"
kernel.expect(LEGAL, body=init() + init(1, "bars+8") + RING + reading(by_pointer, ROLLED))
DOWNWARDS = "and.b32 y, rank, 1; mad.lo.s32 y, y, -4096, x;\n" + mmas("y+4096", n=32)
kernel.expect(LEGAL, body=RING + reading(by_pointer, DOWNWARDS))

# A box before a tile is for that tile only if it is expected to reach it, and nothing else fills the tile.
twins(START, *(boxes(0, size=size) + mmas("base+1024") for size in (1024, 8192)))
kernel.expect(LEGAL, body=[boxes(0) + mmas("base+1024"), boxes(768, 896) + mmas("base+1024")])
kernel.expect(LEGAL, body=boxes(0, size=8192) + mmas("base+1024") + "st.shared.b32 [base+1024], n;")
kernel.expect(LEGAL, body=boxes(0, size=16384) + HALVES.replace("[tmem]", "[m]", 4) + boxes(9216, **OTHER_USE))
# With `warp - 4`, a copy only seems to lie before the tile.
SHIFTED = "sub.s32 y, warp, 4; mad.lo.s32 x, y, 1024, base;\n" + boxes(8192, at="x")
kernel.expect(LEGAL, body=either("ge.u32 p, warp, 4", SHIFTED) + mmas())

# An address that is divided by 16 twice lies before the first variable, or off its period at a 16th of a copy's.
TWICE = "add.s32 x, base, {}; shr.u32 x, x, 4;\n" + mmas("x")
kernel.expect(START, body=[TWICE.format(0), boxes(32768) + TWICE.format(32768)])
# MLIR declares dynamic shared memory as one byte.
ONE_BYTE = ".shared .align 1024 .b8 pool;"


@Table
def without_other_variables(sbo):
    return scan(sketch(mmas(sbo=sbo), pool=ONE_BYTE).replace("mov.u32 bar, bars;", "")).findings


without_other_variables.limit(warning("slice.gap"), "sbo", [1024], [2048])

# A column may depend on the thread. Only the first warpgroup surely exists.
BY_THREAD = alloc(128) + "{} add.s32 y, y, tmem;\n" + tmem_load("y+120").replace("{", "{{").replace("}", "}}")
kernel.limit(
    warning("tmem.allocation"),
    "body",
    [
        BY_THREAD.format(each)
        for each in ("and.b32 y, tid, 96; shl.b32 y, y, 16;", "shr.u32 y, tid, 7; shl.b32 y, y, 6;")
    ],
    [BY_THREAD.format(each) for each in ("and.b32 y, tid, 96;", "and.b32 y, tid, 31;")],
)
