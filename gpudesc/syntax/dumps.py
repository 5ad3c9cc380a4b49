"""Cuts the tensor-map dumps of CUTLASS and trtllm-gen out of a log."""

import re
from collections.abc import Iterable, Iterator

import attrs

from gpudesc.syntax.text import clean

CUTLASS: tuple[str, ...] = ("format", "dim", "gmem_address", "globalDim", "globalStrides", "boxDim", "elementStrides")
CUTLASS += ("interleave", "swizzle", "l2Promotion", "oobFill")
TRTLLM = ("tmaFormat", "dim", "gmem", "Shape", "Stride", "tileShapes", "tileStrides", "swizzleType")

_START = "TMA Desc Addr"
# Words that any log may hold, and so prove no dump by themselves.
_COMMON = {"format", "dim", "interleave", "swizzle", "gmem", "Shape", "Stride"}
_SPELLING = {key.lower(): key for key in (*CUTLASS, *TRTLLM, _START)}
_KEY = re.compile(rf"(?<![\w./-])({'|'.join(_SPELLING).replace(' ', ' +')})(?:[ \t]*+(:)|(?=\s|$))", re.I)
_FAILURE = re.compile(r"failed to initiali[sz]e the tma descriptor[:\s]*+(.*)", re.I)
_WRITER = re.compile(r"(?:pid|rank|tp|dp|pp|ep|worker)[\s=:_-]?\d++|^\s*+\[?\d++[\]:](?=\s)", re.I)


@attrs.define
class Dump:
    """The text after each key. `keys` is the list of the library that printed it."""

    line: int
    keys: tuple[str, ...]
    values: dict[str, str] = attrs.field(factory=dict)
    failure: str | None = None

    @property
    def is_real(self) -> bool:
        return not self.values.keys() <= _COMMON


def find_dumps(lines: Iterable[str]) -> Iterator[Dump]:
    """Whole and partial dumps. Those of workers whose lines interleave are kept apart by their prefixes."""
    current: dict[tuple[str, ...], Dump] = {}
    failures: dict[tuple[str, ...], str] = {}
    for number, raw in enumerate(lines, 1):
        for line in clean(raw).split("\\n"):
            failure, keys = _FAILURE.search(line), list(_KEY.finditer(line))
            if not (failure or keys):
                continue
            writer = tuple(_WRITER.findall(line[: min(200, (failure or keys[0]).start())]))
            if failure:
                dump = current.pop(writer, None)
                # CUTLASS prints its result after the dump, always as a number; trtllm-gen prints before.
                if dump and dump.keys is CUTLASS and dump.is_real and failure[1].strip()[:1].isdigit():
                    dump.failure = failure[1].strip()
                else:
                    failures[writer] = failure[1].strip()
                yield from [dump] if dump and dump.is_real else []
                continue
            for match, following in zip(keys, [*keys[1:], None], strict=True):
                key = _SPELLING[" ".join(match[1].lower().split())]
                value = line[match.end() : following.start() if following else None].strip()
                dump, style = current.get(writer), TRTLLM if key in TRTLLM and (key != "dim" or match[2]) else CUTLASS
                if key in _COMMON and _is_stray(key, value, dump, style):
                    continue
                if not dump or dump.keys is not style or key in dump.values or key in (_START, "tmaFormat"):
                    yield from [dump] if dump and dump.is_real else []
                    dump = current[writer] = Dump(
                        number, style, failure=failures.pop(writer, None) if style is TRTLLM else None
                    )
                dump.values[key] = value
    yield from (dump for dump in sorted(current.values(), key=lambda dump: dump.line) if dump.is_real)


def _is_stray(key: str, value: str, dump: Dump | None, style: tuple[str, ...]) -> bool:
    """Whether a common word is just that. Inside a dump it counts only where the dump has its next key."""
    if not (dump and dump.is_real):
        return not re.fullmatch(r"[\d\s]+|0x\w+", value)
    if dump.keys is not style or key in dump.values:
        return not (key == "format" and value.isdecimal())
    later = style[style.index(key) + 1 :]
    return any(other in dump.values for other in later) or not (value[:1].isdigit() or not value)
