"""The PTX spelling of a SASS instruction, by which the rules for PTX also judge machine code."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.scan.frontends.sass.operands import SassOperands
from gpudesc.scan.ir.nodes import Node


class Spelling(NamedTuple):
    """A PTX instruction with made-up operand names, and in `values` a function that gives the node for each name.

    A name that is not in `values` is unknown. If `operands` is None, the instruction could not be read, and its
    `opcode` tells only the family.
    """

    opcode: str
    operands: Sequence[str] | None = None
    values: Mapping[str, Callable[[], Node]] = {}


def vector(stem: str, length: int) -> str:
    """A vector operand with made-up names, such as {%c0,%c1}."""
    return "{" + ",".join([f"%{stem}{index}" for index in range(length)]) + "}"


def flag(text: str, read: SassOperands) -> str:
    """The operand for a predicate: 0 or 1 if it is constant, which is all that the rules ask."""
    number = read.predicate(text).constant
    return "%flag" if number is None else str(number)


def cta_group(modifiers: Sequence[str]) -> str:
    return ".cta_group::2" if "2CTA" in modifiers else ".cta_group::1"
