"""What the MMAs and the TMA stores read: whether it was written, in which layout, and as which type."""

import collections
import functools
from collections.abc import Iterator

import numpy as np

from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.findings import Finding
from gpudesc.geometry.storage import CHUNK
from gpudesc.memory.map_enums import DataType
from gpudesc.memory.maps.limits import shared_bits
from gpudesc.memory.maps.uses import OPERAND
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.run.checks.clocks import AGENT_MASK, Party, pc_of
from gpudesc.run.checks.k_order import AlongK, Slices, disagreement
from gpudesc.run.checks.layouts import TileRead
from gpudesc.run.checks.misfits import Misfit, first_misfit, fragment_misfit
from gpudesc.run.checks.ordering import Ordering
from gpudesc.run.checks.origins import ACCUMULATOR, Origins, origin_name
from gpudesc.run.checks.unread import UnreadBytes
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.reports import Suspicion
from gpudesc.run.matrices import SharedOperand
from gpudesc.run.values import Array
from gpudesc.run_rules import K_ORDER, LAYOUT, UNREAD, UNWRITTEN
from gpudesc.swizzles import COPY_ATOMS

# A layout's fault shows at once. So once a launch has had so many checked, each instruction gets only a few checks.
_LAYOUT_CHECKS, _CHECKS_OF_AN_INSTRUCTION = 64, 16
_SUSPECTS = "the box, the descriptor's start, LBO and SBO, and the MMA's shape"
_FLOAT_MAPS = {DataType.F16: ElementType.F16, DataType.BF16: ElementType.BF16}


