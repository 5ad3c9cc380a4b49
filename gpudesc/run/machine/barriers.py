"""A CTA's named barriers, which `bar` and `barrier` use."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.machine.threads import WHOLE_WARP, Strand, Wait, threads_of

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta


class Barrier:
    """One of a CTA's named barriers.

    It counts warps. A warp has arrived once all its live threads have, by whichever instructions.
    """

    def __init__(self, cta: "Cta", number: int) -> None:
        self.cta, self.number = cta, number
        # The threads that it awaits, or None for all that are alive.
        self.count: int | None = None
        # The warps that have arrived, in order, and whether each waits.
        self.warps: list[tuple[int, bool]] = []
        self._gathering = self._waiting = 0
        # For bar.red: the threads whose predicate holds, and what gives a strand its result from two counts.
        self.votes = 0
        self.on_release: dict[int, Callable[[Strand, int, int], None]] = {}

    @property
    def awaited_warps(self) -> int:
        if self.count is None:
            return len(threads_of(self.cta.alive, self.cta.width).warps)
        return -(-self.count // WARP_SIZE)

    def arrive(self, strand: Strand, count: int | None, *, waits: bool) -> None:
        """More warps than it awaits pass in several rounds, of which the first knows nothing of the later ones."""
        self.count, threads, pc = count, strand.threads, strand.pc - 1
        if waits:
            self._waiting |= threads.bits
            strand.waits(Wait.BARRIER, self)
        overflows = count and len(self.warps) + len(threads.warps) > self.awaited_warps
        for part in threads.by_group(WARP_SIZE) if overflows else (threads,):
            if strand.watch:
                strand.watch.sync.arrive(self, strand, pc, part)
            self._gathering |= part.bits
            self.settle()

    def settle(self) -> None:
        """Let through all that can pass. An exit may complete a warp, or lower the count."""
        for warp in threads_of(self._gathering, self.cta.width).warps:
            bits = WHOLE_WARP << warp * WARP_SIZE
            if not bits & self.cta.alive & ~self._gathering:
                self._gathering &= ~bits
                self.warps.append((warp, bool(self._waiting & bits)))
        while self.warps and len(self.warps) >= (awaited := max(self.awaited_warps, 1)):
            passing, self.warps = self.warps[:awaited], self.warps[awaited:]
            self._release(passing)

    def _release(self, warps: list[tuple[int, bool]]) -> None:
        bits = sum({WHOLE_WARP << warp * WARP_SIZE for warp, waits in warps if waits}) & self.cta.alive
        trues, self.votes, self._waiting = (self.votes & bits).bit_count(), self.votes & ~bits, self._waiting & ~bits
        if watch := self.cta.cluster.watch:
            watch.sync.pass_barrier(self, self.cta, self.cta.threads(bits))
            if self.count is None:
                watch.sync.pass_barrier(self.cta, self.cta, self.cta.threads(bits))
        for strand in list(self.cta.cluster.strands):
            if strand.wait is Wait.BARRIER and strand.subject is self and strand.threads.bits & bits:
                released = strand.split_off(bits, strand.pc) if strand.threads.bits & ~bits else strand
                released.wait = None
                if released.pc in self.on_release:
                    self.on_release[released.pc](released, trues, bits.bit_count())
