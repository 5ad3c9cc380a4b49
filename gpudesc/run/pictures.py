"""What a run's pictures show. `gpudesc.pictures.runs` draws them."""

from typing import NamedTuple

# For each 16-byte chunk of some lines of shared memory: a row and a chunk of the tile, if it has one.
Cells = tuple[tuple[int, int] | None, ...]


class LayoutFault(NamedTuple):
    """A part of a tile as it is written and as it is read, each with its heading. `wrong` is the first wrong chunk."""

    title: str
    written: tuple[str, Cells]
    read: tuple[str, Cells]
    wrong: int
    caption: str


class Moment(NamedTuple):
    """Some warps of the CTA of this `rank` run an instruction. One that is part of the fault has a `remark`."""

    rank: int
    warps: tuple[int, ...]
    label: str
    remark: str


class Timeline(NamedTuple):
    """The last copies, MMAs, barriers and waits before a race or a hang, in the order in which the run made them."""

    title: str
    moments: tuple[Moment, ...]


Picture = LayoutFault | Timeline
