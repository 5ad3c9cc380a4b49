"""`gpudesc run`: runs the kernels in PTX files on the CPU."""

from pathlib import Path
from typing import Any

import click

from gpudesc.cli.baselines import Baseline, baseline_options
from gpudesc.cli.common import INTEGER, Console, json_option
from gpudesc.cli.finding_output import FindingOutput, ci_options, ignore_option
from gpudesc.cli.kernel_options import kernel_options, require_run_extra
from gpudesc.cli.output_files import FILE, SVG, OutputFile
from gpudesc.cli.project import ProjectCommand, project_options
from gpudesc.cli.run_inputs import ptx_files, ptx_modules
from gpudesc.findings import InputError, rule_names


@click.command("run", cls=ProjectCommand)
@kernel_options
@click.option("--grid", metavar="X,Y,Z", help="The CTAs of the launch.")
@click.option("--block", metavar="X,Y,Z", help="The threads of a CTA. Default: what the kernel declares.")
@click.option("--cluster", metavar="X,Y,Z", help="The CTAs of a cluster. Default: what the kernel declares.")
@click.option("--shared", type=INTEGER, metavar="BYTES", help="The dynamic shared memory.")
@click.option(
    "--arg",
    "args",
    metavar="[KERNEL:]PARAM=VALUE",
    multiple=True,
    help="A number; noise[:BYTES], zeros[:BYTES] or FILE.npy for an array; or a FILE with a struct's bytes.",
)
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Stop a cluster after N steps.")
@ignore_option
@baseline_options
@click.option("--svg", type=FILE, metavar="FILE", help="Draw the layout faults, races and hangs to FILE.")
@ci_options
@json_option
@project_options
def command(
    console: Console,
    paths: tuple[str, ...],
    exclude: tuple[str, ...],
    ignore: list[str],
    baseline: Path | None,
    write_baseline: Path | None,
    svg: Path | None,
    github: bool,
    sarif: bool,
    **launch: Any,
) -> None:
    """Run PTX kernels on the CPU, and name their faults.

    A PATH is a file, a folder such as a Triton cache, or - for standard input, which is the default unless the
    project's settings give paths. Without --kernel, each kernel with an MMA or a copy runs. What the options leave
    out of the launch is guessed, and printed as options. Under a guess a finding is at most a warning, and a
    run that does not finish or reaches no MMA or copy is inconclusive: status 2.

    \b
    Examples:
      gpudesc run kernel.ptx
      gpudesc run --strict ~/.triton/cache
      gpudesc run kernel.ptx --grid 2,2 --arg 0=a.npy --arg 3=256
    """
    require_run_extra()
    from gpudesc.cli.run_launches import LaunchOptions
    from gpudesc.cli.run_output import RunOutput

    accepted = Baseline("run", baseline, write_baseline, paths)
    output = RunOutput(FindingOutput(console, github=github, sarif=sarif), rule_names(ignore), accepted)
    options, picture = LaunchOptions(launch, accepted.rules), svg and OutputFile("--svg", svg, SVG, paths)
    for file in ptx_files(paths, exclude):
        try:
            for outcome in options.outcomes(ptx_modules(file), file):
                output.add(outcome)
        except InputError as error:
            output.add_unreadable(error.findings[0], file.name)
    output.finish(options)
    if picture:
        output.draw(picture)
    accepted.write(console)
