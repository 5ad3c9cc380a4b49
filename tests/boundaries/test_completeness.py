"""No rule and no bit-level constraint is without a row."""

from collections.abc import Hashable
from typing import NamedTuple

from gpudesc import ElementType, rules
from gpudesc.export import json_tables
from tests.boundaries.packed import PackedTable
from tests.boundaries.table import all_tables


def test_every_rule_has_a_row():
    """For a rule of `run`, the row is its wrong and its fixed example, which tests/test_explanations.py runs."""
    named = {rule for table in all_tables() for row in table.rows for rule, _ in row.verdict}
    assert {rule.name for rule in rules()} == named | {rule.name for rule in rules("run")}


def test_no_row_has_an_argument_that_the_mutation_run_cannot_vary():
    values = [value for table in all_tables() for row in table.rows for value in row.arguments.values()]
    assert [value for value in values if not isinstance(value, Hashable)] == []


class Constraint(NamedTuple):
    """Broken under the qualifiers `when` if each field in `codes` has one of the codes listed for it."""

    rule: str
    severity: str
    when: dict
    codes: dict

    def is_broken(self, codes, qualifiers):
        return self.when.items() <= qualifiers.items() and all(codes[name] in self.codes[name] for name in self.codes)

    def implies(self, other):
        """Whether `other` is broken whenever this is."""
        return other.when.items() <= self.when.items() and all(
            name in self.codes and self.codes[name] <= other.codes[name] for name in other.codes
        )


def bits_of(field):
    return [bit for low, high in field["bits"] for bit in range(low, high + 1)]


def codes_in(runs):
    return {code for low, high in runs for code in range(low, high + 1)}


class Layout:
    """One entry of `json_tables()`: a format under one kind, on the targets that treat it alike."""

    def __init__(self, class_name, entry):
        self.name = f"{class_name} {entry['kind'] or ''}"
        self.modes = entry["modes"]
        self.bits = {field["name"]: bits_of(field) for field in entry["fields"]}
        self.constraints = [self.constraint(constraint) for constraint in entry["constraints"]]

    def constraint(self, entry):
        codes = {}
        conditions = [(condition["field"], codes_in(condition["codes"])) for condition in entry["where"]]
        if entry["allowed"]:
            name = entry["allowed"]["field"]
            conditions.append((name, set(range(1 << len(self.bits[name]))) - codes_in(entry["allowed"]["codes"])))
        for name, breaking in conditions:
            codes[name] = codes.get(name, breaking) & breaking
        return Constraint(entry["rule"], entry["severity"], entry["when"], codes)

    def settings(self, given):
        """The complete qualifiers that `given` leaves open."""
        agreeing = [mode for mode in self.modes if mode | given == given | mode]
        return [mode | given for mode in agreeing or self.modes[:1]]

    def broken(self, value, given):
        """The constraints that a value breaks under the best setting. As in `unpack`, errors hide the rest."""
        codes = {name: sum((value >> bit & 1) << i for i, bit in enumerate(bits)) for name, bits in self.bits.items()}
        by_setting = [[c for c in self.constraints if c.is_broken(codes, setting)] for setting in self.settings(given)]
        best = min(by_setting, key=len)
        return [constraint for constraint in best if constraint.severity == "error"] or best

    def can_break_alone(self, constraint):
        """Some cannot: lut::b has no .ws form, but then kind mxf8f6f4 has none at all."""
        others = [other for other in self.constraints if other is not constraint]
        cases = [constraint._replace(when=setting) for setting in self.settings(constraint.when)]
        return all(constraint.codes.values()) and not all(any(map(case.implies, others)) for case in cases)

    def key(self, constraint):
        """A constraint that many targets share needs a row on only one of them."""
        codes = {name: sorted(codes)[:32] for name, codes in constraint.codes.items()}
        return f"{self.name}: {constraint.severity} {constraint.rule} when {constraint.when} and codes {codes}"


def qualifiers_of(packed):
    """The arguments of `check`, by the names that the exported constraints use."""
    given = {name: value for name, value in (packed.qualifiers or {}).items() if value is not None}
    if "type" in given:
        given["element_bits"] = ElementType(given.pop("type")).bits
    if "major" in given:
        given["transposed"] = given["major"] == "mn"
    return given


def test_every_constraint_is_the_only_one_that_some_row_breaks():
    layouts = {}
    for format in json_tables()["formats"]:
        for entry in format["layouts"]:
            layout = Layout(format["class"], entry)
            layouts |= {(format["class"], entry["kind"], target): layout for target in entry["targets"]}
    wanted = {
        layout.key(constraint)
        for layout in set(layouts.values())
        for constraint in layout.constraints
        if layout.can_break_alone(constraint)
    }

    pinned = set()
    for table in [table for table in all_tables() if isinstance(table, PackedTable)]:
        for packed in [table.ask(**row.arguments) for row in table.rows if len(row.verdict) == 1]:
            layout = layouts.get((packed.cls.__name__, packed.kind, packed.target))
            broken = layout.broken(packed.value, qualifiers_of(packed)) if layout else []
            if len(broken) == 1:
                pinned.add(layout.key(broken[0]))

    assert wanted
    assert sorted(wanted - pinned) == []
