"""Scan reports as a compiler would print them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.descriptors.reading import brief_summary
from gpudesc.findings import Severity
from gpudesc.geometry.storage import CAPACITY
from gpudesc.kernel_names import demangled, headings
from gpudesc.phrases import count, one_of, printable
from gpudesc.places import PlacedFinding, with_part
from gpudesc.render.findings import terminal_lines
from gpudesc.render.memory_map import memory_lines, steps_in_words
from gpudesc.render.terminal import Paint
from gpudesc.scan import Instruction, MemoryMap, Report, Steps
from gpudesc.scan.inputs.folders import Skipped
from gpudesc.scan.results import place_of

_WAYS_LISTED = 2
# Why a descriptor is unknown if nvcc keeps it on the stack, or does not inline the function that makes or takes it.
_UNDER_DEBUG = ("it is loaded from memory", "it is the result of a call", "it is a parameter")
# By group of rules: what the summary calls one of its checks.
_UNCHECKED_SUBJECTS = {
    "copy": "copied tile",
    "mbarrier": "byte count",
    "slice": "slice",
    "smem": "shared-memory operand",
    "tmem": "tensor-memory operand",
}


class _ListedFunction(NamedTuple):
    """The listing of one function for one target: its instructions that have descriptors, and its memory."""

    function: str
    part: str | None
    target: str | None
    instructions: list[Instruction]
    memory: list[MemoryMap]


def _operand_line(instruction: Instruction, name: str) -> str:
    readings, parts = instruction.operands[name], []
    if any(reading.known_mask for reading in readings):
        first, *others = dict.fromkeys(map(brief_summary, readings))
        parts.append(f"{first}, or {len(others)} other values" if len(others) > 1 else " or ".join([first, *others]))
    if name in instruction.unknown:
        parts.append(f"unknown because {instruction.unknown[name]}")
    return f"{name}: {'; '.join(parts)}"


def _operand_lines(instruction: Instruction) -> tuple[str, ...]:
    return tuple(_operand_line(instruction, name) for name in instruction.operands)


def placed_findings(report: Report) -> list[PlacedFinding]:
    """The findings of a report's instructions and kernels, each with its place."""
    placed = []
    for record in (*report.instructions, *report.kernels):
        for index, finding in enumerate(record.findings):
            # This message gives the byte at which an operand ends, which differs for each slice of the same tile.
            repeat_key = (index, _operand_lines(record)) if finding.rule == CAPACITY.name else None
            placed.append(PlacedFinding(finding, place_of(record), repeat_key))
    return placed


def _sections(report: Report) -> list[_ListedFunction]:
    sections: dict[tuple[str, str | None, str | None], _ListedFunction] = {}
    for found in report.instructions:
        if found.operands:
            key = found.function, found.part, next(iter(found.operands.values()))[0].target
            sections.setdefault(key, _ListedFunction(*key, [], [])).instructions.append(found)
    by_function: dict[tuple[str, str | None], list[_ListedFunction]] = {}
    for section in sections.values():
        by_function.setdefault((section.function, section.part), []).append(section)
    for memory in report.memory:
        if not (memory.buffers or memory.steps):
            continue
        whose = memory.function, memory.part
        own = by_function.setdefault(whose, [_ListedFunction(*whose, None, [], [])])
        next((section for section in own if not section.memory), own[-1]).memory.append(memory)
    return [section for own in by_function.values() for section in own]


def _listing(report: Report, names: Mapping[str, str], paint: Paint) -> list[str]:
    sections, lines = _sections(report), []
    targets = Counter((section.function, section.part) for section in sections)
    for function, part, target, instructions, maps in sections:
        file = with_part(report.file, part)
        heading = f"{file}: in {names[function]}" if function else file
        lines.append(paint(printable(heading + (f", for {target}" if targets[function, part] > 1 else "")), "bold"))
        lines += _instruction_lines(instructions, [each for memory in maps for each in memory.steps])
        lines += [line for memory in maps for line in memory_lines(memory)]
    return lines


def _distinct_steps(ways: Iterable[str]) -> list[str]:
    """Drop each description of steps that another repeats with stages, as a peeled iteration repeats its loop."""
    distinct = dict.fromkeys(filter(None, ways))
    staged = {way.partition(";")[0] for way in distinct if ";" in way}
    return [way for way in distinct if way not in staged]


