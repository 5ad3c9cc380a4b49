"""How a kernel uses shared and tensor memory, as a report gives it."""

from collections.abc import Collection
from typing import Any

import attrs

from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, gist_of
from gpudesc.pickles import opens_older_pickles


@attrs.frozen(kw_only=True)
class Region:
    """A part of a buffer with one use: `size` bytes or columns at `offset`, repeated `count` times `stride` apart.

    `size` and `count` are None if unknown. `role` is the name of an operand, "copy" or "mbarrier". `faults` are the
    errors and warnings about the region.

    >>> from gpudesc.scan import scan_files
    >>> [report] = scan_files("gemm.ptx")
    >>> [(region.role, region.offset, region.size) for region in report.memory[0].buffers[1].regions]
    [('a', 0, 16384), ('b', 16384, 32768)]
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
    """A variable in shared memory, or an allocation in tensor memory: `space` is "shared" or "tensor".

    `address` is where ptxas puts a variable. `size` is in bytes or columns, and None if it is dynamic or unknown.

    >>> from gpudesc.scan import scan_files
    >>> [report] = scan_files("gemm.ptx")
    >>> [(buffer.space, buffer.size) for buffer in report.memory[0].buffers]
    [('shared', 16), ('shared', None), ('tensor', 256)]
    """

    space: str
    name: str
    address: int | None
    size: int | None
    regions: tuple[Region, ...]


@attrs.frozen(kw_only=True)
class Steps:
    """Where an operand starts in each of the MMAs on `lines`, which follow each other into one accumulator.

    `offsets` are bytes from the lowest start. The operand has `stages` pipeline stages, `stride` bytes apart. `stride`
    is 0 if there are no stages, and `stages` is None if their number is unknown.

    >>> from gpudesc.scan import scan_files
    >>> [report] = scan_files("gemm.ptx")
    >>> report.memory[0].steps[0].offsets[:4]
    (0, 32, 64, 96)
    """

    operand: str
    lines: tuple[int, ...]
    offsets: tuple[int, ...]
    stages: int | None
    stride: int


@attrs.frozen(kw_only=True)
class MapNeed:
    """What a tensor map that was not given must have, for the MMAs to read the tile that it writes.

    The map lies `offset` bytes into a parameter, or into a variable, which has no `index`. Its box must have exactly
    `box_bytes` if `is_exact`, and else at least as many. Under a multicast `box_bytes` is None.

    >>> from gpudesc.scan import scan_files
    >>> [report] = scan_files("gemm.ptx")
    >>> [(need.index, need.inner_bytes) for need in report.memory[0].map_needs]
    [(0, 128), (1, 128)]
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
    """How one function uses shared and tensor memory.

    `faults` has the line and the finding of each error and warning that a region is marked with. `part` is that of the
    function's instructions. `unchecked` has a line and a rule's name for each check that stayed open, because an
    address could not be followed or no path was found that gives the values in question.

    >>> from gpudesc.scan import scan_files
    >>> [report] = scan_files("gemm_step_16.ptx")
    >>> [(line, finding.rule) for line, finding in report.memory[0].faults]
    [(140, 'slice.step'), (140, 'slice.step')]
    """

    function: str
    buffers: tuple[Buffer, ...]
    steps: tuple[Steps, ...]
    map_needs: tuple[MapNeed, ...]
    faults: tuple[tuple[int, Finding], ...]
    part: str | None = None
    unchecked: tuple[tuple[int, str], ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The fields by their names, with each fault as a finding's JSON."""
        return attrs.asdict(self, value_serializer=_finding_as_json)


def _finding_as_json(_instance: object, _field: object, value: object) -> object:
    return value.to_json() if isinstance(value, Finding) else value


def without_faults(memory: MemoryMap, gists: Collection[str]) -> MemoryMap:
    """The map without the marks of the findings that have these gists."""

    def unmarked(region: Region) -> Region:
        return attrs.evolve(region, faults=tuple(each for each in region.faults if gist_of(each) not in gists))

    faults = tuple((line, each) for line, each in memory.faults if gist_of(each) not in gists)
    buffers = tuple(attrs.evolve(buffer, regions=tuple(map(unmarked, buffer.regions))) for buffer in memory.buffers)
    return attrs.evolve(memory, faults=faults, buffers=buffers)
