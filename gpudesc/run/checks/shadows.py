"""Who last wrote each part of a memory, and who has read it."""

from typing import NamedTuple

import numpy as np

from gpudesc.run.checks.clocks import AGENT_MASK, NOTHING, Party
from gpudesc.run.values import Array, Value

_SPARE_READERS = 6


class Grains:
    """A number for each grain of a memory. The grain is as coarse as the writes so far allow."""

    def __init__(self, size: int, grain: int) -> None:
        self.grain, self.numbers = grain, np.zeros(size // grain, np.int64)

    def refine(self, grain: int) -> None:
        if grain < self.grain:
            self.grain, self.numbers = grain, np.repeat(self.numbers, self.grain // grain)

    def get(self, size: int, indexes: Array) -> Array:
        """A row for each access of `size` units, with the grains that it touches."""
        if size < self.grain:
            return self.numbers.take(indexes // (self.grain // size))[..., None]
        return self.numbers.reshape(-1, size // self.grain).take(indexes, axis=0)

    def put(self, size: int, indexes: Array, numbers: Value) -> None:
        if size < self.grain:
            self.numbers[indexes // (self.grain // size)] = numbers
        else:
            self.numbers.reshape(-1, size // self.grain)[indexes] = numbers


class Conflict(NamedTuple):
    """Which of a party's accesses are not ordered after an earlier one, and for each the stamp of that one."""

    accesses: Array
    stamps: Array
    with_write: bool

    def only(self, flags: Array) -> "Conflict":
        return Conflict(self.accesses[flags], self.stamps[flags], self.with_write)


class Shadow:
    """Shadow memory: the last writer and the readers of each unit of one memory.

    Units are bytes, or the cells of half a warp in one column. Access i of `size` units covers i * size and on.

    Reads are kept by agent and by `chunk` of units. Each has the stamp of the last one, with a mask of its units in
    place of the agent. That forgets some reads, but never makes one up.
    """

    def __init__(self, size: int, chunk: int) -> None:
        self.chunk, self.writers = chunk, Grains(size, chunk)
        self._reads: Array = np.zeros((size // chunk, 0), np.int64)
        self._places: dict[int, int] = {}
        self._columns: Array = np.zeros(0, np.intp)

    def unordered_writes(self, party: Party, writers: Array, entries: Array | None = None) -> Conflict | None:
        """Among the `writers` of each access: those that the party does not know. See `Clocks.fenced_entries`."""
        columns = writers & AGENT_MASK if entries is None else entries.take(writers & AGENT_MASK)
        if len(party.stamps) > 1:
            columns += (party.rows(len(writers)) * party.clocks.shape[1])[:, None]
        is_unknown = party.clocks.take(columns) < writers
        if not np.count_nonzero(is_unknown):
            return None
        accesses, grains = np.nonzero(is_unknown)
        return Conflict(accesses, writers[accesses, grains], with_write=True)

    def unordered_reads(self, party: Party, size: int, indexes: Array) -> Conflict | None:
        reads = self._reads.take(self._chunks(size, indexes), axis=0)
        is_unknown = reads > party.clocks.take(self._columns, axis=1)[party.rows(len(indexes))]
        if not np.count_nonzero(is_unknown):
            return None
        accesses, places = np.nonzero(is_unknown & (reads & self._masks(size, indexes[:, None]) != 0))
        stamps = reads[accesses, places] & ~AGENT_MASK | self._columns[places]
        return Conflict(accesses, stamps, with_write=False) if len(accesses) else None

    def _chunks(self, size: int, indexes: Array) -> Array:
        return indexes // (self.chunk // size) if size < self.chunk else indexes

    def _masks(self, size: int, indexes: Array) -> Value:
        return (1 << size) - 1 << indexes % (self.chunk // size) * size if size < self.chunk else (1 << size) - 1

    def note_read(self, party: Party, size: int, indexes: Array) -> None:
        stamps, chunks, masks = party.stamps.tolist(), self._chunks(size, indexes), self._masks(size, indexes)
        places = [self._place_of(stamp & AGENT_MASK) for stamp in stamps]
        if len(stamps) == 1:
            self._reads[:, places[0]][chunks] = stamps[0] & ~AGENT_MASK | masks
        else:
            rows = party.rows(len(indexes))
            self._reads[chunks, np.take(places, rows)] = (party.stamps & ~AGENT_MASK).take(rows) | masks

    def _place_of(self, column: int) -> int:
        if column not in self._places:
            if len(self._places) == len(self._columns):
                self._reads = np.pad(self._reads, ((0, 0), (0, _SPARE_READERS)))
                self._columns = np.pad(self._columns, (0, _SPARE_READERS))
            self._columns[len(self._places)] = column
            self._places[column] = len(self._places)
        return self._places[column]

    def note_write(self, party: Party, size: int, indexes: Array) -> Value:
        """Gives the stamps, in a column."""
        self.writers.refine(size)
        stamps = party.stamps[party.rows(len(indexes)), None]
        self.writers.put(size, indexes, stamps)
        return stamps

    def note_agreed(self, party: Party, size: int, indexes: Array) -> None:
        """Several warps have stored the same value. Any of their stores will do, so every agent knows of it."""
        self.writers.put(size, indexes, party.stamps[0] & NOTHING)
