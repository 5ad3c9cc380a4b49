"""`gpudesc intrinsic`, which explains or translates instructions."""

from typing import TYPE_CHECKING

import click

from gpudesc.cli.common import Command, Console, input_lines, json_option, strict_option, target_option
from gpudesc.findings import DescriptorError, unreadable
from gpudesc.intrinsics.dialects.lines import code_in
from gpudesc.intrinsics.parsed import DIALECTS
from gpudesc.intrinsics.parsing import MlirDefinitions, parse, translation
from gpudesc.pastes.code import is_chatter
from gpudesc.phrases import printable
from gpudesc.render.intrinsics import screen
from gpudesc.targets import to_target

if TYPE_CHECKING:
    from gpudesc.pastes.lines import LogLine


@click.command("intrinsic", cls=Command)
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option(
    "--to", type=click.Choice(DIALECTS, case_sensitive=False), help="Translate: one line out for each line in."
)
@target_option("any that has the instruction")
@json_option
@strict_option
def command(console: Console, words: tuple[str, ...], to: str | None, target: str | None) -> None:
    """Explain or translate an intrinsic call.

    TEXT is an LLVM call, a PTX instruction, an MLIR op or a CUDA Fortran intrinsic. With no TEXT, standard input is
    read, one a line; an MLIR op takes its constants from the lines before it.

    \b
    Examples:
      gpudesc intrinsic 'tcgen05.mma.cta_group::1.kind::f16 [d], a, b, 0x08400490, p;'
      gpudesc intrinsic --to llvm24 < calls.ll
      gpudesc intrinsic atomiccas
    """
    chosen = None if target is None else to_target(target)
    if to and console.json:
        raise click.UsageError("--json already holds the translations; leave out --to.")
    seen = False

    def handle(text: str, where: str, number: int) -> None:
        if to:
            line, findings = translation(text, to, chosen, prefix=f"c{number}")
            console.lines([printable(line)])
            console.complain(findings, where)
        else:
            parsed = parse(text, chosen)
            console.show(parsed.findings, parsed.to_json, lambda: screen(parsed, console.paint))

    if words and words != ("-",):
        handle(" ".join(words), "", 1)
        return
    from gpudesc.pastes.lines import Writer, log_lines, writer_of

    number = 0
    listings: dict[Writer, MlirDefinitions] = {}
    for line in log_lines(text for _, text in input_lines(console)):
        where = f"line {line.number}"
        if line.is_envelope:
            continue
        writer = writer_of(line, listings)
        listing = listings[writer] = listings.pop(writer, MlirDefinitions())
        # A line without an instruction is a blank line of a translation.
        for text in _instructions_on(line) or [""]:
            number += 1
            try:
                if instruction := listing.complete(text):
                    seen = True
                    handle(instruction, where, number)
                    continue
            except DescriptorError as error:
                console.trouble(error, where)
            console.lines([""] if to else [])
    if not seen and not console.status:
        raise unreadable("no instruction on standard input")


def _instructions_on(line: "LogLine") -> list[str]:
    """The statements on a line of input: none for a comment, a prompt or a log's other output."""
    codes = [] if is_chatter(line) else code_in(line.text).split("\n")
    return [code for code in codes if code.strip() and not code.lstrip().startswith(("//", ";", "!", "# "))]
