"""A NumPy view of a tensor that is offered through DLPack. `np.from_dlpack` refuses bf16 and the 8-bit floats."""

import ctypes
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gpudesc.findings import bad_argument
from gpudesc.run.values import Array

_CPU, _PINNED = 1, 3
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


class _Exported:
    """Offers a tensor to NumPy with unsigned elements. It keeps the capsule, and so the memory, alive."""

    def __init__(self, capsule: object, tensor: _Tensor, *, is_read_only: bool) -> None:
        self.capsule, size = capsule, max(tensor.bits * tensor.lanes // 8, 1)
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data + tensor.byte_offset, is_read_only),
            "typestr": f"<u{size}" if size <= 8 else f"V{size}",
            "shape": tuple(tensor.shape[: tensor.ndim]),
            "strides": tuple(stride * size for stride in tensor.strides[: tensor.ndim]) if tensor.strides else None,
        }


def _capsule_of(value: SupportsDLPack) -> object:
    """A copy would lose the kernel's results. Libraries from before DLPack 1.0 take no options, and never copy."""
    try:
        return value.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        return value.__dlpack__()


def array_from_dlpack(value: SupportsDLPack, name: str) -> Array:
    try:
        capsule = _capsule_of(value) if value.__dlpack_device__()[0] in (_CPU, _PINNED) else None
    except (BufferError, RuntimeError, ValueError) as error:
        raise bad_argument(f"{name} does not share its memory: {error}") from None
    if capsule is None:
        raise bad_argument(f"{name} lies on a GPU", "Copy it to the CPU first, as tensor.cpu() does.")
    if "dltensor_versioned" in repr(capsule):
        versioned = _Versioned.from_address(_pointer_in(capsule, b"dltensor_versioned"))
        tensor, is_read_only = versioned.tensor, bool(versioned.flags & _READ_ONLY)
    else:
        tensor, is_read_only = _Tensor.from_address(_pointer_in(capsule, b"dltensor")), False
    if tensor.bits * tensor.lanes % 8:
        raise bad_argument(f"{name} has elements of {tensor.bits} bits", "View it as bytes first.")
    return np.asarray(_Exported(capsule, tensor, is_read_only=is_read_only))
