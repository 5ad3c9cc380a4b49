"""From text, files and folders to reports."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.findings import SYNTAX, InputError, bad_argument, unreadable
from gpudesc.phrases import quote
from gpudesc.scan.agreement.maps import MapKey
from gpudesc.scan.checks.function import Checker
from gpudesc.scan.folders import survey
from gpudesc.scan.ir.program import Function
from gpudesc.scan.llvm.module import LlvmModule
from gpudesc.scan.loading import load_file, text_of
from gpudesc.scan.ptx.module import PtxModule
from gpudesc.scan.results import Report
from gpudesc.scan.settings import Settings
from gpudesc.syntax.paste import PTX_START, pieces_of_code
from gpudesc.targets import Target

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap

_PTX = re.compile(rf"^[ \t]*+(?:\{{\s*+)?(?:{PTX_START})", re.X | re.M)
_LLVM = re.compile(
    r"^[ \t]*+(?:(?:define|declare)\s|target triple|source_filename|; ModuleID|(?:tail )?call\s.*@)", re.M
)
_CUOBJDUMP_HEADER = re.compile(r"^(?:Fatbin \w+ code:|=+|member \S+:|\w[\w ]* = .*|compressed|has debug info)$", re.M)


def _functions(text: str) -> Iterator[Function]:
    if re.search(r"^Fatbin ", text[:4096], re.M):
        text = _CUOBJDUMP_HEADER.sub("", text)
    found = False
    for code in pieces_of_code(text):
        ptx, llvm = _PTX.search(code), _LLVM.search(code)
        if llvm and (not ptx or llvm.start() < ptx.start()):
            yield from LlvmModule(code).functions()
        elif ptx:
            yield from PtxModule(code).functions()
        found = found or bool(ptx or llvm)
    if not found:
        problem = "the input is empty" if not text or text.isspace() else "this is neither PTX nor LLVM IR"
        raise unreadable(problem, "Get PTX with `nvcc -ptx`, or from a Triton kernel's asm['ptx'].")


class Outcome(NamedTuple):
    """`matched_maps` are the given maps for which the text has a parameter."""

    report: Report
    matched_maps: set[MapKey]


def outcome_of(name: str, load: Callable[[], str], settings: Settings) -> Outcome:
    """For the text that `load` gives. Whatever stops the scan becomes the report's `problem`."""
    checker, problem = Checker(name, settings), None
    try:
        for function in _functions(load()):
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
