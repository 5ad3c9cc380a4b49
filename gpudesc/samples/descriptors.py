"""Legal descriptors built field by field from the constraints, and illegal ones a single change away."""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, SupportsIndex, TypeVar

import attrs

from gpudesc.bits.constraint import Constraint, Qualifiers
from gpudesc.bits.field import NARROW_BITS, Field, ones
from gpudesc.bits.general import encode_partly, misfit_rule
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.descriptors import to_class
from gpudesc.descriptors.base import Descriptor, format_of, normalised, own_layout, unpack_generally
from gpudesc.descriptors.instruction import mma_qualifiers
from gpudesc.enums import ElementType, Kind, Swizzle, to_kind
from gpudesc.findings import bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.targets import to_target

_QUALIFIERS = ("cta_group", "ws", "block_size", "ashift", "a_in_tmem", "lut_b")
D = TypeVar("D", bound=Descriptor)


class _LegalValues:
    """The legal values of one layout under one mode. They are found field by field, with backtracking."""

    def __init__(self, layout: BitLayout, mode: Qualifiers, fixed: Mapping[str, list[object]]) -> None:
        self.layout = layout
        self._fixed = fixed
        self._errors = [rule for rule in layout.constraints if rule.is_error and rule.applies(mode)]
        # Flags that double another field go first. The widest fields go last, where a dead end cannot multiply them.
        self._doubling = {field.declared.doubled_by for field in layout.fields.values()}
        self._fields = sorted(
            layout.fields.values(),
            key=lambda field: (field.name not in self._doubling, field.name not in fixed, field.width),
        )
        self._touching = {field: [rule for rule in self._errors if field in _fields_of(rule)] for field in self._fields}
        self._start = KnownBits(layout.constant_bits, ones(layout.width) & ~sum(field.mask for field in self._fields))

    def _codes(self, field: Field, known: KnownBits) -> Sequence[int]:
        """The codes that a field can have beside those chosen so far."""
        rules = self._touching[field]
        codes: Sequence[int] = list(field.codes) if field.codes else range(1 << field.width)
        if field.name in self._fixed:
            flag = field.declared.doubled_by
            doubled = flag is not None and self.layout.fields[flag].extract(known.value) == 1
            wanted = (field.code_of(value, doubled=doubled) for value in self._fixed[field.name])
            codes = [code for code in wanted if code is not None]
        elif not rules:
            return codes
        elif field.width > NARROW_BITS:
            # There are too many to try, and the first rule on a wide field is its limit.
            return rules[0].allowed.codes if rules[0].allowed else codes
        candidates = ((code, known.replace(field.mask, field.deposit(code))) for code in codes)
        return [code for code, onward in candidates if not any(rule.is_broken(onward) for rule in rules)]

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
        matters = self._touching[field] or field.name in self._doubling
        for step in range(len(codes) if matters else min(len(codes), 1)):
            onward = known.replace(field.mask, field.deposit(codes[(first + step) % len(codes)]))
            if (value := self.complete(chooser, index + 1, onward)) is not None:
                return value
        return None


def _fields_of(constraint: Constraint) -> list[Field]:
    return [codes.field for codes in (constraint.allowed, *constraint.where) if codes]


class _KnownBreak(NamedTuple):
    """A way to break a rule that was seen to work: changing `field` in `base`, a legal value of `spaces`."""

    spaces: list[_LegalValues]
    field: Field
    base: Descriptor


