"""Generates a fast `__init__` and `unpack` from a layout, as attrs generates its own methods.

The generated code handles plain, legal input for the default target's layout, which every other target extends.
Anything else goes to the general methods, so it never has to explain itself.
"""

import functools
from collections.abc import Iterator
from typing import Any

import attrs

from gpudesc.bits.constraint import CodeSet
from gpudesc.bits.format import Format
from gpudesc.bits.layout import BitLayout
from gpudesc.findings import Severity


def speed_up(cls: Any, form: Format) -> None:
    layout = form.layout()
    names = [field.name for field in attrs.fields(cls)]
    scope: dict[str, Any] = {"CLS": cls, "new": object.__new__, "general_init": cls.__init__}
    scope |= {"general_unpack": cls.unpack.__func__, "TARGETS": {target: target for target in form.targets}}
    scope |= {f"set_{name}": getattr(cls, name).__set__ for name in [*names, "_packed"]}
    scope |= {f"default_{field.name}": field.default for field in attrs.fields(cls)}
    plain, packed, stores, loads = [], [str(layout.constant_bits)], [], []
    for name, field in layout.fields.items():
        low = field.runs[0][0] if field.runs else 0
        if field.codes is None:
            shift = low - (field.unit.bit_length() - 1)
            plain.append(f"type({name}) is int and not {name} & {~field.largest}")
            packed.append(f"{name} << {shift}" if shift > 0 else f"{name} >> {-shift}" if shift else name)
            moved = f"packed >> {shift}" if shift > 0 else f"packed << {-shift}" if shift else "packed"
            stores.append(name)
            loads.append(f"{moved} & {field.largest}")
        else:
            scope[f"BITS_{name}"] = {value: field.deposit(code) for code, value in field.codes.items()}
            scope[f"VALUES_{name}"] = {field.deposit(code): value for code, value in field.codes.items()}
            if field.is_flag:
                plain.append(f"type({name}) is bool")
            packed.append(f"(bits_{name} := BITS_{name}[{name}])")
            stores.append(name if field.is_flag else f"VALUES_{name}[bits_{name}]")
            loads.append(f"VALUES_{name}[packed & {field.mask}]")
    free = sum(field.mask for field in layout.fields.values())
    legal = " and ".join(_conditions(layout, scope)) or "True"

    def fill(values: list[str]) -> str:
        pairs = [*zip(layout.fields, values, strict=True), ("target", "TARGETS[target]"), ("_packed", "packed")]
        return "; ".join(f"set_{name}(self, {value})" for name, value in pairs)

    source = f"""
def __init__(self, *, {", ".join(f"{name}=default_{name}" for name in names)}):
    try:
        if {" and ".join(plain)}:
            packed = {" | ".join(packed)}
            if {legal}:
                {fill(stores)}
                return
    except (KeyError, TypeError):
        pass
    general_init(self, {", ".join(f"{name}={name}" for name in names)})

def unpack(cls, value, *, target=default_target):
    packed = value
    try:
        if type(packed) is int and packed & {~free} == {layout.constant_bits} and {legal}:
            self = new(cls)
            {fill(loads)}
            return self
    except (KeyError, TypeError):
        pass
    return general_unpack(cls, value, target=target)
"""
    exec(compile(source, f"<gpudesc codec for {cls.__name__}>", "exec"), scope)
    cls.__init__ = functools.wraps(cls.__init__)(scope["__init__"])
    cls.unpack = classmethod(functools.wraps(cls.unpack.__func__)(scope["unpack"]))


def _conditions(layout: BitLayout, scope: dict[str, Any]) -> Iterator[str]:
    """Tests for the constraints that the mask check and the table lookups leave over."""

    def test(codes: CodeSet) -> str:
        scope[name := f"SET_{len(scope)}"] = codes.patterns
        return f"packed & {codes.mask} in {name}"

    seen = set()
    for constraint in layout.constraints:
        allowed = constraint.allowed
        if constraint.severity is not Severity.ERROR or constraint.when:
            continue
        if allowed and (allowed.field.name not in layout.fields or allowed.codes == set(allowed.field.codes or ())):
            continue
        # Ruling out the first condition is stricter than the constraint, and cheaper.
        guard = constraint.where[0] if constraint.where else allowed
        if guard and (key := (guard.mask, guard.patterns)) not in seen:
            seen.add(key)
            yield f"not {test(guard)}" if constraint.where else test(guard)
