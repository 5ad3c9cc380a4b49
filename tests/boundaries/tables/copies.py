"""The argument tuples of bulk and tensor copies (PTX ISA 9.7.10.28), and CUDA Fortran's bulk copies."""

from gpudesc.intrinsics import (
    BulkClusterCopy,
    BulkLoad,
    BulkPrefetch,
    BulkStore,
    FortranBulkLoad,
    FortranBulkStore,
    TensorLoad,
    TensorPrefetch,
    TensorReduce,
    TensorStore,
    WaitGroup,
)
from tests.boundaries.names import BEFORE_SM_107, SM_107
from tests.boundaries.table import LEGAL, Table, error, warning

BULK_COPIES = {
    "load": (BulkLoad, {"dst": "%d", "src": "%s", "mbarrier": "%b"}),
    "store": (BulkStore, {"dst": "%d", "src": "%s"}),
    "cluster": (BulkClusterCopy, {"dst": "%d", "src": "%s", "mbarrier": "%b"}),
    "prefetch": (BulkPrefetch, {"src": "%s"}),
}
TENSOR_COPIES = {
    "load": (TensorLoad, {"dst": "%d", "mbarrier": "%b"}),
    "prefetch": (TensorPrefetch, {}),
    "store": (TensorStore, {"src": "%s"}),
    "reduce": (TensorReduce, {"src": "%s", "reduction": "add"}),
}
ALIGNMENT = error("copy.alignment")
FORM = error("copy.form")
OPERAND = error("intrinsic.operand")


@Table
def bulk(copy="load", size="%n", target=None, **fields):
    cls, operands = BULK_COPIES[copy]
    return cls(size=size, **operands | fields).check(target)


# The upper limit is ptxas's.
bulk.limit(error("copy.size"), "size", [0, 16, 48, 1_048_560], [1, 8, 24, 1_048_576, 2**32 - 16], copy=[*BULK_COPIES])
bulk.expect(OPERAND, size=2**32)
bulk.limit(ALIGNMENT, "src", [0, 16, 2**64 - 16], [1, 8, 24], copy=[*BULK_COPIES])
bulk.limit(ALIGNMENT, "dst", [0, 16, 2**64 - 16], [1, 8, 24], copy=["load", "store", "cluster"])
bulk.limit(ALIGNMENT, "mbarrier", [0, 8, 2**64 - 8], [1, 4, 12], copy=["load", "cluster"])
for name in ["src", "dst", "mbarrier", "cache_hint"]:
    bulk.limit(OPERAND, name, [2**63], [2**64])
bulk.limit(OPERAND, "byte_mask", [0, 0xFFFF], [0x10000], copy="store")

bulk.limit(FORM, "space", ["cta"], ["cluster"], ignore_oob=(0, 0))
bulk.limit(FORM, "ignore_oob", [(0, 15), (15, 0), ("%l", "%r")], [(0, 16), (16, 0), (0,), (0, 0, 0)], space="cta")
bulk.expect(FORM, ignore_oob=[(-1, 0), (0, 2**32 - 1)], space="cta")
bulk.limit(FORM, "valid_pattern", ["disabled"], ["per_16bytes::8", "per_element::ff"], ignore_oob=(0, 0), space="cta")
bulk.expect(OPERAND, ignore_oob=(0, 2**32), space="cta")


@Table
def tensor(copy="load", coordinates=(0, 0), target=None, **fields):
    cls, operands = TENSOR_COPIES[copy]
    return cls(coordinates=coordinates, **{"tensor_map": "%m"} | operands | fields).check(target)


for table in [bulk, tensor]:
    table.limit(FORM, "space", ["cluster"], ["cta"], multicast_mask=[0, "%m"])
    table.limit(FORM, "multicast_bits", [16, 32], [8, 17, 64], multicast_mask=[None, 1])
    # LLVM prints a 16-bit mask signed.
    table.limit(FORM, "multicast_mask", [0, 0xFFFF, -1, -0x8000], [0x10000, -0x8001])
    table.limit(OPERAND, "multicast_mask", [0x10000, 2**32 - 1], [2**32], multicast_bits=32)
    table.limit(error("intrinsic.target"), "multicast_mask", [None], [1], multicast_bits=32, target="sm_100a")
