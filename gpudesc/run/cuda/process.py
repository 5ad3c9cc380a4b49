"""Starts a program with the stand-in, serves its calls one at a time, and ends it if need be."""

import contextlib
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
from gpudesc.run.cuda.calls import FUNCTIONS, Abandoned, Refusal, plain_name, uncovered
from gpudesc.run.cuda.context import Context, Listener, Settings
from gpudesc.run.cuda.stand_in import LIBRARIES, StandIn
from gpudesc.scan.inputs.signals import TERMINATING, handled

_SERVER = "GPUDESC_SERVER"
_SECONDS_BETWEEN_CHECKS = 0.02
# How long a program may take to clean up after Ctrl-C.
_SECONDS_OF_GRACE = 0.5


class Ending(NamedTuple):
    """`status` is the program's, or minus the signal that ended it. It died inside the function `call`, if any."""

    status: int
    call: str | None


def execute(command: Sequence[str], settings: Settings, listener: Listener, stdout: int | None) -> Ending:
    """Run a program, and the programs that it starts. It keeps this process's files, unless `stdout` replaces one."""
    name = f"{os.getpid()}-{secrets.token_hex(8)}"
    with handled(TERMINATING, _exit), socket.socket(socket.AF_UNIX) as server, contextlib.ExitStack() as stack:
        stand_in = StandIn(path := _path_of(command[0]), FUNCTIONS)
        server.bind(f"\0{name}")
        server.listen(socket.SOMAXCONN)
        server.settimeout(_SECONDS_BETWEEN_CHECKS)
        environment = _environment(stack.enter_context(_preloaded(stand_in.files)), name)
        process = subprocess.Popen(command, executable=path, env=environment, stdout=stdout, close_fds=False)
        stack.callback(_end, process, name)
        contexts: dict[int, Context] = {}
        broken_call = None
        while process.poll() is None:
            with contextlib.suppress(TimeoutError, ConnectionError), server.accept()[0] as link:
                caller = Caller(link)
                if caller.started not in contexts:
                    contexts[caller.started] = Context(caller, settings, stand_in, listener)
                context = contexts[caller.started]
                context.caller, broken_call = caller, plain_name(caller.name)
                caller.answer(_result(context))
                # The caller hangs up once it has taken all that was written to it.
                link.recv(1)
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
        hint = "Build it with `nvcc -cudart shared`. `gpudesc run` takes PTX."
        raise bad_argument(f"{quote(program)} is no executable", hint)
    raise bad_argument(f"the program {quote(program)} was not found", hint)


@contextlib.contextmanager
def _preloaded(files: Sequence[Path]) -> Iterator[list[str]]:
    """The names of the stand-in's files for LD_PRELOAD, which cannot quote a space or a colon in their folder."""
    folder = os.open(files[0].parent, os.O_RDONLY)
    try:
        yield [f"/proc/{os.getpid()}/fd/{folder}/{file.name}" for file in files]
    finally:
        os.close(folder)


def _environment(preloaded: Sequence[str], server: str) -> dict[str, str]:
    return os.environ | {
        _SERVER: server,
        "LD_PRELOAD": " ".join([*preloaded, os.environ.get("LD_PRELOAD", "")]).strip(),
        # AddressSanitizer would refuse to start behind a preloaded library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
    }


def _result(context: Context) -> int | None:
    """What a call returns, or None if it stops the program."""
    caller, name = context.caller, plain_name(context.caller.name)
    try:
        if not (function := FUNCTIONS.get(caller.name)):
            raise _not_covered(name)
        return context.sticky_error if function.needs_device and context.sticky_error else function(context)
    except Refusal as refused:
        context.listener.found(refused.findings, caller.file, name)
        if name.startswith("cuda"):
            context.last_errors[caller.thread] = refused.code
        return refused.code
    except InputError as error:
        context.listener.stopped(error.findings[0], caller.file)
    except Abandoned:
        pass
    return None


def _not_covered(name: str) -> InputError:
    for prefix, library in LIBRARIES.items():
        if name.startswith(prefix):
            hint = "Its kernels need a GPU. Compute what it does in a loop on the host, or in a plain kernel."
            return uncovered(f"it calls {name}, and {library}", hint)
    if name == "cudaRegisterManagedVar":
        return uncovered("a __managed__ variable", "Use cudaMallocManaged, or a __device__ variable.")
    return uncovered(name)


def _end(process: subprocess.Popen[bytes], server: str) -> None:
    """Unless the program has exited by itself, kill it and all that it started, which their environment marks.

    It has no process group of its own, since then it could not read from a terminal.
    """
    if process.returncode is not None and process.returncode >= 0:
        return
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_OF_GRACE)
    finally:
        process.kill()
        process.wait()
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"{_SERVER}={server}".encode() in environment.read_bytes().split(b"\0"):
                    os.kill(int(environment.parent.name), signal.SIGKILL)
