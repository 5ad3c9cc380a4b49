"""Starts a program with the stand-in, serves its calls one at a time, and ends it if need be."""

import contextlib
import ctypes
import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import gpudesc.run.cuda.api  # noqa: F401
from gpudesc.findings import InputError, bad_argument
from gpudesc.phrases import quote
from gpudesc.run.cuda.caller import Caller
from gpudesc.run.cuda.calls import FUNCTIONS, Abandoned, Refusal, plain_name, uncovered, uncovered_library
from gpudesc.run.cuda.context import Context, ExecSettings, Listener
from gpudesc.run.cuda.stand_in import StandIn
from gpudesc.scan.inputs.signals import TERMINATING, handled, postponed

# An option of prctl.
_SET_CHILD_SUBREAPER = 36
_SECONDS_BETWEEN_CHECKS = 0.02
# How long a program may take to clean up after Ctrl-C.
_SECONDS_OF_GRACE = 0.5


class Ending(NamedTuple):
    """`status` is the program's, or minus the signal that ended it. It died inside the function `call`, if any."""

    status: int
    call: str | None


def execute(command: Sequence[str], settings: ExecSettings, listener: Listener, stdout: int | None) -> Ending:
    """Run a program, and the programs that it starts. It keeps this process's files, unless `stdout` replaces one."""
    with handled(TERMINATING, _exit), socket.socket(socket.AF_UNIX) as server:
        path, name = _path_of(command[0]), f"{os.getpid()}-{secrets.token_hex(8)}"
        stand_in = StandIn(path, FUNCTIONS)
        server.bind(f"\0{name}")
        server.listen(socket.SOMAXCONN)
        server.settimeout(_SECONDS_BETWEEN_CHECKS)
        contexts: dict[int, Context] = {}
        broken_call = None
        with stand_in.environment(name) as environment, _started(path, command, environment, stdout) as process:
            while process.poll() is None:
                with contextlib.suppress(TimeoutError, ConnectionError), server.accept()[0] as link:
                    caller = Caller(link)
                    if caller.started not in contexts:
                        contexts[caller.started] = Context(caller, settings, stand_in, listener)
                    context = contexts[caller.started]
                    context.caller, broken_call = caller, plain_name(caller.name)
                    caller.answer(_result(context))
                    broken_call = None
        return Ending(process.returncode, broken_call)


def _exit(number: int) -> None:
    """Unwind, and exit with the status that a shell reports for a signal."""
    raise SystemExit(128 + number)


def _path_of(program: str) -> str:
    if path := shutil.which(program):
        return path
    hint = None
    if os.path.isfile(program) and os.access(program, os.X_OK):
        hint = f"To run the file in this folder, write {quote(f'./{program}')}."
    elif os.path.exists(program):
        hint = "Build it with `nvcc -cudart shared`, or if it is a program, use `chmod +x`. `gpudesc run` takes PTX."
        raise bad_argument(f"{quote(program)} is no executable", hint)
    raise bad_argument(f"the program {quote(program)} was not found", hint)


@contextlib.contextmanager
def _started(
    path: str, command: Sequence[str], environment: dict[str, str], stdout: int | None
) -> Iterator[subprocess.Popen[bytes]]:
    """Unless the program has exited with status 0, the end of the block kills it and all that it has started.

    It has no process group of its own, since then it could not read from a terminal. Instead this process adopts the
    orphans among its descendants.
    """
    prctl, earlier = ctypes.CDLL(None).prctl, _children()
    prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(True))
    process = subprocess.Popen(command, executable=path, env=environment, stdout=stdout, close_fds=False)
    try:
        yield process
    finally:
        with postponed():
            if process.returncode != 0:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_OF_GRACE)
                process.kill()
                process.wait()
                while orphans := _children() - earlier:
                    for orphan in orphans:
                        os.kill(orphan, signal.SIGKILL)
                        os.waitpid(orphan, 0)
            prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(False))


def _children() -> set[int]:
    return {int(pid) for listed in Path("/proc/self/task").glob("*/children") for pid in listed.read_text().split()}


def _result(context: Context) -> int | None:
    """What a call returns, or None if it stops the program."""
    caller, name = context.caller, plain_name(context.caller.name)
    try:
        if not (function := FUNCTIONS.get(caller.name)):
            raise _not_covered(name)
        return context.sticky_error if function.needs_device and context.sticky_error else function(context)
    except Refusal as refused:
        context.listener.found(refused.findings, caller.file, name, caller.kernel)
        if name.startswith("cuda"):
            context.last_errors[caller.thread] = refused.code
        return refused.code
    except InputError as error:
        context.listener.stopped(error.findings[0], caller.file)
    except Abandoned:
        pass
    return None


def _not_covered(name: str) -> InputError:
    if name == "cudaRegisterManagedVar":
        return uncovered("a __managed__ variable", "Use cudaMallocManaged, or a __device__ variable.")
    return uncovered_library(name) or uncovered(name)
