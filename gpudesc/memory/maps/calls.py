"""The driver's three encode calls, and how what a caller passes for one becomes `MapArguments`."""

import enum
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, SupportsIndex, TypeVar

from gpudesc.arguments import is_sequence, to_integer
from gpudesc.findings import DescriptorError, Finding, InputError, bad_argument
from gpudesc.memory.map_enums import (
    DATA_TYPES,
    FILLS,
    INTERLEAVES,
    PROMOTIONS,
    SWIZZLES,
    WIDE_MODES,
    DataType,
    DriverEnum,
    DriverNumber,
)
from gpudesc.memory.maps.arguments import Im2col, Im2colWide, MapArguments, Tiled, Window
from gpudesc.memory.maps.limits import RANKS, array_length
from gpudesc.memory.maps.rules import RANK, STRIDE
from gpudesc.phrases import count, quote

E = TypeVar("E", bound=enum.StrEnum)

# Longer arrays than any rank needs are still judged, but an iterator may never end.
_MOST_ENTRIES = 64
# Strides made for elements of this size are aligned, so an unknown type earns no findings about them.
_BITS_OF_UNKNOWN_TYPE = 128


def to_integers(value: Any, name: str) -> tuple[int, ...]:
    if type(value) is tuple:
        items = value[: _MOST_ENTRIES + 1]
    elif is_sequence(value):
        items = tuple(itertools.islice(value, _MOST_ENTRIES + 1))
    else:
        raise bad_argument(f"{name} must be a sequence of integers, not {quote(value)}")
    for item in items:
        # Plain integers are the rule, and cost no call.
        if type(item) is not int:
            items = tuple(to_integer(item, name) for item in items)
            break
    if len(items) > _MOST_ENTRIES:
        message = f"{name} has more than {_MOST_ENTRIES} entries; a tensor map has at most {RANKS[-1]} dimensions"
        raise bad_argument(message)
    return items


def _member(members: DriverEnum[E], value: object, faults: list[Finding]) -> E | None:
    """The enum's member, or None for a number that the driver lacks. That joins `faults`, and judging goes on."""
    try:
        return members(value)
    except InputError:
        raise
    except DescriptorError as error:
        faults += error.findings
        return None


def _corner(given: Mapping[str, object], name: str, rank: int) -> tuple[int, ...]:
    if given[name] is None:
        return (0,) * array_length(name, rank)
    return to_integers(given[name], name)


def _read_tiled(given: Mapping[str, object], rank: int, faults: list[Finding]) -> Tiled:
    return Tiled(to_integers(given["box"], "box"))


def _read_im2col(given: Mapping[str, object], rank: int, faults: list[Finding]) -> Im2col:
    return Im2col(
        lower_corner=_corner(given, "lower_corner", rank),
        upper_corner=_corner(given, "upper_corner", rank),
        channels_per_pixel=to_integer(given["channels_per_pixel"], "channels_per_pixel"),
        pixels_per_column=to_integer(given["pixels_per_column"], "pixels_per_column"),
    )


def _read_wide(given: Mapping[str, object], rank: int, faults: list[Finding]) -> Im2colWide:
    return Im2colWide(
        lower_corner=to_integer(given["lower_corner"], "lower_corner"),
        upper_corner=to_integer(given["upper_corner"], "upper_corner"),
        channels_per_pixel=to_integer(given["channels_per_pixel"], "channels_per_pixel"),
        pixels_per_column=to_integer(given["pixels_per_column"], "pixels_per_column"),
        mode=_member(WIDE_MODES, given["mode"], faults),
    )


class EncodeCall(NamedTuple):
    """One cuTensorMapEncode function: its arguments in `order` after the output pointer, and which are `arrays`."""

    order: tuple[str, ...]
    arrays: tuple[str, ...]
    read_window: Callable[[Mapping[str, object], int, list[Finding]], Window]


_TENSOR = ("type", "rank", "address", "dims", "strides")
_PIXELS = ("lower_corner", "upper_corner", "channels_per_pixel", "pixels_per_column")

