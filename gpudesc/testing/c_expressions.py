"""A C expression on integers as a Python function, with C's types: 32-bit int and 64-bit long, signed or not."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.arguments import to_integer
from gpudesc.bits.known import signed
from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import one_of, quote
from gpudesc.syntax.expressions import BINARY, OPERATOR, Meaning, divide, literal_value, parse
from gpudesc.syntax.ptx import without_comments
from gpudesc.syntax.text import clean

# Evaluation recurses as deep as a chain of operators is long.
_MOST_TOKENS = 500
_TYPE = r"(?:std::)?(?:u?int(?:32|64)_t|size_t|uint)\b|(?:(?:unsigned|signed|long|int)\b\s*+){1,4}"
_CAST = rf"\(\s*+(?:{_TYPE})\s*+\)|static_cast\s*+<\s*+(?:{_TYPE})\s*+>|(?:{_TYPE})(?=\s*+\()"
_TRUTH_VALUED = ("==", "!=", "<", ">", "<=", ">=")


class _Type(NamedTuple):
    """Types are ordered as C converts them: the greater of two is their common type."""

    bits: int
    is_unsigned: bool

    def wrapped(self, value: int) -> int:
        value %= 1 << self.bits
        return value if self.is_unsigned else signed(value, self.bits)


_INT = _Type(32, is_unsigned=False)


class _Code(NamedTuple):
    """A part of an expression. `run` takes the values of the variables."""

    type: _Type
    run: Callable[[Sequence[int]], int]


def _constant(value: int, types: Sequence[_Type]) -> _Code:
    """It has the first of the types that holds it."""
    for each in types:
        if each.wrapped(value) == value:
            return _Code(each, lambda _: value)
    raise unreadable(f"{quote(value)} fits no type of C")


def _converted(code: _Code, to: _Type) -> _Code:
    return code if code.type == to else _Code(to, lambda values: to.wrapped(code.run(values)))


def _arithmetic(sign: str, kind: _Type) -> Callable[[int, int], int]:
    """An operator of C. It raises `ArithmeticError` where C leaves the result undefined."""
    function = (lambda a, b: a - divide(a, b) * b) if sign == "%" else BINARY[sign][1]
    is_shift, fitting = sign in ("<<", ">>"), range(-(1 << kind.bits - 1), 1 << kind.bits - 1)

    def operate(a: int, b: int) -> int:
        if is_shift and b not in range(kind.bits):
            raise ArithmeticError(f"a shift by {b}")
        result = int(function(a, b))
        if kind.is_unsigned or sign == "<<":
            return kind.wrapped(result)
        if result not in fitting:
            raise ArithmeticError(f"{a} {sign} {b} overflows")
        return result

    return operate


class _C(Meaning[_Code]):
    """Builds the function of an expression."""

    def __init__(self, names: Mapping[str, _Code]) -> None:
        self._names = names

    def leaf(self, token: str) -> _Code | None:
        if token in self._names:
            return self._names[token]
        if re.fullmatch(_CAST, token) or not re.match(r"\w", token):
            return None
        digits = token.rstrip("uUlL")
        if (value := literal_value(digits)) is None:
            hint = f"Its names are {one_of(self._names, 'and')}. Give yours as `names`, and any others as `constants`."
            raise unreadable(f"the expression has {quote(token)}, which is no known name and no integer", hint)
        suffix = token.removeprefix(digits).lower()
        # Without a suffix, only a literal that is not decimal can be unsigned.
        signs = [False, True] if digits.startswith("0") else [False]
        if "u" in suffix:
            signs = [True]
        return _constant(value, [_Type(bits, sign) for bits in ([64] if "l" in suffix else [32, 64]) for sign in signs])

    def unary(self, sign: str, operand: _Code) -> _Code:
        if re.fullmatch(_CAST, sign):
            is_wide, is_unsigned = re.search("64|long|size_t", sign), re.search("unsigned|uint|size_t", sign)
            return _converted(operand, _Type(64 if is_wide else 32, bool(is_unsigned)))
        if sign not in ("+", "-", "!", "~"):
            raise ValueError
        # +x is 0 + x, -x is 0 - x, !x is 0 == x, and ~x is -1 ^ x.
        first = _constant(-1 if sign == "~" else 0, [_INT])
        return self.binary({"!": "==", "~": "^"}.get(sign, sign), first, operand)

    def binary(self, sign: str, left: _Code, right: _Code) -> _Code:
        if sign == "&&":
            return _Code(_INT, lambda values: int(bool(left.run(values) and right.run(values))))
        if sign == "||":
            return _Code(_INT, lambda values: int(bool(left.run(values) or right.run(values))))
        if sign not in ("<<", ">>"):
            common = max(left.type, right.type)
            left, right = _converted(left, common), _converted(right, common)
        operate, a, b = _arithmetic(sign, left.type), left.run, right.run
        return _Code(_INT if sign in _TRUTH_VALUED else left.type, lambda values: operate(a(values), b(values)))

    def conditional(self, condition: _Code, first: _Code, second: _Code) -> _Code:
        common = max(first.type, second.type)
        a, b = _converted(first, common).run, _converted(second, common).run
        return _Code(common, lambda values: a(values) if condition.run(values) else b(values))


def c_function(text: str, variables: Sequence[str], constants: Mapping[str, int]) -> Callable[..., int]:
    """The expression as a function of its `variables`, which are ints. A constant's name may be any text."""
    types = [_INT, _Type(64, is_unsigned=False)]
    names = {name: _Code(_INT, operator.itemgetter(index)) for index, name in enumerate(variables)}
    if "" in constants or len(names.keys() | constants.keys()) < len(variables) + len(constants):
        raise bad_argument("each variable and each constant must have a name of its own")
    names |= {name: _constant(to_integer(value, name), types) for name, value in constants.items()}
    known = "".join(rf"{re.escape(name)}(?![\w.])|" for name in sorted(names, key=len, reverse=True))
    code = re.sub(r"\\\n|^\s*+return\b|;\s*+\Z", " ", without_comments(clean(text)))
    tokens = re.findall(rf"{known}{_CAST}|[\w.]++|\+\+|--|{OPERATOR}", code)
    if len(tokens) > _MOST_TOKENS:
        raise unreadable(f"the expression has more than the limit of {_MOST_TOKENS} tokens")
    whole = parse(tokens, _C(names))
    if whole is None:
        hint = "Give one expression of C's operators and casts. For statements or calls, write a Python function."
        raise unreadable(f"{quote(text)} is no C expression on integers", hint)
    return lambda *values: whole.run(values)