tensor.limit(FORM, "cta_group", [None, 1, 2], [0, 3])


def zeros(*counts):
    return [(0,) * count for count in counts]


# 9.7.10.28.5: the modes of each direction, and their ranks.
READS, WRITES = ["load", "prefetch"], ["store", "reduce"]
MODE, RANK = error("copy.mode"), error("copy.rank")
tensor.limit(RANK, "coordinates", zeros(1, 2, 3, 4, 5), zeros(0, 6), copy=[*READS, *WRITES])
tensor.limit(RANK, "coordinates", zeros(3, 4, 5), zeros(2, 6), copy=WRITES, mode=["im2col", "im2col_w"])
tensor.limit(RANK, "coordinates", zeros(3, 4, 5), zeros(2, 6), mode=["im2col_w", "im2col_w_128"], offsets=(0, 0))
tensor.limit(RANK, "coordinates", zeros(5), zeros(2, 4, 6), mode="tile_gather4")
tensor.limit(RANK, "coordinates", zeros(5), zeros(2, 4, 6), copy="store", mode="tile_scatter4")
tensor.expect(RANK, coordinates=zeros(2), copy=READS, mode="im2col")
tensor.limit(MODE, "copy", READS, WRITES, mode="tile_gather4", coordinates=zeros(5))
tensor.limit(MODE, "copy", ["store"], [*READS, "reduce"], mode="tile_scatter4", coordinates=zeros(5))
tensor.expect(MODE, copy=WRITES, mode="im2col_w_128", coordinates=zeros(3))
tensor.limit(RANK, "offsets", zeros(0), zeros(1), copy=READS)

# 5.5.4.1, 5.5.5.3 and 5.5.5.4: the largest value of each offset.
for mode, rank, largest in [
    ("im2col", 3, (65535,)),
    ("im2col", 4, (255, 255)),
    ("im2col", 5, (31, 31, 31)),
    ("im2col_w", 3, (511, 31)),
    ("im2col_w", 5, (511, 31)),
    ("im2col_w_128", 3, (31, 31)),
]:
    read = {"copy": READS, "mode": mode, "coordinates": zeros(rank)}
    too_large = [(*largest[:index], value + 1, *largest[index + 1 :]) for index, value in enumerate(largest)]
    # An offset of 65536 does not even fit its 16 bits.
    verdict = OPERAND if largest == (65535,) else error("copy.offset")
    tensor.limit(verdict, "offsets", [largest, ("%o",) * len(largest)], too_large, **read)
    tensor.limit(RANK, "offsets", zeros(len(largest)), zeros(len(largest) - 1, len(largest) + 1), **read)

# 9.7.10.28.5.1.
COORDINATE = error("copy.coordinate")
NEGATIVE = [(-1, 0), (0, -1), (0, -(2**31))]
tensor.limit(COORDINATE, "coordinates", [(0, 0), (2**31 - 1, "%y")], [*NEGATIVE, (0, 2**31)], copy=WRITES)
tensor.expect(LEGAL, coordinates=NEGATIVE, copy=READS)
tensor.expect(COORDINATE, coordinates=NEGATIVE, copy=WRITES, target="sm_107a")
tensor.expect(OPERAND, coordinates=[(0, 2**32), (0, -(2**31) - 1)])
SCATTER = {"copy": "store", "mode": "tile_scatter4"}
tensor.limit(COORDINATE, "target", SM_107, BEFORE_SM_107, coordinates=(0, 0, 0, 0, -1), **SCATTER)

