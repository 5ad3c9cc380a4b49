"""Whether a tensor map agrees with what uses it: an MMA operand, a tile, or a copy instruction."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, errors_in, rule
from gpudesc.geometry.storage import CHUNK, Storage
from gpudesc.intrinsics import Mode, Reduction, Space, TensorLoad, TensorPrefetch, TensorReduce
from gpudesc.intrinsics.model.operands import constant
from gpudesc.intrinsics.tensor import FOUR_ROWS, TensorWrite
from gpudesc.memory.map_enums import PACKED, PADDED, DataType, Interleave, WideMode
from gpudesc.memory.maps.arguments import Im2col, Im2colWide, Tiled, Window, corners, inner_size
from gpudesc.memory.maps.limits import PADDED_INNER_SIZE, ROW_UNIT, box_rows, shared_bits
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import count, one_of
from gpudesc.swizzles import ATOMS
from gpudesc.targets import Target

OPERAND = rule(
    "tensormap.operand", "5.5.7, 9.7.18.3", "A map writes the layout that the tile or the MMA descriptor reads"
)
COPY = rule("tensormap.copy", "9.7.10.28.5", "A copy's rank, mode, direction and coordinates suit its map")

MappedCopy: TypeAlias = TensorLoad | TensorPrefetch | TensorWrite

# The swizzles that move pieces larger than a chunk, and the bytes in a piece.
_PIECE_BYTES = {Swizzle.B128_ATOM32: 32, Swizzle.B128_ATOM32_FLIP8: 32, Swizzle.B128_ATOM64: 64}
_PIXELS_OF_W128 = 128
# sm_103a may start a store of 6-bit elements halfway through a padded row.
_HALF_ROW = PADDED_INNER_SIZE // 2

D = DataType
_REDUCIBLE = {
    Reduction.ADD: (D.U32, D.S32, D.U64, D.F16, D.BF16, D.F32, D.F32_FTZ, D.TF32, D.TF32_FTZ),
    Reduction.MIN: (D.U32, D.S32, D.U64, D.S64, D.F16, D.BF16),
    Reduction.MAX: (D.U32, D.S32, D.U64, D.S64, D.F16, D.BF16),
    Reduction.INC: (D.U32,),
    Reduction.DEC: (D.U32,),
    Reduction.AND: (D.U32, D.S32, D.U64, D.S64),
    Reduction.OR: (D.U32, D.S32, D.U64, D.S64),
    Reduction.XOR: (D.U32, D.S32, D.U64, D.S64),
}


class LegalMap(NamedTuple):
    """As much of a map without errors as its uses depend on. Messages call it by `class_name`."""

    class_name: str
    type: DataType
    rank: int
    element_strides: tuple[int, ...]
    interleave: Interleave
    swizzle: Swizzle
    window: Window
    # The tensor's size in dimension 0, if it is known.
    inner_dim: int | None = None

    @property
    def rows(self) -> int:
        """The rows that one copy fills in shared memory."""
        match self.window:
            case Tiled(box):
                return box_rows(box, self.element_strides)
            case Im2colWide(mode=WideMode.W128):
                return _PIXELS_OF_W128
            case _:
                return self.window.pixels_per_column


def _row_findings(m: LegalMap, swizzle: Swizzle, reader: str) -> Iterator[Finding]:
    """Whether the map writes rows as a reader with this swizzle takes them."""
    if m.swizzle is not swizzle:
        message = f"the map writes swizzle {m.swizzle}, but the {reader} reads {swizzle}"
        yield OPERAND.error(message, "Use one for both.")
    if m.interleave is not Interleave.NONE:
        yield OPERAND.warning("the map is interleaved, so its layout was not compared")
        return
    name, size = inner_size(m.window)
    width, bits = ATOMS[swizzle].width, shared_bits(m.type)
    if size * bits != width * 8:
        message = f"{name} is {size * bits // 8} bytes, but the {reader} reads rows of exactly {width}"
        yield OPERAND.error(message, f"Set {name} to {width * 8 // bits}.")


def descriptor_findings(m: LegalMap, descriptor: SmemDescriptor | WgmmaDescriptor) -> Iterator[Finding]:
    mismatches = list(_row_findings(m, descriptor.swizzle, "descriptor"))
    yield from mismatches
    # Until the rows agree, nothing says which strides and alignment are right.
    if errors_in(mismatches):
        return
    atom, rows = ATOMS[descriptor.swizzle], m.rows
    if rows > atom.rows:
        yield from _offset_findings(descriptor)
    if rows > 1 and rows % atom.rows:
        yield OPERAND.warning(f"the box has {rows} rows, but an MMA reads them {atom.rows} at a time")
    # The start may step along a row, or by whole atoms, but a step of whole rows means a misplaced tile.
    if not descriptor.base_offset and descriptor.start_address % atom.size >= atom.width:
        message = f"the descriptor starts at {descriptor.start_address}, off the {atom.size}-byte period of its swizzle"
        yield OPERAND.error(message, f"Align the tile to {atom.size} bytes.")


def _offset_findings(descriptor: SmemDescriptor | WgmmaDescriptor) -> Iterator[Finding]:
    """Whether the descriptor steps from atom to atom as TMA stacks them."""
    atom = ATOMS[descriptor.swizzle]
    lbo, sbo = descriptor.leading_byte_offset, descriptor.stride_byte_offset
    stacking = f"TMA puts each {atom.rows} rows {atom.size} bytes after the last"
    if descriptor.swizzle is Swizzle.NONE:
        # Which offset steps across rows depends on the major-ness, which a descriptor does not hold.
        if atom.size not in (lbo, sbo):
            yield OPERAND.warning(f"{stacking}, but neither offset is that")
    elif sbo != atom.size:
        hint = f"Set stride_byte_offset to {atom.size}, unless the MMA is meant to skip rows."
        if lbo == atom.size:
            hint = f"The LBO is {atom.size}: are the two swapped? {hint}"
        yield OPERAND.warning(f"{stacking}, but the SBO is {sbo}", hint)


def tile_findings(m: LegalMap, tiling: Tiling) -> Iterator[Finding]:
    yield from _row_findings(m, tiling.swizzle, "tile")
    if Storage(m.type.bits, padded=m.type in PADDED) != tiling.storage:
        held = f"padded {tiling.type}" if tiling.storage.padded else tiling.type
        yield OPERAND.warning(f"the map moves {m.type} elements, but the tile holds {held}")
    if m.rows > 1 and not _fills_whole_atoms(m, tiling):
        message = f"boxes of {m.rows} rows do not fill the tile's {tiling.rows} rows in whole atoms"
        yield OPERAND.error(message, f"Use the box {tiling.box}.")


def _fills_whole_atoms(m: LegalMap, tiling: Tiling) -> bool:
    """One box may hold part of a column of atoms, or, with a third dimension to step along, several whole columns."""
    rows = m.rows
    if tiling.rows % rows == 0 and rows % tiling.atom.rows == 0:
        return True
    columns_in_box, spare_rows = divmod(rows, tiling.rows)
    return m.rank > 2 and spare_rows == 0 and tiling.atom_columns % columns_in_box == 0


def copy_findings(m: LegalMap, copy: MappedCopy, target: Target | None) -> Iterator[Finding]:
    if copy.rank != m.rank:
        yield COPY.error(f"the copy is {copy.rank}d, but the map has rank {m.rank}")
    yield from mode_findings(m, copy.mode)
    yield from _start_findings(m, copy, target)
    if isinstance(copy, TensorLoad):
        yield from _load_findings(m, copy, target)
    elif isinstance(copy, TensorWrite):
        yield from _write_findings(m, copy)


def _modes(window: Window) -> tuple[Mode, ...]:
    match window:
        case Tiled():
            return Mode.TILE, *FOUR_ROWS
        case Im2col():
            return (Mode.IM2COL,)
        case Im2colWide(mode=WideMode.W128):
            return (Mode.IM2COL_W_128,)
        case _:
            return (Mode.IM2COL_W,)


def mode_findings(m: LegalMap, mode: Mode) -> Iterator[Finding]:
    modes = _modes(m.window)
    if mode not in modes:
        yield COPY.error(f"the copy's mode is {mode}, but a {m.class_name} like this needs {one_of(modes)}")
    elif mode in FOUR_ROWS and isinstance(m.window, Tiled) and m.window.box[1:2] != (1,):
        yield COPY.error(f"mode {mode} needs a box of 1 in dimension 1", "Set box[1] to 1.")


def start_multiple(type: DataType, target: Target | None, *, is_write: bool) -> tuple[int, str]:
    """What a copy's first coordinate must be a multiple of, and why."""
    if type is D.B6X16_P32 and is_write and target in (Target.SM_103A, None):
        return _HALF_ROW, f"for type {type}"
    if type in PADDED:
        return PADDED_INNER_SIZE, f"for type {type}"
    return ROW_UNIT * 8 // type.bits, f"so that the box starts on {ROW_UNIT} bytes"


