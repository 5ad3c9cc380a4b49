"""Finds what to scan under the paths given, and counts what is passed over."""

import os
from collections.abc import Iterable
from pathlib import Path

import attrs

from gpudesc.scan.loading import BINARIES, SUFFIXES

_BINARY_SUFFIXES = (".cubin", ".fatbin", ".o", ".obj", ".a", ".lib", ".so", ".dll", ".exe", ".bc")


@attrs.define
class Survey:
    """`paths` holds each file to scan and each path that cannot be opened, since both get a report."""

    paths: list[Path] = attrs.field(factory=list)
    binaries: int = 0
    other_files: int = 0


def survey(paths: Iterable[str | os.PathLike[str]]) -> Survey:
    """Each file named, and those with a known suffix in each folder. A folder without any stands for itself."""
    result = Survey()
    for path in map(Path, paths):
        inside = _walk(path, result) if os.path.isdir(path) else []
        result.paths += sorted(inside) or [path]
    result.paths = list(dict.fromkeys(result.paths))
    return result


def _walk(top: Path, counts: Survey) -> list[Path]:
    """Links to folders are followed, after the real folders, and no folder is entered twice."""
    found: list[Path] = []
    waiting, entered = [top], set[str]()
    while waiting:
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in entered:
            continue
        entered.add(real)
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            found.append(folder)
            continue
        for path in entries:
            if os.path.isdir(path):
                waiting.insert(0 if path.is_symlink() else len(waiting), path)
            elif _gets_a_report(path):
                found.append(path)
            elif _is_binary(path):
                counts.binaries += 1
            else:
                counts.other_files += 1
    return found


def _gets_a_report(path: Path) -> bool:
    is_code = path.suffix.lower() in SUFFIXES
    try:
        path.stat()
    except FileNotFoundError:
        return is_code
    except OSError:
        # It may be a folder full of kernels, for all that can be seen.
        return True
    # Opening a pipe would wait for ever.
    return is_code and path.is_file()


def _is_binary(path: Path) -> bool:
    if path.suffix.lower() in _BINARY_SUFFIXES:
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(8).startswith(tuple(BINARIES))
