"""Groups the entries that one process printed into dumps, and tells each dump's format."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from gpudesc.memory.dumps.entries import DumpEntry, separator_of
from gpudesc.memory.dumps.formats import LIBRARIES, Library

# Each format's keys in the order of printing, with their labels.
_LABELS = {library: {label.lower(): label for label in library.labels} for library in LIBRARIES}
_OPENING_KEYS = {next(iter(labels)) for labels in _LABELS.values()}
_PLAIN_NUMBERS = re.compile(r"[\d\s]+|0x\w+")
_LIKE_A_VALUE = re.compile(r"\[?-?\d|\[\]|$")
_NOT_LETTERS = re.compile(r"[\W\d]")


class _Likeness(NamedTuple):
    """How much an entry looks like the other entries of a dump. The first field counts most."""

    has_same_prefix: bool
    is_spelled_exactly: bool


@attrs.define
class Dump:
    """The entries of one failure dump, whole or partial, by their keys. It begins on `line`."""

    line: int
    # The formats that have every label so far.
    libraries: tuple[Library, ...]
    entries: dict[str, DumpEntry] = attrs.field(factory=dict)
    # The failure message that belongs to it, if the log has one.
    failure: DumpEntry | None = None
    # Whether it has a label that only dumps have.
    is_real: bool = False
    # Whether it may hold lines of another process.
    is_mixed: bool = False

    @property
    def library(self) -> Library:
        """The format that fits best: by its brackets, and then by how little is missing."""
        if len(self.libraries) == 1:
            return self.libraries[0]
        brackets = {entry.value[:1] for entry in self.entries.values()}
        bracket = "[" if "[" in brackets else "("
        return min(self.libraries, key=lambda library: (len(self.missing(library)), library.bracket != bracket))

    @property
    def is_whole(self) -> bool:
        return not self.is_mixed and any(not self.missing(library) for library in self.libraries)

    def missing(self, library: Library) -> list[str]:
        return [label for label in library.needed if label.lower() not in self.entries]

    def formats_with(self, entry: DumpEntry) -> tuple[Library, ...]:
        return tuple(library for library in self.libraries if library in entry.libraries)

    def add(self, entry: DumpEntry) -> None:
        self.libraries = self.formats_with(entry)
        self.entries[entry.key] = entry
        self.is_real = self.is_real or not entry.is_common

    def wants_common(self, entry: DumpEntry) -> bool:
        """Whether a label that any log may hold belongs to this dump: it comes in order, and has no better rival."""
        libraries = self.formats_with(entry)
        if not libraries or not _LIKE_A_VALUE.match(entry.value):
            return False
        keys = list(_LABELS[libraries[0]])
        for key in keys[keys.index(entry.key) + 1 :]:
            if key in self.entries and not self.entries[key].is_common:
                return False
        rival = self.entries.get(entry.key)
        if not rival:
            return entry.line.number == self.line or not self.is_whole
        if any(other.line.serial > rival.line.serial and not other.is_common for other in self.entries.values()):
            # The rival came before labels that the library prints first.
            return True
        return self._likeness(entry, libraries[0]) > self._likeness(rival, libraries[0])

    def _likeness(self, entry: DumpEntry, library: Library) -> _Likeness:
        first = next(iter(self.entries.values()))
        spelling = (entry.mark["label"], separator_of(entry.mark))
        return _Likeness(
            # Times and counters differ from line to line.
            has_same_prefix=_NOT_LETTERS.sub("", entry.prefix) == _NOT_LETTERS.sub("", first.prefix),
            is_spelled_exactly=spelling == (_LABELS[library][entry.key], library.separators[0]),
        )

    def is_ended_by(self, failure: DumpEntry) -> bool:
        """Whether a failure message is about this dump, and not the next. CUTLASS's result is always a number."""
        if not failure.value[:1].isdigit():
            return False
        if self.library.result_follows:
            return self.library in failure.libraries
        # Copies of CUTLASS's code may print their lists as TileLang does.
        may_follow = any(library.result_follows for library in self.formats_with(failure))
        return may_follow and not self.failure and is_error_line(failure)


def is_error_line(failure: DumpEntry) -> bool:
    """Whether a failure message begins as CUTLASS's and trtllm-gen's do, and is no mere mention in a traceback."""
    return bool(failure.mark.groupdict().get("error"))


class _DumpBuilder:
    """Builds the dumps of one process from its entries, in the order of printing."""

    def __init__(self) -> None:
        self.dumps: list[Dump] = []
        self._open: Dump | None = None
        # A failure message that waits for the dump after it.
        self._failure: DumpEntry | None = None
        # Whether a dump began in the middle of the one before it.
        self._is_interrupted = False

    def close(self) -> None:
        dump, self._open = self._open, None
        if not dump or not dump.is_real:
            return
        is_announced = dump.failure is self._failure
        if dump.failure and is_announced and (dump.library.result_follows or not dump.formats_with(dump.failure)):
            dump.failure = None
        self._failure = None
        self.dumps.append(dump)

    def fail(self, failure: DumpEntry) -> None:
        if self._open and self._open.is_real and self._open.is_ended_by(failure):
            self._open.failure = failure
            self.close()
        else:
            self.close()
            self._failure = failure

    def add(self, entry: DumpEntry) -> None:
        dump = self._open
        if entry.is_common and dump and dump.is_real:
            if dump.wants_common(entry):
                dump.add(entry)
                return
            # A CUTLASS dump that has lost its heading begins with its format.
            if not (entry.key == "format" and entry.value.isdecimal() and "gmem_address" in dump.entries):
                return
        elif entry.is_common and not _PLAIN_NUMBERS.fullmatch(entry.value):
            return
        if not dump or entry.key in _OPENING_KEYS or entry.key in dump.entries or not dump.formats_with(entry):
            dump = self._begin(entry)
        was_real = dump.is_real
        dump.add(entry)
        if dump.is_real and not was_real:
            self._look_for_mixing(dump, entry)

    def _begin(self, entry: DumpEntry) -> Dump:
        self.close()
        self._open = Dump(entry.line.number, entry.libraries, failure=self._failure)
        return self._open

    def _look_for_mixing(self, dump: Dump, first: DumpEntry) -> None:
        """Marks two dumps as mixed if one broke off, another began, and now the end of one turns up on its own."""
        if not self.dumps:
            return
        previous = self.dumps[-1]
        if first.key in _OPENING_KEYS:
            self._is_interrupted = _breaks_off(previous)
        elif self._is_interrupted:
            previous.is_mixed = dump.is_mixed = True


def _breaks_off(dump: Dump) -> bool:
    return dump.library.needed[-1].lower() not in dump.entries


def dumps_of(entries: Iterable[DumpEntry]) -> list[Dump]:
    """The whole and partial dumps in the entries of one process."""
    builder = _DumpBuilder()
    for entry in entries:
        if entry.key:
            builder.add(entry)
        else:
            builder.fail(entry)
    builder.close()
    return builder.dumps
