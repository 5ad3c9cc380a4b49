"""Launches of the kernels in cute/, which nvcc compiles against CUTLASS's headers when the first one is asked for."""

import functools
import os
from functools import partial
from pathlib import Path

import numpy as np

from tests.oracles.compilers import call, cuda_tool, cutlass_includes
from tests.run.fixture_launches import scaled
from tests.run.outcomes import Launch, is_equal
from tests.run.tensors import DTYPES, blank, made_sparse, on_device, random_bytes, random_tensor, wide

_TARGETS = {"hopper": "sm_90a", "blackwell": "sm_100a"}
# The image of tensor memory, and room for A and B.
_COLUMNS, _SHARED = 128, 96 << 10


@functools.cache
def compiled(file):
    source, arch = Path(__file__).with_name("cute") / f"{file}.cu", f"-arch={_TARGETS[file]}"
    flags = ["-std=c++17", "-w", "--expt-relaxed-constexpr", "-DNDEBUG", *cutlass_includes()]
    ptx = call([cuda_tool("nvcc"), arch, *flags, "-ptx", source, "-o", "-"])
    call([cuda_tool("ptxas"), arch, "-O0", "-", "-o", os.devnull], input=ptx)
    return ptx


def _product(file, name, rng, *, type, size, sparse=False, scales=0, ctas=1):
    """A is m x k and B is n x k. Each row of both has `scales` scale factors."""
    m, n, k = size
    a, b = random_tensor(rng, type, m, k // 2 if sparse else k), random_tensor(rng, type, n, k)
    nibbles, whole_a = made_sparse(rng, a, type, in_pairs=type == "e2m1") if sparse else (np.zeros(1), wide(a))
    whole_b, d_type, factors = wide(b), "s32" if type == "s8" else "f32", [None, None]
    if scales:
        factors = [on_device(random_tensor(rng, "ue8m0", rows, scales)) for rows in (m, n)]
        whole_a, whole_b = scaled(whole_a, factors[0]), scaled(whole_b, factors[1])
    d, keywords = blank(d_type, m, n), {"kernel": name, "grid": ctas, "cluster": ctas}
    args = [on_device(a), on_device(b), on_device(nibbles), d]
    if file == "blackwell":
        args, keywords = [*args, *factors], {**keywords, "shared": _SHARED}
    # The sums are so short that no rounding changes them.
    return Launch(compiled(file), args, keywords, is_equal(d, (whole_a @ whole_b.T).astype(DTYPES[d_type])))


def _tmem_load(name, rng, *, is_packed=False):
    """Each shape here reads 16 columns of the first 16 lanes of each warp. Packed, it reads their low halves."""
    cells = random_bytes(rng, 128, 4 * _COLUMNS).view(np.uint16)
    loaded, wanted = on_device(np.zeros_like(cells)), np.zeros_like(cells)
    read = np.arange(128) % 32 < 16, slice(0, 32, 2 if is_packed else 1)
    wanted[read] = cells[read]
    return Launch(compiled("blackwell"), [cells, loaded], {"kernel": name, "shared": _SHARED}, is_equal(loaded, wanted))


def _matrix_move(name, rng):
    source, target = random_bytes(rng, 512), on_device(np.zeros(512, np.uint8))
    return Launch(compiled("blackwell"), [source, target], {"kernel": name}, is_equal(target, source))


_hopper, _blackwell = partial(partial, _product, "hopper"), partial(partial, _product, "blackwell")
_KERNELS = {
    "wgmma_mn_unswizzled": _hopper(type="f16", size=(64, 16, 16)),
    "wgmma_mn_32b": _hopper(type="f16", size=(64, 16, 16)),
    "wgmma_registers_tf32": _hopper(type="tf32", size=(64, 16, 8)),
    "wgmma_registers_s8": _hopper(type="s8", size=(64, 16, 32)),
    "wgmma_sparse_f16": _hopper(type="f16", size=(64, 16, 32), sparse=True),
    "wgmma_sparse_tf32": _hopper(type="tf32", size=(64, 16, 16), sparse=True),
    "wgmma_sparse_s8": _hopper(type="s8", size=(64, 16, 64), sparse=True),
    "mma_f16": _hopper(type="f16", size=(16, 8, 16)),
    "mma_tf32": _hopper(type="tf32", size=(16, 8, 8)),
    "mma_s8": _hopper(type="s8", size=(16, 8, 32)),
    "umma_mn_tf32": _blackwell(type="tf32", size=(128, 64, 16)),
    "umma_m64_tmem_a": _blackwell(type="f16", size=(64, 64, 32)),
    "umma_pair_m128_tmem_a": _blackwell(type="f16", size=(128, 64, 32), ctas=2),
    "umma_pair_m128_mxfp8": _blackwell(type="e4m3", size=(128, 64, 64), scales=2, ctas=2),
    "umma_pair_sparse_tf32": _blackwell(type="tf32", size=(256, 64, 32), sparse=True, ctas=2),
    "umma_sparse_mxfp4": _blackwell(type="e2m1", size=(128, 64, 256), sparse=True, scales=4),
    "umma_ws_m128": _blackwell(type="f16", size=(128, 64, 32)),
    "umma_ws_m64_sparse_e4m3": _blackwell(type="e4m3", size=(64, 64, 128), sparse=True),
    "umma_ws_m32_sparse_f16": _blackwell(type="f16", size=(32, 64, 64), sparse=True),
    **dict.fromkeys(("load_16x64b", "load_16x128b", "load_16x256b", "load_16x32bx2"), _tmem_load),
    "load_16x256b_packed": partial(_tmem_load, is_packed=True),
    **{f"{side}matrix_{form}": _matrix_move for side in ("ld", "st") for form in ("b16", "b16_trans", "b8_trans")},
}
LAUNCHES = {f"cute_{name}": partial(make, name) for name, make in _KERNELS.items()}