ENCODE_TILED = EncodeCall(
    order=(*_TENSOR, "box", "element_strides", "interleave", "swizzle", "l2_promotion", "oob_fill"),
    arrays=("dims", "strides", "element_strides", "box"),
    read_window=_read_tiled,
)
ENCODE_IM2COL = EncodeCall(
    order=(*_TENSOR, *_PIXELS, "element_strides", "interleave", "swizzle", "l2_promotion", "oob_fill"),
    arrays=("dims", "strides", "element_strides", "lower_corner", "upper_corner"),
    read_window=_read_im2col,
)
ENCODE_IM2COL_WIDE = EncodeCall(
    order=(*_TENSOR, *_PIXELS, "element_strides", "interleave", "mode", "swizzle", "l2_promotion", "oob_fill"),
    arrays=("dims", "strides", "element_strides"),
    read_window=_read_wide,
)


def _contiguous_strides(dims: tuple[int, ...], data_type: DataType | None) -> tuple[int, ...]:
    bits = data_type.bits if data_type else _BITS_OF_UNKNOWN_TYPE
    strides = []
    for size in dims[:-1]:
        bits *= size
        strides.append(bits // 8)
    return tuple(strides)


def read_arguments(call: EncodeCall, given: Mapping[str, object]) -> MapArguments:
    """Convert a value for each of the constructor's parameters. Only what cannot be read at all raises."""
    faults: list[Finding] = []
    data_type = _member(DATA_TYPES, given["type"], faults)
    dims = to_integers(given["dims"], "dims")
    if given["strides"] is None:
        strides = _contiguous_strides(dims, data_type)
    else:
        strides = to_integers(given["strides"], "strides")
    address = None if given["address"] is None else to_integer(given["address"], "address")
    if given["element_strides"] is None:
        element_strides = (1,) * len(dims)
    else:
        element_strides = to_integers(given["element_strides"], "element_strides")
    return MapArguments(
        data_type,
        dims,
        strides,
        address,
        element_strides,
        _member(INTERLEAVES, given["interleave"], faults),
        _member(SWIZZLES, given["swizzle"], faults),
        _member(PROMOTIONS, given["l2_promotion"], faults),
        _member(FILLS, given["oob_fill"], faults),
        call.read_window(given, len(dims), faults),
        tuple(faults),
    )


def from_driver_order(call: EncodeCall, values: Iterable[object]) -> dict[str, Any]:
    """The constructor's arguments for the driver's, less the array entries past the rank."""
    listed = list(values) if is_sequence(values) else []
    if len(listed) != len(call.order):
        raise bad_argument(f"got {count(len(listed), 'argument')}, expected {', '.join(call.order)}")
    given = dict(zip(call.order, listed, strict=True))
    rank = to_integer(given.pop("rank"), "rank")
    if not isinstance(given["swizzle"], str) and isinstance(given["swizzle"], SupportsIndex):
        given["swizzle"] = DriverNumber(to_integer(given["swizzle"], "swizzle"))
    arrays = {}
    for name in call.arrays:
        entries = () if given[name] is None else to_integers(given[name], name)
        arrays[name] = entries[: array_length(name, rank)]
    if len(arrays["dims"]) != rank:
        raise DescriptorError([RANK.error(f"the rank is {quote(rank)}, but dims has {len(arrays['dims'])}")])
    return given | arrays


def from_numpy_order(
    call: EncodeCall, shape: object, data_type: object, strides: object, rest: Mapping[str, object]
) -> dict[str, Any]:
    """The constructor's arguments for arrays that are outermost first, with a stride for every dimension."""
    given = dict(rest)
    for name, value in rest.items():
        if name in call.arrays and value is not None:
            given[name] = to_integers(value, name)[::-1]
    dims = to_integers(shape, "shape")[::-1]
    if strides is not None:
        steps = to_integers(strides, "strides")[::-1]
        element_size = max(DATA_TYPES(data_type).bits // 8, 1)
        if len(steps) != len(dims):
            raise bad_argument(f"strides has {count(len(steps), 'entry', 'entries')}, but the shape has {len(dims)}")
        if dims and dims[0] != 1 and steps[0] != element_size:
            message = f"the last stride is {quote(steps[0])}, must be the element size {element_size}"
            hint = "Strides count bytes; PyTorch's count elements. For a transposed view, map the original."
            raise DescriptorError([STRIDE.error(message, hint)])
        given["strides"] = steps[1:]
    return given | {"dims": dims, "type": data_type}
