"""From a descriptor to the shared-memory address of each element, and back."""

import functools
from collections.abc import Iterator
from typing import Any

import attrs

from gpudesc.arguments import to_integer
from gpudesc.decoding.values import decode
from gpudesc.descriptors.base import Packed
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.descriptors.reading import Reading
from gpudesc.enums import ElementType, LeadingMode, Major, Swizzle, to_element_type, to_major
from gpudesc.findings import DescriptorError, Finding, bad_argument, rule
from gpudesc.geometry.footprint import Footprint
from gpudesc.geometry.mistakes import rows_off_period
from gpudesc.geometry.operand import TypedFootprint
from gpudesc.geometry.operand_rules import OVERLAP, ROW, swap_hint
from gpudesc.geometry.storage import CHUNK, capacity_findings
from gpudesc.memory.storage import Packing, operand_findings, storage_of, to_packing, to_shape
from gpudesc.swizzles import LINE
from gpudesc.targets import Target

UNDEFINED = rule("layout.undefined", "9.7.18.3.3", "The ISA defines a layout for this swizzle and major-ness")
UNCONFIRMED = rule("layout.unconfirmed", "gpudesc", "Says that addresses rest on a formula that the ISA does not state")


def matrix_reading(value: "str | Packed", target: Target | str | None) -> Reading:
    reading = decode(value, target=target)[0]
    if reading.format not in ("smem", "wgmma"):
        hint = "Give the descriptor of operand A or B. If this is one, write all 16 of its hex digits."
        raise bad_argument(f"this reads as {reading.format}, not as a shared-memory descriptor", hint)
    return reading


def to_matrix_descriptor(value: "str | Packed", target: Target | str | None = None) -> SmemDescriptor | WgmmaDescriptor:
    if isinstance(value, SmemDescriptor | WgmmaDescriptor):
        return value
    return to_matrix_descriptor(matrix_reading(value, target).to_descriptor())


def _to_descriptor(value: "str | Packed") -> SmemDescriptor | WgmmaDescriptor:
    return to_matrix_descriptor(value)


@attrs.frozen
class Layout:
    """The bytes that one MMA reads through a descriptor, for an operand of `shape` (MN, K).

    The address of an element smaller than a byte is the byte that holds its first bit.

    >>> from gpudesc.memory import Layout
    >>> layout = Layout(0x4000404000010040, type="bf16", major="k", shape=(128, 16))
    >>> layout.address(0, 0), layout.address(1, 0)
    (1024, 1168)
    >>> layout.elements_at(1168)
    [(1, 0)]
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

    def address(self, mn: int, k: int) -> int:
        """The byte address of one element."""
        mn, k = to_integer(mn, "mn"), to_integer(k, "k")
        if not (0 <= mn < self.shape[0] and 0 <= k < self.shape[1]):
            raise bad_argument(f"element ({mn}, {k}) lies outside the shape {self.shape[0]} x {self.shape[1]}")
        operand = operand_of(self)
        row, column = operand.oriented(mn, k)
        return operand.footprint.address(row, operand.storage.byte_of(column))

    def addresses(self) -> list[list[int]]:
        """The address of every element, indexed [mn][k]."""
        operand = operand_of(self)
        footprint, atom = operand.footprint, operand.footprint.atom
        across = [footprint.row_offset(row) for row in range(footprint.rows)]
        along = [footprint.plain_address(operand.storage.byte_of(column)) for column in range(operand.columns)]
        outer, inner = (across, along) if self.major is Major.K else (along, across)
        # Atom.swizzle, written out because a call for each element would cost more than all the rest.
        base, mask = footprint.base_offset * LINE, atom.mask << atom.shift
        down = LINE.bit_length() - 1 - atom.shift
        return [[(plain := x + y) ^ ((plain - base) >> down & mask) for y in inner] for x in outer]

    def elements_at(self, address: int) -> list[tuple[int, int]]:
        """The (mn, k) of each element with a bit in this byte: none, one, or several if narrow or overlapping."""
        operand = operand_of(self)
        footprint, storage = operand.footprint, operand.storage
        plain = footprint.atom.swizzle(to_integer(address, "address"), footprint.base_offset)
        columns_at: dict[int, list[int]] = {}
        for column in range(operand.columns):
            for byte in storage.bytes_of(column):
                columns_at.setdefault(footprint.plain_address(byte), []).append(column)
        return sorted(
            operand.oriented(row, column)
            for row in range(footprint.rows)
            for column in columns_at.get(plain - footprint.row_offset(row), ())
        )

    def reads_same_bytes(self, other: "Layout | str | Packed") -> bool:
        """Whether another descriptor puts every element at the same address, whatever its unused bits hold."""
        other = other if isinstance(other, Layout) else attrs.evolve(self, descriptor=other)
        return self.addresses() == other.addresses()

    @property
    def span(self) -> range:
        """The addresses from the first 16-byte chunk that is read to the end of the last."""
        addresses = [address for _, address in operand_of(self).footprint.chunks()]
        return range(min(addresses), max(addresses) + CHUNK)

    def strides(self) -> dict[str, str]:
        """What the LBO and the SBO do for this operand, in words."""
        return operand_of(self).offsets_in_words()

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Overlap, a span past shared memory, a swizzle that does not suit the operand, and unconfirmed formulas."""
        descriptor, operand = self.descriptor, operand_of(self)
        found = [*operand_findings(self.type, operand.storage, self.major, descriptor.target)]
        if isinstance(descriptor, SmemDescriptor):
            found += descriptor.check(major=self.major, type=self.type)
        hint = "The offset fields count 16-byte units: were they divided by 16?"
        found += capacity_findings(self.span.stop, descriptor.target, "the operand ends at byte", hint)
        return (*found, *_overlap(operand, descriptor.target), *_doubts(operand))

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"addresses": self.addresses(), "strides": self.strides(), "findings": findings}

    def to_svg(self) -> str:
        """A labelled picture of the first atoms, as the MMA sees them and as they lie in shared memory."""
        from gpudesc.pictures.layout_svg import layout_svg

        return layout_svg(operand_of(self), self.descriptor.pack())

    _repr_svg_ = to_svg


