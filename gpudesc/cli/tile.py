"""`gpudesc tile`"""

import click

from gpudesc.cli.common import INTEGER, Command, Console, json_option, strict_option, target_option
from gpudesc.cli.operand_options import operand_options
from gpudesc.descriptors.matrix import SMEM
from gpudesc.memory import Tile
from gpudesc.render.memory import tile_screen


@click.command("tile", cls=Command)
@operand_options
@click.option("--swizzle", metavar="S", help="none, 32B, 64B, 128B or 128B_atom32B. Default: the widest that fits.")
@click.option("--address", type=INTEGER, metavar="N", help="Where the tile begins in shared memory. Default: 0.")
@target_option("sm_100a; sm_90a gives wgmma descriptors")
@json_option
@strict_option
def command(
    console: Console,
    type: str,
    major: str,
    shape: tuple[int, ...],
    packing: str | None,
    swizzle: str | None,
    address: int | None,
    target: str | None,
) -> None:
    """Give a tile's descriptors and the TMA box that writes it.

    \b
    Example:
      gpudesc tile --shape 128,64 --type bf16 --major k --swizzle 128B --address 1024
    """
    with console.refusal_as({"slices": [], "box": None, "bytes": None}):
        tile = Tile(
            shape=shape,
            type=type,
            major=major,
            swizzle=swizzle,
            address=address or 0,
            target=SMEM.default_target if target is None else target,
            packing=packing,
        )
        console.show(tile.findings, tile.to_json, lambda: tile_screen(tile, console.paint))
