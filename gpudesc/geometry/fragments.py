"""Which thread and register holds which element, for the instructions that spread a matrix over a warp.

Each function is plain arithmetic, so it takes integers or NumPy arrays alike. Its results broadcast together.
"""

from typing import Any, TypeAlias

# An integer, or an array of them.
Index: TypeAlias = Any

WARP_SIZE = 32
WARPGROUP_SIZE = 4 * WARP_SIZE
# Four neighbouring threads, a quad, share a row. So a warp holds 8 rows at a time, and an MMA gives it two such sets.
_QUAD, _ROWS_AT_A_TIME, _ROWS_OF_A_WARP = 4, 8, 16


def _first_row(thread: Index) -> Index:
    return thread // WARP_SIZE * _ROWS_OF_A_WARP + thread % WARP_SIZE // _QUAD


def accumulator_element(thread: Index, index: Index) -> tuple[Index, Index]:
    """The row and column of element `index` of a thread's D, in wgmma and in mma.sync with M = 16."""
    return _first_row(thread) + index // 2 % 2 * _ROWS_AT_A_TIME, index // 4 * 8 + thread % _QUAD * 2 + index % 2


def a_element(thread: Index, index: Index, per_register: int) -> tuple[Index, Index]:
    """The row and the k of element `index` of a thread's A, in wgmma and in mma.sync with M = 16."""
    register = index // per_register
    k = (register // 2 * _QUAD + thread % _QUAD) * per_register + index % per_register
    return _first_row(thread) + register % 2 * _ROWS_AT_A_TIME, k


def b_element(lane: Index, index: Index, per_register: int) -> tuple[Index, Index]:
    """The n and the k of element `index` of a lane's B in mma.sync."""
    return lane // _QUAD, (index // per_register * _QUAD + lane % _QUAD) * per_register + index % per_register


def wgmma_metadata(row: Index, group: Index, element_bits: int, selector: int) -> tuple[Index, Index]:
    """The thread, and the nibble of its register, that has the indexes for one group of a sparse A's row."""
    quad = row // _ROWS_OF_A_WARP * WARP_SIZE + row % _ROWS_AT_A_TIME * _QUAD
    lower = row // _ROWS_AT_A_TIME % 2
    if element_bits == 8:
        return quad + group // 8 * 2 + lower, group % 8
    return quad + 2 * selector + group // 4, lower * 4 + group % 4


def tmem_metadata(lane: Index, group: Index, element_bits: int) -> tuple[Index, Index, Index]:
    """The lane, column and nibble with the indexes for one group of the row of A that belongs to `lane`."""
    if element_bits <= 8:
        return lane, group // 8, group % 8
    lower = lane // _ROWS_AT_A_TIME % 2
    return lane + (group // 4 - lower) * _ROWS_AT_A_TIME, 0, lower * 4 + group % 4


def tmem_cell(shape: str, thread: Index, register: Index) -> tuple[Index, Index]:
    """The lane and column, from the instruction's address, of a register of tcgen05.ld or tcgen05.st.

    In the shape 16x32bx2, the upper half of the warp adds the instruction's split to the column.
    """
    row, in_quad = thread // _QUAD, thread % _QUAD
    match shape:
        case "32x32b":
            return thread, register
        case "16x32bx2":
            return thread % 16, register
        case "16x64b":
            return row + thread % 2 * _ROWS_AT_A_TIME, 2 * register + in_quad // 2
        case "16x128b":
            return row + register % 2 * _ROWS_AT_A_TIME, register // 2 * _QUAD + in_quad
    return accumulator_element(thread, register)


def matrix_byte(shape: str, lane: Index, byte: Index, *, transposed: bool) -> tuple[Index, Index]:
    """Where a byte of a lane's registers lies for ldmatrix and stmatrix: in which row of 16 bytes, and where in it.

    Row r is the one whose address lane r gives. The shape m8n8 has 16-bit elements, and the other two have bytes.
    """
    quad, in_quad = lane // _QUAD, lane % _QUAD
    register, within = byte // 4, byte % 4
    match shape, transposed:
        case "m8n8", False:
            return register * 8 + quad, in_quad * 4 + within
        case "m8n8", True:
            return register * 8 + in_quad * 2 + within // 2, quad * 2 + within % 2
        case "m16n16", _:
            return register // 2 * 16 + in_quad * 4 + within, quad + register % 2 * _ROWS_AT_A_TIME
    return register * 8 + in_quad * 2 + within % 2, quad + within // 2 * _ROWS_AT_A_TIME
