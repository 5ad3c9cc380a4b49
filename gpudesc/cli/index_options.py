"""The options --svg and --formula, shared by `tile`, `fragment` and `plan`."""

from collections.abc import Callable, Mapping

import click

from gpudesc.cli.output_files import FILE
from gpudesc.memory.formula import Formula

_STATEMENTS: Mapping[str, Callable[[str, Formula], str]] = {
    "c": lambda name, formula: f"int {name} = {formula.to_c()};",
    "python": lambda name, formula: f"{name} = {formula.to_python()}",
    "ptx": lambda name, formula: formula.to_ptx(f"%{name}"),
    "llvm": lambda name, formula: formula.to_llvm(f"%{name}"),
}

svg_option = click.option("--svg", type=FILE, metavar="FILE", help="Also draw it to FILE.")
formula_option = click.option(
    "--formula",
    "language",
    type=click.Choice(list(_STATEMENTS), case_sensitive=False),
    help="Print the index arithmetic as code, in place of the table.",
)


def statements(language: str | None, **formulas: Formula) -> list[str]:
    """Code that sets a variable to each formula. There is none without a language."""
    return [_STATEMENTS[language](name, formula) for name, formula in formulas.items()] if language else []
