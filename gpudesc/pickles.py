"""Keeps the pickles of earlier releases opening after a class has gained fields."""

from collections.abc import Mapping
from typing import Any, TypeVar

import attrs

C = TypeVar("C", bound=type[Any])


def opens_older_pickles(cls: C) -> C:
    """Decorate a frozen attrs class, so that a field which a pickle lacks takes its default."""
    defaults = {field.name: field.default for field in attrs.fields(cls) if field.default is not attrs.NOTHING}
    restore = cls.__setstate__

    def restore_with_defaults(self: object, state: Mapping[str, object]) -> None:
        restore(self, {**defaults, **state})

    cls.__setstate__ = restore_with_defaults
    return cls
