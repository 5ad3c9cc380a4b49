"""The members of a static library, in the format of GNU ar."""

import struct
from collections.abc import Iterator

from gpudesc.scan.binaries.spans import Span, damaged
from gpudesc.scan.loading import ARCHIVE_MAGIC

_MEMBER = struct.Struct("16s 32x 10s 2s")
_HEADER_END = b"`\n"
_SYMBOL_TABLES = (b"/", b"/SYM64/")
_LONG_NAMES = b"//"


def members_of(archive: Span) -> Iterator[tuple[str, Span]]:
    rest, long_names = archive.after(len(ARCHIVE_MAGIC)), b""
    while rest.size:
        name, size, end = rest.unpack(_MEMBER, "a member's header")
        if end != _HEADER_END or not size.strip().isdigit():
            raise damaged("a member of the archive has no header")
        name, contents = name.rstrip(), rest.part(_MEMBER.size, int(size), "a member of the archive")
        if name == _LONG_NAMES:
            long_names = contents.read()
        elif name not in _SYMBOL_TABLES:
            # "/123" stands for the name at that offset among the long ones.
            if name.startswith(b"/") and name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            yield name.removesuffix(b"/").decode(errors="replace"), contents
        padding = contents.size % 2
        rest = rest.after(_MEMBER.size + contents.size + padding)
