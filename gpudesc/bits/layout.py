"""A format on one target under one kind: its fields, and which constraints a value breaks."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpudesc.bits.codes import CodeList
from gpudesc.bits.constraint import Constraint, Constraints, Qualifiers
from gpudesc.bits.defaults import Value
from gpudesc.bits.field import Field, Span, ones
from gpudesc.bits.known import KnownBits
from gpudesc.enums import Kind
from gpudesc.findings import Rule, Severity
from gpudesc.phrases import runs_of
from gpudesc.targets import Target


class ConstantBits(NamedTuple):
    """Bits that always hold one code, such as the version in a shared-memory descriptor."""

    span: Span
    code: int
    rule: Rule

    @property
    def pattern(self) -> int:
        return self.code << self.span.low


# One setting of the qualifiers, and the constraints that a value breaks under it.
Verdict = tuple[Qualifiers, list[Constraint]]


class BitLayout:
    """The fields and constraints of a format on one target under one kind.

    `modes` lists the legal settings of the qualifiers that every instruction has, such as cta_group.
    """

    def __init__(
        self,
        width: int,
        target: Target,
        kind: Kind | None,
        fields: Iterable[Field],
        constant: ConstantBits | None,
        modes: Sequence[Qualifiers],
    ) -> None:
        self.width = width
        self.target = target
        self.kind = kind
        self.modes = modes
        self.fields = {field.name: field for field in fields}
        self.constraints = Constraints(self.fields)
        self.constant: Field | None = None
        self.constant_bits = 0
        self._used = list(self.fields.values())
        if constant:
            self.constant = Field.fixed("version", constant.span.mask, f"Must be {constant.code}", target)
            self.constant_bits = constant.pattern
            self._used.append(self.constant)
            self.require_codes(constant.rule, self.constant, [constant.code])
        free = ones(width)
        for field in self._used:
            if field.mask & ~free:
                raise ValueError(f"{field.name} overlaps another field or leaves the value")
            free ^= field.mask
        self.reserved = self._reserved(free)

    def _reserved(self, mask: int) -> Field:
        return Field.fixed("reserved", mask, "Must be 0", self.target)

    def require_codes(self, rule: Rule, field: Field, codes: Iterable[int], context: str = "") -> None:
        """Add a constraint that always applies."""
        self.constraints.append(Constraint(rule, Severity.ERROR, CodeList(field, codes), (), {}, context, None))

    @functools.cached_property
    def parts(self) -> list[Field]:
        """The fields, the constant and each reserved gap, lowest first. Every bit belongs to exactly one."""
        gaps = [self._reserved(Span(low, high).mask) for low, high in runs_of(self.reserved.mask)]
        return sorted((field for field in self._used + gaps if field.width), key=lambda field: field.low)

    def meaning(self, field: Field, code: int | None, known: KnownBits) -> Value | None:
        """What a code means beside the other fields of `known`; None if unknown or unassigned."""
        if code is None:
            return None
        if not field.declared.doubled_by:
            return field.meaning(code)
        doubled = self.fields[field.declared.doubled_by].code_in(known)
        return None if doubled is None else field.meaning(code, doubled=bool(doubled))

    def read(self, known: KnownBits) -> dict[str, Value | None]:
        return {name: self.meaning(field, field.code_in(known), known) for name, field in self.fields.items()}

    def modes_under(self, given: Qualifiers) -> Sequence[Qualifiers]:
        return modes_under(self.modes, given)

    @functools.cached_property
    def _prefiltered(self) -> list[tuple[int, frozenset[int], Constraint]]:
        """Each constraint as (mask, patterns, constraint). A value whose masked bits are a listed pattern meets it."""
        entries = []
        for constraint in self.constraints:
            if isinstance(constraint.allowed, CodeList):
                entries.append((constraint.allowed.field.mask, constraint.allowed.patterns, constraint))
            else:
                entries.append((0, frozenset(), constraint))
        return entries

    def verdicts(self, known: KnownBits, given: Qualifiers) -> list[Verdict]:
        """For each setting that `given` leaves open, the constraints that the value breaks; the best setting first."""
        modes = modes_under(self.modes, given)
        value, stated = known.value, modes[0].keys()
        broken = [
            constraint
            for mask, passing, constraint in self._prefiltered
            if value & mask not in passing and constraint.when.keys() <= stated and constraint.is_broken(known)
        ]
        verdicts = [(mode, [constraint for constraint in broken if constraint.applies(mode)]) for mode in modes]
        if broken and len(modes) > 1:
            verdicts.sort(key=lambda verdict: (error_count(verdict[1]), len(verdict[1])))
        return verdicts

    def broken(self, known: KnownBits, given: Qualifiers) -> list[Constraint]:
        """The constraints that the value breaks under the setting that suits it best."""
        _, constraints = self.verdicts(known, given)[0]
        return constraints

    def count_errors(self, known: KnownBits, given: Qualifiers) -> int:
        return error_count(self.broken(known, given))

    def legal_modes(self, known: KnownBits, given: Qualifiers) -> list[Qualifiers]:
        return [mode for mode, broken in self.verdicts(known, given) if not error_count(broken)]

    def legal_codes(self, field: Field, known: KnownBits, given: Qualifiers) -> list[int]:
        """The codes of a narrow field that leave the fewest errors in the value."""
        codes = field.codes or range(1 << field.width)
        errors = {code: self.count_errors(known.replace(field.mask, field.deposit(code)), given) for code in codes}
        fewest = min(errors.values())
        return [code for code in codes if errors[code] == fewest]


def modes_under(modes: Sequence[Qualifiers], given: Qualifiers) -> Sequence[Qualifiers]:
    """The complete settings that `given` leaves open. If it rules out all, the first takes its changes."""
    if not given:
        return modes
    agreeing = [mode for mode in modes if all(given.get(name, value) == value for name, value in mode.items())]
    return [{**mode, **given} for mode in agreeing or modes[:1]]


def error_count(broken: Iterable[Constraint]) -> int:
    return sum(constraint.is_error for constraint in broken)
