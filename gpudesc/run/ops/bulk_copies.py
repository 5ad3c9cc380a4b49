"""Bulk copies, which move a run of bytes, and launch control, which answers in the same way."""

from collections.abc import Iterator

import numpy as np

from gpudesc.geometry.storage import CHUNK
from gpudesc.intrinsics.vocabulary import Space as Destination
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.clocks import Work
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.mbarriers import Mbarrier, mbarrier_at
from gpudesc.run.machine.spaces import OFFSET_MASK, global_bytes, shared_place
from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.atomics import Combine, reduction
from gpudesc.run.ops.mbarriers import mbarrier_place
from gpudesc.run.ops.queues import committing, waiting
from gpudesc.run.ops.registry import family_operation, nothing, operation
from gpudesc.run.ops.thread_copies import COMPLETES_BYTES
from gpudesc.run.program.instruction import RunInstruction, by_value, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import Typed
from gpudesc.run.results import Stop
from gpudesc.run.values import PRED, TYPES, U32, U64, Array
from gpudesc.run_rules import ADDRESS

# The opaque answer of launch control: a CTA's x, y and z, and whether its cluster was cancelled.
_ANSWER_BYTES = 16


class Delivery:
    """Where a copy into shared memory arrives: at `dst` in one CTA, or with a mask at that offset in several."""

    def __init__(self, typed: Typed) -> None:
        self.pc = typed.instruction.pc
        self.space = PtxSpace.SHARED if typed.get("space") is Destination.CTA else PtxSpace.SHARED_CLUSTER
        self.is_multicast, self.is_for_pairs = typed.get("multicast_mask") is not None, typed.get("cta_group") == 2
        self.readers = [typed.reader(name) for name in ("dst", "mbarrier", "multicast_mask")]
        typed.accept("multicast_bits", "cache_hint", "scope")

    def ends(self, cta: Cta, size: int, dst: int, mbarrier: int, mask: int) -> Iterator[tuple[Cta, int, Mbarrier]]:
        """Each CTA that gets the bytes, their offset, and the mbarrier that counts them."""
        owner, offset = shared_place(cta, dst, size, self.space)
        signalled, barrier_offset = mbarrier_place(
            cta, mbarrier, PtxSpace.SHARED_CLUSTER if self.is_for_pairs else self.space
        )
        if not self.is_multicast and signalled.rank ^ owner.rank > self.is_for_pairs:
            message = f"the bytes go to {owner.name_of()}, but the mbarrier lies in {signalled.name_of()}"
            raise Stop(ADDRESS.error(message, "Map both addresses to one CTA. Only cta_group::2 may signal the peer."))
        for receiver in cta.cluster.ctas_in(mask) if self.is_multicast else (owner,):
            if self.is_multicast:
                # With cta_group::2 the mbarrier's address says which CTA of each receiver's pair is told.
                goes_to_peer = self.is_for_pairs and (receiver.rank ^ signalled.rank) & 1
                yield receiver, offset, mbarrier_at(receiver.peer if goes_to_peer else receiver, barrier_offset)
            else:
                yield receiver, offset, mbarrier_at(signalled, barrier_offset)


def _own_shared(cta: Cta, address: int, size: int) -> Array:
    _, offset = shared_place(cta, address, size, PtxSpace.SHARED)
    return cta.shared.data[offset : offset + size]


