"""A project's settings for `scan`, `run` and `exec`: gpudesc.toml, or [tool.gpudesc] in pyproject.toml."""

import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gpudesc.cli.common import Command, Console, options
from gpudesc.findings import InputError, bad_argument, rule_names, unreadable
from gpudesc.phrases import did_you_mean, one_of, printable, quote
from gpudesc.syntax.text import decoded

_OWN_FILE, _PYPROJECT = "gpudesc.toml", "pyproject.toml"
_SIZE_LIMIT = 1 << 20
_LIST, _FLAG = (list, "a list of strings"), (bool, "true or false")
# Each key is the name of an option's parameter. It has a type, how messages call that, and the commands that take it.
_KEYS: dict[str, tuple[type, str, tuple[str, ...]]] = {
    "paths": (*_LIST, ("scan", "run")),
    "exclude": (*_LIST, ("scan", "run")),
    "maps": (dict, 'a table of strings, as in "gemm:0" = "map_a.txt"', ("scan", "run")),
    "known": (*_FLAG, ("scan",)),
    "steps": (int, "a positive integer", ("run", "exec")),
    "strict": (*_FLAG, ("scan", "run", "exec")),
    "ignore": (*_LIST, ("scan", "run", "exec")),
    "baseline": (str, "the path of a file", ("scan", "run", "exec")),
}
_COMMANDS = ("scan", "run", "exec")

project_options: Callable[[Any], Any] = options(
    click.option("--strict/--no-strict", help="Exit with status 1 on a warning too."),
    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Take settings from FILE. Default: the nearest gpudesc.toml, or [tool.gpudesc] in pyproject.toml.",
    ),
    click.option("--isolated", is_flag=True, help="Use no file of settings."),
)


class ProjectCommand(Command):
    """A command with `project_options`. The settings fill in the options that the command line leaves out."""

    def apply_settings(self, ctx: click.Context, console: Console) -> None:
        config, isolated = ctx.params.pop("config"), ctx.params.pop("isolated")
        if config and isolated:
            raise click.UsageError("Choose one of --config and --isolated.")
        if isolated or not (found := _named(config) if config else _nearest()):
            return
        path, table = found
        name, used = os.path.relpath(path), []
        for key, value in _settings_for(str(self.name), table, name).items():
            # A new baseline replaces the old one, which may not exist yet.
            is_replaced = key == "baseline" and ctx.params["write_baseline"]
            if not (is_replaced or _is_given(ctx, key)):
                ctx.params[key] = _as_option(key, value, path.parent)
                ctx.set_parameter_source(key, ParameterSource.DEFAULT_MAP)
                used += [f"ignore ({', '.join(value)})" if key == "ignore" else key] if value else []
        console.footer.append(printable(f"Settings from {name}: {', '.join(used) or 'none apply'}"))
        if "paths" in used and _is_piped():
            console.footer.append("Standard input was not read, because the settings give paths. To read it, give -.")


def is_from_settings(key: str) -> bool:
    return click.get_current_context().get_parameter_source(key) is ParameterSource.DEFAULT_MAP


def _is_given(ctx: click.Context, key: str) -> bool:
    # click counts an empty list of arguments as given.
    return ctx.get_parameter_source(key) is ParameterSource.COMMANDLINE and ctx.params[key] != ()


def _is_piped() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _nearest() -> tuple[Path, Any] | None:
    """The first file of settings in the working folder or above it, and its table."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        for path in (folder / _OWN_FILE, folder / _PYPROJECT):
            if os.path.isfile(path) and (table := _table_in(path)) is not None:
                return path, table
    return None


def _named(path: Path) -> tuple[Path, Any]:
    if (table := _table_in(path)) is None:
        raise bad_argument(f"{quote(str(path))} has no table [tool.gpudesc]")
    return path, table


def _table_in(path: Path) -> Any:
    """The table of settings, or None for a pyproject.toml that has none."""
    with path.open("rb") as file:
        data = file.read(_SIZE_LIMIT + 1)
    text, name = decoded(data), printable(os.path.relpath(path))
    if path.name == _PYPROJECT and "gpudesc" not in text:
        return None
    if len(data) > _SIZE_LIMIT:
        raise unreadable(f"{name} exceeds the limit of 1 MiB")
    import tomllib

    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise unreadable(f"{name} is not TOML: {printable(str(error))}", "Mend it, or give --isolated.") from None
    tools = table.get("tool")
    own = tools.get("gpudesc") if isinstance(tools, dict) else None
    # A copy of a pyproject.toml's table may keep its heading in a file of another name.
    return own if path.name == _PYPROJECT or (own is not None and len(table) == 1) else table


def _settings_for(command: str, table: object, file: str) -> dict[str, Any]:
    """The keys that apply to a command. Those of its own table win. The other commands' tables are checked too."""
    top = _checked(table, None, file)
    own = {each: _checked(top.pop(each, {}), each, file) for each in _COMMANDS}
    return {key: value for key, value in top.items() if command in _KEYS[key][2]} | own[command]


def _checked(table: object, command: str | None, file: str) -> dict[str, Any]:
    where = printable(f"the table {command} of {file}" if command else file)
    if not isinstance(table, dict):
        raise bad_argument(f"{where} has {quote(table)}, where a table of settings must be")
    known = [key for key, (_, _, commands) in _KEYS.items() if command in (None, *commands)]
    known += () if command else _COMMANDS
    for key, value in table.items():
        if key not in known:
            hint = did_you_mean(key.lower(), known) or f"The keys are {one_of(known, 'and')}."
            raise bad_argument(f"{where} has the unknown key {quote(key)}", hint)
        if key in _KEYS and not _fits(value, _KEYS[key][0]):
            raise bad_argument(f"in {where}, {key} is {quote(value)}, must be {_KEYS[key][1]}")
    try:
        rule_names(table.get("ignore", ()))
    except InputError as error:
        raise bad_argument(f"in {where}, {error.findings[0].message}", error.findings[0].hint) from None
    return dict(table)


def _fits(value: object, kind: type) -> bool:
    """Whether a value has a type. A list or a table must hold strings."""
    match value:
        case list():
            return kind is list and all(_fits(item, str) for item in value)
        case dict():
            return kind is dict and _fits(list(value.values()), list)
        case str():
            return kind is str and bool(value) and "\0" not in value
        case bool():
            return kind is bool
    return kind is int and isinstance(value, int) and value > 0


def _as_option(key: str, value: Any, folder: Path) -> object:
    """A setting as its option would give it. Its paths start at the `folder` of the file."""

    def located(path: str) -> str:
        path = os.path.expanduser(path)
        return path if os.path.isabs(path) else os.path.relpath(folder / path)

    if key == "paths":
        return tuple(map(located, value))
    if key == "baseline":
        return Path(located(value))
    if isinstance(value, Mapping):
        return tuple(f"{name}={each if each.startswith('--') else located(each)}" for name, each in value.items())
    return value