def operand_of(layout: Layout) -> TypedFootprint:
    descriptor, storage = layout.descriptor, storage_of(layout.type, layout.packing)
    rows, columns = layout.shape if layout.major is Major.K else layout.shape[::-1]
    has_absolute_lbo = isinstance(descriptor, SmemDescriptor) and descriptor.leading_mode is LeadingMode.ABSOLUTE
    footprint = Footprint(
        major=layout.major,
        rows=rows,
        row_bytes=storage.byte_of(columns - 1) + (storage.bits + 7) // 8,
        swizzle=descriptor.swizzle,
        start_address=descriptor.start_address,
        leading_byte_offset=descriptor.leading_byte_offset,
        stride_byte_offset=descriptor.stride_byte_offset,
        base_offset=descriptor.base_offset,
        is_absolute=has_absolute_lbo and layout.major is Major.K,
    )
    return TypedFootprint(footprint, layout.type, storage, columns)


def _overlap(operand: TypedFootprint, target: Target) -> Iterator[Finding]:
    footprint = operand.footprint
    if overlap := footprint.first_overlap():
        first, second = (operand.element_at(*place) for place in overlap)
        message = f"elements {first} and {second} are both read from address {footprint.address(*overlap[0])}"
        hint = f"An atom takes {footprint.atom.size} bytes, so each offset in use must step at least that far."
        yield OVERLAP.warning(message, swap_hint(footprint, target) or hint)


def _doubts(operand: TypedFootprint) -> Iterator[Finding]:
    footprint, atom = operand.footprint, operand.footprint.atom
    is_swizzled = footprint.swizzle is not Swizzle.NONE
    if footprint.leaves_its_atom:
        message = (
            f"a row of {footprint.row_bytes} bytes leaves its atom after {footprint.room};"
            " the ISA defines no address there"
        )
        yield ROW.warning(message, "The LBO is taken as the step, as Triton does. One MMA usually reads 32 bytes.")
    if is_swizzled and not footprint.base_offset and rows_off_period(footprint.swizzle, footprint.start_address):
        message = f"the start lies some rows into the swizzle's {atom.size}-byte period"
        yield ROW.note(message, "That suits a slice of an aligned tile. A tile that begins here is misaligned.")
    inferred = []
    if is_swizzled and footprint.base_offset:
        inferred.append("the effect of a non-zero base offset")
    if footprint.is_absolute:
        inferred.append("the formula for an absolute LBO")
    if operand.type.bits < 8:
        inferred.append(f"the {'padded' if operand.storage.padded else 'dense'} packing of {operand.type}")
    for what in inferred:
        yield UNCONFIRMED.note(f"{what} is inferred from the ISA and from compilers, and is unconfirmed")
