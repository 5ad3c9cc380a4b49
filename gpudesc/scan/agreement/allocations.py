"""What a kernel allocates of tensor memory, and whether its uses lie inside that."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.bits.known import signed
from gpudesc.findings import Finding, rule
from gpudesc.geometry.tmem import LANE_STEP, LANES, USUAL_COLUMNS, WARP_LANES, columns_on, shared_allocation
from gpudesc.intrinsics.mma_operands import LANE
from gpudesc.intrinsics.tmem_operands import WARP
from gpudesc.phrases import one_of
from gpudesc.scan.addresses.linear import Linear, Role, Unknown
from gpudesc.scan.addresses.places import is_bounded, is_stepping, lowest, staged_values
from gpudesc.scan.agreement.recorder import TMEM_BITS, slot_of
from gpudesc.scan.agreement.uses import Count, Fault, TmemUse, Uses, places
from gpudesc.scan.facts import Facts
from gpudesc.scan.ir.graph import OFFSET_BITS

EXTENT = rule("tmem.allocation", "9.7.18.1.2", "Every use of tensor memory lies inside what the kernel has allocated")
TOTAL = rule("tmem.total", "9.7.18.7.1", "The allocations that a kernel holds at one time fit tensor memory")
DEALLOC = rule("tmem.dealloc", "9.7.18.7.1", "A kernel frees each allocation, by its address and its size")

_COLUMN_BITS = LANE_STEP.bit_length() - 1
_WITHIN_A_WARP = ("tcgen05.ld", "tcgen05.ld.red", "tcgen05.st", "tcgen05.shift")
_MOST_COMPARED = 32


class Located(NamedTuple):
    """An address as an allocation and an offset. With no `allocation`, the offset is the address itself."""

    allocation: Count | None
    offset: Linear

    @property
    def columns(self) -> Linear:
        """An offset that is negative stays so."""
        form = self.offset.modulo(_COLUMN_BITS)
        return Linear(signed(form.constant, _COLUMN_BITS), form.terms)


class Allocations:
    """A load from the slot that a tcgen05.alloc wrote gives that allocation's address."""

    def __init__(self, uses: Uses, facts: Facts) -> None:
        self._facts = facts
        self.by_slot: dict[Linear, Count] = {}
        for allocation in uses.allocations:
            known = self.by_slot.setdefault(allocation.address, allocation)
            # The slot may hold either, so only the larger can be relied on to be too small.
            if allocation.amount.bounds()[1] > known.amount.bounds()[1]:
                self.by_slot[allocation.address] = allocation
        self.total = sum(each.amount.bounds()[1] for each in uses.allocations)

    def locate(self, address: Linear) -> Located | None:
        """None for an address that comes from outside, or from where it cannot be followed."""
        for unknown, factor in address.terms:
            if factor == 1 and (allocation := self._base(unknown)):
                return Located(allocation, address.minus(Linear.of(unknown)))
        is_followed = all(
            is_bounded(unknown, factor) or is_stepping(unknown)
            for unknown, factor in address.modulo(_COLUMN_BITS).terms
        )
        has_origin = any(unknown.origin for unknown, _ in address.terms)
        return Located(None, address) if is_followed and not has_origin and not _may_hide_a_base(address) else None

    def _base(self, unknown: Unknown) -> Count | None:
        slot = slot_of(unknown, self._facts) if self.by_slot else None
        return self.by_slot.get(slot) if slot else None


def _may_hide_a_base(address: Linear) -> bool:
    return any(unknown.role is Role.OTHER and factor % LANE_STEP for unknown, factor in address.terms)


def tmem_faults(uses: Uses, allocations: Allocations, facts: Facts) -> Iterator[Fault]:
    is_unsure = any("alloc" in opcode for opcode in uses.unread)
    # A kernel that never waits for its MMAs is a sketch.
    is_complete = facts.frame.is_whole and uses.has_commit and not is_unsure
    if uses.allocations:
        yield from _extent_faults(uses.tmem, allocations, is_complete=is_complete)
        yield from _lane_faults(uses.tmem, allocations)
        yield from _total_faults(uses, facts)
    elif is_complete:
        yield from _unallocated_faults(uses.tmem, allocations)
    for deallocation in uses.deallocations:
        if finding := _dealloc_finding(deallocation, uses, allocations):
            yield Fault(deallocation.spot, "address", finding)
    if is_complete and uses.allocations and not uses.deallocations:
        finding = DEALLOC.warning("the kernel never frees this allocation", "Add a tcgen05.dealloc before it exits.")
        yield Fault(uses.allocations[0].spot, "dst", finding)


def _unallocated_faults(tmem: Sequence[TmemUse], allocations: Allocations) -> Iterator[Fault]:
    use = next((use for use in tmem if allocations.locate(use.address)), None)
    if use:
        message = f"operand {use.name} lies in tensor memory, but the kernel has no tcgen05.alloc"
        hint = "Allocate the columns, and use the address that the alloc writes."
        yield Fault(use.spot, use.name, EXTENT.error(message, hint))


def _extent_faults(tmem: Sequence[TmemUse], allocations: Allocations, *, is_complete: bool) -> Iterator[Fault]:
    """One for each allocation: about the first use that leaves it, with the size that would hold them all."""
    overruns: dict[int, list[tuple[TmemUse, Located, int]]] = {}
    for use in tmem:
        located = allocations.locate(use.address)
        if use.is_faulty or not located or not (located.allocation or is_complete):
            continue
        columns = located.columns
        is_bounded_below = all(is_bounded(*term) or is_stepping(term[0]) for term in columns.terms)
        end = (max(staged_values(columns)[-1], 0) if is_bounded_below else 0) + use.extent.columns
        if end > (located.allocation.amount.bounds()[1] if located.allocation else allocations.total):
            overruns.setdefault(id(located.allocation), []).append((use, located, end))
    for found in overruns.values():
        use, located, end = found[0]
        yield Fault(use.spot, use.name, _overrun(use, located, end, max(end for _, _, end in found), allocations))


