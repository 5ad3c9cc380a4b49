"""Guesses at why a descriptor is no slice of its tile. Each gives a hint, or None if no known slip explains it."""

from collections.abc import Mapping

from gpudesc.descriptors.matrix import SMEM_SWIZZLES, WGMMA_SWIZZLES, SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import Major, Swizzle
from gpudesc.findings import errors_in
from gpudesc.geometry.footprint import LBO, SBO
from gpudesc.geometry.mistakes import is_undivided, offset_slip, rows_off_period, undivided_hint
from gpudesc.geometry.storage import CHUNK, SLICE_BYTES
from gpudesc.memory.tiles.rules import tiling_findings
from gpudesc.memory.tiles.tiling import Position, Tiling
from gpudesc.phrases import count
from gpudesc.swizzles import TENSOR_MAP_SWIZZLES
from gpudesc.targets import Target

# The M of a wgmma. Kernels that split a tile among MMAs mostly do so at multiples of it.
USUAL_MN_STEP = 64

_NUMBERINGS = {"tcgen05": SMEM_SWIZZLES, "wgmma": WGMMA_SWIZZLES, "a tensor map": TENSOR_MAP_SWIZZLES}


def swizzle_hint(tiling: Tiling, descriptor: SmemDescriptor | WgmmaDescriptor) -> str:
    own = WGMMA_SWIZZLES if isinstance(descriptor, WgmmaDescriptor) else SMEM_SWIZZLES
    codes = {swizzle: code for code, swizzle in own.items()}
    given, wanted = codes[descriptor.swizzle], codes[tiling.swizzle]
    for owner, numbering in _NUMBERINGS.items():
        if numbering.get(given) is tiling.swizzle:
            return f"Code {given} means {tiling.swizzle} to {owner}, but this descriptor needs code {wanted}."
    return f"Use code {wanted}, or write the tile with the descriptor's swizzle."


def offset_hint(
    tiling: Tiling, descriptor: SmemDescriptor | WgmmaDescriptor, field: str, used: Mapping[str, int]
) -> str | None:
    """A hint for a wrong LBO or SBO. `used` has the right value of each offset that the slice uses."""
    given = {LBO: descriptor.leading_byte_offset, SBO: descriptor.stride_byte_offset}
    other = SBO if field == LBO else LBO
    swapped = "The LBO and the SBO are swapped."
    is_in_other_field = given[other] == used[field]
    if is_in_other_field and given[field] == tiling.offsets[other]:
        return swapped
    if given[field] == tiling._replace(swizzle=descriptor.swizzle).offsets[field]:
        return f"That value suits swizzle {descriptor.swizzle}."
    if slip := offset_slip(given[field], used[field]):
        return slip
    if other not in used and is_in_other_field:
        return swapped
    if field == tiling.steps.along and tiling.major is Major.MN:
        width = tiling.storage.elements_in(tiling.atom.width)
        return f"Only an MMA that reads at most {width} elements along MN does not use it."
    return None


def start_hint(tiling: Tiling, start: int, target: Target, likely_address: int | None) -> str | None:
    """Every slip that leads to this start. There is a `likely_address` if the tile's own was not given."""
    moved = None if likely_address is None else _address_hint(tiling, start, target, likely_address)
    arithmetic = _undivided_address_hint(tiling, start) or _k_step_hint(tiling, start)
    if moved or tiling.slice_at(start):
        return _joined(moved, arithmetic)
    if start in tiling.span:
        return _joined(arithmetic, _misplaced_hint(tiling, start))
    if likely_address is None:
        return _joined(arithmetic, _stage_hint(tiling, start))
    # No address makes this start right, so the slip is sought in a tile at the likeliest one.
    is_near = start - likely_address < tiling.bytes
    placed = tiling._replace(address=likely_address if is_near else tiling.period_start(start))
    advice = f"The tile is taken to begin at 0: give --address, perhaps {placed.address}."
    return _joined(advice, start_hint(placed, start, target, None))


