"""Pack, unpack and validate whole NumPy arrays, by the same declarations and rules as the classes."""

import functools
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import attrs

try:
    import numpy as np
    from numpy.typing import NDArray
except ImportError as error:
    raise ImportError("gpudesc.arrays needs NumPy: pip install numpy, or gpudesc's `numpy` extra") from error

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.constraint import CodeSet, Qualifiers
from gpudesc.bits.field import Field
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.descriptors import to_class
from gpudesc.descriptors.base import Descriptor, to_unsigned
from gpudesc.descriptors.instruction import mma_qualifiers
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import DescriptorError, Finding, Severity, bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Target, to_target

__all__ = ["ElementError", "pack", "unpack", "validate"]

Array = NDArray[Any]
# Work goes in pieces that fit the cache, which more than pays for the checks.
_PIECE = 1 << 14
_NO_CODE = 1 << 40


class ElementError(DescriptorError):
    """Some elements are illegal. `findings` explains the one at `index`, and `mask` marks them all."""

    def __init__(self, findings: list[Finding], index: tuple[int, ...] = (), mask: Array | None = None) -> None:
        super().__init__(findings)
        self.index, self.mask = index, mask


def _refusal(bad: Array, scalar: Callable[[tuple[int, ...]], object]) -> DescriptorError:
    """The scalar path's own findings for the first bad element."""
    index = tuple(int(i) for i in np.unravel_index(int(bad.argmax()), bad.shape))
    place = f"element {index[0] if len(index) == 1 else index}"
    place += f" (the first of {total} illegal)" if (total := int(bad.sum())) > 1 else ""
    try:
        scalar(index)
    except DescriptorError as error:
        return ElementError([attrs.evolve(f, message=f"{place}: {f.message}") for f in error.findings], index, bad)
    raise AssertionError(f"{place} is legal for the class but not for arrays")


def _layout(cls: Any, kind: Kind | str | None, target: Target | str | None) -> BitLayout:
    form = to_class(cls)._format
    if (kind is None) == bool(form.kinds):
        raise bad_argument(f"{cls.__name__} {'needs a' if form.kinds else 'has no'} kind")
    return form.layout(None if target is None else to_target(target), None if kind is None else cls._own(to_kind(kind)))


def _as_array(value: Any, name: str) -> Array:
    """Lists become arrays of Python objects, because NumPy would round a mix of large integers to floats."""
    try:
        native = hasattr(value, "__array__") or isinstance(value, memoryview) or hasattr(value, "typecode")
        array = np.asarray(value) if native else np.array(value, dtype=object)
    except ValueError:
        raise bad_argument(f"{name} is ragged") from None
    if array.dtype.kind in "fc":
        raise bad_argument(
            f"{name} is an array of {array.dtype}, which cannot hold every integer", "Use an integer dtype."
        )
    return array


def _each(array: Array, convert: Callable[[Any], int], dtype: type) -> tuple[Array, Array]:
    """The scalar conversion of each element, and which elements it refused."""
    values: Array = np.zeros(array.size, dtype)
    bad = np.zeros(array.size, bool)
    for index, item in enumerate(array.ravel().tolist()):
        try:
            values[index] = convert(item)
        except DescriptorError:
            bad[index] = True
    return values.reshape(array.shape), bad.reshape(array.shape)


def _codes_of(field: Field, piece: Array) -> Array:
    parts = (
        piece >> np.uint64(low - shift) & np.uint64((1 << length) - 1 << shift)
        if low >= shift
        else (piece & np.uint64((1 << length) - 1 << low)) << np.uint64(shift - low)
        for low, length, shift in field.runs
    )
    return functools.reduce(np.bitwise_or, parts).view(np.int64) if field.runs else np.zeros(piece.shape, np.int64)


@functools.lru_cache(maxsize=4096)
def _table(codes: CodeSet) -> Array:
    table = np.zeros(1 << codes.field.width, bool)
    table[list(codes.codes)] = True
    return table


def _holds(codes: CodeSet, piece: Array) -> Array:
    if len(codes.patterns) == 1:
        return piece & np.uint64(codes.mask) == np.uint64(*codes.patterns)  # type: ignore[no-any-return]
    return _table(codes).take(_codes_of(codes.field, piece))


