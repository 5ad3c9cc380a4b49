"""A format on one target under one kind: its fields, and the judgement of a value."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from gpudesc.bits.constraint import CodeSet, Constraint, Constraints, Qualifiers
from gpudesc.bits.field import Field
from gpudesc.bits.known import KnownBits
from gpudesc.enums import Kind
from gpudesc.findings import Finding, Rule, Severity
from gpudesc.phrases import bit_names, number_list, one_of, runs_of
from gpudesc.targets import Target, target_list


class BitLayout:
    """`modes` lists the legal settings of the qualifiers that every instruction has, such as cta_group."""

    def __init__(
        self,
        width: int,
        target: Target,
        kind: Kind | None,
        fields: Iterable[Field],
        constant: tuple[Field, int, Rule] | None,
        reserved_rule: Rule,
        modes: Sequence[Qualifiers],
    ) -> None:
        self.width, self.target, self.kind, self.modes = width, target, kind, modes
        self.fields = {field.name: field for field in fields}
        self.constraints = Constraints(self.fields)
        self.constant = constant[0] if constant else None
        self.constant_bits = constant[0].deposit(constant[1]) if constant else 0
        used = [*self.fields.values(), *([self.constant] if self.constant else [])]
        free = (1 << width) - 1
        for field in used:
            if field.mask & ~free:
                raise ValueError(f"{field.name} overlaps another field or leaves the value")
            free ^= field.mask
        self.reserved = Field.fixed("reserved", free, "Must be 0", target)
        gaps = [Field.fixed("reserved", (2 << high) - (1 << low), "Must be 0", target) for low, high in runs_of(free)]
        # Every bit belongs to exactly one of these.
        self.parts = sorted((f for f in used + gaps if f.width), key=lambda field: field.runs[0][0])
        if constant:
            self._demand(constant[2], constant[0], [constant[1]])
        if free:
            self._demand(reserved_rule, self.reserved, [0])
        for field in self.fields.values():
            if field.codes and field.declared.rule and len(field.codes) < 1 << field.width:
                self._demand(field.declared.rule, field, field.codes, f"for kind {kind}" if kind else "")

    def _demand(self, rule: Rule, field: Field, codes: Iterable[int], context: str = "") -> None:
        self.constraints.append(Constraint(rule, Severity.ERROR, CodeSet(field, codes), (), {}, context, None))

    def meaning(self, field: Field, code: int | None, known: KnownBits) -> Any:
        """What a code means beside the other fields of `known`; None if unknown or unassigned."""
        value = None if code is None else field.meaning(code)
        if value is not None and field.declared.doubled_by:
            doubled = self.fields[field.declared.doubled_by].code_in(known)
            return None if doubled is None else value << doubled
        return value

    def read(self, known: KnownBits) -> dict[str, Any]:
        return {name: self.meaning(field, field.code_in(known), known) for name, field in self.fields.items()}

    def modes_under(self, given: Qualifiers) -> Sequence[Qualifiers]:
        """The complete settings that `given` leaves open."""
        merged = [{**mode, **given} for mode in self.modes if all(given.get(k, v) == v for k, v in mode.items())]
        return merged or [{**self.modes[0], **given}]

    @functools.cached_property
    def _screens(self) -> list[tuple[int, frozenset[int], Constraint]]:
        """Each constraint behind a quick test: it cannot be broken if these bits of the value are one of these."""
        return [(c.allowed.mask, c.allowed.patterns, c) if c.allowed else (0, frozenset(), c) for c in self.constraints]

    def verdicts(self, known: KnownBits, given: Qualifiers) -> list[tuple[Qualifiers, list[Constraint]]]:
        """For each open setting, the constraints that the value breaks; the best setting first."""
        value, modes = known.value, self.modes_under(given) if given else self.modes
        broken = [
            constraint
            for mask, passing, constraint in self._screens
            if value & mask not in passing and constraint.when.keys() <= modes[0].keys() and constraint.is_broken(known)
        ]
        verdicts = [(mode, [c for c in broken if c.applies(mode)]) for mode in modes]
        return (
            sorted(verdicts, key=lambda verdict: (_errors(verdict[1]), len(verdict[1])))
            if broken and modes[1:]
            else verdicts
        )

    def count_errors(self, known: KnownBits, given: Qualifiers) -> int:
        return _errors(self.verdicts(known, given)[0][1])

    def legal_modes(self, known: KnownBits, given: Qualifiers) -> list[Qualifiers]:
        return [mode for mode, broken in self.verdicts(known, given) if not _errors(broken)]

    def legal_codes(self, field: Field, known: KnownBits, given: Qualifiers) -> list[int]:
        """The codes of a narrow field that leave the fewest errors in the value."""
        codes = field.codes or range(1 << field.width)
        errors = {code: self.count_errors(known.replace(field.mask, field.deposit(code)), given) for code in codes}
        fewest = min(errors.values())
        return [code for code in codes if errors[code] == fewest]

    def check(self, known: KnownBits, given: Qualifiers) -> list[Finding]:
        (_, best), *others = self.verdicts(known, given)
        findings = [self._explain(constraint, known) for constraint in best]
        blamed = {c.allowed.field for c in best if c.allowed}
        for _, broken in others:
            # Where other qualifiers would move the blame to another field, the user may have meant those.
            moved = [c for c in broken if c.allowed and c.allowed.field not in blamed and c.severity is Severity.ERROR]
            index = next((i for i, c in enumerate(best) if c.severity is Severity.ERROR and c not in broken), None)
            if moved and index is not None and _errors(broken) == _errors(best):
                hint = f"Other qualifiers do not help: {self._explain(moved[0], known).message}."
                findings[index] = attrs.evolve(findings[index], hint=hint)
                break
        return findings

    def spell(self, field: Field, codes: Iterable[int], known: KnownBits, *, with_codes: bool = False) -> str:
        """A list of codes, in the user's terms."""
        values: Mapping[int, Any] = {c: self.meaning(field, c, known) or field.meaning(c) for c in sorted(codes)}
        if with_codes:
            return one_of(f"{code} ({value})" for code, value in values.items())
        if field.is_flag:
            return one_of("set" if value else "clear" for value in values.values())
        return number_list(values.values()) if field.is_number else one_of(values.values())

    def _explain(self, constraint: Constraint, known: KnownBits) -> Finding:
        rule, severity, allowed, _, _, context, hint = constraint
        if allowed is None:
            return Finding(rule.name, severity, context, hint)
        field = allowed.field
        if field is self.reserved:
            return self._explain_reserved(rule, known.value & field.mask)
        code, verb = field.code_in(known), "must" if severity is Severity.ERROR else "should"
        unassigned = code is not None and field.meaning(code) is None
        if field is self.constant:
            found = f"{bit_names(field.mask)} are {_binary(field, known) if code is None else code}"
        elif code is None:
            found = f"{field.name} has code {_binary(field, known)}"
        elif unassigned:
            found = f"{field.name} has code {code} in {bit_names(field.mask)}"
        else:
            found = f"{field.name} is {self.spell(field, [code], known)}"
        wanted = self.spell(field, allowed.codes, known, with_codes=unassigned)
        if hint is None and field.codes is None and code and len(allowed.codes) > 4:
            hint = f"The nearest is {field.meaning(min(allowed.codes, key=lambda other: abs(other - code)))}."
        return Finding(rule.name, severity, f"{found}, {verb} be {wanted} {context}".rstrip(), hint)

    def _explain_reserved(self, rule: Rule, ones: int) -> Finding:
        users: dict[str, list[str]] = {}
        for field in self.fields.values():
            for span in field.declared.spans:
                if span.mask & ones and span.needs and (span.kinds is None or self.kind in span.kinds):
                    users.setdefault(target_list(span.needs.targets, "and"), []).append(field.name)
        elsewhere = "; ".join(f"part of {one_of(names, 'and')} on {targets}" for targets, names in users.items())
        message = f"reserved {bit_names(ones)} {'is' if ones.bit_count() == 1 else 'are'} set, must be 0"
        return rule.error(f"{message} on {self.target} ({elsewhere})" if elsewhere else message)


def _errors(broken: Iterable[Constraint]) -> int:
    return sum(constraint.severity is Severity.ERROR for constraint in broken)


def _binary(field: Field, known: KnownBits) -> str:
    code, mask = field.extract(known.value), field.extract(known.mask)
    return "0b" + "".join(str(code >> i & 1) if mask >> i & 1 else "?" for i in reversed(range(field.width)))
