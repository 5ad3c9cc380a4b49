"""Makes a function's `MemoryMap`: its buffers, the steps of its operands, and what its tensor maps must be."""

from collections.abc import Iterable, Iterator

from gpudesc.findings import Finding, Severity, gist_of
from gpudesc.scan.memory_maps import MapNeed, MemoryMap, Steps
from gpudesc.scan.rules.agreement.feeds import Transfer
from gpudesc.scan.rules.agreement.kernel import KernelModel
from gpudesc.scan.rules.agreement.maps import MapKey
from gpudesc.scan.rules.agreement.phases import Phase, together
from gpudesc.scan.rules.agreement.regions import Marks, shared_buffers, tensor_buffers
from gpudesc.scan.rules.agreement.tiles import Extent
from gpudesc.scan.rules.agreement.transactions import least_bytes
from gpudesc.scan.rules.agreement.uses import SiteFinding
from gpudesc.scan.values.affine.forms import Cause


def memory_map(function: str, kernel: KernelModel, faults: Iterable[SiteFinding]) -> MemoryMap:
    marks: dict[tuple[int, str], list[Finding]] = {}
    lines: dict[Finding, int] = {}
    firsts: dict[tuple[str, str], Finding] = {}
    for site, operand, repeat, _ in faults:
        if repeat.severity is not Severity.NOTE:
            # Unrolling repeats a slip, and the first stands for all.
            finding = firsts.setdefault((repeat.rule, gist_of(repeat)), repeat)
            marks.setdefault((site.number, operand), []).append(finding)
            lines.setdefault(finding, site.line)
    return MemoryMap(
        function=function,
        buffers=(*shared_buffers(kernel, marks), *tensor_buffers(kernel, marks)),
        steps=tuple(_steps(extent) for extent in kernel.extents if _moves(extent)),
        map_needs=tuple(_map_needs(kernel, marks)),
        faults=tuple(sorted(((line, finding) for finding, line in lines.items()), key=lambda fault: fault[0])),
        unchecked=tuple(sorted(kernel.evidence.unchecked)),
    )


def _moves(extent: Extent) -> bool:
    first, *others = extent.tile.slices
    return bool(others) or first.start.has(Cause.STAGE, Cause.TRIP)


def _steps(extent: Extent) -> Steps:
    """The starts of a tile's slices. The later trips of a short loop along K follow the first, on the same lines."""
    slices = extent.tile.slices
    lines = [each.site.line for each in slices]
    offsets = [each.start.constant - extent.start.constant for each in slices]
    trips = [trip for trip in extent.trips for _ in slices]
    stages = extent.stages[0] if extent.stages else None
    return Steps(
        operand=extent.tile.name,
        lines=tuple(lines * len(extent.trips)),
        offsets=tuple(trip + offset for trip, offset in zip(trips, offsets * len(extent.trips), strict=True)),
        stages=stages.number if stages else 1,
        stride=stages.stride if stages else 0,
    )


def _map_needs(kernel: KernelModel, marks: Marks) -> Iterator[MapNeed]:
    """What each map that was not given must be, exactly if any copy tells. A tile with a finding is left out."""
    exact = {load.copy.site.number: size for phase in kernel.phases.phases for load, size in _box_sizes(phase, kernel)}
    needs: dict[MapKey, MapNeed] = {}
    tiles = (extent.tile for extent in kernel.extents)
    faulty = {tile for tile in tiles if any((each.site.number, each.name) in marks for each in tile.slices)}
    for load in kernel.feeds.loads:
        feed = kernel.feeds.of(load)
        keys = kernel.maps.open_keys(load.copy.tensor_map) if load.copy.tensor_map else []
        if not (feed and keys) or feed.extent.tile in faulty:
            continue
        (name, offset), *by_index = keys
        footprint, size = feed.extent.tile.pattern.footprint, exact.get(load.copy.site.number)
        is_whole_box = load.runs_once and load.copy.multicast_mask is None
        need = MapNeed(
            parameter=str(name),
            index=int(by_index[0][0]) if by_index else None,
            offset=offset,
            swizzle=footprint.swizzle,
            inner_bytes=footprint.atom.width,
            box_bytes=size or feed.reported if is_whole_box else None,
            is_exact=is_whole_box and size is not None,
        )
        if (name, offset) not in needs or need.is_exact > needs[name, offset].is_exact:
            needs[name, offset] = need
    yield from sorted(needs.values(), key=lambda need: (need.index or 0, need.offset))


def _box_sizes(phase: Phase, kernel: KernelModel) -> Iterator[tuple[Transfer, int]]:
    """The box sizes that a phase's expected bytes settle: if the MMAs read them all, or if only one is unknown."""
    expected = phase.expectations[0].size.value
    if len(phase.expectations) > 1 or not expected or phase.is_split or phase.is_joined != (phase.senders == 2):
        return
    loads = together(phase.loads)
    sizes = [least_bytes(load, phase, kernel.feeds) for load in loads]
    spare = expected // phase.senders - sum(sizes)
    open_loads = [load for load in loads if load.reported is None]
    if spare == 0 or (spare > 0 and len(open_loads) == 1):
        yield from ((load, size + spare) for load, size in zip(loads, sizes, strict=True) if load in open_loads)
