"""An instruction of machine code as the PTX that it came from, which the checks know how to judge."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.scan.frontends.sass.operands import OperandReader
from gpudesc.scan.ir.nodes import Node


class Spelling(NamedTuple):
    """`values` has the nodes behind the made-up names in `operands`. Any other name stands for an unknown value.

    Without `operands` the instruction could not be read, and its `opcode` tells only the family.
    """

    opcode: str
    operands: Sequence[str] | None = None
    values: Mapping[str, Callable[[], Node]] = {}


def vector(stem: str, length: int) -> str:
    return "{" + ",".join([f"%{stem}{index}" for index in range(length)]) + "}"


def flag(text: str, read: OperandReader) -> str:
    """The operand for a predicate, of which the checks ask only whether it is a constant."""
    number = read.predicate(text).constant
    return "%flag" if number is None else str(number)


def cta_group(modifiers: Sequence[str]) -> str:
    return ".cta_group::2" if "2CTA" in modifiers else ".cta_group::1"
