"""Pack, unpack and validate whole NumPy arrays, by the same plans as the classes."""

import array
import functools
import math
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import attrs

try:
    import numpy as np
    from numpy.typing import NDArray
except ImportError as error:
    raise ImportError("gpudesc.arrays needs NumPy: pip install numpy, or gpudesc's `numpy` extra") from error

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.columns import Marks, Words, illegal, pack_columns, unpack_columns
from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.defaults import Required
from gpudesc.bits.field import Field, ones
from gpudesc.bits.layout import BitLayout
from gpudesc.bits.plan import WORD_BITS, plan_of
from gpudesc.descriptors import to_class
from gpudesc.descriptors.base import Descriptor, format_of, normalised, to_unsigned, unpack_generally
from gpudesc.descriptors.instruction import mma_qualifiers, require_kind
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import DescriptorError, Finding, bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Target, to_target

__all__ = ["ElementError", "pack", "unpack", "validate"]

# The dtype of a result depends on the field, so callers get arrays that their type checker leaves alone.
Array = NDArray[Any]
# Stands for an element that cannot be a field's number or code. No field takes a negative one.
_MISFIT = -1
_LARGEST_NUMBER = np.iinfo(np.int64).max


class ElementError(DescriptorError):
    """The error for an array with illegal elements. `findings` explains the first, at `index`; `mask` marks all.

    >>> from gpudesc import TmemAddress, arrays
    >>> try:
    ...     arrays.pack(TmemAddress, lane=[0, 128, 256])
    ... except arrays.ElementError as error:
    ...     print(error.index, error.mask)
    (1,) [False  True  True]
    """

    def __init__(self, findings: list[Finding], index: tuple[int, ...] = (), mask: Array | None = None) -> None:
        super().__init__(findings)
        self.index, self.mask = index, mask


@runtime_checkable
class _ArrayLike(Protocol):
    """Anything that NumPy converts with a dtype of its own, such as a tensor."""

    def __array__(self) -> Array: ...


def _refusal(bad: Marks, scalar: Callable[[tuple[int, ...]], object]) -> DescriptorError:
    """The error for the first bad element, worded by calling `scalar` on its index."""
    index = tuple(int(i) for i in np.unravel_index(int(bad.argmax()), bad.shape))
    place = f"element {index[0] if len(index) == 1 else index}"
    if (total := int(bad.sum())) > 1:
        place += f" (the first of {total} illegal)"
    try:
        scalar(index)
    except DescriptorError as error:
        return ElementError([attrs.evolve(f, message=f"{place}: {f.message}") for f in error.findings], index, bad)
    raise AssertionError(f"{place} is legal for the class but not for arrays")


def _layout(cls: type[Descriptor], kind: Kind | str | None, target: Target | str | None) -> BitLayout:
    form = format_of(to_class(cls))
    if form.kinds and kind is None:
        raise bad_argument(f"{cls.__name__} needs a kind")
    if not form.kinds and kind is not None:
        raise bad_argument(f"{cls.__name__} has no kind")
    target = None if target is None else to_target(target)
    return form.layout(target, None if kind is None else require_kind(cls, to_kind(kind)))


def _as_array(value: object, name: str) -> Array:
    """A value as an array. A list gives one of Python objects, as NumPy would round large integers to floats."""
    has_dtype = isinstance(value, _ArrayLike | memoryview | array.array)
    try:
        elements = np.asarray(value) if has_dtype else np.array(value, dtype=object)
    except ValueError:
        raise bad_argument(f"{name} is ragged") from None
    if elements.dtype.kind in "fc":
        message = f"{name} is an array of {elements.dtype}, which cannot hold every integer"
        raise bad_argument(message, "Use an integer dtype.")
    return elements


def _holds_integers(elements: Array) -> bool:
    return elements.dtype.kind in "iu"


def _each(elements: Array, convert: Callable[[object], int], dtype: type) -> tuple[Array, Marks]:
    """The scalar conversion of each element, and which elements it refused."""
    values: Array = np.zeros(elements.size, dtype)
    bad = np.zeros(elements.size, bool)
    for index, item in enumerate(elements.ravel().tolist()):
        try:
            values[index] = convert(item)
        except DescriptorError:
            bad[index] = True
    return values.reshape(elements.shape), bad.reshape(elements.shape)


def _unsigned(elements: Array, width: int) -> tuple[Words, Marks]:
    """What `to_unsigned` gives for each element, and which elements it would refuse."""
    if not _holds_integers(elements):
        return _each(elements, functools.partial(to_unsigned, width=width), np.uint64)
    values = elements.astype(np.uint64, copy=False)
    if width == WORD_BITS:
        return values, np.zeros(elements.shape, bool)
    if elements.dtype.kind == "u":
        return values, values > np.uint64(ones(width))
    signed = values.view(np.int64)
    return values & np.uint64(ones(width)), (signed < -(1 << width - 1)) | (signed > ones(width))


def _checked(layout: BitLayout, elements: Array, given: Qualifiers) -> tuple[Words, Marks]:
    """The values as one row of words, and which are illegal."""
    values, unreadable = _unsigned(elements.reshape(-1), layout.width)
    words = values.reshape(1, values.size)
    return words, (unreadable | illegal(plan_of(layout), words, given)).reshape(elements.shape)


