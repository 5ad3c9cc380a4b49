"""An input file, and how its bytes are read within the limit on size."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple, cast

from gpudesc.findings import InputError, unreadable
from gpudesc.scan.inputs.file_kinds import TEXT_SUFFIXES, has_suffix
from gpudesc.syntax.text import to_text

TEXT_LIMIT = 256 << 20
# How much of a stream is read at a time.
READ_BYTES = 1 << 20

_BYTES_KEPT_IN_MEMORY = 16 << 20
_GET_PTX = "If it was built with PTX, `cuobjdump --dump-ptx FILE` prints it; otherwise compile again with `nvcc -ptx`."


class InputFile(NamedTuple):
    """One file or stream to scan. `size` is 0 if not known, and `path` is None for a stream.

    `is_named` says that the user named it, rather than a folder that holds it. `ptx_beside` is the PTX file of the same
    name, if that is scanned too.
    """

    name: str
    open: Callable[[], AbstractContextManager[BinaryIO]]
    size: int = 0
    is_named: bool = True
    path: Path | None = None
    ptx_beside: Path | None = None

    @property
    def must_have_code(self) -> bool:
        """Whether it is an error if the file has no device code."""
        return self.is_named or has_suffix(self.name, TEXT_SUFFIXES)


def _too_large() -> InputError:
    return unreadable(f"the input exceeds the limit of {TEXT_LIMIT >> 20} MiB", "Scan one kernel at a time.")


def text_of(code: str | bytes) -> str:
    """The input as text. Raises `InputError` if it is too large, or is binary data."""
    if len(code) > TEXT_LIMIT:
        raise _too_large()
    text = to_text(code)
    if re.search(r"[\x01-\x06]", text[:4096]):
        raise unreadable("this is neither text nor a kind of binary that gpudesc reads", _GET_PTX)
    return text


def chunks_of(stream: IO[bytes], head: bytes = b"") -> Iterator[bytes]:
    """The `head` that was read from a stream, and then the rest in chunks, so that its size can be checked."""
    yield head
    while chunk := stream.read(READ_BYTES):
        yield chunk


def within_size_limit(chunks: Iterable[bytes], expected_size: int = 0) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if max(size, expected_size) > TEXT_LIMIT:
            raise _too_large()
        yield chunk


@contextlib.contextmanager
def seekable_copy(chunks: Iterable[bytes]) -> Iterator[BinaryIO]:
    """A temporary file with the bytes of a pipe or an archive's member. It has no name, so it ends with the process."""
    import tempfile

    with tempfile.SpooledTemporaryFile(_BYTES_KEPT_IN_MEMORY) as copy:
        for chunk in chunks:
            copy.write(chunk)
        copy.seek(0)
        yield cast(BinaryIO, copy)
