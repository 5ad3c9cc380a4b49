"""Holds someone's encoder to ours, and explains the simplest disagreement."""

import functools
import random
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs
import hypothesis
from hypothesis.errors import NoSuchExample

from gpudesc.arguments import to_integer
from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.base import Descriptor, to_unsigned
from gpudesc.descriptors.reading import read, read_descriptor
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.phrases import bit_ranges, hex_value, quote
from gpudesc.render.readings import rows_of
from gpudesc.render.terminal import table
from gpudesc.samples.choices import Chooser
from gpudesc.samples.descriptors import Descriptors
from gpudesc.testing.strategies import Rules, chosen_rules, drawn

_NARROW = "If the encoder is not meant for such a value, pin the field with a keyword, such as base_offset=0."
D = TypeVar("D", bound=Descriptor)


def check_encoder(
    cls: type[D],
    encoder: Callable[[D], Any],
    *,
    refuses: bool | Rules = False,
    examples: int = 1000,
    seed: int = 0,
    **constraints: Any,
) -> None:
    """Raise `AssertionError` unless `encoder(descriptor)` gives our value for each legal descriptor tried.

    Keywords narrow the descriptors as for `descriptors`, except that `target` defaults to the class's own. With
    `refuses` the encoder is also given objects whose fields break a rule, any or those named, and must raise for them.
    """
    if not callable(encoder):
        raise bad_argument(f"the encoder must be callable, not {quote(encoder)}")
    if to_integer(examples, "examples") < 1:
        raise bad_argument(f"examples is {examples}, must be at least 1")
    source = Descriptors(cls, {"target": getattr(getattr(cls, "_format", None), "default_target", None), **constraints})

    def search(build: Callable[[Chooser], Any], complaint: Callable[[Any], str | None], count: int) -> str | None:
        settings = hypothesis.settings(max_examples=count, database=None, deadline=None, derandomize=False)
        said: list[str] = []

        def fails(case: Any) -> bool:
            said[:] = [text] if (text := complaint(case)) else said
            return bool(text)

        try:
            hypothesis.find(drawn(build), fails, settings=settings, random=random.Random(seed))
        except NoSuchExample:
            return None
        return said[0]

    problems = [search(source.legal, functools.partial(_disagreement, encoder), examples)]
    for rule in chosen_rules(None if refuses is True else refuses, source.rules(by_fields=True)) if refuses else ():
        build = functools.partial(source.illegal, rule=rule, by_fields=True)
        problems.append(search(build, lambda case: _acceptance(encoder, cls, case.fields), max(examples // 10, 20)))
    if any(problems):
        raise AssertionError("\n\n".join(filter(None, problems)))


def _call(cls: Any, fields: Mapping[str, Any]) -> str:
    shown = {name: value for name, value in fields.items() if value != attrs.fields_dict(cls)[name].default}
    return f"{cls.__name__}({', '.join(f'{k}={quote(v) if isinstance(v, str) else v}' for k, v in shown.items())})"


def _disagreement(encoder: Callable[[Any], Any], descriptor: Any) -> str | None:
    call, width = _call(type(descriptor), attrs.asdict(descriptor, recurse=False)), descriptor._format.width
    try:
        result = encoder(descriptor)
    except Exception as error:
        return f"The encoder raised {error!r} for the legal {call}.\n{_NARROW}"
    try:
        value = to_unsigned(result, width)
    except DescriptorError:
        return f"The encoder returned {quote(result)}, which is no {width}-bit value, for {call}."
    if value == descriptor.pack():
        return None
    ours = read_descriptor(descriptor)
    theirs = read(ours.format, KnownBits.exactly(value, width), ours.kind, ours.target)
    rows = [
        (
            bit_ranges(a.field.mask),
            a.field.name,
            *(f"{row.raw}: {row.meaning.partition(',')[0]}" for row in (a, b)),
            "<- differs" * (a.raw != b.raw),
        )
        for a, b in zip(rows_of(ours), rows_of(theirs), strict=True)
        if a.field.name != "reserved" or a.raw != b.raw
    ]
    lines = table(
        [
            ("bits", "field", "expected", "got", ""),
            ("", "", hex_value(ours.value, width), hex_value(value, width), ""),
            *rows,
        ]
    )
    return "\n".join([f"The encoder disagrees on {call}:", *lines, *map(str, theirs.findings), _NARROW])


def _acceptance(encoder: Callable[[Any], Any], cls: Any, fields: Mapping[str, Any]) -> str | None:
    # The encoder reads attributes, so it gets an instance that no constructor would have made.
    illegal = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(illegal, name, value)
    try:
        result = encoder(illegal)
    except Exception:
        return None
    try:
        cls(**fields)
    except DescriptorError as error:
        shown = hex_value(result, cls._format.width) if isinstance(result, int) and result >= 0 else quote(result)
        return f"The encoder returned {shown} for the illegal {_call(cls, fields)}:\n{error}"
    return None
