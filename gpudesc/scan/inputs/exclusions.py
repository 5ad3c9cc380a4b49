"""Matches paths against the globs of --exclude."""

import fnmatch
import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from gpudesc.findings import bad_argument
from gpudesc.phrases import quote


class Exclusions:
    """The globs of --exclude, with a record of those that have matched something.

    A glob chooses among what lies in a folder. It never matches the folder's own path, which CI may put anywhere.
    """

    def __init__(self, globs: Iterable[str] = ()) -> None:
        given = list(globs) if isinstance(globs, Iterable) and not isinstance(globs, str) else [globs]
        for glob in given:
            if not isinstance(glob, str | os.PathLike):
                raise bad_argument(f"exclude has {quote(glob)}, must have globs such as '*_test.ptx'")
        # Spelled as paths are, so that `./vendor/` is `vendor`.
        self._globs = [PurePath(glob).as_posix() for glob in given]
        self._matched: set[str] = set()

    @property
    def unmatched(self) -> list[str]:
        return [glob for glob in self._globs if glob not in self._matched]

    def match(self, inside: PurePath, folder: PurePath | None = None) -> bool:
        """Whether to skip a path, which is relative to the `folder` that is scanned or to an archive."""
        if not self._globs:
            return False
        # The last makes `*/tests` match a folder `tests` at the top.
        tails = [*_tails(inside.parts), f"/{inside.as_posix()}"]
        # A glob may spell out the folder before the part that it matches.
        starts = [f"{tail}/" for tail in _tails(Path(os.path.abspath(folder)).parts)] if folder else []
        starts += [f"{folder.as_posix()}/"] if folder else []
        matching = {
            glob
            for glob in self._globs
            if fnmatch.filter(tails, glob)
            or any(glob.startswith(start) and fnmatch.fnmatch(tails[0], glob[len(start) :]) for start in starts)
        }
        self._matched |= matching
        return bool(matching)

    def match_on_the_way(self, inside: PurePath, folder: PurePath | None = None) -> bool:
        """Whether to skip a path or any folder above it. This is for a path that no walk of a folder has led to."""
        return any(self.match(each, folder) for each in (inside, *inside.parents) if each.parts)


def _tails(parts: Sequence[str]) -> list[str]:
    """A path and each trailing part of it, the longest first."""
    return [PurePath(*parts[start:]).as_posix() for start in range(len(parts))]
