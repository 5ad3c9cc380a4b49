"""Branches, calls, and the ways in which a thread ends."""

import functools
from collections.abc import Callable

from gpudesc.phrases import quote
from gpudesc.ptx.declarations import Variable
from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.printing import SYSTEM_CALLS
from gpudesc.run.ops.registry import nothing, operation
from gpudesc.run.program.function import KernelFunction
from gpudesc.run.program.instruction import CACHE_HINTS, RunInstruction, items_of
from gpudesc.run.program.kernel import EXITED, Kernel, Step
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import PRED, TYPES, U32, U64
from gpudesc.run_rules import ADDRESS, TRAP

Jump = Callable[[Strand], int]

_FIRST_TRIP = U32.dtype(0)
# The instructions that change no value, each with its modifiers other than those that name a cache.
_HINTS = {
    "nanosleep": ("u32",),
    "pmevent": ("mask",),
    "griddepcontrol": ("launch_dependents", "wait"),
    "prefetch": ("global", "local", "const", "param", "tensormap", "valid_addr"),
    "prefetchu": (),
    "applypriority": ("global",),
    "discard": ("global",),
}


def _jump(function: KernelFunction, source: int, target: int) -> Jump:
    """From one block to another. A jump to the head of a loop counts the trip."""
    pc, slot = function.first_pcs[target], function.trip_slots.get(target)
    if slot is None:
        return lambda strand: pc
    is_next_trip = target in function.loops[source]

    def to_loop_head(strand: Strand) -> int:
        strand.registers[slot] = strand.registers[slot] + 1 if is_next_trip else _FIRST_TRIP
        return pc

    return to_loop_head


def _jumps(instruction: RunInstruction) -> list[Jump]:
    """One for each label that a branch names."""
    if not (targets := instruction.function.body.targets_of(instruction.index)):
        raise instruction.unmodelled()
    return [_jump(instruction.function, instruction.block, target) for target in targets]


def fall_through(kernel: Kernel, pc: int) -> Step:
    """The step after a block's last statement. The last block of a function returns."""
    function, block, _ = kernel.code[pc]
    return (
        _jump(function, block, block + 1) if block + 1 in function.successors[block] else _returning(kernel, function)
    )


@operation("bra")
def branch(instruction: RunInstruction) -> Step:
    instruction.take("uni")
    pc = instruction.pc
    instruction.expect_operands(1)
    jump = _jumps(instruction)[0]
    if not instruction.guard:
        return jump
    condition, instruction.guard = instruction.source(instruction.guard, PRED), None

    def conditional(strand: Strand) -> int | None:
        taken = strand.threads.where(condition(strand.registers))
        if taken == strand.threads.bits:
            return jump(strand)
        if taken:
            other = strand.split_off(taken, pc)
            other.pc = jump(other)
        return None

    return conditional


@operation("brx.idx")
def indexed_branch(instruction: RunInstruction) -> Step:
    instruction.take("uni")
    instruction.may_leave = True
    read_case, jumps = instruction.source(instruction.expect_operands(2)[0], U32), _jumps(instruction)

    def step(strand: Strand) -> int:
        case = strand.agreed(read_case(strand.registers), instruction.pc)
        if case >= len(jumps):
            raise Stop(TRAP.error(f"the index is {case}, but there are only {len(jumps)} labels"))
        return jumps[case](strand)

    return step


@operation("ret")
def return_(instruction: RunInstruction) -> Step:
    instruction.take("uni")
    instruction.expect_operands(0)
    instruction.may_leave = True
    return _returning(instruction.kernel, instruction.function)


def _returning(kernel: Kernel, function: KernelFunction) -> Step:
    def step(strand: Strand) -> int:
        if not strand.calls:
            return EXITED
        call, strand.calls = strand.calls[-1], strand.calls[:-1]
        kernel.returns[call, function](strand)
        return call + 1

    return step


@operation("exit")
def exit_(instruction: RunInstruction) -> Step:
    instruction.expect_operands(0)
    instruction.may_leave = True
    return lambda strand: EXITED


@operation("trap", "brkpt")
def trap(instruction: RunInstruction) -> Step:
    def step(strand: Strand) -> None:
        raise Stop(TRAP.error(f"the kernel runs into {instruction.name}", "See which test leads here."))

    return step


