"""`gpudesc.run` against SentryWard, and how its time and memory grow.

SentryWard 0.1.1 is compared if `sentryward` is on the PATH. It proves a launch free of races for every schedule, where
a run tries one and computes the numbers.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from tests.benchmarks.measure import best_times, faster, larger, slower
from tests.run.fixture_launches import matmul
from tests.run.launches import launch
from tests.support import DATA

# Triton's matmuls for sm_100 that read A and B through pointers.
POINTER_MATMULS = ("t100_f16_nn_k64", "t100_e4m3_nn", "t100_tf32_nt", "t100_f16_m64_k16", "triton_sm100_f16_128x128x64")
# The kernels that are scaled: their file, and how Triton's `mm` is launched. C's tiles are 128 x `columns`.
SCALED = {
    "sm_100, pointers": ("t100_f16_nn_k64", {"columns": 64, "types": ("f16", "f32"), "shared": 73744}),
    "sm_90, TMA": ("t90_tma_f16_nt", {"columns": 128, "types": ("f16", "f16"), "shared": 98328, "order": "nt"}),
}
_MAP_BYTES_OF_A_CTA = 3 * 128
_ONE_RUN = """
import pathlib, pickle, sys, time
from gpudesc.run import run
ptx, args, keywords = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
start = time.process_time()
assert run(ptx, args, **keywords).finished
print(time.process_time() - start)
"""


def sentryward_input(made):
    arguments = list(enumerate(made.args))
    return {
        "schema": "spverify.kernel-input/v1",
        "launch": {
            "grid_dim": [*made.keywords["grid"], 1],
            "block_dim": [128, 1, 1],
            "dynamic_shared_bytes": made.keywords["shared"],
        },
        "declarations": [
            {"parameter": index, "type": "pointer", "space": "global", "object": f"array{index}"}
            for index, value in arguments
            if isinstance(value, np.ndarray)
        ],
        "arguments": [
            {"parameter": index, "type": "u32", "value": value}
            for index, value in arguments
            if isinstance(value, int) and value
        ],
    }


def cpu_seconds(*command):
    """Those of a process, and what it prints."""
    before = os.times()
    printed = subprocess.check_output(command)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, printed


def against_sentryward(sentryward, name):
    """In CPU time. Both start afresh, so a run parses its kernel and finds no cache filled."""
    made, rounds = launch(name), []
    with tempfile.TemporaryDirectory() as folder:
        ptx, configuration, pickled = (Path(folder, file) for file in ("k.ptx", "input.json", "launch"))
        ptx.write_text(made.ptx)
        configuration.write_text(json.dumps(sentryward_input(made)))
        pickled.write_bytes(pickle.dumps((made.ptx, made.args, made.keywords)))
        for _ in range(2):
            whole, call = cpu_seconds(sys.executable, "-c", _ONE_RUN, pickled)
            theirs, verdict = cpu_seconds(sentryward, ptx, "--input", configuration)
            assert json.loads(verdict)["search_complete"]
            rounds.append((float(call), whole, theirs))
    call, whole, theirs = map(min, zip(*rounds, strict=True))
    yield faster(f"The first `run` of `{name}` in a process", call, "SentryWard", theirs)
    yield faster("The same with Python's start and the imports", whole, "SentryWard", theirs)


def gemm(kernel, m, n, k):
    file, choices = SCALED[kernel]
    choices = dict(choices)
    grid = m // 128, n // choices.pop("columns")
    scratch = _MAP_BYTES_OF_A_CTA * grid[0] * grid[1] * ("tma" in file)
    ptx = (DATA / "launches" / f"{file}.ptx").read_text()
    made = matmul(ptx, np.random.default_rng(0), size=(m, n, k), grid=grid, scratch=scratch, **choices)
    assert made.problem() is None
    return made


def peak_bytes_of(made):
    """What a run allocates beside the arrays that it is given."""
    tracemalloc.start()
    made.run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def rows():
    if sentryward := shutil.which("sentryward"):
        for name in POINTER_MATMULS:
            yield from against_sentryward(sentryward, name)
    for kernel in SCALED:
        # The base is large enough that parsing the kernel does not flatter the ratios.
        base, deep, wide = gemm(kernel, 256, 256, 1024), gemm(kernel, 256, 256, 10240), gemm(kernel, 2560, 256, 1024)
        cube = gemm(kernel, 1024, 1024, 1024)
        times = best_times(base.run, deep.run, wide.run, cube.run, rounds=3)
        yield slower(f"Run a GEMM ({kernel}) with ten times the K", times[1], "256 x 256 x 1024", times[0])
        yield slower("The same with ten times the grid", times[2], "256 x 256 x 1024", times[0])
        yield larger("Its peak memory beside the arrays", peak_bytes_of(wide), "256 x 256 x 1024", peak_bytes_of(base))
        yield slower("The same at 1024 x 1024 x 1024", times[3], "256 x 256 x 1024", times[0])
