"""Expands a family's LLVM table into the signatures of single intrinsics, and packs and unpacks their arguments."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding, bad_argument
from gpudesc.intrinsics.dialects.tables.llvm import PREFIX, VERSIONS, Llvm, Param, Passed, Type
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, Numbers, Part, Speller, TraitText, traits_in
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import comparable
from gpudesc.intrinsics.model.registry import every_family
from gpudesc.phrases import one_of, quote


class ArgumentSource(NamedTuple):
    """Where one argument comes from: its parameter and, if that spreads a sequence, the index into it."""

    param: Param
    item: int | None


class LlvmSignature:
    """The name and the types of one intrinsic: a row of a table, with a value for each trait in its name."""

    def __init__(self, family: Family, row: Llvm, spelled: Traits) -> None:
        self.family, self.row, self.spelled = family, row, spelled
        form = family.form(spelled)
        self.name = PREFIX + Speller("LLVM", family.name, form).text(*row.name, *row.suffix)
        self.places: list[ArgumentSource] = []
        for param in row.params:
            if spelled.get(f"{param.field}?", True):
                items = range(param.length(form)) if param.length else [None]
                self.places += [ArgumentSource(param, item) for item in items]
        self.types = tuple(_type(place.param.type, form) for place in self.places)
        self.fields = tuple(_label(place.param) for place in self.places)
        self.result_types = {result.field: _type(result.type, form) for result in row.results}

    def read(self, values: Sequence[object]) -> tuple[Fields, list[Finding]]:
        """The fields of a call. An immediate that is no legal constant becomes None, with a finding."""
        fields: Fields = {}
        sequences: dict[str, list[object]] = {param.field: [] for param in self.row.params if param.length}
        unused, findings = [], list[Finding]()
        for (param, item), value in zip(self.places, values, strict=True):
            if param.passed is Passed.FLAG:
                findings += _must_be_constant(param, value)
                if value == 0:
                    unused.append(param.field)
            elif param.passed is Passed.IMMEDIATE:
                fields[param.field] = _immediate(param, value, findings)
            elif item is None:
                fields[param.field] = value
            else:
                sequences[param.field].append(value)
        fields |= {name: tuple(items) for name, items in sequences.items()}
        return fields | dict.fromkeys(unused), findings


def _type(kind: Type, form: Form) -> str:
    if isinstance(kind, TraitText):
        return kind.spellings[form.traits[kind.trait]]
    return kind if isinstance(kind, str) else kind(form)


def _label(param: Param) -> str:
    return f"use_{param.field}" if param.passed is Passed.FLAG else param.field


def _must_be_constant(param: Param, value: object) -> list[Finding]:
    if isinstance(value, int):
        return []
    return [SIGNATURE.error(f"the {param.passed.name.lower()} for {param.field} is {quote(value)}, must be a constant")]


def _immediate(param: Param, value: object, findings: list[Finding]) -> object:
    findings += _must_be_constant(param, value)
    if not isinstance(value, int):
        return None
    if param.codes is None:
        return value
    if value not in param.codes:
        wanted = one_of(f"{code} ({meaning})" if code != meaning else code for code, meaning in param.codes.items())
        findings.append(SIGNATURE.error(f"the immediate for {param.field} is {quote(value)}, must be {wanted}"))
    return param.codes.get(value)


def check_version(version: object) -> None:
    if type(version) is not int or version not in VERSIONS:
        raise bad_argument(f"the LLVM version is {quote(version)}, must be {one_of(VERSIONS)}")


class Packer(NamedTuple):
    """Writes the arguments for one form. `fixed` holds those that the form settles, and None for the others."""

    signature: LlvmSignature
    fixed: tuple[object, ...]

    def values(self, fields: Fields) -> tuple[object, ...]:
        values = list(self.fixed)
        for index, (param, item) in enumerate(self.signature.places):
            if values[index] is None:
                operand = fields[param.field]
                if item is not None and isinstance(operand, tuple):
                    operand = operand[item]
                values[index] = operand if type(operand) is str else comparable(operand)
        return tuple(values)


@functools.lru_cache(maxsize=8192)
def packer_for(family: Family, form: Form, version: int) -> Packer:
    speller = Speller(f"LLVM {version}", family.name, form)
    row = speller.choose(family.llvm[version])
    named = [*row.when, *traits_in((*row.name, *row.suffix))]
    speller.text(*row.name, *row.suffix)  # Raises if the name cannot be spelled.
    speller.require_defaults(family.defaults, [*named, *(param.field for param in (*row.params, *row.results))])
    signature = LlvmSignature(family, row, {trait: form.traits[trait] for trait in named})
    return Packer(signature, tuple(_fixed_value(place.param, speller) for place in signature.places))


def _fixed_value(param: Param, speller: Speller) -> object:
    form = speller.form
    if param.passed is Passed.FLAG:
        return form.has(param.field)
    if param.passed is Passed.PADDED:
        return None if form.has(param.field) else 0
    if param.passed is Passed.VALUE:
        return None
    if param.codes is None:
        return form.traits[param.field]
    for code, meaning in param.codes.items():
        if meaning == form.traits[param.field]:
            return code
    raise speller.inexpressible(param.field)


class SignatureMatch(NamedTuple):
    """A signature that has a given name in one LLVM version. If it `is_upgraded`, that version only reads it."""

    version: int
    signature: LlvmSignature
    is_upgraded: bool


@functools.lru_cache(maxsize=1024)
def signatures_named(name: str) -> tuple[SignatureMatch, ...]:
    found = []
    for version in VERSIONS:
        for family in every_family():
            for is_upgraded, table in ((False, family.llvm), (True, family.upgraded)):
                for row in table.get(version, ()):
                    signatures = (LlvmSignature(family, row, spelled) for spelled in _spelled_by(name, row))
                    found += [SignatureMatch(version, signature, is_upgraded) for signature in signatures]
    return tuple(found)


def _spelled_by(name: str, row: Llvm) -> Iterator[Traits]:
    """Each setting of the traits that gives this name, with its suffix or without."""
    for traits, rest in spellings_at(name, (PREFIX, *row.name), row.when):
        if rest:
            yield from (whole for whole, left in spellings_at(rest, row.suffix, traits) if not left)
        else:
            yield from _every_setting(row.suffix, traits)


def _every_setting(parts: Sequence[Part], traits: Traits) -> list[Traits]:
    settings = [traits]
    for piece in parts:
        if isinstance(piece, TraitText) and piece.trait not in traits:
            settings = [{**setting, piece.trait: value} for setting in settings for value in piece.spellings]
    return settings


def spellings_at(text: str, parts: Sequence[Part], traits: Traits) -> Iterator[tuple[Traits, str]]:
    """Each way in which `text` begins with these parts: the traits so far, and the rest of the text."""
    if not parts:
        yield traits, text
        return
    for more, length in _readings_of(parts[0], text):
        if all(traits.get(trait, value) == value for trait, value in more.items()):
            yield from spellings_at(text[length:], parts[1:], {**traits, **more})


def _readings_of(part: Part, text: str) -> Iterator[tuple[Mapping[str, object], int]]:
    if isinstance(part, Numbers):
        if match := re.match(part.pattern, text):
            yield {trait: int(digits) for trait, digits in match.groupdict().items()}, match.end()
    elif isinstance(part, TraitText):
        for value, spelling in part.spellings.items():
            if text.startswith(spelling):
                yield {part.trait: value}, len(spelling)
    elif text.startswith(part):
        yield {}, len(part)
