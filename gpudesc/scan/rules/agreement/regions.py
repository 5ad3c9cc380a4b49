"""Gathers a kernel's uses of memory into the buffers and regions of a report's `MemoryMap`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding
from gpudesc.scan.memory_maps import Buffer, Region
from gpudesc.scan.rules.agreement.kernel import KernelModel
from gpudesc.scan.rules.agreement.sweeps import begins_at_lowest
from gpudesc.scan.rules.agreement.tiles import Extent
from gpudesc.scan.rules.agreement.uses import BarrierInit, ExpectTx, SiteRef
from gpudesc.scan.values.affine.addresses import staged_values, stages_of, variable_of
from gpudesc.scan.values.affine.forms import Affine

# The errors and warnings about each operand, by the number of its instruction and its name.
Marks = Mapping[tuple[int, str], Sequence[Finding]]

_MBARRIER_BYTES = 8
_MMA_OPERANDS = ("d", "a", "metadata", "scale_a", "scale_b")


class _RegionPart(NamedTuple):
    """One use in one stage. `open_stride` is the stride of further stages whose number is not known, or 0."""

    role: str
    offset: int
    size: int
    open_stride: int
    line: int
    faults: tuple[Finding, ...]


def _pieces(role: str, start: Affine, size: int, site: SiteRef, faults: Iterable[Finding]) -> list[_RegionPart]:
    open_stride = next((stages.stride for stages in stages_of(start) if stages.number is None), 0)
    return [_RegionPart(role, offset, size, open_stride, site.line, tuple(faults)) for offset in staged_values(start)]


def _stretches(extent: Extent) -> Iterator[tuple[int, int]]:
    """The offset and the size of each run of adjacent slices."""
    span = extent.tile.pattern.span
    first = last = 0
    for offset in sorted(extent.offsets):
        if offset > last + span:
            yield first, last + span - first
            first = offset
        last = offset
    yield first, last + span - first


def _in_shared_memory(kernel: KernelModel, marks: Marks) -> Iterator[tuple[Affine, list[_RegionPart]]]:
    for extent in kernel.extents:
        tile = extent.tile
        faults = [fault for each in tile.slices for fault in marks.get((each.site.number, each.name), ())]
        first = tile.slices[0]
        if not (faults or begins_at_lowest(first.site, first.start, first.origin, kernel.facts)):
            continue
        for offset, size in _stretches(extent):
            yield extent.start, _pieces(tile.name, extent.start.offset(offset), size, first.site, faults)
    for transfer in kernel.transfers:
        copy = transfer.copy
        faults = [*marks.get((copy.site.number, copy.name), ()), *marks.get((copy.site.number, "mbarrier"), ())]
        is_read = any(kernel.feeds.at(address) for address in transfer.addresses)
        if faults or (not is_read and begins_at_lowest(copy.site, copy.address, copy.origin, kernel.facts)):
            yield copy.address, _pieces("copy", copy.address, transfer.size or 0, copy.site, faults)
    barriers: list[BarrierInit | ExpectTx] = [*kernel.uses.barriers, *kernel.uses.expectations]
    for use in barriers:
        faults = list(marks.get((use.site.number, "mbarrier"), ()))
        if faults or isinstance(use, BarrierInit):
            yield use.address, _pieces("mbarrier", use.address, _MBARRIER_BYTES, use.site, faults)


def shared_buffers(kernel: KernelModel, marks: Marks) -> Iterator[Buffer]:
    layout = kernel.layout
    inside: dict[str, list[_RegionPart]] = {}
    for start, pieces in _in_shared_memory(kernel, marks):
        if variable := variable_of(start, layout):
            moved = (piece._replace(offset=piece.offset - variable.start) for piece in pieces)
            inside.setdefault(variable.name, []).extend(moved)
    for name, variable in layout.variables.items():
        if name in inside:
            address = variable.start if layout.is_exact else None
            regions = _regions(inside[name])
            yield Buffer(space="shared", name=variable.label, address=address, size=variable.size, regions=regions)


def tensor_buffers(kernel: KernelModel, marks: Marks) -> Iterator[Buffer]:
    """A buffer for each allocation. A constant address is shown in the first."""
    allocations = list(kernel.allocations.by_slot.values())
    inside: dict[int, list[_RegionPart]] = {}
    for use in kernel.uses.tmem:
        faults = marks.get((use.site.number, use.name), ())
        located = kernel.allocations.locate(use.address) if faults or use.name in _MMA_OPERANDS else None
        if located:
            number = allocations.index(located.allocation) if located.allocation else 0
            role = use.name if use.name in _MMA_OPERANDS else use.site.family
            inside.setdefault(number, []).extend(_pieces(role, located.columns, use.extent.columns, use.site, faults))
    for number, allocation in enumerate(allocations):
        name, regions = f"the allocation {allocation.site.place}", _regions(inside.get(number, []))
        yield Buffer(space="tensor", name=name, address=None, size=allocation.columns.value, regions=regions)
    if inside and not allocations:
        yield Buffer(space="tensor", name="no allocation", address=None, size=None, regions=_regions(inside[0]))


def _regions(pieces: Sequence[_RegionPart]) -> tuple[Region, ...]:
    """Merge the parts of one role that overlap, and then make one region of equal parts at equal distances."""
    merged: list[_RegionPart] = []
    for piece in sorted(pieces, key=lambda piece: (piece.role, piece.offset, -piece.size)):
        last = merged[-1] if merged else None
        if last and last.role == piece.role and piece.offset < last.offset + max(last.size, 1):
            merged[-1] = last._replace(
                size=max(last.size, piece.offset + piece.size - last.offset),
                open_stride=last.open_stride or piece.open_stride,
                line=min(last.line, piece.line),
                faults=tuple(dict.fromkeys(last.faults + piece.faults)),
            )
        else:
            merged.append(piece)
    rows: dict[tuple[str, int], list[list[_RegionPart]]] = {}
    for piece in merged:
        runs = rows.setdefault((piece.role, piece.size), [])
        if runs and _continues(runs[-1], piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    regions = [_region(run) for runs in rows.values() for run in runs]
    return tuple(sorted(regions, key=lambda region: region.offset))


def _continues(run: Sequence[_RegionPart], piece: _RegionPart) -> bool:
    stride = run[1].offset - run[0].offset if len(run) > 1 else run[0].open_stride
    return set(piece.faults) == set(run[0].faults) and stride in (0, piece.offset - run[-1].offset)


def _region(run: Sequence[_RegionPart]) -> Region:
    first = run[0]
    return Region(
        role=first.role,
        offset=first.offset,
        size=first.size or None,
        count=None if first.open_stride else len(run),
        stride=run[1].offset - first.offset if len(run) > 1 else first.open_stride,
        line=min(piece.line for piece in run),
        faults=first.faults,
    )
