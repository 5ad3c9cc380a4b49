"""Finds and runs nvdisasm and cuobjdump, and leaves no file or process behind."""

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpudesc.findings import SYNTAX, InputError, unreadable
from gpudesc.phrases import printable
from gpudesc.scan.inputs.signals import postponed

# nvdisasm takes half a second to start and under two for a megabyte. The rest is for a busy machine.
SECONDS_TO_START, SECONDS_FOR_A_MEGABYTE = 30, 30
_SECONDS_BETWEEN_CHECKS = 0.05
_LONGEST_CAUSE = 300

_IN_A_WHEEL, _IN_TRITON = "nvidia/cu13/bin", "triton/backends/nvidia/bin"
_PIP = "`pip install -U nvidia-cuda-nvdisasm nvidia-cuda-cuobjdump`"
_INSTALL = f"Install gpudesc's `binaries` extra, or run {_PIP}, or set CUDA_HOME."
_UPDATE = f"The file is damaged, or newer than the tool; {_PIP} gets the latest."
_OLDER = "If it was built with CUDA 12.2 or earlier, put a cuobjdump of CUDA 12 on the PATH too."
# Waits for its standard input to close, and then removes the scratch folder and ends the process group.
_WATCHDOG = 'read line; rm -rf "$0"; kill -s KILL 0'


class _Rejected(InputError):
    """A tool refused the file, which another version of that tool may still read."""


def find_tools(name: str) -> list[str]:
    """The path of every installed copy of a tool. Wheels come first, since a CUDA installation may be too old."""
    wheels, tritons = ([os.path.join(each, inside) for each in sys.path] for inside in (_IN_A_WHEEL, _IN_TRITON))
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), *sorted(glob.glob("/usr/local/cuda*"))]
    installations = [os.path.join(home, "bin") for home in homes if home]
    copies: dict[str, str] = {}
    for folder in filter(None, (*wheels, *os.get_exec_path(), *installations, *tritons)):
        if found := shutil.which(name, path=folder):
            copies.setdefault(os.path.realpath(found), os.path.abspath(found))
    if not copies:
        raise unreadable(f"reading this binary needs NVIDIA's {name}, which was not found", _INSTALL)
    return list(copies.values())


class Scratch(NamedTuple):
    """A temporary folder to run tools in. `signals` has those that are held back until it is removed."""

    folder: Path
    signals: list[int]

    def run(self, tool: str, options: Sequence[str], data: bytes) -> Path:
        """Run a tool on `data`, and return the file with what it printed.

        No one version reads the cubins of every CUDA, so each copy that is installed gets its turn.
        """
        errors = []
        for program in find_tools(tool):
            try:
                return self._run_program(program, tool, options, data)
            except _Rejected as error:
                errors.append(error)
        raise errors[0]

    def _run_program(self, program: str, tool: str, options: Sequence[str], data: bytes) -> Path:
        for leftover in self.folder.iterdir():
            leftover.unlink()
        # The tool never sees the user's file name, so it cannot take it for an option.
        given, printed = self.folder / "input", self.folder / "output"
        given.write_bytes(data)
        command = [program, *options, given.name]
        seconds = SECONDS_TO_START + SECONDS_FOR_A_MEGABYTE * len(data) / 1e6
        with printed.open("wb") as output, self._started(command, output.fileno()) as process:
            complaint = self._wait(process, seconds)
        if complaint is None:
            raise unreadable(f"{tool} did not finish within {seconds:.0f} seconds")
        if process.returncode < 0:
            raise unreadable(f"{tool} was ended by signal {-process.returncode}", _UPDATE)
        if process.returncode:
            # The folder's random name means nothing to the user, and would differ from run to run.
            words = complaint.decode(errors="replace").replace(os.path.realpath(given), given.name).split()
            cause = " ".join(words)[-_LONGEST_CAUSE:] or "it gave no reason"
            hint = f"{_UPDATE} {_OLDER}" if tool == "cuobjdump" else _UPDATE
            raise _Rejected([SYNTAX.error(f"{tool} failed with status {process.returncode}: {printable(cause)}", hint)])
        return printed

    @contextlib.contextmanager
    def _started(self, command: list[str], output: int) -> Iterator[subprocess.Popen[bytes]]:
        with self._process_group() as group:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    process_group=group,
                )
            except OSError as error:
                problem = f"cannot run {printable(command[0])}: {error.strerror}"
                raise _Rejected([SYNTAX.error(problem, _INSTALL)]) from None
            with process:
                try:
                    yield process
                finally:
                    process.kill()

    @contextlib.contextmanager
    def _process_group(self) -> Iterator[int | None]:
        """A process group that is killed when the block ends, so that a wrapper script ends with all that it started.

        Its leader holds a pipe from this process. If this one is killed outright, the leader cleans up in its place.
        """
        if sys.platform == "win32":
            yield None
            return
        command = ["/bin/sh", "-c", _WATCHDOG, str(self.folder)]
        quiet, environment = subprocess.DEVNULL, {"PATH": os.defpath}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment, process_group=0
        ) as leader:
            try:
                yield leader.pid
            finally:
                os.killpg(leader.pid, signal.SIGKILL)

    def _wait(self, process: subprocess.Popen[bytes], seconds: float) -> bytes | None:
        """Wait for a tool, and return its standard error. None if time ran out or a signal arrived."""
        deadline = time.monotonic() + seconds
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_SECONDS_BETWEEN_CHECKS)[1]
            if self.signals or time.monotonic() > deadline:
                return None


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    with postponed() as signals, tempfile.TemporaryDirectory(prefix="gpudesc-") as folder:
        yield Scratch(Path(folder), signals)
