"""Searches any bytes for device code that a program keeps as data, as bin2c and .incbin put it there."""

import enum
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import InputError
from gpudesc.scan.binaries.elf import size_of_cubin
from gpudesc.scan.binaries.fatbins import FATBIN_START, fatbin_size, is_fatbin
from gpudesc.scan.binaries.spans import Span
from gpudesc.scan.loading import SIZE_LIMIT

_PTX_HEADER = re.compile(rb"\.version[ \t]++\d++\.\d\s++(?>(?://[^\n]*+\s++)*)\.target[ \t]++sm_\d")
_LONGEST_PTX_HEADER = 1024
_NO_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")

_LARGEST_ZSTD_BLOCK = 128 << 10
_LARGEST_COMPRESSED_CUBIN = 1 << 30
_SMALLEST_CUBIN = 1024


class Signature(enum.Enum):
    """The bytes with which each form of code begins."""

    FATBIN = FATBIN_START
    CUBIN = b"\x7fELF\2\1\1"
    PTX = b".version "
    ZSTD = b"\x28\xb5\x2f\xfd"


class Embedded(NamedTuple):
    """Only a zstd frame has an `unpacked_size`."""

    signature: Signature
    contents: Span
    unpacked_size: int = 0


def embedded_in(data: Span, signatures: Sequence[Signature]) -> Iterator[Embedded | InputError]:
    """In the order of the bytes. What lies inside one of them is not given again."""
    end = 0
    for offset, magic in data.search([signature.value for signature in signatures]):
        if offset < end:
            continue
        try:
            if found := _embedded_at(data.after(offset), Signature(magic)):
                end = offset + found.contents.size
                yield found
        except InputError as error:
            yield error


def _embedded_at(start: Span, signature: Signature) -> Embedded | None:
    """None if the bytes only happen to be those of the signature."""
    match signature:
        case Signature.FATBIN:
            size = fatbin_size(start) if is_fatbin(start) else 0
        case Signature.CUBIN:
            size = size_of_cubin(start)
        case Signature.PTX:
            size = _size_of_ptx(start)
        case Signature.ZSTD:
            return _zstd_frame(start)
    return Embedded(signature, start.part(0, size, f"a {signature.name.lower()} in its data")) if size else None


def _size_of_ptx(start: Span) -> int:
    """A string ends with a zero byte. An array may have none, and then ends with the last whole line."""
    if not _PTX_HEADER.match(start.head(_LONGEST_PTX_HEADER)):
        return 0
    text = bytearray()
    for chunk in start.chunks():
        end = _NO_TEXT.search(chunk)
        text += chunk[: end.start()] if end else chunk
        if end or len(text) > SIZE_LIMIT:
            break
    return len(text) if text.endswith(b"}") else text.rfind(b"\n") + 1


def _zstd_frame(start: Span) -> Embedded | None:
    """A whole frame that states its size, by RFC 8878."""
    magic_size = len(Signature.ZSTD.value)
    header = start.head(18).ljust(18, b"\0")
    descriptor = header[magic_size]
    is_single_segment, has_checksum, dictionary_or_reserved = descriptor & 0x20, descriptor & 0x04, descriptor & 0x0B
    size_bytes = (0, 2, 4, 8)[descriptor >> 6]
    offset = magic_size + (1 if is_single_segment else 2) + size_bytes
    unpacked_size = int.from_bytes(header[offset - size_bytes : offset], "little") + (256 if size_bytes == 2 else 0)
    if dictionary_or_reserved or not _SMALLEST_CUBIN <= unpacked_size <= _LARGEST_COMPRESSED_CUBIN:
        return None
    is_last = False
    while not is_last:
        block = int.from_bytes(start.after(offset).head(3), "little")
        is_last, is_one_byte_repeated, size = bool(block & 1), block >> 1 & 3 == 1, block >> 3
        offset += 3 + (1 if is_one_byte_repeated else size)
        if offset > start.size or size > _LARGEST_ZSTD_BLOCK or not (size or is_last):
            return None
    return Embedded(
        Signature.ZSTD, start._replace(size=min(offset + (4 if has_checksum else 0), start.size)), unpacked_size
    )
