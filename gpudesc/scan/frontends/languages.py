"""Cuts a text into modules, tells the language of each, and hands it to that front end."""

import re
from collections.abc import Iterator

from gpudesc.findings import InputError, unreadable
from gpudesc.pastes.code import PTX_START, code_in_output, process_outputs, without_log_after
from gpudesc.scan.frontends.ptx.module import PtxModule
from gpudesc.scan.ir.program import Function

_PTX = re.compile(rf"^[ \t]*+(?:\{{\s*+)?(?:{PTX_START})", re.X | re.M)
_LLVM = re.compile(
    r"^[ \t]*+(?:(?:define|declare)\s|target triple|source_filename|; ModuleID|(?:tail )?call\s.*@)", re.M
)
# What cuobjdump prints before each image of a fatbin, and before each member of an archive.
_CUOBJDUMP_HEADER = re.compile(
    r"^[ \t]*+(?:Fatbin [\w ]+ code:\n[ \t]*+=++(?>(?:\n[ \t]*+[a-zA-Z].*+)*)|member \S.*:$)", re.M
)
# An instruction of nvdisasm or cuobjdump, one of cuda-gdb, and the headers of a listing that has no code.
_SASS_SIGNS = (
    r"/\*[0-9a-f]{4,8}\*/[ \t]++(?:@!?U?P|[A-Z])",
    r">:(?<=\d>:)[ \t]++(?:@!?U?P|[A-Z][A-Z2])",
    r"\.(?:elftype|headerflags)[ \t]++@",
    r"code[ ]for[ ]sm_\d",
    r"\A\t\.target\t",
)
# nvdisasm's last heading. It tells the listing of a cubin without functions from one that is cut before the first.
_END_OF_A_LISTING = "- SYMBOLS -"
_SASS_MMA = re.compile(r"\b(?:UTC[A-Z]|[A-Z]G)MMA\b")

# The patterns below match from the newline before a line, which is much faster to search for than the start of a line.
# Each passes over what may quote any language: a block comment, or the source that tileiras embeds.
_QUOTING = r"""(?P<quoting>[ \t]*+(?:/\*(?![0-9a-f]{4,8}\*/)(?s:.*?)\*/|\.source_begin\b(?s:.*?)\.source_end\b))"""
_PREFIX = r"""(?:[^\n;"/]|/(?!/)){0,300}?"""
_SASS_START = rf"""\n(?:{_QUOTING}
  | [ \t]*+(?:\.target[ \t]++sm_\w++\s++\.(?:elftype|headerflags|section[ \t]++\.text)|\.section[ \t]++\.text\.
             |Function[ ]:[ ]|Dump[ ]of[ ]assembler[ ]code|//\#\#[ ](?:gpudesc|File[ ]"))
  | {_PREFIX}(?:{"|".join(_SASS_SIGNS)}))"""
_TEXT_START = r"""\n(?:
    [ \t]*+(?:\.(?:visible|entry|func)\s|(?:@!?[\w%]++\s++)?(?:tcgen05|wgmma|cp\.async|mbarrier)\.[\w.:]++[ \t]++\S.*;
             |(?:define|declare)\s.*@|(?:tail[ ])?call\s.*@|target[ ](?:triple|datalayout)|source_filename\s
             |@[\w.$"]++[ ]=[ ])
  | (?:[^\n;"/]{0,300}?[\s+>:|])??(?:\.version[ \t]++\d++\.\d|;[ ]ModuleID))"""
_MODULE_MARK = re.compile(
    rf"""\n(?:{_QUOTING}|[ \t]*+(?:
        (?P<ptx>\.version)[ \t]++\d
      | (?P<header>;[ ]ModuleID|source_filename|target[ ]triple|target[ ]datalayout)[ ]=
      | (?P<llvm>(?:define|declare)\s.*@|@[\w.$"]++[ ]=[ ]|%[\w.$"]++[ ]=[ ]type[ ])))""",
    re.X,
)

_CUDA = r"(?m)^(?![ \t]*+(?://|;)).*?(?:\b__(?:global|device)__\b|\basm(?:[ \t]++volatile)?[ \t]*+\(|^#include[ \t])"
_WHOLE_CODE = r"\.version[ \t]++\d|\.entry\s|\bdefine\s[^\n@]*+@|```|~~~"


