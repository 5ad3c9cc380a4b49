"""The two descriptors that locate a matrix in shared memory: tcgen05's and wgmma's."""

from collections.abc import Iterator
from typing import Self, SupportsIndex

import attrs

from gpudesc.arguments import Dtype, any_integer, to_flag, to_integer
from gpudesc.bits.constraint import Constraints
from gpudesc.bits.field import Declaration, Span, bits
from gpudesc.bits.format import Format
from gpudesc.bits.halves import high_half, low_half
from gpudesc.bits.hooks import FieldValues, Guess, Phrase, Suspect, shown
from gpudesc.bits.layout import ConstantBits
from gpudesc.descriptors.base import PlainDescriptor, descriptor
from gpudesc.enums import (
    ElementType,
    Kind,
    LeadingMode,
    Major,
    MajorName,
    Swizzle,
    to_element_type,
    to_leading_mode,
    to_major,
    to_swizzle,
)
from gpudesc.findings import DescriptorError, Finding, Severity, explain, rule
from gpudesc.targets import ABSOLUTE_LBO, LUT_B, ONLY_IN_CUBLAS, TCGEN05, WGMMA, WIDE_ADDRESSES, Target, to_target

VERSION = rule("smem.version", "9.7.18.4.1", "Bits 46-48 hold 1")
SWIZZLE = rule("smem.swizzle", "9.7.18.4.1", "The swizzle code is 0, 1, 2, 4 or 6")
ABSOLUTE = rule(
    "smem.absolute-mode", "9.7.18.3.1.2.1", "An absolute LBO needs 128B swizzle, base offset 0 and K-major operands"
)
MAJOR_SWIZZLE = rule(
    "smem.major-swizzle", "9.7.18.10.3", "32-byte atoms go with MN-major 32-bit elements, and those with nothing else"
)
LUT_SEGMENT = rule("smem.lut-segment", "9.7.18.4.1", "Bit 53 is set only for operand B of a lut::b instruction")
WGMMA_SWIZZLE = rule("wgmma.swizzle", "9.7.17.5.1.2.2", "The swizzle is none, 32B, 64B or 128B")

SMEM_SWIZZLES = {0: Swizzle.NONE, 1: Swizzle.B128_ATOM32, 2: Swizzle.B128, 4: Swizzle.B64, 6: Swizzle.B32}
WGMMA_SWIZZLES = {0: Swizzle.NONE, 1: Swizzle.B128, 2: Swizzle.B64, 3: Swizzle.B32}


def _constrain_smem(rules: Constraints, target: Target, kind: Kind | None) -> None:
    absolute = {"leading_mode": [LeadingMode.ABSOLUTE]}
    if target in WIDE_ADDRESSES:
        message = f"the ISA names only sm_103a for absolute leading mode; on {target} it is unconfirmed"
        rules.forbid(SMEM.rules["target"], message, where=absolute, severity=Severity.WARNING)
    elif target in ONLY_IN_CUBLAS:
        message = f"the ISA names only sm_103a for absolute leading mode, but cuBLAS uses it on {target}"
        rules.forbid(SMEM.rules["target"], message, where=absolute, severity=Severity.NOTE)
    elif target not in ABSOLUTE_LBO:
        rules.forbid(SMEM.rules["target"], ABSOLUTE_LBO.lacking(target), where=absolute)
    rules.require(ABSOLUTE, "swizzle", [Swizzle.B128], "in absolute leading mode", where=absolute)
    rules.require(ABSOLUTE, "base_offset", [0], "in absolute leading mode", where=absolute)
    rules.forbid(
        ABSOLUTE, "absolute leading mode needs both A and B K-major", where=absolute, when={"transposed": True}
    )

    plain = WGMMA_SWIZZLES.values()
    for size in (4, 6, 8, 16, 32):
        allowed = [Swizzle.B128_ATOM32] if size == 32 else plain
        when = {"major": Major.MN, "element_bits": size}
        rules.require(MAJOR_SWIZZLE, "swizzle", allowed, f"for an MN-major {size}-bit operand", when=when)
    rules.require(
        MAJOR_SWIZZLE,
        "swizzle",
        plain,
        "for a K-major operand",
        when={"major": Major.K},
        severity=Severity.WARNING,
        hint="Code 1 is 128B for wgmma only; tcgen05 writes 128B as code 2.",
    )
    rules.require(LUT_SEGMENT, "lut_segment", [0], "without lut::b", when={"lut_b": False}, severity=Severity.WARNING)


