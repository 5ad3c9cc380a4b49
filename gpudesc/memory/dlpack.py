"""Reads where a tensor lies that is offered through DLPack, on any device. Its elements are not touched."""

import ctypes
import math
from typing import Any, Protocol, runtime_checkable

from gpudesc.findings import bad_argument

# By DLDataTypeCode, as NumPy and ml_dtypes call them. {} stands for the bits.
_DTYPES = {
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    5: "complex{}",
    6: "bool",
    10: "float8_e4m3fn",
    12: "float8_e5m2",
    14: "float8_e8m0fnu",
    17: "float4_e2m1fn",
}
_READ_ONLY = 1
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@runtime_checkable
class SupportsDLPack(Protocol):
    def __dlpack__(self, **options: Any) -> object: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...


class _Tensor(ctypes.Structure):
    """DLTensor."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (("header", ctypes.c_uint64 * 3), ("flags", ctypes.c_uint64), ("tensor", _Tensor))


def _capsule_of(value: SupportsDLPack) -> object:
    """A copy would have another address. Libraries from before DLPack 1.0 take no options, and never copy."""
    try:
        return value.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        return value.__dlpack__()


class Exported:
    """A tensor, with strides in bytes. It keeps the capsule, and so the memory, alive."""

    def __init__(self, value: SupportsDLPack, name: str) -> None:
        try:
            self._capsule = capsule = _capsule_of(value)
        except (BufferError, RuntimeError, ValueError) as error:
            raise bad_argument(f"{name} does not share its memory: {error}") from None
        if "dltensor_versioned" in repr(capsule):
            versioned = _Versioned.from_address(_pointer_in(capsule, b"dltensor_versioned"))
            tensor, self._is_read_only = versioned.tensor, bool(versioned.flags & _READ_ONLY)
        else:
            tensor, self._is_read_only = _Tensor.from_address(_pointer_in(capsule, b"dltensor")), False
        if tensor.bits * tensor.lanes % 8:
            raise bad_argument(f"{name} has elements of {tensor.bits} bits", "View it as bytes first.")
        self.address: int = tensor.data + tensor.byte_offset
        self.itemsize: int = tensor.bits * tensor.lanes // 8
        self.dtype = _DTYPES.get(tensor.code, f"DLPack type {tensor.code}").format(tensor.bits)
        if tensor.lanes > 1:
            self.dtype += f"_x{tensor.lanes}"
        self.shape: tuple[int, ...] = tuple(tensor.shape[: tensor.ndim])
        contiguous = [math.prod(self.shape[axis + 1 :]) for axis in range(tensor.ndim)]
        steps = tensor.strides[: tensor.ndim] if tensor.strides else contiguous
        self.strides: tuple[int, ...] = tuple(step * self.itemsize for step in steps)

    @property
    def __array_interface__(self) -> dict[str, object]:
        """Offers a tensor on the CPU to NumPy, with unsigned elements."""
        return {
            "version": 3,
            "data": (self.address, self._is_read_only),
            "typestr": f"<u{self.itemsize}" if self.itemsize <= 8 else f"V{self.itemsize}",
            "shape": self.shape,
            "strides": self.strides,
        }
