"""A format: the declarations of one class, and its layouts on every target."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs

from gpudesc.bits.constraint import Constraints, Qualifiers
from gpudesc.bits.defaults import default_of
from gpudesc.bits.field import Declaration, Field, Span
from gpudesc.bits.hooks import FieldValues, Guess, Phrase, Suspect, shown
from gpudesc.bits.layout import BitLayout, ConstantBits
from gpudesc.enums import Kind
from gpudesc.findings import Rule, rule
from gpudesc.targets import KIND_FEATURES, Feature, Target


def _list_fields(fields: FieldValues) -> Iterator[Phrase]:
    return (Phrase(f"{name} {text}") for name, text in shown(fields).items())


class Format:
    """A packed format of any width. Its fields come from an attrs class whose attributes carry `bits` metadata.

    The hooks are written beside each format. `constrain` adds the rules that the declarations do not imply, `modes`
    lists the settings of the qualifiers, `summary` says what a value means, and `guesses` what an illegal one meant.
    """

    def __init__(
        self,
        *,
        name: str,
        title: str,
        source: str,
        width: int,
        feature: Feature,
        default_target: Target = Target.SM_100A,
        kinds: tuple[Kind, ...] = (),
        constant: ConstantBits | None = None,
        constrain: Callable[[Constraints, Target, Kind | None], None] = lambda rules, target, kind: None,
        modes: Callable[[Kind | None], Sequence[Qualifiers]] = lambda kind: ({},),
        summary: Callable[[FieldValues], Iterable[Phrase]] = _list_fields,
        guesses: Callable[[Suspect], Iterable[Guess]] = lambda suspect: (),
    ) -> None:
        self.name = name
        self.title = title
        self.source = source
        self.width = width
        self.feature = feature
        self.default_target = default_target
        self.kinds = kinds
        self.constant = constant
        self.summary = summary
        self.guesses = guesses
        self.declarations: dict[str, Declaration] = {}
        self.rules: dict[str, Rule] = {}
        self._constrain = constrain
        self._modes = modes
        self._layouts: dict[tuple[Target, Kind | None], BitLayout] = {}

    def declare(self, cls: type, *, only_rule: Rule | None = None) -> None:
        """Take the fields from a class, and declare the rules that they imply, unless `only_rule` stands for all."""
        for attribute in attrs.fields(cls):
            if declared := attribute.metadata.get("bits"):
                spans = tuple(self._own(declared.spans))
                self.declarations[attribute.name] = declared._replace(spans=spans, default=default_of(cls, attribute))
        summaries = {"range": "Every value fits its field", "target": "The target has what the value uses"}
        if any(declared.unit > 1 and not declared.rule for declared in self.declarations.values()):
            summaries["alignment"] = "Addresses and offsets are multiples of 16 bytes"
        if self.kinds or self.field_bits.bit_count() < self.width:
            summaries["reserved"] = "Reserved and undescribed bits are 0"
        for key, text in summaries.items():
            self.rules[key] = only_rule or rule(f"{self.name}.{key}", self.source, text)

    def _own(self, spans: Iterable[Span]) -> Iterator[Span]:
        """The spans that can exist in this format. A base class may declare others for a format that shares it."""
        for span in spans:
            kinds = [kind for kind in self.kinds if span.kinds is None or kind in span.kinds]
            if span.needs is None or span.needs.targets & self.feature.targets:
                yield span._replace(kinds=None if len(kinds) == len(self.kinds) else kinds)

    @property
    def targets(self) -> list[Target]:
        return [target for target in Target if target in self.feature]

    @property
    def field_bits(self) -> int:
        """The bits that belong to a field on some target, under some kind."""
        mask = 0
        for declared in self.declarations.values():
            for span in declared.spans:
                mask |= span.mask
        return mask

    def field(self, name: str, target: Target | None = None, kind: Kind | None = None) -> Field:
        """One field, without the cost of a whole layout."""
        return Field(name, self.declarations[name], target or self.default_target, kind)

    def layout(self, target: Target | None = None, kind: Kind | None = None) -> BitLayout:
        key = (target or self.default_target, kind)
        if key not in self._layouts:
            self._layouts[key] = self._build(*key)
        return self._layouts[key]

    def _build(self, target: Target, kind: Kind | None) -> BitLayout:
        fields = [self.field(name, target, kind) for name in self.declarations]
        layout = BitLayout(self.width, target, kind, fields, self.constant, self._modes(kind))
        if layout.reserved.mask:
            layout.require_codes(self.rules.get("reserved", self.rules["range"]), layout.reserved, [0])
        for field in fields:
            if field.codes and len(field.codes) < 1 << field.width:
                context = f"for kind {kind}" if kind else ""
                layout.require_codes(field.declared.rule or self.rules["range"], field, field.codes, context)
        if lacking := self._lacking(target, kind):
            layout.constraints.forbid(self.rules["target"], lacking.lacking(target))
        self._constrain(layout.constraints, target, kind)
        return layout

    def _lacking(self, target: Target, kind: Kind | None) -> Feature | None:
        """What a target would need, to have this format and kind at all."""
        if target not in self.feature:
            return self.feature
        if kind in KIND_FEATURES and target not in KIND_FEATURES[kind]:
            return KIND_FEATURES[kind]
        return None
