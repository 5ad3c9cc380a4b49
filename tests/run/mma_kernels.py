"""Generates the kernel of a `Design` from gpudesc's tuples, with the D that NumPy expects of it, bit for bit."""

from typing import NamedTuple

import numpy as np

from gpudesc import BlockScaledDescriptor, InstructionDescriptor, ZeroColumnMask
from gpudesc import intrinsics as I
from gpudesc.memory import TmemPlan
from tests.run import isa_layouts as isa
from tests.run.fixture_launches import scale_atoms, scaled
from tests.run.mma_operands import SharedOperand
from tests.run.tensors import DTYPES, bits_of, codes_of, made_sparse, on_device, packed, random_tensor, wide
from tests.run.writing import Kernel, vector

_S32 = np.iinfo(np.int32)
_WARPGROUP, _WGMMA_M = 128, 64


class Generated(NamedTuple):
    """Once the kernel has run, its output must equal `wanted`."""

    kernel: Kernel
    output: np.ndarray
    wanted: np.ndarray


def generate(design):
    rng = np.random.default_rng(design.seed)
    return _wgmma_kernel(design, rng) if design.kind == "wgmma" else _Tcgen05Kernel(design, rng).generated()


def _first_d(design, rng, *shape):
    """Some integers are so near the ends of their range that they wrap or saturate."""
    d = random_tensor(rng, design.d_type, *shape)
    if design.d_type == "s32":
        near_an_end = rng.choice([_S32.min, _S32.max - 1000], shape) + rng.integers(0, 1000, shape)
        d = np.where(rng.random(shape) < 0.3, near_an_end, d).astype(np.int32)
    return d


def _product(design, a, b, d):
    """Each MMA sums exactly, and then rounds, wraps or saturates once."""
    sign = -1 if design.negate_a != design.negate_b else 1
    for step in range(design.steps):
        along_k = slice(step * design.k, (step + 1) * design.k)
        total = sign * a[:, along_k] @ b[:, along_k].T
        if step or design.accumulates:
            total += wide(d) / 2 ** (design.scale_input_d or 0)
        if design.d_type == "s32":
            total = (total.clip(_S32.min, _S32.max) if design.saturate else total).astype(np.int64)
        d = total.astype(DTYPES[design.d_type])
    return d


def _whole_a(design, rng, stored):
    """The metadata, by row, MMA and group, and A with its zeros."""
    if not design.sparse:
        return None, wide(stored)
    nibbles, whole = made_sparse(rng, stored, design.a.type, in_pairs=design.pitch(design.a) == 4)
    return nibbles.reshape(len(stored), design.steps, -1), whole


