"""Launches a design's kernel on random matrices."""

from tests.pipelines.building import maps_of
from tests.run.outcomes import Launch, is_close
from tests.run.tensors import blank, on_device, random_tensor, wide

# C is this many tiles high and wide, so that a cluster is whole and a persistent CTA has a second tile.
_TILES = 2


def launch_of(design, ptx, rng, layout=1):
    """`layout` chooses between the layouts of shared memory, in a kernel that has two."""
    m, n, k = _TILES * design.m, _TILES * design.n, design.trips * design.k
    a, b, c = on_device(random_tensor(rng, "bf16", m, k)), random_tensor(rng, "bf16", n, k), blank("f32", m, n)
    stored_b = on_device(b.T if design.transpose_b else b)
    maps = maps_of(design, m, n, (a.ctypes.data, stored_b.ctypes.data))
    keywords = {
        "grid": (_TILES, 1 if design.is_persistent else _TILES),
        "shared": 0 if design.pool == "static" else design.pool_bytes,
        "memory": {"A": a, "B": stored_b},
    }
    args = [maps[0], maps[1], c, design.trips, _TILES, layout]
    return Launch(ptx, args, keywords, is_close(c, wide(a) @ wide(b).T))
