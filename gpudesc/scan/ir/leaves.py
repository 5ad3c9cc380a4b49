"""Where values come from: the nodes that no operation computes."""

from enum import Enum, auto

import attrs


class Space(Enum):
    """PTX's state spaces."""

    GENERIC = auto()
    GLOBAL = auto()
    SHARED = auto()
    SHARED_CLUSTER = auto()
    CONST = auto()
    LOCAL = auto()
    PARAM = auto()
    TENSOR = auto()


class Leaf:
    __slots__ = ()


@attrs.frozen
class Constant(Leaf):
    """`value` is unsigned, and fits the node's width."""

    value: int


@attrs.frozen
class Symbol(Leaf):
    """The address of a variable. `size` is in bytes, and None if the declaration does not settle it."""

    name: str
    space: Space
    alignment: int
    size: int | None
    is_dynamic: bool = False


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
    """`callee` is None for a call that is indirect, or that is not in the text."""

    callee: str | None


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
