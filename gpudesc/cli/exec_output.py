"""What `gpudesc exec` prints, and the status with which it exits."""

import signal
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import attrs

from gpudesc.cli.baselines import Baseline
from gpudesc.cli.common import FOUND_ERROR
from gpudesc.cli.finding_output import FindingOutput
from gpudesc.cli.output_files import OutputFile
from gpudesc.cli.run_output import Acceptance, draw_faults, repeat_of, severity_counts
from gpudesc.findings import Finding
from gpudesc.kernel_names import demangled, headings
from gpudesc.memory.tensor_map import MapReport, TensorMap
from gpudesc.phrases import count, one_of, printable
from gpudesc.pictures.runs import Picture
from gpudesc.places import Place, PlacedFinding
from gpudesc.render.findings import relative, terminal_lines
from gpudesc.render.memory import map_summary
from gpudesc.render.readings import value_of
from gpudesc.render.terminal import Paint, finding_lines, table
from gpudesc.run.cuda.context import Launch
from gpudesc.run.cuda.process import Ending
from gpudesc.run_rules import FAILED, INCONCLUSIVE, LIMIT, UNMODELLED


class ExecOutput:
    """The `Listener` of a program. A finding that repeats, as in a loop of launches, is printed once."""

    def __init__(self, output: FindingOutput, ignored: frozenset[str], baseline: Baseline, *, trace: bool) -> None:
        self._baseline, self._acceptance = baseline, Acceptance(ignored, baseline)
        self._output, self._console, self._ignored, self._trace = output, output.console, ignored, trace
        self._findings: dict[Hashable, Finding] = {}
        self._pictures: list[Picture] = []
        self._targets: list[str] = []
        self._is_inconclusive = self._has_failed = False

    def _new(self, placed: Sequence[PlacedFinding], *, accepted: bool) -> list[PlacedFinding]:
        new = []
        for each in placed:
            if repeat_of(each) not in self._findings:
                self._findings[repeat_of(each)] = each.finding
                new.append(each)
        self._has_failed |= not accepted and self._console.fails_for(each.finding for each in new)
        return new

    def launched(self, launch: Launch) -> None:
        """A run that stops is inconclusive, unless a fault has stopped it."""
        result, file, part = self._acceptance.applied_to(launch.result), relative(launch.file), f"{launch.target} PTX"
        self._targets.append(launch.target)
        placed = [each._replace(place=each.place._replace(file=file, part=part)) for each in result.placed]
        stop = None
        if not result.finished and placed[-1].finding.rule in (UNMODELLED.name, LIMIT.name):
            stop = placed.pop()
        accepted = result.finished and bool(self._baseline.new_file)
        new, number = self._new(placed, accepted=accepted), len(self._targets)
        self._output.add(
            new,
            screen=lambda: _screen(number, launch, new, self._console.paint) if new or stop or self._trace else (),
            records=lambda: [_record(number, launch, file, new)],
            accepted=accepted,
        )
        self._console.flush()
        self._pictures += result.pictures if new else ()
        if stop:
            reason = f"the run stopped on line {stop.place.line} of its {part}: {stop.finding.message}"
            self.stopped(INCONCLUSIVE.error(reason, stop.finding.hint), file)

    def found(self, findings: Sequence[Finding], file: str, function: str, kernel: str = "") -> None:
        paint, call = self._console.paint, f"{function} of {_heading(kernel)}" if kernel else function
        place = Place(relative(file), 0, call)
        label = paint(printable(f"{place.file}: {call}: " if call else f"{place.file}: "), "bold")
        placed = [PlacedFinding(finding, place) for finding in findings if finding.rule not in self._ignored]
        # A program's own verdict does not say what is wrong, so a baseline that had it would hide any later fault.
        is_verdict = any(finding.rule == FAILED.name for finding in findings)
        hidden = [] if is_verdict else self._acceptance.hidden_among(placed)
        accepted = bool(self._baseline.new_file) and not is_verdict
        new = self._new([each for each in placed if each not in hidden], accepted=accepted)
        self._output.add(
            new, screen=lambda: finding_lines((each.finding for each in new), paint, label), accepted=accepted
        )
        self._console.flush()

    def stopped(self, reason: Finding, file: str) -> None:
        self._output.add_unreadable(reason, relative(file))
        self._is_inconclusive = True

    def finish(self, program: str, ending: Ending) -> None:
        """An error decides the status, even if the program had to be stopped later."""
        if ending.status and not self._is_inconclusive:
            self.found([_failure(ending)], program, "")
        if not (self._targets or self._is_inconclusive or self._console.status):
            hint = "If it skips its work on this device, choose another with --target."
            self.stopped(INCONCLUSIVE.error("the program launched no kernel", hint), program)
        findings = list(self._findings.values())
        if self._has_failed:
            self._console.status = FOUND_ERROR
        ran = f"Ran {count(len(self._targets), 'launch', 'launches')}"
        if self._targets:
            ran += f" of PTX for {one_of(dict.fromkeys(self._targets), 'and')}"
        counts = severity_counts(findings)
        if self._is_inconclusive:
            counts.append("inconclusive")
        self._output.finish([f"{ran}: {', '.join(counts)}.", *self._baseline.summary()], len(self._acceptance.silenced))

    def draw(self, file: OutputFile) -> None:
        draw_faults(self._pictures, file, self._console)


