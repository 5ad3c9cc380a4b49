"""How a kernel uses shared and tensor memory, as a report gives it."""

import attrs

from gpudesc.enums import Swizzle
from gpudesc.findings import Finding
from gpudesc.pickles import opens_older_pickles


@attrs.frozen(kw_only=True)
class Region:
    """`size` bytes or columns at `offset` in a buffer, `count` times and `stride` apart. None is not known.

    `role` is the name of an operand, "copy" or "mbarrier". `faults` are the errors and warnings about it.
    """

    role: str
    offset: int
    size: int | None
    count: int | None
    stride: int
    line: int
    faults: tuple[Finding, ...]


@attrs.frozen(kw_only=True)
class Buffer:
    """A variable in the `space` "shared", or an allocation in "tensor". `address` is where ptxas puts a variable."""

    space: str
    name: str
    address: int | None
    size: int | None
    regions: tuple[Region, ...]


@attrs.frozen(kw_only=True)
class Steps:
    """Where an operand starts in the MMAs on `lines`, which follow each other into one accumulator.

    `offsets` are bytes from the lowest start. `stride` is 0 if there are no stages, and `stages` None if not known.
    """

    operand: str
    lines: tuple[int, ...]
    offsets: tuple[int, ...]
    stages: int | None
    stride: int


@attrs.frozen(kw_only=True)
class MapNeed:
    """What a tensor map that was not given must be, for the MMAs to read what it writes.

    It lies `offset` bytes into a parameter, or into a variable, which has no `index`.
    A box has `box_bytes` if that `is_exact`, and else at least as many. It is None under a multicast.
    """

    parameter: str
    index: int | None
    offset: int
    swizzle: Swizzle
    inner_bytes: int
    box_bytes: int | None
    is_exact: bool


@opens_older_pickles
@attrs.frozen(kw_only=True)
class MemoryMap:
    """One function. `faults` has each error and warning that a region is marked with, after its line.

    `part` is that of the function's instructions. `unchecked` has a line and a rule's name for each check that stayed
    open, because an address was not followed or no path was found to have the values.
    """

    function: str
    buffers: tuple[Buffer, ...]
    steps: tuple[Steps, ...]
    map_needs: tuple[MapNeed, ...]
    faults: tuple[tuple[int, Finding], ...]
    part: str | None = None
    unchecked: tuple[tuple[int, str], ...] = ()
