"""A quick yes for the everyday tiled map. It never says no: whatever it passes over goes to `map_rules`."""

import enum
from collections.abc import Mapping, Sized
from typing import TypeVar, cast

import gpudesc.memory.maps.limits as limits
from gpudesc.findings import DescriptorError
from gpudesc.memory.map_enums import (
    DATA_TYPES,
    FILLS,
    FLOATING,
    INTERLEAVES,
    PACKED,
    PROMOTIONS,
    SWIZZLES,
    DataType,
    DriverEnum,
    Interleave,
    OobFill,
)

E = TypeVar("E", bound=enum.StrEnum)


def _by_value(driver: DriverEnum[E]) -> Mapping[object, E]:
    """A member equals its own text, so this finds both."""
    return {member: member for member in driver.members}


_TYPES = _by_value(DATA_TYPES)
_INTERLEAVES = _by_value(INTERLEAVES)
_SWIZZLES = _by_value(SWIZZLES)
_PROMOTIONS = _by_value(PROMOTIONS)
_FILLS = _by_value(FILLS)
_ELEMENT_BYTES = {member: member.bits // 8 for member in DataType if member not in PACKED}
_NOT_INTERLEAVED, _ZERO_FILL = Interleave.NONE, OobFill.NONE
_ALIGNMENT, _ = limits.global_alignment(None, None)
_STRIDES, _ADDRESSES = limits.STRIDES[::_ALIGNMENT], limits.ADDRESSES[::_ALIGNMENT]


def _within(given: object, length: int, allowed: range) -> tuple[int, ...]:
    if type(given) is not tuple and type(given) is not list:
        raise LookupError
    for entry in given:
        if type(entry) is not int or entry not in allowed:
            raise LookupError
    if len(given) != length:
        raise LookupError
    return tuple(given)


def _contiguous(sizes: tuple[int, ...], stride: int) -> list[int]:
    strides = []
    for size in sizes[:-1]:
        stride *= size
        strides.append(stride)
    return strides


def plain_fields(
    data_type: object,
    dims: object,
    strides: object,
    address: object,
    element_strides: object,
    interleave: object,
    swizzle: object,
    l2_promotion: object,
    oob_fill: object,
    box: object,
) -> tuple[object, ...] | None:
    """A `TiledMap`'s fields in order, if they are legal, of plain types, and neither packed nor interleaved."""
    try:
        member = _TYPES.get(data_type) or DATA_TYPES(data_type)
        layout = _INTERLEAVES.get(interleave) or INTERLEAVES(interleave)
        mode = _SWIZZLES.get(swizzle) or SWIZZLES(swizzle)
        promotion = _PROMOTIONS.get(l2_promotion) or PROMOTIONS(l2_promotion)
        fill = _FILLS.get(oob_fill) or FILLS(oob_fill)
        element_bytes, rank = _ELEMENT_BYTES[member], len(cast(Sized, dims))
        sizes, box_sizes = _within(dims, rank, limits.DIMS), _within(box, rank, limits.BOX_SIZES)
        pitches = _within(_contiguous(sizes, element_bytes) if strides is None else strides, rank - 1, _STRIDES)
        steps = (1,) * rank if element_strides is None else _within(element_strides, rank, limits.ELEMENT_STRIDES)
    except (LookupError, TypeError, DescriptorError):
        return None
    row_bytes = box_sizes[0] * element_bytes
    if (
        rank in limits.RANKS
        and layout is _NOT_INTERLEAVED
        and mode in _SWIZZLES
        and (address is None or (type(address) is int and address in _ADDRESSES))
        and row_bytes % limits.ROW_UNIT == 0
        and row_bytes <= limits.SWIZZLE_SPANS.get(mode, row_bytes)
        and (fill is _ZERO_FILL or member in FLOATING)
    ):
        return member, sizes, pitches, address, steps, _NOT_INTERLEAVED, mode, promotion, fill, box_sizes
    return None
