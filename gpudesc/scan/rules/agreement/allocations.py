"""The rules that each use of tensor memory lies inside the kernel's allocations, and on the right lanes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.bits.known import signed
from gpudesc.findings import Finding, naming
from gpudesc.geometry.tmem import (
    COLUMN_BITS,
    EXTENT,
    LANE_STEP,
    LANES,
    USUAL_COLUMNS,
    WARP_LANES,
    shared_allocation,
)
from gpudesc.intrinsics.model.mma_operands import LANE
from gpudesc.intrinsics.model.tmem_operands import WARP
from gpudesc.phrases import one_of
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.recorder import TMEM_BITS, slot_of
from gpudesc.scan.rules.agreement.uses import Allocation, SiteFinding, TmemUse, Uses
from gpudesc.scan.values.affine.addresses import is_thread_index, lowest, staged_values
from gpudesc.scan.values.affine.forms import Affine, Cause, Unknown
from gpudesc.scan.values.facts import Facts


class Located(NamedTuple):
    """A tensor-memory address as an offset into an allocation. With no `allocation`, it is the address itself."""

    allocation: Allocation | None
    offset: Affine

    @property
    def columns(self) -> Affine:
        """The offset in columns, with a signed constant."""
        form = self.offset.modulo(COLUMN_BITS)
        return Affine(signed(form.constant, COLUMN_BITS), form.terms)


class Allocations:
    """A function's allocations, by the slot in shared memory from which the kernel loads each one's address."""

    def __init__(self, uses: Uses, facts: Facts) -> None:
        self._facts = facts
        self.by_slot: dict[Affine, Allocation] = {}
        for allocation in uses.allocations:
            known = self.by_slot.setdefault(allocation.slot, allocation)
            # The slot may hold either, so only the larger can be relied on to be too small.
            if allocation.columns.bounds()[1] > known.columns.bounds()[1]:
                self.by_slot[allocation.slot] = allocation
        self.total = sum(each.columns.bounds()[1] for each in uses.allocations)

    def locate(self, address: Affine) -> Located | None:
        """Split an address into its allocation and offset. None if it may lie in an allocation that is not seen."""
        for unknown, factor in address.terms:
            if factor == 1 and (allocation := self._base(unknown)):
                return Located(allocation, address.minus(Affine.of(unknown)))
        may_hide_a_base = any(unknown.cause is Cause.OTHER and factor % LANE_STEP for unknown, factor in address.terms)
        return None if may_hide_a_base else Located(None, address)

    def _base(self, unknown: Unknown) -> Allocation | None:
        slot = slot_of(unknown, self._facts) if self.by_slot else None
        return self.by_slot.get(slot) if slot else None


def is_complete(uses: Uses, facts: Facts) -> bool:
    """Whether every alloc and dealloc is seen. A kernel with no tcgen05.commit is taken for an excerpt."""
    return facts.frame.is_whole and uses.has_commit and not uses.lacks_allocations


def tmem_faults(uses: Uses, allocations: Allocations, facts: Facts, evidence: Evidence) -> Iterator[SiteFinding]:
    if uses.allocations:
        yield from _extent_faults(uses.tmem, allocations, evidence, sees_all=is_complete(uses, facts))
        yield from _lane_faults(uses.tmem, allocations)
    elif is_complete(uses, facts):
        yield from _unallocated_faults(uses.tmem, allocations)


def _unallocated_faults(tmem: Sequence[TmemUse], allocations: Allocations) -> Iterator[SiteFinding]:
    use = next((use for use in tmem if allocations.locate(use.address)), None)
    if use:
        message = f"operand {use.name} lies in tensor memory, but the kernel has no tcgen05.alloc"
        hint = "Allocate the columns, and use the address that the alloc writes."
        yield SiteFinding(use.site, use.name, EXTENT.error(message, hint))


def _extent_faults(
    tmem: Sequence[TmemUse], allocations: Allocations, evidence: Evidence, *, sees_all: bool
) -> Iterator[SiteFinding]:
    """One finding for each allocation that is too small: at the first use outside it, with the size that all need."""
    overruns: dict[int, list[tuple[TmemUse, Located, int]]] = {}
    for use in tmem:
        located = allocations.locate(use.address)
        if use.is_faulty:
            continue
        if not located or not (located.allocation or sees_all):
            evidence.abstain(use.site, EXTENT)
            continue
        size = located.allocation.columns.bounds()[1] if located.allocation else allocations.total
        too_far = [start for start in _first_columns(located.columns) if start + use.extent.columns > size]
        furthest = evidence.greatest(use.site, EXTENT, use.origin, too_far)
        # An operand that is wider than its allocation leaves it from any start.
        if furthest is not None or use.extent.columns > size:
            overruns.setdefault(id(located.allocation), []).append((use, located, (furthest or 0) + use.extent.columns))
    for found in overruns.values():
        use, located, end = found[0]
        yield SiteFinding(use.site, use.name, _overrun(use, located, end, max(end for _, _, end in found), allocations))


def _first_columns(columns: Affine) -> set[int]:
    """The column in each stage and each thread of the first warpgroup. A kernel may have no further warps."""
    forms, roots = {columns}, _thread_indices(columns)
    for root in roots:
        count = LANES // WARP_LANES if root.cause is Cause.WARP else WARP_LANES
        forms = {form.at(root, value) for form in forms for value in range(count)}
    # A table by the thread may hold lanes too, which `modulo` cannot take out of a form.
    return {signed(column, COLUMN_BITS) if roots else column for form in forms for column in staged_values(form)}


def _thread_indices(form: Affine) -> set[Unknown]:
    return {unknown.root for unknown, _ in form.terms if is_thread_index(unknown.root)}


def _overrun(use: TmemUse, located: Located, end: int, needed: int, allocations: Allocations) -> Finding:
    allocation = located.allocation or next(iter(allocations.by_slot.values()))
    size = located.allocation.columns.bounds()[1] if located.allocation else allocations.total
    message = (
        f"operand {use.name} takes columns {end - use.extent.columns} to {end - 1}, but the allocation "
        f"{allocation.site.place} has {size}"
    )
    hint = f"Allocate {shared_allocation(needed)}." if needed <= USUAL_COLUMNS else "Check the column offsets."
    if _thread_indices(located.columns):
        hint += " The columns depend on the thread: if that was meant for the lane, shift it left by 16 bits instead."
    # A later stage may never be reached, and allocations that follow each other may be meant as one.
    is_sure = max(lowest(located.columns), 0) + use.extent.columns > allocations.total
    report = EXTENT.error if is_sure else EXTENT.warning
    return naming(report(message, hint), allocation.site.place)


def _lane_of(located: Located | None, modulus: int) -> int | None:
    """An address's lane modulo `modulus`, if that is known. An allocation starts at lane 0."""
    if not (located and located.allocation):
        return None
    in_lanes = [factor for _, factor in located.offset.terms if factor % LANE_STEP == 0]
    least, most = located.columns.bounds()
    if least < 0 or most >= LANE_STEP or any(factor % (modulus * LANE_STEP) for factor in in_lanes):
        return None
    return located.offset.constant % (1 << TMEM_BITS) // LANE_STEP % modulus


