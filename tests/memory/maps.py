"""Random legal tensor maps, with the limits typed from cuda.h."""

from hypothesis import strategies as st

from gpudesc.memory import Im2colMap, TiledMap

EXAMPLE = TiledMap(
    type="bf16", dims=(4096, 1024), box=(64, 128), swizzle="128B", l2_promotion="128B", address=0x7F0000000000
)
EXAMPLE_WORDS = [0x7F0000000000, 0x20000246510, 0, 0, 0x3FF00000FFF, 0, 0x3F00000000000000, 0x7F, 0x4000, 0x400]
EXAMPLE_WORDS += [0] * 6
EXAMPLE_BYTES = b"".join(word.to_bytes(8, "little") for word in EXAMPLE_WORDS)

SHARED_BITS = {"u8": 8, "u16": 16, "u32": 32, "s32": 32, "u64": 64, "s64": 64}
FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f32.ftz": 32, "tf32": 32, "tf32.ftz": 32, "f64": 64}
PACKED_BITS = {"b4x16": 4, "b4x16_p64": 8, "b6x16_p32": 8}
SPANS = {"none": 256, "32B": 32, "64B": 64, "128B": 128}
ATOM_SPANS = {"128B_atom32B": 128, "128B_atom32B_flip8B": 128, "128B_atom64B": 128}


def _up_to(bits):
    """Numbers below 2^bits that often have their top bits set."""
    return st.integers(0, 2**bits - 1).flatmap(lambda number: st.sampled_from([number, 2**bits - 1 - number]))


def _entries(draw, strategy, length):
    return tuple(draw(strategy) for _ in range(length))


def _shared(draw, least_rank, hopper):
    """The arguments that both calls have, and a legal number of elements in a row."""
    bits = SHARED_BITS | FLOAT_BITS | ({} if hopper else PACKED_BITS)
    spans = SPANS | ({} if hopper else ATOM_SPANS)
    rank, data_type = draw(st.integers(least_rank, 5)), draw(st.sampled_from(list(bits)))
    is_padded = data_type.startswith(("b4x16_", "b6x16_"))
    swizzle = draw(st.sampled_from(["none", "128B", "128B_atom32B"] if is_padded else list(spans)))
    dims = _entries(draw, _up_to(32).map(lambda number: number + 1), rank)
    if data_type in PACKED_BITS:
        dims = (-(-dims[0] // 128) * 128, *dims[1:])
    chunks = draw(st.integers(1, spans[swizzle] // 16))
    row = 128 if is_padded else min(256, chunks * 128 // bits[data_type])
    return row, {
        "type": data_type,
        "dims": dims,
        "strides": _entries(draw, _up_to(35).map(lambda number: number * 32), rank - 1),
        "address": draw(_up_to(52)) * 32,
        "element_strides": _entries(draw, st.integers(1, 8), rank),
        "interleave": draw(st.sampled_from(["none", "16B", "32B"] if rank > 2 and not is_padded else ["none"])),
        "swizzle": swizzle,
        "l2_promotion": draw(st.sampled_from(["none", "64B", "128B", "256B"])),
        "oob_fill": draw(st.sampled_from(["none", "nan"] if data_type in FLOAT_BITS else ["none"])),
    }


@st.composite
def tiled_maps(draw, hopper=False):
    row, shared = _shared(draw, 1, hopper)
    return TiledMap(**shared, box=(row, *_entries(draw, st.integers(1, 256), len(shared["dims"]) - 1)))


@st.composite
def im2col_maps(draw):
    row, shared = _shared(draw, 3, False)
    pixel_dims = shared["dims"][1:-1]
    limit = {1: 2**15, 2: 128, 3: 16}[len(pixel_dims)]
    lower = _entries(draw, st.integers(-limit, limit - 1), len(pixel_dims))
    least_upper = [max(-limit, 1 + corner - size) for corner, size in zip(lower, pixel_dims, strict=True)]
    upper = [draw(st.integers(least, limit - 1)) for least in least_upper]
    pixels = draw(st.integers(1, 1024))
    return Im2colMap(**shared, lower_corner=lower, upper_corner=upper, channels_per_pixel=row, pixels_per_column=pixels)
