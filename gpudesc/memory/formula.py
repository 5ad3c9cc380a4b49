"""Index arithmetic as code. A `Formula` goes through the same functions as an integer does, and records their steps."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import attrs

from gpudesc.arguments import dtype_name, is_sequence, to_integer
from gpudesc.findings import bad_argument
from gpudesc.geometry import terms
from gpudesc.geometry.fragments import Index
from gpudesc.geometry.terms import Term
from gpudesc.intrinsics.dialects.names import llvm_text, ptx_text
from gpudesc.phrases import quote

_NAME = re.compile(r"%?[A-Za-z_$][\w$.]{0,200}|%[0-9]{1,9}", re.A)
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.A)
# Each operation as PTX and LLVM IR call it.
_OPCODES = {
    "+": ("add.u32", "add"),
    "*": ("mul.lo.u32", "mul"),
    "//": ("div.u32", "udiv"),
    "%": ("rem.u32", "urem"),
    ">>": ("shr.u32", "lshr"),
    "&": ("and.b32", "and"),
    "^": ("xor.b32", "xor"),
}

_Operand: TypeAlias = "Formula | SupportsIndex"


@attrs.frozen(init=False, repr=False)
class Formula:
    """Integer arithmetic on named variables, which prints itself as C, Python, PTX or LLVM IR.

    `Tile.address_of` and `Fragment.element` give one when they are given a name. `Formula(name)` is a variable.
    Formulas combine by +, * and ^, and with a number by -, // and % too. Every value must be 0 to 2^31 - 1.

    >>> from gpudesc.memory import Formula, Tile
    >>> tile = Tile(shape=(128, 64), type="bf16", major="k")
    >>> print((Formula("stage") * tile.bytes + tile.address_of("row", "k")).to_c())
    stage * 16384 + row * 128 + ((k * 2) ^ ((row & 7) * 16))
    """

    _term: Term

    def __init__(self, name: str) -> None:
        self.__attrs_init__(terms.variable(_to_name(name)))

    def __add__(self, other: _Operand) -> "Formula":
        return _formula(terms.total([self._term, _term_of(other)]))

    def __sub__(self, other: SupportsIndex) -> "Formula":
        if (amount := to_integer(other, "what is subtracted from a formula")) > self._term.offset:
            raise bad_argument(f"{self} less {quote(amount)} could be negative", "Subtract in your own code.")
        return _formula(terms.total([self._term], plus=-amount))

    def __mul__(self, other: _Operand) -> "Formula":
        return _formula(terms.product(self._term, _term_of(other)))

    def __xor__(self, other: _Operand) -> "Formula":
        return _formula(terms.xor(self._term, _term_of(other)))

    __radd__, __rmul__, __rxor__ = __add__, __mul__, __xor__

    def __floordiv__(self, divisor: SupportsIndex) -> "Formula":
        return _formula(terms.quotient(self._term, _to_divisor(divisor)))

    def __mod__(self, divisor: SupportsIndex) -> "Formula":
        return _formula(terms.remainder(self._term, _to_divisor(divisor)))

    def __lshift__(self, bits: int) -> "Formula":
        return self * (1 << bits)

    def __rshift__(self, bits: int) -> "Formula":
        return self // (1 << bits)

    def __and__(self, mask: int) -> "Formula":
        if mask & (mask + 1):
            raise bad_argument(f"a formula's mask must be one less than a power of two, not {quote(mask)}")
        return self % (mask + 1)

    def __str__(self) -> str:
        return _expression(self._term)

    def __repr__(self) -> str:
        return f"<Formula {self}>"

    def to_python(self) -> str:
        """An expression, for integers or for the arrays of NumPy, PyTorch or Triton. A name loses its %."""
        for name in _names(self._term):
            if not _PLAIN_NAME.fullmatch(name.removeprefix("%")):
                raise bad_argument(f"{quote(name)} is no name in C or Python")
        return re.sub(r"%(?! )", "", str(self))

    def to_c(self) -> str:
        """An expression, for any integer type. A name loses its %."""
        return self.to_python().replace("//", "/")

    def to_ptx(self, result: str) -> str:
        """One line, with a scope of its own, that sets the 32-bit register `result`."""
        # Only mov can read a special register such as %tid.x.
        registers = {name: f"name${index}" for index, name in enumerate(_names(self._term))}
        steps = _steps(self._term, registers.__getitem__, "step${}".format)
        declared = [*registers.values(), *(step.result for step in steps[:-1])]
        steps[-1] = steps[-1]._replace(result=ptx_text(_to_name(result), "result"))
        lines = [f".reg .b32 {', '.join(declared)};"] if declared else []
        lines += [f"mov.u32 {register}, {ptx_text(name, 'name')};" for name, register in registers.items()]
        lines += [f"{_OPCODES[sign][0]} {name}, {a}, {b};" for name, sign, a, b in steps]
        return f"{{ {' '.join(lines)} }}"

    def to_llvm(self, result: str) -> str:
        """Lines of LLVM IR on values of type i32. Intermediate values are named after `result`."""

        def spelled(name: str) -> str:
            return llvm_text("i32", name, "name")

        steps = _steps(self._term, spelled, lambda index: spelled(f"{result}.step{index}"))
        steps[-1] = steps[-1]._replace(result=spelled(_to_name(result)))
        return "\n".join(f"{name} = {_OPCODES[sign][1]} i32 {a}, {b}" for name, sign, a, b in steps)


def _to_name(name: object) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        hint = 'Give one such as "row" or "%r1", and build an expression from names: Formula("row") + 8.'
        raise bad_argument(f"{quote(name)} is no name of a variable", hint)
    return name


def _to_divisor(value: SupportsIndex) -> int:
    if (divisor := to_integer(value, "a formula's divisor")) < 1:
        raise bad_argument(f"a formula's divisor is {quote(divisor)}, must be positive")
    return divisor


def _formula(term: Term) -> Formula:
    made = object.__new__(Formula)
    made.__attrs_init__(term)
    return made


def _term_of(value: _Operand) -> Term:
    if isinstance(value, Formula):
        return value._term  # noqa: SLF001
    return terms.number(to_integer(value, "what is combined with a formula"))


def _names(term: Term) -> list[str]:
    if term.sign == "name":
        return list(term.operands)
    return list(dict.fromkeys(name for operand in term.operands for name in _names(operand)))


def _lowered(term: Term) -> Term:
    """Division by a power of two as a shift or a mask, which costs as little for signed types as for unsigned."""
    if (divisor := term.constant_of("//")) and divisor.bit_count() == 1:
        return term._replace(sign=">>", operands=(term.operands[0], terms.number(divisor.bit_length() - 1)))
    if (divisor := term.constant_of("%")) and divisor.bit_count() == 1:
        return term._replace(sign="&", operands=(term.operands[0], terms.number(divisor - 1)))
    return term


def _expression(term: Term, within: str = "") -> str:
    """Python's spelling. Only a product within a sum relies on precedence."""
    if term.sign == "number":
        return str(term.most)
    if term.sign == "name":
        return str(term.operands[0])
    sign, operands, _, _ = _lowered(term)
    text = f" {sign} ".join(_expression(operand, sign) for operand in operands)
    return text if not within or (within, sign) == ("+", "*") else f"({text})"


