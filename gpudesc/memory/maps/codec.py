"""Encodes a map's arguments as its 128 bytes, as driver 580 does, and decodes any bytes again."""

import functools
import sys
from collections.abc import Callable, Mapping
from math import prod
from operator import floordiv
from typing import TypeVar, cast

from gpudesc.bits.defaults import Value
from gpudesc.bits.field import ones
from gpudesc.bits.known import KnownBits
from gpudesc.bits.python_steps import part_encoder
from gpudesc.descriptors.base import to_unsigned
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, Finding, bad_argument
from gpudesc.memory.map_enums import ENUM, PACKED, DataType, Interleave, L2Promotion, OobFill
from gpudesc.memory.maps.arguments import Im2col, MapArguments, Tiled, Window
from gpudesc.memory.maps.format import BYTES, CORNER_BITS, HALF_SIZE, IM2COL, PRODUCER_FIELDS, SIZE, SLOTS, TILED
from gpudesc.memory.maps.limits import RANKS, array_length
from gpudesc.memory.maps.rules import RANK
from gpudesc.phrases import count, quote

T = TypeVar("T")

# The memory that the large allocation class promises.
LARGE_ALLOCATION = 128 * 1024
DRIVER_VERSION = 0

TF32_BASES = {DataType.TF32: DataType.F32, DataType.TF32_FTZ: DataType.F32_FTZ}
_AS_TF32: Mapping[DataType | None, DataType] = {base: tf32 for tf32, base in TF32_BASES.items()}

# Each swizzle's span and atom, and the bytes after which it repeats.
_SWIZZLE_FIELDS = {
    Swizzle.NONE: ("none", "16B", 16),
    Swizzle.B32: ("32B", "16B", 256),
    Swizzle.B64: ("64B", "16B", 512),
    Swizzle.B128: ("128B", "16B", 1024),
    Swizzle.B128_ATOM32: ("128B", "32B", 1024),
    Swizzle.B128_ATOM32_FLIP8: ("128B", "32B_flip8B", 1024),
    Swizzle.B128_ATOM64: ("128B", "64B", 1024),
}
_BY_SPAN_AND_ATOM: Mapping[object, Swizzle] = {(span, atom): name for name, (span, atom, _) in _SWIZZLE_FIELDS.items()}

