"""A launch as its caller meets it: the arguments, the shape, and what is refused before anything runs."""

import array
import ctypes
import struct
import sys

import ml_dtypes
import numpy as np
import pytest

from gpudesc.findings import InputError
from gpudesc.run import run
from tests.oracles.compilers import call
from tests.run.scalar_support import assembled, nvcc, only_finding, run_cleanly
from tests.support import ROOT

pytestmark = pytest.mark.oracle

SOURCE = """
struct Job { int count; float *values; };
#define KERNEL extern "C" __global__ void
KERNEL scale(const float *in, float *out, float factor, int stride) {
  out[(int)threadIdx.x * stride] = factor * in[(int)threadIdx.x * stride];
}
KERNEL numbers(double *out, signed char a, unsigned short b, int c, long long d, float e, double f, bool g) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g;
}
KERNEL fill(Job job) { if (threadIdx.x < job.count) job.values[threadIdx.x] = 1; }
KERNEL two_outputs(volatile int *first, volatile int *second) { first[threadIdx.x] = 1, second[threadIdx.x] = 2; }
KERNEL __launch_bounds__(64) bounded(int *out) {
  __shared__ volatile int tile[1024];
  tile[threadIdx.x] = blockDim.x, out[threadIdx.x] = tile[threadIdx.x];
}
KERNEL __cluster_dims__(2) paired() {}
KERNEL contended(float *sum, int *order) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(sum, 1.0f / (t + 1)), order[1 + atomicAdd(order, 1)] = t + clock();
}
namespace v2 { __global__ void gemm(int *out) { *out = 1; } }
__global__ void gemm_and_a_bias(int *out) { *out = 2; }
__global__ void norm_of_14_row(int *out) { *out = 3; }
template <int N> __global__ void tiled(int *out) { *out = N; }
template __global__ void tiled<4>(int *);
template __global__ void tiled<5>(int *);
"""


@pytest.fixture
def ptx():
    return nvcc(SOURCE)


def refused(ptx, args, **launch):
    with pytest.raises(InputError) as caught:
        run(ptx, args, **{"block": 4, **launch})
    return str(caught.value)


def floats(count=4):
    return np.arange(count, dtype=np.float32)


class Tensor:
    """Offers an array through DLPack alone, as PyTorch does."""

    def __init__(self, values, device=1):
        self.values, self.device = values, device

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


class Job(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int), ("values", ctypes.c_void_p))


@pytest.mark.parametrize(
    "offered",
    [Tensor, OldTensor, memoryview, np.ctypeslib.as_ctypes, np.ma.masked_array, lambda a: a.view(ml_dtypes.bfloat16)],
)
def test_whatever_shares_its_memory_is_changed_in_place(ptx, offered):
    run_cleanly(ptx, [offered(floats()), offered(out := floats()), 2, 1], kernel="scale", block=4)
    assert out.tolist() == [0, 2, 4, 6]


def test_buffers_of_the_standard_library(ptx):
    run_cleanly(ptx, [array.array("f", [1, 2]), out := bytearray(8), 0.5, 1], kernel="scale", block=2)
    assert struct.unpack("2f", out) == (0.5, 1)


@pytest.mark.parametrize("offered", [np.asarray, Tensor, memoryview])
@pytest.mark.parametrize(("stride", "wanted"), [(2, [0, 1, 20, 3, 40, 5]), (-2, [0, 10, 2, 30, 4, 50])])
def test_a_strided_view_is_a_pointer_to_its_first_element(ptx, offered, stride, wanted):
    view = offered((values := floats(6))[::stride])
    run_cleanly(ptx, [view, view, 10, stride], kernel="scale", block=3)
    assert values.tolist() == wanted


def test_the_gaps_of_a_strided_view_are_not_the_kernels(ptx):
    finding, _ = only_finding(ptx, [floats(), (values := floats(8))[::2], 10, 1], kernel="scale", block=4)
    assert "between the elements" in finding.message and values.tolist() == list(range(8))


@pytest.mark.parametrize("empty", [floats(0), Tensor(floats(0)), bytearray()])
def test_an_empty_array_holds_nothing(ptx, empty):
    finding, _ = only_finding(ptx, [floats(), empty, 1, 1], kernel="scale", block=1)
    assert finding.rule == "run.address" and "param_1, which has 0 bytes" in finding.message


