"""`triton_on_cpu`, and how the outcome of a launch becomes output, warnings and exceptions."""

import contextlib
import importlib.util
import linecache
import traceback
import warnings
from collections.abc import Iterable, Iterator
from typing import SupportsIndex

import attrs

from gpudesc.arguments import to_integer
from gpudesc.findings import DescriptorError, Severity, rule_names
from gpudesc.places import Place
from gpudesc.run.launch import STEP_LIMIT
from gpudesc.run.results import RunResult
from gpudesc.targets import Target, to_target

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

    def report(result: RunResult) -> None:
        __tracebackhide__ = True
        results.append(result)
        _report(result, ignored)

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


def _report(result: RunResult, ignored: frozenset[str]) -> None:
    __tracebackhide__ = True
    print(result.printed, end="")
    # What stopped a run cannot be ignored: the outputs are incomplete.
    kept = [each for each in result.placed if not result.finished or each.finding.rule not in ignored]
    errors = [each for each in kept if each.finding.severity is Severity.ERROR]
    if errors or not result.finished:
        error = DescriptorError(
            attrs.evolve(finding, message=f"{place.users_source or place.label()}: {finding.message}")
            for finding, place, _ in kept
            if finding.severity is not Severity.NOTE
        )
        error.add_note(f"{result.kernel} {result.summary}.")
        for place in dict.fromkeys(each.place for each in errors):
            file, line = _source_line(place)
            error.add_note(f'  File "{file}", line {line} (PTX: {place.label()})')
            error.add_note(f"    {linecache.getline(file, line).strip()}")
        raise error
    for finding, place, _ in kept:
        if finding.severity is Severity.WARNING:
            warnings.warn_explicit(str(finding).removeprefix("warning: "), RuntimeWarning, *_source_line(place))


def _source_line(place: Place) -> tuple[str, int]:
    file, _, line = (place.users_source or place.label()).rpartition(":")
    return file, int(line)
