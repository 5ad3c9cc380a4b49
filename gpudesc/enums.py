"""The enums that all parts share. Members are strings, spelled as PTX spells them."""

import enum
from typing import TYPE_CHECKING, Literal, SupportsIndex, TypeAlias

from gpudesc.arguments import Dtype, Names, dtype_name, to_integer
from gpudesc.findings import bad_argument
from gpudesc.phrases import one_of, quote


class Swizzle(enum.StrEnum):
    """A swizzle mode of shared memory. Every format numbers these differently, so they go by name.

    >>> from gpudesc import SmemDescriptor, Swizzle
    >>> SmemDescriptor(swizzle="128B").swizzle is Swizzle.B128
    True
    """

    NONE = "none"
    B32 = "32B"
    B64 = "64B"
    B128 = "128B"
    B128_ATOM32 = "128B_atom32B"
    B128_ATOM32_FLIP8 = "128B_atom32B_flip8B"
    B128_ATOM64 = "128B_atom64B"
    B96 = "96B"


class Kind(enum.StrEnum):
    """The `.kind` qualifier of tcgen05.mma, which selects the family of input types.

    >>> from gpudesc import Kind
    >>> f"tcgen05.mma.kind::{Kind.TF32}"
    'tcgen05.mma.kind::tf32'
    """

    F16 = "f16"
    TF32 = "tf32"
    F8F6F4 = "f8f6f4"
    I8 = "i8"
    TI16 = "ti16"
    MXF8F6F4 = "mxf8f6f4"
    MXF4 = "mxf4"
    MXF4NVF4 = "mxf4nvf4"


class ElementType(enum.StrEnum):
    """The type of a matrix element or a scale factor.

    >>> from gpudesc import ElementType
    >>> ElementType("e2m1").bits
    4
    """

    F16 = "f16"
    BF16 = "bf16"
    TF32 = "tf32"
    F32 = "f32"
    E4M3 = "e4m3"
    E5M2 = "e5m2"
    E2M3 = "e2m3"
    E3M2 = "e3m2"
    E2M1 = "e2m1"
    U8 = "u8"
    S8 = "s8"
    S32 = "s32"
    S1Z4M11 = "s1z4m11"
    B1 = "b1"
    UE8M0 = "ue8m0"
    UE4M3 = "ue4m3"
    UE5M3 = "ue5m3"

    @property
    def bits(self) -> int:
        return _BITS.get(self, 8)


class LeadingMode(enum.StrEnum):
    """Whether a shared-memory descriptor's leading byte offset is a step or an address.

    >>> from gpudesc import LeadingMode, SmemDescriptor
    >>> SmemDescriptor().leading_mode is LeadingMode.RELATIVE
    True
    """

    RELATIVE = "relative"
    ABSOLUTE = "absolute"


class Major(enum.StrEnum):
    """Which dimension of an operand is contiguous in shared memory: K, or M for A and N for B.

    >>> from gpudesc import Major, SmemDescriptor
    >>> SmemDescriptor(swizzle="128B").check(major=Major.MN, type="bf16")
    ()
    """

    K = "k"
    MN = "mn"


# What type checkers take for a major-ness. "row" and "col" would mean one thing for A and the other for B.
if TYPE_CHECKING:
    MajorName: TypeAlias = Major | Literal["k", "K", "mn", "MN", "Mn", "mN", "m", "M", "n", "N"]
else:
    MajorName = Major | str

_T = ElementType
_BITS = {_T.B1: 1, _T.E2M1: 4, _T.E2M3: 6, _T.E3M2: 6}
_BITS |= dict.fromkeys((_T.F16, _T.BF16, _T.S1Z4M11), 16) | dict.fromkeys((_T.TF32, _T.F32, _T.S32), 32)

_SWIZZLES = Names(Swizzle, "swizzle")
_KINDS = Names(Kind, "kind", {f"kind::{kind}": kind for kind in Kind})
_TYPES = Names(ElementType, "type")
_LEADING_MODES = Names(LeadingMode, "leading mode")
_MAJORS = Names(Major, "major-ness", {"m": Major.MN, "n": Major.MN})


# Type checkers read a constructor's argument types from plain named converters only.
def to_swizzle(value: Swizzle | str | SupportsIndex) -> Swizzle:
    """A number is a width in bytes, as in Triton. Those that are a code in some format are refused, except 0."""
    if found := _SWIZZLES.find(value):
        return found
    if isinstance(value, bool) or not isinstance(value, str | SupportsIndex):
        return _SWIZZLES(value)
    name = value.strip() if isinstance(value, str) else quote(to_integer(value, "swizzle"))
    if name in ("1", "2", "3", "4", "5", "6"):
        message = f"swizzle {name} is ambiguous: tcgen05, wgmma and tensor maps each number the swizzles differently"
        raise bad_argument(message, f"Use {one_of(Swizzle)}.")
    return _SWIZZLES(name)


def to_kind(value: Kind | str) -> Kind:
    return _KINDS(value)


def to_element_type(value: ElementType | str | Dtype) -> ElementType:
    return _TYPES.get(value) or _TYPES(dtype_name(value))


def to_leading_mode(value: LeadingMode | str) -> LeadingMode:
    return _LEADING_MODES(value)


def to_major(value: MajorName) -> Major:
    return _MAJORS(value)
