"""The members of a static library, as GNU ar, BSD ar and Microsoft's lib write them."""

import re
import struct
from collections.abc import Iterator

from gpudesc.scan.inputs.binaries.spans import Span, damaged
from gpudesc.scan.inputs.file_kinds import ARCHIVE_MAGIC

_MEMBER = struct.Struct("16s 32x 10s 2s")
_HEADER_END = b"`\n"
_SYMBOL_TABLES = (b"/", b"/SYM64/")
_LONG_NAMES = b"//"
_NAME_IN_CONTENTS = b"#1/"
_LONGEST_NAME = 4096
_NAME = re.compile(rb"[^\n\0]{0,%d}" % _LONGEST_NAME)


def members_of(archive: Span, *, is_thin: bool = False) -> Iterator[tuple[str, Span]]:
    """Each name and its contents. A thin archive has no contents, and its names are paths."""
    rest, long_names = archive.after(len(ARCHIVE_MAGIC)), b""
    while rest.size:
        name, size, end = rest.unpack(_MEMBER, "a member's header")
        if end != _HEADER_END or not size.strip().isdigit():
            raise damaged("a member of the archive has no header")
        name = name.rstrip()
        is_table = name == _LONG_NAMES or name in _SYMBOL_TABLES
        contents = rest.part(_MEMBER.size, int(size) if is_table or not is_thin else 0, "a member of the archive")
        padding = contents.size % 2
        rest = rest.after(_MEMBER.size + contents.size + padding)
        if name == _LONG_NAMES:
            long_names = contents.read()
        elif is_table:
            continue
        elif offset := re.match(rb"/(\d++)", name):
            yield _name_at(long_names, int(offset[1])), contents
        elif (length := name.removeprefix(_NAME_IN_CONTENTS)) != name and length.isdigit():
            yield _name_at(contents.head(min(int(length), _LONGEST_NAME)), 0), contents.after(int(length))
        else:
            yield _name_at(name, 0), contents


def _name_at(names: bytes, offset: int) -> str:
    found = _NAME.match(names, offset)
    return found[0].removesuffix(b"/").decode(errors="replace") if found else ""
