"""`gpudesc scan`"""

import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpudesc.cli.common import Command, Console, json_option, standard_input, strict_option, target_option
from gpudesc.cli.scan_output import Output, OutputOptions
from gpudesc.findings import bad_argument
from gpudesc.phrases import quote
from gpudesc.render.scan import skipped_lines
from gpudesc.scan import Report
from gpudesc.scan.agreement.maps import MapKey
from gpudesc.scan.files import outcome_of
from gpudesc.scan.folders import survey
from gpudesc.scan.loading import load_file, load_stream
from gpudesc.scan.settings import Settings

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap

_FILE = click.Path(dir_okay=False, path_type=Path)
_STANDARD_INPUT = Path("-")
# A scan of fewer bytes ends before a progress bar could be read.
_BYTES_WORTH_A_BAR = 1 << 20


def _size_of(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _maps_in(arguments: Iterable[str], target: str | None) -> "dict[int | str, TensorMap]":
    # Most scans have no maps, and need not load what reads them.
    from gpudesc.cli.maps import map_for_parameter

    maps: dict[int | str, TensorMap] = {}
    for argument in arguments:
        parameter, _, source = argument.partition("=")
        if not source:
            raise bad_argument(f"--map is {quote(argument)}, must be PARAM=FILE", "For example: --map 0=map_a.txt")
        if parameter in maps:
            raise bad_argument(f"--map gives parameter {quote(parameter)} twice")
        maps[parameter] = map_for_parameter(source, parameter, target)
    return maps


@click.command("scan", cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--ignore", metavar="RULE", multiple=True, help="Drop a rule's findings, or a group's. May be repeated.")
@click.option(
    "--map",
    "maps",
    metavar="PARAM=FILE",
    multiple=True,
    help="The tensor map that the host passes in a parameter, as `tensormap` reads it. May be repeated.",
)
@click.option("--svg", type=_FILE, metavar="FILE", help="Draw the memory to FILE.")
@click.option("--known", is_flag=True, help="Fail if a descriptor stays unknown, or if there is nothing to check.")
@click.option("--baseline", type=_FILE, metavar="FILE", help="Hide the findings that FILE lists.")
@click.option("--write-baseline", type=_FILE, metavar="FILE", help="Accept every finding, and list them in FILE.")
@click.option("--github", is_flag=True, help="Print findings as GitHub Actions annotations.")
@click.option("--sarif", is_flag=True, help="Print findings as SARIF 2.1.0, for code scanning.")
@click.option("--quiet", "-q", is_flag=True, help="Print only findings and counts.")
@target_option("the file's own, or else any that has the instruction")
@json_option
@strict_option
def command(
    console: Console,
    paths: tuple[str, ...],
    ignore: tuple[str, ...],
    maps: tuple[str, ...],
    svg: Path | None,
    known: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    github: bool,
    sarif: bool,
    quiet: bool,
    target: str | None,
) -> None:
    """Find wrong descriptors in PTX or LLVM IR.

    A PATH is a file, a folder such as a Triton cache, or - for standard input, which is also the default.

    \b
    Examples:
      gpudesc scan kernel.ptx
      gpudesc scan --quiet --strict ~/.triton/cache
    """
    if sum((github, sarif, console.json)) > 1:
        raise click.UsageError("Choose one of --github, --sarif and --json.")
    ignored = [name for names in ignore for name in names.split(",")]
    settings = Settings.of(target, ignored, _maps_in(maps, target) if maps else None)
    output = Output(console, OutputOptions(quiet, github, sarif, known, baseline, write_baseline, svg))
    matched_maps = set[MapKey]()
    found = survey(path if os.path.exists(path) else path.strip() for path in paths or ["-"])

    size = sum(map(_size_of, found.paths))
    has_bar = size >= _BYTES_WORTH_A_BAR and sys.stderr is not None and sys.stderr.isatty()
    held_back: list[Report] = []
    with click.progressbar(length=size, label="Scanning", file=sys.stderr, hidden=not has_bar) as bar:
        for path in found.paths:
            if path == _STANDARD_INPUT:
                report, matched = outcome_of("<stdin>", lambda: load_stream(standard_input()), settings)
            else:
                report, matched = outcome_of(str(path), functools.partial(load_file, path), settings)
            matched_maps |= matched
            bar.update(_size_of(path))
            if has_bar:
                # Text written now would land in the middle of the bar.
                held_back.append(report)
            else:
                output.add(report)
    for report in held_back:
        output.add(report)
    output.finish(skipped_lines(found.binaries, found.other_files))
    settings.refuse_other_maps(matched_maps)
