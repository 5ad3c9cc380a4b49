"""`Draft`: an instruction's fields as they were given or read, legal or not."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.known import KnownBits
from gpudesc.findings import DescriptorError, Finding, errors_in
from gpudesc.intrinsics.model.effects import Effect
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, effects_of
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import constant, stored_form
from gpudesc.intrinsics.model.roles import OperandRole
from gpudesc.targets import Feature


class Draft(NamedTuple):
    """One instruction, legal or not: its family, its fields and what follows from them alone.

    A field that is absent or could not be read is None. With no `form`, too little was read to judge the rest.
    `faults` are the findings that hold on every target and for all values of the operands. `features` are what a
    target must have.
    """

    family: Family
    fields: Fields
    form: Form | None
    faults: tuple[Finding, ...]
    features: tuple[Feature, ...] = ()

    @property
    def is_well_formed(self) -> bool:
        return self.form is not None and not errors_in(self.faults)

    @property
    def effects(self) -> tuple[Effect, ...]:
        """What the instruction does. There are none without a form."""
        return effects_of(self.family, self.form) if self.form else ()

    def width_of(self, operand: str) -> int:
        return self.family.width_of(self.form or self.family.form({}), operand)

    def followed(self) -> Iterator[tuple[str, object, OperandRole]]:
        """The operands whose values some rule needs: each as its key in `OperandValues`, itself and its role."""
        for name, role in self.family.operands.items():
            operand = self.fields[name]
            if operand is None or not role.is_followed or self.form is None:
                continue
            if isinstance(operand, tuple):
                yield from ((f"{name}[{index}]", item, role) for index, item in enumerate(operand))
            else:
                yield name, operand, role

    def constants(self) -> OperandValues:
        """The values of those followed operands that are constants."""
        numbers = ((key, constant(operand), role) for key, operand, role in self.followed())
        return {key: [KnownBits.exactly(number, role.width)] for key, number, role in numbers if number is not None}


def draft_of(family: Family, fields: Fields, *, is_read: bool = False) -> Draft:
    """The draft of these fields, which are normalised in place. If they come from text, a qualifier may be None."""
    faults: list[Finding] = []
    for name, role in family.operands.items():
        operand = fields[name]
        is_plain_name = type(operand) is str and operand[:1] == "%" and (role.vector or not role.many)
        if is_plain_name or (operand is None and name in family.optional):
            continue
        try:
            fields[name] = stored_form(operand, name, role)
        except DescriptorError as error:
            faults += error.findings
            fields[name] = None
    for name, kind in family.plain_types.items():
        setting = fields[name]
        if type(setting) is kind or (setting is None and (is_read or name in family.optional)):
            continue
        try:
            fields[name] = to_flag(setting, name) if kind is bool else to_integer(setting, name)
        except DescriptorError as error:
            faults += error.findings
            fields[name] = None
    if faults:
        return Draft(family, fields, None, tuple(faults))
    faults += family.settle(fields)
    form, form_faults, features = family.variant(fields)
    return Draft(family, fields, form, (*form_faults, *faults), features)


def read_draft(family: Family, operands: Mapping[str, object], spelled: Traits, faults: Iterable[Finding]) -> Draft:
    """The draft of a text that has these operands, and whose name or modifiers spell these traits."""
    fields = {**family.unset_fields, **_fields_among(family, spelled), **operands}
    for name, operand in operands.items():
        # LLVM IR and MLIR may spell a vector of one constant as that constant.
        if type(operand) is int and name in family.operands and family.operands[name].vector:
            fields[name] = (operand,)
    draft = draft_of(family, fields, is_read=True)
    disagreements = family.spelling_faults(draft.form, family.form(spelled)) if draft.form else ()
    return draft._replace(faults=(*faults, *disagreements, *draft.faults))


def partial_draft(family: Family, operands: Mapping[str, object], spelled: Traits, faults: Iterable[Finding]) -> Draft:
    """A draft without a form, for a text whose operands do not fit its opcode or signature."""
    fields = dict.fromkeys(family.roles) | _fields_among(family, spelled) | dict(operands)
    return Draft(family, fields, None, tuple(faults))


def _fields_among(family: Family, traits: Traits) -> Fields:
    return {name: value for name, value in traits.items() if name in family.roles}
