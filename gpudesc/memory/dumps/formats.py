"""The table of the formats in which libraries print a tensor map's arguments."""

import re
from collections.abc import Mapping

import attrs

# Labels that give no argument of the driver's. A heading begins a dump, but a paste may have lost it.
HEADING = "heading"
UNUSED = "unused"

_FAILED = re.compile(r"(?P<error>(?<!\w)error: )?failed to initiali[sz]e the tma descriptor:?", re.I)
# TileLang checks the arguments itself, and then never calls the driver.
OWN_REFUSAL = re.compile(r"invalid tma (?:im2col )?descriptor arguments", re.I)
_TRITON_FAILED = re.compile(r"failed to create (?:im2col )?tensor map descriptor:", re.I)
_KITTENS_FAILED = re.compile(r"error in (?:tile |vector )?tma descriptor creation(?: \(\w{1,20}\))?:", re.I)


@attrs.frozen(kw_only=True, eq=False)
class Library:
    """One library's format. Lists are innermost first in all of them."""

    name: str
    # Each label in the order of printing, with the argument that it shows. Without a rank, `dims` gives it.
    labels: Mapping[str, str]
    # What may stand between a label and its value, the library's own first.
    separators: tuple[str, ...]
    # The words before the driver's result, which come before the dump unless `result_follows`.
    failures: tuple[re.Pattern[str], ...] = ()
    result_follows: bool = False
    # What a list begins with. It tells apart libraries that have the same labels.
    bracket: str = "["
    # Whether the strides begin with one for dimension 0, which is no argument of the driver's.
    prints_first_stride: bool = False
    # Whether the type is an element size, the strides are in elements and the swizzle is in bytes.
    prints_sizes: bool = False
    # Labels that only some versions print.
    optional: tuple[str, ...] = ()
    # Arguments that the library always passes, and does not print.
    constants: Mapping[str, str] = attrs.field(factory=dict)

    needed: tuple[str, ...] = attrs.field(init=False)

    @needed.default
    def _needed(self) -> tuple[str, ...]:
        arguments = (label for label, name in self.labels.items() if name not in (HEADING, UNUSED))
        return tuple(label for label in arguments if label not in self.optional)


_CUTE_TENSOR = {
    "TMA Desc Addr": HEADING,
    "format": "type",
    "dim": "rank",
    "gmem_address": "address",
    "globalDim": "dims",
}
_CUTE_STRIDES = {"globalStrides": "strides"}
_CUTE_BOX = {"boxDim": "box"}
_CUTE_MODES = {
    "elementStrides": "element_strides",
    "interleave": "interleave",
    "swizzle": "swizzle",
    "l2Promotion": "l2_promotion",
    "oobFill": "oob_fill",
}
_TILELANG_STRIDES = {"globalStridesRaw": UNUSED, "cudaGlobalStrides": "strides"}
_TILELANG_PIXELS = {
    "smem_box_pixel": "pixels_per_column",
    "smem_box_channel": "channels_per_pixel",
    "pixelBoxLowerCorner": "lower_corner",
    "pixelBoxUpperCorner": "upper_corner",
}
_TRITON_TENSOR = {"elemType": "type", "global_address": "address", "swizzle": "swizzle", "padding": "oob_fill"}
_DEEPGEMM_TENSOR = {
    "global memory": "dims",
    "shared memory": "box",
    "outer stride": "strides",
    "swizzle": "swizzle",
    "elem size": "type",
    "pointer": "address",
}

