"""atom and red, and the ways in which they and the reducing copies combine two values."""

import operator
from collections.abc import Callable, Iterator

import numpy as np

from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.machine.shared_memory import SharedMemory
from gpudesc.run.machine.spaces import parts_of
from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.floats import extreme_of
from gpudesc.run.ops.loads_and_stores import MemoryAccess, as_flag, polling, write_rows
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.rounding import flushed, rounded
from gpudesc.run.values import Array, ScalarType, Value

# From the value in memory and the operand to the new value.
Combine = Callable[[Array, Array], Value]

REDUCTIONS: dict[str, Combine] = {
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": np.minimum,
    "max": np.maximum,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
}


def reduction(name: str, kind: ScalarType, *, flushes: bool = False) -> Combine:
    """For arrays of any element type, whose bytes are taken as elements of `kind`."""

    def combine(old: Array, new: Array) -> Value:
        if kind.is_float and name in ("min", "max"):
            return extreme_of(old, new, is_least=name == "min", keeps_nan=False)
        if kind.is_float and kind.element.bits == 16:
            return rounded(old.astype(np.float64) + new.astype(np.float64), kind.element, "rn")
        return flushed(flushed(old) + flushed(new)) if flushes else REDUCTIONS[name](old, new)

    def on_bytes(old: Array, new: Array) -> Value:
        return combine(old.view(kind.dtype), np.ascontiguousarray(new).view(kind.dtype)).view(old.dtype)

    return on_bytes


def _turns(indexes: Array) -> Iterator[Array]:
    """Positions in `indexes`, in groups within which no index repeats. Repeats come in the order of their threads."""
    order = np.argsort(indexes, kind="stable")
    turn = np.arange(len(order)) - np.searchsorted(indexes[order], indexes[order])
    yield from np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])


def update(
    strand: Strand, access: MemoryAccess, combines: tuple[Combine, Combine], operands: Array, *, is_watched: bool = True
) -> Array:
    """Combine each thread's row with memory, and give the old rows. The second function is for shared memory."""
    addresses = np.broadcast_to(access.addresses(strand), strand.threads.count)
    olds = np.empty((strand.threads.count, access.count), access.kind.raw.dtype)
    for block, which, offsets in parts_of(strand, access.space, addresses, access.size, is_write=True):
        vectors, indexes = block.vectors(olds.dtype, access.count), offsets // access.size
        positions, combine = np.arange(len(olds))[which], combines[isinstance(block, SharedMemory)]
        if is_watched and strand.watch and isinstance(block, SharedMemory):
            strand.watch.update(
                strand, strand.threads.among(which), access.instruction.pc, block.cta, access.size, indexes
            )
        for turn in _turns(indexes):
            old = olds[positions[turn]] = vectors[indexes[turn]]
            vectors[indexes[turn]] = combine(old, operands[positions[turn]])
    return olds


def _compare_and_swap(old: Array, operands: Array) -> Value:
    expected, new = np.hsplit(operands, 2)
    return np.where((old == expected).all(axis=1, keepdims=True), new, old)


@operation("atom", "red")
def atomic(instruction: RunInstruction) -> Step:
    """An add of f32 flushes subnormal numbers in global memory, but not in shared memory."""
    target, address, *sources = instruction.operands if instruction.name == "atom" else ("", *instruction.operands)
    name, keeps_subnormals = instruction.need(*REDUCTIONS, "cas"), instruction.take("noftz")
    access = MemoryAccess(instruction, address)
    if access.space not in (PtxSpace.GENERIC, PtxSpace.GLOBAL, PtxSpace.SHARED, PtxSpace.SHARED_CLUSTER):
        raise instruction.unmodelled()
    readers = [read for text in sources[: 1 + (name == "cas")] for read in access.sources(text)]
    combines: tuple[Combine, Combine] = _compare_and_swap, _compare_and_swap
    if name != "cas":
        flushes = access.kind.name == "f32" and not keeps_subnormals
        combines = reduction(name, access.kind, flushes=flushes), reduction(name, access.kind)
    writers = access.results(target) if target not in ("", "_") else []

    def step(strand: Strand) -> None:
        strand.cta.cluster.show_order()
        olds = update(strand, access, combines, access.rows_of(strand, readers))
        if writers:
            write_rows(strand, writers, olds.view(access.kind.dtype) if access.kind.is_signed else olds)

    return polling(
        access, as_flag(access, step, acquires=bool(writers) or access.space is not PtxSpace.GLOBAL, releases=True)
    )
