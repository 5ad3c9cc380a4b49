"""Reads the header and the sections of a 64-bit ELF file: a cubin, or a host's object, library or executable."""

import struct
from typing import NamedTuple

from gpudesc.scan.inputs.binaries.spans import FileSpan, damaged

_ELF_HEADER = struct.Struct("<4x B B 2x B 7x H H 20x Q I 8x H H")
_SECTION = struct.Struct("<I I 16x Q Q I I 16x")
# Where the tables of segments and sections lie, the size of this header, and each table's row size and row count.
_TABLES = struct.Struct("<32x Q Q 4x H H H H H 2x")
# Where a symbol's name lies, and the index of the section that defines it.
_SYMBOL = struct.Struct("<I 2x H 16x")
_CLASS_64, _LITTLE_ENDIAN = 2, 1
_RELOCATABLE = 1
_MACHINE_CUDA = 190
_NO_BITS = 8
_INDEX_IS_ELSEWHERE = 0xFFFF


class ElfHeader(NamedTuple):
    """The fields of an ELF header that are needed here. `table_offset` is where the section headers lie."""

    word_class: int
    byte_order: int
    abi_version: int
    type: int
    machine: int
    table_offset: int
    flags: int
    section_count: int
    names_index: int

    @property
    def is_cubin(self) -> bool:
        return self.machine == _MACHINE_CUDA

    @property
    def is_relocatable(self) -> bool:
        return self.type == _RELOCATABLE


class _SectionHeader(NamedTuple):
    """One row of the table of sections."""

    name_offset: int
    type: int
    offset: int
    size: int
    link: int
    info: int


class ElfSection(NamedTuple):
    """A section's bytes, and its sh_info field."""

    contents: FileSpan
    info: int


def header_of(file: FileSpan) -> ElfHeader:
    return ElfHeader(*file.unpack(_ELF_HEADER, "the ELF header"))


def size_of_cubin(start: FileSpan) -> int:
    """The bytes of the cubin that begins here, or 0 if none does."""
    if start.size < _ELF_HEADER.size or not header_of(start).is_cubin:
        return 0
    segments, sections, header_size, segment_size, segment_count, row_size, rows = start.unpack(_TABLES, "a cubin")
    if (header_size, row_size) != (_ELF_HEADER.size, _SECTION.size) or not sections:
        return 0
    ends = [section.contents.start + section.contents.size - start.start for _, section in sections_of(start, ("",))]
    rows = rows or _SectionHeader(*start.after(sections).unpack(_SECTION, "the table of sections")).size
    return int(max(segments + segment_count * segment_size, sections + rows * row_size, *ends))


def sections_of(file: FileSpan, prefixes: tuple[str, ...]) -> list[tuple[str, ElfSection]]:
    """The name and the section of each that has contents and whose name begins with one of the prefixes."""
    header = header_of(file)
    # CUDA runs on no other kind of host.
    if (header.word_class, header.byte_order) != (_CLASS_64, _LITTLE_ENDIAN) or not header.table_offset:
        return []
    # A count or an index that is too large for the header stands in the first row.
    table = file.after(header.table_offset)
    first = _SectionHeader(*table.unpack(_SECTION, "the table of sections"))
    count = header.section_count or first.size
    names_index = first.link if header.names_index == _INDEX_IS_ELSEWHERE else header.names_index
    if names_index >= count:
        raise damaged("its sections have no names")
    table = table.part(0, count * _SECTION.size, "the table of sections")
    rows = [_SectionHeader(*fields) for fields in _SECTION.iter_unpack(table.read())]
    names = file.part(rows[names_index].offset, rows[names_index].size, "the list of section names").read()
    wanted = tuple(prefix.encode() for prefix in prefixes)
    sections = []
    for row in rows:
        if row.type != _NO_BITS and names.startswith(wanted, row.name_offset):
            name = names[row.name_offset : names.find(0, row.name_offset)].decode(errors="replace")
            sections.append((name, ElfSection(file.part(row.offset, row.size, "a section"), row.info)))
    return sections


def dynamic_symbols(file: FileSpan) -> list[tuple[str, bool]]:
    """The name of each symbol that a host's file imports or exports, and whether the file defines it."""
    tables = {name: section.contents.read() for name, section in sections_of(file, (".dynsym", ".dynstr"))}
    names = tables.get(".dynstr", b"")
    return [
        (names[start : names.find(0, start)].decode(errors="replace"), bool(section))
        for start, section in _SYMBOL.iter_unpack(tables.get(".dynsym", b""))
    ]
