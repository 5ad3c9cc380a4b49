"""The instructions on mbarriers."""

from collections.abc import Iterator

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.clocks import Work
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.mbarriers import MBARRIER_BYTES, Mbarrier, mbarrier_at
from gpudesc.run.machine.spaces import shared_place
from gpudesc.run.machine.threads import Strand, Threads, Wait
from gpudesc.run.ops.loads_and_stores import SCOPES
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import SINK, RunInstruction, by_value
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import Typed
from gpudesc.run.results import Stop
from gpudesc.run.values import PRED, U32, U64
from gpudesc.run_rules import ADDRESS

# The opaque state that an arrival gives has the phase in its low half, and the pending arrivals above it.
_PENDING_SHIFT = 32


def mbarrier_place(cta: Cta, address: int, space: PtxSpace = PtxSpace.SHARED_CLUSTER) -> tuple[Cta, int]:
    if address % MBARRIER_BYTES:
        raise Stop(ADDRESS.error(f"the mbarrier's address {address:#x} is not a multiple of {MBARRIER_BYTES}"))
    return shared_place(cta, address, MBARRIER_BYTES, space)


def signalled(strand: Strand, threads: Threads, pc: int, cta: Cta, offset: int, after: Work | None = None) -> Mbarrier:
    """The mbarrier on which some threads are about to arrive, at once or `after` their work in a queue."""
    barrier = mbarrier_at(cta, offset)
    if strand.watch:
        strand.watch.sync.signal(barrier, strand, threads, pc, after)
    return barrier


class _MbarrierOperands:
    """An mbarrier's address, a number, and with .multicast a mask of CTAs. Its family, if it has one, judges them."""

    def __init__(self, instruction: RunInstruction, address: str, *others: str) -> None:
        self.instruction = instruction
        self.typed = Typed.if_known(instruction)
        self.is_relaxed = instruction.take("relaxed", "release", "acquire") == "relaxed"
        instruction.take(*SCOPES)
        instruction.need("b64")
        self.space = instruction.take_space()
        if instruction.variable_space(address):
            self.space = PtxSpace.SHARED
        is_multicast = instruction.take("multicast::cluster", "multicast::cluster::16b", "multicast::cluster::32b")
        *numbers, mask = others if is_multicast else (*others, "0")
        self.readers = [instruction.address(address), instruction.source(numbers[0] if numbers else "1", U64)]
        self.readers.append(instruction.source(mask, U32))

    def groups(self, strand: Strand) -> Iterator[tuple[Threads, Cta, int, int]]:
        """The threads that name one mbarrier and one number: the threads, the CTA, the offset and the number."""
        for (address, number, mask), bits in by_value(strand, self.readers).items():
            threads = strand.threads.only(bits)
            if self.typed:
                self.typed.verdict(strand, threads.first)
            owner, offset = mbarrier_place(strand.cta, address, self.space)
            for cta in owner.cluster.ctas_in(mask) if mask else (owner,):
                yield threads, cta, offset, number


@operation("mbarrier.init", "mbarrier.inval")
def initialise(instruction: RunInstruction) -> Step:
    operands = _MbarrierOperands(instruction, *instruction.operands)

    def step(strand: Strand) -> None:
        for threads, cta, offset, arrivals in operands.groups(strand):
            if instruction.name == "mbarrier.inval":
                cta.mbarriers.pop(offset, None)
            else:
                cta.mbarriers[offset] = Mbarrier(cta, offset, arrivals, instruction.pc)
                if strand.watch:
                    strand.watch.sync.initialise(cta.mbarriers[offset], strand, threads)
                cta.cluster.wake_pollers_of(cta, offset)

    return step


@operation("mbarrier.expect_tx", "mbarrier.complete_tx")
def count_bytes(instruction: RunInstruction) -> Step:
    operands = _MbarrierOperands(instruction, *instruction.operands)
    count = Mbarrier.expect if instruction.name == "mbarrier.expect_tx" else Mbarrier.complete

    def step(strand: Strand) -> None:
        for threads, cta, offset, size in operands.groups(strand):
            barrier = signalled(strand, threads, instruction.pc, cta, offset)
            count(barrier, size * threads.count, instruction.pc)
            barrier.settle()

    return step


@operation("mbarrier.arrive", "mbarrier.arrive_drop")
def arrive(instruction: RunInstruction) -> Step:
    """The threads of a warp arrive at once. Different warps may arrive in different phases."""
    expects, drops = instruction.take("expect_tx"), instruction.name.endswith("drop")
    instruction.take("noComplete")
    target, *others = [SINK] * instruction.operands[0].startswith("[") + instruction.operands
    operands, write = _MbarrierOperands(instruction, *others), instruction.result(target, U64)
    pc, wants_state = instruction.pc, target != SINK

    def step(strand: Strand) -> None:
        states = np.zeros(strand.threads.width, np.uint64) if wants_state else None
        for threads, cta, offset, number in operands.groups(strand):
            for warp in threads.by_group(WARP_SIZE):
                barrier = signalled(strand, warp, pc, cta, offset)
                if states is not None:
                    states[warp.numbers] = barrier.pending << _PENDING_SHIFT | barrier.phase
                if expects:
                    barrier.expect(number * warp.count, pc)
                arrivals = warp.count * (1 if expects else number)
                barrier.arrivals -= arrivals * drops
                barrier.arrive(arrivals, pc)
        if states is not None:
            write(strand.registers, strand.threads.collapsed(states))

    return step


@operation("mbarrier.pending_count")
def pending_count(instruction: RunInstruction) -> Step:
    instruction.need("b64")
    return instruction.computes(lambda state: (state >> _PENDING_SHIFT).astype(np.uint32), U32, U64)


@operation("cp.async.mbarrier.arrive")
def arrive_after_copies(instruction: RunInstruction) -> Step:
    """Without .noinc it first raises the count that is pending, so the copies only delay the phase."""
    counts = bool(instruction.take("noinc"))
    operands = _MbarrierOperands(instruction, *instruction.operands)

    def step(strand: Strand) -> None:
        for threads, cta, offset, _ in operands.groups(strand):
            for warp in threads.by_group(WARP_SIZE):
                barrier = signalled(strand, warp, instruction.pc, cta, offset, after=Work.THREAD_COPIES)
                if counts:
                    barrier.arrive(warp.count, instruction.pc)

    return step


@operation("mbarrier.try_wait", "mbarrier.test_wait")
def wait(instruction: RunInstruction) -> Step:
    """A first failure returns false, since the kernel may only be peeking. A second one waits for a change."""
    instruction.take("parity")
    target, address, phase, *_ = instruction.expect_operands(3, 4)
    operands, write = _MbarrierOperands(instruction, address, phase), instruction.result(target, PRED)
    pc, instruction.may_leave = instruction.pc, True

    def step(strand: Strand) -> Wait | None:
        for read in operands.readers[:2]:
            strand.agreed(read(strand.registers), pc)
        ((threads, cta, offset, parity),) = operands.groups(strand)
        barrier = cta.mbarriers.get(offset)
        has_passed = barrier and barrier.has_passed(parity)
        if barrier and has_passed:
            barrier.last_awaited = barrier.phase - 1
            if strand.watch:
                strand.watch.sync.pass_mbarrier(barrier, strand, pc)
        if not has_passed:
            failed = strand.cta.failed_waits.setdefault(offset, {})
            if not threads.bits & ~failed.get(pc, 0):
                return strand.waits(Wait.MBARRIER, barrier or offset)
            failed[pc] = failed.get(pc, 0) | threads.bits
        write(strand.registers, np.True_ if has_passed else np.False_)
        return None

    return step
