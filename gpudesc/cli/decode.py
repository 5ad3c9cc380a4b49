"""`gpudesc decode`"""

import re
from collections.abc import Sequence
from typing import Any

import click

from gpudesc.cli.common import Command, Console, input_lines, reading_options
from gpudesc.decoding.formats import Options
from gpudesc.decoding.values import Decoded, decode_argument, decode_line
from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import count
from gpudesc.render.readings import screen


@click.command("decode", cls=Command)
@click.argument("values", metavar="[VALUE]...", nargs=-1)
@reading_options
def command(console: Console, values: tuple[str, ...], **given: Any) -> None:
    """Say what a value means and whether it is legal.

    A VALUE is hex, decimal (signed too) or binary, as source code, LLVM IR or gdb writes it. With no VALUE, standard
    input is read: one value a line, or a whole log.

    \b
    Examples:
      gpudesc decode 0x4000404000010040
      gpudesc decode 0x08400490 --kind f16 --cta-group 2
      gpudesc decode --json < kernel.log
    """
    options = Options.of(**given)

    def show(decoded: Decoded) -> None:
        console.show(
            decoded.readings[0].findings,
            decoded.to_json,
            lambda: screen(*decoded, options.qualifiers, console.paint, kind_given=bool(options.kind)),
        )

    arguments = bool(values) and values != ("-",)
    found = skipped = 0
    for where, text in [("", value) for value in rejoin(values)] if arguments else input_lines(console):
        try:
            results = (decode_argument if arguments else decode_line)(text, options)
        except InputError as error:
            console.trouble(error, where)
            continue
        found += len(results)
        skipped += not results and bool(text.strip())
        for decoded in results:
            show(decoded)
    if not found and not console.status:
        raise unreadable("no number that looks like a descriptor on standard input", "Give one value a line, or a log.")
    if found and skipped:
        console.remark(f"{count(found, 'value')} read; {count(skipped, 'line')} without a descriptor skipped")


def rejoin(arguments: Sequence[str]) -> list[str]:
    """Undo the shell's splitting of `i64 -9223...`, `desc = 0x...` and `hi=... lo=...`."""
    values: list[str] = []
    for argument in arguments:
        previous = values[-1].strip().lower() if values else ""
        named = re.search(r"(?:^|\s)[ius](?:32|64)$|[=:]$", previous) or argument == "="
        halves = [re.findall(r"(hi|lo)\w*\s*=", text[:200]) for text in (previous, argument.lower())]
        if values and (named or sorted(halves) == [["hi"], ["lo"]]):
            values[-1] += f" {argument.strip()}"
        else:
            values.append(argument)
    return values
