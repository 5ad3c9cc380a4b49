"""Refuses the files that hold device code as a compiler's IR, from which no tool prints PTX or machine code."""

from gpudesc.findings import unreadable
from gpudesc.scan.inputs.binaries.elf import sections_of
from gpudesc.scan.inputs.binaries.spans import FileSpan
from gpudesc.scan.inputs.file_kinds import FileKind

LINK_FIRST = "It has PTX or cubins only once it is linked. Scan what is linked from it, and --exclude this file."
TILE_IR_HINT = "Build cubins too, as with nvcc -arch=sm_100a, or --exclude this file."

# nvcc's host code calls one of these for each fatbin.
_REGISTRATIONS = (b"__cudaRegisterFatBinary", b"__cudaRegisterLinkedBinary")
_GCC_SYMBOLS = ".gnu.lto_.symtab"


def _in_a_bitstream(word: bytes) -> list[bytes]:
    """The byte patterns of a word in LLVM bitcode, at each of 8 bit alignments. A character takes two 6-bit chunks."""
    bits = sum((letter & 31 | 32 | letter >> 5 << 6) << 12 * index for index, letter in enumerate(word))
    whole_bytes = 12 * len(word) // 8
    return [(bits << shift).to_bytes(whole_bytes + 2, "little")[1:whole_bytes] for shift in range(8)]


def refuse_ir(file: FileSpan, kind: FileKind, name: str, *, must_have_code: bool) -> None:
    """Raise if a file of one of the kinds of IR may hold kernels. A host's bitcode, libdevice and OptiX IR do not."""
    if kind is FileKind.BITCODE:
        is_for_a_gpu = "libdevice" not in name and any(file.search(_in_a_bitstream(b"nvptx64-")))
        if is_for_a_gpu or must_have_code:
            raise unreadable(
                "this is LLVM bitcode, not text", "Get text with `llvm-dis FILE`, and --exclude this file."
            )
        if any(file.search(_REGISTRATIONS)):
            raise unreadable("this is LLVM bitcode with a fatbin inside", LINK_FIRST)
    elif kind is FileKind.TILE_IR:
        raise unreadable(f"this is {kind.value}", TILE_IR_HINT)
    elif not name.endswith(".optixir"):
        raise unreadable(f"this is {kind.value}", LINK_FIRST)


def refuse_host_lto(file: FileSpan) -> None:
    """Raise for an object of GCC's -flto that has a fatbin, which is compressed along with the host's IR."""
    if any(any(section.contents.search(_REGISTRATIONS)) for _, section in sections_of(file, (_GCC_SYMBOLS,))):
        raise unreadable("its fatbin is inside GCC's IR for link-time optimisation", LINK_FIRST)
