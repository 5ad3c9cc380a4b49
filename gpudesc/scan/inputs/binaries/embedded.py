"""Searches any bytes for device code that a program keeps as data, as bin2c and .incbin put it there."""

import enum
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import InputError
from gpudesc.scan.inputs.binaries.elf import size_of_cubin
from gpudesc.scan.inputs.binaries.fatbins import FATBIN_START, fatbin_size, is_fatbin
from gpudesc.scan.inputs.binaries.spans import FileSpan
from gpudesc.scan.inputs.loading import TEXT_LIMIT

_PTX_HEADER = re.compile(rb"\.version[ \t]++\d++\.\d\s++(?>(?://[^\n]*+\s++)*)\.target[ \t]++sm_\d")
_LONGEST_PTX_HEADER = 1024
_NO_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")


class Magic(enum.Enum):
    """The bytes with which each kind of device code begins."""

    FATBIN = FATBIN_START
    CUBIN = b"\x7fELF\2\1\1"
    PTX = b".version "


class Embedded(NamedTuple):
    """Device code that was found among other bytes."""

    signature: Magic
    contents: FileSpan


def embedded_in(data: FileSpan, signatures: Sequence[Magic]) -> Iterator[Embedded | InputError]:
    """The code of these kinds, in the order of the bytes. What lies inside one find is not given again."""
    end = 0
    for offset, magic in data.search([signature.value for signature in signatures]):
        if offset < end:
            continue
        try:
            if found := _embedded_at(data.after(offset), Magic(magic)):
                end = offset + found.contents.size
                yield found
        except InputError as error:
            yield error


def _embedded_at(start: FileSpan, signature: Magic) -> Embedded | None:
    """The code that begins here, or None if the bytes only happen to match its magic."""
    match signature:
        case Magic.FATBIN:
            size = fatbin_size(start) if is_fatbin(start) else 0
        case Magic.CUBIN:
            size = size_of_cubin(start)
        case Magic.PTX:
            size = _size_of_ptx(start)
    return Embedded(signature, start.part(0, size, f"a {signature.name.lower()} in its data")) if size else None


def _size_of_ptx(start: FileSpan) -> int:
    """The bytes of the PTX that begins here, or 0. It ends at a zero byte, or else with its last whole line."""
    if not _PTX_HEADER.match(start.head(_LONGEST_PTX_HEADER)):
        return 0
    text = bytearray()
    for chunk in start.chunks():
        end = _NO_TEXT.search(chunk)
        text += chunk[: end.start()] if end else chunk
        if end or len(text) > TEXT_LIMIT:
            break
    return len(text) if text.endswith(b"}") else text.rfind(b"\n") + 1
