"""`gpudesc layout`: shows which bytes a descriptor reads."""

from pathlib import Path

import attrs
import click

from gpudesc.cli.common import INTEGER, Command, Console, json_option, strict_option, target_option
from gpudesc.cli.decode import rejoin
from gpudesc.cli.operand_options import operand_options, remark_on_packing
from gpudesc.cli.output_files import FILE, SVG, OutputFile
from gpudesc.enums import MajorName
from gpudesc.memory.layout import Layout, to_matrix_descriptor
from gpudesc.phrases import hex_value, one_of
from gpudesc.render.memory import layout_screen

_MOST_ELEMENTS_NAMED = 16


@click.command("layout", cls=Command)
@click.argument("words", metavar="VALUE", nargs=-1)
@operand_options(required=True)
@click.option("--svg", type=FILE, metavar="FILE", help="Also draw it to FILE.")
@click.option("--at", type=INTEGER, metavar="ADDRESS", help="Say which element lies at this address.")
@click.option("--same-as", metavar="VALUE", help="Say whether this descriptor reads the same bytes.")
@target_option("sm_100a, or sm_90a for wgmma")
@json_option
@strict_option
def command(
    console: Console,
    words: tuple[str, ...],
    type: str,
    major: MajorName,
    shape: tuple[int, ...],
    packing: str | None,
    svg: Path | None,
    at: int | None,
    same_as: str | None,
    target: str | None,
) -> None:
    """Show which bytes a descriptor makes the MMA read.

    \b
    Example:
      gpudesc layout 0x4000404000010040 --type bf16 --major k --shape 128,16
    """
    if len(values := rejoin(words)) != 1:
        raise click.UsageError(f"Give one value, not {len(values)}.")
    picture = OutputFile("--svg", svg, SVG) if svg else None
    with console.refusal_as({"addresses": []}):
        layout = Layout(to_matrix_descriptor(values[0], target), type=type, major=major, shape=shape, packing=packing)
        remark_on_packing(console, layout.type, packing)
        extra: dict[str, object] = {}
        answers = []
        if at is not None:
            elements = layout.elements_at(at)
            extra["elements_at"] = elements
            answers.append(f"At address {at}: {one_of(elements[:_MOST_ELEMENTS_NAMED], 'and') or 'no element'}")
        if same_as is not None:
            other = attrs.evolve(layout, descriptor=to_matrix_descriptor(same_as, target))
            extra["same_bytes"] = layout.reads_same_bytes(other)
            verdict = "the same" if extra["same_bytes"] else "different"
            answers.append(f"{hex_value(other.descriptor.pack(), 64)} reads {verdict} bytes.")
        if picture:
            picture.write(layout.to_svg())
        console.show(
            layout.findings, lambda: layout.to_json() | extra, lambda: layout_screen(layout, console.paint) + answers
        )
