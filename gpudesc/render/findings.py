"""Placed findings with their repeats grouped, as lines for a terminal and as GitHub Actions annotations."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpudesc.findings import Finding, Severity, gist_of
from gpudesc.kernel_names import demangled, headings
from gpudesc.phrases import printable
from gpudesc.places import Place, PlacedFinding
from gpudesc.render.terminal import Paint, finding_lines

_PLACES_LISTED = 4


class FileLine(NamedTuple):
    """Where CI shows a finding. A binary has no `line`."""

    file: str
    line: int | None


class FindingGroup(NamedTuple):
    """A finding, and every place in one function at which it repeats."""

    finding: Finding
    places: list[Place]

    @property
    def sources(self) -> str | None:
        """Such as "from k.cu:40, through mma.hpp:900": the user's lines, and the header that the first comes from."""
        first, *others = dict.fromkeys(place.users_source for place in self.places)
        if not first:
            return None
        inner = self.places[0].source
        through = "" if inner == first else f", through {inner}"
        return f"from {_listed([first, *filter(None, others)])}{through}"

    @property
    def repeats(self) -> str | None:
        """Such as "also on lines 7, 9": the other places in the same part of the file, and then the other parts."""
        first = self.places[0]
        alike = [place for place in self.places if place.part == first.part]
        _, *others = dict.fromkeys(str(each.line) if each.offset is None else f"{each.offset:#x}" for each in alike)
        _, *parts = dict.fromkeys(str(place.part) for place in self.places)
        words = ("on line" if first.offset is None else "at offset") + ("s" if len(others) > 1 else "")
        places = [f"also {words} {_listed(others)}"] if others else []
        return "; ".join([*places, f"also in {_listed(parts, ' and in ')}"] if parts else places) or None

    @property
    def location(self) -> FileLine:
        """The user's source line if there is line information, and else the place in the file that was checked."""
        first = self.places[0]
        file, _, line = (first.users_source or "").rpartition(":")
        if file in ("", "?") or not line.isdecimal():
            return FileLine(first.file, first.line if first.offset is None and not first.part else None)
        return FileLine(relative(file), int(line))

    def details(self, function: str) -> list[str]:
        """The lines that CI shows at `location`: the message, the hint, and where the instruction itself lies."""
        first = self.places[0]
        in_code = f"in {first.label(function)}" if self.location != (first.file, first.line) else None
        inner = f"through {first.source}" if first.source != first.users_source else None
        return [part for part in (self.finding.message, self.finding.hint, in_code, inner, self.repeats) if part]


def grouped(findings: Iterable[PlacedFinding]) -> list[FindingGroup]:
    """A group for each fault, in the order of first appearance."""
    groups: dict[object, FindingGroup] = {}
    for finding, place, repeat_key in findings:
        fault = gist_of(finding) if repeat_key is None else repeat_key
        # One text may hold a kernel both as PTX and as a listing, whose places are lines and offsets.
        is_in_listing = place.offset is not None and not place.part
        key = place.function, is_in_listing, finding.rule, finding.severity, fault
        groups.setdefault(key, FindingGroup(finding, [])).places.append(place)
    return list(groups.values())


def grouped_by_source(findings: Iterable[PlacedFinding]) -> list[FindingGroup]:
    """A group for each fault and each of the user's source lines that has it, since CI marks every such line."""
    groups = []
    for group in grouped(findings):
        by_source: dict[str | None, list[Place]] = {}
        for place in group.places:
            by_source.setdefault(place.users_source, []).append(place)
        groups += [FindingGroup(group.finding, places) for places in by_source.values()]
    return groups


def relative(file: str) -> str:
    """The path from the working folder. CI finds files from the repository's root, so the command should run there."""
    path = Path(os.path.normpath(file))
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _listed(places: list[str], joiner: str = ", ") -> str:
    more = len(places) - _PLACES_LISTED
    return joiner.join(places[:_PLACES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _functions_in_labels(groups: Iterable[FindingGroup]) -> dict[str, str]:
    """The demangled names that labels need. Only those of machine code name their function."""
    return demangled(group.places[0].function for group in groups if group.places[0].offset is not None)


def terminal_lines(
    findings: Iterable[PlacedFinding], paint: Paint, names: Mapping[str, str] | None = None
) -> list[str]:
    """The findings as a compiler prints them. `names` has the functions' headings, if the caller prints them too."""
    groups, lines = grouped(findings), []
    if names is None:
        names = headings(_functions_in_labels(groups))
    for group in groups:
        first = group.places[0]
        label = first.label(names.get(first.function))
        lines += finding_lines([group.finding], paint, paint(printable(f"{label}: "), "bold"))
        if others := "; ".join(filter(None, (group.sources, group.repeats))):
            lines.append(paint(f"  ({printable(others)})", "dim"))
    return lines


def annotations(findings: Iterable[PlacedFinding]) -> list[str]:
    groups = grouped_by_source(findings)
    names = _functions_in_labels(groups)
    return [
        annotation(group.finding, group.location, group.details(names.get(group.places[0].function, "")))
        for group in groups
    ]


def annotation(finding: Finding, location: FileLine | None = None, details: Sequence[str] = ()) -> str:
    """One workflow command of GitHub Actions. `details` replace the finding's message and hint."""
    level = "notice" if finding.severity is Severity.NOTE else finding.severity
    place = ""
    if location:
        place = f"file={_percent_escaped(location.file).replace(':', '%3A').replace(',', '%2C')},"
        place += f"line={location.line}," if location.line else ""
    text = "\n".join(details or filter(None, (finding.message, finding.hint)))
    return f"::{level} {place}title={finding.rule}::{_percent_escaped(text)}"


def _percent_escaped(text: str) -> str:
    return "%0A".join(printable(line.replace("%", "%25")) for line in text.split("\n"))
