"""How much tensor memory there is, and whether an operand ends inside it."""

from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.tmem import TMEM
from gpudesc.findings import Finding, explain, rule
from gpudesc.targets import MORE_TENSOR_MEMORY, Target

RANGE = TMEM.rules["range"]
EXTENT = rule("tmem.allocation", "9.7.18.1.2", "Every use of tensor memory lies inside what the kernel has allocated")
EXCLUSIVE = rule("tmem.exclusive", "9.7.18.7.1", "An exclusive allocation is the only live one, and is freed as such")
PERMIT = rule("tmem.permit", "9.7.18.7.1", "No tcgen05.alloc follows tcgen05.relinquish_alloc_permit")
DEALLOC = rule("tmem.dealloc", "9.7.18.7.1", "A kernel frees each allocation, by its address and its size")

explain(
    EXTENT,
    why="""Tensor memory is shared by the CTAs on an SM, so the columns past an allocation may belong to another CTA. An
        accumulator usually takes N columns, and a second accumulator, an A in tensor memory and scale factors each take
        more.""",
    example="""
        - tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 32;
        + tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 64;
          ld.shared.b32 tmem, [tmem_slot];
          tcgen05.ld.sync.aligned.32x32b.x2.b32 {r0, r1}, [tmem+32]; // columns 32 and 33
        - tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 32;
        + tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 64;
    """,
    fix="""Allocate the columns of all operands, rounded up to a power of two, and add each operand's offset to the
        address that the alloc wrote.""",
    exceptions="""`scan` only warns if just a later stage lies outside, or if the use would fit the kernel's allocations
        taken together. It does not judge an address that comes from a parameter, and takes a kernel with no
        tcgen05.commit for an excerpt, which need not allocate.""",
)
explain(
    EXCLUSIVE,
    why="""An allocation with `.exclusive` may have any multiple of 32 columns, but no other may be live beside it. Its
        dealloc must have the qualifier too.""",
    example="""
          tcgen05.alloc.exclusive.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 128;
          ld.shared.b32 tmem, [tmem_slot];
        - tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 128;
        + tcgen05.dealloc.exclusive.cta_group::1.sync.aligned.b32 tmem, 128;
    """,
    fix="Write `.exclusive` on both the alloc and the dealloc, and place all operands in that one allocation.",
    exceptions="Another allocation may come before or after, if the first is freed in between.",
)
explain(
    PERMIT,
    why="""By tcgen05.relinquish_alloc_permit a CTA promises to allocate no more. The ISA makes it illegal to allocate
        once any thread of the CTA has done that. A persistent kernel breaks the rule if it allocates and relinquishes
        for each tile.""",
    example="""
        - tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
          tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 32;
        + tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
          ld.shared.b32 tmem, [tmem_slot];
          tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 32;
    """,
    fix="Allocate once, before any loop, and let the same warp relinquish the permit afterwards.",
    exceptions="""`scan` reports it only if it finds a path on which one thread runs both in that order. `run` also sees
        a later alloc in another warp.""",
)
explain(
    DEALLOC,
    why="""The ISA demands that a kernel frees all of its tensor memory before it exits. tcgen05.alloc does not return
        the address, but writes it to a slot in shared memory, and tcgen05.dealloc needs that value. A common slip is to
        pass the slot's own address.""",
    example="""
          tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 32;
        - mov.u32 tmem, tmem_slot;
        + ld.shared.b32 tmem, [tmem_slot];
          tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 32;
    """,
    fix="Let one warp free each allocation once, with the address that the alloc wrote and the same number of columns.",
    exceptions="""gpudesc lets a kernel free an allocation in parts, or several that lie side by side at once. `scan`
        only warns of a missing dealloc or of a smaller count, and asks for no dealloc in a device function or in a
        kernel with no tcgen05.commit.""",
)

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
