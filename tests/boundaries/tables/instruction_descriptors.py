"""The tcgen05 instruction descriptor as 32 bits, under the qualifiers of its instruction. Tables are PTX ISA 9.4's."""

from gpudesc import BlockScaledDescriptor, InstructionDescriptor
from tests.boundaries.names import (
    BEFORE_SM_107,
    FP4_KINDS,
    FP8,
    KINDS,
    NARROW,
    PLAIN_KINDS,
    SCALED_KINDS,
    SM_107,
    TCGEN05,
)
from tests.boundaries.packed import Packed, PackedTable, home_of, idesc, with_bit
from tests.boundaries.table import LEGAL, error, note, warning, without

QUALIFIERS = ["cta_group", "ws", "block_size", "ashift", "a_in_tmem", "lut_b"]


def instruction(kind, target=None, bit=None, sp=None, **arguments):
    """`sparse` is the descriptor's bit and `sp` the instruction's qualifier. `bit` is one more bit to set."""
    target = target or home_of(kind)
    qualifiers = {"cta_group": 1, "ws": False, "sparse": sp}
    qualifiers |= {name: arguments.pop(name) for name in QUALIFIERS if name in arguments}
    cls = InstructionDescriptor if kind in PLAIN_KINDS else BlockScaledDescriptor
    return Packed(cls, with_bit(idesc(kind, target, **arguments), bit), target, kind, qualifiers)


shapes = PackedTable(instruction, "shapes")
SHAPE = error("idesc.shape")
FLOATS = ["f16", "tf32", "f8f6f4"]
BYTE_KINDS = ["f8f6f4", "mxf8f6f4"]
EITHER = [False, True]

# Table 48, at the base K.
shapes.limit(SHAPE, "m", [64, 128], [0, 32, 48, 80, 112, 144, 256], kind=PLAIN_KINDS, sparse=EITHER)
shapes.limit(SHAPE, "m", [128, 256], [32, 64, 112, 144, 240, 272], kind=PLAIN_KINDS, cta_group=2, sparse=EITHER)
shapes.limit(SHAPE, "m", [32, 64, 128], [16, 48, 96, 144, 256], kind=PLAIN_KINDS, ws=True)
shapes.limit(SHAPE, "m", [128], [0, 256, 384], kind=SCALED_KINDS, sparse=EITHER)
shapes.limit(SHAPE, "m", [128, 256], [0, 384], kind=SCALED_KINDS, cta_group=2)
shapes.limit(SHAPE, "m", [256], [128], kind=SCALED_KINDS, cta_group=2, sparse=True)

shapes.limit(SHAPE, "n", [8, 16, 40, 248, 256], [0, 264], kind=[*FLOATS, *SCALED_KINDS])
shapes.limit(SHAPE, "n", [16, 48, 240, 256], [0, 8, 24, 248, 272], kind=[*FLOATS, *SCALED_KINDS], cta_group=2)
shapes.limit(SHAPE, "n", [8, 16, 24, 32, 48, 240, 256], [0, 40, 56, 248, 272], kind="i8", m=[64, 128])
shapes.limit(SHAPE, "n", [8, 24, 248, 256], [0, 264], kind="ti16", m=64)
shapes.limit(SHAPE, "n", [16, 48, 256], [0, 8, 24, 248, 272], kind="ti16", m=128)
shapes.limit(SHAPE, "n", [32, 96, 256], [0, 16, 48, 240, 288], kind=["i8", "ti16"], cta_group=2)
shapes.limit(SHAPE, "n", [64, 128, 256], [32, 72, 192, 264], kind=PLAIN_KINDS, ws=True)
shapes.limit(SHAPE, "n", [64, 128], [32, 256], kind=PLAIN_KINDS, ws=True, sparse=True)
shapes.expect(LEGAL, kind=[*FLOATS, "i8"], m=64, n=[8, 256], sparse=EITHER)

# Table 63: a transposed 8-bit B.
for kind, b_type in [(BYTE_KINDS, FP8), ("i8", ["u8", "s8"])]:
    transposed_b = {"kind": kind, "b_type": b_type, "transpose_b": True}
    shapes.limit(SHAPE, "n", [16, 48, 256], [8, 24], **transposed_b)
    shapes.limit(SHAPE, "n", [32, 96, 256], [16, 48], cta_group=2, **transposed_b)
