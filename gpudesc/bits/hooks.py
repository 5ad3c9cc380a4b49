"""The types that a format uses to summarise its values, and to guess what an illegal value was meant to be."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.defaults import Value
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.findings import Rule

# A field that is unknown, or holds an illegal code, is None.
FieldValues: TypeAlias = Mapping[str, Value | None]


class Phrase(NamedTuple):
    """A part of a value's one-line summary. It is `per_slice` if it differs between the MMAs of one tile."""

    text: str
    per_slice: bool = False


def shown(fields: FieldValues) -> dict[str, str]:
    """The values as a summary spells them."""
    return {name: "?" if value is None else str(value) for name, value in fields.items()}


class Suspect(NamedTuple):
    """An illegal value, with the layout and the qualifiers under which it was read."""

    layout: BitLayout
    known: KnownBits
    given: Qualifiers

    def is_cured_by(self, value: int) -> bool:
        """Whether another value, known in the same bits, would be legal in its place."""
        return not self.layout.count_errors(self._alike(value), self.given)

    def is_legal_as(self, layout: BitLayout, value: int) -> bool:
        """Whether a value, known in the same bits, is legal in a layout under any qualifiers."""
        return not layout.count_errors(self._alike(value), {})

    def _alike(self, value: int) -> KnownBits:
        return KnownBits(value & self.known.mask, self.known.mask)


class Guess(NamedTuple):
    """A guess at the mistake. `hint` is added to the first error of `rule`, or without a rule to the first error."""

    hint: str
    rule: Rule | None = None
