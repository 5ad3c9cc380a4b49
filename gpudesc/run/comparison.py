"""Arrays for a test of a kernel, and how its output differs from a reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpudesc.findings import bad_argument
from gpudesc.run.machine.memory import aligned_zeros
from gpudesc.run.values import TYPES, Array, float_limits

# An output may be off by a few roundings of its largest value. Its precision is never taken as finer than a tf32's,
# whose inputs an MMA truncates, nor as coarser than a bf16's: no kernel sums in a narrower type.
_ROUNDINGS, _FINEST, _COARSEST = 2, 2.0**-10, 2.0**-7


def filled(shape: Sequence[int], dtype: Any, data: str, seed: int) -> Array:
    """An array on 256 bytes. `dtype` is NumPy's, or PTX's name for it."""
    try:
        own = np.dtype(TYPES[dtype].dtype if isinstance(dtype, str) and dtype in TYPES else dtype)
    except TypeError:
        raise bad_argument(f"{dtype!r} is no dtype", 'Give one such as "f16", "bf16" or numpy.float32.') from None
    array, random = (
        aligned_zeros(int(np.prod(shape)) * own.itemsize).view(own).reshape(shape),
        np.random.default_rng(seed),
    )
    if data == "ones":
        array[...] = 1
    elif own == TYPES["ue8m0"].dtype:
        array[...] = 2.0 ** random.integers(-1, 2, shape)
    elif data == "small integers" or own.kind in "iub":
        array[...] = random.integers(-2 * (own.kind != "u"), 3, shape)
    else:
        array[...] = random.normal(size=shape)
    return array


def spoil(output: Array) -> None:
    """Set every bit, so that an element which the kernel skips shows."""
    output.view(np.uint8)[...] = 0xFF


def difference(name: str, found: Array, wanted: Array, tolerance: float | None) -> str | None:
    if np.shape(wanted) != found.shape:
        raise bad_argument(f"the reference gives {name} the shape {np.shape(wanted)}, but it has {found.shape}")
    precision = 0 if found.dtype.kind in "iub" else float(float_limits(found.dtype).eps)
    # The last rounding, to the output's type, depends on each element's own size.
    last_rounding = precision if tolerance is None else 0
    if tolerance is None:
        tolerance = _ROUNDINGS * min(max(precision, _FINEST), _COARSEST) if precision else 0
    found, wanted = found.astype(np.float64), np.asarray(wanted, np.float64)
    allowed = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    places = np.argwhere(~np.isclose(found, wanted, rtol=last_rounding, atol=allowed, equal_nan=True))
    if not len(places):
        return None
    box = ", ".join(f"{low}:{high + 1}" for low, high in zip(places.min(axis=0), places.max(axis=0), strict=True))
    first = tuple(places[0].tolist())
    unwritten = " It is a NaN where the kernel has not written it." if np.isnan(found[first]) else ""
    return (
        f"{name} differs in {len(places)} of {found.size} elements, all within {name}[{box}]."
        f" {name}{list(first)} is {found[first]:g}, and should be {wanted[first]:g}.{unwritten}"
    )
