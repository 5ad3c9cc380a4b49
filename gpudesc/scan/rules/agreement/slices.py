"""The rules that the K slices of a tile follow each other without overlap or gaps."""

import math
from collections.abc import Hashable, Iterator, Sequence

from gpudesc.enums import Major
from gpudesc.findings import Finding, explain, naming, rule
from gpudesc.geometry.footprint import Footprint
from gpudesc.geometry.mistakes import is_undivided, step_hint, swapped_hint, undivided_hint
from gpudesc.geometry.pattern import Pattern
from gpudesc.geometry.storage import SLICE_BYTES
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.starts import Starts
from gpudesc.scan.rules.agreement.tiles import Extent, OperandTile, Step
from gpudesc.scan.rules.agreement.uses import SiteFinding, SliceUse
from gpudesc.scan.values.affine.addresses import variable_of
from gpudesc.scan.values.affine.forms import Affine
from gpudesc.swizzles import ATOMS

STEP = rule("slice.step", "9.7.18.3.3", "The MMAs into one accumulator step through A and B together, without overlap")
GAP = rule("slice.gap", "9.7.18.3.3", "What lies between the atoms or the slices of a tile is read by some MMA")

explain(
    STEP,
    why="""One MMA reads a slice of each tile, usually 32 bytes of K, so a kernel adds a step to both descriptors
        between MMAs. If a step is wrong, the slices of A and B no longer belong together, and the sums are wrong with
        no fault on the GPU. The usual cause is the unit: a descriptor counts in 16 bytes.""",
    example="""
          add.s64 desc_a, start, 0x4000004000010000; // at smem, 128B swizzle, SBO 1024
          add.s64 desc_b, desc_a, 512; // 8192 bytes on
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1, 0, 0;
        - add.s64 desc_a, desc_a, 32;
        + add.s64 desc_a, desc_a, 2; // 32 bytes
          add.s64 desc_b, desc_b, 2;
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1, 0, 0;
    """,
    fix="""In a swizzled K-major tile, add 2 to the descriptor for each slice until the row ends. `gpudesc tile` lists
        the descriptors of all slices of any tile.""",
    exceptions="""The finding is only a warning. The slices may come in any order that A and B share. An operand may
        stand still if it is a part of a split-precision product, or if it has at most 16 rows and no copy fills it,
        like the matrix of ones by which kernels sum rows. Both may stand still, as in a benchmark, unless a tensor map
        brings rows of several slices.""",
)
explain(
    GAP,
    why="""A tile is made of atoms, blocks of 8 rows that are as wide as the swizzle, and these normally lie back to
        back. Bytes between them that no MMA reads mean that the descriptor has a narrower swizzle or a larger stride
        than the tile, or that a K step skips a slice. The MMA then multiplies the wrong elements.""",
    example="""
        - add.s64 desc_a, start, 0x8000004000010000; // 64B swizzle, SBO 1024
        + add.s64 desc_a, start, 0x4000004000010000; // 128B swizzle, SBO 1024
          add.s64 desc_b, desc_a, 512; // 8192 bytes on
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1, 0, 0;
    """,
    fix="""Give the descriptor the swizzle with which the tile was written. In a K-major tile the SBO is then 8 rows:
        1024 bytes for 128B, 512 for 64B and 256 for 32B.""",
    exceptions="""The finding is only a warning. Atoms may lie in any order, as long as some MMA reads those in between,
        and a gap of less than an atom counts as padding. The rule is silent unless `scan` sees all of the kernel's MMAs
        and knows the tile's variable.""",
)

# An operand this narrow that stands still is a column of ones, by which kernels sum rows.
_WIDEST_ONES = 16
# Fewer products with one operand may be the parts of a split-precision product.
_SURELY_NO_SPLIT = 4
_ADDRESS_SPACE = 1 << 18


