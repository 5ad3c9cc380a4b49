"""Writes a `Design` as CUDA C++: gemm(map_a, map_b, c, trips, tiles, layout), where C is `tiles` tiles wide."""

from pathlib import Path

from tests.boundaries.packed import idesc, matrix
from tests.pipelines.design import ELEMENT_BYTES, OTHER_LAYOUT_SHIFT, WIDEST_ROW

SLICE = 16
# The elements of N in a row of a transposed B.
ROW_OF_N = WIDEST_ROW // ELEMENT_BYTES

# For each idiom: its variables, what sets a trip's `a`, `b`, `bar` and `phase`, and its step. `@` names the ring.
BY_STAGE = "u32 a = a0 + {0} * A_STRIDE, b = b0 + {0} * B_STRIDE, bar = 8 * {0}, phase = {1};"
BY_POINTER = "u32 a = @a, b = @b, bar = @bar, phase = @phase;"
POINTERS = "u32 @a = a0, @b = b0, @bar = 0, @phase = 0;"
NEXT = "@a += A_STRIDE; @b += B_STRIDE; @bar += 8;"
RESTART = "@a = a0; @b = b0; @bar = 0; @phase ^= 1;"
RINGS = {
    "reset": (
        "int @stage = 0; u32 @phase = 0;",
        BY_STAGE.format("@stage", "@phase"),
        "if (++@stage == STAGES) { @stage = 0; @phase ^= 1; }",
    ),
    "select": (
        "u32 @stage = 0, @phase = 0;",
        BY_STAGE.format("@stage", "@phase"),
        "@stage = @stage + 1 < STAGES ? @stage + 1 : 0; @phase ^= @stage == 0;",
    ),
    "signed remainder": ("int @i = 0;", BY_STAGE.format("(@i % STAGES)", "@i / STAGES & 1"), "++@i;"),
    "unsigned remainder": ("u32 @i = 0;", BY_STAGE.format("(@i % STAGES)", "@i / STAGES % 2"), "++@i;"),
    "rewind": (
        f"{POINTERS} int @stage = 0;",
        BY_POINTER,
        f"{NEXT} if (++@stage == STAGES) {{ @stage = 0; @phase ^= 1;"
        " @a -= STAGES * A_STRIDE; @b -= STAGES * B_STRIDE; @bar -= 8 * STAGES; }",
    ),
    "wrap": (POINTERS, BY_POINTER, f"{NEXT} if (@a == a0 + STAGES * A_STRIDE) {{ {RESTART} }}"),
    "countdown": (
        f"{POINTERS} int @left = STAGES;",
        BY_POINTER,
        f"{NEXT} if (--@left == 0) {{ @left = STAGES; {RESTART} }}",
    ),
}
LOOPS = {
    "for": "for (int trip = 0; trip < trips; ++trip) { BODY }",
    "while": "{ int trip = 0; while (true) { if (trip >= trips) break; { BODY } ++trip; } }",
    "do": "{ int trip = 0; do { BODY } while (++trip < trips); }",
    "down": "for (int left = trips; left > 0; --left) { int trip = trips - left; BODY }",
    **{f"unroll {n}": f"#pragma unroll {n}\nfor (int trip = 0; trip < trips; ++trip) {{ BODY }}" for n in (1, 2, 4)},
    "constant": "for (int trip = 0; trip < TRIPS; ++trip) { BODY }",
}
# What a producer warp does for one stage, and the arrivals that this makes on the stage's `full` barrier.
ALL = "A_BYTES + B_BYTES"
EXPECTS = {
    "before": (f"if (LEADER) {{ arrive_expect(full + bar, {ALL}); COPY_A COPY_B }}", 1),
    "after": (f"if (LEADER) {{ COPY_A COPY_B arrive_expect(full + bar, {ALL}); }}", 1),
    "between": (f"if (LEADER) {{ COPY_A arrive_expect(full + bar, {ALL}); COPY_B }}", 1),
    "apart from the arrival": (
        "if (LEADER) { expect(full + bar, A_BYTES); COPY_A expect(full + bar, B_BYTES); COPY_B arrive(full + bar); }",
        1,
    ),
    "each copy": (
        "if (LEADER) { arrive_expect(full + bar, A_BYTES); COPY_A arrive_expect(full + bar, B_BYTES); COPY_B }",
        2,
    ),
    "each lane": (f"arrive_expect(full + bar, ({ALL}) / 32); __syncwarp(); if (LEADER) {{ COPY_A COPY_B }}", 32),
    "two warps": (
        "if (LEADER) { if (producer == 0) { arrive_expect(full + bar, A_BYTES); COPY_A }"
        " else { arrive_expect(full + bar, B_BYTES); COPY_B } }",
        2,
    ),
}
LEADERS = {"elect": "elect()", "lane 0": "lane == 0"}