def _instruction_lines(instructions: Sequence[Instruction], steps: Sequence[Steps]) -> list[str]:
    """The instructions of a function. Those with the same opcode and descriptors are listed once, with a count."""
    groups: dict[tuple[str, bool, tuple[str, ...]], list[Instruction]] = {}
    for found in instructions:
        groups.setdefault((found.opcode, found.assumed, _operand_lines(found)), []).append(found)
    from_line = {(each.lines[0], each.operand): steps_in_words(each) for each in steps}
    lines = []
    for (opcode, assumed, described), group in groups.items():
        note = " (assuming that no add carries out of its field)" if assumed else ""
        start = f"line {group[0].line}" if group[0].offset is None else f"offset {group[0].offset:#x}"
        lines.append(f"  {len(group)} x {printable(opcode[:120])}, from {start}{note}")
        for name, words in zip(group[0].operands, described, strict=True):
            ways = _distinct_steps(from_line.get((found.line, name), "") for found in group)
            lines.append(f"      {printable(words)}")
            lines += [f"         {way}" for way in ways[:_WAYS_LISTED]]
            if len(ways) > _WAYS_LISTED:
                lines[-1] += f", and {count(len(ways) - _WAYS_LISTED, 'other way')}"
    return lines


def report_lines(report: Report, paint: Paint, *, quiet: bool) -> list[str]:
    """The listing of each function's instructions and memory, unless `quiet`, and then the findings."""
    findings = placed_findings(report)
    if quiet and all(placed.place.offset is None for placed in findings):
        return terminal_lines(findings, paint)
    records = (*report.instructions, *report.kernels)
    names = headings(demangled([*(each.function for each in records), *(each.function for each in report.memory)]))
    return ([] if quiet else _listing(report, names, paint)) + terminal_lines(findings, paint, names)


def skipped_lines(skipped: Skipped) -> list[str]:
    """The line of the summary that counts what a scan passed over, if it passed over anything."""
    parts = []
    if skipped.binaries:
        parts.append(f"{count(skipped.binaries, 'binary', 'binaries')} (because of --no-binaries)")
    if skipped.without_device_code:
        parts.append(f"{count(skipped.without_device_code, 'binary', 'binaries')} with no device code")
    if skipped.copies:
        parts.append(f"kernels in {count(skipped.copies, 'binary', 'binaries')} that repeat earlier ones")
    if skipped.excluded:
        parts.append(count(skipped.excluded, "excluded path"))
    if skipped.other_files:
        parts.append(f"{count(skipped.other_files, 'other file')} (name one to scan it)")
    return [f"Skipped: {one_of(parts, 'and')}"] if parts else []


class Totals:
    """The counts of files, instructions and findings with which a scan ends."""

    def __init__(self) -> None:
        self._families, self._severities = Counter[str](), Counter[Severity]()
        self._unchecked, self._unknown = Counter[str](), Counter[str]()
        self._files = self._unreadable = self._operands = self._assumed = self.silenced = 0

    def add(self, report: Report) -> None:
        self._files += 1
        if report.problem:
            self._unreadable += 1
        for memory in report.memory:
            subjects = {
                (line, _UNCHECKED_SUBJECTS.get(rule.partition(".")[0], "value")) for line, rule in memory.unchecked
            }
            self._unchecked.update(subject for _, subject in subjects)
        for found in (*report.instructions, *report.kernels):
            self._families[found.family] += 1
            self._severities.update(finding.severity for finding in found.findings)
            self._operands += len(found.operands.keys() | found.unknown.keys())
            self._unknown.update(found.unknown.values())
            self.silenced += len(found.silenced)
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
        operands = f"{count(self._operands, 'descriptor operand')}, {self._unknown.total()} unknown"
        if self._assumed:
            operands += f"; {count(self._assumed, 'instruction')} read under an assumption"
        return [f"{files}: {', '.join(seen)}; {found}", operands, *self._unknown_lines(), *self._unchecked_lines()]

    def _unknown_lines(self) -> list[str]:
        """Why descriptors stayed unknown, and what would check them."""
        if not self._unknown:
            return []
        [(reason, times)] = self._unknown.most_common(1)
        cause = f"{times} unknown because {printable(reason)}"
        if reason in _UNDER_DEBUG:
            cause += ". If this is a -G build, scan one without -G"
        return [
            f"  {cause}.",
            "  `gpudesc run` checks the values that a kernel computes, and `gpudesc exec` a program's.",
        ]

    def _unchecked_lines(self) -> list[str]:
        parts = [count(number, subject) for subject, number in sorted(self._unchecked.items())]
        return [f"Left unchecked: {one_of(parts, 'and')}"] if parts else []