def _address_hint(tiling: Tiling, start: int, target: Target, likely_address: int) -> str | None:
    """A hint at an address for the tile at which `start` begins a slice, if the tile's address was not given."""
    for address in (likely_address, tiling.period_start(start)):
        moved = tiling._replace(address=address)
        position = moved.slice_at(start)
        if position and address != tiling.address and not errors_in(tiling_findings(moved, target)):
            return f"The tile is taken to begin at 0. With --address {address}, the slice at {position} starts here."
    return None


def _k_step_hint(tiling: Tiling, start: int) -> str | None:
    """A hint if a wrong step along K leads from the first slice of an MMA to this start."""
    mn_size, k_size = tiling.shape
    mn_multiple, _ = tiling.multiples
    for mn in range(0, mn_size, max(USUAL_MN_STEP, mn_multiple)):
        first = tiling.start_of(mn, 0)
        for k in range(tiling.slice_k, k_size, tiling.slice_k):
            wanted = tiling.start_of(mn, k)
            if start == first + tiling.storage.byte_of(k):
                slip = _along_the_row(tiling)
            elif is_undivided(start - first, wanted - first):
                slip = f"the step of {wanted - first} bytes was not divided by 16"
            else:
                continue
            return f"If {Position(mn, k)} was meant, {slip}. That slice starts at {wanted}."
    return None


def _along_the_row(tiling: Tiling) -> str:
    if tiling.major is Major.K:
        return f"the start ran past its {tiling.atom.width}-byte row, and must jump to the next column of atoms"
    return "the start stepped along a row, but in an MN-major tile K runs across the rows"


def _joined(*hints: str | None) -> str | None:
    return " ".join(hint for hint in hints if hint) or None


def _undivided_address_hint(tiling: Tiling, start: int) -> str | None:
    if not tiling.address or not is_undivided(start, tiling.address):
        return None
    return undivided_hint("If the first slice was meant, the address", tiling.address)


def _period_hint(tiling: Tiling, start: int) -> str | None:
    rows = rows_off_period(tiling.swizzle, start)
    if not rows or tiling.swizzle is Swizzle.NONE:
        return None
    return (
        f"The start is {count(rows, 'row')} off the swizzle's period:"
        f" if the tile begins there, align it to {tiling.atom.size} bytes."
    )


def _misplaced_hint(tiling: Tiling, start: int) -> str | None:
    """A hint for a start inside the tile."""
    if off_period := _period_hint(tiling, start):
        return off_period
    if tiling.slice_at(start - CHUNK) or tiling.slice_at(start + CHUNK):
        step = tiling.start_of(0, tiling.slice_k) - tiling.address
        if tiling.major is Major.K and tiling.atom.width > SLICE_BYTES:
            return (
                f"The start is 16 bytes off: a step along K is {step} bytes, which adds {step // CHUNK} to the field."
            )
        return "The start is 16 bytes off, which is 1 in its field."
    mn, k = tiling.element_at(start)
    if k % tiling.slice_k:
        return f"The element there has k={k}, and slices begin at multiples of {tiling.slice_k}."
    mn_multiple, _ = tiling.multiples
    if tiling.major is Major.MN:
        return f"It suits only an MMA that reads at most {-mn % mn_multiple} elements along MN, from mn={mn}."
    return f"The element there has mn={mn}, and slices begin at multiples of {mn_multiple}."


def _stage_hint(tiling: Tiling, start: int) -> str | None:
    """A hint if a start outside the tile is that of a slice in another pipeline stage."""
    stages = (start - tiling.address) // tiling.bytes
    stage = tiling._replace(address=tiling.address + stages * tiling.bytes)
    position = stage.slice_at(start)
    if stage.address < 0 or not position:
        return None
    return f"The slice at {position} of a like tile at {stage.address} starts here: is that another pipeline stage?"
