"""Compares a user's encoder with gpudesc's, and explains the simplest disagreement."""

import functools
import random
from collections.abc import Callable, Mapping
from typing import TypeVar

import attrs
import hypothesis
from hypothesis.errors import NoSuchExample

from gpudesc.arguments import to_integer
from gpudesc.bits.known import KnownBits
from gpudesc.descriptors import to_class
from gpudesc.descriptors.base import Descriptor, format_of, to_unsigned
from gpudesc.descriptors.reading import Reading, read, read_descriptor
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.phrases import bit_ranges, hex_value, quote
from gpudesc.render.readings import rows_of
from gpudesc.render.terminal import table
from gpudesc.samples.choices import Chooser, Illegal
from gpudesc.samples.descriptors import Descriptors
from gpudesc.testing.strategies import Rules, chosen_rules, drawn

_NARROW = "If the encoder is not meant for such a value, pin the field with a keyword, such as base_offset=0."
D = TypeVar("D", bound=Descriptor)
Case = TypeVar("Case")


def check_encoder(
    cls: type[D],
    encoder: Callable[[D], object],
    *,
    refuses: bool | Rules = False,
    examples: int = 1000,
    seed: int = 0,
    **constraints: object,
) -> None:
    """Raise `AssertionError` unless `encoder(descriptor)` gives the right packed value for each legal descriptor tried.

    Keywords narrow the descriptors as for `descriptors`, except that `target` defaults to the class's own. With
    `refuses` the encoder is also given objects whose fields break a rule, any or those named, and must raise for them.

    >>> from gpudesc import TmemAddress, testing
    >>> testing.check_encoder(TmemAddress, lambda a: a.lane << 16 | a.column, examples=50)
    >>> testing.check_encoder(TmemAddress, lambda a: a.lane << 8 | a.column)
    Traceback (most recent call last):
    AssertionError: The encoder disagrees on TmemAddress(lane=1):...
    """
    if not callable(encoder):
        raise bad_argument(f"the encoder must be callable, not {quote(encoder)}")
    if to_integer(examples, "examples") < 1:
        raise bad_argument(f"examples is {examples}, must be at least 1")
    source = Descriptors(cls, {"target": format_of(to_class(cls)).default_target, **constraints})
    problems = [simplest_complaint(source.legal, functools.partial(_disagreement, encoder), examples, seed)]
    if refuses:
        for rule in chosen_rules(None if refuses is True else refuses, source.rules(by_fields=True)):
            build = functools.partial(source.illegal, rule=rule, by_fields=True)
            complaint = functools.partial(_acceptance, encoder, cls)
            problems.append(simplest_complaint(build, complaint, max(examples // 10, 20), seed))
    if any(problems):
        raise AssertionError("\n\n".join(filter(None, problems)))


def simplest_complaint(
    build: Callable[[Chooser], Case], complaint: Callable[[Case], str | None], examples: int, seed: int
) -> str | None:
    """Search for a case that `complaint` objects to, shrink it, and return the objection."""
    settings = hypothesis.settings(max_examples=examples, database=None, deadline=None, derandomize=False)
    latest = None

    def fails(case: Case) -> bool:
        nonlocal latest
        text = complaint(case)
        if text:
            latest = text
        return bool(text)

    try:
        hypothesis.find(drawn(build), fails, settings=settings, random=random.Random(seed))
    except NoSuchExample:
        return None
    return latest


def _call(cls: type[Descriptor], fields: Mapping[str, object]) -> str:
    """The constructor call, less the fields that have their defaults."""
    arguments = [
        f"{name}={quote(value) if isinstance(value, str) else value}"
        for name, value in fields.items()
        if value != attrs.fields_dict(cls)[name].default
    ]
    return f"{cls.__name__}({', '.join(arguments)})"


def _disagreement(encoder: Callable[[D], object], descriptor: D) -> str | None:
    call, width = _call(type(descriptor), attrs.asdict(descriptor, recurse=False)), format_of(descriptor).width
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
    lines = _side_by_side(ours, theirs, width)
    return "\n".join([f"The encoder disagrees on {call}:", *lines, *map(str, theirs.findings), _NARROW])


def _side_by_side(ours: Reading, theirs: Reading, width: int) -> list[str]:
    rows = [
        ("bits", "field", "expected", "got", ""),
        ("", "", hex_value(ours.value, width), hex_value(theirs.value, width), ""),
    ]
    for expected, got in zip(rows_of(ours), rows_of(theirs), strict=True):
        field, differs = expected.field, expected.raw != got.raw
        if field.name != "reserved" or differs:
            sides = f"{expected.raw}: {expected.meaning}", f"{got.raw}: {got.meaning}"
            rows.append((bit_ranges(field.mask), field.name, *sides, "<- differs" if differs else ""))
    return table(rows)


def _acceptance(encoder: Callable[[D], object], cls: type[D], case: Illegal) -> str | None:
    """The objection to an encoder that takes an illegal case, or None if it raises as it should."""
    fields = case.fields or {}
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
        shown = hex_value(result, format_of(cls).width) if isinstance(result, int) and result >= 0 else quote(result)
        return f"The encoder returned {shown} for the illegal {_call(cls, fields)}:\n{error}"
    return None