def _lane_faults(tmem: Sequence[TmemUse], allocations: Allocations) -> Iterator[SiteFinding]:
    accumulator: tuple[int, int | None] = (-1, None)
    for use in tmem:
        located = allocations.locate(use.address)
        lane = _lane_of(located, WARP_LANES) if use.is_in_one_warp else None
        if lane and lane + use.extent.lanes > WARP_LANES:
            message = f"operand {use.name} lies {lane} lanes into a warp's 32, so {use.extent.lanes} lanes leave them"
            yield SiteFinding(use.site, use.name, WARP.error(message, "Warp w of a warpgroup starts at lane 32 * w."))
        if not use.lanes or (lane := _lane_of(located, LANES)) is None:
            continue
        if use.name == "d":
            accumulator = use.site.number, lane
        if lane not in use.lanes:
            message = f"operand {use.name} is at lane {lane} of its allocation, must be at {one_of(use.lanes)} here"
            yield SiteFinding(use.site, use.name, LANE.error(message, "The lane is the upper 16 bits of the address."))
        elif accumulator[0] == use.site.number and accumulator[1] != lane:
            message = f"operand {use.name} is at lane {lane} of its allocation, but d is at lane {accumulator[1]}"
            yield SiteFinding(use.site, use.name, LANE.error(message, "Put both in the same half of the lanes."))
