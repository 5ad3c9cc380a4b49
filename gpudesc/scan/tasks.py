"""Cuts the inputs into tasks: one for a text, and one for each cubin or PTX module in a binary."""

import functools
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.scan.loading import MAGIC_BYTES, Source, is_binary, load_stream, seekable_copy
from gpudesc.scan.outcomes import FAILURES, Outcome, failed, outcome_of
from gpudesc.scan.settings import Settings

_NO_CODE = "It holds no PTX and no cubin. Code built with -dlto has them only once it is linked."


class Task(NamedTuple):
    """`work` can be sent to another process. `size` is the bytes of the source that it stands for."""

    source: Source
    work: Callable[[], Outcome] | None
    size: int = 0
    is_binary: bool = False
    is_copy: bool = False
    is_last: bool = False


def _given(outcome: Outcome) -> Outcome:
    return outcome


class Planner:
    """It reads no further than the tasks that were asked for, so memory follows the largest of them."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._digests: set[bytes] = set()

    def tasks(self, source: Source) -> Iterator[Task]:
        """The last has no work, and is the only one if a binary in a folder has no device code."""
        try:
            with source.open() as stream:
                yield from self._tasks_in(stream, source)
        except FAILURES as error:
            yield self._failure(source, error)
        yield Task(source, None, is_last=True)

    def _failure(self, source: Source, error: Exception) -> Task:
        return Task(source, functools.partial(_given, failed(source.name, error, self._settings)))

    def _tasks_in(self, stream: BinaryIO, source: Source) -> Iterator[Task]:
        head = stream.read(MAGIC_BYTES)
        if not is_binary(head):
            text = load_stream(head, stream, source.size)
            yield Task(source, functools.partial(outcome_of, source.name, text, self._settings), source.size)
        elif stream.seekable() and stream.tell() == len(head):
            yield from self._tasks_in_binary(stream, source)
        else:
            with seekable_copy(head, stream) as copy:
                yield from self._tasks_in_binary(copy, source)

    def _tasks_in_binary(self, stream: BinaryIO, source: Source) -> Iterator[Task]:
        # A scan of text need not load these.
        import hashlib

        from gpudesc.scan.binaries.images import images_in
        from gpudesc.scan.binaries.scanning import outcome_of_image
        from gpudesc.scan.binaries.spans import Span

        # A file that was named is reported whole, whatever came before it.
        digests = set() if source.is_named else self._digests
        has_code = False
        for found in images_in(Span.whole(stream)):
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
        if source.is_named and not has_code:
            raise unreadable("this binary has no device code", _NO_CODE)
