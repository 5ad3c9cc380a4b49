"""What the MMAs and the TMA stores read: whether it was written, in which layout, and as which type."""

import collections
import functools
from collections.abc import Iterator

import numpy as np

from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.findings import Finding
from gpudesc.geometry.storage import CHUNK
from gpudesc.memory.map_enums import DataType
from gpudesc.memory.maps.uses import OPERAND
from gpudesc.run.checks.clocks import Party, pc_of
from gpudesc.run.checks.k_order import AlongK, disagreement
from gpudesc.run.checks.layouts import Misfit, TileRead, first_misfit
from gpudesc.run.checks.ordering import Ordering
from gpudesc.run.checks.origins import ACCUMULATOR, Origins, origin_name
from gpudesc.run.checks.unread import UnreadBytes
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.matrices import SharedOperand
from gpudesc.run.values import Array
from gpudesc.run_rules import K_ORDER, LAYOUT, UNREAD, UNWRITTEN

# A layout's fault shows at once, so each instruction has its layouts checked only so many times in a launch.
LAYOUT_CHECKS = 32
_SUSPECTS = "the box, the descriptor's start, LBO and SBO, and the MMA's shape"
_FLOAT_MAPS = {DataType.F16: ElementType.F16, DataType.BF16: ElementType.BF16}

Slices = tuple[AlongK, AlongK]


class Tally:
    """What the checks remember from one cluster of a launch to the next."""

    def __init__(self) -> None:
        self.layout_checks: collections.Counter[int] = collections.Counter()
        # The instructions of which some batch was read whole, and a finding for each of the others.
        self.wholly_read: set[int] = set()
        self.partly_read: dict[int, Finding] = {}

    def findings(self) -> Iterator[tuple[int, Finding]]:
        """The first of them is enough."""
        yield from [pair for pair in self.partly_read.items() if pair[0] not in self.wholly_read][:1]


class Contents:
    """What is known of the bytes in one CTA's memories."""

    def __init__(self, cta: Cta, tally: Tally) -> None:
        self.cta = cta
        self.origins, self.unread = Origins(len(cta.shared.data)), UnreadBytes(cta, tally.wholly_read)

    @functools.cached_property
    def cell_origins(self) -> Array:
        """For each cell of tensor memory that tcgen05.st has written: the origin of its first byte."""
        return np.zeros(self.cta.tensor_memory.cells.shape, np.int64)


