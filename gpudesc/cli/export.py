"""`gpudesc export`: prints the formats for use in other languages."""

import json
from typing import Any

import click

from gpudesc import export
from gpudesc.cli import completion
from gpudesc.cli.common import INTEGER, Command, Console, target_option
from gpudesc.export.gdb import gdb_script


@click.command("export", cls=Command)
@click.argument("what", type=click.Choice(["c", "json", "vectors", "gdb"], case_sensitive=False))
@click.option("--seed", type=INTEGER, metavar="N", help="For vectors. Default: 0.")
@click.option(
    "--count", type=INTEGER, metavar="N", help="Legal vectors, and illegal ones, for each class. Default: 100."
)
@click.option(
    "--as", "format", metavar="FORMAT", shell_complete=completion.formats, help="Only vectors of this format."
)
@click.option("--kind", metavar="K", shell_complete=completion.kinds, help="Only vectors of this kind.")
@target_option("all")
@click.option("--json", is_flag=True, hidden=True)
def command(console: Console, what: str, **options: Any) -> None:
    """Print a C header, JSON tables, test vectors or a gdb script.

    The first three are generated from the declarations that the Python classes use, and carry a format version. The
    script adds the command `gpudesc EXPRESSION` to gdb and cuda-gdb.

    \b
    Examples:
      gpudesc export c > gpudesc.h
      gpudesc export vectors --as idesc --target sm_100a --seed 1 > vectors.jsonl
      gpudesc export gdb > ~/gpudesc.gdb
    """
    given = {name: value for name, value in options.items() if value is not None}
    if what == "vectors":
        for vector in export.vectors(**given):
            console.lines([json.dumps(vector)])
            if console.output.is_closed:
                break
    elif given:
        raise click.UsageError(f"These options are for vectors; `export {what}` covers every format and target.")
    elif console.json and what != "json":
        raise click.UsageError(f"`export {what}` has no JSON form. `export json` has the tables.")
    elif what == "gdb":
        console.lines([gdb_script().rstrip()])
    else:
        console.lines([export.c_header().rstrip() if what == "c" else json.dumps(export.json_tables())])
