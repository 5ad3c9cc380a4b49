"""The walk of a TMA copy through its tensor: where each row of the box lies in dimensions 1 and up.

Each function is plain arithmetic on `row`, so it takes an integer or a NumPy array alike. Every sequence has an entry
for each of those dimensions, unless it says otherwise.
"""

from collections.abc import Sequence

from gpudesc.geometry.fragments import Index


def tile_steps(row: Index, box: Sequence[int], strides: Sequence[int]) -> list[Index]:
    """How far a row of a tiled box lies from the first. Dimension 1 varies fastest."""
    steps = []
    for size, stride in zip(box, strides, strict=True):
        row, taken = divmod(row, len(range(0, size, stride)))
        steps.append(taken * stride)
    return steps


def pixel_place(row: Index, start: Sequence[int], offsets: Sequence[int], bounds: Sequence[range]) -> list[Index]:
    """The pixel in a row of an im2col box. `offsets` and `bounds` leave out the last dimension, which is the batch.

    The walk runs along W to the edge of the bounding box, and goes on from the lower corner.
    """
    place = []
    for axis, bound in enumerate(bounds):
        first_run = max(len(range(start[axis], bound.stop, bound.step)), 1)
        has_wrapped = row >= first_run
        wraps, rest = divmod(row - first_run, len(bound))
        straight_on = start[axis] + row * bound.step
        wrapped = bound.start + rest * bound.step
        place.append(straight_on + has_wrapped * (wrapped - straight_on) + (offsets[axis] if offsets else 0))
        row = has_wrapped * (wraps + 1)
    return [*place, start[-1] + row]
