"""Scans one text."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

from gpudesc.findings import SYNTAX, Finding, InputError
from gpudesc.scan.agreement.maps import MapKey
from gpudesc.scan.checks.function import Checker
from gpudesc.scan.languages import functions_in
from gpudesc.scan.results import Report
from gpudesc.scan.settings import Settings

# What stops the scan of one input, and of no other.
FAILURES = (InputError, OSError, MemoryError)


class Form(enum.Enum):
    """The stages of a build at which one kernel can be met."""

    TEXT = enum.auto()
    RELOCATABLE = enum.auto()
    LINKED = enum.auto()


class Outcome(NamedTuple):
    """`matched_maps` are the given maps for which the code has a parameter. `targets` goes by function name."""

    report: Report
    matched_maps: set[MapKey]
    targets: Mapping[str, str | None]
    form: Form = Form.TEXT

    @classmethod
    def empty(cls, name: str) -> "Outcome":
        return cls(Report(file=name, instructions=()), set(), {})


def _problem(error: Exception) -> Finding:
    if isinstance(error, InputError):
        return error.findings[0]
    if isinstance(error, OSError):
        return SYNTAX.error(f"cannot read it: {error.strerror}")
    return SYNTAX.error("there is not enough memory to scan it", "Scan one kernel at a time.")


def failed(name: str, error: Exception, settings: Settings) -> Outcome:
    """For one of `FAILURES`. What was not read may have any parameter, so every map counts as matched."""
    return Outcome(Report(file=name, instructions=(), problem=_problem(error)), set(settings.maps), {})


def outcome_of(name: str, text: str, settings: Settings) -> Outcome:
    """Whatever stops the scan becomes the report's `problem`."""
    checker, targets, problem = Checker(name, settings), {}, None
    try:
        for function in functions_in(text):
            targets[function.name] = function.target
            checker.check(function)
    except FAILURES as error:
        problem = _problem(error)
    report = Report(
        file=name,
        instructions=tuple(checker.instructions),
        kernels=tuple(checker.kernels),
        problem=problem,
        memory=tuple(checker.memory),
    )
    return Outcome(report, set(settings.maps) if problem else checker.matched_maps, targets)
