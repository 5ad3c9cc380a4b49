"""What the tests of scalar instructions and of the launch share: compilers, inputs, and a run that must be clean."""

import functools
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

from gpudesc.run import run
from tests.oracles.compilers import call, cuda_tool

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def run_cleanly(ptx, args, **launch):
    result = run(ptx, args, **launch)
    assert result.finished and not result.findings, [f"{each.place.line}: {each.finding}" for each in result.placed]
    return result


def only_finding(ptx, args, **launch):
    """The finding that stops a run, and the text of the line that it names."""
    result = run(ptx, args, **launch)
    assert not result.finished
    (placed,) = result.placed
    return placed.finding, ptx.splitlines()[placed.place.line - 1].strip()


@functools.cache
def nvcc(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cu").write_text(source, "utf-8")
        call([cuda_tool("nvcc"), "-ptx", "-std=c++17", "-arch=sm_100a", *options, "k.cu"], cwd=folder)
        return Path(folder, "k.ptx").read_text()


def cuda_kernels(name, *options):
    """The PTX of a file in the folder cuda."""
    return nvcc((Path(__file__).parent / "cuda" / name).read_text("utf-8"), *options)


@functools.cache
def assembled(text, target="sm_100a"):
    """A module of this text, once ptxas has assembled it."""
    ptx = f".version 9.2\n.target {target}\n.address_size 64\n{text}\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(ptx)
        call([cuda_tool("ptxas"), f"-arch={target}", "-O0", "k.ptx"], cwd=folder)
    return ptx


def edge_integers(bits, count, rng):
    """Bit patterns, most of them near 0, a power of two, or the width."""
    near_powers = [(1 << int(rng.integers(bits + 1))) + int(step) for step in rng.integers(-1, 2, 16)]
    top = 1 << bits - 1
    edges = [0, 0, 1, -1, -1, 2, top, top, top - 1, top + 1, bits - 1, bits, bits + 1, *near_powers]
    pools = [edges, edges, range(-3, 70), [int.from_bytes(rng.bytes(16), "little") for _ in range(count)]]
    return [pool[rng.integers(len(pool))] % (1 << bits) for pool in (pools[n] for n in rng.integers(0, 4, count))]


def edge_floats(name, count, rng):
    """Bit patterns: zeros, subnormals, infinities, both kinds of NaN, ties, and the limits of the other types."""
    info = ml_dtypes.finfo(FLOATS[name])
    bias, top = 1 - info.minexp, 2**info.nexp - 1
    limits = [-150, -149, -134, -127, -126, -25, -24, -14, -10, -7, 7, 8, 15, 16, 31, 32, 63, 64, 126, 127, 128]
    near_one = range(bias - 3, bias + 4)
    exponents = [
        [0, 0, 1, top - 1, top],
        near_one,
        near_one,
        [bias + n for n in limits if 0 < bias + n < top],
        range(top),
    ]

    def one():
        pool = exponents[rng.integers(len(exponents))]
        noise, ones = int(rng.integers(1 << info.nmant)), (1 << info.nmant) - 1
        kept = int(rng.choice([1, 2, 3, 4, 8, 11, 24]))
        short = noise >> max(info.nmant - kept, 0) << max(info.nmant - kept, 0)
        fraction = [0, 0, 1, ones, noise, noise, short, short, short + 1, short - 1][rng.integers(10)] & ones
        return (int(rng.integers(2)) << info.nexp | pool[rng.integers(len(pool))]) << info.nmant | fraction

    return [one() for _ in range(count)]
