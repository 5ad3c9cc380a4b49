"""CUDA's maths library and its narrow types, as nvcc expands them, against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.run.scalar_support import edge_floats, edge_integers, nvcc, run_cleanly

pytestmark = pytest.mark.oracle

COUNT = 256
C_TYPES = {
    "float": np.float32,
    "double": np.float64,
    "half": np.float16,
    "nv_bfloat16": ml_dtypes.bfloat16,
    "int64_t": np.int64,
    "uint64_t": np.uint64,
    "unsigned": np.uint32,
}
PTX_NAMES = {"float": "f32", "double": "f64", "half": "f16", "nv_bfloat16": "bf16"}


def through(dtype):
    """CUDA's constructors of the narrow floats saturate."""
    largest = float(ml_dtypes.finfo(dtype).max)
    has_nan = ml_dtypes.finfo(dtype).bits == 8
    return lambda a, b: np.clip(a if has_nan else np.where(np.isnan(a), largest, a), -largest, largest).astype(dtype)


def truncated_quotient(a, b):
    return [
        abs(x) // abs(y | 2) * (-1 if (x < 0) != (y < 0) else 1) for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]


def on_bytes(function):
    return lambda a, b: function(a.view(np.uint8).astype(int), b.view(np.uint8)).astype(np.uint8).view(np.uint32)


# The type of a, b and the result; the expression; its value; and how many units in the last place it may be off.
CASES = [
    ("float", "expf(a)", lambda a, b: np.exp(a), 2),
    ("float", "logf(a)", lambda a, b: np.log(a), 1),
    ("float", "log1pf(a)", lambda a, b: np.log1p(a), 1),
    ("float", "erff(a)", lambda a, b: np.vectorize(math.erf)(a), 2),
    ("float", "tanhf(a)", lambda a, b: np.tanh(a), 2),
    ("float", "sinf(a)", lambda a, b: np.sin(a), 2),
    ("float", "tanf(a)", lambda a, b: np.tan(a), 4),
    ("float", "powf(a, b)", np.power, 4),
    ("float", "atan2f(a, b)", np.arctan2, 3),
    ("float", "cbrtf(a)", lambda a, b: np.cbrt(a), 1),
    ("float", "hypotf(a, b)", np.hypot, 3),
    ("float", "rsqrtf(a)", lambda a, b: 1 / np.sqrt(a), 2),
    ("float", "fmodf(a, b)", np.fmod, 0),
    ("float", "roundf(a)", lambda a, b: np.trunc(a + np.copysign(0.5, a)), 0),
    ("float", "__sin2pif(0.125f + (a > 0 ? 3 : -0.5f))", lambda a, b: np.where(a > 0, 1, -1) * 0.5**0.5, 0),
    ("float", "__cos2pif(a > 0 ? 3 : -0.5f)", lambda a, b: np.where(a > 0, 1.0, -1.0), 0),
    ("double", "sqrt(a)", lambda a, b: np.sqrt(a), 0),
    ("double", "a / b", np.divide, 0),
    ("double", "fmod(a, b)", np.fmod, 0),
    ("double", "exp(a)", lambda a, b: np.exp(a), 2),
    ("double", "log(a)", lambda a, b: np.log(a), 2),
    ("double", "cos(a)", lambda a, b: np.cos(a), 3),
    ("double", "tanh(a)", lambda a, b: np.tanh(a), 3),
    ("double", "pow(a, b)", np.power, 3),
    ("double", "rsqrt(a)", lambda a, b: 1 / np.sqrt(a), 2),
    ("int64_t", "a / (b | 2)", truncated_quotient, 0),
    ("uint64_t", "a % (b | 1)", lambda a, b: a % (b | 1), 0),
    ("uint64_t", "((unsigned __int128)a << 64) / (b | 1)", lambda a, b: (a.astype(object) << 64) // (b | 1) % 2**64, 0),
    ("unsigned", "__vabsdiffu4(a, b)", on_bytes(lambda a, b: abs(a - b)), 0),
    ("unsigned", "__vaddus4(a, b)", on_bytes(lambda a, b: np.minimum(a + b, 255)), 0),
    ("half", "a / b", np.divide, 0),
    ("half", "hexp(a)", lambda a, b: np.exp(a), 1),
    ("half", "hlog2(a)", lambda a, b: np.log2(a), 1),
    ("half", "__high2half(__hfma2(half2(b, a), half2(a, b), half2(b, a)))", lambda a, b: a * b + a, 0),
    ("half", "__hgt2(half2(a, b), half2(b, a)).y", lambda a, b: (b > a) * 1.0, 0),
    ("nv_bfloat16", "a * b", np.multiply, 0),
    ("nv_bfloat16", "hsqrt(a)", lambda a, b: np.sqrt(a), 0),
    ("nv_bfloat16", "__hsub2(nv_bfloat162(a, b), nv_bfloat162(b, a)).y", lambda a, b: b - a, 0),
    ("float", "float(__nv_fp8_e4m3(a))", through(ml_dtypes.float8_e4m3fn), 0),
    ("float", "float2(__nv_fp8x2_e5m2(make_float2(b, a))).y", through(ml_dtypes.float8_e5m2), 0),
    ("half", "half(__nv_fp8_e4m3(a))", through(ml_dtypes.float8_e4m3fn), 0),
    ("float", "float(__nv_fp6_e3m2(a))", through(ml_dtypes.float6_e3m2fn), 0),
    ("float", "float4(__nv_fp4x4_e2m1(make_float4(b, b, a, b))).z", through(ml_dtypes.float4_e2m1fn), 0),
]
SOURCE = "#include <stdint.h>\n" + "".join(
    f"#include <cuda_{name}.h>\n" for name in ("fp16", "bf16", "fp8", "fp6", "fp4")
)
SOURCE += "".join(
    f'extern "C" __global__ void k{number}({name} *p, {name} *q, {name} *out) {{'
    f" {name} a = p[threadIdx.x], b = q[threadIdx.x]; out[threadIdx.x] = {expression}; }}\n"
    for number, (name, expression, _, _) in enumerate(CASES)
)


@pytest.fixture(scope="module", params=["-O3", "-G"])
def ptx(request):
    return nvcc(SOURCE, request.param)


def operand(name, rng):
    """Half of the floats are edge values, and half are everyday ones."""
    dtype = np.dtype(C_TYPES[name])
    if name not in PTX_NAMES:
        return np.array(edge_integers(8 * dtype.itemsize, COUNT, rng), f"u{dtype.itemsize}").view(dtype)
    edges = np.array(edge_floats(PTX_NAMES[name], COUNT, rng), f"u{dtype.itemsize}").view(dtype)
    return np.where((rng.random(COUNT) < 0.5) & ~np.isnan(edges), edges, rng.normal(0, 3, COUNT).astype(dtype))


def places(values):
    """Floats as integers, such that neighbours differ by 1."""
    bits = abs(values).view(f"u{values.itemsize}").astype(object)
    return np.where(np.signbit(values), -bits, bits)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"{name} {expression}" for name, expression, *_ in CASES])
def test_a_function_is_as_accurate_as_cuda_promises(ptx, number):
    (name, _, function, tolerance), rng = CASES[number], np.random.default_rng(number)
    with np.errstate(all="ignore"):
        a, b, found = operand(name, rng), operand(name, rng), np.zeros(COUNT, C_TYPES[name])
        wide = (each.astype(np.float64) if name in PTX_NAMES else each for each in (a, b))
        wanted = np.array(function(*wide)).astype(found.dtype)
    run_cleanly(ptx, [a, b, found], kernel=f"k{number}", block=COUNT)
    if name in PTX_NAMES:
        is_wrong = (abs(places(found) - places(wanted)) > tolerance) & ~(np.isnan(found) & np.isnan(wanted))
    else:
        is_wrong = found != wanted
    assert list(zip(a[is_wrong], b[is_wrong], found[is_wrong], wanted[is_wrong], strict=True)) == []
