"""`gpudesc scan`"""

import os
import sys
import time
from pathlib import Path

import click

from gpudesc.catalog import rules
from gpudesc.cli.common import Command, Console, json_option, standard_input, strict_option, target_option
from gpudesc.findings import InputError
from gpudesc.phrases import printable
from gpudesc.render.scan import Totals, annotations, report_lines
from gpudesc.scan import scan, scan_files
from gpudesc.scan.files import files_under, read_limited
from gpudesc.targets import to_target


class _Progress:
    """A bar on standard error, by bytes, once a run on a terminal has taken half a second."""

    def __init__(self, sizes: list[int]) -> None:
        self._total, self._done, self._start = sum(sizes) or 1, 0, time.monotonic()
        self._sizes, self._shown = iter(sizes), False

    def show(self, name: str) -> None:
        size = next(self._sizes)
        if sys.stderr.isatty() and (time.monotonic() - self._start > 0.5 or size > 1 << 20):
            sys.stdout.flush()
            bar = "#" * (30 * self._done // self._total)
            sys.stderr.write(f"\r[{bar:-<30}] {100 * self._done // self._total:3}% {printable(name)[-38:]:38}")
            sys.stderr.flush()
            self._shown = True
        self._done += size

    def clear(self) -> None:
        if self._shown:
            sys.stderr.write(f"\r{'':77}\r")
            sys.stderr.flush()
            self._shown = False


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
    files = files_under(path.strip() if not os.path.exists(path) else path for path in paths or ["-"])
    progress = _Progress([file.stat().st_size if file.is_file() else 0 for file in files])
    for file in files:
        progress.show(file.name)
        if file == Path("-"):
            report = scan(read_limited(standard_input().read), name="<stdin>", target=chosen, ignore=ignored)
        else:
            (report,) = scan_files(file, target=chosen, ignore=ignored)
        progress.clear()
        totals.add(report)
        if console.json:
            for instruction in report.instructions:
                console.show(instruction.findings, instruction.to_json, list)
        else:
            console.count(report.findings)
            console.lines(annotations(report) if github else report_lines(report, console.paint, quiet=quiet))
        if report.problem:
            console.trouble(InputError([report.problem]), report.file)
    console.lines([] if console.json else totals.lines())
