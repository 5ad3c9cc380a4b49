"""Launches of the two kernels that notebooks/gemm.ipynb generates."""

import contextlib
import functools
import io
import json

import numpy as np

from tests.run.fixture_launches import map_of, scale_atoms, scaled
from tests.run.outcomes import Launch, is_close
from tests.run.tensors import blank, on_device, random_tensor, wide
from tests.support import ROOT

# Enough to go round the ring of four stages.
_K_TILES = 6
_MBARRIER_ROOM = 128


@functools.cache
def _kernels():
    """The names that the notebook's cells with the tag "generator" define."""
    cells, names = json.loads((ROOT / "notebooks" / "gemm.ipynb").read_text())["cells"], {}
    with contextlib.redirect_stdout(io.StringIO()):
        for cell in cells:
            if "generator" in cell["metadata"].get("tags", ()):
                exec("".join(cell["source"]), names)
    return names


def _launch(name, matrices, maps, scale_factors, wanted):
    kernel, c = _kernels()[name], blank("f32", *wanted.shape)
    map_bytes = [on_device(np.frombuffer(each.to_bytes(), np.uint8)) for each in maps]
    keywords = {"grid": (2, 2), "shared": kernel.shared_bytes + _MBARRIER_ROOM, "memory": matrices}
    return Launch(kernel.ptx(), [*map_bytes, *scale_factors, c, _K_TILES, c.shape[1]], keywords, is_close(c, wanted))


def hopper(rng):
    a, b = (on_device(random_tensor(rng, "bf16", rows, 64 * _K_TILES)) for rows in (128, 256))
    maps = map_of(a, "bf16", (64, 64)), map_of(b, "bf16", (64, 128))
    return _launch("hopper", [a, b], maps, [], wide(a) @ wide(b).T)


def blackwell(rng):
    a, b = (on_device(random_tensor(rng, "e4m3", 256, 128 * _K_TILES)) for _ in "ab")
    a_scales, b_scales = (random_tensor(rng, "ue8m0", 256, 4 * _K_TILES) for _ in "ab")
    maps = [map_of(matrix, "u8", (128, 128)) for matrix in (a, b)]
    stored = [on_device(scale_atoms(scales)) for scales in (a_scales, b_scales)]
    return _launch("blackwell", [a, b], maps, stored, scaled(a, a_scales) @ scaled(b, b_scales).T)


LAUNCHES = {"notebook_hopper_bf16": hopper, "notebook_blackwell_mxfp8": blackwell}
