"""Whether a tensor map agrees with what uses it: an MMA operand, a tile, or a copy instruction."""

from collections.abc import Iterator
from typing import Any

from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, errors_in, rule
from gpudesc.intrinsics import Mode, Reduction, Space, TensorLoad, TensorReduce
from gpudesc.intrinsics.operands import constant
from gpudesc.intrinsics.tensor import FOUR_ROWS, TensorCopy, TensorWrite
from gpudesc.memory.map_enums import PACKED, PADDED, DataType, Interleave, WideMode
from gpudesc.memory.map_rules import corners, inner_box, shared_bits, span_of
from gpudesc.memory.tile import Tile
from gpudesc.phrases import one_of
from gpudesc.swizzles import ATOMS
from gpudesc.targets import Target

OPERAND = rule(
    "tensormap.operand", "5.5.7, 9.7.18.3", "A map writes the layout that the tile or the MMA descriptor reads"
)
COPY = rule("tensormap.copy", "9.7.10.28.5", "A copy's rank, mode, direction and coordinates suit its map")

D = DataType
_ATOM_BYTES = {Swizzle.B128_ATOM32: 32, Swizzle.B128_ATOM32_FLIP8: 32, Swizzle.B128_ATOM64: 64}
_HALVES = (D.F16, D.BF16)
_FLOATS = (D.F32, D.F32_FTZ, D.TF32, D.TF32_FTZ)
_INTEGERS = (D.U32, D.S32, D.U64, D.S64)
_REDUCIBLE = {
    Reduction.ADD: (D.U32, D.S32, D.U64, *_HALVES, *_FLOATS),
    **dict.fromkeys((Reduction.MIN, Reduction.MAX), (*_INTEGERS, *_HALVES)),
    **dict.fromkeys((Reduction.INC, Reduction.DEC), (D.U32,)),
    **dict.fromkeys((Reduction.AND, Reduction.OR, Reduction.XOR), _INTEGERS),
}


