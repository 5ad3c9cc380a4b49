"""Reads an MLIR op into a draft."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.findings import DescriptorError, InputError, unreadable
from gpudesc.intrinsics.dialects.signatures import spellings_at
from gpudesc.intrinsics.model.draft import Draft, read_draft
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.registry import every_family
from gpudesc.intrinsics.tables.llvm import VERSIONS
from gpudesc.intrinsics.tables.mlir import PREDICATE, REQUIRED, Mlir, Property, Value
from gpudesc.intrinsics.tables.pieces import SIGNATURE, unmodelled
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.mlir import OpSyntax, Setting

_SEGMENTS = "operandsegmentsizes"


class _Candidate(NamedTuple):
    family: Family
    op: Mlir
    spelled: Traits


def _candidates(name: str) -> Iterator[_Candidate]:
    """The newest version first, since it has the most."""
    for version in reversed(VERSIONS):
        for family in every_family():
            for op in family.mlir.get(version, ()):
                spellings = spellings_at(name, ("nvvm.", *op.name), op.when)
                yield from (_Candidate(family, op, spelled) for spelled, rest in spellings if not rest)


def read_op(syntax: OpSyntax) -> tuple[Draft, str | None]:
    """The draft and the op's predicate. Where versions differ, any one that reads the text will do."""
    failures: list[DescriptorError] = []
    for candidate in _candidates(syntax.name):
        try:
            return _read(syntax, candidate)
        except InputError as error:
            failures.append(error)
    hint = "docs/intrinsics.md lists the ops that it knows."
    raise failures[0] if failures else unmodelled(f"gpudesc does not model the MLIR op {quote(syntax.name)}", hint)


def _read(syntax: OpSyntax, candidate: _Candidate) -> tuple[Draft, str | None]:
    family, op, spelled = candidate
    values = [value for value in op.operands if spelled.get(f"{value.field}?", True)]
    names = _operand_names(syntax, values, family)
    predicate = next(iter(names.pop(PREDICATE, [])), None)
    fields: Fields = {}
    for field, given in names.items():
        operands = tuple(syntax.constants.get(name, name) for name in given)
        role = family.operands.get(field)
        if role and role.many and not role.vector:
            fields[field] = operands
        elif operands:
            fields[field] = operands[0]
    faults = []
    for field in fields.keys() & family.qualifiers.keys():
        if not isinstance(fields[field], int):
            hint = "Paste the op that defines it before this one, on the same line."
            raise unreadable(f"{field} must be a constant, and {quote(fields[field])} is not known to be one", hint)
    if predicate and (clashing := [field for field in op.unguarded if field in fields]):
        faults.append(SIGNATURE.error(f"MLIR takes no {one_of(clashing)} with a predicate", "Branch around the op."))
    fields |= {field: f"%{field}" for field in op.results if field not in family.optional}
    fields |= zip(op.results, syntax.results, strict=False)
    traits = {**spelled, **op.from_types(_types(syntax, op, names)), **_traits(syntax, op)}
    traits |= op.combined(Form(traits))
    return read_draft(family, fields, traits, faults), predicate


def _operand_names(syntax: OpSyntax, values: Sequence[Value], family: Family) -> dict[str, list[str]]:
    """The names of the values that each field is given."""
    labelled = {value.label: value.field for value in values if value.label and not syntax.is_generic}
    if unknown := syntax.labelled.keys() - labelled.keys():
        raise unmodelled(f"gpudesc does not model the operand {quote(min(unknown))} of {syntax.name}")
    in_order = [value.field for value in values if value.label not in labelled]
    sizes = _segment_sizes(syntax, len(in_order))
    if sum(sizes) != len(syntax.operands) or len(sizes) > len(in_order):
        raise unreadable(f"{syntax.name} has {count(len(syntax.operands), 'operand')}", _expected(values))
    rest = iter(syntax.operands)
    names = {field: [next(rest) for _ in range(size)] for field, size in zip(in_order, sizes, strict=False)}
    names |= {labelled[label]: given for label, given in syntax.labelled.items()}
    for value in values:
        given = names.get(value.field, [])
        is_needed = value.in_name or (value.field not in family.defaults and value.field != PREDICATE)
        if is_needed and not given:
            raise unreadable(f"{syntax.name} lacks the operand {value.field}", _expected(values))
        if mistyped := [name for name in given if not re.fullmatch(r"%[\w$.#-]+", name)]:
            raise unreadable(f"{quote(mistyped[0])} is not an MLIR value")
    return names


def _expected(values: Sequence[Value]) -> str:
    return f"Expected: {', '.join(value.label or f'%{value.field}' for value in values) or 'no operands'}"


def _segment_sizes(syntax: OpSyntax, fields: int) -> list[int]:
    for setting in syntax.settings:
        if setting.key == _SEGMENTS and syntax.is_generic:
            return [int(size) for size in re.findall(r"\d{1,4}", setting.word)]
    return [1] * min(len(syntax.operands), fields)


def _types(syntax: OpSyntax, op: Mlir, names: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The type of each field that the text gives one for."""
    if op.typed is None or syntax.is_generic:
        typed = [value.field for value in op.operands for _ in names.get(value.field, ())]
        typed += op.results
    else:
        typed = list(op.typed)
    return dict(zip(typed, syntax.types, strict=False))


def _traits(syntax: OpSyntax, op: Mlir) -> Traits:
    properties = op.properties
    traits = {entry.trait: entry.default for entry in properties if entry.default is not REQUIRED}
    for setting in syntax.settings:
        if setting.key != _SEGMENTS and setting.word not in op.fillers:
            entry, word = _property_for(setting, properties, syntax.name)
            traits[entry.trait] = _meaning(entry, word, syntax.name)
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
