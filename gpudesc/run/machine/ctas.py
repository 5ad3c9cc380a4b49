"""A CTA: its threads, its memories and its barriers."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.machine.barriers import Barrier
from gpudesc.run.machine.mbarriers import Mbarrier
from gpudesc.run.machine.memory import Block
from gpudesc.run.machine.shared_memory import SharedMemory
from gpudesc.run.machine.tensor_memory import TensorMemory
from gpudesc.run.machine.threads import Strand, Threads, bits_of, threads_of
from gpudesc.run.program.specials import special_values
from gpudesc.run.results import Stop
from gpudesc.run.values import Array
from gpudesc.run_rules import ADDRESS

if TYPE_CHECKING:
    from gpudesc.run.machine.clusters import Cluster


class Cta:
    """One CTA of a cluster. In a batch, one object stands for `count` CTAs, whose threads lie side by side."""

    def __init__(self, cluster: "Cluster", rank: int, count: int = 1) -> None:
        self.cluster, self.rank = cluster, rank
        grid = cluster.grid
        size = int(np.prod(grid.shape.block))
        self.padded_size = size + -size % WARP_SIZE
        self.width = count * self.padded_size
        self.frame_size = grid.kernel.frame.size + -grid.kernel.frame.size % 16
        # The threads that exist, and those that have not exited.
        self.launched = self.alive = bits_of(np.arange(self.width) % self.padded_size < size)
        self.barriers: dict[int, Barrier] = {}
        self.mbarriers: dict[int, Mbarrier] = {}
        # The threads whose wait has failed in an mbarrier's present phase, by its offset and by their instruction.
        self.failed_waits: dict[int, dict[int, int]] = {}
        # What a loop that polls memory read the last time and how often since, by the instruction and first thread.
        self.last_polls: dict[tuple[int, int], tuple[bytes, int]] = {}
        # The threads that have arrived at the cluster's barrier, and those whose wait there would pass.
        self.cluster_arrived = self.cluster_passed = 0
        # By warp: the registers that setmaxnreg has given each of its threads.
        self.register_counts: dict[int, int] = {}

    @functools.cached_property
    def shared(self) -> SharedMemory:
        return SharedMemory(self)

    @functools.cached_property
    def tensor_memory(self) -> TensorMemory:
        return TensorMemory(self)

    @functools.cached_property
    def local(self) -> Block:
        """A frame for each thread, one after another."""
        return Block.zeros(self.width * self.frame_size)

    @functools.cached_property
    def frames(self) -> Array:
        """The same bytes, with a row for each thread."""
        return self.local.data[: self.width * self.frame_size].reshape(self.width, -1)

    def threads(self, bits: int) -> Threads:
        return threads_of(bits, self.width)

    def group(self, cta_group: int) -> list["Cta"]:
        """The CTAs on which a tcgen05 instruction acts, the even one first."""
        return [self] if cta_group == 1 else sorted((self, self.peer), key=lambda cta: cta.rank)

    @property
    def peer(self) -> "Cta":
        """The other CTA of its pair."""
        if self.rank ^ 1 >= len(self.cluster.ctas):
            raise Stop(ADDRESS.error("cta_group::2 needs a pair of CTAs", "Launch clusters of an even size."))
        return self.cluster.ctas[self.rank ^ 1]

    def name_of(self, thread: int = 0) -> str:
        """Such as "CTA (1, 0)"."""
        shape = self.cluster.grid.shape
        place = shape.cta_id(self.cluster.number + thread // self.padded_size, self.rank)
        shown = place[: max((axis + 1 for axis, size in enumerate(shape.grid) if size > 1), default=1)]
        return f"CTA {shown if len(shown) > 1 else shown[0]}"

    def named_for(self, reader: "Cta") -> str:
        """What follows the name of a warp or a place, if it lies in another CTA than a finding does."""
        return "" if self is reader else f" of {self.name_of()}"

    def first_strand(self) -> Strand:
        grid, numbers = self.cluster.grid, np.arange(self.width)
        cluster = self.cluster.number + (numbers // self.padded_size if self.width > self.padded_size else 0)
        static = grid.shared_end - FIRST_ADDRESS - grid.shape.shared
        registers = grid.kernel.unset_registers()
        specials = special_values(grid.shape, cluster, self.rank, numbers % self.padded_size, static, grid.workspace)
        for name, value in specials.items():
            registers[grid.kernel.special_slots[name]] = value
        return Strand(self, threads_of(self.alive, self.width), registers, 0, ())
