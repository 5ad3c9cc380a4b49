"""Whether a descriptor is a slice of a tile, judged by the bytes that an MMA reads through it.

A descriptor does not hold the MMA's M or N, so a slice is taken to run from its start to the tile's end along MN.
"""

from collections.abc import Iterator

from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import LeadingMode, Major
from gpudesc.findings import Finding, errors_in, explain, rule
from gpudesc.geometry.footprint import LBO
from gpudesc.geometry.mistakes import offset_slip
from gpudesc.geometry.storage import CHUNK
from gpudesc.memory.tiles.rules import tiling_findings
from gpudesc.memory.tiles.slice_mistakes import USUAL_MN_STEP, offset_hint, start_hint, swizzle_hint
from gpudesc.memory.tiles.tiling import Position, Tiling
from gpudesc.phrases import count
from gpudesc.targets import Target

SLICE = rule("tile.slice", "9.7.18.3", "A descriptor reads the bytes of one slice of its tile")

explain(
    SLICE,
    why="""A descriptor can be legal and still read the wrong bytes. Given the tile, its swizzle and strides are fixed,
        and it must start where a slice does. Here the step of 32 bytes to the second slice was added without dividing
        it by 16.""",
    example="""
        - gpudesc tile --type bf16 --major k --shape 128,64 --address 1024 --descriptor 0x4000404000010060
        + gpudesc tile --type bf16 --major k --shape 128,64 --address 1024 --descriptor 0x4000404000010042
    """,
    fix="Take the value from the list that `gpudesc tile` prints. The hint names the slip if it is a usual one.",
    exceptions="""An offset that the MMA does not use, such as the LBO of a swizzled K-major tile, may have any value. A
        start at a row where few kernels begin gives a note.""",
)

Matrix = SmemDescriptor | WgmmaDescriptor


def slice_of(tiling: Tiling, descriptor: Matrix) -> Position | None:
    """Where the slice begins that the descriptor reads, if it reads one."""
    position = tiling.slice_at(descriptor.start_address)
    return None if any(_field_findings(tiling, descriptor)) else position


def slice_findings(tiling: Tiling, descriptor: Matrix, target: Target, likely_address: int | None) -> Iterator[Finding]:
    """Each way in which a descriptor is no slice. `likely_address` is a guess at the tile's, if that was not given."""
    yield from _start_findings(tiling, descriptor.start_address, target, likely_address)
    yield from _field_findings(tiling, descriptor)
    if slice_of(tiling, descriptor) is None:
        yield from _other_tiles(tiling, descriptor, target)


def _start_findings(tiling: Tiling, start: int, target: Target, likely_address: int | None) -> Iterator[Finding]:
    if position := tiling.slice_at(start):
        # A slip often lands on another slice, but on one that few kernels read.
        if position.mn % USUAL_MN_STEP and (hint := start_hint(tiling, start, target, likely_address)):
            yield SLICE.note(f"few kernels begin a slice at mn={position.mn}", hint)
        return
    if start in tiling.span:
        below = next(address for address in range(start, -1, -CHUNK) if tiling.slice_at(address))
        message = (
            f"start_address is {start}, where no slice begins:"
            f" it is {count(start - below, 'byte')} past {below}, the slice at {tiling.slice_at(below)}"
        )
    else:
        message = f"start_address is {start}, must lie in the tile, from {tiling.span[0]} to {tiling.span[-1]}"
    yield SLICE.error(message, start_hint(tiling, start, target, likely_address))


def _field_findings(tiling: Tiling, descriptor: Matrix) -> Iterator[Finding]:
    """What is wrong apart from the start."""
    if descriptor.swizzle is not tiling.swizzle:
        yield SLICE.error(
            f"swizzle is {descriptor.swizzle}, must be {tiling.swizzle}", swizzle_hint(tiling, descriptor)
        )
    position = tiling.slice_at(descriptor.start_address) or Position(0, 0)
    used = tiling.offsets_in_use(position.mn)
    for field, wanted in used.items():
        given = descriptor.leading_byte_offset if field == LBO else descriptor.stride_byte_offset
        if given != wanted:
            message = f"{field} is {given}, must be {wanted}, {_step_in_words(tiling, field)}"
            yield SLICE.error(message, offset_hint(tiling, descriptor, field, used))
    # The swizzle sees only the bits of the line number that are in its mask.
    if descriptor.base_offset & tiling.atom.mask:
        hint = "The tile begins on its swizzle's period, and all its slices share that pattern."
        yield SLICE.error(f"base_offset is {descriptor.base_offset}, must be 0", hint)
    is_absolute = isinstance(descriptor, SmemDescriptor) and descriptor.leading_mode is LeadingMode.ABSOLUTE
    if is_absolute and tiling.major is Major.MN:
        yield SLICE.error("leading_mode is absolute, must be relative for an MN-major tile")


def _step_in_words(tiling: Tiling, field: str) -> str:
    contiguous, other = ("K", "MN") if tiling.major is Major.K else ("MN", "K")
    if field == tiling.steps.along:
        return f"the step along {contiguous} to the next column of atoms"
    return f"the step along {other} to the next {tiling.atom.rows} rows"


def _other_tiles(tiling: Tiling, descriptor: Matrix, target: Target) -> Iterator[Finding]:
    """A note for each tile that differs from this one in one way, and of which the descriptor is a usual slice."""
    others = {f"had swizzle {descriptor.swizzle}": tiling._replace(swizzle=descriptor.swizzle)}
    if tiling.major is Major.K:
        others["were MN-major"] = tiling._replace(major=Major.MN)
    elif not _has_mistaken_lbo(tiling, descriptor):
        others["were K-major"] = tiling._replace(major=Major.K)
    for change, other in others.items():
        position = None if errors_in(tiling_findings(other, target)) else slice_of(other, descriptor)
        if position and position.mn % USUAL_MN_STEP == 0:
            yield SLICE.note(f"the descriptor would be the slice at {position} if the tile {change}")


def _has_mistaken_lbo(tiling: Tiling, descriptor: Matrix) -> bool:
    """Whether a usual mistake explains the LBO. A swizzled K-major tile takes any LBO, so a fit proves nothing."""
    is_ignored = LBO not in tiling._replace(major=Major.K).offsets_in_use(0)
    return is_ignored and offset_slip(descriptor.leading_byte_offset, tiling.offsets[LBO]) is not None
