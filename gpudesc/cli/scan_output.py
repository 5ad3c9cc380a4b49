"""What only `gpudesc scan` does with its reports: --known, baselines, the picture and the totals."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpudesc.cli.common import UNREADABLE
from gpudesc.cli.finding_output import FindingOutput
from gpudesc.cli.output_files import BASELINE, SVG, OutputFile
from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import count, one_of, printable
from gpudesc.places import Identity
from gpudesc.render.scan import Totals, placed_findings, report_lines
from gpudesc.scan import MemoryMap, Report
from gpudesc.scan.baseline import baseline_text, counts_in, read_baseline
from gpudesc.scan.results import NOTHING_FOUND, with_unknowns


class ScanOptions(NamedTuple):
    """The options of `gpudesc scan` that have these names."""

    quiet: bool
    known: bool
    baseline: Path | None
    write_baseline: Path | None
    svg: Path | None


class ScanOutput:
    """Takes each report in `add`. Then `finish` prints the summary, and `write_files` writes the files asked for.

    `inputs` are the paths that no output may overwrite.
    """

    def __init__(self, output: FindingOutput, options: ScanOptions, inputs: Sequence[str]) -> None:
        self._output, self._console, self._options = output, output.console, options
        self._picture = self._new_baseline = None
        if options.svg:
            self._picture = OutputFile("--svg", options.svg, SVG, inputs)
        if options.write_baseline:
            self._new_baseline = OutputFile("--write-baseline", options.write_baseline, BASELINE, inputs)
        if self._picture and self._new_baseline and self._picture.is_also(self._new_baseline):
            raise bad_argument("--svg and --write-baseline name the same file")
        self._baseline = read_baseline(options.baseline) if options.baseline else None
        self._totals, self._has_instructions = Totals(), False
        self._accepted = Counter[Identity]()
        self._drawn: list[tuple[str, MemoryMap]] = []

    def add(self, report: Report) -> None:
        options = self._options
        self._has_instructions |= bool(report.instructions)
        if options.known:
            report = with_unknowns(report)
        if options.write_baseline:
            self._accepted += counts_in(report)
        if self._baseline:
            report = self._baseline.applied_to(report)
        if options.svg:
            self._drawn += [(report.file, memory) for memory in report.memory]
        self._totals.add(report)
        findings, records = placed_findings(report), (*report.instructions, *report.kernels)
        self._output.add(
            findings,
            screen=lambda: report_lines(report, findings, self._console.paint, quiet=options.quiet),
            records=lambda: (each.to_json() for each in records if each.findings or not options.quiet),
            accepted=bool(options.write_baseline),
        )
        if report.problem:
            self._output.add_unreadable(report.problem, report.file)

    def finish(self, skipped: list[str]) -> None:
        """Print the summary. `skipped` has the lines that say what was passed over."""
        if self._options.known and not self._has_instructions:
            self._output.add_unplaced(NOTHING_FOUND)
        totals = [] if self._console.json else self._totals.lines()
        self._output.finish([*totals, *skipped, *self._baseline_lines()])

    def _baseline_lines(self) -> list[str]:
        if not self._baseline:
            return []
        hidden, stale = count(self._baseline.hidden, "finding"), self._baseline.stale
        gone = f", and has {count(stale, 'entry', 'entries')} that nothing matches" if stale else ""
        return [f"The baseline hides {hidden}{gone}"]

    def write_files(self) -> None:
        """Write the picture and the baseline. If some input was unreadable, existing files stay as they are."""
        paths = [printable(str(file.path)) for file in (self._picture, self._new_baseline) if file]
        if paths and self._console.status == UNREADABLE:
            raise unreadable(f"{one_of(paths, 'and')} would lack what could not be read, so nothing is written")
        # The file may be standard output.
        self._console.flush()
        if self._picture:
            from gpudesc.render.memory_svg import memory_svg

            self._picture.write(memory_svg(self._drawn))
        if self._new_baseline:
            self._new_baseline.write(baseline_text(self._accepted))
            self._console.remark(f"Wrote {count(self._accepted.total(), 'finding')} to {paths[-1]}")
