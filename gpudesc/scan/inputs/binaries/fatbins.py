"""Cuts fatbins into their entries, each the code of one source file for one target.

cuobjdump can do that too, but it loads a whole library first. NVIDIA does not document these headers; the tests hold
them against what cuobjdump lists.
"""

import enum
import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.scan.inputs.binaries.spans import FileSpan, damaged
from gpudesc.scan.inputs.file_kinds import FATBIN_MAGIC

# The magic, the version, and the sizes of this header and of the entries.
_FATBIN = struct.Struct("<4s H H Q")
# The kind, the version, the sizes of this header and of the code, the architecture and the flags.
_ENTRY = struct.Struct("<H H I Q 12x I 8x Q 16x")
_BUNDLE_COUNT = struct.Struct("<I")
_FATBIN_VERSION, _ENTRY_VERSION = 1, 0x101
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
# Each bit is another way to compress.
_COMPRESSION_FLAGS = 0xF000
_MOST_PADDING = 1 << 12
_LONGEST_ENTRY_HEADER = 1 << 24

# How every fatbin begins.
FATBIN_START = _FATBIN.pack(FATBIN_MAGIC, _FATBIN_VERSION, _FATBIN.size, 0)[:8]


class EntryKind(enum.IntEnum):
    """What a fatbin's entry holds. A `BUNDLE` is several images that `nvcc --concat` has compressed together."""

    PTX = 1
    CUBIN = 2
    LTO_IR = 8
    TILE_IR = 0x80
    BUNDLE = 0x100


class FatbinEntry(NamedTuple):
    """One entry. `contents` is all of it, and `code` what follows its header. `kind` may be none of `EntryKind`."""

    kind: int
    architecture: int
    target: str
    contents: FileSpan
    code: FileSpan
    is_compressed: bool


def fatbins_in(section: FileSpan) -> Iterator[list[FatbinEntry]]:
    """The entries of each fatbin in a section. A linker puts one after another, with zeros to align them."""
    rest = section
    while rest.size:
        ahead = rest.head(_MOST_PADDING)
        if padding := len(ahead) - len(ahead.lstrip(b"\0")):
            rest = rest.after(padding)
            continue
        size = fatbin_size(rest)
        yield list(_entries(rest.part(0, size, "a fatbin")))
        rest = rest.after(size)


def fatbin_size(start: FileSpan) -> int:
    magic, _, header_size, size = start.unpack(_FATBIN, "a fatbin's header")
    if magic != FATBIN_MAGIC or header_size < _FATBIN.size:
        raise damaged("a fatbin has no header")
    return int(header_size + size)


def is_fatbin(start: FileSpan) -> bool:
    """Whether a plausible entry follows the header. A program that writes fatbins has their first bytes in it too."""
    if start.size < _FATBIN.size + _ENTRY.size:
        return False
    _, version, header_size, size, *_ = start.after(_FATBIN.size).unpack(_ENTRY, "an entry of a fatbin")
    fits = _ENTRY.size <= header_size <= _LONGEST_ENTRY_HEADER and header_size + size < fatbin_size(start)
    return bool(fits and version >> 8 == _ENTRY_VERSION >> 8)


def _entries(fatbin: FileSpan) -> Iterator[FatbinEntry]:
    rest = fatbin.after(fatbin.unpack(_FATBIN, "a fatbin's header")[2])
    while rest.size:
        kind, _, header_size, size, architecture, flags = rest.unpack(_ENTRY, "an entry of a fatbin")
        if header_size < _ENTRY.size:
            raise damaged("an entry of a fatbin has no header")
        contents = rest.part(0, header_size + size, "an entry of a fatbin")
        target = f"sm_{architecture}" + "".join(letter for letter, flag in _SUFFIX_FLAGS.items() if flags & flag)
        yield FatbinEntry(
            kind, architecture, target, contents, contents.after(header_size), bool(flags & _COMPRESSION_FLAGS)
        )
        rest = rest.after(contents.size)


def images_in_bundle(bundle: FatbinEntry) -> int:
    """How many images a bundle says that it holds."""
    return int(bundle.contents.after(_ENTRY.size).unpack(_BUNDLE_COUNT, "an entry of a fatbin")[0])


def fatbin_of(entry: FatbinEntry) -> bytes:
    """A fatbin with this entry alone."""
    return _FATBIN.pack(FATBIN_MAGIC, _FATBIN_VERSION, _FATBIN.size, entry.contents.size) + entry.contents.read()