class _FormulaStep(NamedTuple):
    """One instruction."""

    result: str
    sign: str
    a: str
    b: str


def _steps(whole: Term, variable: Callable[[str], str], temporary: Callable[[int], str]) -> list[_FormulaStep]:
    """The instructions that compute a term, of which there is at least one. The functions spell their operands."""
    steps: list[_FormulaStep] = []

    def step(sign: str, a: str, b: str) -> str:
        steps.append(_FormulaStep(temporary(len(steps)), sign, a, b))
        return steps[-1].result

    @functools.cache
    def value_of(term: Term) -> str:
        if term.sign == "number":
            return str(term.most)
        if term.sign == "name":
            return variable(term.operands[0])
        sign, operands, _, _ = _lowered(term)
        return functools.reduce(functools.partial(step, sign), map(value_of, operands))

    value = value_of(whole)
    if not steps:
        step("+", value, "0")
    return steps


def to_index(value: Any, name: str, limit: int) -> Index:
    """A coordinate below `limit`, ready for arithmetic: an integer, an array of int64, or a `Formula` for a name."""
    if isinstance(value, str):
        return _formula(terms.variable(_to_name(value), limit))
    if isinstance(value, Formula):
        least = most = _term_of(value).offset
    elif is_sequence(value):
        if not re.fullmatch(r"u?int\d+", dtype_name(getattr(value, "dtype", ""))):
            raise bad_argument(f"{name} must be an integer, a name or an array of integers, not {quote(value)}")
        # A narrow type would overflow. PyTorch has its own word for the conversion.
        value = value.astype("int64") if "astype" in dir(value) else value.long()
        least, most = (0, 0) if 0 in value.shape else (int(value.min()), int(value.max()))
    else:
        least = most = value = to_integer(value, name)
    if least < 0 or most >= limit:
        raise bad_argument(f"{name} is {quote(least if least < 0 else most)}, must be 0 to {limit - 1}")
    return value
