"""The life of an allocation of tensor memory: when it may be made, and how it must be freed."""

from collections.abc import Iterator, Sequence

from gpudesc.findings import RULES, Finding, rule
from gpudesc.geometry.tmem import USUAL_COLUMNS, columns_on
from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.rules.agreement.allocations import Allocations, is_complete
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.uses import Count, SiteFinding, Uses, places
from gpudesc.scan.values.affine.forms import Cause
from gpudesc.scan.values.facts import Facts

TOTAL = rule("tmem.total", "9.7.18.7.1", "The allocations that a kernel holds at one time fit tensor memory")
EXCLUSIVE = rule("tmem.exclusive", "9.7.18.7.1", "An exclusive allocation is the only live one, and is freed as such")
PERMIT = rule("tmem.permit", "9.7.18.7.1", "No tcgen05.alloc follows tcgen05.relinquish_alloc_permit")
DEALLOC = rule("tmem.dealloc", "9.7.18.7.1", "A kernel frees each allocation, by its address and its size")

_MOST_COMPARED = 32


def lifetime_faults(uses: Uses, allocations: Allocations, facts: Facts, evidence: Evidence) -> Iterator[SiteFinding]:
    yield from _crowding_faults(uses, facts, evidence)
    yield from _permit_faults(uses, facts)
    for deallocation in uses.deallocations:
        if finding := _dealloc_finding(deallocation, uses, allocations):
            yield SiteFinding(deallocation.site, "address", finding)
    if is_complete(uses, facts):
        finding = DEALLOC.warning("the kernel never frees this allocation", "Add a tcgen05.dealloc before it exits.")
        yield from (SiteFinding(each.site, "dst", finding) for each in _never_freed(uses, allocations))


def _crowding_faults(uses: Uses, facts: Facts, evidence: Evidence) -> Iterator[SiteFinding]:
    """The first alloc that cannot succeed beside the allocations that are live, which it would wait for."""
    limit = columns_on(facts.target) if facts.target else USUAL_COLUMNS
    live: list[Count] = []
    events = sorted([*uses.allocations, *uses.deallocations], key=lambda each: each.site.number)
    for event in events[:_MOST_COMPARED]:
        if event.site.family == "tcgen05.dealloc":
            live = []
            continue
        earlier = [each for each in live if each.address != event.address and not each.site.excludes(event.site)]
        live = [*earlier, event]
        finding = _crowding(live, limit) if earlier else None
        if finding and evidence.shows(
            event.site, RULES[finding.rule], event.site.follows(each.site for each in earlier)
        ):
            yield SiteFinding(event.site, "dst", finding)
            return


def _crowding(live: Sequence[Count], limit: int) -> Finding | None:
    where, total = places(each.site for each in live), sum(each.amount.bounds()[0] for each in live)
    hint = "The last one waits for ever. Make one allocation, and place the operands in it."
    if any(each.is_exclusive for each in live):
        return EXCLUSIVE.error(f"the allocations {where} are live together, but an exclusive one allows no other", hint)
    if total > limit:
        return TOTAL.error(f"the allocations {where} take {total} columns, but tensor memory has {limit}", hint)
    return None


def _permit_faults(uses: Uses, facts: Facts) -> Iterator[SiteFinding]:
    control = facts.function.control_flow() if uses.relinquishes else None
    for relinquish in uses.relinquishes[:_MOST_COMPARED]:
        later_blocks = control.cfg.reachable_from(relinquish.block) if control else set()
        for allocation in uses.allocations[:_MOST_COMPARED]:
            site = allocation.site
            may_follow = site.block in later_blocks or (
                site.block == relinquish.block and site.number > relinquish.number
            )
            if may_follow and facts.witnesses.confirm(site, site.follows([relinquish])):
                message = f"this alloc runs after the kernel has given up its permit {relinquish.place}"
                yield SiteFinding(site, "dst", PERMIT.error(message, "Relinquish the permit after the last alloc."))


def _never_freed(uses: Uses, allocations: Allocations) -> list[Count]:
    """An allocation that no dealloc names. One dealloc may also free several that lie side by side."""
    unfreed = dict(allocations.by_slot)
    for deallocation in uses.deallocations:
        located = allocations.locate(deallocation.address)
        if not (located and located.allocation and located.offset.value is not None):
            return []
        if located.offset.value + deallocation.amount.bounds()[1] > located.allocation.amount.bounds()[0]:
            return []
        unfreed.pop(located.allocation.address, None)
    return list(unfreed.values())


def _dealloc_finding(deallocation: Count, uses: Uses, allocations: Allocations) -> Finding | None:
    address, freed = deallocation.address, deallocation.amount.value
    if any(unknown.cause is Cause.RANK and factor == 1 << OFFSET_BITS for unknown, factor in address.terms):
        slot = allocations.by_slot.get(address.modulo(OFFSET_BITS))
        what = f"the slot that the alloc {slot.site.place} wrote" if slot else "shared memory"
        return DEALLOC.error(
            f"the address is that of {what}, not one in tensor memory", "Load the slot, and free that."
        )
    located = allocations.locate(address)
    slots = [located.allocation.address] if located and located.allocation else list(allocations.by_slot)
    candidates = [each for each in uses.allocations if each.address in slots]
    if not (located and candidates):
        return None
    allocation = candidates[0]
    if all(each.is_exclusive != deallocation.is_exclusive for each in candidates):
        this, that = ("is", "is not") if deallocation.is_exclusive else ("is not", "is")
        message = f"this dealloc {this} exclusive, but the allocation {allocation.site.place} {that}"
        return EXCLUSIVE.error(message, "Write .exclusive on both or on neither.")
    if not freed:
        return None
    if any(each.amount.value in (None, freed) for each in candidates):
        if located.allocation and located.offset.value and len(allocations.by_slot) == 1:
            message = f"the address lies {located.offset.value} past that of the allocation {allocation.site.place}"
            return DEALLOC.warning(message, "Free the address that the alloc wrote.")
        return None
    message = f"this frees {freed} columns, but the allocation {allocation.site.place} has {allocation.amount.value}"
    if freed > allocations.total or deallocation.is_exclusive:
        return DEALLOC.error(message, "Use one count for both.")
    # An allocation may be freed in parts, and several at once.
    is_in_parts = len(uses.deallocations) > len(uses.allocations) or freed == allocations.total
    return None if is_in_parts else DEALLOC.warning(message, "Use one count for both.")
