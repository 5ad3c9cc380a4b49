"""The fast path of plain kernels: a batch of CTAs runs as one wide CTA, so that they share each NumPy call."""

import math
from typing import TYPE_CHECKING

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.machine.clusters import Cluster, OutOfOrder
from gpudesc.run.results import Stop

if TYPE_CHECKING:
    from gpudesc.run.machine.grid import Grid

# A batch has at most so many threads, and so many bytes of registers and local memory.
_MOST_THREADS, _MOST_BYTES = 1 << 13, 1 << 26
# Writes can be undone because their arrays are copied first. A launch that writes to larger ones runs without batches.
_MOST_COPIED_BYTES = 1 << 28


def run_batches(grid: "Grid") -> None:
    """Run as many of the first CTAs in batches as give the same outcome as they would one after another.

    A batch cannot tell which of its CTAs would fault first, nor keep their atomics and prints in order. If it meets
    either, the launch is undone and repeated up to that batch. The caller runs the remaining CTAs one by one.
    """
    if (size := _batch_size(grid)) > 1:
        with grid.memory.undoable(_MOST_COPIED_BYTES):
            if not _all_finish(grid, size, grid.clusters):
                sound = grid.begun
                grid.memory.undo()
                grid.rewind()
                _all_finish(grid, size, sound)


def _batch_size(grid: "Grid") -> int:
    if not grid.kernel.is_plain or grid.shape.cluster != (1, 1, 1):
        return 1
    frame, warps = grid.kernel.frame, -(-math.prod(grid.shape.block) // WARP_SIZE)
    threads = min(_MOST_THREADS, _MOST_BYTES // (frame.size + sum(frame.slot_bits) // 8))
    return min(threads // (warps * WARP_SIZE), grid.clusters)


def _all_finish(grid: "Grid", size: int, end: int) -> bool:
    """Run the CTAs before `end`. If a batch fails, `grid.begun` is its first CTA."""
    while grid.begun < end:
        count = min(size, end - grid.begun)
        batch = Cluster(grid, grid.begun, count)
        try:
            batch.run()
        except (Stop, OutOfOrder, MemoryError):
            return False
        if batch.strands:
            return False
        grid.begun += count
    return True
