"""A CTA: its threads, its memories and its barriers."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.machine.barriers import Barrier
from gpudesc.run.machine.mbarriers import Mbarrier
from gpudesc.run.machine.memory import Block
from gpudesc.run.machine.tensor_memory import TensorMemory
from gpudesc.run.machine.threads import Strand, bits_of, threads_of
from gpudesc.run.program.specials import special_values
from gpudesc.run.results import Stop
from gpudesc.run_rules import ADDRESS

if TYPE_CHECKING:
    from gpudesc.run.machine.clusters import Cluster


class SharedMemory(Block):
    """A CTA's shared memory. Offsets are addresses, so the first 1,024 bytes, which the system keeps, lie unused."""

    def __init__(self, cta: "Cta") -> None:
        self.cta, self.end = cta, cta.cluster.grid.shared_end
        super().__init__(Block.zeros(self.end).data)

    def check_bounds(self, start: int, end: int) -> None:
        if start < FIRST_ADDRESS:
            message = f"it accesses shared memory at {start:#x}, before its first variable at {FIRST_ADDRESS:#x}"
            raise Stop(ADDRESS.error(message, "Was the variable's address left out, or divided by 16 twice?"))
        if end > self.end:
            dynamic = self.cta.cluster.grid.shape.shared
            message = f"it accesses shared memory up to {self.name_of(end)}, which is {end - self.end} bytes too far"
            hint = f"The launch gives {dynamic} dynamic bytes. Give it {dynamic + end - self.end} or more, or check the offsets."
            raise Stop(ADDRESS.error(message, hint))

    def name_of(self, offset: int) -> str:
        """Such as "tiles + 1024"."""
        variables = self.cta.cluster.grid.kernel.shared.variables.values()
        variable = next((each for each in reversed(variables) if each.start <= offset), None)
        return f"{variable.label} + {offset - variable.start}" if variable else f"{offset:#x}"


class Cta:
    """One CTA of a cluster. Of a plain kernel, one object stands for `count` CTAs, whose threads lie side by side."""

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

    def first_strand(self) -> Strand:
        grid, numbers = self.cluster.grid, np.arange(self.width)
        cluster = self.cluster.number + (numbers // self.padded_size if self.width > self.padded_size else 0)
        static = grid.shared_end - FIRST_ADDRESS - grid.shape.shared
        registers = grid.kernel.unset_registers()
        for name, value in special_values(grid.shape, cluster, self.rank, numbers % self.padded_size, static).items():
            registers[grid.kernel.special_slots[name]] = value
        return Strand(self, threads_of(self.alive, self.width), registers, 0, ())
