"""wmma, and the forms of mma.sync with f64 or M = 8, in kernels that nvcc compiles."""

import ml_dtypes
import numpy as np
import pytest

from tests.run.scalar_support import cuda_kernels, run_cleanly

pytestmark = pytest.mark.oracle


def launch(kernel, *args, block=32):
    run_cleanly(cuda_kernels("warp_mmas.cu", "-arch=sm_90a"), args, kernel=kernel, block=block)


@pytest.mark.parametrize(
    ("kernel", "shape", "element", "total", "layouts"),
    [
        ("f16", (16, 16, 16), np.float16, np.float32, "CF"),
        ("f16_tall", (32, 8, 16), np.float16, np.float16, "FC"),
        ("bf16_wide", (8, 32, 16), ml_dtypes.bfloat16, np.float32, "CC"),
        ("tf32", (16, 16, 8), np.float32, np.float32, "FF"),
        ("s8_tall", (32, 8, 16), np.int8, np.int32, "CF"),
        ("f64", (8, 8, 4), np.float64, np.float64, "CC"),
    ],
)
def test_wmma(kernel, shape, element, total, layouts, rng):
    """Each of two warps reads its own C by columns, and writes D over it by rows."""
    (m, n, k), (a, b, *c) = shape, rng.integers(-4, 5, (4, 32, 32))
    out = np.array(c, total)
    launch(kernel, a.astype(element, order=layouts[0]), b.astype(element, order=layouts[1]), out, block=64)
    np.testing.assert_array_equal(out[:, :m, :n], [2 * (a[:m, :k] @ b[:k, :n] + each.T[:m, :n]) for each in c])


@pytest.mark.parametrize(
    ("kernel", "m", "k", "element", "total"), [("mma_f64", 16, 8, float, float), ("mma_s8", 8, 16, np.int8, np.int32)]
)
def test_mma_sync(kernel, m, k, element, total, rng):
    a, b = rng.integers(-100, 100, (m, k)), rng.integers(-100, 100, (8, k))
    launch(kernel, a.astype(element), b.astype(element), d := np.ones((m, 8), total))
    np.testing.assert_array_equal(d, a @ b.T + 1)


def test_an_operand_that_is_looked_up_in_a_table_is_no_layout_fault(rng):
    codes, table = rng.integers(0, 16, (64, 16), np.uint8), rng.integers(-9, 9, 16).astype(np.float16)
    launch("looked_up", codes, table, sums := np.zeros(64, np.float32), block=128)
    np.testing.assert_array_equal(sums, table[codes].sum(axis=1))
