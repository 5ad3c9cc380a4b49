"""`gpudesc fragment`: shows which thread and register holds which element."""

from pathlib import Path

import click

from gpudesc.cli.common import INTEGER, Command, Console, json_option, standard_input
from gpudesc.cli.index_options import formula_option, statements, svg_option
from gpudesc.cli.operand_options import INTEGERS
from gpudesc.cli.output_files import SVG, OutputFile
from gpudesc.memory.fragment import Fragment, grid_of
from gpudesc.render.memory import fragment_screen
from gpudesc.render.terminal import table
from gpudesc.syntax.text import LINE_LIMIT, line_too_long, to_text


@click.command("fragment", cls=Command)
@click.argument("words", metavar="[INSTRUCTION]", nargs=-1)
@click.option("--operand", metavar="d|a", help="The operand of a wgmma. Default: d.")
@click.option("--split", type=INTEGER, metavar="N", help="For 16x32bx2. Default: the halves are adjacent.")
@click.option("--thread", type=INTEGER, metavar="N", help="List the elements that this thread holds.")
@click.option("--at", type=INTEGERS, metavar="ROW,COLUMN", help="Say which thread and register holds this element.")
@formula_option
@svg_option
@json_option
def command(
    console: Console,
    words: tuple[str, ...],
    operand: str | None,
    split: int | None,
    thread: int | None,
    at: tuple[int, ...] | None,
    svg: Path | None,
    language: str | None,
) -> None:
    """Show which thread and register holds which element.

    INSTRUCTION is a wgmma, tcgen05.ld, tcgen05.st, ldmatrix or stmatrix, whole or as its opcode. With none, standard
    input is read.

    \b
    Examples:
      gpudesc fragment wgmma.m64n128k16.f32.bf16.bf16 --at 25,10
      gpudesc fragment tcgen05.ld.16x256b.x2 --formula c
      gpudesc fragment ldmatrix.x4.trans --svg ldmatrix.svg
    """
    if at is not None and len(at) != 2:
        raise click.UsageError("--at takes a row and a column, as in 25,10.")
    picture = OutputFile("--svg", svg, SVG) if svg else None
    text = " ".join(words) if words and words != ("-",) else standard_input().read(LINE_LIMIT + 1)
    if len(text) > LINE_LIMIT:
        raise line_too_long()
    with console.refusal_as({"elements": []}):
        fragment = Fragment(to_text(text), operand, split=split)
        grid, parts = grid_of(fragment), range(fragment.per_register)
        formulas = fragment.element("%thread", "%reg", "%part" if len(parts) > 1 else 0)
        answers = statements(language, **dict(zip(grid.axes, formulas, strict=True)))
        extra: dict[str, object] = {"formula": "\n".join(answers)} if answers else {}
        if thread is not None:
            held = [[fragment.element(thread, each, part) for part in parts] for each in range(fragment.registers)]
            extra["held"] = held
            rows = [(str(register), " ".join(map(str, elements))) for register, elements in enumerate(held)]
            answers += table([("register", f"({', '.join(grid.axes)}) in thread {thread}"), *rows], indent="")
        if at:
            holder = extra["holder"] = fragment.holder(*at)
            place = "thread {}, register {}" + (", part {}" if len(parts) > 1 else "")
            answers.append(f"Element {at} is in {place.format(*holder) if holder else 'no register'}.")
        if picture:
            picture.write(fragment.to_svg())
        console.show((), lambda: fragment.to_json() | extra, lambda: answers or fragment_screen(grid, console.paint))
