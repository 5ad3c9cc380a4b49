"""The dataflow graph that both languages are lowered to. Nodes are defined only when the analysis reaches them."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.scan import transfer
from gpudesc.scan.transfer import Operation

ALWAYS: frozenset[Any] = frozenset()


class Constant(NamedTuple):
    """Bits that are known without analysis, and why the others are not."""

    known: KnownBits
    why: str = ""


class Loop:
    """A loop with one back edge. `conditions` gives predicates that must all hold for that edge to be taken."""

    def __init__(self, conditions: "Callable[[], list[Node]]") -> None:
        self.conditions = conditions


class Join(NamedTuple):
    """One of the arguments, by the edge taken into `block`.

    `block` is None if the choice says nothing about other values: at a loop's head, or from another lane. At the head
    of a `loop`, the last argument comes from the back edge. `given(block, i)` lists predicates that hold on edge i.
    """

    block: Hashable | None
    loop: Loop | None = None
    given: "Callable[[Any, int], list[Node]] | None" = None


# Its arguments are a predicate and the values for true and for false.
SELECT = "select"


class Node:
    """A value of `width` bits. Until `define` has run, `op` is None and `args` holds what will define it.

    The other slots belong to the analysis: tables keyed by node would double its memory.
    """

    __slots__ = ("args", "assumed", "op", "place", "sound", "why", "width")

    def __init__(self, op: Operation | Constant | Join | str | None, width: int, *args: "Node") -> None:
        self.op, self.width, self.args = op, width, args
        self.sound: Any = None
        self.assumed: Any = None
        self.place, self.why = -1, ""

    @classmethod
    def later(cls, width: int, builder: Callable[..., "Node"], *arguments: Any) -> "Node":
        return cls(None, width, builder, *arguments)  # type: ignore[arg-type]

    def define(self) -> None:
        if self.op is None:
            builder: Any = self.args[0]
            built = builder(*self.args[1:])
            # Copying the definition saves a node.
            if built.op is not None and built.width == self.width:
                self.op, self.args = built.op, built.args
            else:
                self.op, self.args = transfer.resize, (built,)


@functools.lru_cache(maxsize=4096)
def _solved(value: int, mask: int, why: str) -> tuple[Constant, Any]:
    return Constant(KnownBits(value, mask), why), ((KnownBits(value, mask), ALWAYS),)


def _leaf(value: int, mask: int, why: str, width: int) -> Node:
    op, values = _solved(value & mask, mask, why)
    node = Node(op, width)
    node.sound, node.assumed, node.why = values, values, why
    return node


@functools.lru_cache(maxsize=4096)
def constant(value: int, width: int) -> Node:
    """Shared between scans, which is safe because it is born solved and nothing writes to it."""
    return _leaf(value, transfer.ones(width), "", width)


def unknown(why: str, width: int, aligned: int = 1) -> Node:
    """Always a new node: a node's identity says that two uses have the same value."""
    return _leaf(0, aligned - 1 & transfer.ones(width), why, width)


def fit(node: Node, width: int) -> Node:
    return node if node.width == width else Node(transfer.resize, width, node)


def extend(node: Node, width: int, *, signed: bool = False) -> Node:
    if width <= node.width:
        return fit(node, width)
    if isinstance(node.op, Constant) and not node.op.why and not signed:
        return constant(node.op.known.value, width)
    return Node(transfer.extend, width, node, constant(node.width, 32), constant(signed, 1))


def shift(operation: Operation, node: Node, amount: Node) -> Node:
    return Node(operation, node.width, node, extend(amount, max(node.width, 32)))


def negate(predicate: Node) -> Node:
    return Node(transfer.bit_not, 1, predicate)


def insert(whole: Node, part: Node, position: int) -> Node:
    return Node(transfer.insert, whole.width, part, whole, constant(position, 32), constant(part.width, 32))


def part_of(whole: Node, position: int, width: int) -> Node:
    return fit(shift(transfer.shift_right, whole, constant(position, 32)) if position else whole, width)


def concatenate(parts: list[Node]) -> Node:
    """The first part is the lowest."""
    whole = fit(parts[0], sum(part.width for part in parts))
    for index, part in enumerate(parts[1:], 1):
        whole = insert(whole, part, index * part.width)
    return whole


def moved_pointer(pointer: Node, width: int) -> Node:
    """A pointer in another address space: the window moves, but alignment stays."""
    return fit(fit(pointer, 10), width)
