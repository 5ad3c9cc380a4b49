"""Cuts the inputs into tasks: one for a text, and one for each cubin or PTX module in a binary."""

import functools
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.scan.inputs.file_kinds import DEVICE_SUFFIXES, HEAD_BYTES, FileKind, has_suffix, kind_of
from gpudesc.scan.inputs.folders import Survey
from gpudesc.scan.inputs.loading import InputFile, chunks_of, seekable_copy, text_of, within_size_limit
from gpudesc.scan.inputs.outcomes import FAILURES, Outcome, failed, outcome_of
from gpudesc.scan.settings import Settings


class Task(NamedTuple):
    """One part of a file. `work` scans it and can be sent to another process. It is None if there is nothing to scan.

    `size` is the bytes of the file that the task stands for. `is_copy` marks an image whose bytes were met before, and
    `is_last` the empty task that ends each file.
    """

    source: InputFile
    work: Callable[[], Outcome] | None
    size: int = 0
    is_binary: bool = False
    is_copy: bool = False
    is_last: bool = False


def _given(outcome: Outcome) -> Outcome:
    return outcome


class Planner:
    """Makes the tasks of each file. It reads only as far as it is asked to, so few tasks are in memory at once."""

    def __init__(self, survey: Survey, settings: Settings) -> None:
        self._survey, self._settings = survey, settings
        self._digests: set[bytes] = set()

    def tasks(self, source: InputFile) -> Iterator[Task]:
        """A file's tasks. A binary in a folder that has no device code gives only the last, empty one."""
        try:
            with source.open() as stream:
                yield from self._tasks_in(stream, source)
        except FAILURES as error:
            yield self._failure(source, error)
        yield Task(source, None, is_last=True)

    def _failure(self, source: InputFile, error: Exception) -> Task:
        return Task(source, functools.partial(_given, failed(source.name, error, self._settings)))

    def _tasks_in(self, stream: BinaryIO, source: InputFile) -> Iterator[Task]:
        head = stream.read(HEAD_BYTES)
        kind, chunks = kind_of(head), chunks_of(stream, head)
        if kind is FileKind.TEXT:
            yield self._text_task(chunks, source)
        elif stream.seekable() and stream.tell() == len(head):
            yield from self._tasks_in_binary(stream, kind, source)
        else:
            # Data of no known kind may never end.
            with seekable_copy(within_size_limit(chunks) if kind is FileKind.DATA else chunks) as copy:
                yield from self._tasks_in_binary(copy, kind, source)

    def _text_task(self, chunks: Iterator[bytes], source: InputFile) -> Task:
        text = text_of(b"".join(within_size_limit(chunks, source.size)))
        return Task(source, functools.partial(outcome_of, source.name, text, self._settings), source.size)

    def _tasks_in_binary(self, stream: BinaryIO, kind: FileKind, source: InputFile) -> Iterator[Task]:
        # A scan of text need not load these.
        import hashlib

        from gpudesc.scan.inputs.binaries.contents import ImageFinder
        from gpudesc.scan.inputs.binaries.scanning import outcome_of_image

        # A file that was named is reported whole, whatever came before it.
        digests = set() if source.is_named else self._digests
        finder, skipped, has_code = ImageFinder(source, self._survey.exclusions), self._survey.skipped, False
        for found in finder.images(stream):
            has_code = True
            if isinstance(found, InputError):
                yield self._failure(source, found)
            elif found.image is None:
                yield Task(source, None, found.size, is_binary=True)
            elif (digest := hashlib.sha256(found.image.data).digest()) in digests:
                yield Task(source, None, found.size, is_binary=True, is_copy=True)
            else:
                digests.add(digest)
                self._digests.add(digest)
                work = functools.partial(outcome_of_image, source.name, found.image, self._settings)
                yield Task(source, work, found.size, is_binary=True)
        skipped.excluded += finder.excluded
        if has_code:
            return
        if kind is FileKind.DATA and (source.must_have_code or has_suffix(source.name, DEVICE_SUFFIXES)):
            # It was meant to be code, and the reader of text says best what is wrong with it.
            stream.seek(0)
            yield self._text_task(chunks_of(stream), source)
        elif source.must_have_code:
            excluded = " that --exclude leaves" if finder.excluded else ""
            raise unreadable(f"this binary has no device code{excluded}", "It holds no PTX and no cubin.")
        elif kind.is_compiled:
            skipped.without_device_code += 1
        else:
            skipped.other_files += 1