def _illegal(layout: BitLayout, piece: Array, given: Qualifiers) -> Array | bool:
    # The bits that all elements share clear most constraints at once.
    every, some = int(np.bitwise_and.reduce(piece)), int(np.bitwise_or.reduce(piece))
    shared, modes = KnownBits(every, ~(every ^ some) & (1 << layout.width) - 1), layout.modes_under(given)
    failing: list[Any] = [False] * len(modes)
    for c in layout.constraints:
        concerned = [i for i, mode in enumerate(modes) if c.severity is Severity.ERROR and c.applies(mode)]
        if (
            concerned
            and not (c.allowed and c.allowed.is_certain(shared))
            and all(w.count_possible(shared) for w in c.where)
        ):
            tests = [_holds(where, piece) for where in c.where] + ([~_holds(c.allowed, piece)] if c.allowed else [])
            broken = functools.reduce(np.logical_and, tests) if tests else True
            for i in concerned:
                failing[i] = failing[i] | broken
    return functools.reduce(lambda a, b: a & b, failing)  # type: ignore[no-any-return]


def _pieces(size: int) -> Iterator[slice]:
    return (slice(start, start + _PIECE) for start in range(0, size, _PIECE))


def _checked(layout: BitLayout, array: Array, given: Qualifiers) -> tuple[Array, Array]:
    """The values as flat uint64, and which are illegal."""
    if array.dtype.kind not in "iu":
        values, bad = _each(array, functools.partial(to_unsigned, width=layout.width), np.uint64)
    elif layout.width == 64:
        values, bad = array.astype(np.uint64, copy=False), np.zeros(array.shape, bool)
    else:
        wide = array.astype(np.uint64 if array.dtype.kind == "u" else np.int64)
        values, bad = (
            wide.astype(np.uint32).astype(np.uint64),
            (wide > 0xFFFFFFFF) | (np.minimum(wide, 0).astype(np.int64) < -(1 << 31)),
        )
    values, bad = values.reshape(-1), np.array(bad).reshape(-1)
    for piece in _pieces(values.size):
        bad[piece] |= _illegal(layout, values[piece], given)
    return values, bad.reshape(array.shape)


def validate(
    cls: type[Descriptor],
    values: Any,
    *,
    kind: Kind | str | None = None,
    target: Target | str | None = None,
    cta_group: int | None = None,
    ws: bool | None = None,
) -> Array:
    """A bool array that says which packed values are legal."""
    layout, given = _layout(cls, kind, target), mma_qualifiers(cta_group=cta_group, ws=ws)
    array = _as_array(values, "values")
    bad = _checked(layout, array, given)[1]
    if array.dtype.kind not in "iu":
        # What is no integer at all is a mistake in the call, not an illegal descriptor.
        foreign = _each(array, lambda item: 0 if isinstance(item, bytes) else to_integer(item, "a value") & 0, bool)[1]
        if foreign.any():
            raise _refusal(foreign, lambda index: to_integer(array.item(index), "a value"))
    return ~bad


def unpack(
    cls: type[Descriptor], values: Any, *, kind: Kind | str | None = None, target: Target | str | None = None
) -> dict[str, Array]:
    """An array for each field: int64 for numbers, bool for flags, and enum members as objects."""
    layout, array = _layout(cls, kind, target), _as_array(values, "values")
    packed, bad = _checked(layout, array, {})
    if bad.any():
        raise _refusal(bad, lambda index: cls._unpack(array[index], layout.target, layout.kind))
    fields: dict[str, Array] = {}
    for name, field in layout.fields.items():
        dtype = bool if field.is_flag else np.int64 if field.is_number else object
        meanings = field.codes and np.array([field.codes.get(code, 0) for code in range(1 << field.width)], dtype)
        out = fields[name] = np.empty(packed.size, dtype)
        for piece in _pieces(packed.size):
            codes = _codes_of(field, packed[piece])
            if isinstance(meanings, np.ndarray):
                meanings.take(codes, out=out[piece], mode="clip")
            else:
                np.multiply(codes, field.unit, out=out[piece])
        if field.declared.doubled_by:
            out <<= fields[field.declared.doubled_by]
    return {name: out.reshape(array.shape) for name, out in fields.items()}


def _numbers(field: Field, array: Array, convert: Any) -> Array:
    """Integers for a field: its values, or for an enum its codes. One that can be neither becomes `_NO_CODE`."""
    if array.dtype.kind in ("iub" if field.is_flag else "iu" if field.is_number else ""):
        return array

    def number(item: Any) -> int:
        if field.is_flag or field.is_number:
            return max(-1, min(int((to_flag if field.is_flag else to_integer)(item, field.name)), _NO_CODE))
        code = field.code_of(convert(item))
        return _NO_CODE if code is None else code

    numbers = np.full(array.shape, _NO_CODE, np.int64)
    if not field.is_number and array.dtype.kind in "UO":
        # Comparing whole arrays is far quicker than a call for each element. Objects compare by their addresses.
        members = (field.codes or {}).items()
        keys = array if array.dtype.kind == "U" else np.frombuffer(array.tobytes(), np.uintp).reshape(array.shape)
        for code, member in members:
            np.putmask(numbers, keys == (str(member) if array.dtype.kind == "U" else id(member)), code)
    rest = numbers == _NO_CODE
    values, bad = _each(array[rest], number, np.int64)
    numbers[rest] = np.where(bad, _NO_CODE, values)
    return numbers


