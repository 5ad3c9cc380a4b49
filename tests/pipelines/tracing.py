"""Records the operands with which a run executes each instruction that `scan` reads."""

from typing import NamedTuple
from unittest import mock

from gpudesc.run.machine.threads import Wait
from gpudesc.run.ops.building import build
from gpudesc.run.program.instruction import RunInstruction, by_value
from gpudesc.run.program.typed import Typed
from gpudesc.run.values import PRED
from gpudesc.scan.ir.sites import is_of_interest


class Execution(NamedTuple):
    """One instruction with one set of operand `values`, executed by the `threads` of a CTA, which have a bit each.

    `ends` has, for each matrix in shared memory, the address after its last byte.
    """

    line: int
    opcode: str
    cta: object
    threads: int
    values: dict[str, int]
    ends: dict[str, int]


def traced(launch):
    """Runs a launch, and gives its result and its executions in order."""
    executions = []

    def build_traced(kernel, pc):
        step = build(kernel, pc)
        typed = is_of_interest(kernel.opcode_at(pc)) and Typed.if_known(RunInstruction(kernel, pc))
        return _recording(step, typed, executions) if typed else step

    with mock.patch("gpudesc.run.launch.build", build_traced):
        return launch.run(), executions


def _inputs(typed):
    """The names of the operands that are one integer each, and that the instruction does not write."""
    instruction = typed.instruction
    written = instruction.function.uses_and_writes[instruction.index][1]
    for name, role in typed.draft.family.operands.items():
        operand = typed.draft.fields[name]
        is_integer = isinstance(operand, str | int) and operand != "_" and role.width > 1
        if is_integer and set(written).isdisjoint(instruction.slots(str(operand))):
            yield name


def _recording(step, typed, executions):
    instruction, names = typed.instruction, list(_inputs(typed))
    line, is_mma = instruction.kernel.line_of(instruction.pc), "mma" in instruction.opcode and "b" in names
    readers = [instruction.source(instruction.guard or "1", PRED), *map(typed.reader, names)]

    def recorded(strand):
        before = by_value(strand, readers)
        outcome = step(strand)
        for (is_enabled, *values), bits in before.items():
            # The step leaves in the strand only those threads that it has executed.
            threads = bits & strand.threads.bits
            if is_enabled and threads and not isinstance(outcome, Wait):
                matrices = typed.verdict(strand, strand.threads.only(threads).first).operands if is_mma else {}
                ends = {name: matrix.end for name, matrix in matrices.items() if matrix}
                by_name = dict(zip(names, values, strict=True))
                executions.append(Execution(line, instruction.opcode, strand.cta, threads, by_name, ends))
        return outcome

    return recorded
