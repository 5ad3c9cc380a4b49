"""Legal descriptors built field by field from the constraints, and illegal ones a single change away."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from gpudesc.bits.constraint import Constraint
from gpudesc.bits.field import Field
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.descriptors import to_class
from gpudesc.descriptors.base import Descriptor
from gpudesc.descriptors.instruction import mma_qualifiers
from gpudesc.enums import ElementType, Swizzle, to_kind
from gpudesc.findings import Severity, bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.targets import to_target

_QUALIFIERS = ("cta_group", "ws", "block_size", "ashift", "a_in_tmem", "lut_b")
_NARROW = 8


class _Space:
    """The legal values of one layout under one setting of the qualifiers."""

    def __init__(self, layout: BitLayout, mode: Mapping[str, Any], fixed: Mapping[str, list[Any]]) -> None:
        self.layout, self._fixed = layout, fixed
        errors = [c for c in layout.constraints if c.severity is Severity.ERROR and c.applies(mode)]
        self._errors = errors
        # The widest fields go last, where a dead end cannot multiply them.
        self._fields = sorted(layout.fields.values(), key=lambda field: (field.name not in fixed, field.width))
        self._fields.sort(key=lambda field: field.name != "sparse")
        self._touching = {field: [c for c in errors if field in _fields_of(c)] for field in self._fields}
        self._start = KnownBits(layout.constant_bits, ~sum(f.mask for f in self._fields) & (1 << layout.width) - 1)

    def _codes(self, field: Field, known: KnownBits) -> Sequence[int]:
        codes: Sequence[int] = list(field.codes) if field.codes else range(1 << field.width)
        if field.name in self._fixed:
            doubled = self.layout.fields[by].extract(known.value) if (by := field.declared.doubled_by) else 0
            values = (v if not doubled else None if v % 2 else v // 2 for v in self._fixed[field.name])
            codes = [code for value in values if (code := field.code_of(value)) is not None]
        elif field.width > _NARROW or not self._touching[field]:
            return sorted(limit.codes) if (limit := next((c.allowed for c in self._touching[field]), None)) else codes
        rules = self._touching[field]
        return [
            c for c in codes if not any(rule.is_broken(known.replace(field.mask, field.deposit(c))) for rule in rules)
        ]

    def complete(self, chooser: Chooser | None, index: int = 0, known: KnownBits | None = None) -> int | None:
        """A legal value, or None if there is none. Without a chooser it is the first."""
        known = known or self._start
        if not index and any(constraint.is_broken(known) for constraint in self._errors):
            return None
        if index == len(self._fields):
            return known.value
        field = self._fields[index]
        codes = self._codes(field, known)
        first = chooser.below(len(codes)) if chooser and len(codes) > 1 else 0
        # Other codes of a field that no rule mentions would meet the same dead end.
        for step in range(len(codes) if self._touching[field] or field.name == "sparse" else min(len(codes), 1)):
            onward = known.replace(field.mask, field.deposit(codes[(first + step) % len(codes)]))
            if (value := self.complete(chooser, index + 1, onward)) is not None:
                return value
        return None


def _fields_of(constraint: Constraint) -> list[Field]:
    return [codes.field for codes in (constraint.allowed, *constraint.where) if codes]


class Descriptors:
    """Descriptors of a class. A constraint fixes `target`, `kind`, a qualifier or a field to a value or to several."""

    def __init__(self, cls: type[Descriptor], constraints: Mapping[str, Any]) -> None:
        self._cls: Any = to_class(cls)
        declared = attrs.fields_dict(cls)  # type: ignore[arg-type]
        form, rest = cls._format, {name: value for name, value in constraints.items() if value is not None}
        targets = [*map(to_target, listed(rest.pop("target", form.targets)))]
        kinds = [*map(to_kind, listed(rest.pop("kind", form.kinds)))] if form.kinds else [None]
        given = mma_qualifiers(**{name: rest.pop(name, None) for name in _QUALIFIERS}) if form.kinds else {}
        if unknown := [name for name in rest if name not in form.declarations]:
            raise bad_argument(f"{cls.__name__} has no field {quote(unknown[0])}", f"Use {one_of(form.declarations)}.")
        converters: dict[str, Any] = {name: field.converter or _same for name, field in declared.items()}
        self._fixed = {name: [*map(converters[name], listed(value))] for name, value in rest.items()}
        layouts = [form.layout(t, kind) for kind in kinds if kind in (None, *form.kinds) for t in targets]
        spaces = ([_Space(layout, mode, self._fixed) for mode in layout.modes_under(given)] for layout in layouts)
        self._spaces = [legal for modes in spaces if (legal := [s for s in modes if s.complete(None) is not None])]
        if not self._spaces:
            wanted = ", ".join(f"{name}={quote(value)}" for name, value in constraints.items())
            raise bad_argument(f"no legal {cls.__name__} has {wanted}")

    def legal(self, chooser: Chooser) -> Any:
        return self._legal_in(chooser, chooser.pick(self._spaces))

    def _legal_in(self, chooser: Chooser, modes: list[_Space]) -> Any:
        space = chooser.pick(modes)
        return self._cls._unpack(space.complete(chooser), space.layout.target, space.layout.kind)

    @functools.cached_property
    def _homes(self) -> dict[tuple[str, bool], list[tuple[list[_Space], Field, Any]]]:
        """For each rule, and whether fields can break it: each field that was seen to, with a legal value."""
        homes: dict[tuple[str, bool], dict[Field, tuple[list[_Space], Field, Any]]] = {}
        chooser = Chooser.seeded(0)
        for modes in self._spaces:
            layout = modes[0].layout
            fields = [
                f
                for f in (*layout.fields.values(), layout.constant, layout.reserved)
                if f and f.name not in self._fixed
            ]
            for _ in range(max(2, 24 // len(self._spaces))):
                base = self._legal_in(chooser, modes)
                for field, case in [(each, case) for each in fields for case in self._changes(base, each)]:
                    homes.setdefault((case.rule, case.fields is not None), {})[field] = modes, field, base
        return {key: list(places.values()) for key, places in homes.items()}

    def rules(self, *, by_fields: bool = False) -> list[str]:
        return sorted({rule for rule, fields in self._homes if fields or not by_fields})

    def illegal(self, chooser: Chooser, rule: str, *, by_fields: bool = False) -> Illegal:
        homes = self._homes.get((rule, True), []) + ([] if by_fields else self._homes.get((rule, False), []))
        modes, field, fallback = chooser.pick(homes)
        for base in (self._legal_in(chooser, modes), fallback):
            if cases := [c for c in self._changes(base, field) if c.rule == rule and (c.fields or not by_fields)]:
                break
        return chooser.pick(cases)

    def _changes(self, base: Any, field: Field) -> Iterator[Illegal]:
        """Each change of one field that breaks just one rule."""
        layout, fields = base._layout, attrs.asdict(base, recurse=False)
        case = functools.partial(Illegal, cls=self._cls, kind=layout.kind, target=layout.target)
        narrow = field.width <= _NARROW and field is not layout.reserved
        for code in range(1 << field.width) if narrow else (1 << bit for bit in range(field.width)):
            known = KnownBits.exactly(base.pack() & ~field.mask | field.deposit(code), layout.width)
            broken = {c.rule.name for c in layout.verdicts(known, {})[0][1] if c.severity is Severity.ERROR}
            if len(broken) == 1:
                changed = fields | layout.read(known)
                expressible = field.name in fields and None not in changed.values()
                yield case(broken.pop(), fields=changed if expressible else None, value=known.value)
        for value in _misfits(field, fields[field.name]) if field.name in fields else ():
            changed = fields | {field.name: value}
            if not layout.count_errors(self._cls._format.encode(layout, changed)[0], {}):
                yield case(self._cls._format.misfit_rule(layout, field, changed).name, fields=changed)


def _misfits(field: Field, value: Any) -> list[Any]:
    """Values that have no code in a field."""
    if field.is_flag:
        return []
    if not field.is_number:
        others = type(value) if isinstance(value, Swizzle | ElementType) else ()
        return [member for member in others if field.code_of(member) is None]
    if field.codes:
        return [3 * value + 1]
    past = field.largest + field.unit
    return [past, 2 * past, past + value, -field.unit, *([value + field.unit // 2] if field.unit > 1 else [])]


def _same(value: Any) -> Any:
    return value
