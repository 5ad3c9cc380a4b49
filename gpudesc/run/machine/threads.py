"""Sets of a CTA's threads, and strands: the threads that execute an instruction together."""

import enum
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.values import Array, Registers, Value

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta

WHOLE_WARP = (1 << WARP_SIZE) - 1


class Threads:
    """Some of the `width` threads of a CTA, with a bit for each. Get one from `threads_of`."""

    def __init__(self, bits: int, width: int) -> None:
        self.bits, self.width = bits, width
        self.count = bits.bit_count()
        self.first = (bits & -bits).bit_length() - 1
        self.is_all = self.count == width
        self._groups: dict[int, list[Threads]] = {}
        self._mates: dict[int, int] = {}

    @functools.cached_property
    def flags(self) -> Array:
        data = np.frombuffer(self.bits.to_bytes(self.width // 8, "little"), np.uint8)
        return np.unpackbits(data, bitorder="little").view(np.bool_)

    @functools.cached_property
    def numbers(self) -> Array:
        return np.flatnonzero(self.flags)

    @functools.cached_property
    def warps(self) -> list[int]:
        """The warps that have any of these threads."""
        return [int(warp) for warp in np.flatnonzero(self.flags.reshape(-1, WARP_SIZE).any(axis=1))]

    @functools.cached_property
    def warp_ranks(self) -> Array:
        """For each thread, the place of its warp in `warps`."""
        return np.searchsorted(self.warps, self.numbers // WARP_SIZE)

    def by_group(self, size: int) -> list["Threads"]:
        """These threads, sorted into warps or warpgroups."""
        if size not in self._groups:
            firsts = dict.fromkeys(warp * WARP_SIZE // size * size for warp in self.warps)
            self._groups[size] = [self.only((1 << size) - 1 << first) for first in firsts]
        return self._groups[size]

    def group_mates(self, size: int) -> int:
        """The bits of the other threads in these threads' warps or warpgroups."""
        if size not in self._mates:
            whole = sum((1 << size) - 1 << group.first // size * size for group in self.by_group(size))
            self._mates[size] = whole & ~self.bits
        return self._mates[size]

    def in_incomplete_groups(self, size: int) -> int:
        """The bits of those threads whose warp or warpgroup is not wholly among these."""
        return self.group_mates(size) and sum(group.bits for group in self.by_group(size) if group.count < size)

    def only(self, bits: int) -> "Threads":
        return threads_of(self.bits & bits, self.width)

    def among(self, which: Value) -> "Threads":
        """Those that `which` picks from a list of these threads."""
        return self if which is ... else self.only(sum(1 << number for number in self.numbers[which].tolist()))

    def joined(self, other: "Threads") -> "Threads":
        return threads_of(self.bits | other.bits, self.width)

    def where(self, predicate: Value) -> int:
        """The bits of those threads in which a predicate holds."""
        if predicate.ndim:
            return self.bits & bits_of(predicate)
        return self.bits if predicate else 0

    def pick(self, value: Value) -> Value:
        """A register's entries for these threads. A scalar stays one."""
        return value[self.numbers] if value.ndim and not self.is_all else value

    def each(self, value: Value) -> Array:
        """As `pick`, but always an array."""
        entries: Array = self.pick(value) if value.ndim else np.full(self.count, value)
        return entries

    def spread(self, rows: Array) -> Array:
        """From a column for each of these threads to one for each thread of the CTA."""
        if self.is_all:
            return np.ascontiguousarray(rows)
        whole = np.zeros((len(rows), self.width), rows.dtype)
        whole[:, self.numbers] = rows
        return whole

    def collapsed(self, value: Value) -> Value:
        """A scalar in place of an array, if these threads agree."""
        if value.ndim and (self.count == 1 or (self.pick(value) == value[self.first]).all()):
            return value[self.first]
        return value


threads_of = functools.lru_cache(maxsize=1024)(Threads)


def bits_of(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def in_thread(value: Value, thread: int) -> int:
    return int(value[thread] if value.ndim else value)


class Wait(enum.Enum):
    """Why a strand cannot go on. Except for `BARRIER` and `MEMORY`, it tries its instruction again when woken."""

    OTHER_THREADS = enum.auto()  # A warp-wide instruction lacks some of its threads.
    BARRIER = enum.auto()
    CLUSTER_BARRIER = enum.auto()
    MBARRIER = enum.auto()
    MEMORY = enum.auto()  # A loop polls a flag.
    COLUMNS = enum.auto()
    REGISTERS = enum.auto()


class Strand:
    """Threads of one CTA that are at the same instruction, with their registers. They may span several warps.

    A branch that they take in different ways splits the strand. Each part has its own list of registers, whose entries
    for other threads mean nothing, so no write needs a mask. Parts that meet again are merged.
    """

    __slots__ = ("calls", "cta", "is_woken", "origins", "pc", "registers", "subject", "threads", "wait", "watch")

    def __init__(self, cta: "Cta", threads: Threads, registers: Registers, pc: int, calls: tuple[int, ...]) -> None:
        self.cta, self.threads, self.registers, self.pc = cta, threads, registers, pc
        # The call instructions that have not returned yet, the outermost first.
        self.calls = calls
        self.wait: Wait | None = None
        # What it waits on, such as an mbarrier.
        self.subject: object = None
        self.is_woken = False
        # The cluster's checks, unless they are off, and what those know of the registers' values.
        self.watch = cta.cluster.watch
        self.origins: dict[int, tuple[Value, Any]] = {}

    def split_off(self, bits: int, pc: int) -> "Strand":
        """Hand some threads to a new strand, which goes on at `pc`."""
        other = Strand(self.cta, self.threads.only(bits), self.registers.copy(), pc, self.calls)
        self.threads, other.origins = self.threads.only(~bits), self.origins.copy()
        self.cta.cluster.strands.append(other)
        return other

    def agreed(self, value: Value, pc: int) -> int:
        """An operand's value in the first thread. Threads with another one are left to run the instruction later."""
        if not value.ndim:
            return int(value)
        first = value[self.threads.first]
        if self.threads.count > 1 and (others := self.threads.where(value != first)):
            self.split_off(others, pc)
        return int(first)

    def waits(self, why: Wait, subject: object = None) -> Wait:
        self.wait, self.subject = why, subject
        return why
