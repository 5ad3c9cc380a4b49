"""A format: the declarations of one class, its layouts on every target, and strict encoding."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.constraint import Constraints, Qualifiers
from gpudesc.bits.field import Declaration, Field, Span
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.enums import Kind
from gpudesc.findings import Finding, InputError, Rule, raise_errors, rule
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
        declared = {a.name: a.metadata["bits"] for a in attrs.fields(cls) if "bits" in a.metadata}
        self.declarations = {name: d._replace(spans=tuple(self._own(d.spans))) for name, d in declared.items()}
        summaries = {"range": "Every value fits its field", "target": "The target has what the value uses"}
        if any(d.unit > 1 and not d.rule for d in self.declarations.values()):
            summaries["alignment"] = "Addresses and offsets are multiples of 16 bytes"
        if sum(s.mask.bit_count() for d in self.declarations.values() for s in d.spans) < self.width or self.kinds:
            summaries["reserved"] = "Reserved and undescribed bits are 0"
        self.rules = {key: rule(f"{self.name}.{key}", self.source, text) for key, text in summaries.items()}

    def _own(self, spans: Iterable[Span]) -> Iterator[Span]:
        """A declaration shared with another format, less the targets and kinds that only the other has."""
        for span in spans:
            kinds = [kind for kind in self.kinds if span.kinds is None or kind in span.kinds]
            if span.needs is None or span.needs.targets & self.feature.targets:
                yield span._replace(kinds=None if len(kinds) == len(self.kinds) else kinds)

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

    def encode(self, layout: BitLayout, values: Mapping[str, Any]) -> tuple[KnownBits, list[Field]]:
        """Pack normalised values. The bits of a field that is None or does not fit stay unknown; those are listed."""
        value, mask, misfits = layout.constant_bits, (1 << self.width) - 1, []
        for name, field in layout.fields.items():
            if (code := None if values[name] is None else _code_for(field, values)) is not None:
                value |= field.deposit(code)
                continue
            mask &= ~field.mask
            misfits += [] if values[name] is None else [field]
        return KnownBits(value, mask), misfits

    def encode_strictly(self, layout: BitLayout, values: dict[str, Any]) -> int:
        """The packed value, or `DescriptorError` with every reason. Normalises `values` in place."""
        findings: list[Finding] = []
        for name, field in layout.fields.items():
            try:
                if field.is_flag or field.is_number:
                    values[name] = (to_flag if field.is_flag else to_integer)(values[name], name)
            except InputError as error:
                findings, values[name] = [*findings, *error.findings], None
        known, misfits = self.encode(layout, values)
        findings += [self._explain_misfit(layout, field, values, known) for field in misfits]
        raise_errors(findings + layout.check(known, {}))
        return known.value

    def _fits_on(self, layout: BitLayout, field: Field, values: Mapping[str, Any]) -> list[Target]:
        return [
            t for t in self.targets if _code_for(self.layout(t, layout.kind).fields[field.name], values) is not None
        ]

    def misfit_rule(self, layout: BitLayout, field: Field, values: Mapping[str, Any]) -> Rule:
        """The rule that a value without a code breaks."""
        if self._fits_on(layout, field, values):
            return self.rules["target"]
        misaligned = field.declared.suffix and 0 <= values[field.name] <= field.largest
        return field.declared.rule or self.rules["alignment" if misaligned else "range"]

    def _explain_misfit(self, layout: BitLayout, field: Field, values: Mapping[str, Any], known: KnownBits) -> Finding:
        value, unit, suffix = values[field.name], field.unit, field.declared.suffix
        found, broken = (
            f"{field.name} is {quote(value) if field.is_number else value}",
            self.misfit_rule(layout, field, values),
        )
        if others := self._fits_on(layout, field, values):
            largest = f": the largest is {field.largest}{suffix}" if suffix else ""
            hint = f"The field is wide enough on {target_list(others, 'and')}."
            return broken.error(f"{found}, which {layout.target} cannot encode{largest}", hint)
        if not suffix:
            codes = layout.legal_codes(field, known, {}) if field.width <= 8 else _declared_range(layout, field)
            context = f" for kind {layout.kind}" if layout.kind else ""
            context += f" when {by}" if (by := field.declared.doubled_by) and values[by] else ""
            return broken.error(f"{found}, must be {layout.spell(field, codes, known)}{context}")
        if 0 <= value <= field.largest:
            below = value - value % unit
            hint = f"Use {below} or {below + unit}. If {value} is already divided by {unit}, pass {value * unit}."
            return broken.error(f"{found}, must be a multiple of {unit}{suffix}", hint)
        pointer = "Pass an offset into shared memory, not a generic pointer." if value >> 24 > 0 else None
        return broken.error(f"{found}, must be 0 to {field.largest}{suffix}", pointer)


def _code_for(field: Field, values: Mapping[str, Any]) -> int | None:
    value = values[field.name]
    if field.declared.doubled_by and values[field.declared.doubled_by] is True:
        return None if value % 2 else field.code_of(value // 2)
    return field.code_of(value)


def _declared_range(layout: BitLayout, field: Field) -> frozenset[int]:
    limits = (c.allowed.codes for c in layout.constraints if c.allowed and c.allowed.field is field)
    return next(limits, frozenset(range(1 << field.width)))
