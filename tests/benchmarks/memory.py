import tensor_layouts as tl

from gpudesc.memory import Layout, TiledMap
from tests.benchmarks.by_hand import pack_tiled_map
from tests.benchmarks.measure import best_times, faster, slower, typical_pair


def ours():
    return Layout(0x4000404000010000, type="bf16", major="k", shape=(256, 64)).addresses()


def theirs():
    layout = tl.compose(tl.Swizzle(3, 4, 3), tl.Layout(((8, 32), 64), ((128, 1024), 2)))
    return [[layout(mn, k) for k in range(64)] for mn in range(256)]


def encoding_row(rank):
    scope = {
        "TiledMap": TiledMap,
        "pack": pack_tiled_map,
        "dims": (4096, 1024, 8, 4, 2)[:rank],
        "strides": (8192, 2**23, 2**26, 2**28)[: rank - 1],
        "box": (64, 128, 1, 1, 1)[:rank],
        "steps": (1,) * rank,
    }
    checked = "TiledMap(type='bf16', dims=dims, strides=strides, address=2**46, box=box, swizzle='128B').to_bytes()"
    unchecked = "pack(10, 2, dims, strides, 2**46, box, steps, 0, 3, 0, 0, 0)"
    assert eval(checked, scope) == eval(unchecked, scope)
    mine, other = typical_pair(checked, unchecked, scope)
    return slower(f"Check and encode a tiled map of rank {rank}", mine, "unchecked, by hand", other)


def rows():
    yield from map(encoding_row, (1, 2, 5))
    assert ours() == theirs()
    mine, other = best_times(ours, theirs)
    yield faster("All addresses of a 256x64 tile", mine, "tensor-layouts", other)
