"""What `ld` reads: a parameter, the result of a call, or memory."""

import re
from collections.abc import Mapping

from gpudesc.ptx.body import Body
from gpudesc.ptx.declarations import element_width, space_of
from gpudesc.scan.frontends.ptx.operations import Read
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, Graph
from gpudesc.scan.ir.leaves import CallResult, Load, Parameter
from gpudesc.scan.ir.nodes import Node
from gpudesc.syntax.expressions import evaluate

LOADS = ("ld.", "ldu.")

_ADDRESS = re.compile(r"\[([^\]]*+)")
_NAME_AND_OFFSET = re.compile(r"([\w$%]*+)\s*+(.*)", re.S)


def lift_load(graph: Graph, body: Body, parameters: Mapping[str, int], index: int, position: int, read: Read) -> Node:
    """The node for element `position` of what the statement at `index` loads."""
    opcode, operands = body.opcodes[index], body.operands[index]
    bracketed = _ADDRESS.search(operands)
    address = bracketed[1].strip() if bracketed else ""
    width = element_width(opcode) or ADDRESS_WIDTH
    skipped = position * width // 8
    if not opcode.startswith("ld.param"):
        lazy_address = graph.later(ADDRESS_WIDTH, _address, graph, read, address, skipped)
        return graph.node(Load(space_of(opcode)), width, lazy_address)

    name, offset = _name_and_offset(address)
    if "retval" in operands:
        return graph.node(CallResult(), width)
    if name in parameters and offset is not None:
        return graph.parameter(Parameter(parameters[name], name, offset + skipped), width)
    return graph.node(Parameter(None, address, skipped), width)


def _address(graph: Graph, read: Read, text: str, skipped: int) -> Node:
    return graph.offset(read(text, ADDRESS_WIDTH), skipped)


def _name_and_offset(address: str) -> tuple[str, int | None]:
    parts = _NAME_AND_OFFSET.match(address)
    if not parts or not parts[2]:
        return address, 0
    return parts[1], evaluate(parts[2])
