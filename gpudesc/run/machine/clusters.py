"""A cluster of CTAs, and the scheduler that runs its strands."""

import functools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.threads import Strand, Wait
from gpudesc.run.program.kernel import EXITED
from gpudesc.run.results import Stop
from gpudesc.run_rules import ADDRESS, LIMIT

if TYPE_CHECKING:
    from gpudesc.run.machine.grid import Grid

# When all else stands still, loops that poll get so many more turns, since one may be about to give up.
TURNS_OF_GRACE = 40
_POLLING = (Wait.MBARRIER, Wait.MEMORY)
_STEPS_BETWEEN_REPORTS = 20_000
# What choosing a strand counts as against the limit on steps.
_STEPS_OF_A_TURN = 5


class OutOfOrder(Exception):
    """A batch has come to where its CTAs would not act in their order."""


class Cluster:
    """Cluster `number` of a grid, or a batch: `count` CTAs of a plain kernel, from that number on.

    The scheduler always runs the strand that is furthest behind in the code, until that jumps to where others may be
    or has to wait. Asynchronous work takes effect when it is issued. So a run is deterministic.
    """

    def __init__(self, grid: "Grid", number: int, count: int = 1) -> None:
        self.grid, self.number = grid, number
        self.ctas = [Cta(self, rank, count) for rank in range(int(np.prod(grid.shape.cluster)))]
        self.watch = grid.new_watch(self)
        self.strands = [cta.first_strand() for cta in self.ctas]
        self.steps, self._most_steps = 0, grid.most_steps
        self._turns_of_grace = TURNS_OF_GRACE
        # How often a loop that polls memory has read something else than the time before.
        self.new_values = 0
        self._is_batch, self._has_shown_order = count > 1, False

    def show_order(self) -> None:
        """An atomic or a printf shows the order of CTAs. A batch keeps that order only within one instruction."""
        if self._is_batch and self._has_shown_order:
            raise OutOfOrder
        self._has_shown_order = True

    def run(self, turns_of_grace: int = TURNS_OF_GRACE) -> None:
        """Until every thread has exited, or none can go on."""
        self._turns_of_grace, next_report = turns_of_grace, self.steps
        while strand := self._next_strand() or self._after_a_stall():
            try:
                self._execute(strand)
                if self.steps > self._most_steps:
                    hint = "If this is no endless loop, raise the limit on steps or use a smaller problem."
                    raise Stop(LIMIT.error(f"the cluster is still running after {self.grid.most_steps:,} steps", hint))
            except Stop as stop:
                self.grid.reports.add_last(stop.finding, strand)
                raise
            if self.steps > next_report:
                next_report = self.steps + _STEPS_BETWEEN_REPORTS
                self.grid.show_progress()

    def _execute(self, strand: Strand) -> None:
        steps, junctions = self.grid.kernel.steps, self.grid.kernel.junctions
        pc = strand.pc
        strand.is_woken = False
        self.steps += _STEPS_OF_A_TURN
        try:
            while True:
                start = pc
                while (outcome := steps[pc](strand)) is None:
                    pc += 1
                self.steps += pc - start + 1
                if isinstance(outcome, Wait):
                    break
                pc = outcome
                if pc in junctions or pc == EXITED or strand.wait:
                    break
        finally:
            strand.pc = pc
        if pc == EXITED:
            self._exit(strand)
        elif strand.wait is Wait.OTHER_THREADS and self._merge_into(strand):
            strand.wait = None

    def _next_strand(self) -> Strand | None:
        ready = [strand for strand in self.strands if not strand.wait]
        if not ready:
            return None
        strand = min(ready, key=self._priority) if len(ready) > 1 else ready[0]
        if len(self.strands) > len(self.ctas) or len(self.ctas) > 1:
            self._merge_into(strand)
        return strand

    def _priority(self, strand: Strand) -> tuple[int, ...]:
        """One that was just woken goes first, so that it misses no phase. Threads stay behind others of their warp."""
        is_ahead = any(
            other.threads.bits & strand.threads.group_mates(WARP_SIZE)
            for other in self.strands
            if other.wait in _POLLING and other.cta is strand.cta
        )
        return not strand.is_woken, is_ahead, *strand.calls, strand.pc

    def _merge_into(self, strand: Strand) -> bool:
        """Take in the strands of its CTA that stand before the same instruction. Says whether there were any."""
        others = [
            other
            for other in self.strands
            if other.pc == strand.pc and other is not strand and other.cta is strand.cta
            if other.calls == strand.calls and other.wait in (None, Wait.OTHER_THREADS)
        ]
        for other in others:
            own, theirs, flags = strand.registers, other.registers, other.threads.flags
            for slot in self.grid.kernel.live_slots(strand.calls, strand.pc):
                mine, value = own[slot], theirs[slot]
                if mine is not value and (mine.ndim or value.ndim or mine != value):
                    own[slot] = np.where(flags, value, mine)
            strand.threads = strand.threads.joined(other.threads)
            self.strands.remove(other)
        return bool(others)

    def _exit(self, strand: Strand) -> None:
        self.strands.remove(strand)
        cta = strand.cta
        cta.alive &= ~strand.threads.bits
        if self.watch:
            self.watch.sync.exit(strand)
        self.wake(Wait.OTHER_THREADS, Wait.REGISTERS)
        for barrier in cta.barriers.values():
            barrier.settle()
        self.settle_barrier()
        self._turns_of_grace = TURNS_OF_GRACE

    def release(self) -> None:
        """Free the memories of a cluster that has ended. Cycles would keep them until a full garbage collection."""
        for part in filter(None, [*self.ctas, self.watch, self.watch and self.watch.ordering]):
            vars(part).clear()

    def ctas_in(self, mask: int) -> list[Cta]:
        """Those that a multicast reaches."""
        if mask >> len(self.ctas):
            message = f"the mask {mask:#b} names CTA {mask.bit_length() - 1}, but the cluster has {len(self.ctas)}"
            raise Stop(ADDRESS.error(message, "Launch a larger cluster, or correct the mask."))
        return [cta for cta in self.ctas if mask >> cta.rank & 1]

    def take_over_another(self) -> int | None:
        """For launch control: the number of a cluster whose work this one is to do, with that one's steps."""
        number = self.grid.cancel_next_cluster()
        self._most_steps += self.grid.most_steps * (number is not None)
        return number

    @property
    def polls_memory(self) -> bool:
        return any(strand.wait is Wait.MEMORY for strand in self.strands)

    @property
    def is_busy(self) -> bool:
        """Whether a loop that polls memory does other work too, so that it may well end by itself."""
        return any(strand.wait is Wait.MEMORY and strand.subject for strand in self.strands)

    def settle_barrier(self) -> None:
        """The cluster's barrier completes once every thread that is alive has arrived."""
        if all(not cta.alive & ~cta.cluster_arrived for cta in self.ctas):
            for cta in self.ctas:
                cta.cluster_passed, cta.cluster_arrived = cta.cluster_passed | cta.cluster_arrived, 0
            if self.watch:
                self.watch.sync.complete_cluster_barrier(self)
            self.wake(Wait.CLUSTER_BARRIER)

    def wake(self, *waits: Wait) -> None:
        self._wake(strand for strand in self.strands if strand.wait in waits)

    def wake_pollers_of(self, cta: Cta, offset: int) -> None:
        """An mbarrier has changed. A loop may poll several in turn, so a strand wakes for any that it has tried."""
        self._turns_of_grace = TURNS_OF_GRACE
        if pollers := functools.reduce(operator.or_, cta.failed_waits.pop(offset, {}).values(), 0):
            self._wake(
                each
                for each in self.strands
                if each.wait in _POLLING and each.cta is cta and each.threads.bits & pollers
            )

    def _wake(self, strands: Iterable[Strand]) -> None:
        for strand in strands:
            strand.wait, strand.is_woken = None, True

    def _after_a_stall(self) -> Strand | None:
        pollers = [strand for strand in self.strands if strand.wait in _POLLING]
        if not (pollers and self._turns_of_grace):
            return None
        self._turns_of_grace -= 1
        for strand in pollers:
            strand.wait = None
            strand.cta.failed_waits.clear()
        return self._next_strand()