def functions_in(text: str) -> Iterator[Function]:
    """The functions of every module in the text, in its order. Raises `InputError` at a damaged place."""
    is_empty = True
    for is_sass, stretch, first_line in (each for output in process_outputs(text) for each in _stretches(output)):
        if is_sass:
            from gpudesc.scan.frontends.sass.module import SassModule

            is_empty = is_empty and _END_OF_A_LISTING not in stretch
            for function in SassModule(stretch, first_line).functions():
                is_empty = False
                yield function
            continue
        # Inline assembly reads as PTX in places, but its operands do not, so it would pass unchecked.
        if is_empty and not re.search(_WHOLE_CODE, text) and re.search(_CUDA, text):
            break
        for piece in code_in_output(stretch):
            for code, line in _modules(_without_cuobjdump_headers(piece), first_line):
                ptx = _PTX.search(code)
                if llvm := _LLVM.search(code, 0, ptx.start() if ptx else len(code)):
                    from gpudesc.scan.frontends.llvm.module import LlvmModule

                    yield from LlvmModule(code, line).functions()
                elif ptx:
                    yield from PtxModule(code, line).functions()
                is_empty = is_empty and not (ptx or llvm)
    if is_empty:
        raise _no_code_in(text)


def _no_code_in(text: str) -> InputError:
    if re.search(_CUDA, text):
        hint = "Compile it with nvcc -ptx, as in `nvcc -ptx -lineinfo -arch=sm_100a kernel.cu`, and scan the PTX."
        return unreadable("this is CUDA source, and scan reads compiled code", hint)
    if _has_sass(text):
        return unreadable("the listing has no function", "Is it truncated?")
    is_empty = not text or text.isspace()
    problem = "the input is empty" if is_empty else "this is neither PTX nor LLVM IR, nor a listing of SASS"
    if _SASS_MMA.search(text):
        return unreadable(problem, "SASS needs each line's offset or address, as nvdisasm and cuda-gdb print it.")
    return unreadable(problem, "Get PTX with `nvcc -ptx`, or from a Triton kernel's asm['ptx'].")


def _has_sass(text: str) -> bool:
    return any(re.search(sign, text) for sign in _SASS_SIGNS)


def _without_cuobjdump_headers(text: str) -> str:
    if "Fatbin " not in text:
        return text
    return _CUOBJDUMP_HEADER.sub(lambda header: "\n" * header[0].count("\n"), text)


def _stretches(text: str) -> Iterator[tuple[bool, str, int]]:
    """Cuts a text into SASS and other code. For each part: whether it is SASS, its text, and its first line."""
    if not _has_sass(text):
        yield False, text, 1
        return
    # With a newline in front, a match begins at the position that its line has in `text`.
    lines = "\n" + text
    sass_start, text_start = re.compile(_SASS_START, re.X), re.compile(_TEXT_START, re.X)

    def next_sass(position: int) -> int:
        starts = (match.start() for match in sass_start.finditer(lines, position) if not match["quoting"])
        return next(starts, len(text))

    def next_text(position: int) -> int:
        match = text_start.search(lines, position)
        return match.start() if match else len(text)

    # A comment may quote SASS. With no other code around it, that is the code to check.
    first_text = next_text(0)
    is_sass = first_text == len(text) or next_sass(0) < first_text
    start, line = 0, 1
    while start < len(text):
        end = next_text(start + 1) if is_sass else next_sass(max(start, first_text) + 1)
        yield is_sass, text[start:end], line
        is_sass, start, line = not is_sass, end, line + text.count("\n", start, end)


def _modules(code: str, first_line: int) -> Iterator[tuple[str, int]]:
    """Each module of PTX or LLVM IR and the number of its first line. Names and numbers hold within one module only."""
    start, marks = 0, set[str]()
    # A match would keep its copy of the text alive while a module is scanned.
    found = [
        (match.start(), match["ptx"], match["header"])
        for match in _MODULE_MARK.finditer("\n" + code)
        if not match["quoting"]
    ]
    for position, ptx, header in found:
        mark = ptx or header or "llvm"
        is_first_line = mark in (".version", "; ModuleID")
        if marks and (is_first_line or ".version" in marks or (header and mark in marks)):
            end = _before_comments(code, start, position, "//" if ptx else ";")
            yield without_log_after(code[start:end]), first_line
            start, first_line, marks = end, first_line + code.count("\n", start, end), set()
        marks.add(mark)
    yield without_log_after(code[start:]) if marks else code, first_line


def _before_comments(code: str, limit: int, position: int, comment: str) -> int:
    """The start of the comment lines above a module's first line. To another language they would be no comments."""
    while position > limit:
        above = max(code.rfind("\n", limit, position - 1) + 1, limit)
        line = code[above:position].strip()
        if line and not line.startswith(comment):
            break
        position = above
    return position
