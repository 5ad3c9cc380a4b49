"""What to say of two accesses that nothing orders: both lines, and what would order them."""

from typing import NamedTuple

from gpudesc.findings import Finding
from gpudesc.run.checks.clocks import EPOCH_SHIFT, PC_MASK, Agent, Clocks, Work, pc_of
from gpudesc.run.checks.timeline import History
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.values import Array
from gpudesc.run_rules import RACE

# For each queue: what closes a group of its work, and what waits for that.
_COMMITS = {
    Work.THREAD_COPIES: "cp.async.commit_group",
    Work.BULK_GROUP: "cp.async.bulk.commit_group",
    Work.WGMMA: "wgmma.commit_group",
}
_WAITS = {
    Work.THREAD_COPIES: "cp.async.wait_group",
    Work.BULK_GROUP: "cp.async.bulk.wait_group.read",
    Work.WGMMA: "wgmma.wait_group",
    Work.TMEM_LOADS: "tcgen05.wait::ld",
    Work.TMEM_STORES: "tcgen05.wait::st",
}
_HINTS = {
    "tcgen05.alloc": "Let one warp allocate, and put a barrier between that and any other use of its slot.",
    "tcgen05.dealloc": "Free it after a barrier that each warp reaches only once it has waited for its loads and MMAs.",
}


class Side(NamedTuple):
    """One of the two accesses."""

    agent: Agent
    stamp: int
    is_write: bool

    @property
    def pc(self) -> int:
        return pc_of(self.stamp)


