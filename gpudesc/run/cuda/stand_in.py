"""Builds the stand-in for one program, in the user's cache: a library with its functions, and one for each soname."""

import contextlib
import hashlib
import importlib.resources
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import quote
from gpudesc.run.cuda.calls import LIBRARIES
from gpudesc.scan.inputs.binaries.elf import dynamic_symbols
from gpudesc.scan.inputs.binaries.spans import FileSpan
from gpudesc.scan.inputs.file_kinds import ELF_MAGIC
from gpudesc.scan.inputs.signals import postponed

_SONAMES = ("libcudart.so.12", "libcudart.so.13", "libcuda.so.1", "libcuda.so")
_REPLACED = re.compile(rf"lib(?:cudart|cuda|(?:{'|'.join(LIBRARIES)})\w*)\.so[.\d]*", re.A)
_FUNCTION = re.compile(rf"(?:__cuda|cuda|cu|{'|'.join(LIBRARIES)})[A-Z]\w*", re.A)
# A line of ldd: a soname, unless the library was linked by its path, and the file, unless that is missing.
_DEPENDENCY = re.compile(r"^\t(?:(\S+) => )?(?:(.+) \(0x\w+\)|not found)$", re.M)
_FUNCTIONS_FILE = "libgpudesc.so"


class StandIn:
    """The libraries to preload into a program. `functions` has all their names, in the order of the C file's table.

    Beside those that are `covered`, it has the CUDA functions that the program and its libraries import. So a program
    starts even if it could call one that is not covered.
    """

    def __init__(self, program: str, covered: Iterable[str]) -> None:
        listing = subprocess.run(["ldd", program], stdin=subprocess.DEVNULL, capture_output=True).stdout
        needed = _DEPENDENCY.findall(os.fsdecode(listing))
        replaced = {name for name, _ in needed if _REPLACED.fullmatch(name)}
        if others := [name for name in replaced if name.startswith("libcudart") and name not in _SONAMES]:
            raise unreadable(f"the program needs {others[0]}, which is not covered", "Build it with CUDA 12 or 13.")
        self.is_cuda_12 = "libcudart.so.12" in replaced
        own_files = [program, *(path for name, path in needed if os.path.isfile(path) and name not in replaced)]
        self.functions = sorted({*covered, *_imports(own_files)})
        self._files = _built(self.functions, sorted({*_SONAMES, *replaced}))

    @contextlib.contextmanager
    def environment(self, server: str) -> Iterator[dict[str, str]]:
        """That of a program whose calls go to the socket named `server`."""
        folder = str(self._files[0].parent)
        opened = os.open(folder, os.O_RDONLY)
        if " " in folder or ":" in folder:
            # LD_PRELOAD cannot quote these.
            folder = f"/proc/{os.getpid()}/fd/{opened}"
        preloaded = [*(f"{folder}/{file.name}" for file in self._files), os.environ.get("LD_PRELOAD", "")]
        try:
            yield os.environ | {
                "GPUDESC_SERVER": server,
                "LD_PRELOAD": " ".join(preloaded).strip(),
                # AddressSanitizer would refuse to start behind a preloaded library.
                "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
            }
        finally:
            os.close(opened)


def _imports(paths: Iterable[str]) -> set[str]:
    """The CUDA functions that some files import and none of them defines."""
    imported: set[str] = set()
    defined: set[str] = set()
    for path in paths:
        with open(path, "rb") as stream:
            file = FileSpan.whole(stream)
            if file.head(len(ELF_MAGIC)) == ELF_MAGIC:
                for name, is_defined in dynamic_symbols(file):
                    (defined if is_defined else imported).add(name)
    return set(filter(_FUNCTION.fullmatch, imported - defined))


def _built(functions: list[str], sonames: list[str]) -> list[Path]:
    """Each file is moved into the cache whole, so several runs may build at once."""
    sources = {
        "stand_in.c": importlib.resources.files(__package__).joinpath("stand_in.c").read_text(),
        "functions.h": f"#define FUNCTIONS(X) {' '.join(f'X({name})' for name in functions)}\n",
        "empty.c": "typedef int nothing;\n",
    }
    key = hashlib.sha256(repr((sources, sonames, platform.machine(), platform.libc_ver())).encode()).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpudesc", key[:16]).absolute()
    files = [folder / name for name in (_FUNCTIONS_FILE, *sonames)]
    if all(file.exists() for file in files):
        return files
    compiler = _compiler()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with postponed(), tempfile.TemporaryDirectory(dir=folder) as draft:
            for name, text in sources.items():
                Path(draft, name).write_text(text)
            _link(compiler, draft, _FUNCTIONS_FILE, "stand_in.c")
            for soname in sonames:
                # Programs ask for a version that is named like the library. dlsym looks in a library's dependencies.
                Path(draft, "versions").write_text(f"{soname} {{}};\n")
                _link(
                    compiler, draft, soname, "empty.c", "-Wl,--version-script=versions,--no-as-needed", _FUNCTIONS_FILE
                )
            for file in files:
                os.replace(Path(draft, file.name), file)
    except OSError as error:
        problem = f"cannot build the stand-in for the CUDA runtime in {quote(str(folder), 200)}: {error.strerror}"
        raise bad_argument(problem, "Set XDG_CACHE_HOME to a folder that you can write.") from None
    return files


def _compiler() -> list[str]:
    choices = [shlex.split(os.environ.get("CC", "")), ["cc"], ["gcc"], ["clang"]]
    for command in choices:
        if command and shutil.which(command[0]):
            return command
    problem = "no C compiler was found, and the stand-in for the CUDA runtime is compiled on first use"
    raise bad_argument(problem, "Install gcc or clang, or set CC to a C compiler.")


def _link(compiler: list[str], folder: str, soname: str, *inputs: str) -> None:
    command = [*compiler, "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", soname, *inputs]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        complaint = quote(" ".join(os.fsdecode(done.stderr).split()), 400)
        problem = f"{quote(compiler[0])} cannot compile the stand-in for the CUDA runtime: {complaint}"
        raise bad_argument(problem, "Set CC to a C compiler that has the C library's headers.")
