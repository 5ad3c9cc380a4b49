"""From text, files and folders to reports."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator

from gpudesc.findings import SYNTAX, InputError, bad_argument, rules_named, unreadable
from gpudesc.phrases import quote
from gpudesc.scan.checks.function import Checker
from gpudesc.scan.folders import survey
from gpudesc.scan.ir.program import Function
from gpudesc.scan.llvm.module import LlvmModule
from gpudesc.scan.loading import load_file, text_of
from gpudesc.scan.ptx.module import PtxModule
from gpudesc.scan.results import Report
from gpudesc.syntax.paste import PTX_START, pieces_of_code
from gpudesc.targets import Target, to_target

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


def _ignored(names: Iterable[str]) -> frozenset[str]:
    return frozenset(rule.name for name in ([names] if isinstance(names, str) else names) for rule in rules_named(name))


def report_on(name: str, load: Callable[[], str], target: Target | str | None, ignore: Iterable[str]) -> Report:
    """The report on the text that `load` gives. Whatever stops the scan becomes its `problem`."""
    checker = Checker(name, None if target is None else to_target(target), _ignored(ignore), {})
    problem = None
    try:
        for function in _functions(load()):
            checker.check(function)
    except InputError as error:
        problem = error.findings[0]
    except OSError as error:
        problem = SYNTAX.error(f"cannot read it: {error.strerror}")
    except MemoryError:
        problem = SYNTAX.error("there is not enough memory to scan it", "Scan one kernel at a time.")
    return Report(file=name, instructions=tuple(checker.instructions), kernels=tuple(checker.kernels), problem=problem)


def scan(
    code: str | bytes, *, name: str = "<text>", target: Target | str | None = None, ignore: Iterable[str] = ()
) -> Report:
    """Check the PTX or LLVM IR in `code`. `target` applies where the code names none; `ignore` names rules."""
    if not isinstance(code, str | bytes):
        raise bad_argument(f"expected PTX or LLVM IR as text, not {quote(code)}", "scan_files takes paths.")
    return report_on(name, lambda: text_of(code), target, ignore)


def scan_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
) -> Iterator[Report]:
    """A report for each file, and for each .ptx, .ll and .llir file in a folder. One bad file stops no other."""
    ignore = _ignored(ignore)
    for path in survey([paths] if isinstance(paths, str | os.PathLike) else paths).paths:
        yield report_on(str(path), functools.partial(load_file, path), target, ignore)


def assert_clean(
    code: str | bytes,
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    strict: bool = False,
    known: bool = False,
) -> Report:
    """Scan `code` and raise `AssertionError` unless it is clean, as `Report.assert_clean` judges it."""
    report = scan(code, target=target, ignore=ignore)
    report.assert_clean(strict=strict, known=known)
    return report
