"""The front end for pasted text: turns the lines of a log or a chat into the lines that a program printed.

It takes off colours, prefixes, suffixes and the JSON around a message, in any nesting, and says which process wrote
each line. It knows nothing of what the lines hold, and works on an endless stream in constant memory.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Reversible
from typing import NamedTuple

from gpudesc.findings import InputError
from gpudesc.pastes.prefixes import TIME, Process, prefix_of, process_of, shape_of
from gpudesc.syntax.text import LINE_LIMIT, clean

# Ray's count of repeats, the source line that Rich puts at the right margin, and the side of a box.
_SUFFIX = r" \[repeated \d+x across cluster\].*|(?<=\S) {2,}+\w++\.py:\d++ *+$|(?<! ) *+│ *+$"
# Chats allow a fence on the same line as the text.
_BACKTICKS = r"\s*+```(?![\w+]*+\s*+$)(?!`)(.+?)(?:```)? *+|(?!\s*+`)(.+)``` *+|\s*+`([^`]++)` *+"
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'", "&#39;": "'", "&amp;": "&"}
_RANK_OR_LINE_NUMBER = r"(?<!\S)(?:(\d{1,5}):(?!\d)|\[(\d{1,5})\])"
_DEEPEST_NESTING = 4
# Docker cuts a longer line into several records.
_DOCKER_RECORD = 16 << 10
_MOST_LINES_HELD = 100


class LogLine(NamedTuple):
    """One line as a program printed it.

    `number` is the line of the input, which several may share where newlines were escaped; `serial` counts them all.
    `is_logged` says that a logger or a launcher handled it. An envelope is the JSON or other text around a message.
    """

    number: int
    text: str
    prefix: str = ""
    process: Process = ()
    is_logged: bool = False
    is_envelope: bool = False
    serial: int = 0


def log_lines(lines: Iterable[str]) -> Iterator[LogLine]:
    """The unwrapped lines, at least one for each line of input that is not continued by the next."""
    for serial, line in enumerate(_with_numbered_ranks(_Unwrapper().all_lines(lines))):
        yield LogLine(*line[:-1], serial)


class Writer(NamedTuple):
    """A stream of lines that continue each other: a process and, where that matters, the shape of its prefix."""

    process: Process
    shape: str = ""


def writer_of(line: LogLine, recent: Reversible[Writer], *, by_shape: bool = False) -> Writer:
    """The writer whose output a line continues, among those that have printed recently, the latest last.

    A logger puts its prefix only before the first line of a message. So a line whose prefix says less than a recent
    writer's, or nothing at all, belongs to that writer. `by_shape` also keeps apart the logging statements of one
    process. Envelopes have a writer of their own.
    """
    if line.is_envelope:
        return _ENVELOPES
    named, shape = set(line.process), shape_of(line.prefix) if by_shape and line.prefix else ""
    # A number before a bar may be a table's first column, which its header does not have in this shape.
    shape = shape.removesuffix("0|")
    for writer in reversed(recent):
        if named.issubset(writer.process) and shape in writer.shape and writer is not _ENVELOPES:
            return writer
    return Writer(line.process, shape)


_ENVELOPES = Writer((), "{}")


class _Unwrapper:
    def __init__(self) -> None:
        # The start of a line that a container runtime has cut into several records.
        self._unfinished = ""

    def all_lines(self, lines: Iterable[str]) -> Iterator[LogLine]:
        number = 0
        for number, (text, is_json) in enumerate(_marking_indented_json(lines), 1):
            if text.isalnum() and not is_json:
                yield LogLine(number, text)
                continue
            for part in clean(text).removesuffix("\n").split("\n"):
                yield from self._unwrapped(LogLine(number, part, is_envelope=is_json), 0)
        if self._unfinished:
            yield LogLine(number, self._joined(""))

    def _joined(self, end: str) -> str:
        text, self._unfinished = self._unfinished + end, ""
        return text

    def _unwrapped(self, line: LogLine, depth: int) -> Iterator[LogLine]:
        text = _undecorated(line.text)
        if not line.is_envelope and (prefix := prefix_of(text)):
            text = text[len(prefix) :]
            if prefix.endswith((" stdout P ", " stderr P ")) and len(self._unfinished) < LINE_LIMIT:
                self._unfinished += text
                return
            if self._unfinished and (cut := re.search(r" std(?:out|err) F ", prefix)):
                prefix, text = prefix[: cut.end()], self._joined(prefix[cut.end() :] + text)
            line = _behind(prefix, line, text)
            if depth < _DEEPEST_NESTING and (text != _undecorated(text) or "#01" in text or prefix_of(text)):
                # syslog writes newlines and tabs in octal.
                yield from self._lines_of(text.replace("#012", "\n").replace("#011", "\t"), line, depth)
                return
        elif text is not line.text:
            line = line._replace(text=text)
        if depth < _DEEPEST_NESTING and ("\\n" in text or '"' in text or "{'" in text or "['" in text):
            yield from self._out_of_strings(line, depth)
        else:
            yield line

    def _out_of_strings(self, line: LogLine, depth: int) -> Iterator[LogLine]:
        # Most logs have no strings, and start faster without this module.
        from gpudesc.pastes.strings import unpacked

        found = unpacked(line.text)
        if not found:
            yield line
            return
        yield line._replace(text=found.envelope, is_envelope=True)
        inner = line._replace(
            process=line.process + found.process, is_logged=line.is_logged or found.is_record, is_envelope=False
        )
        is_from_docker = line.text.startswith('{"log":')
        for message in found.messages:
            is_cut = is_from_docker and len(message.encode(errors="replace")) >= _DOCKER_RECORD and message[-1] != "\n"
            if is_cut and len(self._unfinished) < LINE_LIMIT:
                self._unfinished += message
            else:
                yield from self._lines_of(self._joined(message) if is_from_docker else message, inner, depth)

    def _lines_of(self, text: str, outer: LogLine, depth: int) -> Iterator[LogLine]:
        for part in clean(text).removesuffix("\n").split("\n"):
            yield from self._unwrapped(outer._replace(text=part), depth + 1)


def _behind(prefix: str, line: LogLine, text: str) -> LogLine:
    process = process_of(prefix)
    # A quotation mark, a line number or grep's file name does not make a log.
    is_logged = bool(line.is_logged or process or re.search(rf"{TIME}|\b[A-Z]+\b|[\]#]", prefix))
    return LogLine(line.number, text, line.prefix + prefix, line.process + process, is_logged)


def _undecorated(text: str) -> str:
    """The text without a suffix, backticks around it, or HTML's entities."""
    if "&" in text:
        text = re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], text)
    if "│" in text or ".py:" in text or "[repeated" in text:
        text = re.sub(_SUFFIX, "", text)
    if "`" in text and (quoted := re.fullmatch(_BACKTICKS, text)):
        text = quoted[1] or quoted[2] or quoted[3]
    return text