def _overrun(use: TmemUse, located: Located, end: int, needed: int, allocations: Allocations) -> Finding:
    allocation = located.allocation or next(iter(allocations.by_slot.values()))
    size = located.allocation.amount.bounds()[1] if located.allocation else allocations.total
    message = (
        f"operand {use.name} takes columns {end - use.extent.columns} to {end - 1}, but the allocation "
        f"{allocation.spot.place} has {size}"
    )
    hint = f"Allocate {shared_allocation(needed)}." if needed <= USUAL_COLUMNS else "Check the column offsets."
    # A later stage may never be reached, and allocations that follow each other may be meant as one.
    is_sure = max(lowest(located.columns), 0) + use.extent.columns > allocations.total
    return EXTENT.error(message, hint) if is_sure else EXTENT.warning(message, hint)


def _lane_of(located: Located | None, modulus: int) -> int | None:
    """The remainder of the lane, where it is known. An allocation starts at lane 0."""
    if not (located and located.allocation):
        return None
    in_lanes = [factor for _, factor in located.offset.terms if factor % LANE_STEP == 0]
    least, most = located.columns.bounds()
    if least < 0 or most >= LANE_STEP or any(factor % (modulus * LANE_STEP) for factor in in_lanes):
        return None
    return located.offset.constant % (1 << TMEM_BITS) // LANE_STEP % modulus


def _lane_faults(tmem: Sequence[TmemUse], allocations: Allocations) -> Iterator[Fault]:
    accumulator: tuple[int, int | None] = (-1, None)
    for use in tmem:
        if use.is_faulty:
            continue
        located = allocations.locate(use.address)
        lane = _lane_of(located, WARP_LANES) if use.spot.family in _WITHIN_A_WARP else None
        if lane and lane + use.extent.lanes > WARP_LANES:
            message = f"operand {use.name} lies {lane} lanes into a warp's 32, so {use.extent.lanes} lanes leave them"
            yield Fault(use.spot, use.name, WARP.error(message, "Warp w of a warpgroup starts at lane 32 * w."))
        if not use.lanes or (lane := _lane_of(located, LANES)) is None:
            continue
        if use.name == "d":
            accumulator = use.spot.number, lane
        if lane not in use.lanes:
            message = f"operand {use.name} is at lane {lane} of its allocation, must be at {one_of(use.lanes)} here"
            yield Fault(use.spot, use.name, LANE.error(message, "The lane is the upper 16 bits of the address."))
        elif accumulator[0] == use.spot.number and accumulator[1] != lane:
            message = f"operand {use.name} is at lane {lane} of its allocation, but d is at lane {accumulator[1]}"
            yield Fault(use.spot, use.name, LANE.error(message, "Put both in the same half of the lanes."))


def _total_faults(uses: Uses, facts: Facts) -> Iterator[Fault]:
    limit = columns_on(facts.target) if facts.target else USUAL_COLUMNS
    live: list[Count] = []
    events = sorted([*uses.allocations, *uses.deallocations], key=lambda each: each.spot.number)
    for event in events[:_MOST_COMPARED]:
        if event.spot.family == "tcgen05.dealloc":
            live = []
            continue
        live = [each for each in live if each.address != event.address and not each.spot.excludes(event.spot)]
        live.append(event)
        total = sum(each.amount.bounds()[0] for each in live)
        if len(live) > 1 and total > limit:
            where = places(each.spot for each in live)
            message = f"the allocations {where} take {total} columns, but tensor memory has {limit}"
            hint = "The last one waits for ever. Make one allocation, and place the operands in it."
            yield Fault(event.spot, "dst", TOTAL.error(message, hint))
            return


def _dealloc_finding(deallocation: Count, uses: Uses, allocations: Allocations) -> Finding | None:
    address, freed = deallocation.address, deallocation.amount.value
    if any(unknown.role is Role.RANK and factor == 1 << OFFSET_BITS for unknown, factor in address.terms):
        slot = allocations.by_slot.get(address.modulo(OFFSET_BITS))
        what = f"the slot that the alloc {slot.spot.place} wrote" if slot else "shared memory"
        return DEALLOC.error(
            f"the address is that of {what}, not one in tensor memory", "Load the slot, and free that."
        )
    located = allocations.locate(address)
    if not (located and freed and allocations.by_slot):
        return None
    slots = [located.allocation.address] if located.allocation else list(allocations.by_slot)
    candidates = [each for each in uses.allocations if each.address in slots]
    if any(each.amount.value in (None, freed) for each in candidates):
        if located.allocation and located.offset.value and len(allocations.by_slot) == 1:
            message = f"the address lies {located.offset.value} past that of the allocation {candidates[0].spot.place}"
            return DEALLOC.warning(message, "Free the address that the alloc wrote.")
        return None
    allocation = candidates[0]
    message = f"this frees {freed} columns, but the allocation {allocation.spot.place} has {allocation.amount.value}"
    if freed > allocations.total:
        return DEALLOC.error(message, "Use one count for both.")
    # An allocation may be freed in parts, and several at once.
    is_in_parts = len(uses.deallocations) > len(uses.allocations) or freed == allocations.total
    return None if is_in_parts else DEALLOC.warning(message, "Use one count for both.")
