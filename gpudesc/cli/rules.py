"""`gpudesc rules`: lists the rules, or explains one."""

import json

import attrs
import click

from gpudesc.cli import completion
from gpudesc.cli.common import Command, Console, json_option
from gpudesc.findings import rules
from gpudesc.render.rules import as_text, explanation_of
from gpudesc.render.terminal import table


@click.command("rules", cls=Command)
@click.argument("name", required=False, shell_complete=completion.rules)
@json_option
def command(console: Console, name: str | None) -> None:
    """List the rules with their sources, or explain one.

    NAME is a rule, as findings print it, or a group such as idesc. Sections are those of PTX ISA 9.4. Many rules
    also say why they matter, and show a wrong example with its fix.

    \b
    Example:
      gpudesc rules smem.swizzle
    """
    found = rules(name)
    if console.json:
        for rule in found:
            explanation = explanation_of(rule)
            console.lines([json.dumps(attrs.asdict(rule) | {"explanation": explanation and explanation.to_json()})])
        return
    console.lines(table([(rule.name, f"{rule.summary} ({rule.source})") for rule in found], indent=""))
    if len(found) == 1 and (explanation := explanation_of(found[0])):
        console.lines(["", as_text(explanation)])