def validate(
    cls: type[Descriptor],
    values: object,
    *,
    kind: Kind | str | None = None,
    target: Target | str | None = None,
    cta_group: int | None = None,
    ws: bool | None = None,
) -> Array:
    """A bool array that says which packed values are legal.

    >>> from gpudesc import SmemDescriptor, arrays
    >>> arrays.validate(SmemDescriptor, [0x4000404000010040, 0x6000404000010040])
    array([ True, False])
    """
    layout = _layout(cls, kind, target)
    given = mma_qualifiers(cta_group=cta_group, ws=ws)
    elements = _as_array(values, "values")
    _, bad = _checked(layout, elements, given)
    if not _holds_integers(elements):
        # What is no integer at all is a mistake in the call, not an illegal descriptor.
        _, foreign = _each(elements, _require_packed, bool)
        if foreign.any():
            raise _refusal(foreign, lambda index: _require_packed(elements.item(index)))
    return ~bad


def _require_packed(item: object) -> bool:
    if not isinstance(item, bytes):
        to_integer(item, "a value")
    return True


def unpack(
    cls: type[Descriptor], values: object, *, kind: Kind | str | None = None, target: Target | str | None = None
) -> dict[str, Array]:
    """The fields of packed values, as an array each: int64 for numbers, bool for flags, and enum members as objects.

    >>> from gpudesc import TmemAddress, arrays
    >>> arrays.unpack(TmemAddress, [0x200040, 0x400080])
    {'column': array([ 64, 128]), 'lane': array([32, 64])}
    """
    layout = _layout(cls, kind, target)
    elements = _as_array(values, "values")
    words, bad = _checked(layout, elements, {})
    if bad.any():
        raise _refusal(bad, lambda index: unpack_generally(cls, elements[index], layout))
    return {name: column.reshape(elements.shape) for name, column in unpack_columns(plan_of(layout), words).items()}


def _integers(cls: type[Descriptor], field: Field, elements: Array) -> Array:
    """What `pack_columns` takes for a field: its numbers or flags, or the codes of its names."""
    convert: Callable[[object], int]
    if field.is_flag:
        if _holds_integers(elements) or elements.dtype == bool:
            return elements
        convert = functools.partial(to_flag, name=field.name)
    elif field.is_number:
        if _holds_integers(elements):
            return elements
        convert = functools.partial(_to_number, name=field.name)
    else:
        return _codes_of_names(field, elements, functools.partial(normalised, cls, field.name))
    numbers, bad = _each(elements, convert, np.int64)
    return np.where(bad, _MISFIT, numbers)


def _to_number(item: object, name: str) -> int:
    number = to_integer(item, name)
    return number if 0 <= number <= _LARGEST_NUMBER else _MISFIT


def _codes_of_names(field: Field, elements: Array, to_member: Callable[[object], object]) -> Array:
    codes = np.full(elements.shape, _MISFIT, np.int64)
    # Comparing whole arrays is far quicker than a call for each element. Objects compare by their addresses.
    members = (field.codes or {}).items()
    if elements.dtype.kind == "U":
        for code, member in members:
            np.putmask(codes, elements == str(member), code)
    elif elements.dtype == object:
        addresses = np.frombuffer(elements.tobytes(), np.uintp).reshape(elements.shape)
        for code, member in members:
            np.putmask(codes, addresses == id(member), code)

    def code_of(item: object) -> int:
        found = field.code_of(to_member(item))
        return _MISFIT if found is None else found

    rest = codes == _MISFIT
    converted, bad = _each(elements[rest], code_of, np.int64)
    codes[rest] = np.where(bad, _MISFIT, converted)
    return codes


def _common_shape(arrays: dict[str, Array]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*(elements.shape for elements in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {elements.shape}" for name, elements in arrays.items() if elements.ndim)
        raise bad_argument(f"the fields do not broadcast together: {shapes}") from None


def pack(
    cls: type[Descriptor], *, kind: Kind | str | None = None, target: Target | str | None = None, **fields: object
) -> Array:
    """Packed values, as uint64 or uint32. The fields are those of the class, and broadcast against each other.

    >>> from gpudesc import TmemAddress, arrays
    >>> arrays.pack(TmemAddress, lane=1, column=[0, 64])
    array([65536, 65600], dtype=uint32)
    """
    layout = _layout(cls, kind, target)
    plan = plan_of(layout)
    if unknown := [name for name in fields if name not in plan.slots]:
        raise bad_argument(f"{cls.__name__} has no field {quote(unknown[0])}", f"Use {one_of(plan.slots)}.")
    for name, slot in plan.slots.items():
        if name not in fields and isinstance(slot.default, Required):
            raise slot.default.error()
    arrays = {name: _as_array(value, name) for name, value in fields.items()}
    shape = _common_shape(arrays)
    columns = {}
    for name, elements in arrays.items():
        integers = _integers(cls, layout.fields[name], elements)
        columns[name] = (integers if integers.size == 1 else np.broadcast_to(integers, shape)).reshape(-1)
    words, bad = pack_columns(plan, columns, math.prod(shape))

    def construct(index: tuple[int, ...]) -> Descriptor:
        row = {name: np.broadcast_to(elements, shape).item(index) for name, elements in arrays.items()}
        row["target"] = layout.target
        if layout.kind:
            row["kind"] = layout.kind
        return cls(**row)

    if bad.any():
        raise _refusal(bad.reshape(shape), construct)
    return words.reshape(shape).astype(f"uint{layout.width}", copy=False)
