"""Findings as GitHub Actions annotations."""

from collections.abc import Sequence

from gpudesc.findings import Finding, Severity
from gpudesc.phrases import printable
from gpudesc.render.finding_groups import Location, grouped
from gpudesc.render.kernel_names import demangled
from gpudesc.scan import Report


def _escaped(text: str) -> str:
    return "%0A".join(printable(line.replace("%", "%25")) for line in text.split("\n"))


def annotation(finding: Finding, location: Location | None = None, details: Sequence[str] = ()) -> str:
    level = "notice" if finding.severity is Severity.NOTE else finding.severity
    place = ""
    if location:
        place = f"file={_escaped(location.file).replace(':', '%3A').replace(',', '%2C')},"
        place += f"line={location.line}," if location.line else ""
    text = "\n".join(details or filter(None, (finding.message, finding.hint)))
    return f"::{level} {place}title={finding.rule}::{_escaped(text)}"


def annotations(report: Report) -> list[str]:
    groups = [part for group in grouped(report) for part in group.by_source()]
    names = demangled(group.instructions[0].function for group in groups if group.instructions[0].offset is not None)
    lines = []
    for group in groups:
        details = group.details(names.get(group.instructions[0].function, ""))
        lines.append(annotation(group.finding, group.location, details))
    if report.problem:
        lines.append(annotation(report.problem, Location(report.file, 1)))
    return lines
