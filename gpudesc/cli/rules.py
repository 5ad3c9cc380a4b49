"""`gpudesc rules`"""

import functools

import attrs
import click

from gpudesc.cli.common import Command, Console, json_option
from gpudesc.findings import rules
from gpudesc.render.terminal import table


@click.command("rules", cls=Command)
@click.argument("name", required=False)
@json_option
def command(console: Console, name: str | None) -> None:
    """List the rules, each with its source.

    NAME is a rule, as findings print it, or a group such as idesc. Sections are those of PTX ISA 9.4.

    \b
    Example:
      gpudesc rules smem.swizzle
    """
    found = rules(name)
    if console.json:
        for rule in found:
            console.show((), functools.partial(attrs.asdict, rule), list)
    else:
        console.lines(table([(rule.name, f"{rule.summary} ({rule.source})") for rule in found], indent=""))
