"""Evaluates PTX's integer constant expressions, by precedence climbing."""

import operator
import re
from collections.abc import Callable

from gpudesc.bits.known import signed
from gpudesc.syntax.brackets import NESTING_LIMIT

_LITERAL = re.compile(r"(?:0x([0-9a-f]{1,32})|0b([01]{1,64})|(0[0-7]{0,30})|([1-9]\d{0,24}))(u?)", re.I)
_SMALL_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TOKEN = re.compile(r"\(\s*\.[su]64\s*\)|\w++|<<|>>|[<>=!]=|&&|\|\||\S")
_BASES = (16, 2, 8, 10)  # Of the groups of _LITERAL.
_MASK = (1 << 64) - 1
_LARGEST_SIGNED = _MASK >> 1


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b, ">>": lambda a, b: a >> b},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": operator.mod},
]
_BINARY = {sign: (level, function) for level, signs in enumerate(_LEVELS) for sign, function in signs.items()}
# A value is its 64 bits and whether it is unsigned.
_Value = tuple[int, bool]


def evaluate(text: str) -> int | None:
    """The value of a constant expression as a signed or unsigned 64-bit integer, or None if it is none."""
    if text[:1] not in "0123456789-+~!(W":
        return None
    if _SMALL_DECIMAL.fullmatch(text):  # Nearly every constant in a kernel is one.
        return int(text)
    tokens = _TOKEN.findall(text)[::-1]
    try:
        value = _conditional(tokens, 0)
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return None if tokens else _number(*value)


def _number(bits: int, unsigned: bool) -> int:
    return bits if unsigned else signed(bits, 64)


def _conditional(tokens: list[str], depth: int) -> _Value:
    condition = _binary(tokens, 0, depth)
    if tokens[-1:] != ["?"]:
        return condition
    tokens.pop()
    first = _conditional(tokens, depth + 1)
    if tokens.pop() != ":":
        raise ValueError
    second = _conditional(tokens, depth + 1)
    return (first if condition[0] else second)[0], first[1] or second[1]


def _binary(tokens: list[str], lowest: int, depth: int) -> _Value:
    left = _unary(tokens, depth)
    while tokens and tokens[-1] in _BINARY:
        level, function = _BINARY[tokens[-1]]
        if level < lowest:
            break
        sign = tokens.pop()
        right, shift = _binary(tokens, level + 1, depth + 1), sign in ("<<", ">>")
        if shift and right[0] > 63:
            raise ValueError
        unsigned = left[1] or (right[1] and not shift) or sign == "%"
        result = function(_number(left[0], unsigned), _number(right[0], unsigned))
        left = result & _MASK, unsigned and not isinstance(result, bool)
    return left


def _literal(literal: re.Match[str]) -> _Value:
    *spellings, suffix = literal.groups()
    value = next(int(digits, base) for digits, base in zip(spellings, _BASES, strict=True) if digits)
    if value > _MASK:
        raise ValueError
    return value, bool(suffix) or value > _LARGEST_SIGNED


def _unary(tokens: list[str], depth: int) -> _Value:
    token = tokens.pop()
    if depth > NESTING_LIMIT:
        raise ValueError
    if literal := _LITERAL.fullmatch("32" if token == "WARP_SZ" else token):
        return _literal(literal)
    if token == "(":
        inner = _conditional(tokens, depth + 1)
        if tokens.pop() != ")":
            raise ValueError
        return inner
    bits, unsigned = _unary(tokens, depth + 1)
    match token:
        case "+":
            return bits, unsigned
        case "-":
            return -bits & _MASK, unsigned
        case "~":
            return bits ^ _MASK, True
        case "!":
            return not bits, False
        case cast if cast.startswith("("):
            return bits, "u64" in cast
    raise ValueError
