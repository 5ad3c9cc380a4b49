"""The records in which a family declares its ops in MLIR's nvvm dialect, in the generic and the short syntax."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import attrs

from gpudesc.intrinsics.dialects.tables.llvm import VERSIONS
from gpudesc.intrinsics.dialects.tables.pieces import Part
from gpudesc.intrinsics.model.form import Form, Traits

# The operand that guards some ops. It is no field of a family.
PREDICATE = "predicate"
# The default of an attribute that must be given.
REQUIRED = object()


class Value(NamedTuple):
    """The operands of an op that come from one field. The short syntax puts them after `label`, or else by position."""

    field: str
    label: str = ""
    # Whether it is left out, rather than being an empty segment, if the op's name says that the field is absent.
    in_name: bool = False
    # The LLVM types that it may have, if not only the one in the call. Which of several it has settles a trait.
    types: tuple[str, ...] = ()


class Property(NamedTuple):
    """The attribute that holds a trait. `words` has the word for each value; without them the value is a number.

    `template` is the generic form, with {} for the word; for a unit attribute it is just the name. `short_name` is
    the name in the short syntax, if it differs. The `default` is what the absence of the attribute means.
    """

    trait: str
    template: str
    words: Mapping[object, str] | None = None
    short_name: str = ""
    default: object = REQUIRED
    # Whether it is written even at its default.
    always: bool = False
    # Words that make the op an instruction that is not modelled.
    unmodelled: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.template.partition(" ")[0]


@attrs.frozen(eq=False)
class Mlir:
    """A row of a family's MLIR table: an op, whose name follows `nvvm.`.

    It lowers to the family's LLVM call, and has that call's types. The short syntax lists the types of the fields in
    `typed`, or by default of all operands, and then of the results. `from_types` gives the traits that follow from
    those types, such as an address space.
    """

    name: tuple[Part, ...]
    operands: tuple[Value, ...] = ()
    properties: tuple[Property, ...] = ()
    when: Traits = attrs.field(factory=dict, kw_only=True)
    results: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    has_segments: bool = attrs.field(default=False, kw_only=True)
    typed: tuple[str, ...] | None = attrs.field(default=None, kw_only=True)
    from_types: Callable[[Mapping[str, str]], Traits] = attrs.field(default=lambda types: {}, kw_only=True)
    # The traits that follow from those of the types and the attributes together.
    combined: Callable[[Form], Traits] = attrs.field(default=lambda form: {}, kw_only=True)
    # The fields that `from_types` and `combined` settle.
    told_by_types: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    # Keywords of the short syntax that carry no information.
    fillers: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    # Where MLIR's verifier is stricter than the ISA: for a field that is given, the values that some traits may have.
    limits: Mapping[str, Mapping[str, Collection[object]]] = attrs.field(factory=dict, kw_only=True)
    # The op's other attributes, which make it an instruction that is not modelled.
    unmodelled: tuple[str, ...] = attrs.field(default=(), kw_only=True)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return *(entry.name for entry in self.properties), *self.unmodelled


def positional(fields: str) -> tuple[Value, ...]:
    return tuple(Value(field) for field in fields.split())


def named(
    trait: str,
    name: str,
    attribute: str,
    values: Iterable[object],
    *,
    short_name: str = "",
    default: object = REQUIRED,
    always: bool = False,
) -> Property:
    """An enum attribute. `attribute` is written as in `cta_group<cta_{}>`."""
    kind, _, word = attribute.removesuffix(">").partition("<")
    words = {value: word.format(value) for value in values}
    return Property(trait, f"{name} = #nvvm.{kind}<{{}}>", words, short_name, default, always)


def unit(trait: str, name: str, short_name: str = "") -> Property:
    return Property(trait, name, {True: "true"}, short_name, default=False)


def vector_traits(mlir_type: str | None) -> Traits:
    """The length and the element of a vector type. Any other type is its own one element."""
    vector = re.fullmatch(r"vector<(\d{1,4})x(\w+)>", mlir_type or "")
    if vector:
        return {"length": int(vector[1]), "element": vector[2]}
    return {"length": 1, "element": mlir_type} if mlir_type else {}


def in_every_version(*ops: Mlir) -> Mapping[int, tuple[Mlir, ...]]:
    return dict.fromkeys(VERSIONS, ops)