class Tally:
    """What the checks remember from one cluster of a launch to the next."""

    def __init__(self) -> None:
        self.layout_checks: collections.Counter[int] = collections.Counter()
        # The instructions of which some batch was read whole, and a finding for each of the others.
        self.wholly_read: set[int] = set()
        self.partly_read: dict[int, Finding] = {}
        # The reads of tensor memory that found it written throughout some cluster.
        self.sound_reads: set[int] = set()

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
    """Checks what the MMAs and the TMA stores of one cluster read."""

    def __init__(self, ordering: Ordering, tally: Tally) -> None:
        self.ordering, self.reports, self.kernel, self.tally = ordering, ordering.reports, ordering.kernel, tally
        self._contents: dict[int, Contents] = {}
        # By the pc of a tensor copy: its map.
        self._maps: dict[int, TensorMap] = {}
        # The instructions whose bytes an MMA has read.
        self._operand_writers: set[int] = set()
        # By CTA and address: the operands of the last MMA into an accumulator in tensor memory.
        self.last_slices: dict[tuple[int, int], Slices | None] = {}

    def of(self, cta: Cta) -> Contents:
        if cta.rank not in self._contents:
            self._contents[cta.rank] = Contents(cta, self.tally)
        return self._contents[cta.rank]

    def note_written(
        self, cta: Cta, pc: int, size: int, indexes: Array, origins: Array | None, tensor_map: TensorMap | None = None
    ) -> None:
        if not self.kernel.has_mma:
            return
        contents = self.of(cta)
        contents.origins.write(size, indexes, origins)
        if tensor_map:
            self._maps[pc] = tensor_map
            # A box of a padded type is always 128 elements wide, however short K is.
            if shared_bits(tensor_map.type) > tensor_map.type.bits:
                self.tally.wholly_read.add(pc)
        if origins is not None and pc not in self.tally.wholly_read:
            is_loaded = (origins[:, 0] > 0) & (origins[:, 0] < ACCUMULATOR) & (indexes % (CHUNK // size) == 0)
            contents.unread.bring(pc, indexes[is_loaded] // (CHUNK // size))

    def wants_layouts(self, pc: int) -> bool:
        """Ask once for each execution."""
        checks = self.tally.layout_checks
        checks[pc] += 1
        return checks[pc] <= _CHECKS_OF_AN_INSTRUCTION or checks.total() <= _LAYOUT_CHECKS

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
        self._operand_writers.add(first_writer := pc_of(int(writers[0, 0])))
        if first_writer in self._maps:
            self._compare_with_map(party, name, operand, element, writers)
        origins = contents.origins.read(CHUNK, chunks)[..., : 1 if is_padded else None].reshape(len(chunks), -1)
        footprint = operand.footprint
        tile = TileRead(
            cta, name, chunks, footprint.start_address, footprint.swizzle, operand.shape.bits, operand.reading
        )
        if misfit := first_misfit(origins):
            self._report_layout(party, tile, origins, misfit)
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

    def check_stored(self, party: Party, cta: Cta, chunks: Array) -> None:
        """An epilogue that reuses a stage and skips some bytes stores the operand that was there."""
        origins = self.of(cta).origins.read(CHUNK, chunks)[:, 0]
        is_loaded = (origins > 0) & (origins < ACCUMULATOR)
        if not (is_loaded.any() and origins.max() >= ACCUMULATOR):
            return
        chunk, origin = int(chunks[is_loaded][0]), int(origins[is_loaded][0])
        if self._writer_of(cta, chunk) in self._operand_writers and self.reports.is_first(UNWRITTEN.name, "leftover"):
            place, operand = cta.shared.name_of(chunk * CHUNK), origin_name(origin, self.kernel.module.memory)
            message = f"this stores the accumulator, but {place} still holds the operand {operand}"
            finding = UNWRITTEN.warning(message, "Check that the epilogue writes every element of the tile.")
            self.reports.add(finding, party.strand, party.pc, party.threads.first)

    def check_stored_box(self, party: Party, cta: Cta, chunks: Array, tensor_map: TensorMap) -> None:
        """What a TMA store takes from accumulators must be a strided slice of them. Copies may shuffle on purpose."""
        if self.kernel.has_mma and self.wants_layouts(party.pc):
            origins = self.of(cta).origins.read(CHUNK, chunks).reshape(len(chunks), -1)
            if misfit := fragment_misfit(origins * (origins >= ACCUMULATOR)):
                start = int(chunks.min()) * CHUNK
                tile = TileRead(cta, "the accumulator", chunks, start, tensor_map.swizzle, tensor_map.type.bits)
                self._report_layout(party, tile, origins, misfit)

    def _writer_of(self, cta: Cta, chunk: int) -> int:
        return pc_of(int(self.ordering.shadow(cta, CHUNK).writers.get(CHUNK, np.array(chunk)).max()))

    def _report_layout(self, party: Party, tile: TileRead, origins: Array, misfit: Misfit) -> None:
        in_chunk = origins.shape[1] // tile.chunks.shape[1]
        chunk = int(tile.chunks[misfit.rows[-1], misfit.parts[-1] // in_chunk])
        writer = self._writer_of(tile.cta, chunk)
        if not misfit.cause and len(misfit.parts) > 1 and misfit.parts[-1] % in_chunk:
            misfit = misfit._replace(cause="A swizzle moves whole chunks of 16 bytes: keep the order within each.")
        is_doubtful = writer not in self._maps and self._may_be_swizzled_already(tile, origins[:, ::in_chunk])
        if is_doubtful:
            # Like a plain bulk copy, such a copy of an image says nothing of what is meant to be read.
            self.tally.wholly_read.add(writer)
        if self.reports.is_first(LAYOUT.name, (tile.name, is_doubtful)):
            example = misfit.example(origins, CHUNK * 8 / tile.element_bits / in_chunk, self.kernel.module.memory)
            line, written = f"line {self.kernel.line_name(writer)}", self.of(tile.cta).origins
            finding, picture = tile.fault(written, misfit, example, chunk, line, is_tma=writer in self._maps)
            if is_doubtful:
                hint = f"That is right only if the array itself is swizzled. {finding.hint}"
                finding = LAYOUT.note(finding.message, hint)
            self.reports.add(finding, party.strand, party.pc, party.threads.first, picture)

    def _may_be_swizzled_already(self, tile: TileRead, origins: Array) -> bool:
        """Whether threads have copied the chunks in the order of an array that is not plainly a matrix of such rows."""
        is_loaded = (origins > 0) & (origins < ACCUMULATOR)
        if len(np.unique((origins - tile.chunks * CHUNK)[is_loaded])) != 1:
            return False
        region = self.kernel.module.memory.region_at(int(origins[is_loaded][0]))
        return not region or region.array.strides[-2:-1] != (COPY_ATOMS[tile.swizzle].width,)

    def check_matrix(self, party: Party, name: str, origins: Array, elements_in_part: int) -> None:
        """For an A in registers or in tensor memory."""
        if (misfit := fragment_misfit(origins)) and self.reports.is_first(LAYOUT.name, name):
            is_computed = origins.max() >= ACCUMULATOR
            message = f"{name} is no strided slice of {'the accumulator' if is_computed else 'what was loaded'}"
            example = misfit.example(origins, elements_in_part, self.kernel.module.memory)
            hint = misfit.cause or "Check each thread's addresses, and their swizzle."
            if misfit.cause and not is_computed:
                hint += " For ldmatrix, that is each lane's address, and .trans."
            self.reports.add(LAYOUT.warning(message, f"{example} {hint}"), party.strand, party.pc, party.threads.first)

    def check_k(self, party: Party, a: AlongK | None, b: AlongK | None, before: Slices | None) -> Slices:
        """Gives what to compare the next MMA into this accumulator with."""
        memory = self.kernel.module.memory
        for name, now, earlier in zip("AB", (a, b), before or (), strict=False):
            if now and earlier and (hint := now.overlap(earlier, name, memory)):
                self.reports.suspect(Suspicion.K_STEP, hint)
        if a and b and (finding := disagreement(a, b, before, memory)) and self.reports.is_first(K_ORDER.name, None):
            self.reports.add(finding, party.strand, party.pc, party.threads.first)
            # An MMA that reads the wrong stage races with that stage's next copy, and the race hides this finding.
            if not self.reports.has_error:
                line = self.kernel.line_name(party.pc)
                self.reports.suspect(Suspicion.STAGE, f"Earlier, on line {line}, {finding.message}. {finding.hint}")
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

    def _compare_with_map(
        self, party: Party, name: str, operand: SharedOperand, element: ElementType, writers: Array
    ) -> None:
        """For an operand whose start a tensor copy has written. A map of integers only moves bytes."""
        copy, swizzle = pc_of(int(writers[0, 0])), operand.footprint.swizzle
        tensor_map, line_name = self._maps[copy], self.kernel.line_name
        if _FLOAT_MAPS.get(tensor_map.type, element) is not element and self.reports.is_first(OPERAND.name, None):
            has = f"the map of the copy on line {line_name(copy)} has type {tensor_map.type}"
            finding = OPERAND.warning(
                f"the MMA reads {name} as {element}, but {has}", "Give both the type of the data."
            )
            self.reports.add(finding, party.strand, party.pc, party.threads.first)
        if tensor_map.swizzle not in (swizzle, Swizzle.NONE):
            brings = f"Line {line_name(copy)} brings {name} with swizzle {tensor_map.swizzle}"
            hint = f"{brings}, but its descriptor has {swizzle}. Maps and descriptors number the swizzles differently."
            self.reports.suspect(Suspicion.SWIZZLE, hint)
        elif (is_foreign := (writers ^ writers[0, 0]) & AGENT_MASK != 0).any() and writers[is_foreign].any():
            row = is_foreign.any(axis=1).argmax()
            leaves = f"In row {row}, {name} leaves the stage that line {line_name(copy)} fills"
            self.reports.suspect(Suspicion.EXTENT, f"{leaves}. Check the descriptor's start, K step, LBO and SBO.")

    def check_end(self) -> None:
        for contents in self._contents.values():
            for batch in contents.unread.partly_multiplied:
                if batch.pc not in self.tally.partly_read:
                    unread, brought = batch.unread * CHUNK, len(batch.chunks) * CHUNK
                    line = self.kernel.line_name(batch.reader or 0)
                    message = (
                        f"this brings {brought} bytes for the MMA on line {line}, but nothing reads {unread} of them"
                    )
                    hint = "Check the descriptor's start, K step, LBO and SBO, the MMAs of a stage, and their M and N."
                    self.tally.partly_read[batch.pc] = UNREAD.warning(message, hint)
