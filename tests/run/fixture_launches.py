"""Launches of the compiled kernels in tests/data. Each function takes a kernel's PTX and a source of random numbers."""

import re
from functools import partial

import numpy as np

from gpudesc.memory import TiledMap
from tests.run.outcomes import Launch, is_close
from tests.run.tensors import blank, on_device, random_tensor, wide


def arguments(ptx, given):
    """A value for each parameter: those given by index, and zeros for the rest, which the kernel does not use."""
    declarations = re.search(r"\.entry[^(]*\(([^)]*)\)", re.sub(r"//.*", "", ptx))[1].split(",")
    sizes = [re.search(r"\[(\d+)\]", declaration) for declaration in declarations]
    return [given.get(index, bytes(int(size[1])) if size else 0) for index, size in enumerate(sizes)]


def map_of(array, type, box, swizzle="128B", **fields):
    """A map of a row-major array. The box is innermost first."""
    return TiledMap(type=type, address=array.ctypes.data, dims=array.shape[::-1], box=box, swizzle=swizzle, **fields)


def matmul(ptx, rng, *, types, size, order="nn", grid=(2, 2), more=(), scratch=0, **keywords):
    """Triton's mm(a, b, c, M, N, K, *more). A "t" in `order` says that A or B is stored transposed.

    A kernel that builds its maps on the device takes `scratch` bytes for them.
    """
    (input_type, output_type), (m, n, k) = types, size
    a, b, c = random_tensor(rng, input_type, m, k), random_tensor(rng, input_type, k, n), blank(output_type, m, n)
    stored = [on_device(x.T if letter == "t" else x) for x, letter in zip((a, b), order, strict=True)]
    given = [*stored, c, m, n, k, *more, *([on_device(np.zeros(scratch, np.uint8))] if scratch else [])]
    return Launch(
        ptx, arguments(ptx, dict(enumerate(given))), {"grid": grid, **keywords}, is_close(c, wide(a) @ wide(b))
    )


def _attention_inputs(rng, depth):
    """Q, K, V and O for 256 tokens, the scale, and a check of O. The kernels' softmax is to base 2."""
    q, k, v = (on_device(random_tensor(rng, "f16", 256, depth)) for _ in "qkv")
    o, scale = blank("f16", 256, depth), 0.125
    scores = wide(q) @ wide(k).T * scale
    weights = np.exp2(scores - scores.max(axis=1, keepdims=True))
    return [q, k, v, o], scale, is_close(o, weights / weights.sum(axis=1, keepdims=True) @ wide(v))


def pointer_attention(ptx, rng):
    tensors, scale, check = _attention_inputs(rng, 64)
    return Launch(ptx, [*tensors, 256, scale, 0, 0], {"grid": 2, "shared": 65568}, check)


def specialised_attention(ptx, rng):
    tensors, scale, check = _attention_inputs(rng, 128)
    maps = [map_of(tensor, "f16", (64, rows)) for tensor, rows in zip(tensors, (128, 64, 64, 128), strict=True)]
    given = dict(zip((0, 5, 10, 15, 20, 21), (*maps, 256, scale), strict=True))
    return Launch(ptx, arguments(ptx, given), {"grid": 2, "shared": 99968, "memory": tensors}, check)


