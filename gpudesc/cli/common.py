"""What all commands share: options, output, standard input and the exit status."""

import contextlib
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO, TypeVar, cast

import click

from gpudesc.cli import completion
from gpudesc.findings import DescriptorError, Finding, InputError, Severity, unreadable
from gpudesc.phrases import printable, quote
from gpudesc.render.terminal import Paint, finding_lines
from gpudesc.syntax.text import clean, read_lines

F = TypeVar("F", bound=Callable[..., Any])

# Exit statuses.
FOUND_ERROR, UNREADABLE = 1, 2
# What a shell reports for a process that SIGPIPE ended.
CUT_SHORT = 141
_REPEATED = "gpudesc.repeated_options"


class _Output:
    """A standard stream that survives a closed pipe, as behind `head`, so that the exit status stays true."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self.is_closed = stream is None
        on_terminal = stream is not None and stream.isatty()
        has_colour = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self.paint = Paint(click.style if has_colour else None)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def write(self, lines: Iterable[str] = (), *, flush: bool = False) -> None:
        if self._stream is None or self.is_closed:
            return
        try:
            self._stream.write("".join(f"{line}\n" for line in lines))
            if flush:
                self._stream.flush()
        except OSError as error:
            self.is_closed = True
            # Python flushes once more as it exits, which must not fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise


class Console:
    """Prints results and trouble, and keeps the exit status.

    `footer` has lines for the end of the summary. If the command ends without one, they go to standard error.
    """

    def __init__(self, *, json: bool) -> None:
        self.json, self.strict, self.status, self._screens = json, False, 0, 0
        self.footer: list[str] = []
        self.output, self._trouble = _Output(sys.stdout), _Output(sys.stderr)
        self.paint = self.output.paint

    def leave_standard_output(self) -> None:
        """Print results to standard error too, because standard output belongs to another program."""
        self.output, self.paint = self._trouble, self._trouble.paint

    def lines(self, lines: Iterable[str]) -> None:
        self.output.write(lines)

    def flush(self) -> None:
        self.output.write(flush=True)

    def show(self, findings: Iterable[Finding], record: Callable[[], Any], screen: Callable[[], Iterable[str]]) -> None:
        """Print one result: a JSON line, or a screen set off from the one before."""
        self.count(findings)
        if self.json:
            import json

            self.lines([json.dumps(record())])
        else:
            self.lines(["", *screen()] if self._screens else screen())
            self._screens += 1

    def count(self, findings: Iterable[Finding]) -> None:
        """Set the exit status to 1 if any of the findings fails the command."""
        if not self.status and self.fails_for(findings):
            self.status = FOUND_ERROR

    def fails_for(self, findings: Iterable[Finding]) -> bool:
        failing = (Severity.ERROR, Severity.WARNING) if self.strict else (Severity.ERROR,)
        return any(finding.severity in failing for finding in findings)

    def complain(self, findings: Iterable[Finding], where: str = "") -> None:
        """Print findings to standard error, because they are not the command's result."""
        self.count(findings := list(findings))
        self.remark(*finding_lines(findings, self._trouble.paint, f"{printable(where)}: " if where else ""))

    def trouble(self, error: DescriptorError, where: str = "") -> None:
        """Print an error to standard error. Unreadable input gives status 2."""
        self.complain(error.findings, where)
        if isinstance(error, InputError):
            self.status = UNREADABLE

    @contextlib.contextmanager
    def refusal_as(self, empty: dict[str, Any]) -> Iterator[None]:
        """Print the findings of a `DescriptorError` as the result. In JSON they join the keys of an `empty` result."""
        try:
            yield
        except InputError:
            raise
        except DescriptorError as error:
            found = error.findings
            record = empty | {"findings": [finding.to_json() for finding in found]}
            self.show(found, record.copy, lambda: finding_lines(found, self.paint))

    def remark(self, *lines: str) -> None:
        """Print lines for a person to standard error."""
        self.flush()
        self._trouble.write(lines, flush=True)


