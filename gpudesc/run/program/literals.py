"""PTX's constants, as the bits of a type."""

import re

import numpy as np

from gpudesc.run.values import UNSIGNED, ScalarType
from gpudesc.syntax.expressions import evaluate

_HEX_FLOAT = re.compile(r"0[fF]([\da-fA-F]{8})|(-?)0[dD]([\da-fA-F]{16})")
_DECIMAL_FLOAT = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?")


def literal_bits(text: str, kind: ScalarType) -> int | None:
    """None if the text is no constant."""
    if text[:1] == "%":
        return None
    if match := _HEX_FLOAT.fullmatch(text):
        single, minus, double = match.groups()
        if single:
            # ptxas does not convert a 0f constant. In a 64-bit type it is the low word.
            return int(single, 16) if kind.bits >= 32 else None
        bits = int(double, 16) ^ len(minus) << 63
        return bits if kind.bits == 64 else _float_bits(np.uint64(bits).view(np.float64), kind)
    if _DECIMAL_FLOAT.fullmatch(text):
        return _float_bits(float(text), kind)
    number = evaluate(text)
    if number is None:
        return None
    if kind.name in ("f32", "f64"):
        return _float_bits(number, kind)
    return int(number != 0) if kind.bits == 1 else number % (1 << kind.bits)


def _float_bits(number: float, kind: ScalarType) -> int | None:
    if kind.bits not in (32, 64) or kind.elements > 1:
        return None
    return int(np.array(number, f"f{kind.bits // 8}").view(UNSIGNED[kind.bits]))