# Where a damaged dump fits several rows equally well, the first is taken.
LIBRARIES = (
    Library(
        name="CUTLASS",
        labels=_CUTE_TENSOR | _CUTE_STRIDES | _CUTE_BOX | _CUTE_MODES,
        separators=("", ":"),
        failures=(_FAILED,),
        result_follows=True,
        bracket="(",
        prints_first_stride=True,
    ),
    Library(
        name="trtllm-gen",
        labels={
            "tmaFormat": "type",
            "dim": "rank",
            "gmem": "address",
            "Shape": "dims",
            "Stride": "strides",
            "tileShapes": "box",
            "tileStrides": "element_strides",
            "swizzleType": "swizzle",
        },
        separators=(":", ""),
        failures=(_FAILED,),
        bracket="",
    ),
    # TileLang in 2025, with CUTLASS's labels.
    Library(
        name="TileLang",
        labels=_CUTE_TENSOR | _CUTE_STRIDES | _CUTE_BOX | _CUTE_MODES,
        separators=("", ":"),
        failures=(_FAILED,),
        prints_first_stride=True,
    ),
    Library(
        name="TileLang",
        labels=_CUTE_TENSOR | _CUTE_STRIDES | _TILELANG_PIXELS | _CUTE_MODES,
        separators=("", ":"),
        failures=(_FAILED,),
        prints_first_stride=True,
    ),
    # TileLang since.
    Library(
        name="TileLang",
        labels=_CUTE_TENSOR | _TILELANG_STRIDES | _CUTE_BOX | _CUTE_MODES,
        separators=("", ":"),
        failures=(_FAILED, OWN_REFUSAL),
    ),
    Library(
        name="TileLang",
        labels=_CUTE_TENSOR | _TILELANG_STRIDES | _TILELANG_PIXELS | _CUTE_MODES,
        separators=("", ":"),
        failures=(_FAILED, OWN_REFUSAL),
    ),
    Library(
        name="Triton",
        labels={
            **_TRITON_TENSOR,
            "shape": "dims",
            "strides": "strides",
            "blockSize": "box",
            "elementStrides": "element_strides",
        },
        separators=("=",),
        failures=(_TRITON_FAILED,),
        constants={"l2_promotion": "128B"},
    ),
    Library(
        name="Triton",
        labels={
            **_TRITON_TENSOR,
            "channelsPerPixel": "channels_per_pixel",
            "pixelsPerColumn": "pixels_per_column",
            "shape": "dims",
            "strides": "strides",
            "blockSize": UNUSED,
            "pixelBoxLower": "lower_corner",
            "pixelBoxUpper": "upper_corner",
            "elementStrides": "element_strides",
        },
        separators=("=",),
        failures=(_TRITON_FAILED,),
        constants={"l2_promotion": "128B"},
    ),
    Library(
        name="ThunderKittens",
        labels={
            "tma_format": "type",
            "tma_dim": "rank",
            "global_addr": "address",
            "global_addr memory type": UNUSED,
            "gmem_shape": "dims",
            "gmem_stride": "strides",
            "smem_shape": "box",
            "smem_stride": "element_strides",
            "tma_interleave": "interleave",
            "tma_swizzle": "swizzle",
            "tma_l2Promotion": "l2_promotion",
            "tma_oobFill": "oob_fill",
        },
        separators=(":",),
        failures=(_KITTENS_FAILED,),
    ),
    Library(
        name="DeepGEMM",
        labels={"Making TMA desc": HEADING, **_DEEPGEMM_TENSOR},
        separators=(":",),
        prints_sizes=True,
        optional=("pointer",),
        constants={"l2_promotion": "256B"},
    ),
    Library(
        name="DeepGEMM",
        labels={"Making 3D TMA desc": HEADING, **_DEEPGEMM_TENSOR},
        separators=(":",),
        prints_sizes=True,
        optional=("pointer",),
        constants={"l2_promotion": "256B"},
    ),
)

# Words that any log may hold, and so prove no dump by themselves.
COMMON_WORDS = {
    *("format", "dim", "interleave", "swizzle", "gmem", "shape", "stride", "strides", "padding", "blocksize"),
    *("global_address", "global_addr", "gmem_shape", "gmem_stride", "smem_shape", "smem_stride"),
    *_DEEPGEMM_TENSOR,
}