shapes.expect(LEGAL, kind=["f16", "tf32"], transpose_b=True, n=8)
shapes.expect(note("idesc.transpose"), kind=BYTE_KINDS, b_type=NARROW, transpose_b=True, n=8)
shapes.expect(LEGAL, kind=[*BYTE_KINDS, "i8"], transpose_a=True, n=8)

# Only CUTLASS wants more of N when A is in tensor memory.
A_IN_TMEM = {"a_in_tmem": True}
shapes.limit(note("idesc.shape"), "n", [16, 256], [8, 24], kind=[*FLOATS, "i8"], m=128, **A_IN_TMEM)
shapes.limit(note("idesc.shape"), "n", [32, 256], [16, 48], kind=FLOATS, cta_group=2, m=[128, 256], **A_IN_TMEM)
shapes.expect(LEGAL, n=8, kind=PLAIN_KINDS, m=64, **A_IN_TMEM)
shapes.expect(LEGAL, n=8, kind=SCALED_KINDS, **A_IN_TMEM)
shapes.expect(LEGAL, n=8, kind=FLOATS, a_in_tmem=False)

# Table 48, at the larger K.
ON_107 = {"target": "sm_107a"}
shapes.limit(SHAPE, "m", [128], [64], kind="f8f6f4", k=64, **ON_107)
shapes.expect(LEGAL, kind="f8f6f4", k=64, ws=True, m=[32, 64, 128], **ON_107)
shapes.limit(SHAPE, "m", [256], [128], kind=BYTE_KINDS, k=64, cta_group=2, **ON_107)
shapes.limit(SHAPE, "m", [256], [128], kind=FP4_KINDS, k=[96, 128], cta_group=2, **ON_107)
shapes.limit(SHAPE, "m", [128], [256], kind="mxf8f6f4", k=64, **ON_107)
shapes.limit(SHAPE, "m", [128], [256], kind=FP4_KINDS, k=96, **ON_107)
for kind, k in [("mxf8f6f4", 128), (FP4_KINDS, 192)]:
    shapes.limit(SHAPE, "m", [128], [256], kind=kind, k=k, sparse=True, **ON_107)
    shapes.limit(SHAPE, "m", [256], [128], kind=kind, k=k, sparse=True, cta_group=2, **ON_107)
shapes.expect(LEGAL, kind=[*FLOATS, *SCALED_KINDS], cta_group=2, m=128, **ON_107)
# The table has no dense K=128 for one CTA, and lists a sparse K=128 that Table 51 cannot encode.
shapes.expect(warning("idesc.shape"), kind=FP4_KINDS, k=128, **ON_107)
shapes.expect(warning("idesc.shape"), kind="f8f6f4", k=128, sparse=True, m=[64, 128], **ON_107)
shapes.expect(warning("idesc.shape"), kind="f8f6f4", k=128, sparse=True, a_type=NARROW, **ON_107)
# Tables 51 and 53: the K codes without a meaning.
shapes.expect(SHAPE, kind=["f16", "tf32", "ti16"], k="code 1", **ON_107)
shapes.expect(SHAPE, kind=FP4_KINDS, k="code 3", **ON_107)
shapes.expect(SHAPE, kind=FP4_KINDS, k="code 2", sparse=True, **ON_107)


types = PackedTable(instruction, "types")
TYPE = error("idesc.type")


def codes(*numbers):
    return [f"code {number}" for number in numbers]


# Tables 51 to 53.
for name in ["a_type", "b_type"]:
    types.limit(TYPE, name, ["f16", "bf16"], codes(2, 3, 4, 5, 6, 7), kind="f16")
    types.limit(TYPE, name, ["tf32"], codes(0, 1, 3, 4, 5, 6, 7), kind="tf32")
    types.limit(TYPE, name, [*FP8, *NARROW], codes(2, 6, 7), kind=BYTE_KINDS)
    types.limit(TYPE, name, ["u8", "s8"], codes(2, 3, 4, 5, 6, 7), kind="i8")
    types.limit(TYPE, name, ["s1z4m11"], codes(0, 1, 2, 4, 5, 6, 7), kind="ti16")
    types.limit(TYPE, name, ["e2m1"], codes(0, 2, 3), kind=FP4_KINDS)
