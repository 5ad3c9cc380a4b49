"""Scan reports as a compiler would print them, and as GitHub annotations."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, Severity
from gpudesc.phrases import count, printable
from gpudesc.render.terminal import Paint, finding_lines
from gpudesc.scan import Instruction, Report

_NOUNS = {
    "MMA": ("tcgen05.mma", "wgmma"),
    "tcgen05.cp": ("tcgen05.cp",),
    "tensor copy": ("tensor-copy",),
    "bulk copy": ("bulk-copy",),
}


def _brief(reading: Reading) -> str:
    """A summary without what differs from one MMA to the next: the start address and the scale ids."""
    return ", ".join(part for part in reading.summary.split(", ") if not part.startswith(("start ", "scale ids ")))


def _description(instruction: Instruction) -> tuple[str, ...]:
    lines = []
    for name, readings in instruction.operands.items():
        first, *others = dict.fromkeys(map(_brief, readings))
        text = f"{first}, or {len(others)} other values" if others[1:] else " or ".join([first, *others])
        text = text if any(reading.known_mask for reading in readings) else ""
        why = f"unknown because {instruction.unknown[name]}" if name in instruction.unknown else ""
        lines.append(f"{name}: {'; '.join(filter(None, (text, why)))}")
    return tuple(lines)


def grouped_findings(report: Report) -> Iterator[tuple[Finding, Sequence[Instruction]]]:
    """Each distinct finding of a function, with the instructions that have it."""
    groups: dict[tuple[str, ...], tuple[Finding, list[Instruction]]] = {}
    for instruction in report.instructions:
        for finding in instruction.findings:
            # The byte at which an operand ends moves with each slice's start.
            message = finding.message.partition("reach at least")[0]
            key = instruction.function, finding.rule, finding.severity, message
            groups.setdefault(key, (finding, []))[1].append(instruction)
    return iter(groups.values())


def _elsewhere(instructions: Sequence[Instruction]) -> str:
    lines = [str(line) for line in dict.fromkeys(other.line for other in instructions)][1:]
    return (
        f"also on line{'s' * bool(lines[1:])} {', '.join(lines[:4])}{f' and {len(lines) - 4} more' * bool(lines[4:])}"
        if lines
        else ""
    )


def report_lines(report: Report, paint: Paint, *, quiet: bool) -> list[str]:
    lines, function = [], None
    groups: dict[tuple[str, str, bool, tuple[str, ...]], list[int]] = {}
    for found in () if quiet else report.instructions:
        if found.operands:
            groups.setdefault((found.function, found.opcode, found.assumed, _description(found)), []).append(found.line)
    for (name, opcode, assumed, description), places in groups.items():
        if name != function:
            function = name
            lines.append(paint(printable(report.file + (f": in {name[:100]}" if name else "")), "bold"))
        note = " (assuming that no add carries out of its field)" * assumed
        lines.append(f"  {len(places)} x {printable(opcode[:120])}, from line {places[0]}{note}")
        lines += [f"      {printable(line)}" for line in description]
    for finding, instructions in grouped_findings(report):
        first = instructions[0]
        lines += finding_lines([finding], paint, paint(printable(f"{first.file}:{first.line}: "), "bold"))
        where = "; ".join(filter(None, (first.source and f"from {first.source}", _elsewhere(instructions))))
        lines += [paint(f"  ({printable(where)})", "dim")] if where else []
    return lines


def annotations(report: Report) -> list[str]:
    def escaped(text: str) -> str:
        return "%0A".join(printable(line.replace("%", "%25")) for line in text.split("\n"))

    def command(finding: Finding, line: int, *more: str | None) -> str:
        level = "notice" if finding.severity is Severity.NOTE else finding.severity
        file = escaped(report.file).replace(":", "%3A").replace(",", "%2C")
        text = "\n".join(filter(None, (finding.message, finding.hint, *more)))
        return f"::{level} file={file},line={line},title={finding.rule}::{escaped(text)}"

    found = [
        command(finding, group[0].line, group[0].source and f"from {group[0].source}", _elsewhere(group))
        for finding, group in grouped_findings(report)
    ]
    return [*found, command(report.problem, 1)] if report.problem else found


def skipped_lines(binaries: int, other_files: int) -> list[str]:
    """What a scan of folders passed over."""
    parts = []
    if binaries:
        parts.append(f"{count(binaries, 'binary', 'binaries')} (`cuobjdump --dump-ptx FILE` prints the PTX in one)")
    if other_files:
        parts.append(f"{count(other_files, 'other file')} (name one to scan it)")
    return [f"Skipped: {' and '.join(parts)}"] if parts else []


class Totals:
    def __init__(self) -> None:
        self._counts = Counter[str]()

    def add(self, report: Report) -> None:
        self._counts.update({"file": 1, "unreadable": 1 if report.problem else 0})
        for found in report.instructions:
            self._counts.update([found.family, *(finding.severity for finding in found.findings)])
            operands = len(found.operands.keys() | found.unknown.keys())
            self._counts.update({"operands": operands, "unknown": len(found.unknown), "assumed": int(found.assumed)})

    def lines(self) -> list[str]:
        c = self._counts
        numbers = {noun: sum(c[family] for family in families) for noun, families in _NOUNS.items()}
        plurals = {"tcgen05.cp": "tcgen05.cp", "tensor copy": "tensor copies", "bulk copy": "bulk copies"}
        seen = ", ".join(count(n, noun, plurals.get(noun, "")) for noun, n in numbers.items() if n or noun == "MMA")
        assumed = f"; {count(c['assumed'], 'instruction')} read under an assumption" if c["assumed"] else ""
        unreadable = f" ({c['unreadable']} unreadable)" if c["unreadable"] else ""
        return [
            f"{count(c['file'], 'file')}{unreadable}: {seen};"
            f" {count(c['error'], 'error')}, {count(c['warning'], 'warning')}",
            f"{count(c['operands'], 'descriptor operand')}, {c['unknown']} unknown{assumed}",
        ]
