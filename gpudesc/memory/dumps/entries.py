"""Cuts a line of a log into the labels and failure messages of tensor-map dumps, each with the text after it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.memory.dumps.formats import COMMON_WORDS, LIBRARIES, Library
from gpudesc.pastes.lines import LogLine
from gpudesc.pastes.prefixes import LONGEST_PREFIX


class DumpEntry(NamedTuple):
    """A label of a dump with its value, or a failure message with the driver's result."""

    line: LogLine
    # All that stands before the line's first entry.
    prefix: str
    # The label in lower case, or nothing for a failure message.
    key: str
    # The label or the message as the log has it.
    mark: re.Match[str]
    value: str
    # The formats that print this.
    libraries: tuple[Library, ...]

    @property
    def is_common(self) -> bool:
        return self.key in COMMON_WORDS


def _libraries_by_label() -> dict[tuple[str, str], tuple[Library, ...]]:
    table: dict[tuple[str, str], tuple[Library, ...]] = {}
    for library in LIBRARIES:
        for label in library.labels:
            for separator in library.separators:
                table[label.lower(), separator] = (*table.get((label.lower(), separator), ()), library)
    return table


_BY_LABEL = _libraries_by_label()
_BY_FAILURE = {
    failure: tuple(library for library in LIBRARIES if failure in library.failures)
    for library in LIBRARIES
    for failure in library.failures
}
_LONGEST_FIRST = sorted({key for key, _ in _BY_LABEL}, key=lambda key: (-len(key), key))
_ANY_LABEL = "|".join(_LONGEST_FIRST).replace(" ", " +")
# Source code in a traceback has `name=` too, but seldom before a number.
_LABEL = re.compile(
    rf"(?<![\w./-])(?P<label>{_ANY_LABEL})(?:[ \t]*+(?P<colon>:)|(?P<equals>=)(?=\[?[-\d\]])|(?=\s|$))", re.I
)
# Most lines have none of the first words, and a plain search says so much sooner.
_FIRST_WORDS = re.compile("|".join([*(key.split()[0] for key in _LONGEST_FIRST), "descriptor"]))
# What follows a value: the end of a string, or the side of a box.
_VALUE_END = re.compile(r"""["'`|│]""")


def separator_of(label: re.Match[str]) -> str:
    return label["colon"] or label["equals"] or ""


def _marks(text: str) -> list[tuple[re.Match[str], str, tuple[Library, ...]]]:
    """Each label and failure message in order, with its key and the formats that print it."""
    marks = []
    for label in _LABEL.finditer(text):
        key = " ".join(label["label"].lower().split())
        if libraries := _BY_LABEL.get((key, separator_of(label))):
            marks.append((label, key, libraries))
    if "descriptor" in text.lower():
        for failure, libraries in _BY_FAILURE.items():
            marks += [(message, "", libraries) for message in failure.finditer(text)]
    return sorted(marks, key=lambda mark: mark[0].start())


def entries_of(line: LogLine) -> Iterator[DumpEntry]:
    text = line.text
    marks = _marks(text) if _FIRST_WORDS.search(text.lower()) else []
    if not marks:
        return
    starts = [mark.start() for mark, _, _ in marks]
    prefix = (line.prefix + text[: starts[0]])[:LONGEST_PREFIX].rstrip()
    for (mark, key, libraries), end in zip(marks, [*starts[1:], len(text)], strict=True):
        value = _VALUE_END.split(text[mark.end() : end], maxsplit=1)[0].strip()
        yield DumpEntry(line, prefix, key, mark, value, libraries)
