"""`gpudesc diff`"""

from typing import Any

import click

from gpudesc.cli.common import Command, Console, reading_options
from gpudesc.cli.decode import rejoin
from gpudesc.decoding.differences import changes, paired_readings
from gpudesc.descriptors.reading import layout_of
from gpudesc.render.readings import value_of
from gpudesc.render.terminal import finding_lines


@click.command("diff", cls=Command)
@click.argument("values", metavar="VALUE VALUE", nargs=-1)
@reading_options
def command(console: Console, values: tuple[str, ...], **given: Any) -> None:
    """Say what changed between two values, in fields and bytes.

    The exit status tells whether the values are legal, not whether they differ.

    \b
    Example:
      gpudesc diff 0x4000404000010040 0x4000404000010042
    """
    if len(texts := rejoin(values)) != 2:
        raise click.UsageError(f"Give two values, not {len(texts)}.")
    old, new = paired_readings(*texts, **given)
    found = changes(old, new)

    def screen() -> list[str]:
        lines = [console.paint(f"{sign} {value_of(r)}  {r.summary}", "dim") for sign, r in (("-", old), ("+", new))]
        partial = "" if old.known_mask == new.known_mask == (1 << layout_of(old).width) - 1 else " in the known bits"
        lines += [change.text for change in found] or [f"no difference{partial}"]
        if old.kind and old.kind is new.kind and not given["kind"]:
            lines.append(console.paint(f"Both were read as kind {old.kind}; --kind chooses another.", "dim"))
        for sign, reading in (("-", old), ("+", new)):
            # Notes that both share say nothing about the difference.
            other = {finding.rule for finding in (new if reading is old else old).findings}
            shown = (
                f for f in reading.findings if f.severity != "note" or f.rule not in other or f.rule == "decode.radix"
            )
            lines += finding_lines(shown, console.paint, f"{sign} ")
        return lines

    console.show(
        old.findings + new.findings,
        lambda: {"before": old.to_json(), "after": new.to_json(), "changes": [change.to_json() for change in found]},
        screen,
    )
