"""The zero-column mask (PTX ISA 9.7.18.4.3) and the tensor-memory address (9.7.18.1)."""

from gpudesc import TmemAddress, ZeroColumnMask
from tests.boundaries.codec import CODECS
from tests.boundaries.names import BEFORE_SM_107, SM_107, TARGETS, TCGEN05
from tests.boundaries.packed import Packed, PackedTable, with_bit
from tests.boundaries.table import Table, error, without


@PackedTable
def mask(target="sm_100a", bit=None, m=None, **fields):
    value = with_bit(CODECS["zero-column-mask", None].encode(fields), bit)
    return Packed(ZeroColumnMask, value, target, qualifiers={"m": m})


# Table 54.
mask.limit(error("zero-column-mask.target"), "target", TCGEN05, without(TARGETS, TCGEN05))
mask.limit(error("zero-column-mask.reserved"), "bit", [0, 35, 39, 61], [36, 37, 38, 62, 63])
mask.expect(error("input.argument"), bit=64)
mask.limit(error("zero-column-mask.shift"), "column_shift", [0, 16], [17, 32, 33], m=32)
mask.limit(error("zero-column-mask.shift"), "column_shift", [0, 32], [33, 63], m=[None, 64, 128])


@Table
def mask_fields(m=128, n=64, **fields):
    built = ZeroColumnMask(**fields)
    built.expand(m, n)
    return built.check()


for name in ["start_count0", "start_count1", "start_count2", "start_count3", "skip_span", "use_span"]:
    mask_fields.limit(error("zero-column-mask.range"), name, [0, 255], [-1, 256])
mask_fields.limit(error("zero-column-mask.shift"), "column_shift", [0, 16], [-1, 17, 64], m=32)
mask_fields.limit(error("zero-column-mask.shape"), "m", [32, 64, 128], [16, 96, 256])
mask_fields.limit(error("zero-column-mask.shape"), "n", [64, 128, 256], [32, 192, 512])


@PackedTable
def tmem(target="sm_100a", **fields):
    return Packed(TmemAddress, CODECS["tmem", None].encode(fields), target)


tmem.limit(error("tmem.target"), "target", TCGEN05, without(TARGETS, TCGEN05))
tmem.limit(error("tmem.range"), "lane", [0, 127], [128, 0x8000], target=TCGEN05)
# 9.7.18.7.1.
tmem.limit(error("tmem.range"), "column", [0, 511], [512, 0x8000], target=BEFORE_SM_107)
tmem.limit(error("tmem.range"), "column", [0, 575], [576, 0x8000], target=SM_107)


@Table
def tmem_fields(**fields):
    return TmemAddress(**fields).check()


tmem_fields.limit(error("tmem.range"), "lane", [0, 127], [-1, 128, 0x10000])
tmem_fields.limit(error("tmem.range"), "column", [0, 511], [-1, 512, 0x10000])
