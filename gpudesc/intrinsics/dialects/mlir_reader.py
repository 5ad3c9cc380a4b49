"""Reads an MLIR op into a draft."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.findings import DescriptorError, Finding, InputError, errors_in, unreadable
from gpudesc.intrinsics.dialects.mlir_types import accepted_types, declared_types, given_types, type_faults
from gpudesc.intrinsics.dialects.signatures import spellings_at
from gpudesc.intrinsics.dialects.tables.llvm import VERSIONS
from gpudesc.intrinsics.dialects.tables.mlir import PREDICATE, REQUIRED, Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, unmodelled
from gpudesc.intrinsics.model.draft import Draft, read_draft
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Traits
from gpudesc.intrinsics.model.registry import every_family
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.mlir import OpSyntax, Setting, is_spelled_out, spelled_entry

_SEGMENTS = "operandsegmentsizes"


class MlirInstruction(NamedTuple):
    """An op that was read: its draft, its predicate, and the names of the attributes that MLIR ignores on it."""

    draft: Draft
    predicate: str | None
    discarded: tuple[str, ...]


class _Candidate(NamedTuple):
    """A row of a family's MLIR table that has the op's name, with the traits which that name spells."""

    family: Family
    op: Mlir
    spelled: Traits
    version: int


def _candidates(name: str) -> Iterator[_Candidate]:
    """The rows that have this name. Those of the newest version come first, since it has the most attributes."""
    for version in reversed(VERSIONS):
        for family in every_family():
            for op in family.mlir.get(version, ()):
                spellings = spellings_at(name, ("nvvm.", *op.name), op.when)
                yield from (_Candidate(family, op, spelled, version) for spelled, rest in spellings if not rest)


def read_op(syntax: OpSyntax) -> MlirInstruction:
    """Read an op by each version's table, and keep the first reading with the fewest errors."""
    candidates = list(_candidates(syntax.name))
    own = {_SEGMENTS, *(name.lower() for each in candidates for name in each.op.attribute_names)}
    discarded = tuple(each.key for each in syntax.settings if each.may_be_discarded and each.key not in own)
    kept = [setting for setting in syntax.settings if not setting.may_be_discarded or setting.key in own]
    readings, failures = list[tuple[Draft, str | None]](), list[DescriptorError]()
    for candidate in candidates:
        try:
            readings.append(_read(syntax._replace(settings=kept), candidate))
        except InputError as error:
            failures.append(error)
    if readings:
        return MlirInstruction(*min(readings, key=lambda reading: len(errors_in(reading[0].faults))), discarded)
    hint = "docs/intrinsics.md lists the ops that it knows."
    raise failures[0] if failures else unmodelled(f"gpudesc does not model the MLIR op {quote(syntax.name)}", hint)


def _read(syntax: OpSyntax, candidate: _Candidate) -> tuple[Draft, str | None]:
    family, op, spelled, version = candidate
    values = [value for value in op.operands if spelled.get(f"{value.field}?", True)]
    names = _operand_names(syntax, values, candidate)
    given, faults = given_types(syntax, op, names, family.optional)
    declared = declared_types(syntax, names)
    types = {field: kind for field, kind in (*declared, *given) if is_spelled_out(kind)}
    traits = {**spelled, **op.from_types(types), **_traits(syntax, op, faults)}
    traits |= op.combined(family.form(traits))
    for value in values:
        if len(value.types) > 1 and names.get(value.field) and value.field not in types:
            hint = "Paste the op up to its end, with its types spelled out."
            raise unreadable(f"{syntax.name} gives no type for {value.field}, which decides what the op does", hint)
    fields = _operand_fields(syntax, names, family)
    # A result that the text does not name goes by the name of its field, unless the op may do without.
    fields |= {field: f"%{field}" for field in op.results if field not in family.optional}
    fields |= zip(op.results, syntax.results, strict=False)
    draft = read_draft(family, fields, traits, faults)
    predicate = next(iter(names.get(PREDICATE, [])), None)
    refusals = [*type_faults([*given, *declared], accepted_types(draft, op, version))]
    if draft.form and draft.is_well_formed:
        # The op has a result if it gives a type for one, whether or not the text names it.
        present = {f"{field}?": True for field, _ in given} | {f"{PREDICATE}?": bool(predicate)}
        refusals += _refusals(op, {**draft.form.traits, **present})
    return draft._replace(faults=(*refusals, *draft.faults)), predicate


def _operand_fields(syntax: OpSyntax, names: Mapping[str, Sequence[str]], family: Family) -> Fields:
    """The names or constants that each field is given."""
    fields: Fields = {}
    for field, given in names.items():
        operands = tuple(syntax.constants.get(name, name) for name in given)
        role = family.operands.get(field)
        if role and role.many and not role.vector:
            fields[field] = operands
        elif len(operands) > 1:
            raise unreadable(f"{syntax.name} has {len(operands)} operands for {field}", "Give one.")
        elif operands and field != PREDICATE:
            fields[field] = operands[0]
    for field in fields.keys() & family.qualifiers.keys():
        if not isinstance(fields[field], int):
            hint = "Paste the op that defines it before this one, on the same line."
            raise unreadable(f"{field} must be a constant, and {quote(fields[field])} is not known to be one", hint)
    return fields


