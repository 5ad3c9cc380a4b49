"""The tensor-memory address."""

from collections.abc import Iterator
from typing import Self, SupportsIndex

import attrs

from gpudesc.arguments import any_integer, to_integer
from gpudesc.bits.constraint import Constraints
from gpudesc.bits.field import bits
from gpudesc.bits.format import Format
from gpudesc.bits.hooks import FieldValues, Phrase, shown
from gpudesc.descriptors.base import PlainDescriptor, descriptor
from gpudesc.enums import Kind
from gpudesc.findings import explain
from gpudesc.targets import MORE_TENSOR_MEMORY, TCGEN05, Target, to_target


def _constrain(rules: Constraints, target: Target, kind: Kind | None) -> None:
    columns = 576 if target in MORE_TENSOR_MEMORY else 512
    rules.require(TMEM.rules["range"], "column", range(columns), f"on {target}")
    rules.require(TMEM.rules["range"], "lane", range(128))


def _summary(fields: FieldValues) -> Iterator[Phrase]:
    yield Phrase("lane {lane}, column {column}".format_map(shown(fields)))


TMEM: Format = Format(
    name="tmem",
    title="tensor-memory address",
    source="9.7.18.1, 9.7.18.7.1",
    width=32,
    feature=TCGEN05,
    constrain=_constrain,
    summary=_summary,
)


@descriptor(TMEM)
@attrs.frozen(kw_only=True, repr=False)
class TmemAddress(PlainDescriptor):
    """An address in tensor memory: the lane and the column of a 32-bit cell.

    >>> from gpudesc import TmemAddress
    >>> hex(TmemAddress(lane=32, column=64).advance(16))
    '0x200050'
    """

    column: int = attrs.field(default=0, converter=any_integer, metadata=bits((0, 15), about="Column, in 32-bit cells"))
    lane: int = attrs.field(default=0, converter=any_integer, metadata=bits((16, 31), about="Lane"))
    target: Target = attrs.field(default=TMEM.default_target, converter=to_target)

    def advance(self, columns: SupportsIndex = 0, *, lanes: SupportsIndex = 0) -> Self:
        """Move by a number of columns and lanes. Raises if that leaves tensor memory."""
        column, lane = self.column + to_integer(columns, "columns"), self.lane + to_integer(lanes, "lanes")
        return attrs.evolve(self, column=column, lane=lane)


explain(
    TMEM.rules["range"],
    why="""A tensor-memory address has the lane in its upper 16 bits and the column in its lower 16, but there are only
        128 lanes and 512 columns. The usual causes are swapped halves, and an offset in bytes where columns are
        meant.""",
    example="""
        - gpudesc decode --as tmem 0x01000020
        + gpudesc decode --as tmem 0x00200100
    """,
    fix="Compute `lane << 16 | column`. A column is 32 bits wide.",
    exceptions="sm_107 has 576 columns.",
)
