"""The tcgen05 instruction descriptor as a constructor's arguments: what 32 bits cannot hold (PTX ISA 9.7.18.4.2)."""

from gpudesc import BlockScaledDescriptor, InstructionDescriptor
from tests.boundaries.names import BEFORE_SM_107, FP4_KINDS, FP8, NARROW, PLAIN_KINDS, SCALED_KINDS, SM_107
from tests.boundaries.packed import USUAL_TYPES, home_of
from tests.boundaries.table import LEGAL, Table, error, without


def built(cls, kind, fields):
    usual = {"m": 128, "n": 128, "target": home_of(kind)}
    usual |= {name: USUAL_TYPES[kind][name] for name in ["a_type", "b_type"]}
    return cls(kind=kind, **usual | fields).check()


@Table
def plain(kind="f16", **fields):
    return built(InstructionDescriptor, kind, fields)


@Table
def scaled(kind="mxf8f6f4", scale_type="ue8m0", **fields):
    if scale_type:
        fields["scale_type"] = scale_type
    return built(BlockScaledDescriptor, kind, fields)


SHAPE = error("idesc.shape")
TYPE = error("idesc.type")
TARGET = error("idesc.target")
INPUTS = ["f16", "bf16", "tf32", *FP8, *NARROW, "u8", "s8", "s1z4m11", "b1"]

plain.limit(error("idesc.kind"), "kind", PLAIN_KINDS, SCALED_KINDS)
scaled.limit(error("idesc.kind"), "kind", SCALED_KINDS, PLAIN_KINDS)

# Tables 48 and 51 to 53.
for table, kind, inputs, results, dense_k, sparse_k in [
    (plain, "f16", ["f16", "bf16"], ["f16", "f32"], [16], [32]),
    (plain, "tf32", ["tf32"], ["f32"], [8], [16]),
    (plain, "f8f6f4", [*FP8, *NARROW], ["f16", "f32"], [32], [64]),
    (plain, "i8", ["u8", "s8"], ["s32"], [32], [64]),
    (plain, "ti16", ["s1z4m11"], ["s32"], [16], [32]),
    (scaled, "mxf8f6f4", [*FP8, *NARROW], ["f32"], [32], [64]),
    (scaled, FP4_KINDS, ["e2m1"], ["f32"], [64], [128]),
]:
    table.limit(TYPE, "a_type", inputs, without(INPUTS, inputs), kind=kind)
    table.limit(TYPE, "d_type", results, without(["f16", "bf16", "f32", "s32"], results), kind=kind)
    table.limit(SHAPE, "k", dense_k, [4, 24, 256], kind=kind)
    table.limit(SHAPE, "k", sparse_k, dense_k, kind=kind, sparse=True)
    table.limit(SHAPE, "n", [16, 256], [-8, 4, 12, 512], kind=kind)
    table.limit(SHAPE, "m", [128, 256], [136, 512], kind=kind)
    table.expect(LEGAL, kind=kind, sparse=True)

# Without qualifiers, a shape is legal if one setting of cta_group and .ws takes both M and N.
plain.limit(SHAPE, "m", [32, 64, 128, 256], [16, 80, 272], kind=PLAIN_KINDS)
plain.limit(SHAPE, "m", [64], [32, 256], n=8, kind=PLAIN_KINDS)
scaled.limit(SHAPE, "m", [128], [256], n=8, kind=SCALED_KINDS)

plain.limit(TARGET, "target", SM_107, BEFORE_SM_107, kind="f8f6f4", k=64)
scaled.limit(TARGET, "target", SM_107, BEFORE_SM_107, kind="mxf8f6f4", k=64)
scaled.limit(TARGET, "target", ["sm_103a", "sm_107a"], ["sm_100a", "sm_107f"], kind=FP4_KINDS, k=96)
scaled.limit(TARGET, "target", SM_107, BEFORE_SM_107, kind=FP4_KINDS, k=128, m=256)
scaled.limit(TARGET, "target", SM_107, BEFORE_SM_107, kind="mxf4nvf4", scale_type="ue5m3")
scaled.expect(LEGAL, kind=SCALED_KINDS, target=SM_107)

RANGE = error("idesc.range")
plain.limit(RANGE, "max_shift", [0, 8, 16, 32], [1, 4, 24, 64])
plain.limit(RANGE, "sparsity_selector", [0, 3], [-1, 4], sparse=True)
scaled.limit(RANGE, "a_scale_lanes", [32, 128], [64, 256], target="sm_107a")
scaled.limit(RANGE, "sparsity_version", [0], [2], kind=SCALED_KINDS)
scaled.limit(error("idesc.scale-id"), "a_scale_id", [0, 3], [-1, 4])
scaled.limit(error("idesc.scale-id"), "b_scale_id", [0, 3], [-1, 4])
scaled.limit(error("idesc.scale-type"), "scale_type", ["ue8m0"], ["ue4m3", "ue5m3", "e4m3"], kind=["mxf8f6f4", "mxf4"])
scaled.limit(error("idesc.scale-type"), "scale_type", ["ue8m0", "ue4m3"], ["e4m3"], kind="mxf4nvf4")
scaled.limit(error("input.argument"), "kind", ["mxf8f6f4", "mxf4"], ["mxf4nvf4"], scale_type=None)
