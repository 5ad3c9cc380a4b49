"""The files that commands write: one guard against overwriting the wrong file, and one atomic write."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from gpudesc.findings import InputError, bad_argument
from gpudesc.phrases import quote
from gpudesc.syntax.text import to_text

FILE = click.Path(dir_okay=False, path_type=Path)

# Enough to reach the format's name in a baseline whose keys another program has sorted.
_BYTES_COMPARED = 64 << 20


class OutputKind(NamedTuple):
    """A kind of output file. `pattern` matches at the start of a file of that kind."""

    name: str
    pattern: str


SVG = OutputKind("an SVG picture", r"\s*+(?>(?:<\?.*?\?>\s*+|<!--.*?-->\s*+|<!DOCTYPE svg[^>]*+>\s*+)*)<svg\b")
BASELINE = OutputKind("a baseline", r'\s*+(?:\{|<<<<<<<).*?"format"\s*+:\s*+"gpudesc-baseline"')


class OutputFile:
    """The FILE of an option such as --svg. Making one checks the path, so do that before the work."""

    def __init__(self, option: str, path: Path, kind: OutputKind, inputs: Iterable[str] = ()) -> None:
        self.path = path
        name = quote(str(path))
        # A device or a pipe, such as /dev/stdout, has nothing to lose and must not be replaced.
        self._is_stream = path.exists() and not path.is_file()
        self._real_path = Path(os.path.realpath(path))
        if str(path) == "-":
            raise bad_argument(f"{option} needs the name of a file", "For standard output, give /dev/stdout.")
        if not self._is_stream and not self._real_path.parent.is_dir():
            raise bad_argument(f"{option} cannot write {name}, because its folder does not exist")
        if not path.is_file():
            return
        if any(os.path.exists(other) and path.samefile(other) for other in inputs):
            raise bad_argument(f"{option} would overwrite {name}, which is an input", "Name another file.")
        if not _is_empty_or(kind, path):
            hint = "Name another file, or delete that one."
            raise bad_argument(f"{option} would overwrite {name}, which is not {kind.name}", hint)
        if not os.access(path, os.W_OK):
            raise bad_argument(f"{option} cannot write {name}, because it is read-only")

    def is_also(self, other: "OutputFile") -> bool:
        return not self._is_stream and self._real_path == Path(os.path.realpath(other.path))

    def write(self, text: str) -> None:
        """Whatever goes wrong, the file has either all of its old text or all of the new."""
        try:
            if self._is_stream:
                self.path.write_text(text, encoding="utf-8")
            else:
                _replace(self._real_path, text)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


def _is_empty_or(kind: OutputKind, path: Path) -> bool:
    with path.open("rb") as file:
        data = file.read(_BYTES_COMPARED)
    try:
        text = to_text(data)
    except InputError:
        return False
    return not text.strip() or bool(re.match(kind.pattern, text, re.S))


def _replace(path: Path, text: str) -> None:
    """Replace a file atomically. click.open_file(atomic=True) would move its draft into place after an error too."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gpudesc-") as folder:
        draft = Path(folder, "draft")
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
