"""NumPy arrays and PyTorch tensors as the memory of a launch. PyTorch is used only if the program has imported it."""

import ctypes
import gc
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpudesc.findings import bad_argument
from gpudesc.run.values import Array

# No process has its heap outside this range, so other integers are not taken for pointers.
_LOWEST_ADDRESS, _HIGHEST_ADDRESS = 1 << 22, 1 << 48


class NumpyTensor(np.ndarray[Any, Any]):
    """A view of a NumPy array, with the methods of a PyTorch tensor that Triton calls."""

    def data_ptr(self) -> int:
        return int(self.ctypes.data)

    def stride(self) -> tuple[int, ...]:
        return tuple(stride // self.itemsize for stride in self.strides)

    def clone(self) -> "NumpyTensor":
        return self.copy()

    def copy_(self, other: Array) -> None:
        self[...] = other

    def zero_(self) -> None:
        self[...] = 0


def as_tensor(value: Any) -> Any:
    """An argument as Triton takes it: each NumPy array in it, also inside tuples, becomes a `NumpyTensor`."""
    if isinstance(value, np.ndarray):
        return value.view(NumpyTensor)
    if isinstance(value, tuple):
        items = [as_tensor(item) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return tuple.__new__(type(value), items)
    return value


def _tensor_types() -> tuple[type, ...]:
    torch = sys.modules.get("torch")
    return (np.ndarray, torch.Tensor) if torch else (np.ndarray,)


def is_tensor(value: object) -> bool:
    # isinstance would ask for `__class__`, which wakes lazy modules and proxies.
    return issubclass(type(value), _tensor_types())


def allocation_of(tensor: Any, name: str) -> Array:
    """All the memory that a tensor is a view of. As on a GPU, a kernel may reach any of it from the view's pointer."""
    if isinstance(tensor, np.ndarray):
        whole, owner = tensor, tensor.base
        while owner is not None:
            if isinstance(owner, np.ndarray):
                whole = owner
            owner = getattr(owner, "base", None)
        if not tensor.flags.writeable:
            whole = whole.view()
            whole.flags.writeable = False
        return tensor if tensor.flags.forc and tensor.nbytes == whole.nbytes else whole
    if not tensor.is_cpu:
        hint = "Create it on triton.runtime.driver.active.get_active_torch_device(), which is the CPU."
        raise bad_argument(f"{name} lies on the device {tensor.device}", hint)
    storage = tensor.untyped_storage()
    data = np.ctypeslib.as_array((ctypes.c_ubyte * storage.nbytes()).from_address(storage.data_ptr()))
    # With the tensor's shape, findings can name its elements.
    if tensor.is_contiguous() and tensor.nbytes == data.nbytes:
        return data.view(f"V{tensor.element_size()}").reshape(tensor.shape)
    return data


def allocations_at(addresses: Array) -> Iterator[Array]:
    """The memory of the program's live tensors that these integers point into, as a grouped GEMM's tables do."""
    addresses = addresses[(addresses >= _LOWEST_ADDRESS) & (addresses < _HIGHEST_ADDRESS)]
    if not addresses.size:
        return
    # The garbage collector does not list NumPy arrays, but it lists most of what holds them.
    holders = [*gc.get_objects(), *(list(frame.f_locals.values()) for frame, _ in traceback.walk_stack(None))]
    types = _tensor_types()
    tensors = {id(each): each for each in gc.get_referents(*holders) if issubclass(type(each), types)}
    for tensor in tensors.values():
        try:
            allocation = allocation_of(tensor, "")
        except (ValueError, RuntimeError):  # It lies on another device, or it has no storage.
            continue
        start, end = np.lib.array_utils.byte_bounds(allocation)
        if ((addresses >= start) & (addresses < end)).any():
            yield allocation
