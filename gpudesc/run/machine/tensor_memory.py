"""A CTA's tensor memory and its allocations."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpudesc.geometry.tmem import ALLOCATION_UNIT, EXTENT, LANES, USUAL_COLUMNS, columns_on
from gpudesc.run.results import Stop

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta


class Allocated(NamedTuple):
    """The alloc that a unit of 32 columns belongs to."""

    pc: int
    first_column: int
    columns: int
    is_exclusive: bool


class TensorMemory:
    """`cells` has a row for each column and an entry in it for each lane."""

    def __init__(self, cta: "Cta") -> None:
        self.cta, target = cta, cta.cluster.grid.kernel.target
        self.cells = np.zeros((columns_on(target) if target else USUAL_COLUMNS, LANES), np.uint32)
        self.units: list[Allocated | None] = [None] * (len(self.cells) // ALLOCATION_UNIT)
        # The instructions that gave up the permit to allocate, and that last freed columns.
        self.relinquished_at: int | None = None
        self.freed_at: int | None = None

    @property
    def allocations(self) -> list[Allocated]:
        return list(dict.fromkeys(filter(None, self.units)))

    def units_of(self, column: int, columns: int) -> slice:
        return slice(column // ALLOCATION_UNIT, -(-(column + columns) // ALLOCATION_UNIT))

    def allocate(self, columns: int, pc: int, *, is_exclusive: bool) -> int | None:
        """The first column of a new allocation, or None if it has to wait."""
        if any(is_exclusive or each.is_exclusive for each in self.allocations):
            return None
        for column in range(0, len(self.cells) - columns + 1, columns):
            units = self.units_of(column, columns)
            if not any(self.units[units]):
                self.units[units] = [Allocated(pc, column, columns, is_exclusive)] * len(self.units[units])
                return column
        return None

    def check_columns(self, operand: str, column: int, columns: int) -> None:
        if column + columns <= len(self.cells) and all(self.units[self.units_of(column, columns)]):
            return
        line_of, takes = self.cta.cluster.grid.kernel.line_of, f"takes columns {column} to {column + columns - 1}"
        if self.allocations:
            held = max(self.allocations, key=lambda each: (each.first_column <= column, each.first_column))
            has = f"the allocation on line {line_of(held.pc)} has {held.columns} from column {held.first_column} on"
            raise Stop(EXTENT.error(f"operand {operand} {takes}, but {has}", "Allocate more, or check the offsets."))
        if self.freed_at is None:
            message = f"operand {operand} {takes} of tensor memory, but nothing is allocated yet"
            raise Stop(EXTENT.error(message, "Run tcgen05.alloc, and a barrier, before this."))
        message = f"operand {operand} {takes} of tensor memory, which line {line_of(self.freed_at)} has freed"
        raise Stop(EXTENT.error(message, "Put a barrier between the last use and the dealloc."))
