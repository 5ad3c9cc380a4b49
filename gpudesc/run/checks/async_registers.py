"""Watches the registers of wgmmas: none is touched while one runs, D is set before it is added to, and is read."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudesc.geometry.fragments import WARPGROUP_SIZE
from gpudesc.run.checks.clocks import AGENT_MASK, NOTHING, Party, Work
from gpudesc.run.checks.k_order import Slices
from gpudesc.run.checks.ordering import Ordering
from gpudesc.run.machine.reports import Reports
from gpudesc.run.machine.threads import Strand, Wait
from gpudesc.run.program.function import KernelFunction
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import UNSET, Array
from gpudesc.run_rules import ACCUMULATOR, IN_FLIGHT, UNWRITTEN

_MOST_RESULTS = 64


class Result(NamedTuple):
    """What one wgmma has left in the registers of some warpgroups. Each of those is a row of `block`."""

    block: Array
    parties: Sequence[Party]
    # By a warpgroup's first thread: where its A and B lay along K.
    slices: Mapping[int, Slices | None]


def report_lost_accumulator(reports: Reports, strand: Strand, pc: int, earlier_pc: int, flag: str) -> None:
    if reports.is_first(ACCUMULATOR.name, flag):
        line = reports.kernel.line_name(earlier_pc)
        message = f"this MMA overwrites the result of the one on line {line}, which nothing has read"
        hint = f"Set {flag} in every MMA of an accumulation but the first."
        reports.add(ACCUMULATOR.warning(message, hint), strand, pc)


class _Slots(NamedTuple):
    """The registers that may hold a wgmma's D or a tcgen05.ld's result, also after moves, and those that hold an A."""

    d: set[int]
    loaded: set[int]
    a: set[int]


@functools.lru_cache(maxsize=16)
def _slots_of(function: KernelFunction) -> _Slots:
    slots, moves = _Slots(set(), set(), set()), []
    for index, (opcode, (uses, writes)) in enumerate(zip(function.body.opcodes, function.uses_and_writes, strict=True)):
        if opcode.startswith("wgmma.mma"):
            slots.d.update(writes)
            slots.a.update(uses[len(writes) :][:4] if function.body.operands[index].count("{") > 1 else ())
        elif opcode.startswith("tcgen05.ld"):
            slots.loaded.update(writes)
        elif opcode.startswith("mov") and len(uses) == len(writes) == 1:
            moves.append((uses[0], writes[0]))
    for holders in (slots.d, slots.loaded):
        while holders and (new := {target for source, target in moves if source in holders} - holders):
            holders |= new
    return slots


class WgmmaRegisters:
    """Checks the uses of the registers that wgmmas read and write.

    A move of an accumulator is no use of it: compilers emit such moves, and ptxas removes them.
    """

    def __init__(self, ordering: Ordering) -> None:
        self.clocks, self.reports, self.kernel = ordering.clocks, ordering.reports, ordering.kernel
        # By the identity of its block: each result that nothing has read yet.
        self.results: dict[int, Result] = {}
        # By CTA, warpgroup and slot: the last wgmma that took its A from there.
        self._readers: dict[tuple[int, int, int], Party] = {}

    def before(self, strand: Strand, pc: int, d_slots: Sequence[int], *, adds: bool) -> Mapping[int, Slices | None]:
        """Gives the slices of the wgmma whose result this one adds to."""
        earlier = self.results.pop(id(strand.registers[d_slots[0]].base), None)
        is_unset = not earlier and any(strand.registers[slot] is UNSET[32] for slot in d_slots)
        if adds and is_unset and self.reports.is_first(UNWRITTEN.name, "registers"):
            hint = "Set the accumulator to 0 first, or give the first wgmma a scale-d of 0."
            self.reports.add(UNWRITTEN.error("this wgmma adds to registers that nothing has set", hint), strand, pc)
        if not adds and earlier:
            report_lost_accumulator(self.reports, strand, pc, earlier.parties[0].pc, "scale-d")
        return earlier.slices if earlier and adds else {}

    def after(self, result: Result, a_slots: Sequence[int]) -> None:
        self.results[id(result.block)] = result
        if len(self.results) > _MOST_RESULTS:
            del self.results[next(iter(self.results))]
        for party in result.parties:
            self._readers |= {
                (party.strand.cta.rank, party.threads.first // WARPGROUP_SIZE, slot): party for slot in a_slots
            }

    def _is_running(self, party: Party, strand: Strand) -> bool:
        threads, stamp = strand.threads.only(party.threads.bits), int(party.stamps[0])
        return bool(threads.count and self.clocks.of(strand.cta, threads)[:, stamp & AGENT_MASK].min() < stamp)

    def read(self, strand: Strand, pc: int, slots: Sequence[int]) -> None:
        for slot in slots:
            if result := self.results.pop(id(strand.registers[slot].base), None):
                for party in result.parties:
                    if self._is_running(party, strand):
                        self._report(strand, pc, party, "reads a register of D")

    def write(self, strand: Strand, pc: int, slots: Sequence[int]) -> None:
        for group in strand.threads.by_group(WARPGROUP_SIZE):
            for slot in slots:
                party = self._readers.pop((strand.cta.rank, group.first // WARPGROUP_SIZE, slot), None)
                if party and self._is_running(party, strand):
                    self._report(strand, pc, party, "overwrites a register of A")

    def forget_readers(self) -> None:
        """ptxas waits before it stores an accumulator on the stack, which frees the registers of A too."""
        self._readers.clear()

    def _report(self, strand: Strand, pc: int, party: Party, what: str) -> None:
        if self.reports.is_first(IN_FLIGHT.name, what):
            queue = self.clocks.agent_of(int(party.stamps[0]))
            message = f"this {what} while the wgmma on line {self.kernel.line_name(party.pc)} may still be running"
            commit = "wgmma.commit_group and " if queue.committed < party.stamps[0] & ~NOTHING else ""
            hint = f"Put {commit}a wgmma.wait_group whose count covers that wgmma before this."
            self.reports.add(IN_FLIGHT.error(message, hint), strand, pc, strand.threads.only(party.threads.bits).first)


def _spill(step: Step, strand: Strand) -> int | Wait | None:
    if strand.watch:
        strand.watch.registers.forget_readers()
    return step(strand)


def with_register_checks(instruction: RunInstruction, step: Step) -> Step:
    """Around any instruction that uses the registers of a wgmma or a tcgen05.ld.

    Libraries rely on a thread's use of what tcgen05.ld has loaded to wait for the load, as tcgen05.wait::ld would.
    """
    slots, pc = _slots_of(instruction.function), instruction.pc
    uses, writes = instruction.function.uses_and_writes[instruction.index]
    is_move = instruction.name == "mov" and "{" not in "".join(instruction.operands)
    # Under -G, nvcc keeps an accumulator on the stack, and ptxas waits for each wgmma before that store.
    is_spill = instruction.name == "st" and instruction.operands[0].startswith("[%SP")
    if is_spill and not slots.d.isdisjoint(uses):
        return functools.partial(_spill, step)
    if is_move or is_spill:
        uses = []
    read, written = [slot for slot in uses if slot in slots.d], [slot for slot in writes if slot in slots.a]
    uses_a_load = not slots.loaded.isdisjoint(uses)
    if not (read or written or uses_a_load) or instruction.opcode.startswith("wgmma"):
        return step

    def checked(strand: Strand) -> int | Wait | None:
        if watch := strand.watch:
            if read and watch.registers.results:
                watch.registers.read(strand, pc, read)
            if written:
                watch.registers.write(strand, pc, written)
            if uses_a_load and watch.sync.loading[strand.cta.rank] & strand.threads.bits:
                watch.sync.wait(Work.TMEM_LOADS, strand, None, None)
        return step(strand)

    return checked