class _Read:
    """An index of where slices start, by layout, modulo the steps by which stages and warps move them."""

    def __init__(self, tiles: Sequence[OperandTile]) -> None:
        self._constants: dict[Hashable, dict[int, set[int]]] = {}
        self._residues: dict[Hashable, set[int]] = {}
        for tile in tiles:
            by_step = self._constants.setdefault(_kind(tile.pattern.footprint), {})
            by_step.setdefault(tile.slices[0].start.step, set()).update(each.start.constant for each in tile.slices)

    def may_start(self, footprint: Footprint, address: Affine) -> bool:
        kind = _kind(footprint)
        for step, constants in self._constants[kind].items():
            modulus = math.gcd(step, address.step) or _ADDRESS_SPACE
            if (kind, step, modulus) not in self._residues:
                self._residues[kind, step, modulus] = {constant % modulus for constant in constants}
            if address.constant % modulus in self._residues[kind, step, modulus]:
                return True
        return False


def _kind(footprint: Footprint) -> Hashable:
    return footprint.major, footprint.swizzle, footprint.stride_byte_offset


def slice_faults(
    extents: Sequence[Extent], starts: Starts, copied: set[OperandTile], evidence: Evidence, *, sees_every_slice: bool
) -> Iterator[SiteFinding]:
    """At most one finding for each tile, since one mistake breaks several rules. TMA fills the tiles in `copied`."""
    read = _Read([extent.tile for extent in extents])
    for extent in extents:
        tile = extent.tile
        if tile.slices[0].is_faulty:
            continue
        # A start that is wrong from the first slice on explains what follows. A later one follows from a step.
        fault = starts.first_fault(extent)
        is_placed = variable_of(extent.start, starts.layout) is not None
        if not fault and sees_every_slice and is_placed:
            fault = _gap_after_atom(extent, read) or _gap_in_row(extent, read, evidence)
        if fault := fault or _step_fault(tile, tile in copied, is_placed, evidence) or starts.later_fault(extent):
            yield fault


def _fault(own: SliceUse, finding: Finding) -> SiteFinding:
    return SiteFinding(own.site, own.name, finding)


def _gap_after_atom(extent: Extent, read: _Read) -> SiteFinding | None:
    """A finding if no MMA reads the swizzle atom after the tile's first. A dense tile has that, in any order."""
    first, pattern = extent.tile.slices[0], extent.tile.pattern
    footprint = pattern.footprint
    size = footprint.atom.size
    if not footprint.used_offsets or pattern.reads(size):
        return None
    field = min(footprint.used_offsets, key=footprint.offset)
    stride = footprint.offset(field)
    # Less than an atom is padding, and with no stride the atoms repeat on purpose.
    if stride < 2 * size or read.may_start(footprint, first.start.offset(size)):
        return None
    message = (
        f"operand {first.name}: {field} is {stride}, but {footprint.atom.rows} rows take {size} bytes with swizzle"
        f" {footprint.swizzle}, and no MMA reads the {stride - size} bytes in between"
    )
    return _fault(first, GAP.warning(message, _gap_hint(footprint, field)))


def _gap_hint(footprint: Footprint, field: str) -> str:
    size, stride = footprint.atom.size, footprint.offset(field)
    suited = next((swizzle for swizzle, atom in ATOMS.items() if atom.size == stride), None)
    if suited:
        return f"Use swizzle {suited} if the tile has that, or else set {field} to {size}."
    if is_undivided(stride, size):
        return undivided_hint("The offset", size)
    return f"Set {field} to {size}. Are the LBO and the SBO swapped?"


def _gap_in_row(extent: Extent, read: _Read, evidence: Evidence) -> SiteFinding | None:
    """A finding if a step passes over a slice within a swizzled row, and no MMA reads that slice."""
    footprint, k_step = extent.tile.pattern.footprint, extent.tile.pattern.k_step
    if not k_step:
        return None
    for step in extent.tile.steps:
        is_skip = k_step < step.size < footprint.atom.width and step.size % k_step == 0
        is_unread = is_skip and not read.may_start(footprint, step.before.start.offset(k_step))
        if is_unread and evidence.shows(step.after.site, GAP, step.is_taken):
            message = f"{_moves(step)}, but a slice takes {k_step}, and no MMA reads the bytes in between"
            return _fault(
                step.after, naming(GAP.warning(message, step_hint(step.size, k_step)), step.before.site.place)
            )
    return None


def _moves(step: Step) -> str:
    since = "the trip before" if step.is_next_trip else f"the MMA {step.before.site.place}"
    move = f"steps {step.size} bytes" if step.size else "has not moved"
    return f"operand {step.after.name} {move} since {since}"


