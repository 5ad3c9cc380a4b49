"""Bit-level rules as data, shared by constructors, partly known values, arrays and the C header."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from gpudesc.bits.codes import CodeList, CodeSet, codes_for
from gpudesc.bits.field import Field
from gpudesc.bits.known import KnownBits
from gpudesc.findings import Rule, Severity

# What an instruction says beside the value, such as its cta_group.
Qualifiers: TypeAlias = Mapping[str, object]
# For each of some fields, the values that meet a condition.
Where: TypeAlias = Mapping[str, Iterable[object]]


class Constraint(NamedTuple):
    """A rule on one field: it must have an `allowed` code if other fields have the codes in `where`.

    It applies only under the qualifiers `when`. If `allowed` is None, the combination in `where` is itself illegal.
    `context` ends the message, or is the whole message if `allowed` is None.
    """

    rule: Rule
    severity: Severity
    allowed: CodeSet | None
    where: tuple[CodeSet, ...]
    when: Qualifiers
    context: str
    hint: str | None

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    def is_broken(self, known: KnownBits) -> bool:
        """Whether the known bits prove that the value breaks this constraint."""
        if self.allowed and self.allowed.is_possible(known):
            return False
        return not self.where or all(condition.is_certain(known) for condition in self.where)

    def applies(self, qualifiers: Qualifiers) -> bool:
        return self.when.items() <= qualifiers.items()


class Constraints(list[Constraint]):
    """The constraints of one layout, with methods that add one in terms of field names and values."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        super().__init__()
        self._fields = fields

    def require(
        self,
        rule: Rule,
        name: str,
        allowed: Iterable[object],
        context: str = "",
        *,
        where: Where | None = None,
        when: Qualifiers | None = None,
        severity: Severity = Severity.ERROR,
        hint: str | None = None,
    ) -> None:
        """The field must have one of the `allowed` values. Give a `range` for a wide field."""
        field = self._fields[name]
        codes = codes_for(field, allowed)
        conditions = self._conditions(where)
        if field.codes:
            # An unassigned code has a constraint of its own, and one fault should be reported once.
            assigned = CodeList(field, field.codes)
            if codes.codes == assigned.codes:
                return
            if len(assigned.codes) < 1 << field.width:
                conditions += (assigned,)
        self._add(Constraint(rule, severity, codes, conditions, when or {}, context, hint))

    def forbid(
        self,
        rule: Rule,
        message: str,
        *,
        where: Where | None = None,
        when: Qualifiers | None = None,
        severity: Severity = Severity.ERROR,
        hint: str | None = None,
    ) -> None:
        """The combination of `where` and `when` is illegal, and no single field is to blame."""
        self._add(Constraint(rule, severity, None, self._conditions(where), when or {}, message, hint))

    def _conditions(self, where: Where | None) -> tuple[CodeSet, ...]:
        return tuple(codes_for(self._fields[name], values) for name, values in (where or {}).items())

    def _add(self, constraint: Constraint) -> None:
        # A condition on values that this layout cannot encode never holds.
        if all(condition.codes for condition in constraint.where):
            self.append(constraint)
