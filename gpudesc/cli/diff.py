"""`gpudesc diff`, which compares two descriptors or two tensor maps."""

import os

import click

from gpudesc.bits.field import ones
from gpudesc.cli.common import Command, Console, reading_options
from gpudesc.cli.decode import pasted_maps, rejoin
from gpudesc.decoding.differences import changes, paired_readings
from gpudesc.decoding.notes import RADIX
from gpudesc.decoding.numbers import numeral_of
from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.findings import Finding, Severity
from gpudesc.render.readings import value_of
from gpudesc.render.terminal import finding_lines


@click.command("diff", cls=Command)
@click.argument("values", metavar="VALUE VALUE", nargs=-1)
@reading_options
def command(
    console: Console,
    values: tuple[str, ...],
    format: str | None,
    kind: str | None,
    cta_group: int | None,
    ws: bool | None,
    target: str | None,
) -> None:
    """Say what changed between two values, in fields and bytes.

    Two tensor maps may be pasted bytes or files, or one file may hold both.
    The exit status tells whether the values are legal, not whether they differ.

    \b
    Example:
      gpudesc diff 0x4000404000010040 0x4000404000010042
    """
    texts = rejoin(values)
    if not format and len(texts) <= 2 and any(map(_names_maps, texts)):
        from gpudesc.cli.maps import show_difference, two_maps

        if (kind, cta_group, ws) != (None, None, None):
            raise click.UsageError("--kind, --cta-group and --ws describe an idesc, not a tensor map.")
        show_difference(console, *two_maps(texts, target))
        return
    if len(texts) != 2:
        raise click.UsageError(f"Give two values, not {len(texts)}.")
    old, new = paired_readings(texts[0], texts[1], format, kind, cta_group, target, ws=ws)
    found = changes(old, new)

    def screen() -> list[str]:
        lines = [console.paint(f"{sign} {value_of(r)}  {r.summary}", "dim") for sign, r in (("-", old), ("+", new))]
        if found:
            lines += [change.text for change in found]
        elif old.known_mask == new.known_mask == ones(layout_of(old).width):
            lines.append("no difference")
        else:
            lines.append("no difference in the known bits")
        if old.kind and old.kind is new.kind and not kind:
            lines.append(console.paint(f"Both were read as kind {old.kind}; --kind chooses another.", "dim"))
        lines += finding_lines(_own_findings(old, new), console.paint, "- ")
        lines += finding_lines(_own_findings(new, old), console.paint, "+ ")
        return lines

    console.show(
        old.findings + new.findings,
        lambda: {"before": old.to_json(), "after": new.to_json(), "changes": [change.to_json() for change in found]},
        screen,
    )


def _names_maps(text: str) -> bool:
    """Whether an argument holds a tensor map, or names a file or a pipe. A number is a value, whatever files exist."""
    if pasted_maps(text):
        return True
    return text == "-" or (os.path.exists(text) and numeral_of(text) is None)


def _own_findings(reading: Reading, other: Reading) -> list[Finding]:
    """A value's findings, without the notes that both values have. A note on the digits' base always stays."""
    shared = {finding.rule for finding in other.findings} - {RADIX.name}
    return [f for f in reading.findings if f.severity is not Severity.NOTE or f.rule not in shared]
