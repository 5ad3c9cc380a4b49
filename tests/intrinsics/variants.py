"""Every combination of qualifiers, legal or not, with a distinct name for each operand."""

import functools
import itertools

from gpudesc import DescriptorError, Kind
from gpudesc import intrinsics as I
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import FAMILIES

COLLECTORS = list(I.Collector)


def combinations(cls, fixed, **choices):
    for values in itertools.product(*choices.values()):
        yield cls, fixed | dict(zip(choices, values, strict=True))


def named(*fields):
    return {field: f"%{field}" for field in fields}


def maybe(*fields):
    return {field: [None, f"%{field}"] for field in fields}


def mma_combinations():
    head = named("d", "a", "b", "idesc", "enable_input_d")
    shared = {"a_in_tmem": [False, True], "cta_group": [1, 2], "collector_b": COLLECTORS} | maybe("metadata")
    plain = [Kind.F16, Kind.TF32, Kind.F8F6F4, Kind.I8, Kind.TI16]
    extras = {"ashift": [False, True], "scale_input_d": [None, 5]} | maybe("disable_output_lane")
    yield from combinations(I.Mma, head, kind=plain, collector_a=COLLECTORS, **shared, **extras)
    scaled = {"kind": [Kind.MXF8F6F4, Kind.MXF4, Kind.MXF4NVF4], "block_size": [None, 16, 32]}
    yield from combinations(
        I.BlockScaledMma, head | named("scale_a", "scale_b"), collector_a=COLLECTORS, **scaled, **shared
    )
    yield from combinations(
        I.WeightStationaryMma, head, kind=plain, buffer=range(4), **shared, **maybe("zero_column_mask")
    )


def copy_combinations():
    hint, spaces = maybe("cache_hint"), list(I.Space)
    box = {"mode": list(I.Mode), "coordinates": [tuple(f"%c{i}" for i in range(rank)) for rank in range(1, 6)]}
    offsets = [tuple(f"%o{i}" for i in range(length)) for length in range(4)]
    load, write = named("dst", "mbarrier"), named("src", "tensor_map")
    loads = {"space": spaces} | hint | maybe("multicast_mask")
    yield from combinations(
        I.TensorLoad, load | named("tensor_map"), offsets=offsets, cta_group=[None, 1, 2], **box, **loads
    )
    yield from combinations(I.TensorPrefetch, named("tensor_map"), offsets=offsets, **box, **hint)
    yield from combinations(I.TensorStore, write, **box, **hint)
    yield from combinations(I.TensorReduce, write, reduction=list(I.Reduction), **box, **hint)
    yield from combinations(I.BulkLoad, load | named("src", "size"), ignore_oob=[None, ("%left", "%right")], **loads)
    yield from combinations(I.BulkStore, named("dst", "src", "size"), **hint, **maybe("byte_mask"))
    yield from combinations(I.BulkClusterCopy, load | named("src", "size"))
    yield from combinations(I.BulkPrefetch, named("src", "size"), **hint)
    yield from combinations(I.CommitGroup, {})
    yield from combinations(I.WaitGroup, {}, count=[0, 3], read=[False, True])
    for cls, rest in (
        (I.BulkLoad, named("src", "size")),
        (I.TensorLoad, named("tensor_map") | {"coordinates": ("%c0",)}),
    ):
        yield from combinations(cls, load | rest, space=spaces, valid_pattern=list(I.ValidPattern)[1:])
        yield from combinations(cls, load | rest | named("multicast_mask"), multicast_bits=[32])


@functools.cache
def sorted_out():
    """The legal tuples, and the (class, fields) that the constructors refuse."""
    legal, refused = [], []
    for cls, fields in [*mma_combinations(), *copy_combinations()]:
        try:
            legal.append(cls(**fields))
        except DescriptorError:
            refused.append((cls, fields))
    return legal, refused


def refused_draft(cls, fields):
    """Fields that make no tuple, in the form that the writers take."""
    family = FAMILIES[cls.family]
    return draft_of(family, family.defaults | fields)


def legal_on(target):
    return [variant for variant in sorted_out()[0] if target in variant.targets()]


def can(function, *arguments):
    try:
        function(*arguments)
    except DescriptorError:
        return False
    return True
