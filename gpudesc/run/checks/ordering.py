"""Finds accesses to shared and tensor memory that some schedule could reorder, and missing proxy fences."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.geometry.storage import CHUNK
from gpudesc.geometry.tmem import LANES
from gpudesc.run.checks.clocks import NEXT_EPOCH, NOTHING, Clocks, Party, Work, pc_of
from gpudesc.run.checks.races import Race, Side
from gpudesc.run.checks.shadows import Conflict, Shadow
from gpudesc.run.checks.timeline import Event, History
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.values import Array
from gpudesc.run_rules import FENCE, RACE, UNWRITTEN

if TYPE_CHECKING:
    from gpudesc.run.machine.clusters import Cluster

# Every access to tensor memory covers whole groups of so many lanes in a column. Each is one unit of its shadow.
UNIT_LANES = 16
UNITS_IN_COLUMN = LANES // UNIT_LANES


def units_of(column: int, columns: int, lanes: Array) -> Array:
    """A row for each column. The lanes come in whole units."""
    return (
        np.arange(column * UNITS_IN_COLUMN, (column + columns) * UNITS_IN_COLUMN, UNITS_IN_COLUMN)[:, None]
        + lanes[::UNIT_LANES] // UNIT_LANES
    )


class CtaShadows:
    """The shadows of one CTA's shared and tensor memory."""

    def __init__(self, cta: Cta) -> None:
        self.cta = cta

    @functools.cached_property
    def shared(self) -> Shadow:
        return Shadow(len(self.cta.shared.data), CHUNK)

    @functools.cached_property
    def tensor(self) -> Shadow:
        return Shadow(len(self.cta.tensor_memory.cells) * UNITS_IN_COLUMN, 1)


