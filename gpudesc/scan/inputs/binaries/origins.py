"""Tells, without a tool, whether a cubin was assembled from the PTX file beside it."""

import re
from pathlib import Path

from gpudesc.scan.inputs.binaries.cubins import Cubin
from gpudesc.scan.inputs.outcomes import Outcome, layout_words
from gpudesc.syntax.ptx import without_comments

# ptxas leaves these out of its copy of the PTX.
_DEBUG_DIRECTIVES = re.compile(r"\.section\b[^{;]*+\{[^}]*+\}|\.(?:loc|file)\b[^\n]*+")
# Copying a folder may write a cubin a moment before its PTX.
_SECONDS_OF_COPYING = 5


def has_copy_of(cubin: Cubin, ptx: str) -> bool:
    """Whether the copy of its source that -lineinfo puts into a cubin is this text. That is proof."""

    def statements(text: str) -> str:
        return "".join(_DEBUG_DIRECTIVES.sub("", without_comments(text)).split())

    return cubin.ptx is not None and statements(cubin.ptx) == statements(ptx)


def is_older(cubin: Path, ptx: Path) -> bool:
    return cubin.stat().st_mtime < ptx.stat().st_mtime - _SECONDS_OF_COPYING


def looks_like(cubin: Cubin, ptx: Outcome) -> bool:
    """Whether a cubin has the target and the kernels of some PTX, and the words of its descriptors as immediates."""
    by_function: dict[str, set[int]] = {}
    for instruction in ptx.report.instructions:
        by_function.setdefault(instruction.function, set()).update(layout_words(instruction))
    for function in cubin.functions:
        target = ptx.targets.get(function.name) or ""
        if target.rstrip("af") != f"sm_{cubin.architecture}" or cubin.target not in (None, target):
            return False
        if any(word and word.to_bytes(4, "little") not in function.code for word in by_function.get(function.name, ())):
            return False
    return ptx.report.problem is None
