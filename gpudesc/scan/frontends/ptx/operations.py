"""Lifts PTX's integer instructions and loads. An instruction or modifier that is not named here is not followed."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpudesc.ptx.body import Body
from gpudesc.ptx.declarations import element_width, space_of
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, Graph
from gpudesc.scan.ir.leaves import CallResult, LoadedValue, Parameter
from gpudesc.scan.ir.nodes import ANY_OF, Node
from gpudesc.scan.ir.ops import COMPARISONS, WHOLE_WARP, Op
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate

# Gives the node for the text of an operand, at a width.
Read = Callable[[str, int], Node]

_OF_TYPE = 0  # The width of a source that is as wide as the instruction's type.
_UNARY, _BINARY, _SHIFT = (_OF_TYPE,), (_OF_TYPE, _OF_TYPE), (_OF_TYPE, 32)
# By an opcode without its type: the operation, and the widths of its sources.
_ANY_SIGN = {
    "not": (Op.NOT, _UNARY),
    "and": (Op.AND, _BINARY),
    "or": (Op.OR, _BINARY),
    "xor": (Op.XOR, _BINARY),
    "add": (Op.ADD, _BINARY),
    "add.cc": (Op.ADD, _BINARY),
    "sub": (Op.SUBTRACT, _BINARY),
    "sub.cc": (Op.SUBTRACT, _BINARY),
    "mul.lo": (Op.MULTIPLY, _BINARY),
    "shl": (Op.SHIFT_LEFT, _SHIFT),
    "shf.l.wrap": (Op.FUNNEL_LEFT, (_OF_TYPE, _OF_TYPE, 32)),
    "shf.r.wrap": (Op.FUNNEL_RIGHT, (_OF_TYPE, _OF_TYPE, 32)),
    "bfi": (Op.INSERT, (_OF_TYPE, _OF_TYPE, 32, 32)),
    "lop3": (Op.LOOKUP3, (_OF_TYPE, _OF_TYPE, _OF_TYPE, 32)),
    "prmt": (Op.PERMUTE, (_OF_TYPE, _OF_TYPE, _OF_TYPE)),
}
_UNSIGNED = _ANY_SIGN | {
    "shr": (Op.SHIFT_RIGHT, _SHIFT),
    "div": (Op.DIVIDE, _BINARY),
    "rem": (Op.REMAINDER, _BINARY),
    "min": (Op.MIN, _BINARY),
    "max": (Op.MAX, _BINARY),
    "bfe": (Op.EXTRACT, (_OF_TYPE, 32, 32)),
}
_SIGNED = _ANY_SIGN | {
    "shr": (Op.SHIFT_RIGHT_SIGNED, _SHIFT),
    "div": (Op.DIVIDE_SIGNED, _BINARY),
    "rem": (Op.REMAINDER_SIGNED, _BINARY),
    "min": (Op.MIN_SIGNED, _BINARY),
    "max": (Op.MAX_SIGNED, _BINARY),
}
_UNSIGNED_TESTS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}

LOADS = ("ld.", "ldu.")

_IN_BRACKETS = re.compile(r"\[([^\]]*+)")
_NAME_AND_OFFSET = re.compile(r"([\w$%]*+)\s*+(.*)", re.S)


class _TypedOpcode(NamedTuple):
    """An opcode split into its integer types, as `widths` and `signs`, and a `name` with all the rest."""

    name: str
    widths: tuple[int, ...]
    signs: tuple[bool, ...]


@functools.lru_cache(maxsize=1024)
def _split(opcode: str) -> _TypedOpcode:
    words = opcode.split(".")
    types = [word for word in words if re.fullmatch(r"[bus](?:8|16|32|64)|b128|pred", word)]
    name = ".".join(word for word in words if word not in types)
    widths = tuple(1 if kind == "pred" else int(kind[1:]) for kind in types)
    return _TypedOpcode(name, widths or (64,), tuple(kind[0] == "s" for kind in types) or (False,))


def result_width(opcode: str, operands: str, position: int) -> int:
    """The width of the result at `position` of a statement's first operand."""
    name, widths, _ = _split(opcode)
    if name.startswith("setp") or (position and name.startswith(("elect", "shfl", "lop3"))):
        return 1
    if name.startswith("elect"):
        return 32
    if name == "mov" and operands.startswith("{"):
        parts = operands.partition("}")[0].count(",") + 1
        return max(widths[0] // parts, 1)
    if name == "cvt":
        return 64  # A narrow cvt fills its whole register, which may be wider than its type.
    return 2 * widths[0] if name.endswith(".wide") else widths[0]


def lift_operation(graph: Graph, opcode: str, operands: list[str], position: int, read: Read) -> Node | None:
    """The node for the result at `position` of the first operand, or None if the instruction is not followed."""
    parsed, (destination, *sources) = _split(opcode), operands
    if "." in destination:
        return None
    if parsed.name == "mov" and len(sources) == 1:
        return _move(graph, destination, sources[0], parsed.widths[0], position, read)
    if parsed.name.count(".") == 1 and parsed.name.startswith("setp") and position == 1:
        first = _compute(graph, parsed, sources, read)
        return graph.negate(first) if first else None
    if position or destination.startswith(("{", "(")):
        return None
    return _compute(graph, parsed, sources, read)


def _compute(graph: Graph, opcode: _TypedOpcode, sources: list[str], read: Read) -> Node | None:
    width, signed = opcode.widths[0], opcode.signs[0]
    table = _SIGNED if signed else _UNSIGNED
    if opcode.name in table:
        op, sizes = table[opcode.name]
        if len(sources) != len(sizes):
            return None
        return graph.operation(op, *[read(text, size or width) for text, size in zip(sources, sizes, strict=True)])

    def product(a: str, b: str, size: str) -> Node:
        full = 2 * width if size == "wide" else width
        return graph.operation(Op.MULTIPLY, *(graph.extend(read(x, width), full, signed=signed) for x in (a, b)))

    match opcode.name.split("."), sources:
        case ["cvt"], [a] if len(opcode.widths) == 2:
            converted = graph.extend(read(a, opcode.widths[1]), width, signed=opcode.signs[1])
            return graph.extend(converted, 64, signed=signed)
        case ["cvta", "to", "shared"], [a]:
            return graph.extend(graph.node(Op.CHANGE_SPACE, 32, read(a, width)), width)
        case ["cvta", *_], [a]:
            return graph.operation(Op.CHANGE_SPACE, read(a, width))
        case ["neg"], [a]:
            return graph.operation(Op.SUBTRACT, graph.constant(0, width), read(a, width))
        case ["selp"], [a, b, condition]:
            return graph.node(Op.SELECT, width, read(condition, 1), read(a, width), read(b, width))
        case ["setp", test], [a, b] if comparison := COMPARISONS.get((_UNSIGNED_TESTS.get(test, test), signed)):
            return graph.node(comparison, 1, read(a, width), read(b, width))
        case ["setp", test, "and" | "or" | "xor" as joiner], [a, b, other]:
            compared = _compute(graph, opcode._replace(name=f"setp.{test}"), [a, b], read)
            return compared and graph.operation(_ANY_SIGN[joiner][0], compared, read(other, 1))
        case ["mul", "hi"], [a, b] if width <= 32:
            return graph.part_of(product(a, b, "wide"), width, width)
        case ["mul", "wide"], [a, b]:
            return product(a, b, "wide")
        case ["mad", "lo" | "wide" as size], [a, b, addend]:
            multiplied = product(a, b, size)
            return graph.operation(Op.ADD, multiplied, read(addend, multiplied.width))
        case ["mapa", *_], [a, _]:
            return graph.in_other_cta(read(a, width))
        case ["shfl", "sync", "idx"], [a, lane, segments, _] if evaluate(segments) == WHOLE_WARP:
            return graph.node(Op.SHUFFLE, width, read(a, width), read(lane, 32))
        case ["shfl", *_], [a, *_]:
            return graph.node(ANY_OF, width, read(a, width))
    return None


def _move(graph: Graph, destination: str, source: str, width: int, position: int, read: Read) -> Node | None:
    if source.startswith("{"):
        parts = split_list(source[1:-1])
        if len(parts) not in (2, 4) or width < 16 or destination.startswith("{"):
            return None
        return graph.concatenate([read(part, width // len(parts)) for part in parts])
    if destination.startswith("{"):
        size = max(width // (destination.count(",") + 1), 1)
        return graph.part_of(read(source, width), position * size, size)
    return None if position else read(source, width)


def lift_load(graph: Graph, body: Body, parameters: Mapping[str, int], index: int, position: int, read: Read) -> Node:
    """The node for element `position` of the load at `index`: a parameter, a call's result, or a value from memory."""
    opcode, operands = body.opcodes[index], body.operands[index]
    bracketed = _IN_BRACKETS.search(operands)
    address = bracketed[1].strip() if bracketed else ""
    width = element_width(opcode) or ADDRESS_WIDTH
    skipped = position * width // 8
    if not opcode.startswith("ld.param"):
        lazy_address = graph.later(ADDRESS_WIDTH, _address, graph, read, address, skipped)
        return graph.node(LoadedValue(space_of(opcode)), width, lazy_address)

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
