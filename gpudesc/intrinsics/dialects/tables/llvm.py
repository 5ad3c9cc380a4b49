"""The records in which a family declares its LLVM intrinsics: their names, arguments and results."""

import enum
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import attrs

from gpudesc.intrinsics.dialects.tables.pieces import Length, Part, TraitText
from gpudesc.intrinsics.model.form import Form, Traits

VERSIONS = (22, 24)
PREFIX = "llvm.nvvm."
GENERIC, GLOBAL, SHARED, TENSOR, SHARED_CLUSTER = ("ptr", *(f"ptr addrspace({space})" for space in (1, 3, 6, 7)))

# A type may depend on the traits that the intrinsic's name holds.
Type = str | TraitText | Callable[[Form], str]


class Passed(enum.Enum):
    """How a field is passed to an intrinsic."""

    # As a plain argument, which is left out if the intrinsic's name says that the field is absent.
    VALUE = enum.auto()
    # As a constant: the field's key in `codes`, if there are any.
    IMMEDIATE = enum.auto()
    # As a plain argument, or as 0 if the field is absent.
    PADDED = enum.auto()
    # As an i1 constant that says whether a padded field is given.
    FLAG = enum.auto()


class Param(NamedTuple):
    """A parameter of an intrinsic, and the field that it comes from. `length` spreads a sequence over several."""

    field: str
    type: Type
    passed: Passed = Passed.VALUE
    codes: Mapping[int, object] | None = None
    length: Length | None = None


@attrs.frozen(eq=False)
class Llvm:
    """A row of a family's LLVM table: a group of intrinsics, whose names follow `llvm.nvvm.`.

    `when` holds the traits that all of them share. Several `results` make a struct. `suffix` names the types of an
    overloaded intrinsic, which people often leave out.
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
