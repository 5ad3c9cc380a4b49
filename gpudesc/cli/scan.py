"""`gpudesc scan`"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpudesc.cli.common import Command, Console, json_option, strict_option
from gpudesc.cli.output_files import FILE
from gpudesc.cli.scan_inputs import inputs_named, reports_with_progress
from gpudesc.cli.scan_output import Output, OutputOptions
from gpudesc.findings import bad_argument
from gpudesc.phrases import count, quote
from gpudesc.render.scan import skipped_lines
from gpudesc.scan.inputs.batch import ScanBatch, usable_cores
from gpudesc.scan.inputs.folders import Survey
from gpudesc.scan.results import UNKNOWN
from gpudesc.scan.settings import Settings

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap


def _maps_in(arguments: Iterable[str], target: str | None) -> "dict[int | str, TensorMap]":
    # Most scans have no maps, and need not load what reads them.
    from gpudesc.cli.maps import map_for_parameter

    maps: dict[int | str, TensorMap] = {}
    for argument in arguments:
        parameter, _, source = argument.partition("=")
        if not source:
            raise bad_argument(f"--map is {quote(argument)}, must be PARAM=FILE", "For example: --map 0=map_a.txt")
        if os.path.isfile(parameter) and not os.path.exists(source):
            raise bad_argument(f"--map is {quote(argument)}, must be PARAM=FILE", "Put the parameter first.")
        if parameter in maps:
            raise bad_argument(f"--map gives parameter {quote(parameter)} twice")
        maps[parameter] = map_for_parameter(source, parameter, target)
    return maps


def _caveats(survey: Survey) -> list[str]:
    lines = [f"--exclude {quote(glob)} matches nothing" for glob in survey.exclusions.unmatched]
    if survey.skipped.look_alikes:
        cubins = count(survey.skipped.look_alikes, "cubin")
        lines.append(f"Not disassembled, for want of an nvdisasm that can: {cubins}, each like the PTX beside it")
    return lines


@click.command("scan", cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option(
    "--binaries/--no-binaries", default=True, help="Read the binaries and archives in folders. Default: they are read."
)
@click.option("--exclude", metavar="GLOB", multiple=True, help="Skip what matches inside a folder. May be repeated.")
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Scan in N processes. Default: one a core.")
@click.option("--ignore", metavar="RULE", multiple=True, help="Drop a rule's findings, or a group's. May be repeated.")
@click.option(
    "--map",
    "maps",
    metavar="PARAM=FILE",
    multiple=True,
    help="The tensor map that the host passes in a parameter, as `tensormap` reads it. May be repeated.",
)
@click.option("--svg", type=FILE, metavar="FILE", help="Draw the memory to FILE.")
@click.option("--known", is_flag=True, help="Fail if a descriptor stays unknown, or if there is nothing to check.")
@click.option("--baseline", type=FILE, metavar="FILE", help="Hide the findings that FILE lists.")
@click.option("--write-baseline", type=FILE, metavar="FILE", help="Accept every finding, and list them in FILE.")
@click.option("--github", is_flag=True, help="Print findings as GitHub Actions annotations.")
@click.option("--sarif", is_flag=True, help="Print findings as SARIF 2.1.0, for code scanning.")
@click.option("--quiet", "-q", is_flag=True, help="Print only findings and counts.")
@click.option("--target", metavar="T", help="The GPU target, such as sm_103a, of code that names none. Default: any.")
@json_option
@strict_option
def command(
    console: Console,
    paths: tuple[str, ...],
    binaries: bool,
    exclude: tuple[str, ...],
    jobs: int | None,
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
    """Find wrong descriptors in PTX, LLVM IR or binaries.

    A PATH is a file, a folder such as a Triton cache, or - for standard input, which is also the default.

    \b
    Examples:
      gpudesc scan kernel.ptx
      gpudesc scan --quiet --strict ~/.triton/cache
      gpudesc scan --exclude _deps build
    """
    if sum((github, sarif, console.json)) > 1:
        raise click.UsageError("Choose one of --github, --sarif and --json.")
    ignored = [name for names in ignore for name in names.split(",")]
    settings = Settings.of(target, ignored, _maps_in(maps, target) if maps else None)
    if known and UNKNOWN.name in settings.ignored:
        raise click.UsageError(f"--known fails by the rule {UNKNOWN.name}, which --ignore drops. Leave one out.")
    inputs = [*paths, *(argument.partition("=")[2] for argument in maps)]
    output = Output(console, OutputOptions(quiet, github, sarif, known, baseline, write_baseline, svg), inputs)
    survey = Survey(inputs_named(paths), binaries=binaries, exclude=exclude)
    batch = ScanBatch(survey, settings, jobs or usable_cores())
    for report in reports_with_progress(batch):
        output.add(report)
    output.finish([*skipped_lines(batch.skipped), *_caveats(survey)])
    settings.refuse_other_maps(batch.matched_maps)
    output.write_files()
