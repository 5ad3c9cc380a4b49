"""A whole pipelined GEMM in PTX, of which a test changes one thing. With its defaults it is correct."""

from tests.boundaries.packed import idesc, matrix

RINGS = {
    "reset": "add.s32 {s}, {s}, 1; setp.eq.u32 r, {s}, {n}; selp.b32 {s}, 0, {s}, r;",
    "branch": "add.s32 {s}, {s}, 1; setp.lt.u32 r, {s}, {n}; @r bra keep_{s}; mov.b32 {s}, 0; keep_{s}:",
    "remainder": "rem.u32 {s}, trip, {n};",
    "reciprocal": "mul.hi.u32 x, trip, 0xAAAAAAAB; shr.u32 x, x, 1; mad.lo.s32 {s}, x, -3, trip;",
    "mask": "and.b32 {s}, trip, {n} - 1;",
}
TENSOR_LOAD = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"


def gemm(
    *,
    version="9.0",
    target="sm_100a",
    entry=".entry",
    directives="",
    pool=".extern .shared .align 1024 .b8 pool[];",
    stages=4,
    stage_bytes=49152,
    ring="reset",
    expected=49152,
    b_copy=16384,
    b_start=16384,
    a_steps=(0, 32, 64, 96),
    b_steps=(0, 32, 64, 96),
    b_lbo=16,
    b_sbo=1024,
    b_swizzle="128B",
    transpose_b=False,
    n=256,
    columns=256,
    freed=None,
    d_offset=0,
    coordinate=0,
    mask=None,
    before="",
    between="",
    after="",
):
    """128 x 256 x 64 in f16. A stage holds A and then B, both K-major with 128B swizzle."""
    instruction = idesc("f16", n=n, transpose_b=transpose_b)
    b_descriptor = matrix("smem", 0, b_lbo, b_sbo, b_swizzle)
    mmas = "\n".join(
        f"add.s64 da, a, {a_step // 16}; add.s64 db, b, {b_step // 16};\n"
        f"tcgen05.mma.cta_group::1.kind::f16 [tmem+{d_offset}], da, db, {instruction}, 1;"
        for a_step, b_step in zip(a_steps, b_steps, strict=True)
    )
    expect = f"mbarrier.arrive.expect_tx.shared.b64 _, [full], {expected};" if expected else ""
    multicast, multicast_mask = (".multicast::cluster", f", {mask}") if mask else ("", "")
    return f""".version {version}
.target {target}
.address_size 64
{pool}
.visible {entry} gemm(.param .align 64 .b8 map_a[128], .param .align 64 .b8 map_b[128], .param .u32 count_)
{directives} {{
.shared .align 8 .b8 bars[128];
.shared .align 4 .b8 slot[16];
.reg .pred q, r; .reg .b32 count, trip, stage, read, base, tile, full, tmem, x; .reg .b64 a, b, da, db, ma, mb, w;
ld.param.u32 count, [count_]; mov.b64 ma, map_a; cvta.param.u64 ma, ma; mov.b64 mb, map_b; cvta.param.u64 mb, mb;
mov.u32 base, pool;
{"".join(f"mbarrier.init.shared.b64 [bars+{8 * stage}], 1;" for stage in range(stages))}
{f"tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], {columns};" if columns else ""}
{before}
{"ld.shared.b32 tmem, [slot];" if columns else "mov.b32 tmem, 0;"}
mov.b32 trip, 0; mov.b32 stage, 0; mov.b32 read, 0;
produce:
mov.u32 full, bars; mad.lo.s32 full, stage, 8, full; mad.lo.s32 tile, stage, {stage_bytes}, base;
{expect}
{TENSOR_LOAD}{multicast} [tile], [ma, {{{coordinate}, 0}}], [full]{multicast_mask};
{TENSOR_LOAD} [tile+{b_copy}], [mb, {{0, 0}}], [full];
add.s32 trip, trip, 1; {RINGS[ring].format(s="stage", n=stages)}
setp.lt.s32 q, trip, count; @q bra produce;
{between}
mov.b32 trip, 0;
consume:
mad.lo.s32 tile, read, {stage_bytes}, base;
bfe.u32 x, tile, 4, 14; cvt.u64.u32 w, x; or.b64 a, w, {matrix("smem")};
add.s32 x, tile, {b_start}; bfe.u32 x, x, 4, 14; cvt.u64.u32 w, x; or.b64 b, w, {b_descriptor};
{mmas}
tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [bars+120];
add.s32 trip, trip, 1; {RINGS[ring].format(s="read", n=stages)}
setp.lt.s32 q, trip, count; @q bra consume;
{after}
{f"tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, {freed or columns};" if columns and freed != 0 else ""}
ret;
}}
"""
