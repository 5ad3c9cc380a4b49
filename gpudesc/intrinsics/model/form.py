"""Everything about an instruction but the values of its operands."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

Traits = Mapping[str, object]


class Form:
    """An instruction's traits. A qualifier that could not be read is None.

    | Trait            | Value                                                        |
    | a qualifier      | its value                                                    |
    | `operand?`       | whether the operand is given                                 |
    | `operand#`       | the length of a sequence; None if one name stands for it all |
    | any other name   | what the family derives from those, such as a rank           |

    A family makes one object for each form, so forms are compared and hashed by identity.
    """

    __slots__ = ("traits",)

    def __init__(self, traits: Traits) -> None:
        self.traits = traits

    def get(self, trait: str, kind: type[T]) -> T | None:
        value = self.traits.get(trait)
        return value if isinstance(value, kind) else None

    def number(self, trait: str) -> int | None:
        return self.get(trait, int)

    def flag(self, trait: str) -> bool:
        return bool(self.traits.get(trait))

    def has(self, operand: str) -> bool:
        return self.flag(f"{operand}?")

    def length(self, operand: str) -> int | None:
        return self.number(f"{operand}#")