@operation("call")
def call(instruction: RunInstruction) -> Step:
    instruction.take("uni")
    kernel, pc, operands = instruction.kernel, instruction.pc, list(instruction.expect_operands(1, 2, 3, 4))
    results = items_of(operands.pop(0)) if operands[1:] and operands[0].startswith("(") else []
    name, arguments = operands[0], items_of(operands[1]) if operands[1:] and operands[1].startswith("(") else []
    if name in SYSTEM_CALLS and name not in kernel.functions:
        return SYSTEM_CALLS[name](instruction, results, arguments)
    kernel.junctions.add(pc + 1)
    instruction.may_leave = True
    if not instruction.slots(name):
        return _call_of(instruction, name, results, arguments)
    read_pointer = instruction.source(name, U64)

    @functools.cache
    def call_at(address: int) -> Step:
        for name, own in kernel.module.function_addresses.items():
            if own == address:
                return _call_of(instruction, name, results, arguments)
        raise Stop(ADDRESS.error(f"it calls {address:#x}, which is no function", "Take the pointer in device code."))

    return lambda strand: call_at(strand.agreed(read_pointer(strand.registers), pc))(strand)


def _call_of(instruction: RunInstruction, name: str, results: list[str], arguments: list[str]) -> Step:
    kernel, pc = instruction.kernel, instruction.pc
    if not (callee := kernel.functions.get(name)):
        raise unmodelled(f"the external function {quote(name)}")
    if len(arguments) != len(callee.parameters) or len(results) > len(callee.results):
        raise unmodelled(f"a call that does not match the parameters of {quote(name)}")
    passes = [
        _passing(instruction, callee, *pair, is_result=False) for pair in zip(arguments, callee.parameters, strict=True)
    ]
    returns = [
        _passing(instruction, callee, *pair, is_result=True) for pair in zip(results, callee.results, strict=False)
    ]
    kernel.returns[pc, callee] = lambda strand: [hand_over(strand) for hand_over in returns]

    def step(strand: Strand) -> int:
        if any(kernel.code[each].function is callee for each in (*strand.calls, pc)):
            raise unmodelled(f"the recursive call of {quote(name)}")
        for hand_over in passes:
            hand_over(strand)
        strand.calls = (*strand.calls, pc)
        return callee.first_pcs[0]

    return step


def _passing(
    instruction: RunInstruction, callee: KernelFunction, text: str, formal: Variable, *, is_result: bool
) -> Step:
    """Copies an argument to the callee, or a result back. Each side has it in a register or in its frame."""
    size, own = formal.size or 0, instruction.function.locals.get(text)
    if own and formal.name in callee.locals:
        if not 0 < size <= (own[1].size or 0):
            raise unmodelled(f"passing {quote(text)} for a parameter of another size")
        source, target = (own[0], callee.locals[formal.name][0])[:: -1 if is_result else 1]

        def between_frames(strand: Strand) -> None:
            frames, threads = strand.cta.frames, strand.threads.numbers
            frames[threads, target : target + size] = frames[threads, source : source + size]

        return between_frames
    slots = callee.slots_of(formal.name)
    if own or len(slots) != 1:
        raise unmodelled(f"passing {quote(text)} between a register and a .param variable")
    kind = TYPES.get(f"b{instruction.bits_of(slots[0])}", PRED)
    read = instruction.slot_reader(slots[0], kind) if is_result else instruction.source(text, kind)
    write = instruction.result(text, kind) if is_result else instruction.slot_writer(slots[0], kind)
    return lambda strand: write(strand.registers, read(strand.registers))


@operation(*_HINTS)
def hint(instruction: RunInstruction) -> Step:
    """These only change when things happen. An earlier launch has always ended before a run begins."""
    instruction.take_all("L1", "L2", *CACHE_HINTS, *_HINTS[instruction.name])
    return nothing


@operation("createpolicy")
def cache_policy(instruction: RunInstruction) -> Step:
    """A policy is opaque, and changes no value."""
    instruction.need("range", "fractional", "cvt")
    instruction.take_all("global", "L2", *CACHE_HINTS)
    kind = TYPES[instruction.need("b64")]
    write, policy = instruction.result(instruction.expect_operands(1, 2, 4)[0], kind), kind.dtype(0)
    return lambda strand: write(strand.registers, policy)
