"""Where values come from: the nodes that no operation computes."""

from enum import Enum, auto

import attrs

from gpudesc.ptx.declarations import Space, Variable


class Leaf:
    __slots__ = ()


@attrs.frozen
class Constant(Leaf):
    """`value` is unsigned, and fits the node's width."""

    value: int


@attrs.frozen
class Symbol(Leaf):
    """The address of a variable."""

    variable: Variable


@attrs.frozen
class Parameter(Leaf):
    """What a parameter holds, from a byte `offset` on. `index` is None if the function's header does not list it."""

    index: int | None
    name: str
    offset: int = 0


@attrs.frozen
class ParameterAddress(Leaf):
    """Where a parameter lies, as a kernel needs it of a tensor map that is passed by value."""

    index: int
    name: str


@attrs.frozen
class Load(Leaf):
    """The node's one argument is the address, which is lifted only if an analysis asks for it."""

    space: Space


@attrs.frozen
class CallResult(Leaf):
    """What a call returns."""


@attrs.frozen
class SpecialRegister(Leaf):
    """`name` is PTX's without the percent sign, such as `tid.x`."""

    name: str


@attrs.frozen
class Unfollowed(Leaf):
    """The result of an instruction that the front end does not lift."""

    opcode: str


class Missing(Leaf, Enum):
    """A value that the text does not give."""

    UNSET_REGISTER = auto()
    UNDEFINED = auto()
    UNREACHABLE = auto()
    UNREADABLE_OPERAND = auto()
    UNREADABLE_ASSEMBLY = auto()
    AGGREGATE_MEMBER = auto()
    UNLINKED = auto()
    UNSETTLED_GUARD = auto()