def _rows(m: Any) -> int:
    if not hasattr(m, "box"):
        return 128 if getattr(m, "mode", None) is WideMode.W128 else int(m.pixels_per_column)
    rows = 1
    for size, step in zip(m.box[1:], m.element_strides[1:], strict=True):
        rows *= -(-size // step)
    return rows


def _feeds(m: Any, swizzle: Swizzle, reader: str) -> Iterator[Finding]:
    if m.swizzle is not swizzle:
        yield OPERAND.error(
            f"the map writes swizzle {m.swizzle}, but the {reader} reads {swizzle}", "Use one for both."
        )
    if m.interleave is not Interleave.NONE:
        yield OPERAND.warning("the map is interleaved, so its layout was not compared")
        return
    (name, size), width, bits = inner_box(m), ATOMS[swizzle].width, shared_bits(m.type)
    if size * bits != width * 8:
        message = f"{name} is {size * bits // 8} bytes, but the {reader} reads rows of exactly {width}"
        yield OPERAND.error(message, f"Set {name} to {width * 8 // bits}.")


def descriptor_findings(m: Any, descriptor: SmemDescriptor | WgmmaDescriptor) -> Iterator[Finding]:
    if mismatches := [*_feeds(m, descriptor.swizzle, "descriptor")]:
        # Until the rows agree, nothing says which strides and alignment are right.
        yield from mismatches
        if errors_in(mismatches):
            return
    atom = ATOMS[descriptor.swizzle]
    if descriptor.swizzle is Swizzle.NONE:
        offsets = descriptor.leading_byte_offset, descriptor.stride_byte_offset
        if atom.size not in offsets and _rows(m) > atom.rows:
            yield OPERAND.warning(f"TMA puts each 8 rows {atom.size} bytes after the last, but neither offset is that")
    elif descriptor.stride_byte_offset != atom.size and _rows(m) > atom.rows:
        message = (
            f"TMA puts each {atom.rows} rows {atom.size} bytes after the last, but the SBO"
            f" is {descriptor.stride_byte_offset}"
        )
        hint = f"Set stride_byte_offset to {atom.size}, unless the MMA is meant to skip rows."
        if descriptor.leading_byte_offset == atom.size:
            hint = f"The LBO is {atom.size}: are the two swapped? {hint}"
        yield OPERAND.warning(message, hint)
    if _rows(m) > 1 and _rows(m) % atom.rows:
        yield OPERAND.warning(f"the box has {_rows(m)} rows, but an MMA reads them {atom.rows} at a time")
    # The start may step along a row, or by whole atoms, but a step of whole rows means a misplaced tile.
    if not descriptor.base_offset and descriptor.start_address % atom.size >= atom.width:
        message = f"the descriptor starts at {descriptor.start_address}, off the {atom.size}-byte period of its swizzle"
        yield OPERAND.error(message, f"Align the tile to {atom.size} bytes.")


def tile_findings(m: Any, tile: Tile) -> Iterator[Finding]:
    yield from _feeds(m, tile.swizzle, "tile")
    storage = tile._storage
    if (m.type.bits, m.type in PADDED) != storage:
        packing = "padded " if storage.padded else ""
        yield OPERAND.warning(f"the map moves {m.type} elements, but the tile holds {packing}{tile.type}")
    # One box may hold part of a column of atoms, or several whole columns.
    rows, columns = _rows(m), tile.bytes // (tile._rows * span_of(tile.swizzle))
    whole_columns = rows % tile._rows == 0 and columns % (rows // tile._rows or 1) == 0 and len(m.dims) > 2
    if rows > 1 and not (whole_columns or (tile._rows % rows == 0 and rows % tile._atom.rows == 0)):
        yield OPERAND.error(
            f"boxes of {rows} rows do not fill the tile's {tile._rows} rows in whole atoms", f"Use the box {tile.box}."
        )


def copy_findings(m: Any, copy: TensorCopy, target: Target | None) -> Iterator[Finding]:
    own: Any = copy
    if copy.rank != len(m.dims):
        yield COPY.error(f"the copy is {copy.rank}d, but the map has rank {len(m.dims)}")
    wide = {WideMode.W: (Mode.IM2COL_W,), WideMode.W128: (Mode.IM2COL_W_128,)}
    modes = (Mode.TILE, *FOUR_ROWS) if hasattr(m, "box") else wide[m.mode] if hasattr(m, "mode") else (Mode.IM2COL,)
    if own.mode not in modes:
        yield COPY.error(f"the copy's mode is {own.mode}, but a {type(m).__name__} like this needs {one_of(modes)}")
    elif own.mode in FOUR_ROWS and m.box[1:2] != (1,):
        yield COPY.error(f"mode {own.mode} needs a box of 1 in dimension 1", "Set box[1] to 1.")
    first, multiple = constant(own.coordinates[0]), 128 if m.type in PADDED else 128 // m.type.bits
    if m.type is D.B6X16_P32 and isinstance(copy, TensorWrite) and target in (Target.SM_103A, None):
        multiple = 64
    if first and first % multiple and m.interleave is Interleave.NONE:
        why = f"for type {m.type}" if m.type in PADDED else "so that the box starts on 16 bytes"
        hint = f"Use {first - first % multiple} or {first + -first % multiple}."
        yield COPY.error(f"coordinates[0] is {first}, must be a multiple of {multiple} {why}", hint)
    address = constant(getattr(copy, "dst", getattr(copy, "src", None)))
    if address and address % (atom := _ATOM_BYTES.get(m.swizzle, 16)):
        yield COPY.error(
            f"the shared-memory address is {address}, must be a multiple of {atom} for swizzle {m.swizzle}"
        )
    elif address and m.swizzle in ATOMS and address % (period := ATOMS[m.swizzle].size):
        message = f"the shared-memory address {address} is off the {period}-byte period of swizzle {m.swizzle}"
        yield COPY.warning(message, f"Align it to {period} if an MMA reads the tile.")
    if (
        target is Target.SM_120A
        and getattr(copy, "space", None) is Space.CLUSTER
        and (m.type in PACKED or m.swizzle in _ATOM_BYTES)
    ):
        yield COPY.error("sm_120a loads packed types and swizzle atoms into shared::cta only")
    if isinstance(copy, TensorWrite):
        yield from _write_findings(m, copy)
    elif isinstance(copy, TensorLoad) and (m.type, m.swizzle) == (D.B6X16_P32, Swizzle.B128_ATOM64):
        yield COPY.error(f"type {m.type} with swizzle {m.swizzle} can only be stored")


def _write_findings(m: Any, copy: TensorWrite) -> Iterator[Finding]:
    if m.type is D.B4X16_P64:
        yield COPY.error(f"type {m.type} can only be loaded")
    if m.swizzle is Swizzle.B128_ATOM32_FLIP8:
        yield COPY.error(f"swizzle {m.swizzle} can only be loaded")
    if not hasattr(m, "box"):
        lowers, uppers = corners(m)
        if min(lowers) < 0 or max(uppers) > 0:
            yield COPY.error("a store needs a lower corner of at least 0 and an upper corner of at most 0")
    if isinstance(copy, TensorReduce) and m.type not in _REDUCIBLE[copy.reduction]:
        yield COPY.error(f"reduction {copy.reduction} needs type {one_of(_REDUCIBLE[copy.reduction])}, not {m.type}")
