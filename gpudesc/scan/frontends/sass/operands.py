"""Turns the operands of one SASS instruction into nodes."""

import functools
import re
from collections.abc import Callable

from gpudesc.scan.frontends.sass.numbering import ValueNumbering
from gpudesc.scan.frontends.sass.pairs import PAIR, Addend, RegisterPairs
from gpudesc.scan.frontends.sass.writes import WORD_BYTES, registers_from
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.leaves import Missing, Parameter, Unfollowed
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_REGISTER = re.compile(r"U?R\d{1,3}")
_PREDICATE_REGISTER = re.compile(r"U?P[0-6]")
_IMMEDIATE = re.compile(r"-?0x[0-9a-f]{1,16}")
# A bank, an optional register, and an offset.
_CONSTANT_BANK = re.compile(r"c\[(0x[0-9a-f]{1,2})\] ?\[(?:(U?R\d{1,3})\+)?(0x[0-9a-f]{1,8}|U?RZ)\]")
_BRACKETS = re.compile(r"\[([^\[\]]*+)\][.\w]*+$")
_ZERO_REGISTERS = ("RZ", "URZ", "SRZ")


@functools.lru_cache(maxsize=4096)
def immediate(text: str) -> int | None:
    return int(text, 16) if _IMMEDIATE.fullmatch(text) else None


def inside_brackets(text: str) -> str:
    """The UR4 of `gdesc[UR4].tnspB`, or the address in `desc[UR8][R2.64+0x10]`."""
    match = _BRACKETS.search(text)
    return match[1] if match else ""


class SassOperands:
    """Reads operand texts for one instruction. `register(name)` gives the node that a register holds there."""

    def __init__(
        self, values: ValueNumbering, pairs: RegisterPairs, register: Callable[[str], Node], *, hides_relocations: bool
    ) -> None:
        self.values, self.pairs, self.register = values, pairs, register
        self._hides_relocations = hides_relocations

    def unreadable(self, width: int) -> Node:
        return self.values.graph.node(Missing.UNREADABLE_OPERAND, width)

    def word(self, text: str, step: int = 0) -> Node:
        """A 32-bit operand. With a `step`, a later word of the vector that begins with this operand."""
        values = self.values
        if _REGISTER.fullmatch(text):
            return self.register(registers_from(text, step + 1)[step] if step else text)
        if text in _ZERO_REGISTERS:
            return values.zero
        if "`" in text or (text == "0x0" and self._hides_relocations):
            return values.graph.node(Missing.UNLINKED, WORD)
        if (number := immediate(text)) is not None:
            return values.word(number >> WORD * step)
        constant = _CONSTANT_BANK.fullmatch(text)
        if constant and (index := self.word(constant[2]).constant if constant[2] else 0) is not None:
            offset = index + (immediate(constant[3]) or 0) + WORD_BYTES * step
            name = f"c[{constant[1]}][{offset:#x}]"
            return values.node(Parameter(None, name) if constant[1] == "0x0" else Unfollowed(name), WORD)
        if text.startswith("~") and text[1:2] not in "~-":
            return values.invert(self.word(text[1:], step))
        if text.startswith("-") and text[1:2] not in "~-" and not step:
            return values.negative(self.word(text[1:]))
        return self.unreadable(WORD)

    def pair(self, text: str) -> Node:
        """A 64-bit operand, which is named by its low register."""
        text = text.removesuffix(".64")
        if _is_negated(text):
            return self.values.negative(self.pair(text[1:]))
        return self.pairs.whole(self.word(text), self.word(text, 1))

    def addend(self, text: str, width: int = WORD) -> Addend:
        read = self.pair if width == PAIR else self.word
        return Addend(read(text[1:]), is_negated=True) if _is_negated(text) else Addend(read(text))

    def predicate(self, text: str) -> Node:
        name = text.removeprefix("!")
        if name in ("PT", "UPT"):
            node = self.values.true
        else:
            node = self.register(name) if _PREDICATE_REGISTER.fullmatch(name) else self.unreadable(1)
        return node if name == text else self.values.invert(node)

    def address(self, text: str) -> Node:
        """The low word of an address such as `[R2+UR4+0x10]` or `tmem[UR4]`."""
        total = self.values.zero
        for part in inside_brackets(text).split("+"):
            total = self.values.apply(Op.ADD, total, self.word(part.strip().removesuffix(".64")))
        return total


def _is_negated(text: str) -> bool:
    return text.startswith(("-R", "-UR", "-c["))
