"""The tensor memory that each operand of one tcgen05.mma takes in a CTA.

The ISA gives the widths of the scale factors and the metadata in figures only. Here each is the least that holds them.
"""

import math
from typing import NamedTuple

from gpudesc.descriptors.instruction_rules import FP4_KINDS
from gpudesc.enums import Kind
from gpudesc.geometry.fragments import Index
from gpudesc.geometry.storage import SLICE_BYTES
from gpudesc.geometry.tmem import CELL_BITS, LANES, WARP_LANES, TmemExtent

# A scale factor is a byte, and the scale id picks one of those in a cell.
SCALES_IN_CELL = 4
_INDEX_BITS = 4


class DataPath(NamedTuple):
    """How an accumulator lies in tensor memory: the `lanes` that it uses, and the parts (`folds`) that N is cut into.

    The parts lie in different lanes of the same columns. With 64 lanes, it uses one half of each warp's 32.
    """

    lanes: int
    folds: int

    def lane_of(self, row: Index, fold: int) -> Index:
        """The lane that holds a CTA's row of D in one part of N. A in tensor memory has a copy on each of them."""
        if self.lanes < LANES:
            half = WARP_LANES // 2
            return row // half * WARP_LANES + row % half
        return fold * LANES // self.folds + row


# By cta_group, .ws and M, with the ISA's letter for each layout.
DATA_PATHS = {
    (1, False, 128): DataPath(LANES, 1),  # D
    (1, False, 64): DataPath(LANES // 2, 1),  # F
    (1, True, 128): DataPath(LANES, 1),  # D
    (1, True, 64): DataPath(LANES, 2),  # E
    (1, True, 32): DataPath(LANES, 4),  # G
    (2, False, 256): DataPath(LANES, 1),  # A
    (2, False, 128): DataPath(LANES, 2),  # B
}
_SPARSE_PATHS = DATA_PATHS | {(2, False, 128): DataPath(LANES // 2, 1)}  # C


class MmaShape(NamedTuple):
    """The qualifiers and sizes that decide a tcgen05.mma's extents. `k` is doubled when sparse."""

    kind: Kind
    cta_group: int
    ws: bool
    sparse: bool
    m: int
    n: int
    k: int
    a_bits: int
    block_size: int = 32
    a_scale_lanes: int = WARP_LANES
    sparsity_version: int = 0

    @property
    def path(self) -> DataPath:
        return (_SPARSE_PATHS if self.sparse else DATA_PATHS)[self.cta_group, self.ws, self.m]

    @property
    def stored_k(self) -> int:
        return self.k // 2 if self.sparse else self.k

    @property
    def scales(self) -> int:
        """The scale factors of one row."""
        return self.stored_k // self.block_size if self.kind in FP4_KINDS else 1

    @property
    def d(self) -> TmemExtent:
        """The accumulator. A 32-bit cell holds one element, whatever its type."""
        return TmemExtent(self.path.lanes, self.n // self.path.folds)

    @property
    def a(self) -> TmemExtent:
        """A, if it lies in tensor memory. Narrow types are padded to fill the 32 bytes of the base K."""
        bits = max(self.stored_k * self.a_bits, SLICE_BYTES * 8)
        return TmemExtent(self.path.lanes, bits // CELL_BITS)

    @property
    def sparsity_group(self) -> int:
        """The elements along K that share one index of the metadata."""
        if self.kind is Kind.TF32:
            return 2
        return 8 if self.kind in FP4_KINDS and not self.sparsity_version else 4

    @property
    def metadata(self) -> TmemExtent:
        """The sparsity metadata, which has one 4-bit index for each group of elements along K."""
        return TmemExtent(self.path.lanes, max(self.k // self.sparsity_group * _INDEX_BITS // CELL_BITS, 1))

    def scale_a(self, scale_id: int = 0) -> TmemExtent:
        return self._scale_extent(math.ceil(self.m // self.cta_group / self.a_scale_lanes), scale_id)

    def scale_b(self, scale_id: int = 0) -> TmemExtent:
        """The scale factors of B. Each CTA of a pair has those of all of B."""
        return self._scale_extent(math.ceil(self.n // self.path.folds / WARP_LANES), scale_id)

    def _scale_extent(self, columns: int, scale_id: int) -> TmemExtent:
        """Scale factors that pass the end of a cell go on in a second set of columns."""
        sets = 2 if scale_id + self.scales > SCALES_IN_CELL else 1
        return TmemExtent(LANES, sets * columns)
