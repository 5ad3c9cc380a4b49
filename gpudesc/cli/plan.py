"""`gpudesc plan`: lays out the tensor memory that a mainloop needs."""

from pathlib import Path
from typing import Any

import click

from gpudesc.cli import completion
from gpudesc.cli.common import INTEGER, Command, Console, json_option, target_option
from gpudesc.cli.index_options import svg_option
from gpudesc.cli.output_files import SVG, OutputFile
from gpudesc.decoding.values import decode
from gpudesc.findings import bad_argument
from gpudesc.memory.tmem_plan import TmemPlan, named_parts, plan_heading
from gpudesc.phrases import one_of
from gpudesc.render.terminal import table


@click.command("plan", cls=Command)
@click.argument("value", metavar="IDESC")
@click.option(
    "--kind",
    metavar="K",
    shell_complete=completion.kinds,
    help="The MMA's kind, such as f16. Needed if the value is legal for several.",
)
@click.option("--k", type=INTEGER, metavar="N", help="The depth of the tile. Default: that of one MMA.")
@click.option("--stages", type=INTEGER, default=1, metavar="N", help="The number of accumulators. Default: 1.")
@click.option("--cta-group", type=INTEGER, default=1, metavar="N", help="1 or 2. Default: 1.")
@click.option("--ws", is_flag=True, help="Plan for tcgen05.mma.ws.")
@click.option("--a-in-tmem", is_flag=True, help="A lies in tensor memory.")
@click.option("--block-size", type=INTEGER, metavar="N", help="The elements that share a scale factor.")
@svg_option
@target_option("sm_100a")
@json_option
def command(
    console: Console, value: str, kind: str | None, svg: Path | None, target: str | None, **options: Any
) -> None:
    """Lay out the tensor memory for the MMAs with an instruction descriptor.

    \b
    Example:
      gpudesc plan 0x08400490 --kind f16 --stages 2 --svg plan.svg
    """
    picture = OutputFile("--svg", svg, SVG) if svg else None
    with console.refusal_as({"parts": {}, "columns": None, "allocation": None}):
        readings = decode(value, "idesc", kind, options["cta_group"], target, ws=options["ws"])
        if len(kinds := [reading.kind for reading in readings if reading.legal]) > 1:
            raise bad_argument(f"the value is legal for the kinds {one_of(kinds, 'and')}", "Name one with --kind.")
        plan = TmemPlan(readings[0].to_descriptor(), **options)  # type: ignore[arg-type]
        parts, heading = named_parts(plan), ("column", "lanes", "columns")
        if picture:
            picture.write(plan.to_svg())
        record = {name: dict(zip(heading, part, strict=True)) for name, part in parts.items()}
        screen = [
            console.paint(plan_heading(plan), "bold"),
            *table([("part", *heading), *((name, *map(str, part)) for name, part in parts.items())]),
            f"Allocate {plan.allocation} columns{', with .exclusive' if plan.exclusive else ''}.",
        ]
        console.show((), {"parts": record, "columns": plan.columns, "allocation": plan.allocation}.copy, screen.copy)
