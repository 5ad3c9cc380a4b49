"""PTX's scalar types, and the values that registers hold.

A register holds its bits as an unsigned NumPy value: an array with an entry for each thread of the CTA, or one scalar
if all threads agree. Both take the same NumPy operations, and scalars keep loop counters and descriptors cheap. A value
is never changed in place.
"""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

Value: TypeAlias = Any
# A value that is known to be an array. NumPy's own annotations lose track of views, so both are left open.
Array: TypeAlias = Any
Registers: TypeAlias = list[Value]

UNSIGNED: dict[int, Any] = {1: np.bool_, 8: np.uint8, 16: np.uint16, 32: np.uint32, 64: np.uint64}
SIGNED: dict[int, Any] = {8: np.int8, 16: np.int16, 32: np.int32, 64: np.int64}
# What a register of each width holds until it is written. A move hands on the object, so it can be told by identity.
UNSET = {bits: dtype(0) for bits, dtype in UNSIGNED.items()}


@attrs.frozen(eq=False, slots=False)
class ScalarType:
    """A type as an instruction names it. One such as f16x2 packs two `elements` of `dtype` into its `bits`."""

    name: str
    bits: int
    # NumPy's type, or the name of one in ml_dtypes.
    _dtype: Any
    elements: int = 1

    @functools.cached_property
    def dtype(self) -> Any:
        """Importing ml_dtypes can take longer than a small run, so that waits until a kernel has a narrow float."""
        return getattr(importlib.import_module("ml_dtypes"), self._dtype) if type(self._dtype) is str else self._dtype

    @property
    def is_signed(self) -> bool:
        return self.name[0] == "s"

    @property
    def is_float(self) -> bool:
        return self.name.startswith(("f", "bf", "tf", "e", "ue"))

    @property
    def raw(self) -> "ScalarType":
        """The unsigned type of the same width."""
        return TYPES[f"b{self.bits}"] if self.bits > 1 else self

    @property
    def element(self) -> "ScalarType":
        return TYPES[self.name.removesuffix(f"x{self.elements}")]


# Narrow floats take a byte each, except that a pair of e2m1 shares one.
_FLOATS = {
    "f64": (64, np.float64),
    "f32": (32, np.float32),
    "tf32": (32, np.float32),
    "f16": (16, np.float16),
    "bf16": (16, "bfloat16"),
    "e4m3": (8, "float8_e4m3fn"),
    "ue4m3": (8, "float8_e4m3fn"),
    "e5m2": (8, "float8_e5m2"),
    "ue8m0": (8, "float8_e8m0fnu"),
    "e2m3": (8, "float6_e2m3fn"),
    "e3m2": (8, "float6_e3m2fn"),
    "e2m1": (4, "float4_e2m1fn"),
}
_SINGLE = [
    ScalarType("pred", 1, np.bool_),
    ScalarType("b128", 128, None),
    *(ScalarType(f"{kind}{bits}", bits, UNSIGNED[bits]) for kind in "bu" for bits in SIGNED),
    *(ScalarType(f"s{bits}", bits, dtype) for bits, dtype in SIGNED.items()),
    *(ScalarType(name, bits, dtype) for name, (bits, dtype) in _FLOATS.items()),
]
_PAIRS = [
    attrs.evolve(each, name=f"{each.name}x2", bits=2 * each.bits, elements=2)
    for each in _SINGLE
    if each.name in ("u16", "s16") or (each.is_float and each.bits < 64)
]
TYPES = {each.name: each for each in (*_SINGLE, *_PAIRS)}
PRED, U16, U32, S32, U64, F32 = (TYPES[name] for name in ("pred", "u16", "u32", "s32", "u64", "f32"))
# The names of the types in which instructions compute. Narrower ones are only loaded, stored and converted.
BIT_TYPES = ("b16", "b32", "b64")
INTEGER_TYPES = ("u16", "u32", "u64", "s16", "s32", "s64")
FLOAT_TYPES = ("f16", "bf16", "f32", "f64", "f16x2", "bf16x2", "f32x2")


@functools.cache
def float_limits(dtype: Any) -> Any:
    """`np.finfo`, for the narrow floats too."""
    return (np if np.issubdtype(dtype, np.floating) else importlib.import_module("ml_dtypes")).finfo(dtype)


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """`np.where`, except that a scalar condition hands on one of the values itself."""
    if condition.ndim:
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def stacked(values: Sequence[Value], length: int) -> Array:
    """A row of `length` entries for each value."""
    rows = np.empty((len(values), length), values[0].dtype)
    for place, value in enumerate(values):
        rows[place] = value
    return rows


def per_element(function: Callable[..., Value], kind: ScalarType) -> Callable[..., Value]:
    """A function of elements as one of packed values, such as f16x2."""
    if kind.elements == 1:
        return function

    def on_packed(*values: Value) -> Value:
        result = function(*[value.reshape(-1, 1).view(kind.dtype) for value in values]).view(UNSIGNED[kind.bits])[:, 0]
        return result if len(result) > 1 else result[0]

    return on_packed


def unpacked(value: Value, kind: ScalarType) -> list[Value]:
    """The elements of a packed value, the lowest first."""
    bits = kind.bits // kind.elements
    container = UNSIGNED[max(bits, 8)]
    return [
        (value >> bits * place & (1 << bits) - 1).astype(container).view(kind.dtype) for place in range(kind.elements)
    ]


def packed(elements: list[Value], bits: int) -> Value:
    """One value of `bits` bits from its elements, the lowest first."""
    whole = UNSIGNED[bits](0)
    for place, element in enumerate(elements):
        raw = element.view(UNSIGNED[8 * element.itemsize])
        whole = whole | raw.astype(UNSIGNED[bits]) << place * bits // len(elements)
    return whole