def _failure(ending: Ending) -> Finding:
    if ending.status > 0:
        return FAILED.error(f"the program exited with status {ending.status}")
    message = f"the program was ended by signal {-ending.status} ({signal.strsignal(-ending.status)})"
    if -ending.status != signal.SIGSEGV:
        return FAILED.error(message)
    if ending.call:
        return FAILED.error(f"{message} in {ending.call}", "Check the pointers and the sizes that it is given.")
    return FAILED.error(message, "As on a GPU, the host cannot read or write what cudaMalloc returns.")


def _heading(kernel: str) -> str:
    return headings(demangled([kernel]))[kernel]


def _report_of(tensor_map: TensorMap) -> MapReport:
    return MapReport(attrs.asdict(tensor_map, recurse=False), (), tensor_map)


def _screen(number: int, launch: Launch, placed: Sequence[PlacedFinding], paint: Paint) -> Iterator[str]:
    result, shape = launch.result, launch.shape
    yield paint(printable(f"launch {number}: {_heading(result.kernel)}"), "bold") + f" {result.summary}"
    sizes = [f"{word} {' x '.join(map(str, getattr(shape, word)))}" for word in ("grid", "block", "cluster")]
    yield paint(f"  {', '.join(sizes)}, {shape.shared} bytes of dynamic shared memory", "dim")
    for tensor_map, line in launch.maps.items():
        strides = f", strides {' x '.join(map(str, tensor_map.strides))} bytes" if tensor_map.strides else ""
        yield f"  line {line}: tensor map {map_summary(_report_of(tensor_map))}{strides}"
    yield from table(
        [
            (f"line {line}:", operand, value_of(reading), reading.summary)
            for (operand, reading), line in launch.descriptors.items()
        ]
    )
    yield from terminal_lines(placed, paint)


def _record(number: int, launch: Launch, file: str, placed: Sequence[PlacedFinding]) -> dict[str, Any]:
    """The keys that `gpudesc run` has too mean the same."""
    result = launch.result
    return {
        "file": file,
        "function": result.kernel,
        "launch": number,
        "target": launch.target,
        **launch.shape._asdict(),
        "finished": result.finished,
        "reached": result.reached,
        "reachable": result.reachable,
        "maps": [_report_of(tensor_map).to_json() | {"line": line} for tensor_map, line in launch.maps.items()],
        "descriptors": [
            {"line": line, "operand": operand, **reading.to_json()}
            for (operand, reading), line in launch.descriptors.items()
        ],
        "silenced": [each.to_json() for each in result.silenced],
        "findings": [each.to_json() for each in placed],
    }
