"""`Footprint`: the shared-memory address of each byte that an MMA reads through one descriptor."""

from collections.abc import Iterator
from typing import NamedTuple

import attrs

from gpudesc.enums import Major, Swizzle
from gpudesc.geometry.storage import CHUNK
from gpudesc.swizzles import ATOMS, Atom

LBO, SBO = "leading_byte_offset", "stride_byte_offset"


class AtomSteps(NamedTuple):
    """Which of the LBO and the SBO steps to the next swizzle atom `along` the rows, and which `across` them."""

    along: str
    across: str

    @classmethod
    def of(cls, major: Major, swizzle: Swizzle) -> "AtomSteps":
        return cls(SBO, LBO) if major is Major.MN and swizzle is Swizzle.NONE else cls(LBO, SBO)


class RowByte(NamedTuple):
    """A byte of an operand, by its row and its offset in that row."""

    row: int
    byte: int


@attrs.frozen(kw_only=True)
class Footprint:
    """An operand in shared memory, as `rows` rows of `row_bytes` bytes and the fields of its descriptor.

    A row runs along the contiguous dimension, which is K if the operand is K-major. Rows are cut into swizzle atoms,
    and the LBO and the SBO give the steps between atoms.
    """

    major: Major
    rows: int
    row_bytes: int
    swizzle: Swizzle
    start_address: int
    leading_byte_offset: int
    stride_byte_offset: int
    base_offset: int = 0
    # Whether the LBO is the address at which a row goes on, rather than a step.
    is_absolute: bool = False

    @property
    def atom(self) -> Atom:
        return ATOMS[self.swizzle]

    @property
    def steps(self) -> AtomSteps:
        return AtomSteps.of(self.major, self.swizzle)

    def offset(self, field: str) -> int:
        return self.leading_byte_offset if field == LBO else self.stride_byte_offset

    @property
    def row_start(self) -> int:
        """How far into its atom's row a K-major slice begins."""
        return self.start_address % self.atom.width if self.major is Major.K else 0

    @property
    def room(self) -> int:
        """The bytes of a row that lie in its first atom."""
        return self.atom.width - self.row_start

    @property
    def is_swizzled_k_major(self) -> bool:
        return self.major is Major.K and self.swizzle is not Swizzle.NONE

    @property
    def leaves_its_atom(self) -> bool:
        """Whether a swizzled K-major row runs past the end of its atom, where the ISA defines no address."""
        return self.is_swizzled_k_major and not self.is_absolute and self.row_bytes > self.room

    def row_offset(self, row: int) -> int:
        atom = self.atom
        return row // atom.rows * self.offset(self.steps.across) + row % atom.rows * atom.width

    def plain_address(self, byte: int) -> int:
        """The address of a byte of row 0, before the swizzle."""
        width, step = self.atom.width, self.offset(self.steps.along)
        position = self.row_start + byte
        if self.is_absolute and position >= width:
            return step + position - width
        return self.start_address - self.row_start + position // width * step + position % width

    def address(self, row: int, byte: int) -> int:
        return self.atom.swizzle(self.row_offset(row) + self.plain_address(byte), self.base_offset)

    def chunks(self) -> Iterator[tuple[RowByte, int]]:
        """The first byte of each 16-byte chunk, and its address."""
        atom = self.atom
        along = [(byte, self.plain_address(byte)) for byte in range(0, self.row_bytes, CHUNK)]
        for row in range(self.rows):
            across = self.row_offset(row)
            for byte, address in along:
                yield RowByte(row, byte), atom.swizzle(across + address, self.base_offset)

    def chunk_bits(self) -> int:
        """A bit for each 16 bytes that are read, before the swizzle, which only permutes them within an atom."""
        atom, step, first_row, chunks = self.atom, self.offset(self.steps.across), 0, 0
        for byte in range(0, self.row_bytes, CHUNK):
            first_row |= 1 << self.plain_address(byte) // CHUNK
        for row in range(self.rows):
            chunks |= first_row << (row // atom.rows * step + row % atom.rows * atom.width) // CHUNK
        return chunks

    def first_overlap(self) -> tuple[RowByte, RowByte] | None:
        """The first two chunks that have one address."""
        if self.chunk_bits().bit_count() == self.rows * len(range(0, self.row_bytes, CHUNK)):
            return None
        seen: dict[int, RowByte] = {}
        for place, address in self.chunks():
            if address in seen:
                return seen[address], place
            seen[address] = place
        return None

    def reach(self, field: str) -> int:
        """How far the LBO or the SBO moves the last atom from the first."""
        if field == self.steps.across:
            return (self.rows - 1) // self.atom.rows * self.offset(field)
        # Past its atom, a swizzled K-major row follows no formula that the ISA states.
        return 0 if self.is_swizzled_k_major else (self.row_bytes - 1) // self.atom.width * self.offset(field)

    @property
    def used_offsets(self) -> tuple[str, ...]:
        """Of the LBO and the SBO, those on which the addresses depend."""
        is_wide = self.row_bytes > self.atom.width and not self.is_swizzled_k_major
        along = (self.steps.along,) if is_wide or self.is_absolute else ()
        return (*along, self.steps.across) if self.rows > self.atom.rows else along

    @property
    def least_end(self) -> int:
        """A lower bound on where the operand ends. It can only grow with the start and the offsets."""
        last_row = (self.rows - 1) % self.atom.rows * self.atom.width
        return self.start_address + self.reach(LBO) + self.reach(SBO) + last_row + CHUNK

    def with_offsets_swapped(self) -> "Footprint":
        return attrs.evolve(
            self, leading_byte_offset=self.stride_byte_offset, stride_byte_offset=self.leading_byte_offset
        )
