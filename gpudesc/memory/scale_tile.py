"""The scale factors of a block-scaled operand in shared memory, and the copies that take them to tensor memory."""

import math
from collections.abc import Iterable
from typing import NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import to_integer
from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.matrix import SMEM, SmemDescriptor
from gpudesc.descriptors.tmem import TmemAddress
from gpudesc.findings import bad_argument, raise_errors
from gpudesc.geometry.fragments import Index
from gpudesc.geometry.mma_tmem import SCALES_IN_CELL
from gpudesc.geometry.storage import CHUNK, capacity_findings
from gpudesc.geometry.tmem import LANES, WARP_LANES, TmemExtent, range_findings
from gpudesc.memory.formula import to_index
from gpudesc.memory.storage import to_shape
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Target, to_target

# An atom is what one tcgen05.cp moves: 4 scale factors of each of 128 rows, as 32 lines of 16 bytes.
ATOM_COLUMNS = 4
_ATOM_ROWS = WARP_LANES * ATOM_COLUMNS
_ATOM_BYTES = _ATOM_ROWS * SCALES_IN_CELL
# The descriptor steps from one 8 lines to the next. Its LBO is unused, and holds 1 as in CUTLASS.
_STRIDE = 8 * CHUNK
# A sparse MMA doubles the block that its qualifier names.
_BLOCK_SIZES = (16, 32, 64, 128)


class ScaleCopy(NamedTuple):
    """One tcgen05.cp of shape 32x128b with warpx4. It moves the 512 bytes that scale the elements from (mn, k) on.

    >>> from gpudesc.memory import ScaleTile
    >>> scales = ScaleTile(shape=(128, 256), block_size=32)
    >>> copy = scales.copies[1]
    >>> copy.k, copy.src.start_address, copy.dst.column
    (128, 512, 4)
    """

    mn: int
    k: int
    src: SmemDescriptor
    dst: TmemAddress


@attrs.frozen(kw_only=True, init=False)
class ScaleTile:
    """The scale factors for an operand tile of `shape` (MN, K), at `address` and, once copied, from `column` on.

    The tile is padded to whole atoms of 128 rows and 4 blocks.

    >>> from gpudesc.memory import ScaleTile
    >>> scales = ScaleTile(shape=(128, 256), block_size=32)
    >>> scales.bytes, scales.columns, scales.address_of(mn=1, block=2)
    (1024, 8, 18)
    """

    shape: tuple[int, int]
    block_size: int
    address: int
    column: int
    target: Target

    def __init__(
        self,
        *,
        shape: Iterable[SupportsIndex],
        block_size: SupportsIndex = 32,
        address: SupportsIndex = 0,
        column: SupportsIndex = 0,
        target: Target | str = SMEM.default_target,
    ) -> None:
        self.__attrs_init__(
            shape=to_shape(shape),
            block_size=to_integer(block_size, "block_size"),
            address=to_integer(address, "address"),
            column=to_integer(column, "column"),
            target=to_target(target),
        )

    def __attrs_post_init__(self) -> None:
        if self.block_size not in _BLOCK_SIZES:
            raise bad_argument(f"block_size is {quote(self.block_size)}, must be {one_of(_BLOCK_SIZES)}")
        if self.shape[1] % self.block_size:
            hint = "The shape is that of the operand, in elements."
            raise bad_argument(f"K is {self.shape[1]}, must be a multiple of the block size, {self.block_size}", hint)
        first = KnownBits.exactly(self._copy(0, 0).dst.pack(), 32)
        raise_errors(range_findings(first, TmemExtent(LANES, self.columns), self.target))
        raise_errors(capacity_findings(self.address + self.bytes, self.target, "the scale factors end at byte", None))

    @property
    def blocks(self) -> int:
        """The scale factors of one row."""
        return self.shape[1] // self.block_size

    @property
    def bytes(self) -> int:
        return math.prod(self._atoms) * _ATOM_BYTES

    @property
    def columns(self) -> int:
        """The columns of tensor memory that the copies fill."""
        return math.prod(self._atoms) * ATOM_COLUMNS

    def address_of(self, mn: Index, block: Index) -> Index:
        """The byte that scales row `mn`, from element `block * block_size` on. It takes what `Tile.address_of` does."""
        mn, block = to_index(mn, "mn", self.shape[0]), to_index(block, "block", self.blocks)
        atom = self._index(mn // _ATOM_ROWS, block // SCALES_IN_CELL)
        cell, line = mn % _ATOM_ROWS // WARP_LANES, mn % WARP_LANES
        return self.address + atom * _ATOM_BYTES + line * CHUNK + cell * SCALES_IN_CELL + block % SCALES_IN_CELL

    @property
    def copies(self) -> tuple[ScaleCopy, ...]:
        """In the order of their addresses."""
        along_mn, along_k = self._atoms
        return tuple(self._copy(mn_atom, k_atom) for k_atom in range(along_k) for mn_atom in range(along_mn))

    @property
    def _atoms(self) -> tuple[int, int]:
        return math.ceil(self.shape[0] / _ATOM_ROWS), math.ceil(self.blocks / SCALES_IN_CELL)

    def _index(self, mn_atom: int, k_atom: int) -> int:
        """One MMA needs the atoms of all its rows side by side, so MN runs first."""
        return k_atom * self._atoms[0] + mn_atom

    def _copy(self, mn_atom: int, k_atom: int) -> ScaleCopy:
        index = self._index(mn_atom, k_atom)
        start = self.address + index * _ATOM_BYTES
        return ScaleCopy(
            mn=mn_atom * _ATOM_ROWS,
            k=k_atom * SCALES_IN_CELL * self.block_size,
            src=SmemDescriptor(
                start_address=start, leading_byte_offset=CHUNK, stride_byte_offset=_STRIDE, target=self.target
            ),
            dst=TmemAddress(column=self.column + index * ATOM_COLUMNS, target=self.target),
        )
