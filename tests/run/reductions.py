"""What the reducing copies compute, typed from the ISA, and operands that exercise it."""

import ml_dtypes
import numpy as np

from tests.run.tensors import on_device, random_bytes

DTYPES = {
    "u32": np.uint32,
    "s32": np.int32,
    "u64": np.uint64,
    "s64": np.int64,
    "b32": np.uint32,
    "b64": np.uint64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": np.vectorize(lambda old, limit: 0 if old >= limit else old + 1, otypes=[np.uint32]),
    "dec": np.vectorize(lambda old, limit: limit if old == 0 or old > limit else old - 1, otypes=[np.uint32]),
}


def operands(rng, reduction, type, *shape):
    """Those of inc and dec are small, so that they reach their limits."""
    dtype = np.dtype(DTYPES[type])
    if reduction in ("inc", "dec"):
        return on_device(rng.integers(0, 4, shape).astype(dtype))
    if "f" in type:
        return on_device(rng.normal(size=shape).astype(dtype))
    return random_bytes(rng, *shape[:-1], shape[-1] * dtype.itemsize).view(dtype)
