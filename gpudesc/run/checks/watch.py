"""What the operations tell the checks: each access to shared and tensor memory, with who makes it."""

from typing import TYPE_CHECKING

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.geometry.storage import CHUNK
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.run.checks.async_registers import WgmmaRegisters, report_lost_accumulator
from gpudesc.run.checks.clocks import Party, Work
from gpudesc.run.checks.operands import Operands
from gpudesc.run.checks.ordering import UNITS_IN_COLUMN, Ordering
from gpudesc.run.checks.synchronisation import Synchronisation
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.mbarriers import Mbarrier
from gpudesc.run.machine.threads import Strand, Threads
from gpudesc.run.values import Array, Value
from gpudesc.run_rules import UNWRITTEN

if TYPE_CHECKING:
    from gpudesc.run.machine.clusters import Cluster


class Watch:
    """The checks on one cluster. `sync` follows its barriers, and `operands` what its MMAs read."""

    def __init__(self, cluster: "Cluster") -> None:
        self.ordering = Ordering(cluster)
        self.clocks, self.reports, self.kernel = self.ordering.clocks, self.ordering.reports, self.ordering.kernel
        self.sync, self.registers = Synchronisation(self.ordering), WgmmaRegisters(self.ordering)
        self.operands = Operands(self.ordering, cluster.grid.tally)
        # By CTA: for each unit of tensor memory, the pc of the MMA whose result lies there unread.
        self._unread_results: dict[int, Array] = {}
        # By the pc of a read of tensor memory: whether all that it has read was written.
        self._is_read_sound: dict[int, bool] = {}

    def _party(self, strand: Strand, threads: Threads, pc: int) -> Party:
        party = self.clocks.warps_party(strand, threads, pc)
        self.ordering.history.note_access(party)
        return party

    # Shared memory

    def load(self, strand: Strand, threads: Threads, pc: int, cta: Cta, size: int, offsets: Value) -> None:
        """Threads read shared memory. They have an offset each, equally many for each warp, or one for all."""
        party = self._party(strand, threads, pc)
        indexes = (
            offsets.ravel().astype(np.intp) // size
            if offsets.ndim
            else np.full(len(party.stamps), int(offsets) // size)
        )
        writers = self.ordering.read(party, cta, size, indexes)
        self.operands.of(cta).unread.read(indexes // (CHUNK // size), None)
        if not writers.any(axis=1).all():
            self._report_unwritten(party, cta, size, indexes, writers.any(axis=1))

    def store(
        self, strand: Strand, threads: Threads, pc: int, cta: Cta, offsets: Array, rows: Array, origins: Array | None
    ) -> None:
        """Threads are about to write a row each to shared memory. `origins` is as for `Origins.write`."""
        size = rows.shape[1] * rows.itemsize
        indexes = offsets.astype(np.intp) // size
        self.ordering.write(self._party(strand, threads, pc), cta, size, indexes, rows)
        self.operands.note_written(cta, pc, size, indexes, origins)

    def update(self, strand: Strand, threads: Threads, pc: int, cta: Cta, size: int, indexes: Array) -> None:
        """Threads change shared memory atomically."""
        self.copy_in(self._party(strand, threads, pc), cta, size, indexes.astype(np.intp), None)

    def deliver(
        self,
        barrier: Mbarrier,
        strand: Strand,
        thread: int,
        pc: int,
        cta: Cta,
        size: int,
        indexes: Array,
        origins: Array | None = None,
        tensor_map: TensorMap | None = None,
    ) -> Party:
        """A thread's copy writes shared memory, and its bytes count on an mbarrier."""
        threads = strand.threads.only(1 << thread)
        party = self.sync.copy_party(barrier, strand, threads, pc)
        self.copy_in(party, cta, size, indexes, origins, tensor_map)
        self.sync.signal(barrier, strand, threads, pc, stamps=party.stamps)
        return party

    def copy_in(
        self,
        party: Party,
        cta: Cta,
        size: int,
        indexes: Array,
        origins: Array | None,
        tensor_map: TensorMap | None = None,
    ) -> None:
        """An asynchronous copy writes shared memory."""
        self.ordering.write(party, cta, size, indexes)
        self.operands.note_written(cta, party.pc, size, indexes, origins, tensor_map)

    def copy_out(self, party: Party, cta: Cta, chunks: Array) -> None:
        """A bulk copy or tcgen05.cp reads shared memory."""
        if not len(chunks):
            return
        writers = self.ordering.read(party, cta, CHUNK, chunks, needs_fence=True)
        self.operands.of(cta).unread.read(chunks, None)
        if not writers.all():
            self._report_unwritten(party, cta, CHUNK, chunks, writers.any(axis=1))

    def store_out(self, party: Party, cta: Cta, chunks: Array) -> None:
        """A bulk copy takes shared memory to global memory."""
        self.copy_out(party, cta, chunks)
        if self.kernel.has_mma:
            self.operands.check_stored(party, cta, chunks)

    def _report_unwritten(self, party: Party, cta: Cta, size: int, indexes: Array, is_written: Array) -> None:
        if not is_written.all() and self.reports.is_first(UNWRITTEN.name, self.kernel.name_at(party.pc)):
            access = int(is_written.argmin())
            place = self.ordering.place_name(party, cta, size, int(indexes[access]))
            warp = party.threads.by_group(WARP_SIZE)[party.row_of(access, len(indexes))]
            suspects = "the addresses of both" if size else "the address, and the MMA's M and N"
            hint = self.ordering.history.hint_for_unwritten(party.strand.cta, warp.warps[0], suspects)
            message = f"{self.kernel.name_at(party.pc)} reads {place}, which nothing has written"
            self.reports.add(UNWRITTEN.warning(message, hint), party.strand, party.pc, warp.first)

    # Tensor memory

    def _results_in(self, cta: Cta) -> Array:
        if cta.rank not in self._unread_results:
            self._unread_results[cta.rank] = np.zeros(len(cta.tensor_memory.cells) * UNITS_IN_COLUMN, np.int32)
        return self._unread_results[cta.rank]

    def read_tensor(self, party: Party, cta: Cta, units: Array) -> None:
        """`units` has a row for each column. M = 64 fills half of the lanes, so one written unit will do."""
        writers = self.ordering.read(party, cta, 0, units.ravel())
        self._results_in(cta)[units] = 0
        self._is_read_sound.setdefault(party.pc, True)
        if not writers.all():
            is_written = np.repeat(writers.reshape(units.shape).any(axis=-1), units.shape[-1])
            self._is_read_sound[party.pc] &= bool(is_written.all())
            self._report_unwritten(party, cta, 0, units.ravel(), is_written)

    def write_tensor(self, party: Party, cta: Cta, units: Array) -> None:
        self.ordering.write(party, cta, 0, units.ravel())
        self._results_in(cta)[units] = 0

    def accumulate(self, party: Party, cta: Cta, units: Array, *, adds: bool) -> None:
        """A tcgen05.mma writes its D."""
        units, results = units.ravel(), self._results_in(cta)
        if not adds and results.take(units).all():
            report_lost_accumulator(self.reports, party.strand, party.pc, int(results[units[0]]), "enable-input-d")
        is_written = self.ordering.write(party, cta, 0, units) != 0
        if adds and not is_written.all() and self.reports.is_first(UNWRITTEN.name, "accumulator"):
            place = self.ordering.place_name(party, cta, 0, int(units[is_written.argmin()]))
            hint = "Clear enable-input-d in the first MMA of each accumulator. A new allocation is not zeroed."
            self.reports.add(
                UNWRITTEN.error(f"this MMA adds to {place}, which nothing has written", hint), party.strand, party.pc
            )
        results[units] = party.pc

    def free_tensor(self, strand: Strand, warp: Threads, pc: int, column: int, columns: int) -> None:
        units = np.arange(column * UNITS_IN_COLUMN, (column + columns) * UNITS_IN_COLUMN)
        self.write_tensor(self.sync.issue(Work.TMEM_STORES, strand, warp, pc), strand.cta, units)
        self.ordering.shadow(strand.cta, 0).writers.put(1, units, 0)

    def check_end(self) -> None:
        """A pipelined loop with no trips loads its accumulator and drops it, so a load need be sound in one cluster."""
        sound = self.operands.tally.sound_reads
        sound.update(pc for pc, is_sound in self._is_read_sound.items() if is_sound)
        self.reports.soften(UNWRITTEN.name, sound)
        self.sync.check_end()
        self.operands.check_end()
