"""Cuts the tensor-map dumps out of a log, and keeps apart those of processes whose lines interleave.

A pid or a rank always names the process. Any other word of the prefix does if it changes and comes back, unlike a line
number, and if grouping the lines by it breaks no dump, as grouping by a clock's seconds would.
"""

import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import InputError
from gpudesc.memory.dumps.assembly import Dump, dumps_of, is_error_line
from gpudesc.memory.dumps.entries import DumpEntry, entries_of
from gpudesc.memory.dumps.formats import LIBRARIES
from gpudesc.pastes.lines import LogLine, Writer, writer_of
from gpudesc.pastes.prefixes import TIME, process_of, recurring_words

# More entries than this are not one dump on its own.
_MOST_ENTRIES_OF_ONE = 40
# Common words that are kept until a dump shows itself, in case it has lost its heading.
_MOST_COMMON_WORDS = 16
_LAST_KEYS = {label.lower() for library in LIBRARIES for label in (library.needed[-1], *library.optional)}


class _Score(NamedTuple):
    """How well one grouping of the entries by process fits. Higher is better, and the first field counts most."""

    whole_dumps: int
    minus_broken_dumps: int
    results_placed: int
    labels_placed: int


def _named_writers(entries: Sequence[DumpEntry]) -> list[Hashable]:
    """The process that wrote each entry, as far as the prefixes name one outright."""
    writers: list[Hashable] = []
    recent: dict[Writer, None] = {}
    for entry in entries:
        writer = writer_of(entry.line, recent)
        if not entry.is_common:
            recent.pop(writer, None)
            recent[writer] = None
        writers.append((writer, process_of(entry.prefix[len(entry.line.prefix) :])))
    return writers


def _dumps_by(entries: Sequence[DumpEntry], writers: Sequence[Hashable]) -> list[Dump]:
    """The dumps, given who wrote each entry."""
    by_writer: dict[Hashable, list[DumpEntry]] = {}
    for writer, entry in zip(writers, entries, strict=True):
        by_writer.setdefault(writer, []).append(entry)
    return [dump for own in by_writer.values() for dump in dumps_of(own)]


def _score(dumps: Sequence[Dump]) -> _Score:
    whole = sum(dump.is_whole for dump in dumps)
    return _Score(
        whole_dumps=whole,
        minus_broken_dumps=whole - len(dumps),
        results_placed=sum(dump.failure is not None for dump in dumps),
        labels_placed=sum(len(dump.entries) for dump in dumps),
    )


def _split(writers: Sequence[Hashable], words: Sequence[Hashable]) -> list[Hashable]:
    """A finer grouping, in which entries also differ by their word."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(pair, len(numbers)) for pair in zip(writers, words, strict=True)]


def _sorted_out(entries: Sequence[DumpEntry]) -> list[Dump]:
    """The dumps in entries of any number of processes, in the order of their first lines."""
    writers = _named_writers(entries)
    dumps = _dumps_by(entries, writers)
    score = _score(dumps)
    columns: list[Sequence[Hashable]] = list(recurring_words([entry.prefix for entry in entries]))
    # It may take several words to name a process, such as a host and a GPU.
    columns += list(itertools.accumulate(columns, _split))[1:]
    promising = []
    for column in columns:
        alone = _score(_dumps_by(entries, _split(writers, column)))
        if alone >= score:
            promising.append((alone, column))
    for _, column in sorted(promising, key=lambda pair: pair[0], reverse=True):
        finer_writers = _split(writers, column)
        finer_dumps = _dumps_by(entries, finer_writers)
        if (finer_score := _score(finer_dumps)) >= score:
            writers, dumps, score = finer_writers, finer_dumps, finer_score
    return sorted(dumps, key=lambda dump: dump.line)


def _finished(entries: Sequence[DumpEntry]) -> Dump | None:
    """The dump, if the entries are just one whole dump with its result, so that no later line can change it."""
    if len(entries) > _MOST_ENTRIES_OF_ONE or (entries[-1].key and entries[-1].key not in _LAST_KEYS):
        return None
    if len({re.sub(TIME, "", entry.prefix) for entry in entries if entry.key and not entry.is_common}) > 1:
        return None
    dumps = _dumps_by(entries, _named_writers(entries))
    if len(dumps) != 1 or not dumps[0].is_whole:
        return None
    (dump,) = dumps
    failures = [entry for entry in entries if not entry.key]
    if dump.failure:
        return dump if len(failures) == 1 else None
    return None if failures or dump.library.failures else dump


def find_dumps(lines: Iterable[LogLine]) -> Iterator[Dump]:
    """The whole and partial dumps in a log.

    Each comes as soon as it ends, until one is damaged or may be interleaved. The rest come at the end of the log.
    """
    entries: list[DumpEntry] = []
    has_begun = False
    last: DumpEntry | None = None
    try:
        for line in lines:
            found = list(entries_of(line))
            if found or (line.text.strip() and not line.is_envelope):
                last = found[-1] if found else None
            if not found:
                continue
            entries += found
            has_begun = has_begun or not all(entry.is_common for entry in found)
            if not has_begun:
                del entries[:-_MOST_COMMON_WORDS]
            elif dump := _finished(entries):
                yield dump
                entries, has_begun, last = [], False, None
    except InputError:
        # The dumps before an unreadable line still count.
        yield from _sorted_out(entries)
        raise
    dumps = _sorted_out(entries)
    yield from dumps
    # A log whose last line announces a dump has lost it.
    if last and not last.key and is_error_line(last) and not _is_after_its_dump(last, dumps):
        yield Dump(last.line.number, tuple(library for library in last.libraries if not library.result_follows))


def _is_after_its_dump(failure: DumpEntry, dumps: Sequence[Dump]) -> bool:
    if any(dump.failure is failure for dump in dumps):
        return True
    # TileLang's generated code ends a dump with the descriptor's name, where CUTLASS has the result.
    return bool(dumps) and dumps[-1].library.result_follows and failure.value.endswith("_desc")
