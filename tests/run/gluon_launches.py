"""Launches of the kernels that tests/data/launches/gluon_kernels.py compiles. Each moves one box through TMA."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpudesc.memory import Im2colMap, TiledMap
from tests.run.fixture_launches import map_of
from tests.run.outcomes import Launch, is_equal
from tests.run.tensors import blank, on_device, random_bytes, random_tensor, wide

_SHARED = 2056


def _launch(ptx, tensor_map, tensor, others, check):
    """After a map Gluon passes the tensor's shape and strides, and it ends with two pointers. All go unused."""
    args = [tensor_map, *[0] * 2 * len(tensor_map.dims), *others, 0, 0]
    return Launch(ptx, args, {"shared": _SHARED, "memory": [tensor]}, check)


def load_around(ptx, rng):
    """The box is larger than the tensor on every side, and the fill is NaN."""
    tensor, out = on_device(random_tensor(rng, "f32", 11, 20)), on_device(np.zeros((16, 32), np.float32))
    check = is_equal(out, np.pad(tensor, ((2, 3), (8, 4)), constant_values=np.nan))
    return _launch(ptx, map_of(tensor, "f32", (32, 16), oob_fill="nan"), tensor, [out, -2, -8], check)


def load_as_tf32(ptx, rng):
    """A map of tf32 rounds to the nearest value that has 10 bits of fraction, which an f16 has too."""
    tensor, out = on_device(rng.uniform(1, 100, (40, 64)).astype(np.float32)), blank("f32", 16, 32)
    check = is_equal(out, tensor[7:23, 12:44].astype(np.float16))
    return _launch(ptx, map_of(tensor, "tf32", (32, 16)), tensor, [out, 7, 12], check)


def load_every_third_row(ptx, rng):
    tensor, out = on_device(random_tensor(rng, "f32", 60, 32)), blank("f32", 16, 32)
    tensor_map = map_of(tensor, "f32", (32, 47), element_strides=(1, 3))
    return _launch(ptx, tensor_map, tensor, [out, 4, 0], is_equal(out, tensor[4:51:3]))


def load_padded_fp4(ptx, rng):
    """Gluon counts bytes, and doubles the coordinate itself."""
    tensor, out = random_bytes(rng, 20, 128), random_bytes(rng, 16, 64)
    tensor_map = TiledMap(type="b4x16_p64", address=tensor.ctypes.data, dims=(256, 20), box=(128, 16), swizzle="128B")
    return _launch(ptx, tensor_map, tensor, [out, 6, 64], is_equal(out, np.pad(tensor[6:, 64:], ((0, 2), (0, 0)))))


def load_im2col(ptx, rng):
    """One tap of a padded 3 x 4 filter with strides of 2 and 3, from within the first image to past the last."""
    images, out = on_device(random_tensor(rng, "f16", 2, 9, 11, 64)), blank("f16", 32, 32)
    tensor_map = Im2colMap(
        type="f16",
        address=images.ctypes.data,
        dims=images.shape[::-1],
        element_strides=(1, 3, 2, 1),
        lower_corner=(-2, -1),
        upper_corner=(-1, -1),
        channels_per_pixel=32,
        pixels_per_column=32,
        swizzle="64B",
    )
    padded = np.pad(images, ((0, 1), (1, 1), (2, 2), (0, 0)))
    # By image, 5 rows and 4 columns of output, channel, and the filter's row and column.
    windows = sliding_window_view(padded, (3, 4), axis=(1, 2))[:, ::2, ::3]
    row, column, tap = 2, 1, (2, 1)
    wanted = windows[..., 16:48, *tap].reshape(-1, 32)[4 * row + column :][:32]
    return _launch(ptx, tensor_map, images, [out, 0, 2 * row - 1, 3 * column - 2, 16, *tap], is_equal(out, wanted))


def gather(ptx, rng):
    """Rows from 30 on lie outside the tensor."""
    tensor, out = on_device(random_tensor(rng, "f32", 30, 48)), blank("f32", 16, 32)
    rows = on_device(rng.integers(0, 36, 16, np.int32))
    wanted = np.pad(tensor, ((0, 6), (0, 0)))[rows, 8:40]
    return _launch(ptx, map_of(tensor, "f32", (32, 1)), tensor, [out, rows, 8], is_equal(out, wanted))


def scatter(ptx, rng):
    """The tensor ends 8 columns before the box does."""
    tensor, values = (on_device(random_tensor(rng, "f16", *shape)) for shape in ((20, 40), (16, 32)))
    rows, wanted = on_device(rng.permutation(24)[:16].astype(np.int32)), tensor.copy()
    wanted[rows[rows < 20], 16:] = values[rows < 20, :24]
    return _launch(ptx, map_of(tensor, "f16", (32, 1), "64B"), tensor, [values, rows, 16], is_equal(tensor, wanted))


def reduce(ptx, rng):
    tensor, values = (on_device(random_tensor(rng, "f16", *shape)) for shape in ((30, 32), (32, 16)))
    wanted = tensor.copy()
    wanted[5:, 8:24] = wide(tensor[5:, 8:24]) + wide(values[:25])
    return _launch(ptx, map_of(tensor, "f16", (16, 32), "32B"), tensor, [values, 5, 8], is_equal(tensor, wanted))


# By name: the kernel's file and the launch.
LAUNCHES = {
    "gluon_load_around": ("gluon_load_f32", load_around),
    "gluon_load_as_tf32": ("gluon_load_f32", load_as_tf32),
    "gluon_load_every_third_row": ("gluon_load_f32", load_every_third_row),
    "gluon_load_padded_fp4": ("gluon_load_padded_fp4", load_padded_fp4),
    "gluon_load_im2col": ("gluon_load_im2col", load_im2col),
    "gluon_gather": ("gluon_gather", gather),
    "gluon_scatter": ("gluon_scatter", scatter),
    "gluon_reduce": ("gluon_reduce", reduce),
}
