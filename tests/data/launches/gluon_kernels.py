"""The source of the gluon_*.ptx files beside it. Run it with Triton 3.9.0 to write them again; it needs no GPU.

Each kernel moves one box between TMA and threads, which address shared memory by Gluon's own layouts.
"""

import os
import re
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia.blackwell import fence_async_shared, mbarrier, tma


@gluon.jit
def row_major(tile):
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])
    rows = gl.arange(0, tile.shape[0], gl.SliceLayout(1, layout))
    columns = gl.arange(0, tile.shape[1], gl.SliceLayout(0, layout))
    return rows[:, None] * tile.shape[1] + columns[None, :]


@gluon.jit
def expecting(size: gl.constexpr):
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.expect(full, size)
    return full


@gluon.jit
def hand_over(out, tile, full):
    mbarrier.wait(full, 0)
    mbarrier.invalidate(full)
    offsets = row_major(tile)
    gl.store(out + offsets, tile.load(offsets.type.layout))


@gluon.jit
def load_tile(source, out, row, column):
    tile = gl.allocate_shared_memory(source.dtype, source.block_shape, source.layout)
    full = expecting(source.block_type.nbytes)
    tma.async_load(source, [row, column], full, tile)
    hand_over(out, tile, full)


@gluon.jit
def load_im2col(source, out, image, y, x, channel, tap_y, tap_x):
    tile = gl.allocate_shared_memory(source.dtype, source.block_shape, source.layout)
    full = expecting(source.block_type.nbytes)
    tma.async_load_im2col(source, [image, y, x, channel], [tap_y, tap_x], full, tile)
    hand_over(out, tile, full)


@gluon.jit
def gather_rows(source, out, rows, column):
    tile = gl.allocate_shared_memory(source.dtype, [16, source.block_shape[1]], source.layout)
    full = expecting(16 * source.block_type.nbytes)
    each = gl.arange(0, 16, gl.SliceLayout(0, gl.BlockedLayout([1, 4], [32, 1], [1, 4], [1, 0])))
    tma.async_gather(source, gl.load(rows + each), column, full, tile)
    hand_over(out, tile, full)


@gluon.jit
def scatter_rows(target, values, rows, column):
    tile = gl.allocate_shared_memory(target.dtype, [16, target.block_shape[1]], target.layout)
    tile.store(gl.load(values + row_major(tile)))
    fence_async_shared()
    each = gl.arange(0, 16, gl.SliceLayout(0, gl.BlockedLayout([1, 4], [32, 1], [1, 4], [1, 0])))
    tma.async_scatter(target, gl.load(rows + each), column, tile)
    tma.store_wait(0)


@gluon.jit
def add_tile(target, values, row, column):
    tile = gl.allocate_shared_memory(target.dtype, target.block_shape, target.layout)
    tile.store(gl.load(values + row_major(tile)))
    fence_async_shared()
    tma.async_atomic_add(target, [row, column], tile)
    tma.store_wait(0)


def descriptor(type, rows, columns, swizzle, mode="", rank="", **options):
    layout = gl.NVMMASharedLayout(swizzle, int(re.sub(r"\D", "", type)), **options)
    return f"tensordesc{mode}<{type}[{rows},{columns}]{rank},{layout!r}>"


KERNELS = {
    "load_f32": (load_tile, descriptor("fp32", 16, 32, 128), "*fp32", "i32", "i32"),
    "load_padded_fp4": (load_tile, descriptor("u8", 16, 64, 128, fp4_padded=True), "*u8", "i32", "i32"),
    "load_im2col": (
        *(load_im2col, descriptor("fp16", 32, 32, 64, "_im2col", ",input_rank=4"), "*fp16"),
        *("i32", "i32", "i32", "i32", "i16", "i16"),
    ),
    "gather": (gather_rows, descriptor("fp32", 1, 32, 128), "*fp32", "*i32", "i32"),
    "scatter": (scatter_rows, descriptor("fp16", 1, 32, 64), "*fp16", "*i32", "i32"),
    "reduce": (add_tile, descriptor("fp16", 32, 16, 32), "*fp16", "i32", "i32"),
}

if __name__ == "__main__":
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    for name, (kernel, *types) in KERNELS.items():
        source = GluonASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)))
        ptx = triton.compile(source, target=GPUTarget("cuda", 100, 32)).asm["ptx"]
        Path(__file__).with_name(f"gluon_{name}.ptx").write_text(re.sub(r"(?m)^\s*//.*\n", "", ptx))
