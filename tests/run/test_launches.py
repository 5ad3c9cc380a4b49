"""Whole kernels give NumPy's numbers, and no error or warning."""

import numpy as np
import pytest

from gpudesc.run import run
from tests.run.fixture_launches import map_of
from tests.run.launches import CUTE, FIXTURES, GLUON, NOTEBOOK, PIPELINES, launch
from tests.run.outcomes import Launch, assert_clean, is_close, stop_of
from tests.run.tensors import blank, on_device, random_bytes, random_tensor, wide
from tests.support import DATA


@pytest.mark.parametrize(
    "name", [*FIXTURES, *GLUON, *NOTEBOOK, *(pytest.param(name, marks=pytest.mark.oracle) for name in PIPELINES)]
)
def test_a_launch_is_right(name):
    correct = launch(name)
    assert not correct.is_right()
    assert correct.problem() is None


@pytest.mark.oracle
def test_the_kernels_that_cute_lays_out_are_right():
    """They are one test so that only one process compiles them."""
    launches = {name: launch(name) for name in CUTE}
    assert [name for name, each in launches.items() if each.is_right()] == []
    assert {name: problem for name, each in launches.items() if (problem := each.problem())} == {}


def test_a_run_is_deterministic():
    first, second = launch("t100_attn_f16_d64"), launch("t100_attn_f16_d64")
    assert first.run() == second.run()
    assert first.args[3].tobytes() == second.args[3].tobytes()


def hand_written_gemm(name):
    """One of three builds of a kernel that stores the first column of a 128 x 256 product."""
    rng = np.random.default_rng(0)
    a, b = (on_device(random_tensor(rng, "bf16", rows, 320)) for rows in (128, 256))
    c, maps = blank("f32", 128), [map_of(matrix, "bf16", (64, len(matrix))) for matrix in (a, b)]
    keywords = {"block": 128, "shared": 49152, "memory": [a, b]}
    return Launch((DATA / "slips" / name).read_text(), [*maps, c, 320], keywords, is_close(c, wide(a) @ wide(b[0])))


def test_the_hand_written_gemm_is_right():
    assert hand_written_gemm("gemm.ptx").problem() is None


def test_its_twin_that_steps_16_bytes_gives_other_numbers():
    faulty = hand_written_gemm("gemm_step_16.ptx")
    faulty.run()
    assert not faulty.is_right()


def test_its_twin_that_expects_half_the_bytes_stops():
    assert stop_of(hand_written_gemm("gemm_expect_half.ptx").run()).rule in ("run.hang", "run.arrival")


def test_the_debug_fixture_skips_half_of_k():
    """It steps k by 64, but its boxes are 32 wide."""
    debug = launch("nvcc_sm100_f16_debug")
    assert_clean(debug.run())
    (a, b), c = debug.keywords["memory"], debug.args[2]
    assert debug.is_right() and not is_close(c, wide(a) @ wide(b).T)()


def test_the_pair_fixture_hangs_once_its_ring_is_full():
    """Its commit is not multicast, so the second CTA never learns that a stage is free."""
    rng, trips = np.random.default_rng(0), 5
    a, b, scales = (random_bytes(rng, *shape) for shape in ((256, 128 * trips), (192, 128 * trips), (trips, 1536)))
    args = [map_of(a, "u8", (128, 128)), map_of(b, "u8", (128, 96)), scales, blank("f32", 128, 192), trips]
    path = DATA / "kernels" / "nvcc_sm100_mxfp8_2cta_shfl.ptx"
    result = run(path, args, grid=2, block=128, shared=122880, memory=[a, b])
    (hang,) = [finding for finding in result.findings if finding.rule == "run.hang"]
    assert not result.finished
    assert "thread 0 waits for ever: phase 0 of the mbarrier at" in hang.message
    assert "bars + 32" in hang.message and "CTA 1" in hang.message
    assert "awaits 1 arrival" in hang.message and "gets none" in hang.message
