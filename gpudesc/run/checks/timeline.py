"""The latest events of a cluster, from which a race or a hang is explained and drawn."""

import collections
import itertools
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.geometry.fragments import WARP_SIZE, WARPGROUP_SIZE
from gpudesc.pictures.runs import Moment, Timeline
from gpudesc.run.checks.clocks import PC_MASK, Party, pc_of
from gpudesc.run.machine.threads import Threads
from gpudesc.run.values import Array

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta

_REMEMBERED = 400
_DRAWN = 28
_WARPS_IN_GROUP = WARPGROUP_SIZE // WARP_SIZE


class Event(NamedTuple):
    """Some threads ran an instruction. If it used an mbarrier, that is its CTA, its offset and the phase meant."""

    cta: "Cta"
    threads: Threads
    pc: int
    mbarrier: tuple["Cta", int, int] | None = None
    is_wait: bool = False
    # Those of its accesses to memory, if it makes any. `is_access` marks an ordinary load or store.
    stamps: Array | None = None
    is_access: bool = False


class History:
    """The latest events of one cluster."""

    def __init__(self) -> None:
        self.events: collections.deque[Event] = collections.deque(maxlen=_REMEMBERED)

    def last_wait(self, cta: "Cta", warp: int, mbarrier: tuple["Cta", int] | None = None) -> Event | None:
        """A warp's last wait that passed: on any mbarrier, or on the one in this CTA at this offset."""
        for event in reversed(self.events):
            is_own = event.is_wait and event.cta is cta and warp in event.threads.warps
            if is_own and event.mbarrier and mbarrier in (None, event.mbarrier[:2]):
                return event
        return None

    def has_left_behind(self, cta: "Cta", warp: int, pc: int) -> bool:
        """Whether others of a warp's warpgroup have gone past `pc` since that warp's last event."""
        for event in reversed(self.events):
            if event.cta is cta:
                if warp in event.threads.warps:
                    break
                if event.pc > pc and warp // _WARPS_IN_GROUP in (
                    each // _WARPS_IN_GROUP for each in event.threads.warps
                ):
                    return True
        return False

    def hint_for_unwritten(self, cta: "Cta", warp: int, otherwise: str) -> str:
        wait = self.last_wait(cta, warp)
        if wait and wait.mbarrier and wait.mbarrier[2] < 0:
            line = cta.cluster.grid.kernel.line_name(wait.pc)
            passed = f"The wait on line {line} passed at once, as parity 1 does on a new mbarrier."
            return f"{passed} Each mbarrier's first phase has parity 0."
        return f"If a copy or another warp writes there, wait for that first. Else check {otherwise}."

    def note_access(self, party: Party) -> None:
        """Of a run of loads and stores by the same threads, only the first is kept."""
        last = self.events[-1] if self.events else None
        if not (last and last.is_access and last.threads is party.threads and last.cta is party.strand.cta):
            self.events.append(Event(party.strand.cta, party.threads, party.pc, stamps=party.stamps, is_access=True))

    def race(self, title: str, earlier: tuple[int, str], later: tuple[Event, str]) -> Timeline:
        """The earlier access is given by its stamp, with what it does. The later one is the last event."""
        stamp, remark = earlier
        events = [(event, "") for event in self.events]
        if events and events[-1][0].stamps is later[0].stamps:
            events.pop()
        for place in reversed(range(len(events))):
            event = events[place][0]
            ignored = PC_MASK if event.is_access else 0
            if event.stamps is not None and (event.stamps & ~ignored == stamp & ~ignored).any():
                events[place] = event._replace(pc=pc_of(stamp)), remark
                break
        return _timeline(title, [*events, later])

    def hang(self, waits: list[Event]) -> Timeline:
        return _timeline(
            "A hang", [*((event, "") for event in self.events), *((each, "waits for ever") for each in waits)]
        )


def _timeline(title: str, events: list[tuple[Event, str]]) -> Timeline:
    """Neighbours are drawn as one if several warps run one instruction, or the same warps an unrolled one."""
    named: list[tuple[str, Moment]] = []
    for event, remark in events:
        name, line = _name(event), event.cta.cluster.grid.kernel.line_name(event.pc)
        moment = Moment(event.cta.rank, tuple(event.threads.warps), f"{line}: {name}", remark)
        if named and named[-1][1]._replace(warps=moment.warps) == moment:
            named[-1] = name, moment._replace(warps=tuple(sorted({*named[-1][1].warps, *moment.warps})))
        elif remark or not event.is_access:
            named.append((name, moment))
    moments = [
        moment
        for _, alike in itertools.groupby(named, lambda pair: (pair[0], pair[1].rank, pair[1].warps))
        for place, (_, moment) in enumerate(alike)
        if moment.remark or place == 0
    ]
    first_drawn = len(moments) - _DRAWN
    return Timeline(title, tuple(each for place, each in enumerate(moments) if each.remark or place >= first_drawn))


def _name(event: Event) -> str:
    name = event.cta.cluster.grid.kernel.name_at(event.pc)
    if not event.mbarrier:
        return name
    cta, offset, phase = event.mbarrier
    where = "" if cta is event.cta else f" of CTA {cta.rank}"
    return f"{name} on {cta.shared.name_of(offset)}{where}, {f'phase {phase}' if phase >= 0 else 'passing at once'}"
