"""`gpudesc tile`: gives the descriptors and the TMA box of a tile."""

from pathlib import Path
from typing import Any

import click

from gpudesc.cli import completion
from gpudesc.cli.common import INTEGER, Command, Console, json_option, standard_input, strict_option, target_option
from gpudesc.cli.index_options import formula_option, statements, svg_option
from gpudesc.cli.operand_options import operand_options, remark_on_packing
from gpudesc.cli.output_files import SVG, OutputFile
from gpudesc.descriptors.matrix import SMEM
from gpudesc.findings import Finding
from gpudesc.memory import Tile
from gpudesc.memory.notations.reading import TEXT_LIMIT, read_text
from gpudesc.memory.tile import tiling_of
from gpudesc.memory.tiles.slice_answers import slice_answers
from gpudesc.phrases import one_of
from gpudesc.render.memory import answer_lines, tile_screen
from gpudesc.render.notations import notation_lines, notations_json, slices_json, slices_screen
from gpudesc.render.terminal import finding_lines

_NO_TILE: dict[str, Any] = {"slices": [], "box": None, "bytes": None, "descriptors": []}


@click.command("tile", cls=Command)
@click.option(
    "--from",
    "text",
    metavar="TEXT",
    help="A layout as CuTe, Triton or Gluon prints it, or - for standard input. Other options fill in what it lacks.",
)
@operand_options(required=False)
@click.option(
    "--swizzle",
    metavar="S",
    shell_complete=completion.swizzles,
    help="none, 32B, 64B, 128B or 128B_atom32B. Default: the widest that fits.",
)
@click.option("--address", type=INTEGER, metavar="N", help="Where the tile begins in shared memory. Default: 0.")
@click.option(
    "--descriptor",
    "descriptors",
    metavar="VALUE",
    multiple=True,
    help="Say which slice of the tile this is, or why it is none. May be repeated.",
)
@formula_option
@svg_option
@target_option("sm_100a; sm_90a gives wgmma descriptors")
@json_option
@strict_option
def command(
    console: Console,
    text: str | None,
    descriptors: tuple[str, ...],
    language: str | None,
    svg: Path | None,
    **options: Any,
) -> None:
    """Give a tile's descriptors and the TMA box that writes it, or check yours against it.

    The tile is given by --shape, --type and --major, or by --from.

    \b
    Examples:
      gpudesc tile --shape 128,64 --type bf16 --major k --swizzle 128B --address 1024
      gpudesc tile --shape 128,64 --type bf16 --major k --address 1024 --descriptor 0x4000404000010042
      gpudesc tile --from 'Sw<3,4,3> o smem_ptr[16b](unset) o (_128,_64):(_64,_1)'
    """
    # Options that are not named in the signature are arguments of `Tile`.
    arguments = {name: value for name, value in options.items() if value is not None}
    arguments.setdefault("target", SMEM.default_target)
    is_placed = "address" in arguments
    assumptions: tuple[Finding, ...] = ()
    picture = OutputFile("--svg", svg, SVG) if svg else None
    with console.refusal_as(_NO_TILE):
        if text is not None:
            found = read_text(standard_input().read(TEXT_LIMIT + 1) if text == "-" else text, **arguments)
            if not found.fit.is_tile and not (descriptors or language or picture):
                console.show(
                    found.findings, lambda: _NO_TILE | slices_json(found), lambda: slices_screen(found, console.paint)
                )
                return
            arguments, assumptions = found.tile_arguments(), found.findings
        elif missing := [f"--{name}" for name in ("shape", "type", "major") if name not in arguments]:
            raise click.UsageError(f"Give {one_of(missing, 'and')}, or a layout with --from.")
        tile = Tile(**arguments)
        remark_on_packing(console, tile.type, options["packing"])
        tiling = tiling_of(tile)
        answers = slice_answers(tiling, tile.target, descriptors, is_placed=is_placed)

        record: dict[str, Any] = (
            tile.to_json() | notations_json(tiling) | {"descriptors": [answer.to_json() for answer in answers]}
        )
        record["findings"] += [finding.to_json() for finding in assumptions]
        if picture:
            picture.write(tile.to_svg())
        if language:
            (code,) = statements(language, address=tile.address_of("%mn", "%k"))
            record["formula"] = code
            if not (console.json or descriptors):
                # Standard output is left to the code.
                console.complain([*tile.findings, *assumptions])
                console.lines([code])
                return
        screen = [
            *tile_screen(tile, console.paint),
            *notation_lines(tiling),
            *record.get("formula", "").splitlines(),
            *finding_lines(assumptions, console.paint),
            *answer_lines(answers, console.paint),
        ]
        findings = [*tile.findings, *(finding for answer in answers for finding in answer.findings)]
        console.show(findings, lambda: record, lambda: screen)
