"""The `gpudesc` command. Each subcommand is a module that parses, calls and prints."""

import gc
import importlib

import click

from gpudesc import __version__

COMMANDS = (
    "decode",
    "encode",
    "diff",
    "rules",
    "intrinsic",
    "layout",
    "tile",
    "fragment",
    "plan",
    "tensormap",
    "scan",
    "run",
    "exec",
    "export",
)
# What a shell reports for a process that Ctrl-C ended.
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    """The group of subcommands. It imports each only when it runs, to keep start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Imported objects live as long as the process, so garbage collection over them only slows a short run.
        gc.disable()
        command: click.Command = importlib.import_module(f"gpudesc.cli.{cmd_name}").command
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args and args[0][:1].isdigit():
            ctx.fail("A value needs a command: try 'gpudesc decode VALUE'.")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:
            # click would exit with 1, which here means that an error was found.
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED)
        finally:
            # This spares the garbage collection that Python runs as it exits.
            gc.freeze()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="gpudesc")
def main() -> None:
    """Encode, decode and check NVIDIA tensor-core descriptors.

    Exit status: 0 no error found; 1 an error found (with --strict, a warning too); 2 unreadable input or bad usage.

    \b
    Example:
      gpudesc decode 0x4000404000010040
    """
