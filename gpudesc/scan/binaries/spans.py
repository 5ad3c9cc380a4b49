"""Reads parts of a binary without loading the whole, and never past the part's end."""

import io
import struct
from typing import Any, BinaryIO, NamedTuple

from gpudesc.findings import InputError, unreadable


def damaged(cause: str) -> InputError:
    return unreadable(f"the binary is damaged: {cause}", "Was it copied or built to its end?")


class Span(NamedTuple):
    """`size` bytes from `start` in a stream."""

    stream: BinaryIO
    start: int
    size: int

    @classmethod
    def whole(cls, stream: BinaryIO) -> "Span":
        return cls(stream, 0, stream.seek(0, io.SEEK_END))

    def part(self, offset: int, size: int, what: str) -> "Span":
        """`what` names the part in the error, if it does not fit."""
        if offset + size > self.size:
            raise damaged(f"{what} is cut short")
        return Span(self.stream, self.start + offset, size)

    def after(self, offset: int) -> "Span":
        offset = min(offset, self.size)
        return Span(self.stream, self.start + offset, self.size - offset)

    def head(self, size: int) -> bytes:
        self.stream.seek(self.start)
        return self.stream.read(min(size, self.size))

    def read(self) -> bytes:
        return self.head(self.size)

    def unpack(self, layout: struct.Struct, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.part(0, layout.size, what).read())
