"""The bytes of a tensor map, with each field's place typed from what ptxas and the CuTe DSL emit."""

from gpudesc.memory import TensorMap
from tests.boundaries.table import LEGAL, Table, error, note, warning

# The first bit of each field.
PLACES = {
    **{"address": 0, "im2col": 64, "version": 65, "rank": 68, "type": 71, "interleave": 75, "span": 77, "tf32": 80},
    **{"atom": 83, "large": 85, "b96": 86, "stride": 96, "dim0": 256, "dim1": 288, "box0": 440},
}
# Four rows of 64 bytes, in a box of 16 bytes.
USUAL = {"address": 2**40, "rank": 1, "stride": 4, "dim0": 63, "dim1": 3, "box0": 15}


@Table
def stored(bit=None, target=None, **codes):
    value = sum(code << PLACES[name] for name, code in (USUAL | codes).items())
    if bit is not None:
        value |= 1 << bit
    return TensorMap.review_bytes(value.to_bytes(128, "little"), target=target).findings


stored.limit(error("tensormap.enum"), "type", [0, 10], [14, 15], dim0=31)
stored.limit(error("tensormap.enum"), "interleave", 1, 3, rank=2)
stored.limit(error("tensormap.rank"), "rank", [0, 4], [5, 7])
stored.limit(error("tensormap.rank"), "rank", 2, [0, 1], im2col=1)
stored.limit(error("tensormap.address"), "address", 2**40 + 16, 2**40 + 8)
stored.limit(error("tensormap.box"), "box0", 15, 14)

# 2,048 rows of 64 bytes are 128 KiB.
stored.limit(warning("tensormap.allocation"), "dim1", 2047, 2046, large=1)
stored.limit(warning("tensormap.allocation"), "dim0", 63, 62, large=1, dim1=2047)
stored.limit(warning("tensormap.allocation"), "large", 0, 1, stride=0, dim1=4095)
stored.expect(LEGAL, dim1=4095)

UNKNOWN = [57, 63, 66, 67, 87, 95, 240, 255, 431, 439, 480, 511, 640, 1023]
stored.limit(note("tensormap.bytes"), "bit", [56, 65, 239, 430, 479, 512, 639], UNKNOWN)
stored.limit(note("tensormap.bytes"), "bit", [640, 1023], 511, version=1)
stored.limit(note("tensormap.bytes"), "bit", 489, [463, 479, 490], im2col=1, rank=4)
stored.limit(note("tensormap.bytes"), "type", [7, 8], 6, tf32=1, dim0=15)
stored.limit(note("tensormap.bytes"), "span", 3, [0, 2], atom=1)
stored.limit(note("tensormap.bytes"), "span", 0, 1, b96=1)
stored.limit(note("tensormap.bytes"), "rank", 2, [3, 4], im2col=1, span=3)
stored.limit(error("tensormap.target"), "target", ["sm_103a", "sm_107a"], ["sm_90a", "sm_100a"], b96=1)
stored.expect(warning("tensormap.dim") | note("tensormap.bytes"), dim1=2**32 - 1)
stored.expect(warning("tensormap.bytes", "tensormap.address") | error("tensormap.box"), **dict.fromkeys(USUAL, 0))
