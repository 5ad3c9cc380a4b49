"""Runs a kernel against a NumPy reference over drawn problems, and explains the smallest that fails."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gpudesc.arguments import to_integer
from gpudesc.findings import Severity, bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser
from gpudesc.testing.conformance import simplest_complaint

# How each input is filled, the simplest first. All but the last make every sum exact, in any order.
_DATA = ("ones", "small integers", "normal noise")


class _Problem(NamedTuple):
    sizes: dict[str, int]
    data: str
    seed: int


def check_kernel(
    ptx: str | os.PathLike[str],
    *,
    sizes: Mapping[str, Sequence[int]],
    arrays: Mapping[str, tuple[Any, str]],
    launch: Callable[..., Mapping[str, Any]],
    reference: Callable[..., Mapping[str, Any]],
    tolerance: float | None = None,
    examples: int = 20,
    seed: int = 0,
) -> None:
    """Raise `AssertionError` unless the kernel's output is the reference's, with no error or warning, on each problem.

    `sizes` has the values that each size may take, the smallest first. `arrays` has each array's dtype and shape, such
    as ("float16", "m k"). `launch` gives the keywords of `run`, with `args`, and `reference` gives the expected arrays
    by name. Both are called with those arrays and sizes that their parameters name. An output may differ by `tolerance`
    times its largest value: by default a few roundings of its dtype. This needs the extra `run` too.

    >>> from pathlib import Path
    >>> from gpudesc import TiledMap, testing
    >>> def launch(a, b, c, m, k):
    ...     maps = [TiledMap.from_array(x, box=(128, 64), swizzle="128B") for x in (a, b)]  # doctest: +SKIP
    """
    if to_integer(examples, "examples") < 1:
        raise bad_argument(f"examples is {examples}, must be at least 1")
    choices = {name: list(values) for name, values in sizes.items()}
    for name, values in choices.items():
        if not values:
            raise bad_argument(f"the size {quote(name)} has no values")

    def draw(choose: Chooser) -> _Problem:
        drawn = {name: choose.pick(values) for name, values in choices.items()}
        data = choose.pick(_DATA)
        return _Problem(drawn, data, choose.pick(range(4)) if data != "ones" else 0)

    complaints: dict[str, str | None] = {}

    def complaint(problem: _Problem) -> str | None:
        """A run is slow, and Hypothesis repeats problems as it shrinks."""
        if repr(problem) not in complaints:
            faults = list(_faults(ptx, problem, arrays, launch, reference, tolerance))
            given = ", ".join(f"{name}={size}" for name, size in problem.sizes.items())
            heading = f"The kernel fails for {given or 'its one size'}, on {problem.data}:"
            complaints[repr(problem)] = "\n".join([heading, *faults]) if faults else None
        return complaints[repr(problem)]

    if text := simplest_complaint(draw, complaint, examples, seed):
        raise AssertionError(text)


def _called(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    parameters = inspect.signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return function(**values)
    for name, parameter in parameters.items():
        if name not in values and parameter.default is parameter.empty:
            raise bad_argument(f"a function takes {quote(name)}, which is no array or size", f"Use {one_of(values)}.")
    return function(**{name: values[name] for name in parameters if name in values})


def _faults(
    ptx: str | os.PathLike[str],
    problem: _Problem,
    declared: Mapping[str, tuple[Any, str]],
    launch: Callable[..., Mapping[str, Any]],
    reference: Callable[..., Mapping[str, Any]],
    tolerance: float | None,
) -> Iterator[str]:
    from gpudesc.run import run
    from gpudesc.run.comparison import difference, filled, spoil

    arrays = {}
    for number, (name, (dtype, shape)) in enumerate(declared.items()):
        if unknown := [word for word in shape.split() if word not in problem.sizes and not word.isdecimal()]:
            raise bad_argument(f"the shape of {name} has {quote(unknown[0])}, which is no number and not in sizes")
        extents = [problem.sizes.get(word) or int(word) for word in shape.split()]
        arrays[name] = filled(extents, dtype, problem.data, problem.seed * len(declared) + number)
    wanted = _called(reference, {**problem.sizes, **{name: array.astype("float64") for name, array in arrays.items()}})
    if not (isinstance(wanted, Mapping) and wanted and wanted.keys() <= arrays.keys()):
        raise bad_argument(
            "the reference must give a dict from names of arrays to their values", 'As in {"c": a @ b.T}.'
        )
    for name in wanted.keys() - inspect.signature(reference).parameters.keys():
        spoil(arrays[name])
    result = run(ptx, **{"memory": arrays, **_called(launch, {**problem.sizes, **arrays})})
    for finding, place, _ in result.placed:
        if finding.severity is not Severity.NOTE:
            yield f"{place.users_source or place.label()}: {finding}"
    for name, values in wanted.items() if result.finished else ():
        yield from filter(None, [difference(name, arrays[name], values, tolerance)])
