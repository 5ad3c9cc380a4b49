"""The barriers of a CTA and of a cluster, and setmaxnreg, at which warps wait for registers."""

import math

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.ptx.declarations import directive_of
from gpudesc.run.machine.barriers import Barrier
from gpudesc.run.machine.threads import Strand, Wait
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.results import Stop
from gpudesc.run.values import PRED, U32
from gpudesc.run_rules import ARRIVAL

_BARRIERS = 16
_REGISTERS_OF_AN_SM, _MOST_REGISTERS, _REGISTER_UNIT = 65536, 256, 8


@operation("bar", "barrier")
def named_barrier(instruction: RunInstruction) -> Step:
    instruction.take("cta")
    instruction.take("aligned")
    action, operands, pc = instruction.need("sync", "arrive", "red"), instruction.operands, instruction.pc
    read_vote = None
    if action == "red":
        target, *operands, vote = operands
        read_vote = instruction.source(vote, PRED)
        reduce, write = instruction.need("popc", "and", "or"), instruction.result(target, instruction.take_type())
    read_number, *read_count = (instruction.source(text, U32) for text in operands)
    instruction.may_leave = True
    instruction.kernel.junctions.add(pc + 1)

    def give_result(strand: Strand, ayes: int, voters: int) -> None:
        outcome = PRED.dtype(ayes == voters if reduce == "and" else ayes > 0)
        write(strand.registers, U32.dtype(ayes) if reduce == "popc" else outcome)

    def step(strand: Strand) -> int:
        cta, number = strand.cta, strand.agreed(read_number(strand.registers), pc)
        count = strand.agreed(read_count[0](strand.registers), pc) if read_count else None
        if number >= _BARRIERS or (count or 0) % WARP_SIZE:
            message = f"this names barrier {number} and {count or 'all'} threads"
            raise Stop(ARRIVAL.error(message, f"A CTA has barriers 0 to {_BARRIERS - 1}, which count whole warps."))
        barrier = cta.barriers.get(number) or cta.barriers.setdefault(number, Barrier(cta, number))
        if read_vote:
            barrier.votes |= strand.threads.where(read_vote(strand.registers))
            barrier.on_release[pc + 1] = give_result
        strand.pc = pc + 1
        barrier.arrive(strand, count, waits=action != "arrive")
        return pc + 1

    return step


@operation("barrier.cluster.arrive")
def arrive_at_cluster(instruction: RunInstruction) -> Step:
    instruction.take("release", "relaxed")
    instruction.take("aligned")

    def step(strand: Strand) -> None:
        if strand.watch:
            strand.watch.sync.arrive(strand.cta.cluster, strand, instruction.pc)
        strand.cta.cluster_arrived |= strand.threads.bits
        strand.cta.cluster.settle_barrier()

    return step


@operation("barrier.cluster.wait")
def wait_for_cluster(instruction: RunInstruction) -> Step:
    instruction.take("acquire")
    instruction.take("aligned")
    instruction.may_leave = True

    def step(strand: Strand) -> Wait | None:
        if strand.threads.bits & ~strand.cta.cluster_passed:
            return strand.waits(Wait.CLUSTER_BARRIER)
        strand.cta.cluster_passed &= ~strand.threads.bits
        if strand.watch:
            strand.watch.sync.pass_cluster_barrier(strand)
        return None

    return step


def _first_register_count(instruction: RunInstruction) -> int | None:
    """What ptxas gives each thread of a kernel with setmaxnreg. Without a bound, it ignores the instruction."""
    header = instruction.kernel.definition.header
    if given := directive_of(header, "maxnreg"):
        return given[0]
    if not (block := directive_of(header, "reqntid") or directive_of(header, "maxntid")):
        return None
    threads = math.prod(block) * max(directive_of(header, "minnctapersm"), default=1)
    return min(_REGISTERS_OF_AN_SM // threads // _REGISTER_UNIT * _REGISTER_UNIT, _MOST_REGISTERS)


@operation("setmaxnreg")
def set_register_count(instruction: RunInstruction) -> Step:
    """A warp that asks for more waits until other warps of its CTA have given that many back.

    The count belongs to the warp, and libraries also set it from one elected thread.
    """
    asks_for_more = instruction.need("inc", "dec") == "inc"
    for word in ("sync", "aligned", "u32"):
        instruction.need(word)
    wanted, first = instruction.constant(instruction.operands[0]), _first_register_count(instruction)
    instruction.may_leave = True

    def step(strand: Strand) -> Wait | None:
        if first is None:
            return None
        cta = strand.cta
        counts = cta.register_counts | dict.fromkeys(strand.threads.warps, wanted)
        needed = WARP_SIZE * sum(counts.get(warp, first) for warp in cta.threads(cta.launched).warps)
        if asks_for_more and needed > first * cta.width:
            had = f"{first * cta.width}, which is {first} for each of {cta.width} threads"
            return strand.waits(Wait.REGISTERS, f"with {wanted} here the warps need {needed} registers, but have {had}")
        cta.register_counts = counts
        cta.cluster.wake(Wait.REGISTERS)
        return None

    return step
