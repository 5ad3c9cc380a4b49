"""What LLVM's integer instructions and constant expressions compute. A short vector is one wide integer."""

import functools
import re
from collections.abc import Callable

from gpudesc.scan import transfer as t
from gpudesc.scan.ir import nodes as graph
from gpudesc.scan.ir.nodes import SELECT, Join, Node
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.llvm import CallSyntax, Typed, integer, typed, typed_list

Read = Callable[[Typed], Node]

_BITWISE: dict[str, t.Operation] = {"and": t.bit_and, "or": t.bit_or, "xor": t.bit_xor}
_BINARY: dict[str, t.Operation] = _BITWISE | {
    "add": t.add,
    "sub": t.subtract,
    "mul": t.multiply,
    "shl": t.shift_left,
    "lshr": t.shift_right,
    "ashr": t.shift_right_signed,
    "udiv": t.divide,
    "sdiv": t.signed_divide,
    "urem": t.remainder,
    "srem": t.signed_remainder,
}
_CASTS = ("zext", "sext", "trunc", "bitcast", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
_FLAGS = re.compile(r"(?:(?:nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds)\s++){0,9}")
_SEQUENCE = re.compile(r"[<\[]\s*+(\d{1,9})\s++x\s++(.*)[>\]]")
_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_WIDEST = 128


@functools.lru_cache(maxsize=1024)
def _size(kind: str) -> int | None:
    """The bits of an integer, a float, or an array or vector of them."""
    count = 1
    while sequence := _SEQUENCE.fullmatch(kind):
        count, kind = count * int(sequence[1]), sequence[2].strip()
    bits = int(kind[1:]) if re.fullmatch(r"i\d{1,4}", kind) else _FLOAT_BITS.get(kind)
    return bits and bits * count


def width_of(kind: str) -> int:
    return min(_size(kind[:200]) or 64, _WIDEST)


def _lanes(kind: str) -> int | None:
    """The width of an element, if the type is a vector that fits one node."""
    vector = _SEQUENCE.fullmatch(kind)
    return _size(vector[2].strip()) if vector and kind[0] == "<" and (_size(kind[:200]) or 999) <= _WIDEST else None


def constant_expression(operand: Typed, read: Read) -> Node:
    width, text = width_of(operand.type), operand.value
    if _lanes(operand.type) and text.startswith("<") and (elements := typed_list(text[1:-1])):
        return graph.concatenate([read(element) for element in elements[:_WIDEST]])
    if match := re.fullmatch(r"(\w++)[a-z\s]*+\((.+)\)", text, re.S):
        parts = split_list(match[2], angles=True)
        if match[1] == "splat" and (lane := _lanes(operand.type)) and parts:
            return graph.concatenate([read(typed(parts[0]))] * (width // lane))
        # A constant expression gives the type of each operand, where an instruction gives it once.
        if parts:
            return lower(
                match[1], [parts[0], typed(parts[1]).value] if match[1] in _BINARY and parts[1:] else parts, width, read
            )
    return graph.unknown("it is undefined", width)


def lower(opcode: str, parts: list[str], width: int, read: Read) -> Node:
    flags = _FLAGS.match(parts[0])
    built = _lower(opcode, [parts[0][flags.end() if flags else 0 :], *parts[1:]], width, read)
    why = "it is loaded from memory" if opcode == "load" else f"it comes from {opcode[:40]}, which is not followed"
    return built or graph.unknown(why, width)


def _lower(opcode: str, parts: list[str], width: int, read: Read) -> Node | None:
    match opcode, parts:
        case _, [a, b] if opcode in _BINARY:
            first = typed(a)
            if opcode in _BITWISE or (first.type[0] == "i" and (_size(first.type) or 0) <= _WIDEST):
                operation, left, right = _BINARY[opcode], read(first), read(Typed(first.type, b))
                return (
                    graph.shift(operation, left, right)
                    if operation in t.SHIFTS
                    else Node(operation, left.width, left, right)
                )
        case _, [cast] if opcode in _CASTS and " to " in cast:
            source, _, kind = cast.rpartition(" to ")
            return _cast(opcode, typed(source), typed(kind).type, read)
        case "icmp", [a, b] if " " in a:
            test, first = a.split()[0], typed(a.split(None, 1)[1])
            comparison = t.COMPARISONS.get((test[-2:], test[0] == "s"))
            if comparison and first.type[0] == "i" and (_size(first.type) or 0) <= _WIDEST:
                return Node(
                    comparison, 1, read(first), read(Typed(first.type, b)), graph.constant(width_of(first.type), 32)
                )
        case "select", [condition, a, b] if typed(condition).type == "i1":
            return Node(SELECT, width, read(typed(condition)), *(graph.fit(read(typed(x)), width) for x in (a, b)))
        case "freeze", [a]:
            return read(typed(a))
        case "insertelement" | "extractelement", [vector, *element, index]:
            lane, place = _lanes(typed(vector).type), integer(typed(index).value)
            if lane and place is not None and 0 <= place * lane < _WIDEST:
                whole = read(typed(vector))
                return (
                    graph.insert(whole, read(typed(element[0])), place * lane)
                    if element
                    else graph.part_of(whole, place * lane, lane)
                )
        case "getelementptr", [kind, base, *indexes] if not base.startswith("<"):
            return _offset(kind, read(typed(base)), [typed(index) for index in indexes], read)
    return None


def _cast(opcode: str, source: Typed, kind: str, read: Read) -> Node | None:
    node, width = read(source), width_of(kind)
    if opcode == "bitcast":
        return graph.fit(node, width)
    if kind.startswith("<") or (_size(source.type) or 0) > _WIDEST:
        return None
    if opcode == "addrspacecast":
        return graph.moved_pointer(node, width)
    # Pointers outside the generic and global spaces may have 32 bits, and an offset into shared memory has no more.
    if opcode.startswith("ptrto") and source.type not in ("ptr", "ptr addrspace(1)"):
        low = graph.fit(node, min(width, 32))
        return graph.extend(low, width) if source.type == "ptr addrspace(3)" else graph.fit(low, width)
    return graph.extend(node, width, signed=opcode == "sext")


def _offset(kind: str, address: Node, indexes: list[Typed], read: Read) -> Node | None:
    for index in indexes:
        bits, element = _size(kind[:200]), _SEQUENCE.fullmatch(kind)
        # Vectors and odd integers are padded, by rules that depend on the data layout.
        if "<" in kind or not re.search(r"\b(?:i8|i16|i32|i64|half|bfloat|float|double)\b", kind) or bits is None:
            return None
        step = graph.extend(read(index), 64, signed=True)
        step = step if bits == 8 else Node(t.multiply, 64, step, graph.constant(bits // 8, 64))
        address, kind = Node(t.add, 64, graph.fit(address, 64), step), element[2].strip() if element else ""
    return address


def lower_call(call: CallSyntax, width: int, member: int | None, read: Read) -> Node:
    scalars = all(argument.type.startswith("i") and width_of(argument.type) < _WIDEST for argument in call.arguments)
    match call.callee.split("."), [read(argument) for argument in call.arguments[:4]] if scalars and not member else []:
        case ["@llvm", "nvvm", "shfl", "sync", *_], [_, value, *_]:
            return Node(Join(None), value.width, value)
        case ["@llvm", "umin" | "umax" | "smin" | "smax" as name, _], [a, b]:
            return Node(t.EXTREMES[name[1:], name[0] == "s"], a.width, a, graph.fit(b, a.width))
        case ["@llvm", "fshl" | "fshr" as name, "i32" | "i64"], [high, low, amount]:
            return Node(t.funnel, high.width, low, high, amount, graph.constant(name == "fshl", 1))
        case ["@llvm", "nvvm", "prmt"], [a, b, selectors]:
            return Node(t.permute, 32, a, b, selectors)
    special = ".read.ptx.sreg." in call.callee
    return graph.unknown("it comes from a special register" if special else "it is the result of a call", width)
