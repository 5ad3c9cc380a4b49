"""`Family`, the base class that holds the rules, effects and spellings of one kind of instruction."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import attrs

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.geometry.tmem import TmemExtent
from gpudesc.intrinsics.dialects.tables.llvm import Llvm
from gpudesc.intrinsics.dialects.tables.mlir import Mlir
from gpudesc.intrinsics.dialects.tables.ptx import Ptx
from gpudesc.intrinsics.model.effects import Effect, If, effects_in
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.roles import KEY, OperandRole, Qualifier, Role
from gpudesc.targets import Feature, Target

Fields = dict[str, object]
# The possible values of each operand about which something is known. Item i of a sequence is "name[i]".
OperandValues = Mapping[str, Sequence[KnownBits]]
# A reading for each possible value of each descriptor.
Readings = Mapping[str, Sequence[Reading]]
# The field of an operand, and a finding about its value.
ValueFault = tuple[str, Finding]

_FORMS_REMEMBERED = 8192


class Variant(NamedTuple):
    """A form, with the findings and the target features that follow from it alone."""

    form: Form
    faults: tuple[Finding, ...]
    features: tuple[Feature, ...]


class Family:
    """A kind of instruction, such as the tensor load. There is one instance for each tuple class `cls`.

    The fields of that class declare their roles. A subclass adds the rest: it sets the class variables, and overrides
    the methods under "Rules" and "Samples".
    """

    name: ClassVar[str]
    # The group under which a report of `scan` lists every such instruction. Others are listed only with a finding.
    listed_as: ClassVar[str | None] = None
    # What a target must have for every such instruction, the most basic first. A field's role says what that needs.
    needs: ClassVar[Sequence[Feature]] = ()
    effects: ClassVar[Sequence[Effect | If]] = ()
    ptx: ClassVar[Ptx]
    # By LLVM version. A family with no intrinsic is written as inline assembly.
    llvm: ClassVar[Mapping[int, Sequence[Llvm]]] = {}
    # Older calls that an LLVM version upgrades when it reads them. They are read here too, but never written.
    upgraded: ClassVar[Mapping[int, Sequence[Llvm]]] = {}
    mlir: ClassVar[Mapping[int, Sequence[Mlir]]] = {}
    # Each operand that is both read and written, with the field that names its new value in LLVM IR and MLIR.
    updated: ClassVar[Mapping[str, str]] = {}
    # The operands that `scan` does not trace through registers, since another instruction shows the same fault.
    untraced: ClassVar[tuple[str, ...]] = ()
    # The derived traits that `parse` reports beside the fields.
    shown: ClassVar[tuple[str, ...]] = ()
    # The traits that are neither fields nor derived, such as those that only a text spells out.
    other_traits: ClassVar[tuple[str, ...]] = ()

    def __init__(self, cls: type[attrs.AttrsInstance]) -> None:
        declared = attrs.fields(cls)
        self.cls = cls
        self.roles: dict[str, Role] = {field.name: field.metadata[KEY] for field in declared}
        self.operands = {name: role for name, role in self.roles.items() if isinstance(role, OperandRole)}
        self.qualifiers = {name: role for name, role in self.roles.items() if isinstance(role, Qualifier)}
        self.defaults = {field.name: field.default for field in declared if field.default is not attrs.NOTHING}
        self.unset_fields: Fields = dict.fromkeys(self.roles) | self.defaults
        self.optional = frozenset(name for name, default in self.defaults.items() if default is None)
        # The qualifiers that are plain numbers or flags. The others have converters.
        plain_types: dict[object, type] = {bool: bool, int: int, int | None: int}
        self.plain_types = {
            field.name: plain_types[field.type]
            for field in declared
            if field.name in self.qualifiers and field.type in plain_types
        }
        given = {*self.qualifiers, *(f"{name}?" for name in self.operands)}
        given |= {f"{name}#" for name, role in self.operands.items() if role.many}
        self.trait_names = frozenset((*given, *self.derived(Form({}, given)), *self.other_traits))
        self._shaping = tuple(name for name, role in self.operands.items() if role.many or name in self.optional)
        self._qualifier_values = _picker(tuple(self.qualifiers))
        self._variant = functools.lru_cache(_FORMS_REMEMBERED)(self._new_variant)

    def fields_of(self, instance: object) -> Fields:
        return {name: getattr(instance, name) for name in self.roles}

    def form(self, traits: Traits) -> Form:
        """A form with these traits, which may be only those that a text has spelled so far."""
        return Form(traits, self.trait_names)

    def variant(self, fields: Fields) -> Variant:
        """The variant for normalised fields. It is cached, so the rules on forms run once for each."""
        shapes = tuple([_shape(fields[name]) for name in self._shaping])
        return self._variant(self._qualifier_values(fields), shapes)

    def _new_variant(self, qualifiers: tuple[object, ...], shapes: tuple[int, ...]) -> Variant:
        traits = dict(zip(self.qualifiers, qualifiers, strict=True))
        traits |= {f"{name}?": True for name in self.operands}
        for name, shape in zip(self._shaping, shapes, strict=True):
            traits[f"{name}?"] = shape != _ABSENT
            traits[f"{name}#"] = shape if shape >= 0 else None
        form = self.form(traits | dict(self.derived(self.form(traits))))
        return Variant(form, tuple(self.faults(form)), tuple(dict.fromkeys(self.features(form))))

    # Rules

    def settle(self, fields: Fields) -> Iterable[Finding]:
        """Set, in place, the fields that follow from others, and give the findings about literals and objects."""
        return ()

    def derived(self, form: Form) -> Traits:
        """The traits that follow from the others."""
        return {}

    def faults(self, form: Form) -> Iterable[Finding]:
        """What is wrong with the combination of qualifiers and operands."""
        return ()

    def spelling_faults(self, form: Form, spelled: Form) -> Iterable[Finding]:
        """The findings where a text spells out a derived trait, and the rest of the instruction disagrees."""
        return ()

    def features(self, form: Form) -> Iterable[Feature]:
        """What a target must have. A family overrides this only for what a combination of fields needs."""
        yield from self.needs
        for name, role in self.roles.items():
            if isinstance(role.needs, Feature):
                if self._is_given(form, name):
                    yield role.needs
            elif role.needs and form.traits[name] in role.needs:
                yield role.needs[form.traits[name]]

    def _is_given(self, form: Form, field: str) -> bool:
        if field in self.operands:
            return form.has(field)
        return form.traits[field] not in (None, self.defaults.get(field))

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        """Decode each possible value of each descriptor, and check it against the form and the other descriptors."""
        return {}

    def matrices(self, form: Form, readings: Readings) -> Mapping[str, MatrixShape]:
        """The operands that lie in shared memory behind a descriptor, where the readings settle their shape."""
        return {}

    def tmem_extents(self, form: Form, readings: Readings) -> Mapping[str, TmemExtent]:
        """The lanes and columns that each operand in tensor memory takes, at the least."""
        return {}

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterable[ValueFault]:
        """The findings about operands other than descriptors. The caller passes only values that surely occur."""
        return ()

    def meanings(self, form: Form) -> Mapping[str, str]:
        """What each field is for."""
        return {name: role.about for name, role in self.roles.items()}

    def width_of(self, form: Form, operand: str) -> int:
        """The bits of an operand, which a form may narrow."""
        return self.operands[operand].width

    def register_type(self, form: Form, field: str) -> str | None:
        """The LLVM type of an operand of inline assembly, if it is no integer of the operand's width."""
        return None

    # Samples

    def sample_settings(self) -> Iterator[Fields]:
        """Choices for the fields that only make sense together. The other fields vary freely."""
        yield {}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        """By rule: changes to a legal instruction of this form that break that rule and no other."""
        return {}


@functools.lru_cache(_FORMS_REMEMBERED)
def effects_of(family: Family, form: Form) -> tuple[Effect, ...]:
    return tuple(effects_in(family.effects, form))


_ABSENT, _ONE_NAME = -2, -1


def _shape(operand: object) -> int:
    if type(operand) is tuple:
        return len(operand)
    return _ABSENT if operand is None else _ONE_NAME


def _picker(names: tuple[str, ...]) -> Callable[[Fields], tuple[object, ...]]:
    """A quick function that gives these fields as a tuple, which `itemgetter` does only for two names or more."""
    return operator.itemgetter(*names) if len(names) > 1 else lambda fields: tuple([fields[name] for name in names])


# The families whose files have been imported so far. `registry.py` finds the others.
FAMILIES: dict[str, Family] = {}
