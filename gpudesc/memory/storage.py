"""How elements fill bytes, what may be an operand where, and how much shared memory there is."""

import enum
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpudesc.arguments import Names, is_sequence, to_integer
from gpudesc.descriptors.instruction import INPUT_TYPES
from gpudesc.enums import ElementType, Major
from gpudesc.findings import Finding, bad_argument, rule
from gpudesc.phrases import one_of, quote
from gpudesc.targets import KIND_FEATURES, TCGEN05, WGMMA, WIDE_ADDRESSES, Target

CAPACITY = rule("layout.capacity", "5.1.7", "An operand ends inside the target's shared memory")
OPERAND = rule("layout.operand", "9.7.17.5, 9.7.18.10", "The target's MMA reads this type with this major-ness")

ELEMENT_LIMIT = 1 << 20
SLICE_BYTES = 32
SHARED_MEMORY = 228 * 1024
# The ISA gives sm_107 only a static limit; this figure is the one that third-party kernels use.
_SHARED_MEMORY_SM_107 = 334848

T = ElementType
# The types that wgmma's A and B may each have, to the types of D.
WGMMA_TYPES = {
    (T.F16,): (T.F16, T.F32),
    (T.BF16,): (T.F32,),
    (T.TF32,): (T.F32,),
    (T.E4M3, T.E5M2): (T.F16, T.F32),
    (T.S8, T.U8): (T.S32,),
    (T.B1,): (T.S32,),
}


class Packing(enum.StrEnum):
    """How 4- and 6-bit elements lie: back to back, or each 16 of them at the start of 16 bytes."""

    DENSE = "dense"
    PADDED = "padded"


_PACKINGS = Names(Packing, "packing")


def to_packing(value: Packing | str | None) -> Packing | None:
    return None if value is None else _PACKINGS(value)


def to_shape(value: Iterable[Any]) -> tuple[int, int]:
    sizes = [to_integer(size, "shape") for size in value] if is_sequence(value) else []
    if len(sizes) != 2 or min(sizes) < 1:
        raise bad_argument(f"shape is {quote(value)}, must be two positive counts: MN and K")
    if sizes[0] * sizes[1] > ELEMENT_LIMIT:
        raise bad_argument(f"shape {quote(sizes[0])} x {quote(sizes[1])} exceeds the limit of {ELEMENT_LIMIT} elements")
    return sizes[0], sizes[1]


class Storage(NamedTuple):
    bits: int
    padded: bool

    @classmethod
    def of(cls, element: ElementType, packing: Packing | None) -> "Storage":
        """By default 4-bit elements are dense, as for mxf4, and 6-bit ones padded, as at base K."""
        padded = packing is Packing.PADDED if packing else element.bits == 6
        return cls(element.bits, padded and element.bits in (4, 6))

    @property
    def pitch(self) -> int:
        """Bits that an element takes on average, padding included."""
        return 8 if self.padded else self.bits

    def byte_of(self, index: int) -> int:
        """The byte that holds an element's first bit."""
        return index // 16 * 16 + index % 16 * self.bits // 8 if self.padded else index * self.bits // 8

    def elements_in(self, size: int) -> int:
        return size * 8 // self.pitch


def capacity_findings(end: int, target: Target, what: str, hint: str | None) -> Iterator[Finding]:
    if target in WIDE_ADDRESSES:
        if end > _SHARED_MEMORY_SM_107:
            report = CAPACITY.error if end > 1 << 19 else CAPACITY.warning
            yield report(f"{what} {end}, past the {_SHARED_MEMORY_SM_107} bytes that {target} is thought to have", hint)
    elif end > SHARED_MEMORY:
        yield CAPACITY.error(f"{what} {end}, past the {SHARED_MEMORY} bytes of shared memory on {target}", hint)


def operand_findings(element: ElementType, storage: Storage, major: Major, target: Target) -> Iterator[Finding]:
    """f32 passes for tf32, which is stored as it."""
    if target in WGMMA:
        types: Iterable[ElementType] = [member for group in WGMMA_TYPES for member in group]
    elif target in TCGEN05:
        kinds = (kind for kind in INPUT_TYPES if target in KIND_FEATURES.get(kind, TCGEN05))
        types = dict.fromkeys(member for kind in kinds for member in INPUT_TYPES[kind].values())
    else:
        yield OPERAND.error(f"{target} has neither wgmma nor tcgen05", "Use a target such as sm_90a or sm_100a.")
        return
    if element not in (*types, T.F32):
        yield OPERAND.error(f"no MMA on {target} reads {element} operands", f"Use {one_of(types)}.")
    elif major is Major.MN and target in WGMMA and element.bits != 16:
        yield OPERAND.error(f"wgmma reads {element} K-major only", "Store the operand K-major.")
    elif major is Major.MN and storage.pitch < 8:
        yield OPERAND.error(f"densely packed {element} is read K-major only", "Store the operand K-major.")
