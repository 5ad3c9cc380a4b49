"""Lifts LLVM's integer instructions, intrinsics and constant expressions."""

import re
from collections.abc import Callable

from gpudesc.scan.frontends.llvm.types import WIDEST, bytes_of, element_of, is_too_wide, lane_width, space_of, width_of
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, Graph
from gpudesc.scan.ir.leaves import CallResult, LoadedValue, Missing, SpecialRegister, Unfollowed
from gpudesc.scan.ir.nodes import ANY_OF, Node
from gpudesc.scan.ir.ops import COMPARISONS, WHOLE_WARP, Op
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.llvm import CallSyntax, TypedValue, integer, typed, typed_list

# These act on a vector as on one wide integer.
_BITWISE = {"and": Op.AND, "or": Op.OR, "xor": Op.XOR}
_BINARY = _BITWISE | {
    "add": Op.ADD,
    "sub": Op.SUBTRACT,
    "mul": Op.MULTIPLY,
    "shl": Op.SHIFT_LEFT,
    "lshr": Op.SHIFT_RIGHT,
    "ashr": Op.SHIFT_RIGHT_SIGNED,
    "udiv": Op.DIVIDE,
    "sdiv": Op.DIVIDE_SIGNED,
    "urem": Op.REMAINDER,
    "srem": Op.REMAINDER_SIGNED,
}
_EXTREMES = {"umin": Op.MIN, "umax": Op.MAX, "smin": Op.MIN_SIGNED, "smax": Op.MAX_SIGNED}
_FUNNELS = {"fshl": Op.FUNNEL_LEFT, "fshr": Op.FUNNEL_RIGHT}
_CASTS = ("zext", "sext", "trunc", "bitcast", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
_FLAGS = re.compile(r"\A(?:(?:nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds)\s++){1,9}")
_EXPRESSION = re.compile(r"(\w++)[a-z\s]*+\((.+)\)", re.S)
_SPECIAL_REGISTER = ".read.ptx.sreg."


def _is_integer(kind: str) -> bool:
    return kind[0] == "i" and not is_too_wide(kind)


def _register_name(intrinsic: str) -> str:
    return intrinsic.partition(_SPECIAL_REGISTER)[2].replace("cluster.", "cluster_")


class LlvmOperations:
    """Lifts the operations of one function. `read` gives the node for an operand."""

    def __init__(self, graph: Graph, read: Callable[[TypedValue], Node]) -> None:
        self._graph, self._read = graph, read

    def constant_expression(self, operand: TypedValue) -> Node:
        graph, read = self._graph, self._read
        width, lane, text = width_of(operand.type), lane_width(operand.type), operand.value
        if lane and text.startswith("<") and (elements := typed_list(text[1:-1])):
            return graph.concatenate([read(element) for element in elements[:WIDEST]])
        expression = _EXPRESSION.fullmatch(text)
        if not expression or not (parts := split_list(expression[2], angles=True)):
            return graph.node(Missing.UNDEFINED, width)
        opcode = expression[1]
        if opcode == "splat" and lane:
            return graph.concatenate([read(typed(parts[0]))] * (width // lane))
        # A constant expression gives the type of each operand, where an instruction gives it once.
        if opcode in _BINARY and len(parts) > 1:
            parts = [parts[0], typed(parts[1]).value]
        return self.instruction(opcode, parts, width)

    def instruction(self, opcode: str, parts: list[str], width: int) -> Node:
        """The node for an instruction. `parts` is the text after the opcode, split at its commas."""
        lifted = self._instruction(opcode, [_FLAGS.sub("", parts[0]), *parts[1:]], width)
        return lifted or self._graph.node(Unfollowed(opcode), width)

    def call(self, call: CallSyntax, width: int, member: int | None) -> Node:
        """The result of a call, or one `member` of it."""
        graph = self._graph
        scalars = all(kind.startswith("i") and width_of(kind) < WIDEST for kind, _ in call.arguments)
        arguments = [self._read(argument) for argument in call.arguments[:4]] if scalars and not member else []
        match call.callee.split("."), arguments:
            case ["@llvm", "nvvm", "shfl", "sync", "idx", *_], [_, value, lane, clamp] if clamp.constant == WHOLE_WARP:
                return graph.node(Op.SHUFFLE, value.width, value, lane)
            case ["@llvm", "nvvm", "mapa", *_], _ if call.arguments:
                return graph.in_other_cta(self._read(call.arguments[0]))
            case ["@llvm", "nvvm", "internal", "addrspace", "wrap", *_], _ if call.arguments:
                return graph.node(Op.CHANGE_SPACE, width, self._read(call.arguments[0]))
            case ["@llvm", "nvvm", "shfl", "sync", *_], [_, value, *_]:
                return graph.node(ANY_OF, value.width, value)
            case ["@llvm", name, _], [a, b] if name in _EXTREMES:
                return graph.operation(_EXTREMES[name], a, graph.fit(b, a.width))
            case ["@llvm", name, "i32" | "i64"], [high, low, amount] if name in _FUNNELS:
                return graph.node(_FUNNELS[name], high.width, low, high, amount)
            case ["@llvm", "nvvm", "prmt"], [a, b, selectors]:
                return graph.node(Op.PERMUTE, 32, a, b, selectors)
        if _SPECIAL_REGISTER in call.callee:
            return graph.node(SpecialRegister(_register_name(call.callee)), width)
        return graph.node(CallResult(), width)

    def _instruction(self, opcode: str, parts: list[str], width: int) -> Node | None:
        graph, read = self._graph, self._read
        match opcode, parts:
            case _, [a, b] if opcode in _BINARY:
                first = typed(a)
                if opcode in _BITWISE or _is_integer(first.type):
                    return graph.operation(_BINARY[opcode], read(first), read(TypedValue(first.type, b)))
            case _, [cast] if opcode in _CASTS and " to " in cast:
                source, _, kind = cast.rpartition(" to ")
                return self._cast(opcode, typed(source), typed(kind).type)
            case "icmp", [a, b] if " " in a:
                test, first = a.split()[0], typed(a.split(None, 1)[1])
                comparison = COMPARISONS.get((test[-2:], test.startswith("s")))
                if comparison and _is_integer(first.type):
                    return graph.node(comparison, 1, read(first), read(TypedValue(first.type, b)))
            case "select", [condition, a, b] if typed(condition).type == "i1":
                predicate = read(typed(condition))
                return graph.node(Op.SELECT, width, predicate, *(graph.fit(read(typed(x)), width) for x in (a, b)))
            case "freeze", [a]:
                return read(typed(a))
            case "insertelement" | "extractelement", [vector, *element, index]:
                lane, place = lane_width(typed(vector).type), integer(typed(index).value)
                if lane and place is not None and 0 <= place * lane < WIDEST:
                    whole = read(typed(vector))
                    if element:
                        return graph.insert(whole, read(typed(element[0])), place * lane)
                    return graph.part_of(whole, place * lane, lane)
            case "getelementptr", [kind, base, *indexes] if not base.startswith("<"):
                return self._element_address(kind, read(typed(base)), [typed(index) for index in indexes])
            case "load", [_, pointer, *_]:
                address = graph.later(ADDRESS_WIDTH, self._pointer, pointer)
                return graph.node(LoadedValue(space_of(pointer)), width, address)
        return None

    def _pointer(self, text: str) -> Node:
        # An atomic load names its scope and ordering after the pointer.
        return self._read(typed(re.sub(r"\s(?:syncscope\(|(?:unordered|monotonic|acquire|seq_cst)$).*", "", text)))

    def _cast(self, opcode: str, source: TypedValue, kind: str) -> Node | None:
        graph, node, width = self._graph, self._read(source), width_of(kind)
        if opcode == "bitcast":
            return graph.fit(node, width)
        if kind.startswith("<") or is_too_wide(source.type):
            return None
        if opcode == "addrspacecast":
            return graph.node(Op.CHANGE_SPACE, width, node)
        # Pointers outside the generic and global spaces may have 32 bits, and an offset into shared memory has no more.
        if opcode.startswith("ptrto") and source.type not in ("ptr", "ptr addrspace(1)"):
            low = graph.fit(node, min(width, 32))
            return graph.extend(low, width) if source.type == "ptr addrspace(3)" else graph.fit(low, width)
        return graph.extend(node, width, signed=opcode == "sext")

    def _element_address(self, kind: str, address: Node, indexes: list[TypedValue]) -> Node | None:
        """The address that a getelementptr computes, if it steps only through arrays of known size."""
        graph = self._graph
        for index in indexes:
            size = bytes_of(kind)
            if size is None:
                return None
            step = graph.extend(self._read(index), ADDRESS_WIDTH, signed=True)
            if size != 1:
                step = graph.operation(Op.MULTIPLY, step, graph.constant(size, ADDRESS_WIDTH))
            address = graph.operation(Op.ADD, graph.fit(address, ADDRESS_WIDTH), step)
            kind = element_of(kind)
        return address
