"""Rows for a table of rules that vary by kind and target."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from gpudesc.bits.constraint import Constraints, Qualifiers, Where
from gpudesc.enums import Kind
from gpudesc.findings import Rule, Severity
from gpudesc.targets import Feature, Target

_ALWAYS: Where = {}


class Row(NamedTuple):
    """For `kinds`, each field of `allow` must have one of its values. With nothing allowed, the row is the fault.

    A row holds `where` fields have some values, `when` the instruction has some qualifiers, and on targets that have
    the feature `on` and lack the feature `without`. `text` ends the message, or is all of it if nothing is allowed.
    It may use {kind}, {target}, and {lacking} to say which targets have the feature `without`.
    """

    rule: Rule
    kinds: Collection[Kind]
    allow: Mapping[str, Iterable[object]]
    text: str
    where: Where = _ALWAYS
    when: Qualifiers = _ALWAYS
    on: Feature | None = None
    without: Feature | None = None
    severity: Severity = Severity.ERROR
    hint: str | None = None

    def add_to(self, rules: Constraints, target: Target, kind: Kind | None) -> None:
        if kind not in self.kinds or (self.on and target not in self.on) or (self.without and target in self.without):
            return
        lacking = self.without.lacking(target) if self.without else ""
        text = self.text.format(kind=kind, target=target, lacking=lacking)
        where, when = self.where, self.when
        if not self.allow:
            rules.forbid(self.rule, text, where=where, when=when, severity=self.severity, hint=self.hint)
        for name, values in self.allow.items():
            rules.require(self.rule, name, values, text, where=where, when=when, severity=self.severity, hint=self.hint)
