"""The masks of the descriptor fields that kernels step, on each target."""

import functools
from typing import NamedTuple

from gpudesc.descriptors.instruction import SCALED
from gpudesc.descriptors.matrix import SMEM
from gpudesc.targets import Target


class MatrixFields(NamedTuple):
    """The masks of two fields of a matrix descriptor. wgmma and tcgen05 place them alike."""

    start_address: int
    leading_byte_offset: int


@functools.cache
def matrix_fields(target: Target | None) -> MatrixFields:
    fields = SMEM.layout(target).fields
    return MatrixFields(fields["start_address"].mask, fields["leading_byte_offset"].mask)


@functools.cache
def scale_ids(target: Target | None) -> int:
    """The mask of both scale-factor ids of an instruction descriptor. Every block-scaled kind places them alike."""
    fields = SCALED.layout(target, SCALED.kinds[0]).fields
    return fields["a_scale_id"].mask | fields["b_scale_id"].mask


def lowest_bit(mask: int) -> int:
    """The mask with only its lowest 1."""
    return mask & -mask
