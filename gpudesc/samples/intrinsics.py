"""Generates legal argument tuples of every variant, and illegal ones that break one rule, from the families."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from gpudesc.arguments import is_sequence
from gpudesc.descriptors.instruction import MmaDescriptor, class_for
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import Kind, Swizzle
from gpudesc.findings import DescriptorError, bad_argument, errors_in
from gpudesc.intrinsics import Intrinsic
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.judge import ALIGNMENT, findings_of, judge, supporting, targets_of
from gpudesc.intrinsics.model.mma_operands import idesc_qualifiers
from gpudesc.intrinsics.model.registry import every_family
from gpudesc.intrinsics.model.roles import OperandRole, Qualifier
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.samples.descriptors import Descriptors
from gpudesc.targets import Target, to_target

# In the order of their names, so that a new family does not change which one is the simplest.
_PUBLIC = {family.cls: family for family in sorted(every_family(), key=lambda family: family.cls.__name__)}
CLASSES = tuple(_PUBLIC)
_PLAIN_SWIZZLES = (Swizzle.NONE, Swizzle.B32, Swizzle.B64, Swizzle.B128)


class Sample(NamedTuple):
    """A legal variant with names as operands."""

    family: Family
    form: Form
    fields: Fields
    targets: Mapping[Target, str]

    def build(self, fields: Fields) -> Intrinsic:
        made = self.family.cls(**fields)
        assert isinstance(made, Intrinsic)
        return made


def _options(family: Family, name: str) -> Sequence[object]:
    role = family.roles[name]
    if isinstance(role, Qualifier):
        return role.samples
    return (None, f"%{name}") if name in family.optional else (f"%{name}",)


def combinations(family: Family, fixed: tuple[tuple[str, object], ...] = ()) -> Iterator[Fields]:
    """Every combination of qualifiers and optional operands that has the `fixed` fields, legal or not."""
    for setting in family.sample_settings():
        setting = setting | dict(fixed)
        free = [name for name in family.roles if name not in setting]
        for values in itertools.product(*(_options(family, name) for name in free)):
            yield setting | dict(zip(free, values, strict=True))


@functools.cache
def variants(cls: type, fixed: tuple[tuple[str, object], ...] = ()) -> list[Sample]:
    """Every legal variant of a class that has the `fixed` fields."""
    family, found = _PUBLIC[cls], {}
    for fields in combinations(family, fixed):
        draft = draft_of(family, fields)
        if not (draft.form and draft.is_well_formed) or (fixed and errors_in(findings_of(draft))):
            continue
        # A fixed constant, such as a descriptor, may rule out targets.
        if targets := targets_of(draft) if fixed else supporting(draft.features):
            found[tuple(draft.fields.items())] = Sample(family, draft.form, draft.fields, targets)
    return list(found.values())


@functools.cache
def _instruction_descriptors(
    kind: Kind, target: Target, qualifiers: tuple[tuple[str, object], ...]
) -> Descriptors[MmaDescriptor]:
    return Descriptors(class_for(kind), {"kind": kind, "target": target, **dict(qualifiers)})


def _mistakes(sample: Sample) -> Mapping[str, Sequence[Fields]]:
    """By rule, the changes that break it: the family's own `mistakes`, and each address off its alignment."""
    aligned = ((name, role.aligned) for name, role in sample.family.operands.items() if sample.form.has(name))
    misaligned: list[Fields] = [{name: alignment // 2} for name, alignment in aligned if alignment > 1]
    found = dict(sample.family.mistakes(sample.form))
    if misaligned:
        found[ALIGNMENT.name] = misaligned
    return found


class Intrinsics:
    """A source of tuples of one class, or of all. A constraint fixes `target` or a field to one or more values."""

    def __init__(self, cls: type[Intrinsic] | None, constraints: Mapping[str, object]) -> None:
        if cls not in (None, Intrinsic, *CLASSES):
            raise bad_argument(f"{quote(cls)} is no intrinsic class", f"Use {one_of(c.__name__ for c in CLASSES)}.")
        self._fixed = {name: value for name, value in constraints.items() if name != "target"}
        self._targets = [to_target(target) for target in listed(constraints.get("target") or Target)]
        classes = [other for other in CLASSES if cls in (None, Intrinsic, other)]
        self._families = [matching for other in classes if (matching := self._matching(other))]
        if not self._families:
            raise bad_argument(f"no legal tuple has {', '.join(f'{k}={quote(v)}' for k, v in constraints.items())}")

    def _matching(self, cls: type) -> list[Sample]:
        family = _PUBLIC[cls]
        if not self._fixed.keys() <= {*family.roles, *family.shown}:
            return []
        converters = {field.name: field.converter for field in attrs.fields(family.cls) if field.converter}
        lists = {name for name, role in family.operands.items() if role.many}
        try:
            wanted = {
                name: [
                    converters[name](item) if name in converters else item
                    for item in listed(value, of_sequences=name in lists)
                ]
                for name, value in self._fixed.items()
            }
        except DescriptorError:
            # Another family may have a field of this name that takes the value.
            if sum(self._fixed.keys() <= other.roles.keys() for other in _PUBLIC.values()) == 1:
                raise
            return []
        # The usual variants have only a few values of a number such as n, and names as their operands.
        unusual = {
            name: [(name, tuple(value) if is_sequence(value) else value) for value in values]
            for name, values in wanted.items()
            if name in family.roles and any(value not in _options(family, name) for value in values)
        }
        usual = {name: values for name, values in wanted.items() if name not in unusual}
        return [
            sample
            for fixed in itertools.product(*unusual.values())
            for sample in variants(cls, fixed)
            if all({**sample.form.traits, **sample.fields}[name] in values for name, values in usual.items())
            and any(target in sample.targets for target in self._targets)
        ]

    def legal(self, chooser: Chooser) -> Intrinsic:
        """A variant, with constants for some of its operands where they keep it legal."""
        sample = chooser.pick(chooser.pick(self._families))
        target = chooser.pick([target for target in self._targets if target in sample.targets])
        fields = sample.fields
        for change in _constants(chooser, sample, target):
            draft = draft_of(sample.family, fields | change)
            is_legal = draft.is_well_formed and not errors_in(judge(draft, draft.constants(), target).findings)
            if is_legal and not change.keys() & self._fixed.keys():
                fields = draft.fields
        return sample.build(fields)

    @functools.cached_property
    def _breakable(self) -> dict[str, list[Sample]]:
        found: dict[str, list[Sample]] = {}
        for sample in itertools.chain(*self._families):
            for rule in _mistakes(sample):
                found.setdefault(rule, []).append(sample)
        return found

    def rules(self) -> list[str]:
        return sorted(self._breakable)

    def illegal(self, chooser: Chooser, rule: str) -> Illegal:
        """Fields that break this rule alone. In some variants a change breaks two, so the next ones are tried."""
        samples = self._breakable[rule]
        first = chooser.below(len(samples))
        for sample in (*samples[first:], *samples[:first]):
            changed = [sample.fields | change for change in _mistakes(sample)[rule]]
            if fitting := [fields for fields in changed if _broken_rules(sample.family, fields) == {rule}]:
                return Illegal(rule, sample.family.cls, chooser.pick(fitting))
        raise bad_argument(f"no value here can break {rule} alone")


def _broken_rules(family: Family, fields: Fields) -> set[str]:
    return {finding.rule for finding in errors_in(findings_of(draft_of(family, dict(fields))))}


def _constants(chooser: Chooser, sample: Sample, target: Target) -> Iterator[Fields]:
    for name, role in sample.family.roles.items():
        given = sample.fields[name]
        if isinstance(role, Qualifier):
            if role.most and given == 0 and chooser.maybe():
                yield {name: chooser.below(role.most + 1)}
        elif given is not None and not (role.holds or role.is_result or role.vector) and chooser.maybe():
            width = sample.family.width_of(sample.form, name)
            if isinstance(given, tuple):
                yield {name: [_number(chooser, role, width) for _ in given]}
            else:
                yield {name: _number(chooser, role, width)}
        elif role.vector and given is not None and not role.is_result and chooser.maybe():
            # Only one length suits the form, and the judge knows which.
            for length in (4, 8):
                yield {name: [_number(chooser, role, role.width) for _ in range(length)]}
    if chooser.maybe():
        yield from _descriptors(chooser, sample, target)


def _number(chooser: Chooser, role: OperandRole, width: int) -> int:
    """A random constant. Small ones are as likely as large ones, and half are multiples of 16, as sizes must be."""
    if role.named and chooser.maybe():
        return chooser.pick(list(role.named.values()))
    number = chooser.below(1 << 1 + chooser.below(width))
    multiple = 16 if role.checked and chooser.maybe() else role.aligned
    return number - number % multiple


def _descriptors(chooser: Chooser, sample: Sample, target: Target) -> Iterator[Fields]:
    """An instruction descriptor that suits the form, and matrix descriptors that suit that."""
    idesc: MmaDescriptor | None = None
    if kind := sample.form.shared.get("kind", Kind):
        idesc = _instruction_descriptors(kind, target, tuple(idesc_qualifiers(sample.form).items())).legal(chooser)
        yield {"idesc": idesc}
    for name, role in sample.family.operands.items():
        is_matrix = sample.form.has(name) and sample.family.width_of(sample.form, name) == 64
        cls = {"smem": SmemDescriptor, "wgmma": WgmmaDescriptor}.get(role.holds[0]) if role.holds else None
        if cls and is_matrix:
            swizzle = Swizzle.B128_ATOM32 if idesc and _needs_wide_atoms(idesc, name) else chooser.pick(_PLAIN_SWIZZLES)
            start = 1024 * chooser.below(128)
            yield {name: cls(start_address=start, leading_byte_offset=128, stride_byte_offset=1024, swizzle=swizzle)}


def _needs_wide_atoms(idesc: MmaDescriptor, operand: str) -> bool:
    transposed, element = (idesc.transpose_a, idesc.a_type) if operand == "a" else (idesc.transpose_b, idesc.b_type)
    return transposed and element.bits == 32
