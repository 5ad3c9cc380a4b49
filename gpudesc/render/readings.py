"""Readings as one screen of text, or as one line."""

from collections.abc import Sequence
from typing import NamedTuple

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.field import Field
from gpudesc.decoding.notes import SUSPECT
from gpudesc.descriptors import format_named
from gpudesc.descriptors.reading import Reading, known_bits_of, layout_of
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, Severity
from gpudesc.phrases import bit_ranges, hex_value, one_of, printable, quote
from gpudesc.render.terminal import Paint, finding_lines, table

# Codes of more bits than this are shown in hex.
_DECIMAL_BITS = 6


class FieldRow(NamedTuple):
    """A row in the table of a value's fields. `remark` adds to the meaning where there is room for it."""

    field: Field
    raw: str
    meaning: str
    wrong: bool = False
    remark: str = ""


def rows_of(reading: Reading) -> list[FieldRow]:
    """A row for each part of the layout, lowest bits first."""
    layout = layout_of(reading)
    return [
        _field_row(reading, part) if part.name in layout.fields else _fixed_row(reading, part) for part in layout.parts
    ]


def _raw(field: Field, code: int | None) -> str:
    if code is None:
        return "?"
    return hex(code) if field.width > _DECIMAL_BITS else str(code)


def _fixed_row(reading: Reading, part: Field) -> FieldRow:
    expected, code = layout_of(reading).constant_bits, part.code_in(known_bits_of(reading))
    if (reading.value ^ expected) & reading.known_mask & part.mask:
        return FieldRow(part, _raw(part, code), f"must be {part.extract(expected)}", wrong=True)
    return FieldRow(part, _raw(part, code), "unknown" if code is None else "as required")


def _field_row(reading: Reading, field: Field) -> FieldRow:
    code, value = field.code_in(known_bits_of(reading)), reading.fields[field.name]
    if code is not None and field.meaning(code) is None:
        return FieldRow(field, _raw(field, code), "illegal code", wrong=True)
    if value is None:
        return FieldRow(field, _raw(field, code), "unknown")
    return FieldRow(field, _raw(field, code), _meaning(reading, field, value), remark=_remark(reading, field, value))


def _meaning(reading: Reading, field: Field, value: object) -> str:
    if field.name in ("transpose_a", "transpose_b"):
        return "MN-major" if value else "K-major"
    if field.is_flag:
        return "yes" if value else "no"
    text = f"{value}{field.declared.suffix}"
    if field.declared.suffix and value:
        text += f" ({field.extract(reading.value)} x {field.unit})"
    return text


def _remark(reading: Reading, field: Field, value: object) -> str:
    if field.name == "leading_byte_offset" and reading.fields["swizzle"] not in (None, Swizzle.NONE):
        return "an address" if reading.fields.get("leading_mode") == "absolute" else "unused if K-major"
    if field.name == "stride_byte_offset" and value:
        return "the step over 8 rows if K-major"
    return ""


def _cells(row: FieldRow) -> tuple[str, ...]:
    meaning = f"{row.meaning}, {row.remark}" if row.remark else row.meaning
    return bit_ranges(row.field.mask), row.field.name, row.raw, meaning


def title_of(reading: Reading) -> str:
    kind = f", kind {reading.kind}" if reading.kind else ""
    return f"{format_named(reading.format, reading.kind).title}{kind}, {reading.target}"


def value_of(reading: Reading) -> str:
    """The value in hex, with ? for each digit that is not wholly known."""
    digits, mask = (hex_value(number, layout_of(reading).width)[2:] for number in (reading.value, reading.known_mask))
    return "0x" + "".join(digit if known == "f" else "?" for digit, known in zip(digits, mask, strict=True))


def _needs(reading: Reading, given: Qualifiers) -> str:
    """The qualifiers under which an instruction descriptor is legal, such as "cta_group 1 or 2, or .ws"."""
    modes = layout_of(reading).legal_modes(known_bits_of(reading), given) if reading.kind else []
    if not modes:
        return ""
    options = []
    if groups := sorted({str(mode["cta_group"]) for mode in modes if not mode["ws"]}):
        options.append(f"cta_group {one_of(groups)}")
    if any(mode["ws"] for mode in modes):
        options.append(".ws")
    text = ", or ".join(options)
    legal_sizes = {mode.get("block_size") for mode in modes}
    if len(legal_sizes) < len({mode.get("block_size") for mode in layout_of(reading).modes}):
        text += f", .block{legal_sizes.pop()}"
    return text


def screen(text: str, readings: Sequence[Reading], given: Qualifiers, paint: Paint, *, kind_given: bool) -> list[str]:
    """The full output of `decode` for one value: its likeliest reading field by field, then the other kinds."""
    first, *others = readings
    value = value_of(first)
    source = "" if text.lower() == value else paint(f"  from {quote(text, 72)}", "dim")
    lines = [f"{paint(value, 'bold')}  {title_of(first)}{source}", paint(first.summary, "bold")]
    if first.kind and not first.legal and not kind_given:
        lines.append(f"No kind makes this value legal; {first.kind} is the nearest.")
    rows = [row for row in rows_of(first) if row.field.name != "reserved" or row.wrong]
    head, *body = table([("bits", "field", "raw", "meaning"), *map(_cells, rows)])
    lines.append(paint(head, "dim"))
    lines += [paint(line, "error" if row.wrong else "") for line, row in zip(body, rows, strict=True)]
    if needs := _needs(first, given):
        lines.append(f"Legal with {needs}.")
    lines += finding_lines(first.findings, paint)
    if others:
        lines.append("The value does not hold its kind. It is also legal as:")
        listed = table([(f"kind {other.kind}", f"{other.summary}; {_needs(other, given)}") for other in others])
        for line, other in zip(listed, others, strict=True):
            lines += [line, *finding_lines((f for f in other.findings if f not in first.findings), paint)]
    return lines


def brief_line(where: str, name: str, reading: Reading, paint: Paint) -> str:
    """A reading in one line. The columns have fixed widths, because a log is printed as it arrives."""
    place = f"{where}:".ljust(10) if where else ""
    form = f"{reading.format} {reading.kind}" if reading.kind else reading.format
    verdicts = [_verdict(finding, paint) for finding in reading.findings]
    if all(finding.severity is Severity.NOTE for finding in reading.findings):
        verdicts.insert(0, paint("ok", "good"))
    value = paint(value_of(reading).ljust(18), "bold")
    label = printable(name[-40:] or "-").ljust(10)
    summary = f"{form}: {reading.summary}".ljust(56)
    return place + "  ".join([label, value, summary, *verdicts])


def _verdict(finding: Finding, paint: Paint) -> str:
    """A finding for a brief line. A note on how the value was read is only named; others keep message and hint."""
    label = f"{paint(finding.severity, finding.severity)} {paint(f'[{finding.rule}]', 'dim')}"
    if finding.severity is Severity.NOTE and finding.rule != SUSPECT.name:
        return label
    return f"{label} {printable(finding.message)}. {printable(finding.hint or '')}".rstrip()
