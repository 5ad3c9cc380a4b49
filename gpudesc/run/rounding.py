"""Correctly rounded floating-point arithmetic in each of PTX's rounding modes.

A result of 32 bits or fewer is first computed in float64 and *rounded to odd*: if it is inexact, its last bit is set.
Rounding that a second time gives what rounding the exact result would, in any mode.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gpudesc.run.values import ScalarType, Value, float_limits, select

MODES = ("rn", "rz", "rm", "rp")
TO_INTEGER: dict[str, Callable[[Value], Value]] = {
    "rn": np.rint,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}
_F32_FRACTION_BITS, _TF32_FRACTION_BITS = 23, 10
# Splits a float64 into two halves whose products are exact.
_SPLITTER = 2.0**27 + 1
# Within these magnitudes, no step of the emulated float64 fma overflows or underflows.
_SAFE_LEAST, _SAFE_MOST = 2.0**-400, 2.0**400


class _FloatFormat(NamedTuple):
    """The precision and the range of a floating-point type."""

    fraction_bits: int
    least_exponent: int
    largest: float


@functools.cache
def _format_of(kind: ScalarType) -> _FloatFormat:
    info = float_limits(kind.dtype)
    if kind.name == "tf32":
        return _FloatFormat(_TF32_FRACTION_BITS, int(info.minexp), math.ldexp(2 - 2.0**-_TF32_FRACTION_BITS, 127))
    return _FloatFormat(int(info.nmant), int(info.minexp), float(info.max))


def _last_place(value: Value, kind: ScalarType) -> Value:
    """The distance between a type's numbers around a float64."""
    fraction_bits, least_exponent, _ = _format_of(kind)
    return np.ldexp(1.0, np.maximum(np.frexp(value)[1] - 1, least_exponent) - fraction_bits)


def rounded(value: Value, kind: ScalarType, mode: str, *, saturate: bool = False) -> Value:
    """A float64 in a narrower type. With `saturate`, what is too large becomes the largest finite number."""
    if kind.name == "f32" and mode == "rn" and not saturate:
        return value.astype(np.float32)
    unit, largest = _last_place(value, kind), _format_of(kind).largest
    result = TO_INTEGER[mode](value / unit) * unit
    if saturate:
        result = np.clip(result, -largest, largest)
    elif mode in ("rz", "rm", "rp"):
        # Only an infinity stays one where the mode rounds towards zero.
        bounded = np.clip(result, -np.inf if mode == "rm" else -largest, np.inf if mode == "rp" else largest)
        result = np.where(np.isinf(value), value, bounded)[()]
    return result.astype(kind.dtype)


def stochastically_rounded(value: Value, kind: ScalarType, random: Value) -> Value:
    """A float32 with only the precision of a narrower type, as a float64.

    The low bits of `random` are added to the bits that the type drops, and a carry rounds away from zero.
    """
    wide, dropped = value.astype(np.float64), 1 << _F32_FRACTION_BITS - _format_of(kind).fraction_bits
    unit = _last_place(wide, kind)
    return np.trunc(wide / unit + np.copysign((random & dropped - 1) / dropped, wide)) * unit


def flushed(value: Value) -> Value:
    """With each subnormal number replaced by a zero of its sign, as .ftz does."""
    is_subnormal = abs(value) < float_limits(value.dtype).smallest_normal
    return np.where(is_subnormal, value * value.dtype.type(0), value)[()]


def _sum_and_error(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded sum, and exactly what rounding has taken from it."""
    total = a + b
    of_b = total - a
    return total, (a - (total - of_b)) + (b - of_b)


def odd_sum(a: Value, b: Value, mode: str = "rn") -> Value:
    """The sum of two float64, rounded to odd. The `mode` only decides the sign of an exact zero."""
    if mode == "rm":
        return -odd_sum(-a, -b)
    total, error = _sum_and_error(a, b)
    if not error.any():
        return total
    is_even_and_inexact = (total.view(np.uint64) & 1 == 0) & (abs(error) > 0)
    return select(is_even_and_inexact, np.nextafter(total, np.copysign(np.inf, error)), total)


def fma_of_doubles(a: Value, b: Value, c: Value) -> Value:
    """a x b + c in float64, rounded once to nearest."""

    def halves(x: Value) -> tuple[Value, Value]:
        scaled = x * _SPLITTER
        high = scaled - (scaled - x)
        return high, x - high

    product, (a_high, a_low), (b_high, b_low) = a * b, halves(a), halves(b)
    product_error = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _sum_and_error(product, c)
    correction = odd_sum(error, product_error)
    result = np.where(correction == 0, total, total + correction)[()]
    is_safe = [(x == 0) | ((abs(x) > _SAFE_LEAST) & (abs(x) < _SAFE_MOST)) for x in (a, b, c)]
    is_hard = ~(is_safe[0] & is_safe[1] & is_safe[2])
    if not is_hard.any():
        return result
    result = np.array(result)
    hard = [np.broadcast_to(x, result.shape)[is_hard] for x in (a, b, c)]
    result[is_hard] = exactly(lambda x, y, z: x * y + z, "rn", *hard)
    return result[()]


def exactly(function: Callable[..., Value], mode: str, *doubles: Value) -> Value:
    """A float64 operation in any mode, one thread at a time through fractions. It is slow, and rarely needed."""

    def one(*numbers: np.float64) -> float:
        if not all(map(math.isfinite, numbers)):
            # A product that only overflows must not cancel an infinite addend.
            is_only_addend = len(numbers) == 3 and all(map(math.isfinite, numbers[:2]))
            return float(numbers[2] if is_only_addend else function(*map(np.float64, numbers)))
        try:
            exact = function(*map(Fraction, numbers))
        except ZeroDivisionError:
            exact = 0
        if exact == 0:
            plain = float(function(*map(np.float64, numbers)))
            return plain if plain == 0 or (not math.isfinite(plain) and len(numbers) < 3) else 0.0
        return _rounded_fraction(exact, mode)

    return np.vectorize(one, otypes=[np.float64])(*doubles)[()]


def root_of_double(value: Value, mode: str) -> Value:
    """A float64 square root in a mode that rounds up or down. The nearest root's square says on which side it lies."""

    def one(number: float) -> float:
        root = float(np.sqrt(number))
        excess = Fraction(root) ** 2 - Fraction(number) if math.isfinite(root) else 0
        if mode == "rp":
            return math.nextafter(root, math.inf) if excess < 0 else root
        return math.nextafter(root, 0) if excess > 0 else root

    return np.vectorize(one, otypes=[np.float64])(value)[()]


def _rounded_fraction(exact: Fraction, mode: str) -> float:
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    rounds_down = mode == "rm" or (mode == "rz" and exact > 0)
    if mode == "rn" or nearest == exact or (nearest < exact) == rounds_down:
        return nearest
    return math.nextafter(nearest, -math.inf if rounds_down else math.inf)
