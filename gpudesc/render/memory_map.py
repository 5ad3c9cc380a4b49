"""The text that lists a kernel's buffers and the steps of its operands."""

from collections.abc import Iterable, Sequence

from gpudesc.enums import Swizzle
from gpudesc.phrases import count, printable
from gpudesc.scan.memory_maps import Buffer, MapNeed, MemoryMap, Region, Steps

_MOST_OFFSETS, _MOST_REGIONS, _LONGEST_SHOWN_NAME = 8, 10, 60


def _one_round(offsets: Sequence[int]) -> Sequence[int]:
    """The offsets of one iteration, if an unrolled loop repeats them. Offsets that are all equal are kept."""
    length = len(set(offsets))
    repeats = length > 1 and all(offset == offsets[index % length] for index, offset in enumerate(offsets))
    return offsets[:length] if repeats else offsets


def steps_in_words(steps: Steps) -> str:
    """Such as "start +0, +32, +64, +96; 4 stages of 49152". Empty for one slice in one stage."""
    parts, offsets = [], _one_round(steps.offsets)
    if len(steps.offsets) > 1:
        shown = ", ".join(f"{offset:+}" for offset in offsets[:_MOST_OFFSETS])
        more = len(offsets) - _MOST_OFFSETS
        parts.append(f"start {shown} and {more} more" if more > 0 else f"start {shown}")
    if steps.stride:
        parts.append(f"{steps.stages} stages of {steps.stride}" if steps.stages else f"stages of {steps.stride}")
    return "; ".join(parts)


def shortened(name: str) -> str:
    """The end of a long name, which is where mangled names differ."""
    return printable(name if len(name) <= _LONGEST_SHOWN_NAME else f"...{name[-_LONGEST_SHOWN_NAME:]}")


def buffer_heading(buffer: Buffer) -> str:
    if buffer.space == "tensor":
        return f"tensor memory, {buffer.name}" + (f": {buffer.size} columns" if buffer.size else "")
    place = "" if buffer.address is None else f" at {buffer.address:#x}"
    return f"shared memory, {shortened(buffer.name)}{place}: {count(buffer.size, 'byte') if buffer.size else 'dynamic'}"


def region_in_words(region: Region, buffer: Buffer) -> str:
    unit = "column" if buffer.space == "tensor" else "byte"
    size = count(region.size, unit) if region.size else "a box"
    if region.count == 1:
        return size
    apart = "" if region.stride == region.size else f", {region.stride} apart"
    return f"{region.count or 'n'} x {size}{apart}"


def _need_in_words(need: MapNeed) -> str:
    parts = ["no swizzle" if need.swizzle is Swizzle.NONE else f"{need.swizzle} swizzle"]
    parts.append(f"an inner box of {need.inner_bytes} bytes")
    if need.box_bytes:
        parts.append(f"{'' if need.is_exact else 'at least '}{need.box_bytes} bytes a box")
    is_long = len(need.parameter) > _LONGEST_SHOWN_NAME and need.index is not None
    name = f"in parameter {need.index}" if is_long else shortened(need.parameter)
    return f"the map {name}{f'+{need.offset}' if need.offset else ''} must have {', '.join(parts)}"


def shown_regions(buffer: Buffer, most: int) -> list[Region]:
    """A buffer's regions in the order of their offsets. If there are too many, those with faults are kept."""
    kept = sorted(buffer.regions, key=lambda region: not region.faults)[:most]
    return sorted(kept, key=lambda region: region.offset)


def _region_lines(buffer: Buffer) -> Iterable[str]:
    regions = shown_regions(buffer, _MOST_REGIONS)
    for region in regions:
        rules = ", ".join(dict.fromkeys(fault.rule for fault in region.faults))
        mark = f"  <- {rules}" if rules else ""
        yield f"{region.offset:+10}  {region.role:<8}  {region_in_words(region, buffer)}{mark}"
    if len(buffer.regions) > len(regions):
        yield f"{'':10}  and {len(buffer.regions) - len(regions)} more"


def memory_lines(memory: MemoryMap) -> list[str]:
    lines = []
    for buffer in memory.buffers:
        lines += [f"  {buffer_heading(buffer)}", *(f"  {line}" for line in _region_lines(buffer))]
    return lines + [f"  {_need_in_words(need)}" for need in memory.map_needs]
