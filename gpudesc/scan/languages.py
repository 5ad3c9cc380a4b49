"""Tells which language a text is in, and hands it to that front end."""

import re
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.scan.ir.program import Function
from gpudesc.scan.ptx.module import PtxModule
from gpudesc.syntax.paste import PTX_START, pieces_of_code

_PTX = re.compile(rf"^[ \t]*+(?:\{{\s*+)?(?:{PTX_START})", re.X | re.M)
_LLVM = re.compile(
    r"^[ \t]*+(?:(?:define|declare)\s|target triple|source_filename|; ModuleID|(?:tail )?call\s.*@)", re.M
)
_CUOBJDUMP_HEADER = re.compile(r"^(?:Fatbin \w+ code:|=+|member \S+:|\w[\w ]* = .*|compressed|has debug info)$", re.M)
# An instruction of nvdisasm or cuobjdump, one of cuda-gdb, and the headers of a listing that has no code.
_SASS = (
    re.compile(r"/\*[0-9a-f]{4,8}\*/[ \t]++[@A-Z]"),
    re.compile(r">:(?<=\d>:)[ \t]++(?:@!?U?P|[A-Z][A-Z2])"),
    re.compile(r"\.(?:elftype|headerflags)[ \t]++@"),
    re.compile(r"code for sm_\d"),
)
_SASS_MMA = re.compile(r"\b(?:UTC[A-Z]|[A-Z]G)MMA\b")
_PTX_FILE = re.compile(r"^[ \t]*+\.version[ \t]++\d", re.M)


def _is_sass(text: str) -> bool:
    """A comment in PTX or LLVM IR may quote SASS, but only after some code of its own."""
    if _PTX_FILE.search(text, 0, 1024):
        return False
    sign = next(filter(None, (pattern.search(text) for pattern in _SASS)), None)
    return sign is not None and not any(other.search(text, 0, sign.start()) for other in (_PTX_FILE, _LLVM))


def functions_in(text: str) -> Iterator[Function]:
    if _is_sass(text):
        from gpudesc.scan.sass.module import SassModule

        yield from SassModule(text).functions()
        return
    if re.search(r"^Fatbin ", text[:4096], re.M):
        text = _CUOBJDUMP_HEADER.sub("", text)
    found = False
    for code in pieces_of_code(text):
        ptx, llvm = _PTX.search(code), _LLVM.search(code)
        if llvm and (not ptx or llvm.start() < ptx.start()):
            from gpudesc.scan.llvm.module import LlvmModule

            yield from LlvmModule(code).functions()
        elif ptx:
            yield from PtxModule(code).functions()
        found = found or bool(ptx or llvm)
    if not found:
        is_empty = not text or text.isspace()
        problem = "the input is empty" if is_empty else "this is neither PTX nor LLVM IR, nor a listing of SASS"
        if _SASS_MMA.search(text):
            raise unreadable(problem, "SASS needs each line's offset or address, as nvdisasm and cuda-gdb print it.")
        raise unreadable(problem, "Get PTX with `nvcc -ptx`, or from a Triton kernel's asm['ptx'].")
