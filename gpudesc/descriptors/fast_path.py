"""Generates the constructor and the decoders of a descriptor class from its plans, as attrs generates its methods.

The generated code takes plain, legal input and leaves all else to `bits/general.py`. The code for a target and kind is
generated once the general encoder has made their first instance.
"""

import functools
import inspect
from collections.abc import Callable, Iterator

import attrs

from gpudesc.bits.format import Format
from gpudesc.bits.layout import BitLayout
from gpudesc.bits.plan import plan_of
from gpudesc.bits.python_steps import PythonSource, packing, unpacking
from gpudesc.enums import Kind
from gpudesc.targets import Target

Function = Callable[..., object]


@functools.cache
def _thawed(cls: type) -> type:
    """A subclass that is not frozen. An instance takes this class while its slots are filled, then its own again.

    Assignments are several times quicker than the calls that it takes to fill a frozen instance.
    """
    plain = {name: vars(object)[name] for name in ("__init__", "__setattr__", "__delattr__")}
    return type(f"_Thawed{cls.__name__}", (cls,), {"__slots__": (), **plain})


def _filling(cls: type, layout: BitLayout, source: PythonSource) -> Iterator[str]:
    for name in layout.fields:
        yield f"_self.{name} = {name}"
    yield f"_self.target = {source.name(layout.target)}"
    if layout.kind:
        yield f"_self.kind = {source.name(layout.kind)}"
    yield "_self._packed = _packed"
    yield f"_self.__class__ = {source.name(cls)}"


def instance_decoder(cls: type, layout: BitLayout) -> Function:
    """A function from a packed value to an instance."""
    source = PythonSource()
    body = [*unpacking(plan_of(layout), source), f"_self = {source.name(_thawed(cls))}()"]
    body += [*_filling(cls, layout, source), "return _self"]
    return source.function(f"decoder of {cls.__name__}", ["_packed"], body)


def instance_filler(cls: type, layout: BitLayout) -> Function:
    """A function that fills a new instance from its fields, which come in the order of their declaration."""
    source = PythonSource()
    optional = [name for name, field in layout.fields.items() if callable(field.declared.default)]
    set_class = vars(object)["__class__"].__set__
    body = [
        # A user's subclass may have slots of its own.
        f"if _type(_self) is not {source.name(cls)}: raise _Decline",
        *packing(plan_of(layout), source, optional),
        f"{source.name(set_class)}(_self, {source.name(_thawed(cls))})",
        *_filling(cls, layout, source),
    ]
    return source.function(f"filler of {cls.__name__}", ["_self", *layout.fields], body)


def constructor(cls: type, bit_format: Format, general: Function) -> Function:
    """An `__init__` with the parameters of `general`, which is the one that attrs wrote."""
    fillers: dict[object, Function] = {}

    def prepare(target: Target, kind: Kind | None = None) -> None:
        key = (target, kind) if kind else target
        if key not in fillers:
            fillers[key] = instance_filler(cls, bit_format.layout(target, kind))

    source = PythonSource()
    parameters = ["_self", "*"]
    names = [attribute.name for attribute in attrs.fields(cls)]
    signature = inspect.signature(general)
    for name in names:
        default = signature.parameters[name].default
        parameters.append(name if default is signature.empty else f"{name}={source.name(default)}")
    keys = ["target", "kind"] if bit_format.kinds else ["target"]
    filler = f"{source.name(fillers)}[{', '.join(keys)}]"
    body = [
        *source.attempt([f"return {filler}(_self, {', '.join(bit_format.declarations)})"]),
        f"{source.name(general)}(_self, {', '.join(f'{name}={name}' for name in names)})",
        f"{source.name(prepare)}({', '.join(f'_self.{key}' for key in keys)})",
    ]
    return functools.wraps(general)(source.function(f"constructor of {cls.__name__}", parameters, body))
