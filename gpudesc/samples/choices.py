"""The source of the choices from which samples are built, and the record of an illegal sample."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from gpudesc.arguments import is_sequence
from gpudesc.enums import Kind
from gpudesc.findings import bad_argument
from gpudesc.targets import Target

T = TypeVar("T")
_FEW_OPTIONS = 64
# With this many bits to spare, a remainder is as good as uniform.
_SPARE_BITS = 32


class Chooser:
    """Where a sample gets its choices: from Hypothesis, or from a seed. `below(n)` gives a number from 0 to n - 1.

    Lower numbers must lead to simpler samples, because Hypothesis shrinks towards them.
    """

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below

    @classmethod
    def seeded(cls, seed: int) -> "Chooser":
        """A repeatable chooser. It uses only `getrandbits`, whose stream Python keeps from version to version."""
        bits = random.Random(seed).getrandbits

        def below(limit: int) -> int:
            if limit > _FEW_OPTIONS:
                # Faults gather at the ends of a wide range, so each end gets one draw in eight.
                eighth = bits(3)
                if eighth == 0:
                    return 0
                if eighth == 1:
                    return limit - 1
            return bits(limit.bit_length() + _SPARE_BITS) % limit

        return cls(below)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))] if len(options) > 1 else options[0]

    def maybe(self) -> bool:
        return bool(self.below(2))


def listed(value: Any, *, of_sequences: bool = False) -> list[Any]:
    """The values that a strategy's keyword allows. It may give one value or several.

    With `of_sequences` a value is a sequence itself: (128, 64) is one shape, and [(128, 64), (64, 64)] are two.
    """
    values = list(value) if is_sequence(value) else [value]
    if of_sequences and is_sequence(value) and not any(map(is_sequence, values)):
        return [tuple(values)]
    if not values:
        raise bad_argument("a constraint lists no value")
    return values


@attrs.frozen
class Illegal:
    """Input that breaks `rule` and no other, as the `illegal_` strategies give it.

    `cls(**fields)` raises; `fields` is None if only packed bits can be this wrong. For a descriptor `value` is the
    packed value, or None if the fields do not fit their bits.

    >>> from hypothesis import find
    >>> from gpudesc import TmemAddress, testing
    >>> case = find(testing.illegal_descriptors(TmemAddress), lambda case: case.fields)
    >>> case.cls(**case.fields)
    Traceback (most recent call last):
    gpudesc.findings.DescriptorError: error: ... [tmem.range]...
    """

    rule: str
    cls: type
    fields: Mapping[str, Any] | None = attrs.field(hash=False)
    value: int | None = None
    kind: Kind | None = None
    target: Target | None = None
