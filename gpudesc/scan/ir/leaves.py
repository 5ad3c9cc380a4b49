"""The leaves of the graph: values that no operation computes, such as constants, parameters and loads."""

from enum import Enum, auto

import attrs

from gpudesc.ptx.declarations import PtxSpace, Variable


class Leaf:
    """The base of every kind of leaf. Leaves compare by value."""

    __slots__ = ()


@attrs.frozen
class Constant(Leaf):
    """An integer constant. `value` is unsigned, and fits the node's width."""

    value: int


@attrs.frozen
class Symbol(Leaf):
    """The address of a variable."""

    variable: Variable


@attrs.frozen
class Parameter(Leaf):
    """The value of a parameter, from a byte `offset` on. `index` is None if the function's header does not list it."""

    index: int | None
    name: str
    offset: int = 0


@attrs.frozen
class ParameterAddress(Leaf):
    """The address of a parameter, which a kernel takes of a tensor map that is passed by value."""

    index: int
    name: str


@attrs.frozen
class LoadedValue(Leaf):
    """A value loaded from memory. The node's one argument is the address, which is lifted only on request."""

    space: PtxSpace


@attrs.frozen
class CallResult(Leaf):
    """The result of a call."""


@attrs.frozen
class SpecialRegister(Leaf):
    """A special register. `name` is PTX's without the percent sign, such as `tid.x`."""

    name: str


@attrs.frozen
class Unfollowed(Leaf):
    """The result of an instruction that the front end does not lift."""

    opcode: str


class Missing(Leaf, Enum):
    """A value that the code does not give, by the reason why. `values/bits/reasons.py` has the words for each."""

    UNSET_REGISTER = auto()
    UNDEFINED = auto()
    UNREACHABLE = auto()
    UNREADABLE_OPERAND = auto()
    UNREADABLE_ASSEMBLY = auto()
    AGGREGATE_MEMBER = auto()
    UNLINKED = auto()
    UNSETTLED_GUARD = auto()
