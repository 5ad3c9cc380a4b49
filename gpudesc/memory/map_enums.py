"""The driver's tensor-map enums. Each member's position is its number in cuda.h."""

import enum
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from gpudesc.arguments import Names
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, rule
from gpudesc.phrases import quote
from gpudesc.swizzles import TENSOR_MAP_SWIZZLES

ENUM = rule("tensormap.enum", "cuda.h", "Every enum argument is one that the driver has")

E = TypeVar("E", bound=enum.StrEnum)


class DataType(enum.StrEnum):
    """CUtensorMapDataType, by PTX's names. `tensormap.replace` numbers f64, bf16 and f32.ftz differently."""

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
        return int(self[1] if self in PACKED else self.removesuffix(".ftz").lstrip("usbtf"))


PADDED = (DataType.B4X16_P64, DataType.B6X16_P32)
PACKED = (DataType.B4X16, *PADDED)


class Interleave(enum.StrEnum):
    NONE = "none"
    B16 = "16B"
    B32 = "32B"


class L2Promotion(enum.StrEnum):
    NONE = "none"
    B64 = "64B"
    B128 = "128B"
    B256 = "256B"


class OobFill(enum.StrEnum):
    """What a load puts where the box leaves the tensor: zero for `NONE`."""

    NONE = "none"
    NAN = "nan"


class WideMode(enum.StrEnum):
    W = "w"
    W128 = "w128"


class DriverEnum(Generic[E]):
    """Converts between members, the driver's numbers, and its names as `cuda.h` spells them after `prefix`."""

    def __init__(self, members: type[E], prefix: str, names: str, aliases: Mapping[str, E] | None = None) -> None:
        self.noun = prefix.lower().replace("_", " ")
        self.members = list[Any](TENSOR_MAP_SWIZZLES.values() if members is Swizzle else members)
        self.c_names = [f"CU_TENSOR_MAP_{prefix}_{name}" for name in names.split()]
        spellings = zip([*self.c_names, *names.split()], self.members * 2, strict=True)
        self._names = Names(
            members, self.noun, {name.lower(): member for name, member in spellings} | dict(aliases or {})
        )

    def __call__(self, value: Any) -> E:
        if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
            value = int(value)
        if not hasattr(value, "__index__") or isinstance(value, bool):
            # A NumPy or PyTorch dtype goes by its name.
            return self._names(getattr(value, "__name__", str(value)).removeprefix("torch."))
        if not 0 <= int(value) < len(self.members):
            message = f"{self.noun} is {quote(int(value))}, must be 0 to {len(self.members) - 1}"
            raise DescriptorError([ENUM.error(message, "The driver's numbers are not those of descriptors or PTX.")])
        return self.members[int(value)]  # type: ignore[no-any-return]


D = DataType
# The driver only moves bytes, so types that it lacks travel as the unsigned type of their size.
_STAND_INS = dict.fromkeys(
    ["s8", "int8", "bool", "e4m3", "e5m2", "ue8m0", "ue4m3", "float8_e4m3fn", "float8_e5m2"], D.U8
)
_STAND_INS |= {
    "int16": D.U16,
    "s16": D.U16,
    "s1z4m11": D.U16,
    "e2m1": D.B4X16,
    "e2m3": D.B6X16_P32,
    "e3m2": D.B6X16_P32,
}
_STAND_INS |= {"fp16": D.F16, "fp32": D.F32, "b6p2x16": D.B6X16_P32}
DATA_TYPES = DriverEnum(
    DataType,
    "DATA_TYPE",
    "UINT8 UINT16 UINT32 INT32 UINT64 INT64 FLOAT16 FLOAT32 FLOAT64 BFLOAT16 FLOAT32_FTZ TFLOAT32 TFLOAT32_FTZ"
    " 16U4_ALIGN8B 16U4_ALIGN16B 16U6_ALIGN16B",
    _STAND_INS,
)
SWIZZLES = DriverEnum(Swizzle, "SWIZZLE", "NONE 32B 64B 128B 128B_ATOM_32B 128B_ATOM_32B_FLIP_8B 128B_ATOM_64B")
INTERLEAVES = DriverEnum(Interleave, "INTERLEAVE", "NONE 16B 32B")
PROMOTIONS = DriverEnum(L2Promotion, "L2_PROMOTION", "NONE L2_64B L2_128B L2_256B")
FILLS = DriverEnum(OobFill, "FLOAT_OOB_FILL", "NONE NAN_REQUEST_ZERO_FMA", {"zero": OobFill.NONE})
WIDE_MODES = DriverEnum(WideMode, "IM2COL_WIDE_MODE", "W W128")

DRIVER_ENUMS: dict[str, DriverEnum[Any]] = {
    "type": DATA_TYPES,
    "interleave": INTERLEAVES,
    "swizzle": SWIZZLES,
    "l2_promotion": PROMOTIONS,
    "oob_fill": FILLS,
    "mode": WIDE_MODES,
}
