"""Strict conversion of what callers pass: names to enum members, and integers that really are integers."""

import enum
import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Generic, Protocol, SupportsIndex, TypeAlias, TypeVar, cast

from gpudesc.findings import bad_argument
from gpudesc.phrases import one_of, quote

E = TypeVar("E", bound=enum.StrEnum)


class _HasItemsize(Protocol):
    """What type checkers can tell of a dtype."""

    @property
    def itemsize(self) -> int: ...


# A NumPy or PyTorch dtype, or a scalar class such as numpy.float16.
Dtype: TypeAlias = _HasItemsize | type


def dtype_name(value: object) -> str:
    """The bare name of a dtype or a scalar class, such as "float16" for torch.float16."""
    if value is float or value is int:
        # These have 64 bits as dtypes, and C's types of the same names have 32.
        return f"Python's {value.__name__}"
    name = value.__name__ if isinstance(value, type) else str(value)
    return name.strip().removeprefix("torch.").removeprefix("numpy.").removeprefix("np.")


def to_integer(value: object, name: str) -> int:
    if type(value) is int:
        return value
    if not isinstance(value, bool):
        try:
            return int(operator.index(cast(SupportsIndex, value)))
        except TypeError:
            pass
    hint = "Divide with // rather than /." if isinstance(value, float) else None
    raise bad_argument(f"{name} must be an integer, not {type(value).__name__} {quote(value)}", hint)


# As a field's converter, this tells type checkers that NumPy's integers are welcome. The encoder converts them.
if TYPE_CHECKING:

    def any_integer(value: SupportsIndex) -> int: ...

else:
    any_integer = None


def to_flag(value: object, name: str) -> bool:
    # NumPy's bool is neither a bool nor an integer, so it is known by name.
    is_bool = type(value).__name__ in ("bool", "bool_")
    if is_bool or (isinstance(value, SupportsIndex) and to_integer(value, name) in (0, 1)):
        return bool(value)
    raise bad_argument(f"{name} must be True or False, not {quote(value)}")


def is_sequence(value: object) -> bool:
    """Whether a value is a collection of items. Text is not, nor is a NumPy array without dimensions."""
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


class Names(Generic[E]):
    """A converter to an enum. It finds a member by value, name or alias, in upper or lower case.

    `find` and a call also take the names of other tools, which `spellings.py` lists for some nouns.
    """

    def __init__(self, members: type[E], noun: str, aliases: Mapping[str, E] | None = None) -> None:
        self._members, self._noun = members, noun
        self._table: dict[str, E] = {name.lower(): member for name, member in members.__members__.items()}
        self._table |= {spelling: member for member in members for spelling in (member.value, member.lower())}
        self._table |= aliases or {}

    def get(self, value: object) -> E | None:
        if not isinstance(value, str):
            return None
        return self._table.get(value) or self._table.get(value.strip().lstrip(".").lower())

    def find(self, value: object) -> E | None:
        if found := self.get(value):
            return found
        # Most programs use PTX's names, and start faster without this table.
        from gpudesc.spellings import own_name

        name = value.name if isinstance(value, enum.Enum) else value
        return self.get(own_name(self._noun, name)) if isinstance(name, str) else None

    def __call__(self, value: object) -> E:
        if found := self.find(value):
            return found
        raise bad_argument(f"unknown {self._noun} {quote(value)}", f"Use {one_of(self._members)}.")
