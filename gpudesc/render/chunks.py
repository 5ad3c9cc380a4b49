"""The part of a layout that its pictures show: the first two atoms each way, in 16-byte chunks."""

from typing import NamedTuple

from gpudesc.enums import Swizzle
from gpudesc.memory import Layout

LINE = 128


class Chunk(NamedTuple):
    """`row` and `column` place it in the operand; `label` is the "mn,k" of its first element."""

    row: int
    column: int
    address: int
    label: str


def shown_chunks(layout: Layout) -> list[Chunk]:
    atom = layout._atom
    rows, size = min(layout._extent[0], 2 * atom.rows), min(layout._row_bytes, max(2 * atom.width, 64))
    return [
        Chunk(row, byte // 16, layout._locate(row, byte), "{},{}".format(*layout._first_element(row, byte)))
        for row in range(rows)
        for byte in range(0, size, 16)
    ]


def by_line(chunks: list[Chunk]) -> dict[int, dict[int, list[Chunk]]]:
    """The chunks in each slot of each 128-byte line of shared memory, in address order."""
    lines: dict[int, dict[int, list[Chunk]]] = {}
    for chunk in sorted(chunks, key=lambda chunk: chunk.address):
        lines.setdefault(chunk.address // LINE * LINE, {}).setdefault(chunk.address % LINE // 16, []).append(chunk)
    return lines


def heading(layout: Layout) -> str:
    swizzle = layout.descriptor.swizzle
    mode = "no swizzle" if swizzle is Swizzle.NONE else f"{swizzle} swizzle"
    return f"{layout.shape[0]} x {layout.shape[1]} {layout.type}, {layout.major.upper()}-major, {mode}"


def swizzle_words(layout: Layout) -> str:
    atom, base = layout._atom, layout.descriptor.base_offset
    shape = f"An atom is {atom.rows} rows of {atom.width} bytes"
    if not atom.mask:
        return f"{shape}, stored one after another."
    line = f"({'(n - ' + str(base) + ')' if base else 'n'} mod {atom.mask + 1})"
    return f"{shape}. On 128-byte line n, the chunk for slot s moves to slot s XOR {'2*' * (atom.shift - 4)}{line}."
