"""Where the elements of a tile lie when TMA has written it: in columns of swizzle atoms, one after another."""

from typing import NamedTuple

from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.geometry.storage import SLICE_BYTES, Storage
from gpudesc.memory.map_limits import BOX_SIZES
from gpudesc.swizzles import ATOMS, Atom

# An MMA's M and N are multiples of this, and so is the height of a tile.
_CORE_ROWS = 8
_WIDEST_FIRST = (Swizzle.B128, Swizzle.B64, Swizzle.B32, Swizzle.NONE)


class Tiling(NamedTuple):
    """A tile of `shape` (MN, K), which need not be legal. A row runs along the `major` dimension."""

    shape: tuple[int, int]
    type: ElementType
    storage: Storage
    major: Major
    swizzle: Swizzle
    address: int

    @property
    def atom(self) -> Atom:
        return ATOMS[self.swizzle]

    @property
    def bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.storage.pitch // 8

    @property
    def slice_k(self) -> int:
        return self.storage.elements_in(SLICE_BYTES)

    @property
    def rows(self) -> int:
        mn, k = self.shape
        return mn if self.major is Major.K else k

    @property
    def column_bytes(self) -> int:
        """The size of one column of atoms."""
        return self.rows * self.atom.width

    @property
    def atom_columns(self) -> int:
        return self.bytes // self.column_bytes

    @property
    def multiples(self) -> tuple[int, int]:
        """What MN and K must be multiples of."""
        atom_elements = self.storage.elements_in(self.atom.width)
        if self.major is Major.K:
            return _CORE_ROWS, max(atom_elements, self.slice_k)
        return max(atom_elements, _CORE_ROWS), self.slice_k

    @property
    def box(self) -> tuple[int, int]:
        """One atom wide, and as high as a box can be that divides the tile."""
        heights = range(BOX_SIZES[-1], 0, -_CORE_ROWS)
        height = next(height for height in heights if self.rows % height == 0)
        return self.storage.elements_in(self.atom.width), height

    @property
    def swizzles(self) -> tuple[Swizzle, ...]:
        """Those that suit the type and major-ness, widest first."""
        if self.major is Major.MN and self.type.bits == 32:
            return (Swizzle.B128_ATOM32,)
        return _WIDEST_FIRST

    @property
    def widest_fit(self) -> Swizzle | None:
        """The widest of those swizzles whose atoms divide the shape."""
        mn, k = self.shape
        for swizzle in self.swizzles:
            mn_multiple, k_multiple = self._replace(swizzle=swizzle).multiples
            if mn % mn_multiple == 0 and k % k_multiple == 0:
                return swizzle
        return None

    @property
    def best_swizzle(self) -> Swizzle:
        """If none fits, the narrowest needs the least padding."""
        return self.widest_fit or self.swizzles[-1]

    def start_of(self, mn: int, k: int) -> int:
        """The address of an element before the swizzle, which is what descriptors and copies take."""
        row, element = (mn, k) if self.major is Major.K else (k, mn)
        column, byte = divmod(self.storage.byte_of(element), self.atom.width)
        return self.address + column * self.column_bytes + row * self.atom.width + byte
