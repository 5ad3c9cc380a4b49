"""What the readers of arguments and of logs give for each value."""

from typing import NamedTuple

from gpudesc.descriptors.reading import Reading


class Found(NamedTuple):
    """`input` is the value's line if that holds no other, and else the value as it was written."""

    name: str
    input: str
    readings: tuple[Reading, ...]
