"""The arguments of one cuTensorMapEncode call, in their stored types but not yet judged."""

from typing import Any, NamedTuple, TypeAlias

from gpudesc.enums import Swizzle
from gpudesc.findings import Finding
from gpudesc.memory.map_enums import DataType, Interleave, L2Promotion, OobFill, WideMode


class Tiled(NamedTuple):
    """The window of a tiled map: the box's size in each dimension."""

    box: tuple[int, ...]


class Im2col(NamedTuple):
    """The window of an im2col map. Each corner has an entry for W, and then for H and D if the tensor has them."""

    lower_corner: tuple[int, ...]
    upper_corner: tuple[int, ...]
    channels_per_pixel: int
    pixels_per_column: int


class Im2colWide(NamedTuple):
    """The window of a wide im2col map, whose corners are those of W alone."""

    lower_corner: int
    upper_corner: int
    channels_per_pixel: int
    pixels_per_column: int
    mode: WideMode | None


# The part of the tensor that one copy moves. It is all that the three calls differ in.
Window: TypeAlias = Tiled | Im2col | Im2colWide


class MapArguments(NamedTuple):
    """A map's arguments, legal or not. An enum is None if the driver lacks its number, and `faults` says so."""

    type: DataType | None
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    address: int | None
    element_strides: tuple[int, ...]
    interleave: Interleave | None
    swizzle: Swizzle | None
    l2_promotion: L2Promotion | None
    oob_fill: OobFill | None
    window: Window
    faults: tuple[Finding, ...] = ()

    def by_name(self) -> dict[str, Any]:
        """The arguments as the constructors take them and `MapReport.fields` holds them."""
        return {
            "type": self.type,
            "dims": self.dims,
            "strides": self.strides,
            "address": self.address,
            "element_strides": self.element_strides,
            "interleave": self.interleave,
            "swizzle": self.swizzle,
            "l2_promotion": self.l2_promotion,
            "oob_fill": self.oob_fill,
            **self.window._asdict(),
        }


def inner_size(window: Window) -> tuple[str, int]:
    """The name and value of the argument that counts the elements in a row of shared memory."""
    if isinstance(window, Tiled):
        return "box[0]", window.box[0]
    return "channels_per_pixel", window.channels_per_pixel


def corners(window: Im2col | Im2colWide) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The lower and the upper corner, each from W on."""
    if isinstance(window, Im2colWide):
        return (window.lower_corner,), (window.upper_corner,)
    return window.lower_corner, window.upper_corner
