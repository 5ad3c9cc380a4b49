"""ld and st, in every state space."""

from collections.abc import Sequence

import numpy as np

from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.register_origins import is_followed, note_loaded, origins_in, source_slots
from gpudesc.run.machine.memory import GlobalArray
from gpudesc.run.machine.shared_memory import SharedMemory
from gpudesc.run.machine.spaces import parts_of
from gpudesc.run.machine.threads import Strand, Wait
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import CACHE_HINTS, Reader, RunInstruction, Writer, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import U64, Array, ScalarType, Value, stacked

SCOPES = ("cta", "cluster", "gpu", "sys")
_STRONG = ("volatile", "relaxed", "acquire", "release", "acq_rel")
# A loop that also writes memory, or that waits less plainly, lets others run after so many equal reads.
_REPEATS_OF_A_BUSY_LOOP = 8
_CACHING = ("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak", "mmio")


class MemoryAccess:
    """What loads, stores and atomics share: a space, an address, and a vector of `count` elements.

    An element of 128 bits counts as two of 64.
    """

    def __init__(self, instruction: RunInstruction, address: str) -> None:
        self.instruction = instruction
        # Memory is sequentially consistent here, so only the checks ask for the ordering.
        self.ordering = instruction.take(*_STRONG)
        instruction.take_all(*SCOPES, *_CACHING, *CACHE_HINTS)
        self.space = instruction.take_space()
        if named := instruction.variable_space(address):
            self.space = named if self.space in (PtxSpace.GENERIC, PtxSpace.PARAM) else self.space
        self.read_address = instruction.address(address)
        vector = instruction.take("v2", "v4", "v8")
        self.kind: ScalarType = instruction.take_type()
        self.count = int(vector[1]) if vector else 1
        self.size = self.count * self.kind.bits // 8
        if self.kind.bits == 128:
            self.kind, self.count = U64, 2 * self.count

    def sources(self, operand: str) -> list[Reader]:
        parts = [read for text in items_of(operand) for read in self.instruction.part_sources(text, self.kind)]
        if len(parts) != self.count:
            raise self.instruction.unmodelled()
        return parts

    def results(self, operand: str) -> list[Writer]:
        """They take bits. A signed value fills a wider register with its sign."""
        kind = self.kind if self.kind.is_signed else self.kind.raw
        parts = [write for text in items_of(operand) for write in self.instruction.part_results(text, kind)]
        if len(parts) != self.count:
            raise self.instruction.unmodelled()
        return parts

    def addresses(self, strand: Strand) -> Value:
        return strand.threads.pick(self.read_address(strand.registers))

    def load(self, strand: Strand, addresses: Value) -> Array:
        """A row for each thread, or one row for all."""
        dtype = self.kind.dtype if self.kind.is_signed else self.kind.raw.dtype
        rows = None
        for block, which, offsets in parts_of(strand, self.space, addresses, self.size, is_write=False):
            if strand.watch and isinstance(block, SharedMemory):
                strand.watch.load(
                    strand, strand.threads.among(which), self.instruction.pc, block.cta, self.size, offsets
                )
            found: Array = block.vectors(dtype, self.count).take(offsets // self.size, axis=0)
            if which is ...:
                return found
            rows = np.empty((strand.threads.count, self.count), dtype) if rows is None else rows
            rows[which] = found
        assert rows is not None
        return rows

    def origins(self, strand: Strand, addresses: Array) -> Array:
        """Those of what a load reads, with a row for each thread."""
        block, which, offsets = next(parts_of(strand, self.space, addresses, self.size, is_write=False))
        if strand.watch and isinstance(block, SharedMemory) and which is ...:
            return strand.watch.operands.of(block.cta).origins.read(self.size, offsets.astype(np.intp) // self.size)
        return addresses.astype(np.int64)[:, None] * (isinstance(block, GlobalArray) and which is ...)

    def store(self, strand: Strand, addresses: Value, rows: Array, slots: Sequence[int | None]) -> None:
        """The `rows` come from these slots. Of several threads that write to one address, the last wins."""
        for block, which, offsets in parts_of(strand, self.space, addresses, self.size, is_write=True):
            if strand.watch and isinstance(block, SharedMemory):
                threads = strand.threads.among(which)
                origins = (
                    origins_in(strand, threads, slots, self.kind.bits // 8)
                    if strand.origins and len(slots) == self.count
                    else None
                )
                each = np.broadcast_to(offsets, threads.count)
                strand.watch.store(strand, threads, self.instruction.pc, block.cta, each, rows[which], origins)
            own = rows[which] if offsets.ndim else rows[-1]
            block.vectors(self.kind.raw.dtype, self.count)[offsets // self.size] = own

    def rows_of(self, strand: Strand, readers: list[Reader]) -> Array:
        """The values of a vector operand, as a row for each thread."""
        threads = strand.threads
        return stacked([threads.pick(read(strand.registers)) for read in readers], threads.count).T


def write_rows(strand: Strand, writers: list[Writer], rows: Array) -> None:
    for write, value in zip(writers, strand.threads.spread(rows.T) if rows.ndim > 1 else rows, strict=True):
        write(strand.registers, value)


def as_flag(access: MemoryAccess, step: Step, *, acquires: bool, releases: bool = False) -> Step:
    """For the checks, an atomic or volatile access may be how warps synchronise, and never races with another."""

    def flag(strand: Strand) -> None:
        if strand.watch and acquires:
            # Warps that run one atomic together take turns, so the last learns of what the others did before.
            if releases and len(strand.threads.warps) > 1:
                strand.watch.sync.arrive(None, strand, access.instruction.pc)
            strand.watch.sync.pass_barrier(None, strand.cta, strand.threads)
        step(strand)
        if strand.watch and (releases or access.space is not PtxSpace.GLOBAL):
            strand.watch.sync.arrive(None, strand, access.instruction.pc)

    return flag


def polling(access: MemoryAccess, step: Step) -> Step:
    """A strand that reads the same value again lets the others run: at once in a loop that only waits for a flag."""
    instruction, function = access.instruction, access.instruction.function
    # Under -G an atomic has a function of its own, and the loop is the caller's.
    is_in_helper = function is not instruction.kernel.entry and not function.loops[instruction.block]
    if not instruction.written or not (is_in_helper or function.loops[instruction.block]):
        return step
    is_busy = not (is_in_helper or function.is_polled(instruction.index))
    pc, written, instruction.may_leave = instruction.pc, instruction.written, True

    def poll(strand: Strand) -> int | None:
        seen = access.addresses(strand).tobytes()
        step(strand)
        seen += b"".join(strand.threads.pick(strand.registers[slot]).tobytes() for slot in written)
        last_polls, key = strand.cta.last_polls, (pc, strand.threads.first)
        last, repeats = last_polls.get(key, (None, 0))
        repeats = repeats + 1 if seen == last else 0
        last_polls[key] = seen, repeats
        strand.cta.cluster.new_values += not repeats
        if (repeats + 1) % (_REPEATS_OF_A_BUSY_LOOP if is_busy else 2):
            return None
        strand.waits(Wait.MEMORY, is_busy)
        return pc + 1

    return poll


@operation("ld", "ldu")
def load(instruction: RunInstruction) -> Step:
    target, address, *_ = instruction.expect_operands(2, 3)
    access = MemoryAccess(instruction, address)
    writers, slots = access.results(target), instruction.written
    keeps_origins = len(slots) == access.count and is_followed(instruction)
    # Single 8- or 16-bit elements that loaded indexes pick, as from a table of codes, are no slice of anything.
    if keeps_origins and access.size <= 2:
        function = instruction.function
        keeps_origins = function.slots_from_memory.isdisjoint(function.uses_and_writes[instruction.index][0])

    def step(strand: Strand) -> None:
        addresses = access.addresses(strand)
        write_rows(strand, writers, access.load(strand, addresses))
        if keeps_origins and strand.watch and addresses.ndim:
            note_loaded(strand, slots, access.size, access.origins(strand, addresses))

    return polling(access, as_flag(access, step, acquires=True)) if access.ordering else step


@operation("st")
def store(instruction: RunInstruction) -> Step:
    address, source, *_ = instruction.expect_operands(2, 3)
    access = MemoryAccess(instruction, address)
    readers, slots = access.sources(source), source_slots(instruction, source)

    def step(strand: Strand) -> None:
        access.store(strand, access.addresses(strand), access.rows_of(strand, readers), slots)

    return (
        as_flag(access, step, acquires=access.space is not PtxSpace.GLOBAL, releases=True) if access.ordering else step
    )


# The modifiers of a fence: its ordering, its scope, and what it orders.
_FENCE_WORDS = (
    *("sc", "acq_rel", "acquire", "release", *SCOPES, "gl"),
    *("proxy", "alias", "async", "async::generic", "tensormap::generic", "mbarrier_init"),
    *("global", "shared::cta", "shared::cluster", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"),
)


@operation("fence", "membar")
def fence(instruction: RunInstruction) -> Step:
    """Every access takes effect at once, so a fence changes no value."""
    is_proxy_fence = (
        any(word.startswith("async") for word in instruction.modifiers) and "global" not in instruction.modifiers
    )
    instruction.take_all(*_FENCE_WORDS)

    def step(strand: Strand) -> None:
        if is_proxy_fence and strand.watch:
            strand.watch.sync.fence(strand)

    return step
