"""Hypothesis strategies for everything that gpudesc models, and checks of users' encoders, indexes and kernels."""

try:
    import hypothesis  # noqa: F401
except ImportError as error:
    raise ImportError(
        "gpudesc.testing needs Hypothesis: pip install hypothesis, or gpudesc's `testing` extra"
    ) from error

from gpudesc.samples.choices import Illegal
from gpudesc.testing.conformance import check_encoder
from gpudesc.testing.indexes import check_index
from gpudesc.testing.kernels import check_kernel
from gpudesc.testing.strategies import (
    descriptors,
    illegal_descriptors,
    illegal_intrinsics,
    illegal_tensor_maps,
    illegal_tiles,
    intrinsics,
    tensor_maps,
    tiles,
)

__all__ = [
    "Illegal",
    "check_encoder",
    "check_index",
    "check_kernel",
    "descriptors",
    "illegal_descriptors",
    "illegal_intrinsics",
    "illegal_tensor_maps",
    "illegal_tiles",
    "intrinsics",
    "tensor_maps",
    "tiles",
]
