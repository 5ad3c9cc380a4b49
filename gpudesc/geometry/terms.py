"""Arithmetic on unknown unsigned integers. Each operation simplifies as it goes, from what it knows of its operands."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from gpudesc.findings import bad_argument
from gpudesc.phrases import quote

WORD = 1 << 32


class Term(NamedTuple):
    """A number, a name or an operation. Its value is at most `most`, and is a multiple of `unit`.

    `sign` is "number", "name", or one of Python's operators. The right operand of // and % is a number.
    """

    sign: str
    operands: tuple[Any, ...]
    most: int
    unit: int

    @property
    def parts(self) -> tuple["Term", ...]:
        """The terms of which this is the sum."""
        return self.operands if self.sign == "+" else (self,)

    @property
    def offset(self) -> int:
        """The number among its parts."""
        return sum(part.most for part in self.parts if part.sign == "number")

    def constant_of(self, sign: str) -> int | None:
        """The right operand, if this is that operation with a number."""
        return self.operands[1].most if self.sign == sign and self.operands[1].sign == "number" else None


def number(value: int) -> Term:
    if value not in range(WORD):
        raise bad_argument(f"a formula holds unsigned numbers of 32 bits, not {quote(value)}")
    return Term("number", (), value, value)


def variable(name: str, limit: int = WORD) -> Term:
    return Term("name", (name,), limit - 1, 1)


def total(terms: Iterable[Term], plus: int = 0) -> Term:
    terms = list(terms)
    parts = [part for term in terms for part in term.parts if part.sign != "number"]
    offset = plus + sum(term.offset for term in terms)
    if offset or not parts:
        parts.append(number(offset))
    if len(parts) == 1:
        return parts[0]
    return Term("+", tuple(parts), sum(part.most for part in parts), math.gcd(*(part.unit for part in parts)))


def product(a: Term, b: Term) -> Term:
    if a.sign == "number":
        a, b = b, a
    if b.sign == "number":
        if a.sign == "number" or b.most == 0:
            return number(a.most * b.most)
        if b.most == 1:
            return a
        if a.sign == "+":
            return total(product(part, b) for part in a.parts)
        if factor := a.constant_of("*"):
            return product(a.operands[0], number(factor * b.most))
    return Term("*", (a, b), a.most * b.most, a.unit * b.unit)


def _split(a: Term, unit: int) -> tuple[list[Term], Term]:
    """The parts of a sum that are multiples of `unit`, and the sum of the others."""
    return [part for part in a.parts if part.unit % unit == 0], total(part for part in a.parts if part.unit % unit)


def quotient(a: Term, divisor: int) -> Term:
    if a.sign == "number" or a.most < divisor:
        return number(a.most // divisor)
    if divisor == 1:
        return a
    if (factor := a.constant_of("*")) and (common := math.gcd(factor, divisor)) > 1:
        return quotient(product(a.operands[0], number(factor // common)), divisor // common)
    if earlier := a.constant_of("//"):
        return quotient(a.operands[0], earlier * divisor)
    if a.sign == "+":
        multiples, rest = _split(a, divisor)
        if multiples:
            return total(quotient(part, divisor) for part in (*multiples, rest))
        for unit in {math.gcd(part.unit, divisor) for part in a.parts}:
            multiples, rest = _split(a, unit)
            # Parts that stay below the unit of all others never carry into the quotient.
            if 0 < rest.most < unit:
                return quotient(total(multiples), divisor)
    return Term("//", (a, number(divisor)), a.most // divisor, 1)


def remainder(a: Term, divisor: int) -> Term:
    _, a = _split(a, divisor)
    a = total([a], plus=a.offset % divisor - a.offset)
    if a.most < divisor:
        return a
    if (factor := a.constant_of("*")) and divisor % factor == 0:
        return product(remainder(a.operands[0], divisor // factor), number(factor))
    if (earlier := a.constant_of("%")) and earlier % divisor == 0:
        return remainder(a.operands[0], divisor)
    unit = math.gcd(a.unit, divisor)
    return Term("%", (a, number(divisor)), divisor - unit, unit)


def xor(a: Term, b: Term) -> Term:
    """Parts of `a` that lie above all bits of `b` stay outside."""
    above, a = _split(a, 1 << b.most.bit_length())
    if not (a.most and b.most):
        return total([*above, a, b])
    if a.sign == b.sign == "number":
        return total(above, plus=a.most ^ b.most)
    most = (1 << max(a.most, b.most).bit_length()) - 1
    return total([*above, Term("^", (a, b), most, math.gcd(a.unit, b.unit, WORD))])
