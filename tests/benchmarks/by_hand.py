"""Each format as unchecked shifts, typed from the ISA. Arguments and results are in the order of the class's fields."""


def pack_smem(start, leading, stride, base, mode, segment, swizzle):
    return (
        (start >> 4 & 0x7FFF)
        | (leading >> 4 & 0x7FFF) << 16
        | (stride >> 4 & 0x3FFF) << 32
        | 1 << 46
        | (base & 7) << 49
        | (mode & 1) << 52
        | (segment & 1) << 53
        | (swizzle & 7) << 61
    )


def unpack_smem(v):
    return (
        (v & 0x7FFF) << 4,
        (v >> 16 & 0x7FFF) << 4,
        (v >> 32 & 0x3FFF) << 4,
        v >> 49 & 7,
        v >> 52 & 1,
        v >> 53 & 1,
        v >> 61 & 7,
    )


def pack_wgmma(start, leading, stride, base, swizzle):
    return (
        (start >> 4 & 0x3FFF)
        | (leading >> 4 & 0x3FFF) << 16
        | (stride >> 4 & 0x3FFF) << 32
        | (base & 7) << 49
        | (swizzle & 3) << 62
    )


def unpack_wgmma(v):
    return (v & 0x3FFF) << 4, (v >> 16 & 0x3FFF) << 4, (v >> 32 & 0x3FFF) << 4, v >> 49 & 7, v >> 62 & 3


def pack_idesc(sparse, a, b, negate_a, negate_b, transpose_a, transpose_b, n, d, m, k, saturate, selector, shift):
    return (
        (selector & 3)
        | (sparse & 1) << 2
        | (saturate & 1) << 3
        | (d & 3) << 4
        | (a & 7) << 7
        | (b & 7) << 10
        | (negate_a & 1) << 13
        | (negate_b & 1) << 14
        | (transpose_a & 1) << 15
        | (transpose_b & 1) << 16
        | (n >> 3 & 63) << 17
        | (m >> 4 & 31) << 24
        | (k & 1) << 29
        | (shift & 3) << 30
    )


def unpack_idesc(v):
    return (
        v >> 2 & 1,
        v >> 7 & 7,
        v >> 10 & 7,
        v >> 13 & 1,
        v >> 14 & 1,
        v >> 15 & 1,
        v >> 16 & 1,
        (v >> 17 & 63) << 3,
        v >> 4 & 3,
        (v >> 24 & 31) << 4,
        v >> 29 & 1,
        v >> 3 & 1,
        v & 3,
        v >> 30 & 3,
    )


def pack_scaled(
    sparse, a, b, negate_a, negate_b, transpose_a, transpose_b, n, d, m, k, scale, a_id, b_id, lanes, version
):
    return (
        (sparse & 1) << 2
        | (k & 2) << 2
        | (b_id & 3) << 4
        | (a & 7) << 7
        | (b & 7) << 10
        | (version & 1) << 12
        | (negate_a & 1) << 13
        | (negate_b & 1) << 14
        | (transpose_a & 1) << 15
        | (transpose_b & 1) << 16
        | (n >> 3 & 63) << 17
        | (scale & 3) << 23
        | (lanes & 1) << 26
        | (m >> 7 & 3) << 27
        | (a_id & 3) << 29
        | (k & 1) << 31
    )


def unpack_scaled(v):
    return (
        v >> 2 & 1,
        v >> 7 & 7,
        v >> 10 & 7,
        v >> 13 & 1,
        v >> 14 & 1,
        v >> 15 & 1,
        v >> 16 & 1,
        (v >> 17 & 63) << 3,
        0,
        (v >> 27 & 3) << 7,
        v >> 31 & 1 | v >> 2 & 2,
        v >> 23 & 3,
        v >> 29 & 3,
        v >> 4 & 3,
        v >> 26 & 1,
        v >> 12 & 1,
    )


def pack_mask(start0, start1, start2, start3, first0, first1, first2, first3, applied, skip, use, shift):
    return (
        (start0 & 255)
        | (start1 & 255) << 8
        | (start2 & 255) << 16
        | (start3 & 255) << 24
        | (first0 & 1) << 32
        | (first1 & 1) << 33
        | (first2 & 1) << 34
        | (first3 & 1) << 35
        | (applied & 1) << 39
        | (skip & 255) << 40
        | (use & 255) << 48
        | (shift & 63) << 56
    )


def unpack_mask(v):
    return (
        v & 255,
        v >> 8 & 255,
        v >> 16 & 255,
        v >> 24 & 255,
        v >> 32 & 1,
        v >> 33 & 1,
        v >> 34 & 1,
        v >> 35 & 1,
        v >> 39 & 1,
        v >> 40 & 255,
        v >> 48 & 255,
        v >> 56 & 63,
    )


def pack_tmem(column, lane):
    return (column & 0xFFFF) | (lane & 0xFFFF) << 16


def unpack_tmem(v):
    return v & 0xFFFF, v >> 16 & 0xFFFF


BY_HAND = {
    "SmemDescriptor": (pack_smem, unpack_smem),
    "WgmmaDescriptor": (pack_wgmma, unpack_wgmma),
    "InstructionDescriptor": (pack_idesc, unpack_idesc),
    "BlockScaledDescriptor": (pack_scaled, unpack_scaled),
    "ZeroColumnMask": (pack_mask, unpack_mask),
    "TmemAddress": (pack_tmem, unpack_tmem),
}


def pack_tiled_map(type, size, dims, strides, address, box, steps, interleave, span, atom, promotion, fill):
    """The 128 bytes as the driver writes them. Enums are their codes in the bytes, and `size` is an element's."""
    value = address | (len(dims) - 1) << 68 | type << 71 | interleave << 75 | span << 77 | fill << 79
    value |= promotion << 81 | atom << 83
    for i, stride in enumerate(strides):
        value |= (stride >> 4 & 0xFFFFFFFF) << 96 + 32 * i | (stride >> 36) << 224 + 4 * i
    tensor_bytes = box_bytes = size
    for i, dim in enumerate(dims):
        value |= (dim - 1) << 256 + 32 * i | (steps[i] - 1) << 416 + 3 * i | (box[i] - 1) << 440 + 8 * i
        tensor_bytes *= dim
        box_bytes *= box[i] // steps[i]
    value |= (tensor_bytes >= 131072) << 85 | box_bytes << 512 | (128 << span if span else 16) << 576
    return value.to_bytes(128, "little")
