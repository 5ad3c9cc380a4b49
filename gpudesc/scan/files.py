"""From text, files and folders to reports."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.findings import SYNTAX, InputError, bad_argument
from gpudesc.phrases import quote
from gpudesc.scan.agreement.maps import MapKey
from gpudesc.scan.checks.function import Checker
from gpudesc.scan.folders import survey
from gpudesc.scan.languages import functions_in
from gpudesc.scan.loading import load_file, text_of
from gpudesc.scan.results import Report
from gpudesc.scan.settings import Settings
from gpudesc.targets import Target

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap


class Outcome(NamedTuple):
    """`matched_maps` are the given maps for which the text has a parameter."""

    report: Report
    matched_maps: set[MapKey]


def outcome_of(name: str, load: Callable[[], str], settings: Settings) -> Outcome:
    """For the text that `load` gives. Whatever stops the scan becomes the report's `problem`."""
    checker, problem = Checker(name, settings), None
    try:
        for function in functions_in(load()):
            checker.check(function)
    except InputError as error:
        problem = error.findings[0]
    except OSError as error:
        problem = SYNTAX.error(f"cannot read it: {error.strerror}")
    except MemoryError:
        problem = SYNTAX.error("there is not enough memory to scan it", "Scan one kernel at a time.")
    report = Report(
        file=name,
        instructions=tuple(checker.instructions),
        kernels=tuple(checker.kernels),
        problem=problem,
        memory=tuple(checker.memory),
    )
    # The part that was not read may have any parameter.
    return Outcome(report, set(settings.maps) if problem else checker.matched_maps)


def scan(
    code: str | bytes,
    *,
    name: str = "<text>",
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    maps: "Mapping[int | str, TensorMap] | None" = None,
) -> Report:
    """Check the PTX or LLVM IR in `code`. `target` applies where the code names none; `ignore` names rules.

    `maps` has the tensor maps that the host passes, by the index or the name of their parameter.
    """
    if not isinstance(code, str | bytes):
        raise bad_argument(f"expected PTX or LLVM IR as text, not {quote(code)}", "scan_files takes paths.")
    settings = Settings.of(target, ignore, maps)
    report, matched_maps = outcome_of(name, lambda: text_of(code), settings)
    settings.refuse_other_maps(matched_maps)
    return report


def scan_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    maps: "Mapping[int | str, TensorMap] | None" = None,
) -> Iterator[Report]:
    """A report for each file, and for each .ptx, .ll and .llir file in a folder. One bad file stops no other."""
    settings, matched_maps = Settings.of(target, ignore, maps), set[MapKey]()
    for path in survey([paths] if isinstance(paths, str | os.PathLike) else paths).paths:
        outcome = outcome_of(str(path), functools.partial(load_file, path), settings)
        matched_maps |= outcome.matched_maps
        yield outcome.report
    settings.refuse_other_maps(matched_maps)


def assert_clean(
    code: str | bytes,
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    strict: bool = False,
    known: bool = False,
    maps: "Mapping[int | str, TensorMap] | None" = None,
) -> Report:
    """Scan `code` and raise `AssertionError` unless it is clean, as `Report.assert_clean` judges it."""
    report = scan(code, target=target, ignore=ignore, maps=maps)
    report.assert_clean(strict=strict, known=known)
    return report
