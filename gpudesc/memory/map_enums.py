"""The driver's tensor-map enums. Each member's position is its number in cuda.h."""

import enum
from collections.abc import Mapping
from typing import Generic, SupportsIndex, TypeVar

from gpudesc.arguments import Names, dtype_name, to_integer
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, bad_argument, rule
from gpudesc.phrases import quote
from gpudesc.swizzles import TENSOR_MAP_SWIZZLES

ENUM = rule("tensormap.enum", "cuda.h", "Every enum argument is one that the driver has")

E = TypeVar("E", bound=enum.StrEnum, covariant=True)

# Longer text is no number that a C enum holds, and is not worth converting.
_MOST_DIGITS = 19


class DataType(enum.StrEnum):
    """CUtensorMapDataType, by PTX's names. `tensormap.replace` numbers f64, bf16 and f32.ftz differently.

    >>> from gpudesc.memory import DataType
    >>> DataType("bf16").bits
    16
    """

    U8 = "u8"
    U16 = "u16"
    U32 = "u32"
    S32 = "s32"
    U64 = "u64"
    S64 = "s64"
    F16 = "f16"
    F32 = "f32"
    F64 = "f64"
    BF16 = "bf16"
    F32_FTZ = "f32.ftz"
    TF32 = "tf32"
    TF32_FTZ = "tf32.ftz"
    B4X16 = "b4x16"
    B4X16_P64 = "b4x16_p64"
    B6X16_P32 = "b6x16_p32"

    @property
    def bits(self) -> int:
        """The size in global memory."""
        return _BITS_OF_TYPE[self]


D = DataType
_TYPES_BY_BITS = {
    4: (D.B4X16, D.B4X16_P64),
    6: (D.B6X16_P32,),
    8: (D.U8,),
    16: (D.U16, D.F16, D.BF16),
    32: (D.U32, D.S32, D.F32, D.F32_FTZ, D.TF32, D.TF32_FTZ),
    64: (D.U64, D.S64, D.F64),
}
_BITS_OF_TYPE = {member: bits for bits, members in _TYPES_BY_BITS.items() for member in members}

# In shared memory, each 16 elements of a padded type lie at the start of 16 bytes.
PADDED = (D.B4X16_P64, D.B6X16_P32)
PACKED = (D.B4X16, *PADDED)
FLOATING = (D.F16, D.BF16, D.F32, D.F32_FTZ, D.TF32, D.TF32_FTZ, D.F64)


class Interleave(enum.StrEnum):
    """CUtensorMapInterleave: whether channels are stored in groups of 16 or 32 bytes, as in NC/8HWC8.

    >>> from gpudesc.memory import Interleave, TiledMap
    >>> TiledMap(type="f16", dims=(8, 8, 8), box=(8, 8, 1), interleave="16B").interleave is Interleave.B16
    True
    """

    NONE = "none"
    B16 = "16B"
    B32 = "32B"


class L2Promotion(enum.StrEnum):
    """CUtensorMapL2promotion: the size in which a copy fetches from memory into L2.

    >>> from gpudesc.memory import L2Promotion, TiledMap
    >>> TiledMap(type="f16", dims=(64,), box=(64,), l2_promotion=2).l2_promotion is L2Promotion.B128
    True
    """

    NONE = "none"
    B64 = "64B"
    B128 = "128B"
    B256 = "256B"


class OobFill(enum.StrEnum):
    """CUtensorMapFloatOOBfill: what a load puts where the box leaves the tensor. `NONE` fills zeros.

    >>> from gpudesc.memory import OobFill, TiledMap
    >>> TiledMap(type="f16", dims=(64,), box=(64,), oob_fill="zero").oob_fill is OobFill.NONE
    True
    """

    NONE = "none"
    NAN = "nan"


class WideMode(enum.StrEnum):
    """CUtensorMapIm2ColWideMode: a copy moves `pixels_per_column` pixels for `W`, and always 128 for `W128`.

    >>> from gpudesc.memory import WideMode
    >>> WideMode("w128") is WideMode.W128
    True
    """

    W = "w"
    W128 = "w128"


class DriverNumber(int):
    """A number that a program passed to the driver. A swizzle of 128 is then an error, and no width in bytes."""


