"""Divergence, warp-wide instructions, barriers, atomics and clusters, in kernels that nvcc compiles."""

import numpy as np
import pytest

from tests.run.scalar_support import cuda_kernels, only_finding, run_cleanly

pytestmark = pytest.mark.oracle

NUMBERS = np.random.default_rng(0).integers(1, 100, 256, np.int32)
X, THREAD = NUMBERS[:64], np.arange(64)
LANE = THREAD % 32


@pytest.fixture(params=["-O3", "-G"])
def ptx(request):
    return cuda_kernels("threads.cu", request.param)


@pytest.fixture
def launch(ptx):
    return lambda kernel, *args, **shape: run_cleanly(ptx, args, kernel=kernel, steps=50_000, **shape)


def zeros(*shape):
    return np.zeros(shape, np.int32)


def over_mates(function, values, keys=0 * THREAD):
    """For each thread, a function of the values of those in its warp that have its key."""
    return [function(values[(t // 32 == THREAD // 32) & (keys == keys[t])]) for t in THREAD]


def assert_rows(found, *wanted):
    np.testing.assert_array_equal(
        found, np.array([np.broadcast_to(row, found.shape[1]) for row in wanted]).astype("i4")
    )


def test_threads_meet_again_after_loops_and_switches(launch):
    x, steps = X.copy(), zeros(64)
    for _ in range(20):
        steps += x != 1
        x = np.where(x == 1, 1, np.where(x % 2, 3 * x + 1, x // 2))
    launch("reconverge", X, out := zeros(3, 64), block=64)
    cases = [x[THREAD - LANE + 4], over_mates(np.sum, steps == 20, THREAD % 4), np.where(x == 1, 1, -x), -x]
    assert_rows(out, steps, steps[THREAD ^ 1], np.choose(THREAD % 4, cases))


def test_shuffles_keep_to_their_segments(launch):
    launch("shuffle", X, out := zeros(9, 64), block=64)
    sources = []
    for width in (32, 8):
        place = THREAD % width
        sources += [THREAD - 3 * (place >= 3), THREAD + 3 * (place + 3 < width), THREAD ^ 5, THREAD - place + X % width]
    assert_rows(out, *X[sources], X[THREAD - LANE + 7])


def test_votes_matches_reductions_and_elections(launch):
    launch("vote", X, out := zeros(15, 64), block=64)
    first_warp, mates = THREAD < 32, over_mates(np.sum, 1 << LANE, X % 3)
    votes = [over_mates(np.sum, (X & 1) << LANE), first_warp, ~first_warp, first_warp]
    reductions = [
        over_mates(np.sum, X, X % 3),
        over_mates(np.min, X - 50),
        over_mates(np.max, (X - 50).astype(np.uint32)),
        over_mates(np.bitwise_and.reduce, X | 0x70, X % 3),
        over_mates(np.bitwise_or.reduce, X, X % 3),
        over_mates(np.bitwise_xor.reduce, X),
    ]
    assert_rows(out, *votes, mates, mates, -1 * first_warp, first_warp, *reductions, 1)


def test_a_shuffle_that_joins_two_branches_is_not_modelled(ptx):
    finding, line = only_finding(ptx, [X, zeros(64)], kernel="shuffle_across_branches", block=64)
    assert finding.rule == "run.unmodelled" and line.startswith("shfl.sync")


def test_syncwarp_joins_two_branches(launch):
    launch("syncwarp_across_branches", X, out := zeros(64), block=64)
    np.testing.assert_array_equal(out, np.where(THREAD % 2, -X[THREAD ^ 1], X[THREAD ^ 1]))


@pytest.mark.parametrize("count", [1, 32, 45, 100])
def test_a_barrier_does_not_wait_for_threads_that_have_left(launch, count):
    launch("leave_early", NUMBERS, out := zeros(100), count, block=100)
    assert out.tolist() == [*NUMBERS[:count][::-1], *[0] * (100 - count)]


def test_barriers_count_and_combine_predicates_in_a_ragged_block(launch):
    launch("reduce_at_barrier", NUMBERS, out := zeros(5, 150), grid=2, block=75)
    assert_rows(out, np.repeat((NUMBERS[:150] & 1).reshape(2, 75).sum(axis=1), 75), 1, 0, 1, 0)


def test_named_barriers_hand_a_buffer_from_warp_to_warps(launch):
    launch("hand_over", NUMBERS, out := zeros(4, 32), block=128)
    filled = NUMBERS[:128].reshape(4, 32)[:, ::-1]
    assert_rows(out, 0, np.arange(1, 5) @ filled, np.arange(2, 6) @ filled, 0)


def test_integer_atomics(launch):
    x, totals, tickets, wide = NUMBERS[:80], zeros(13), zeros(80), np.zeros(1, np.uint64)
    totals[8] = -1
    launch("integer_atomics", x, totals, tickets, wide, grid=2, block=40)
    extremes, any_bits = [50 - x.max(), (50 - x)[x > 50].max()], np.bitwise_or.reduce(x)
    logic = [np.bitwise_xor.reduce(x), any_bits, ~any_bits]
    assert totals.tolist() == [*np.bincount(x % 4), *extremes, *logic, 80 % 7, -80 % 7, 80, x.sum()]
    assert sorted(tickets) == list(range(80)) and wide[0] == int(x.sum()) << 31


def test_float_atomics(launch):
    single, double, vector = np.zeros(1, np.float32), np.zeros(1), np.zeros(4, np.float32)
    launch("float_atomics", X, single, double, vector, grid=2, block=32)
    assert [*single, *double, *vector] == [X.sum(), X.sum() / 4, X.sum(), -X.sum(), 64, 32]


def test_threads_of_one_warp_take_a_lock_in_turn(launch):
    launch("take_turns", lock := zeros(1), counter := zeros(1), grid=2, block=3)
    assert (lock[0], counter[0]) == (0, 6)


def test_a_cta_polls_the_flag_of_an_earlier_one(launch):
    launch("chain", zeros(5), sums := zeros(5), -1, grid=5, block=64)
    assert sums.tolist() == [1, 3, 6, 10, 15]


def test_a_cta_polls_the_flag_of_a_later_one(launch):
    launch("chain", zeros(5), sums := zeros(5), 1, grid=5, block=64)
    assert sums.tolist() == [15, 14, 12, 9, 5]


def test_a_loop_that_gives_up_polling_is_no_hang(launch):
    launch("gives_up", zeros(1), out := zeros(1), 1000, block=1)
    assert out[0] == 1000


def test_all_ctas_wait_for_each_other(launch):
    launch("grid_barrier", zeros(1), zeros(4), out := zeros(4), grid=4, block=32)
    assert out.tolist() == [10, 20, 30, 0]


def test_ctas_of_a_cluster_reach_each_others_shared_memory(launch):
    launch("distributed", NUMBERS, out := zeros(8, 3, 32), grid=(4, 2), block=32)
    tiles, lanes = NUMBERS.reshape(8, 32), np.arange(32)
    for cluster in np.array([[0, 1, 4, 5], [2, 3, 6, 7]]):
        for rank, cta in enumerate(cluster):
            assert_rows(out[cta], tiles[cluster[(rank + lanes) % 4], lanes], tiles[cluster].sum(), 3 - rank)


def test_cooperative_groups_of_a_block(launch):
    launch("tiles_of_a_block", X, out := zeros(2, 64), grid=2, block=64)
    assert_rows(out, *[over_mates(np.sum, X, THREAD // 8)] * 2)


def test_groups_of_several_warps_meet_by_atomics_with_no_race(launch):
    launch("tiles_of_two_warps", NUMBERS, out := zeros(256), block=256)
    assert_rows(out.reshape(4, 64).T, *[NUMBERS.reshape(4, 64).sum(axis=1)] * 64)


def test_a_barrier_across_the_grid(launch):
    launch("reverse_grid", values := NUMBERS.copy(), grid=4, block=64)
    assert values.tolist() == NUMBERS[::-1].tolist()


def test_loops_that_poll_and_write_let_other_ctas_run(launch):
    launch("busy_loops", zeros(2), out := zeros(2), grid=2, block=64)
    assert out.tolist() == [7, 499]


def test_an_atomic_reference_whose_debug_build_takes_the_address_of_a_function(launch):
    launch("atomic_reference", out := zeros(1), block=40)
    assert out == 39


def test_each_thread_calls_the_function_that_it_points_to(launch):
    launch("through_pointers", out := zeros(64), 2, block=64)
    assert out.tolist() == np.where(THREAD % 2, -THREAD, 2 * THREAD).tolist()


def test_a_call_through_a_null_pointer_is_a_finding(ptx):
    finding, _ = only_finding(ptx, [zeros(64), 3], kernel="through_pointers", block=64)
    assert finding.rule == "run.address" and "calls 0x0" in finding.message


@pytest.mark.parametrize(("grid", "block"), [((2, 3, 2), (5, 3, 3)), ((1, 1, 3), (1, 1, 1)), ((20, 1, 1), (33, 1, 31))])
def test_each_thread_knows_its_place(launch, grid, block):
    threads, ctas = int(np.prod(block)), int(np.prod(grid))
    launch("whereabouts", out := zeros(ctas * threads, 10), grid=grid, block=block)
    thread = np.tile(np.arange(threads), ctas)
    lane, places = thread % 32, np.indices((*grid[::-1], *block[::-1])).reshape(6, -1)
    assert_rows(out.T, *places, lane, (1 << lane) - 1, -2 << lane, np.minimum(threads - (thread - lane), 32))