def _deposited(field: Field, numbers: Array, halve: Array | None) -> tuple[Array, Array | bool]:
    """A piece of one field moved to its bits, and the elements that do not fit."""
    codes = numbers.astype(np.uint64, copy=False) if numbers.dtype != np.int64 else numbers.view(np.uint64)
    if field.codes and field.is_number:
        scale = np.uint64(1) if halve is None else np.uint64(1) + (halve != 0).astype(np.uint64)
        codes = np.select(
            [codes == np.uint64(v) * scale for v in field.codes.values()], list(field.codes), _NO_CODE
        ).astype(np.uint64)
    stray = np.uint64(~field.largest & (1 << 64) - 1)
    bad = codes & stray != 0 if np.bitwise_or.reduce(codes) & stray else False
    scale_bits = field.unit.bit_length() - 1
    parts = []
    for low, length, shift in field.runs:
        part = codes if len(field.runs) == 1 else codes & np.uint64((1 << length) - 1 << shift + scale_bits)
        move = low - shift - scale_bits
        parts.append(part << np.uint64(move) if move >= 0 else part >> np.uint64(-move))
    return functools.reduce(np.bitwise_or, parts) if parts else np.zeros(codes.shape, np.uint64), bad


def _with_defaults(cls: Any, layout: BitLayout, given: Mapping[str, Any]) -> dict[str, Any]:
    """A field whose default follows another's value, as K does, is left out: its code is 0."""
    if unknown := [name for name in given if name not in layout.fields]:
        raise bad_argument(f"{cls.__name__} has no field {quote(unknown[0])}", f"Use {one_of(layout.fields)}.")
    values = dict(given)
    for name, field in layout.fields.items():
        default: Any = attrs.fields_dict(cls)[name].default
        if name not in values and not field.declared.doubled_by:
            if default is attrs.NOTHING:
                raise bad_argument(f"{cls.__name__} needs {name}")
            values[name] = (
                default.factory(SimpleNamespace(kind=layout.kind, target=layout.target))
                if hasattr(default, "factory")
                else default
            )
    return values


def pack(
    cls: type[Descriptor], *, kind: Kind | str | None = None, target: Target | str | None = None, **fields: Any
) -> Array:
    """The packed values, as uint64 or uint32. Fields are those of the class, and broadcast against each other."""
    layout, declared = _layout(cls, kind, target), attrs.fields_dict(cls)  # type: ignore[arg-type]
    arrays = {name: _as_array(value, name) for name, value in _with_defaults(cls, layout, fields).items()}
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise bad_argument(f"the fields do not broadcast together: {shapes}") from None
    numbers = {name: _numbers(layout.fields[name], array, declared[name].converter) for name, array in arrays.items()}
    flat = {name: n.reshape(1) if n.size == 1 else np.broadcast_to(n, shape).reshape(-1) for name, n in numbers.items()}
    packed, bad = np.empty(shape, np.uint64).reshape(-1), np.zeros(shape, bool).reshape(-1)

    def part(name: str, piece: slice) -> tuple[Array, Array | bool]:
        field = layout.fields[name]
        own, halve = (
            None if n is None else flat[n] if flat[n].size == 1 else flat[n][piece]
            for n in (name, field.declared.doubled_by)
        )
        return _deposited(field, own, halve)  # type: ignore[arg-type]

    varying = [name for name, array in flat.items() if array.size != 1 or layout.fields[name].declared.doubled_by]
    fixed = [part(name, slice(None)) for name in flat if name not in varying]
    base = functools.reduce(np.bitwise_or, (bits for bits, _ in fixed), np.array([layout.constant_bits], np.uint64))
    bad |= any(np.any(misfit) for _, misfit in fixed)
    for piece in _pieces(packed.size):
        packed[piece] = base
        for name in varying:
            bits, misfit = part(name, piece)
            packed[piece] |= bits
            if misfit is not False:
                bad[piece] |= misfit
        bad[piece] |= _illegal(layout, packed[piece], {})
    if bad.any():
        stored: dict[str, Any] = {"target": layout.target} | ({"kind": layout.kind} if layout.kind else {})
        given = {name: np.broadcast_to(arrays[name], shape) for name in fields}
        raise _refusal(bad.reshape(shape), lambda index: cls(**stored, **{n: a.item(index) for n, a in given.items()}))
    return packed.reshape(shape).astype(f"uint{layout.width}", copy=False)
