"""The choices that make one pipelined GEMM, drawn from a seed. Every combination is a correct kernel."""

import random

import attrs

RINGS = ("reset", "select", "signed remainder", "unsigned remainder", "rewind", "wrap", "countdown")
LOOPS = ("for", "while", "do", "down", "unroll 1", "unroll 2", "unroll 4", "constant")
SLICE_LOOPS = ("unrolled", "rolled", "running descriptor")
EXPECTS = ("before", "after", "between", "apart from the arrival", "each copy", "each lane", "two warps")
ROLES = ("copy ahead", "refill", "producer first", "producer last")
LEADERS = ("elect", "lane 0")
POOLS = ("dynamic", "aligned by hand", "static")
# The flags of nvcc and of ptxas.
BUILDS = {"-O3": ([], []), "-O0": ([], ["-O0"]), "-G": (["-G"], ["-g"])}

ELEMENT_BYTES = 2
WIDEST_ROW = 128
STATIC_LIMIT, DYNAMIC_LIMIT = 46 << 10, 220 << 10
# How far the second of two layouts moves the tiles.
OTHER_LAYOUT_SHIFT = 1024


@attrs.frozen(kw_only=True)
class Design:
    """A CTA computes an `m` x `n` tile of A x B^T in bf16, `k` elements of K to a stage."""

    target: str
    m: int
    n: int
    k: int
    stages: int
    transpose_b: bool
    ring: str
    loop: str
    slice_loop: str
    expect: str
    roles: str
    leader: str
    pool: str
    is_interleaved: bool
    has_barriers_in_pool: bool
    is_persistent: bool
    has_two_layouts: bool
    is_multicast: bool
    build: str

    @property
    def is_hopper(self):
        return self.target == "sm_90a"

    @property
    def is_specialised(self):
        return self.roles.startswith("producer")

    @property
    def row_bytes(self):
        """Of a K-major tile's swizzle."""
        return min(self.k * ELEMENT_BYTES, WIDEST_ROW)

    @property
    def a_bytes(self):
        return self.m * self.k * ELEMENT_BYTES

    @property
    def b_bytes(self):
        return self.n * self.k * ELEMENT_BYTES

    @property
    def tile_bytes(self):
        """Of all stages, in either layout."""
        return self.stages * (self.a_bytes + self.b_bytes) + self.has_two_layouts * OTHER_LAYOUT_SHIFT

    @property
    def pool_bytes(self):
        return self.tile_bytes + 256 * self.has_barriers_in_pool + 1024 * (self.pool == "aligned by hand")

    @property
    def mma_warps(self):
        """The warps that wait for the MMAs and store C."""
        return self.m // 16 if self.is_hopper else 4

    @property
    def producer_warps(self):
        """A warpgroup's first warp must be a multiple of 4, so a producer that comes first takes a whole one."""
        return {"producer first": 4, "producer last": 2}.get(self.roles, 0)

    @property
    def threads(self):
        return 32 * (self.mma_warps + self.producer_warps)

    @property
    def trips(self):
        """The stages of K in a test problem: enough to go round the ring."""
        return self.stages + 2

    @property
    def is_possible(self):
        fits = self.pool_bytes <= (STATIC_LIMIT if self.pool == "static" else DYNAMIC_LIMIT)
        has_a_stage_to_spare = self.stages > 1 or self.roles != "copy ahead"
        return fits and has_a_stage_to_spare and not (self.is_multicast and self.transpose_b)


def design_of(seed):
    generator = random.Random(seed)
    pick = generator.choice
    target, pool = pick(["sm_90a", "sm_100a"]), pick([*POOLS, "dynamic"])
    while True:
        design = Design(
            target=target,
            m=pick([64, 128] if target == "sm_90a" else [128, 128, 256]),
            n=pick([64, 128] if target == "sm_90a" else [64, 128, 256]),
            k=pick([16, 32, 64, 64, 128]),
            stages=pick([1, 2, 2, 3, 3, 4, 5, 6]),
            transpose_b=generator.random() < 0.25,
            ring=pick(RINGS),
            loop=pick(LOOPS),
            slice_loop=pick(SLICE_LOOPS),
            expect=pick(EXPECTS),
            roles=pick(ROLES),
            leader=pick(LEADERS),
            pool=pool,
            is_interleaved=generator.random() < 0.5,
            has_barriers_in_pool=generator.random() < 0.5,
            is_persistent=generator.random() < 0.25,
            has_two_layouts=generator.random() < 0.15,
            is_multicast=generator.random() < 0.15,
            build=pick(["-O3", "-O3", "-O3", "-O0", "-G"]),
        )
        if design.is_possible:
            return design