class Operands:
    def __init__(self, ordering: Ordering, tally: Tally) -> None:
        self.ordering, self.reports, self.kernel, self.tally = ordering, ordering.reports, ordering.kernel, tally
        self._contents: dict[int, Contents] = {}
        # By the pc of a tensor copy: the type of its map.
        self._map_types: dict[int, DataType] = {}
        # By CTA and address: the operands of the last MMA into an accumulator in tensor memory.
        self.last_slices: dict[tuple[int, int], Slices | None] = {}

    def of(self, cta: Cta) -> Contents:
        if cta.rank not in self._contents:
            self._contents[cta.rank] = Contents(cta, self.tally)
        return self._contents[cta.rank]

    def note_written(
        self, cta: Cta, pc: int, size: int, indexes: Array, origins: Array | None, data_type: DataType | None = None
    ) -> None:
        if not self.kernel.has_mma:
            return
        contents = self.of(cta)
        contents.origins.write(size, indexes, origins)
        if data_type:
            self._map_types[pc] = data_type
        if origins is not None and pc not in self.tally.wholly_read:
            is_loaded = (origins[:, 0] > 0) & (origins[:, 0] < ACCUMULATOR) & (indexes % (CHUNK // size) == 0)
            contents.unread.bring(pc, indexes[is_loaded] // (CHUNK // size))

    def wants_layouts(self, pc: int) -> bool:
        """Ask once for each execution."""
        self.tally.layout_checks[pc] += 1
        return self.tally.layout_checks[pc] <= LAYOUT_CHECKS

    def read(
        self, party: Party, cta: Cta, name: str, operand: SharedOperand, element: ElementType, *, checks_layout: bool
    ) -> AlongK | None:
        """An MMA reads A or B from shared memory."""
        chunks, contents = operand.chunks, self.of(cta)
        writers = self.ordering.read(party, cta, CHUNK, chunks.ravel(), needs_fence=True).reshape(len(chunks), -1)
        contents.unread.read(chunks, party.pc)
        if not checks_layout:
            return None
        is_k_major = operand.shape.major is Major.K
        is_padded = operand.shape.bits > element.bits
        if is_padded:
            writers = writers[:, :: writers.shape[1] // chunks.shape[1]]
        if not writers.all():
            self._report_unwritten(party, cta, name, operand, writers != 0)
        self._check_type(party, name, pc_of(int(writers[0, 0])), element)
        origins = contents.origins.read(CHUNK, chunks)[..., : 1 if is_padded else None].reshape(len(chunks), -1)
        footprint = operand.footprint
        tile = TileRead(
            cta, name, chunks, footprint.start_address, footprint.swizzle, operand.shape.bits, operand.reading
        )
        if not self._is_strided(party, tile, origins):
            return None
        along = AlongK.of(origins, operand.shape.k, element.bits, is_k_major=is_k_major)
        # Under the wrong swizzle, the rows of an MN-major tile can come out whole but shuffled.
        if (
            along
            and not is_k_major
            and (misfit := along.first_out_of_order())
            and tile.is_written_otherwise(contents.origins)
        ):
            self._report_layout(party, tile, origins, misfit)
            return None
        return along

    def check_stored_box(self, party: Party, cta: Cta, chunks: Array, swizzle: Swizzle, element_bits: int) -> None:
        """What a TMA store takes from accumulators must be a strided slice of them. Copies may shuffle on purpose."""
        if self.kernel.has_mma and self.wants_layouts(party.pc):
            origins = self.of(cta).origins.read(CHUNK, chunks).reshape(len(chunks), -1)
            tile = TileRead(cta, "the accumulator", chunks, int(chunks.min()) * CHUNK, swizzle, element_bits)
            self._is_strided(party, tile, origins * (origins >= ACCUMULATOR))

    def _is_strided(self, party: Party, tile: TileRead, origins: Array) -> bool:
        if not (misfit := first_misfit(origins)):
            return True
        self._report_layout(party, tile, origins, misfit)
        return False

    def _report_layout(self, party: Party, tile: TileRead, origins: Array, misfit: Misfit) -> None:
        in_chunk = origins.shape[1] // tile.chunks.shape[1]
        chunk, firsts = tile.chunks[misfit.row, misfit.part // in_chunk], origins[:, ::in_chunk]
        stamp = int(self.ordering.shadow(tile.cta, CHUNK).writers.get(CHUNK, chunk).max())
        # Threads that copy bytes in the order of global memory may be moving a tile that is swizzled there already.
        shifts = (firsts - tile.chunks * CHUNK)[(firsts > 0) & (firsts < ACCUMULATOR)]
        is_verbatim = pc_of(stamp) not in self._map_types and len(np.unique(shifts)) == 1
        if self.reports.is_first(LAYOUT.name, (tile.name, is_verbatim)):
            finding, picture = tile.fault(
                self.of(tile.cta).origins, misfit, CHUNK // in_chunk, f"line {self.kernel.line_of(pc_of(stamp))}"
            )
            if is_verbatim:
                finding = LAYOUT.note(
                    finding.message, f"That is right only if the array itself is swizzled. {finding.hint}"
                )
            self.reports.add(finding, party.strand, party.pc, party.threads.first, picture)

    def check_matrix(self, party: Party, name: str, origins: Array, elements_in_part: int) -> None:
        """For an A in registers or in tensor memory."""
        if (misfit := first_misfit(origins)) and self.reports.is_first(LAYOUT.name, name):
            found, expected = (origin_name(each, self.kernel.module.memory) for each in misfit[2:])
            element = (
                f"Element {misfit.part * elements_in_part} of row {misfit.row} is {found}, where {expected} belongs."
            )
            finding = LAYOUT.warning(
                f"{name} is no strided slice of what was loaded",
                f"{element} Check each thread's addresses, and their swizzle.",
            )
            self.reports.add(finding, party.strand, party.pc, party.threads.first)

    def check_k(self, party: Party, a: AlongK | None, b: AlongK | None, before: Slices | None) -> Slices | None:
        """Gives what to compare the next MMA into this accumulator with."""
        if not (a and b):
            return None
        if (finding := disagreement(a, b, before, self.kernel.module.memory)) and self.reports.is_first(
            K_ORDER.name, None
        ):
            self.reports.add(finding, party.strand, party.pc, party.threads.first)
        return a, b

    def _report_unwritten(self, party: Party, cta: Cta, name: str, operand: SharedOperand, is_written: Array) -> None:
        """Libraries pad a small M or N with rows that they never write, and ignore what becomes of those."""
        along_k = is_written if operand.shape.major is Major.K else is_written.T
        is_padding = (
            along_k.any() and (along_k == along_k[:, :1]).all() and (np.diff(along_k[:, 0].astype(int)) <= 0).all()
        )
        if self.reports.is_first(UNWRITTEN.name, (name, bool(is_padding))):
            row, part = np.argwhere(~is_written)[0]
            byte = part * operand.footprint.row_bytes // is_written.shape[1]
            place = cta.shared.name_of(int(operand.chunks[row, byte // CHUNK]) * CHUNK + byte % CHUNK)
            message = f"nothing has written element {byte * 8 // operand.shape.bits} of row {row} of {name}, at {place}"
            hint = self.ordering.history.hint_for_unwritten(party.strand.cta, party.threads.warps[0], _SUSPECTS)
            report = UNWRITTEN.note if is_padding else UNWRITTEN.error
            self.reports.add(report(message, hint), party.strand, party.pc, party.threads.first)

    def _check_type(self, party: Party, name: str, writer: int, element: ElementType) -> None:
        """A map of integers only moves bytes."""
        moved = self._map_types.get(writer)
        if moved in _FLOAT_MAPS and _FLOAT_MAPS[moved] is not element and self.reports.is_first(OPERAND.name, None):
            line = self.kernel.line_of(writer)
            message = f"the MMA reads {name} as {element}, but the map of the copy on line {line} has type {moved}"
            self.reports.add(
                OPERAND.warning(message, "Give both the type of the data."), party.strand, party.pc, party.threads.first
            )

    def check_end(self) -> None:
        for contents in self._contents.values():
            for batch in contents.unread.partly_multiplied:
                if batch.pc not in self.tally.partly_read:
                    unread, brought = batch.unread * CHUNK, len(batch.chunks) * CHUNK
                    line = self.kernel.line_of(batch.reader or 0)
                    message = (
                        f"this brings {brought} bytes for the MMA on line {line}, but nothing reads {unread} of them"
                    )
                    hint = "Check the descriptor's K step, LBO and SBO, the MMAs of a stage, and their M and N."
                    self.tally.partly_read[batch.pc] = UNREAD.warning(message, hint)
