"""The rules that an MMA operand fits shared memory without overlap. They take partly known descriptors."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.enums import LeadingMode, Major, Swizzle
from gpudesc.findings import Finding, explain, rule
from gpudesc.geometry.footprint import LBO, SBO, Footprint, RowByte
from gpudesc.geometry.mistakes import swapped_hint, undivided_hint
from gpudesc.geometry.storage import CHUNK, capacity_findings, shared_memory
from gpudesc.targets import Target

OVERLAP = rule("layout.overlap", "9.7.18.3", "No two elements of an operand share an address")
ROW = rule("layout.row", "9.7.18.3.3", "A swizzled K-major slice stays within one row of its atom")

explain(
    OVERLAP,
    why="""The LBO and the SBO are the distances between a tile's atoms, its blocks of 8 rows. If one is less than an
        atom takes, the MMA reads the same bytes as different rows. The usual causes are an offset that was divided by
        16 twice, and swapped offsets.""",
    example="""
        - add.s64 desc_a, start, 0x4000000400010000; // 128B swizzle, SBO 64
        + add.s64 desc_a, start, 0x4000004000010000; // 128B swizzle, SBO 1024
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 1, 1, 1, 0, 0;
    """,
    fix="Take each offset in bytes, and divide it by 16 once. `gpudesc tile` gives both for a tile.",
    exceptions="""The finding is a warning, since the ISA does not forbid it. An offset is not judged if it is unknown,
        or if the operand has only one atom in that direction.""",
)

# An offset that was not divided by 16 is at least 16 times the smallest atom.
_LEAST_UNDIVIDED = CHUNK * 128


class MatrixShape(NamedTuple):
    """What an MMA reads through one descriptor: `mn` x `k` elements, which take `bits` bits each, padding included."""

    major: Major
    mn: int
    k: int
    bits: int
    element_bits: int

    def footprint(self, reading: Reading) -> Footprint | None:
        """The footprint with each unknown bit as 0, which is the least it can be. None if the ISA has no layout."""
        swizzle = reading.fields["swizzle"]
        if swizzle is None or (swizzle is Swizzle.B128_ATOM32 and self.major is Major.K):
            return None
        rows, columns = (self.mn, self.k) if self.major is Major.K else (self.k, self.mn)
        fields = layout_of(reading).fields
        least = {name: fields[name].extract(reading.value) * CHUNK for name in ("start_address", LBO, SBO)}
        return Footprint(
            major=self.major,
            rows=rows,
            row_bytes=max(columns * self.bits // 8, 1),
            swizzle=swizzle,
            start_address=least["start_address"],
            leading_byte_offset=least[LBO],
            stride_byte_offset=least[SBO],
            is_absolute=reading.fields.get("leading_mode", LeadingMode.RELATIVE) is not LeadingMode.RELATIVE,
        )


def swap_hint(footprint: Footprint, target: Target) -> str | None:
    """A hint if exchanging the LBO and the SBO makes a faulty footprint a sound one."""
    swapped = footprint.with_offsets_swapped()
    fits = swapped.least_end <= shared_memory(target)
    if footprint.is_absolute or not fits or swapped.first_overlap():
        return None
    return swapped_hint(footprint)


def operand_findings(reading: Reading, shape: MatrixShape) -> Iterator[Finding]:
    """Whether an operand fits shared memory without overlap."""
    footprint = shape.footprint(reading)
    if footprint is None:
        return
    yield from _capacity(footprint, (shape.mn, shape.k), reading.target)
    # A slice that is wider than its atom is another matter: compilers step it by the LBO on purpose.
    if footprint.leaves_its_atom and footprint.row_bytes <= footprint.atom.width:
        message = (
            f"the start lies {footprint.row_start} bytes into a row of {footprint.atom.width},"
            f" so {footprint.row_bytes} bytes of K leave the atom"
        )
        yield ROW.warning(message, "Step to the next column of atoms; was the step divided by 16?")
    known = frozenset(field for field in (LBO, SBO) if reading.fields[field] is not None)
    yield from _overlap(attrs.evolve(footprint, start_address=0), known, reading.target)


def _capacity(footprint: Footprint, shape: tuple[int, int], target: Target) -> Iterator[Finding]:
    field = max(footprint.steps, key=footprint.reach)
    offset, hint = footprint.offset(field), None
    if offset >= _LEAST_UNDIVIDED:
        meant = offset // CHUNK
        hint = undivided_hint(f"If {field} is meant to be {meant} bytes, it", meant)
    what = f"with {field} {offset}, its {shape[0]} x {shape[1]} elements reach at least byte"
    return capacity_findings(footprint.least_end, target, what, hint)


@functools.lru_cache(maxsize=1024)
def _overlap(footprint: Footprint, known: frozenset[str], target: Target) -> tuple[Finding, ...]:
    """Findings about overlap. In a direction whose step is unknown or undefined, only the first atom is looked at."""
    atom, steps = footprint.atom, footprint.steps
    if steps.along not in known or footprint.is_swizzled_k_major:
        footprint = attrs.evolve(footprint, row_bytes=min(footprint.row_bytes, atom.width))
    if steps.across not in known:
        footprint = attrs.evolve(footprint, rows=min(footprint.rows, atom.rows))
    if not (overlap := footprint.first_overlap()):
        return ()
    hint = swap_hint(footprint, target) if known == {LBO, SBO} else None
    hint = hint or "Is the swizzle the one intended? Was the offset divided by 16 twice?"
    return (OVERLAP.warning(_overlap_message(footprint, *overlap), hint),)


def _overlap_message(footprint: Footprint, first: RowByte, second: RowByte) -> str:
    atom, steps = footprint.atom, footprint.steps
    same_rows = first.row // atom.rows == second.row // atom.rows
    same_columns = first.byte // atom.width == second.byte // atom.width
    if same_rows or same_columns:
        field = steps.along if same_rows else steps.across
        return (
            f"{field} is {footprint.offset(field)}, but {atom.rows} rows take {atom.size} bytes"
            f" with swizzle {footprint.swizzle}, so rows overlap"
        )
    return (
        f"{LBO} {footprint.leading_byte_offset} and {SBO} {footprint.stride_byte_offset} put"
        f" byte {first.byte} of row {first.row} and byte {second.byte} of row {second.row} at one address"
    )
