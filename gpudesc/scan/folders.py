"""Finds what to scan under the paths given, and counts what is passed over."""

import fnmatch
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import attrs

from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import one_of, quote
from gpudesc.scan.loading import MAGIC_BYTES, SUFFIXES, Source, is_binary

# A file with one of these gets a report even if its first bytes are damaged.
_DEVICE_SUFFIXES = (".cubin", ".fatbin")


@attrs.define
class Skipped:
    """What a scan passed over. `copies` are binaries with kernels that were left out, having been reported before."""

    binaries: int = 0
    other_files: int = 0
    excluded: int = 0
    without_device_code: int = 0
    copies: int = 0


class Survey:
    """`sources` holds each file to scan and each path that cannot be opened, since both get a report."""

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str] | Source],
        *,
        binaries: bool = False,
        exclude: Iterable[str] = (),
    ) -> None:
        self.reads_binaries, self._globs = binaries, _globs(exclude)
        self.skipped = Skipped()
        by_name: dict[str, Source] = {}
        for path in paths:
            for source in [path] if isinstance(path, Source) else self._sources_at(Path(path)):
                if source.is_named or source.name not in by_name:
                    by_name[source.name] = source
        self.sources = list(by_name.values())

    def _sources_at(self, path: Path) -> list[Source]:
        """A folder with nothing to scan stands for itself."""
        is_folder = os.path.isdir(path)
        # A shell's `vendor/*.ptx` names files in a folder that is never walked.
        if any(map(self._is_excluded, [path] if is_folder else [path, *path.parents])):
            self.skipped.excluded += 1
            return []
        if not is_folder:
            return [_source(path, is_named=True)]
        excluded_before = self.skipped.excluded
        texts, binaries = self._walk(path)
        if not (texts or binaries) and self.skipped.excluded == excluded_before:
            return [Source(str(path), self._refuse_empty_folder)]
        # Text comes first, so that a kernel that is there as both is reported from its PTX.
        return [_source(inside, is_named=False) for inside in (*sorted(texts), *sorted(binaries))]

    def _refuse_empty_folder(self) -> BinaryIO:
        binary = ", and no binary" if self.reads_binaries else ""
        hint = "Add --binaries to read the binaries in it." if self.skipped.binaries else None
        raise unreadable(f"the folder has no {one_of(SUFFIXES)} file{binary}", hint)

    def _is_excluded(self, path: Path) -> bool:
        if not self._globs:
            return False
        tails = [Path(*path.parts[start:]).as_posix() for start in range(len(path.parts))]
        return any(fnmatch.filter(tails, glob) for glob in self._globs)

    def _walk(self, top: Path) -> tuple[list[Path], list[Path]]:
        """Texts and binaries. Links to folders are followed, after the real folders, and none is entered twice."""
        texts: list[Path] = []
        binaries: list[Path] = []
        waiting, entered = [top], set[str]()
        while waiting:
            folder = waiting.pop()
            if (real := os.path.realpath(folder)) in entered:
                continue
            entered.add(real)
            try:
                entries = sorted(folder.iterdir())
            except OSError:
                texts.append(folder)
                continue
            for path in entries:
                if self._is_excluded(path):
                    self.skipped.excluded += 1
                elif os.path.isdir(path):
                    waiting.insert(0 if path.is_symlink() else len(waiting), path)
                elif _gets_a_report(path):
                    texts.append(path)
                elif not _is_binary(path):
                    self.skipped.other_files += 1
                elif self.reads_binaries:
                    binaries.append(path)
                else:
                    self.skipped.binaries += 1
        return texts, binaries


def _globs(exclude: Iterable[str]) -> list[str]:
    """Spelled as paths are, so that `./vendor/` is `vendor`."""
    globs = list(exclude) if isinstance(exclude, Iterable) and not isinstance(exclude, str) else [exclude]
    for glob in globs:
        if not isinstance(glob, str | os.PathLike):
            raise bad_argument(f"exclude has {quote(glob)}, must have globs such as '*_test.ptx'")
    return [Path(glob).as_posix() for glob in globs]


def _source(path: Path, *, is_named: bool) -> Source:
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    return Source(str(path), functools.partial(_opened, path), size, is_named)


def _opened(path: Path) -> BinaryIO:
    """A folder arrives here only if it cannot be listed, and the error says why."""
    if path.is_dir():
        os.scandir(path).close()
    return path.open("rb")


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
    if not path.is_file():
        return False
    if not os.access(path, os.R_OK):
        return path.suffix.lower() in (*_DEVICE_SUFFIXES, ".o", ".a", ".so")
    with path.open("rb") as file:
        return is_binary(file.read(MAGIC_BYTES)) or path.suffix.lower() in _DEVICE_SUFFIXES