def ring(design, name):
    return [part.replace("@", f"{name}_") for part in RINGS[design.ring]]


def loop(design, body):
    return "\n" + LOOPS[design.loop].replace("BODY", f"\n{body}\n") + "\n"


def boxes(design):
    """The box of A's map and of B's, innermost first."""
    row = design.row_bytes // ELEMENT_BYTES
    b_rows = design.n // 2 if design.is_multicast else design.n
    return (row, design.m), (ROW_OF_N, design.k) if design.transpose_b else (row, b_rows)


def copies(design, trip):
    """The loads of A and of B. A tile that is wider than its swizzle takes a box for each column of atoms."""
    row = design.row_bytes // ELEMENT_BYTES
    columns = f"for (int column = 0; column < {design.k // row}; ++column)"
    along_k = f"({trip}) * {design.k} + column * {row}"
    a = f"{columns} load(a + column * {design.m * design.row_bytes}, &map_a, {along_k}, row0, full + bar);"
    place = f"b + column * {design.n * design.row_bytes}"
    if design.transpose_b:
        b = (
            f"for (int column = 0; column < {design.n // ROW_OF_N}; ++column) load(b + column * "
            f"{design.k * WIDEST_ROW}, &map_b, column0 + column * {ROW_OF_N}, ({trip}) * {design.k}, full + bar);"
        )
    elif design.is_multicast:
        half = design.n // 2
        b = (
            f"{columns} load_to_both({place} + cluster_rank() * {half * design.row_bytes}, &map_b, {along_k},"
            f" column0 + cluster_rank() * {half}, full + bar);"
        )
    else:
        b = f"{columns} load({place}, &map_b, {along_k}, column0, full + bar);"
    return a, b


def produce(design, trip):
    _, take, step = ring(design, "write")
    copy_a, copy_b = copies(design, trip)
    issue = EXPECTS[design.expect][0].replace("COPY_A", f"\n{copy_a}\n").replace("COPY_B", f"\n{copy_b}\n")
    return f"{{ {take}\nwait(empty + bar, phase ^ 1);\n{issue}\n__syncwarp();\n{step} }}"


def wgmma(design):
    count = design.n // 2
    registers = ", ".join(f"%{index}" for index in range(count))
    outputs = ", ".join(f'"+f"(sum[{index}])' for index in range(count))
    return (
        f'asm volatile("wgmma.mma_async.sync.aligned.m64n{design.n}k16.f32.bf16.bf16 {{{registers}}}, %{count},'
        f' %{count + 1}, 1, 1, 1, 0, {int(design.transpose_b)};" : {outputs} : "l"(da), "l"(db) : "memory");'
    )


