"""`Pattern`: the bytes that an MMA reads through a descriptor, relative to its start address."""

import functools
from typing import NamedTuple

import attrs

from gpudesc.descriptors.reading import Reading
from gpudesc.enums import Major
from gpudesc.geometry.footprint import LBO, SBO, Footprint
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.geometry.storage import CHUNK

_chunks_of = functools.lru_cache(maxsize=256)(Footprint.chunk_bits)


class Pattern(NamedTuple):
    """The layout of an operand without its address, so that the slices of one tile have equal patterns.

    `footprint` starts at 0, and has 0 for an offset that it does not use. `chunks` has a bit for each 16 bytes that are
    read.
    """

    footprint: Footprint
    shape: MatrixShape
    chunks: int
    has_base_offset: bool

    @classmethod
    def of(cls, shape: MatrixShape, reading: Reading) -> "Pattern | None":
        """The pattern of a descriptor. None if that is illegal, has an absolute LBO, or its rows leave their atom."""
        footprint = shape.footprint(reading)
        if not (footprint and reading.legal):
            return None
        unused = {name: 0 for name in (LBO, SBO) if name not in footprint.used_offsets}
        footprint = attrs.evolve(footprint, start_address=0, **unused)  # type: ignore[arg-type]
        if footprint.is_absolute or footprint.leaves_its_atom:
            return None
        return cls(footprint, shape, _chunks_of(footprint), reading.fields["base_offset"] != 0)

    @property
    def span(self) -> int:
        """The bytes from the start to the end of the last chunk."""
        return self.chunks.bit_length() * CHUNK

    @property
    def k_step(self) -> int | None:
        """The bytes from this slice's start to that of the next along K, if the descriptor tells."""
        footprint = self.footprint
        atom, steps = footprint.atom, footprint.steps
        if footprint.is_swizzled_k_major:
            return footprint.row_bytes if footprint.row_bytes < atom.width else None
        if footprint.major is Major.K:
            return footprint.row_bytes // atom.width * footprint.offset(steps.along) or None
        return footprint.rows // atom.rows * footprint.offset(steps.across) or None

    def reads(self, offset: int) -> bool:
        return bool(self.chunks >> offset // CHUNK & 1)

    def overlaps_itself(self, step: int) -> bool:
        """Whether two slices this far apart share bytes."""
        return bool(self.chunks >> abs(step) // CHUNK & self.chunks)
