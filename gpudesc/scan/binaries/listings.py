"""From an image to text: its PTX, or nvdisasm's listing of the functions that matter."""

import re

from gpudesc.findings import unreadable
from gpudesc.scan.binaries.cubins import Cubin
from gpudesc.scan.binaries.images import Image
from gpudesc.scan.binaries.tools import scratch

_CODE_SECTION = re.compile(r"^[ \t]*+\.section[ \t]++\.text\.([^,\n]++),.*", re.M)


def extracted(image: Image) -> bytes:
    """The PTX or the cubin in a fatbin of one entry, decompressed."""
    option, pattern = ("-xptx", "*.ptx") if image.is_ptx else ("-xelf", "*.cubin")
    with scratch() as place:
        place.run("cuobjdump", [option, "all"], image.data)
        for path in place.folder.glob(pattern):
            return path.read_bytes()
    raise unreadable("cuobjdump extracted nothing from it", "Is the file damaged, or newer than cuobjdump?")


def listing_of(data: bytes, cubin: Cubin, target: str | None) -> str:
    """With comments for what nvdisasm does not print: the f of a target, and the size of a cluster."""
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
