"""Scan reports as a compiler would print them, and as GitHub annotations."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpudesc.descriptors.reading import brief_summary
from gpudesc.findings import Finding, Severity
from gpudesc.geometry.storage import CAPACITY
from gpudesc.phrases import count, printable
from gpudesc.render.memory_map import memory_lines, steps_in_words
from gpudesc.render.terminal import Paint, finding_lines
from gpudesc.scan import Instruction, MemoryMap, Report, Steps

_LINES_LISTED, _WAYS_LISTED = 4, 2


def _operand_line(instruction: Instruction, name: str) -> str:
    readings, parts = instruction.operands[name], []
    if any(reading.known_mask for reading in readings):
        first, *others = dict.fromkeys(map(brief_summary, readings))
        parts.append(f"{first}, or {len(others)} other values" if len(others) > 1 else " or ".join([first, *others]))
    if name in instruction.unknown:
        parts.append(f"unknown because {instruction.unknown[name]}")
    return f"{name}: {'; '.join(parts)}"


def _description(instruction: Instruction) -> tuple[str, ...]:
    return tuple(_operand_line(instruction, name) for name in instruction.operands)


class _Group(NamedTuple):
    """A finding, and the instructions of one function that have it."""

    finding: Finding
    instructions: list[Instruction]

    @property
    def places(self) -> list[str]:
        """Where else to look: the first instruction's source, and the lines of the others."""
        source = self.instructions[0].source
        _, *lines = dict.fromkeys(str(instruction.line) for instruction in self.instructions)
        places = [f"from {source}"] if source else []
        if lines:
            listed = ", ".join(lines[:_LINES_LISTED])
            if len(lines) > _LINES_LISTED:
                listed += f" and {len(lines) - _LINES_LISTED} more"
            places.append(f"also on {'lines' if len(lines) > 1 else 'line'} {listed}")
        return places


def _grouped(report: Report) -> Iterable[_Group]:
    groups: dict[object, _Group] = {}
    for instruction in (*report.instructions, *report.kernels):
        for index, finding in enumerate(instruction.findings):
            # The byte at which an operand ends moves with each slice's start, but the fault is one.
            what = (index, _description(instruction)) if finding.rule == CAPACITY.name else finding.message
            key = instruction.function, finding.rule, finding.severity, what
            groups.setdefault(key, _Group(finding, [])).instructions.append(instruction)
    return groups.values()


def _listing(report: Report, paint: Paint) -> list[str]:
    """For each function: the instructions that have descriptors, and then its memory."""
    described: dict[str, list[Instruction]] = {}
    for found in report.instructions:
        if found.operands:
            described.setdefault(found.function, []).append(found)
    maps: dict[str, list[MemoryMap]] = {}
    for memory in report.memory:
        maps.setdefault(memory.function, []).append(memory)
    lines = []
    for name in {**described, **maps}:
        lines.append(paint(printable(f"{report.file}: in {name[:100]}" if name else report.file), "bold"))
        lines += _alike_together(
            described.get(name, []), [each for memory in maps.get(name, ()) for each in memory.steps]
        )
        lines += [line for memory in maps.get(name, ()) for line in memory_lines(memory)]
    return lines


def _fullest(ways: Iterable[str]) -> list[str]:
    """A peeled trip has the steps of its loop, but no stages."""
    distinct = dict.fromkeys(filter(None, ways))
    staged = {way.partition(";")[0] for way in distinct if ";" in way}
    return [way for way in distinct if way not in staged]