def mmas(design):
    """The MMAs of one stage, a slice of K at a time."""
    slices, in_a_row = design.k // SLICE, design.row_bytes // (SLICE * ELEMENT_BYTES)
    kind = "wgmma" if design.is_hopper else "smem"
    k_major = matrix(kind, 0, 16, 8 * design.row_bytes, f"{design.row_bytes}B")
    b_layout = matrix(kind, 0, design.k * WIDEST_ROW, 1024, "128B") if design.transpose_b else k_major

    def offset(rows):
        return f"(slice / {in_a_row} * {rows * design.row_bytes} + slice % {in_a_row} * {SLICE * ELEMENT_BYTES})"

    b_offset = f"(slice * {SLICE * WIDEST_ROW})" if design.transpose_b else offset(design.n)
    a_start = f"a + part * {(64 if design.is_hopper else 128) * design.row_bytes}"
    if design.slice_loop == "running descriptor":
        operands = (
            f"u64 da = descriptor({a_start}, {k_major}ull) + ({offset(design.m)} >> 4),"
            f" db = descriptor(b, {b_layout}ull) + ({b_offset} >> 4);"
        )
    else:
        operands = (
            f"u64 da = descriptor({a_start} + {offset(design.m)}, {k_major}ull),"
            f" db = descriptor(b + {b_offset}, {b_layout}ull);"
        )
    pragma = "#pragma unroll 1" if design.slice_loop == "rolled" else "#pragma unroll"
    each_slice = f"\n{pragma}\nfor (int slice = 0; slice < {slices}; ++slice)"
    if design.is_hopper:
        return f"int part = consumer / 4; {each_slice} {{ {operands}\n{wgmma(design)} }}"
    instruction = idesc("f16", a_type="bf16", b_type="bf16", n=design.n, transpose_b=design.transpose_b)
    issue = f"mma(tmem + part * {design.n}, da, db, {instruction}, trip > 0 || slice > 0);"
    return f"for (int part = 0; part < {design.m // 128}; ++part) {{ {each_slice} {{ {operands}\n{issue} }} }}"


def consume(design):
    _, take, step = ring(design, "read")
    if design.is_hopper:
        release = (
            "if (lane < 2) arrive_in(empty + bar, lane);" if design.is_multicast else "if (LEADER) arrive(empty + bar);"
        )
        work = f"begin_mmas();\n{mmas(design)}\nfinish_mmas();\n{release}"
    else:
        release = "commit_to_both" if design.is_multicast else "commit"
        work = f"if (LEADER) {{ {mmas(design)}\n{release}(empty + bar);\nif (trip == trips - 1) commit(done); }}"
    return f"{{ {take}\nwait(full + bar, phase);\n{work}\n__syncwarp();\n{step} }}"


def epilogue(design):
    if design.is_hopper:
        return f"""
#pragma unroll
for (int i = 0; i < {design.n // 2}; ++i)
  c[(row0 + consumer * 16 + lane / 4 + i / 2 % 2 * 8) * width + column0 + i / 4 * 8 + lane % 4 * 2 + i % 2] = sum[i];"""
    return f"""wait(done, done_phase);
for (int part = 0; part < {design.m // 128}; ++part)
  for (int column = 0; column < {design.n}; column += 4)
    *(float4*)&c[(row0 + part * 128 + consumer * 32 + lane) * width + column0 + column] =
        four_columns(tmem + (consumer * 32 << 16) + part * {design.n} + column);"""


def one_tile(design):
    is_producer = "producer >= 0 && producer < 2" if design.expect == "two warps" else "producer == 0"
    is_consumer = f"consumer >= 0 && consumer < {design.mma_warps}"
    issues_mmas = "true" if design.is_hopper else "consumer == 0"
    zero = f"float sum[{design.n // 2}] = {{}};" if design.is_hopper else ""
    if design.is_specialised:
        return (
            f"if ({is_producer}) {{ {loop(design, produce(design, 'trip'))} }}\nelse if ({is_consumer}) {{ {zero}\n"
            f"if ({issues_mmas}) {{ {loop(design, consume(design))} }}\n{epilogue(design)} }}"
        )
    ahead = design.stages - (design.roles == "copy ahead")
    prologue = (
        f"if ({is_producer}) for (int trip = 0; trip < {ahead} && trip < trips; ++trip) {produce(design, 'trip')}"
    )
    steps = [
        f"if ({is_producer} && trip + {ahead} < trips) {produce(design, f'trip + {ahead}')}",
        f"if ({issues_mmas}) {consume(design)}",
    ]
    body = "\n".join(steps if design.roles == "copy ahead" else reversed(steps))
    return f"{zero}\n{prologue}\n{loop(design, body)}\n{epilogue(design)}"


