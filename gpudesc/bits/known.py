"""Integers of which only some bits are known."""

from typing import NamedTuple


def signed(value: int, width: int) -> int:
    """The low `width` bits of a value, read as two's complement."""
    half = 1 << width - 1
    return (value + half) % (2 * half) - half


class KnownBits(NamedTuple):
    """A partly known integer. `mask` marks the known bits; `value` holds them and is 0 elsewhere."""

    value: int
    mask: int

    @classmethod
    def exactly(cls, value: int, width: int) -> "KnownBits":
        everything = (1 << width) - 1
        return cls(value & everything, everything)

    def covers(self, mask: int) -> bool:
        """Whether all the bits of `mask` are known."""
        return self.mask & mask == mask

    def replace(self, mask: int, pattern: int) -> "KnownBits":
        """The same, except that the bits of `mask` are known to be those of `pattern`."""
        return KnownBits(self.value & ~mask | pattern, self.mask | mask)