INTERLEAVE_BYTES: Mapping[Interleave | None, int] = {Interleave.B16: 16, Interleave.B32: 32}
_ELEMENT_BYTES = {member: 0 if member in PACKED else member.bits // 8 for member in DataType}
_WRAPS_AT = 2**64
_SCALARS = (
    *("address", "im2col", "rank", "type", "tf32", "interleave", "swizzle_span", "swizzle_atom", "oob_fill"),
    *("l2_promotion", "large_allocation", "driver_box_bytes", "swizzle_repeat"),
)
_IM2COL_FIELDS = ("channels_per_pixel", "pixels_per_column", "lower_corner", "upper_corner")


@functools.cache
def _encoder(rank: int, is_im2col: bool) -> Callable[..., int]:
    """An encoder that takes the scalars, and then each array's entries up to the rank."""
    names = list(_SCALARS)
    for array in ("dims", "strides", "element_strides"):
        names += SLOTS[array][: array_length(array, rank)]
    if is_im2col:
        return part_encoder(IM2COL, [*names, *_IM2COL_FIELDS])
    return part_encoder(TILED, [*names, *SLOTS["box"][:rank]])


def encode(m: MapArguments) -> bytes:
    """The bytes for legal arguments."""
    data_type, dims, strides, address, steps, interleave, swizzle, promotion, fill, window, _ = m
    assert data_type and swizzle
    # What the driver counts an element as.
    unit = INTERLEAVE_BYTES.get(interleave) or _ELEMENT_BYTES[data_type]
    span, atom, repeat = _SWIZZLE_FIELDS[swizzle]
    if isinstance(window, Tiled):
        is_im2col, own = False, window.box
        elements = prod(map(floordiv, own, steps))
    else:
        is_im2col, own = True, _im2col_values(window, len(dims))
        elements = window.channels_per_pixel * window.pixels_per_column
    # The driver ignores the strides here, and lets the product wrap.
    is_large = unit * prod(dims) % _WRAPS_AT >= LARGE_ALLOCATION
    base_type, is_tf32 = TF32_BASES.get(data_type, data_type), data_type in TF32_BASES
    # In the order of `_SCALARS`.
    scalars = (
        *(address or 0, is_im2col, len(dims), base_type, is_tf32, interleave, span, atom, fill),
        *(promotion, is_large, unit * elements, repeat),
    )
    return _encoder(len(dims), is_im2col)(*scalars, *dims, *strides, *steps, *own).to_bytes(SIZE, "little")


def _im2col_values(window: Window, rank: int) -> tuple[int, ...]:
    """The values of `_IM2COL_FIELDS`."""
    if not isinstance(window, Im2col):
        hint = "No compiler writes one, and no driver's output is published. pack() gives the driver's arguments."
        raise DescriptorError([BYTES.error("the bytes of a wide im2col map are unknown", hint)])
    sizes = {"channels_per_pixel": window.channels_per_pixel, "pixels_per_column": window.pixels_per_column}
    for name, size in sizes.items():
        if size == 0:
            raise DescriptorError([BYTES.error(f"{name} is 0, must be at least 1 to have a known encoding")])
    width = CORNER_BITS[rank]
    corners = [
        sum((offset & ones(width)) << index * width for index, offset in enumerate(corner))
        for corner in (window.lower_corner, window.upper_corner)
    ]
    return *sizes.values(), *corners


def to_map_bytes(data: object) -> bytes:
    """The contents of a `Bits` or of any buffer that has a map's size, or half of it."""
    # Whoever holds a Bits has imported bitstring already.
    if "bitstring" in sys.modules and isinstance(data, sys.modules["bitstring"].Bits):
        data = to_unsigned(data, 8 * SIZE).to_bytes(SIZE, "little")
    try:
        found = memoryview(cast(bytes, data)).tobytes()
    except (TypeError, ValueError):
        hint = "For hex digits, use bytes.fromhex." if isinstance(data, str) else None
        raise bad_argument(f"expected the bytes of a tensor map, not {quote(data)}", hint) from None
    if len(found) not in (SIZE, HALF_SIZE):
        raise bad_argument(f"got {count(len(found), 'byte')}, expected the {SIZE} of a tensor map or its first 64")
    return found


class Stored:
    """A view of any 128 or 64 bytes as a tensor map, legal or not. Bytes that `data` lacks count as zeros."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.value = int.from_bytes(data, "little")
        self.is_im2col = bool(TILED.layout().fields["im2col"].extract(self.value))
        self.layout = (IM2COL if self.is_im2col else TILED).layout()

    @functools.cached_property
    def fields(self) -> Mapping[str, Value | None]:
        """The value of each field, or None if its code is unassigned."""
        return self.layout.read(KnownBits.exactly(self.value, self.layout.width))

    def code(self, name: str) -> int:
        return self.layout.fields[name].extract(self.value)

    def number(self, name: str) -> int:
        return cast(int, self.fields[name])

    def with_code(self, name: str, code: int) -> "Stored":
        """The same bytes but for one field, which takes as many bits of the code as it has."""
        return Stored(self.layout.fields[name].replace(self.value, code).to_bytes(len(self.data), "little"))

    @property
    def rank(self) -> int:
        """The number of slots in use, which an illegal rank cannot raise."""
        return min(self.number("rank"), RANKS[-1])

    @functools.cached_property
    def arguments(self) -> MapArguments:
        faults: list[Finding] = []
        if self.number("rank") not in RANKS:
            faults.append(RANK.error(f"the rank is {self.number('rank')}, must be {RANKS[0]} to {RANKS[-1]}"))
        data_type = self._member("type", DataType, faults)
        return MapArguments(
            type=_AS_TF32.get(data_type, data_type) if self.fields["tf32"] else data_type,
            dims=self._array("dims"),
            strides=self._array("strides"),
            address=self.number("address"),
            element_strides=self._array("element_strides"),
            interleave=self._member("interleave", Interleave, faults),
            swizzle=self._swizzle(),
            l2_promotion=self._member("l2_promotion", L2Promotion, faults),
            oob_fill=self._member("oob_fill", OobFill, faults),
            window=self._window(),
            faults=tuple(faults),
        )

    def _member(self, name: str, members: type[T], faults: list[Finding]) -> T | None:
        value = self.fields[name]
        if isinstance(value, members):
            return value
        last = max(self.layout.fields[name].codes or ())
        faults.append(ENUM.error(f"{name} has code {self.code(name)} in the bytes, must be 0 to {last}"))
        return None

    def _array(self, name: str) -> tuple[int, ...]:
        return tuple(map(self.number, SLOTS[name][: array_length(name, self.rank)]))

    def _swizzle(self) -> Swizzle:
        span, atom = self.fields["swizzle_span"], self.fields["swizzle_atom"]
        if self.fields["swizzle_96b"] and span == "none":
            return Swizzle.B96
        # Only the 128B span has other atoms.
        return _BY_SPAN_AND_ATOM.get((span, atom)) or _BY_SPAN_AND_ATOM[span, "16B"]

    def _window(self) -> Window:
        if not self.is_im2col:
            return Tiled(self._array("box"))
        lower, upper = self._corner("lower_corner"), self._corner("upper_corner")
        return Im2col(lower, upper, self.number("channels_per_pixel"), self.number("pixels_per_column"))

    def _corner(self, name: str) -> tuple[int, ...]:
        offsets = []
        for index in range(array_length(name, self.rank)):
            width = CORNER_BITS[self.rank]
            code = self.code(name) >> index * width & ones(width)
            is_negative = code >> width - 1
            offsets.append(code - 2**width if is_negative else code)
        return tuple(offsets)

    def producer_fields(self) -> dict[str, Value | None]:
        """The fields that no argument sets and that depend on who encoded the map, as far as the bytes reach."""
        present = [name for name in PRODUCER_FIELDS if self.layout.fields[name].low < 8 * len(self.data)]
        return {name: self.fields[name] for name in present}

    def unexplained_bits(self) -> int:
        """The bits that are set, although neither the arguments nor the producer's fields account for them."""
        m, idle = self.arguments, []
        for name, slots in SLOTS.items():
            idle += [slot for slot in slots[array_length(name, self.rank) :] if slot in self.fields]
        if m.type not in TF32_BASES:
            idle.append("tf32")
        if self.fields["swizzle_span"] != "128B":
            idle.append("swizzle_atom")
        if m.swizzle is not Swizzle.B96:
            idle.append("swizzle_96b")
        return self.value & (self.layout.reserved.mask | sum(self.layout.fields[name].mask for name in idle))

    def completed(self) -> bytes:
        """All 128 bytes of a legal map. A missing half is the driver's if the version is, and else zeros."""
        is_from_driver = self.number("version") == DRIVER_VERSION and self.arguments.swizzle in _SWIZZLE_FIELDS
        if len(self.data) < SIZE and is_from_driver:
            return self.data + encode(self.arguments)[len(self.data) :]
        return self.data.ljust(SIZE, b"\0")
