"""IEEE 754 arithmetic on one number at a time, through fractions. Python's float holds any value of any format."""

import math
from fractions import Fraction
from typing import NamedTuple


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    largest: float

    @property
    def bias(self):
        return 2 ** (self.exponent_bits - 1) - 1

    @property
    def least_normal(self):
        return 2.0 ** (1 - self.bias)


FORMATS = {
    "f64": Format(11, 52, (2 - 2**-52) * 2.0**1023),
    "f32": Format(8, 23, (2 - 2**-23) * 2.0**127),
    "tf32": Format(8, 10, (2 - 2**-10) * 2.0**127),
    "bf16": Format(8, 7, (2 - 2**-7) * 2.0**127),
    "f16": Format(5, 10, 65504.0),
    "e5m2": Format(5, 2, 57344.0),
    "e4m3": Format(4, 3, 448.0),
    "e3m2": Format(3, 2, 28.0),
    "e2m3": Format(2, 3, 7.5),
    "e2m1": Format(2, 1, 6.0),
}


def decoded(bits, name):
    if name == "ue8m0":
        return math.nan if bits == 255 else 2.0 ** (bits - 127)
    form = FORMATS["f32" if name == "tf32" else name]
    rest, fraction = divmod(bits, 1 << form.fraction_bits)
    negative, exponent = divmod(rest, 1 << form.exponent_bits)
    sign, significand = (1, -1)[negative], fraction + (bool(exponent) << form.fraction_bits)
    scale = max(exponent, 1) - form.bias - form.fraction_bits
    if scale > 971 or math.ldexp(significand, scale) > form.largest:
        return math.copysign(math.nan if fraction else math.inf, sign)
    return math.copysign(math.ldexp(significand, scale), sign)


def is_negative(x):
    return math.copysign(1, x) < 0


def to_whole(magnitude, mode, negative):
    low, rest = divmod(magnitude.numerator, magnitude.denominator)
    twice, one = 2 * rest, magnitude.denominator
    goes_up = {"rn": twice > one or (twice == one and low % 2), "rna": twice >= one, "rm": negative, "rp": not negative}
    return low + bool(rest and goes_up.get(mode))


def last_place(magnitude, name):
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    return Fraction(2) ** (max(exponent, 1 - FORMATS[name].bias) - FORMATS[name].fraction_bits)


def rounded(exact, name, mode="rn"):
    """A fraction, an integer or a float in a format. What overflows to nearest is infinite, in any format."""
    if not exact or (isinstance(exact, float) and not math.isfinite(exact)):
        return float(exact)
    magnitude, negative = abs(Fraction(exact)), exact < 0
    unit = last_place(magnitude, name)
    result = to_whole(magnitude / unit, mode, negative) * unit
    if result > FORMATS[name].largest:
        result = FORMATS[name].largest if mode in ("rz", "rp" if negative else "rm") else math.inf
    return -float(result) if negative else float(result)


def fma(a, b, c, name, mode):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if exact := Fraction(a) * Fraction(b) + Fraction(c):
        return rounded(exact, name, mode)
    # Zeros of one sign keep it. Any other exact zero is negative only when rounding down.
    return c if (is_negative(a) != is_negative(b)) == is_negative(c) else (0.0, -0.0)[mode == "rm"]


def product(a, b, name, mode):
    return rounded(Fraction(a) * Fraction(b), name, mode) if all(x and math.isfinite(x) for x in (a, b)) else a * b


def quotient(a, b, name, mode):
    if not b:
        return a * math.copysign(math.inf, b)
    return rounded(Fraction(a) / Fraction(b), name, mode) if all(x and math.isfinite(x) for x in (a, b)) else a / b


def root(a, name, mode):
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    # Far more bits than any format has, and then a half if the root is inexact.
    scaled = int(Fraction(a) * 4**700)
    whole = math.isqrt(scaled)
    return rounded(Fraction(2 * whole + (whole * whole < scaled), 2**701), name, mode)


def flushed(x, name):
    return math.copysign(0, x) if abs(x) < FORMATS[name].least_normal else x
