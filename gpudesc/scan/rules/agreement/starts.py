"""The rule that a slice starts in the first row of a swizzle atom, and where the copy that fills it writes.

TMA and the MMAs both swizzle by address bits. So a tile may lie whole 128-byte lines off the swizzle's period, as some
in CUTLASS do, provided that what writes it starts there too.
"""

from collections.abc import Sequence

from gpudesc.enums import Major, Swizzle
from gpudesc.findings import Finding, explain, rule
from gpudesc.geometry.footprint import Footprint
from gpudesc.geometry.mistakes import rows_off_period
from gpudesc.geometry.storage import CHUNK, SLICE_BYTES
from gpudesc.ptx.shared_layout import FIRST_ADDRESS, PlacedVariable, SharedLayout
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.feeds import Transfer
from gpudesc.scan.rules.agreement.tiles import Extent
from gpudesc.scan.rules.agreement.uses import SiteFinding, SliceUse
from gpudesc.scan.values.affine.addresses import is_followed, lowest, others_keep, staged_values, variable_of
from gpudesc.swizzles import LINE

START = rule("slice.start", "9.7.18.3.3", "A slice starts in the first row of an atom of its tile, on a whole K slice")

explain(
    START,
    why="""A swizzle permutes the 16-byte chunks of a row by bits of the shared-memory address, in a pattern that
        repeats after 8 rows. A descriptor that starts inside this period reads other rows than were meant, or puts
        their chunks in another order. The usual causes are a tile that is not aligned, an offset in elements, a K
        step past the end of a row, and an address that is divided by 16 twice.""",
    example="""
          add.s64 desc_a, start, 0x4000004000010000; // at smem, 128B swizzle, SBO 1024
        - add.s64 desc_b, desc_a, 520; // 8320 bytes on, which is 128 past a multiple of 1024
        + add.s64 desc_b, desc_a, 512; // 8192 bytes on
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1, 0, 0;
    """,
    fix="""Align every tile and stage to the period: 1024 bytes for the 128B swizzle, 512 for 64B and 256 for 32B. Give
        the copy and the descriptor the same address.""",
    exceptions="""The finding is only a warning. A tile may lie a multiple of 128 bytes off the period if a copy into
        its variable does too, as in some of CUTLASS's kernels, or if all tiles of A and B do. A descriptor with a base
        offset is not judged. A tile may start beside a copy if threads or other boxes may fill it.""",
)