@pytest.mark.parametrize(
    "numbers",
    [
        [-3, 65535, -(2**31), -(2**40), 2, 0.1, True],
        [np.int8(-3), np.int64(65535), np.uint32(2**31), np.int64(-(2**40)), np.float64(2), np.float64(0.1), np.True_],
        [-3, -1, -(2**31), -(2**40), np.float16(2), 0.1, 1],
        [ctypes.c_int8(-3), b"\xff\xff", ctypes.c_int(-(2**31)), ctypes.c_int64(-(2**40)), ctypes.c_float(2), 0.1, 1],
    ],
)
def test_numbers_take_the_type_of_their_parameter(ptx, numbers):
    run_cleanly(ptx, [out := np.zeros(7), *numbers], kernel="numbers", block=1)
    assert out.tolist() == [-3, 65535, -(2**31), -(2**40), 2, 0.1, 1]


@pytest.mark.parametrize("packed", [Job, lambda *fields: struct.pack("iP", *fields)])
def test_a_struct_points_to_an_array_that_is_listed_in_memory(ptx, packed):
    job = packed(3, (values := floats()).ctypes.data)
    finding, _ = only_finding(ptx, [job], kernel="fill", block=4)
    assert "`memory`" in finding.hint and values.tolist() == [0, 1, 2, 3]
    run_cleanly(ptx, [job], kernel="fill", block=4, memory=[values])
    assert values.tolist() == [1, 1, 1, 3]


@pytest.mark.parametrize("pointer_type", [ctypes.c_void_p, ctypes.POINTER(ctypes.c_float)])
def test_a_pointer_of_ctypes_is_passed_by_value(ptx, pointer_type):
    pointer = (values := floats()).ctypes.data_as(pointer_type)
    run_cleanly(ptx, [pointer, pointer, 3, 1], kernel="scale", block=4, memory=[values])
    assert values.tolist() == [0, 3, 6, 9]


def test_a_wrong_count_lists_the_parameters(ptx):
    message = refused(ptx, [floats()], kernel="scale")
    assert "4 parameters, but args has 1 value" in message and "param_2 (.f32) and param_3 (.u32)" in message


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (0, [1.0, 2.0], "Pass an array"),
        (0, "a", "Pass an array"),
        (0, 1.5, "given 1.5"),
        (0, bytes(16), "For a pointer, pass an array"),
        (0, np.array([None]), "Python objects"),
        (0, floats().astype(">f4"), "big-endian"),
        (0, Tensor(floats(), device=2), "lies on a GPU"),
        (0, Tensor(floats().astype(">f4")), "does not share its memory"),
        (2, floats(), "Check the order of the arguments"),
        (2, 1e300, "cannot hold"),
        (2, 10**400, "cannot hold"),
        (2, None, "given None"),
        (3, None, "given None"),
        (3, 2**32, "cannot hold"),
        (3, -(2**31) - 1, "cannot hold"),
        (3, 1.0, "It takes an integer"),
        (3, np.float32(1), "It takes an integer"),
        (3, ctypes.c_int64(1), "given 8 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_wrong_value_is_refused_with_its_parameters_name(ptx, place, value, words):
    args = [floats(), out := floats(), 5, 1]
    args[place] = value
    message = refused(ptx, args, kernel="scale")
    assert f"param_{place}" in message and words in message and out.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("value", "words"), [(bytes(12), "given 12 bytes"), (floats(), "an array"), (7, "given 7")])
def test_a_struct_needs_all_its_bytes(ptx, value, words):
    message = refused(ptx, [value], kernel="fill")
    assert "param_0 is 16 bytes" in message and words in message


def test_a_parameter_that_is_an_array_of_words_is_a_struct():
    ptx = assembled(".entry k(.param .f32 pair[2]) { ret; }")
    assert "pair is 8 bytes" in refused(ptx, [bytes(4)])
    run_cleanly(ptx, [bytes(8)], block=1)


@pytest.mark.parametrize("offered", [np.asarray, Tensor, memoryview])
def test_a_read_only_output_leaves_every_array_as_it_came(ptx, offered):
    first, second = np.zeros(4, np.int32), np.zeros(4, np.int32)
    second.flags.writeable = False
    assert "param_1, but that array is read-only" in refused(ptx, [first, offered(second)], kernel="two_outputs")
    assert not first.any() and not second.any()


def test_an_input_may_be_read_only(ptx):
    run_cleanly(ptx, [np.broadcast_to(np.float32(3), 4), out := floats(), 2, 0], kernel="scale", block=1)
    assert out.tolist() == [6, 1, 2, 3]


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        ({"block": 65}, "at most 64"),
        ({"block": (1, 1, 65)}, "block is (1, 1, 65)"),
        ({"block": 0}, "block is 0"),
        ({"block": 32.0}, "must be an integer"),
        ({"grid": (1, 65536)}, "grid is (1, 65536)"),
        ({"grid": (1, 1, 1, 1)}, "up to three sizes"),
        ({"shared": 227 * 1024 - 4095}, "must be 0 to 228352 beside the kernel's 4096 static bytes"),
        ({"shared": -1}, "shared is -1"),
        ({"grid": 3, "cluster": 2}, "no multiple of cluster"),
        ({"grid": (8, 4), "cluster": (8, 4)}, "at most 16"),
        ({"memory": [3]}, "memory[0] is 3"),
        ({"memory": [np.float32(3)]}, "must be an array"),
    ],
)
def test_a_launch_that_the_driver_would_refuse(ptx, launch, words):
    assert words in refused(ptx, [out := np.zeros(64, np.int32)], kernel="bounded", **launch) and not out.any()


