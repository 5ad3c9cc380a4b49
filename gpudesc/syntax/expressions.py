"""Parses integer expressions with C's operators, by precedence climbing, and evaluates those of PTX."""

import operator
import re
from collections.abc import Callable
from typing import Protocol, TypeVar

from gpudesc.bits.known import signed
from gpudesc.findings import InputError
from gpudesc.syntax.brackets import NESTING_LIMIT

V = TypeVar("V")

OPERATOR = r"<<|>>|[<>=!]=|&&|\|\||\S"
_LITERAL = re.compile(r"0x([0-9a-f]{1,32})|0b([01]{1,64})|(0[0-7]{0,30})|([1-9]\d{0,24})", re.I)
_SMALL_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TOKEN = re.compile(rf"\(\s*\.[su]64\s*\)|\w++|{OPERATOR}")
_BASES = (16, 2, 8, 10)  # Of the groups of _LITERAL.
_MASK = (1 << 64) - 1
_LARGEST_SIGNED = _MASK >> 1


def divide(a: int, b: int) -> int:
    """C's division, which rounds towards zero."""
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
    {"*": operator.mul, "/": divide, "%": operator.mod},
]
BINARY = {sign: (level, function) for level, signs in enumerate(_LEVELS) for sign, function in signs.items()}
# In PTX, a value is its 64 bits and whether it is unsigned.
_Value = tuple[int, bool]


class Meaning(Protocol[V]):
    """What the parts of an expression stand for in one language. Each method may raise `ValueError`."""

    def leaf(self, token: str) -> V | None:
        """A number or a name. Any other token gives None."""

    def unary(self, sign: str, operand: V) -> V: ...

    def binary(self, sign: str, left: V, right: V) -> V: ...

    def conditional(self, condition: V, first: V, second: V) -> V: ...


def parse(tokens: list[str], meaning: Meaning[V]) -> V | None:
    """What an expression stands for, or None if the tokens are no expression."""
    rest = tokens[::-1]
    try:
        value = _conditional(rest, meaning, 0)
    except InputError:
        raise
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return None if rest else value


def _conditional(tokens: list[str], meaning: Meaning[V], depth: int) -> V:
    condition = _binary(tokens, meaning, 0, depth)
    if tokens[-1:] != ["?"]:
        return condition
    tokens.pop()
    first = _conditional(tokens, meaning, depth + 1)
    if tokens.pop() != ":":
        raise ValueError
    return meaning.conditional(condition, first, _conditional(tokens, meaning, depth + 1))


def _binary(tokens: list[str], meaning: Meaning[V], lowest: int, depth: int) -> V:
    left = _unary(tokens, meaning, depth)
    while tokens and tokens[-1] in BINARY and (level := BINARY[tokens[-1]][0]) >= lowest:
        sign = tokens.pop()
        left = meaning.binary(sign, left, _binary(tokens, meaning, level + 1, depth + 1))
    return left


def _unary(tokens: list[str], meaning: Meaning[V], depth: int) -> V:
    token = tokens.pop()
    if depth > NESTING_LIMIT:
        raise ValueError
    if (leaf := meaning.leaf(token)) is not None:
        return leaf
    if token != "(":
        return meaning.unary(token, _unary(tokens, meaning, depth + 1))
    inner = _conditional(tokens, meaning, depth + 1)
    if tokens.pop() != ")":
        raise ValueError
    return inner


def literal_value(digits: str) -> int | None:
    """The value of an integer literal without its suffix."""
    literal = _LITERAL.fullmatch(digits)
    return int(literal[literal.lastindex], _BASES[literal.lastindex - 1]) if literal and literal.lastindex else None


def _number(bits: int, unsigned: bool) -> int:
    return bits if unsigned else signed(bits, 64)


class _PtxMeaning(Meaning[_Value]):
    """Evaluates as ptxas does."""

    def leaf(self, token: str) -> _Value | None:
        has_suffix = token[-1] in "uU"
        value = 32 if token == "WARP_SZ" else literal_value(token[:-1] if has_suffix else token)
        if value is None or value > _MASK:
            return None
        return value, has_suffix or value > _LARGEST_SIGNED

    def unary(self, sign: str, operand: _Value) -> _Value:
        bits, unsigned = operand
        match sign:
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

    def binary(self, sign: str, left: _Value, right: _Value) -> _Value:
        shift = sign in ("<<", ">>")
        if shift and right[0] > 63:
            raise ValueError
        unsigned = left[1] or (right[1] and not shift) or sign == "%"
        result = BINARY[sign][1](_number(left[0], unsigned), _number(right[0], unsigned))
        return result & _MASK, unsigned and not isinstance(result, bool)

    def conditional(self, condition: _Value, first: _Value, second: _Value) -> _Value:
        return (first if condition[0] else second)[0], first[1] or second[1]


def evaluate(text: str) -> int | None:
    """The value of a constant expression of PTX as a signed or unsigned 64-bit integer, or None if it is none."""
    if text[:1] not in "0123456789-+~!(W":
        return None
    if _SMALL_DECIMAL.fullmatch(text):  # Nearly every constant in a kernel is one.
        return int(text)
    value = parse(_TOKEN.findall(text), _PtxMeaning())
    return None if value is None else _number(*value)
