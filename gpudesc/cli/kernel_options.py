"""The options with which `scan` and `run` choose files and kernels, and give kernels their maps."""

import contextlib
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, BinaryIO, cast

import click

from gpudesc.cli import completion
from gpudesc.cli.common import options, standard_input
from gpudesc.cli.project import is_from_settings
from gpudesc.findings import InputError, bad_argument
from gpudesc.kernel_names import cpp_name, kernel_choices
from gpudesc.phrases import did_you_mean, one_of, quote
from gpudesc.scan.inputs.folders import Survey
from gpudesc.scan.inputs.loading import InputFile

kernel_options: Callable[[Any], Any] = options(
    click.argument("paths", metavar="PATH...", nargs=-1, shell_complete=completion.paths),
    click.option(
        "--exclude", metavar="GLOB", multiple=True, help="Skip what matches inside a folder. May be repeated."
    ),
    click.option("--kernel", metavar="GLOB", help="Check only the kernels of this name."),
    click.option(
        "--map",
        "maps",
        metavar="[KERNEL:]PARAM=MAP",
        multiple=True,
        help="The tensor map in a parameter: a FILE that `tensormap` reads, or its options in quotes. May be repeated.",
    ),
)


def require_run_extra() -> None:
    """Raise an error that says what to install, if the packages that a run needs are missing."""
    try:
        import gpudesc.run  # noqa: F401
    except ImportError as error:
        raise bad_argument(str(error)) from None


def survey_of(arguments: Sequence[str], exclude: Sequence[str], *, binaries: bool) -> Survey:
    """The files to check. One that the user names is checked even if the project's settings exclude it."""
    stdin = InputFile("<stdin>", lambda: contextlib.nullcontext(cast(BinaryIO, standard_input())))
    # `Command` puts a space before an argument that looks like a negative number.
    paths = [path if os.path.exists(path) else path.strip() for path in arguments or ["-"]]
    inputs = [stdin if path == "-" else path for path in paths]
    return Survey(inputs, binaries=binaries, exclude=exclude, keeps_named=is_from_settings("exclude"))


def by_parameter(arguments: Sequence[str], option: str) -> dict[str, str]:
    """The values of an option such as --map, each under what stands before its equals sign."""
    values: dict[str, str] = {}
    for argument in arguments:
        parameter, _, value = (part.strip() for part in argument.partition("="))
        form = f"{option} is {quote(argument)}, must be PARAM={'FILE' if option == '--map' else 'VALUE'}"
        if not value:
            raise bad_argument(form, "PARAM is an index or a name.")
        if option == "--map" and os.path.isfile(parameter) and not (os.path.exists(value) or value.startswith("--")):
            raise bad_argument(form, "Put the parameter first.")
        if parameter in values:
            raise bad_argument(f"{option} gives parameter {quote(parameter)} twice")
        values[parameter] = value
    return values


def no_kernel_named(glob: str, others: Collection[str]) -> InputError:
    near = did_you_mean(glob, dict.fromkeys(cpp_name(name)[-1] for name in others))
    hint = near or (f"Name {kernel_choices(others)}." if others else None)
    return bad_argument(f"no kernel with something to check is named {quote(glob)}", hint)


def excuse_for(unused_maps: Collection[object], kernel: str | None) -> list[str]:
    """The summary's line about maps that no kernel took, if that is no error.

    It is none if the maps are those of the whole project, and the command line chooses the files or the kernel.
    """
    if unused_maps and is_from_settings("maps") and (kernel or not is_from_settings("paths")):
        return [f"No kernel here takes the settings' map {one_of(sorted(quote(str(key)) for key in unused_maps))}"]
    return []
