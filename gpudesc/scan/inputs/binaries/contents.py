"""Finds the images in a binary input, through any nested containers, within limits on depth and unpacked size."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple

from gpudesc.findings import SYNTAX, InputError, unreadable
from gpudesc.scan.inputs.binaries.containers import COMPRESSED, CONTAINERS, UNPACK_OR_EXCLUDE, Member, members
from gpudesc.scan.inputs.binaries.images import FoundImage, Image, ImageKind, images_in, placed, within
from gpudesc.scan.inputs.binaries.spans import FileSpan, damaged
from gpudesc.scan.inputs.binaries.unlinked import refuse_ir
from gpudesc.scan.inputs.exclusions import Exclusions
from gpudesc.scan.inputs.file_kinds import DEVICE_SUFFIXES, HEAD_BYTES, TEXT_SUFFIXES, FileKind, has_suffix, kind_of
from gpudesc.scan.inputs.loading import InputFile, seekable_copy, within_size_limit

DEEPEST_NESTING = 8
# A file may unpack to the allowance plus the ratio times its own size, but to no more than the limit.
UNPACKED_ALLOWANCE, UNPACKED_RATIO, UNPACKED_LIMIT = 256 << 20, 100, 32 << 30

# What a member counts for at least, so that a great many small ones are refused too.
_LEAST_MEMBER_BYTES = 4096
# A file in a compression that is not supported is skipped if its name says that it holds data.
_DATA_SUFFIXES = (".txt", ".log", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".html", ".js", ".css", ".npy", ".yaml")


class _PastLimit(InputError):
    """A limit was exceeded. This stops the whole input, whereas another error stops one member."""

    def __init__(self, message: str) -> None:
        super().__init__([SYNTAX.error(message, UNPACK_OR_EXCLUDE)])


class _NestedFile(NamedTuple):
    """The input or a member of it. `place` names the members that lead to it, and `depth` counts their containers."""

    name: str
    place: str
    depth: int
    must_have_code: bool
    ptx_beside: Path | bytes | None


class ImageFinder:
    """Finds the images of one input. A member is unpacked only when it is reached, and never under its own name."""

    def __init__(self, source: InputFile, exclusions: Exclusions) -> None:
        self._source, self._exclusions = source, exclusions
        self._unpacked = self._limit = 0
        self.excluded = 0

    def images(self, stream: BinaryIO) -> Iterator[FoundImage | InputError]:
        """Each image in turn. A damaged member yields its error instead of raising it, so that the rest is read."""
        source, whole = self._source, FileSpan.whole(stream)
        self._limit = min(UNPACKED_ALLOWANCE + UNPACKED_RATIO * whole.size, UNPACKED_LIMIT)
        if kind_of(whole.head(HEAD_BYTES)) is FileKind.THIN_ARCHIVE:
            self._limit = UNPACKED_LIMIT
        try:
            yield from self._in_file(
                whole, _NestedFile(PurePath(source.name).name, "", 0, source.must_have_code, source.ptx_beside)
            )
        except InputError as error:
            yield error

    def _in_file(self, data: FileSpan, file: _NestedFile) -> Iterator[FoundImage | InputError]:
        kind = kind_of(data.head(HEAD_BYTES))
        if kind in CONTAINERS:
            yield from self._in_container(data, kind, file)
        elif kind in (FileKind.BITCODE, FileKind.LTO_IR, FileKind.TILE_IR):
            refuse_ir(data, kind, file.name, must_have_code=file.must_have_code)
        elif kind in (FileKind.OTHER_ARCHIVE, FileKind.OTHER_COMPRESSION):
            if file.must_have_code or not has_suffix(PurePath(file.name).stem, _DATA_SUFFIXES):
                raise unreadable(f"this is {kind.value}, which gpudesc does not open", UNPACK_OR_EXCLUDE)
        elif file.depth and has_suffix(file.name, DEVICE_SUFFIXES) and not kind.is_compiled:
            raise damaged("it does not begin as a cubin or a fatbin does")
        else:
            for found in images_in(data, kind, file.place):
                if isinstance(found, FoundImage) and found.image and found.size == data.size:
                    found = found._replace(image=found.image._replace(ptx_beside=file.ptx_beside))
                yield found

    def _in_container(self, data: FileSpan, kind: FileKind, file: _NestedFile) -> Iterator[FoundImage | InputError]:
        if file.depth == DEEPEST_NESTING:
            raise _PastLimit(f"its archives nest deeper than the limit of {DEEPEST_NESTING}")
        last_ptx: dict[str, bytes] = {}
        for member in members(kind, data, file.name, None if file.depth else self._source.path):
            self._count(_LEAST_MEMBER_BYTES)
            # An archive of files is like a folder. `--exclude '*.o'` does not empty a static library.
            if kind in (FileKind.ZIP, FileKind.TAR) and self._exclusions.match_on_the_way(PurePath(member.name)):
                self.excluded += 1
                continue
            stem = member.name.rpartition(".")[0]
            # A compressed file stands for what is in it.
            place = file.place if kind in COMPRESSED else within(file.place, member.name)
            inner = _NestedFile(
                member.name, place, file.depth + 1, file.must_have_code and kind in COMPRESSED, last_ptx.get(stem)
            )
            try:
                for found in self._in_member(member, inner):
                    if isinstance(found, FoundImage) and found.image and has_suffix(member.name, (".ptx",)):
                        last_ptx = {stem: found.image.data}
                    yield found
            except _PastLimit:
                raise
            except InputError as error:
                yield placed(error, place)
            except OSError as error:
                yield placed(unreadable(f"cannot read it: {error.strerror}"), place)

    def _in_member(self, member: Member, file: _NestedFile) -> Iterator[FoundImage | InputError]:
        with contextlib.closing(member.read()) as rest:
            head = next(rest, b"")
            chunks = self._counted(itertools.chain([head], rest), member.size)
            if kind_of(head) is not FileKind.TEXT or has_suffix(member.name, DEVICE_SUFFIXES):
                with seekable_copy(chunks) as copy:
                    data = FileSpan.whole(copy)
                    for found in self._in_file(data, file):
                        if isinstance(found, FoundImage):
                            found = found._replace(size=found.size * member.packed_size // data.size)
                        yield found
            elif file.must_have_code or has_suffix(member.name, TEXT_SUFFIXES):
                text = b"".join(within_size_limit(chunks, member.size))
                # The sources of other programs have .ll files too: those of flex, and IR for a CPU.
                if file.must_have_code or has_suffix(member.name, (".ptx",)) or b"nvvm" in text or b"nvptx" in text:
                    yield FoundImage(Image(text, ImageKind.TEXT, file.place), member.packed_size)

    def _counted(self, chunks: Iterable[bytes], stated_size: int) -> Iterator[bytes]:
        self._count(stated_size)
        for chunk in chunks:
            self._count(0 if stated_size else len(chunk))
            yield chunk

    def _count(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > self._limit:
            raise _PastLimit(f"it unpacks to more than the limit of {self._limit >> 20} MiB for a file of its size")
