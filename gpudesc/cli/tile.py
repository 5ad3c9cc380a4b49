"""`gpudesc tile`: gives the descriptors and the TMA box of a tile."""

import click

from gpudesc.cli.common import INTEGER, Command, Console, json_option, strict_option, target_option
from gpudesc.cli.operand_options import operand_options, remark_on_packing
from gpudesc.descriptors.matrix import SMEM
from gpudesc.enums import MajorName
from gpudesc.memory import Tile
from gpudesc.memory.tile import tiling_of
from gpudesc.memory.tiles.slice_answers import slice_answers
from gpudesc.render.memory import answer_lines, tile_screen


@click.command("tile", cls=Command)
@operand_options
@click.option("--swizzle", metavar="S", help="none, 32B, 64B, 128B or 128B_atom32B. Default: the widest that fits.")
@click.option("--address", type=INTEGER, metavar="N", help="Where the tile begins in shared memory. Default: 0.")
@click.option(
    "--descriptor",
    "descriptors",
    metavar="VALUE",
    multiple=True,
    help="Say which slice of the tile this is, or why it is none. May be repeated.",
)
@target_option("sm_100a; sm_90a gives wgmma descriptors")
@json_option
@strict_option
def command(
    console: Console,
    type: str,
    major: MajorName,
    shape: tuple[int, ...],
    packing: str | None,
    swizzle: str | None,
    address: int | None,
    descriptors: tuple[str, ...],
    target: str | None,
) -> None:
    """Give a tile's descriptors and the TMA box that writes it, or check yours against it.

    \b
    Examples:
      gpudesc tile --shape 128,64 --type bf16 --major k --swizzle 128B --address 1024
      gpudesc tile --shape 128,64 --type bf16 --major k --address 1024 --descriptor 0x4000404000010042
    """
    with console.refusal_as({"slices": [], "box": None, "bytes": None, "descriptors": []}):
        tile = Tile(
            shape=shape,
            type=type,
            major=major,
            swizzle=swizzle,
            address=address or 0,
            target=SMEM.default_target if target is None else target,
            packing=packing,
        )
        remark_on_packing(console, tile.type, packing)
        answers = slice_answers(tiling_of(tile), tile.target, descriptors, is_placed=address is not None)
        console.show(
            [*tile.findings, *(finding for answer in answers for finding in answer.findings)],
            lambda: tile.to_json() | {"descriptors": [answer.to_json() for answer in answers]},
            lambda: tile_screen(tile, console.paint) + answer_lines(answers, console.paint),
        )
