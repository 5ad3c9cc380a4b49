"""How elements fill bytes, and how much shared memory there is to hold them."""

from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.findings import Finding, rule
from gpudesc.targets import WIDE_ADDRESSES, Target

CAPACITY = rule("layout.capacity", "5.1.7", "An operand ends inside the target's shared memory")

# Descriptors, swizzles and padding all work in chunks of this many bytes.
CHUNK = 16
# The bytes along K that one dense MMA reads.
SLICE_BYTES = 32

_USUAL_SHARED_MEMORY = 228 * 1024
_SHARED_MEMORY = {
    # The ISA gives sm_107 only a static limit; this figure is the one that third-party kernels use.
    "sm_107": 334848,
    "sm_120": 100 * 1024,
    "sm_121": 100 * 1024,
}
_REACH_OF_WIDE_ADDRESSES = 512 * 1024


class Storage(NamedTuple):
    """How elements of `bits` bits are packed. If `padded`, each 16 of them lie at the start of 16 bytes."""

    bits: int
    padded: bool

    @property
    def pitch(self) -> int:
        """Bits that an element takes on average, padding included."""
        return 8 if self.padded else self.bits

    def byte_of(self, index: int) -> int:
        """The byte that holds an element's first bit."""
        if self.padded:
            return index // CHUNK * CHUNK + index % CHUNK * self.bits // 8
        return index * self.bits // 8

    def bytes_of(self, index: int) -> range:
        """The bytes that hold a bit of an element."""
        first_bit = (index % CHUNK if self.padded else index) * self.bits % 8
        first = self.byte_of(index)
        return range(first, first + (first_bit + self.bits + 7) // 8)

    def elements_in(self, size: int) -> int:
        return size * 8 // self.pitch


def shared_memory(target: Target | None) -> int:
    """The bytes of shared memory that one CTA can have."""
    return _SHARED_MEMORY.get((target or "").rstrip("af"), _USUAL_SHARED_MEMORY)


def capacity_findings(end: int, target: Target, what: str, hint: str | None) -> Iterator[Finding]:
    size = shared_memory(target)
    if end <= size:
        return
    if target in WIDE_ADDRESSES:
        report = CAPACITY.error if end > _REACH_OF_WIDE_ADDRESSES else CAPACITY.warning
        yield report(f"{what} {end}, past the {size} bytes that {target} is thought to have", hint)
    else:
        yield CAPACITY.error(f"{what} {end}, past the {size} bytes of shared memory on {target}", hint)
