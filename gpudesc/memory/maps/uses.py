"""The one judge of whether a tensor map suits a copy instruction, an MMA operand or a tile.

`TensorMap.check` and `scan` both call it. They differ only in how much they know of the map and of the operands.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.bits.known import KnownBits, signed
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, explain, rule
from gpudesc.geometry.mistakes import rows_off_period
from gpudesc.geometry.storage import CHUNK, Storage
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.tensor import FOUR_ROWS
from gpudesc.intrinsics.vocabulary import Mode, Reduction, Space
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

explain(
    OPERAND,
    why="""The host's tensor map decides how TMA lays a box out in shared memory, and the kernel's descriptor decides
        how the MMA reads it. Nothing on the GPU compares them. If the swizzle or the width of a row differs, the MMA
        reads the elements in the wrong places, and only the numbers show it.""",
    example="""
        - TiledMap(type="bf16", dims=(4096, 4096), box=(32, 128), swizzle="64B").check(
        + TiledMap(type="bf16", dims=(4096, 4096), box=(64, 128), swizzle="128B").check(
              SmemDescriptor(stride_byte_offset=1024, swizzle="128B")
          )
    """,
    fix="""Use one swizzle for both, and make the box's inner size as wide as that swizzle: 64 elements of bf16 for
        128B. `gpudesc tile` gives a box and descriptors that agree.""",
    exceptions="""`scan` needs the map from `--map`, unless the kernel builds it. It accepts memory that is reused for
        another layout, and a tile that threads rewrite before the MMA. A box with fewer rows than the MMA reads gives a
        warning. An interleaved map is not compared.""",
)
explain(
    COPY,
    why="""A tensor copy states its rank and its mode again, and ptxas cannot compare them with a map that the host
        makes. Coordinates count elements, with the innermost dimension first, and the first must put the box on a
        multiple of 16 bytes in global memory.""",
    example="""
          TiledMap(type="bf16", dims=(4096, 4096), box=(64, 128), swizzle="128B").check(
        -     TensorLoad(dst="%dst", tensor_map="%map", coordinates=(4, 0), mbarrier="%mbar")
        +     TensorLoad(dst="%dst", tensor_map="%map", coordinates=(8, 0), mbarrier="%mbar")
          )
    """,
    fix="""Give one coordinate for each dimension of the map, and start a box of 16-bit elements on a multiple of 8. To
        read from elsewhere, load a wider box.""",
    exceptions="""`scan` needs the map from `--map`, unless the kernel builds it, and passes a coordinate whose low bits
        it does not know. It gives a note for a map that no copy uses.""",
)

COORDINATE_BITS = 32

# The swizzles that move pieces larger than a chunk, and the bytes in a piece.
_PIECE_BYTES = {Swizzle.B128_ATOM32: 32, Swizzle.B128_ATOM32_FLIP8: 32, Swizzle.B128_ATOM64: 64}
_PIXELS_OF_W128 = 128
_ROWS_OF_GATHER = 4
_WIDE_MODES = (Mode.IM2COL_W, Mode.IM2COL_W_128)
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
    """The arguments of a legal tensor map on which its uses depend. `class_name` is that of its public class."""

    class_name: str
    type: DataType
    rank: int
    element_strides: tuple[int, ...]
    interleave: Interleave
    swizzle: Swizzle
    window: Window
    # The tensor's size in dimension 0, if it is known.
    inner_dim: int | None = None
    # Whether it was read from bytes as plain im2col, but could be a wide map, whose bytes are unknown.
    may_be_wide: bool = False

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

    def box_elements(self, mode: object = Mode.TILE) -> int | None:
        """The elements that one copy in this mode moves, or None if that is not modelled."""
        if self.interleave is not Interleave.NONE or (self.may_be_wide and mode in _WIDE_MODES):
            return None
        return (_ROWS_OF_GATHER if mode in FOUR_ROWS else self.rows) * inner_size(self.window)[1]


class KnownMap(NamedTuple):
    """What is known of a tensor map, with the `name` by which messages call it.

    A kernel that edits a map with tensormap.replace may reveal only its type or its swizzle. Then `whole` is None.
    """

    name: str
    whole: LegalMap | None = None
    swizzle: Swizzle | None = None
    type: DataType | None = None

    @classmethod
    def of(cls, whole: LegalMap, name: str = "the map") -> "KnownMap":
        return cls(name, whole, whole.swizzle, whole.type)


# A map and what reads its boxes


def layout_findings(known: KnownMap, swizzle: Swizzle, reader: str, *, is_tile: bool = False) -> Iterator[Finding]:
    """Whether a map writes the swizzle and the row width that `reader`, which has this `swizzle`, expects."""
    if known.swizzle and known.swizzle is not swizzle:
        message = f"{known.name} writes swizzle {known.swizzle}, but {reader} reads {swizzle}"
        yield OPERAND.error(message, "Use one for both.")
        return
    if not known.whole:
        return
    if known.whole.interleave is not Interleave.NONE:
        yield OPERAND.note(f"{known.name} is interleaved, so its layout was not compared")
        return
    name, elements = inner_size(known.whole.window)
    atom, bits = ATOMS[swizzle], shared_bits(known.whole.type)
    if (row_bytes := elements * bits // 8) != atom.width:
        message = f"{known.name} writes rows of {row_bytes} bytes, but {reader} reads rows of {atom.width}"
        fix = f"Set {name} to {atom.width * 8 // bits}"
        if swizzle is Swizzle.NONE and row_bytes % atom.size == 0 and not is_tile:
            yield OPERAND.warning(message, f"{fix}, unless the tensor itself is stored in blocks of 8 x 16 bytes.")
        else:
            yield OPERAND.error(message, f"{fix}.")


def descriptor_findings(m: LegalMap, descriptor: SmemDescriptor | WgmmaDescriptor) -> Iterator[Finding]:
    """`layout_findings`, and checks that assume one box is one aligned tile. `scan` sees the real addresses."""
    mismatches = list(layout_findings(KnownMap.of(m), descriptor.swizzle, "the descriptor"))
    yield from mismatches
    # Until the rows agree, nothing says which strides and alignment are right.
    if mismatches:
        return
    atom, rows = ATOMS[descriptor.swizzle], m.rows
    if rows > atom.rows:
        yield from _offset_findings(descriptor)
    if rows > 1 and rows % atom.rows:
        yield OPERAND.warning(f"the box has {rows} rows, but an MMA reads them {atom.rows} at a time")
    if not descriptor.base_offset and rows_off_period(descriptor.swizzle, descriptor.start_address):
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
    yield from layout_findings(KnownMap.of(m), tiling.swizzle, "the tile", is_tile=True)
    if Storage(m.type.bits, padded=m.type in PADDED) != tiling.storage:
        held = f"padded {tiling.type}" if tiling.storage.padded else tiling.type
        yield OPERAND.warning(f"the map moves {m.type} elements, but the tile holds {held}")
    if m.rows > 1 and not _fills_whole_atoms(m, tiling):
        message = f"boxes of {m.rows} rows do not fill the tile's {tiling.rows} rows in whole atoms"
        yield OPERAND.error(message, f"Use the box {tiling.box}.")


def _fills_whole_atoms(m: LegalMap, tiling: Tiling) -> bool:
    """Whether boxes tile evenly: each is part of a column of atoms or, in a third dimension, several whole ones."""
    rows = m.rows
    if tiling.rows % rows == 0 and rows % tiling.atom.rows == 0:
        return True
    columns_in_box, spare_rows = divmod(rows, tiling.rows)
    return m.rank > 2 and spare_rows == 0 and tiling.atom_columns % columns_in_box == 0


# A map and a copy through it


def copy_findings(
    known: KnownMap, copy: Draft, first_coordinate: KnownBits, target: Target | None, shared_address: int | None = None
) -> Iterator[Finding]:
    """Whether a tensor load, prefetch, store or reduce suits its map. Whatever is not known passes.

    A `shared_address` off the swizzle's period earns a warning, since an MMA may read the box. Leave it out if you can
    see the MMAs: a tile may lie off the period, and several copies may fill one atom.
    """
    fields, whole = copy.fields, known.whole
    mode, is_write = fields["mode"], "src" in fields
    if whole and whole.may_be_wide and mode in _WIDE_MODES:
        # Most scans have no map from bytes, and need not declare that format.
        from gpudesc.memory.maps.format import BYTES

        yield BYTES.note(f"the copy was not compared: what marks the bytes of a map for mode {mode} is unknown")
        return
    if whole and copy.form and isinstance(mode, Mode):
        if (rank := copy.form.number("rank")) != whole.rank:
            yield COPY.error(f"the copy is {rank}d, but {known.name} has rank {whole.rank}")
        yield from _mode_findings(whole, mode)
    if known.type and not (whole and whole.interleave is not Interleave.NONE):
        yield from _start_findings(known.name, known.type, first_coordinate, target, is_write=is_write)
    if known.swizzle and shared_address is not None:
        yield from _address_findings(known.swizzle, shared_address)
    if "dst" in fields:
        yield from _load_findings(known, fields["space"], target)
    if is_write:
        yield from _write_findings(known, fields.get("reduction"))
    if is_write and whole:
        yield from _tail_findings(whole, first_coordinate)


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


def _mode_findings(m: LegalMap, mode: Mode) -> Iterator[Finding]:
    modes = _modes(m.window)
    if mode not in modes:
        yield COPY.error(f"the copy's mode is {mode}, but a {m.class_name} like this needs {one_of(modes)}")
    elif mode in FOUR_ROWS and isinstance(m.window, Tiled) and m.window.box[1:2] != (1,):
        yield COPY.error(f"mode {mode} needs a box of 1 in dimension 1", "Set box[1] to 1.")


def _start_multiple(type: DataType, target: Target | None, *, is_write: bool) -> tuple[int, str]:
    """What a copy's first coordinate must be a multiple of, and why."""
    if type is D.B6X16_P32 and is_write and target in (Target.SM_103A, None):
        return _HALF_ROW, f"for type {type}"
    if type in PADDED:
        return PADDED_INNER_SIZE, f"for type {type}"
    return ROW_UNIT * 8 // type.bits, f"so that the box starts on {ROW_UNIT} bytes"


def _exactly(coordinate: KnownBits) -> int | None:
    return signed(coordinate.value, COORDINATE_BITS) if coordinate.mask.bit_count() == COORDINATE_BITS else None


def _start_findings(
    name: str, type: DataType, coordinate: KnownBits, target: Target | None, *, is_write: bool
) -> Iterator[Finding]:
    multiple, why = _start_multiple(type, target, is_write=is_write)
    if coordinate.covers(multiple - 1) and (excess := coordinate.value % multiple):
        first, hint = _exactly(coordinate), f"The elements of {name} are {type}."
        value = f"{excess} past a multiple of {multiple}" if first is None else first
        fix = "" if first is None else f" Use {first - excess} or {first - excess + multiple}."
        yield COPY.error(f"coordinates[0] is {value}, must be a multiple of {multiple} {why}", hint + fix)


def _address_findings(swizzle: Swizzle, address: int) -> Iterator[Finding]:
    piece = _PIECE_BYTES.get(swizzle, CHUNK)
    if address % piece:
        yield COPY.error(f"the shared-memory address is {address}, must be a multiple of {piece} for swizzle {swizzle}")
    elif swizzle in ATOMS and address % (period := ATOMS[swizzle].size):
        message = f"the shared-memory address {address} is off the {period}-byte period of swizzle {swizzle}"
        yield COPY.warning(message, f"Align it to {period} if an MMA reads the tile.")


def _load_findings(m: KnownMap, space: object, target: Target | None) -> Iterator[Finding]:
    if target is Target.SM_120A and space is Space.CLUSTER and (m.type in PACKED or m.swizzle in _PIECE_BYTES):
        yield COPY.error("sm_120a loads packed types and swizzle atoms into shared::cta only")
    if m.type is D.B6X16_P32 and m.swizzle is Swizzle.B128_ATOM64:
        yield COPY.error(f"type {m.type} with swizzle {m.swizzle} can only be stored")


def _write_findings(m: KnownMap, reduction: object) -> Iterator[Finding]:
    if m.type is D.B4X16_P64:
        yield COPY.error(f"type {m.type} can only be loaded")
    if m.swizzle is Swizzle.B128_ATOM32_FLIP8:
        yield COPY.error(f"swizzle {m.swizzle} can only be loaded")
    if m.whole and not isinstance(m.whole.window, Tiled):
        lowers, uppers = corners(m.whole.window)
        if min(lowers) < 0 or max(uppers) > 0:
            yield COPY.error("a store needs a lower corner of at least 0 and an upper corner of at most 0")
    if m.type and isinstance(reduction, Reduction) and m.type not in (types := _REDUCIBLE[reduction]):
        yield COPY.error(f"reduction {reduction} needs type {one_of(types)}, not {m.type}")


def _tail_findings(m: LegalMap, coordinate: KnownBits) -> Iterator[Finding]:
    """A note if a store may cross the end of a row, which an H100 is reported to clip only in units of 16 bytes."""
    if m.inner_dim is None or m.interleave is not Interleave.NONE:
        return
    row_bytes = m.inner_dim * m.type.bits // 8
    first, (_, width) = _exactly(coordinate), inner_size(m.window)
    if row_bytes % ROW_UNIT and (first is None or first < m.inner_dim < first + width):
        padding = -row_bytes % ROW_UNIT
        message = f"a row of the tensor ends after {row_bytes} bytes, which is no multiple of {ROW_UNIT}"
        message += f", so a box that crosses its end may overwrite the next {count(padding, 'byte')}"
        yield COPY.note(message, "The ISA clips the store, but an H100 is reported not to. Keep only padding there.")
