"""The arguments of a tensor map that follow from an array, or from the tile that its boxes fill."""

import re
from typing import Any, NamedTuple

from gpudesc.arguments import dtype_name
from gpudesc.enums import ElementType, to_element_type
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.memory.dlpack import Exported, SupportsDLPack
from gpudesc.memory.map_enums import DATA_TYPES, DataType
from gpudesc.memory.maps.limits import ROW_UNIT
from gpudesc.memory.maps.rules import STRIDE
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import quote

_RAW_TYPES = ("uint8", "uint16", "uint32")


class ArrayView(NamedTuple):
    """Where an array lies, in NumPy's terms. `strides` count bytes, and `dtype` is a name such as "bfloat16"."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    dtype: str


def view_of(array: Any) -> ArrayView:
    """NumPy is asked directly, because it does not pass the types of ml_dtypes through DLPack."""
    if "__array_interface__" in dir(array) and "strides" in dir(array):
        address, _ = array.__array_interface__["data"]
        return ArrayView(address, array.shape, array.strides, array.itemsize, dtype_name(array.dtype))
    if not isinstance(array, SupportsDLPack):
        hint = "Give an array of NumPy, PyTorch or any library with DLPack, or else shape= and type=."
        raise bad_argument(f"{quote(array)} is no array", hint)
    # PyTorch exports no tensor that has a gradient.
    tensor = Exported(array.detach() if getattr(array, "requires_grad", False) else array, "the array")  # type: ignore[attr-defined]
    return ArrayView(tensor.address, tensor.shape, tensor.strides, tensor.itemsize, tensor.dtype)


def array_arguments(view: ArrayView, data_type: object) -> tuple[list[int], list[int], DataType]:
    """The map's shape, strides and type, in NumPy's order. Each row's bytes are read as `data_type`, if given."""
    if re.fullmatch(r"(?:float[46]_\w+fn|u?int[24])", view.dtype):
        raise bad_argument(
            f"the array has a byte for each {view.dtype}, but TMA needs them packed", "Pack it as uint8."
        )
    own_type = ElementType.E2M1 if view.dtype == "float4_e2m1fn_x2" else view.dtype
    chosen = DATA_TYPES(own_type if data_type is None else data_type)
    if not view.shape:
        raise bad_argument("the array has no dimensions")
    *outer, columns = view.shape
    if columns > 1 and view.strides[-1] != view.itemsize:
        message = f"the array's last dimension has a stride of {view.strides[-1]} bytes, but must be contiguous"
        raise DescriptorError([STRIDE.error(message, "For a transposed view, map the original. Copy any other.")])
    if any(stride < 0 and size > 1 for size, stride in zip(view.shape, view.strides, strict=True)):
        message = f"the array's strides are {view.strides} bytes, but each must be at least 0"
        raise DescriptorError([STRIDE.error(message, "TMA cannot read a reversed view. Copy it.")])
    elements, spare_bits = divmod(columns * view.itemsize * 8, chosen.bits)
    if spare_bits:
        raise bad_argument(f"a row of {columns * view.itemsize} bytes holds no whole number of {chosen} elements")
    # A library may give a dimension of size 1 any stride, but the driver still wants it aligned.
    strides = [
        abs(stride) + -abs(stride) % ROW_UNIT if size == 1 else stride
        for size, stride in zip(outer, view.strides, strict=False)
    ]
    return [*outer, elements], [*strides, max(chosen.bits // 8, 1)], chosen


def type_for_tile(tiling: Tiling, view: ArrayView | None) -> DataType:
    """The map's type. The array must hold the tile's type, or unsigned integers that stand for its bits."""
    element = tiling.type
    if element is ElementType.B1:
        raise bad_argument("no tensor map has elements of one bit", "Give the tile as u8, with an eighth of its K.")
    # A map of tf32 would round what it moves.
    wanted = ElementType.F32 if element is ElementType.TF32 else element
    if view and not (view.dtype in _RAW_TYPES and view.itemsize * 8 in (8, element.bits)):
        try:
            is_same = to_element_type(view.dtype) is wanted
        except DescriptorError:
            is_same = False
        if not is_same:
            message = f"the array holds {view.dtype}, but the tile holds {element}"
            raise bad_argument(message, "Convert the array. To take its bytes as they are, give type=.")
    return DataType.B4X16_P64 if element.bits == 4 and tiling.storage.padded else DATA_TYPES(wanted)
