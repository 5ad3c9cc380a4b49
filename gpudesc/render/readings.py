"""Readings as one screen of text, or as one line."""

from collections.abc import Sequence
from typing import NamedTuple

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.field import Field
from gpudesc.decoding.notes import SUSPECT
from gpudesc.descriptors import class_named
from gpudesc.descriptors.reading import Reading, known_bits_of, layout_of
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, Severity
from gpudesc.phrases import bit_ranges, hex_value, one_of, printable, quote
from gpudesc.render.terminal import Paint, finding_lines, table


class Row(NamedTuple):
    field: Field
    raw: str
    meaning: str
    wrong: bool


def rows_of(reading: Reading) -> list[Row]:
    """A row for each part of the layout, lowest bits first."""
    layout, known = layout_of(reading), known_bits_of(reading)
    rows = []
    for field in layout.parts:
        code, value = field.code_in(known), reading.fields.get(field.name)
        if field.name not in layout.fields:
            expected = field.extract(layout.constant_bits)
            wrong = bool((known.value ^ layout.constant_bits) & known.mask & field.mask)
            meaning = f"must be {expected}" if wrong else "unknown" if code is None else "as required"
        else:
            wrong = code is not None and field.meaning(code) is None
            meaning = "illegal code" if wrong else "unknown" if value is None else _meaning(reading, field, value)
        rows.append(Row(field, "?" if code is None else f"{code:#x}" if field.width > 6 else str(code), meaning, wrong))
    return rows


def _meaning(reading: Reading, field: Field, value: object) -> str:
    if field.name.startswith("transpose"):
        return "MN-major" if value else "K-major"
    if field.is_flag:
        return "yes" if value else "no"
    text = f"{value}{field.declared.suffix}"
    if field.declared.suffix and value:
        text += f" ({field.extract(reading.value)} x {field.unit})"
    if field.name == "leading_byte_offset" and reading.fields["swizzle"] not in (None, Swizzle.NONE):
        text += ", an address" if reading.fields.get("leading_mode") == "absolute" else ", unused if K-major"
    if field.name == "stride_byte_offset" and value:
        text += ", the step over 8 rows if K-major"
    return text


def title_of(reading: Reading) -> str:
    kind = f", kind {reading.kind}" if reading.kind else ""
    return f"{class_named(reading.format, reading.kind)._format.title}{kind}, {reading.target}"


def value_of(reading: Reading) -> str:
    """The value in hex, with ? for each digit that is not wholly known."""
    digits, mask = (hex_value(number, layout_of(reading).width)[2:] for number in (reading.value, reading.known_mask))
    return "0x" + "".join(digit if known == "f" else "?" for digit, known in zip(digits, mask, strict=True))


def _needs(reading: Reading, given: Qualifiers) -> str:
    """The qualifiers under which an instruction descriptor is legal."""
    modes = layout_of(reading).legal_modes(known_bits_of(reading), given) if reading.kind else []
    if not modes:
        return ""
    groups = sorted({mode["cta_group"] for mode in modes if not mode["ws"]})
    options = [f"cta_group {one_of(groups)}"] if groups else []
    options += [".ws"] if any(mode["ws"] for mode in modes) else []
    sizes = {mode.get("block_size") for mode in modes}
    block = (
        f", .block{sizes.pop()}" if len(sizes) < len({m.get("block_size") for m in layout_of(reading).modes}) else ""
    )
    return ", or ".join(options) + block


def screen(text: str, readings: Sequence[Reading], given: Qualifiers, paint: Paint, *, kind_given: bool) -> list[str]:
    first, *others = readings
    value = value_of(first)
    source = "" if text.lower() == value else paint(f"  from {quote(text, 72)}", "dim")
    lines = [f"{paint(value, 'bold')}  {title_of(first)}{source}", paint(first.summary, "bold")]
    if first.kind and not first.legal and not kind_given:
        lines.append(f"No kind makes this value legal; {first.kind} is the nearest.")
    rows = [row for row in rows_of(first) if row.field.name != "reserved" or row.wrong]
    cells = [(bit_ranges(row.field.mask), row.field.name, row.raw, row.meaning) for row in rows]
    head, *body = table([("bits", "field", "raw", "meaning"), *cells])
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
    """The columns have fixed widths, because a log is printed as it arrives."""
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
    """A fault keeps its message and its fix. A note on how the value was read is only named."""
    label = f"{paint(finding.severity, finding.severity)} {paint(f'[{finding.rule}]', 'dim')}"
    if finding.severity is Severity.NOTE and finding.rule != SUSPECT.name:
        return label
    return f"{label} {printable(finding.message)}. {printable(finding.hint or '')}".rstrip()
