"""Decodes a tensor-memory address, and checks that the operand at it stays within its lanes and columns."""

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.descriptors.tmem import TMEM
from gpudesc.findings import rule
from gpudesc.geometry.tmem import LANE_STEP, WARP_LANES, TmemExtent, range_findings
from gpudesc.targets import Target

WARP = rule("tmem.warp", "9.7.18.8.1, 9.7.18.9.3", "A load, store or shift stays within the 32 lanes of one warp")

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
