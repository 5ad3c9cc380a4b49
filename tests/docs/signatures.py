"""The listing of docs/api.md: each public name with its parameters, and each class with its members."""

import enum
import importlib
import inspect
import textwrap

import attrs

from tests.promises.surface import MODULES


def _default(value):
    if isinstance(value, attrs.Factory) or value is attrs.NOTHING:
        return "..."
    return repr(value.value if isinstance(value, enum.Enum) else value)


def _call(name, function):
    words, has_star = [], False
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and not has_star:
            words.append("*")
            has_star = True
        word = f"**{parameter.name}" if parameter.kind is parameter.VAR_KEYWORD else parameter.name
        words.append(word if parameter.default is parameter.empty else f"{word}={_default(parameter.default)}")
    return f"{name}({', '.join(words)})"


def _members(cls, public):
    """What a class has beside its constructor's fields, less what a public base class lists."""
    listed = {name for base in cls.__mro__[1:] if base in public for name in dir(base)}
    listed |= set(attrs.fields_dict(cls) if attrs.has(cls) else getattr(cls, "_fields", ()))
    own = [base for base in cls.__mro__ if base.__module__.startswith("gpudesc")]
    for name in sorted({name for base in own for name in vars(base) if name[0] != "_"} - listed):
        member = getattr(cls, name)
        yield _call(f".{name}", member) if inspect.isroutine(member) else f".{name}"


def _wrapped(text, indent=""):
    return textwrap.fill(text, 116, initial_indent=indent, subsequent_indent=" " * 8, break_on_hyphens=False)


def _entry(name, thing, public):
    if isinstance(thing, enum.EnumType):
        return _wrapped(f"enum {name}: {', '.join(thing.__members__)}")
    if not callable(thing):
        return f"{name} = {thing!r}"
    if not isinstance(thing, type):
        return _wrapped(_call(name, thing))
    is_base = any(other is not thing and issubclass(other, thing) for other in public)
    head = name if is_base and not issubclass(thing, Exception) else _call(name, thing)
    bases = [base.__name__ for base in thing.__mro__[1:] if base in public]
    lines = [_wrapped(f"class {head}" + (f"  # extends {bases[0]}" if bases else ""))]
    return "\n".join(lines + [_wrapped(member, "    ") for member in _members(thing, public)])


def signatures():
    modules = [importlib.import_module(name) for name in MODULES]
    things = [getattr(module, name) for module in modules for name in module.__all__]
    public = [thing for thing in things if isinstance(thing, type)]
    sections = []
    for module in modules:
        entries = "\n".join(_entry(name, getattr(module, name), public) for name in module.__all__)
        sections.append(f"### {module.__name__}\n\n```text\n{entries}\n```")
    return "\n\n".join(sections)
