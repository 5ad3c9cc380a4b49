"""How a cluster can end badly: in a hang, or with tensor memory that it has not freed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from gpudesc.findings import Finding
from gpudesc.geometry.fragments import WARP_SIZE, WARPGROUP_SIZE
from gpudesc.geometry.tmem import DEALLOC
from gpudesc.phrases import count, one_of, warps_in_words
from gpudesc.pictures.runs import Timeline
from gpudesc.run.checks.timeline import Event
from gpudesc.run.machine.barriers import Barrier
from gpudesc.run.machine.mbarriers import Mbarrier
from gpudesc.run.machine.threads import WHOLE_WARP, Strand, Threads, Wait, threads_of
from gpudesc.run.program.kernel import MMA_OR_COPY, Kernel
from gpudesc.run.results import unmodelled
from gpudesc.run_rules import ALIGNED, HANG

if TYPE_CHECKING:
    from gpudesc.run.machine.clusters import Cluster

_WAITERS_NAMED = 5


def leftover_faults(cluster: "Cluster") -> Iterator[tuple[int, Finding]]:
    for cta in cluster.ctas:
        for allocation in cta.tensor_memory.allocations if "tensor_memory" in vars(cta) else ():
            message = f"{cta.name_of()} exits without freeing this allocation"
            hint = f"Free all its {allocation.columns} columns with tcgen05.dealloc before it exits."
            yield allocation.pc, DEALLOC.error(message, hint)


def lines_in_words(kernel: Kernel, pcs: Mapping[int, int] | Sequence[int]) -> str:
    lines = list(dict.fromkeys(map(kernel.line_name, sorted(pcs, key=kernel.line_of))))
    return f"line{'s' * (len(lines) > 1)} {one_of(lines[:6], 'and')}"


def too_few_threads(strand: Strand, pc: int) -> Finding:
    """For an instruction that part of a warp or of a warpgroup has reached alone."""
    name, threads = strand.cta.cluster.grid.kernel.name_at(pc), strand.threads
    if partial := threads.group_mates(WARP_SIZE):
        warp = threads_of(partial, threads.width).warps[0]
        present = threads.only(WHOLE_WARP << warp * WARP_SIZE).count
        message = f"{name} needs the whole warp, but warp {warp} gets here with {count(present, 'thread')}"
        group, size = ("warpgroup", WARPGROUP_SIZE) if name.startswith("wgmma") else ("warp", WARP_SIZE)
        hint = f"Let all {size} threads of a {group} run it: branch only on what they share, such as tid.x / {size}."
        return ALIGNED.error(message, hint)
    message = f"{name} needs a whole warpgroup, but gets only {warps_in_words(threads.warps)}"
    return ALIGNED.error(message, "A warpgroup is four warps, of which the first is a multiple of 4.")


def hang_of(cluster: "Cluster") -> tuple[Strand, int, Finding]:
    """One finding for a cluster in which all wait. It stands at the wait that is likeliest to be the cause."""
    strands = sorted(cluster.strands, key=_innocence)
    cause, kernel = strands[0], cluster.grid.kernel
    if cause.wait is Wait.OTHER_THREADS and ".aligned" in kernel.opcode_at(cause.pc):
        return cause, cause.pc, too_few_threads(cause, cause.pc)
    if cause.wait is Wait.OTHER_THREADS and _meets_mates_elsewhere(cause):
        what = f"a {kernel.name_at(cause.pc)} that joins the threads of two branches"
        return cause, cause.pc, unmodelled(what).finding
    reason, fix = _reason(cause)
    others = list(dict.fromkeys(_waiter(each, cause) for each in strands[1:]))
    if len(others) > _WAITERS_NAMED:
        others[_WAITERS_NAMED:] = [f"{len(others) - _WAITERS_NAMED} more wait elsewhere"]
    hint = f"{fix} Meanwhile {'; '.join(others)}." if others else fix
    message = f"{_who(cause.threads, cause)} for ever: {reason}"
    return cause, _waiting_pc(cause), HANG.error(message, hint)


def _mates_of(strand: Strand) -> list[Strand]:
    """The strands that hold the other threads of this one's warps."""
    mates = strand.threads.group_mates(WARP_SIZE)
    return [each for each in strand.cta.cluster.strands if each.cta is strand.cta and each.threads.bits & mates]