class Ordering:
    """The race detector of one cluster.

    An access has a `size` and `indexes` as in `Shadow`. A size of 0 stands for units of tensor memory.
    """

    def __init__(self, cluster: "Cluster") -> None:
        self.reports, self.kernel = cluster.grid.reports, cluster.grid.kernel
        self.clocks, self.history = Clocks(cluster.ctas), History()
        self.shadows = [CtaShadows(cta) for cta in cluster.ctas]

    def shadow(self, cta: Cta, size: int) -> Shadow:
        return self.shadows[cta.rank].shared if size else self.shadows[cta.rank].tensor

    def place_name(self, party: Party, cta: Cta, size: int, index: int) -> str:
        column, unit = divmod(index, UNITS_IN_COLUMN)
        name = (
            cta.shared.name_of(index * size) if size else f"column {column} of tensor memory, lane {unit * UNIT_LANES}"
        )
        return name + cta.named_for(party.strand.cta)

    def read(self, party: Party, cta: Cta, size: int, indexes: Array, *, needs_fence: bool = False) -> Array:
        """Gives the stamps of the writers, with a row for each access. One of 0 says that nothing wrote there."""
        shadow = self.shadow(cta, size)
        writers = shadow.writers.get(size or 1, indexes)
        entries = self.clocks.fenced_entries if needs_fence else None
        if unfenced := shadow.unordered_writes(party, writers, entries):
            if conflict := shadow.unordered_writes(party, writers):
                self._report(party, cta, size, indexes, conflict, is_write=False)
            else:
                self._check_fence(party, cta, indexes, unfenced)
        shadow.note_read(party, size or 1, indexes)
        return writers

    def write(self, party: Party, cta: Cta, size: int, indexes: Array, rows: Array | None = None) -> Array:
        """Gives the stamps that it replaces. Threads give the `rows` that they store: an equal value is no race."""
        shadow, units = self.shadow(cta, size), size or 1
        writers = shadow.writers.get(units, indexes)
        conflicts = shadow.unordered_writes(party, writers), shadow.unordered_reads(party, units, indexes)
        stamps = shadow.note_write(party, units, indexes)
        if rows is not None and len(party.stamps) > 1:
            self._check_overlap(party, cta, indexes, rows, shadow.writers.get(units, indexes)[:, 0] != stamps[:, 0])
        for conflict in filter(None, conflicts):
            is_harmful = np.ones(len(conflict.accesses), np.bool_)
            if rows is not None:
                old = cta.shared.vectors(rows.dtype, rows.shape[1])[indexes[conflict.accesses]]
                is_harmful = (old != rows[conflict.accesses]).any(axis=1) | (writers[conflict.accesses, 0] == 0)
            elif conflict.with_write and self._is_atomic(party.pc):
                is_harmful = np.array([not self._is_atomic(pc_of(stamp)) for stamp in conflict.stamps.tolist()])
            if is_harmful.any():
                self._report(party, cta, size, indexes, conflict.only(is_harmful), is_write=True)
                break
            if rows is not None:
                shadow.note_agreed(party, units, indexes[conflict.accesses])
        return writers

    def _is_atomic(self, pc: int) -> bool:
        return self.kernel.opcode_at(pc).startswith(("atom.", "red.", "cp.reduce."))

    def _check_overlap(self, party: Party, cta: Cta, indexes: Array, rows: Array, has_lost: Array) -> None:
        """Several warps may store to one address in the same instruction, if they store the same."""
        if has_lost.any():
            size, order = rows.shape[1] * rows.itemsize, np.argsort(indexes, kind="stable")
            losers = np.flatnonzero(has_lost)
            winners = order[np.searchsorted(indexes[order], indexes[losers], side="right") - 1]
            conflict = Conflict(losers, party.stamps[party.rows(len(indexes))[winners]], with_write=True)
            if (differs := (rows[losers] != rows[winners]).any(axis=1)).any():
                self._report(party, cta, size, indexes, conflict.only(differs), is_write=True)
            self.shadow(cta, size).note_agreed(party, size, indexes[losers])

    def _report(self, party: Party, cta: Cta, size: int, indexes: Array, conflict: Conflict, *, is_write: bool) -> None:
        access, stamp = int(conflict.accesses[0]), int(conflict.stamps[0])
        # One missing wait makes many accesses race. So each kind of instruction takes part in one finding.
        if not self.reports.is_first(RACE.name, self.kernel.name_at(party.pc), self.kernel.name_at(pc_of(stamp))):
            return
        row = party.row_of(access, len(indexes))
        own, warp = int(party.stamps[row]), party.threads.warps[row]
        earlier = Side(self.clocks.agent_of(stamp), stamp, conflict.with_write)
        later = Side(self.clocks.agent_of(own), own, is_write)
        place = self.place_name(party, cta, size, int(indexes[access]))
        race = Race(earlier, later, place, party.strand.cta, warp, party.clocks[row])
        strand, thread = party.strand, party.threads.by_group(WARP_SIZE)[row].first
        if (
            not earlier.is_write
            and self.reports.has(UNWRITTEN.name, earlier.pc)
            and earlier.agent.work is not Work.MBARRIER_COPIES
        ):
            # The read found nothing there, so it is the one that came too early.
            reader = earlier.agent
            race = Race(later, earlier, place, reader.cta, reader.owner, np.full_like(race.clock, NOTHING))
        finding = race.finding(self.clocks, self.history)
        does = {True: "writes", False: "reads"}
        this = Event(strand.cta, party.threads, party.pc, stamps=party.stamps), does[is_write]
        picture = self.history.race(
            f"A race on {place}: nothing orders the two red accesses", (stamp, does[earlier.is_write]), this
        )
        if race.later is later:
            self.reports.add(finding, strand, party.pc, thread, picture)
        else:
            self.reports.add_at(finding, earlier.pc, f"{race.cta.name_of()}, warp {race.warp}", picture)

    def _check_fence(self, party: Party, cta: Cta, indexes: Array, conflict: Conflict) -> None:
        for stamp in dict.fromkeys((conflict.stamps & NOTHING | NEXT_EPOCH).tolist()):
            work, pc = self.clocks.agent_of(stamp).work, pc_of(stamp)
            if self.reports.is_first(FENCE.name, work):
                place = self.place_name(party, cta, CHUNK, int(indexes[conflict.accesses[0]]))
                writer = f"{self.kernel.name_at(pc)} on line {self.kernel.line_name(pc)}"
                message = (
                    f"{self.kernel.name_at(party.pc)} reads {place}, which {writer} wrote, with no proxy fence between"
                )
                after = "the stores" if work is Work.WARP else "the wait for those copies"
                hint = f"Put fence.proxy.async after {after}, before the barrier that hands the tile on."
                report = FENCE.error if work is Work.WARP else FENCE.warning
                self.reports.add(report(message, hint), party.strand, party.pc, party.threads.first)
