"""The asynchronous copies in which each thread moves a few bytes: cp.async, st.async and red.async."""

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.clocks import Work
from gpudesc.run.machine.mbarriers import mbarrier_at
from gpudesc.run.machine.spaces import OFFSET_MASK, own_offsets
from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.atomics import REDUCTIONS, reduction, update
from gpudesc.run.ops.loads_and_stores import MemoryAccess
from gpudesc.run.ops.mbarriers import mbarrier_place
from gpudesc.run.ops.queues import committing, waiting
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import CACHE_HINTS, RunInstruction, by_value
from gpudesc.run.program.kernel import Step
from gpudesc.run.results import Stop
from gpudesc.run.values import PRED, U32, U64, Array
from gpudesc.run_rules import ADDRESS

COMPLETES_BYTES = "mbarrier::complete_tx::bytes"


def _fetched(strand: Strand, addresses: Array, lengths: Array, size: int) -> Array:
    """`size` bytes for each thread, of which the first of its `lengths` come from global memory and the rest are 0."""
    memory = strand.cta.cluster.grid.memory
    if (lengths == size).all() and not np.bitwise_or.reduce(addresses) % size:
        (region, which, offsets), *_ = memory.parts(addresses, size, is_write=False)
        if which is ...:
            return region.vectors(np.uint8, size).take(offsets // size, axis=0)
    rows = np.zeros((len(addresses), size), np.uint8)
    if (addresses[lengths > 0] % size).any() or lengths.max() > size:
        raise Stop(ADDRESS.error(f"the source is not aligned to the {size} bytes of the copy, or has more"))
    for length in set(lengths.tolist()) - {0}:
        chosen = np.flatnonzero(lengths == length)
        for region, which, offsets in memory.parts(addresses[chosen], length, is_write=False):
            rows[chosen[which], :length] = region.rows(length)[offsets]
    return rows


@operation("cp.async.ca", "cp.async.cg")
def copy_to_shared(instruction: RunInstruction) -> Step:
    """A fourth operand gives the bytes to read, or is a predicate that says to read none."""
    instruction.need("shared", "shared::cta")
    instruction.need("global")
    operands = instruction.operands[: -1 if instruction.take("L2::cache_hint") else None]
    instruction.take_all(*CACHE_HINTS)
    read_target, read_source = instruction.address(operands[0]), instruction.address(operands[1])
    size, limit = instruction.constant(operands[2]), operands[-1]
    is_predicate = any(instruction.bits_of(slot) == 1 for slot in instruction.slots(limit.lstrip("!")))
    read_limit = instruction.source(limit, PRED if is_predicate else U32)

    def step(strand: Strand) -> None:
        registers, threads = strand.registers, strand.threads
        lengths = ~read_limit(registers) * size if is_predicate else read_limit(registers)
        sources = threads.each(read_source(registers).astype(U64.dtype))
        offsets = own_offsets(strand, PtxSpace.SHARED, threads.each(read_target(registers)), size)
        lengths, indexes = threads.each(lengths), offsets // size
        if watch := strand.watch:
            origins = (sources.astype(np.int64) * (lengths == size))[:, None]
            watch.copy_in(
                watch.sync.issue(Work.THREAD_COPIES, strand, threads, instruction.pc),
                strand.cta,
                size,
                indexes,
                origins,
            )
        strand.cta.shared.vectors(np.uint8, size)[indexes] = _fetched(strand, sources, lengths, size)

    return step


@operation("cp.async.commit_group")
def commit(instruction: RunInstruction) -> Step:
    return committing(Work.THREAD_COPIES)


@operation("cp.async.wait_group", "cp.async.wait_all")
def wait(instruction: RunInstruction) -> Step:
    pending = None if instruction.name.endswith("all") else instruction.constant(instruction.expect_operands(1)[0])
    return waiting(Work.THREAD_COPIES, instruction.pc, pending)


@operation("st.async", "red.async")
def store_to_cluster(instruction: RunInstruction) -> Step:
    """A store or a reduction in another CTA's shared memory, whose bytes count on an mbarrier there."""
    address, source, mbarrier = instruction.expect_operands(3)
    instruction.need(COMPLETES_BYTES)
    name = instruction.need(*REDUCTIONS) if instruction.name == "red.async" else "exch"
    access = MemoryAccess(instruction, address)
    readers, read_mbarrier, combine = (
        access.sources(source),
        instruction.address(mbarrier),
        reduction(name, access.kind),
    )

    def step(strand: Strand) -> None:
        update(strand, access, (combine, combine), access.rows_of(strand, readers), is_watched=False)
        for (at,), bits in by_value(strand, [read_mbarrier]).items():
            barrier = mbarrier_at(*mbarrier_place(strand.cta, at, access.space))
            for warp in strand.threads.only(bits).by_group(WARP_SIZE):
                if strand.watch:
                    indexes = (warp.each(access.read_address(strand.registers)) & OFFSET_MASK).astype(
                        np.intp
                    ) // access.size
                    strand.watch.deliver(barrier, strand, warp.first, instruction.pc, barrier.cta, access.size, indexes)
                barrier.complete(warp.count * access.size, instruction.pc)

    return step
