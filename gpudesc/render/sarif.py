"""Findings as SARIF 2.1.0, for GitHub's code scanning."""

import hashlib
import json
from collections import Counter
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from gpudesc.findings import Finding, rules_named
from gpudesc.phrases import printable
from gpudesc.render.finding_groups import Group, Location, grouped, relative
from gpudesc.render.kernel_names import demangled
from gpudesc.scan import Report
from gpudesc.scan.baseline import Identity

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_FINGERPRINT = "gpudesc/v1"


def _message(lines: list[str]) -> dict[str, str]:
    """Braces would be placeholders, and a bracket before a parenthesis a link."""
    text = "\n".join(map(printable, lines))
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _physical(location: Location) -> dict[str, Any]:
    """GitHub shows no result without a line, so one in a binary gets the first.

    Its documentation requires both ends of a region. No column is known, so the region is the line's first character.
    """
    file = relative(location.file)
    scheme = "file://" if PurePosixPath(file).is_absolute() else ""
    uri = scheme + quote(file, errors="surrogateescape")
    line = location.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    return {"artifactLocation": {"uri": uri}, "region": region}


class Sarif:
    """Collects the results of one run."""

    def __init__(self) -> None:
        self._results: list[dict[str, Any]] = []
        self._troubles: list[dict[str, Any]] = []
        self._rules: dict[str, int] = {}
        self._occurrences = Counter[Identity]()

    def add(self, report: Report) -> None:
        groups = [part for group in grouped(report) for part in group.by_source()]
        names = demangled(group.instructions[0].function for group in groups)
        self._results += [self._result(group, names[group.instructions[0].function]) for group in groups]
        if report.problem:
            self.add_trouble(report.problem, report.file)

    def add_trouble(self, finding: Finding, file: str | None = None) -> None:
        """What kept the scan from being whole."""
        message = _message([finding.message, *filter(None, [finding.hint])])
        places = [{"physicalLocation": _physical(Location(file, None))}] if file else []
        self._troubles.append({"level": "error", "message": message, "locations": places})

    def _result(self, group: Group, function: str) -> dict[str, Any]:
        finding, first = group.finding, group.instructions[0]
        identity = Identity.of(first, finding)
        self._occurrences[identity] += 1
        fingerprint = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        location: dict[str, Any] = {"physicalLocation": _physical(group.location)}
        if function:
            location["logicalLocations"] = [{"name": function, "decoratedName": first.function, "kind": "function"}]
        return {
            "ruleId": finding.rule,
            "ruleIndex": self._rules.setdefault(finding.rule, len(self._rules)),
            "level": finding.severity.value,
            "message": _message(group.details(function)),
            "locations": [location],
            "partialFingerprints": {_FINGERPRINT: f"{fingerprint}:{self._occurrences[identity]}"},
        }

    def to_json(self, version: str) -> dict[str, Any]:
        rules = [
            {
                "id": rule.name,
                "shortDescription": {"text": rule.summary},
                "fullDescription": {"text": f"{rule.summary}."},
                "help": {"text": f"{rule.summary}. Source: {rule.source}."},
            }
            for name in self._rules
            for rule in rules_named(name)
        ]
        run = {
            "tool": {"driver": {"name": "gpudesc", "version": version, "rules": rules}},
            "invocations": [{"executionSuccessful": not self._troubles, "toolExecutionNotifications": self._troubles}],
            "columnKind": "unicodeCodePoints",
            "results": self._results,
        }
        return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
