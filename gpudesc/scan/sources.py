"""Which of the source lines behind an instruction is the user's own."""

import re

from gpudesc.scan.results import Instruction

_HEADER = re.compile(r"\.(?:h|hh|hpp|hxx|cuh|inl|inc|ipp|tpp):\d+$", re.I)
_LIBRARY = re.compile(
    r"(?:^|[/\\])(?:site-packages|dist-packages|third_?party|3rdparty|external|_deps|usr|cuda[-.\d]*[/\\]include"
    r"|include[/\\](?:cute|cutlass|cuda|crt|cccl))[/\\]"
)


def users_source(instruction: Instruction) -> str | None:
    """The innermost line that is in no header and no library. Else the outermost in no library, or of all."""
    if not instruction.source:
        return None
    frames = [instruction.source, *instruction.inlined_at]
    own = [frame for frame in frames if not _LIBRARY.search(frame)]
    return next((frame for frame in own if not _HEADER.search(frame)), (own or frames)[-1])
