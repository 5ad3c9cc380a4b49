"""PTX's constants, as the bits of a type."""

import re

import numpy as np

from gpudesc.run.values import UNSIGNED, ScalarType, Value
from gpudesc.syntax.expressions import evaluate

_HEX_FLOAT = re.compile(r"(-?)0(?:[fF]([\da-fA-F]{8})|[dD]([\da-fA-F]{16}))")
_DECIMAL_FLOAT = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?")


def literal_bits(text: str, kind: ScalarType) -> int | None:
    """None if the text is no constant."""
    if text[:1] == "%":
        return None
    if text == "WARP_SZ":
        return 32
    if match := _HEX_FLOAT.fullmatch(text):
        width = 32 if match[2] else 64
        bits = int(match[2] or match[3], 16) ^ len(match[1]) << width - 1
        if width == kind.bits:
            return bits
        return _float_bits(float(UNSIGNED[width](bits).view(f"f{width // 8}")), kind)
    if _DECIMAL_FLOAT.fullmatch(text):
        return _float_bits(float(text), kind)
    number = evaluate(text)
    if number is None:
        return None
    if kind.name in ("f32", "f64"):
        return _float_bits(number, kind)
    return int(number != 0) if kind.bits == 1 else number % (1 << kind.bits)


def _float_bits(number: float, kind: ScalarType) -> int | None:
    dtype: Value = kind.dtype if kind.is_float else {32: np.float32, 64: np.float64}.get(kind.bits)
    return int(dtype(number).view(UNSIGNED[kind.bits])) if dtype and kind.elements == 1 else None
