"""TMA: copies through a tensor map, and the instructions that build a map on the device."""

import functools
from collections.abc import Iterator

import numpy as np

from gpudesc.bits.known import KnownBits, signed
from gpudesc.findings import DescriptorError, Finding, Severity, errors_in
from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.geometry.storage import CHUNK
from gpudesc.intrinsics.tensor_map_ops import STRIDES_IN_BYTES, MapField, TensorMapReplace
from gpudesc.intrinsics.vocabulary import Mode, StateSpace
from gpudesc.memory.map_enums import Interleave
from gpudesc.memory.maps.arguments import inner_size
from gpudesc.memory.maps.format import SIZE as MAP_BYTES
from gpudesc.memory.maps.limits import SWIZZLE_SPANS, shared_bits
from gpudesc.memory.maps.replace import replaced
from gpudesc.memory.maps.uses import COORDINATE_BITS, KnownMap, copy_findings
from gpudesc.memory.tensor_map import TensorMap, legal_map
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.clocks import Work
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.spaces import WINDOWS, bytes_at, shared_place, window_of
from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.atomics import reduction
from gpudesc.run.ops.boxes import BoxRows, box_of, shared_pieces
from gpudesc.run.ops.bulk_copies import Delivery
from gpudesc.run.ops.loads_and_stores import SCOPES
from gpudesc.run.ops.registry import family_operation, operation
from gpudesc.run.program.instruction import Reader, RunInstruction, by_value
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import Typed
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import TYPES, Array
from gpudesc.run_rules import ADDRESS
from gpudesc.swizzles import COPY_ATOMS
from gpudesc.targets import Target

# The bytes from here on have no field, and libraries leave whatever they like in them.
_USED_BYTES = 64
# What a copy counts as against the limit on steps.
_STEPS_OF_A_COPY = 20


@functools.lru_cache(maxsize=256)
def _read_map(data: bytes, target: Target | None) -> tuple[TensorMap | None, tuple[Finding, ...]]:
    """The map, and what is wrong with it. Notes on the bytes are left out: they say how sure the format is."""
    try:
        report = TensorMap.review_bytes(data.ljust(MAP_BYTES, b"\0"), target=target)
    except DescriptorError as error:
        return None, error.findings
    return report.tensor_map, tuple(each for each in report.findings if each.severity is not Severity.NOTE)


class _BoxCopy:
    """What loads and stores share: the map, its verdict, and the box."""

    def __init__(self, typed: Typed, others: list[Reader]) -> None:
        self.typed, self.mode = typed, typed["mode"]
        if self.mode in (Mode.IM2COL_W, Mode.IM2COL_W_128):
            raise unmodelled(f"a tensor copy in mode {self.mode}")
        typed.accept("cache_hint")
        coordinates, offsets = typed.readers("coordinates"), typed.readers("offsets")
        self._rank, self._others = len(coordinates), len(others)
        self._readers = [*others, typed.reader("tensor_map"), *coordinates, *offsets]
        self._judged = functools.lru_cache(maxsize=64)(self._judge)

    def boxes(self, strand: Strand) -> Iterator[tuple[int, BoxRows, tuple[int, ...]]]:
        """For each thread: its number, its box and the values of the other operands."""
        for thread, values, _ in self.typed.executions(strand, self._readers):
            address, *numbers = values[self._others :]
            coordinates = [signed(number & 0xFFFFFFFF, COORDINATE_BITS) for number in numbers[: self._rank]]
            if window_of(address) == window_of(WINDOWS[PtxSpace.SHARED]):
                hint = "Publish it to global memory with tensormap.cp_fenceproxy, and use that address."
                raise Stop(ADDRESS.error("the tensor map lies in shared memory, where a copy cannot read it", hint))
            data, observer = bytes_at(strand, address, MAP_BYTES), strand.cta.cluster.grid.observer
            if observer:
                observer.before_map(strand.cta, self.typed, address, data)
            m, findings = self._judged(data[:_USED_BYTES].tobytes(), coordinates[0])
            for finding in findings:
                strand.cta.cluster.grid.reports.add(finding, strand, self.typed.instruction.pc, thread)
            if errors := errors_in(findings):
                raise Stop(errors[0])
            strand.cta.cluster.steps += _STEPS_OF_A_COPY
            assert m
            if observer:
                observer.saw_map(self.typed.instruction.pc, m)
            try:
                box = box_of(m, self.mode, coordinates, numbers[self._rank :])
            except DescriptorError as error:
                raise Stop(error.findings[0]) from None
            yield thread, box, values[: self._others]

    def _judge(self, data: bytes, first: int) -> tuple[TensorMap | None, tuple[Finding, ...]]:
        target = self.typed.instruction.kernel.target
        m, errors = _read_map(data, target)
        if not m:
            return None, errors
        if m.interleave is not Interleave.NONE or m.swizzle not in COPY_ATOMS:
            what = f"swizzle {m.swizzle}" if m.interleave is Interleave.NONE else f"interleave {m.interleave}"
            raise unmodelled(f"a tensor map with {what}")
        row_bytes = inner_size(legal_map(m).window)[1] * shared_bits(m.type) // 8
        if row_bytes < SWIZZLE_SPANS.get(m.swizzle, 0):
            raise unmodelled(f"a box whose rows of {row_bytes} bytes are narrower than its swizzle {m.swizzle}")
        known = KnownBits.exactly(first % (1 << COORDINATE_BITS), COORDINATE_BITS)
        return m, tuple(copy_findings(KnownMap.of(legal_map(m)), self.typed.draft, known, target))