def _marking_indented_json(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to JSON that is spread over several lines."""
    is_json = False
    # A bracket alone may begin JSON or a block of code. The next line tells which.
    openings: list[str] = []
    for line in lines:
        if is_json:
            is_json = line.startswith((" ", "\t", "{", "}", "[", "]")) and not re.match(r"[{\[].*\w", line)
        elif line.strip() in ("{", "[") and len(openings) < _DEEPEST_NESTING:
            openings.append(line)
            continue
        if openings:
            is_json = bool(re.match(r'\s++"[^"]*+"\s*+:', line))
            yield from ((opening, is_json) for opening in openings)
            openings = []
        yield line, is_json
    yield from ((opening, False) for opening in openings)


def _with_numbered_ranks(lines: Iterator[LogLine]) -> Iterator[LogLine]:
    """Adds the rank to the process of lines that begin as `3: ` or `[3] `, unless those are line numbers.

    Line numbers rise, and ranks repeat. Numbered lines wait until that shows.
    """
    held: list[tuple[LogLine, int | None]] = []
    last_label = -1
    try:
        for line in lines:
            label = _label_of(line) if line.prefix else None
            if label is None and not held:
                yield line
                continue
            held.append((line, label))
            if label is not None:
                if label <= last_label and _are_ranks(held):
                    break
                last_label = label
            if len(held) >= _MOST_LINES_HELD or (label is None and len(line.text) > len("123:")):
                yield from (line for line, _ in held)
                held = []
        else:
            yield from (line for line, _ in held)
            return
    except InputError:
        yield from (line for line, _ in held)
        raise
    for line, label in itertools.chain(held, ((line, _label_of(line)) for line in lines)):
        yield line if label is None else line._replace(process=(str(label), *line.process))


def _label_of(line: LogLine) -> int | None:
    """A number in the prefix that may be a rank. After a process's name, it is the program's own."""
    label = re.search(_RANK_OR_LINE_NUMBER, line.prefix)
    return int(label[1] or label[2]) if label and not process_of(line.prefix[: label.start()]) else None


def _are_ranks(held: list[tuple[LogLine, int | None]]) -> bool:
    """Whether the last label repeats the one before it, or is the second to fall back."""
    # The lines of one escaped string share the label before it.
    places = (key for key, _ in itertools.groupby((line.number, label) for line, label in held))
    steps = [b - a for a, b in itertools.pairwise(label for _, label in places if label is not None)]
    return 0 in steps or sum(step < 0 for step in steps) > 1
