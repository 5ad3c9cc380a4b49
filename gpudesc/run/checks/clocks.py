"""Vector clocks, which say what each warp of a cluster is sure to come after, in any schedule.

An *agent* is a warp, a queue of a warp's asynchronous work, or the copies that complete on one mbarrier. Each counts
its own *epochs*. A *clock* has two entries for each agent: the last epoch that is known to be over, and the last that a
proxy fence has followed. Barriers and waits pass clocks on. A *stamp* packs the epoch, pc and agent of one access, and
the clocks hold epochs in the same bits, so an access is known if its stamp is at most the clock's entry.
"""

import collections
import enum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.machine.threads import Strand, Threads
from gpudesc.run.values import Array, Value

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta

PC_SHIFT, EPOCH_SHIFT = 16, 38
AGENT_MASK = (1 << PC_SHIFT) - 1
# A clock's entry for an agent of which nothing is known. It has all bits below the epoch set.
NOTHING = (1 << EPOCH_SHIFT) - 1
PC_MASK = NOTHING & ~AGENT_MASK
NEXT_EPOCH = 1 << EPOCH_SHIFT
_SPARE_AGENTS = 24
_REMEMBERED = 256


class Work(enum.IntEnum):
    """What kind of agent it is."""

    WARP = enum.auto()
    MBARRIER_COPIES = enum.auto()
    THREAD_COPIES = enum.auto()
    BULK_GROUP = enum.auto()
    WGMMA = enum.auto()
    TCGEN05 = enum.auto()
    TMEM_LOADS = enum.auto()
    TMEM_STORES = enum.auto()


_GENERIC_PROXY = (Work.WARP, Work.THREAD_COPIES)
# A warp's own loads and stores of tensor memory are taken to stay in order.
_SIBLINGS = {Work.TMEM_LOADS: Work.TMEM_STORES, Work.TMEM_STORES: Work.TMEM_LOADS}


def pc_of(stamp: int) -> int:
    return (stamp & NOTHING) >> PC_SHIFT


class Agent:
    """What makes accesses in an order of its own: a warp, or a queue of asynchronous work.

    `column` is its first entry in a clock. `owner` is its warp, or the offset of its mbarrier.
    """

    def __init__(self, column: int, work: Work, cta: "Cta", owner: int) -> None:
        self.column, self.work, self.cta, self.owner = column, work, cta, owner
        self.epoch = self.committed = 0
        # What its completion lets a waiter know, beside its own epoch.
        self.clock: Array | None = None
        # Of a queue: the epoch and clock at each commit that no wait has covered, and the warp's epoch at each issue.
        self.groups: collections.deque[tuple[int, Array | None]] = collections.deque(maxlen=_REMEMBERED)
        self.issues: collections.deque[int] = collections.deque(maxlen=_REMEMBERED)


