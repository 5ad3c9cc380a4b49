"""What only `gpudesc scan` does with its reports: the listing, the picture and the totals."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from gpudesc.cli.baselines import Baseline
from gpudesc.cli.common import UNREADABLE
from gpudesc.cli.finding_output import FindingOutput
from gpudesc.cli.output_files import SVG, OutputFile
from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import one_of, printable
from gpudesc.places import PlacedFinding
from gpudesc.render.scan import Totals, placed_findings, report_lines
from gpudesc.scan import Instruction, MemoryMap, Report
from gpudesc.scan.results import NOTHING_FOUND, place_of

# A scan of more kernels prints only its findings, unless it is verbose.
_KERNELS_LISTED = 10


class ScanOptions(NamedTuple):
    """The options of `gpudesc scan` that have these names."""

    quiet: bool
    verbose: bool
    known: bool
    svg: Path | None


class ScanOutput:
    """Takes each report in `add`. Then `finish` prints the summary, and `write_files` writes the files asked for.

    `inputs` are the paths that no output may overwrite.
    """

    def __init__(self, output: FindingOutput, options: ScanOptions, baseline: Baseline, inputs: Sequence[str]) -> None:
        self._output, self._console, self._options, self._baseline = output, output.console, options, baseline
        self._picture = OutputFile("--svg", options.svg, SVG, inputs) if options.svg else None
        if self._picture and baseline.new_file and self._picture.is_also(baseline.new_file):
            raise bad_argument("--svg and --write-baseline name the same file")
        self._totals, self._has_instructions, self._kernels = Totals(), False, 0
        self._drawn: list[tuple[str, MemoryMap]] = []
        # Until it is known whether the scan is small enough to list.
        self._held: list[Report] = []

    def add(self, report: Report) -> None:
        self._has_instructions |= bool(report.instructions)
        report = self._without_accepted(report)
        if self._picture:
            self._drawn += [(report.file, memory) for memory in report.memory]
        self._totals.add(report)
        self._output.add(
            placed_findings(report),
            screen=lambda: self._screen(report),
            records=lambda: self._records(report),
            accepted=bool(self._baseline.new_file),
        )
        if report.problem:
            self._output.add_unreadable(report.problem, report.file)

    def _without_accepted(self, report: Report) -> Report:
        records = (*report.instructions, *report.kernels)
        accepted = self._baseline.accepted([(place_of(each), each.findings) for each in records if each.findings])
        if not accepted:
            return report

        def rest(record: Instruction) -> Instruction:
            place = place_of(record)
            kept = (each for each in record.findings if PlacedFinding(each, place).identity not in accepted)
            return attrs.evolve(record, findings=tuple(kept))

        instructions, kernels = tuple(map(rest, report.instructions)), tuple(map(rest, report.kernels))
        return attrs.evolve(report, instructions=instructions, kernels=kernels)

    def _records(self, report: Report) -> Iterator[object]:
        records = (*report.instructions, *report.kernels)
        yield from (each.to_json() for each in records if each.findings or not self._options.quiet)
        if self._options.verbose:
            yield from ({"file": report.file, "family": "memory", **each.to_json()} for each in report.memory)

    def _screen(self, report: Report) -> list[str]:
        self._held.append(report)
        if not (self._options.quiet or self._options.verbose):
            with_descriptors = {(each.function, each.part) for each in report.instructions if each.operands}
            self._kernels += len(with_descriptors | {(each.function, each.part) for each in report.memory})
            if self._kernels <= _KERNELS_LISTED:
                return []
        return self._release()

    def _release(self) -> list[str]:
        held, self._held, quiet = self._held, [], self._options.quiet or self._kernels > _KERNELS_LISTED
        return [line for report in held for line in report_lines(report, self._console.paint, quiet=quiet)]

    def finish(self, skipped: list[str]) -> None:
        """Print the summary. `skipped` has the lines that say what was passed over."""
        self._console.lines(self._release())
        if self._options.known and not self._has_instructions and self._console.status != UNREADABLE:
            self._output.add_unplaced(NOTHING_FOUND)
        totals = [] if self._console.json else self._totals.lines()
        if self._kernels > _KERNELS_LISTED:
            totals.append(
                f"Not listed: the descriptors and memory of {self._kernels} kernels. Give --verbose or --kernel."
            )
        self._output.finish([*totals, *skipped, *self._baseline.summary()], self._totals.silenced)

    def write_files(self) -> None:
        """Write the picture and the baseline. If some input was unreadable, existing files stay as they are."""
        paths = [printable(str(file.path)) for file in (self._picture, self._baseline.new_file) if file]
        if paths and self._console.status == UNREADABLE:
            raise unreadable(f"{one_of(paths, 'and')} would lack what could not be read, so nothing is written")
        # The file may be standard output.
        self._console.flush()
        if self._picture:
            from gpudesc.render.memory_svg import memory_svg

            self._picture.write(memory_svg(self._drawn))
        self._baseline.write(self._console)
