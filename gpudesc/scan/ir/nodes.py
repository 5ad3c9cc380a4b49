"""The nodes of the SSA graph. Each is one value of a function: a leaf, an operation on other nodes, or a phi."""

from collections.abc import Callable

from gpudesc.scan.ir.leaves import Constant, Leaf
from gpudesc.scan.ir.ops import Op


class Phi:
    """The base of every kind of phi. The node's value is that of one of its arguments."""

    __slots__ = ()


class AnyOf(Phi):
    """A phi that no known edge decides: its value comes from another lane, or the control flow could not be read."""

    __slots__ = ()


ANY_OF = AnyOf()


class MergePhi(Phi):
    """A phi where branches meet. Argument i arrives by edge i. All the phi nodes of one block share this object."""

    __slots__ = ("_conditions", "block")

    def __init__(self, block: int, conditions: "Callable[[int, int], list[Node]]") -> None:
        self.block, self._conditions = block, conditions

    def conditions(self, edge: int) -> "list[Node]":
        """Predicates that hold if this edge is taken."""
        return self._conditions(self.block, edge)


class LoopPhi(Phi):
    """A phi at a loop header. Its last argument arrives by a back edge. All phi nodes there share this object."""

    __slots__ = ("_conditions", "block")

    def __init__(self, block: int, conditions: "Callable[[int], list[Node]]") -> None:
        self.block, self._conditions = block, conditions

    def conditions(self) -> "list[Node]":
        """Predicates that must all hold for the loop to run again."""
        return self._conditions(self.block)


class Unlifted:
    """A definition that is still text. `lift(*where)` turns it into a node."""

    __slots__ = ("lift", "where")

    def __init__(self, lift: "Callable[..., Node]", where: tuple[object, ...]) -> None:
        self.lift, self.where = lift, where


NodeKind = Op | Leaf | Phi | Unlifted


class Node:
    """One SSA value, of `width` bits. `op` says how it comes from `args`; call `define` before reading either.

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
        """Lift this node if it is still text. Its arguments may stay unlifted."""
        if not isinstance(self.op, Unlifted):
            return
        lifted = self.op.lift(*self.op.where)
        # Copying the definition saves a node. Other leaves are told apart by their nodes, so they are only referred to.
        if lifted.width == self.width and isinstance(lifted.op, _COPYABLE):
            self.op, self.args = lifted.op, lifted.args
        else:
            self.op, self.args = Op.RESIZE, (lifted,)


_COPYABLE = (Op, Constant, Phi)
