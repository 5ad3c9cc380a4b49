"""The tcgen05 instruction descriptor: one class for plain kinds, one for the two block-scaled formats."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Self

import attrs

import gpudesc.descriptors.instruction_rules as rules
from gpudesc.arguments import any_integer, to_flag, to_integer
from gpudesc.bits.constraint import Constraints, Qualifiers
from gpudesc.bits.defaults import Required, per_layout
from gpudesc.bits.field import FLAG, Codes, Declaration, Span, bits
from gpudesc.bits.format import Format
from gpudesc.bits.hooks import FieldValues, Guess, Phrase, Suspect, shown
from gpudesc.descriptors.base import Descriptor, KindedDescriptor, Packed, descriptor, format_of
from gpudesc.descriptors.instruction_rules import FP4_KINDS, PLAIN_KINDS, SCALED_KINDS
from gpudesc.enums import ElementType, Kind, to_element_type, to_kind
from gpudesc.findings import DescriptorError, Finding, bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.targets import DOUBLE_K, K_SELECT_FP4, MORE_SCALES, SPARSITY_VERSION_1, TCGEN05, Target, to_target

T = ElementType
_SMALL_FLOATS = {0: T.E4M3, 1: T.E5M2, 3: T.E2M3, 4: T.E3M2, 5: T.E2M1}
INPUT_TYPES: Mapping[Kind, Mapping[int, ElementType]] = {
    Kind.F16: {0: T.F16, 1: T.BF16},
    Kind.TF32: {2: T.TF32},
    Kind.F8F6F4: _SMALL_FLOATS,
    Kind.I8: {0: T.U8, 1: T.S8},
    Kind.TI16: {3: T.S1Z4M11},
    Kind.MXF8F6F4: _SMALL_FLOATS,
    Kind.MXF4: {1: T.E2M1},
    Kind.MXF4NVF4: {1: T.E2M1},
}
_D_TYPES: Mapping[Kind, Codes] = {
    Kind.F16: {0: T.F16, 1: T.F32},
    Kind.TF32: {1: T.F32},
    Kind.F8F6F4: {0: T.F16, 1: T.F32},
    Kind.I8: {2: T.S32},
    Kind.TI16: {2: T.S32},
}
_DENSE_K: Mapping[Kind, Mapping[int, int]] = {
    Kind.F16: {0: 16},
    Kind.TF32: {0: 8},
    Kind.F8F6F4: {0: 32, 1: 64},
    Kind.I8: {0: 32},
    Kind.TI16: {0: 16},
    Kind.MXF8F6F4: {0: 32, 1: 64},
    Kind.MXF4: {0: 64, 1: 96, 2: 128},
    Kind.MXF4NVF4: {0: 64, 1: 96, 2: 128},
}
_SCALE_TYPES: Mapping[Kind, Codes] = {
    Kind.MXF8F6F4: {1: T.UE8M0},
    Kind.MXF4: {1: T.UE8M0},
    Kind.MXF4NVF4: {0: T.UE4M3, 1: T.UE8M0, 2: T.UE5M3},
}

_NUMBERED_QUALIFIERS = {"cta_group": (1, 2), "block_size": (16, 32)}


def _summary(fields: FieldValues) -> Iterator[Phrase]:
    text = shown(fields)
    a_sign, b_sign = ("-" if fields[name] else "" for name in ("negate_a", "negate_b"))
    yield Phrase(f"{a_sign}{text['a_type']} x {b_sign}{text['b_type']} -> {text['d_type']}")
    yield Phrase(f"{text['m']}x{text['n']}x{text['k']}")
    a_major, b_major = _major(fields["transpose_a"]), _major(fields["transpose_b"])
    yield Phrase(f"both {a_major}-major" if a_major == b_major else f"A {a_major}-major, B {b_major}-major")
    if "scale_type" in fields:
        yield Phrase(f"{text['scale_type']} scales")
        if (fields["a_scale_id"], fields["b_scale_id"]) != (0, 0):
            yield Phrase(f"scale ids {text['a_scale_id']} and {text['b_scale_id']}", per_slice=True)
    if fields["sparse"]:
        yield Phrase("sparse")
    if fields.get("saturate"):
        yield Phrase("saturating")


def _major(is_transposed: object) -> str:
    if is_transposed is None:
        return "?"
    return "MN" if is_transposed else "K"


# These three import when called, so that a process that meets no instruction descriptor starts faster.
def _constrain(constraints: Constraints, target: Target, kind: Kind | None) -> None:
    from gpudesc.descriptors.instruction_tables import constrain

    constrain(constraints, target, kind)


def _modes(kind: Kind | None) -> Sequence[Qualifiers]:
    from gpudesc.descriptors.instruction_tables import modes

    return modes(kind)


def _guesses(suspect: Suspect) -> Iterator[Guess]:
    from gpudesc.descriptors.instruction_mistakes import instruction_guesses

    return instruction_guesses(suspect, (PLAIN, SCALED))


def _format(title: str, kinds: tuple[Kind, ...]) -> Format:
    return Format(
        name="idesc",
        title=title,
        source="9.7.18.4.2",
        width=32,
        feature=TCGEN05,
        kinds=kinds,
        constrain=_constrain,
        modes=_modes,
        summary=_summary,
        guesses=_guesses,
    )


PLAIN = _format("instruction descriptor", PLAIN_KINDS)
SCALED = _format("block-scaled instruction descriptor", SCALED_KINDS)


def mma_qualifiers(**given: object) -> dict[str, object]:
    """Validate the qualifiers that are given, and drop those that are None."""
    qualifiers = {name: value for name, value in given.items() if value is not None}
    for name, value in qualifiers.items():
        if name not in _NUMBERED_QUALIFIERS:
            qualifiers[name] = to_flag(value, name)
        elif to_integer(value, name) not in _NUMBERED_QUALIFIERS[name]:
            raise bad_argument(f"{name} is {quote(value)}, must be {one_of(_NUMBERED_QUALIFIERS[name])}")
    return qualifiers


def _input_bits(*spans: Span | tuple[int, int], about: str) -> dict[str, Declaration]:
    return bits(*spans, about=about, kind_codes=INPUT_TYPES, rule=rules.TYPE)


def _k_bits(*spans: Span) -> dict[str, Declaration]:
    about = "K, which is doubled when sparse"
    return bits(*spans, about=about, kind_codes=_DENSE_K, doubled_by="sparse", rule=rules.SHAPE)


def _base_k(target: Target, kind: Kind) -> int:
    return _DENSE_K[kind][0]


def _usual_d_type(target: Target, kind: Kind) -> ElementType:
    return T.S32 if kind in (Kind.I8, Kind.TI16) else T.F32


def _only_scale_type(target: Target, kind: Kind) -> ElementType | Required:
    if kind is Kind.MXF4NVF4:
        return Required("kind mxf4nvf4 needs a scale_type", "NVFP4 uses ue4m3; MXFP4 uses ue8m0.")
    return T.UE8M0


def _sparsity_version(target: Target, kind: Kind) -> int:
    return 1 if kind in FP4_KINDS and target in SPARSITY_VERSION_1 else 0


# Subclasses get methods of their own, so generating more here would only slow the import.
@attrs.frozen(kw_only=True, eq=False, repr=False)
class MmaDescriptor(KindedDescriptor):
    """The fields that plain and block-scaled descriptors share. The 32 bits lack the kind, so it is stored apart."""

    kind: Kind = attrs.field(converter=to_kind)
    target: Target = attrs.field(default=PLAIN.default_target, converter=to_target)
    sparse: bool = attrs.field(default=False, metadata=bits(2, codes=FLAG, about="A is sparse"))
    a_type: ElementType = attrs.field(converter=to_element_type, metadata=_input_bits((7, 9), about="Type of A"))
    b_type: ElementType = attrs.field(
        converter=to_element_type,
        metadata=_input_bits((10, 11), Span(12, 12, kinds=(*PLAIN_KINDS, Kind.MXF8F6F4)), about="Type of B"),
    )
    negate_a: bool = attrs.field(default=False, metadata=bits(13, codes=FLAG, about="Negate A"))
    negate_b: bool = attrs.field(default=False, metadata=bits(14, codes=FLAG, about="Negate B"))
    transpose_a: bool = attrs.field(default=False, metadata=bits(15, codes=FLAG, about="A is MN-major"))
    transpose_b: bool = attrs.field(default=False, metadata=bits(16, codes=FLAG, about="B is MN-major"))
    n: int = attrs.field(
        converter=any_integer, metadata=bits((17, 22), unit=8, rule=rules.SHAPE, about="Columns of B and D")
    )
    if TYPE_CHECKING:

        @property
        def m(self) -> int: ...
        @property
        def k(self) -> int: ...

    def __attrs_post_init__(self) -> None:
        require_kind(type(self), self.kind)
        Descriptor.__attrs_post_init__(self)

    @classmethod
    def unpack(cls, value: Packed, *, kind: Kind | str, target: Target | str | None = None) -> Self:
        """Read an integer (signed too), `Bits` or little-endian bytes. An illegal value raises `DescriptorError`."""
        try:
            return cls._decoders[target, kind](value)
        except (LookupError, TypeError):
            pass  # There is no decoder yet, or it declined.
        return cls._unpack(value, target, require_kind(cls, to_kind(kind)))

    def check(
        self,
        *,
        cta_group: int | None = None,
        ws: bool | None = None,
        sparse: bool | None = None,
        block_size: int | None = None,
        ashift: bool | None = None,
        a_in_tmem: bool | None = None,
        lut_b: bool | None = None,
    ) -> tuple[Finding, ...]:
        """The findings under the instruction's qualifiers. One left out may take whatever value suits."""
        flags = {"ws": ws, "sparse": sparse, "ashift": ashift, "a_in_tmem": a_in_tmem, "lut_b": lut_b}
        return self._check(mma_qualifiers(cta_group=cta_group, block_size=block_size, **flags))