def _summary(fields: FieldValues) -> Iterator[Phrase]:
    text = shown(fields)
    yield Phrase(f"start {text['start_address']}", per_slice=True)
    if fields.get("leading_mode") == LeadingMode.ABSOLUTE:
        yield Phrase(f"LBO {text['leading_byte_offset']} (absolute)")
    else:
        yield Phrase(f"LBO {text['leading_byte_offset']}")
    yield Phrase(f"SBO {text['stride_byte_offset']}")
    if fields["swizzle"] is None:
        yield Phrase("swizzle ?")
    elif fields["swizzle"] == Swizzle.NONE:
        yield Phrase("no swizzle")
    else:
        yield Phrase(f"{text['swizzle']} swizzle")
    if fields["base_offset"]:
        yield Phrase(f"base offset {text['base_offset']}")


def _guesses(suspect: Suspect) -> list[Guess]:
    # Only an illegal value needs these, and a process starts faster without them.
    from gpudesc.descriptors.matrix_mistakes import MatrixGuesser

    guesser = MatrixGuesser(suspect, SMEM, WGMMA_MATRIX)
    return guesser.for_smem() if suspect.layout.constant else guesser.for_wgmma()


SMEM_VERSION = ConstantBits(Span(46, 48), 1, VERSION)
SMEM: Format = Format(
    name="smem",
    title="tcgen05 shared-memory descriptor",
    source="9.7.18.4.1",
    width=64,
    feature=TCGEN05,
    constant=SMEM_VERSION,
    constrain=_constrain_smem,
    summary=_summary,
    guesses=_guesses,
)
WGMMA_MATRIX: Format = Format(
    name="wgmma",
    title="wgmma matrix descriptor",
    source="9.7.17.5.1.2.2",
    width=64,
    feature=WGMMA,
    default_target=Target.SM_90A,
    summary=_summary,
    guesses=_guesses,
)


def _bytes(*spans: Span | tuple[int, int], about: str) -> dict[str, Declaration]:
    return bits(*spans, about=about, unit=16, suffix=" bytes")


# Subclasses get methods of their own, so generating more here would only slow the import.
@attrs.frozen(kw_only=True, eq=False, repr=False)
class MatrixDescriptor(PlainDescriptor):
    """The fields that lie at the same bits in tcgen05's and wgmma's matrix descriptors."""

    start_address: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=_bytes((0, 13), Span(14, 14, WIDE_ADDRESSES), about="Address of the first element"),
    )
    leading_byte_offset: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=_bytes((16, 29), Span(30, 30, WIDE_ADDRESSES), about="Leading-dimension byte offset (LBO)"),
    )
    stride_byte_offset: int = attrs.field(
        default=0, converter=any_integer, metadata=_bytes((32, 45), about="Stride-dimension byte offset (SBO)")
    )
    base_offset: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=bits((49, 51), about="128-byte line at which the swizzle pattern begins"),
    )

    @property
    def low_word(self) -> int:
        """Bits 0-31, with the start and the LBO: the word that a kernel steps."""
        return low_half(self.pack())

    @property
    def high_word(self) -> int:
        """Bits 32-63, which are the same for every slice of a tile."""
        return high_half(self.pack())

    def advance(self, byte_count: SupportsIndex) -> Self:
        """Move the start by a number of bytes. Raises where an integer add would carry into the next field."""
        return attrs.evolve(self, start_address=self.start_address + to_integer(byte_count, "byte_count"))