types.expect(TYPE, a_type=codes(4, 5, 6, 7), kind=FP4_KINDS)
types.limit(TYPE, "d_type", ["f16", "f32"], codes(2, 3), kind=["f16", "f8f6f4"])
types.limit(TYPE, "d_type", ["f32"], codes(0, 2, 3), kind="tf32")
types.limit(TYPE, "d_type", ["s32"], codes(0, 1, 3), kind=["i8", "ti16"])

# Table 48.
types.limit(TYPE, "d_type", ["f32"], ["f16"], kind="f16", a_type="bf16", b_type=["f16", "bf16"])
types.limit(TYPE, "d_type", ["f32"], ["f16"], kind="f16", a_type="f16", b_type="bf16")
for name in ["a_type", "b_type"]:
    types.limit(TYPE, name, FP8, NARROW, kind="f8f6f4", k=64, **ON_107)
    types.expect(LEGAL, kind="mxf8f6f4", k=64, **{name: NARROW}, **ON_107)
    types.expect(LEGAL, kind="f8f6f4", d_type="f16", **{name: [*FP8, *NARROW]}, **ON_107)


flags = PackedTable(instruction, "flags")
TRANSPOSE = error("idesc.transpose")
SPARSITY = error("idesc.sparsity")

# Tables 51 and 62.
flags.limit(error("idesc.saturate"), "kind", ["i8"], without(PLAIN_KINDS, ["i8"]), saturate=True)
for operand in "ab":
    negated, transposed, element = {f"negate_{operand}": True}, {f"transpose_{operand}": True}, f"{operand}_type"
    flags.limit(error("idesc.negate"), "kind", without(KINDS, ["i8"]), ["i8"], **negated)
    flags.limit(TRANSPOSE, "kind", [*FLOATS, "i8", "mxf8f6f4"], FP4_KINDS, **transposed)
    # One table allows these, and another forbids them or has no layout for them.
    flags.expect(warning("idesc.transpose"), kind="ti16", **transposed)
    flags.limit(note("idesc.transpose"), element, FP8, NARROW, kind=BYTE_KINDS, sparse=EITHER, **transposed)
    flags.limit(TRANSPOSE, element, FP8, NARROW, kind="mxf8f6f4", k=64, **transposed, **ON_107)
    flags.expect(TYPE | TRANSPOSE, kind="f8f6f4", k=64, **{element: NARROW}, **transposed, **ON_107)
# 9.7.18.10.10.1: at a sparse K=128 only A is restricted.
SPARSE_K128 = {"kind": BYTE_KINDS, "sparse": True, "k": 128, **ON_107}
flags.expect(TRANSPOSE, a_type=NARROW, transpose_a=True, **SPARSE_K128)
flags.expect(LEGAL, b_type=NARROW, transpose_b=True, **SPARSE_K128 | {"kind": "mxf8f6f4"})
# Table 64: A in tensor memory is K-major.
flags.limit(TRANSPOSE, "a_in_tmem", [False], [True], kind=[*FLOATS, "i8", "mxf8f6f4"], transpose_a=True)
flags.expect(LEGAL, kind=[*FLOATS, "i8", "mxf8f6f4"], a_in_tmem=True, transpose_b=True)

# 9.7.18.10.9.
flags.limit(SPARSITY, "sp", [True], [False], kind=KINDS, sparse=True)
flags.limit(SPARSITY, "sp", [False], [True], kind=KINDS, sparse=False)
flags.expect(LEGAL, kind=["f16", "tf32", "ti16"], sparse=True, sparsity_selector=[0, 1, 2, 3])
flags.limit(SPARSITY, "sparsity_selector", [0], [1, 2, 3], kind=["i8", "f8f6f4"], sparse=True)
flags.expect(LEGAL, kind=PLAIN_KINDS, ws=True, max_shift=[0, 8, 16, 32])

