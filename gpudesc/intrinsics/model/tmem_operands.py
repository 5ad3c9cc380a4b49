"""Decodes a tensor-memory address, and checks that the operand at it stays within its lanes and columns."""

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.descriptors.tmem import TMEM
from gpudesc.findings import explain, rule
from gpudesc.geometry.tmem import LANE_STEP, WARP_LANES, TmemExtent, range_findings
from gpudesc.targets import Target

WARP = rule("tmem.warp", "9.7.18.8.1, 9.7.18.9.3", "A load, store or shift stays within the 32 lanes of one warp")

explain(
    WARP,
    why="""Each warp of a warpgroup can reach only its own 32 of the 128 lanes of tensor memory: warp 0 has lanes 0 to
        31, warp 1 has 32 to 63, and so on. The lane in the address is the first that the whole warp accesses, and not
        that of a thread.""",
    example="""
          tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 32;
          ld.shared.b32 tmem, [tmem_slot];
        - tcgen05.ld.sync.aligned.32x32b.x1.b32 {r0}, [tmem+0x100000]; // lanes 16 to 47
        + tcgen05.ld.sync.aligned.16x64b.x1.b32 {r0}, [tmem+0x100000]; // lanes 16 to 31
          tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 32;
    """,
    fix="""Add `(32 * (warp % 4)) << 16` to the allocation's address. Only a shape of 16 lanes can start at a warp's
        lane 16.""",
    exceptions="""`run` gives only a note if a later warp names the lanes of warp 0, as libraries do, and then uses its
        own.""",
)

ADDRESS_MASK = (1 << TMEM.width) - 1


def read_address(known: KnownBits, target: Target, extent: TmemExtent | None = None) -> Reading:
    """The reading of an address. An operand may have 64 bits, of which the address is the low half."""
    reading = read("tmem", KnownBits(known.value & ADDRESS_MASK, known.mask & ADDRESS_MASK), None, target)
    return with_extent(reading, extent)


def with_extent(reading: Reading, extent: TmemExtent | None) -> Reading:
    """The reading, with an error if the extent leaves tensor memory. An illegal address gets no second one."""
    if not extent or not reading.legal:
        return reading
    address = KnownBits(reading.value, reading.known_mask)
    return with_findings(reading, *range_findings(address, extent, reading.target))


def read_warp_address(known: KnownBits, target: Target, extent: TmemExtent | None) -> Reading:
    """The reading of an address whose extent must stay within the 32 lanes of one warp."""
    reading = read_address(known, target)
    first = reading.value // LANE_STEP % WARP_LANES
    if extent and reading.legal and first + extent.lanes > WARP_LANES:
        message = f"the address lies {first} lanes into a warp's {WARP_LANES}, so {extent.lanes} lanes leave them"
        return with_findings(reading, WARP.error(message, f"Warp w of a warpgroup starts at lane {WARP_LANES} * w."))
    return with_extent(reading, extent)
