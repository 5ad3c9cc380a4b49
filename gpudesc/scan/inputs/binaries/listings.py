"""Turns an image into text with NVIDIA's tools: cuobjdump decompresses it, and nvdisasm lists a cubin's functions."""

import re
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.scan.inputs.binaries.cubins import Cubin, read_cubin
from gpudesc.scan.inputs.binaries.tools import scratch

_CODE_SECTION = re.compile(r"^[ \t]*+\.section[ \t]++\.text\.([^,\n]++),.*", re.M)
# cuobjdump numbers the files that it extracts, as in input.2.sm_100a.cubin.
_EXTRACTED = re.compile(r".*\.(\d++)\.(sm_\d++[af]?)\.(cubin|ptx)")


class Unbundled(NamedTuple):
    """One image from a fatbin's bundle, decompressed."""

    data: bytes
    is_ptx: bool
    target: str


def extracted(fatbin: bytes, *, is_ptx: bool) -> bytes:
    """The PTX or the cubin in a fatbin of one entry, decompressed."""
    option, pattern = ("-xptx", "*.ptx") if is_ptx else ("-xelf", "*.cubin")
    with scratch() as place:
        place.run("cuobjdump", [option, "all"], fatbin)
        for path in place.folder.glob(pattern):
            return path.read_bytes()
    raise unreadable("cuobjdump extracted nothing from it", "Is the file damaged, or newer than cuobjdump?")


def unbundled(fatbin: bytes) -> list[Unbundled]:
    """Every PTX module and cubin in a fatbin, decompressed."""
    images = []
    with scratch() as place:
        place.run("cuobjdump", ["-xelf", "all", "-xptx", "all"], fatbin)
        names = filter(None, (_EXTRACTED.fullmatch(path.name) for path in place.folder.iterdir()))
        for name in sorted(names, key=lambda name: (name[3], int(name[1]))):
            data, is_ptx = (place.folder / name[0]).read_bytes(), name[3] == "ptx"
            # A file's name lacks the f of its target.
            images.append(Unbundled(data, is_ptx, _target_of(data, is_ptx=is_ptx) or name[2]))
    return images


def _target_of(code: bytes, *, is_ptx: bool) -> str | None:
    if not is_ptx:
        return read_cubin(code).target
    directive = re.search(rb"^\.target[ \t]++(sm_\w++)", code, re.M)
    return directive[1].decode() if directive else None


def listing_of(data: bytes, cubin: Cubin, target: str | None) -> str:
    """nvdisasm's listing of `cubin.functions`, with comments for what it omits: a target's f, and a cluster's size."""
    indices = ",".join(str(function.symbol_index) for function in cubin.functions)
    with scratch() as place:
        listing = place.run("nvdisasm", ["-c", "-gi", "-fun", indices], data).read_text("utf-8", "replace")
    unlisted = {function.name: function for function in cubin.functions}

    def with_cluster(section: re.Match[str]) -> str:
        function = unlisted.pop(section[1], None)
        if function and function.cluster:
            return f"{section[0]}\n//## gpudesc cluster {function.cluster}"
        return section[0]

    listing = _CODE_SECTION.sub(with_cluster, listing)
    if unlisted:
        raise unreadable("nvdisasm left out a function that it was asked for", "Is the file damaged?")
    return f"//## gpudesc target {target}\n{listing}" if target else listing
