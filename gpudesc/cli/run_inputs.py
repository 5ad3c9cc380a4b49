"""The PTX modules that `gpudesc run` is given, in files, folders and pasted text."""

import os
import re
from collections.abc import Iterator, Sequence

from gpudesc.cli.kernel_options import survey_of
from gpudesc.findings import unreadable
from gpudesc.pastes.code import code_in_output, process_outputs, without_log_after
from gpudesc.scan.inputs.file_kinds import HEAD_BYTES, FileKind, has_suffix, kind_of
from gpudesc.scan.inputs.loading import InputFile, chunks_of, text_of, within_size_limit

# A module ends where the next begins, or at a heading of cuobjdump.
_BETWEEN_MODULES = re.compile(r"^(?=[ \t]*+(?:\.version\s|Fatbin |member \S.*:$))", re.M)
_WHOLE_PTX = re.compile(r"(?<!\S)\.(?:version\s++\d|entry\s)")
_FROM_A_BINARY = (
    "Build with `nvcc -ptx`, or use `cuobjdump -ptx FILE | gpudesc run -` if the binary has PTX. "
    "`gpudesc exec` runs a whole program."
)


def ptx_files(paths: Sequence[str], exclude: Sequence[str]) -> Iterator[InputFile]:
    survey = survey_of(paths, exclude, binaries=False)
    return (each for each in survey.sources if each.is_named or not has_suffix(each.name, (".ll", ".llir")))


def ptx_modules(file: InputFile) -> list[str]:
    """The text of each module in a file, with its lines where the file has them. Raises `InputError` if it has none."""
    text = _text_in(file)
    pieces = (piece for output in process_outputs(text) for piece in code_in_output(output))
    if modules := [module for piece in pieces for module in _modules_in(piece)]:
        return modules
    if re.search(r"(?m)^(?:define|declare|target triple) ", text):
        raise unreadable(
            "this is LLVM IR, and a run needs PTX", "Compile it with llc, or check it with `gpudesc scan`."
        )
    if re.search(r"__global__|__device__|#include", text):
        hint = "Compile it, as in `nvcc -ptx -lineinfo -arch=sm_100a kernel.cu`."
        raise unreadable("this is CUDA source, and a run needs PTX", hint)
    problem = "this is no whole PTX module: it has no .version and no .entry" if text.strip() else "the input is empty"
    raise unreadable(problem, "Give all that `nvcc -ptx` writes, or a Triton kernel's asm['ptx'].")


def _modules_in(text: str) -> Iterator[str]:
    lines_above = 0
    for part in _BETWEEN_MODULES.split(text):
        if _WHOLE_PTX.search(part):
            yield "\n" * lines_above + without_log_after(part)
        lines_above += part.count("\n")


def _text_in(file: InputFile) -> str:
    if file.path is None and os.path.isdir(file.name):
        raise unreadable("the folder has no .ptx file to run", _FROM_A_BINARY)
    try:
        with file.open() as stream:
            data = b"".join(within_size_limit(chunks_of(stream), file.size))
    except OSError as error:
        raise unreadable(f"cannot read it: {error.strerror}") from None
    if (kind := kind_of(data[:HEAD_BYTES])) is not FileKind.TEXT:
        raise unreadable(f"this is {kind.value}, and a run needs PTX", _FROM_A_BINARY)
    return text_of(data)
