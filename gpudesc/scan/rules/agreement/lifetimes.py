"""The rules for when tensor memory may be allocated, and how it must be freed."""

from collections.abc import Iterator, Sequence

from gpudesc.findings import RULES, Finding, explain, naming, rule
from gpudesc.geometry.tmem import DEALLOC, EXCLUSIVE, PERMIT, USUAL_COLUMNS, columns_on
from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.rules.agreement.allocations import Allocations, Located, is_complete
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.uses import Allocation, Deallocation, SiteFinding, Uses, places
from gpudesc.scan.values.affine.forms import Cause
from gpudesc.scan.values.facts import Facts

TOTAL = rule("tmem.total", "9.7.18.7.1", "The allocations that a kernel holds at one time fit tensor memory")

explain(
    TOTAL,
    why="""tcgen05.alloc does not fail when tensor memory is full: it waits until enough columns are free. If its own
        CTA holds those columns, it waits for ever.""",
    example="""
          tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 512;
          ld.shared.b32 tmem, [tmem_slot];
        - tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot+4], 32;
        - ld.shared.b32 r0, [tmem_slot+4];
        - tcgen05.dealloc.cta_group::1.sync.aligned.b32 r0, 32;
        + add.s32 r0, tmem, 480; // 32 columns that the accumulator leaves free
          tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 512;
    """,
    fix="""Make one allocation of at most 512 columns, and place the accumulators, A and the scale factors at offsets in
        it.""",
    exceptions="""sm_107 has 576 columns. Allocations are not added up if a dealloc stands between them, or if they lie
        on branches that exclude each other.""",
)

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
    """The first alloc that would wait for ever, because it does not fit beside the live allocations."""
    limit = columns_on(facts.target) if facts.target else USUAL_COLUMNS
    live: list[Allocation] = []
    events: list[Allocation | Deallocation] = [*uses.allocations, *uses.deallocations]
    for event in sorted(events, key=lambda each: each.site.number)[:_MOST_COMPARED]:
        if isinstance(event, Deallocation):
            live = []
            continue
        earlier = [each for each in live if not each.site.excludes(event.site)]
        live = [*earlier, event]
        finding = _crowding(live, limit) if earlier else None
        if finding and evidence.shows(
            event.site, RULES[finding.rule], event.site.follows(each.site for each in earlier)
        ):
            yield SiteFinding(event.site, "dst", naming(finding, places(each.site for each in live)))
            return


def _crowding(live: Sequence[Allocation], limit: int) -> Finding | None:
    where, total = places(each.site for each in live), sum(each.columns.bounds()[0] for each in live)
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
                finding = PERMIT.error(message, "Relinquish the permit after the last alloc.")
                yield SiteFinding(site, "dst", naming(finding, relinquish.place))


def _never_freed(uses: Uses, allocations: Allocations) -> list[Allocation]:
    """The allocations that no dealloc frees. None is blamed if a dealloc is not followed, or frees several at once."""
    unfreed = dict(allocations.by_slot)
    for deallocation in uses.deallocations:
        located = allocations.locate(deallocation.address)
        if not (located and located.allocation and located.offset.value is not None):
            return []
        if located.offset.value + deallocation.columns.bounds()[1] > located.allocation.columns.bounds()[0]:
            return []
        unfreed.pop(located.allocation.slot, None)
    return list(unfreed.values())


def _dealloc_finding(deallocation: Deallocation, uses: Uses, allocations: Allocations) -> Finding | None:
    address = deallocation.address
    if any(unknown.cause is Cause.RANK and factor == 1 << OFFSET_BITS for unknown, factor in address.terms):
        slot = allocations.by_slot.get(address.modulo(OFFSET_BITS))
        what = f"the slot that the alloc {slot.site.place} wrote" if slot else "shared memory"
        message = f"the address is that of {what}, not one in tensor memory"
        finding = DEALLOC.error(message, "Load the slot, and free that.")
        return naming(finding, slot.site.place) if slot else finding
    located = allocations.locate(address)
    slots = [located.allocation.slot] if located and located.allocation else list(allocations.by_slot)
    candidates = [each for each in uses.allocations if each.slot in slots]
    if not (located and candidates):
        return None
    # An allocation may be freed in parts, and several at once.
    is_in_parts = len(uses.deallocations) > len(uses.allocations) or deallocation.columns.value == allocations.total
    mismatch = _mismatch(deallocation, located, candidates, allocations, is_in_parts=is_in_parts)
    return mismatch and naming(mismatch, candidates[0].site.place)


def _mismatch(
    deallocation: Deallocation,
    located: Located,
    candidates: Sequence[Allocation],
    allocations: Allocations,
    *,
    is_in_parts: bool,
) -> Finding | None:
    """How a dealloc differs from every one of the allocations that it may free."""
    allocation, freed = candidates[0], deallocation.columns.value
    if all(each.is_exclusive != deallocation.is_exclusive for each in candidates):
        this, that = ("is", "is not") if deallocation.is_exclusive else ("is not", "is")
        message = f"this dealloc {this} exclusive, but the allocation {allocation.site.place} {that}"
        return EXCLUSIVE.error(message, "Write .exclusive on both or on neither.")
    if not freed:
        return None
    if any(each.columns.value in (None, freed) for each in candidates):
        if located.allocation and located.offset.value and len(allocations.by_slot) == 1:
            message = f"the address lies {located.offset.value} past that of the allocation {allocation.site.place}"
            return DEALLOC.warning(message, "Free the address that the alloc wrote.")
        return None
    message = f"this frees {freed} columns, but the allocation {allocation.site.place} has {allocation.columns.value}"
    if freed > allocations.total or deallocation.is_exclusive:
        return DEALLOC.error(message, "Use one count for both.")
    return None if is_in_parts else DEALLOC.warning(message, "Use one count for both.")