# 9.7.18.4.2.1. CUTLASS's two encoders disagree on the version of a dense MMA.
for verdict, sparse in [(SPARSITY, True), (note("idesc.sparsity"), False)]:
    fp4 = {"kind": FP4_KINDS, "sparse": sparse}
    flags.limit(verdict, "sparsity_version", [0], [1], target=["sm_100a", "sm_103a", "sm_110a"], **fp4)
    flags.limit(verdict, "sparsity_version", [1], [0], target="sm_107a", **fp4)
flags.limit(note("idesc.sparsity"), "sparsity_version", [0], [1], target="sm_100f", kind=FP4_KINDS)
flags.expect(LEGAL, sparsity_version=[0, 1], target="sm_107f", kind=FP4_KINDS)


scales = PackedTable(instruction, "scales")
SCALE_TYPE = error("idesc.scale-type")
SCALE_ID = error("idesc.scale-id")

# Tables 52, 53 and 69.
NVFP4 = {"kind": "mxf4nvf4"}
scales.limit(SCALE_TYPE, "scale_type", ["ue8m0"], codes(0), kind=["mxf8f6f4", "mxf4"], target=["sm_100a", "sm_107a"])
scales.expect(SCALE_TYPE, scale_type=codes(2, 3), kind="mxf4", target=SM_107)
scales.expect(LEGAL, scale_type=["ue8m0", "ue4m3"], block_size=16, target=BEFORE_SM_107, **NVFP4)
scales.limit(SCALE_TYPE, "scale_type", ["ue8m0"], ["ue4m3"], block_size=32, target=BEFORE_SM_107, **NVFP4)
scales.limit(SCALE_TYPE, "scale_type", ["ue8m0", "ue4m3", "ue5m3"], codes(3), block_size=[16, 32], **NVFP4, **ON_107)

# 9.7.18.10.7.2 and 9.7.18.10.7.3: the scales of a row must fit in a word from the byte that the id names.
BLOCK32 = {"kind": FP4_KINDS, "block_size": 32}
BLOCK16 = {"kind": "mxf4nvf4", "block_size": 16}
K128 = {"k": 128, "cta_group": 2, "m": 256, **ON_107}
for name in ["a_scale_id", "b_scale_id"]:
    scales.expect(LEGAL, kind="mxf8f6f4", **{name: [0, 1, 2, 3]})
    scales.limit(SCALE_ID, name, [0, 2], [1, 3], sparse=EITHER, **BLOCK32)
    scales.limit(SCALE_ID, name, [0], [1, 2, 3], sparse=EITHER, **BLOCK16)
    scales.expect(LEGAL, k=96, target="sm_103a", **{name: [0, 1, 2, 3]}, **BLOCK32)
    scales.limit(SCALE_ID, name, [0, 2], [1, 3], k=96, target="sm_103a", **BLOCK16)
    scales.limit(SCALE_ID, name, [0], [1, 3], **BLOCK32, **K128)
    # Table 53 allows 2, but four scales do not fit from there.
    scales.expect(warning("idesc.scale-id"), **{name: 2}, **BLOCK32, **K128)
    scales.limit(SCALE_ID, name, [0], [1, 2, 3], **BLOCK16, **K128)


qualifiers = PackedTable(instruction, "qualifiers")
QUALIFIER = error("idesc.qualifiers")

# 9.7.18.10.10.
qualifiers.limit(QUALIFIER, "kind", PLAIN_KINDS, SCALED_KINDS, ws=True)
qualifiers.limit(QUALIFIER, "cta_group", [1], [2], kind=PLAIN_KINDS, ws=True)
qualifiers.limit(QUALIFIER, "kind", PLAIN_KINDS, SCALED_KINDS, ashift=True)
qualifiers.limit(QUALIFIER, "m", [128], [64], kind=PLAIN_KINDS, ashift=True)
qualifiers.expect(LEGAL, kind=PLAIN_KINDS, ashift=True, cta_group=2, m=[128, 256])
qualifiers.expect(LEGAL, kind=PLAIN_KINDS, ashift=False, m=64)
qualifiers.expect(LEGAL, kind=SCALED_KINDS, ashift=False)
qualifiers.limit(QUALIFIER, "kind", ["mxf4nvf4"], without(KINDS, ["mxf4nvf4"]), block_size=16)
qualifiers.limit(QUALIFIER, "kind", SCALED_KINDS, PLAIN_KINDS, block_size=32)
qualifiers.limit(error("input.argument"), "cta_group", [1, 2], [0, 3], kind="f16")
qualifiers.limit(error("input.argument"), "block_size", [16, 32], [8, 17, 64], kind="mxf4nvf4")

