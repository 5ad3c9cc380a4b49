"""Where each byte of a register came from, on its way from a load or an MMA to a store or another MMA.

A strand keeps these by slot, beside the value that they describe. Any other write to the slot makes them void.
"""

import collections
import functools
from collections.abc import Callable, Sequence

import numpy as np

from gpudesc.run.checks.origins import ACCUMULATOR
from gpudesc.run.machine.threads import Strand, Threads, Wait
from gpudesc.run.program.function import KernelFunction
from gpudesc.run.program.instruction import RunInstruction, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import TYPES, U32, Array

# A byte's origin in each thread of the CTA is an array's entry plus an offset. The flag says if it is an accumulator's.
ByteOrigin = tuple[Array, int, bool] | None
Bytes = tuple[ByteOrigin, ...]

_MOVES = ("mov", "prmt", "cvt")
# These keep an accumulator's element in its place. What they make of loaded values is not followed.
_ELEMENTWISE = ("add", "sub", "mul", "fma", "div", "neg", "abs", "min", "max", "ex2", "tanh", "rcp")
_SINKS = ("st.", "stmatrix", "tcgen05.st", "wgmma.mma")
_NOT_SHARED = (".global", ".local", ".param")


@functools.lru_cache(maxsize=1024)
def _is_carrier(opcode: str) -> bool:
    name, kind = opcode.partition(".")[0], TYPES.get(opcode.rpartition(".")[2])
    return name in _MOVES or (name in _ELEMENTWISE and bool(kind and kind.is_float))


@functools.lru_cache(maxsize=16)
def followed_slots(function: KernelFunction) -> frozenset[int]:
    """The registers whose bytes may reach shared memory, tensor memory or an MMA."""
    sources_of: dict[int, list[int]] = collections.defaultdict(list)
    waiting: list[int] = []
    for opcode, (uses, writes) in zip(function.body.opcodes, function.uses_and_writes, strict=True):
        if opcode.startswith(_SINKS) and not any(space in opcode for space in _NOT_SHARED):
            waiting += uses[len(writes) :]
        elif _is_carrier(opcode):
            for slot in writes:
                sources_of[slot] += uses
    followed = set(waiting)
    while waiting:
        new = set(sources_of[waiting.pop()]) - followed
        followed |= new
        waiting += new
    return frozenset(followed)


def is_followed(instruction: RunInstruction) -> bool:
    """Whether the origins of an instruction's results are of use."""
    return instruction.kernel.has_mma and not followed_slots(instruction.function).isdisjoint(instruction.written)


def bytes_of(strand: Strand, slot: int | None, size: int) -> Bytes:
    """The origins of a register's low bytes."""
    entry = strand.origins.get(slot)  # type: ignore[arg-type]
    if entry and entry[0] is strand.registers[slot]:  # type: ignore[index]
        found: Bytes = entry[1]
        return found if len(found) == size else (*found, *(None,) * size)[:size]
    return (None,) * size


def note_results(strand: Strand, slots: Sequence[int], origins: Bytes) -> None:
    """The bytes go to the slots in equal parts."""
    size = len(origins) // len(slots)
    for place, slot in enumerate(slots):
        strand.origins[slot] = strand.registers[slot], origins[place * size : (place + 1) * size]


def note_loaded(strand: Strand, slots: Sequence[int], size: int, origins: Array) -> None:
    """`origins` has a row for each thread, with an origin for each equal part of its `size` bytes."""
    if origins.any():
        part, is_accumulator = size // origins.shape[1], bool(origins.max() >= ACCUMULATOR)
        columns = strand.threads.spread(origins.T)
        note_results(strand, slots, tuple((column, byte, is_accumulator) for column in columns for byte in range(part)))


def origins_in(
    strand: Strand, threads: Threads, slots: Sequence[int | None], size: int, largest_part: int = 16
) -> Array | None:
    """Of some registers of `size` bytes: a row for each thread, in as few equal parts as there can be."""
    found = [each for slot in slots for each in bytes_of(strand, slot, size)]
    if not any(found):
        return None
    part = min(len(found) & -len(found), largest_part)
    for place in range(1, len(found)):
        before, this = found[place - 1], found[place]
        follows = before[0] is this[0] and before[1] + 1 == this[1] if before and this else before is this
        if not follows:
            part = min(part, place & -place)
    origins = np.zeros((len(found) // part, threads.count), np.int64)
    offsets = np.zeros((len(origins), 1), np.int64)
    for place, each in enumerate(found[::part]):
        if each:
            origins[place], offsets[place] = threads.pick(each[0]), each[1]
    return np.where(origins, origins + offsets, 0).T


def source_slots(instruction: RunInstruction, text: str) -> list[int | None]:
    """None stands for a constant."""
    return [slot for item in items_of(text) for slot in instruction.slots(item) or (None,)]


def with_origins(instruction: RunInstruction, step: Step) -> Step:
    """Let a move, a conversion or an elementwise operation hand origins on."""
    if not (_is_carrier(instruction.opcode) and is_followed(instruction)):
        return step
    sources = [source_slots(instruction, text) for text in instruction.operands[1:]]
    slots = [slot for each in sources for slot in each if slot is not None]
    rule, results = _rule(instruction, sources), instruction.written
    if not (slots and rule) or len(results) < len(items_of(instruction.operands[0])):
        return step

    def carrying(strand: Strand) -> int | Wait | None:
        origins = None if strand.origins.keys().isdisjoint(slots) else rule(strand)
        step(strand)
        if origins and any(origins):
            note_results(strand, results, origins)
        return None

    return carrying


def _rule(instruction: RunInstruction, sources: list[list[int | None]]) -> Callable[[Strand], Bytes | None] | None:
    """The function that gives the origins of an instruction's result."""
    kinds = [TYPES[word] for word in instruction.opcode.split(".") if word in TYPES]
    size, firsts = kinds[0].bits // 8, [each[0] for each in sources]
    if instruction.name == "mov":
        return lambda strand: tuple(
            each for slot in sources[0] for each in bytes_of(strand, slot, size // len(sources[0]))
        )
    if instruction.name == "prmt":
        selector = instruction.literal(instruction.operands[3], U32)
        if selector is None or instruction.opcode != "prmt.b32":
            return None
        picks = [selector >> 4 * place & 0xF for place in range(4)]
        return lambda strand: tuple(
            map((*bytes_of(strand, firsts[0], 4), *bytes_of(strand, firsts[1], 4), *(None,) * 8).__getitem__, picks)
        )
    if instruction.name == "cvt":
        result, source = kinds[0], kinds[-1]
        if not (result.is_float or source.is_float):
            return lambda strand: (*bytes_of(strand, firsts[0], source.bits // 8), *(None,) * size)[:size]
        if source.elements > 1 or result.element.bits < 8:
            return None
        # Narrower floats and integers that are loaded may be packed for the kernel, in no strided order.
        keeps_loaded, element_size = source.name == "f32", result.element.bits // 8
        return lambda strand: tuple(
            (first[0], first[1] + byte, first[2]) if first and (keeps_loaded or first[2]) else None
            for slot in reversed(firsts)
            for first in bytes_of(strand, slot, 1)
            for byte in range(element_size)
        )
    return functools.partial(_the_one_accumulator, firsts, size)


def _the_one_accumulator(slots: list[int | None], size: int, strand: Strand) -> Bytes | None:
    chosen = None
    for slot in slots:
        origins = bytes_of(strand, slot, size)
        if (first := origins[0]) and first[2]:
            if chosen and chosen[0] and (chosen[0][0] is not first[0] or chosen[0][1] != first[1]):
                return None
            chosen = origins
    return chosen