class Starts:
    """Judges the starts of one function's slices against the addresses of its copies and its other tiles."""

    def __init__(
        self, extents: Sequence[Extent], transfers: Sequence[Transfer], layout: SharedLayout, evidence: Evidence
    ) -> None:
        self.layout, self._evidence = layout, evidence
        loads = [each for each in transfers if each.copy.is_load]
        self._written = {address for load in loads for address in load.addresses}
        # Where a copy cannot be placed, it may lie anywhere.
        self._knows_every_copy = all(load.addresses for load in loads)
        self._shifts: dict[tuple[PlacedVariable, int], set[int]] = {}
        self._extents = extents

    def first_fault(self, extent: Extent) -> SiteFinding | None:
        first = extent.tile.slices[0]
        finding = self._divided_twice(first) or self._off_period(first)
        return SiteFinding(first.site, first.name, finding) if finding else None

    def later_fault(self, extent: Extent) -> SiteFinding | None:
        for own in extent.tile.slices[1:]:
            if not own.is_faulty and (finding := self._off_period(own, extent.tile.slices[0])):
                return SiteFinding(own.site, own.name, finding)
        return None

    def _divided_twice(self, own: SliceUse) -> Finding | None:
        """A finding if a start cannot be that of a tile, and 16 times that start can."""
        address = lowest(own.start)
        meant = address * CHUNK
        is_off_copy = (
            meant in self._written and address not in self._written and _misplaced(own.pattern.footprint, address)
        )
        variable = self.layout.variable_at(meant) if address < FIRST_ADDRESS or is_off_copy else None
        if not (variable and is_followed(own.start) and self._evidence.takes(own.site, START, own.origin, address)):
            return None
        place = f"{variable.label} + {meant - variable.start}"
        message = f"operand {own.name} starts at {address:#x}, a 16th of the address of {place}"
        return START.warning(message, "Was the address divided by 16 twice? Shift it right by 4 bits once.")

    def _shifts_in(self, variable: PlacedVariable, period: int) -> set[int]:
        """The offsets from the period at which a tile may lie: those of the copies, or one that all A and B share."""
        if (variable, period) not in self._shifts:
            shifts = {address % period for address in self._written if self.layout.variable_at(address) == variable}
            tiles = [extent for extent in self._extents if variable_of(extent.start, self.layout) == variable]
            common = {lowest(extent.start) % period // LINE * LINE for extent in tiles}
            has_both = {extent.tile.name for extent in tiles} == {"a", "b"}
            # A variable that is itself off the period shifts whatever threads write into it.
            shifts |= common if len(common) == 1 and (has_both or variable.start % period in common) else set()
            self._shifts[variable, period] = {shift for shift in shifts if shift % LINE == 0} | {0}
        return self._shifts[variable, period]

    def _off_period(self, own: SliceUse, first: SliceUse | None = None) -> Finding | None:
        footprint = own.pattern.footprint
        period = footprint.atom.size
        if footprint.swizzle is Swizzle.NONE or own.pattern.has_base_offset or not others_keep(own.start, period):
            return None
        addresses = staged_values(own.start)
        if not any(_misplaced(footprint, address) for address in addresses):
            return None
        variable = variable_of(own.start, self.layout)
        if not (variable and (self.layout.is_exact or variable.alignment >= period)):
            return None
        shifts = self._shifts_in(variable, period) if self._knows_every_copy else range(0, period, LINE)
        for address in addresses:
            is_misplaced = all(_misplaced(footprint, address - shift) for shift in shifts)
            if is_misplaced and self._evidence.takes(own.site, START, own.origin, address):
                place = f"operand {own.name} starts at {variable.label} + {address - variable.start}"
                hint = _hint(own, first, variable, address)
                return START.warning(f"{place}, {_misplaced(footprint, address)}", hint)
        return None


def _misplaced(footprint: Footprint, address: int) -> str | None:
    """Words for how an address fails to be the start of a slice, or None if it can be one."""
    atom = footprint.atom
    byte = address % atom.width
    if rows_off_period(footprint.swizzle, address):
        return f"{address % atom.size} bytes into the {atom.size}-byte period of swizzle {footprint.swizzle}"
    if footprint.major is Major.MN:
        leaves_row = byte + min(footprint.row_bytes, atom.width) > atom.width
        return f"{byte} bytes into a row of {atom.width}, so its rows leave their atoms" if leaves_row else None
    if byte % SLICE_BYTES and footprint.row_bytes % SLICE_BYTES == 0:
        return f"{byte} bytes into a row whose K slices take {SLICE_BYTES}"
    return None


def _hint(own: SliceUse, first: SliceUse | None, variable: PlacedVariable, address: int) -> str:
    footprint = own.pattern.footprint
    period, width = footprint.atom.size, footprint.atom.width
    if address != lowest(own.start) and not _misplaced(footprint, lowest(own.start)):
        return f"The first stage or trip is right. Step by a multiple of {period} bytes."
    if first and footprint.major is Major.K:
        column = footprint.rows * width
        return (
            f"After {width} bytes of K, go to the next column of atoms: {column} bytes on, for {footprint.rows} rows."
        )
    if variable.start % period and not _misplaced(footprint, address - variable.start):
        return f"ptxas puts {variable.label} at {variable.start:#x}. Declare it with an alignment of {period}."
    if address % LINE:
        return "Start at the tile's first byte. Was an offset in elements taken for one in bytes?"
    return f"Align the tile to {period} bytes."