# cuda.h puts a tensor map on 64 bytes. The 128 bytes in shared memory are not the ISA's demand.
tensor.limit(ALIGNMENT, "tensor_map", [0, 64, 2**64 - 64], [1, 32, 96], copy=[*TENSOR_COPIES])
tensor.expect(OPERAND, tensor_map=2**64)
tensor.limit(ALIGNMENT, "mbarrier", [8], [4])
for copy, name in [("load", "dst"), (WRITES, "src")]:
    tensor.limit(warning("copy.alignment"), name, [0, 128], [16, 64, 192], copy=copy)
    tensor.expect(ALIGNMENT, copy=copy, **{name: [1, 8, 136]})


@Table
def wait_group(count):
    return WaitGroup(count=count).check()


wait_group.limit(FORM, "count", [0, 1, 2**31 - 1], [-1, 2**31])


@Table
def fortran(count, type=None):
    FortranBulkStore(src="%s", dst="%d", count=count, type=type)
    FortranBulkLoad(barrier="%b", src="%s", dst="%d", count=count, type=type)
    return ()


# flang multiplies the count by the size of an element, in 32 signed bits.
for type, size in [(None, 1), ("r2", 2), (["i4", "r4"], 4), (["i8", "r8", "c4"], 8)]:
    fortran.limit(
        error("copy.size"), "count", [0, 16 // size, 1_048_560 // size], [8 // size, 2**20 // size], type=type
    )
    fortran.expect(error("copy.size"), count=2**31 // size - 1, type=type)
    fortran.expect(error("fortran.count"), count=[-1, 2**31 // size], type=type)
fortran.limit(error("copy.size"), "count", [1, 65535], [65536], type="c8")


# 9.7.10.28.5.2: overrides. Eviction priority and relaxed copies.
OVERRIDE = error("copy.override")
SIZES = {"override_dims": (8, 8), "override_lower_strides": (4,), "override_upper_strides": 0}


@Table
def overriding(copy="load", target=None, **fields):
    cls, operands = TENSOR_COPIES[copy]
    legal = {"tensor_map": "%m", "coordinates": (0, 0), "override_address": "%a", **SIZES}
    return cls(**operands | legal | fields).check(target)


NO_STRIDES = {"override_lower_strides": None, "override_upper_strides": None}
overriding.limit(error("intrinsic.target"), "target", SM_107, BEFORE_SM_107, copy=[*TENSOR_COPIES])
overriding.limit(ALIGNMENT, "override_address", [0, 16], [8])
overriding.expect(OVERRIDE, override_address=None, copy=[*TENSOR_COPIES])
overriding.limit(OVERRIDE, "override_dims", [(255, 255)], [None, (8,), (8, 8, 8), (8, 256)])
overriding.limit(OVERRIDE, "override_dims", [None, (8,)], [(8, 8)], coordinates=(0,), **NO_STRIDES)
overriding.limit(OVERRIDE, "override_lower_strides", [(2**32 - 1,)], [None, (4, 4)])
overriding.limit(OVERRIDE, "override_upper_strides", [0, 15], [None, 16])
overriding.limit(OVERRIDE, "coordinates", [(0, 0), ("%x", 0)], [(0, 1)])
overriding.limit(OVERRIDE, "multicast_bits", [32], [16], multicast_mask=3)
overriding.expect(OVERRIDE, mode="gather4", coordinates=(0,) * 5)
overriding.expect(LEGAL, mode="gather4", coordinates=(1,) * 5, override_dims=None, **NO_STRIDES)
overriding.limit(FORM, "cache_hint", [None], ["%h"], copy="prefetch", evict_last=True)
bulk.limit(FORM, "cache_hint", [None], ["%h"], copy="prefetch", evict_last=True)
bulk.limit(error("intrinsic.target"), "target", SM_107, BEFORE_SM_107, copy="prefetch", evict_last=True)
bulk.expect(LEGAL, scope=["cta", "cluster", "gpu", "sys"], copy=["load", "store"])
bulk.limit(FORM, "scope", ["cta", "cluster"], ["gpu", "sys"], copy="cluster")
