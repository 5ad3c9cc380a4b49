"""Cuts fatbins into their entries, each the PTX or the cubin of one source file for one target.

cuobjdump can do that too, but it loads a whole library first. NVIDIA does not document these headers; the tests hold
them against what cuobjdump lists.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.scan.binaries.spans import Span, damaged
from gpudesc.scan.loading import FATBIN_MAGIC

# The magic, the version, and the sizes of this header and of the entries.
_FATBIN = struct.Struct("<4s H H Q")
# The kind, the sizes of this header and of the code, the architecture and the flags.
_ENTRY = struct.Struct("<H 2x I Q 12x I 8x Q")
_VERSION = 1
_PTX, _CUBIN = 1, 2
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
_MOST_PADDING = 1 << 12


class Entry(NamedTuple):
    """`contents` begins with the entry's header, and the code in it may be compressed."""

    is_ptx: bool
    architecture: int
    target: str
    contents: Span


def fatbins_in(section: Span) -> Iterator[list[Entry]]:
    """A linker puts the fatbins of its objects one after another, with zeros to align them."""
    rest = section
    while rest.size:
        ahead = rest.head(_MOST_PADDING)
        if padding := len(ahead) - len(ahead.lstrip(b"\0")):
            rest = rest.after(padding)
            continue
        magic, _, header_size, size = rest.unpack(_FATBIN, "a fatbin's header")
        if magic != FATBIN_MAGIC or header_size < _FATBIN.size:
            raise damaged("a fatbin has no header")
        yield list(_entries(rest.part(header_size, size, "a fatbin")))
        rest = rest.after(header_size + size)


def _entries(rest: Span) -> Iterator[Entry]:
    while rest.size:
        kind, header_size, size, architecture, flags = rest.unpack(_ENTRY, "an entry of a fatbin")
        if header_size < _ENTRY.size:
            raise damaged("an entry of a fatbin has no header")
        contents = rest.part(0, header_size + size, "an entry of a fatbin")
        # Other kinds hold IR for link-time optimisation, which no tool prints.
        if kind in (_PTX, _CUBIN):
            suffix = "".join(letter for letter, flag in _SUFFIX_FLAGS.items() if flags & flag)
            yield Entry(kind == _PTX, architecture, f"sm_{architecture}{suffix}", contents)
        rest = rest.after(contents.size)


def fatbin_of(entry: Entry) -> bytes:
    """A fatbin with this entry alone."""
    return _FATBIN.pack(FATBIN_MAGIC, _VERSION, _FATBIN.size, entry.contents.size) + entry.contents.read()
