"""Works out, from the origins of a tile's chunks, the layout in which it was written."""

import itertools
from typing import NamedTuple

import numpy as np

from gpudesc.enums import Swizzle
from gpudesc.geometry.storage import CHUNK
from gpudesc.run.checks.origins import Origins
from gpudesc.run.values import Array, Value
from gpudesc.swizzles import ATOMS, LINE

# Eight rows of one swizzle can pass for those of another, so more are tried first.
_ROWS_TRIED = (16, 8)
_WIDEST = 528
_SWIZZLES = (Swizzle.NONE, Swizzle.B32, Swizzle.B64, Swizzle.B128)


class RowLayout(NamedTuple):
    """Rows of `width` bytes from `start` on. Chunk c of row r lies at c XOR ((r + phase) >> shift & mask)."""

    start: int
    width: int
    mask: int = 0
    shift: int = 0
    phase: int = 0

    @classmethod
    def of(cls, swizzle: Swizzle, start: int) -> "RowLayout":
        """As the hardware has it, where the pattern follows the absolute address."""
        atom = ATOMS[swizzle]
        shift = (LINE // atom.width).bit_length() - 1 if atom.mask else 0
        start -= start % atom.width
        return cls(start, atom.width, atom.mask, shift, start // atom.width % (atom.mask + 1 << shift))

    def address(self, row: Value, chunk: Value) -> Value:
        return self.start + row * self.width + (chunk ^ (row + self.phase >> self.shift & self.mask)) * CHUNK

    @property
    def pattern(self) -> str:
        """Such as "XOR (row & 7)"."""
        if not self.mask:
            return "no XOR"
        row = f"(row + {self.phase})" if self.phase else "row"
        return f"XOR ({f'({row} >> {self.shift})' if self.shift else row} & {self.mask})"

    @property
    def swizzle(self) -> Swizzle | None:
        """The swizzle with this pattern and width, wherever it starts."""
        own = self[1:4]
        return next((each for each in _SWIZZLES if RowLayout.of(each, 0)[1:4] == own), None)


def written_layout(origins: Origins, start: int, width: int) -> RowLayout | None:
    """The simplest layout that makes the first rows at `start` a strided slice. Rows of `width` are tried first."""
    found = (_layout_of(origins, start, width, rows) for rows in _ROWS_TRIED)
    plain = RowLayout(start, CHUNK)
    core_matrix = _first_rows(origins, plain, 8)
    is_plain = _is_strided(core_matrix) and core_matrix[1, 0] - core_matrix[0, 0] > CHUNK
    return next(filter(None, found), plain if is_plain else None)


def _layout_of(origins: Origins, start: int, width: int, rows: int) -> RowLayout | None:
    for each in dict.fromkeys((width, *range(_WIDEST, CHUNK, -CHUNK))):
        is_power = each & each - 1 == 0
        masks = [mask for mask in (0, 1, 3, 7) if mask == 0 or (is_power and mask < each // CHUNK)]
        for first, mask in itertools.product(dict.fromkeys((start - start % each * is_power, start)), masks):
            for shift in range(3 if mask else 1):
                for phase in range(mask + 1 << shift):
                    layout = RowLayout(first, each, mask, shift, phase)
                    if each > CHUNK and _is_strided(_first_rows(origins, layout, rows)):
                        return layout
    return None


def _first_rows(origins: Origins, layout: RowLayout, rows: int) -> Array:
    chunks = layout.address(np.arange(rows)[:, None], np.arange(layout.width // CHUNK)) // CHUNK
    return origins.numbers.take(chunks * (CHUNK // origins.grain), mode="clip")


def _is_strided(rows: Array) -> bool:
    along, across = np.diff(rows, axis=1), np.diff(rows, axis=0)
    return bool(rows.all() and (along == along[:1, :1]).all() and (along > 0).all() and (across == across[0, 0]).all())
