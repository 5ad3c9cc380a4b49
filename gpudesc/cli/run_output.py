"""What `gpudesc run` prints, and when a run counts as inconclusive."""

import textwrap
from collections.abc import Hashable, Iterator, Sequence

import attrs

from gpudesc.cli.baselines import Baseline
from gpudesc.cli.common import FOUND_ERROR, UNREADABLE, Console
from gpudesc.cli.finding_output import FindingOutput
from gpudesc.cli.kernel_options import excuse_for, no_kernel_named
from gpudesc.cli.output_files import OutputFile
from gpudesc.cli.run_launches import LaunchOptions, LaunchOutcome
from gpudesc.findings import ARGUMENT, Finding, Severity
from gpudesc.kernel_names import demangled, headings
from gpudesc.phrases import count, one_of, printable, quote
from gpudesc.pictures.runs import Picture, run_svg
from gpudesc.places import PlacedFinding
from gpudesc.render.findings import terminal_lines
from gpudesc.render.terminal import Paint
from gpudesc.run.hiding import acceptable, without
from gpudesc.run.results import RunResult
from gpudesc.run_rules import ADDRESS, INCONCLUSIVE, LIMIT, METADATA, TRAP, UNMODELLED

# If one of these stops a guessed launch, the guess is likelier to be at fault than the kernel.
_FROM_A_GUESS = (LIMIT.name, ADDRESS.name, TRAP.name, METADATA.name, "tensormap.")
_MOST_DRAWN = 8
_WIDTH = 110


def _verdict(outcome: LaunchOutcome) -> tuple[Sequence[PlacedFinding], Finding | None]:
    """The findings that stand, and why the run is inconclusive, if it is."""
    result, placed = outcome.result, outcome.result.placed
    is_guess = bool(outcome.guessed or outcome.doubts)
    give = "Give the real launch in place of the guesses."
    if outcome.doubts:
        give = f"Give the real launch, above all {one_of(dict.fromkeys(outcome.doubts), 'and')}."
    reason = None
    if not result.finished:
        (stop, place, _), before = placed[-1], placed[:-1]
        stopped = f"the run stopped on line {place.line}: {stop.message}"
        if stop.rule == UNMODELLED.name or (stop.rule == LIMIT.name and not is_guess):
            placed, reason = before, INCONCLUSIVE.error(stopped, stop.hint)
        elif _lacks_a_map(outcome):
            stopped = f"the run stopped on line {place.line}, at a tensor map that could not be guessed"
            placed, reason = (), INCONCLUSIVE.error(stopped, f"{give} `gpudesc scan` may show why.")
        elif outcome.doubts:
            placed, reason = (), INCONCLUSIVE.error(stopped, give)
        elif is_guess and stop.rule.startswith(_FROM_A_GUESS):
            placed, reason = before, INCONCLUSIVE.error(stopped, give)
        elif is_guess:
            reason = INCONCLUSIVE.error("the guessed launch does not finish", "Mend that fault, or give the launch.")
    elif is_guess and not result.reached:
        reason = INCONCLUSIVE.error("the guessed launch reaches no MMA and no copy", give)
    return _at_most_warnings(placed) if is_guess else placed, reason


def _lacks_a_map(outcome: LaunchOutcome) -> bool:
    """Whether a copy met a map that was neither given nor guessed. Its bytes are then no map, and the run stops."""
    needed = [each.removeprefix("--map ").removesuffix("MAP") for each in outcome.doubts if each.startswith("--map")]
    return any(not any(f"'{where}" in option for option in outcome.guessed) for where in needed)


def _at_most_warnings(placed: Sequence[PlacedFinding]) -> list[PlacedFinding]:
    return [
        each._replace(finding=attrs.evolve(each.finding, severity=Severity.WARNING))
        if each.finding.severity is Severity.ERROR
        else each
        for each in placed
    ]


def severity_counts(findings: Sequence[Finding]) -> list[str]:
    return [count(sum(each.severity is severity for each in findings), severity) for severity in Severity]


def draw_faults(pictures: Sequence[Picture], file: OutputFile, console: Console) -> None:
    """A picture with no fault says that there is none, so only a conclusive run may write one."""
    if pictures or console.status != UNREADABLE:
        file.write(run_svg(pictures[:_MOST_DRAWN]))
    else:
        console.remark(
            f"{printable(str(file.path))} is not written, because the run is incomplete and met nothing to draw."
        )


class Acceptance:
    """Hides what --ignore and a baseline accept. A finding that repeats in later launches is counted once."""

    def __init__(self, ignored: frozenset[str], baseline: Baseline) -> None:
        self._ignored, self._baseline = ignored, baseline
        self._is_hidden: dict[Hashable, bool] = {}
        self.silenced: set[Hashable] = set()

    def hidden_among(self, placed: Sequence[PlacedFinding]) -> list[PlacedFinding]:
        seen = {repeat_of(each): each for each in placed if each.finding.rule not in self._ignored}
        new = {key: each for key, each in seen.items() if key not in self._is_hidden}
        accepted = self._baseline.accepted([(each.place, [each.finding]) for each in new.values()])
        self._is_hidden |= {key: each.identity in accepted for key, each in new.items()}
        return [each for each in placed if each.finding.rule in self._ignored or self._is_hidden[repeat_of(each)]]

    def applied_to(self, result: RunResult) -> RunResult:
        self.silenced.update(map(repeat_of, result.silenced))
        return without(result, self.hidden_among(acceptable(result)))