def _pieces(cta: Cta, box: BoxRows, offset: int) -> tuple[Array, Array]:
    """Shared memory as rows of one piece, and the rows that a box at `offset` takes."""
    piece, indexes = shared_pieces(box.map.swizzle, offset, box.shared_size)
    return cta.shared.vectors(np.uint8, piece), indexes


@family_operation("tensor-load")
def load_box(typed: Typed) -> Step:
    delivery = Delivery(typed)
    copy = _BoxCopy(typed, delivery.readers)

    def step(strand: Strand) -> None:
        for thread, box, where in copy.boxes(strand):
            image = box.load(strand.cta.cluster.grid.memory)
            for receiver, offset, barrier in delivery.ends(strand.cta, box.shared_size, *where):
                pieces, indexes = _pieces(receiver, box, offset)
                pieces[indexes] = image.reshape(len(indexes), -1)
                if strand.watch:
                    # im2col steps through a filter as well as along K, and a flip cuts the chunks in two.
                    is_followed = copy.mode is not Mode.IM2COL and pieces.shape[1] == CHUNK
                    origins = box.chunk_origins().reshape(-1, 1) if is_followed else None
                    strand.watch.deliver(
                        barrier, strand, thread, delivery.pc, receiver, pieces.shape[1], indexes, origins, box.map
                    )
                barrier.complete(box.size, delivery.pc)

    return step


@family_operation("tensor-store", "tensor-reduce")
def store_box(typed: Typed) -> Step:
    copy, name = _BoxCopy(typed, [typed.reader("src")]), typed.get("reduction")

    def step(strand: Strand) -> None:
        for thread, box, (address,) in copy.boxes(strand):
            cta, offset = shared_place(strand.cta, address, box.shared_size, PtxSpace.SHARED)
            pieces, indexes = _pieces(cta, box, offset)
            if watch := strand.watch:
                party = watch.sync.issue(
                    Work.BULK_GROUP, strand, strand.threads.only(1 << thread), typed.instruction.pc
                )
                chunks = indexes.reshape(box.rows, -1)
                watch.store_out(party, cta, chunks[box.chunk_origins() != 0])
                watch.operands.check_stored_box(party, cta, chunks, box.map)
            element, _, flushes = box.map.type.partition(".")
            combine = reduction(name, TYPES[element], flushes=bool(flushes)) if name else None
            box.store(cta.cluster.grid.memory, pieces.take(indexes, axis=0), combine)

    return step


@functools.lru_cache(maxsize=256)
def _replaced(data: bytes, field: MapField, index: int | None, value: int) -> Array:
    return np.frombuffer(
        replaced(data, [TensorMapReplace(tensor_map=0, field=field, index=index, value=value)]), np.uint8
    )


@family_operation("tensormap.replace")
def replace_field(typed: Typed) -> Step:
    """A map need not be legal between two replacements, so they work on its bytes."""
    field, index = typed["field"], typed["index"]
    window = WINDOWS[PtxSpace.SHARED] * (typed["space"] is StateSpace.CTA)
    readers = [typed.reader("tensor_map"), typed.reader("value")]
    version = typed.instruction.kernel.definition.version or STRIDES_IN_BYTES
    counts_chunks = field is MapField.GLOBAL_STRIDE and version < STRIDES_IN_BYTES

    def step(strand: Strand) -> None:
        for _, (address, value), verdict in typed.executions(strand, readers):
            if errors_in(verdict.findings):
                raise verdict.stop(typed.instruction)
            data = bytes_at(strand, address + window, MAP_BYTES, is_write=True)
            data[:] = _replaced(data.tobytes(), field, index, value * CHUNK if counts_chunks else value)

    return step


@operation("tensormap.cp_fenceproxy")
def publish_map(instruction: RunInstruction) -> Step:
    for words in (["global"], ["shared::cta"], ["tensormap::generic"], ["release"], SCOPES, ["sync"], ["aligned"]):
        instruction.need(*words)
    readers, instruction.group_size = list(map(instruction.address, instruction.operands[:2])), WARP_SIZE

    def step(strand: Strand) -> None:
        for target, source in by_value(strand, readers):
            data = bytes_at(strand, source + WINDOWS[PtxSpace.SHARED], MAP_BYTES)
            bytes_at(strand, target, MAP_BYTES, is_write=True)[:] = data

    return step