def all_tiles(design, shift):
    b_start = "A_BYTES" if design.is_interleaved else "STAGES * A_BYTES"
    rings = " ".join(ring(design, name)[0] for name in ("write", "read"))
    tiles = "for (int tile = 0; tile < tiles; ++tile)" if design.is_persistent else "const int tile = blockIdx.y;"
    return f"""const u32 a0 = base + {shift}, b0 = a0 + {b_start};
{rings} u32 done_phase = 0;
{tiles} {{
const int column0 = tile * {design.n};
{one_tile(design)}
done_phase ^= 1;
__syncthreads();
}}"""


def source_of(design):
    pool = {
        "dynamic": "extern __shared__ __align__(1024) char pool[]; const u32 base = shared(pool);",
        "aligned by hand": "extern __shared__ char pool[]; const u32 base = (shared(pool) + 1023) & ~1023u;",
        "static": f"__shared__ __align__(1024) char pool[{design.pool_bytes}]; const u32 base = shared(pool);",
    }[design.pool]
    if design.has_barriers_in_pool:
        barriers = f"const u32 full = base + {design.tile_bytes};"
    else:
        barriers = "__shared__ u64 barriers[2 * STAGES + 2]; const u32 full = shared(barriers);"
    first_consumer, first_producer = {"producer first": (4, 0), "producer last": (0, design.mma_warps)}.get(
        design.roles, (0, 0)
    )
    ctas, columns = 1 + design.is_multicast, design.m // 128 * design.n
    work = all_tiles(design, 0)
    if design.has_two_layouts:
        work = f"if (layout) {{ {all_tiles(design, OTHER_LAYOUT_SHIFT)} }} else {{ {work} }}"
    sync = "cluster_sync();" if design.is_multicast else "__syncthreads();"
    strides = (design.a_bytes + design.b_bytes,) * 2 if design.is_interleaved else (design.a_bytes, design.b_bytes)
    return f"""{Path(__file__).with_name("device.cuh").read_text()}
#define LEADER ({LEADERS[design.leader]})
enum {{ STAGES = {design.stages}, TRIPS = {design.trips}, A_BYTES = {design.a_bytes}, B_BYTES = {design.b_bytes},
       A_STRIDE = {strides[0]}, B_STRIDE = {strides[1]} }};
extern "C" __global__ void {"__cluster_dims__(2)" if design.is_multicast else ""} __launch_bounds__({design.threads})
gemm(const __grid_constant__ Map map_a, const __grid_constant__ Map map_b,
     float* c, int trips, int tiles, int layout) {{
{pool}
{barriers}
const u32 empty = full + 8 * STAGES, done = empty + 8 * STAGES, slot = done + 8;
const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, row0 = blockIdx.x * {design.m}, width = tiles * {design.n};
const int producer = warp - {first_producer}, consumer = warp - {first_consumer};
if (threadIdx.x == 0) {{
  for (int stage = 0; stage < STAGES; ++stage) {{
    init(full + 8 * stage, {EXPECTS[design.expect][1]});
    init(empty + 8 * stage, {ctas * (design.mma_warps if design.is_hopper else 1)});
  }}
  init(done, 1);
  publish_inits();
}}
{"" if design.is_hopper else f"if (warp == 1) allocate(slot, {columns});"}
{sync}
{"" if design.is_hopper else "const u32 tmem = word_at(slot);"}
{work}
{sync}
{"" if design.is_hopper else f"if (warp == 1) deallocate(tmem, {columns});"}
}}
"""
