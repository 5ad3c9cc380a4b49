"""ldmatrix, stmatrix and mma.sync in each of their forms. CuTe's kernels in test_launches.py confirm the layouts."""

import numpy as np
import pytest

from tests.run import isa_layouts as isa
from tests.run.tensors import DTYPES, bits_of, on_device, random_bytes, random_tensor, wide
from tests.run.writing import Kernel, braced, vector

WARPS = 2
THREADS = np.arange(32 * WARPS)[:, None]


def places_in_rows(shape, transposed, registers):
    """By thread and byte of its registers: the lane that gives the row's address, and the byte of that row."""
    group, in_group = THREADS % 32 // 4, THREADS % 4
    register, byte = np.divmod(np.arange(4 * registers), 4)
    if shape == "m16n16":
        return 16 * (register // 2) + 4 * in_group + byte, group + 8 * (register % 2)
    if shape == "m16n8":
        return 8 * register + 2 * in_group + byte % 2, group + 8 * (byte // 2)
    row, column = group + 0 * byte, 2 * in_group + byte // 2
    row, column = (column, row) if transposed else (row, column)
    return 8 * register + row, 2 * column + byte % 2


def scattered_rows(kernel, rng, shape, transposed, registers, space):
    """Each lane names another row. Gives its address, and where each byte of each thread's registers lies."""
    rows = rng.permutation(32 * WARPS).astype(np.uint32)
    kernel.load_registers(["%v_9"], on_device(rows[:, None]))
    address = kernel.computed("mad.lo.u32", "%v_9", 16, "%pool")
    if not space:
        address = kernel.computed("cvta.shared.u64", kernel.computed("cvt.u64.u32", address, type="b64"), type="b64")
    lane, byte = places_in_rows(shape, transposed, registers)
    return address, 16 * rows[THREADS // 32 * 32 + lane] + byte


def opcode(name, shape, transposed, count, space):
    return f"{name}.sync.aligned.{shape}.x{count}{'.trans' * transposed}{space}.{'b16' if shape == 'm8n8' else 'b8'}"


HALVES = [
    ("m8n8", False, 1, ".shared"),
    ("m8n8", False, 4, ""),
    ("m8n8", True, 2, ".shared::cta"),
    ("m8n8", True, 4, ""),
]
FIELDS = ("shape", "transposed", "count", "space")


@pytest.mark.parametrize(FIELDS, [*HALVES, ("m16n16", True, 1, ".shared"), ("m16n16", True, 2, ".shared")])
def test_ldmatrix(shape, transposed, count, space, rng):
    kernel, shared = Kernel(threads=32 * WARPS), random_bytes(rng, 1, 512 * WARPS)
    kernel.fill_shared(shared)
    registers = vector(count * (2 if shape == "m16n16" else 1))
    address, places = scattered_rows(kernel, rng, shape, transposed, len(registers), space)
    kernel.emit(f"{opcode('ldmatrix', shape, transposed, count, space)} {braced(registers)}, [{address}];")
    loaded = kernel.dump_registers(registers)
    kernel.run()
    np.testing.assert_array_equal(loaded.view(np.uint8), shared[0, places])


@pytest.mark.parametrize(FIELDS, [*HALVES, ("m16n8", True, 1, ".shared"), ("m16n8", True, 4, ".shared")])
def test_stmatrix(shape, transposed, count, space, rng):
    kernel, shared = Kernel(threads=32 * WARPS), random_bytes(rng, 1, 512 * WARPS)
    start, values = kernel.fill_shared(shared), random_bytes(rng, 32 * WARPS, 4 * count)
    address, places = scattered_rows(kernel, rng, shape, transposed, count, space)
    kernel.load_registers(vector(count), values)
    kernel.emit(f"{opcode('stmatrix', shape, transposed, count, space)} [{address}], {braced(vector(count))};")
    kernel.sync()
    after = kernel.dump_shared(start, shared.nbytes)
    kernel.run()
    shared[0, places] = values
    np.testing.assert_array_equal(after, shared)


@pytest.mark.parametrize(
    ("k", "d_type", "a_type", "b_type", "saturates"),
    [
        (16, "f32", "f16", "f16", False),
        (8, "f16", "f16", "f16", False),
        (16, "f16", "f16", "f16", False),
        (8, "f32", "bf16", "bf16", False),
        (4, "f32", "tf32", "tf32", False),
        (8, "f32", "tf32", "tf32", False),
        (16, "s32", "u8", "s8", False),
        (32, "s32", "s8", "u8", True),
        (32, "f32", "e4m3", "e5m2", False),
        (16, "f16", "e5m2", "e4m3", False),
    ],
)
def test_mma_sync(k, d_type, a_type, b_type, saturates, rng):
    """Each warp has its own 16 rows of A and C."""
    kernel, k_bytes = Kernel(threads=32 * WARPS), k * bits_of(a_type) // 8
    a, b, c = (
        random_tensor(rng, a_type, 16 * WARPS, k),
        random_tensor(rng, b_type, 8, k),
        random_tensor(rng, d_type, 16 * WARPS, 8),
    )
    if d_type == "s32":
        c[::2], c[1::4] = 2**31 - 1000, -(2**31) + 1000
    row, byte = isa.a_register_place(THREADS, np.arange(k_bytes // 8))
    places = isa.accumulator_place(THREADS, np.arange(4))
    fragments = [
        a.view(np.uint32)[row, byte // 4],
        b.view(np.uint32)[THREADS % 32 // 4, THREADS % 4 + 4 * np.arange(k_bytes // 16)],
        on_device(c[places]).view(np.uint32),
    ]
    registers = [vector(fragment.shape[1], 4 * index) for index, fragment in enumerate(fragments)]
    for names, fragment in zip(registers, fragments, strict=True):
        kernel.load_registers(names, on_device(fragment))
    d, types = vector(len(registers[2]), 12), f"{'.satfinite' * saturates}.{d_type}.{a_type}.{b_type}.{d_type}"
    kernel.emit(f"mma.sync.aligned.m16n8k{k}.row.col{types} {', '.join(map(braced, [d, *registers]))};")
    found = kernel.dump_registers(d)
    kernel.run()
    total = wide(a) @ wide(b).T + wide(c)
    if d_type == "s32":
        total = (total.clip(-(2**31), 2**31 - 1) if saturates else total).astype(np.int64)
    np.testing.assert_array_equal(found.view(DTYPES[d_type]), total.astype(DTYPES[d_type])[places])
