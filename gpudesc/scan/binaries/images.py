"""Finds the device code in a binary, and chooses what of it to scan."""

from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.scan.binaries.archives import members_of
from gpudesc.scan.binaries.cubins import FIRST_ARCHITECTURE
from gpudesc.scan.binaries.elf import header_of, sections_of
from gpudesc.scan.binaries.fatbins import Entry, fatbin_of, fatbins_in
from gpudesc.scan.binaries.spans import Span
from gpudesc.scan.loading import ARCHIVE_MAGIC, ELF_MAGIC, FATBIN_MAGIC

# The first has the code from before device linking, and with it any PTX, so it is read first.
_FATBIN_SECTIONS = ("__nv_relfatbin", ".nv_fatbin")


class Image(NamedTuple):
    """One cubin or PTX module. `data` is a bare cubin, or else a fatbin with one entry, for `target`."""

    data: bytes
    member: str = ""
    target: str = ""
    is_ptx: bool = False

    @property
    def part(self) -> str | None:
        """Where it lies in its file, as in "gemm.o, sm_100a PTX"."""
        code = f"{self.target} {'PTX' if self.is_ptx else 'cubin'}" if self.target else ""
        return ", ".join(filter(None, (self.member, code))) or None


class Found(NamedTuple):
    """`image` is None for device code that need not be read. `size` is what it takes of the file."""

    image: Image | None
    size: int


def images_in(file: Span) -> Iterator[Found | InputError]:
    """In the file's order. The error of a damaged member is given in its place, so that it stops no other."""
    if file.head(len(ARCHIVE_MAGIC)) != ARCHIVE_MAGIC:
        yield from _images_in_object(file, "")
        return
    for name, member in members_of(file):
        try:
            yield from _images_in_object(member, name)
        except InputError as error:
            cause = error.findings[0]
            yield unreadable(f"{name}: {cause.message}", cause.hint)


def _images_in_object(file: Span, member: str) -> Iterator[Found]:
    magic = file.head(len(ELF_MAGIC))
    if magic == FATBIN_MAGIC:
        yield from _images_in_fatbins(file, member)
    elif magic == ELF_MAGIC and header_of(file).is_cubin:
        yield Found(Image(file.read(), member), file.size)
    elif magic == ELF_MAGIC:
        for wanted in _FATBIN_SECTIONS:
            for _, section in sections_of(file, (wanted,)):
                yield from _images_in_fatbins(section.contents, member)


def _images_in_fatbins(section: Span, member: str) -> Iterator[Found]:
    for entries in fatbins_in(section):
        for entry in entries:
            image = Image(fatbin_of(entry), member, entry.target, entry.is_ptx) if _is_read(entry, entries) else None
            yield Found(image, entry.contents.size)


def _is_read(entry: Entry, entries: list[Entry]) -> bool:
    """PTX says more than its cubin. The suffix counts: PTX for sm_90 lacks the MMAs of a cubin for sm_90a."""
    if entry.architecture < FIRST_ARCHITECTURE:
        return False
    return entry.is_ptx or not any(other.is_ptx and other.target == entry.target for other in entries)
