"""The roles that a tuple class gives its fields, as attrs metadata: qualifier, operand, descriptor or result.

The checks, the target features, the samples and the operands that `scan` follows all derive from them.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from gpudesc.targets import Feature

KEY = "role"

# What a target must have for a field: one feature if it is given and is not at its default, or one for each value.
Needs = Feature | Mapping[Any, Feature] | None


class Qualifier(NamedTuple):
    """The role of a field that is fixed in the instruction's text, such as a kind or a cta_group.

    `samples` are the values that the generators of samples try. They may replace the sample 0 by any up to `most`.
    """

    about: str
    samples: tuple[object, ...]
    most: int = 0
    needs: Needs = None


@attrs.frozen(kw_only=True)
class OperandRole:
    """The role of a field that holds an operand: a name, or a constant of `width` bits."""

    about: str
    width: int
    signed: bool = False
    # The descriptor formats that fit.
    holds: tuple[str, ...] = ()
    # What an address must be a multiple of.
    aligned: int = 1
    # Whether the family has a rule of its own on the value.
    checked: bool = False
    # A sequence of operands. If it is a vector, one name may stand for all of them.
    many: bool = False
    vector: bool = False
    # Whether the instruction writes it, so that it must be a name.
    is_result: bool = False
    # Constants that go by a name.
    named: dict[str, int] = attrs.field(factory=dict, hash=False)
    needs: Needs = None

    @property
    def is_followed(self) -> bool:
        """Whether some rule needs the value."""
        return bool(self.holds) or self.aligned > 1 or self.checked


Role = Qualifier | OperandRole
Metadata = dict[str, Role]


def qualifier(about: str, samples: Iterable[object], *, most: int = 0, needs: Needs = None) -> Metadata:
    return {KEY: Qualifier(about, tuple(samples), most, needs)}


def switch(about: str, *, needs: Needs = None) -> Metadata:
    return qualifier(about, (False, True), needs=needs)


def value(
    about: str, width: int, *, checked: bool = False, named: dict[str, int] | None = None, needs: Needs = None
) -> Metadata:
    return {KEY: OperandRole(about=about, width=width, checked=checked, named=named or {}, needs=needs)}


def values(about: str, width: int, *, checked: bool = False, signed: bool = False, needs: Needs = None) -> Metadata:
    return {KEY: OperandRole(about=about, width=width, many=True, checked=checked, signed=signed, needs=needs)}


def vector(about: str, width: int, *, is_result: bool = False) -> Metadata:
    return {KEY: OperandRole(about=about, width=width, many=True, vector=True, is_result=is_result)}


def address(about: str, *, aligned: int, needs: Needs = None) -> Metadata:
    return {KEY: OperandRole(about=about, width=64, aligned=aligned, needs=needs)}


def mbarrier(about: str) -> Metadata:
    return address(about, aligned=8)


def tensor_map(about: str = "address of the tensor map") -> Metadata:
    return address(about, aligned=64)


def descriptor(about: str, width: int, *formats: str) -> Metadata:
    return {KEY: OperandRole(about=about, width=width, holds=formats)}


def tmem_address(about: str, *, needs: Needs = None) -> Metadata:
    return {KEY: OperandRole(about=about, width=32, holds=("tmem",), needs=needs)}


def result(about: str, width: int) -> Metadata:
    return {KEY: OperandRole(about=about, width=width, is_result=True)}
