"""A format: the declarations of one class, its layouts on every target, and strict encoding."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.constraint import Constraints, Qualifiers
from gpudesc.bits.field import Declaration, Field
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.enums import Kind
from gpudesc.findings import Finding, InputError, Rule, rule
from gpudesc.phrases import quote
from gpudesc.targets import KIND_FEATURES, Feature, Target, target_list


@attrs.define(kw_only=True, eq=False)
class Format:
    """`constrain` adds the rules that the declarations do not imply. `constant` is (mask, code, rule)."""

    name: str
    title: str
    source: str
    width: int
    feature: Feature
    default_target: Target = Target.SM_100A
    kinds: tuple[Kind, ...] = ()
    constant: tuple[int, int, Rule] | None = None
    constrain: Callable[[Constraints, Target, Any], None] | None = None
    modes: Callable[[Any], Sequence[Qualifiers]] = lambda kind: ({},)
    declarations: dict[str, Declaration] = attrs.field(factory=dict, init=False)
    rules: dict[str, Rule] = attrs.field(factory=dict, init=False)
    _layouts: dict[tuple[Target, Kind | None], BitLayout] = attrs.field(factory=dict, init=False)

    def declare(self, cls: type) -> None:
        self.declarations = {a.name: a.metadata["bits"] for a in attrs.fields(cls) if "bits" in a.metadata}
        summaries = {"range": "Every value fits its field", "target": "The target has what the value uses"}
        if any(d.unit > 1 and not d.rule for d in self.declarations.values()):
            summaries["alignment"] = "Addresses and offsets are multiples of 16 bytes"
        if sum(s.mask.bit_count() for d in self.declarations.values() for s in d.spans) < self.width or self.kinds:
            summaries["reserved"] = "Reserved and undescribed bits are 0"
        self.rules = {key: rule(f"{self.name}.{key}", self.source, text) for key, text in summaries.items()}

    @property
    def targets(self) -> list[Target]:
        return [target for target in Target if target in self.feature]

    def layout(self, target: Target | None = None, kind: Kind | None = None) -> BitLayout:
        key = (target or self.default_target, kind)
        if key not in self._layouts:
            self._layouts[key] = self._build(*key)
        return self._layouts[key]

    def _build(self, target: Target, kind: Kind | None) -> BitLayout:
        fields = [Field(name, declared, target, kind) for name, declared in self.declarations.items()]
        constant = None
        if self.constant:
            mask, code, constant_rule = self.constant
            constant = (Field.fixed("version", mask, f"Must be {code}", target), code, constant_rule)
        reserved_rule = self.rules.get("reserved", self.rules["range"])
        layout = BitLayout(self.width, target, kind, fields, constant, reserved_rule, self.modes(kind))
        for needed in (self.feature, KIND_FEATURES.get(kind) if kind else None):
            if needed and target not in needed:
                layout.constraints.forbid(self.rules["target"], needed.lacking(target))
                break
        if self.constrain:
            self.constrain(layout.constraints, target, kind)
        return layout

    def encode(self, layout: BitLayout, values: dict[str, Any]) -> tuple[KnownBits, list[Finding]]:
        """Pack what can be packed and explain the rest, whose bits stay unknown. Normalises `values` in place."""
        known = KnownBits.exactly(layout.constant_bits, self.width)
        findings: list[Finding] = []
        misfits = []
        for name, field in layout.fields.items():
            code = None
            try:
                if field.is_flag or field.is_number:
                    values[name] = (to_flag if field.is_flag else to_integer)(values[name], name)
            except InputError as error:
                findings += error.findings
            else:
                if (code := _code_for(field, values)) is None:
                    misfits.append(field)
            if code is None:
                known = KnownBits(known.value, known.mask & ~field.mask)
            else:
                known = KnownBits(known.value | field.deposit(code), known.mask)
        return known, findings + [self._misfit(layout, field, values, known) for field in misfits]

    def _misfit(self, layout: BitLayout, field: Field, values: Mapping[str, Any], known: KnownBits) -> Finding:
        value, unit, suffix = values[field.name], field.unit, field.declared.suffix
        found = f"{field.name} is {quote(value) if field.is_number else value}"
        others = [
            target
            for target in self.targets
            if _code_for(self.layout(target, layout.kind).fields[field.name], values) is not None
        ]
        if others:
            return self.rules["target"].error(
                f"{found}, which {layout.target} cannot encode"
                + (f": the largest is {field.largest}{suffix}" if field.width > 8 else ""),
                f"The field is wide enough on {target_list(others, 'and')}.",
            )
        if field.codes or field.width <= 8 or not suffix:
            codes = layout.legal_codes(field, known, {}) if field.width <= 8 else _declared_range(layout, field)
            context = f" for kind {layout.kind}" if layout.kind else ""
            wanted = layout.spell(field, codes, known)
            return (field.declared.rule or self.rules["range"]).error(f"{found}, must be {wanted}{context}")
        if 0 <= value <= field.largest:
            below = value - value % unit
            return self.rules["alignment"].error(
                f"{found}, must be a multiple of {unit}{suffix}",
                f"Use {below} or {below + unit}. If {value} is already divided by {unit}, pass {value * unit}.",
            )
        hint = "Pass an offset into shared memory, not a generic pointer." if value >> 24 > 0 else None
        return self.rules["range"].error(f"{found}, must be 0 to {field.largest}{suffix}", hint)


def _code_for(field: Field, values: Mapping[str, Any]) -> int | None:
    value = values[field.name]
    if field.declared.doubled_by and values[field.declared.doubled_by] is True:
        return None if value % 2 else field.code_of(value // 2)
    return field.code_of(value)


def _declared_range(layout: BitLayout, field: Field) -> frozenset[int]:
    limits = (c.allowed.codes for c in layout.constraints if c.allowed and c.allowed.field is field)
    return next(limits, frozenset(range(1 << field.width)))