def _step_fault(tile: OperandTile, is_copied: bool, is_placed: bool, evidence: Evidence) -> SiteFinding | None:
    """The first wrong step. That to a loop's next trip counts only if the tile lies in a known variable."""
    for step in tile.steps:
        if step.is_next_trip and not is_placed:
            continue
        finding = None if step.size == tile.pattern.k_step else _step_finding(tile, step, is_copied)
        if finding and evidence.shows(step.after.site, STEP, step.is_taken):
            return _fault(step.after, naming(finding, step.before.site.place))
    return None


def _step_finding(tile: OperandTile, step: Step, is_copied: bool) -> Finding | None:
    pattern, size, k_step = tile.pattern, step.size, tile.pattern.k_step
    while_partner = f", while {step.partner}" if step.partner else ""
    is_left_out = k_step is None or step.before.start.constant + k_step not in tile.uses_of_start
    if not size:
        if is_left_out and _should_move(tile, step, is_copied):
            hint = step_hint(size, k_step) if k_step else "Step to the next slice of the tile."
            return STEP.warning(f"{_moves(step)}{while_partner}, so the same slice is read again", hint)
        return None
    if pattern.overlaps_itself(size):
        return STEP.warning(f"{_moves(step)}, so the two slices overlap", _overlap_hint(pattern, step))
    if k_step is None:
        return None
    if is_undivided(size, k_step) and is_left_out and (step.partner or step.has_new_registers):
        return STEP.warning(f"{_moves(step)}{while_partner}", step_hint(size, k_step))
    if _has_more_k(pattern, step) and (step.partner or (is_left_out and not pattern.footprint.is_swizzled_k_major)):
        message = f"{_moves(step)}{while_partner}, but its next elements along K lie {k_step} bytes on"
        return STEP.warning(message, _swap_hint(pattern, size) or step_hint(size, k_step))
    return None


def _should_move(tile: OperandTile, step: Step, is_copied: bool) -> bool:
    """Whether an operand that does not move leaves part of its tile unread, and is not being reused on purpose."""
    pattern = tile.pattern
    if pattern.shape.mn <= _WIDEST_ONES and not is_copied:
        return False
    if step.partner:
        # A split-precision product uses every slice of one operand equally often, and then goes on along K.
        return not (tile.is_used_evenly and pattern.k_step in tile.step_sizes)
    stays = tile.step_sizes == {0}
    has_wider_rows = pattern.footprint.is_swizzled_k_major and pattern.k_step is not None
    if step.has_new_registers:
        return stays and (has_wider_rows or len(tile.slices) >= _SURELY_NO_SPLIT)
    # A benchmark repeats one MMA too. If a copy brings more than that reads, the bytes that stay unread are blamed.
    return False


def _has_more_k(pattern: Pattern, step: Step) -> bool:
    """Whether the tile surely goes on along K, so that a step elsewhere cannot be to another tile."""
    footprint = pattern.footprint
    if not footprint.is_swizzled_k_major:
        return 0 < step.size < pattern.span
    position = step.before.start.residue(footprint.atom.width)
    return position is not None and position + 2 * footprint.row_bytes <= footprint.atom.width


def _swap_hint(pattern: Pattern, size: int) -> str | None:
    footprint = pattern.footprint
    if len(footprint.used_offsets) < 2:
        return None
    swapped = pattern._replace(footprint=footprint.with_offsets_swapped())
    return swapped_hint(footprint) if swapped.k_step == size else None


def _overlap_hint(pattern: Pattern, step: Step) -> str:
    footprint, size, k_step = pattern.footprint, step.size, pattern.k_step
    transpose = f"transpose_{step.after.name}"
    if swap := _swap_hint(pattern, size):
        return swap
    if footprint.major is Major.MN and size == SLICE_BYTES:
        return f"That is the step of a K-major tile: should {transpose} be clear?"
    if footprint.is_swizzled_k_major and size == pattern.shape.k * footprint.atom.width:
        return f"That is the step of an MN-major tile: should {transpose} be set?"
    if k_step and is_undivided(size, k_step):
        return step_hint(size, k_step)
    if k_step and size < k_step:
        return step_hint(size, k_step) + (
            "" if footprint.is_swizzled_k_major else " If the step is right, an offset is too large."
        )
    return "Check the step against the swizzle, the LBO and the SBO: `gpudesc tile` gives them all."
