"""Compiles a learner's kernel, with or without a mistake, and launches it on random matrices."""

from pathlib import Path

import numpy as np

from gpudesc.memory import TiledMap
from tests.oracles.compilers import nvrtc
from tests.run.outcomes import Launch, is_close
from tests.run.tensors import blank, on_device, random_tensor, wide

_FOLDER = Path(__file__).parent
# Seven tiles of K, so that every stage is used at least twice, and the last round is not whole.
_K = 448
# The mistake that each picture of the docs shows.
PICTURES = {"run-layout.svg": "attention/xor-of-two-bits", "run-race.svg": "hopper/releases-the-running-stage"}


def ptx_of(kernel, edits=()):
    """Each old text of the `edits` must stand once in the kernel, or else in its header."""
    texts = [(_FOLDER / name).read_text() for name in (f"{kernel}.cu", "common.cuh")]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        which = 0 if old in texts[0] else 1
        assert texts[which].count(old) == 1, old
        texts[which] = texts[which].replace(old, new)
    target = "compute_100a" if kernel == "blackwell" else "compute_90a"
    ptx, log = nvrtc(f'#line 1 "{kernel}.cu"\n{texts[0]}', {"common.cuh": texts[1]}, f"-arch={target}", "-lineinfo")
    assert ptx, log
    return ptx.decode().rstrip("\0")


def _inputs(rng, *shapes):
    return [on_device(random_tensor(rng, "bf16", *shape)) for shape in shapes]


def _maps(arrays, boxes, changes):
    return [
        TiledMap.from_array(arrays[name], **{"box": box, "swizzle": "128B"} | changes.get(name, {}))
        for name, box in boxes.items()
    ]


def _hopper(ptx, maps, rng):
    (a, b), c = _inputs(rng, (128, _K), (128, _K)), blank("bf16", 128, 128)
    arrays = {"a": a, "b": b, "c": c}
    args = [*_maps(arrays, {"a": (128, 64), "b": (64, 64), "c": (128, 64)}, maps), _K]
    keywords = {"grid": 2, "block": 384, "shared": 91136, "memory": arrays}
    return Launch(ptx, args, keywords, is_close(c, wide(a) @ wide(b).T))


def _blackwell(ptx, maps, rng):
    (a, b), c = _inputs(rng, (128, _K), (_K, 256)), blank("f32", 128, 256)
    arrays = {"a": a, "b": b, "c": c}
    args = [*_maps(arrays, {"a": (128, 64), "b": (64, 64)}, maps), c, 256, _K]
    keywords = {"grid": 2, "block": 256, "shared": 66560, "memory": arrays}
    return Launch(ptx, args, keywords, is_close(c, wide(a) @ wide(b)))


def _attention(ptx, maps, rng):
    (q, k, v), o = _inputs(rng, (64, 64), (192, 64), (192, 64)), blank("f32", 64, 64)
    weights = np.exp(wide(q) @ wide(k).T / 8)
    wanted = weights / weights.sum(axis=1, keepdims=True) @ wide(v)
    keywords = {"block": 128, "shared": 43008, "memory": {"q": q, "k": k, "v": v, "o": o}}
    return Launch(ptx, [q, k, v, o, 192], keywords, lambda: np.allclose(o, wanted, atol=0.01))


LAUNCHES = {"hopper": _hopper, "blackwell": _blackwell, "attention": _attention}


def launch_of(kernel, ptx, maps=None):
    return LAUNCHES[kernel](ptx, maps or {}, np.random.default_rng(0))


def result_of(mistake):
    return launch_of(mistake.kernel, ptx_of(mistake.kernel, mistake.edits), mistake.maps).run()
