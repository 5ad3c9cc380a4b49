"""Tells what kind of file an input is from its first bytes."""

import enum
import json
import re
from pathlib import PurePath

# The text files that are read in a folder or an archive.
TEXT_SUFFIXES = (".ptx", ".ll", ".llir")
# Files that get a report even if their first bytes are damaged.
DEVICE_SUFFIXES = (".cubin", ".fatbin")

ELF_MAGIC, FATBIN_MAGIC, ARCHIVE_MAGIC = b"\x7fELF", b"\x50\xed\x55\xba", b"!<arch>\n"
HEAD_BYTES = 4096


class FileKind(enum.Enum):
    """A kind of file. The value is how a message names it."""

    TEXT = "text"
    ELF = "an ELF file"
    FATBIN = "a fatbin"
    ARCHIVE = "a static library"
    THIN_ARCHIVE = "a thin archive"
    ZIP = "a zip file"
    TAR = "a tar file"
    GZIP = "a gzip file"
    BZIP2 = "a bzip2 file"
    XZ = "an xz file"
    OTHER_COMPRESSION = "compressed with zstd, lz4, lzip or compress"
    OTHER_ARCHIVE = "a 7z, RAR, RPM, cabinet or SquashFS archive"
    BITCODE = "LLVM bitcode"
    LTO_IR = "NVVM IR for link-time optimisation"
    TILE_IR = "Tile IR"
    DATA = "binary data"

    @property
    def is_compiled(self) -> bool:
        """Whether a compiler or a linker makes such files, with or without device code."""
        return self in (FileKind.ELF, FileKind.FATBIN, FileKind.ARCHIVE, FileKind.THIN_ARCHIVE)


# tar comes first, because its first bytes are the name of a member.
_FIRST_BYTES = {
    FileKind.TAR: rb".{257}ustar(?:\x0000|  \0)",
    FileKind.ELF: re.escape(ELF_MAGIC),
    FileKind.FATBIN: re.escape(FATBIN_MAGIC),
    FileKind.ARCHIVE: re.escape(ARCHIVE_MAGIC),
    FileKind.THIN_ARCHIVE: rb"!<thin>\n",
    FileKind.ZIP: rb"PK\x03\x04",
    FileKind.GZIP: rb"\x1f\x8b\x08",
    FileKind.BZIP2: rb"BZh[1-9]1AY&SY",
    FileKind.XZ: rb"\xfd7zXZ\0|\]\0\0..\xff{8}",
    FileKind.OTHER_COMPRESSION: rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18|\x04\x22\x4d\x18|LZIP\x01|\x1f\x9d\x90",
    FileKind.OTHER_ARCHIVE: rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\xed\xab\xee\xdb|MSCF\0{4}|hsqs.{24}\x04\0",
    FileKind.BITCODE: rb"BC\xc0\xde|\xde\xc0\x17\x0b",
    FileKind.LTO_IR: rb"\xedCN\x7f",
    FileKind.TILE_IR: rb"\x7fTileIR\0",
}
_ANY_KIND = re.compile(
    b"|".join(b"(?P<%b>%b)" % (kind.name.encode(), text) for kind, text in _FIRST_BYTES.items()), re.S
)
_CONTROL_CHARACTER = re.compile(r"[\0-\x06]")


def kind_of(head: bytes) -> FileKind:
    """The kind of the file whose first `HEAD_BYTES` are `head`."""
    if (known := _ANY_KIND.match(head)) and known.lastgroup:
        return FileKind[known.lastgroup]
    # NVRTC ends its PTX with a zero byte.
    characters = head.decode(json.detect_encoding(head), "replace").rstrip("\0")
    is_text = not _CONTROL_CHARACTER.search(characters) and (len(head) < HEAD_BYTES or any(head[-4:]))
    return FileKind.TEXT if is_text else FileKind.DATA


def has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    return PurePath(name).suffix.lower() in suffixes
