"""Tests for the usual mistakes in a descriptor's start and offsets, and the hints that name them.

Layouts, tiles, tensor maps and `scan` each decide how sure such a mistake is from what else they know.
"""

from gpudesc.enums import Swizzle
from gpudesc.geometry.footprint import LBO, SBO, Footprint
from gpudesc.geometry.storage import CHUNK
from gpudesc.swizzles import ATOMS


def rows_off_period(swizzle: Swizzle, address: int) -> int:
    """The row of its swizzle atom in which an address lies. It is 0 for every slice of an aligned tile."""
    atom = ATOMS[swizzle]
    return address % atom.size // atom.width


def is_undivided(given: int, wanted: int) -> bool:
    """Whether `given` bytes result from storing `wanted` bytes in a field that counts 16-byte units."""
    return given == wanted * CHUNK


def undivided_hint(subject: str, wanted: int) -> str:
    return f"{subject} was not divided by 16: store {wanted // CHUNK}."


def offset_slip(given: int, wanted: int) -> str | None:
    """The mistake that the ratio of a wrong LBO or SBO to the right one suggests."""
    if is_undivided(given, wanted):
        return undivided_hint("The offset", wanted)
    if is_undivided(wanted, given):
        return f"The offset was divided by 16 twice: store {wanted // CHUNK}."
    if given * 2 == wanted:
        return "It is halved: does it count 16-bit elements, or suit a tile of half the size?"
    if given == wanted * 2:
        return "It is doubled: does it suit wider elements, or a tile of twice the size?"
    return None


def step_hint(given: int, wanted: int) -> str:
    """The fix for a descriptor that moves by `given` bytes between two MMAs, in place of `wanted`."""
    cause = "The step was not divided by 16. " if is_undivided(given, wanted) else ""
    return f"{cause}Step by {wanted} bytes: add {wanted // CHUNK} to the descriptor."


def swapped_hint(footprint: Footprint) -> str:
    return f"The LBO and the SBO look swapped: use {LBO} {footprint.offset(SBO)} and {SBO} {footprint.offset(LBO)}."
