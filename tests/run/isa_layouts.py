"""Where elements lie, typed from the PTX ISA's formulas, tables and figures. Nothing here comes from gpudesc.

The functions take NumPy arrays of indexes.
"""

import numpy as np

CHUNK, LINE = 16, 128

# 5.5.7: the chunk that each slot of a line holds. The lines repeat.
_SWIZZLE_TABLES = {
    "none": "01234567",
    "32B": "01234567 10325476",
    "64B": "01234567 10325476 23016745 32107654",
    "128B": "01234567 10325476 23016745 32107654 45670123 54761032 67452301 76543210",
    "128B_atom32B": "01234567 23016745 45670123 67452301",
    "128B_atom32B_flip8B": "01234567 23016745 45670123 67452301",
    "128B_atom64B": "01234567 45670123",
}
SWIZZLES = tuple(_SWIZZLE_TABLES)


def row_bytes(swizzle):
    """The width of a swizzle's atom."""
    return CHUNK if swizzle == "none" else int(swizzle.partition("B")[0])


def swizzled(address, swizzle):
    """Where the byte lies that would have this address with no swizzle. Address 0 begins the pattern."""
    slots = np.argsort([[int(chunk) for chunk in line] for line in _SWIZZLE_TABLES[swizzle].split()])
    line, chunk, byte = address // LINE, address % LINE // CHUNK, address % CHUNK
    if swizzle.endswith("flip8B"):
        byte = np.where(line % 2, (byte + 8) % CHUNK, byte)
    return line * LINE + slots[line % len(slots), chunk] * CHUNK + byte


def canonical_offset(major, swizzle, row, chunk, lbo, sbo):
    """9.7.18.3.3: from a descriptor's start to a chunk of a row, before the swizzle.

    A row is one m or n of a K-major operand, and one k of an MN-major one.
    """
    width = row_bytes(swizzle) // CHUNK
    if major == "k":
        return row % 8 * width * CHUNK + row // 8 * sbo + chunk * (lbo if swizzle == "none" else CHUNK)
    if swizzle == "none":
        return chunk * sbo + row % 8 * CHUNK + row // 8 * lbo
    rows = 4 if swizzle == "128B_atom32B" else 8
    return chunk % width * CHUNK + chunk // width * lbo + row % rows * width * CHUNK + row // rows * sbo


def accumulator_place(thread, index):
    """9.7.17.5.1.1: the row and column of element `index` of a thread's D, in wgmma and in mma.sync."""
    warp, group, in_group = thread // 32, thread % 32 >> 2, thread % 4
    return 16 * warp + group + np.where(index % 4 < 2, 0, 8), 8 * (index // 4) + 2 * in_group + index % 2


def a_register_place(thread, register):
    """9.7.17.5.1.1: the row of A, and the first of the row's four bytes, that one of a thread's registers holds."""
    warp, group, in_group = thread // 32, thread % 32 >> 2, thread % 4
    return 16 * warp + group + np.array([0, 8, 0, 8])[register], 4 * in_group + np.array([0, 0, 16, 16])[register]


def wgmma_metadata_place(thread, nibble, element_bits):
    """9.7.17.6.2: the row and the group that a nibble of a thread's metadata is for, if the selector picks it."""
    first_row = 16 * (thread // 32) + (thread % 32 >> 2)
    if element_bits == 8:
        return first_row + np.array([0, 8, 0, 8])[thread % 4], np.array([0, 0, 8, 8])[thread % 4] + nibble
    return first_row + np.where(nibble < 4, 0, 8), np.array([0, 4, 0, 4])[thread % 4] + nibble % 4


def data_path(layout):
    """9.7.18.10.5: for each part of N, the lane of each of a CTA's rows. The parts have the same columns."""
    lanes = np.arange(128)
    halves = lanes[lanes % 32 < 16]
    return {"A": [lanes], "D": [lanes], "C": [halves], "F": [halves]}.get(layout) or np.split(
        lanes, {"B": 2, "E": 2, "G": 4}[layout]
    )


def tmem_metadata_place(lane, group, element_bits):
    """9.7.18.10.8.4: the lane, and the nibble from the first column on, for a group of the row that `lane` holds."""
    if element_bits <= 8:
        return lane + 0 * group, group + 0 * lane
    # Each 16 lanes serve their 16 rows: the first 8 lanes the first half of K, and the low half of a cell 8 rows.
    return lane // 16 * 16 + lane % 8 + np.where(group < 4, 0, 8), np.where(lane % 16 < 8, 0, 4) + group % 4


def tmem_access_place(shape, thread, register):
    """9.7.18.2.3.1: the lane and column of a register of tcgen05.ld and tcgen05.st, leaving out the split."""
    match shape:
        case "32x32b":
            place = thread, register
        case "16x32bx2":
            place = thread % 16, register
        case "16x64b":
            place = thread // 4 + np.array([0, 8, 0, 8])[thread % 4], 2 * register + np.array([0, 0, 1, 1])[thread % 4]
        case "16x128b":
            place = thread // 4 + 8 * (register % 2), 4 * (register // 2) + thread % 4
        case "16x256b":
            place = thread // 4 + 8 * (register // 2 % 2), 8 * (register // 4) + 2 * (thread % 4) + register % 2
    return np.broadcast_arrays(*place)


def zeroed_columns(n, m, *, start_counts, first_spans, skip_span, use_span):
    """9.7.18.4.3, by its examples: whether a zero-column mask zeroes each column of B."""
    zeroed, used, parts = [True] * (skip_span + 1), [False] * (use_span + 1), 128 // m
    masks = []
    for start, begins_zeroed in list(zip(start_counts, first_spans, strict=True))[:parts]:
        pattern = (zeroed + used if begins_zeroed else used + zeroed) * (n + start)
        masks += pattern[start : start + n // parts]
    return np.array(masks)
