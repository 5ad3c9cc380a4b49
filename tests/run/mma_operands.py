"""Puts an operand of a generated MMA kernel in shared memory, through TMA or by the kernel's threads."""

import attrs
import numpy as np

from gpudesc import intrinsics as I
from gpudesc.memory import Tile, TiledMap
from tests.run.isa_layouts import CHUNK, LINE, canonical_offset, row_bytes, swizzled
from tests.run.tensors import bits_of, on_device, random_tensor

_WORD = 4
_PERIOD = 1024
# How far into their 128 bytes the rows of a split operand begin.
_SPLIT_START = 96
# How far into a larger tensor a tile begins, and by how much a ragged tensor falls short of the tile.
_MARGIN_ROWS, _MARGIN_COLUMNS = 3, 128
_MISSING_ROWS, _MISSING_COLUMNS = 3, 2


def _rounded_up(number, multiple):
    return number + -number % multiple


class SharedOperand:
    """A random matrix, of which each CTA has `mn` rows, and each of the design's MMAs reads `k` columns.

    `values` is by CTA, mn and k. `descriptors` has each MMA's descriptor, counted from the kernel's %pool.
    """

    def __init__(self, kernel, design, operand, rng, mn, k):
        self.kernel, self.operand, self.k = kernel, operand, k
        self.is_padded, self.in_chunk = design.is_padded(operand), 8 * CHUNK // design.pitch(operand)
        self.tile = self._place_tile(mn, k * design.steps)
        self.descriptors = [self.descriptor(k=step * k) for step in range(design.steps)]
        self.values = random_tensor(rng, operand.type, kernel.ctas, mn, k * design.steps)
        # The same memory, with rows that run along the contiguous dimension.
        self._rows = self.values if operand.major == "k" else self.values.swapaxes(1, 2)
        if operand.writer == "tma":
            self._load_with_tma(rng)
        else:
            self._write_with_threads()

    def _place_tile(self, mn, k):
        """The least tile of whole atoms and slices that holds the matrix."""
        operand, in_atom = self.operand, row_bytes(self.operand.swizzle) // CHUNK * self.in_chunk
        if operand.major == "k":
            shape = mn, _rounded_up(k, max(in_atom, 2 * self.in_chunk))
        else:
            shape = _rounded_up(mn, in_atom), k
        fields = {"shape": shape, "type": operand.type, "major": operand.major, "swizzle": operand.swizzle}
        fields |= {"target": self.kernel.target, "packing": "padded" if self.is_padded else None}
        self._room = Tile(**fields).bytes * (1 + (operand.is_spread or operand.is_split)) + operand.base_offset * LINE
        return Tile(**fields, address=self.kernel.reserve(self._room, _PERIOD))

    def descriptor(self, **position):
        descriptor = self.tile.descriptor(**position)
        if self.operand.is_split:
            second_tile = self.tile.address + self.tile.bytes
            return attrs.evolve(
                descriptor.advance(_SPLIT_START), leading_mode="absolute", leading_byte_offset=second_tile
            )
        if self.operand.is_spread:
            atom_start = (descriptor.start_address - self.tile.address) // self.tile.alignment * self.tile.alignment
            descriptor = attrs.evolve(
                descriptor.advance(atom_start),
                leading_byte_offset=2 * descriptor.leading_byte_offset,
                stride_byte_offset=2 * descriptor.stride_byte_offset,
            )
        return attrs.evolve(descriptor.advance(self.operand.base_offset * LINE), base_offset=self.operand.base_offset)

    def in_register(self, descriptor):
        result = self.kernel.register("b64")
        self.kernel.emit(I.DescriptorAt(result=result, descriptor=descriptor, address="%pool"))
        return result

    def _load_with_tma(self, rng):
        """The tile gives the box and the copies. What the tensor lacks becomes zeros, in `values` too."""
        kernel, operand, tile = self.kernel, self.operand, self.tile
        top, left = (_MARGIN_ROWS, _MARGIN_COLUMNS) if operand.has_margin else (0, 0)
        _, rows, columns = self._rows.shape
        pitch = _rounded_up(left + columns, _MARGIN_COLUMNS)
        tensor = random_tensor(rng, operand.type, kernel.ctas, top + rows, pitch)
        tensor[:, top:, left : left + columns] = self._rows
        if operand.is_ragged:
            rows, columns = rows - _MISSING_ROWS, columns - _MISSING_COLUMNS * (not self.is_padded)
            self._rows[:, rows:] = self._rows[:, :, columns:] = 0
        stored, rank = on_device(tensor), 3 if operand.is_batched or kernel.ctas > 1 else 2
        tensor_map = TiledMap(
            type="b4x16_p64" if self.is_padded and operand.type == "e2m1" else operand.type,
            address=stored.ctypes.data,
            dims=(pitch if self.is_padded else left + columns, top + rows, kernel.ctas)[:rank],
            strides=(stored.strides[1], stored.strides[0])[: rank - 1],
            box=(*tile.box, 1)[:rank],
            swizzle=tile.swizzle,
        )
        assert all(finding.severity == "note" for finding in tensor_map.check(tile))
        map_address, full = kernel.tensor_map(tensor_map, stored), kernel.mbarrier()
        with kernel.only("%leader"):
            kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=len(tile.boxes) * tensor_map.box_bytes))
            for mn, k, address in tile.boxes:
                row, column = (mn, k) if operand.major == "k" else (k, mn)
                where = (left + column, top + row, "%rank")[:rank]
                kernel.emit(
                    I.TensorLoad(dst=f"%pool+{address}", tensor_map=map_address, coordinates=where, mbarrier=full)
                )
        kernel.wait(full)
        kernel.sync()

    def _write_with_threads(self):
        """Each word goes where the ISA says that the descriptor of its MMA reads it."""
        kernel, stored = self.kernel, on_device(self._rows)
        if self.is_padded:
            # The padding must not count, whatever it holds.
            kernel.fill_shared(on_device(np.full((kernel.ctas, self._room), 0xFF, np.uint8)), self.tile.address)
        moves = np.concatenate([self._moves(step, stored.strides[1]) for step in range(len(self.descriptors))])
        matrix, table = kernel.pointer(stored, "%rank"), kernel.pointer(on_device(moves.astype(np.uint32)))
        with kernel.loop("%thread", len(moves), kernel.threads) as index:
            entry = kernel.computed("mad.wide.u32", index, 2 * _WORD, table, type="b64")
            kernel.emit(f"ld.global.v2.b32 {{%v_0, %v_1}}, [{entry}];", "add.u32 %v_1, %v_1, %pool;")
            source = kernel.computed("mad.wide.u32", "%v_0", 1, matrix, type="b64")
            kernel.emit(f"ld.global.b32 %v_2, [{source}];", "st.shared.b32 [%v_1], %v_2;")
        kernel.publish()

    def _moves(self, step, pitch):
        """For each word that one MMA reads: its offset in the global matrix, and its offset from %pool."""
        operand, descriptor, mn = self.operand, self.descriptors[step], self.values.shape[1]
        rows, columns = (mn, self.k) if operand.major == "k" else (self.k, mn)
        first_row, first_column = (0, step * self.k) if operand.major == "k" else (step * self.k, 0)
        chunk_bytes = self.in_chunk * bits_of(operand.type) // 8
        row, chunk, byte = np.ix_(range(rows), range(columns // self.in_chunk), range(0, chunk_bytes, _WORD))
        source = (first_row + row) * pitch + (first_column // self.in_chunk + chunk) * chunk_bytes + byte
        offsets = descriptor.leading_byte_offset, descriptor.stride_byte_offset
        plain = descriptor.start_address + canonical_offset(operand.major, operand.swizzle, row, chunk, *offsets) + byte
        if operand.is_split:
            plain += (_SPLIT_START + chunk * CHUNK >= LINE) * (self.tile.bytes - LINE)
        pattern_start = operand.base_offset * LINE
        target = swizzled(plain - pattern_start, operand.swizzle) + pattern_start
        return np.stack([source.ravel(), target.ravel()], axis=1)
