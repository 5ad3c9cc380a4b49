"""Finds the images in an ELF file, a fatbin or plain data, and chooses which of them to scan."""

import enum
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpudesc.findings import InputError, unreadable
from gpudesc.scan.inputs.binaries.cubins import FIRST_ARCHITECTURE
from gpudesc.scan.inputs.binaries.elf import header_of, sections_of
from gpudesc.scan.inputs.binaries.embedded import Embedded, Magic, embedded_in
from gpudesc.scan.inputs.binaries.fatbins import EntryKind, FatbinEntry, fatbin_of, fatbins_in, images_in_bundle
from gpudesc.scan.inputs.binaries.listings import unbundled
from gpudesc.scan.inputs.binaries.spans import FileSpan
from gpudesc.scan.inputs.binaries.unlinked import LINK_FIRST, TILE_IR_HINT, refuse_host_lto
from gpudesc.scan.inputs.file_kinds import FileKind

# The sections of a host file: for the code from before device linking, with any PTX, and for the code that runs.
_UNLINKED, _LINKED = "__nv_relfatbin", ".nv_fatbin"
_KNOWN_KINDS = frozenset(EntryKind)


class ImageKind(enum.Enum):
    """What an image holds. A `TEXT` is a text file in an archive, in any language."""

    CUBIN = "cubin"
    PTX = "PTX"
    TEXT = "text"


class Image(NamedTuple):
    """One cubin or text. If it `is_compressed`, `data` is a fatbin with that one entry.

    `ptx_beside` is the PTX file of a cubin's name, or in an archive that file's bytes.
    """

    data: bytes
    kind: ImageKind
    place: str = ""
    target: str = ""
    is_compressed: bool = False
    ptx_beside: Path | bytes | None = None

    @property
    def part(self) -> str | None:
        """Where it lies in its file, as in "gemm.o, sm_100a PTX"."""
        return within(self.place, f"{self.target} {self.kind.value}" if self.target else "") or None


class FoundImage(NamedTuple):
    """An image, or None for device code that need not be read, and the bytes that it takes in the file."""

    image: Image | None
    size: int


def within(outer: str, inner: str) -> str:
    """The name of a part inside another part of a file."""
    return ", ".join(filter(None, (outer, inner)))


def placed(error: InputError, place: str) -> InputError:
    """The error of a part of a file, with the part's name before it."""
    cause = error.findings[0]
    return unreadable(f"{place}: {cause.message}", cause.hint) if place else error


def images_in(file: FileSpan, kind: FileKind, place: str = "") -> Iterator[FoundImage | InputError]:
    """The images in a file. An entry that cannot be read yields its error instead, so that the rest is read."""
    if kind is FileKind.FATBIN:
        for entries in fatbins_in(file):
            yield from _images_in_fatbin(entries, place)
    elif kind is not FileKind.ELF:
        # Bytecode and editors' files have PTX in their strings that no program loads, so only ELF is searched for it.
        yield from _images_in_data([file], place, (Magic.FATBIN, Magic.CUBIN))
    elif header_of(file).is_cubin:
        yield FoundImage(Image(file.read(), ImageKind.CUBIN, place), file.size)
    else:
        yield from _images_in_host(file, place)


def _images_in_host(file: FileSpan, place: str) -> Iterator[FoundImage | InputError]:
    sections = sections_of(file, (_UNLINKED, _LINKED))
    unlinked, linked = (
        [entries for name, each in sections if name.startswith(wanted) for entries in fatbins_in(each.contents)]
        for wanted in (_UNLINKED, _LINKED)
    )
    linked_cubins = [entry for entries in linked for entry in entries if entry.kind == EntryKind.CUBIN]
    newest_linked = max((entry.architecture for entry in linked_cubins), default=0)
    for entries in unlinked:
        yield from _images_in_fatbin(entries, place, newest_linked)
    for entries in linked:
        yield from _images_in_fatbin(entries, place)
    # Past the first byte, because the file itself begins as a cubin does.
    rest = file.after(1).without([section.contents for _, section in sections])
    yield from _images_in_data(rest, place, list(Magic))
    if not sections:
        refuse_host_lto(file)


