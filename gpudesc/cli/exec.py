"""`gpudesc exec`: runs a CUDA program, with its kernels on the CPU."""

import sys
from pathlib import Path

import click

from gpudesc.cli import completion
from gpudesc.cli.baselines import Baseline, baseline_options
from gpudesc.cli.common import Console, json_option, target_option
from gpudesc.cli.finding_output import FindingOutput, ci_options, ignore_option
from gpudesc.cli.kernel_options import require_run_extra
from gpudesc.cli.output_files import FILE, SVG, OutputFile
from gpudesc.cli.project import ProjectCommand, project_options
from gpudesc.findings import bad_argument, rule_names
from gpudesc.targets import to_target

_STANDARD_ERROR = 2


class _ProgramCommand(ProjectCommand):
    """A command whose last arguments belong to another program, and so stay exactly as they were typed."""

    allow_interspersed_args = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        if ctx.params["program"]:
            ctx.params["program"] = args[-len(ctx.params["program"]) :]
        return rest


@click.command("exec", cls=_ProgramCommand)
@click.argument("program", metavar="PROGRAM [ARGS]...", nargs=-1, required=True, shell_complete=completion.paths)
@target_option("the program's own")
@click.option("--trace", is_flag=True, help="Print each launch, with its tensor maps and its MMAs' descriptors.")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Stop a cluster after N steps.")
@ignore_option
@baseline_options
@click.option("--svg", type=FILE, metavar="FILE", help="Draw the layout faults, races and hangs to FILE.")
@ci_options
@json_option
@project_options
def command(
    console: Console,
    program: list[str],
    target: str | None,
    trace: bool,
    steps: int | None,
    ignore: list[str],
    baseline: Path | None,
    write_baseline: Path | None,
    svg: Path | None,
    github: bool,
    sarif: bool,
) -> None:
    """Run a CUDA program with its kernels on the CPU.

    Build PROGRAM with `nvcc -cudart shared`, and give it a small problem. Options go before PROGRAM. Findings go to
    standard error; with --json, --github or --sarif they go to standard output, and the program's output to standard
    error. The status is 1 if the program fails too, and 2 if it launches no kernel or cannot be run to its end.

    \b
    Examples:
      gpudesc exec ./test_gemm --m=256
      gpudesc exec --trace --target sm_100a ./test_gemm
    """
    if sys.platform != "linux":
        hint = "Use WSL or a Linux container, or build with `nvcc -ptx` for `gpudesc run`."
        raise bad_argument("gpudesc exec runs only on Linux", hint)
    require_run_extra()
    from gpudesc.cli.exec_output import ExecOutput
    from gpudesc.run.cuda.context import ExecSettings
    from gpudesc.run.cuda.process import execute
    from gpudesc.run.launch import STEP_LIMIT

    findings = FindingOutput(console, github=github, sarif=sarif)
    accepted = Baseline("exec", baseline, write_baseline, program)
    output = ExecOutput(findings, rule_names(ignore), accepted, trace=trace)
    settings = ExecSettings(None if target is None else to_target(target), steps or STEP_LIMIT, trace, accepted.rules)
    picture = svg and OutputFile("--svg", svg, SVG, program)
    is_for_a_person = not (github or sarif or console.json)
    if is_for_a_person:
        console.leave_standard_output()
    output.finish(program[0], execute(program, settings, output, None if is_for_a_person else _STANDARD_ERROR))
    if picture:
        output.draw(picture)
    accepted.write(console)