@descriptor(PLAIN)
@attrs.frozen(kw_only=True, repr=False)
class InstructionDescriptor(MmaDescriptor):
    """The 32-bit instruction descriptor of tcgen05.mma for kind f16, tf32, f8f6f4, i8 or ti16: its types and shape.

    >>> from gpudesc import InstructionDescriptor
    >>> idesc = InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", m=128, n=256)
    >>> f"{idesc:#010x}", idesc.k
    ('0x08400490', 16)
    >>> InstructionDescriptor.unpack(0x08400490, kind="f16") == idesc
    True
    """

    d_type: ElementType = attrs.field(
        default=per_layout(_usual_d_type),
        converter=to_element_type,
        metadata=bits((4, 5), kind_codes=_D_TYPES, rule=rules.TYPE, about="Type of D"),
    )
    m: int = attrs.field(
        converter=any_integer, metadata=bits((24, 28), unit=16, rule=rules.SHAPE, about="Rows of A and D")
    )
    k: int = attrs.field(
        default=per_layout(_base_k, doubled_by="sparse"),
        converter=any_integer,
        metadata=_k_bits(Span(29, 29, DOUBLE_K)),
    )
    saturate: bool = attrs.field(default=False, metadata=bits(3, codes=FLAG, about="Clamp integer results"))
    sparsity_selector: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((0, 1), about="Which metadata a sparse MMA reads")
    )
    max_shift: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=bits((30, 31), codes={0: 0, 1: 8, 2: 16, 3: 32}, about="Largest shift of B under .ws"),
    )