def _wgmma_kernel(design, rng):
    """Each warpgroup has 64 of the rows."""
    kernel = Kernel("sm_90a", threads=design.m // _WGMMA_M * _WARPGROUP)
    threads = np.arange(kernel.threads)[:, None]
    b = SharedOperand(kernel, design, design.b, rng, design.n, design.k)
    stored_a, a_operands = (_a_in_registers if design.home == "registers" else _a_for_warpgroups)(kernel, design, rng)
    nibbles, whole_a = _whole_a(design, rng, stored_a)
    metadata = _wgmma_metadata(kernel, design, rng, nibbles) if design.sparse else [None] * design.steps
    first_d, places = (
        _first_d(design, rng, design.m, design.n),
        isa.accumulator_place(threads, np.arange(design.n // 2)),
    )
    d = vector(design.n // 2 * bits_of(design.d_type) // 32)
    if design.accumulates:
        kernel.load_registers(d, on_device(first_d[places]))
    b_operands = [b.in_register(descriptor) for descriptor in b.descriptors]
    kernel.emit(I.WgmmaFence())
    for step in range(design.steps):
        mma = I.Wgmma(
            n=design.n,
            a_type=design.a.type,
            b_type=design.b.type,
            d_type=design.d_type,
            d=d,
            **a_operands[step],
            b=b_operands[step],
            enable_input_d=design.accumulates or step > 0,
            metadata=metadata[step],
            selector=design.selector,
            negate_a=design.negate_a,
            negate_b=design.negate_b,
            transpose_a=design.a.major == "mn",
            transpose_b=design.b.major == "mn",
            saturate=design.saturate,
        )
        kernel.emit(mma)
    kernel.emit(I.WgmmaCommit(), I.WgmmaWait(count=0))
    wanted = _product(design, whole_a, wide(b.values[0]), first_d)[places]
    return Generated(kernel, kernel.dump_registers(d).view(wanted.dtype), wanted)


def _a_for_warpgroups(kernel, design, rng):
    """A, and each MMA's keyword for it. The second warpgroup steps the descriptor to its own rows."""
    a, operands = SharedOperand(kernel, design, design.a, rng, design.m, design.stored_k), []
    distance = a.descriptor(mn=design.m - _WGMMA_M).start_address - a.descriptors[0].start_address
    own_distance = kernel.computed("mul.lo.u32", kernel.computed("div.u32", "%thread", _WARPGROUP), distance)
    for descriptor in a.descriptors:
        own = kernel.register("b64")
        kernel.emit(I.DescriptorStep(result=own, descriptor=a.in_register(descriptor), byte_count=own_distance))
        operands.append({"a": own})
    return a.values[0], operands


def _a_in_registers(kernel, design, rng):
    values = on_device(random_tensor(rng, design.a.type, design.m, design.steps * design.stored_k))
    row, byte = isa.a_register_place(np.arange(kernel.threads)[:, None], np.arange(4))
    kernel.load_registers(vector(4), on_device((row * values.strides[0] + byte).astype(np.uint32)))
    matrix = kernel.pointer(values)
    sources = [kernel.computed("mad.wide.u32", offset, 1, matrix, type="b64") for offset in vector(4)]
    return values, [
        {"a_registers": [kernel.computed("ld.global.b32", f"[{source}+{32 * step}]") for source in sources]}
        for step in range(design.steps)
    ]


def _wgmma_metadata(kernel, design, rng, nibbles):
    """A register for each MMA. The threads that the selector leaves out hold noise."""
    threads, bits = np.arange(kernel.threads)[:, None], bits_of(design.a.type)
    row, group = isa.wgmma_metadata_place(threads, np.arange(8), bits)
    own = nibbles[row, :, group].swapaxes(1, 2)
    is_selected = (threads % 4 // 2 == design.selector) | (bits == 8)
    held = np.where(is_selected[..., None], own, rng.integers(0, 16, own.shape, np.uint8))
    registers = [kernel.register() for _ in range(design.steps)]
    kernel.load_registers(registers, on_device(packed(held, 4)))
    return registers


class _Tcgen05Kernel:
    """A TmemPlan says at which columns the operands lie. What threads store there is laid out by the ISA's figures."""

    def __init__(self, design, rng):
        self.design, self.rng, self.kernel = design, rng, Kernel(design.target, ctas=design.cta_group)
        self.plan = TmemPlan(
            self._instruction_descriptor(),
            k=design.steps * design.k,
            cta_group=design.cta_group,
            ws=design.ws,
            a_in_tmem=design.home != "shared",
            block_size=design.block_size if design.is_scaled else None,
        )
        self.first_lane = 16 * design.in_upper_lanes
        # By part of N and by row.
        self.lanes = np.array(isa.data_path(design.layout)) + self.first_lane
        # The tcgen05.cp instructions that come before the MMAs.
        self.copies = []

    def _instruction_descriptor(self):
        design = self.design
        fields = {name: getattr(design, name) for name in ("kind", "m", "n", "k", "sparse", "negate_a", "negate_b")}
        fields |= {"a_type": design.a.type, "transpose_a": design.a.major == "mn", "target": design.target}
        fields |= {"b_type": design.b.type, "transpose_b": design.b.major == "mn"}
        if design.is_scaled:
            return BlockScaledDescriptor(**fields, scale_type=design.scale_type)
        return InstructionDescriptor(**fields, d_type=design.d_type, saturate=design.saturate)

    def generated(self):
        design, kernel = self.design, self.kernel
        with kernel.tensor_memory(self.plan.allocation):
            b = SharedOperand(kernel, design, design.b, self.rng, design.n // design.cta_group, design.k)
            stored_a, a_operands = self._a()
            nibbles, whole_a = _whole_a(design, self.rng, np.concatenate(stored_a))
            whole_b = wide(np.concatenate(b.values))
            if design.sparse:
                self._store_metadata(nibbles)
            if design.is_scaled:
                whole_a, whole_b = scaled(whole_a, self._scale_factors("a")), scaled(whole_b, self._scale_factors("b"))
            options, is_kept = self._masks(whole_b)
            wanted = self._set_and_predict_d(whole_a, whole_b, is_kept)
            done = kernel.mbarrier()
            with kernel.only("%issuer"):
                kernel.emit(*self.copies)
                for index, step in enumerate(self.plan.steps):
                    self._multiply(step, a_operands[index], b.in_register(b.descriptors[index]), options)
            kernel.commit_and_wait(done)
            cells = kernel.dump_tensor_memory(wanted.shape[2], self.plan.d.address.column)
        # An f16 lies in the low half of its cell.
        return Generated(kernel, cells.view(wanted.dtype)[..., :: 4 // wanted.itemsize], wanted)

    def _at(self, address, lane=0):
        return f"%tmem+{address.advance(0, lanes=lane).pack()}"

    def _multiply(self, step, a, b, options):
        design = self.design
        fields = {"kind": design.kind, "d": self._at(self.plan.d.address, self.first_lane), "a": a, "b": b, **options}
        fields |= {"idesc": step.idesc, "enable_input_d": design.accumulates or step.k > 0}
        fields |= {"a_in_tmem": design.home != "shared", "cta_group": design.cta_group}
        if design.sparse:
            fields["metadata"] = self._at(step.metadata, self.first_lane)
        if design.is_scaled:
            scales = {"scale_a": self._at(step.scale_a), "scale_b": self._at(step.scale_b)}
            mma = I.BlockScaledMma(**fields, **scales, block_size=design.block_size)
        else:
            mma = I.WeightStationaryMma(**fields) if design.ws else I.Mma(**fields, scale_input_d=design.scale_input_d)
        self.kernel.emit(mma)

    def _noise(self, part, per_cell, bits):
        """Codes by CTA, lane and place in the lane, for a part of the plan."""
        columns = part.columns + -part.columns % 4
        return self.rng.integers(0, 1 << bits, (self.kernel.ctas, 128, columns * per_cell), np.uint8)

    def _store(self, part, lane_bytes):
        self.kernel.fill_tensor_memory(np.ascontiguousarray(lane_bytes).view(np.uint32), part.address.column)

    def _a(self):
        """What is stored of A, by CTA, and each MMA's operand."""
        design, plan, rows = self.design, self.plan, self.lanes.shape[1]
        in_tmem = [step.a and self._at(step.a, self.first_lane) for step in plan.steps]
        if design.home == "stored":
            values = random_tensor(self.rng, design.a.type, self.kernel.ctas, rows, design.steps * design.stored_k)
            if design.is_padded(design.a):
                # An e2m1 lies in the middle of its byte, and a 6-bit element at the low end.
                row_bytes = codes_of(values) << (2 if design.a.type == "e2m1" else 0)
            else:
                row_bytes = on_device(values).view(np.uint8)
            lane_bytes = self._noise(plan.a, 4, 8)
            lane_bytes[:, self.lanes] = row_bytes[:, None]
            self._store(plan.a, lane_bytes)
            return values, in_tmem
        a = SharedOperand(self.kernel, design, design.a, self.rng, rows, design.stored_k)
        descriptors = [a.in_register(descriptor) for descriptor in a.descriptors]
        if design.home == "shared":
            return a.values, descriptors
        source_format = {4: "b4x16_p64", 6: "b6x16_p32"}[bits_of(design.a.type)] if a.is_padded else "plain"
        fields = {"shape": "128x256b", "source_format": source_format, "cta_group": design.cta_group}
        self.copies += [I.TmemCopy(dst=dst, src=src, **fields) for dst, src in zip(in_tmem, descriptors, strict=True)]
        return a.values, in_tmem

    def _store_metadata(self, nibbles):
        """The sparsity selector counts columns from the metadata's address."""
        part, held = self.plan.metadata, self._noise(self.plan.metadata, 8, 4)
        by_cta = nibbles.reshape(self.kernel.ctas, 1, -1, *nibbles.shape[1:])
        groups = np.arange(nibbles.shape[2])
        lane, nibble = isa.tmem_metadata_place(self.lanes[..., None], groups, bits_of(self.design.a.type))
        for index, step in enumerate(self.plan.steps):
            column = step.metadata.column + getattr(step.idesc, "sparsity_selector", 0) - part.address.column
            held[:, lane, 8 * column + nibble] = by_cta[..., index, :]
        self._store(part, packed(held, 4))

    def _scale_factors(self, operand):
        """Random factors for all of A or B, which the kernel puts in tensor memory."""
        design, ctas = self.design, self.kernel.ctas
        in_step = 1 if design.kind == "mxf8f6f4" else design.stored_k // design.block_size
        factors = random_tensor(
            self.rng, design.scale_type, design.m if operand == "a" else design.n, design.steps * in_step
        )
        # Each CTA has those of its own rows of A, and of all of B.
        by_cta = np.array(np.split(codes_of(factors), ctas) if operand == "a" else [codes_of(factors)] * ctas)
        (self._store_scales if design.scales == "stored" else self._copy_scales)(operand, by_cta)
        return factors

    def _store_scales(self, operand, by_cta):
        """Each warp's lanes have a copy of the factors that its part of D needs."""
        part, steps = getattr(self.plan, f"scale_{operand}"), self.plan.steps
        held, parts_of_n = self._noise(part, 4, 8), len(self.lanes) if operand == "b" else 1
        for warp in range(4):
            needed = np.split(by_cta, parts_of_n, axis=1)[warp * parts_of_n // 4]
            for step, codes in zip(steps, np.split(needed, len(steps), axis=2), strict=True):
                mn, block = np.ix_(*map(range, codes.shape[1:]))
                column = getattr(step, f"scale_{operand}").column - part.address.column + mn // 32
                held[:, 32 * warp + mn % 32, 4 * column + getattr(step.idesc, f"{operand}_scale_id") + block] = codes
        self._store(part, held)

    def _copy_scales(self, operand, by_cta):
        kernel, (_, rows, blocks) = self.kernel, by_cta.shape
        whole_atoms = np.pad(by_cta, ((0, 0), (0, -rows % 128), (0, -blocks % 4)))
        stored = on_device(np.array([scale_atoms(each).swapaxes(0, 1) for each in whole_atoms]))
        tile, full = self.plan.scale_tile(operand, address=kernel.reserve(stored[0].nbytes)), kernel.mbarrier()
        load = I.BulkLoad(
            dst=f"%pool+{tile.address}", src=kernel.pointer(stored, "%rank"), size=tile.bytes, mbarrier=full
        )
        kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=tile.bytes), load, guard="%leader")
        kernel.wait(full)
        kernel.sync()
        for copy in tile.copies:
            src = kernel.register("b64")
            kernel.emit(I.DescriptorAt(result=src, descriptor=copy.src, address="%pool"))
            fields = {"shape": "32x128b", "multicast": "warpx4", "cta_group": kernel.ctas}
            self.copies.append(I.TmemCopy(dst=self._at(copy.dst), src=src, **fields))

    def _masks(self, whole_b):
        """The MMA's keywords for its masks, and by CTA the lanes that it must leave alone. Zeroes columns of B."""
        design, rng = self.design, self.rng
        options, is_kept = {}, np.zeros((self.kernel.ctas, 128), bool)
        if design.masks_lanes:
            is_kept = rng.random(is_kept.shape) < 0.4
            words = np.packbits(is_kept, bitorder="little").view(np.uint32)
            options["disable_output_lane"] = [self.kernel.number(int(word)) for word in words]
        if design.masks_columns:
            spans = {"skip_span": int(rng.integers(6)), "use_span": int(rng.integers(6))}
            starts, firsts = rng.integers(0, 3, 4).tolist(), (rng.random(4) < 0.5).tolist()
            whole_b[isa.zeroed_columns(design.n, design.m, start_counts=starts, first_spans=firsts, **spans)] = 0
            fields = {f"start_count{index}": start for index, start in enumerate(starts)}
            fields |= {f"first_span{index}": first for index, first in enumerate(firsts)}
            options["zero_column_mask"] = ZeroColumnMask(non_zero_mask=True, **fields, **spans)
        return options, is_kept

    def _set_and_predict_d(self, a, b, is_kept):
        """D's columns after the MMAs, by CTA and lane. Threads set them first, unless the MMAs overwrite them all."""
        design, ctas = self.design, self.kernel.ctas
        parts, rows = self.lanes.shape
        before = _first_d(design, self.rng, ctas, 128, design.n // parts)
        if design.accumulates or design.masks_lanes or self.lanes.size < 128:
            self.kernel.fill_tensor_memory(codes_of(before).astype(np.uint32), self.plan.d.address.column)
        first_d = before[:, self.lanes].swapaxes(1, 2).reshape(design.m, design.n)
        after = before.copy()
        after[:, self.lanes] = _product(design, a, b, first_d).reshape(ctas, rows, parts, -1).swapaxes(1, 2)
        return np.where(is_kept[..., None], before, after)
