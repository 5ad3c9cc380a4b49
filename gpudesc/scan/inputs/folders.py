"""Lists the files to scan under the paths that a user gives, and counts those that are skipped."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import attrs

from gpudesc.findings import unreadable
from gpudesc.phrases import one_of
from gpudesc.scan.inputs.exclusions import Exclusions
from gpudesc.scan.inputs.file_kinds import DEVICE_SUFFIXES, HEAD_BYTES, TEXT_SUFFIXES, FileKind, has_suffix, kind_of
from gpudesc.scan.inputs.loading import InputFile

# These hold old versions of files, in pieces.
_VERSION_CONTROL = (".git", ".hg", ".svn")
_BINARY_SUFFIXES = (*DEVICE_SUFFIXES, ".o", ".obj", ".a", ".lib", ".so", ".dll", ".whl")


@attrs.define
class Skipped:
    """How many files a scan skipped, for each reason.

    `copies` are binaries of which kernels were left out because they had been reported before. `look_alikes` are cubins
    that no tool could read, and that seem to come from the PTX beside them.
    """

    binaries: int = 0
    other_files: int = 0
    excluded: int = 0
    without_device_code: int = 0
    copies: int = 0
    look_alikes: int = 0


class _FolderFiles(NamedTuple):
    """The files under a folder. `data` are neither text nor a compiler's output, and so seldom hold device code."""

    texts: list[Path]
    binaries: list[Path]
    data: list[Path]


class Survey:
    """The list of what to scan. `sources` also has the paths that cannot be opened, since those get a report too.

    With `keeps_named`, `exclude` applies only inside folders.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str] | InputFile],
        *,
        binaries: bool = True,
        exclude: Iterable[str] = (),
        keeps_named: bool = False,
    ) -> None:
        self.reads_binaries, self.exclusions = binaries, Exclusions(exclude)
        self.skipped, self._keeps_named = Skipped(), keeps_named
        by_name: dict[str, InputFile] = {}
        given = list(paths)
        for path in given:
            for source in [path] if isinstance(path, InputFile) else self._sources_at(Path(path)):
                if source.is_named or source.name not in by_name:
                    by_name[source.name] = source
        self.sources = list(by_name.values())
        if not self.sources:
            why = "--exclude leaves no file to read" if given else "no path is given"
            self.sources.append(_refusal(str(given[0]) if given else "<paths>", why))

    def _sources_at(self, path: Path) -> list[InputFile]:
        """The files at a path. A folder with nothing to scan gives one input, whose report says so."""
        if not os.path.isdir(path):
            if not self._keeps_named and self._is_named_file_excluded(path):
                self.skipped.excluded += 1
                return []
            return [_source(path, is_named=True)]
        before = attrs.evolve(self.skipped)
        texts, binaries, data = self._walk(path)
        if not (texts or binaries or any(map(self._holds_code, data))):
            self.skipped.other_files += len(data)
            if self.skipped.excluded > before.excluded:
                return []
            hint = "Leave out --no-binaries." if self.skipped.binaries > before.binaries else None
            binary = ", and no binary" if self.reads_binaries else ""
            return [_refusal(str(path), f"the folder has no {one_of(TEXT_SUFFIXES)} file{binary}", hint)]
        ptx_files = {text.with_suffix(""): text for text in texts if has_suffix(text.name, (".ptx",))}
        # Text comes first, so that a kernel that is there as both is reported from its PTX.
        return [
            *(_source(text) for text in sorted(texts)),
            *(_source(each, ptx_beside=ptx_files.get(each.with_suffix(""))) for each in sorted(binaries + data)),
        ]

    def _is_named_file_excluded(self, path: Path) -> bool:
        """Whether --exclude matches a file that is named itself, as a shell's `vendor/*.ptx` names them."""
        whole, here = Path(os.path.abspath(path)), Path.cwd()
        folder = here if whole.is_relative_to(here) else whole.parent
        return self.exclusions.match_on_the_way(whole.relative_to(folder), folder)

    def _holds_code(self, path: Path) -> bool:
        from gpudesc.scan.inputs.binaries.contents import ImageFinder

        source = _source(path)
        try:
            with source.open() as stream:
                return any(True for _ in ImageFinder(source, self.exclusions).images(stream))
        except OSError:
            return True

    def _walk(self, top: Path) -> _FolderFiles:
        """The files under a folder. Links to folders are followed after the real folders, and none is entered twice."""
        found = _FolderFiles([], [], [])
        waiting, entered = [top], set[str]()
        while waiting:
            folder = waiting.pop()
            if (real := os.path.realpath(folder)) in entered:
                continue
            entered.add(real)
            try:
                entries = sorted(folder.iterdir())
            except OSError:
                found.texts.append(folder)
                continue
            for path in entries:
                if self.exclusions.match(path.relative_to(top), top):
                    self.skipped.excluded += 1
                elif not os.path.isdir(path):
                    self._sort(path, found)
                elif path.name not in _VERSION_CONTROL:
                    waiting.insert(0 if path.is_symlink() else len(waiting), path)
        return found

    def _sort(self, path: Path, found: _FolderFiles) -> None:
        if _gets_a_report(path):
            found.texts.append(path)
        elif (kind := _kind_of_file(path)) is FileKind.TEXT:
            self.skipped.other_files += 1
        elif self.reads_binaries:
            (found.binaries if kind.is_compiled else found.data).append(path)
        elif kind is FileKind.DATA:
            self.skipped.other_files += 1
        else:
            self.skipped.binaries += 1


def _refusal(name: str, why: str, hint: str | None = None) -> InputFile:
    """An input that raises an error when it is opened, so that its report says why there was nothing to scan."""

    def refuse() -> BinaryIO:
        raise unreadable(why, hint)

    return InputFile(name, refuse)


def _source(path: Path, *, is_named: bool = False, ptx_beside: Path | None = None) -> InputFile:
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    return InputFile(str(path), functools.partial(_opened, path), size, is_named, path, ptx_beside)


def _opened(path: Path) -> BinaryIO:
    """Open a file. A folder arrives here only if it cannot be listed, and listing it again raises the cause."""
    if path.is_dir():
        os.scandir(path).close()
    return path.open("rb")


def _gets_a_report(path: Path) -> bool:
    """Whether a path is code by its suffix, or cannot even be looked at. Either way it must not be skipped."""
    is_code = has_suffix(path.name, TEXT_SUFFIXES)
    try:
        path.stat()
    except FileNotFoundError:
        return is_code
    except OSError:
        # It may be a folder full of kernels, for all that can be seen.
        return True
    # Opening a pipe would wait for ever.
    return is_code and path.is_file()


def _kind_of_file(path: Path) -> FileKind:
    """A file's kind. TEXT, which is skipped, also stands for a special file and for one that cannot be opened.

    A file whose name says that it is a binary counts as ELF, so that it gets a report.
    """
    if not path.is_file():
        return FileKind.TEXT
    if has_suffix(path.name, DEVICE_SUFFIXES):
        return FileKind.ELF
    try:
        with path.open("rb") as file:
            return kind_of(file.read(HEAD_BYTES))
    except OSError:
        return FileKind.ELF if {*map(str.lower, path.suffixes)} & {*_BINARY_SUFFIXES} else FileKind.TEXT
