"""Builds the step at a pc: finds its operation, and wraps that in the guard and in the wait for a whole warp."""

import importlib
import pkgutil
from pathlib import Path

import numpy as np

from gpudesc.findings import DescriptorError
from gpudesc.intrinsics.dialects.ptx_opcodes import family_of_opcode
from gpudesc.run.checks.async_registers import with_register_checks
from gpudesc.run.checks.register_origins import with_origins
from gpudesc.run.machine.endings import too_few_threads
from gpudesc.run.machine.threads import Strand, Wait
from gpudesc.run.ops.control import fall_through
from gpudesc.run.ops.registry import FAMILY_OPERATIONS, FLOAT_OPERATIONS, OPERATIONS
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import MMA_OR_COPY, Kernel, Step
from gpudesc.run.program.typed import Typed
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import PRED, TYPES

# Importing a file of operations enters them in the tables.
for _module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    importlib.import_module(f"{__package__}.{_module.name}")


def build(kernel: Kernel, pc: int) -> Step:
    function, block, index = kernel.code[pc]
    if index == function.body.end_of(block):
        return fall_through(kernel, pc)
    instruction = RunInstruction(kernel, pc)
    try:
        step = _operation(instruction)
    except DescriptorError:
        raise
    except (IndexError, TypeError, ValueError) as error:
        # An operation unpacks the operands that its instruction must have.
        raise unmodelled(f"{instruction.opcode} with these {len(instruction.operands)} operands") from error
    if instruction.modifiers:
        raise unmodelled(f"the modifier .{instruction.modifiers[0]} of {instruction.opcode}")
    if kernel.has_mma:
        step = with_register_checks(instruction, with_origins(instruction, step))
    if MMA_OR_COPY.match(instruction.opcode):
        step = _counted(pc, step)
    if instruction.group_size:
        step = _with_whole_groups(instruction, step)
    return _guarded(instruction, step) if instruction.guard else step


def _operation(instruction: RunInstruction) -> Step:
    words = [instruction.name, *instruction.modifiers]
    types = [TYPES[word] for word in words if word in TYPES]
    if instruction.name in FLOAT_OPERATIONS and types and types[-1].is_float:
        return FLOAT_OPERATIONS[instruction.name](instruction)
    for length in range(len(words), 0, -1):
        if (name := ".".join(words[:length])) in OPERATIONS:
            instruction.name, instruction.modifiers = name, words[length:]
            return OPERATIONS[name](instruction)
    family = family_of_opcode(instruction.opcode)
    if not family or family.name not in FAMILY_OPERATIONS:
        raise unmodelled(instruction.opcode)
    typed = Typed(instruction)
    instruction.modifiers.clear()
    step = FAMILY_OPERATIONS[family.name](typed)
    typed.refuse_the_rest()
    return step


def _counted(pc: int, step: Step) -> Step:
    def counted(strand: Strand) -> int | Wait | None:
        strand.cta.cluster.grid.reached.add(pc)
        return step(strand)

    return counted


def _with_whole_groups(instruction: RunInstruction, step: Step) -> Step:
    """Hold the threads of a warp or a warpgroup at an .aligned instruction until all of them are there."""
    pc, size = instruction.pc, instruction.group_size
    instruction.may_leave = True

    def held(strand: Strand) -> int | Wait | None:
        if incomplete := strand.threads.in_incomplete_groups(size):
            if incomplete != strand.threads.bits:
                strand.split_off(incomplete, pc)
            elif strand.threads.group_mates(size) & strand.cta.alive:
                return strand.waits(Wait.OTHER_THREADS)
            else:
                raise Stop(too_few_threads(strand, pc))
        return step(strand)

    return held


def _guarded(instruction: RunInstruction, step: Step) -> Step:
    guard = instruction.source(instruction.guard or "", PRED)
    following, written, may_leave = instruction.pc + 1, instruction.written, instruction.may_leave
    if may_leave:
        instruction.kernel.junctions.add(following)

    def guarded(strand: Strand) -> int | Wait | None:
        registers, threads = strand.registers, strand.threads
        holds = guard(registers)
        active = threads.where(holds)
        if not active:
            return None
        if may_leave:
            # The other threads go ahead, and wait at the next instruction until the scheduler has run these.
            if active != threads.bits:
                strand.split_off(~active, following)
            outcome = step(strand)
            return following if outcome is None else outcome
        if active == threads.bits:
            return step(strand)
        before = [registers[slot] for slot in written]
        strand.threads = threads.only(active)
        step(strand)
        strand.threads = threads
        for slot, old in zip(written, before, strict=True):
            registers[slot] = np.where(holds, registers[slot], old)
        return None

    return guarded
