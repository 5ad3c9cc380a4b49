"""Where the elements of a tile lie when TMA has written it: in columns of swizzle atoms, one after another."""

from typing import NamedTuple

from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.geometry.footprint import LBO, AtomSteps
from gpudesc.geometry.fragments import Index
from gpudesc.geometry.storage import CHUNK, SLICE_BYTES, Storage
from gpudesc.memory.maps.limits import BOX_SIZES
from gpudesc.swizzles import ATOMS, Atom

# An MMA's M and N are multiples of this, and so is the height of a tile.
_CORE_ROWS = 8
_WIDEST_FIRST = (Swizzle.B128, Swizzle.B64, Swizzle.B32, Swizzle.NONE)


class Position(NamedTuple):
    """An element of a tile."""

    mn: int
    k: int

    def __str__(self) -> str:
        return f"mn={self.mn}, k={self.k}"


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
    def span(self) -> range:
        return range(self.address, self.address + self.bytes)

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
    def steps(self) -> AtomSteps:
        return AtomSteps.of(self.major, self.swizzle)

    @property
    def offsets(self) -> dict[str, int]:
        """The LBO and the SBO of the tile's descriptors."""
        offsets = {self.steps.along: self.column_bytes, self.steps.across: self.atom.size}
        if self.major is Major.K and self.swizzle is not Swizzle.NONE:
            # A slice stays within one atom's width, so the LBO is unused; the ISA has its field hold 1.
            offsets[LBO] = CHUNK
        return offsets

    def offsets_in_use(self, mn: int) -> dict[str, int]:
        """The offsets by which a slice steps to another atom, if it runs from `mn` to the tile's end."""
        mn_size = self.shape[0] - mn
        rows, columns = (mn_size, self.slice_k) if self.major is Major.K else (self.slice_k, mn_size)
        is_used = {
            self.steps.along: columns > self.storage.elements_in(self.atom.width),
            self.steps.across: rows > self.atom.rows,
        }
        return {field: offset for field, offset in sorted(self.offsets.items()) if is_used[field]}

    @property
    def multiples(self) -> tuple[int, int]:
        """What MN and K must be multiples of."""
        atom_elements = self.storage.elements_in(self.atom.width)
        if self.major is Major.K:
            return _CORE_ROWS, max(atom_elements, self.slice_k)
        return max(atom_elements, _CORE_ROWS), self.slice_k

    @property
    def box(self) -> tuple[int, int]:
        """The TMA box: one atom wide, and of the greatest legal height that divides the tile."""
        heights = range(BOX_SIZES[-1], 0, -_CORE_ROWS)
        height = next(height for height in heights if self.rows % height == 0)
        return self.storage.elements_in(self.atom.width), height

    @property
    def swizzles(self) -> tuple[Swizzle, ...]:
        """The swizzles that suit the type and major-ness, widest first."""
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
        """The widest swizzle that fits, or else the narrowest, which needs the least padding."""
        return self.widest_fit or self.swizzles[-1]

    def start_of(self, mn: int, k: int) -> int:
        """The address of an element before the swizzle, which is what descriptors and copies take."""
        row, element = (mn, k) if self.major is Major.K else (k, mn)
        byte, width = self.storage.byte_of(element), self.atom.width
        return self.address + byte // width * self.column_bytes + row * width + byte % width

    def address_of(self, mn: Index, k: Index) -> Index:
        """Where an element lies after the swizzle. This is plain arithmetic, so it takes arrays and formulas too."""
        return self.atom.swizzle(self.start_of(mn, k))

    def element_at(self, start: int) -> Position:
        """The inverse of `start_of`, for a multiple of 16 inside the tile."""
        column, in_column = divmod(start - self.address, self.column_bytes)
        row, byte = divmod(in_column, self.atom.width)
        element = self.storage.elements_in(column * self.atom.width + byte)
        return Position(row, element) if self.major is Major.K else Position(element, row)

    def slice_at(self, start: int) -> Position | None:
        """The first element of the slice that has this start address, if one has."""
        if start not in self.span:
            return None
        position = self.element_at(start)
        mn_multiple, _ = self.multiples
        return None if position.mn % mn_multiple or position.k % self.slice_k else position

    def period_start(self, address: int) -> int:
        """The last address, up to this one, at which such a tile can begin."""
        return address - address % self.atom.size
