"""From a descriptor to the shared-memory address of each element, and back."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs

from gpudesc.arguments import to_integer
from gpudesc.decoding.values import decode
from gpudesc.descriptors.base import Packed
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import ElementType, LeadingMode, Major, Swizzle, to_element_type, to_major
from gpudesc.findings import DescriptorError, Finding, bad_argument, rule
from gpudesc.memory.storage import Packing, Storage, capacity_findings, operand_findings, to_packing, to_shape
from gpudesc.swizzles import ATOMS, Atom
from gpudesc.targets import Target

UNDEFINED = rule("layout.undefined", "9.7.18.3.3", "The ISA defines a layout for this swizzle and major-ness")
OVERLAP = rule("layout.overlap", "9.7.18.3", "No two elements of an operand share an address")
ROW = rule("layout.row", "9.7.18.3.3", "A swizzled K-major slice stays within one row of its atom")
UNCONFIRMED = rule("layout.unconfirmed", "gpudesc", "Says that addresses rest on a formula that the ISA does not state")

LBO, SBO = "leading_byte_offset", "stride_byte_offset"


class Steps(NamedTuple):
    """The field that steps from an atom to the next along the contiguous dimension, and the one that steps across."""

    along: str
    across: str

    @classmethod
    def of(cls, major: Major, swizzle: Swizzle) -> "Steps":
        return cls(SBO, LBO) if major is Major.MN and swizzle is Swizzle.NONE else cls(LBO, SBO)


def least_end(fields: dict[str, Any], major: Major, rows: int, row_bytes: int) -> int:
    """A lower bound on where an operand ends, from a reading's fields. An unknown one counts as 0."""
    atom, steps = ATOMS[fields["swizzle"]], Steps.of(major, fields["swizzle"])
    # Past its row, a swizzled K-major slice follows no formula that is certain.
    uses_along = major is Major.MN or fields["swizzle"] is Swizzle.NONE
    along = (row_bytes - 1) // atom.width * (fields[steps.along] or 0) * uses_along
    across = (rows - 1) // atom.rows * (fields[steps.across] or 0)
    return int((fields["start_address"] or 0) + along + across + (rows - 1) % atom.rows * atom.width + 16)


def to_matrix_descriptor(value: "str | Packed", target: Target | str | None = None) -> SmemDescriptor | WgmmaDescriptor:
    if isinstance(value, SmemDescriptor | WgmmaDescriptor):
        return value
    reading = decode(value, target=target)[0]
    if reading.format not in ("smem", "wgmma"):
        hint = "Write all 16 hex digits of a value under 2^32."
        raise bad_argument(f"this reads as {reading.format}, not as a shared-memory descriptor", hint)
    return to_matrix_descriptor(reading.to_descriptor())


def _to_descriptor(value: "str | Packed") -> SmemDescriptor | WgmmaDescriptor:
    return to_matrix_descriptor(value)


