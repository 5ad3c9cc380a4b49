"""Compares a user's encoder with gpudesc's, and explains the simplest disagreement."""

import functools
import inspect
import random
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs
import hypothesis
from hypothesis.errors import NoSuchExample

from gpudesc.arguments import to_integer
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import Descriptor, format_of
from gpudesc.descriptors.matrix import SMEM
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.intrinsics import Intrinsic
from gpudesc.memory import TensorMap, Tile
from gpudesc.phrases import hex_value, one_of, quote
from gpudesc.samples.choices import Chooser, Illegal
from gpudesc.samples.descriptors import Descriptors
from gpudesc.samples.intrinsics import Intrinsics
from gpudesc.samples.memory import TensorMaps, Tiles
from gpudesc.testing import disagreements
from gpudesc.testing.strategies import Rules, Source, chosen_rules, drawn

T = TypeVar("T", bound=Descriptor | Tile | TensorMap | Intrinsic)
Case = TypeVar("Case")
_Differences = Callable[[Any, Any], list[str]]


def check_encoder(
    cls: type[T],
    encoder: Callable[[T], object],
    *,
    refuses: bool | Rules = False,
    examples: int = 1000,
    seed: int = 0,
    **constraints: object,
) -> None:
    """Raise `AssertionError` unless `encoder(value)` is right for each legal value of the class that is tried.

    For a descriptor the encoder gives the packed value, and for a `Tile` the first slice's descriptor or a list with
    every slice's. For a tensor map it gives the driver's arguments or the 128 bytes, and for an intrinsic tuple a line
    of PTX, LLVM IR or MLIR.

    Keywords narrow the values as for the strategies, except that a descriptor or a tile has its default `target`. With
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
    source, differences = _source(cls, constraints)
    objection = functools.partial(_objection, encoder, differences)
    simplest = source.legal(Chooser(lambda _: 0))
    if first := objection(simplest):
        advice = "If the encoder is not meant for such a value, pin its fields with keywords."
        problems: list[str | None] = [f"{first}\n{advice}"]
    else:
        complaint = functools.partial(_with_advice, objection, simplest)
        problems = [simplest_complaint(source.legal, complaint, examples, seed)]
    if refuses:
        # An encoder is given fields, and some rules of a descriptor only bits can break.
        options: dict[str, Any] = {"by_fields": True} if isinstance(source, Descriptors) else {}
        for rule in chosen_rules(None if refuses is True else refuses, source.rules(**options)):
            build = functools.partial(source.illegal, rule=rule, **options)
            acceptance = functools.partial(_acceptance, encoder)
            problems.append(simplest_complaint(build, acceptance, max(examples // 10, 20), seed))
    if any(problems):
        raise AssertionError("\n\n".join(filter(None, problems)))


def _source(cls: Any, constraints: Mapping[str, object]) -> tuple[Source, _Differences]:
    if cls in CLASSES:
        constraints = {"target": format_of(cls).default_target, **constraints}
        return Descriptors(cls, constraints), disagreements.descriptor_differences
    if cls is Tile:
        return Tiles({"target": SMEM.default_target, **constraints}), disagreements.tile_differences
    if isinstance(cls, type) and issubclass(cls, TensorMap):
        return TensorMaps(cls, constraints), disagreements.map_differences
    if isinstance(cls, type) and issubclass(cls, Intrinsic):
        return Intrinsics(cls, constraints), disagreements.tuple_differences
    hint = "Give the class of a descriptor, a tensor map or an intrinsic tuple, or Tile."
    raise bad_argument(f"{quote(cls)} is no class that has an encoder", hint)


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


def _keywords(fields: Mapping[str, object]) -> str:
    """Enum members are written as their names."""
    return ", ".join(f"{name}={str(value) if isinstance(value, str) else value!r}" for name, value in fields.items())


def _call(cls: type, fields: Mapping[str, object]) -> str:
    """The constructor call, less the fields that have their defaults."""
    defaults = {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}
    given = {name: value for name, value in fields.items() if value != defaults[name]}
    return f"{cls.__name__}({_keywords(given)})"


def _objection(encoder: Callable[[Any], object], differences: _Differences, value: Any) -> str | None:
    call = _call(type(value), attrs.asdict(value, recurse=False))
    try:
        result = encoder(value)
    except Exception as error:
        return f"The encoder raised {type(error).__name__} for the legal {call}: {error}"
    try:
        lines = differences(value, result)
    except DescriptorError as error:
        return f"What the encoder returned for {call} cannot be compared:\n{error}"
    return "\n".join([f"The encoder disagrees on {call}:", *lines]) if lines else None


def _with_advice(objection: Callable[[Any], str | None], simplest: Any, value: Any) -> str | None:
    """The objection, and the fields in which the value differs from the `simplest`, which the encoder gets right."""
    text = objection(value)
    if not text or type(value) is not type(simplest):
        return text
    passing = attrs.asdict(simplest, recurse=False)
    pins = {name: field for name, field in passing.items() if field != getattr(value, name)}
    advice = f"If it is not meant for another {one_of(pins)}, pin that with a keyword."
    return f"{text}\nThe encoder is right with {_keywords(pins)}. {advice}"


def _acceptance(encoder: Callable[[Any], object], case: Illegal) -> str | None:
    """The objection to an encoder that takes an illegal case, or None if it raises as it should."""
    cls, fields = case.cls, case.fields or {}
    # The encoder reads attributes, so it gets an instance that no constructor would have made.
    illegal: Any = object.__new__(cls)
    if isinstance(illegal, Intrinsic):
        illegal.__setstate__(fields)  # type: ignore[attr-defined]
    else:
        for name, value in fields.items():
            object.__setattr__(illegal, name, value)
    try:
        result = encoder(illegal)
    except Exception:
        return None
    try:
        cls(**fields)
    except DescriptorError as error:
        is_packed = isinstance(illegal, Descriptor) and isinstance(result, int) and result >= 0
        shown = hex_value(result, format_of(illegal).width) if is_packed else quote(result)  # type: ignore[arg-type]
        return f"The encoder returned {shown} for the illegal {_call(cls, fields)}:\n{error}"
    return None
