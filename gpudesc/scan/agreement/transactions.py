"""An mbarrier expects the bytes that the copies on it bring."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding, rule
from gpudesc.phrases import one_of
from gpudesc.scan.addresses.linear import Linear
from gpudesc.scan.addresses.placement import SharedLayout
from gpudesc.scan.addresses.places import may_meet, stages_of, variable_of
from gpudesc.scan.agreement.feeds import Feeds, Transfer
from gpudesc.scan.agreement.uses import Count, Fault, Spot, Uses
from gpudesc.scan.ir.sites import OTHER_TRANSACTIONS

BYTES = rule("mbarrier.bytes", "9.7.15.16.14", "An mbarrier expects the bytes that the copies on it bring")
OVERLAP = rule(
    "copy.overlap", "9.7.10.28", "The copies of one phase, and the stages of one copy, write different bytes"
)

_LINES_NAMED = 4
# Telling apart the branches of more copies than this would cost more than it finds.
_MOST_COMPARED = 64


class Phase(NamedTuple):
    """The expect_tx and the copies that belong together. It `is_alone` if no other phase has the same address."""

    expectations: list[Count]
    loads: list[Transfer]
    is_alone: bool

    @property
    def barrier(self) -> Linear:
        return self.expectations[0].address

    @property
    def senders(self) -> int:
        """Under cta_group 2, both CTAs' copies may complete on the first one's mbarrier, which then expects both."""
        is_joined = all(load.copy.is_for_a_pair and load.copy.is_remote for load in self.loads)
        return 2 if is_joined and not any(each.is_remote for each in self.expectations) else 1

    @property
    def is_one_block(self) -> bool:
        spots = [each.spot for each in self.expectations] + [load.copy.spot for load in self.loads]
        return len({spot.block for spot in spots}) == 1


class Phases:
    """Sorts a function's expect_tx and copies. What fits no phase is a stray, which may belong to any that it meets."""

    def __init__(self, expectations: Sequence[Count], transfers: Sequence[Transfer]) -> None:
        events: dict[Linear, list[Count | Transfer]] = {}
        for expectation in expectations:
            events.setdefault(expectation.address, []).append(expectation)
        for transfer in transfers:
            if transfer.copy.barrier:
                events.setdefault(transfer.copy.barrier, []).append(transfer)
        self.phases: list[Phase] = []
        self.stray_expectations: list[Linear] = []
        self.stray_copies: list[Linear] = []
        for barrier, found in events.items():
            self._sort(barrier, sorted(found, key=lambda event: _spot(event).number))

    def _sort(self, barrier: Linear, events: list[Count | Transfer]) -> None:
        """Either every expect_tx comes before its copies, or every one after them."""
        runs = [list(run) for _, run in itertools.groupby(events, key=type)]
        expecting = [[each for each in run if isinstance(each, Count)] for run in runs if isinstance(run[0], Count)]
        copying = [[each for each in run if isinstance(each, Transfer)] for run in runs if isinstance(run[0], Transfer)]
        if len(expecting) == 1 and copying:
            copying = [[load for run in copying for load in run]]
        if len(expecting) == len(copying):
            self.phases += [Phase(*pair, len(copying) == 1) for pair in zip(expecting, copying, strict=True)]
            return
        if expecting:
            self.stray_expectations.append(barrier)
        if copying:
            self.stray_copies.append(barrier)


def _spot(event: Count | Transfer) -> Spot:
    return event.spot if isinstance(event, Count) else event.copy.spot


def together(loads: Sequence[Transfer]) -> list[Transfer]:
    """Copies that can all run in one phase: no two to one place, and none on another's other branch."""
    by_place = list({load.copy.address: load for load in reversed(loads)}.values())[::-1]
    kept: list[Transfer] = []
    for load in by_place[:_MOST_COMPARED]:
        if not any(load.copy.spot.excludes(other.copy.spot) for other in kept):
            kept.append(load)
    return kept


def transaction_faults(phases: Phases, uses: Uses, feeds: Feeds, layout: SharedLayout) -> Iterator[Fault]:
    has_unseen_bytes = any(opcode.startswith((*OTHER_TRANSACTIONS, "cp.")) for opcode in uses.unread)
    has_unseen_expectations = any("expect" in opcode for opcode in uses.unread)
    # Another map that writes the same place may be the one that the MMAs read, so that has to fall short as well.
    short = [(phase, finding) for phase in phases.phases if (finding := _too_few(phase, feeds))]
    wrong = {id(phase) for phase, _ in short}
    explained = {
        (address, load.copy.tensor_map)
        for phase in phases.phases
        if id(phase) not in wrong
        for load in phase.loads
        for address in load.addresses
    }
    for phase, finding in short:
        is_shared = has_unseen_expectations or _meets(phase.barrier, phases.stray_expectations, layout)
        if not is_shared and not _may_be_another_use(phase, feeds, explained):
            yield Fault(phase.expectations[0].spot, "mbarrier", finding)
    for phase in phases.phases:
        excess = None if has_unseen_bytes else _too_many(phase)
        if excess and not _meets(phase.barrier, phases.stray_copies, layout):
            yield Fault(phase.expectations[0].spot, "mbarrier", excess)
        if overlap := _overlap(phase):
            yield overlap


def _meets(barrier: Linear, others: Sequence[Linear], layout: SharedLayout) -> bool:
    return len(others) > _MOST_COMPARED or any(may_meet(barrier, other, layout) for other in others)


