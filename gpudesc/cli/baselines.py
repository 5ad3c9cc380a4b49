"""The findings that a project has accepted, in a file that outlasts moved lines and new builds."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from gpudesc.cli.common import Console, options
from gpudesc.cli.output_files import BASELINE, FILE, OutputFile
from gpudesc.findings import RULES, Finding, InputError, unreadable
from gpudesc.phrases import count, printable, quote
from gpudesc.places import Identity, Place, PlacedFinding
from gpudesc.syntax.text import to_text

_FORMAT_NAME, _FORMAT_VERSION = "gpudesc-baseline", 1
# The command of an entry that names none.
_FIRST_COMMAND = "scan"

_SIZE_LIMIT = 64 << 20
_WRITE_AGAIN = "Write a new one with --write-baseline."


# An instruction's place and its findings.
Found = tuple[Place, Sequence[Finding]]
# How often each finding is accepted, by the command that finds it.
Counts = dict[str, Counter[Identity]]


baseline_options: Callable[[Any], Any] = options(
    click.option("--baseline", type=FILE, metavar="FILE", help="Hide the findings that FILE lists."),
    click.option("--write-baseline", type=FILE, metavar="FILE", help="Accept every finding, and list them in FILE."),
)


class Baseline:
    """Does what --baseline and --write-baseline ask of one `command`, if anything. `new_file` is that of the latter.

    Each entry hides as many findings as there were when it was written. `inputs` are not to be overwritten.
    """

    def __init__(self, command: str, read: Path | None, write: Path | None, inputs: Iterable[str]) -> None:
        self._command, self._is_read = command, bool(read)
        self.new_file = OutputFile("--write-baseline", write, BASELINE, inputs) if write else None
        self._left = _read(read).get(command, Counter()) if read else Counter[Identity]()
        self._met, self._hidden = Counter[Identity](), 0

    @property
    def rules(self) -> Container[str]:
        """The rules of which it may accept a finding."""
        return RULES if self.new_file else {identity.rule for identity in self._left}

    def accepted(self, found: Sequence[Found]) -> set[Identity]:
        """Which findings of one file or launch to hide.

        If a finding occurs more often than its entry says, nothing tells the new ones from the old, so all stay.
        """
        if not (self._is_read or self.new_file):
            return set()
        counts = _counts_in(found)
        accepted = {identity for identity, number in counts.items() if number <= self._left[identity]}
        self._met += counts
        self._left.subtract({identity: counts[identity] for identity in accepted})
        self._hidden += sum(PlacedFinding(each, place).identity in accepted for place, own in found for each in own)
        return accepted

    def summary(self) -> list[str]:
        if not self._is_read:
            return []
        stale = len(self._left.keys() - self._met)
        gone = f", and has {count(stale, 'entry', 'entries')} that nothing matches" if stale else ""
        return [f"The baseline hides {count(self._hidden, 'finding')}{gone}"]

    def write(self, console: Console) -> None:
        """Write the new baseline, if one is asked for and the command passes. Other commands' entries are kept."""
        if not self.new_file:
            return
        path, old = self.new_file.path, Counts()
        if console.status:
            console.remark(f"{printable(str(path))} is not written, because a baseline cannot accept what failed.")
            return
        if path.is_file():
            # What cannot be read is empty, or has a merge's conflicts.
            with contextlib.suppress(InputError):
                old = _read(path)
        console.flush()
        self.new_file.write(_text_of(old | {self._command: self._met}))
        console.remark(f"Wrote {count(self._met.total(), 'finding')} to {printable(str(path))}")


def _counts_in(found: Iterable[Found]) -> Counter[Identity]:
    """How often some instructions have each finding.

    With line information, a source line counts once however often it was unrolled. Without, each instruction counts.
    """
    seen: set[tuple[Identity, Hashable]] = set()
    for number, (place, findings) in enumerate(found):
        origin = (place.source, place.inlined_at) if place.source else number
        seen.update((PlacedFinding(each, place).identity, origin) for each in findings)
    return Counter(identity for identity, _ in seen)


def _text_of(counts: Counts) -> str:
    """The text of a baseline file. Entries are sorted, so that it changes only where the findings do."""
    entries = [
        identity._asdict() | {"count": number} | ({} if command == _FIRST_COMMAND else {"command": command})
        for command in sorted(counts)
        for identity, number in sorted(counts[command].items())
    ]
    return json.dumps({"format": _FORMAT_NAME, "version": _FORMAT_VERSION, "findings": entries}, indent=2) + "\n"


def _read(path: Path) -> Counts:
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
    counts: Counts = {}
    for command, identity, number in _entries(stored["findings"], name):
        counts.setdefault(command, Counter())[identity] += number
    return counts


def _entries(entries: list[object], name: str) -> Iterator[tuple[str, Identity, int]]:
    for number, entry in enumerate(entries, 1):
        fields = entry if isinstance(entry, dict) else {}
        if lacking := [field for field in Identity._fields if not isinstance(fields.get(field), str)]:
            raise unreadable(f"entry {number} of {name} has no {lacking[0]}", _WRITE_AGAIN)
        if type(fields.get("count")) is not int or fields["count"] < 0:
            raise unreadable(f"entry {number} of {name} has no count", _WRITE_AGAIN)
        command = str(fields.get("command", _FIRST_COMMAND))
        yield command, Identity(*(fields[field] for field in Identity._fields)), fields["count"]
