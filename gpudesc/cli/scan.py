"""`gpudesc scan`: checks the kernels in files and folders."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpudesc.cli.baselines import Baseline, baseline_options
from gpudesc.cli.common import UNREADABLE, Console, json_option, target_option
from gpudesc.cli.finding_output import FindingOutput, ci_options, ignore_option
from gpudesc.cli.kernel_options import by_parameter, excuse_for, kernel_options, no_kernel_named, survey_of
from gpudesc.cli.output_files import FILE
from gpudesc.cli.project import ProjectCommand, is_from_settings, project_options
from gpudesc.cli.scan_output import ScanOptions, ScanOutput
from gpudesc.phrases import count, quote
from gpudesc.render.scan import skipped_lines
from gpudesc.scan.inputs.batch import ScanBatch, usable_cores
from gpudesc.scan.inputs.folders import Survey
from gpudesc.scan.results import UNKNOWN, Report
from gpudesc.scan.settings import Settings

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap

# A scan of fewer bytes ends before a progress bar could be read.
_BYTES_WORTH_A_BAR = 1 << 20
_ERASE_LINE = "\r\x1b[K"


def _reports_with_progress(batch: ScanBatch) -> Iterator[Report]:
    if batch.size < _BYTES_WORTH_A_BAR or sys.stderr is None or not sys.stderr.isatty():
        yield from batch.reports()
        return
    with click.progressbar(length=batch.size, label="Scanning", file=sys.stderr) as bar:
        for report in batch.reports(bar.update):
            # What is printed now takes the bar's place, and the bar comes back below it when it next moves.
            if report.instructions or report.findings:
                click.echo(_ERASE_LINE, nl=False, err=True)
            yield report


def _maps_in(sources: Mapping[str, str], target: str | None) -> "dict[int | str, TensorMap]":
    # Most scans have no maps, and need not load what reads them.
    from gpudesc.cli.tensormap import given_map

    return {parameter: given_map(source, parameter, target) for parameter, source in sources.items()}


def _caveats(survey: Survey, batch: ScanBatch) -> list[str]:
    unmatched = [] if is_from_settings("exclude") else survey.exclusions.unmatched
    lines = [f"--exclude {quote(glob)} matches nothing" for glob in unmatched]
    if batch.unselected:
        lines.append(f"--kernel leaves out {count(len(batch.unselected), 'other function')}")
    if survey.skipped.look_alikes:
        cubins = count(survey.skipped.look_alikes, "cubin")
        lines.append(f"Not disassembled, for want of an nvdisasm that can: {cubins}, each like the PTX beside it")
    return lines


@click.command("scan", cls=ProjectCommand)
@kernel_options
@click.option(
    "--binaries/--no-binaries", default=True, help="Read the binaries and archives in folders. Default: they are read."
)
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Scan in N processes. Default: one a core.")
@target_option("any. Code that names a target keeps it")
@click.option("--known/--no-known", help="Fail if a descriptor stays unknown, or if there is nothing to check.")
@ignore_option
@baseline_options
@click.option("--svg", type=FILE, metavar="FILE", help="Draw the memory to FILE.")
@click.option("--quiet", "-q", is_flag=True, help="Print only findings and counts.")
@click.option(
    "--verbose",
    "-v",
    is_flag=True,
    help="List every kernel, even if there are more than 10. With --json, add each kernel's map of memory.",
)
@ci_options
@json_option
@project_options
def command(
    console: Console,
    paths: tuple[str, ...],
    exclude: tuple[str, ...],
    kernel: str | None,
    maps: tuple[str, ...],
    binaries: bool,
    jobs: int | None,
    target: str | None,
    known: bool,
    ignore: list[str],
    baseline: Path | None,
    write_baseline: Path | None,
    svg: Path | None,
    quiet: bool,
    verbose: bool,
    github: bool,
    sarif: bool,
) -> None:
    """Find wrong descriptors in PTX, LLVM IR or binaries.

    A PATH is a file, a folder such as a Triton cache, or - for standard input, which is the default unless the
    project's settings give paths. A comment such as `// gpudesc: ignore[slice.step]` silences a rule on its line.

    \b
    Examples:
      gpudesc scan kernel.ptx
      gpudesc scan --quiet --strict ~/.triton/cache
      gpudesc scan --exclude _deps --kernel 'gemm*' build
    """
    if quiet and verbose:
        raise click.UsageError("Choose one of --quiet and --verbose.")
    findings, sources = FindingOutput(console, github=github, sarif=sarif), by_parameter(maps, "--map")
    settings = Settings.of(target, ignore, _maps_in(sources, target) if maps else None)
    settings = settings._replace(kernel=kernel, known=known)
    if known and UNKNOWN.name in settings.ignored:
        raise click.UsageError(f"--known fails by the rule {UNKNOWN.name}, which --ignore drops. Leave one out.")
    inputs = [*paths, *sources.values()]
    accepted = Baseline("scan", baseline, write_baseline, inputs)
    output = ScanOutput(findings, ScanOptions(quiet, verbose, known, svg), accepted, inputs)
    survey = survey_of(paths, exclude, binaries=binaries)
    batch = ScanBatch(survey, settings, jobs or usable_cores())
    for report in _reports_with_progress(batch):
        output.add(report)
    excuse = excuse_for(settings.maps.keys() - batch.matched_maps, kernel)
    output.finish([*skipped_lines(batch.skipped), *_caveats(survey, batch), *excuse])
    if kernel is not None and not batch.has_selected and console.status != UNREADABLE:
        raise no_kernel_named(kernel, batch.unselected)
    if not excuse:
        settings.refuse_other_maps(batch.matched_maps)
    output.write_files()
