"""Reads parts of a binary without loading all of it, and never past a part's end."""

import io
import struct
from collections.abc import Generator, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.scan.inputs.file_kinds import HEAD_BYTES
from gpudesc.scan.inputs.loading import READ_BYTES


def damaged(cause: str) -> InputError:
    return unreadable(f"the binary is damaged: {cause}", "Was it copied or built to its end?")


class FileSpan(NamedTuple):
    """A part of a file: `size` bytes from `start` in a seekable stream."""

    stream: BinaryIO
    start: int
    size: int

    @classmethod
    def whole(cls, stream: BinaryIO) -> "FileSpan":
        return cls(stream, 0, stream.seek(0, io.SEEK_END))

    def part(self, offset: int, size: int, what: str) -> "FileSpan":
        """A span inside this one. If it does not fit, the error calls it `what`."""
        if offset + size > self.size:
            raise damaged(f"{what} is cut short")
        return FileSpan(self.stream, self.start + offset, size)

    def after(self, offset: int) -> "FileSpan":
        offset = min(offset, self.size)
        return FileSpan(self.stream, self.start + offset, self.size - offset)

    def head(self, size: int) -> bytes:
        self.stream.seek(self.start)
        return self.stream.read(min(size, self.size))

    def read(self) -> bytes:
        return self.head(self.size)

    def chunks(self) -> Generator[bytes, None, None]:
        """Its bytes in chunks, of which the first has `HEAD_BYTES`."""
        yield self.head(HEAD_BYTES)
        for offset in range(HEAD_BYTES, self.size, READ_BYTES):
            yield self.after(offset).head(READ_BYTES)

    def search(self, needles: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """Each offset at which one of the needles lies, in order, with that needle."""
        overlap = max(map(len, needles)) - 1
        for offset in range(0, self.size, READ_BYTES):
            chunk, found = self.after(offset).head(READ_BYTES + overlap), []
            for needle in needles:
                index = chunk.find(needle)
                while 0 <= index < READ_BYTES:
                    found.append((offset + index, needle))
                    index = chunk.find(needle, index + 1)
            yield from sorted(found)

    def without(self, parts: Sequence["FileSpan"]) -> list["FileSpan"]:
        """What lies before, between and after some parts of it."""
        gaps, position = [], self.start
        for start, size in sorted((part.start, part.size) for part in parts):
            gaps.append(FileSpan(self.stream, position, max(start - position, 0)))
            position = max(position, start + size)
        return [*gaps, self.after(position - self.start)]

    def unpack(self, layout: struct.Struct, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.part(0, layout.size, what).read())