def _start_findings(m: LegalMap, copy: MappedCopy, target: Target | None) -> Iterator[Finding]:
    first = constant(next(iter(copy.coordinates)))
    if first is None or m.interleave is not Interleave.NONE:
        return
    multiple, why = start_multiple(m.type, target, is_write=isinstance(copy, TensorWrite))
    if excess := first % multiple:
        hint = f"Use {first - excess} or {first - excess + multiple}."
        yield COPY.error(f"coordinates[0] is {first}, must be a multiple of {multiple} {why}", hint)


def _address_findings(swizzle: Swizzle, address: int | None) -> Iterator[Finding]:
    if address is None:
        return
    piece = _PIECE_BYTES.get(swizzle, CHUNK)
    if address % piece:
        yield COPY.error(f"the shared-memory address is {address}, must be a multiple of {piece} for swizzle {swizzle}")
    elif swizzle in ATOMS and address % (period := ATOMS[swizzle].size):
        message = f"the shared-memory address {address} is off the {period}-byte period of swizzle {swizzle}"
        yield COPY.warning(message, f"Align it to {period} if an MMA reads the tile.")


def _load_findings(m: LegalMap, load: TensorLoad, target: Target | None) -> Iterator[Finding]:
    yield from _address_findings(m.swizzle, constant(load.dst))
    if target is Target.SM_120A and load.space is Space.CLUSTER and (m.type in PACKED or m.swizzle in _PIECE_BYTES):
        yield COPY.error("sm_120a loads packed types and swizzle atoms into shared::cta only")
    if m.type is D.B6X16_P32 and m.swizzle is Swizzle.B128_ATOM64:
        yield COPY.error(f"type {m.type} with swizzle {m.swizzle} can only be stored")


