"""The findings that a project has accepted, in a file that outlasts moved lines and new builds."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path

import attrs

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.places import Identity, PlacedFinding
from gpudesc.scan.results import Instruction, Report, place_of
from gpudesc.syntax.text import to_text

_FORMAT_NAME, _FORMAT_VERSION = "gpudesc-baseline", 1

_SIZE_LIMIT = 64 << 20
_WRITE_AGAIN = "Write a new one with --write-baseline."


def counts_in(report: Report) -> Counter[Identity]:
    """How often a report has each finding.

    With line information, a source line counts once however often it was unrolled. Without, each instruction counts.
    """
    seen: set[tuple[Identity, Hashable]] = set()
    for number, instruction in enumerate((*report.instructions, *report.kernels)):
        origin = (instruction.source, instruction.inlined_at) if instruction.source else number
        seen.update((PlacedFinding(each, place_of(instruction)).identity, origin) for each in instruction.findings)
    return Counter(identity for identity, _ in seen)


class Baseline:
    """The findings that a project has accepted. Each entry hides as many as there were when it was written."""

    def __init__(self, counts: Mapping[Identity, int]) -> None:
        self._left = Counter(counts)
        self._met: set[Identity] = set()
        self.hidden = 0

    @property
    def stale(self) -> int:
        """The number of entries that no report has matched so far."""
        return len(self._left.keys() - self._met)

    def applied_to(self, report: Report) -> Report:
        """The report without its accepted findings.

        If a finding occurs more often than its entry says, nothing tells the new ones from the old, so all stay.
        """
        counts = counts_in(report)
        accepted = {identity for identity, count in counts.items() if count <= self._left[identity]}
        self._met.update(counts)
        self._left.subtract({identity: counts[identity] for identity in accepted})

        def rest(instruction: Instruction) -> Instruction:
            place = place_of(instruction)
            kept = tuple(each for each in instruction.findings if PlacedFinding(each, place).identity not in accepted)
            self.hidden += len(instruction.findings) - len(kept)
            return attrs.evolve(instruction, findings=kept) if instruction.findings else instruction

        return attrs.evolve(
            report, instructions=tuple(map(rest, report.instructions)), kernels=tuple(map(rest, report.kernels))
        )


def baseline_text(counts: Mapping[Identity, int]) -> str:
    """The text of a baseline file. Entries are sorted, so that it changes only where the findings do."""
    entries = [identity._asdict() | {"count": counts[identity]} for identity in sorted(counts)]
    return json.dumps({"format": _FORMAT_NAME, "version": _FORMAT_VERSION, "findings": entries}, indent=2) + "\n"


def read_baseline(path: Path) -> Baseline:
    with path.open("rb") as file:
        data = file.read(_SIZE_LIMIT + 1)
    name = f"the baseline {quote(str(path))}"
    if len(data) > _SIZE_LIMIT:
        raise unreadable(f"{name} exceeds the limit of {_SIZE_LIMIT >> 20} MiB")
    try:
        stored = json.loads(to_text(data))
    except (ValueError, RecursionError) as error:
        raise unreadable(f"{name} is not JSON: {error}", _WRITE_AGAIN) from None
    if (
        not isinstance(stored, dict)
        or stored.get("format") != _FORMAT_NAME
        or not isinstance(stored.get("findings"), list)
    ):
        raise unreadable(f"{name} is not one that gpudesc wrote", _WRITE_AGAIN)
    if stored.get("version") != _FORMAT_VERSION:
        message = f"{name} has format version {quote(stored.get('version'))}, but this gpudesc reads {_FORMAT_VERSION}"
        raise unreadable(message, "Upgrade gpudesc.")
    counts = Counter[Identity]()
    for identity, count in _entries(stored["findings"], name):
        counts[identity] += count
    return Baseline(counts)


def _entries(entries: list[object], name: str) -> Iterator[tuple[Identity, int]]:
    for number, entry in enumerate(entries, 1):
        fields = entry if isinstance(entry, dict) else {}
        if lacking := [field for field in Identity._fields if not isinstance(fields.get(field), str)]:
            raise unreadable(f"entry {number} of {name} has no {lacking[0]}", _WRITE_AGAIN)
        if type(fields.get("count")) is not int or fields["count"] < 0:
            raise unreadable(f"entry {number} of {name} has no count", _WRITE_AGAIN)
        yield Identity(*(fields[field] for field in Identity._fields)), fields["count"]
