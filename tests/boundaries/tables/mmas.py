"""The argument tuples of tcgen05.mma (PTX ISA 9.7.18.10.10)."""

from gpudesc import InstructionDescriptor, SmemDescriptor, TmemAddress, WgmmaDescriptor, ZeroColumnMask
from gpudesc.intrinsics import BlockScaledMma, Mma, WeightStationaryMma
from tests.boundaries.names import PLAIN_KINDS, SCALED_KINDS
from tests.boundaries.packed import idesc, matrix
from tests.boundaries.table import LEGAL, Table, error, warning

NAMES = {"d": "%d", "a": "%a", "b": "%b", "idesc": "%i", "enable_input_d": "%p"}
SCALES = {"scale_a": "%sa", "scale_b": "%sb"}
COLLECTORS = ["discard", "lastuse", "fill", "use"]


@Table
def plain(kind="f16", target=None, **fields):
    return Mma(kind=kind, **NAMES | fields).check(target)


@Table
def scaled(kind="mxf4", target=None, **fields):
    return BlockScaledMma(kind=kind, **NAMES | SCALES | fields).check(target)


@Table
def stationary(kind="f16", target=None, **fields):
    return WeightStationaryMma(kind=kind, **NAMES | fields).check(target)


plain.limit(error("mma.kind"), "kind", PLAIN_KINDS, SCALED_KINDS)
stationary.limit(error("mma.kind"), "kind", PLAIN_KINDS, SCALED_KINDS)
scaled.limit(error("mma.kind"), "kind", SCALED_KINDS, PLAIN_KINDS, block_size=32)

plain.limit(error("mma.cta-group"), "cta_group", [1, 2], [0, 3])
scaled.limit(error("mma.cta-group"), "cta_group", [1, 2], [0, 3])
stationary.limit(error("mma.cta-group"), "cta_group", [1], [0, 2, 3])

plain.limit(error("mma.ashift"), "a_in_tmem", [True], [False], ashift=True)
plain.limit(error("mma.ashift"), "collector_a", ["discard", "lastuse"], ["fill", "use"], ashift=True, a_in_tmem=True)
plain.expect(LEGAL, collector_a=COLLECTORS, collector_b=COLLECTORS)

plain.limit(error("mma.scale-input-d"), "scale_input_d", [0, 15], [-1, 16])
plain.limit(error("mma.scale-input-d"), "kind", ["f16", "tf32"], ["f8f6f4", "i8", "ti16"], scale_input_d=[0, 1])

for cta_group, legal, illegal in [(1, 4, [3, 5, 8]), (2, 8, [4, 7, 9])]:
    words = [(0,) * count for count in illegal]
    plain.limit(error("mma.lane-mask"), "disable_output_lane", [(0,) * legal, "%v"], words, cta_group=cta_group)
plain.expect(error("mma.cta-group"), cta_group=[0, 3], disable_output_lane=(0, 0, 0, 0))

# Table 68.
scaled.limit(error("mma.block-size"), "block_size", [None, 32], [16, 64], kind=["mxf8f6f4", "mxf4"])
scaled.limit(error("mma.block-size"), "block_size", [16, 32], [None, 8, 64], kind="mxf4nvf4")
scaled.expect(error("mma.kind"), kind="f16", block_size=[None, 16, 32])

stationary.limit(error("mma.buffer"), "buffer", [0, 1, 2, 3], [-1, 4])
stationary.expect(LEGAL, kind=["f16", "i8"], collector_b=COLLECTORS, target="sm_100a")

# Only sm_107 has .collector::b, and it has no kind i8.
plain.limit(error("intrinsic.target"), "collector_b", ["discard"], ["lastuse", "fill", "use"], kind="i8")
plain.expect(error("intrinsic.target", "mma.cta-group"), kind="i8", collector_b="fill", cta_group=3)

# A constant may be written signed or unsigned.
OPERAND = error("intrinsic.operand")
plain.limit(OPERAND, "enable_input_d", [-1, 0, 1], [-2, 2])
plain.limit(OPERAND, "disable_output_lane", [(0, 0, 0, 2**32 - 1)], [(0, 0, 0, 2**32)])
plain.limit(OPERAND, "a", [0], [2**32], a_in_tmem=True)
for table, name in [(plain, "d"), (plain, "metadata"), (scaled, "scale_a"), (scaled, "scale_b")]:
    table.limit(OPERAND, name, [0], [2**32])
plain.limit(OPERAND, "idesc", [idesc("f16")], [2**32])
plain.limit(OPERAND, "a", [matrix("smem", swizzle="32B")], [2**64])
plain.limit(OPERAND, "b", [matrix("smem", swizzle="32B")], [2**64])
stationary.limit(OPERAND, "zero_column_mask", [0], [2**64])
stationary.expect(error("zero-column-mask.reserved"), zero_column_mask=2**63)
plain.expect(error("tmem.range"), d=2**31)
plain.expect(error("tmem.range"), a=2**31, a_in_tmem=True)
plain.expect(error("tmem.range"), metadata=2**31)