@descriptor(SMEM)
@attrs.frozen(kw_only=True, repr=False)
class SmemDescriptor(MatrixDescriptor):
    """The 64-bit descriptor that says where an operand of tcgen05.mma or tcgen05.cp lies in shared memory.

    Addresses and offsets are in bytes.

    >>> from gpudesc import SmemDescriptor
    >>> a = SmemDescriptor(start_address=1024, leading_byte_offset=16, stride_byte_offset=1024, swizzle="128B")
    >>> hex(a), hex(a.advance(32))
    ('0x4000404000010040', '0x4000404000010042')
    """

    leading_mode: LeadingMode = attrs.field(
        default=LeadingMode.RELATIVE,
        converter=to_leading_mode,
        metadata=bits(52, codes=dict(enumerate(LeadingMode)), about="Whether the LBO is a step or an address"),
    )
    lut_segment: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=bits(Span(53, 53, LUT_B), about="Half of a 48-byte block that lut::b reads"),
    )
    swizzle: Swizzle = attrs.field(
        default=Swizzle.NONE,
        converter=to_swizzle,
        metadata=bits((61, 63), codes=SMEM_SWIZZLES, rule=SWIZZLE, about="Swizzle mode"),
    )
    target: Target = attrs.field(default=SMEM.default_target, converter=to_target)

    @staticmethod
    def pack_masked(
        raw_start_address: SupportsIndex,
        raw_leading_byte_offset: SupportsIndex,
        raw_stride_byte_offset: SupportsIndex,
        raw_base_offset: SupportsIndex,
        raw_leading_mode: SupportsIndex,
        raw_swizzle: SupportsIndex,
    ) -> int:
        """Do what MLIR's `nvvm.tcgen05.mma_smem_desc` does: mask encoded fields into place and check nothing."""
        layout = SMEM.layout()
        mode = int(raw_leading_mode) if isinstance(raw_leading_mode, bool) else raw_leading_mode
        raw = (raw_start_address, raw_leading_byte_offset, raw_stride_byte_offset, raw_base_offset, mode, raw_swizzle)
        fields = (field for field in layout.fields.values() if field.width)
        pairs = zip(fields, raw, strict=True)
        return layout.constant_bits | sum(field.deposit(to_integer(code, f"raw_{field.name}")) for field, code in pairs)

    def check(
        self,
        *,
        major: MajorName | None = None,
        type: ElementType | str | Dtype | None = None,
        lut_b: bool | None = None,
    ) -> tuple[Finding, ...]:
        """The findings for use as an operand of this major-ness and element type."""
        major = None if major is None else to_major(major)
        return self._check(
            {
                "major": major,
                "transposed": major is Major.MN,
                "element_bits": None if type is None else to_element_type(type).bits,
                "lut_b": None if lut_b is None else to_flag(lut_b, "lut_b"),
            }
        )

    def to_wgmma(self) -> "WgmmaDescriptor":
        """The wgmma descriptor of the same layout. Raises if only tcgen05 can express it."""
        if self.leading_mode is LeadingMode.ABSOLUTE or self.lut_segment:
            needed = LUT_B if self.lut_segment else ABSOLUTE_LBO
            raise DescriptorError([WGMMA_MATRIX.rules["target"].error(needed.lacking(Target.SM_90A))])
        return WgmmaDescriptor(
            start_address=self.start_address,
            leading_byte_offset=self.leading_byte_offset,
            stride_byte_offset=self.stride_byte_offset,
            base_offset=self.base_offset,
            swizzle=self.swizzle,
        )


@descriptor(WGMMA_MATRIX)
@attrs.frozen(kw_only=True, repr=False)
class WgmmaDescriptor(MatrixDescriptor):
    """The 64-bit descriptor that says where an operand of wgmma.mma_async lies in shared memory.

    Addresses and offsets are in bytes.

    >>> from gpudesc import WgmmaDescriptor
    >>> a = WgmmaDescriptor(start_address=1024, leading_byte_offset=16, stride_byte_offset=1024, swizzle="128B")
    >>> hex(a), hex(a.to_smem())
    ('0x4000004000010040', '0x4000404000010040')
    """

    swizzle: Swizzle = attrs.field(
        default=Swizzle.NONE,
        converter=to_swizzle,
        metadata=bits((62, 63), codes=WGMMA_SWIZZLES, rule=WGMMA_SWIZZLE, about="Swizzle mode"),
    )
    target: Target = attrs.field(default=WGMMA_MATRIX.default_target, converter=to_target)

    def to_smem(self, target: Target | str = SMEM.default_target) -> SmemDescriptor:
        """The tcgen05 descriptor of the same layout."""
        return SmemDescriptor(
            start_address=self.start_address,
            leading_byte_offset=self.leading_byte_offset,
            stride_byte_offset=self.stride_byte_offset,
            base_offset=self.base_offset,
            swizzle=self.swizzle,
            target=target,
        )


