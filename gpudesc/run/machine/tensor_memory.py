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
    """One CTA's tensor memory, with its allocations.

    `cells` has a row for each column and an entry in it for each lane. As in shared memory, all start as NaN.
    """

    def __init__(self, cta: "Cta") -> None:
        self.cta, target = cta, cta.cluster.grid.kernel.target
        self.cells = np.full((columns_on(target) if target else USUAL_COLUMNS, LANES), 0xFFFFFFFF, np.uint32)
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

    def free(self, column: int, columns: int, pc: int) -> None:
        units = self.units_of(column, columns)
        self.units[units], self.freed_at = [None] * len(self.units[units]), pc

    def holdings(self, column: int) -> str:
        """What is allocated near a column, as the end of a message."""
        line_name = self.cta.cluster.grid.kernel.line_name
        if not self.allocations:
            if self.freed_at is None:
                return "nothing is allocated yet"
            return f"line {line_name(self.freed_at)} has freed all"
        held = max(self.allocations, key=lambda each: (each.first_column <= column, each.first_column))
        return f"the allocation on line {line_name(held.pc)} has {held.columns} from column {held.first_column} on"

    def check_columns(self, operand: str, column: int, columns: int) -> None:
        if column + columns <= len(self.cells) and all(self.units[self.units_of(column, columns)]):
            return
        hint = "Allocate more, or check the offsets."
        if not self.allocations:
            order = "the alloc and this" if self.freed_at is None else "the last use and the dealloc"
            hint = f"Put a barrier between {order}."
        message = f"operand {operand} takes columns {column} to {column + columns - 1}, but {self.holdings(column)}"
        raise Stop(EXTENT.error(message, hint))