def _chunks(address: int, size: int) -> Array:
    first = (address & OFFSET_MASK) // CHUNK
    return np.arange(first, first + size // CHUNK)


def _combination(typed: Typed) -> Combine:
    if not typed.get("reduction"):
        return lambda old, new: new
    flushes = typed["type"] == "f32" and not typed.get("noftz")
    typed.accept("noftz")
    return reduction(typed["reduction"], TYPES[typed["type"]], flushes=flushes)


@family_operation("bulk-load", "bulk-cluster-copy", "bulk-store", "bulk-reduce")
def bulk_copy(typed: Typed) -> Step:
    combine = _combination(typed)
    return _to_global(typed, combine) if typed.get("mbarrier") is None else _to_shared(typed, combine)


def _to_shared(typed: Typed, combine: Combine) -> Step:
    delivery, is_from_global = Delivery(typed), typed.draft.family.name == "bulk-load"
    readers = [typed.reader("src"), typed.reader("size"), *delivery.readers]

    def step(strand: Strand) -> None:
        for thread, (src, size, *where), _ in typed.executions(strand, readers):
            ends = list(delivery.ends(strand.cta, size, *where))
            data = global_bytes(strand, src, size) if is_from_global else _own_shared(strand.cta, src, size)
            for receiver, offset, barrier in ends:
                if strand.watch and size:
                    party = strand.watch.deliver(
                        barrier, strand, thread, delivery.pc, receiver, CHUNK, _chunks(offset, size)
                    )
                    if not is_from_global:
                        strand.watch.copy_out(party, strand.cta, _chunks(src, size))
                target = receiver.shared.data[offset : offset + size]
                target[:] = combine(target, data)
                barrier.complete(size, delivery.pc)

    return step


def _to_global(typed: Typed, combine: Combine) -> Step:
    """A byte mask picks the bytes of each 16 that are stored."""
    typed.accept("cache_hint", "scope")
    readers, is_masked = (
        list(map(typed.reader, ("dst", "src", "size", "byte_mask"))),
        typed.get("byte_mask") is not None,
    )

    def step(strand: Strand) -> None:
        for thread, (dst, src, size, mask), _ in typed.executions(strand, readers):
            data, target = _own_shared(strand.cta, src, size), global_bytes(strand, dst, size, is_write=True)
            if (watch := strand.watch) and size:
                party = watch.sync.issue(
                    Work.BULK_GROUP, strand, strand.threads.only(1 << thread), typed.instruction.pc
                )
                watch.store_out(party, strand.cta, _chunks(src, size))
            is_stored = mask >> np.arange(size) % CHUNK & 1 == 1 if is_masked else True
            np.copyto(target, combine(target, data), where=is_stored)

    return step


@family_operation("commit-group")
def commit(typed: Typed) -> Step:
    return committing(Work.BULK_GROUP)


@family_operation("wait-group")
def wait(typed: Typed) -> Step:
    """With .read it waits only until shared memory has been read, which is all that the checks follow."""
    typed.accept("read")
    return waiting(Work.BULK_GROUP, typed.instruction.pc, typed["count"])


@family_operation("bulk-prefetch", "tensor-prefetch")
def prefetch(typed: Typed) -> Step:
    typed.accept(*typed.draft.fields)
    return nothing


@operation("st.bulk")
def zero_shared(instruction: RunInstruction) -> Step:
    instruction.take("weak")
    instruction.take_space()
    readers = [instruction.address(instruction.operands[0]), instruction.source(instruction.operands[1], U64)]

    def step(strand: Strand) -> None:
        for (address, size), bits in by_value(strand, readers).items():
            own = _own_shared(strand.cta, address, size)
            if strand.watch and size:
                offsets, first = np.arange(0, size, 8) + (address & OFFSET_MASK), strand.threads.only(bits & -bits)
                strand.watch.store(
                    strand, first, instruction.pc, strand.cta, offsets, np.zeros((len(offsets), 8), np.uint8), None
                )
            own[:] = 0

    return step


@operation("clusterlaunchcontrol.try_cancel")
def cancel_cluster(instruction: RunInstruction) -> Step:
    """It succeeds while any cluster has not begun. So the first cluster takes over all the work."""
    for word in ("async", COMPLETES_BYTES, "b128"):
        instruction.need(word)
    instruction.take_space()
    is_multicast, readers = (
        instruction.take("multicast::cluster::all"),
        list(map(instruction.address, instruction.operands)),
    )

    def step(strand: Strand) -> None:
        cta, cluster = strand.cta, strand.cta.cluster
        for (address, mbarrier), bits in by_value(strand, readers).items():
            for _ in range(bits.bit_count()):
                number = cluster.take_over_another()
                answer = np.array((0,) * 4 if number is None else (*cluster.grid.shape.cta_id(number, 0), 1), np.uint32)
                for receiver in cluster.ctas if is_multicast else (cta,):
                    _own_shared(receiver, address, _ANSWER_BYTES)[:] = answer.view(np.uint8)
                    barrier = mbarrier_at(*mbarrier_place(receiver, mbarrier, PtxSpace.SHARED))
                    if strand.watch:
                        chunks, thread = _chunks(address, _ANSWER_BYTES), strand.threads.only(bits).first
                        strand.watch.deliver(barrier, strand, thread, instruction.pc, receiver, CHUNK, chunks)
                    barrier.complete(_ANSWER_BYTES, instruction.pc)

    return step


@operation("clusterlaunchcontrol.query_cancel")
def read_answer(instruction: RunInstruction) -> Step:
    words = {
        "is_canceled": [3],
        "get_first_ctaid": [0, 1, 2],
        **{f"get_first_ctaid::{x}": [n] for n, x in enumerate("xyz")},
    }
    places = words[instruction.need(*words)]
    instruction.take("v4")
    kind = PRED if instruction.need("pred", "b32") == "pred" else U32
    instruction.need("b128")
    target, source = instruction.expect_operands(2)
    halves, writers = (
        instruction.part_sources(source, U64),
        [instruction.result(text, kind) for text in items_of(target)],
    )

    def step(strand: Strand) -> None:
        for write, place in zip(writers, places, strict=False):
            word = (halves[place // 2](strand.registers) >> 32 * (place % 2)).astype(np.uint32)
            write(strand.registers, word.astype(kind.dtype))

    return step
