"""tcgen05.ld, st and cp in every shape, against the ISA's figures, and allocation."""

import itertools

import numpy as np
import pytest

from gpudesc import SmemDescriptor
from gpudesc import intrinsics as I
from tests.run import isa_layouts as isa
from tests.run.tensors import random_bytes
from tests.run.writing import Kernel, vector

COLUMNS = 64
THREADS = np.arange(128)[:, None]
REGISTERS_OF_A_REPEAT = {"32x32b": 1, "16x64b": 1, "16x128b": 2, "16x256b": 4, "16x32bx2": 1}
each_access = pytest.mark.parametrize(
    ("shape", "packed"), list(itertools.product(REGISTERS_OF_A_REPEAT, (False, True)))
)


def random_cells(rng, ctas=1, columns=COLUMNS):
    return random_bytes(rng, ctas, 128, 4 * columns).view(np.uint32)


def access(shape, packed, repeat, first_column=3):
    """The instruction's fields, its address, its registers, and the 16-bit halves of cells that those hold.

    A shape of 16 lanes reaches the upper 16 of the warp's own.
    """
    registers, first_lane = vector(repeat * REGISTERS_OF_A_REPEAT[shape]), 0 if shape == "32x32b" else 16
    split = 2 * repeat + 5 if shape == "16x32bx2" else None
    lane, column = isa.tmem_access_place(shape, THREADS % 32, np.arange(len(registers)))
    start = first_column + (split or 0) * (THREADS % 32 >= 16)
    # Packed, a register has the low halves of two neighbouring cells.
    low, high = (2 * (start + 2 * column), 2) if packed else (2 * (start + column), 1)
    halves = (THREADS // 32 * 32 + first_lane + lane)[..., None], low[..., None] + [0, high]
    fields = {"shape": shape, "repeat": repeat, "packed": packed, "split": split}
    return fields, f"%lanes+{first_lane << 16 | first_column}", registers, halves


@each_access
def test_a_load_reads_the_cells_of_its_shape(shape, packed, rng):
    kernel, cells, loads = Kernel(), random_cells(rng, columns=128), []
    with kernel.tensor_memory(128):
        kernel.fill_tensor_memory(cells)
        for repeat in (1, 4):
            fields, address, registers, halves = access(shape, packed, repeat)
            kernel.emit(I.TmemLoad(dst=registers, src=address, **fields), I.TmemWait(access="load"))
            loads.append((kernel.dump_registers(registers), cells[0].view(np.uint16)[halves]))
    kernel.run()
    for loaded, wanted in loads:
        np.testing.assert_array_equal(loaded.view(np.uint16).reshape(wanted.shape), wanted)


@each_access
def test_a_store_writes_the_cells_of_its_shape_and_no_others(shape, packed, rng):
    kernel, cells = Kernel(), random_cells(rng)
    fields, address, registers, halves = access(shape, packed, repeat=2)
    values = random_bytes(rng, 128, 4 * len(registers)).view(np.uint16)
    with kernel.tensor_memory(COLUMNS):
        kernel.fill_tensor_memory(cells)
        kernel.load_registers(registers, values)
        kernel.emit(I.TmemStore(dst=address, src=registers, **fields), I.TmemWait(access="store"))
        kernel.sync_tensor_memory()
        after = kernel.dump_tensor_memory(COLUMNS)
    kernel.run()
    wanted, found = cells[0].view(np.uint16).copy(), after[0].view(np.uint16)
    wanted[halves] = values.reshape(128, -1, 2)
    if packed:
        # The ISA does not say what becomes of the high halves.
        unknown = halves[0], halves[1] + 1
        wanted[unknown] = found[unknown]
    np.testing.assert_array_equal(found, wanted)


def test_the_longest_load_fills_128_registers(rng):
    kernel, cells = Kernel(), random_cells(rng, columns=128)
    with kernel.tensor_memory(128):
        kernel.fill_tensor_memory(cells)
        kernel.emit(I.TmemLoad(dst=vector(128), src="%lanes", shape="32x32b", repeat=128), I.TmemWait(access="load"))
        loaded = kernel.dump_registers(vector(128))
    kernel.run()
    np.testing.assert_array_equal(loaded, cells[0])


@pytest.mark.parametrize(
    ("shape", "type", "reduction", "options", "reduce"),
    [
        ("32x32b", "f32", "max", {}, np.fmax.reduce),
        ("32x32b", "f32", "min", {"nan": True}, np.min),
        ("32x32b", "f32", "min", {"abs": True}, lambda values, axis: np.fmin.reduce(abs(values), axis)),
        ("32x32b", "s32", "min", {}, np.min),
        ("16x32bx2", "u32", "max", {}, np.max),
    ],
)
def test_a_reducing_load_also_gives_each_threads_extreme(shape, type, reduction, options, reduce, rng):
    kernel, cells = Kernel("sm_103a"), random_cells(rng)
    if type == "f32":
        cells.view(np.float32)[...] = np.where(rng.random(cells.shape) < 0.05, np.nan, rng.normal(size=cells.shape))
    fields, address, registers, (lanes, halves) = access(shape, False, repeat=8)
    del fields["packed"]
    with kernel.tensor_memory(COLUMNS):
        kernel.fill_tensor_memory(cells)
        fields |= {"reduction": reduction, "type": type, **options}
        kernel.emit(I.TmemLoadReduce(dst=registers, result="%v_8", src=address, **fields), I.TmemWait(access="load"))
        loaded = kernel.dump_registers(vector(9))
    kernel.run()
    dtype = {"f32": np.float32, "s32": np.int32, "u32": np.uint32}[type]
    values = cells[0].view(dtype)[lanes[..., 0], halves[..., 0] // 2]
    np.testing.assert_array_equal(loaded.view(dtype), np.column_stack([values, reduce(values, axis=1)]))


@pytest.mark.parametrize(
    ("shape", "multicast", "rows_of_warps", "swizzle", "ctas"),
    [
        ("128x256b", "none", (0, 1, 2, 3), "none", 1),
        ("128x256b", "none", (0, 1, 2, 3), "128B", 2),
        ("128x128b", "none", (0, 1, 2, 3), "32B", 1),
        ("64x128b", "warpx2::02_13", (0, 1, 0, 1), "64B", 1),
        ("64x128b", "warpx2::01_23", (0, 0, 1, 1), "none", 2),
        ("32x128b", "warpx4", (0, 0, 0, 0), "none", 1),
    ],
)
def test_a_copy_gives_each_warp_its_rows(shape, multicast, rows_of_warps, swizzle, ctas, rng):
    kernel, cells, shared = Kernel(ctas=ctas), random_cells(rng, ctas, 32), random_bytes(rng, ctas, 16384)
    lbo, sbo, columns = 4096, 8 * isa.row_bytes(swizzle), 8 if shape.endswith("256b") else 4
    start, source = kernel.fill_shared(shared), kernel.register("b64")
    layout = SmemDescriptor(start_address=start, leading_byte_offset=lbo, stride_byte_offset=sbo, swizzle=swizzle)
    with kernel.tensor_memory(32):
        kernel.fill_tensor_memory(cells)
        done = kernel.mbarrier()
        kernel.emit(I.DescriptorAt(result=source, descriptor=layout, address="%pool"))
        copy = I.TmemCopy(dst="%tmem+12", src=source, shape=shape, multicast=multicast, cta_group=ctas)
        kernel.emit(copy, guard="%issuer")
        kernel.commit_and_wait(done)
        after = kernel.dump_tensor_memory(32)
    kernel.run()
    row, byte = 32 * np.array(rows_of_warps)[THREADS // 32] + THREADS % 32, np.arange(4 * columns)
    addresses = isa.swizzled(isa.canonical_offset("k", swizzle, row, byte // 16, lbo, sbo) + byte % 16, swizzle)
    wanted = cells.copy()
    wanted[..., 12 : 12 + columns] = np.ascontiguousarray(shared[:, addresses]).view(np.uint32)
    np.testing.assert_array_equal(after, wanted)


def test_an_exclusive_allocation_may_have_any_multiple_of_32_columns(rng):
    kernel, cells = Kernel("sm_107a"), random_cells(rng, columns=8)
    with kernel.tensor_memory(544, exclusive=True):
        kernel.fill_tensor_memory(cells, first_column=536)
        after = kernel.dump_tensor_memory(8, first_column=536)
    kernel.run()
    np.testing.assert_array_equal(after, cells)


def test_live_allocations_do_not_overlap_and_freed_columns_come_back():
    kernel, sizes = Kernel(threads=32), (256, 128, 128, 128)
    slots, addresses = kernel.address(kernel.reserve(16)), vector(4)
    for index, columns in enumerate(sizes):
        if index == 3:
            kernel.emit(I.TmemDealloc(address=addresses[1], columns=sizes[1]))
        kernel.emit(I.TmemAlloc(dst=f"{slots}+{4 * index}", columns=columns))
        kernel.sync_tensor_memory()
        kernel.emit(f"ld.shared.b32 {addresses[index]}, [{slots}+{4 * index}];")
    kernel.emit(*(I.TmemDealloc(address=addresses[index], columns=sizes[index]) for index in (0, 2, 3)))
    found = kernel.dump_registers(addresses)
    kernel.run()
    spans = [range(first, first + columns) for first, columns in zip(found[0].tolist(), sizes, strict=True)]
    assert sorted([*spans[0], *spans[1], *spans[2]]) == list(range(512))
    assert spans[3] == spans[1]