def _images_in_data(
    spans: Sequence[FileSpan], place: str, signatures: Sequence[Magic]
) -> Iterator[FoundImage | InputError]:
    for span in spans:
        for found in embedded_in(span, signatures):
            if isinstance(found, InputError):
                yield placed(found, place)
            else:
                yield from _images_of(found, within(place, f"data at {found.contents.start:#x}"))


def _images_of(found: Embedded, place: str) -> Iterator[FoundImage | InputError]:
    contents = found.contents
    if found.signature is Magic.FATBIN:
        try:
            yield from images_in(contents, FileKind.FATBIN, place)
        except InputError as error:
            yield placed(error, place)
    else:
        yield FoundImage(Image(contents.read(), ImageKind[found.signature.name], place), contents.size)


def _images_in_fatbin(
    entries: Sequence[FatbinEntry], place: str, newest_linked: int = 0
) -> Iterator[FoundImage | InputError]:
    """The images of one fatbin, without the cubins whose PTX it has too.

    `newest_linked` is the latest architecture for which the file has a cubin that was linked from this fatbin.
    """
    images: list[FoundImage] = []
    for entry in entries:
        try:
            images += _images_of_entry(entry, place)
        except InputError as error:
            yield placed(error, place)
    # PTX says more than its cubin. The suffix counts: PTX for sm_90 lacks the MMAs of a cubin for sm_90a.
    modules, cubins = (
        Counter(image.target for image, _ in images if image and image.kind is kind)
        for kind in (ImageKind.PTX, ImageKind.CUBIN)
    )
    for image, size in images:
        has_ptx = image and image.kind is ImageKind.CUBIN and modules[image.target] >= cubins[image.target]
        yield FoundImage(None if has_ptx else image, size)
    compiled = {*modules, *cubins}
    for entry in entries:
        if entry.architecture < FIRST_ARCHITECTURE or entry.target in compiled:
            continue
        if entry.kind == EntryKind.LTO_IR and entry.architecture > newest_linked:
            yield placed(unreadable(f"its code for {entry.target} is {FileKind.LTO_IR.value}", LINK_FIRST), place)
        # Tile IR is the same for every suffix.
        elif entry.kind == EntryKind.TILE_IR and not compiled & {f"{entry.target}a", f"{entry.target}f"}:
            yield placed(unreadable(f"its code for {entry.target} is {FileKind.TILE_IR.value}", TILE_IR_HINT), place)


def _images_of_entry(entry: FatbinEntry, place: str) -> list[FoundImage]:
    size = entry.contents.size
    if entry.kind not in _KNOWN_KINDS:
        hint = "Is the file damaged, or from a newer CUDA? Scan what `cuobjdump -xelf all -xptx all` extracts from it."
        raise unreadable(f"a fatbin has an entry of the unknown kind {entry.kind:#x}", hint)
    if entry.kind == EntryKind.BUNDLE:
        parts = unbundled(fatbin_of(entry))
        if len(parts) < images_in_bundle(entry):
            raise unreadable("a concatenated entry holds code that is neither PTX nor a cubin", LINK_FIRST)
        kinds = {True: ImageKind.PTX, False: ImageKind.CUBIN}
        return [
            FoundImage(Image(each.data, kinds[each.is_ptx], place, each.target), size // len(parts)) for each in parts
        ]
    if entry.kind not in (EntryKind.PTX, EntryKind.CUBIN) or entry.architecture < FIRST_ARCHITECTURE:
        return [FoundImage(None, size)]
    data = fatbin_of(entry) if entry.is_compressed else entry.code.read()
    return [
        FoundImage(Image(data, ImageKind[EntryKind(entry.kind).name], place, entry.target, entry.is_compressed), size)
    ]
