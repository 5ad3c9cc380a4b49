"""The node for each register that one instruction writes."""

import functools
import re
from collections.abc import Sequence

from gpudesc.ptx.declarations import Space
from gpudesc.scan.frontends.sass.operands import Operands
from gpudesc.scan.frontends.sass.operations import lift_operation
from gpudesc.scan.frontends.sass.writes import registers_from, result_count, stack_slots, vector_length
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, WORD
from gpudesc.scan.ir.leaves import Load
from gpudesc.scan.ir.nodes import Node

_SPACES = {"LDS": Space.SHARED, "LD": Space.GENERIC, "LDG": Space.GLOBAL, "LDL": Space.LOCAL}
_NARROW = re.compile(r"\.[US](?:8|16)\b")
_WORD_BYTES = 4


def results_of(opcode: str, operands: Sequence[str], read: Operands, *, is_spill: bool) -> dict[str, Node]:
    """It leaves out the registers whose values are not followed."""
    family, length = opcode.partition(".")[0], vector_length(opcode)
    if family == "STL" and len(operands) == 2 and not _NARROW.search(opcode):
        slots = stack_slots(operands[0], length)
        return {slot: read.word(operands[1], step) for step, slot in enumerate(slots)}
    count = result_count(opcode, operands)
    flags = [name for name in operands[:count] if "P" in name]
    vectors = [name for name in operands[:count] if "P" not in name]
    words: Sequence[Node] = ()
    predicates: Sequence[Node] = ()
    if family not in _SPACES:
        words, predicates = lift_operation(opcode, operands[count:], read)
    elif len(operands) == 2 and not _NARROW.search(opcode):
        slots = stack_slots(operands[1], length) if is_spill else []
        words = [read.register(slot) for slot in slots] or _loaded(_SPACES[family], operands[1], length, read)
    names = registers_from(vectors[0], length) if vectors else ()
    return dict(zip(names, words, strict=False)) | dict(zip(flags, predicates, strict=False))


def _loaded(space: Space, address: str, length: int, read: Operands) -> list[Node]:
    graph = read.values.graph
    lift = functools.partial(_address, read, address)
    return [graph.node(Load(space), WORD, graph.later(ADDRESS_WIDTH, lift, step)) for step in range(length)]


def _address(read: Operands, text: str, step: int) -> Node:
    return read.values.add(read.address(text), read.values.word(_WORD_BYTES * step))
