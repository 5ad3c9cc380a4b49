"""Cuts the tensor-map dumps of CUTLASS and trtllm-gen out of a log."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs

from gpudesc.syntax.paste import writer_of
from gpudesc.syntax.text import clean


class Library(NamedTuple):
    """`arguments` has each key of the library's dump, in the order of printing, with the argument that it shows."""

    arguments: Mapping[str, str]
    # Whether the strides begin with one for dimension 0, which is no argument of the driver's.
    prints_first_stride: bool


CUTLASS = Library(
    arguments={
        "format": "type",
        "dim": "rank",
        "gmem_address": "address",
        "globalDim": "dims",
        "globalStrides": "strides",
        "boxDim": "box",
        "elementStrides": "element_strides",
        "interleave": "interleave",
        "swizzle": "swizzle",
        "l2Promotion": "l2_promotion",
        "oobFill": "oob_fill",
    },
    prints_first_stride=True,
)
TRTLLM = Library(
    arguments={
        "tmaFormat": "type",
        "dim": "rank",
        "gmem": "address",
        "Shape": "dims",
        "Stride": "strides",
        "tileShapes": "box",
        "tileStrides": "element_strides",
        "swizzleType": "swizzle",
    },
    prints_first_stride=False,
)

_CUTLASS_HEADING = "TMA Desc Addr"
_OPENING_KEYS = (_CUTLASS_HEADING, "tmaFormat")
# Words that any log may hold, and so prove no dump by themselves.
_COMMON = {"format", "dim", "interleave", "swizzle", "gmem", "Shape", "Stride"}
_SPELLINGS = {key.lower(): key for key in (*CUTLASS.arguments, *TRTLLM.arguments, _CUTLASS_HEADING)}
_ANY_KEY = "|".join(_SPELLINGS).replace(" ", " +")
_KEY = re.compile(rf"(?<![\w./-])(?P<key>{_ANY_KEY})(?:[ \t]*+(?P<colon>:)|(?=\s|$))", re.I)
_FAILURE = re.compile(r"(?P<error>(?<!\w)error: )?failed to initiali[sz]e the tma descriptor:?", re.I)
_PLAIN_NUMBERS = re.compile(r"[\d\s]+|0x\w+")
# What loggers append: Ray's count of repeats, or the end of a JSON string.
_SUFFIX = re.compile(r' \[repeated|"')
_LONGEST_PREFIX = 200


class _Entry(NamedTuple):
    """A key, and the text after it. `prefix` has the letters that begin the line, without its time or counters."""

    line: int
    prefix: str
    key: str
    value: str
    library: Library
    is_spelled_exactly: bool


class _Likeness(NamedTuple):
    """How much an entry looks like a dump's own. As tuples compare, the prefix counts for more."""

    has_same_prefix: bool
    is_spelled_exactly: bool


@attrs.define
class Dump:
    """The text after each key, and the driver's result if the log has it."""

    line: int
    library: Library
    values: dict[str, str] = attrs.field(factory=dict)
    failure: str | None = None
    prefix: str = ""
    _likeness: dict[str, _Likeness] = attrs.field(factory=dict, init=False)

    @property
    def is_real(self) -> bool:
        return not self.values.keys() <= _COMMON

    def take_common(self, entry: _Entry) -> bool:
        """Take a common word if it comes where the dump has it, and no line more like the dump's own gave it."""
        if entry.library is not self.library or (entry.value and not entry.value[0].isdigit()):
            return False
        keys = list(self.library.arguments)
        later_keys = keys[keys.index(entry.key) + 1 :]
        if any(key in self.values and key not in _COMMON for key in later_keys):
            return False
        likeness = _Likeness(entry.prefix == self.prefix, entry.is_spelled_exactly)
        if entry.key in self._likeness and likeness <= self._likeness[entry.key]:
            return False
        self._likeness[entry.key] = likeness
        self.values[entry.key] = entry.value
        return True


class _Writer:
    """What one process has printed so far. Each method yields the dump that it ends, if any."""

    def __init__(self) -> None:
        self.dump: Dump | None = None
        # A result that waits for the dump after it.
        self.failure: str | None = None

    def close(self) -> Iterator[Dump]:
        dump, self.dump = self.dump, None
        if dump and dump.is_real:
            yield dump

    def fail(self, result: str) -> Iterator[Dump]:
        # CUTLASS prints its result after the dump, always as a number; trtllm-gen prints before.
        if self.dump and self.dump.library is CUTLASS and self.dump.is_real and result[:1].isdigit():
            self.dump.failure = result
        else:
            self.failure = result
        yield from self.close()

    def add(self, entry: _Entry) -> Iterator[Dump]:
        dump = self.dump
        if entry.key in _COMMON:
            if dump and dump.is_real:
                if dump.take_common(entry):
                    return
                # A CUTLASS dump that has lost its heading begins with its format.
                begins_another = entry.key == "format" and entry.value.isdecimal() and "gmem_address" in dump.values
                if not begins_another:
                    return
            elif not _PLAIN_NUMBERS.fullmatch(entry.value):
                return
        if not dump or dump.library is not entry.library or entry.key in dump.values or entry.key in _OPENING_KEYS:
            yield from self.close()
            dump = self.dump = Dump(entry.line, entry.library, prefix=entry.prefix)
            if entry.library is TRTLLM:
                dump.failure, self.failure = self.failure, None
        dump.values[entry.key] = entry.value


def _entry(line: int, prefix: str, mark: re.Match[str], value: str) -> _Entry:
    key = _SPELLINGS[" ".join(mark["key"].lower().split())]
    # Both libraries print "dim", but only trtllm-gen with a colon.
    is_trtllm = bool(mark["colon"]) if key == "dim" else key in TRTLLM.arguments
    return _Entry(
        line=line,
        prefix=re.sub(r"[\W\d]", "", prefix),
        key=key,
        value=value,
        library=TRTLLM if is_trtllm else CUTLASS,
        is_spelled_exactly=mark["key"] == key,
    )


def find_dumps(lines: Iterable[str]) -> Iterator[Dump]:
    """Whole and partial dumps. Those of workers whose lines interleave are kept apart by their prefixes."""
    writers: dict[tuple[str, ...], _Writer] = {}
    announced: Dump | None = None
    for number, raw in enumerate(lines, 1):
        if raw.strip():
            announced = None
        # A logger may have folded a whole dump into one line, with its line breaks escaped.
        for line in clean(raw).split("\\n"):
            marks = sorted([*_FAILURE.finditer(line), *_KEY.finditer(line)], key=re.Match.start)
            if not marks:
                continue
            prefix = line[: min(_LONGEST_PREFIX, marks[0].start())]
            writer = writers.setdefault(writer_of(prefix), _Writer())
            ends = [*(mark.start() for mark in marks[1:]), len(line)]
            for mark, end in zip(marks, ends, strict=True):
                value = _SUFFIX.split(line[mark.end() : end])[0].strip()
                announced = None
                if mark.re is _KEY:
                    yield from writer.add(_entry(number, prefix, mark, value))
                else:
                    yield from writer.fail(value)
                    if mark["error"] and writer.failure == value:
                        announced = Dump(number, TRTLLM)
    still_open = [dump for writer in writers.values() for dump in writer.close()]
    yield from sorted(still_open, key=lambda dump: dump.line)
    # A log whose last line announces a dump has lost it.
    if announced:
        yield announced