class Race(NamedTuple):
    """The `later` access, by a `warp` of a `cta` with this `clock`, may come before the `earlier` one ends."""

    earlier: Side
    later: Side
    place: str
    cta: Cta
    warp: int
    clock: Array

    def finding(self, clocks: Clocks, history: History) -> Finding:
        kernel, earlier = self.cta.cluster.grid.kernel, self.earlier
        name = kernel.name_at(self.later.pc)
        does = {"tcgen05.dealloc": "frees"}.get(name, "writes" if self.later.is_write else "reads")
        doing = "writing" if earlier.is_write else "reading"
        other = f"{kernel.name_at(earlier.pc)} on line {kernel.line_name(earlier.pc)}"
        if earlier.agent.work is not Work.MBARRIER_COPIES:
            other += f", in {self._warp_of(earlier.agent)},"
        message = f"{name} {does} {self.place} while {other} may still be {doing} there"
        return RACE.error(message, self._hint(clocks, history))

    def _warp_of(self, agent: Agent) -> str:
        return f"warp {agent.owner}{agent.cta.named_for(self.cta)}"

    def _hint(self, clocks: Clocks, history: History) -> str:
        agent, kernel = self.earlier.agent, self.cta.cluster.grid.kernel
        if hint := _HINTS.get(kernel.name_at(self.later.pc)):
            return hint
        both_write = self.earlier.is_write and self.later.is_write
        if agent.work is Work.MBARRIER_COPIES:
            if not (both_write and self.later.agent.work is Work.MBARRIER_COPIES):
                return self._hint_for_copy(history)
            if (self.earlier.stamp ^ self.later.stamp) & ~PC_MASK == 0:
                return "Both count in one phase of one mbarrier, so their tiles overlap. Check each copy's address."
            hint = f"Wait for the stage's readers to release it before this.{self._last_wait(history)}"
            if agent is self.later.agent:
                return hint
            return f"They count on different mbarriers: check each copy's address and box. If they share it: {hint}"
        if agent.work is Work.WARP:
            barrier = "bar.sync" if agent.cta is self.cta else "barrier.cluster"
            hint = f"Put a {barrier} that counts both warps between the two, or an mbarrier.{self._last_wait(history)}"
        elif agent.work is Work.TCGEN05:
            hint = "Wait here on the mbarrier of a tcgen05.commit that follows it."
            is_told = self._knows_of_issue(clocks)
            hint += " A barrier or a plain arrival does not wait for it." if is_told else self._last_wait(history)
        else:
            hint = self._hint_for_queue(clocks, history)
        if both_write and agent.work is self.later.agent.work:
            return f"If each warp should have its own place, check the addresses. If they share it: {hint}"
        return hint

    def _hint_for_queue(self, clocks: Clocks, history: History) -> str:
        agent, stamp = self.earlier.agent, self.earlier.stamp
        wait = _WAITS[agent.work]
        owner = clocks.agent(Work.WARP, agent.cta, agent.owner)
        if clocks.known[owner.column // 2, agent.column] >= stamp:
            return f"That warp waits for it, but tells no other. Put a barrier or its arrival after {wait}."
        if agent.work in _COMMITS:
            is_committed = agent.committed >> EPOCH_SHIFT >= stamp >> EPOCH_SHIFT
            wait = f"{wait} with a count that covers it" if is_committed else f"{_COMMITS[agent.work]} and {wait}"
        warps = range(agent.owner, agent.owner + (4 if agent.work is Work.WGMMA else 1))
        if agent.cta is self.cta and self.warp in warps:
            check = " If there is one, count the commits since, and check the stage." if agent.work in _COMMITS else ""
            return f"It is asynchronous. Put {wait} before this.{check}"
        if self._knows_of_issue(clocks):
            return f"That warp signals before the work is done. Put {wait} before its barrier or arrival."
        return f"After {wait}, let that warp signal, and wait for that here.{self._last_wait(history)}"

    def _last_wait(self, history: History) -> str:
        """A sentence on the wait that may have been meant to order the two."""
        wait = history.last_wait(self.cta, self.warp)
        others = history.last_wait(self.earlier.agent.cta, self.earlier.agent.owner)
        if not (wait and wait.mbarrier) or (others and others.pc == wait.pc):
            return ""
        cta, offset, phase = wait.mbarrier
        passed = f"covered phase {phase} of" if phase >= 0 else "passed at once on"
        line, name = cta.cluster.grid.kernel.line_name(wait.pc), cta.shared.name_of(offset)
        return f" If the wait on line {line} should do that, check its parity and the count: it {passed} {name}."

    def _knows_of_issue(self, clocks: Clocks) -> bool:
        agent = self.earlier.agent
        since = (agent.epoch >> EPOCH_SHIFT) - (self.earlier.stamp >> EPOCH_SHIFT)
        issuer = clocks.agent(Work.WARP, agent.cta, agent.owner)
        return since >= len(agent.issues) or bool(self.clock[issuer.column] >= agent.issues[-1 - since])

    def _hint_for_copy(self, history: History) -> str:
        agent, kernel = self.earlier.agent, self.cta.cluster.grid.kernel
        barrier = agent.cta.mbarriers.get(agent.owner)
        phase = (
            (barrier.phase if barrier else 0) - (agent.epoch >> EPOCH_SHIFT) + (self.earlier.stamp >> EPOCH_SHIFT) - 1
        )
        counts = f"Its bytes count in phase {phase} of the mbarrier at {agent.cta.shared.name_of(agent.owner)}"
        if agent.cta is not self.cta:
            return (
                f"{counts} in {agent.cta.name_of()}. Let that CTA wait and then signal this one, or use cta_group::2."
            )
        if barrier and barrier.phase == phase and barrier.completed_bytes > barrier.expected_bytes:
            return f"{counts}, where nothing expects them. Expect the bytes of all copies of a stage."
        wait = history.last_wait(self.cta, self.warp, (agent.cta, agent.owner))
        if not (wait and wait.mbarrier):
            hint = f"{counts}. Wait on that, with parity {phase % 2}, before this."
            if other := history.last_wait(self.cta, self.warp):
                hint += f" If this is meant for the stage that line {kernel.line_name(other.pc)} waited for, check"
                hint += " its address, or its descriptor's start, LBO and SBO."
            return hint
        if wait.mbarrier[2] >= phase:
            return f"{counts}. Let every warp of the warpgroup run the wait on line {kernel.line_name(wait.pc)}."
        passed = f"phase {wait.mbarrier[2]}" if wait.mbarrier[2] >= 0 else "no phase at all"
        line = kernel.line_name(wait.pc)
        return f"{counts}, but the wait on line {line} covered {passed}. Wait with parity {phase % 2}."