class DriverEnum(Generic[E]):
    """Converts between members, the driver's numbers, and its names as `cuda.h` spells them after `prefix`."""

    def __init__(
        self, enum_class: type[E], prefix: str, by_name: Mapping[str, E], aliases: Mapping[str, E] | None = None
    ) -> None:
        """`by_name` is in the order of the driver's numbers."""
        self.noun = prefix.lower().replace("_", " ")
        self.members = tuple(by_name.values())
        self.c_names = tuple(f"CU_TENSOR_MAP_{prefix}_{name}" for name in by_name)
        spellings = {**by_name, **dict(zip(self.c_names, self.members, strict=True)), **(aliases or {})}
        self._names = Names(enum_class, self.noun, {name.lower(): member for name, member in spellings.items()})

    def number(self, member: object) -> int:
        return self.members.index(member)

    def __call__(self, value: object) -> E:
        """The member for a name, a number or a dtype. An unknown name is unreadable, and an unknown number illegal."""
        if isinstance(value, str) and value.strip().isdecimal() and len(value) <= _MOST_DIGITS:
            value = int(value)
        if type(value) is int and value < len(self.members):
            return self._numbered(value)
        if not isinstance(value, str | bool | type) and isinstance(value, SupportsIndex):
            number = to_integer(value, self.noun)
            # An enum of another library goes by its name, and a swizzle may be a width in bytes.
            named = self._names.find(value) or self._names.find(quote(number))
            return named if named and not isinstance(value, DriverNumber) else self._numbered(number)
        member = self._names.find(value) or self._names(dtype_name(value))
        if member in PACKED and dtype_name(value).startswith(("float4_", "float6_")):
            message = f"an array of {dtype_name(value)} does not count its elements as a map of {member} does"
            raise bad_argument(
                message, f"Give the type {member}, and the sizes in {_BITS_OF_TYPE[D(member)]}-bit elements."
            )
        return member

    def _numbered(self, number: int) -> E:
        if 0 <= number < len(self.members):
            return self.members[number]
        message = f"{self.noun} is {quote(number)}, must be 0 to {len(self.members) - 1}"
        raise DescriptorError([ENUM.error(message, "The driver's numbers are not those of descriptors or PTX.")])


_OTHER_TYPE_NAMES = {
    # The driver only moves bytes, so types that it lacks travel as the unsigned type of their size.
    D.U8: ("s8", "bool", "e4m3", "e5m2", "ue8m0", "ue4m3", "ue5m3"),
    D.U16: ("s16", "s1z4m11"),
    D.B4X16: ("e2m1",),
    D.B6X16_P32: ("e2m3", "e3m2", "b6p2x16"),
}
DATA_TYPES = DriverEnum(
    DataType,
    "DATA_TYPE",
    {
        "UINT8": D.U8,
        "UINT16": D.U16,
        "UINT32": D.U32,
        "INT32": D.S32,
        "UINT64": D.U64,
        "INT64": D.S64,
        "FLOAT16": D.F16,
        "FLOAT32": D.F32,
        "FLOAT64": D.F64,
        "BFLOAT16": D.BF16,
        "FLOAT32_FTZ": D.F32_FTZ,
        "TFLOAT32": D.TF32,
        "TFLOAT32_FTZ": D.TF32_FTZ,
        "16U4_ALIGN8B": D.B4X16,
        "16U4_ALIGN16B": D.B4X16_P64,
        "16U6_ALIGN16B": D.B6X16_P32,
    },
    {name: member for member, names in _OTHER_TYPE_NAMES.items() for name in names},
)
_SWIZZLE_NAMES = ("NONE", "32B", "64B", "128B", "128B_ATOM_32B", "128B_ATOM_32B_FLIP_8B", "128B_ATOM_64B")
SWIZZLES = DriverEnum(
    Swizzle, "SWIZZLE", {name: TENSOR_MAP_SWIZZLES[number] for number, name in enumerate(_SWIZZLE_NAMES)}
)
INTERLEAVES = DriverEnum(
    Interleave, "INTERLEAVE", {"NONE": Interleave.NONE, "16B": Interleave.B16, "32B": Interleave.B32}
)
PROMOTIONS = DriverEnum(
    L2Promotion,
    "L2_PROMOTION",
    {"NONE": L2Promotion.NONE, "L2_64B": L2Promotion.B64, "L2_128B": L2Promotion.B128, "L2_256B": L2Promotion.B256},
)
FILLS = DriverEnum(
    OobFill, "FLOAT_OOB_FILL", {"NONE": OobFill.NONE, "NAN_REQUEST_ZERO_FMA": OobFill.NAN}, {"zero": OobFill.NONE}
)
WIDE_MODES = DriverEnum(WideMode, "IM2COL_WIDE_MODE", {"W": WideMode.W, "W128": WideMode.W128})

DRIVER_ENUMS: Mapping[str, DriverEnum[enum.StrEnum]] = {
    "type": DATA_TYPES,
    "interleave": INTERLEAVES,
    "swizzle": SWIZZLES,
    "l2_promotion": PROMOTIONS,
    "oob_fill": FILLS,
    "mode": WIDE_MODES,
}
