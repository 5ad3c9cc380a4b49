"""Opens the files that hold other files: static libraries, zip and tar files, and compressed files."""

import bz2
import contextlib
import functools
import gzip
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from pathlib import Path, PurePath
from typing import IO, BinaryIO, NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import printable
from gpudesc.scan.inputs.binaries.spans import FileSpan, damaged
from gpudesc.scan.inputs.file_kinds import ARCHIVE_MAGIC, HEAD_BYTES, TEXT_SUFFIXES, FileKind, has_suffix
from gpudesc.scan.inputs.loading import chunks_of

COMPRESSED = (FileKind.GZIP, FileKind.BZIP2, FileKind.XZ)
CONTAINERS = (FileKind.ARCHIVE, FileKind.THIN_ARCHIVE, FileKind.ZIP, FileKind.TAR, *COMPRESSED)
UNPACK_OR_EXCLUDE = "Unpack it and scan that, or pass over it with --exclude."

_MEMBER_HEADER = struct.Struct("16s 32x 10s 2s")
_HEADER_END = b"`\n"
_SYMBOL_TABLES = (b"/", b"/SYM64/")
_LONG_NAMES = b"//"
_NAME_IN_CONTENTS = b"#1/"
_LONGEST_MEMBER_NAME = 4096
_MEMBER_NAME = re.compile(rb"[^\n\0]{0,%d}" % _LONGEST_MEMBER_NAME)


class Member(NamedTuple):
    """One file in a container. `read` gives its bytes in chunks, of which the first has `HEAD_BYTES`.

    `size` is 0 if not known beforehand. `packed_size` is the bytes that it takes in the container.
    """

    name: str
    read: Callable[[], Generator[bytes, None, None]]
    size: int
    packed_size: int


def members(kind: FileKind, file: FileSpan, name: str, path: Path | None) -> Iterator[Member]:
    """The files in a container that has this `name`. `path` is None unless the container is a file on disk."""
    with _unpacking():
        if kind is FileKind.ZIP:
            yield from _zip_members(file.stream)
        elif kind is FileKind.TAR:
            yield from _tar_members(file.stream)
        elif kind is FileKind.ARCHIVE:
            yield from (Member(name, part.chunks, part.size, part.size) for name, part in _library_members(file))
        elif kind is FileKind.THIN_ARCHIVE:
            yield from _thin_members(file, path)
        else:
            opener = functools.partial(_decompressed, kind, file.stream)
            yield Member(PurePath(name).stem, functools.partial(_read, opener), 0, file.size)


@contextlib.contextmanager
def _unpacking() -> Iterator[None]:
    """Turn the many exceptions that the standard library raises for a damaged or encrypted file into `InputError`."""
    own = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error)
    try:
        yield
    except InputError:
        raise
    except (*own, EOFError, OSError, OverflowError, RuntimeError, ValueError) as error:
        raise unreadable(f"it cannot be unpacked: {printable(str(error)[:200])}", UNPACK_OR_EXCLUDE) from None


def _read(opener: Callable[[], IO[bytes] | None]) -> Generator[bytes, None, None]:
    with _unpacking():
        if stream := opener():
            with stream:
                yield from chunks_of(stream, stream.read(HEAD_BYTES))


def _in_reading_order(name: str) -> tuple[str, bool, str]:
    """A sort key that puts a cubin right after the PTX of the same name."""
    return name.rpartition(".")[0], not has_suffix(name, TEXT_SUFFIXES), name


def _zip_members(stream: BinaryIO) -> Iterator[Member]:
    with zipfile.ZipFile(stream) as archive:
        for entry in sorted(archive.infolist(), key=lambda entry: _in_reading_order(entry.filename)):
            if entry.file_size:
                read = functools.partial(_read, functools.partial(archive.open, entry))
                yield Member(entry.filename, read, entry.file_size, entry.compress_size)


def _tar_members(stream: BinaryIO) -> Iterator[Member]:
    """The regular files of a tar file. A link is skipped, since the file that it names is a member too."""
    stream.seek(0)
    with tarfile.open(fileobj=stream, mode="r:", errors="replace") as archive:
        entries = archive.getmembers()
        # tarfile takes a header that is cut or damaged for the end, which is truly a block of zeros.
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("the tar file is cut short or damaged")
        for entry in sorted(entries, key=lambda entry: _in_reading_order(entry.name)):
            if entry.isfile():
                read = functools.partial(_read, functools.partial(archive.extractfile, entry))
                yield Member(entry.name.removeprefix("./"), read, entry.size, entry.size)


def _thin_members(file: FileSpan, path: Path | None) -> Iterator[Member]:
    if not path:
        raise unreadable("this is a thin archive, away from the objects that it names", "Scan those objects.")
    for name, _ in _library_members(file, is_thin=True):
        yield Member(name, functools.partial(_read_object, path.resolve().parent / name), 0, 0)


def _read_object(path: Path) -> Generator[bytes, None, None]:
    if not path.is_file():
        raise unreadable("the thin archive names this object, but it is not there", "Build it again.")
    with path.open("rb") as stream:
        yield from chunks_of(stream, stream.read(HEAD_BYTES))


def _decompressed(kind: FileKind, stream: BinaryIO) -> IO[bytes]:
    stream.seek(0)
    opened: IO[bytes] = {FileKind.GZIP: gzip, FileKind.BZIP2: bz2, FileKind.XZ: lzma}[kind].open(stream)
    return opened


def _library_members(archive: FileSpan, *, is_thin: bool = False) -> Iterator[tuple[str, FileSpan]]:
    """The name and contents of each member of a static library, as GNU ar, BSD ar and Microsoft's lib write them.

    A thin archive has no contents, and its names are paths.
    """
    rest, long_names = archive.after(len(ARCHIVE_MAGIC)), b""
    while rest.size:
        name, size, end = rest.unpack(_MEMBER_HEADER, "a member's header")
        if end != _HEADER_END or not size.strip().isdigit():
            raise damaged("a member of the archive has no header")
        name = name.rstrip()
        is_table = name == _LONG_NAMES or name in _SYMBOL_TABLES
        contents = rest.part(
            _MEMBER_HEADER.size, int(size) if is_table or not is_thin else 0, "a member of the archive"
        )
        padding = contents.size % 2
        rest = rest.after(_MEMBER_HEADER.size + contents.size + padding)
        if name == _LONG_NAMES:
            long_names = contents.read()
        elif is_table:
            continue
        elif offset := re.match(rb"/(\d++)", name):
            yield _name_at(long_names, int(offset[1])), contents
        elif (length := name.removeprefix(_NAME_IN_CONTENTS)) != name and length.isdigit():
            yield _name_at(contents.head(min(int(length), _LONGEST_MEMBER_NAME)), 0), contents.after(int(length))
        else:
            yield _name_at(name, 0), contents


def _name_at(names: bytes, offset: int) -> str:
    found = _MEMBER_NAME.match(names, offset)
    return found[0].removesuffix(b"/").decode(errors="replace") if found else ""
