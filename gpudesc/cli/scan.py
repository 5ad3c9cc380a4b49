"""`gpudesc scan`"""

import functools
import os
import sys
from pathlib import Path

import click

from gpudesc.catalog import rules
from gpudesc.cli.common import Command, Console, json_option, standard_input, strict_option, target_option
from gpudesc.findings import InputError
from gpudesc.render.scan import Totals, annotations, report_lines, skipped_lines
from gpudesc.scan import Report
from gpudesc.scan.files import report_on
from gpudesc.scan.folders import survey
from gpudesc.scan.loading import load_file, load_stream
from gpudesc.targets import to_target

_STANDARD_INPUT = Path("-")
# A scan of fewer bytes ends before a progress bar could be read.
_BYTES_WORTH_A_BAR = 1 << 20


def _size_of(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


@click.command("scan", cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--ignore", metavar="RULE", multiple=True, help="Drop a rule's findings, or a group's. May be repeated.")
@click.option("--github", is_flag=True, help="Print findings as GitHub Actions annotations.")
@click.option("--quiet", "-q", is_flag=True, help="Print only findings and counts.")
@target_option("the file's own, or else any that has the instruction")
@json_option
@strict_option
def command(
    console: Console, paths: tuple[str, ...], ignore: tuple[str, ...], github: bool, quiet: bool, target: str | None
) -> None:
    """Find wrong descriptors in PTX or LLVM IR.

    A PATH is a file, a folder such as a Triton cache, or - for standard input, which is also the default.

    \b
    Examples:
      gpudesc scan kernel.ptx
      gpudesc scan --quiet --strict ~/.triton/cache
    """
    if github and console.json:
        raise click.UsageError("Choose one of --github and --json.")
    ignored = [rule.name for names in ignore for name in names.split(",") for rule in rules(name)]
    chosen, totals = None if target is None else to_target(target), Totals()
    found = survey(path if os.path.exists(path) else path.strip() for path in paths or ["-"])

    def show(report: Report) -> None:
        totals.add(report)
        if console.json:
            for instruction in (*report.instructions, *report.kernels):
                console.show(instruction.findings, instruction.to_json, list)
        else:
            console.count(report.findings)
            console.lines(annotations(report) if github else report_lines(report, console.paint, quiet=quiet))
        if report.problem:
            console.trouble(InputError([report.problem]), report.file)

    size = sum(map(_size_of, found.paths))
    has_bar = size >= _BYTES_WORTH_A_BAR and sys.stderr is not None and sys.stderr.isatty()
    held_back: list[Report] = []
    with click.progressbar(length=size, label="Scanning", file=sys.stderr, hidden=not has_bar) as bar:
        for path in found.paths:
            if path == _STANDARD_INPUT:
                report = report_on("<stdin>", lambda: load_stream(standard_input()), chosen, ignored)
            else:
                report = report_on(str(path), functools.partial(load_file, path), chosen, ignored)
            bar.update(_size_of(path))
            if has_bar:
                # Text written now would land in the middle of the bar.
                held_back.append(report)
            else:
                show(report)
    for report in held_back:
        show(report)
    skipped = skipped_lines(found.binaries, found.other_files)
    if console.json:
        console.remark(*skipped)
    else:
        console.lines([*totals.lines(), *skipped])
