"""A field: how a class declares it, and where it lies on one target under one kind."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.enums import Kind
from gpudesc.findings import Rule
from gpudesc.phrases import runs_of
from gpudesc.targets import Feature, Target

FLAG = {0: False, 1: True}
Codes = Mapping[int, Any]


class Span(NamedTuple):
    """Inclusive bits of a field. Without the feature, or under another kind, they are not part of it."""

    low: int
    high: int
    needs: Feature | None = None
    kinds: Collection[Kind] | None = None

    @property
    def mask(self) -> int:
        return (2 << self.high) - (1 << self.low)

    def exists(self, target: Target, kind: Kind | None) -> bool:
        return (self.needs is None or target in self.needs) and (self.kinds is None or kind in self.kinds)


class Declaration(NamedTuple):
    spans: tuple[Span, ...]
    about: str
    unit: int
    suffix: str
    codes: Codes | None
    kind_codes: Mapping[Kind, Codes] | None
    doubled_by: str | None
    rule: Rule | None


def bits(
    *spans: Span | tuple[int, int] | int,
    about: str,
    unit: int = 1,
    suffix: str = "",
    codes: Codes | None = None,
    kind_codes: Mapping[Kind, Codes] | None = None,
    doubled_by: str | None = None,
    rule: Rule | None = None,
) -> dict[str, Declaration]:
    """attrs metadata for a field that lies in `spans`, least significant first.

    The field holds its value divided by `unit`, or the value's key in `codes`. The flag field named by `doubled_by`
    doubles the value. `rule` reports a value that has no code. A field without bits holds code 0.
    """
    whole = tuple(s if isinstance(s, Span) else Span(s, s) if isinstance(s, int) else Span(*s) for s in spans)
    return {"bits": Declaration(whole, about, unit, suffix, codes, kind_codes, doubled_by, rule)}


class Field:
    """A declaration with its target and kind settled."""

    def __init__(self, name: str, declared: Declaration, target: Target, kind: Kind | None) -> None:
        self.name, self.declared, self.unit = name, declared, declared.unit
        # Each run is (lowest bit in the value, length, lowest bit in the code).
        self.runs: list[tuple[int, int, int]] = []
        self.width = self.mask = 0
        for span in declared.spans:
            if span.exists(target, kind):
                length = span.high - span.low + 1
                if self.runs and sum(self.runs[-1][:2]) == span.low:
                    self.runs[-1] = (self.runs[-1][0], self.runs[-1][1] + length, self.runs[-1][2])
                else:
                    self.runs.append((span.low, length, self.width))
                self.width += length
                self.mask |= span.mask
        self.is_flag = declared.codes is FLAG
        self.all_codes = declared.kind_codes[kind] if declared.kind_codes and kind else declared.codes
        self.codes = self.all_codes and {c: v for c, v in self.all_codes.items() if not c >> self.width}
        self.is_number = not self.all_codes or type(next(iter(self.all_codes.values()))) is int
        self.largest = ((1 << self.width) - 1) * self.unit

    @classmethod
    def fixed(cls, name: str, mask: int, about: str, target: Target) -> "Field":
        """Bits that no argument sets."""
        return cls(name, bits(*runs_of(mask), about=about)["bits"], target, None)

    def extract(self, value: int) -> int:
        code = 0
        for low, length, shift in self.runs:
            code |= (value >> low & (1 << length) - 1) << shift
        return code

    def deposit(self, code: int) -> int:
        value = 0
        for low, length, shift in self.runs:
            value |= (code >> shift & (1 << length) - 1) << low
        return value

    def code_in(self, known: KnownBits) -> int | None:
        return self.extract(known.value) if known.covers(self.mask) else None

    def meaning(self, code: int) -> Any:
        """The value that a code stands for, or None if it is unassigned."""
        return code * self.unit if self.codes is None else self.codes.get(code)

    def code_of(self, value: Any) -> int | None:
        """The code for a value, or None if it has none here."""
        if self.codes is None:
            return value // self.unit if 0 <= value <= self.largest and not value % self.unit else None
        return next((code for code, meaning in self.codes.items() if meaning == value), None)
