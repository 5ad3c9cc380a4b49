"""What `gpudesc scan` does with its reports: the gates that CI asks for, and each form of output."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpudesc import __version__
from gpudesc.cli.common import Console
from gpudesc.cli.output_files import BASELINE, SVG, OutputFile
from gpudesc.findings import InputError, bad_argument, unreadable
from gpudesc.phrases import count, one_of, printable
from gpudesc.render.annotations import annotation, annotations
from gpudesc.render.scan import Totals, report_lines
from gpudesc.render.terminal import finding_lines
from gpudesc.scan import MemoryMap, Report
from gpudesc.scan.baseline import Identity, baseline_text, counts_in, read_baseline
from gpudesc.scan.unknowns import NOTHING_FOUND, with_unknowns

_UNREADABLE = 2


class OutputOptions(NamedTuple):
    """As the command's options of the same names."""

    quiet: bool
    github: bool
    sarif: bool
    known: bool
    baseline: Path | None
    write_baseline: Path | None
    svg: Path | None


class Output:
    """Takes each report in turn, and then `finish`. `inputs` are the paths that no output may overwrite."""

    def __init__(self, console: Console, options: OutputOptions, inputs: Sequence[str]) -> None:
        self._console, self._options = console, options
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
        self._sarif = None
        if options.sarif:
            from gpudesc.render.sarif import Sarif

            self._sarif = Sarif()

    def add(self, report: Report) -> None:
        console, options = self._console, self._options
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
        # What goes into a baseline is accepted, and so fails nothing.
        console.count(() if options.write_baseline else report.findings)
        self._print(report)
        if report.problem:
            console.trouble(InputError([report.problem]), report.file)

    def _print(self, report: Report) -> None:
        console = self._console
        if self._sarif:
            self._sarif.add(report)
        elif console.json:
            records = (*report.instructions, *report.kernels)
            console.lines(json.dumps(each.to_json()) for each in records if each.findings or not self._options.quiet)
        elif self._options.github:
            console.lines(annotations(report))
        else:
            console.lines(report_lines(report, console.paint, quiet=self._options.quiet))

    def finish(self, skipped: list[str]) -> None:
        """`skipped` says what was passed over. Beside JSON, whatever is for a person goes to standard error."""
        console, options = self._console, self._options
        is_for_a_program = console.json or options.sarif
        if options.known and not self._has_instructions:
            self._fail_for_nothing()
        if self._sarif:
            console.lines([json.dumps(self._sarif.to_json(__version__), indent=2)])
        closing = [*([] if console.json else self._totals.lines()), *skipped, *self._baseline_lines()]
        if is_for_a_program:
            console.remark(*closing)
        else:
            console.lines(closing)

    def _fail_for_nothing(self) -> None:
        console = self._console
        if self._sarif:
            self._sarif.add_trouble(NOTHING_FOUND)
        if console.json or self._sarif:
            console.complain([NOTHING_FOUND])
            return
        console.count([NOTHING_FOUND])
        console.lines(
            [annotation(NOTHING_FOUND)] if self._options.github else finding_lines([NOTHING_FOUND], console.paint)
        )

    def _baseline_lines(self) -> list[str]:
        if not self._baseline:
            return []
        hidden, stale = count(self._baseline.hidden, "finding"), self._baseline.stale
        gone = f", and has {count(stale, 'entry', 'entries')} that nothing matches" if stale else ""
        return [f"The baseline hides {hidden}{gone}"]

    def write_files(self) -> None:
        """A scan that could not read everything leaves the files of an earlier one as they are."""
        paths = [printable(str(file.path)) for file in (self._picture, self._new_baseline) if file]
        if paths and self._console.status == _UNREADABLE:
            raise unreadable(f"{one_of(paths, 'and')} would lack what could not be read, so nothing is written")
        # The file may be standard output.
        self._console.flush()
        if self._picture:
            from gpudesc.render.memory_svg import memory_svg

            self._picture.write(memory_svg(self._drawn))
        if self._new_baseline:
            self._new_baseline.write(baseline_text(self._accepted))
            self._console.remark(f"Wrote {count(self._accepted.total(), 'finding')} to {paths[-1]}")
