"""The latest events of a cluster, from which a race or a hang is explained and drawn."""

import collections
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.pictures.runs import Moment, Timeline
from gpudesc.run.machine.threads import Threads

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta

_REMEMBERED = 400
_DRAWN = 28


class Event(NamedTuple):
    """Some threads ran an instruction. If it used an mbarrier, that is its CTA, its offset and the phase meant."""

    cta: "Cta"
    threads: Threads
    pc: int
    mbarrier: tuple["Cta", int, int] | None = None
    is_wait: bool = False


class History:
    def __init__(self) -> None:
        self.events: collections.deque[Event] = collections.deque(maxlen=_REMEMBERED)

    def last_wait(self, cta: "Cta", warp: int, mbarrier: tuple["Cta", int] | None = None) -> Event | None:
        """A warp's last wait that passed: on any mbarrier, or on the one in this CTA at this offset."""
        for event in reversed(self.events):
            is_own = event.is_wait and event.cta is cta and warp in event.threads.warps
            if is_own and event.mbarrier and mbarrier in (None, event.mbarrier[:2]):
                return event
        return None

    def hint_for_unwritten(self, cta: "Cta", warp: int, otherwise: str) -> str:
        wait = self.last_wait(cta, warp)
        if wait and wait.mbarrier and wait.mbarrier[2] < 0:
            line = cta.cluster.grid.kernel.line_of(wait.pc)
            return f"The wait on line {line} passed at once, as parity 1 does on a new mbarrier. Its first phase has parity 0."
        return f"If a copy or another warp writes there, wait for that first. Else check {otherwise}."

    def timeline(self, title: str, marked: list[tuple[Event, str]]) -> Timeline:
        """The last events, and after them the `marked` ones with their remarks. One that is among them stays in place."""
        events: list[tuple[Event, str]] = []
        for event in self.events:
            # Unrolled MMAs and copies show as their first.
            if not (
                events
                and _label(events[-1][0], with_line=False) == _label(event, with_line=False)
                and events[-1][0][:2] == event[:2]
            ):
                events.append((event, ""))
            elif any(event.pc == each.pc for each, _ in marked):
                events[-1] = event, ""
        for event, remark in marked:
            same = [
                place
                for place, (each, _) in enumerate(events)
                if each.pc == event.pc and each.cta is event.cta and each.threads.bits & event.threads.bits
            ]
            if same and remark != WAITS:
                events[same[-1]] = events[same[-1]][0], remark
            else:
                events.append((event, remark))
        shown = [pair for place, pair in enumerate(events) if pair[1] or place >= len(events) - _DRAWN]
        return Timeline(
            title,
            tuple(Moment(each.cta.rank, tuple(each.threads.warps), _label(each), remark) for each, remark in shown),
        )


WAITS = "waits for ever"


def _label(event: Event, *, with_line: bool = True) -> str:
    kernel = event.cta.cluster.grid.kernel
    label = f"{kernel.line_of(event.pc)}: " * with_line + kernel.name_at(event.pc)
    if event.mbarrier:
        cta, offset, phase = event.mbarrier
        where = f" of CTA {cta.rank}" * (cta is not event.cta)
        label += f", {cta.shared.name_of(offset)}{where}" + f", phase {phase}" * (phase >= 0)
    return label
