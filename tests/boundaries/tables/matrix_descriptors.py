"""The shared-memory descriptors of tcgen05 (PTX ISA 9.7.18.4.1) and wgmma (9.7.17.5.1.2.2)."""

from gpudesc import SmemDescriptor, WgmmaDescriptor
from tests.boundaries.names import BEFORE_SM_107, PLAIN_SWIZZLES, SM_107, TARGETS, TCGEN05
from tests.boundaries.packed import Packed, PackedTable, matrix, with_bit
from tests.boundaries.table import LEGAL, Table, error, note, warning, without


@PackedTable
def smem(target="sm_100a", bit=None, major=None, type=None, lut_b=None, **fields):
    value = with_bit(matrix("smem", **fields), bit)
    return Packed(SmemDescriptor, value, target, qualifiers={"major": major, "type": type, "lut_b": lut_b})


# Table 49.
smem.limit(error("smem.target"), "target", TCGEN05, without(TARGETS, TCGEN05))
smem.limit(error("smem.version"), "version", [1], [0, 2, 3, 5])
smem.limit(error("smem.swizzle"), "swizzle", [*PLAIN_SWIZZLES, "128B_atom32B"], ["code 3", "code 5", "code 7"])
smem.limit(error("smem.reserved"), "bit", [13, 29, 45, 51], [14, 15, 30, 31, 53, 54, 60], target=BEFORE_SM_107)
smem.limit(error("smem.reserved"), "bit", [14, 30, 45, 53], [15, 31, 54, 60], target=SM_107)
smem.limit(warning("smem.lut-segment"), "lut_b", [True], [False], lut_segment=1, target=SM_107)
smem.expect(LEGAL, lut_b=False, lut_segment=0, target=SM_107)

# 9.7.18.3.1.2.1. The ISA names only sm_103a, although sm_107 has rows of 48 bytes too.
ABSOLUTE = {"leading_mode": "absolute", "target": "sm_103a"}
NOT_SM_103 = without(BEFORE_SM_107, ["sm_103a", "sm_103f"])
smem.limit(error("smem.target"), "target", ["sm_103a"], NOT_SM_103, leading_mode="absolute")
smem.expect(note("smem.target"), target="sm_103f", leading_mode="absolute")
smem.expect(warning("smem.target"), target=SM_107, leading_mode="absolute")
smem.limit(error("smem.absolute-mode"), "swizzle", ["128B"], ["none", "32B", "64B", "128B_atom32B"], **ABSOLUTE)
smem.limit(error("smem.absolute-mode"), "base_offset", [0], [1, 7], **ABSOLUTE)
smem.limit(error("smem.absolute-mode"), "major", ["k"], ["mn"], type="f16", **ABSOLUTE)

# Tables 65 and 67, which disagree on K-major operands with 32-byte atoms.
UP_TO_16_BITS = ["e2m1", "e2m3", "e4m3", "bf16"]
smem.limit(error("smem.major-swizzle"), "swizzle", PLAIN_SWIZZLES, ["128B_atom32B"], major="mn", type=UP_TO_16_BITS)
smem.limit(error("smem.major-swizzle"), "swizzle", ["128B_atom32B"], PLAIN_SWIZZLES, major="mn", type="tf32")
smem.limit(warning("smem.major-swizzle"), "swizzle", PLAIN_SWIZZLES, ["128B_atom32B"], major="k", type=["f16", "tf32"])


@PackedTable
def wgmma(target="sm_90a", bit=None, **fields):
    return Packed(WgmmaDescriptor, with_bit(matrix("wgmma", **fields), bit), target)


wgmma.limit(error("wgmma.target"), "target", ["sm_90a"], without(TARGETS, ["sm_90a"]))
wgmma.limit(error("wgmma.reserved"), "bit", [13, 16, 29, 32, 45, 49, 51, 62, 63], [14, 15, 30, 31, 46, 48, 52, 61])
smem.expect(error("input.argument"), bit=64)
wgmma.expect(error("input.argument"), bit=64)


@Table
def smem_fields(**fields):
    return SmemDescriptor(**fields).check()


@Table
def wgmma_fields(**fields):
    return WgmmaDescriptor(**fields).check()


# Bytes are stored divided by 16: in 14 bits, or for the start and the LBO of sm_107 in 15.
for name in ["start_address", "leading_byte_offset", "stride_byte_offset"]:
    smem_fields.limit(error("smem.alignment"), name, [0, 16], [1, 8, 24])
    wgmma_fields.limit(error("wgmma.alignment"), name, [0, 16], [1, 8, 24])
    wgmma_fields.limit(error("wgmma.range"), name, [0x3FFF0], [-16, 0x40000])
for name in ["start_address", "leading_byte_offset"]:
    smem_fields.limit(error("smem.target"), name, [0x3FFF0], [0x40000], target=BEFORE_SM_107)
    smem_fields.limit(error("smem.range"), name, [0x7FFF0], [-16, 0x80000], target=SM_107)
smem_fields.limit(error("smem.range"), "stride_byte_offset", [0x3FFF0], [-16, 0x40000], target=TCGEN05)
smem_fields.limit(error("smem.range"), "base_offset", [0, 7], [-1, 8])
wgmma_fields.limit(error("wgmma.range"), "base_offset", [0, 7], [-1, 8])
smem_fields.limit(error("smem.range"), "lut_segment", [0, 1], [2], target=SM_107)
smem_fields.limit(error("smem.target"), "lut_segment", [0], [1], target=BEFORE_SM_107)

ONLY_FOR_TMA = ["128B_atom32B_flip8B", "128B_atom64B", "96B"]
smem_fields.limit(error("smem.swizzle"), "swizzle", [*PLAIN_SWIZZLES, "128B_atom32B"], ONLY_FOR_TMA)
wgmma_fields.limit(error("wgmma.swizzle"), "swizzle", PLAIN_SWIZZLES, ["128B_atom32B", *ONLY_FOR_TMA])


@Table
def smem_as_wgmma(target="sm_107a", swizzle="128B", **fields):
    return SmemDescriptor(target=target, swizzle=swizzle, **fields).to_wgmma().check()


smem_as_wgmma.limit(error("wgmma.swizzle"), "swizzle", PLAIN_SWIZZLES, ["128B_atom32B"])
smem_as_wgmma.limit(error("wgmma.target"), "leading_mode", ["relative"], ["absolute"])
smem_as_wgmma.limit(error("wgmma.target"), "lut_segment", [0], [1])
smem_as_wgmma.limit(error("wgmma.range"), "start_address", [0x3FFF0], [0x40000])
