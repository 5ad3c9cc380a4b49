"""PTX's special registers, which say where a thread is in its grid."""

from typing import NamedTuple

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.run.machine.spaces import RANK_SHIFT
from gpudesc.run.values import UNSIGNED, Value

Dims = tuple[int, int, int]

# What a kernel is told of the GPU.
SM_COUNT = 16
# No register of PTX: what the CTA adds to an offset in its shared memory to get an address.
SHARED_BASE = "shared base"
# Nor is this: the flag that add.cc writes and addc reads.
CARRY = "carry flag"

_VECTORS = ("tid", "ntid", "ctaid", "nctaid", "clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid")
_LANE_MASKS = ("eq", "lt", "le", "gt", "ge")
_SCALARS = (
    *("laneid", "warpid", "nwarpid", "smid", "nsmid", "cluster_ctarank", "cluster_nctarank"),
    *("dynamic_smem_size", "total_smem_size", *(f"lanemask_{test}" for test in _LANE_MASKS)),
)
# Groups of several warps meet in the shared memory that the system keeps, from the offset in this register on.
GROUP_SCRATCH, GROUP_SCRATCH_START = "%reserved_smem_offset_1", 0x200
# The high and the low half of the address at which grid.sync() counts its CTAs.
GRID_WORKSPACE = ("%envreg1", "%envreg2")
SPECIAL_BITS = {
    **{f"%{name}.{axis}": 32 for name in _VECTORS for axis in "xyz"},
    **{f"%{name}": 32 for name in _SCALARS},
    **dict.fromkeys((GROUP_SCRATCH, *GRID_WORKSPACE), 32),
    "%is_explicit_cluster": 1,
    "%gridid": 64,
    SHARED_BASE: 32,
    CARRY: 1,
}


class LaunchShape(NamedTuple):
    """A launch: CTAs in the grid, threads in a CTA, CTAs in a cluster, and bytes of dynamic shared memory."""

    grid: Dims
    block: Dims
    cluster: Dims
    shared: int

    @property
    def clusters(self) -> Dims:
        x, y, z = (ctas // size for ctas, size in zip(self.grid, self.cluster, strict=True))
        return x, y, z

    def cta_id(self, cluster: Value, rank: int) -> tuple[Value, ...]:
        """The x, y and z of a CTA, from the number of its cluster."""
        places = zip(unravelled(cluster, self.clusters), self.cluster, unravelled(rank, self.cluster), strict=True)
        return tuple(outer * size + inner for outer, size, inner in places)


def unravelled(number: Value, dims: Dims) -> tuple[Value, ...]:
    """x varies fastest."""
    rest = [number, number // dims[0], number // (dims[0] * dims[1])]
    return tuple(part % size if size > 1 else 0 for part, size in zip(rest, dims, strict=True))


def special_values(
    shape: LaunchShape, cluster: Value, rank: int, thread: Value, static_shared: int, workspace: int
) -> dict[str, Value]:
    """For threads by their numbers in their CTA. `cluster` is an array too where several CTAs run as one."""
    lane, cluster_size = thread % WARP_SIZE, int(np.prod(shape.cluster))
    below = (1 << lane) - 1
    vectors = {
        "tid": unravelled(thread, shape.block),
        "ntid": shape.block,
        "ctaid": shape.cta_id(cluster, rank),
        "nctaid": shape.grid,
        "clusterid": unravelled(cluster, shape.clusters),
        "nclusterid": shape.clusters,
        "cluster_ctaid": unravelled(rank, shape.cluster),
        "cluster_nctaid": shape.cluster,
    }
    values = {
        f"%{name}.{axis}": part for name, parts in vectors.items() for axis, part in zip("xyz", parts, strict=True)
    }
    values |= {
        "%laneid": lane,
        "%warpid": thread // WARP_SIZE,
        "%nwarpid": 64,
        "%smid": (cluster * cluster_size + rank) % SM_COUNT,
        "%nsmid": SM_COUNT,
        "%cluster_ctarank": rank,
        "%cluster_nctarank": cluster_size,
        "%dynamic_smem_size": shape.shared,
        "%total_smem_size": static_shared + shape.shared,
        "%lanemask_eq": below + 1,
        "%lanemask_lt": below,
        "%lanemask_le": 2 * below + 1,
        "%lanemask_gt": ~(2 * below + 1),
        "%lanemask_ge": ~below,
        "%is_explicit_cluster": cluster_size > 1,
        "%gridid": 1,
        SHARED_BASE: rank << RANK_SHIFT,
        GROUP_SCRATCH: GROUP_SCRATCH_START,
        **dict(zip(GRID_WORKSPACE, divmod(workspace, 1 << 32), strict=True)),
    }
    return {name: np.asarray(value).astype(UNSIGNED[SPECIAL_BITS[name]])[()] for name, value in values.items()}