def _meets_mates_elsewhere(strand: Strand) -> bool:
    """Whether other threads of its warp wait at another instruction of the same opcode, as the ISA lets them."""
    kernel, others = strand.cta.cluster.grid.kernel, _mates_of(strand)
    return any(
        each.wait is Wait.OTHER_THREADS and kernel.opcode_at(each.pc) == kernel.opcode_at(strand.pc) for each in others
    )


def timeline_of(cluster: "Cluster") -> Timeline | None:
    """What led to a hang, and where each strand stands."""
    if not cluster.watch:
        return None
    waits = []
    for strand in cluster.strands:
        barrier = strand.subject if strand.wait is Wait.MBARRIER else None
        mbarrier = (barrier.cta, barrier.offset, barrier.phase) if isinstance(barrier, Mbarrier) else None
        waits.append(Event(strand.cta, strand.threads, _waiting_pc(strand), mbarrier))
    return cluster.watch.ordering.history.hang(waits)


def _innocence(strand: Strand) -> tuple[int, int]:
    """A wait for a phase that is half done, or one too late, says more than one for a phase that nothing touched."""
    barrier = strand.subject
    if strand.wait in (Wait.COLUMNS, Wait.REGISTERS):
        return 0, 0
    if strand.wait is Wait.MBARRIER:
        if not isinstance(barrier, Mbarrier):
            return 1, 0
        if barrier.expected_bytes != barrier.completed_bytes:
            return 1, barrier.phase
        if barrier.unawaited_phases:
            return 2, -barrier.unawaited_phases
        if barrier.pending < barrier.arrivals:
            return 3, barrier.phase
        if barrier.last_awaited is None:
            return (5, -1) if _is_about_to_load(strand) else (6, 0)
        return 5, barrier.phase
    if strand.wait is Wait.OTHER_THREADS:
        return 4 if _is_left_behind(strand) else 9, strand.pc
    return 7 if isinstance(barrier, Barrier) and barrier.count else 8, 0


def _is_left_behind(strand: Strand) -> bool:
    """Whether the other threads that an instruction needs have gone past it."""
    if not strand.threads.group_mates(WARP_SIZE):
        watch = strand.watch
        return bool(watch and watch.ordering.history.has_left_behind(strand.cta, strand.threads.warps[0], strand.pc))
    return all(each.wait in (Wait.BARRIER, Wait.CLUSTER_BARRIER, Wait.OTHER_THREADS) for each in _mates_of(strand))


def _is_about_to_load(strand: Strand) -> bool:
    """Whether the next MMA or copy in the code fills shared memory, so that the strand is a producer."""
    kernel = strand.cta.cluster.grid.kernel
    opcodes = map(kernel.opcode_at, range(strand.pc, len(kernel.code)))
    following = next((each for each in opcodes if MMA_OR_COPY.match(each) or each.startswith("tcgen05.ld")), "")
    return following.startswith("cp.") and "bulk_group" not in following


def _waiting_pc(strand: Strand) -> int:
    return strand.pc - (strand.wait in (Wait.BARRIER, Wait.MEMORY))


