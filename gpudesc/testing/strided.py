"""Describes a table of offsets as a CuTe layout, if it is one."""

import itertools
from collections.abc import Sequence

Table = Sequence[Sequence[int]]
# CuTe's Swizzle<B, M, S> XORs the B bits from bit M + S up into those from bit M up. The first is no swizzle.
_SWIZZLES = [(0, 0, 0), *((b, m, s) for b in range(1, 6) for m in range(8) for s in range(b, 10))]


def _modes(offsets: Sequence[int]) -> list[tuple[int, int]] | None:
    """The sizes and strides of the nested loops that give these offsets, the fastest first."""
    if len(offsets) == 1:
        return []
    stride = offsets[1] - offsets[0]
    size = next((i for i, offset in enumerate(offsets) if offset != offsets[0] + i * stride), len(offsets))
    starts = offsets[::size]
    if list(offsets) != [start + i * stride for start in starts for i in range(size)]:
        return None
    outer = _modes(starts)
    return None if outer is None else [(size, stride), *outer]


def _nested(numbers: Sequence[object]) -> str:
    return str(numbers[0]) if len(numbers) == 1 else f"({','.join(map(str, numbers))})"


def cute_layout(table: Table) -> str | None:
    """Such as "Sw<3,4,3> o (128,64):(128,2)", for a table that is indexed by the layout's two coordinates."""
    for bits, base, shift in _SWIZZLES:
        mask = (1 << bits) - 1 << base

        def plain(row: int, column: int, mask: int = mask, shift: int = shift) -> int:
            return table[row][column] ^ table[row][column] >> shift & mask

        down, across = [plain(row, 0) for row in range(len(table))], [plain(0, i) for i in range(len(table[0]))]
        first, axes = down[0], [_modes(down), _modes(across)]
        places = itertools.product(range(len(down)), range(len(across)))
        if None not in axes and all(plain(row, i) == down[row] + across[i] - first for row, i in places):
            shape, stride = (
                _nested([_nested([mode[i] for mode in axis or [(1, 0)]]) for axis in axes]) for i in (0, 1)
            )
            swizzle, offset = f"Sw<{bits},{base},{shift}> o " if bits else "", f"{first} o " if first else ""
            return f"{swizzle}{offset}{shape}:{stride}"
    return None
