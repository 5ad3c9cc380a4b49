"""From pasted text to the descriptors of the layout in it, or to the reason why it has none."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import SupportsIndex

from gpudesc.arguments import Dtype, to_integer
from gpudesc.enums import ElementType, MajorName, Swizzle, to_element_type, to_major, to_swizzle
from gpudesc.findings import (
    SYNTAX,
    DescriptorError,
    InputError,
    bad_argument,
    unreadable,
)
from gpudesc.memory.notations import cute, triton
from gpudesc.memory.notations.matching import Found, matched
from gpudesc.memory.notations.printed import Given, Printed
from gpudesc.memory.storage import Packing, to_packing, to_shape
from gpudesc.pastes.lines import Writer, log_lines, writer_of
from gpudesc.phrases import quote
from gpudesc.syntax.text import to_text
from gpudesc.targets import Target, to_target

TEXT_LIMIT = 16 << 20
_MOST_COMPARED = 100
_MOST_LISTED = 8


def read_text(
    text: str | bytes,
    *,
    target: Target | str,
    shape: Iterable[SupportsIndex] | None = None,
    type: ElementType | str | Dtype | None = None,
    major: MajorName | None = None,
    swizzle: Swizzle | str | SupportsIndex | None = None,
    address: SupportsIndex | None = None,
    packing: Packing | str | None = None,
) -> Found:
    """The one layout in a text. The other arguments fill in what it leaves open."""
    given = Given(
        None if shape is None else to_shape(shape),
        None if type is None else to_element_type(type),
        None if major is None else to_major(major),
        None if swizzle is None else to_swizzle(swizzle),
        None if address is None else to_integer(address, "address"),
        to_target(target),
        to_packing(packing),
    )
    found = matched(_only_layout(text, given), given)
    for name in ("shape", "major", "swizzle"):
        said, own = getattr(given, name), getattr(found.fit.tiling, name)
        if said not in (None, own):
            raise bad_argument(f"{name} is given as {said}, but the layout's is {own}", "Leave it out.")
    return found


def _only_layout(text: str | bytes, given: Given) -> Printed:
    if not isinstance(text, str | bytes):
        raise bad_argument(f"expected the text of a layout, not {quote(text)}", "Pass str(layout).")
    if len(text) > TEXT_LIMIT:
        raise unreadable(f"the text is longer than the limit of {TEXT_LIMIT >> 20} MiB")
    by_writer: dict[Writer, list[str]] = {}
    for line in log_lines(to_text(text).split("\n")):
        writer = writer_of(line, by_writer)
        by_writer[writer] = by_writer.pop(writer, [])
        # Gluon's `rank=2` in brackets looks like a launcher's prefix.
        by_writer[writer].append(line.prefix + line.text if "NVMMA" in line.prefix else line.text)
    whole = "\n".join(line for lines in by_writer.values() for line in lines)
    readers: dict[str, Callable[[Given], Printed]] = {
        str(buffer): functools.partial(triton.read_buffer, buffer) for buffer in triton.find_buffers(whole)
    } | {match[0]: functools.partial(cute.read_layout, match) for match in cute.find_layouts(whole)}
    if not readers:
        hint = (
            "Paste a whole line such as 'Sw<3,4,3> o smem_ptr[16b](unset) o (_128,_64):(_64,_1)', or one with"
            " #ttg.nvmma_shared<{...}> or NVMMASharedLayout(...). To read a file, use --from - < FILE."
        )
        raise unreadable(f"no layout of CuTe and no NVMMA layout of Triton in {quote(whole.strip())}", hint)
    # A log may show one layout many times: for each rank, with stages and without.
    distinct: dict[object, str] = {}
    for number, (spelling, read) in enumerate(readers.items()):
        key: object = spelling
        if len(readers) > 1 and number < _MOST_COMPARED:
            with contextlib.suppress(DescriptorError):
                key = read(given).identity
        distinct.setdefault(key, spelling)
        if len(distinct) == _MOST_LISTED:
            break
    first, *others = distinct.values()
    if others:
        listed = [SYNTAX.note(f"it holds {quote(' '.join(each.split()), 300)}") for each in (first, *others)]
        raise InputError([SYNTAX.error("the text holds several layouts", "Give one of them."), *listed])
    return readers[first](given)