class Party(NamedTuple):
    """Who makes some accesses: one agent for each warp among `threads`, with what each knows and its stamp."""

    strand: Strand
    threads: Threads
    pc: int
    clocks: Array
    stamps: Array

    def rows(self, accesses: int) -> Value:
        """For each access, the row of `clocks` and `stamps`. Each thread makes one, or each warp equally many."""
        if len(self.stamps) == 1:
            return 0
        if accesses == self.threads.count:
            return self.threads.warp_ranks
        return np.repeat(np.arange(len(self.stamps)), accesses // len(self.stamps))

    def is_known_to(self, clock: Array) -> bool:
        """Whether a clock comes after the access of any of the warps."""
        return bool((clock.take(self.stamps & AGENT_MASK) >= self.stamps).any())

    def row_of(self, access: int, accesses: int) -> int:
        return int(np.broadcast_to(self.rows(accesses), accesses)[access])


def joined(first: Array | None, second: Array) -> Array:
    """What is known by either. A clock from before further agents were added is shorter."""
    if first is None:
        return second
    if len(first) == len(second):
        return np.maximum(first, second)
    shorter, longer = sorted((first, second), key=len)
    return np.concatenate([np.maximum(shorter, longer[: len(shorter)]), longer[len(shorter) :]])


class Clocks:
    """The vector clocks of one cluster.

    `known` has the clock of each warp of the cluster. The warps are also the first agents.
    """

    def __init__(self, ctas: list["Cta"]) -> None:
        self.warps_in_cta = ctas[0].width // WARP_SIZE
        self.known: Array = np.empty((len(ctas) * self.warps_in_cta, 0), np.int64)
        self.agents: list[Agent] = []
        # By an agent's column: the entry of a clock that says whether an MMA or a bulk copy may read its writes.
        self.fenced_entries: Array = np.empty(0, np.intp)
        self._by_owner: dict[tuple[Work, int, int], Agent] = {}
        self._queues: dict[tuple[Work, int, int], list[Agent]] = {}
        self._rows: dict[tuple[int, int], tuple[Value, Array]] = {}
        # The last work in each queue, for as long as no clock has changed. More work can share its epoch.
        self._open_issues: dict[tuple[Work, int, int], Party] = {}
        for cta in ctas:
            for warp in range(self.warps_in_cta):
                self.agent(Work.WARP, cta, warp)
        self.known[np.arange(len(self.known)), 2 * np.arange(len(self.known))] += NEXT_EPOCH

    def agent(self, work: Work, cta: "Cta", owner: int) -> Agent:
        key = work, cta.rank, owner
        if key not in self._by_owner:
            self._by_owner[key] = Agent(2 * len(self.agents), work, cta, owner)
            self.agents.append(self._by_owner[key])
            self._open_issues.clear()
            if 2 * len(self.agents) > self.known.shape[1]:
                spare = np.full((len(self.known), self.known.shape[1] + 2 * _SPARE_AGENTS), NOTHING)
                self.known = np.hstack([self.known, spare])
            column = self._by_owner[key].column
            self.fenced_entries = np.append(self.fenced_entries, [column + (work in _GENERIC_PROXY)] * 2)
        return self._by_owner[key]

    def agent_of(self, stamp: int) -> Agent:
        return self.agents[(stamp & AGENT_MASK) // 2]

    def _rows_of(self, cta: "Cta", threads: Threads) -> tuple[Value, Array]:
        """Some warps' rows of `known`: as a slice if they lie together, and as numbers."""
        key = cta.rank, threads.bits
        if key not in self._rows:
            rows = np.array(threads.warps) + cta.rank * self.warps_in_cta
            lie_together = rows[-1] - rows[0] == len(rows) - 1
            self._rows[key] = slice(rows[0], rows[-1] + 1) if lie_together else rows, rows
        return self._rows[key]

    def of(self, cta: "Cta", threads: Threads) -> Array:
        return self.known[self._rows_of(cta, threads)[0]]

    def release(self, cta: "Cta", threads: Threads) -> Array:
        """What some warps know together. What they do from now on is in a new epoch."""
        self._open_issues.clear()
        return self._release(cta, threads)

    def _release(self, cta: "Cta", threads: Threads) -> Array:
        where, rows = self._rows_of(cta, threads)
        if len(rows) == 1:
            row = where.start
            clock = self.known[row].copy()
            self.known[row, 2 * row] += NEXT_EPOCH
        else:
            clock = self.known[where].max(axis=0)
            self.known[rows, 2 * rows] += NEXT_EPOCH
        return clock

    def acquire(self, cta: "Cta", threads: Threads, clock: Array | None) -> None:
        self._open_issues.clear()
        if clock is not None:
            where = self._rows_of(cta, threads)[0], slice(len(clock))
            self.known[where] = np.maximum(self.known[where], clock)

    def fence(self, cta: "Cta", threads: Threads) -> None:
        """fence.proxy.async covers every write that a warp knows of, whoever made it."""
        self._open_issues.clear()
        where, rows = self._rows_of(cta, threads)
        self.known[where, 1::2] = self.known[where, ::2]
        self.known[rows, 2 * rows] += NEXT_EPOCH

    def warps_party(self, strand: Strand, threads: Threads, pc: int) -> Party:
        """For ordinary accesses."""
        self._open_issues.clear()
        where, rows = self._rows_of(strand.cta, threads)
        columns = 2 * rows
        stamps = self.known[rows, columns] + (columns + ((pc << PC_SHIFT) - NOTHING))
        return Party(strand, threads, pc, self.known[where], stamps)

    def queues(self, work: Work, cta: "Cta", threads: Threads) -> list[Agent]:
        """A warpgroup has one queue of wgmmas, which its first warp owns."""
        key = work, cta.rank, threads.bits
        if key not in self._queues:
            owners = [warp - warp % 4 for warp in threads.warps] if work is Work.WGMMA else threads.warps
            self._queues[key] = [self.agent(work, cta, owner) for owner in owners]
        return self._queues[key]

    def issue(self, work: Work, strand: Strand, threads: Threads, pc: int) -> Party:
        """For work that each warp puts in its queue. Such work comes after all that is in the queue already."""
        cta, key = strand.cta, (work, strand.cta.rank, threads.bits)
        if last := self._open_issues.get(key):
            return Party(strand, threads, pc, last.clocks, last.stamps + (pc - last.pc << PC_SHIFT))
        if work is not Work.WGMMA:
            self._open_issues.clear()
        queues = self.queues(work, cta, threads)[: 1 if work is Work.WGMMA else None]
        siblings = self.queues(_SIBLINGS[work], cta, threads) if work in _SIBLINGS else []
        clocks, stamps = self.of(cta, threads).copy(), []
        for place, sibling in enumerate(siblings):
            clocks[place, sibling.column] = sibling.epoch + NOTHING
        for place, queue in enumerate(queues):
            queue.epoch += NEXT_EPOCH
            queue.issues.append(clocks[place, 2 * (cta.rank * self.warps_in_cta + queue.owner)])
            clocks[slice(None) if work is Work.WGMMA else place, queue.column] = queue.epoch + NOTHING
            stamps.append(queue.epoch | pc << PC_SHIFT | queue.column)
        if work is Work.WGMMA:
            # A wgmma ends only after all four warps have issued it.
            queues[0].clock = self._release(cta, threads)
        party = Party(strand, threads, pc, clocks, np.array(stamps))
        if work in (Work.THREAD_COPIES, Work.WGMMA):
            self._open_issues[key] = party
        return party

    def commit(self, work: Work, cta: "Cta", threads: Threads) -> None:
        self._open_issues.clear()
        for warp, queue in zip(threads.warps, self.queues(work, cta, threads), strict=True):
            queue.committed = queue.epoch
            self.agent(work, cta, warp).groups.append((queue.epoch, queue.clock))

    def wait(self, work: Work, cta: "Cta", threads: Threads, pending: int) -> None:
        """Until at most `pending` committed groups are unfinished."""
        for warp, queue in zip(threads.by_group(WARP_SIZE), self.queues(work, cta, threads), strict=True):
            groups = self.agent(work, cta, warp.warps[0]).groups
            if len(groups) > pending:
                epoch, clock = [groups.popleft() for _ in range(len(groups) - pending)][-1]
                self.acquire(cta, warp, clock)
                own = self.of(cta, warp)[0]
                own[queue.column] = max(own[queue.column], epoch + NOTHING)

    def release_after(self, work: Work, cta: "Cta", threads: Threads) -> Array:
        """As `release`, for an arrival that comes once the work in some warps' queues is done."""
        queues = self.queues(work, cta, threads)
        clock = self.release(cta, threads)
        for queue in queues:
            queue.committed = queue.epoch
            clock[queue.column] = queue.epoch + NOTHING
        return clock
