"""What the shell offers for the values of options. Each list is loaded only when the shell asks for it."""

import importlib
from collections.abc import Callable
from typing import Any

import click

Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def names_in(module: str, name: str) -> Completer:
    """Offers the members of an enum or a tuple, which one of gpudesc's modules has under this name."""

    def complete(_context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
        names = map(str, getattr(importlib.import_module(f"gpudesc.{module}"), name))
        return [each for each in names if each.lower().startswith(begun.lower())]

    return complete


def rules(_context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    """Offers rules and their groups, also after a comma."""
    from gpudesc import findings

    earlier = begun[: begun.rfind(",") + 1]
    names = {earlier + name for rule in findings.rules() for name in (rule.name, rule.name.partition(".")[0])}
    return sorted(name for name in names if name.startswith(begun))


paths: Completer = click.Path().shell_complete
targets = names_in("targets", "Target")
kinds = names_in("enums", "Kind")
swizzles = names_in("enums", "Swizzle")
element_types = names_in("enums", "ElementType")
map_types = names_in("memory.map_enums", "DataType")
formats = names_in("descriptors", "FORMAT_NAMES")
