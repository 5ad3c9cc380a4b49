"""Cuts the tensor-map dumps of CUTLASS and trtllm-gen out of a log."""

import re
from collections.abc import Iterable, Iterator

import attrs

from gpudesc.syntax.paste import writer_of
from gpudesc.syntax.text import clean

CUTLASS: tuple[str, ...] = ("format", "dim", "gmem_address", "globalDim", "globalStrides", "boxDim", "elementStrides")
CUTLASS += ("interleave", "swizzle", "l2Promotion", "oobFill")
TRTLLM = ("tmaFormat", "dim", "gmem", "Shape", "Stride", "tileShapes", "tileStrides", "swizzleType")

_START = "TMA Desc Addr"
# Words that any log may hold, and so prove no dump by themselves.
_COMMON = {"format", "dim", "interleave", "swizzle", "gmem", "Shape", "Stride"}
_SPELLING = {key.lower(): key for key in (*CUTLASS, *TRTLLM, _START)}
_KEY = re.compile(rf"(?<![\w./-])({'|'.join(_SPELLING).replace(' ', ' +')})(?:[ \t]*+(:)|(?=\s|$))", re.I)
_FAILURE = re.compile(r"((?<!\w)error: )?failed to initiali[sz]e the tma descriptor:?", re.I)
# What loggers append: Ray's count of repeats, or the end of a JSON string.
_SUFFIX = re.compile(r' \[repeated|"')


@attrs.define
class Dump:
    """The text after each key. `keys` is the list of the library that printed it."""

    line: int
    keys: tuple[str, ...]
    values: dict[str, str] = attrs.field(factory=dict)
    failure: str | None = None
    prefix: str = ""
    _fits: dict[str, int] = attrs.field(factory=dict)

    @property
    def is_real(self) -> bool:
        return not self.values.keys() <= _COMMON

    def takes(self, key: str, value: str, fit: int) -> bool:
        """Whether a common word belongs here: where the dump has it, and unless a line more like the dump's did."""
        later = self.keys[self.keys.index(key) + 1 :]
        if any(other in self.values and other not in _COMMON for other in later) or fit <= self._fits.get(key, -1):
            return False
        self._fits[key] = fit if value[:1].isdigit() or not value else self._fits.get(key, -1)
        return self._fits[key] == fit


class _Writer:
    """What one process has printed so far."""

    def __init__(self) -> None:
        self.dump: Dump | None = None
        self.failure: str | None = None

    def close(self) -> Iterator[Dump]:
        dump, self.dump = self.dump, None
        yield from [dump] if dump and dump.is_real else []

    def fail(self, result: str) -> Iterator[Dump]:
        # CUTLASS prints its result after the dump, always as a number; trtllm-gen prints before.
        if self.dump and self.dump.keys is CUTLASS and self.dump.is_real and result[:1].isdigit():
            self.dump.failure = result
        else:
            self.failure = result
        yield from self.close()

    def add(self, line: int, prefix: str, match: re.Match[str], value: str) -> Iterator[Dump]:
        key, dump = _SPELLING[" ".join(match[1].lower().split())], self.dump
        style = TRTLLM if key in TRTLLM and (key != "dim" or match[2]) else CUTLASS
        if key in _COMMON and dump and dump.is_real:
            if dump.keys is style and dump.takes(key, value, 2 * (prefix == dump.prefix) + (match[1] == key)):
                dump.values[key] = value
                return
            if not (key == "format" and value.isdecimal() and "gmem_address" in dump.values):
                return
        elif key in _COMMON and not re.fullmatch(r"[\d\s]+|0x\w+", value):
            return
        if not dump or dump.keys is not style or key in dump.values or key in (_START, "tmaFormat"):
            yield from self.close()
            dump = self.dump = Dump(line, style, failure=self.failure if style is TRTLLM else None, prefix=prefix)
            self.failure = None if style is TRTLLM else self.failure
        dump.values[key] = value


def find_dumps(lines: Iterable[str]) -> Iterator[Dump]:
    """Whole and partial dumps. Those of workers whose lines interleave are kept apart by their prefixes."""
    writers: dict[tuple[str, ...], _Writer] = {}
    cut_short = None
    for number, raw in enumerate(lines, 1):
        cut_short = None if raw.strip() else cut_short
        for line in clean(raw).split("\\n"):
            marks = sorted([*_FAILURE.finditer(line), *_KEY.finditer(line)], key=re.Match.start)
            if not marks:
                continue
            before = line[: min(200, marks[0].start())]
            writer = writers.setdefault(writer_of(before), _Writer())
            for match, following in zip(marks, [*marks[1:], None], strict=True):
                value = _SUFFIX.split(line[match.end() : following.start() if following else None])[0].strip()
                if match.re is _KEY:
                    yield from writer.add(number, re.sub(r"[\W\d]", "", before), match, value)
                    cut_short = None
                else:
                    yield from writer.fail(value)
                    cut_short = Dump(number, TRTLLM) if match[1] and writer.failure == value else None
    yield from sorted((dump for writer in writers.values() for dump in writer.close()), key=lambda dump: dump.line)
    # A log whose last line announces a dump has lost it.
    yield from [cut_short] if cut_short else []
