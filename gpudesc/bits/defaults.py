"""What a field holds when no value is given, which may depend on the target and the kind."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias, TypeVar, cast, runtime_checkable

import attrs

from gpudesc.arguments import to_flag
from gpudesc.enums import Kind
from gpudesc.findings import InputError, bad_argument
from gpudesc.targets import Target

# What a field can mean. A flag is an int, and the members of our enums are strings.
Value: TypeAlias = int | str
V = TypeVar("V", bound=Value)


class Required(NamedTuple):
    """The default of a field that has none. It holds the error for a caller who leaves the field out."""

    message: str
    hint: str | None = None

    def error(self) -> InputError:
        return bad_argument(self.message, self.hint)


Choice: TypeAlias = Callable[[Target, Kind | None], Value | Required]
Default: TypeAlias = Value | Required | Choice


class _Instance(Protocol):
    """The attributes of a half-built descriptor on which a default may depend."""

    target: Target
    kind: Kind


@runtime_checkable
class _Factory(Protocol):
    """Recognises an `attrs.Factory`. isinstance cannot name that class, since its type stubs call it a function."""

    factory: object


class _LayoutFactory:
    """The attrs factory behind `per_layout`. It calls `choose` with the new instance's target and kind."""

    def __init__(self, choose: Choice, doubled_by: str | None) -> None:
        self.choose = choose
        self.doubled_by = doubled_by

    def __call__(self, instance: _Instance) -> Value:
        value = self.choose(instance.target, instance.kind)
        if isinstance(value, Required):
            raise value.error()
        if self.doubled_by and to_flag(getattr(instance, self.doubled_by), self.doubled_by):
            return 2 * value
        return value


def per_layout(choose: Callable[[Target, Kind], V | Required], *, doubled_by: str | None = None) -> V:
    """An attrs default that depends on the target and the kind, which the class must declare before this field."""
    return cast(V, attrs.Factory(_LayoutFactory(cast(Choice, choose), doubled_by), takes_self=True))


def default_of(cls: type, attribute: "attrs.Attribute[object]") -> Default:
    """An attribute's default, in a form that needs no instance."""
    default = attribute.default
    if default is attrs.NOTHING:
        return Required(f"{cls.__name__} needs {attribute.name}")
    if isinstance(default, int | str):
        return default
    if isinstance(default, _Factory) and isinstance(default.factory, _LayoutFactory):
        return default.factory.choose
    raise TypeError(f"the default of {attribute.name} must be a number, a name or per_layout(...)")