@descriptor(SCALED)
@attrs.frozen(kw_only=True, repr=False)
class BlockScaledDescriptor(MmaDescriptor):
    """The 32-bit instruction descriptor of a block-scaled tcgen05.mma, of kind mxf8f6f4, mxf4 or mxf4nvf4.

    >>> from gpudesc import BlockScaledDescriptor
    >>> idesc = BlockScaledDescriptor(kind="mxf4", a_type="e2m1", b_type="e2m1", m=128, n=256)
    >>> print(f"{idesc:#010x}", idesc.k, idesc.scale_type)
    0x08c00480 64 ue8m0
    """

    d_type: ElementType = attrs.field(
        default=T.F32, converter=to_element_type, metadata=bits(codes={0: T.F32}, rule=rules.TYPE, about="Type of D")
    )
    m: int = attrs.field(
        converter=any_integer, metadata=bits((27, 28), unit=128, rule=rules.SHAPE, about="Rows of A and D")
    )
    k: int = attrs.field(
        default=per_layout(_base_k, doubled_by="sparse"),
        converter=any_integer,
        metadata=_k_bits(
            Span(31, 31, DOUBLE_K, [Kind.MXF8F6F4]),
            Span(31, 31, K_SELECT_FP4, FP4_KINDS),
            Span(3, 3, DOUBLE_K, FP4_KINDS),
        ),
    )
    scale_type: ElementType = attrs.field(
        default=per_layout(_only_scale_type),
        converter=to_element_type,
        metadata=bits(
            23,
            Span(24, 24, MORE_SCALES, FP4_KINDS),
            kind_codes=_SCALE_TYPES,
            rule=rules.SCALE_TYPE,
            about="Type of the scale factors",
        ),
    )
    a_scale_id: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=bits((29, 30), rule=rules.SCALE_ID, about="Byte of A's scales in a tensor-memory word"),
    )
    b_scale_id: int = attrs.field(
        default=0,
        converter=any_integer,
        metadata=bits((4, 5), rule=rules.SCALE_ID, about="Byte of B's scales in a tensor-memory word"),
    )
    a_scale_lanes: int = attrs.field(
        default=32,
        converter=any_integer,
        metadata=bits(Span(26, 26, MORE_SCALES), codes={0: 32, 1: 128}, about="Lanes that hold A's scales"),
    )
    sparsity_version: int = attrs.field(
        default=per_layout(_sparsity_version),
        converter=any_integer,
        metadata=bits(Span(12, 12, kinds=FP4_KINDS), about="0 is 4:8 in pairs, 1 is 2:4"),
    )


def class_for(kind: Kind) -> type[InstructionDescriptor | BlockScaledDescriptor]:
    return InstructionDescriptor if kind in PLAIN_KINDS else BlockScaledDescriptor


def require_kind(cls: type[Descriptor], kind: Kind) -> Kind:
    """The kind, if it is one of the class's own."""
    if kind not in format_of(cls).kinds:
        message = f"{cls.__name__} has no kind {kind}"
        raise DescriptorError([rules.KIND.error(message, f"Use {class_for(kind).__name__}.")])
    return kind
