"""The findings that a project has accepted, in a file that outlasts moved lines and new builds."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

import attrs

from gpudesc.findings import Finding, unreadable
from gpudesc.phrases import quote
from gpudesc.scan.results import Instruction, Report
from gpudesc.syntax.text import to_text

FORMAT, VERSION = "gpudesc-baseline", 1

_SIZE_LIMIT = 64 << 20
_WRITE_AGAIN = "Write a new one with --write-baseline."
# Version 1 stores each message with "..." for the lines or offsets that it names.
_PLACES = re.compile(r"\b(?:lines? \d++|offsets? 0x[\da-f]++)(?:(?:, | and )(?:0x[\da-f]++|\d++)(?: more)?)*")
# nvcc names an anonymous namespace after a hash of the file's path and text. The number is the name's length.
_PRIVATE_NAMESPACE = re.compile(r"(?<!\d)(\d{1,4})(?=_GLOBAL__N_|_INTERNAL_)")


class Identity(NamedTuple):
    """What stays the same of a finding when its code is moved or built again. `file` has no folder."""

    file: str
    function: str
    rule: str
    severity: str
    message: str

    @classmethod
    def of(cls, instruction: Instruction, finding: Finding) -> "Identity":
        message = _without_hashes(_PLACES.sub("...", finding.message))
        file, function = PurePath(instruction.file).name, _without_hashes(instruction.function)
        return cls(file, function, finding.rule, finding.severity.value, message)


def _without_hashes(text: str) -> str:
    parts, end = [], 0
    for match in _PRIVATE_NAMESPACE.finditer(text):
        if match.start() >= end:
            parts += [text[end : match.start()], "(anonymous)"]
            end = match.end() + int(match[1])
    return "".join(parts) + text[end:]


def counts_in(report: Report) -> Counter[Identity]:
    """Unrolling repeats a line of source, so that counts once. Without line information, each instruction does."""
    seen: set[tuple[Identity, Hashable]] = set()
    for number, instruction in enumerate((*report.instructions, *report.kernels)):
        place = (instruction.source, instruction.inlined_at) if instruction.source else number
        seen.update((Identity.of(instruction, finding), place) for finding in instruction.findings)
    return Counter(identity for identity, _ in seen)


class Baseline:
    """Each entry hides as many findings as were there when it was written."""

    def __init__(self, counts: Mapping[Identity, int]) -> None:
        self._left = Counter(counts)
        self._met: set[Identity] = set()
        self.hidden = 0

    @property
    def stale(self) -> int:
        """The entries that no report has had."""
        return len(self._left.keys() - self._met)

    def applied_to(self, report: Report) -> Report:
        """Where there are more of one kind than before, nothing tells the new from the old, so all stay."""
        counts = counts_in(report)
        accepted = {identity for identity, count in counts.items() if count <= self._left[identity]}
        self._met.update(counts)
        self._left.subtract({identity: counts[identity] for identity in accepted})

        def rest(instruction: Instruction) -> Instruction:
            kept = tuple(each for each in instruction.findings if Identity.of(instruction, each) not in accepted)
            self.hidden += len(instruction.findings) - len(kept)
            return attrs.evolve(instruction, findings=kept) if instruction.findings else instruction

        return attrs.evolve(
            report, instructions=tuple(map(rest, report.instructions)), kernels=tuple(map(rest, report.kernels))
        )


def baseline_text(counts: Mapping[Identity, int]) -> str:
    """Sorted, so that the file changes only where the findings do."""
    entries = [identity._asdict() | {"count": counts[identity]} for identity in sorted(counts)]
    return json.dumps({"format": FORMAT, "version": VERSION, "findings": entries}, indent=2) + "\n"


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
    if not isinstance(stored, dict) or stored.get("format") != FORMAT or not isinstance(stored.get("findings"), list):
        raise unreadable(f"{name} is not one that gpudesc wrote", _WRITE_AGAIN)
    if stored.get("version") != VERSION:
        message = f"{name} has format version {quote(stored.get('version'))}, but this gpudesc reads {VERSION}"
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
