"""A generated encoder and decoder for any format, as plain functions.

    FORMAT.declare(Record)
    packed = encoder(FORMAT, target)(rank=2, stride=8192)
    fields = decoder(FORMAT, target)(packed)

Both hand whatever is not plain and legal to the general way, which converts it or raises `DescriptorError`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import cast

import attrs

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.defaults import Required, Value
from gpudesc.bits.field import ones
from gpudesc.bits.format import Format
from gpudesc.bits.general import decode_strictly, encode_strictly
from gpudesc.bits.plan import plan_of
from gpudesc.bits.python_steps import Source, packing, unpacking
from gpudesc.enums import Kind
from gpudesc.findings import bad_argument
from gpudesc.phrases import quote
from gpudesc.targets import Target


@functools.cache
def encoder(form: Format, target: Target | None = None, kind: Kind | None = None) -> Callable[..., int]:
    """A function from the fields, as keywords, to the packed value."""
    layout = form.layout(target, kind)
    plan = plan_of(layout)

    def general(values: dict[str, object]) -> int:
        for name, field in layout.fields.items():
            if values[name] is attrs.NOTHING:
                code, flag = plan.slots[name].default, field.declared.doubled_by
                if isinstance(code, Required):
                    raise code.error()
                values[name] = field.meaning(code, doubled=flag is not None and to_flag(values[flag], flag))
        return encode_strictly(form, layout, values)

    source = Source()
    parameters = ["*", *(f"{name}={source.name(attrs.NOTHING)}" for name in plan.slots)]
    body = source.attempt([*packing(plan, source, optional=plan.slots), "return _packed"])
    body.append(f"return {source.name(general)}({_as_dict(list(plan.slots))})")
    return cast(Callable[..., int], source.function(f"encoder of {form.name}", parameters, body))


def part_encoder(form: Format, names: Sequence[str]) -> Callable[..., int]:
    """A function from some fields, in order, to a value whose other bits are 0. The caller has judged the values."""
    whole = plan_of(form.layout())
    plan = whole._replace(slots={name: whole.slots[name] for name in names}, checks=())
    source = Source()
    body = [*packing(plan, source, optional=()), "return _packed"]
    return cast(Callable[..., int], source.function(f"encoder of part of {form.name}", names, body))


@functools.cache
def decoder(form: Format, target: Target | None = None, kind: Kind | None = None) -> Callable[[int], dict[str, Value]]:
    """A function from an unsigned packed value to its fields."""
    layout = form.layout(target, kind)
    plan = plan_of(layout)

    def general(value: object) -> object:
        packed = to_integer(value, "the packed value")
        if not 0 <= packed <= ones(form.width):
            raise bad_argument(f"{quote(packed)} is no unsigned value of {form.width} bits")
        return decode_strictly(form, layout, packed)

    source = Source()
    body = source.attempt([*unpacking(plan, source), f"return {_as_dict(list(plan.slots))}"])
    body.append(f"return {source.name(general)}(_packed)")
    return cast(Callable[[int], dict[str, Value]], source.function(f"decoder of {form.name}", ["_packed"], body))


def _as_dict(names: list[str]) -> str:
    return "{" + ", ".join(f"{name!r}: {name}" for name in names) + "}"
