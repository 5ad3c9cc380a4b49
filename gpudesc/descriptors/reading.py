"""A value, legal or not and perhaps only partly known, read as one format."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.diagnosis import diagnose
from gpudesc.bits.field import ones
from gpudesc.bits.hooks import Phrase
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.descriptors import class_named, format_named
from gpudesc.descriptors.base import Descriptor, format_of, own_layout, unpack_generally
from gpudesc.enums import Kind
from gpudesc.findings import Finding, bad_argument, errors_in
from gpudesc.phrases import bit_names, hex_value
from gpudesc.targets import Target


@attrs.frozen(kw_only=True)
class Reading:
    """A packed value read as one format and kind. The value may be illegal, or only partly known.

    A field that is unknown, or holds an illegal code, is None.

    >>> from gpudesc import decode
    >>> reading = decode(0x6000404000010040)[0]
    >>> reading.format, reading.legal, reading.fields["start_address"], reading.fields["swizzle"]
    ('smem', False, 1024, None)
    """

    format: str
    kind: Kind | None
    target: Target
    value: int
    known_mask: int
    fields: Mapping[str, Any] = attrs.field(hash=False)
    findings: tuple[Finding, ...]

    @property
    def legal(self) -> bool:
        """Whether no error was found."""
        return not errors_in(self.findings)

    @property
    def summary(self) -> str:
        """The meaning in one line."""
        return ", ".join(phrase.text for phrase in _phrases(self))

    def to_descriptor(self) -> Descriptor:
        """The descriptor object. Raises `DescriptorError` if the value is illegal or partly unknown."""
        layout = layout_of(self)
        if unknown := ones(layout.width) & ~self.known_mask:
            raise bad_argument(f"{bit_names(unknown)} of the value are unknown", "Give the whole value.")
        return unpack_generally(class_named(self.format, self.kind), self.value, layout)

    def to_json(self) -> dict[str, Any]:
        width = layout_of(self).width
        return {
            "format": self.format,
            "kind": self.kind,
            "target": self.target,
            "value": hex_value(self.value, width),
            "known_mask": hex_value(self.known_mask, width),
            "fields": dict(self.fields),
            "findings": [finding.to_json() for finding in self.findings],
        }

    def _repr_html_(self) -> str:
        from gpudesc.render.diagram import bit_diagram

        return bit_diagram(self)


def _phrases(reading: Reading) -> Iterable[Phrase]:
    return format_named(reading.format, reading.kind).summary(reading.fields)


def brief_summary(reading: Reading) -> str:
    """The summary without what differs from one MMA to the next: the start address and the scale ids."""
    return ", ".join(phrase.text for phrase in _phrases(reading) if not phrase.per_slice)


def layout_of(reading: Reading) -> BitLayout:
    return format_named(reading.format, reading.kind).layout(reading.target, reading.kind)


def known_bits_of(reading: Reading) -> KnownBits:
    return KnownBits(reading.value, reading.known_mask)


def with_findings(reading: Reading, *findings: Finding) -> Reading:
    return attrs.evolve(reading, findings=reading.findings + findings) if findings else reading


def read(
    format_name: str,
    known: KnownBits,
    kind: Kind | None = None,
    target: Target | None = None,
    qualifiers: Qualifiers | None = None,
) -> Reading:
    """Read a value as a format, with its findings under the qualifiers that are given."""
    bit_format = format_named(format_name, kind)
    layout = bit_format.layout(target, kind)
    return Reading(
        format=format_name,
        kind=kind,
        target=layout.target,
        value=known.value,
        known_mask=known.mask,
        fields=layout.read(known),
        findings=tuple(diagnose(bit_format, layout, known, qualifiers or {})),
    )


def read_descriptor(descriptor: Descriptor) -> Reading:
    layout = own_layout(descriptor)
    known = KnownBits.exactly(descriptor.pack(), layout.width)
    return read(format_of(descriptor).name, known, layout.kind, layout.target)