def _refusals(op: Mlir, traits: Traits) -> Iterator[Finding]:
    """The errors for combinations that the ISA allows and MLIR's verifier does not."""
    for field, limits in op.limits.items():
        hint = "Branch around the op." if field == PREDICATE else None
        for trait, allowed in limits.items() if traits.get(f"{field}?") or traits.get(field) else ():
            value = traits[trait]
            if value not in allowed:
                what = trait.removesuffix("?") if value is True else f"{trait} {value}"
                yield SIGNATURE.error(f"MLIR takes no {what} with a {field}", hint)


def _operand_names(syntax: OpSyntax, values: Sequence[Value], candidate: _Candidate) -> dict[str, list[str]]:
    """The names of the values that each field is given."""
    labelled = {value.label: value.field for value in values if value.label and not syntax.is_generic}
    if unknown := syntax.labelled.keys() - labelled.keys():
        raise unmodelled(f"gpudesc does not model the operand {quote(min(unknown))} of {syntax.name}")
    in_order = [value.field for value in values if value.label not in labelled]
    sizes = _segment_sizes(syntax, len(in_order), has_segments=candidate.op.has_segments)
    if sum(sizes) != len(syntax.operands) or len(sizes) > len(in_order):
        raise unreadable(f"{syntax.name} has {count(len(syntax.operands), 'operand')}", _expected(values))
    rest = iter(syntax.operands)
    names = {field: [next(rest) for _ in range(size)] for field, size in zip(in_order, sizes, strict=False)}
    names |= {labelled[label]: given for label, given in syntax.labelled.items()}
    for value in values:
        given = names.get(value.field, [])
        if not given and _is_needed(value, candidate):
            raise unreadable(f"{syntax.name} lacks the operand {value.field}", _expected(values))
        if mistyped := [name for name in given if not re.fullmatch(r"%[\w$.#-]+", name)]:
            raise unreadable(f"{quote(mistyped[0])} is not an MLIR value")
    return names


def _is_needed(value: Value, candidate: _Candidate) -> bool:
    family = candidate.family
    if value.field == PREDICATE:
        return False
    if value.field in family.qualifiers:
        return value.field not in family.optional
    return bool(candidate.spelled.get(f"{value.field}?")) or value.field not in family.defaults


def _expected(values: Sequence[Value]) -> str:
    return f"Expected: {', '.join(value.label or f'%{value.field}' for value in values) or 'no operands'}"


def _segment_sizes(syntax: OpSyntax, fields: int, *, has_segments: bool) -> list[int]:
    """The number of operands in each positional field."""
    if not (has_segments and syntax.is_generic):
        return [1] * min(len(syntax.operands), fields)
    words = next((setting.word for setting in syntax.settings if setting.key == _SEGMENTS), "")
    sizes = [int(size) for size in re.findall(r"\d{1,4}", words)]
    if len(sizes) != fields:
        raise unreadable(f"{syntax.name} needs operandSegmentSizes with {fields} numbers")
    return sizes


def _traits(syntax: OpSyntax, op: Mlir, faults: list[Finding]) -> Traits:
    """The traits that the op's attributes give. An attribute of the wrong type adds a finding to `faults`."""
    properties = op.properties
    traits = {entry.trait: entry.default for entry in properties if entry.default is not REQUIRED}
    for setting in syntax.settings:
        if setting.key != _SEGMENTS and setting.word not in op.fillers:
            entry, word = _property_for(setting, properties, syntax.name)
            traits[entry.trait] = _meaning(entry, word, syntax.name)
            if setting.spelling and setting.spelling != spelled_entry(wanted := entry.template.format(word)):
                faults.append(SIGNATURE.error(f"the attribute {entry.name} has the wrong type", f"Write {wanted}."))
    if missing := [entry for entry in properties if entry.trait not in traits]:
        names = dict.fromkeys(filter(None, [missing[0].name, missing[0].short_name]))
        raise unreadable(
            f"{syntax.name} names no {missing[0].trait}", f"Expected {one_of(f'{n} = ...' for n in names)}"
        )
    return traits


def _property_for(setting: Setting, properties: Sequence[Property], op_name: str) -> tuple[Property, str]:
    """The property that a setting is for, and its word."""
    for entry in properties:
        names = (entry.name.lower(), entry.short_name)
        if setting.key:
            if setting.key in names:
                return entry, setting.word
        elif setting.word in entry.unmodelled:
            return entry, setting.word
        elif setting.word in names:
            return entry, "true"
        elif setting.word in entry.words.values() if entry.words else setting.word.lstrip("-").isdecimal():
            return entry, setting.word
    raise unmodelled(f"gpudesc does not model the setting {quote(setting.key or setting.word)} of {op_name}")


def _meaning(entry: Property, word: str, op_name: str) -> object:
    if word in entry.unmodelled:
        raise unmodelled(f"gpudesc does not model {op_name} with {entry.name} {word}")
    if entry.words is None:
        if not re.fullmatch(r"-?\d{1,20}", word):
            raise unreadable(f"{entry.name} is {quote(word)}, must be a number")
        return int(word)
    for value, spelling in entry.words.items():
        if spelling.lower() == word:
            return value
    if word == "false" and "true" in entry.words.values():
        return entry.default
    raise unreadable(f"{op_name} has no {entry.trait} {quote(word)}", f"Use {one_of(entry.words.values())}.")
