"""A shared-memory layout as a text gives it, whatever its notation: offsets of elements, and a swizzle over them."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpudesc.enums import ElementType, Major, Swizzle, to_element_type
from gpudesc.findings import Finding, rule, unreadable
from gpudesc.memory.storage import ELEMENT_LIMIT, Packing
from gpudesc.swizzles import ATOMS, LINE, LONGEST_PERIOD
from gpudesc.targets import Target

ASSUMED = rule("tile.assumed", "gpudesc", "What the text of a layout leaves open is assumed, and said")

# Shared memory ends below this.
_LEAST_GENERIC_POINTER = 1 << 20

# One dimension of a layout, as pairs of a size and a stride in elements. The first pair counts fastest.
Mode = tuple[tuple[int, int], ...]


def size_of(mode: Mode) -> int:
    return math.prod(size for size, _ in mode)


def offsets_of(mode: Mode) -> list[int]:
    """The offset of each index."""
    offsets = [0]
    for size, stride in mode:
        offsets = [offset + index * stride for index in range(size) for offset in offsets]
    return offsets


def check_sizes(sizes: Sequence[int]) -> None:
    if not 0 < math.prod(sizes) <= ELEMENT_LIMIT:
        raise unreadable(f"a layout must have 1 to {ELEMENT_LIMIT} elements", "Is this one of shared memory?")


def width_and_type(name: str) -> tuple[int, ElementType | None]:
    """The bits of a type that MLIR or Triton names, and the type, unless it is an integer that may hold anything."""
    if integer := re.fullmatch(r"i([1-9]\d?)|u?(?:int|i)(16|32|64)", name):
        return int(integer[1] or integer[2]), None
    element = to_element_type(name)
    return element.bits, element


class Grouping(NamedTuple):
    """One way to take a layout as an operand: the offset of each mn, of each k and of each stage."""

    mn: Sequence[int]
    k: Sequence[int]
    stages: Sequence[int] = (0,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.mn), len(self.k)


class Xor(NamedTuple):
    """CuTe's `Swizzle<bits, base, shift>`: it XORs `bits` bits into those from `base` up, from `shift` bits higher."""

    bits: int = 0
    base: int = 4
    shift: int = 3

    @classmethod
    def of(cls, swizzle: Swizzle) -> "Xor":
        """The swizzle as a function of byte addresses."""
        atom = ATOMS[swizzle]
        return cls(atom.mask.bit_length(), atom.shift, LINE.bit_length() - 1 - atom.shift)

    def __str__(self) -> str:
        return f"Sw<{self.bits},{self.base},{self.shift}>"

    def __call__(self, offset: int) -> int:
        mask = (1 << self.bits) - 1 << self.base
        return offset ^ (offset >> self.shift & mask if self.shift >= 0 else (offset & mask) << -self.shift)


class Given(NamedTuple):
    """What the user says beside the text. It fills what the text leaves open, and must agree with the rest."""

    shape: tuple[int, int] | None
    type: ElementType | None
    major: Major | None
    swizzle: Swizzle | None
    address: int | None
    target: Target
    packing: Packing | None


class Printed(NamedTuple):
    """An element lies at byte `on_bytes(pointer + on_elements(offset + mn + k + stage) * bits / 8)`.

    `groupings` has the likeliest first. A swizzle or a width that the text does not show is None. Without a pointer in
    the text, the swizzle `on_elements` may be meant for bytes.
    """

    groupings: list[Grouping]
    bits: int | None
    type: ElementType | None = None
    on_bytes: Xor | None = None
    on_elements: Xor | None = None
    offset: int = 0
    pointer: int = 0
    notes: tuple[Finding, ...] = ()

    @property
    def is_generic(self) -> bool:
        """Whether the pointer is a generic address, which does not tell the place in shared memory."""
        return self.pointer >= _LEAST_GENERIC_POINTER

    @property
    def address(self) -> int:
        """The pointer, or of a generic one the part on which a swizzle depends."""
        return self.pointer % LONGEST_PERIOD if self.is_generic else self.pointer

    @property
    def identity(self) -> Hashable:
        """What two texts have in common if they show the same first stage."""
        mn, k, _ = self.groupings[0]
        return tuple(mn), tuple(k), self.bits, self.type, self.on_bytes, self.on_elements, self.offset, self.address
