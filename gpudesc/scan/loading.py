"""Opens an input, tells a binary from text, and loads text within the limit on size."""

import contextlib
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.syntax.text import to_text

SIZE_LIMIT = 256 << 20
SUFFIXES = (".ptx", ".ll", ".llir")

ELF_MAGIC, FATBIN_MAGIC, ARCHIVE_MAGIC = b"\x7fELF", b"\x50\xed\x55\xba", b"!<arch>\n"
MAGIC_BYTES = len(ARCHIVE_MAGIC)

_GET_PTX = "If it was built with PTX, `cuobjdump --dump-ptx FILE` prints it; otherwise compile again with `nvcc -ptx`."
_BITCODE = ("LLVM bitcode", "Get text with `llvm-dis FILE`.")
# By the bytes that begin a file: what it is, and how to get something to scan from it.
_REFUSED = {
    b"BC\xc0\xde": _BITCODE,
    b"\xde\xc0\x17\x0b": _BITCODE,
    b"\x1f\x8b": ("a gzip file", "Unpack it first."),
    b"PK\x03\x04": ("a wheel or another zip file", "Unpack it, and scan the folder with --binaries."),
    b"!<thin>\n": ("a thin archive", "Scan the objects that it names."),
}


class Source(NamedTuple):
    """One input. `size` is 0 if not known. It `is_named` by the user, or else was found in a folder."""

    name: str
    open: Callable[[], AbstractContextManager[BinaryIO]]
    size: int = 0
    is_named: bool = True


def is_binary(head: bytes) -> bool:
    """Whether a file that begins so is of a kind that can hold device code."""
    return head.startswith((ELF_MAGIC, FATBIN_MAGIC, ARCHIVE_MAGIC))


def _too_large() -> InputError:
    return unreadable(f"the input exceeds the limit of {SIZE_LIMIT >> 20} MiB", "Scan one kernel at a time.")


def text_of(code: str | bytes) -> str:
    if len(code) > SIZE_LIMIT:
        raise _too_large()
    # NVRTC ends its PTX with a zero byte.
    text = to_text(code).rstrip("\0")
    if re.search(r"[\0-\x06]", text[:4096]):
        raise unreadable("this is neither text nor a kind of binary that gpudesc reads", _GET_PTX)
    return text


def load_stream(head: bytes, rest: BinaryIO, expected_size: int) -> str:
    """Reads in pieces, because asking for the limit at once would reserve that much."""
    for magic, (what, hint) in _REFUSED.items():
        if head.startswith(magic):
            raise unreadable(f"this is {what}, not text", hint)
    if expected_size > SIZE_LIMIT:
        raise _too_large()
    chunks, size = [head], len(head)
    while chunk := rest.read(1 << 20):
        chunks.append(chunk)
        size += len(chunk)
        if size > SIZE_LIMIT:
            raise _too_large()
    data = b"".join(chunks)
    chunks.clear()
    return text_of(data)


@contextlib.contextmanager
def seekable_copy(head: bytes, rest: BinaryIO) -> Iterator[BinaryIO]:
    """For a binary that comes through a pipe. The file has no name, so it goes with the process."""
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(rest, copy)
        yield copy