class Descriptors(Generic[D]):
    """Builds samples of one descriptor class.

    A constraint fixes `target`, `kind`, a qualifier or a field to a value or to several.
    """

    def __init__(self, cls: type[D], constraints: Mapping[str, object]) -> None:
        self._cls = cls
        self._form = form = format_of(to_class(cls))
        rest = {name: value for name, value in constraints.items() if value is not None}
        targets = [to_target(target) for target in listed(rest.pop("target", form.targets))]
        kinds: Sequence[Kind | None] = [None]
        given: Qualifiers = {}
        if form.kinds:
            kinds = [kind for kind in map(to_kind, listed(rest.pop("kind", form.kinds))) if kind in form.kinds]
            given = mma_qualifiers(**{name: rest.pop(name, None) for name in _QUALIFIERS})
        if unknown := [name for name in rest if name not in form.declarations]:
            raise bad_argument(f"{cls.__name__} has no field {quote(unknown[0])}", f"Use {one_of(form.declarations)}.")
        self._fixed = {name: [self._converted(name, each) for each in listed(value)] for name, value in rest.items()}
        # For each layout that has a legal value, the spaces of its modes that do.
        self._spaces: list[list[_LegalValues]] = []
        for layout in (form.layout(target, kind) for kind in kinds for target in targets):
            spaces = [_LegalValues(layout, mode, self._fixed) for mode in layout.modes_under(given)]
            if inhabited := [space for space in spaces if space.complete(None) is not None]:
                self._spaces.append(inhabited)
        if not self._spaces:
            wanted = ", ".join(f"{name}={quote(value)}" for name, value in constraints.items())
            raise bad_argument(f"no legal {cls.__name__} has {wanted}")

    def _converted(self, name: str, value: object) -> object:
        return operator.index(value) if isinstance(value, SupportsIndex) else normalised(self._cls, name, value)

    def legal(self, chooser: Chooser) -> D:
        return self._legal_in(chooser, chooser.pick(self._spaces))

    def _legal_in(self, chooser: Chooser, spaces: list[_LegalValues]) -> D:
        space = chooser.pick(spaces)
        return unpack_generally(self._cls, space.complete(chooser), space.layout)

    @functools.cached_property
    def _known_breaks(self) -> dict[tuple[str, bool], list[_KnownBreak]]:
        """Ways to break each rule, found by trial. The key also says whether fields, and not only bits, can do it."""
        breaks: dict[tuple[str, bool], dict[Field, _KnownBreak]] = {}
        chooser = Chooser.seeded(0)
        for spaces in self._spaces:
            layout = spaces[0].layout
            parts = (*layout.fields.values(), layout.constant, layout.reserved)
            fields = [field for field in parts if field and field.name not in self._fixed]
            for _ in range(max(2, 24 // len(self._spaces))):
                base = self._legal_in(chooser, spaces)
                for field in fields:
                    for case in self._changes(base, field):
                        breaks.setdefault((case.rule, case.fields is not None), {})[field] = _KnownBreak(
                            spaces, field, base
                        )
        return {key: list(places.values()) for key, places in breaks.items()}

    def rules(self, *, by_fields: bool = False) -> list[str]:
        return sorted({rule for rule, fields in self._known_breaks if fields or not by_fields})

    def illegal(self, chooser: Chooser, rule: str, *, by_fields: bool = False) -> Illegal:
        breaks = list(self._known_breaks.get((rule, True), []))
        if not by_fields:
            breaks += self._known_breaks.get((rule, False), [])
        way = chooser.pick(breaks)

        def cases(base: Descriptor) -> list[Illegal]:
            changes = self._changes(base, way.field)
            return [case for case in changes if case.rule == rule and (case.fields or not by_fields)]

        return chooser.pick(cases(self._legal_in(chooser, way.spaces)) or cases(way.base))

    def _changes(self, base: Descriptor, field: Field) -> Iterator[Illegal]:
        """Each change of one field that breaks just one rule."""
        layout, fields = own_layout(base), attrs.asdict(base, recurse=False)
        case = functools.partial(Illegal, cls=self._cls, kind=layout.kind, target=layout.target)
        is_narrow = field.width <= NARROW_BITS and field is not layout.reserved
        codes = range(1 << field.width) if is_narrow else [1 << bit for bit in range(field.width)]
        for code in codes:
            known = KnownBits.exactly(field.replace(base.pack(), code), layout.width)
            broken = {constraint.rule.name for constraint in layout.broken(known, {}) if constraint.is_error}
            if len(broken) == 1:
                changed = fields | layout.read(known)
                expressible = field.name in fields and None not in changed.values()
                yield case(broken.pop(), fields=changed if expressible else None, value=known.value)
        if field.name not in fields:
            return
        for value in _misfits(field, fields[field.name]):
            changed = fields | {field.name: value}
            others, _ = encode_partly(layout, changed)
            if not layout.count_errors(others, {}):
                yield case(misfit_rule(self._form, layout, field, changed).name, fields=changed)


def _misfits(field: Field, value: object) -> Sequence[object]:
    """Values that have no code in a field, which now holds `value`."""
    if isinstance(value, Swizzle | ElementType):
        return [member for member in type(value) if field.code_of(member) is None]
    if field.is_flag or not isinstance(value, int):
        return []
    if field.codes:
        return [3 * value + 1]
    past = field.largest + field.unit
    misfits = [past, 2 * past, past + value, field.smallest - field.unit]
    if field.unit > 1:
        misfits.append(value + field.unit // 2)
    return misfits
