"""What PTX's integer instructions compute. Any instruction or modifier not named here gives unknown bits."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from gpudesc.scan import transfer as t
from gpudesc.scan.ir import nodes as graph
from gpudesc.scan.ir.nodes import SELECT, Join, Node
from gpudesc.syntax.brackets import split_list

Read = Callable[[str, int], Node]

# An instruction and its modifiers other than the type, to its operation and the widths of its sources (0: its own).
_PLAIN: dict[str, tuple[t.Operation, tuple[int, ...]]] = {
    "not": (t.bit_not, (0,)),
    "and": (t.bit_and, (0, 0)),
    "or": (t.bit_or, (0, 0)),
    "xor": (t.bit_xor, (0, 0)),
    "add": (t.add, (0, 0)),
    "add.cc": (t.add, (0, 0)),
    "sub": (t.subtract, (0, 0)),
    "sub.cc": (t.subtract, (0, 0)),
    "mul.lo": (t.multiply, (0, 0)),
    "shl": (t.shift_left, (0, 32)),
    "bfi": (t.insert, (0, 0, 32, 32)),
    "lop3": (t.lookup3, (0, 0, 0, 32)),
    "prmt": (t.permute, (0, 0, 0)),
}
_BY_SIGN: dict[tuple[str, bool], tuple[t.Operation, tuple[int, ...]]] = {
    ("shr", False): (t.shift_right, (0, 32)),
    ("shr", True): (t.shift_right_signed, (0, 32)),
    ("bfe", False): (t.extract, (0, 32, 32)),
    ("div", False): (t.divide, (0, 0)),
    ("div", True): (t.signed_divide, (0, 0)),
    ("rem", False): (t.remainder, (0, 0)),
    ("rem", True): (t.signed_remainder, (0, 0)),
    **{key: (operation, (0, 0)) for key, operation in t.EXTREMES.items()},
}
_UNSIGNED_TESTS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


class _Opcode(NamedTuple):
    name: str
    widths: tuple[int, ...]
    signs: tuple[bool, ...]


@functools.lru_cache(maxsize=1024)
def _split(opcode: str) -> _Opcode:
    words = opcode.split(".")
    types = [word for word in words if re.fullmatch(r"[bus](?:8|16|32|64)|b128|pred", word)]
    name = ".".join(word for word in words if word not in types)
    widths = tuple(1 if kind == "pred" else int(kind[1:]) for kind in types)
    return _Opcode(name, widths or (64,), tuple(kind[0] == "s" for kind in types) or (False,))


def result_width(opcode: str, operands: str, position: int) -> int:
    name, widths, _ = _split(opcode)
    if name.startswith(("setp", "elect")) or (name.startswith(("shfl", "lop3")) and position):
        return 1 if position or name[0] != "e" else 32
    if name == "mov" and operands.startswith("{"):
        return max(widths[0] // (operands.partition("}")[0].count(",") + 1), 1)
    # A narrow cvt fills its whole register, which may be wider than its type.
    return 64 if name == "cvt" else widths[0] * (2 if name.endswith(".wide") else 1)


def lower(opcode: str, operands: str, position: int, read: Read) -> Node:
    """The node for the result at `position` of a statement's first operand."""
    parsed, (destination, *sources) = _split(opcode), split_list(operands)
    built = _lower(parsed, destination, sources, position, read) if "." not in destination else None
    if built:
        return built
    if opcode.startswith("ld.param"):
        return graph.unknown("it is the result of a call" if "retval" in operands else "it is a parameter", 64)
    if opcode.startswith(("ld.", "ldu.")):
        return graph.unknown("it is loaded from memory", 64)
    return graph.unknown(f"it comes from {opcode[:40]}, which is not followed", 64)


def _lower(opcode: _Opcode, destination: str, sources: list[str], position: int, read: Read) -> Node | None:
    name, width, signed = opcode.name, opcode.widths[0], opcode.signs[0]
    if name == "mov" and len(sources) == 1:
        return _move(destination, sources[0], width, position, read)
    if name.startswith("setp") and position == 1 and (first := _lower(opcode, "p", sources, 0, read)):
        return graph.negate(first)
    if position or destination[:1] in ("{", "("):
        return None
    if (entry := _PLAIN.get(name) or _BY_SIGN.get((name, signed))) and len(sources) == len(entry[1]):
        arguments = [read(text, size or width) for text, size in zip(sources, entry[1], strict=True)]
        return graph.shift(entry[0], *arguments) if entry[0] in t.SHIFTS else Node(entry[0], width, *arguments)
    match name.split("."), sources:
        case ["cvt"], [a] if len(opcode.widths) == 2:
            converted = graph.extend(read(a, opcode.widths[1]), width, signed=opcode.signs[1])
            return graph.extend(converted, 64, signed=signed)
        case ["cvta", "to", "shared"], [a]:
            return graph.extend(graph.moved_pointer(read(a, width), 32), width)
        case ["cvta", *_], [a]:
            return graph.moved_pointer(read(a, width), width)
        case ["neg"], [a]:
            return Node(t.subtract, width, graph.constant(0, width), read(a, width))
        case ["selp"], [a, b, condition]:
            return Node(SELECT, width, read(condition, 1), read(a, width), read(b, width))
        case ["setp", test], [a, b] if comparison := t.COMPARISONS.get((_UNSIGNED_TESTS.get(test, test), signed)):
            return Node(comparison, 1, read(a, width), read(b, width), graph.constant(width, 32))
        case ["mul" | "mad", "lo" | "wide" as size], [a, b, *addend] if len(addend) == (name[:3] == "mad"):
            full = width * (2 if size == "wide" else 1)
            product = Node(t.multiply, full, *(graph.extend(read(x, width), full, signed=signed) for x in (a, b)))
            return Node(t.add, full, product, read(addend[0], full)) if addend else product
        case ["shf", "l" | "r" as way, "wrap"], [a, b, amount]:
            return Node(
                t.funnel, width, read(a, width), read(b, width), read(amount, 32), graph.constant(way == "l", 1)
            )
        case ["shfl", *_], [a, *_]:
            return Node(Join(None), width, read(a, width))
    return None


def _move(destination: str, source: str, width: int, position: int, read: Read) -> Node | None:
    if source.startswith("{"):
        parts = split_list(source[1:-1])
        packs = len(parts) in (2, 4) and width >= 16 and not destination.startswith("{")
        return graph.concatenate([read(part, width // len(parts)) for part in parts]) if packs else None
    if destination.startswith("{"):
        size = max(width // (destination.count(",") + 1), 1)
        return graph.part_of(read(source, width), position * size, size)
    return None if position else read(source, width)