# The instruction's qualifiers apply to a constant instruction descriptor.
SHAPE = error("idesc.shape")
plain.limit(SHAPE, "cta_group", [1], [2], idesc=idesc("f16", m=64))
plain.limit(SHAPE, "cta_group", [2], [1], idesc=idesc("f16", m=256))
plain.expect(SHAPE, idesc=idesc("f16", m=32))
stationary.limit(SHAPE, "idesc", [idesc("f16", m=32)], [idesc("f16", n=32), idesc("f16", m=256)])
plain.limit(error("idesc.sparsity"), "metadata", ["%m"], [None], idesc=idesc("f16", sparse=True))
plain.limit(error("idesc.sparsity"), "metadata", [None], ["%m"], idesc=idesc("f16"))
plain.limit(error("idesc.transpose"), "a_in_tmem", [False], [True], idesc=idesc("f16", transpose_a=True))
plain.limit(error("idesc.qualifiers"), "ashift", [False], [True], a_in_tmem=True, idesc=idesc("f16", m=64))
scaled.limit(error("idesc.scale-id"), "block_size", [32], [16], kind="mxf4nvf4", idesc=idesc("mxf4", a_scale_id=2))
scaled.expect(error("mma.block-size"), kind="mxf4", block_size=16, idesc=idesc("mxf4"))
scaled.limit(error("idesc.target"), "target", ["sm_103a"], ["sm_107f"], idesc=idesc("mxf4", k=96))
plain.expect(error("mma.cta-group"), cta_group=[0, 3], idesc=[idesc("f16", m=64), idesc("f16", m=256)])
stationary.expect(error("mma.cta-group"), cta_group=2, idesc=idesc("f16"))
plain.expect(error("mma.kind"), kind="mxf4", idesc=idesc("f16"))

# The instruction descriptor's major-ness and types apply to the other descriptors (9.7.18.10.3, 9.7.18.3.1.2.1).
ATOMS, ABSOLUTE = matrix("smem", lbo=2048, swizzle="128B_atom32B"), matrix("smem", lbo=2048, leading_mode="absolute")
PLAIN_128B = matrix("smem", lbo=2048)
for name, other in ["ab", "ba"]:
    transposed, other_transposed = {f"transpose_{name}": True}, {f"transpose_{other}": True}
    major_swizzle = error("smem.major-swizzle")
    plain.limit(major_swizzle, name, [ATOMS], [PLAIN_128B], kind="tf32", idesc=idesc("tf32", **transposed))
    plain.limit(major_swizzle, name, [PLAIN_128B], [ATOMS], idesc=idesc("f16", **transposed))
    plain.limit(warning("smem.major-swizzle"), name, [matrix("smem")], [ATOMS], idesc=idesc("f16", **other_transposed))
    plain.expect(LEGAL, **{name: ATOMS})
    either = [idesc("f16", **transposed), idesc("f16", **other_transposed)]
    plain.limit(error("smem.absolute-mode"), "idesc", [idesc("f16")], either, **{name: ABSOLUTE})
    plain.limit(error("smem.version"), name, [matrix("smem")], [matrix("wgmma")])
    plain.expect(warning("smem.lut-segment"), **{name: matrix("smem", lut_segment=1)})
plain.expect(error("smem.version"), b=matrix("wgmma"), a_in_tmem=True)
stationary.limit(
    error("zero-column-mask.shift"), "idesc", [idesc("f16", m=64)], [idesc("f16", m=32)], zero_column_mask=17 << 56
)


@Table
def lanes(m=128, cta_group=1, ws=False, d=0, a=None, metadata=None):
    """The lane of each address in tensor memory. None for A means shared memory, and for the metadata a dense MMA."""
    operands = {"d": d << 16}
    if m:
        operands["idesc"] = idesc("f16", m=m, sparse=metadata is not None)
    if a is not None:
        operands |= {"a": a << 16, "a_in_tmem": True}
    if metadata is not None:
        operands["metadata"] = metadata << 16
    cls = WeightStationaryMma if ws else Mma
    return cls(kind="f16", cta_group=cta_group, **NAMES | operands).check()


# 9.7.18.10.5. Two layouts use half of the lanes, and may take either half.
LANE = error("mma.lane")
lanes.limit(LANE, "d", [0], [1, 16], m=128)
lanes.limit(LANE, "d", [0], [16], m=[128, 256], cta_group=2)
lanes.limit(LANE, "d", [0], [16], m=[32, 64, 128], ws=True)
lanes.limit(LANE, "d", [0, 16], [1, 15, 17, 32], m=[64, None])
lanes.limit(LANE, "cta_group", [2], [1], m=128, d=16, metadata=16)
lanes.expect(LANE, m=256, cta_group=2, d=16, metadata=16)
for name in ["a", "metadata"]:
    lanes.limit(LANE, name, [0], [16], m=[64, 128], d=0)
    lanes.limit(LANE, name, [16], [0], m=64, d=16)
lanes.expect(error("tmem.range"), d=128, a=[None, 0])

OBJECTS = {
    "smem": SmemDescriptor,
    "wgmma": WgmmaDescriptor,
    "tmem": TmemAddress,
    "mask": ZeroColumnMask,
    "f16": lambda: InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=128, n=128),
    "f8f6f4": lambda: InstructionDescriptor(kind="f8f6f4", a_type="e4m3", b_type="e4m3", m=128, n=128),
}


@Table
def objects(place, given, **fields):
    """A descriptor object as an operand."""
    operands = NAMES | {place: OBJECTS[given]()} | fields
    if place == "zero_column_mask":
        return WeightStationaryMma(kind="f16", **operands).check()
    return Mma(kind="f16", **operands).check()


objects.limit(OPERAND, "given", ["smem", "tmem"], ["wgmma", "mask", "f16"], place="a")
objects.limit(OPERAND, "given", ["tmem"], ["smem"], place="a", a_in_tmem=True)
objects.limit(error("mma.ashift"), "given", ["tmem"], ["smem"], place="a", ashift=True)
objects.limit(OPERAND, "given", ["smem"], ["wgmma", "tmem"], place="b")
objects.limit(OPERAND, "given", ["tmem"], ["smem"], place=["d", "metadata"])
objects.limit(OPERAND, "given", ["mask"], ["smem"], place="zero_column_mask")
objects.limit(OPERAND, "given", ["f16"], ["tmem"], place="idesc")
objects.expect(error("mma.kind"), given="f8f6f4", place="idesc")
