"""Where in a kernel a finding lies. Every command that checks kernels reports its findings in these terms."""

import re
from collections.abc import Hashable
from pathlib import PurePath
from typing import Any, NamedTuple

from gpudesc.findings import Finding

_HEADER = re.compile(r"\.(?:h|hh|hpp|hxx|cuh|inl|inc|ipp|tpp):\d+$", re.I)
_LIBRARY = re.compile(
    r"(?:^|[/\\])(?:site-packages|dist-packages|third_?party|3rdparty|external|_deps|usr|cuda[-.\d]*[/\\]include"
    r"|include[/\\](?:cute|cutlass|cuda|crt|cccl))[/\\]"
)
# What `mention` writes, and lists of such places.
_MENTIONS = re.compile(r"\b(?:lines? \d++|offsets? 0x[\da-f]++)(?:(?:, | and )(?:0x[\da-f]++|\d++)(?: more)?)*")
# What a run adds to its messages: the source of a line that it mentions, and the first thread that showed the fault.
_WHEREABOUTS = re.compile(r"(?<=\d) \([^()]*?:\d+(?: from \d+)*\)| \(CTA [^()]*+(?:\([^()]*+\)[^()]*+)?\)$")
# nvcc names an anonymous namespace after a hash of the file's path and text. The number is the name's length.
_ANONYMOUS_NAMESPACE = re.compile(r"(?<!\d)(\d{1,4})(?=_GLOBAL__N_|_INTERNAL_)")


class Place(NamedTuple):
    """The position of one instruction: a `line` of the `file` that was checked, inside a `function`.

    With line information, `source` is the "file:line" that it was compiled from, and `inlined_at` has the calls that
    lead there, innermost first. Machine code has an `offset` in its function, and `line` is that of the listing.
    `part` names the image inside a fatbin, an object or a library, as in "gemm.o, sm_100a cubin".
    """

    file: str
    line: int
    function: str = ""
    source: str | None = None
    inlined_at: tuple[str, ...] = ()
    offset: int | None = None
    part: str | None = None

    @property
    def users_source(self) -> str | None:
        """The source line that the user should edit: the innermost one that is in no header and no library.

        If there is none, it is the outermost line in no library, or else the outermost of all.
        """
        if not self.source:
            return None
        frames = [self.source, *self.inlined_at]
        own = [frame for frame in frames if not _LIBRARY.search(frame)]
        return next((frame for frame in own if not _HEADER.search(frame)), (own or frames)[-1])

    def label(self, function: str | None = None) -> str:
        """Such as "k.ptx:12", or "k.cubin: gemm+0x40" in machine code. `function` replaces a mangled name."""
        file = with_part(self.file, self.part)
        if self.offset is None:
            return f"{file}:{self.line}"
        return f"{file}: {self.function if function is None else function}+{self.offset:#x}"


class Identity(NamedTuple):
    """What stays the same of a finding when its code is moved or built again. `file` has no folder.

    Baselines store it and SARIF's fingerprints hash it, so its fields and their order are a stored format.
    """

    file: str
    function: str
    rule: str
    severity: str
    message: str


class PlacedFinding(NamedTuple):
    """A finding and the place of its instruction.

    Within a function, findings of one rule are repeats of one fault if their messages agree, line numbers aside.
    Where the message varies although the fault is the same, `repeat_key` is compared in its place.
    """

    finding: Finding
    place: Place
    repeat_key: Hashable = None

    @property
    def identity(self) -> Identity:
        finding, place = self.finding, self.place
        message = _without_hashes(_without_places(_WHEREABOUTS.sub("", finding.message)))
        file, function = PurePath(place.file).name, _without_hashes(place.function)
        return Identity(file, function, finding.rule, finding.severity.value, message)

    def to_json(self) -> dict[str, Any]:
        """The keys are among those of a scanned instruction, so that one program can read both."""
        return self.place._asdict() | {"findings": [self.finding.to_json()]}


def with_part(file: str, part: str | None) -> str:
    return f"{file} ({part})" if part else file


def mention(line: int, offset: int | None) -> str:
    """How a message refers to another instruction: "on line 12", or "at offset 0x40" in machine code."""
    return f"on line {line}" if offset is None else f"at offset {offset:#x}"


def _without_places(message: str) -> str:
    """The message with "..." for each line number or offset that it mentions."""
    return _MENTIONS.sub("...", message)


def _without_hashes(text: str) -> str:
    parts, end = [], 0
    for match in _ANONYMOUS_NAMESPACE.finditer(text):
        if match.start() >= end:
            parts += [text[end : match.start()], "(anonymous)"]
            end = match.end() + int(match[1])
    return "".join(parts) + text[end:]
