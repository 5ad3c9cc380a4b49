"""The options and the output that all commands which check kernels share. Nothing here knows how findings are made."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from gpudesc import __version__
from gpudesc.cli import completion
from gpudesc.cli.common import Console, options
from gpudesc.findings import Finding, InputError
from gpudesc.phrases import count
from gpudesc.places import PlacedFinding
from gpudesc.render.findings import FileLine, annotation, annotations, terminal_lines
from gpudesc.render.terminal import finding_lines

ignore_option = click.option(
    "--ignore",
    metavar="RULE",
    multiple=True,
    shell_complete=completion.rules,
    callback=lambda _context, _option, given: [name for names in given for name in names.split(",")],
    help="Drop a rule's findings, or a group's. May be repeated.",
)
ci_options: Callable[[Any], Any] = options(
    click.option("--github", is_flag=True, help="Print findings as GitHub Actions annotations."),
    click.option("--sarif", is_flag=True, help="Print findings as SARIF 2.1.0, for code scanning."),
)


class FindingOutput:
    """Prints findings for a terminal, or as --json, --github or --sarif asks, and sets the console's exit status.

    Call `add` for each file or launch, and `finish` once at the end.
    """

    def __init__(self, console: Console, *, github: bool, sarif: bool) -> None:
        if sum((github, sarif, console.json)) > 1:
            raise click.UsageError("Choose one of --github, --sarif and --json.")
        self.console, self._github, self._sarif = console, github, None
        self._is_for_a_program = console.json or sarif
        if sarif:
            from gpudesc.render.sarif import Sarif

            self._sarif = Sarif()

    def add(
        self,
        findings: Sequence[PlacedFinding],
        *,
        screen: Callable[[], Iterable[str]] | None = None,
        records: Callable[[], Iterable[object]] | None = None,
        accepted: bool = False,
    ) -> None:
        """Print findings. Those that are `accepted` leave the exit status alone.

        A command that has more to show gives a `screen` for the terminal, or `records` for --json, in their place.
        """
        console = self.console
        if not accepted:
            console.count(placed.finding for placed in findings)
        if self._sarif:
            self._sarif.add(findings)
        elif console.json:
            console.lines(map(json.dumps, records() if records else (placed.to_json() for placed in findings)))
        elif self._github:
            console.lines(annotations(findings))
        else:
            console.lines(screen() if screen else terminal_lines(findings, console.paint))

    def add_unreadable(self, problem: Finding, file: str) -> None:
        """Report a file that could not be checked to its end, which gives status 2."""
        if self._sarif:
            self._sarif.add_trouble(problem, file)
        if self._github:
            self.console.lines([annotation(problem, FileLine(file, 1))])
        self.console.trouble(InputError([problem]), file)

    def add_unplaced(self, finding: Finding) -> None:
        """Report a finding about the command's work as a whole, which belongs to no file."""
        console = self.console
        if self._sarif:
            self._sarif.add_trouble(finding)
        if self._is_for_a_program:
            console.complain([finding])
        else:
            console.count([finding])
            console.lines([annotation(finding)] if self._github else finding_lines([finding], console.paint))

    def finish(self, summary: Sequence[str], silenced: int = 0) -> None:
        """End with a summary for a person. Beside JSON or SARIF, it goes to standard error.

        `silenced` is the number of findings that comments accept.
        """
        comments = [f"Comments silence {count(silenced, 'finding')}"] if silenced else []
        summary, self.console.footer = [*summary, *comments, *self.console.footer], []
        if self._sarif:
            self.console.lines([json.dumps(self._sarif.to_json(__version__), indent=2)])
        if self._is_for_a_program:
            self.console.remark(*summary)
        else:
            self.console.lines(summary)
