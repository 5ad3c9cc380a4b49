"""The form of an instruction: its qualifiers and which operands it has, but not the values of those operands."""

from collections.abc import Collection, Mapping
from typing import TypeVar

T = TypeVar("T")

Traits = Mapping[str, object]

# The traits that only some families have, and that code which serves several asks for through `Form.shared`.
SHARED_TRAITS = frozenset(
    (
        *("ashift", "block_size", "cta_group", "evict_last", "kind", "layout", "mode", "multicast_bits", "packed"),
        *("relaxed", "scope", "space", "coordinates#", "offsets#"),
        *("count?", "lut_table?", "mbarrier?", "multicast_mask?", "size?", "state?", "tensor_map?"),
    )
)


class Form:
    """The traits of an instruction, which are the facts that its rules and spellings depend on.

    | Trait          | Value                                                                | Method                  |
    | a qualifier    | its value; None if it could not be read                              | `get`, `number`, `flag` |
    | `operand?`     | whether the operand is given                                         | `has`                   |
    | `operand#`     | the length of a sequence; None if one name stands for a whole vector | `length`                |
    | any other name | what the family derives from those, such as a rank                   | `get`, `number`, `flag` |

    `names` are all the traits that the family has. Asking for any other raises `KeyError`, so that a misspelling
    cannot pass for an absent operand. A form that was read only in part may lack some of them, which are then None.

    A family makes one object for each complete form, so forms are compared and hashed by identity.
    """

    __slots__ = ("names", "traits")

    def __init__(self, traits: Traits, names: Collection[str]) -> None:
        self.traits, self.names = traits, names

    @property
    def shared(self) -> "Form":
        """A view for code that serves several families: any of `SHARED_TRAITS` that this one lacks is absent."""
        return Form(self.traits, SHARED_TRAITS)

    def get(self, trait: str, kind: type[T]) -> T | None:
        if trait not in self.names:
            raise self._unknown(trait)
        value = self.traits.get(trait)
        return value if isinstance(value, kind) else None

    def flag(self, trait: str) -> bool:
        if trait not in self.names:
            raise self._unknown(trait)
        return bool(self.traits.get(trait))

    def number(self, trait: str) -> int | None:
        return self.get(trait, int)

    def has(self, operand: str) -> bool:
        return self.flag(f"{operand}?")

    def length(self, operand: str) -> int | None:
        return self.get(f"{operand}#", int)

    def _unknown(self, trait: str) -> KeyError:
        return KeyError(f"there is no trait {trait}, only {', '.join(sorted(self.names))}")