def repeat_of(placed: PlacedFinding) -> Hashable:
    """What is the same for a finding in every launch that has it."""
    return placed.place, placed.finding.rule, placed.finding.severity, placed.repeat_key or placed.finding.message


class RunOutput:
    def __init__(self, output: FindingOutput, ignored: frozenset[str], baseline: Baseline) -> None:
        self._output, self._baseline, self._acceptance = output, baseline, Acceptance(ignored, baseline)
        self._pictures: list[Picture] = []
        self._findings: list[Finding] = []
        self._kernels = self._reached = self._reachable = self._inconclusive = self._unread_files = 0
        self._is_unread = self._has_failed = False

    def add(self, outcome: LaunchOutcome) -> None:
        result, console = self._acceptance.applied_to(outcome.result), self._output.console
        placed, reason = _verdict(outcome._replace(result=result))
        accepted = result.finished and bool(self._baseline.new_file)
        self._has_failed |= not accepted and console.fails_for(each.finding for each in placed)
        record = {
            "file": outcome.file,
            "function": result.kernel,
            "finished": result.finished,
            "inconclusive": reason and reason.message,
            "reached": result.reached,
            "reachable": result.reachable,
            "guessed": list(outcome.guessed),
            "printed": result.printed,
            "silenced": [each.to_json() for each in result.silenced],
            "findings": [each.to_json() for each in placed],
        }
        self._output.add(
            placed, screen=lambda: _screen(outcome, placed, console.paint), records=lambda: [record], accepted=accepted
        )
        if reason:
            self._output.add_unreadable(reason, outcome.file)
        self._kernels, self._inconclusive = self._kernels + 1, self._inconclusive + bool(reason)
        self._reached, self._reachable = self._reached + result.reached, self._reachable + result.reachable
        self._findings += [each.finding for each in placed]
        self._pictures += result.pictures if placed else ()

    def add_unreadable(self, problem: Finding, file: str) -> None:
        self._output.add_unreadable(problem, file)
        self._is_unread = True
        self._unread_files += bool(file)

    def finish(self, options: LaunchOptions) -> None:
        """A fault that stops a guessed launch decides the status, if it is one that fails the command."""
        console = self._output.console
        excuse = excuse_for(options.unused, options.kernel) if options.unused.isdisjoint(options.args) else []
        if not self._is_unread and (problem := self._unmet(options, is_excused=bool(excuse))):
            self.add_unreadable(problem, "")
        if not self._is_unread and self._has_failed:
            console.status = FOUND_ERROR
        counts = severity_counts(self._findings)
        if self._inconclusive:
            counts.append(f"{self._inconclusive} inconclusive")
        ran = f"Ran {count(self._kernels, 'kernel')}, reaching {self._reached} of {self._reachable} MMAs and copies"
        skips = [f"Skipped {count(options.skipped, 'kernel')} with no MMA and no copy."] if options.skipped else []
        total = f"{ran}: {', '.join(counts)}." if self._kernels else "Ran no kernel."
        if self._unread_files and self._kernels:
            skips.append(f"Could not run {count(self._unread_files, 'file')}.")
        summary = [total, *skips, *excuse, *self._baseline.summary()]
        self._output.finish(summary, len(self._acceptance.silenced))

    def _unmet(self, options: LaunchOptions, *, is_excused: bool) -> Finding | None:
        """The error if nothing ran, or if an option names a kernel that did not."""
        if not self._kernels and options.kernel is not None:
            return no_kernel_named(options.kernel, options.unselected).findings[0]
        if not self._kernels:
            hint = "Name one with --kernel." if options.skipped else "Build with `nvcc -ptx`, or use `gpudesc exec`."
            return INCONCLUSIVE.error("there is no kernel to run", hint)
        if options.unused and not is_excused:
            return ARGUMENT.error(f"a value is given for {quote(min(options.unused))}, but no kernel of that name ran")
        return None

    def draw(self, file: OutputFile) -> None:
        draw_faults(self._pictures, file, self._output.console)


def _screen(outcome: LaunchOutcome, placed: Sequence[PlacedFinding], paint: Paint) -> Iterator[str]:
    result = outcome.result
    name = headings(demangled([result.kernel]))[result.kernel]
    yield paint(printable(f"{outcome.file}: {name}"), "bold") + f" {result.summary}"
    if outcome.guessed:
        # An option's own spaces must not break the line.
        options = " ".join(option.replace(" ", "\0") for option in outcome.guessed)
        lines = textwrap.wrap(f"Guessed: {options}", _WIDTH, break_long_words=False, break_on_hyphens=False)
        continued = [*(f"{line} \\" for line in lines[:-1]), lines[-1]]
        yield from (paint("  " + line.replace("\0", " "), "dim") for line in continued)
    yield from map(printable, result.printed.splitlines())
    yield from terminal_lines(placed, paint)