@pytest.mark.parametrize(
    ("launch", "words"),
    [({"memory": None}, "memory is"), ({"memory": np.zeros((2, 2))}, "memory is"), ({"steps": 0}, "steps is 0")],
)
def test_other_wrong_options(ptx, launch, words):
    assert words in refused(ptx, [np.zeros(64, np.int32)], kernel="bounded", **launch)


def test_no_block_has_more_than_1024_threads(ptx):
    assert "1056 threads" in refused(ptx, [floats(), floats(), 1, 0], kernel="scale", block=(32, 33))


def test_the_shape_defaults_to_what_the_kernel_declares(ptx):
    run_cleanly(ptx, [out := np.zeros(64, np.int32)], kernel="bounded", shared=228352)
    assert (out == 64).all()
    run_cleanly(ptx, [], kernel="paired", grid=4, block=1)
    assert "requires (2, 1, 1)" in refused(ptx, [], kernel="paired", grid=4, cluster=4)
    assert "Give them as `block`" in refused(ptx, [], kernel="paired", grid=4, block=None)


@pytest.mark.parametrize(
    ("name", "wanted"), [("gemm", 1), ("v2::gemm", 1), ("gemm_and_a_bias", 2), ("_Z5tiledILi5EEvPi", 5)]
)
def test_a_kernel_is_found_by_its_name_in_cpp_or_by_its_symbol(ptx, name, wanted):
    run_cleanly(ptx, [out := np.zeros(1, np.int32)], kernel=name, block=1)
    assert out[0] == wanted


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (None, "12 kernels to choose from"),
        ("tiled", "'_Z5tiledILi4EEvPi' or '_Z5tiledILi5EEvPi'"),
        ("norm", "no kernel is named 'norm'"),
        ("gemm_and_bias", "gemm_and_a_bias"),
        (3, "kernel is 3"),
    ],
)
def test_a_name_that_picks_no_single_kernel(ptx, name, words):
    assert words in refused(ptx, [], kernel=name)


def test_ptx_is_text_or_a_path(ptx, tmp_path):
    (path := tmp_path / "k.ptx").write_text(ptx, "utf-16")
    result = run(path, [None, None, 1, 1], kernel="scale", block=1)
    assert result.placed[0].place.file == str(path)
    assert "Pass a pathlib.Path" in refused(str(path), [])


def test_ptx_may_be_the_bytes_that_nvrtc_gives(ptx):
    run_cleanly(ptx.encode() + b"\0", [], kernel="paired", grid=2, block=1)


def test_a_missing_file_is_refused(tmp_path):
    assert "k.ptx" in refused(tmp_path / "k.ptx", [])


def test_races_are_settled_alike_in_every_run(ptx):
    outcomes = set()
    for _ in range(3):
        args = [np.zeros(1, np.float32), np.zeros(301, np.int32)]
        run_cleanly(ptx, args, kernel="contended", grid=3, block=100)
        outcomes.add(b"".join(each.tobytes() for each in args))
    assert len(outcomes) == 1 and args[1][0] == 300


@pytest.mark.parametrize("missing", ["numpy", "ml_dtypes"])
def test_without_the_extra_the_import_says_what_to_install(missing):
    script = f"import sys\nsys.modules[{missing!r}] = None\ntry: import gpudesc.run\nexcept ImportError as e: print(e)"
    assert 'pip install ".[run]"' in call([sys.executable, "-c", script], cwd=ROOT)


def test_the_core_loads_none_of_it():
    script = "import sys, gpudesc; gpudesc.decode('0x08400490'); print(*sys.modules)"
    assert not {"gpudesc.run", "ml_dtypes", "numpy"} & set(call([sys.executable, "-c", script], cwd=ROOT).split())


@pytest.mark.parametrize(
    ("content", "words"), [(b"\x7fELF\x02\x00", "is a binary"), ("define void @k() {\n", "has no kernel")]
)
def test_what_is_no_ptx_is_called_so(content, words):
    with pytest.raises(InputError, match=words):
        run(content)
