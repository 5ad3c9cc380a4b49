"""Reads a cubin without disassembling it: which functions need checking, and the facts that nvdisasm leaves out."""

import io
import math
import re
import struct
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.scan.inputs.binaries.elf import ElfHeader, header_of, sections_of
from gpudesc.scan.inputs.binaries.spans import FileSpan, damaged

# Before sm_90 there is no descriptor and no bulk copy.
FIRST_ARCHITECTURE = 90

# The opcodes that need checking, as the low 9 bits of an instruction. NVIDIA does not document them; the tests compare
# them with nvdisasm.
_OPCODES = {
    0x1B4: "UTMALDG",
    0x1B5: "UTMASTG",
    0x1B6: "UTMAREDG",
    0x1B8: "UTMAPF",
    0x1BA: "UBLKCP",
    0x1BB: "UBLKRED",
    0x1BC: "UBLKPF",
    0x1E7: "UTCCP",
    0x1EA: "UTC*MMA",
    0x1ED: "STTM",
    0x1EE: "LDTM",
    **dict.fromkeys(range(0x1F0, 0x1F4), "*GMMA"),
}
_OPCODE_MASK = 0x1FF
_INSTRUCTION_BYTES = 16
_SYMBOL_INDEX_MASK = 0xFFFFFF

_CODE_PREFIX, _ATTRIBUTES_PREFIX, _TOOL_NOTES = ".text.", ".nv.info.", ".note.nv.tkinfo"
_PTX_COPY = ".nv_debug_ptx_txt"
# An attribute's format, its kind, and its value, which in one format is the size of a longer value that follows.
_ATTRIBUTE = struct.Struct("<B B H")
_LONG_FORMAT = 4
_CTAS_PER_CLUSTER = 0x3D
_CLUSTER_SHAPE = struct.Struct("<3I")
_ARCH_OPTION = re.compile(rb"-arch[ =](sm_\d+[af]?)\b")


class CubinFunction(NamedTuple):
    """One function of a cubin. `cluster` is the number of CTAs that it requires, if any."""

    name: str
    symbol_index: int
    cluster: int | None
    code: bytes


class Cubin(NamedTuple):
    """One cubin. `functions` has only those with an MMA, a bulk copy or a use of tensor memory.

    Only some cubins name a `target`. `ptx` is the copy of its source that a cubin has if it was assembled with line
    information.
    """

    functions: list[CubinFunction]
    target: str | None
    is_relocatable: bool
    architecture: int
    ptx: str | None = None


def read_cubin(data: bytes) -> Cubin:
    file = FileSpan.whole(io.BytesIO(data))
    header = header_of(file)
    if not header.is_cubin:
        raise damaged("a cubin has no ELF header")
    if (architecture := _architecture(header)) < FIRST_ARCHITECTURE:
        return Cubin([], None, header.is_relocatable, architecture)
    if not header.table_offset:
        raise unreadable("the cubin has no table of sections")
    sections = dict(sections_of(file, (_CODE_PREFIX, _ATTRIBUTES_PREFIX, _TOOL_NOTES, _PTX_COPY)))
    functions = []
    for section_name, section in sections.items():
        if section_name.startswith(_CODE_PREFIX) and _matters(code := section.contents.read()):
            name = section_name.removeprefix(_CODE_PREFIX)
            attributes = sections.get(_ATTRIBUTES_PREFIX + name)
            cluster = _cluster(attributes.contents) if attributes else None
            functions.append(CubinFunction(name, section.info & _SYMBOL_INDEX_MASK, cluster, code))
    notes = sections.get(_TOOL_NOTES)
    option = _ARCH_OPTION.search(notes.contents.read()) if notes else None
    copies = [section.contents.read() for name, section in sections.items() if name.startswith(_PTX_COPY)]
    ptx = b"".join(copies).replace(b"\0", b"\n").decode(errors="replace") if copies else None
    return Cubin(functions, option[1].decode() if option else None, header.is_relocatable, architecture, ptx)


def _architecture(header: ElfHeader) -> int:
    """The SM number. It moved from the first byte of the flags to the second with version 8 of the format."""
    first, second, *_ = header.flags.to_bytes(4, "little")
    return first if header.abi_version < 8 else second


def _matters(code: bytes) -> bool:
    whole_instructions = memoryview(code)[: len(code) - len(code) % _INSTRUCTION_BYTES]
    first_halfwords = set(whole_instructions.cast("H")[:: _INSTRUCTION_BYTES // 2])
    return any(halfword & _OPCODE_MASK in _OPCODES for halfword in first_halfwords)


def _cluster(attributes: FileSpan) -> int | None:
    rest = attributes
    while rest.size:
        value_format, kind, value = rest.unpack(_ATTRIBUTE, "a function's attribute")
        rest = rest.after(_ATTRIBUTE.size)
        if kind == _CTAS_PER_CLUSTER:
            return int(math.prod(rest.unpack(_CLUSTER_SHAPE, "a cluster's shape")))
        if value_format == _LONG_FORMAT:
            rest = rest.after(value)
    return None
