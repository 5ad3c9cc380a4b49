"""State spaces, calls and printing, and the findings that stop a run, in kernels that nvcc compiles."""

import numpy as np
import pytest

from gpudesc.run import run
from tests.run.scalar_support import cuda_kernels, only_finding, run_cleanly

pytestmark = pytest.mark.oracle


@pytest.fixture(params=["-O3", "-G"])
def ptx(request):
    return cuda_kernels("memory.cu", request.param)


def test_variables_begin_each_run_with_their_initial_values(ptx):
    for _ in range(2):
        run_cleanly(ptx, [out := np.zeros((8, 4))], kernel="variables", block=4)
        numbers = [[2, 3, 5, 7], [0.5, 0, -1.5, 1e300], [-1, 20, -300, 0], [-300, -300, 20, 20], [44] * 4]
        assert out.tolist() == [*numbers, list(b"azzz"), list(b"zoen"), [9] * 4]


def test_one_generic_access_reaches_every_space(ptx):
    t, out = np.arange(40), np.zeros(40, np.int32)
    args = [given := np.full(40, 7, np.int32), out, np.array([0, 0, 77, 0], np.int32).tobytes()]
    run_cleanly(ptx, args, kernel="generic_addresses", block=40, shared=160)
    values = np.choose(t % 5, [1007, 1000 + 2 * t, 1000 + t, np.array([2, 3, 5, 7])[t % 4], 77])
    np.testing.assert_array_equal(out, 8 * values + np.array([1, 2, 4, 0, 0])[t % 5])
    np.testing.assert_array_equal(given, np.where(t % 5, 7, 1007))


def test_each_thread_has_its_own_arrays_and_structs(ptx):
    t, rows = np.arange(66), np.random.default_rng(0).integers(-50, 50, (66, 8), np.int32)
    wanted = np.sort(rows)
    run_cleanly(ptx, [rows, out := np.zeros(66, np.int32)], kernel="local_arrays", grid=2, block=33)
    np.testing.assert_array_equal(rows, wanted)
    np.testing.assert_array_equal(out, 1000 * (ord("a") - t % 3) + np.where(t % 3 == 1, -t - 2, 2 * t))


def test_printf_runs_in_the_order_of_threads_and_returns_its_count_of_values(ptx):
    result = run_cleanly(ptx, [counts := np.zeros(4, np.int32)], kernel="greet", block=4)
    assert result.printed == "0 zero a\n2 one c\n" and counts.tolist() == [3, 0, 3, 0]


def test_printf_formats_as_c_does(ptx):
    assert run_cleanly(ptx, [1.5, -(2**40)], kernel="formats", block=1).printed.splitlines() == [
        "   42|42   |-0042|+42|007|4294967295|0xff|010|0|-1|q|%",
        "1|-1099511627776|ffffff0000000000|9223372036854775808",
        "1.500000|1.50e+00|1.5e-07|   1.500|   inf|0x1.8p+0",
        "1   |1.5|ab|  é|(null)|größe",
    ]


def test_a_failed_assertion_names_its_condition_and_warp(ptx):
    run_cleanly(ptx, [64], kernel="checked", block=64)
    finding, _ = only_finding(ptx, [40], kernel="checked", block=64)
    assert finding.rule == "run.trap" and "k.cu:" in finding.message
    assert finding.message.endswith("fails: threadIdx.x < limit (CTA 0, warp 1)")


def test_a_trap_stops_the_run_only_if_a_thread_reaches_it(ptx):
    run_cleanly(ptx, [64], kernel="trapping", block=64)
    finding, line = only_finding(ptx, [63], kernel="trapping", block=64)
    assert (finding.rule, line) == ("run.trap", "trap;")


def test_the_limit_on_steps_ends_an_endless_loop(ptx):
    finding, _ = only_finding(ptx, [np.zeros(4, np.uint32)], kernel="endless", block=4, steps=5000)
    assert finding.rule == "run.limit" and "5,000 steps" in finding.message


def test_polling_a_flag_that_nothing_sets_is_a_hang(ptx):
    finding, line = only_finding(ptx, [np.zeros(1, np.int32)], kernel="waits_in_vain", grid=2, block=32, steps=50000)
    assert finding.rule == "run.hang" and line.startswith("ld.volatile")


@pytest.mark.parametrize(
    ("start", "end", "words"),
    [
        (1, 0, "reads 4 bytes at offset 32 of param_0, which has 32 bytes"),
        (0, 1, "writes 4 bytes at offset 32 of param_1, which has 32 bytes"),
        (0, -1, "writes 4 bytes at offset -4 of param_1"),
        (0, 1 << 40, "lies in no array"),
        (0, -(1 << 60), "lies in no array"),
    ],
)
def test_an_access_outside_the_arrays_touches_nothing(ptx, start, end, words):
    memory = np.arange(64, dtype=np.int32)
    finding, _ = only_finding(ptx, [memory[8:16], memory[40:48], start, end], kernel="copy", block=8)
    assert finding.rule == "run.address" and words in finding.message
    assert memory.tolist() == list(range(64))


@pytest.mark.parametrize(
    ("kernel", "rest", "words"),
    [
        ("misaligned", [], "2 past a multiple of 4"),
        ("past_shared", [16], "4 bytes too far"),
        ("past_shared", [-1], "before its first variable"),
        ("past_local", [4000], "local memory"),
        ("past_local", [-4000], ""),
    ],
)
def test_other_wrong_addresses(ptx, kernel, rest, words):
    finding, line = only_finding(ptx, [out := np.zeros(4, np.int32), *rest], kernel=kernel, block=1, shared=64)
    assert finding.rule == "run.address" and words in finding.message
    assert line.startswith("st.") and not out.any()


def test_a_null_pointer_is_a_finding(ptx):
    finding, _ = only_finding(ptx, [None, None, 0, 0], kernel="copy", block=1)
    assert finding.rule == "run.address" and "at 0x0," in finding.message


@pytest.mark.parametrize(
    ("kernel", "rest", "named", "statement"),
    [
        ("fetch_texture", [0], "tex.1d", "tex.1d"),
        ("rarely_unknown", [1], "vmad.u32.u32.u32", "vmad"),
        ("unknown_modifier", [], "the modifier .oob of fma.rn.oob.f16", "fma.rn.oob"),
        ("unknown_register", [], "%pm3", "%pm3"),
        ("recursive", [5], "the recursive call of '_Z9fibonaccii'", "call"),
        ("allocates", [], "the external function 'malloc'", "call"),
    ],
)
def test_what_is_not_modelled_stops_the_run_by_name_and_line(ptx, kernel, rest, named, statement):
    finding, line = only_finding(ptx, [np.zeros(1, np.uint64), *rest], kernel=kernel, block=1)
    assert finding.rule == "run.unmodelled" and named in finding.message and statement in line


def test_what_no_thread_reaches_need_not_be_modelled(ptx):
    assert run(ptx, [out := np.zeros(1, np.int32), 0], kernel="rarely_unknown", block=1).finished and out[0] == 5
