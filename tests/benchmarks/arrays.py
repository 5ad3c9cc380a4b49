import numpy as np

from gpudesc import SmemDescriptor, arrays
from tests.benchmarks.descriptors import shifts, unshifts
from tests.benchmarks.measure import best_times, faster, slower


def inputs(size):
    random = np.random.default_rng(0)
    columns = [random.integers(0, 2**14, size, np.uint64) * np.uint64(16) for _ in range(3)]
    return dict(zip(["start_address", "leading_byte_offset", "stride_byte_offset"], columns, strict=True))


def pack(columns):
    return arrays.pack(SmemDescriptor, **columns, swizzle="128B")


def rows():
    columns, more = inputs(10**6), inputs(10**7)
    packed, lists = pack(columns), [column.tolist() for column in columns.values()]
    numbers = packed.tolist()
    assert (shifts(*columns.values(), 0, 0, 2) == packed).all()
    for what, ours, vectorised, scalar in (
        (
            "pack",
            lambda: pack(columns),
            lambda: shifts(*columns.values(), 0, 0, 2),
            lambda: [shifts(a, b, c, 0, 0, 2) for a, b, c in zip(*lists, strict=True)],
        ),
        (
            "unpack",
            lambda: arrays.unpack(SmemDescriptor, packed),
            lambda: unshifts(packed),
            lambda: [*map(unshifts, numbers)],
        ),
    ):
        mine, plain = best_times(ours, vectorised, rounds=15)
        yield slower(f"`arrays.{what}`, a million, checked", mine, "unchecked NumPy shifts", plain)
        yield faster(f"`arrays.{what}`, a million, checked", mine, "Python shifts", *best_times(scalar, rounds=3))
    large, small = best_times(lambda: pack(more), lambda: pack(columns))
    yield slower("`arrays.pack`, ten million", large, "a million", small)
