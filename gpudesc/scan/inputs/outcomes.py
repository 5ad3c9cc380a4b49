"""Scans one text. Its outcome is a report, with what a batch needs to merge that with others."""

import enum
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs

from gpudesc.findings import ARGUMENT, SYNTAX, Finding, InputError
from gpudesc.scan.frontends.languages import functions_in
from gpudesc.scan.results import Instruction, Report
from gpudesc.scan.rules.agreement.maps import MapKey
from gpudesc.scan.rules.checks.function import Checker
from gpudesc.scan.settings import Settings
from gpudesc.targets import TARGET_NAMES, Target

# The errors that stop the scan of one input, and of no other.
FAILURES = (InputError, OSError, MemoryError)

_WHOLE_WORD = 0xFFFFFFFF


class Artifact(enum.Enum):
    """The kind of build product that an outcome comes from. One kernel may be met as several.

    The last two are cubins that were not read because of the PTX beside them. A `COPY` is proved to come from that PTX,
    and a `LOOK_ALIKE` only seems to.
    """

    TEXT = enum.auto()
    RELOCATABLE_CUBIN = enum.auto()
    LINKED_CUBIN = enum.auto()
    COPY = enum.auto()
    LOOK_ALIKE = enum.auto()


class Outcome(NamedTuple):
    """The result of one task. `targets` has each function's own target, by its name.

    `matched_maps` are those of the user's tensor maps for which the code has a parameter.
    """

    report: Report
    matched_maps: set[MapKey]
    targets: Mapping[str, str | None]
    artifact: Artifact = Artifact.TEXT

    @classmethod
    def empty(cls, name: str) -> "Outcome":
        return cls(Report(file=name, instructions=()), set(), {})


def layout_words(instruction: Instruction) -> Iterator[int]:
    """The fully known words of an instruction's descriptors that hold no address: an idesc, or a high word."""
    for readings in instruction.operands.values():
        for reading in readings:
            shift = 0 if reading.format == "idesc" else 32
            if reading.known_mask >> shift == _WHOLE_WORD:
                yield reading.value >> shift


def _problem(error: Exception) -> Finding:
    if isinstance(error, InputError):
        return error.findings[0]
    if isinstance(error, OSError):
        return SYNTAX.error(f"cannot read it: {error.strerror}")
    return SYNTAX.error("there is not enough memory to scan it", "Scan one kernel at a time.")


def failed(name: str, error: Exception, settings: Settings) -> Outcome:
    """The outcome after one of `FAILURES`. Unread code may have any parameter, so every map counts as matched."""
    return Outcome(Report(file=name, instructions=(), problem=_problem(error)), set(settings.maps), {})


def outcome_of(name: str, text: str, settings: Settings) -> Outcome:
    """Scan a text. An error that stops the scan becomes the report's `problem`."""
    checker, targets, problem = Checker(name, settings), {}, None
    try:
        for function in functions_in(text):
            targets[function.name] = function.target
            settings.refuse_two_maps(function.parameters)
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


def other_targets(outcome: Outcome, settings: Settings) -> dict[Target, Instruction]:
    """The targets that code names in place of the one given, each with the first instruction checked for it."""
    found: dict[Target, Instruction] = {}
    for instruction in outcome.report.instructions if settings.target else ():
        own = TARGET_NAMES.get(outcome.targets[instruction.function])
        if own and own is not settings.target:
            found.setdefault(own, instruction)
    return found


def with_target_notes(report: Report, targets: Mapping[Target, Instruction], settings: Settings) -> Report:
    """The report with a note for each of `other_targets`, since the given target did not apply there."""
    hint = f"A given target is for code that names none. To check {settings.target}, compile for it."
    notes = [
        attrs.evolve(
            instruction,
            family="kernel",
            assumed=False,
            operands={},
            unknown={},
            findings=(ARGUMENT.note(f"checked for its own target {own}, not for {settings.target}", hint),),
        )
        for own, instruction in sorted(targets.items())
        if ARGUMENT.name not in settings.ignored
    ]
    return attrs.evolve(report, kernels=(*report.kernels, *notes)) if notes else report
