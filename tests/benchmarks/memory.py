import tensor_layouts as tl

from gpudesc.memory import Layout
from tests.benchmarks.measure import best_times, faster


def ours():
    return Layout(0x4000404000010000, type="bf16", major="k", shape=(256, 64)).addresses()


def theirs():
    layout = tl.compose(tl.Swizzle(3, 4, 3), tl.Layout(((8, 32), 64), ((128, 1024), 2)))
    return [[layout(mn, k) for k in range(64)] for mn in range(256)]


def rows():
    assert ours() == theirs()
    mine, other = best_times(ours, theirs)
    yield faster("All addresses of a 256x64 tile", mine, "tensor-layouts", other)
