"""The operands of an MMA as matrices of float64, in which every product is exact."""

import functools

import attrs
import numpy as np

from gpudesc.descriptors.reading import Reading
from gpudesc.enums import ElementType, Major
from gpudesc.geometry.footprint import Footprint
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.geometry.storage import CHUNK
from gpudesc.run.machine.shared_memory import SharedMemory
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import TYPES, Array
from gpudesc.run_rules import METADATA

# What an MMA counts as against the limit on steps.
STEPS_OF_AN_MMA = 50
_TF32_BITS = 0xFFFFE000
_TF32_METADATA = (0b0100, 0b1110)
_INT32 = np.iinfo(np.int32)


@functools.cache
def _table(element: ElementType) -> Array:
    """The value of each code."""
    if element is ElementType.B1:
        return np.array([0.0, 1.0])
    if element not in TYPES:
        raise unmodelled(f"an MMA on {element}")
    codes: Array = np.arange(1 << element.bits, dtype=np.uint8 if element.bits <= 8 else np.uint16)
    # The top bit of a ue4m3 is padding.
    return (codes & 0x7F if element is ElementType.UE4M3 else codes).view(TYPES[element].dtype).astype(np.float64)


def values_of(codes: Array, element: ElementType) -> Array:
    """From one unsigned code for each element. A tensor core ignores the low 13 bits of a tf32."""
    if element.bits == 32:
        bits = codes & _TF32_BITS if element is ElementType.TF32 else codes
        return bits.view(TYPES[element].dtype).astype(np.float64)
    return _table(element).take(codes)


def codes_in(rows: Array, bits: int, *, is_padded: bool = False) -> Array:
    """The codes of `bits` bits in rows of bytes. With padding, each 16 lie at the start of 16 bytes."""
    if bits >= 8:
        return rows.view(f"u{bits // 8}")
    if is_padded:
        rows = rows.reshape(len(rows), -1, CHUNK)[..., : CHUNK * bits // 8].reshape(len(rows), -1)
    if bits == 4:
        return np.stack([rows & 0xF, rows >> 4], axis=-1).reshape(len(rows), -1)
    each = np.unpackbits(rows, axis=1, bitorder="little").reshape(len(rows), -1, bits)
    return np.packbits(each, axis=2, bitorder="little")[..., 0]


@attrs.frozen(eq=False)
class SharedOperand:
    """What one descriptor reads. `chunks` numbers the 16-byte chunks of each row of the footprint."""

    shape: MatrixShape
    reading: Reading
    footprint: Footprint
    chunks: Array
    start: int
    end: int

    @classmethod
    def of(cls, shape: MatrixShape | None, reading: Reading) -> "SharedOperand | None":
        """None if the descriptor gives no layout."""
        footprint = shape and shape.footprint(reading)
        if not (shape and footprint):
            return None
        footprint = attrs.evolve(footprint, base_offset=reading.fields["base_offset"] or 0)
        along = np.array([footprint.plain_address(byte) for byte in range(0, footprint.row_bytes, CHUNK)])
        across = footprint.row_offset(np.arange(footprint.rows)[:, None])  # type: ignore[arg-type]
        chunks = np.asarray(footprint.atom.swizzle(across + along, footprint.base_offset)) // CHUNK
        return cls(shape, reading, footprint, chunks, int(chunks.min()) * CHUNK, (int(chunks.max()) + 1) * CHUNK)

    def bytes_in(self, shared: SharedMemory) -> Array:
        shared.check_bounds(self.start, self.end)
        rows = shared.vectors(np.uint8, CHUNK).take(self.chunks, axis=0).reshape(len(self.chunks), -1)
        return rows[:, : self.footprint.row_bytes]

    def matrix_in(self, shared: SharedMemory, element: ElementType) -> Array:
        """With a row for each m or n, and a column for each k."""
        codes = codes_in(self.bytes_in(shared), element.bits, is_padded=self.shape.bits > element.bits)
        values = values_of(codes, element)
        return values if self.shape.major is Major.K else values.T


def expanded(stored: Array, nibbles: Array, element: ElementType) -> Array:
    """A sparse A with its zeros put back. Each nibble names the two quarters of a group that are stored.

    A tf32 takes two quarters, and a pair of 4-bit elements may share one.
    """
    rows, groups = nibbles.shape
    first, second = nibbles & 3, nibbles >> 2
    is_tf32 = element is ElementType.TF32
    is_wrong = ~np.isin(nibbles, _TF32_METADATA) if is_tf32 else first == second
    # Libraries leave the metadata of zeros at 0, as where TMA fills both past the tensor's end.
    if is_wrong.any() and (is_wrong := is_wrong & stored.reshape(rows, groups, -1).any(axis=2)).any():
        row, group = np.argwhere(is_wrong)[0]
        allowed = "0b0100 or 0b1110" if is_tf32 else "two different indexes, such as 0b0100"
        message = f"the metadata of row {row}, group {group}, is {nibbles[row, group]:#06b}, must be {allowed}"
        raise Stop(METADATA.error(message, "Check the selector, and which thread or lane holds the metadata."))
    places = first[..., None] // 2 if is_tf32 else np.stack([first, second], axis=-1)
    kept = stored.reshape(rows, groups, places.shape[-1], -1)
    dense = np.zeros((rows, groups, 2 * places.shape[-1], kept.shape[-1]))
    np.put_along_axis(dense, places[..., None].astype(np.intp), kept, axis=2)
    return dense.reshape(rows, -1)


def accumulated(product: Array, old: Array | None, element: ElementType, *, saturates: bool, scale: float = 1) -> Array:
    """The codes of the product plus the scaled `old` ones, rounded once. The product is overwritten."""
    dtype = TYPES[element].dtype
    if old is not None:
        product += old.view(dtype) if scale == 1 else old.view(dtype) * np.float64(scale)
    if element is ElementType.S32:
        product = (np.clip(product, _INT32.min, _INT32.max) if saturates else product).astype(np.int64)
    return product.astype(dtype).view(f"u{element.bits // 8}")