def _who(threads: Threads, strand: Strand) -> str:
    """Such as "warps 0-3 wait"."""
    size = strand.cta.padded_size
    if threads.count == 1:
        return f"thread {threads.first % size} waits"
    warps = [warp % (size // WARP_SIZE) for warp in threads.warps]
    return f"{warps_in_words(warps)} wait{'s' * (len(set(warps)) == 1)}"


def _waiter(strand: Strand, cause: Strand) -> str:
    subject, line = strand.subject, strand.cta.cluster.grid.kernel.line_name(_waiting_pc(strand))
    where = "" if strand.cta is cause.cta else f"in {strand.cta.name_of()}, "
    what = ""
    if strand.wait is Wait.MBARRIER and isinstance(subject, Mbarrier):
        what = f" for phase {subject.phase} of {subject.cta.shared.name_of(subject.offset)}"
    elif strand.wait is Wait.BARRIER and isinstance(subject, Barrier):
        what = f" at barrier {subject.number}"
    return f"{where}{_who(strand.threads, strand)} on line {line}{what}"


def _reason(strand: Strand) -> tuple[str, str]:
    """What a strand waits for, and the likely fix."""
    subject, cta = strand.subject, strand.cta
    match strand.wait, subject:
        case Wait.MBARRIER, Mbarrier():
            return _mbarrier_reason(subject, strand)
        case Wait.MBARRIER, int():
            return f"no mbarrier is initialised at {cta.shared.name_of(subject)}", "Check the address and the init."
        case Wait.BARRIER, Barrier():
            arrived, awaited = len(subject.warps) * WARP_SIZE, subject.awaited_warps * WARP_SIZE
            reason = f"barrier {subject.number} awaits {awaited} threads, and has {arrived}"
            return reason, "Let every warp that is counted reach the barrier, or correct its count."
        case Wait.CLUSTER_BARRIER, _:
            absent = next((each for each in cta.cluster.ctas if each.alive & ~each.cluster_arrived), cta)
            warps = warps_in_words(threads_of(absent.alive & ~absent.cluster_arrived, cta.width).warps or [0])
            return f"the cluster's barrier lacks {warps} of {absent.name_of()}", "Every thread must arrive on it."
        case Wait.COLUMNS, int():
            held = sum(each.columns for each in cta.tensor_memory.allocations)
            reason = f"it asks for {subject} columns of tensor memory while the CTA holds {held}"
            return reason, "Let one warp make one allocation, and place the operands in it."
        case Wait.REGISTERS, str():
            return subject, "Lower the counts, so that their sum over all warps is within what the CTA was given."
        case Wait.MEMORY, _:
            return "this loop polls memory that nothing changes", "Check who should set the flag, and to what."
    return "the other threads that this instruction names never reach it", "Check the mask and the branches around it."


def _mbarrier_reason(barrier: Mbarrier, strand: Strand) -> tuple[str, str]:
    kernel = barrier.cta.cluster.grid.kernel
    phase = f"phase {barrier.phase} of {barrier.name}"
    expected, completed = barrier.expected_bytes, barrier.completed_bytes
    if expected != completed and (expected or not barrier.pending):
        expects = f"{expected} bytes" + (f" from {lines_in_words(kernel, barrier.expected_from)}" if expected else "")
        if not completed:
            return f"{phase} expects {expects}, but no copy completes on it", "Give the copies this mbarrier."
        brings = f"the copies on {lines_in_words(kernel, barrier.completed_from)} bring {completed}"
        hint = f"Expect {completed} bytes, or check the boxes, and which mbarrier each copy is given."
        return f"{phase} expects {expects}, but {brings}", hint
    arrived, init = barrier.arrivals - barrier.pending, kernel.line_name(barrier.init_pc)
    awaits = f"{phase} awaits {count(barrier.arrivals, 'arrival')}, by its init on line {init}"
    if barrier.unawaited_phases > 1:
        reason = f"{barrier.name} has completed {barrier.unawaited_phases} phases since a wait on it last passed"
        too_many = f"It gets too many arrivals, from {lines_in_words(kernel, barrier.arrived_before)}."
        return reason, f"{too_many} Raise the count of {barrier.arrivals} on line {init}, or arrive less often."
    if barrier.unawaited_phases:
        reason = f"this parity waits for {phase}, but nothing has waited for phase {barrier.phase - 1}"
        rule = "An mbarrier's parity flips with each of its phases, so once in each round of the stages."
        return reason, f"That phase is complete: wait with parity {1 - barrier.phase % 2}. {rule}"
    if arrived:
        reason = f"{awaits}, but gets {arrived}, from {lines_in_words(kernel, barrier.arrived_from)}"
        return reason, f"Initialise it with {arrived}, or add the missing arrivals."
    if completed:
        brings = f"It has {completed} bytes from {lines_in_words(kernel, barrier.completed_from)} that nothing expects."
        return f"{awaits}, but gets none", f"{brings} Expect all the bytes of a phase, and arrive once they are issued."
    if barrier.last_awaited is None and _is_about_to_load(strand):
        hint = "A producer's first wait for a free stage must pass at once: wait with parity 1."
    elif barrier.last_awaited is None:
        hint = "Add the arrival or the commit that is missing. If this wait should pass at once, wait with parity 1."
    else:
        hint = "Add the arrival or the commit that is missing, or check that both sides make as many trips."
    return f"{awaits}, but gets none", hint
