"""Comments that silence a rule on one line, such as `// gpudesc: ignore[slice.step]`."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.findings import ARGUMENT, Finding, InputError, rule_names
from gpudesc.places import Place
from gpudesc.syntax.text import to_text

_COMMENT = re.compile(r"gpudesc[ \t]*+:(?!:)[^\n]*+")
_IGNORE = re.compile(r"gpudesc\s*+:\s*+ignore\s*+\[([^\]]{1,1000}+)\]")
_ONLY_A_COMMENT = re.compile(r"[ \t]*+(?://|;|#(?!define)|/\*(?!.*\*/[ \t]*+\S))")
_FORM = "Write it as in `gpudesc: ignore[slice.step, run.race]`."
_LARGEST_SOURCE = 16 << 20
# A checkout or a copy writes a source and what was built from it in any order.
_SECONDS_OF_COPYING = 5


class _Comment(NamedTuple):
    """The `text` from the word gpudesc to the end of a `line`. It `is_alone` if that line has no code."""

    line: int
    text: str
    is_alone: bool


class Comments:
    """The comments in the `text` of a checked `file`, and in the source files that its line information names.

    Nothing is read until a finding is asked about.
    """

    def __init__(self, file: str, text: str) -> None:
        self._file, self._text = file, text
        # By a file's path and then by line. None stands for the checked text.
        self._by_file: dict[str | None, dict[int, _Comment]] = {}
        self._rules: dict[tuple[str | None, int], frozenset[str]] = {}
        self._remarks: dict[Place, list[Finding]] = {}

    def silence(self, finding: Finding, place: Place) -> bool:
        """Whether a comment names the finding's rule: at the instruction, its source line, or a call that led there."""
        for path, line in self._lines_of(place):
            if path not in self._by_file:
                self._by_file[path] = _comments_in(self._text if path is None else _source_text(path))
            own, above = self._by_file[path].get(line), self._by_file[path].get(line - 1)
            comments = [own, above] if above and above.is_alone else [own]
            if any(finding.rule in self._rules_of(path, comment, place) for comment in comments if comment):
                return True
        return False

    def take_remarks(self, place: Place) -> list[Finding]:
        """The findings about the comments that were first read for this place, such as an unknown rule."""
        return self._remarks.pop(place, [])

    def _lines_of(self, place: Place) -> Iterator[tuple[str | None, int]]:
        yield None, place.line
        for source in filter(None, (place.source, *place.inlined_at)):
            path, _, line = source.rpartition(":")
            if line.isdecimal() and len(line) < 10:
                yield path if os.path.isfile(path) else os.path.join(os.path.dirname(self._file), path), int(line)

    def _rules_of(self, path: str | None, comment: _Comment, place: Place) -> frozenset[str]:
        key = path, comment.line
        if key in self._rules:
            return self._rules[key]
        self._rules[key], remarks = frozenset(), self._remarks.setdefault(place, [])
        subject = (
            f"the comment at {os.path.basename(path)}:{comment.line}" if path else f"the comment on line {comment.line}"
        )
        listed = _IGNORE.search(comment.text)
        names = listed[1].replace(",", " ").split() if listed else []
        if not names:
            remarks.append(ARGUMENT.warning(f"{subject} names no rule in brackets", _FORM))
        for name in names:
            try:
                self._rules[key] |= rule_names(name.strip("'\""))
            except InputError as error:
                unknown = error.findings[0]
                remarks.append(ARGUMENT.warning(f"in {subject}, {unknown.message}", unknown.hint))
        if path and _is_newer(path, self._file):
            message = f"{subject} may have moved, because that file has changed since the build"
            remarks.append(ARGUMENT.note(message, "Build again, so that the line numbers agree."))
        return self._rules[key]


def _comments_in(text: str) -> dict[int, _Comment]:
    comments, line, counted = {}, 1, 0
    for match in _COMMENT.finditer(text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        start = text.rfind("\n", 0, match.start()) + 1
        comments[line] = _Comment(line, match[0], bool(_ONLY_A_COMMENT.match(text, start)))
    return comments


def _source_text(path: str) -> str:
    """The text of a source file. One that is missing, too large or not a regular file has no comments."""
    with contextlib.suppress(OSError, InputError):
        if os.path.isfile(path) and (size := os.path.getsize(path)) <= _LARGEST_SOURCE:
            with open(path, "rb") as file:
                return to_text(file.read(size))
    return ""


def _is_newer(source: str, built: str) -> bool:
    return os.path.isfile(built) and os.path.getmtime(source) > os.path.getmtime(built) + _SECONDS_OF_COPYING
