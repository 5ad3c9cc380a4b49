"""Scans one text. Its outcome is a report, with what a batch needs to merge that with others."""

import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from gpudesc.comments import Comments
from gpudesc.findings import ARGUMENT, SYNTAX, Finding, InputError, gist_of
from gpudesc.scan.frontends.languages import functions_in
from gpudesc.scan.memory_maps import without_faults
from gpudesc.scan.results import Instruction, Report, place_of, with_unknowns
from gpudesc.scan.rules.checks.function import Checker
from gpudesc.scan.settings import GivenKey, Settings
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

    `matched_maps` are those of the user's tensor maps for which the code has a parameter. `unselected` has the
    functions that --kernel leaves out.
    """

    report: Report
    matched_maps: set[GivenKey]
    targets: Mapping[str, str | None]
    artifact: Artifact = Artifact.TEXT
    unselected: Sequence[str] = ()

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
    comments = Comments(name, text)
    checker, targets, unselected, problem = Checker(name, settings, comments), {}, [], None
    try:
        for function in functions_in(text):
            if settings.selects(function.name):
                targets[function.name] = function.target
                checker.check(function)
            elif function.name:
                unselected.append(function.name)
    except FAILURES as error:
        problem = _problem(error)
    report = Report(
        file=name,
        instructions=tuple(checker.instructions),
        kernels=tuple(checker.kernels),
        problem=problem,
        memory=tuple(checker.memory),
    )
    report = _with_comments_applied(with_unknowns(report) if settings.known else report, comments)
    return Outcome(report, set(settings.maps) if problem else checker.matched_maps, targets, unselected=unselected)


def _with_comments_applied(report: Report, comments: Comments) -> Report:
    """The report with the findings that comments accept moved to `silenced`."""

    def sifted(record: Instruction) -> Instruction:
        if not record.findings:
            return record
        silenced = tuple(finding for finding in record.findings if comments.silence(finding, place_of(record)))
        kept = [finding for finding in record.findings if finding not in silenced]
        return attrs.evolve(record, findings=(*kept, *comments.take_remarks(place_of(record))), silenced=silenced)

    instructions, kernels = tuple(map(sifted, report.instructions)), tuple(map(sifted, report.kernels))
    records = (*instructions, *kernels)
    hidden = {gist_of(finding) for record in records for finding in record.silenced}
    hidden -= {gist_of(finding) for record in records for finding in record.findings}
    memory = tuple(without_faults(each, hidden) for each in report.memory) if hidden else report.memory
    return attrs.evolve(report, instructions=instructions, kernels=kernels, memory=memory)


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
