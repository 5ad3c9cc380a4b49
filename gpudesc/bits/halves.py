"""The 32-bit halves of a 64-bit value, which kernels and logs often hold apart."""

from gpudesc.bits.field import ones

HALF_BITS = 32
WHOLE_BITS = 2 * HALF_BITS
LOW_HALF = ones(HALF_BITS)
HIGH_HALF = LOW_HALF << HALF_BITS


def low_half(value: int) -> int:
    return value & LOW_HALF


def high_half(value: int) -> int:
    return (value & HIGH_HALF) >> HALF_BITS
