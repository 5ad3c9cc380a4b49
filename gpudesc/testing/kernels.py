"""Runs a kernel against a NumPy reference over drawn problems, and explains the smallest that fails."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gpudesc.arguments import to_integer
from gpudesc.findings import DescriptorError, Severity, bad_argument
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, listed
from gpudesc.testing.c_expressions import c_function
from gpudesc.testing.conformance import simplest_complaint

# How each input is filled, the simplest first. All but the last make every sum exact, in any order.
_DATA = ("ones", "small integers", "normal noise")
_Shape = str | int | Sequence[str | int]


class _Problem(NamedTuple):
    sizes: dict[str, int]
    data: str
    seed: int


def check_kernel(
    ptx: str | os.PathLike[str],
    *,
    sizes: Mapping[str, int | Sequence[int]],
    arrays: Mapping[str, tuple[Any, _Shape]],
    launch: Callable[..., Mapping[str, Any]],
    reference: Callable[..., Mapping[str, Any]],
    tolerance: float | None = None,
    examples: int = 20,
    seed: int = 0,
) -> None:
    """Raise `AssertionError` unless the kernel's output is the reference's, with no error or warning, on each problem.

    `sizes` has the values that each size may take, the smallest first. `arrays` has each array's dtype and shape, such
    as ("f16", "m k/2"). `launch` gives the keywords of `run`, with `args`, and `reference` gives the expected arrays
    by name. Both are called with those arrays and sizes that their parameters name. An output may differ by `tolerance`
    times its largest value: by default a few roundings of its dtype. This needs the extra `run` too.

    This kernel multiplies 128 rows of A by 256 rows of B, and stores the first column of the product.

    >>> from pathlib import Path
    >>> from gpudesc import testing
    >>> from gpudesc.memory import TiledMap
    >>> def launch(a, b, c, k):
    ...     maps = [TiledMap.from_array(x, box=(len(x), 64), swizzle="128B") for x in (a, b)]
    ...     return {"args": [*maps, c, k], "block": 128, "shared": 49152}
    >>> testing.check_kernel(
    ...     Path("gemm.ptx"),
    ...     sizes={"k": [64, 104, 256]},
    ...     arrays={"a": ("bf16", "128 k"), "b": ("bf16", "256 k"), "c": ("f32", "128")},
    ...     launch=launch,
    ...     reference=lambda a, b: {"c": a @ b[0]},
    ...     examples=5,
    ... )
    """
    if to_integer(examples, "examples") < 1:
        raise bad_argument(f"examples is {examples}, must be at least 1")
    choices = {name: [to_integer(size, name) for size in listed(values)] for name, values in sizes.items()}
    if both := choices.keys() & arrays.keys():
        raise bad_argument(f"{quote(min(both))} names both a size and an array")

    def draw(choose: Chooser) -> _Problem:
        drawn = {name: choose.pick(values) for name, values in choices.items()}
        data = choose.pick(_DATA)
        return _Problem(drawn, data, choose.pick(range(4)) if data != "ones" else 0)

    complaints: dict[str, str | None] = {}

    def complaint(problem: _Problem) -> str | None:
        """A run is slow, and Hypothesis repeats problems as it shrinks."""
        if repr(problem) not in complaints:
            given = ", ".join(f"{name}={size}" for name, size in problem.sizes.items()) or "its one size"
            try:
                faults = list(_faults(ptx, problem, arrays, launch, reference, tolerance))
            except Exception as error:
                error.add_note(f"This happened for {given}.")
                raise
            heading = f"The kernel fails for {given}, on {problem.data}:"
            complaints[repr(problem)] = "\n".join([heading, *faults]) if faults else None
        return complaints[repr(problem)]

    # A few draws may all be small or simple, so the hardest problem is always tried.
    hardest = _Problem({name: values[-1] for name, values in choices.items()}, _DATA[-1], 0)
    if text := simplest_complaint(draw, complaint, examples, seed) or complaint(hardest):
        raise AssertionError(text)


def _taken(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the values that the function's parameters name."""
    parameters = inspect.signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return dict(values)
    for name, parameter in parameters.items():
        if name not in values and parameter.default is parameter.empty:
            raise bad_argument(f"a function takes {quote(name)}, which is no array or size", f"Use {one_of(values)}.")
    return {name: values[name] for name in parameters if name in values}


def _extents(name: str, shape: _Shape, sizes: Mapping[str, int]) -> list[int]:
    """Each extent is a C expression of the sizes. In a string, commas or else spaces lie between them."""
    if isinstance(shape, str):
        shape = shape.split(",") if "," in shape else shape.split()
    try:
        extents = [c_function(str(extent), list(sizes), {})(*sizes.values()) for extent in listed(shape)]
    except (DescriptorError, ArithmeticError):
        extents = [-1]
    if min(extents) < 0:
        raise bad_argument(f"the shape of {name} is {quote(shape)}", 'Give numbers and sizes, as in "128 k/2".')
    return extents


def _launch_keywords(given: Any, arrays: Mapping[str, Any], run: Callable[..., object]) -> dict[str, Any]:
    """Arrays that the launch lists as `memory` join the declared ones."""
    known = list(inspect.signature(run).parameters)[1:]
    if not isinstance(given, Mapping) or given.keys() - known:
        message = f"launch must give a dict with some of the keys {one_of(known, 'and')}"
        raise bad_argument(message, 'As in {"args": [a, b, c, k], "grid": (m // 128, n // 128)}.')
    extra = given.get("memory", {})
    named = extra if isinstance(extra, Mapping) else {f"memory[{place}]": each for place, each in enumerate(extra)}
    return {**given, "memory": {**arrays, **named}}


def _faults(
    ptx: str | os.PathLike[str],
    problem: _Problem,
    declared: Mapping[str, tuple[Any, _Shape]],
    launch: Callable[..., Mapping[str, Any]],
    reference: Callable[..., Mapping[str, Any]],
    tolerance: float | None,
) -> Iterator[str]:
    from gpudesc.run import run
    from gpudesc.run.comparison import difference, filled, spoil
    from gpudesc.run.results import source_of

    arrays = {}
    for number, (name, (dtype, shape)) in enumerate(declared.items()):
        seed = problem.seed * len(declared) + number
        arrays[name] = filled(_extents(name, shape, problem.sizes), dtype, problem.data, seed)
    inputs = _taken(reference, {**problem.sizes, **{name: array.astype("float64") for name, array in arrays.items()}})
    wanted = reference(**inputs)
    if not (isinstance(wanted, Mapping) and wanted and wanted.keys() <= arrays.keys()):
        raise bad_argument(
            "the reference must give a dict from names of arrays to their values", 'As in {"c": a @ b.T}.'
        )
    for name in wanted.keys() - inputs.keys():
        spoil(arrays[name])
    result = run(ptx, **_launch_keywords(launch(**_taken(launch, {**problem.sizes, **arrays})), arrays, run))
    for finding, place, _ in result.placed:
        if finding.severity is not Severity.NOTE:
            yield f"{source_of(place)}: {finding}"
    for name, values in wanted.items() if result.finished else ():
        yield from filter(None, [difference(name, arrays[name], values, tolerance)])
