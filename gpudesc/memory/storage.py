"""Converts the shape and packing of an operand, and checks that a target's MMA reads its type."""

import enum
from collections.abc import Iterable, Iterator
from typing import SupportsIndex

from gpudesc.arguments import Names, is_sequence, to_integer
from gpudesc.descriptors.instruction import INPUT_TYPES
from gpudesc.enums import ElementType, Major
from gpudesc.findings import Finding, bad_argument, rule
from gpudesc.geometry.storage import Storage
from gpudesc.intrinsics import wgmma
from gpudesc.phrases import one_of, quote
from gpudesc.targets import KIND_FEATURES, TCGEN05, WGMMA, Target

READABLE = rule("layout.operand", "9.7.17.5, 9.7.18.10", "The target's MMA reads this type with this major-ness")

ELEMENT_LIMIT = 1 << 20

T = ElementType


class Packing(enum.StrEnum):
    """How 4- and 6-bit elements lie: back to back, or each 16 of them at the start of 16 bytes.

    >>> from gpudesc.memory import Packing, Tile
    >>> [Tile(shape=(128, 256), type="e2m1", major="k", packing=each).bytes for each in Packing]
    [16384, 32768]
    """

    DENSE = "dense"
    PADDED = "padded"


_PACKINGS = Names(Packing, "packing")


def to_packing(value: Packing | str | None) -> Packing | None:
    return None if value is None else _PACKINGS(value)


def to_shape(value: Iterable[SupportsIndex]) -> tuple[int, int]:
    sizes = [to_integer(size, "shape") for size in value] if is_sequence(value) else []
    if len(sizes) != 2 or min(sizes) < 1:
        raise bad_argument(f"shape is {quote(value)}, must be two positive counts: MN and K")
    if sizes[0] * sizes[1] > ELEMENT_LIMIT:
        raise bad_argument(f"shape {quote(sizes[0])} x {quote(sizes[1])} exceeds the limit of {ELEMENT_LIMIT} elements")
    return sizes[0], sizes[1]


def storage_of(element: ElementType, packing: Packing | None) -> Storage:
    """By default 4-bit elements are dense, as for mxf4, and 6-bit ones padded, as at base K."""
    padded = packing is Packing.PADDED if packing else element.bits == 6
    return Storage(element.bits, padded and element.bits in (4, 6))


def operand_findings(element: ElementType, storage: Storage, major: Major, target: Target) -> Iterator[Finding]:
    """Whether the target's MMA reads this type with this major-ness. f32 passes, since tf32 is stored as f32."""
    if target in WGMMA:
        types: Iterable[ElementType] = wgmma.INPUT_TYPES
    elif target in TCGEN05:
        kinds = (kind for kind in INPUT_TYPES if target in KIND_FEATURES.get(kind, TCGEN05))
        types = dict.fromkeys(member for kind in kinds for member in INPUT_TYPES[kind].values())
    else:
        yield READABLE.error(f"{target} has neither wgmma nor tcgen05", "Use a target such as sm_90a or sm_100a.")
        return
    if element not in (*types, T.F32):
        yield READABLE.error(f"no MMA on {target} reads {element} operands", f"Use {one_of(types)}.")
    elif major is Major.MN and target in WGMMA and element.bits != 16:
        yield READABLE.error(f"wgmma reads {element} K-major only", "Store the operand K-major.")
    elif major is Major.MN and storage.pitch < 8:
        yield READABLE.error(f"densely packed {element} is read K-major only", "Store the operand K-major.")
