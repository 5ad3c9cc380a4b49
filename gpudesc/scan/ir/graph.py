"""The builder with which a front end makes the nodes of one function."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVarTuple

from gpudesc.bits.field import ones
from gpudesc.ptx.declarations import Variable
from gpudesc.scan.ir.leaves import Constant, Parameter, ParameterAddress, Symbol
from gpudesc.scan.ir.nodes import Node, NodeKind, Unlifted
from gpudesc.scan.ir.ops import SHIFTS, Op

# The bits of a register. Kernels build a 64-bit descriptor from two such words.
WORD = 32
ADDRESS_WIDTH = 64
# A shared-memory address has the CTA's rank in its cluster above this many bits.
OFFSET_BITS = 24

_Arguments = TypeVarTuple("_Arguments")


class Graph:
    """Makes and numbers one function's nodes.

    Each constant, symbol and parameter gets a single node, so that an analysis can tell that two uses are equal.
    """

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._constants: dict[tuple[int, int], Node] = {}
        self._symbols: dict[str, Node] = {}
        self._parameters: dict[tuple[Parameter | ParameterAddress, int], Node] = {}

    def node(self, op: NodeKind, width: int, *args: Node) -> Node:
        return Node(next(self._numbers), op, width, args)

    def later(self, width: int, lift: Callable[[*_Arguments], Node], *where: *_Arguments) -> Node:
        """A lazy node, which `lift(*where)` defines when an analysis first reaches it."""
        return Node(next(self._numbers), Unlifted(lift, where), width, ())

    def constant(self, value: int, width: int) -> Node:
        value &= ones(width)
        node = self._constants.get((value, width))
        if node is None:
            node = self._constants[value, width] = self.node(Constant(value), width)
        return node

    def symbol(self, variable: Variable) -> Node:
        if variable.name not in self._symbols:
            self._symbols[variable.name] = self.node(Symbol(variable), ADDRESS_WIDTH)
        return self._symbols[variable.name]

    def parameter(self, parameter: Parameter | ParameterAddress, width: int) -> Node:
        if (parameter, width) not in self._parameters:
            self._parameters[parameter, width] = self.node(parameter, width)
        return self._parameters[parameter, width]

    def fit(self, node: Node, width: int) -> Node:
        """The node at another width: truncated, or widened with unknown bits."""
        return node if node.width == width else self.node(Op.RESIZE, width, node)

    def extend(self, node: Node, width: int, *, signed: bool = False) -> Node:
        """The node at another width: truncated, or zero- or sign-extended."""
        if width <= node.width:
            return self.fit(node, width)
        if signed:
            return self.node(Op.SIGN_EXTEND, width, node)
        if isinstance(node.op, Constant):
            return self.constant(node.op.value, width)
        return self.node(Op.ZERO_EXTEND, width, node)

    def operation(self, op: Op, first: Node, *others: Node) -> Node:
        """An operation whose result is as wide as its first argument."""
        if op in SHIFTS:
            others = (self.extend(others[0], max(first.width, 32)),)
        return Node(next(self._numbers), op, first.width, (first, *others))

    def negate(self, predicate: Node) -> Node:
        return self.node(Op.NOT, 1, predicate)

    def condition(self, predicate: Node, wanted: bool) -> Node:
        """The predicate that is true if `predicate` is `wanted`."""
        return predicate if wanted else self.negate(predicate)

    def equals(self, node: Node, value: int) -> Node:
        return self.node(Op.EQ, 1, node, self.constant(value, node.width))

    def offset(self, node: Node, by: int) -> Node:
        return self.node(Op.ADD, node.width, node, self.constant(by, node.width)) if by else node

    def in_other_cta(self, address: Node) -> Node:
        """A shared-memory address with an unknown CTA rank, as `mapa` gives it."""
        return self.fit(self.fit(address, OFFSET_BITS), address.width)

    def insert(self, whole: Node, part: Node, position: int) -> Node:
        field = self.constant(position, 32), self.constant(part.width, 32)
        return self.node(Op.INSERT, whole.width, part, whole, *field)

    def part_of(self, whole: Node, position: int, width: int) -> Node:
        if position:
            whole = self.operation(Op.SHIFT_RIGHT, whole, self.constant(position, 32))
        return self.fit(whole, width)

    def concatenate(self, parts: Sequence[Node]) -> Node:
        """One value from parts of equal width, of which the first is the lowest."""
        whole = parts[0]
        for part in parts[1:]:
            field = self.constant(whole.width, 32), self.constant(part.width, 32)
            whole = self.node(Op.INSERT, whole.width + part.width, part, whole, *field)
        return whole
