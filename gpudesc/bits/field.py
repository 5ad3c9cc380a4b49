"""A field: how a class declares it, and where it lies on one target under one kind."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

from gpudesc.bits.defaults import Default, Required, Value
from gpudesc.bits.known import KnownBits
from gpudesc.enums import Kind
from gpudesc.findings import Rule
from gpudesc.phrases import runs_of
from gpudesc.targets import Feature, Target

Codes: TypeAlias = Mapping[int, Value]
FLAG: Codes = {0: False, 1: True}
# Up to this width, it is cheap to try every code of a field.
NARROW_BITS = 8


def ones(length: int) -> int:
    """A mask of the lowest `length` bits."""
    return (1 << length) - 1


class Span(NamedTuple):
    """An inclusive range of bits. It belongs to its field only on targets with the feature `needs`, under `kinds`."""

    low: int
    high: int
    needs: Feature | None = None
    kinds: Collection[Kind] | None = None

    @property
    def length(self) -> int:
        return self.high - self.low + 1

    @property
    def mask(self) -> int:
        return ones(self.length) << self.low

    def exists(self, target: Target, kind: Kind | None) -> bool:
        return (self.needs is None or target in self.needs) and (self.kinds is None or kind in self.kinds)


class Declaration(NamedTuple):
    """A field as its class declares it: the arguments of `bits`, and the attribute's default."""

    spans: tuple[Span, ...]
    about: str
    unit: int = 1
    minus: int = 0
    suffix: str = ""
    codes: Codes | None = None
    kind_codes: Mapping[Kind, Codes] | None = None
    doubled_by: str | None = None
    rule: Rule | None = None
    default: Default | None = None


def bits(
    *spans: Span | tuple[int, int] | int,
    about: str,
    unit: int = 1,
    minus: int = 0,
    suffix: str = "",
    codes: Codes | None = None,
    kind_codes: Mapping[Kind, Codes] | None = None,
    doubled_by: str | None = None,
    rule: Rule | None = None,
) -> dict[str, Declaration]:
    """attrs metadata for a field that lies in `spans`, least significant first.

    The field's code is `value // unit - minus`, or the value's key in `codes`. An earlier flag, named by `doubled_by`,
    doubles the values of `codes`. `rule` reports a value that has no code. A field without bits holds code 0.
    """
    if unit.bit_count() != 1:
        raise ValueError(f"the unit {unit} is no power of two")
    whole = tuple(map(_to_span, spans))
    return {"bits": Declaration(whole, about, unit, minus, suffix, codes, kind_codes, doubled_by, rule)}


def _to_span(span: Span | tuple[int, int] | int) -> Span:
    if isinstance(span, Span):
        return span
    if isinstance(span, int):
        return Span(span, span)
    return Span(*span)


class BitRun(NamedTuple):
    """`length` bits from bit `shift` of a field's code, which lie from bit `low` of the packed value."""

    low: int
    length: int
    shift: int


class Field:
    """A field on one target under one kind: where its bits lie, and how its codes map to values."""

    def __init__(self, name: str, declared: Declaration, target: Target, kind: Kind | None) -> None:
        self.name = name
        self.declared = declared
        self.unit = declared.unit
        self.runs: list[BitRun] = []
        self.width = 0
        self.mask = 0
        for span in declared.spans:
            if span.exists(target, kind):
                self._add(span)

        table = declared.kind_codes[kind] if declared.kind_codes and kind else declared.codes
        self.codes: Codes | None = None
        if table:
            self.codes = {code: value for code, value in table.items() if code.bit_length() <= self.width}
        self.is_flag = table is FLAG
        self.is_number = not table or all(type(value) is int for value in table.values())
        # The range of the values, if there is no table.
        self.smallest = declared.minus * self.unit
        self.largest = (ones(self.width) + declared.minus) * self.unit

    def _add(self, span: Span) -> None:
        last = self.runs[-1] if self.runs else None
        if last and last.low + last.length == span.low:
            self.runs[-1] = BitRun(last.low, last.length + span.length, last.shift)
        else:
            self.runs.append(BitRun(span.low, span.length, self.width))
        self.width += span.length
        self.mask |= span.mask

    @classmethod
    def fixed(cls, name: str, mask: int, about: str, target: Target) -> "Field":
        """A pseudo-field for bits that no argument sets: the reserved bits, or a constant."""
        spans = tuple(Span(low, high) for low, high in runs_of(mask))
        return cls(name, Declaration(spans, about), target, None)

    @property
    def low(self) -> int:
        """Where the lowest bit of the code lies."""
        return self.runs[0].low

    def extract(self, packed: int) -> int:
        """This field's code in a packed value."""
        code = 0
        for low, length, shift in self.runs:
            code |= (packed >> low & (1 << length) - 1) << shift
        return code

    def deposit(self, code: int) -> int:
        """A packed value that has `code` in this field and zeros elsewhere."""
        packed = 0
        for low, length, shift in self.runs:
            packed |= (code >> shift & (1 << length) - 1) << low
        return packed

    def replace(self, packed: int, code: int) -> int:
        """The packed value with another code in this field."""
        return packed & ~self.mask | self.deposit(code)

    def code_in(self, known: KnownBits) -> int | None:
        """This field's code, or None if any of its bits is unknown."""
        return self.extract(known.value) if known.covers(self.mask) else None

    def meaning(self, code: int, *, doubled: bool = False) -> Value | None:
        """The value that a code stands for, or None if it is unassigned."""
        if self.codes is None:
            return code * self.unit + self.smallest
        value = self.codes.get(code)
        if doubled and isinstance(value, int):
            return 2 * value
        return value

    def code_of(self, value: object, *, doubled: bool = False) -> int | None:
        """The code for a value, or None if it has none here."""
        if self.codes is not None:
            for code, meaning in self.codes.items():
                if value == (self.meaning(code, doubled=True) if doubled else meaning):
                    return code
            return None
        if isinstance(value, int) and self.smallest <= value <= self.largest and not value % self.unit:
            return (value - self.smallest) // self.unit
        return None

    def default_code(self, target: Target, kind: Kind | None) -> int | Required:
        """The code that the field takes when no value is given."""
        default = self.declared.default
        value = default(target, kind) if callable(default) else default
        if isinstance(value, Required):
            return value
        code = self.code_of(value)
        return Required(f"{self.name} has no default on {target}") if code is None else code
