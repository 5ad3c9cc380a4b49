"""A node is one value of a function: a leaf, an operation on other nodes, or a join of several."""

from collections.abc import Callable

from gpudesc.scan.ir.leaves import Constant, Leaf
from gpudesc.scan.ir.ops import Op


class Phi:
    """The node's value is that of one of its arguments."""

    __slots__ = ()


class AnyOf(Phi):
    """Which argument it is says nothing about other values: it comes from another lane, or by an unknown edge."""

    __slots__ = ()


ANY_OF = AnyOf()


class MergePhi(Phi):
    """Argument i arrives by edge i of a block. All the joins of that block share this object."""

    __slots__ = ("_conditions", "block")

    def __init__(self, block: int, conditions: "Callable[[int, int], list[Node]]") -> None:
        self.block, self._conditions = block, conditions

    def conditions(self, edge: int) -> "list[Node]":
        """Predicates that hold if this edge is taken."""
        return self._conditions(self.block, edge)


class LoopPhi(Phi):
    """The head of a loop, whose last argument arrives by a back edge. All the joins of that head share this object."""

    __slots__ = ("_conditions", "block")

    def __init__(self, block: int, conditions: "Callable[[int], list[Node]]") -> None:
        self.block, self._conditions = block, conditions

    def conditions(self) -> "list[Node]":
        """Predicates that must all hold for the loop to run again."""
        return self._conditions(self.block)


class Unlifted:
    """Stands for a definition that is still text: `lift(*where)` gives it."""

    __slots__ = ("lift", "where")

    def __init__(self, lift: "Callable[..., Node]", where: tuple[object, ...]) -> None:
        self.lift, self.where = lift, where


NodeKind = Op | Leaf | Phi | Unlifted


class Node:
    """A value of `width` bits. Call `define` before reading `op` or `args`.

    `number` is unique in the function, so that an analysis can keep its results in a list.
    """

    __slots__ = ("args", "number", "op", "width")

    def __init__(self, number: int, op: NodeKind, width: int, args: "tuple[Node, ...]") -> None:
        self.number = number
        self.op = op
        self.width = width
        self.args = args

    @property
    def constant(self) -> int | None:
        """The value, if the node is a constant. This does not lift the node."""
        return self.op.value if isinstance(self.op, Constant) else None

    def define(self) -> None:
        """Lift this node, but not its arguments."""
        if not isinstance(self.op, Unlifted):
            return
        lifted = self.op.lift(*self.op.where)
        # Taking over a definition saves a node. A symbol or a load is known by its node, so it is only referred to.
        if lifted.width == self.width and isinstance(lifted.op, _COPYABLE):
            self.op, self.args = lifted.op, lifted.args
        else:
            self.op, self.args = Op.RESIZE, (lifted,)


_COPYABLE = (Op, Constant, Phi)
