"""Normalises operands. An operand is a name, an integer or a descriptor object."""

from collections.abc import Iterable
from typing import SupportsIndex, TypeAlias

from gpudesc.arguments import is_sequence, to_integer
from gpudesc.bits.known import signed
from gpudesc.descriptors.base import Descriptor, format_of
from gpudesc.findings import DescriptorError, bad_argument, rule
from gpudesc.intrinsics.model.roles import OperandRole
from gpudesc.phrases import one_of, quote
from gpudesc.syntax.expressions import evaluate

OPERAND_FITS = rule(
    "intrinsic.operand", "gpudesc", "A constant operand fits its type, and a descriptor object its place"
)

# What a caller may pass, and what is stored.
Operand: TypeAlias = str | SupportsIndex
Operands: TypeAlias = Iterable[Operand]
Stored: TypeAlias = str | int | Descriptor

_TRUTH = {"true": 1, "false": 0}


def comparable(value: object) -> object:
    """An operand as it is compared: a descriptor by its packed value, so that a tuple equals its round trip."""
    return value.pack() if isinstance(value, Descriptor) else value


def constant(value: object) -> int | None:
    """The value of a stored operand, unless it is a name."""
    return int(value) if isinstance(value, int | Descriptor) else None


def stored_form(value: object, name: str, role: OperandRole) -> Stored | tuple[Stored, ...]:
    """An operand as a tuple stores it: numerals become integers, those wrap to their width, and lists become tuples."""
    if not role.many:
        return _stored_item(value, name, role)
    if isinstance(value, Iterable) and is_sequence(value):
        return tuple(_stored_item(item, f"{name}[{index}]", role) for index, item in enumerate(value))
    if not role.vector:
        raise bad_argument(f"{name} must be a sequence of operands, not {quote(value)}")
    if not isinstance(value, str) or not isinstance(vector := _stored_item(value, name, role), str):
        raise bad_argument(f"{name} must be a sequence of operands or the name of a vector, not {quote(value)}")
    return vector


def _stored_item(value: object, name: str, role: OperandRole) -> Stored:
    if isinstance(value, str):
        text = value.strip()
        if text.startswith("%"):
            return text
        if not text:
            raise bad_argument(f"{name} is an empty name")
        value = role.named.get(text.upper(), _TRUTH.get(text, evaluate(text)))
        if value is None:
            return text
    if role.is_result:
        raise DescriptorError([OPERAND_FITS.error(f"{name} is {quote(value)}, but a result must be a name")])
    if isinstance(value, Descriptor):
        _check_format(value, name, role)
        return value
    return _wrapped(value, name, role)


def _check_format(descriptor: Descriptor, name: str, role: OperandRole) -> None:
    given = format_of(descriptor).name
    if given not in role.holds:
        wanted = f"the format {one_of(role.holds)}" if role.holds else "no descriptor"
        conversions = {
            ("wgmma", "smem"): "Convert it with to_smem().",
            ("smem", "wgmma"): "Convert it with to_wgmma().",
        }
        hint = conversions.get((given, role.holds[0])) if role.holds else None
        raise DescriptorError([OPERAND_FITS.error(f"{name} takes {wanted}, not a {type(descriptor).__name__}", hint)])


def _wrapped(value: object, name: str, role: OperandRole) -> int:
    is_predicate = role.width == 1
    number = int(value) if is_predicate and isinstance(value, bool) else to_integer(value, name)
    size = 1 << role.width
    if not -size // 2 <= number < size:
        raise DescriptorError([OPERAND_FITS.error(f"{name} is {quote(number)}, which does not fit {role.width} bits")])
    if is_predicate:
        return bool(number)
    return signed(number, role.width) if role.signed else number % size
