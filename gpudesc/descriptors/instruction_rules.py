"""The rules of instruction descriptors, and the groups of kinds and sizes that the rules refer to."""

from gpudesc.enums import Kind
from gpudesc.findings import explain, rule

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


explain(
    TYPE,
    why="""A type's code depends on the kind: code 1 is bf16 under kind f16, but e5m2 under kind f8f6f4. The descriptor
        does not hold its kind, so one that was built for another kind names other types, or none. Some pairs are
        illegal too: bf16 inputs need an f32 accumulator.""",
    example="""
        - InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", d_type="f16", m=128, n=256)
        + InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", d_type="f32", m=128, n=256)
    """,
    fix="Build the descriptor for the `.kind` of the instruction that uses it, with types that this kind has.",
)
explain(
    SHAPE,
    why="""tcgen05.mma has only certain shapes, and they depend on its qualifiers. For kind f16 without `.ws`, one CTA
        takes M of 64 or 128 and N in steps of 8; a pair of CTAs takes M of 128 or 256 and N in steps of 16. N is at
        most 256. ptxas does not check this, because the shape is in the descriptor.""",
    example="""
        - gpudesc encode idesc --kind f16 --a-type f16 --b-type f16 --m 256 --n 128 --cta-group 1
        + gpudesc encode idesc --kind f16 --a-type f16 --b-type f16 --m 256 --n 128 --cta-group 2
    """,
    fix="""Choose a shape that the finding lists, or split the MMA. When packing by hand, store M divided by 16 at bit
        24, and N divided by 8 at bit 17.""",
    exceptions="""If the qualifiers are not given, a shape passes if any of them allow it. A limit that only CUTLASS has
        gives a note.""",
)
explain(
    TRANSPOSE,
    why="""A transpose bit says that an operand is MN-major in shared memory. The kinds mxf4 and mxf4nvf4 read only
        K-major operands, and an A in tensor memory is always K-major.""",
    example="""
        - BlockScaledDescriptor(kind="mxf4", a_type="e2m1", b_type="e2m1", m=128, n=128, transpose_b=True)
        + BlockScaledDescriptor(kind="mxf4", a_type="e2m1", b_type="e2m1", m=128, n=128)
    """,
    fix="Store the operand K-major, and clear the bit.",
    exceptions="""A transposed 4- or 6-bit operand of kind f8f6f4 or mxf8f6f4 gives only a note at the base K. Kind ti16
        gives a warning.""",
)
explain(
    SATURATE,
    why="""Bit 3 clamps integer results, and the ISA defines it for kind i8 only. Under another kind it usually means
        that the accumulator's type, which begins at bit 4, was shifted wrongly, or that the descriptor was built for
        kind i8.""",
    example="""
        - gpudesc decode --kind f16 0x08400498
        + gpudesc decode --kind f16 0x08400490
    """,
    fix="Clear bit 3, and check the fields beside it.",
)
explain(
    SPARSITY,
    why="""Sparsity is stated twice: by `.sp` in the instruction, and by bit 2 of the descriptor. The two must agree.
        The bit also doubles K, so a mismatch changes how much of B is read.""",
    example="""
        - InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=128, n=64).check(sparse=True)
        + InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=128, n=64, sparse=True).check(sparse=True)
    """,
    fix="Set the sparse bit exactly when the instruction has `.sp`.",
    exceptions="A wrong sparsity version on a dense MMA gives only a note, because compilers ship both.",
)
explain(
    SCALE_ID,
    why="""A scale id is the byte, within a 32-bit word of tensor memory, at which a row's scale factors begin. At K=64,
        blocks of 32 have two factors, so the id is 0 or 2. Blocks of 16 have four, which fill the word, so it is 0.""",
    example="""
        - BlockScaledDescriptor(kind="mxf4", a_type="e2m1", b_type="e2m1", m=128, n=128, a_scale_id=1)
        + BlockScaledDescriptor(kind="mxf4", a_type="e2m1", b_type="e2m1", m=128, n=128, a_scale_id=2)
    """,
    fix="Advance the id by the number of scale factors that one MMA uses for a row, and then move to the next word.",
    exceptions="""Kind mxf8f6f4 takes any id. At K=96 the factors may run on into the next word: blocks of 32 take any
        id, and blocks of 16 take 0 or 2.""",
)