def scale_atoms(scales):
    """Scale factors [rows, blocks] as [rows / 128, blocks / 4, 32, 4, 4], as block-scaled GEMMs store them."""
    rows, blocks = scales.shape
    return scales.reshape(rows // 128, 4, 32, blocks // 4, 4).transpose(0, 3, 2, 1, 4)


def scaled(values, scales):
    return wide(values) * np.repeat(wide(scales), values.shape[1] // scales.shape[1], axis=1)


def nvfp4(ptx, rng):
    m, n, k = 256, 512, 1280
    a, b = (random_tensor(rng, "e2m1", rows, k) for rows in (m, n))
    a_scales, b_scales = (random_tensor(rng, "ue4m3", rows, k // 16) for rows in (m, n))
    stored_scales = [on_device(scale_atoms(x).reshape(1, len(x) // 128, -1, 2, 256)) for x in (a_scales, b_scales)]
    tensors = [on_device(a), on_device(b), *stored_scales, blank("f16", m, n)]
    given = {
        0: map_of(tensors[0], "u8", (128, 128)),
        5: map_of(tensors[1], "u8", (128, 256)),
        10: map_of(tensors[2], "u8", (256, 2, 4, 1, 1), "none"),
        21: map_of(tensors[3], "u8", (256, 2, 4, 2, 1), "none"),
        32: map_of(tensors[4], "f16", (64, 128)),
        37: k,
    }
    check = is_close(tensors[4], scaled(a, a_scales) @ scaled(b, b_scales).T)
    return Launch(ptx, arguments(ptx, given), {"grid": (2, 2), "shared": 166016, "memory": tensors}, check)


def cute_hopper(ptx, rng):
    a, b = (on_device(random_tensor(rng, "f16", 128, columns)) for columns in (128, 32))
    c = blank("f32", 32, 128)
    return Launch(ptx, [a, b, c, 4], {"block": 256, "shared": 20480}, is_close(c, wide(b).T @ wide(a)))


def cute_dsl_blackwell(ptx, rng):
    m, n, k = 256, 960, 320
    a, b, c = on_device(random_tensor(rng, "f16", m, k)), on_device(random_tensor(rng, "f16", k, n)), blank("f32", m, n)
    given = {1: map_of(a, "f16", (64, 128)), 2: k, 3: map_of(b, "f16", (64, 64)), 5: c}
    keywords = {"grid": (2, 5), "block": 128, "shared": 123904, "memory": [a, b]}
    return Launch(ptx, arguments(ptx, given), keywords, is_close(c, wide(a) @ wide(b)))


def debug_build(ptx, rng):
    """This kernel has a fault that only its numbers show: it steps k by 64 with boxes 32 wide.

    The check is of the half of K that it reads.
    """
    a, b = (on_device(random_tensor(rng, "f16", 128, 320)) for _ in "ab")
    c, is_read = blank("f32", 128, 128), np.arange(320) % 64 < 32
    args = [map_of(a, "f16", (32, 128), "64B"), map_of(b, "f16", (32, 128), "64B"), c, 5]
    keywords = {"block": 128, "shared": 49152, "memory": [a, b]}
    return Launch(ptx, args, keywords, is_close(c, wide(a)[:, is_read] @ wide(b)[:, is_read].T))


def _matmul(input_type, output_type, *size, **keywords):
    return partial(matmul, types=(input_type, output_type), size=size, **keywords)


# By the path of each file in tests/data, without its suffix.
LAUNCHES = {
    "kernels/cutecpp_sm90_f16_128x32": cute_hopper,
    "kernels/cutedsl_sm100_f16_128x192x64": cute_dsl_blackwell,
    "kernels/nvcc_sm100_f16_debug": debug_build,
    "kernels/triton_sm100_attention_f16_d128": specialised_attention,
    "kernels/triton_sm100_f16_128x128x64": _matmul("f16", "f16", 256, 256, 320, more=(320, 256, 256), shared=98432),
    "kernels/triton_sm100_nvfp4_128x256x256": nvfp4,
    "kernels/triton_sm90_f16_128x128x32": _matmul("f16", "f16", 256, 256, 320, more=(320, 256, 256), shared=49152),
    "launches/t100_attn_f16_d64": pointer_attention,
    "launches/t100_e4m3_nn": _matmul("e4m3", "f32", 256, 128, 320, shared=36880),
    "launches/t100_f16_m64_k16": _matmul("f16", "f16", 128, 32, 80, shared=7696),
    "launches/t100_f16_nn_k64": _matmul("f16", "f32", 256, 128, 320, shared=73744),
    "launches/t100_tf32_nt": _matmul("tf32", "f32", 256, 128, 160, order="nt", shared=73744),
    "launches/t100_tma_bf16_nn_ws": _matmul("bf16", "bf16", 240, 240, 304, scratch=1536, shared=98524),
    "launches/t100_tma_f16_2ctas": _matmul("f16", "f16", 496, 240, 304, grid=(4, 2), scratch=3072, shared=98352),
    "launches/t90_bf16_tn_k32": _matmul("bf16", "f32", 256, 64, 160, order="tn", shared=30720),
    "launches/t90_f16_nn_k64": _matmul("f16", "f32", 256, 128, 320, shared=73728),
    "launches/t90_i8_nt": _matmul("s8", "s32", 256, 128, 640, order="nt", shared=73728),
    "launches/t90_tma_bf16_nn_ws": _matmul("bf16", "bf16", 240, 240, 304, scratch=2048, shared=131672),
    "launches/t90_tma_f16_nt": _matmul("f16", "f16", 240, 240, 304, order="nt", scratch=1536, shared=98328),
}
