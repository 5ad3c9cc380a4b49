"""Pieces of PTX from which a test writes a kernel of a few lines around one situation."""

from tests.boundaries.packed import idesc, matrix

POOL = ".extern .shared .align 1024 .b8 pool[];"
K_STEPS = (0, 32, 64, 96)
COMMIT = "tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [bars+120];"
_COMPLETE = "mbarrier::complete_tx::bytes"


def sketch(body, entry=".entry", pool=POOL, directives="", target="sm_100a", version="9.0"):
    """`base` is the address of `pool`, and `ma` and `mb` those of two maps. `n`, `m` and `tmem` are parameters."""
    return f""".version {version}
.target {target}
.address_size 64
{pool}
.visible {entry} k(.param .align 64 .b8 map_a[128], .param .align 64 .b8 map_b[128],
.param .u32 n_, .param .u32 m_, .param .u32 tmem_, .param .u64 w_) {directives} {{
.shared .align 8 .b8 bars[128];
.shared .align 4 .b8 slot[16];
.reg .pred p, q, r;
.reg .b32 n, m, tmem, base, tid, warp, rank, bar, trip, stage, x, y, z, d<4>, f<20>;
.reg .b64 w, v, a, b, ma, mb;
ld.param.u32 n, [n_]; ld.param.u32 m, [m_]; ld.param.u32 tmem, [tmem_]; ld.param.u64 w, [w_];
mov.b64 ma, map_a; cvta.param.u64 ma, ma; mov.b64 mb, map_b; cvta.param.u64 mb, mb;
mov.u32 base, pool; mov.u32 bar, bars; mov.u32 tid, %tid.x; shr.u32 warp, tid, 5; mov.u32 rank, %cluster_ctarank;
{body}
ret;
}}
"""


def init(arrivals=1, barrier="bars"):
    return f"mbarrier.init.shared.b64 [{barrier}], {arrivals};\n"


def expect(size, barrier="bar", arrives=True):
    if arrives:
        return f"mbarrier.arrive.expect_tx.shared.b64 _, [{barrier}], {size};\n"
    return f"mbarrier.expect_tx.shared.b64 [{barrier}], {size};\n"


def load(dst="base", barrier="bar", tensor_map="ma", pair=False, mask=None):
    modifiers = ".cta_group::2" * pair + ".multicast::cluster" * bool(mask)
    operands = f"[{dst}], [{tensor_map}, {{0, 0}}], [{barrier}]" + (f", {mask}" if mask else "")
    return f"cp.async.bulk.tensor.2d.shared::cluster.global.{_COMPLETE}{modifiers} {operands};\n"


def store(src="base", tensor_map="mb"):
    return f"cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [{tensor_map}, {{0, 0}}], [{src}];\n"


def bulk(dst="base", size=1024, barrier="bar"):
    return f"cp.async.bulk.shared::cluster.global.{_COMPLETE} [{dst}], [w], {size}, [{barrier}];\n"


def descriptor(register, address, offset, template):
    """`address` is a register, or one with a constant added."""
    name, _, constant = address.partition("+")
    return (
        f"add.s32 z, {name}, {int(constant or 0) + offset}; bfe.u32 z, z, 4, 14; "
        f"cvt.u64.u32 v, z; or.b64 {register}, v, {template}; "
    )


def mmas(b="base", b_steps=K_STEPS, a="base+65536", a_steps=K_STEPS, n=64, d="tmem", adds=1, **layout):
    """MMAs of 128 x n x 16 in f16. By default they read 8192 bytes of B, K-major with 128B swizzle.

    If `a` is "tmem", A lies there and its steps are columns.
    """
    lines = []
    instruction = idesc("f16", n=n, transpose_b=layout.get("transposed", False))
    for a_step, b_step in zip(a_steps, b_steps, strict=False):
        in_tmem = a == "tmem"
        setup = ("" if in_tmem else descriptor("a", a, a_step, matrix("smem"))) + _b(b, b_step, "smem", **layout)
        a_operand = f"[tmem+{256 + a_step}]" if in_tmem else "a"
        lines.append(f"{setup}tcgen05.mma.cta_group::1.kind::f16 [{d}], {a_operand}, b, {instruction}, {adds};\n")
    return "".join(lines)


def wgmmas(b_steps, fragments, **layout):
    """wgmmas of 64 x 24 x 16 in f16, each with the numbered fragment of A in registers."""
    d = ", ".join(f"acc{index}" for index in range(6))
    lines = [".reg .b32 acc<6>;\n"]
    for b_step, fragment in zip(b_steps, fragments, strict=True):
        a = ", ".join(f"f{4 * fragment + index}" for index in range(4))
        mma = f"wgmma.mma_async.sync.aligned.m64n24k16.f16.f16.f16 {{{d}}}, {{{a}}}, b, 1, 1, 1, 0;\n"
        lines.append(_b("base", b_step, "wgmma", **layout) + mma)
    loads = [f"ld.global.b32 f{index}, [w+{4 * index}];" for index in range(20)]
    return " ".join(loads) + "".join(lines)


def _b(address, offset, format, swizzle="128B", lbo=16, sbo=1024, base_offset=0, transposed=False):
    return descriptor("b", address, offset, matrix(format, 0, lbo, sbo, swizzle) | base_offset << 49)


def loop(body, trips="n", stages=2, name="again"):
    """`trip` counts the trips, and `stage` goes round a ring."""
    return f"""mov.b32 trip, 0; mov.b32 stage, 0;
{name}:
{body}
add.s32 trip, trip, 1; add.s32 stage, stage, 1; setp.eq.u32 r, stage, {stages}; selp.b32 stage, 0, stage, r;
setp.lt.s32 q, trip, {trips}; @q bra {name};
"""


def either(test, first, second="", name="fork"):
    """`test` is the comparison and the operands of a setp, such as "eq.u32 p, n, 7"."""
    return f"setp.{test}; @!p bra {name}_else;\n{first} bra {name}_end;\n{name}_else:\n{second}\n{name}_end:\n"


def alloc(columns, slot="slot", register="tmem", modifier=""):
    opcode = f"tcgen05.alloc.cta_group::1{modifier}.sync.aligned.shared::cta.b32"
    return f"{opcode} [{slot}], {columns}; ld.shared.b32 {register}, [{slot}];\n"


def free(columns, address="tmem"):
    return f"tcgen05.dealloc.cta_group::1.sync.aligned.b32 {address}, {columns};\n"


def tmem_load(address, shape="32x32b.x2"):
    return f"tcgen05.ld.sync.aligned.{shape}.b32 {{d0, d1}}, [{address}];\n"


def replace(field, value, index=None, tensor_map="w"):
    width, ordinal = 64 if field == "global_address" else 32, "" if index is None else f"{index}, "
    return f"tensormap.replace.tile.{field}.b1024.b{width} [{tensor_map}], {ordinal}{value};\n"


def built(tensor_map="w", swizzle=3, box=(64, 64)):
    """The edits that make a 2d map of f16 elements. Swizzle 3 is 128B."""
    edits = [("rank", 1, None), ("elemtype", 6, None), ("swizzle_mode", swizzle, None)]
    edits += [("box_dim", size, index) for index, size in enumerate(box)]
    edits += [("element_stride", 1, index) for index in range(2)]
    return "".join(replace(*edit, tensor_map) for edit in edits)