def _write_findings(m: LegalMap, write: TensorWrite) -> Iterator[Finding]:
    yield from _address_findings(m.swizzle, constant(write.src))
    if m.type is D.B4X16_P64:
        yield COPY.error(f"type {m.type} can only be loaded")
    if m.swizzle is Swizzle.B128_ATOM32_FLIP8:
        yield COPY.error(f"swizzle {m.swizzle} can only be loaded")
    if not isinstance(m.window, Tiled):
        lowers, uppers = corners(m.window)
        if min(lowers) < 0 or max(uppers) > 0:
            yield COPY.error("a store needs a lower corner of at least 0 and an upper corner of at most 0")
    yield from _tail_findings(m, write)
    if isinstance(write, TensorReduce):
        types = _REDUCIBLE[write.reduction]
        if m.type not in types:
            yield COPY.error(f"reduction {write.reduction} needs type {one_of(types)}, not {m.type}")


def _tail_findings(m: LegalMap, write: TensorWrite) -> Iterator[Finding]:
    """A store is clipped to the tensor only in whole units of 16 bytes, as Triton's users report of an H100."""
    if m.inner_dim is None or m.interleave is not Interleave.NONE:
        return
    row_bytes = m.inner_dim * m.type.bits // 8
    first, (_, width) = constant(next(iter(write.coordinates))), inner_size(m.window)
    if row_bytes % ROW_UNIT and (first is None or first < m.inner_dim < first + width):
        padding = -row_bytes % ROW_UNIT
        message = f"a row of the tensor ends after {row_bytes} bytes, which is no multiple of {ROW_UNIT}"
        message += f", so a box that crosses its end may overwrite the next {count(padding, 'byte')}"
        yield COPY.note(message, "The ISA clips the store, but an H100 is reported not to. Keep only padding there.")
