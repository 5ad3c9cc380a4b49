"""The functions that scan text, binaries, files and folders."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from gpudesc.arguments import to_integer
from gpudesc.findings import bad_argument
from gpudesc.phrases import quote
from gpudesc.scan.inputs.batch import ScanBatch
from gpudesc.scan.inputs.folders import Survey
from gpudesc.scan.inputs.loading import InputFile, text_of
from gpudesc.scan.inputs.outcomes import FAILURES, failed, other_targets, outcome_of, with_target_notes
from gpudesc.scan.results import Report
from gpudesc.scan.settings import Settings
from gpudesc.targets import Target

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap

_NO_NAME = "<text>"


@runtime_checkable
class CompiledKernel(Protocol):
    """What Triton's `kernel[grid](...)`, `kernel.warmup` and `triton.compile` return."""

    name: str
    asm: Mapping[str, str]


def scan(
    code: str | bytes | CompiledKernel,
    *,
    name: str = _NO_NAME,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    maps: "Mapping[int | str, TensorMap] | None" = None,
) -> Report:
    """Check `code`: PTX, LLVM IR or SASS as text, the bytes of a binary, or a compiled Triton kernel.

    `target` applies where the code names none, and `ignore` names rules to drop. `maps` has the tensor maps that the
    host passes, by the index or the name of their parameter. A key such as "gemm:0" applies to one kernel.

    >>> from gpudesc.scan import scan
    >>> report = scan("mov.b32 i, 0x08400498; tcgen05.mma.cta_group::1.kind::f16 [d], a, b, i, 1;")
    >>> [finding.rule for finding in report.findings]
    ['idesc.saturate']
    """
    if isinstance(code, CompiledKernel) and "ptx" in code.asm:
        name = f"{code.name}.ptx" if name == _NO_NAME else name
        code = code.asm["ptx"]
    if not isinstance(code, str | bytes):
        hint = "scan_files takes paths. Of a Triton kernel, give what `kernel[grid](...)` or `kernel.warmup` returns."
        raise bad_argument(f"expected text or the bytes of a binary, not {quote(code)}", hint)
    settings = Settings.of(target, ignore, maps)
    if isinstance(code, bytes):
        [report] = _reports(Survey([InputFile(name, lambda: io.BytesIO(code), len(code))]), settings, jobs=1)
        return report
    try:
        outcome = outcome_of(name, text_of(code), settings)
    except FAILURES as error:
        outcome = failed(name, error, settings)
    settings.refuse_other_maps(outcome.matched_maps)
    return with_target_notes(outcome.report, other_targets(outcome, settings), settings)


def scan_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    maps: "Mapping[int | str, TensorMap] | None" = None,
    binaries: bool = True,
    exclude: Iterable[str] = (),
    jobs: int = 1,
) -> Iterator[Report]:
    """A report for each file, and for each .ptx, .ll and .llir file in a folder. One bad file stops no other.

    Unless `binaries` is off, also for each binary or archive in a folder that has device code. `exclude` has globs of
    files and folders to skip. `jobs` is how many processes scan at once, which changes no report and not their order.

    >>> from gpudesc.scan import scan_files
    >>> for report in scan_files(["gemm.ptx", "gemm_step_16.ptx"]):
    ...     print(report.file, {finding.rule for finding in report.findings})
    gemm.ptx set()
    gemm_step_16.ptx {'slice.step'}
    """
    settings = Settings.of(target, ignore, maps)
    if to_integer(jobs, "jobs") < 1:
        raise bad_argument(f"jobs is {jobs}, must be 1 or more")
    survey = Survey([paths] if isinstance(paths, str | os.PathLike) else paths, binaries=binaries, exclude=exclude)
    yield from _reports(survey, settings, jobs)


def _reports(survey: Survey, settings: Settings, jobs: int) -> Iterator[Report]:
    batch = ScanBatch(survey, settings, jobs)
    yield from batch.reports()
    settings.refuse_other_maps(batch.matched_maps)


def assert_clean(
    code: str | bytes | CompiledKernel,
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    strict: bool = False,
    known: bool = False,
    maps: "Mapping[int | str, TensorMap] | None" = None,
) -> Report:
    """Scan `code` and raise `AssertionError` unless it is clean, as `Report.assert_clean` judges it.

    >>> from gpudesc.scan import assert_clean
    >>> assert_clean("mov.b32 i, 0x08400498; tcgen05.mma.cta_group::1.kind::f16 [d], a, b, i, 1;")
    Traceback (most recent call last):
    AssertionError: <text>:1: error: operand idesc: saturate is set, must be clear for kind f16 [idesc.saturate]...
    """
    report = scan(code, target=target, ignore=ignore, maps=maps)
    report.assert_clean(strict=strict, known=known)
    return report
