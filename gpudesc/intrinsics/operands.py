"""What an operand can be: a name, an integer or a descriptor object."""

from collections.abc import Iterable
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from gpudesc.arguments import is_sequence, to_integer
from gpudesc.bits.known import signed
from gpudesc.descriptors.base import Descriptor
from gpudesc.findings import DescriptorError, bad_argument, rule
from gpudesc.intrinsics.vocabulary import CacheHint
from gpudesc.phrases import one_of, quote
from gpudesc.syntax.expressions import evaluate

OPERAND = rule("intrinsic.operand", "gpudesc", "A constant operand fits its type, and a descriptor object its place")

Operand: TypeAlias = str | SupportsIndex
Operands: TypeAlias = Iterable[Operand]


class Role(NamedTuple):
    """What a field is for. `width` is 0 for a qualifier, and `holds` names the descriptor formats that fit.

    `many` is a sequence of operands; if it is a `vector`, one name may stand for all of them.
    """

    about: str
    width: int = 0
    signed: bool = False
    many: bool = False
    vector: bool = False
    holds: tuple[str, ...] = ()


def comparable(value: Any) -> Any:
    """A descriptor operand equals its packed value, so that a tuple equals itself after a round trip."""
    return value.pack() if isinstance(value, Descriptor) else value


def role(about: str, width: int = 0, **options: Any) -> dict[str, Role]:
    return {"role": Role(about, width, **options)}


def normalise(value: Any, name: str, role: Role) -> Any:
    """The one stored form of an operand: integers are wrapped to their width, and numerals become integers."""
    if role.many and is_sequence(value):
        return tuple(normalise(item, f"{name}[{i}]", role._replace(many=False)) for i, item in enumerate(value))
    if role.many and not role.vector:
        raise bad_argument(f"{name} must be a sequence of operands, not {quote(value)}")
    if isinstance(value, Descriptor):
        if value._format.name not in role.holds:
            wanted = f"the format {one_of(role.holds)}" if role.holds else "no descriptor"
            hint = "Convert it with to_smem()." if value._format.name == "wgmma" else None
            raise DescriptorError([OPERAND.error(f"{name} takes {wanted}, not a {type(value).__name__}", hint)])
        return value
    if isinstance(value, str):
        text = value.strip()
        if not text:
            raise bad_argument(f"{name} is an empty name")
        named = CacheHint.__members__.get(text.upper()) if name == "cache_hint" else None
        value = named or {"true": 1, "false": 0}.get(text, evaluate(text))
        if value is None:
            return text
    if role.many:
        raise bad_argument(f"{name} must be a sequence of operands or the name of a vector, not {quote(value)}")
    number = int(value) if role.width == 1 and isinstance(value, bool) else to_integer(value, name)
    half = 1 << role.width - 1
    if not -half <= number < 2 * half:
        raise DescriptorError([OPERAND.error(f"{name} is {quote(number)}, which does not fit {role.width} bits")])
    if role.width == 1:
        return bool(number)
    return signed(number, role.width) if role.signed else number % (2 * half)


def constant(value: Any) -> int | None:
    return None if value is None or isinstance(value, str | tuple) else int(value)
