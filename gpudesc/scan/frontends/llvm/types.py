"""The sizes and address spaces of LLVM's types. A short vector counts as one wide integer."""

import functools
import re

from gpudesc.ptx.declarations import PtxSpace
from gpudesc.scan.ir.graph import ADDRESS_WIDTH

# The most bits that one node may have.
WIDEST = 128

_LONGEST_TYPE = 200
_SEQUENCE = re.compile(r"[<\[]\s*+(\d{1,9})\s++x\s++(.*)[>\]]")
_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_UNPADDED = re.compile(r"\b(?:i8|i16|i32|i64|half|bfloat|float|double)\b")
_ADDRSPACE = re.compile(r"(?:[^(]|thread_local\()*?\baddrspace\s*+\(\s*+(\d{1,9})")
_SPACES = {
    1: PtxSpace.GLOBAL,
    3: PtxSpace.SHARED,
    4: PtxSpace.CONST,
    5: PtxSpace.LOCAL,
    6: PtxSpace.TENSOR,
    7: PtxSpace.SHARED_CLUSTER,
    101: PtxSpace.PARAM,
}


@functools.lru_cache(maxsize=1024)
def _counted_bits(kind: str) -> int | None:
    count = 1
    while sequence := _SEQUENCE.fullmatch(kind):
        count, kind = count * int(sequence[1]), sequence[2].strip()
    bits = int(kind[1:]) if re.fullmatch(r"i\d{1,4}", kind) else _FLOAT_BITS.get(kind)
    return None if bits is None else bits * count


def _bits_of(kind: str) -> int | None:
    """The bits of an integer, a float, or an array or vector of them."""
    return _counted_bits(kind[:_LONGEST_TYPE])


def bytes_of(kind: str) -> int | None:
    """A type's size in memory. None for vectors and odd integers, whose padding depends on the data layout."""
    bits = _bits_of(kind)
    if bits is None or "<" in kind or not _UNPADDED.search(kind):
        return None
    return bits // 8


def width_of(kind: str) -> int:
    """The width of a node of this type. A type without a size is taken for a pointer."""
    return min(_bits_of(kind) or ADDRESS_WIDTH, WIDEST)


def is_too_wide(kind: str) -> bool:
    return (_bits_of(kind) or 0) > WIDEST


def element_of(kind: str) -> str:
    """The type of the elements of an array or vector, and "" for any other type."""
    sequence = _SEQUENCE.fullmatch(kind)
    return sequence[2].strip() if sequence else ""


def lane_width(kind: str) -> int | None:
    """The width of an element, if the type is a vector that fits one node."""
    if not kind.startswith("<") or not _bits_of(kind) or is_too_wide(kind):
        return None
    return _bits_of(element_of(kind))


def space_of(text: str) -> PtxSpace:
    """The state space that a typed pointer, or the definition of a variable, names."""
    named = _ADDRSPACE.match(text[:_LONGEST_TYPE])
    return _SPACES.get(int(named[1]), PtxSpace.GENERIC) if named else PtxSpace.GENERIC
