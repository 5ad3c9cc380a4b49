"""A report's findings with their repeats gathered, and where a person should look for each."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gpudesc.descriptors.reading import brief_summary
from gpudesc.findings import Finding, gist_of
from gpudesc.geometry.storage import CAPACITY
from gpudesc.scan import Instruction, Report
from gpudesc.scan.sources import users_source

_PLACES_LISTED = 4


class Location(NamedTuple):
    """A binary has no `line`."""

    file: str
    line: int | None


class Group(NamedTuple):
    """A finding, and the instructions of one function that have it."""

    finding: Finding
    instructions: list[Instruction]

    @property
    def sources(self) -> str | None:
        """The user's lines behind the instructions, and the header that the first was inlined from."""
        first, *others = dict.fromkeys(users_source(instruction) for instruction in self.instructions)
        if not first:
            return None
        inner = self.instructions[0].source
        through = "" if inner == first else f", through {inner}"
        return f"from {_listed([first, *filter(None, others)])}{through}"

    @property
    def repeats(self) -> str | None:
        """The other places in the first instruction's part of the file, and then the other parts."""
        first = self.instructions[0]
        alike = [instruction for instruction in self.instructions if instruction.part == first.part]
        _, *others = dict.fromkeys(str(each.line) if each.offset is None else f"{each.offset:#x}" for each in alike)
        _, *parts = dict.fromkeys(str(instruction.part) for instruction in self.instructions)
        words = ("on line" if first.offset is None else "at offset") + ("s" if len(others) > 1 else "")
        places = [f"also {words} {_listed(others)}"] if others else []
        return "; ".join([*places, f"also in {_listed(parts, ' and in ')}"] if parts else places) or None

    def by_source(self) -> list["Group"]:
        """A group for each of the user's lines, since each is a place to mend."""
        parts: dict[str | None, list[Instruction]] = {}
        for instruction in self.instructions:
            parts.setdefault(users_source(instruction), []).append(instruction)
        return [Group(self.finding, instructions) for instructions in parts.values()]

    @property
    def location(self) -> Location:
        """In the user's source if there is line information, and else in the scanned file."""
        first = self.instructions[0]
        file, _, line = (users_source(first) or "").rpartition(":")
        if file in ("", "?") or not line.isdecimal():
            return Location(first.file, first.line if first.offset is None and not first.part else None)
        return Location(relative(file), int(line))

    def details(self, function: str) -> list[str]:
        """The finding for a reader who sees it at its `location`, away from the scanned file."""
        first = self.instructions[0]
        in_source = place_in_code(first, function) if self.location != (first.file, first.line) else None
        inner = f"through {first.source}" if first.source != users_source(first) else None
        parts = (self.finding.message, self.finding.hint, in_source and f"in {in_source}", inner, self.repeats)
        return [part for part in parts if part]


def place_in_code(instruction: Instruction, function: str) -> str:
    file = with_part(instruction.file, instruction.part)
    return f"{file}:{instruction.line}" if instruction.offset is None else f"{file}: {function}+{instruction.offset:#x}"


def with_part(file: str, part: str | None) -> str:
    return f"{file} ({part})" if part else file


def relative(file: str) -> str:
    """CI finds a file by its path from the repository's root, where the scan is taken to run."""
    path = Path(os.path.normpath(file))
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _listed(places: list[str], joiner: str = ", ") -> str:
    more = len(places) - _PLACES_LISTED
    return joiner.join(places[:_PLACES_LISTED]) + (f" and {more} more" if more > 0 else "")


def operand_line(instruction: Instruction, name: str) -> str:
    readings, parts = instruction.operands[name], []
    if any(reading.known_mask for reading in readings):
        first, *others = dict.fromkeys(map(brief_summary, readings))
        parts.append(f"{first}, or {len(others)} other values" if len(others) > 1 else " or ".join([first, *others]))
    if name in instruction.unknown:
        parts.append(f"unknown because {instruction.unknown[name]}")
    return f"{name}: {'; '.join(parts)}"


def description(instruction: Instruction) -> tuple[str, ...]:
    return tuple(operand_line(instruction, name) for name in instruction.operands)


def grouped(report: Report) -> Iterable[Group]:
    groups: dict[object, Group] = {}
    for instruction in (*report.instructions, *report.kernels):
        for index, finding in enumerate(instruction.findings):
            # The byte at which an operand ends moves with each slice's start, but the fault is one.
            what = (index, description(instruction)) if finding.rule == CAPACITY.name else gist_of(finding)
            # One text may hold a kernel both as PTX and as a listing, whose places are lines and offsets.
            is_in_listing = instruction.offset is not None and not instruction.part
            key = instruction.function, is_in_listing, finding.rule, finding.severity, what
            groups.setdefault(key, Group(finding, [])).instructions.append(instruction)
    return groups.values()
