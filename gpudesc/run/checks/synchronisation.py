"""How barriers, mbarriers, commits, waits and fences pass clocks on, and the checks on an mbarrier's own bytes."""

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.checks.clocks import (
    AGENT_MASK,
    NEXT_EPOCH,
    NOTHING,
    PC_SHIFT,
    Agent,
    Party,
    Work,
    joined,
    pc_of,
)
from gpudesc.run.checks.late_waits import LateWaits
from gpudesc.run.checks.ordering import Ordering
from gpudesc.run.checks.timeline import Event
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.mbarriers import MBARRIER_BYTES, Mbarrier
from gpudesc.run.machine.threads import Strand, Threads
from gpudesc.run.values import Array
from gpudesc.run_rules import HANG, IN_FLIGHT, MBARRIER


class Synchronisation:
    """Passes vector clocks through the barriers, mbarriers and queues of one cluster.

    Any arrival counts as a release and any wait as an acquire, whatever scope and ordering it names.
    """

    def __init__(self, ordering: Ordering) -> None:
        self.ordering, self.clocks, self.reports = ordering, ordering.clocks, ordering.reports
        self._log = ordering.history.events.append
        # What the arrivals at each barrier have brought so far. The key None stands for all flags in memory.
        self._gathered: dict[object, Array] = {}
        # By mbarrier: the stamp of its init, and the threads of each CTA that are known to come after that.
        self._inits: dict[Mbarrier, tuple[int, dict[int, int]]] = {}
        self._late_waits = LateWaits()
        self._cluster_clock: Array | None = None
        self._last_stores: dict[Agent, int] = {}
        # By CTA: the threads with a tcgen05.ld under way.
        self.loading = [0] * len(ordering.shadows)

    # Barriers and flags

    def arrive(self, key: object, strand: Strand, pc: int, threads: Threads | None = None) -> None:
        threads = threads or strand.threads
        self._gathered[key] = joined(self._gathered.get(key), self.clocks.release(strand.cta, threads))
        if key is not None:
            self._log(Event(strand.cta, threads, pc))

    def exit(self, strand: Strand) -> None:
        """A barrier for all threads of a CTA or a cluster also waits for those that exit instead of arriving."""
        clock = self.clocks.release(strand.cta, strand.threads)
        for key in (strand.cta, strand.cta.cluster):
            self._gathered[key] = joined(self._gathered.get(key), clock)

    def pass_barrier(self, key: object, cta: Cta, threads: Threads) -> None:
        if threads.count:
            self.clocks.acquire(cta, threads, self._gathered.get(key))

    def complete_cluster_barrier(self, key: object) -> None:
        self._cluster_clock = self._gathered.get(key)

    def pass_cluster_barrier(self, strand: Strand) -> None:
        self.clocks.acquire(strand.cta, strand.threads, self._cluster_clock)

    def fence(self, strand: Strand) -> None:
        self.clocks.fence(strand.cta, strand.threads)

    # Queues

    def issue(self, work: Work, strand: Strand, threads: Threads, pc: int) -> Party:
        party = self.clocks.issue(work, strand, threads, pc)
        self._log(Event(strand.cta, threads, pc, stamps=party.stamps))
        if work is Work.TMEM_LOADS:
            self.loading[strand.cta.rank] |= threads.bits
        elif work is Work.BULK_GROUP:
            self._last_stores[self.clocks.agent_of(int(party.stamps[0]))] = pc
        return party

    def commit(self, work: Work, strand: Strand) -> None:
        self.clocks.commit(work, strand.cta, strand.threads)

    def wait(self, work: Work, strand: Strand, pc: int | None, pending: int | None) -> None:
        """Until at most `pending` groups are unfinished. With None, also for what is not committed."""
        if pc is not None:
            self._log(Event(strand.cta, strand.threads, pc))
        if work is Work.TMEM_LOADS:
            self.loading[strand.cta.rank] &= ~strand.threads.bits
        if pending is None:
            self.commit(work, strand)
        self.clocks.wait(work, strand.cta, strand.threads, pending or 0)

    def check_end(self) -> None:
        """A race or a missing wait makes waits late too, and says more."""
        for pc, finding in () if self.reports.has_error else self._late_waits.firsts.values():
            if self.reports.is_first(HANG.name, finding.severity):
                self.reports.add_at(finding, pc)
        self._check_last_stores()

    def _check_last_stores(self) -> None:
        """Libraries that wait for their stores leave the last ones in flight on purpose, so there it is a note."""
        for queue, pc in self._last_stores.items():
            is_in_flight = self.clocks.known[:, queue.column].max() < queue.epoch
            if is_in_flight and self.reports.is_first(IN_FLIGHT.name, queue.work):
                is_meant = "cp.async.bulk.commit_group" in self.ordering.kernel.opcodes and self._may_wait_after(pc)
                report = IN_FLIGHT.note if is_meant else IN_FLIGHT.warning
                message = f"{queue.cta.name_of()} exits while this copy may still be reading its shared memory"
                steps = "cp.async.bulk.commit_group and " if queue.committed < queue.epoch else ""
                hint = f"Let the thread that issued it run {steps}cp.async.bulk.wait_group.read 0 before it exits."
                self.reports.add_at(report(message, hint), pc, f"warp {queue.owner}")

    def _may_wait_after(self, store_pc: int) -> bool:
        """Whether a wait for bulk copies lies after a store, in a loop with it, or in another function."""
        kernel = self.ordering.kernel
        function, block, _ = kernel.code[store_pc]
        waits = (pc for pc in range(len(kernel.code)) if kernel.opcode_at(pc).startswith("cp.async.bulk.wait"))
        return any(
            pc > store_pc
            or kernel.code[pc].function is not function
            or not set(function.loops[block]).isdisjoint(function.loops[kernel.code[pc].block])
            for pc in waits
        )

    # Mbarriers

    def _agent(self, barrier: Mbarrier) -> Agent:
        return self.clocks.agent(Work.MBARRIER_COPIES, barrier.cta, barrier.offset)

    def initialise(self, barrier: Mbarrier, strand: Strand, threads: Threads) -> None:
        party = self.clocks.warps_party(strand, threads, barrier.init_pc)
        stamp, shadow = int(party.stamps[0]), self.ordering.shadow(barrier.cta, MBARRIER_BYTES)
        shadow.writers.refine(MBARRIER_BYTES)
        shadow.writers.put(MBARRIER_BYTES, np.array(barrier.offset // MBARRIER_BYTES), stamp)
        self._inits[barrier] = stamp, {strand.cta.rank: threads.bits}

    def use(self, barrier: Mbarrier, strand: Strand, threads: Threads, pc: int) -> None:
        """Any use must come after the init, and nothing else may have been written there."""
        (stamp, aware), kernel = self._inits[barrier], self.ordering.kernel
        writers = self.ordering.shadow(barrier.cta, MBARRIER_BYTES).writers
        first = barrier.offset // writers.grain
        for writer in writers.numbers[first : first + MBARRIER_BYTES // writers.grain].tolist():
            if writer != stamp and self.reports.is_first(MBARRIER.name, "overwritten"):
                user = "it completes on" if pc_of(writer) == pc else f"line {kernel.line_name(pc)} still uses"
                message = f"{kernel.name_at(pc_of(writer))} overwrites {barrier.name}, which {user}"
                hint = "Move the mbarriers past the end of the tiles."
                self.reports.add_at(MBARRIER.error(message, hint), pc_of(writer), barrier.cta.name_of())
        if threads.bits & ~aware.get(strand.cta.rank, 0):
            aware[strand.cta.rank] = aware.get(strand.cta.rank, 0) | threads.bits
            is_late = self.clocks.of(strand.cta, threads)[:, stamp & AGENT_MASK] < stamp
            if is_late.any() and self.reports.is_first(MBARRIER.name, "early"):
                is_remote = self.clocks.agent_of(stamp).cta is not strand.cta
                where = f"line {kernel.line_name(barrier.init_pc)}{barrier.cta.named_for(strand.cta)}"
                message = f"this may use {barrier.name} before {where} has initialised it"
                hint = f"Put a {'barrier.cluster' if is_remote else 'bar.sync'} between the init and the first use."
                thread = threads.by_group(WARP_SIZE)[int(is_late.argmax())].first
                self.reports.add(MBARRIER.error(message, hint), strand, pc, thread)

    def signal(
        self,
        barrier: Mbarrier,
        strand: Strand,
        threads: Threads,
        pc: int,
        after: Work | None = None,
        stamps: Array | None = None,
    ) -> None:
        """An arrival, which may come only `after` the work in a queue. A copy gives its `stamps`."""
        self.use(barrier, strand, threads, pc)
        self._log(Event(strand.cta, threads, pc, (barrier.cta, barrier.offset, barrier.phase), stamps=stamps))
        cta = strand.cta
        clock = self.clocks.release_after(after, cta, threads) if after else self.clocks.release(cta, threads)
        key = barrier.cta, barrier.offset
        self._gathered[key] = joined(self._gathered.get(key), clock)

    def copy_party(self, barrier: Mbarrier, strand: Strand, threads: Threads, pc: int) -> Party:
        """For a copy whose bytes count in the mbarrier's present phase."""
        agent = self._agent(barrier)
        clocks = self.clocks.of(strand.cta, threads).copy()
        stamp = agent.epoch + NEXT_EPOCH | pc << PC_SHIFT | agent.column
        return Party(strand, threads, pc, clocks, np.full(len(clocks), stamp))

    def complete_phase(self, barrier: Mbarrier) -> None:
        agent = self._agent(barrier)
        agent.epoch += NEXT_EPOCH
        own = np.full(self.clocks.known.shape[1], NOTHING)
        own[agent.column] += agent.epoch
        agent.clock = joined(self._gathered.get((barrier.cta, barrier.offset)), own)
        self._late_waits.complete_phase(barrier, agent.clock)

    def pass_mbarrier(self, barrier: Mbarrier, strand: Strand, pc: int) -> None:
        self.use(barrier, strand, strand.threads, pc)
        self._log(Event(strand.cta, strand.threads, pc, (barrier.cta, barrier.offset, barrier.phase - 1), is_wait=True))
        self._late_waits.note_wait(barrier, self.clocks.warps_party(strand, strand.threads, pc))
        if barrier.phase:
            self.clocks.acquire(strand.cta, strand.threads, self._agent(barrier).clock)
