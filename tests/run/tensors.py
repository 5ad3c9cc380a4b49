"""Random tensors in the tensor cores' types, and their bytes as a GPU's memory holds them."""

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "ue4m3": ml_dtypes.float8_e4m3fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
    "s8": np.int8,
    "u8": np.uint8,
    "s32": np.int32,
}
_NARROW_BITS = {ml_dtypes.float6_e2m3fn: 6, ml_dtypes.float6_e3m2fn: 6, ml_dtypes.float4_e2m1fn: 4}
# What cudaMalloc aligns to.
_ALIGNMENT = 256


def bits_of(type):
    return _NARROW_BITS.get(DTYPES[type], 8 * np.dtype(DTYPES[type]).itemsize)


def random_tensor(rng, type, *shape):
    """Floats are small multiples of 1/256. So they are exact in tf32, and float64 sums their products exactly."""
    if type in ("s8", "u8"):
        values = rng.integers(0, 256, shape)
    elif type == "s32":
        values = rng.integers(-(10**6), 10**6, shape)
    elif type == "ue8m0":
        values = 2.0 ** rng.integers(-2, 3, shape)
    elif type == "ue4m3":
        values = rng.uniform(0.5, 2, shape)
    else:
        spread = 2 if bits_of(type) < 8 else 1
        values = np.round(rng.normal(scale=spread, size=shape) * 256) / 256
    return values.astype(DTYPES[type])


def codes_of(tensor):
    """The bits of each element, as an unsigned integer."""
    return tensor.view(f"u{tensor.itemsize}")


def packed(codes, bits):
    """The bytes of rows of narrow codes. The first element has the lowest bits."""
    each_bit = codes[..., None] >> np.arange(bits, dtype=np.uint8) & 1
    return np.packbits(each_bit.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


def on_device(tensor):
    """An aligned, row-major copy, in which elements of 4 or 6 bits are packed."""
    if bits := _NARROW_BITS.get(tensor.dtype.type):
        tensor = packed(codes_of(tensor), bits)
    room = np.zeros(tensor.nbytes + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    copy = room[start : start + tensor.nbytes].view(tensor.dtype).reshape(tensor.shape)
    copy[...] = tensor
    return copy


def blank(type, *shape):
    """An output in which an element that no thread writes stands out."""
    return on_device(np.full(shape, -1 if type == "s32" else np.nan).astype(DTYPES[type]))


def random_bytes(rng, *shape):
    return on_device(rng.integers(0, 256, shape, np.uint8))


def wide(tensor):
    return tensor.astype(np.float64)


def made_sparse(rng, stored, type, *, in_pairs=False):
    """Spreads the stored half of a sparse matrix at random. Gives a nibble of metadata for each group, and the matrix.

    A tf32 keeps 1 element of 2, and other types 2 of 4. With `in_pairs` they keep 2 pairs of 4.
    """
    rows, stored_k = stored.shape
    if type == "tf32":
        places = rng.integers(0, 2, (rows, stored_k, 1))
        nibbles, group = np.where(places[..., 0], 0b1110, 0b0100), 2
    else:
        groups = stored_k // (4 if in_pairs else 2)
        places = np.sort(rng.random((rows, groups, 4)).argsort()[..., :2])
        nibbles, group = places[..., 0] | places[..., 1] << 2, 4
    is_place = places[..., None] == np.arange(group)
    whole = np.einsum("rgsp,rgse->rgpe", is_place, wide(stored).reshape(*places.shape, -1))
    return nibbles.astype(np.uint8), whole.reshape(rows, -1)