LUT = {"lut_b": True, **ON_107}
qualifiers.limit(QUALIFIER, "kind", BYTE_KINDS, ["f16", "tf32", "ti16", *FP4_KINDS], **LUT)
qualifiers.limit(QUALIFIER, "b_type", ["e4m3"], ["e5m2", *NARROW], kind=BYTE_KINDS, **LUT)
qualifiers.expect(LEGAL, a_type=[*FP8, *NARROW], kind=BYTE_KINDS, **LUT)
for name in ["transpose_b", "sparse", "ws"]:
    qualifiers.limit(QUALIFIER, name, [False], [True], kind=BYTE_KINDS, **LUT)
qualifiers.limit(QUALIFIER, "m", [128], [64], kind="f8f6f4", **LUT)
qualifiers.limit(QUALIFIER, "m", [256], [128], kind=BYTE_KINDS, cta_group=2, **LUT)
qualifiers.expect(QUALIFIER | SHAPE, kind="mxf8f6f4", m=256, cta_group=1, **LUT)


targets = PackedTable(instruction, "targets")
TARGET = error("idesc.target")
RESERVED = error("idesc.reserved")


def only_on(having, verdict=TARGET, **arguments):
    targets.limit(verdict, "target", having, without(TCGEN05, having), **arguments)


# The target notes of 9.7.18.2.1.1, 9.7.18.4.2.1 and 9.7.18.10.10.
targets.limit(TARGET, "target", TCGEN05, ["sm_90a", "sm_100", "sm_120a"], kind=[*FLOATS, *SCALED_KINDS])
only_on(["sm_100a", "sm_110a"], kind="i8")
only_on(SM_107, kind="ti16")
only_on(["sm_100a", "sm_103a", "sm_107a", "sm_110a"], kind=FP4_KINDS, sparse=True)
only_on(SM_107, kind=BYTE_KINDS, lut_b=True)
only_on(SM_107, RESERVED, kind=BYTE_KINDS, k=64)
only_on(SM_107, RESERVED, kind=FP4_KINDS, k=128, cta_group=2, m=256)
only_on(SM_107, RESERVED, kind=SCALED_KINDS, a_scale_lanes=128)
only_on(SM_107, RESERVED, kind="mxf4nvf4", scale_type="ue5m3")
targets.limit(TARGET, "target", ["sm_103a", "sm_107a"], ["sm_107f"], kind=FP4_KINDS, k=96)
targets.expect(RESERVED, target=without(BEFORE_SM_107, ["sm_103a", "sm_103f"]), kind=FP4_KINDS, k=96)
targets.expect(note("idesc.target"), target="sm_103f", kind=FP4_KINDS, k=96)
targets.limit(TARGET, "target", ["sm_107a"], ["sm_103a", "sm_107f"], kind=FP4_KINDS, k=192, sparse=True)

# Tables 51 to 53: the bits that every target reserves.
targets.expect(RESERVED, kind=FLOATS, bit=[6, 23], target=["sm_100a", "sm_107a"])
targets.expect(RESERVED, kind=["i8", "ti16"], bit=[6, 23])
targets.expect(RESERVED, kind=[*FLOATS, "i8"], bit=29)
targets.expect(RESERVED, kind="mxf8f6f4", bit=[0, 1, 3, 6, 24, 25], target=["sm_100a", "sm_107a"])
targets.expect(RESERVED, kind=FP4_KINDS, bit=[0, 1, 6, 25], target=["sm_100a", "sm_107a"])
