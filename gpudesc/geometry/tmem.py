"""How much tensor memory there is, and whether an operand ends inside it."""

from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.tmem import TMEM
from gpudesc.findings import Finding, rule
from gpudesc.targets import MORE_TENSOR_MEMORY, Target

RANGE = TMEM.rules["range"]
EXTENT = rule("tmem.allocation", "9.7.18.1.2", "Every use of tensor memory lies inside what the kernel has allocated")
EXCLUSIVE = rule("tmem.exclusive", "9.7.18.7.1", "An exclusive allocation is the only live one, and is freed as such")
PERMIT = rule("tmem.permit", "9.7.18.7.1", "No tcgen05.alloc follows tcgen05.relinquish_alloc_permit")
DEALLOC = rule("tmem.dealloc", "9.7.18.7.1", "A kernel frees each allocation, by its address and its size")

LANES = 128
# Each warp of a warpgroup reaches this many lanes, and no others.
WARP_LANES = 32
CELL_BITS = 32
USUAL_COLUMNS, MOST_COLUMNS = 512, 576
# Columns are allocated in multiples of this.
ALLOCATION_UNIT = 32
# An address has its column in this many bits, and its lane above them.
COLUMN_BITS = 16
LANE_STEP = 1 << COLUMN_BITS


class TmemExtent(NamedTuple):
    """The size of an operand in tensor memory: the lanes that it uses, and the columns from its first to its last.

    >>> from gpudesc.memory import TmemExtent
    >>> TmemExtent(lanes=128, columns=256).columns
    256
    """

    lanes: int
    columns: int


def columns_on(target: Target) -> int:
    return MOST_COLUMNS if target in MORE_TENSOR_MEMORY else USUAL_COLUMNS


def shared_allocation(columns: int) -> int:
    """The least that an allocation without `.exclusive` can be, if it is to hold these columns."""
    return max(ALLOCATION_UNIT, 1 << (columns - 1).bit_length())


def range_findings(address: KnownBits, extent: TmemExtent, target: Target) -> Iterator[Finding]:
    """Whether an operand ends inside tensor memory. An unknown bit of its address counts as 0."""
    lane, column = divmod(address.value, LANE_STEP)
    known_lane, known_column = (mask == LANE_STEP - 1 for mask in divmod(address.mask, LANE_STEP))
    if column + extent.columns > (limit := columns_on(target)):
        start = f"column {column}" if known_column else f"column {column} or later"
        hint = f"Start at column {limit - extent.columns} or before." if extent.columns <= limit else None
        message = f"{extent.columns} columns from {start} end past the {limit} of tensor memory on {target}"
        yield RANGE.error(message, hint)
    if lane + extent.lanes > LANES:
        start = f"lane {lane}" if known_lane else f"lane {lane} or later"
        message = f"{extent.lanes} lanes from {start} end past the {LANES} of tensor memory"
        yield RANGE.error(message, "The lane is the upper 16 bits of the address.")
