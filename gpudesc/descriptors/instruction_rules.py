"""The rules of instruction descriptors, and the groups of kinds and sizes that the rules refer to."""

from gpudesc.enums import Kind
from gpudesc.findings import rule

KIND = rule("idesc.kind", "9.7.18.4.2", "The kind uses this descriptor format")
TYPE = rule("idesc.type", "9.7.18.4.2", "The types of A, B and D belong to the kind and to each other")
SHAPE = rule("idesc.shape", "9.7.18.2.1, 9.7.18.10.1", "M, N and K suit the kind, cta_group, .ws and sparsity")
TRANSPOSE = rule("idesc.transpose", "9.7.18.10.1", "Only operands that can be MN-major are transposed")
NEGATE = rule("idesc.negate", "9.7.18.10.1", "Kind i8 negates nothing")
SATURATE = rule("idesc.saturate", "9.7.18.4.2", "Only kind i8 saturates")
SPARSITY = rule(
    "idesc.sparsity", "9.7.18.10.9", "The sparse bit, selector and version suit .sp, the kind and the target"
)
SCALE_TYPE = rule("idesc.scale-type", "9.7.18.10.7.1", "The scale type suits the kind, block size and target")
SCALE_ID = rule("idesc.scale-id", "9.7.18.10.7.2, 9.7.18.10.7.3", "Scale-factor ids suit the block size and K")
QUALIFIERS = rule("idesc.qualifiers", "9.7.18.10.10", "The qualifiers suit the kind, each other and the descriptor")
TARGET = rule("idesc.target", "9.7.18.4.2", "The target has what the value uses")

PLAIN_KINDS = (Kind.F16, Kind.TF32, Kind.F8F6F4, Kind.I8, Kind.TI16)
FP4_KINDS = (Kind.MXF4, Kind.MXF4NVF4)
SCALED_KINDS = (Kind.MXF8F6F4, *FP4_KINDS)
BLOCK_SIZES = {Kind.MXF8F6F4: (32,), Kind.MXF4: (32,), Kind.MXF4NVF4: (16, 32)}

LARGEST_N = 256


def steps(step: int) -> range:
    """The values of N that are multiples of `step`."""
    return range(step, LARGEST_N + 1, step)


INTEGER_N = (8, 24, *steps(16))
WS_M = (32, 64, 128)
WS_N = (64, 128, 256)
