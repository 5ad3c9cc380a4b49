"""The records in which a family declares its PTX syntax: its opcode, modifiers and operands."""

import enum
from collections.abc import Callable, Mapping
from typing import NamedTuple

import attrs

from gpudesc.intrinsics.dialects.tables.pieces import Length, Part
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.targets import Feature


class OperandShape(enum.Enum):
    """How an operand is written. Each value is the bracket that opens it."""

    VALUE = ""
    ADDRESS = "["
    VECTOR = "{"


class PtxSlot(NamedTuple):
    """The place of a field among an instruction's operands.

    An `optional` one is read if a modifier announces it or, where no modifier does, if the next operand has its shape.
    """

    field: str
    shape: OperandShape = OperandShape.VALUE
    optional: bool = False
    # The forms that have it.
    when: Callable[[Form], bool] = lambda form: True
    # The operands that follow an address inside its brackets.
    inner: tuple["PtxSlot", ...] = ()
    # The registers that one name of a vector stands for, or the plain operands that a sequence is spread over.
    length: Length | None = None
    # For a qualifier that is written as an immediate: the value that each code stands for.
    codes: Mapping[int, object] | None = None
    # The immediates that ptxas takes, if not all that fit.
    immediates: range | None = None
    # Whether ptxas refuses an immediate, or a vector that holds nothing else.
    needs_register: bool = False
    # Whether ptxas also takes it as a vector of one, as in {r}.
    may_be_braced: bool = False
    # What is written if the field is absent.
    absent: str | None = None


class Either(NamedTuple):
    """An operand that has one of two shapes, which decides a trait: `a` or `[a]` in an MMA, for example."""

    trait: str
    if_false: PtxSlot
    if_true: PtxSlot


class Synonym(NamedTuple):
    """Another spelling of some traits, read but never written. It may need a feature, perhaps in place of another."""

    text: str
    sets: Traits
    needs: Feature | None = None
    instead_of: Feature | None = None


@attrs.frozen(eq=False)
class Ptx:
    """The PTX syntax of a family.

    The opcode is `name` and then the `modifiers`. Those are written in order, and read in any order that keeps the
    destination's state space first. Where families share a name, each of the `marks` is a list of modifiers that only
    this family has.
    """

    name: str
    modifiers: tuple[Part, ...] = ()
    operands: tuple[PtxSlot | Either, ...] = ()
    marks: tuple[str, ...] = attrs.field(default=("",), kw_only=True)
    synonyms: tuple[Synonym, ...] = attrs.field(default=(), kw_only=True)
    # The traits that are always written, but have their default if a text leaves them out.
    may_omit: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    # Fixed modifiers that the ISA demands and ptxas does not.
    unenforced: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    # The traits whose modifier must come directly after a certain word.
    follows: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)
    # Modifiers that people wrongly give this instruction, with the fix.
    slips: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)


def bracketed(field: str, *inner: PtxSlot, optional: bool = False) -> PtxSlot:
    return PtxSlot(field, OperandShape.ADDRESS, inner=inner, optional=optional)