class Command(click.Command):
    """A command whose callback gets a `Console` in place of --json and --strict, and whose errors become messages."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A leading space keeps click from taking a negative number for an option; every reader strips it.
        args = [f" {arg}" if re.match(r"-\d", arg) else arg for arg in args]
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_REPEATED] = [
            option.opts[0]
            for option, times in Counter(given).items()
            if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        ]
        return super().parse_args(ctx, args)

    def apply_settings(self, ctx: click.Context, console: Console) -> None:
        """A command that reads a project's settings puts them into `ctx.params` here."""

    def invoke(self, ctx: click.Context) -> None:
        console = Console(json=ctx.params.pop("json", False))
        ctx.params["console"] = console
        for option in ctx.meta[_REPEATED]:
            console.remark(f"{option} takes one value, so only the last is used.")
        try:
            self.apply_settings(ctx, console)
            console.strict = ctx.params.pop("strict", False)
            super().invoke(ctx)
            console.flush()
        except DescriptorError as error:
            console.trouble(error)
        except OSError as error:
            console.remark(f"error: {printable(str(error.filename or 'input or output'))}: {error.strerror}")
            console.status = UNREADABLE
        except MemoryError:
            console.trouble(unreadable("there is not enough memory for this input"))
        if console.footer:
            console.remark(*console.footer)
        ctx.exit(console.status)


def standard_input() -> io.BufferedIOBase:
    if sys.stdin is None:
        raise unreadable("standard input is closed")
    if sys.stdin.isatty():
        click.echo("Reading standard input; end it with Ctrl-D.", err=True)
    return cast(io.BufferedIOBase, sys.stdin.buffer)


def input_lines(console: Console) -> Iterator[tuple[int, str]]:
    """Each line of standard input as it arrives, after its number."""
    number = 0
    try:
        for number, line in enumerate(read_lines(standard_input(), console.flush), 1):
            if console.output.is_closed:
                # The input may never end, and what is left of it has not been checked.
                console.status = console.status or CUT_SHORT
                return
            yield number, line
    except InputError as error:
        console.trouble(error, f"line {number + 1}")


class _Integer(click.ParamType):  # type: ignore[type-arg]
    """An option that takes a decimal, hexadecimal or binary integer."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, int):
            return value
        text = clean(value).strip().lower()
        try:
            return int(text[:200] if len(text) <= 200 else "", 0 if text.lstrip("+-")[:2] in ("0x", "0b") else 10)
        except ValueError:
            self.fail(f"{quote(value)} is not an integer.", param, ctx)


INTEGER = _Integer()

json_option = click.option("--json", is_flag=True, help="Print JSON Lines.")
strict_option = click.option("--strict", is_flag=True, help="Exit with status 1 on a warning too.")


def target_option(default: str) -> Callable[[F], F]:
    about = f"The GPU target, such as sm_103a. Default: {default}."
    return click.option("--target", metavar="T", shell_complete=completion.targets, help=about)


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


qualifier_options: Callable[[Any], Any] = options(
    click.option("--cta-group", type=INTEGER, metavar="N", help="Check an idesc for cta_group 1 or 2."),
    click.option("--ws/--no-ws", default=None, help="Check an idesc for tcgen05.mma.ws, or for the other forms."),
)
reading_options: Callable[[Any], Any] = options(
    click.option(
        "--as",
        "format",
        metavar="FORMAT",
        shell_complete=completion.formats,
        help="smem, wgmma, idesc, zero-column-mask or tmem.",
    ),
    click.option(
        "--kind", metavar="K", shell_complete=completion.kinds, help="The kind of an idesc, such as f16 or mxf4nvf4."
    ),
    qualifier_options,
    target_option("sm_100a, or sm_90a for wgmma"),
    json_option,
    strict_option,
)
