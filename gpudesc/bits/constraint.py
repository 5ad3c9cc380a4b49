"""Bit-level rules as data, shared by constructors, partly known values, arrays and the C header."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gpudesc.bits.field import Field
from gpudesc.bits.known import KnownBits
from gpudesc.findings import Rule, Severity

Qualifiers = Mapping[str, Any]


class CodeSet:
    """Some of a field's codes."""

    def __init__(self, field: Field, codes: Iterable[int]) -> None:
        self.field, self.mask, self.codes = field, field.mask, frozenset(codes)
        self.patterns = frozenset(map(field.deposit, self.codes))

    def count_possible(self, known: KnownBits) -> int:
        mask = known.mask & self.mask
        if mask == self.mask:
            return known.value & mask in self.patterns
        return sum(not (pattern ^ known.value) & mask for pattern in self.patterns)

    def is_certain(self, known: KnownBits) -> bool:
        if not self.mask & ~known.mask:
            return known.value & self.mask in self.patterns
        return self.count_possible(known) == 1 << (self.mask & ~known.mask).bit_count()


class Constraint(NamedTuple):
    """Where every `where` holds, and under the qualifiers `when`, a field must have an `allowed` code.

    With no `allowed` the situation itself is the fault, and `context` is the whole message.
    """

    rule: Rule
    severity: Severity
    allowed: CodeSet | None
    where: tuple[CodeSet, ...]
    when: Qualifiers
    context: str
    hint: str | None

    def is_broken(self, known: KnownBits) -> bool:
        """True only if the known bits prove it."""
        if self.allowed and self.allowed.count_possible(known):
            return False
        return all(condition.is_certain(known) for condition in self.where) if self.where else True

    def applies(self, qualifiers: Qualifiers) -> bool:
        return self.when.items() <= qualifiers.items()


class Constraints(list[Constraint]):
    """Collects the constraints of one layout, written in field names and values."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        super().__init__()
        self._fields = fields

    def _codes(self, name: str, values: Iterable[Any]) -> CodeSet:
        field = self._fields[name]
        return CodeSet(field, (code for value in values if (code := field.code_of(value)) is not None))

    def require(
        self,
        rule: Rule,
        name: str | None,
        allowed: Iterable[Any],
        context: str,
        *,
        where: Mapping[str, Iterable[Any]] | None = None,
        when: Qualifiers | None = None,
        severity: Severity = Severity.ERROR,
        hint: str | None = None,
    ) -> None:
        conditions = tuple(self._codes(field, values) for field, values in (where or {}).items())
        codes = self._codes(name, allowed) if name else None
        if codes and codes.field.codes:
            # An unassigned code has a constraint of its own, and one fault should be reported once.
            assigned = CodeSet(codes.field, codes.field.codes)
            if codes.codes == assigned.codes:
                return
            if len(assigned.codes) < 1 << codes.field.width:
                conditions += (assigned,)
        if all(condition.codes for condition in conditions):
            self.append(Constraint(rule, severity, codes, conditions, when or {}, context, hint))

    def forbid(self, rule: Rule, message: str, **options: Any) -> None:
        self.require(rule, None, (), message, **options)