@attrs.frozen
class Layout:
    """The bytes that one MMA reads through a descriptor, for an operand of `shape` (MN, K).

    The address of an element smaller than a byte is the byte that holds its first bit.
    """

    descriptor: SmemDescriptor | WgmmaDescriptor = attrs.field(converter=_to_descriptor)
    type: ElementType = attrs.field(kw_only=True, converter=to_element_type)
    major: Major = attrs.field(kw_only=True, converter=to_major)
    shape: tuple[int, int] = attrs.field(kw_only=True, converter=to_shape)
    packing: Packing | None = attrs.field(kw_only=True, default=None, converter=to_packing)

    def __attrs_post_init__(self) -> None:
        if self.major is Major.K and self.descriptor.swizzle is Swizzle.B128_ATOM32:
            hint = "32-byte atoms are for MN-major tf32. tcgen05 writes plain 128B as code 2."
            raise DescriptorError([UNDEFINED.error("no layout is defined for K-major with 32-byte atoms", hint)])

    @property
    def _storage(self) -> Storage:
        return Storage.of(self.type, self.packing)

    @property
    def _atom(self) -> Atom:
        return ATOMS[self.descriptor.swizzle]

    @property
    def _steps(self) -> Steps:
        return Steps.of(self.major, self.descriptor.swizzle)

    @property
    def _is_absolute(self) -> bool:
        return self.major is Major.K and getattr(self.descriptor, "leading_mode", None) is LeadingMode.ABSOLUTE

    @property
    def _extent(self) -> tuple[int, int]:
        """Rows, and elements in a row: a row runs along the contiguous dimension."""
        return self.shape if self.major is Major.K else self.shape[::-1]

    @property
    def _row_start(self) -> int:
        """How far into its atom's row a swizzled K-major slice begins."""
        return self.descriptor.start_address % self._atom.width if self.major is Major.K else 0

    def _row_offset(self, row: int) -> int:
        atom, step = self._atom, getattr(self.descriptor, self._steps.across)
        return int(row // atom.rows * step + row % atom.rows * atom.width)

    def _byte_address(self, byte: int) -> int:
        """The unswizzled address of a byte of row 0."""
        width, step = self._atom.width, int(getattr(self.descriptor, self._steps.along))
        position = self._row_start + byte
        if self._is_absolute and position >= width:
            return step + position - width
        return self.descriptor.start_address - self._row_start + position // width * step + position % width

    def _locate(self, row: int, byte: int) -> int:
        return self._atom.swizzle(self._row_offset(row) + self._byte_address(byte), self.descriptor.base_offset)

    def address(self, mn: int, k: int) -> int:
        """The byte address of one element."""
        mn, k = to_integer(mn, "mn"), to_integer(k, "k")
        if not (0 <= mn < self.shape[0] and 0 <= k < self.shape[1]):
            raise bad_argument(f"element ({mn}, {k}) lies outside the shape {self.shape[0]} x {self.shape[1]}")
        row, column = (mn, k) if self.major is Major.K else (k, mn)
        return self._locate(row, self._storage.byte_of(column))

    def addresses(self) -> list[list[int]]:
        """The address of every element, indexed [mn][k]."""
        storage, (rows, columns) = self._storage, self._extent
        across = [self._row_offset(row) for row in range(rows)]
        along = [self._byte_address(storage.byte_of(column)) for column in range(columns)]
        outer, inner = (across, along) if self.major is Major.K else (along, across)
        # Atom.swizzle, written out because a call for each element would cost more than all the rest.
        base, down, mask = self.descriptor.base_offset << 7, 7 - self._atom.shift, self._atom.mask << self._atom.shift
        return [[(a := x + y) ^ (a - base) >> down & mask for y in inner] for x in outer]

    def elements_at(self, address: int) -> list[tuple[int, int]]:
        """The (mn, k) of each element with a bit in this byte: none, one, or several if narrow or overlapping."""
        plain = self._atom.swizzle(to_integer(address, "address"), self.descriptor.base_offset)
        (rows, columns), storage = self._extent, self._storage
        owners: dict[int, list[int]] = {}
        for column in range(columns):
            first = storage.byte_of(column)
            bit = (column % 16 if storage.padded else column) * storage.bits % 8
            for byte in range(first, first + (bit + storage.bits + 7) // 8):
                owners.setdefault(self._byte_address(byte), []).append(column)
        found = [(row, column) for row in range(rows) for column in owners.get(plain - self._row_offset(row), ())]
        return sorted(found if self.major is Major.K else [(column, row) for row, column in found])

    def reads_same_bytes(self, other: "Layout | str | Packed") -> bool:
        """Whether another descriptor puts every element at the same address, whatever its unused bits hold."""
        other = other if isinstance(other, Layout) else attrs.evolve(self, descriptor=other)
        return self.addresses() == other.addresses()

    @property
    def _row_bytes(self) -> int:
        return self._storage.byte_of(self._extent[1] - 1) + (self.type.bits + 7) // 8

    def _chunks(self) -> Iterator[tuple[int, int, int]]:
        """The row, first byte in the row, and address of each 16-byte chunk."""
        for row, byte in itertools.product(range(self._extent[0]), range(0, self._row_bytes, 16)):
            yield row, byte, self._locate(row, byte)

    def _first_element(self, row: int, byte: int) -> tuple[int, int]:
        column = -(-byte * 8 // self._storage.pitch)
        return (row, column) if self.major is Major.K else (column, row)

    @property
    def span(self) -> range:
        """The addresses from the first 16-byte chunk that is read to the end of the last."""
        addresses = [address for _, _, address in self._chunks()]
        return range(min(addresses), max(addresses) + 16)

    def strides(self) -> dict[str, str]:
        """What the LBO and the SBO do for this operand, in words."""
        atom, (rows, _), steps = self._atom, self._extent, self._steps
        contiguous, other = ("K", "MN") if self.major is Major.K else ("MN", "K")
        crosses = self._row_start + self._row_bytes > atom.width
        words = {
            steps.along: f"the step along {contiguous} to the next {atom.width} bytes of each row"
            if crosses
            else f"unused: along {contiguous} the operand stays within one atom, which is {atom.width} bytes wide",
            steps.across: f"the step along {other} to the next {atom.rows} rows"
            if rows > atom.rows
            else f"unused: along {other} the operand stays within one atom, which is {atom.rows} rows high",
        }
        if self._is_absolute and crosses:
            words[LBO] = f"the address at which each row continues after its first {atom.width - self._row_start} bytes"
        return {LBO: words[LBO], SBO: words[SBO]}

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Overlap, a span past shared memory, a swizzle that does not suit the operand, and unconfirmed formulas."""
        descriptor, storage = self.descriptor, self._storage
        found = [*operand_findings(self.type, storage, self.major, descriptor.target)]
        found += descriptor.check(major=self.major, type=self.type) if isinstance(descriptor, SmemDescriptor) else ()
        hint = "The offset fields count 16-byte units: were they divided by 16?"
        found += capacity_findings(self.span.stop, descriptor.target, "the operand ends at byte", hint)
        return (*found, *self._overlap(), *self._doubts())

    def _overlap(self) -> Iterator[Finding]:
        seen: dict[int, tuple[int, int]] = {}
        for row, byte, address in self._chunks():
            if (first := seen.setdefault(address, (row, byte))) != (row, byte):
                pair = f"{self._first_element(*first)} and {self._first_element(row, byte)}"
                hint = f"An atom takes {self._atom.size} bytes, so each offset in use must step at least that far."
                yield OVERLAP.warning(f"elements {pair} are both read from address {address}", hint)
                return

    def _doubts(self) -> Iterator[Finding]:
        swizzled = self.descriptor.swizzle is not Swizzle.NONE
        room = self._atom.width - self._row_start
        if swizzled and self.major is Major.K and not self._is_absolute and self._row_bytes > room:
            message = f"a row of {self._row_bytes} bytes leaves its atom after {room}; the ISA defines no address there"
            yield ROW.warning(message, "The LBO is taken as the step, as Triton does. One MMA usually reads 32 bytes.")
        if (
            not self.descriptor.base_offset
            and swizzled
            and self.descriptor.start_address % self._atom.size >= self._atom.width
        ):
            message = f"the start lies some rows into the swizzle's {self._atom.size}-byte period"
            yield ROW.note(message, "That suits a slice of an aligned tile. A tile that begins here is misaligned.")
        for doubtful, what in (
            (swizzled and self.descriptor.base_offset, "the effect of a non-zero base offset"),
            (self._is_absolute, "the formula for an absolute LBO"),
            (self.type.bits < 8, f"the {'padded' if self._storage.padded else 'dense'} packing of {self.type}"),
        ):
            if doubtful:
                yield UNCONFIRMED.note(f"{what} is inferred from the ISA and from compilers, and is unconfirmed")

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"addresses": self.addresses(), "strides": self.strides(), "findings": findings}

    def _repr_svg_(self) -> str:
        from gpudesc.render.layout_svg import layout_svg

        return layout_svg(self)

    def to_svg(self) -> str:
        """A labelled picture of the first atoms, as the MMA sees them and as they lie in shared memory."""
        return self._repr_svg_()
