"""How LLVM IR spells a family."""

import enum
from collections.abc import Callable, Iterable, Mapping

import attrs

from gpudesc.intrinsics.dialects.tables.pieces import Length, Part, TraitText
from gpudesc.intrinsics.model.form import Form, Traits

VERSIONS = (22, 24)
PREFIX = "llvm.nvvm."
GENERIC, GLOBAL, SHARED, TENSOR, SHARED_CLUSTER = ("ptr", *(f"ptr addrspace({space})" for space in (1, 3, 6, 7)))

# A type may depend on the traits that the intrinsic's name holds.
Type = str | TraitText | Callable[[Form], str]


class Passed(enum.Enum):
    # As it is; and not at all if the name says that the field is absent.
    VALUE = enum.auto()
    # As a constant: the field's key in `codes`, if there are any.
    IMMEDIATE = enum.auto()
    # As it is, or as 0 if it is absent. A flag then says which.
    PADDED = enum.auto()
    FLAG = enum.auto()


@attrs.frozen
class Param:
    """The arguments that come from one field. `length` spreads a sequence over several."""

    field: str
    type: Type
    passed: Passed = Passed.VALUE
    codes: Mapping[int, object] | None = None
    length: Length | None = None


@attrs.frozen(eq=False)
class Llvm:
    """A group of intrinsics, whose names follow `llvm.nvvm.`. `when` holds the traits that all of them share.

    Several `results` make a struct. `suffix` names the types of an overloaded intrinsic, which people leave out.
    """

    name: tuple[Part, ...]
    params: tuple[Param, ...] = ()
    when: Traits = attrs.field(factory=dict)
    results: tuple[Param, ...] = attrs.field(default=(), kw_only=True)
    suffix: tuple[Part, ...] = attrs.field(default=(), kw_only=True)


def choice(field: str, values: Iterable[object], *, first: int = 0) -> Param:
    """An i32 immediate that numbers these values."""
    return Param(field, "i32", Passed.IMMEDIATE, dict(enumerate(values, first)))


def boolean(field: str) -> Param:
    return Param(field, "i1", Passed.IMMEDIATE, {0: False, 1: True})


def in_every_version(*forms: Llvm) -> Mapping[int, tuple[Llvm, ...]]:
    return dict.fromkeys(VERSIONS, forms)
