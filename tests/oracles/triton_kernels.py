"""Triton and Gluon kernels for the tests of triton_on_cpu. FAULT plants a fault."""

import pytest

pytest.importorskip("triton")

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper


@triton.jit
def add_one(x, y, n, BLOCK: tl.constexpr = 128):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n)
    tl.store(y + i, values + 1, i < n)


@triton.jit
def pointer_matmul(a, b, c, M, N, K, TILE: tl.constexpr, FAULT: tl.constexpr = False):
    m, n = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, 64):
        k = start + tl.arange(0, 64)
        x = tl.load(a + m[:, None] * K + k[None, :], (m[:, None] < M + FAULT) & (k[None, :] < K), 0.0)
        y = tl.load(b + k[:, None] * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0)
        total = tl.dot(x, y, total)
    tl.store(c + m[:, None] * N + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def descriptor_matmul(a, b, c, K, SPECIALISE: tl.constexpr = False):
    m, n = tl.program_id(0) * c.block_shape[0], tl.program_id(1) * c.block_shape[1]
    total = tl.zeros([c.block_shape[0], c.block_shape[1]], tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=SPECIALISE):
        total = tl.dot(a.load([m, k]), b.load([k, n]), total)
    c.store([m, n], total)


@triton.jit
def device_descriptor_matmul(a, b, c, M, N, K):
    a_map = tl.make_tensor_descriptor(a, [M, K], [K, 1], [128, 64])
    b_map = tl.make_tensor_descriptor(b, [K, N], [N, 1], [64, 64])
    descriptor_matmul(a_map, b_map, tl.make_tensor_descriptor(c, [M, N], [N, 1], [128, 64]), K)


@triton.jit
def attention(q_map, k_map, v_map, out, length, scale):
    """Causal, with a head of 64 and 128 queries to a program."""
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)
    q = q_map.load([tl.program_id(0) * 128, 0])
    top, weight = tl.full([128], -1e30, tl.float32), tl.zeros([128], tl.float32)
    total = tl.zeros([128, 64], tl.float32)
    for start in range(0, length, 64):
        scores = tl.dot(q, k_map.load([start, 0]).T) * scale
        scores = tl.where(rows[:, None] >= start + tl.arange(0, 64)[None, :], scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = tl.dot(p.to(q.dtype), v_map.load([start, 0]), total * shrink[:, None])
        top, weight = new_top, weight * shrink + tl.sum(p, 1)
    tl.store(out + rows[:, None] * 64 + tl.arange(0, 64)[None, :], total / weight[:, None])


@gluon.jit
def gluon_matmul(a, b, c, IS_HOPPER: gl.constexpr, FAULT: gl.constexpr):
    """One tile of 128 x 64 x 64."""
    a_tile = gl.allocate_shared_memory(a.dtype, a.block_type.shape, a.layout)
    b_tile = gl.allocate_shared_memory(b.dtype, b.block_type.shape, b.layout)
    barrier = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
    hopper.mbarrier.init(barrier, count=1)
    hopper.mbarrier.expect(barrier, a.block_type.nbytes + b.block_type.nbytes + (16 if FAULT == "bytes" else 0))
    hopper.tma.async_load(a, [0, 0], barrier, a_tile)
    hopper.tma.async_load(b, [0, 0], barrier, b_tile)
    if FAULT != "wait":
        hopper.mbarrier.wait(barrier, 0)
    if IS_HOPPER:
        zeros = gl.zeros([128, 64], gl.float32, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))
        total = hopper.warpgroup_mma(a_tile, b_tile, zeros)
    else:
        columns = blackwell.allocate_tensor_memory(gl.float32, [128, 64], blackwell.TensorMemoryLayout((128, 64), 1))
        done = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
        hopper.mbarrier.init(done, count=1)
        if FAULT == "twice":
            blackwell.tcgen05_mma(a_tile, b_tile, columns, use_acc=False)
        blackwell.tcgen05_mma(a_tile, b_tile, columns, use_acc=False, mbarriers=[done])
        hopper.mbarrier.wait(done, 0, deps=[a_tile, b_tile, barrier])
        total = columns.load()
    c_tile = gl.allocate_shared_memory(c.dtype, c.block_type.shape, c.layout, total)
    hopper.fence_async_shared()
    hopper.tma.async_store(c, [0, 0], c_tile)
    hopper.tma.store_wait(0)


@triton.jit
def copy_box(source, out):
    tl.store(out + tl.arange(0, 16), source.load([0]))


@triton.jit
def store_scalars(out, pair, nothing, flag, big, half: tl.float16, brain: tl.bfloat16, double: tl.float64):
    tl.store(out, tl.load(pair[0]) * pair[1])
    tl.store(out + 1, flag)
    tl.store(out + 2, big)
    tl.store(out + 3, half)
    tl.store(out + 4, brain)
    tl.store(out + 5, double)


@triton.jit
def follow_pointers(table, out):
    pointer = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(pointer))


@triton.jit
def print_and_assert(x):
    tl.device_print("x is", tl.load(x))
    tl.device_assert(tl.load(x) > 0, "x must be positive")


@triton.jit
def read_a_counter(out):
    tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %pm0;", "=r", [], tl.int32, False, 1))