def _may_be_another_use(phase: Phase, feeds: Feeds, explained: set[tuple[int, Linear | None]]) -> bool:
    return any(
        other.copy.tensor_map != load.copy.tensor_map and (address, other.copy.tensor_map) in explained
        for load in phase.loads
        if load.reported is None
        for address in load.addresses
        for other in feeds.writers_at(address)
    )


def _copies(loads: Sequence[Transfer]) -> str:
    lines = list(dict.fromkeys(str(load.copy.spot.line) for load in loads))
    if len(lines) > _LINES_NAMED:
        lines[_LINES_NAMED:] = [f"{len(lines) - _LINES_NAMED} more"]
    copies = "copy" if len(loads) == 1 else "copies"
    return f"the {copies} on {'line' if len(lines) == 1 else 'lines'} {one_of(lines, 'and')}"


def least_bytes(load: Transfer, feeds: Feeds) -> int:
    """What a copy surely brings. With a multicast, that is all that is read, whichever CTA sends it."""
    feed = feeds.of(load) if load.runs_once or load.copy.multicast_mask else None
    read = feed.reported if feed else 0
    if load.reported is None:
        return read if load.copy.tensor_map else 0
    return max(load.reported, read) if load.copy.multicast_mask else load.reported


def _too_few(phase: Phase, feeds: Feeds) -> Finding | None:
    expected = sum(each.amount.bounds()[1] for each in phase.expectations)
    ctas = phase.senders
    if ctas * sum(least_bytes(load, feeds) for load in phase.loads) <= expected:
        return None
    loads = together(phase.loads)
    brought = ctas * sum(least_bytes(load, feeds) for load in loads)
    if brought <= expected:
        return None
    both = " in the two CTAs" if ctas == 2 else ""
    hint = f"Expect {brought}. With less, the wait can end before the data is there."
    if any(load.reported != least_bytes(load, feeds) for load in loads):
        message = f"the mbarrier expects {expected} bytes, but the MMAs read {brought} from {_copies(loads)}{both}"
        return BYTES.warning(message, hint.replace("Expect", "Expect at least"))
    report = BYTES.error if phase.is_one_block else BYTES.warning
    return report(f"the mbarrier expects {expected} bytes, but gets {brought} from {_copies(loads)}{both}", hint)


def _too_many(phase: Phase) -> Finding | None:
    loads = phase.loads
    is_closed = phase.is_alone or phase.is_one_block
    if not is_closed or any(load.copy.multicast_mask or not load.runs_once for load in loads):
        return None
    if any(load.copy.is_remote and not load.copy.is_for_a_pair for load in loads):
        return None
    sizes = [load.reported or _room(load, loads) for load in loads]
    if not all(sizes):
        return None
    expected = max(each.amount.bounds()[0] for each in phase.expectations)
    brought = sum(filter(None, sizes)) * (2 if any(load.copy.is_for_a_pair for load in loads) else 1)
    if expected <= brought:
        return None
    if not all(load.reported for load in loads):
        message = f"the mbarrier expects {expected} bytes, but there is room for only {brought} from {_copies(loads)}"
        return BYTES.warning(message, f"Expect at most {brought}. With more, the wait never ends.")
    report = BYTES.error if phase.is_one_block else BYTES.warning
    message = f"the mbarrier expects {expected} bytes, but gets only {brought} from {_copies(loads)}"
    return report(message, f"Expect {brought}. With more, the wait never ends.")


def _room(load: Transfer, loads: Sequence[Transfer]) -> int | None:
    """The most that a copy can write before it comes to its own next stage, or to another copy of its phase."""
    address = load.copy.address
    strides = [stages.stride for stages in stages_of(address) if stages.number]
    limits = list(strides)
    for other in loads[:_MOST_COMPARED]:
        distance = other.copy.address.minus(address).value
        if distance and distance > 0:
            limits.append(distance)
        elif distance and len(strides) == 1 and distance + strides[0] > 0:
            limits.append(distance + strides[0])
    return min(limits, default=None)


def _overlap(phase: Phase) -> Fault | None:
    if not any(load.size and load.size > (_room(load, phase.loads) or load.size) for load in phase.loads):
        return None
    loads = together(phase.loads)
    for load in loads:
        room = _room(load, loads)
        if load.size and room and load.size > room:
            message = f"the copy writes {load.size} bytes, but the next copy or stage begins {room} bytes on"
            box = f"Is the box of {load.tensor_map.name} too large? " if load.tensor_map else ""
            return Fault(load.copy.spot, "dst", OVERLAP.warning(message, f"{box}Leave {load.size} bytes for each."))
    return None


def unexpected_faults(phases: Phases, uses: Uses, layout: SharedLayout) -> Iterator[Fault]:
    """In a whole kernel: the copies on an mbarrier that the kernel sets up, but on which it never expects a byte."""
    if any("expect" in opcode for opcode in uses.unread) or not uses.barriers:
        return
    expecting = list({each.address for each in uses.expectations})
    unexpected = {
        barrier
        for barrier in phases.stray_copies
        if variable_of(barrier, layout) and not _meets(barrier, expecting, layout)
    }
    for copy in uses.copies:
        if copy.barrier in unexpected:
            message = "the copy completes on an mbarrier that has no expect_tx anywhere in the kernel"
            yield Fault(copy.spot, "mbarrier", BYTES.error(message, "Arrive on it with mbarrier.arrive.expect_tx."))
