"""Finds and runs nvdisasm and cuobjdump, and leaves no file or process behind."""

import contextlib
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

from gpudesc.findings import unreadable
from gpudesc.phrases import printable
from gpudesc.scan.signals import postponed

# nvdisasm takes half a second to start and under two for a megabyte. The rest is for a busy machine.
SECONDS_TO_START, SECONDS_FOR_A_MEGABYTE = 30, 30
_SECONDS_BETWEEN_CHECKS = 0.05
_LONGEST_CAUSE = 300

_IN_A_WHEEL = "nvidia/cu13/bin"
_PIP = "`pip install -U nvidia-cuda-nvdisasm nvidia-cuda-cuobjdump`"
_INSTALL = f"Install gpudesc's `binaries` extra, or run {_PIP}, or set CUDA_HOME."
_UPDATE = f"The file is damaged, or newer than the tool; {_PIP} gets the latest."


def find_tool(name: str) -> str:
    """The wheels come first, since a CUDA installation may be too old for the target."""
    wheels = [os.path.join(folder, _IN_A_WHEEL) for folder in sys.path]
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    installations = [os.path.join(home, "bin") for home in homes if home]
    found = shutil.which(name, path=os.pathsep.join([*wheels, *os.get_exec_path(), *installations]))
    if not found:
        raise unreadable(f"reading this binary needs NVIDIA's {name}, which was not found", _INSTALL)
    return os.path.abspath(found)


class Scratch(NamedTuple):
    """A temporary folder to run tools in. `signals` are those that wait for it to be removed."""

    folder: Path
    signals: list[int]

    def run(self, tool: str, options: Sequence[str], data: bytes) -> Path:
        """Run a tool on `data`, and return the file with what it printed."""
        # The tool never sees the user's file name, so it cannot take it for an option.
        given, printed = self.folder / "input", self.folder / "output"
        given.write_bytes(data)
        command = [find_tool(tool), *options, given.name]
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
            raise unreadable(f"{tool} failed with status {process.returncode}: {printable(cause)}", _UPDATE)
        return printed

    @contextlib.contextmanager
    def _started(self, command: list[str], output: int) -> Iterator[subprocess.Popen[bytes]]:
        """In a process group of its own, so that a wrapper script ends together with what it started."""
        try:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                process_group=None if sys.platform == "win32" else 0,
            )
        except OSError as error:
            raise unreadable(f"cannot run {printable(command[0])}: {error.strerror}", _INSTALL) from None
        with process:
            try:
                yield process
            finally:
                if sys.platform == "win32":
                    process.kill()
                elif process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def _wait(self, process: subprocess.Popen[bytes], seconds: float) -> bytes | None:
        """What it wrote to standard error, or None if it has not ended."""
        deadline = time.monotonic() + seconds
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_SECONDS_BETWEEN_CHECKS)[1]
            if self.signals or time.monotonic() > deadline:
                return None


def _prefix(process_id: int) -> str:
    return f"gpudesc-{process_id}-"


def remove_scratch_of(process_id: int) -> None:
    """For a process that was killed outright, as when memory runs out."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix(process_id)}*"):
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    with postponed() as signals, tempfile.TemporaryDirectory(prefix=_prefix(os.getpid())) as folder:
        yield Scratch(Path(folder), signals)
