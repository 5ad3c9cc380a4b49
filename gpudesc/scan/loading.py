"""From a file or a stream to text, within the limit on size."""

import io
import os
import re
from pathlib import Path

from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import one_of
from gpudesc.syntax.text import to_text

SIZE_LIMIT = 256 << 20
SUFFIXES = (".ptx", ".ll", ".llir")

ELF_MAGIC, FATBIN_MAGIC, ARCHIVE_MAGIC = b"\x7fELF", b"\x50\xed\x55\xba", b"!<arch>\n"

_GET_PTX = "If it was built with PTX, `cuobjdump --dump-ptx FILE` prints it; otherwise compile again with `nvcc -ptx`."
_BITCODE = ("LLVM bitcode", "Get text with `llvm-dis FILE`.")
# By the bytes that begin a file: what it is, and how to get text from it.
BINARIES = {
    b"\x7fELF": ("a cubin or another ELF file", _GET_PTX),
    b"\x50\xed\x55\xba": ("a fat binary", _GET_PTX),
    b"!<arch>\n": ("an archive", _GET_PTX),
    b"BC\xc0\xde": _BITCODE,
    b"\xde\xc0\x17\x0b": _BITCODE,
    b"\x1f\x8b": ("a gzip file", "Unpack it first."),
}


def _too_large() -> InputError:
    return unreadable(f"the input exceeds the limit of {SIZE_LIMIT >> 20} MiB", "Scan one kernel at a time.")


def _refuse_known_binary(data: bytes) -> None:
    for magic, (what, hint) in BINARIES.items():
        if data.startswith(magic):
            raise unreadable(f"this is {what}, not text", hint)


def text_of(code: str | bytes) -> str:
    if len(code) > SIZE_LIMIT:
        raise _too_large()
    if isinstance(code, bytes):
        _refuse_known_binary(code)
    # NVRTC ends its PTX with a zero byte.
    text = to_text(code).rstrip("\0")
    if re.search(r"[\0-\x06]", text[:4096]):
        raise unreadable("this is a binary file, not PTX or LLVM IR text", _GET_PTX)
    return text


def load_stream(stream: io.BufferedIOBase) -> str:
    """Reads in pieces, because asking for the limit at once would reserve that much."""
    chunks: list[bytes] = []
    size = 0
    while chunk := stream.read(1 << 20):
        if not chunks:
            _refuse_known_binary(chunk)
        chunks.append(chunk)
        size += len(chunk)
        if size > SIZE_LIMIT:
            raise _too_large()
    data = b"".join(chunks)
    chunks.clear()
    return text_of(data)


def load_file(path: Path) -> str:
    """A folder arrives here only if it cannot be listed or holds nothing to scan, and the error says which."""
    if path.is_dir():
        os.scandir(path).close()
        raise unreadable(f"the folder has no {one_of(SUFFIXES)} file")
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > SIZE_LIMIT:
            _refuse_known_binary(file.read(8))
            raise _too_large()
        return load_stream(file)