explain(
    VERSION,
    why="""tcgen05's shared-memory descriptor differs from wgmma's by a constant in bits 46-48. Code that was ported
        from Hopper usually leaves it out, and ptxas does not look at a descriptor's value.""",
    example="""
        - gpudesc decode --as smem 0x4000004000010040
        + gpudesc decode --as smem 0x4000404000010040
    """,
    fix="Set bit 46. `WgmmaDescriptor.to_smem()` converts a whole descriptor.",
)
explain(
    SWIZZLE,
    why="""tcgen05, wgmma and tensor maps number the swizzles differently. The 128B swizzle is code 2 in bits 61-63 for
        tcgen05, code 1 in bits 62-63 for wgmma, and code 3 in a tensor map. A code taken from one of the others names
        another swizzle, or none.""",
    example="""
        - gpudesc decode 0x6000404000010040
        + gpudesc decode 0x4000404000010040
    """,
    fix="Write 0 for no swizzle, 2 for 128B, 4 for 64B, 6 for 32B, or 1 for 128B with 32-byte atoms.",
    exceptions="""A foreign code that is also one of tcgen05's is legal here. To catch that, compare the descriptor with
        its tile: `gpudesc tile --descriptor`.""",
)
explain(
    MAJOR_SWIZZLE,
    why="""The ISA defines the 128B swizzle with 32-byte atoms only for an MN-major operand of 32-bit elements, such as
        a transposed tf32, and defines no other swizzle for such an operand.""",
    example="""
        - SmemDescriptor(swizzle="128B").check(major="mn", type="tf32")
        + SmemDescriptor(swizzle="128B_atom32B").check(major="mn", type="tf32")
    """,
    fix="""Use `128B_atom32B` for MN-major 32-bit elements, in the tensor map too, and another swizzle for all else. If
        you meant plain 128B, its code is 2, not wgmma's 1.""",
    exceptions="32-byte atoms with a K-major operand give only a warning, because one table of the ISA allows them.",
)
explain(
    SMEM.rules["alignment"],
    why="""The descriptor stores addresses and offsets divided by 16, so it cannot hold their low four bits. gpudesc
        takes them in bytes, and the usual cause is a number that was divided already.""",
    example="""
        - SmemDescriptor(leading_byte_offset=1, stride_byte_offset=1024, swizzle="128B")
        + SmemDescriptor(leading_byte_offset=16, stride_byte_offset=1024, swizzle="128B")
    """,
    fix="Pass bytes, and align the tile to at least 16 bytes.",
)
explain(
    SMEM.rules["range"],
    why="""The start address and the offsets have 14 bits each, in units of 16 bytes, so they end below 256 KiB. An
        encoder that masks a larger number silently points somewhere else. The usual cause is a generic pointer.""",
    example="""
        - SmemDescriptor(start_address=0x7F0000000400)
        + SmemDescriptor(start_address=0x400)
    """,
    fix="Pass the offset into shared memory, as `__cvta_generic_to_shared` gives it.",
    exceptions="On sm_107 the start address and the LBO have 15 bits.",
)
explain(
    SMEM.rules["reserved"],
    why="""A set bit between the fields nearly always means that a neighbouring field overflowed or was shifted wrongly,
        so that field is wrong too. Here the start address, 32768, was not divided by 16.""",
    example="""
        - gpudesc decode 0x4000404000018000
        + gpudesc decode 0x4000404000010800
    """,
    fix="Divide addresses and offsets by 16, and check each field's shift. The finding's hint gives the likely value.",
)
explain(
    WGMMA_MATRIX.rules["reserved"],
    why="""A set bit between the fields means that a neighbouring field overflowed, or that the descriptor was written
        for tcgen05. Here bit 46 is tcgen05's version, which wgmma does not have.""",
    example="""
        - gpudesc decode --as wgmma 0x4000404000010040
        + gpudesc decode --as wgmma 0x4000004000010040
    """,
    fix="Divide addresses and offsets by 16, leave bit 46 clear, and shift the swizzle code by 62.",
)