def _alike_together(instructions: Sequence[Instruction], steps: Sequence[Steps]) -> list[str]:
    groups: dict[tuple[str, bool, tuple[str, ...]], list[Instruction]] = {}
    for found in instructions:
        groups.setdefault((found.opcode, found.assumed, _description(found)), []).append(found)
    from_line = {(each.lines[0], each.operand): steps_in_words(each) for each in steps}
    lines = []
    for (opcode, assumed, description), group in groups.items():
        note = " (assuming that no add carries out of its field)" if assumed else ""
        lines.append(f"  {len(group)} x {printable(opcode[:120])}, from line {group[0].line}{note}")
        for name, words in zip(group[0].operands, description, strict=True):
            ways = _fullest(from_line.get((found.line, name), "") for found in group)
            lines.append(f"      {printable(words)}")
            lines += [f"         {way}" for way in ways[:_WAYS_LISTED]]
            if len(ways) > _WAYS_LISTED:
                lines[-1] += f", and {count(len(ways) - _WAYS_LISTED, 'other way')}"
    return lines


def report_lines(report: Report, paint: Paint, *, quiet: bool) -> list[str]:
    lines = [] if quiet else _listing(report, paint)
    for group in _grouped(report):
        first = group.instructions[0]
        lines += finding_lines([group.finding], paint, paint(printable(f"{first.file}:{first.line}: "), "bold"))
        if group.places:
            lines.append(paint(f"  ({printable('; '.join(group.places))})", "dim"))
    return lines


def _escaped(text: str) -> str:
    return "%0A".join(printable(line.replace("%", "%25")) for line in text.split("\n"))


def _annotation(file: str, line: int, finding: Finding, more: Sequence[str] = ()) -> str:
    level = "notice" if finding.severity is Severity.NOTE else finding.severity
    file = _escaped(file).replace(":", "%3A").replace(",", "%2C")
    text = "\n".join(filter(None, (finding.message, finding.hint, *more)))
    return f"::{level} file={file},line={line},title={finding.rule}::{_escaped(text)}"


def annotations(report: Report) -> list[str]:
    lines = [_annotation(report.file, g.instructions[0].line, g.finding, g.places) for g in _grouped(report)]
    if report.problem:
        lines.append(_annotation(report.file, 1, report.problem))
    return lines


def skipped_lines(binaries: int, other_files: int) -> list[str]:
    """What a scan of folders passed over."""
    parts = []
    if binaries:
        parts.append(f"{count(binaries, 'binary', 'binaries')} (`cuobjdump --dump-ptx FILE` prints the PTX in one)")
    if other_files:
        parts.append(f"{count(other_files, 'other file')} (name one to scan it)")
    return [f"Skipped: {' and '.join(parts)}"] if parts else []


class Totals:
    """The counts that end the output."""

    def __init__(self) -> None:
        self._families, self._severities = Counter[str](), Counter[Severity]()
        self._files = self._unreadable = self._operands = self._unknown = self._assumed = 0

    def add(self, report: Report) -> None:
        self._files += 1
        if report.problem:
            self._unreadable += 1
        for found in (*report.instructions, *report.kernels):
            self._families[found.family] += 1
            self._severities.update(finding.severity for finding in found.findings)
            self._operands += len(found.operands.keys() | found.unknown.keys())
            self._unknown += len(found.unknown)
            if found.assumed:
                self._assumed += 1

    def lines(self) -> list[str]:
        families, severities = self._families, self._severities
        files = count(self._files, "file")
        if self._unreadable:
            files += f" ({self._unreadable} unreadable)"
        seen = [count(families["tcgen05.mma"] + families["wgmma"], "MMA")]
        for family, one, several in (
            ("tcgen05.cp", "tcgen05.cp", "tcgen05.cp"),
            ("tensor-copy", "tensor copy", "tensor copies"),
            ("bulk-copy", "bulk copy", "bulk copies"),
        ):
            if families[family]:
                seen.append(count(families[family], one, several))
        found = f"{count(severities[Severity.ERROR], 'error')}, {count(severities[Severity.WARNING], 'warning')}"
        operands = f"{count(self._operands, 'descriptor operand')}, {self._unknown} unknown"
        if self._assumed:
            operands += f"; {count(self._assumed, 'instruction')} read under an assumption"
        return [f"{files}: {', '.join(seen)}; {found}", operands]
