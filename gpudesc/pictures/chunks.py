"""The part of a layout that its pictures show: the first two atoms each way, in 16-byte chunks."""

from typing import NamedTuple

from gpudesc.enums import Swizzle
from gpudesc.geometry.footprint import Footprint
from gpudesc.geometry.operand import TypedFootprint
from gpudesc.geometry.storage import CHUNK
from gpudesc.swizzles import LINE

CHUNKS_PER_LINE = LINE // CHUNK


class Chunk(NamedTuple):
    """16 bytes of an operand, at a `row` and `column` of it. `label` is the "mn,k" of the first element."""

    row: int
    column: int
    address: int
    label: str


def shown_chunks(operand: TypedFootprint) -> list[Chunk]:
    footprint, atom = operand.footprint, operand.footprint.atom
    rows, size = min(footprint.rows, 2 * atom.rows), min(footprint.row_bytes, max(2 * atom.width, 4 * CHUNK))
    return [
        Chunk(row, byte // CHUNK, footprint.address(row, byte), "{},{}".format(*operand.element_at(row, byte)))
        for row in range(rows)
        for byte in range(0, size, CHUNK)
    ]


def by_line(chunks: list[Chunk]) -> dict[int, dict[int, list[Chunk]]]:
    """The chunks in each slot of each 128-byte line of shared memory, in address order."""
    lines: dict[int, dict[int, list[Chunk]]] = {}
    for chunk in sorted(chunks, key=lambda chunk: chunk.address):
        lines.setdefault(chunk.address // LINE * LINE, {}).setdefault(chunk.address % LINE // CHUNK, []).append(chunk)
    return lines


def heading(operand: TypedFootprint) -> str:
    footprint, (mn, k) = operand.footprint, operand.shape
    mode = "no swizzle" if footprint.swizzle is Swizzle.NONE else f"{footprint.swizzle} swizzle"
    return f"{mn} x {k} {operand.type}, {footprint.major.upper()}-major, {mode}"


def swizzle_words(footprint: Footprint) -> str:
    atom = footprint.atom
    shape = f"An atom is {atom.rows} rows of {atom.width} bytes"
    if not atom.mask:
        return f"{shape}, stored one after another."
    line = f"(n - {footprint.base_offset})" if footprint.base_offset else "n"
    slots_moved = (1 << atom.shift) // CHUNK
    factor = f"{slots_moved}*" if slots_moved > 1 else ""
    return (
        f"{shape}. On 128-byte line n, the chunk for slot s moves to slot s XOR {factor}({line} mod {atom.mask + 1})."
    )
