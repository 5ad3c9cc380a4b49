"""`triton_on_cpu`, and how the outcome of a launch becomes output, warnings and exceptions."""

import contextlib
import importlib.util
import linecache
import re
import traceback
import warnings
from collections.abc import Hashable, Iterable, Iterator
from pathlib import PurePath
from typing import SupportsIndex

import attrs

from gpudesc.arguments import to_integer
from gpudesc.findings import DescriptorError, Finding, Severity, errors_in, rule_names
from gpudesc.phrases import one_of
from gpudesc.places import Place
from gpudesc.run.hiding import without_rules
from gpudesc.run.launch import STEP_LIMIT
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.results import RunResult
from gpudesc.targets import Target, to_target

_LINES = re.compile(r"\bline \d+|\blines \d+(?:(?:, | and )\d+)*")
# What a message puts after a line of the PTX, as in "line 927 (gemm.py:37 from 84)".
_SOURCE_OF_LINE = re.compile(r"(?<=\d) \([^()]+:\d+(?: from \d+)*\)")
_NO_TORCH_CUDA = (
    "gpudesc runs Triton's kernels on the CPU, but gives PyTorch no GPU. Ask triton.runtime.driver.active instead: "
    "get_active_torch_device(), get_current_target().arch, or utils.get_device_properties(0)."
)


@contextlib.contextmanager
def triton_on_cpu(
    target: Target | str, *, ignore: str | Iterable[str] = (), steps: SupportsIndex = STEP_LIMIT
) -> Iterator[list[RunResult]]:
    """Inside this block, `kernel[grid](...)` compiles for `target` and runs on NumPy arrays or PyTorch CPU tensors.

    A launch raises `DescriptorError` if it has an error or does not finish, and its warnings are `RuntimeWarning`s.
    `ignore` names rules or groups to leave out, and `steps` is as for `run`. The block gives a list, to which each
    launch adds its `RunResult`.

    >>> import triton
    >>> from gpudesc.run import triton_on_cpu
    >>> with triton_on_cpu("sm_100a"):
    ...     triton.runtime.driver.active.get_current_target()
    GPUTarget(backend='cuda', arch=100, warp_size=32)
    """
    chosen, ignored, most_steps = to_target(target), rule_names(ignore), to_integer(steps, "steps")
    if not importlib.util.find_spec("triton"):
        raise ImportError("triton_on_cpu needs Triton: pip install triton")
    from gpudesc.run.triton.driver import CpuDriver

    results: list[RunResult] = []

    def report(kernel: Kernel, result: RunResult) -> None:
        __tracebackhide__ = True
        results.append(result)
        _report(kernel, result, ignored)

    with CpuDriver(chosen, most_steps, report).activated():
        try:
            yield results
        except Exception as error:
            explain_torch_cuda(error)
            raise


def explain_torch_cuda(error: BaseException) -> None:
    """Add a note that says what to use instead, if an error comes from asking PyTorch for a GPU."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_from_cuda = any(f"{module}.".startswith("torch.cuda.") for module in modules)
    if is_from_cuda and _NO_TORCH_CUDA not in getattr(error, "__notes__", ()):
        error.add_note(_NO_TORCH_CUDA)


def _report(kernel: Kernel, result: RunResult, ignored: frozenset[str]) -> None:
    __tracebackhide__ = True
    print(result.printed, end="")
    # One line of Python is many instructions, so only its first finding of each kind is kept.
    firsts: dict[Hashable, tuple[Finding, Place]] = {}
    for finding, place, _ in without_rules(result, ignored).placed:
        if finding.severity is not Severity.NOTE:
            firsts.setdefault((finding.rule, finding.severity, _source_line(place)), (finding, place))
    places = {each.line: each for each in map(kernel.place_of, range(len(kernel.code)))} if firsts else {}
    kept = [(_with_python_lines(finding, place, places), place) for finding, place in firsts.values()]
    kept.sort(key=lambda pair: pair[0].severity is not Severity.ERROR)
    if errors_in(finding for finding, _ in kept) or not result.finished:
        error = DescriptorError(
            attrs.evolve(finding, message=f"{place.users_source or place.label()}: {finding.message}")
            for finding, place in kept
        )
        error.add_note(f"{result.kernel} {result.summary}. Its PTX is {kernel.module.name}")
        for file, line in dict.fromkeys(_source_line(place) for _, place in kept):
            error.add_note(f'  File "{file}", line {line}\n    {linecache.getline(file, line).strip()}')
        raise error
    for finding, place in kept:
        warnings.warn_explicit(str(finding).removeprefix("warning: "), RuntimeWarning, *_source_line(place))


def _source_line(place: Place) -> tuple[str, int]:
    file, _, line = (place.users_source or place.label()).rpartition(":")
    return file, int(line)


def _with_python_lines(finding: Finding, place: Place, places: dict[int, Place]) -> Finding:
    """A finding names other instructions by their lines in the PTX. This one names their lines in the Python."""

    def python_line(number: str) -> str:
        file, line = _source_line(places.get(int(number), Place(place.file, int(number))))
        return str(line) if file == _source_line(place)[0] else f"{line} of {PurePath(file).name}"

    def mention(match: re.Match[str]) -> str:
        lines = list(dict.fromkeys(map(python_line, re.findall(r"\d+", match[0]))))
        return f"lines {one_of(lines, 'and')}" if len(lines) > 1 else f"line {lines[0]}"

    def translated(text: str) -> str:
        return _LINES.sub(mention, _SOURCE_OF_LINE.sub("", text))

    return attrs.evolve(finding, message=translated(finding.message), hint=finding.hint and translated(finding.hint))
