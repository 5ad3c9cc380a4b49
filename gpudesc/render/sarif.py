"""Findings as SARIF 2.1.0, for GitHub's code scanning."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from gpudesc.findings import RULES, Finding, Rule
from gpudesc.kernel_names import demangled
from gpudesc.phrases import printable
from gpudesc.places import Identity, PlacedFinding
from gpudesc.render.findings import FileLine, FindingGroup, grouped_by_source, relative
from gpudesc.render.rules import as_markdown, as_text, explanation_of

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_FINGERPRINT = "gpudesc/v1"


def _message(lines: list[str]) -> dict[str, str]:
    """A SARIF message. Braces are doubled and "](" is split, since SARIF reads them as placeholders and links."""
    text = "\n".join(map(printable, lines))
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _physical(location: FileLine) -> dict[str, Any]:
    """A physical location. GitHub shows no result without a line, so one in a binary gets line 1.

    GitHub also requires both ends of a region. No column is known, so the region is the line's first character.
    """
    file = relative(location.file)
    scheme = "file://" if PurePosixPath(file).is_absolute() else ""
    uri = scheme + quote(file, errors="surrogateescape")
    line = location.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    return {"artifactLocation": {"uri": uri}, "region": region}


def _help(rule: Rule) -> dict[str, str]:
    summary = f"{rule.summary}. Source: {rule.source}."
    if explanation := explanation_of(rule):
        return {"text": f"{summary}\n\n{as_text(explanation)}", "markdown": f"{summary}\n\n{as_markdown(explanation)}"}
    return {"text": summary}


class Sarif:
    """A SARIF log with one run, to which results are added."""

    def __init__(self) -> None:
        self._results: list[dict[str, Any]] = []
        self._troubles: list[dict[str, Any]] = []
        self._rules: dict[str, int] = {}
        self._occurrences = Counter[Identity]()

    def add(self, findings: Iterable[PlacedFinding]) -> None:
        groups = grouped_by_source(findings)
        names = demangled(group.places[0].function for group in groups)
        self._results += [self._result(group, names[group.places[0].function]) for group in groups]

    def add_trouble(self, finding: Finding, file: str | None = None) -> None:
        """Record why the run is incomplete, such as a file that could not be read."""
        message = _message([finding.message, *filter(None, [finding.hint])])
        places = [{"physicalLocation": _physical(FileLine(file, None))}] if file else []
        self._troubles.append({"level": "error", "message": message, "locations": places})

    def _result(self, group: FindingGroup, function: str) -> dict[str, Any]:
        finding, first = group.finding, group.places[0]
        identity = PlacedFinding(finding, first).identity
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
                "help": _help(rule),
            }
            for rule in map(RULES.__getitem__, self._rules)
        ]
        run = {
            "tool": {"driver": {"name": "gpudesc", "version": version, "rules": rules}},
            "invocations": [{"executionSuccessful": not self._troubles, "toolExecutionNotifications": self._troubles}],
            "columnKind": "unicodeCodePoints",
            "results": self._results,
        }
        return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
