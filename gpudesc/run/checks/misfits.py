"""Tests a matrix of origins for being a slice of its source, and finds a few elements that show that it is not."""

from typing import NamedTuple

import numpy as np

from gpudesc.phrases import one_of
from gpudesc.run.checks.origins import ACCUMULATOR, accumulator_place, origin_name
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.values import Array

_MIXED = "Rows and columns are mixed: check which row and column each thread and register is given."
_REVERSED = "Each pair is reversed: a cvt to an x2 type puts its first source in the high half."


class Misfit(NamedTuple):
    """A few rows and parts of a matrix of origins. The last of each is the first that is out of place.

    `cause` is a hint, if the pattern says what went wrong.
    """

    rows: tuple[int, ...]
    parts: tuple[int, ...]
    cause: str = ""

    def example(self, origins: Array, elements_in_part: float, memory: GlobalMemory) -> str:
        """Such as "At elements 0 and 8, row 0 has a[0, 0] and a[0, 8], but row 1 has a[1, 8] and a[1, 0]."."""
        rows = []
        for row in self.rows:
            names = [origin_name(int(origins[row, part]), memory) for part in self.parts]
            rows.append(f"row {row} has {one_of(names, 'and')}")
        elements = one_of([int(part * elements_in_part) for part in self.parts], "and")
        return f"At {'elements' if len(self.parts) > 1 else 'element'} {elements}, {', but '.join(rows)}."


def first_misfit(origins: Array) -> Misfit | None:
    """In a strided slice, and in any choice of its rows and columns, an origin is f(row) + g(column)."""
    row = column = 0
    if not (is_whole := origins.all()):
        row = int(np.count_nonzero(origins, axis=1).argmax())
        column = int((np.count_nonzero(origins, axis=0) * (origins[row] != 0)).argmax())
    is_wrong = origins != origins[:, column, None] + (origins[row] - origins[row, column])
    if not is_whole:
        is_wrong &= (origins != 0) & (origins[row] != 0) & (origins[:, column, None] != 0)
    if not is_wrong.any():
        return None
    wrong_row, part = np.argwhere(is_wrong)[0].tolist()
    return Misfit((row, wrong_row), (column, part))


def fragment_misfit(origins: Array) -> Misfit | None:
    """For a matrix that has passed through registers, where a wrong fragment can still be a sum of that form.

    A transposed or reshaped matrix keeps the source's rows or columns along one of its axes. A mixed one does not.
    """
    if misfit := first_misfit(origins):
        return misfit
    if not origins.all() or not (places := _places_in_source(origins)):
        return None
    rows, columns = places
    if all(len(np.unique(line)) > 1 for line in (rows[0], columns[0], rows[:, 0], columns[:, 0])):
        first_changes = {int((line != line[0]).argmax()) for line in (rows[0], columns[0])}
        return Misfit((0,), (0, *sorted(first_changes)), _MIXED)
    if origins.shape[1] % 2 == 0 and (columns[0, ::2] == columns[0, 1::2] + 1).all():
        return Misfit((0,), (0, 1), _REVERSED)
    return None


def _places_in_source(origins: Array) -> tuple[Array, Array] | None:
    """Each origin's row and column: in an accumulator, or in a rectangle of global memory of the matrix's own shape."""
    if origins.min() >= ACCUMULATOR:
        return accumulator_place(origins)
    in_order = np.sort(origins, axis=None)
    steps = np.diff(in_order)
    row_starts = np.flatnonzero(steps > steps.min()) + 1
    for length in origins.shape:
        if np.array_equal(row_starts, np.arange(length, origins.size, length)):
            ranks = np.searchsorted(in_order, origins)
            return ranks // length, ranks % length
    return None
