"""Kernels that Triton compiles run on the CPU. NumPy gives the expected numbers."""

import contextvars
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.oracles import triton_kernels as kernels

# isort: split
import triton
from triton.compiler.compiler import CompiledKernel
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia import hopper
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from gpudesc import DescriptorError
from gpudesc.run import triton_on_cpu
from tests.oracles.compilers import call
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
M, N, K = 144, 80, 208


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        patch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
        yield


@pytest.fixture(params=["sm_90a", "sm_100a"])
def target(request):
    with triton_on_cpu(request.param):
        yield request.param


@pytest.fixture
def results():
    with triton_on_cpu("sm_90a") as results:
        yield results


def random(*shape):
    return np.random.default_rng([*shape]).standard_normal(shape).astype(np.float16)


def operands(m=M, n=N, k=K):
    return random(m, k), random(k, n), np.full((m, n), np.nan, np.float32)


def assert_product(a, b, c):
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), atol=1e-4)


def line_with(text):
    (number,) = [n for n, line in enumerate(Path(kernels.__file__).read_text().split("\n"), 1) if text in line]
    return number


def rules_of(raised):
    return [finding.rule for finding in raised.value.findings]


def test_a_matmul_through_pointers(target):
    a, b, c = operands()
    compiled = kernels.pointer_matmul[3, 2](a, b, c, M, N, K, 64)
    assert_product(a, b, c)
    assert {"sm_90a": "wgmma.mma_async", "sm_100a": "tcgen05.mma"}[target] in compiled.asm["ptx"]


def test_an_error_has_the_line_of_the_kernel_and_of_the_launch(target):
    with pytest.raises(DescriptorError, match=rf"triton_kernels.py:{line_with('M + FAULT')}: .* of a, ") as raised:
        kernels.pointer_matmul[3, 2](*operands(), M, N, K, 64, FAULT=True)
    assert rules_of(raised) == ["run.address"] and "M + FAULT" in raised.value.__notes__[-1]
    assert "FAULT=True" in str(raised.traceback[0].statement)


@pytest.mark.parametrize("ctas", [1, 2])
def test_a_matmul_through_host_descriptors(target, ctas):
    a, b, c = operands(m=272)
    rows = 128 * ctas
    maps = TensorDescriptor.from_tensor(a, [rows, 64]), TensorDescriptor(b, [K, N], [N, 1], [64, 64])
    grid = triton.cdiv(272, rows), 2
    kernels.descriptor_matmul[grid](*maps, TensorDescriptor.from_tensor(c, [rows, 64]), K, num_ctas=ctas)
    assert_product(a, b, c)


def test_a_warp_specialised_matmul(target):
    a, b, c = operands()
    maps = [TensorDescriptor.from_tensor(x, [64, 64]) for x in (a, b, c)]
    compiled = kernels.descriptor_matmul[3, 2](*maps, K, SPECIALISE=True, num_stages=2)
    assert_product(a, b, c)
    assert compiled.metadata.num_warps > 4


def test_a_host_descriptor_that_is_larger_than_its_tensor(target):
    a, b, c = operands()
    maps = TensorDescriptor(a, [M + 1, K], [K, 1], [128, 64]), TensorDescriptor.from_tensor(b, [64, 64])
    with pytest.raises(DescriptorError) as raised:
        kernels.descriptor_matmul[2, 2](*maps, TensorDescriptor.from_tensor(c, [128, 64]), K, num_ctas=1)
    assert rules_of(raised) == ["run.address"]


def test_a_descriptor_pads_with_nan(results):
    out = np.zeros(16, np.float32)
    kernels.copy_box[(1,)](TensorDescriptor.from_tensor(np.ones(12, np.float32), [16], padding="nan"), out)
    np.testing.assert_array_equal(out, [1] * 12 + [np.nan] * 4)
    with pytest.raises(DescriptorError, match="oob_fill"):
        kernels.copy_box[(1,)](TensorDescriptor.from_tensor(np.ones(12, np.int32), [16], padding="nan"), out)


@pytest.mark.parametrize("allocator", [None, lambda size, alignment, stream: np.empty(size, np.int8)])
def test_a_matmul_through_device_descriptors(target, allocator):
    def launch():
        if allocator:
            triton.set_allocator(allocator)
        kernels.device_descriptor_matmul[2, 2](a, b, c, M, N, K)

    a, b, c = operands()
    contextvars.copy_context().run(launch)
    assert_product(a, b, c)


def test_autotuning_runs_the_first_configuration_that_fits_and_keeps_no_choice(target):
    # The first needs too much shared memory, and the last would not compile.
    configs = [
        triton.Config({"TILE": 64}, num_stages=20),
        triton.Config({"TILE": 64}),
        triton.Config({"TILE": 63}),
    ]
    tuned = triton.autotune(configs, ["M"], restore_value=["c"], cache_results=True)(kernels.pointer_matmul)
    a, b, c = operands()
    with triton_on_cpu(target) as results:
        tuned[lambda meta: (triton.cdiv(M, meta["TILE"]), triton.cdiv(N, meta["TILE"]))](a, b, c, M, N, K)
    assert_product(a, b, c)
    assert tuned.best_config is configs[1] and len(results) == 1
    assert tuned.cache == {} and "do_bench" not in vars(tuned)
    assert not list(Path(os.environ["TRITON_CACHE_DIR"]).rglob("*.autotune.json"))


def test_attention(target):
    q, k, v = random(3, 256, 64)
    out = np.zeros((256, 64), np.float32)
    maps = [TensorDescriptor.from_tensor(x, [rows, 64]) for x, rows in ((q, 128), (k, 64), (v, 64))]
    kernels.attention[(2,)](*maps, out, 256, 0.125)
    weights = np.tril(np.exp(q.astype(float) @ k.T * 0.125))
    np.testing.assert_allclose(out, weights @ v / weights.sum(1, keepdims=True), atol=2e-3)
    with pytest.raises(DescriptorError, match=r"writes .* of out, "):
        kernels.attention[(2,)](*maps, out[:255].copy(), 256, 0.125)


def gluon_matmul(target, fault):
    arrays = operands(128, 64, 64)
    maps = [
        hopper.TensorDescriptor.from_tensor(x, x.shape, gl.NVMMASharedLayout(128, 8 * x.itemsize, 2)) for x in arrays
    ]
    kernels.gluon_matmul[(1,)](*maps, target == "sm_90a", fault)
    return arrays


def test_a_gluon_matmul(target):
    assert_product(*gluon_matmul(target, None))


def test_a_gluon_matmul_without_its_wait(target):
    with pytest.raises(DescriptorError, match=f"on line {line_with('async_load(a')} may still be writing") as raised:
        gluon_matmul(target, "wait")
    assert "run.race" in rules_of(raised)


def test_a_hang_names_lines_of_python_only(target):
    wait, expect, load = map(line_with, ["wait(barrier", "expect(barrier", "async_load(a"])
    message = f"py:{wait}: .* from line {expect}, but the copies on lines {load} and {load + 1} bring"
    with pytest.raises(DescriptorError, match=message) as raised:
        gluon_matmul(target, "bytes")
    assert rules_of(raised) == ["run.hang"]


def test_a_warning_is_a_python_warning_unless_it_is_ignored():
    with triton_on_cpu("sm_100a"), pytest.warns(RuntimeWarning, match="run.accumulator") as caught:
        assert_product(*gluon_matmul("sm_100a", "twice"))
    assert [(each.filename, each.lineno) for each in caught] == [(kernels.__file__, line_with("mbarriers=[done]"))]
    with triton_on_cpu("sm_100a", ignore="run.accumulator"):
        assert_product(*gluon_matmul("sm_100a", "twice"))


def test_a_run_that_does_not_finish_raises_whatever_is_ignored():
    x = np.zeros(128, np.int32)
    with triton_on_cpu("sm_90a", ignore="run"), pytest.raises(DescriptorError, match="not modelled"):
        kernels.read_a_counter[(1,)](x)
    with triton_on_cpu("sm_90a", ignore="run", steps=3), pytest.raises(DescriptorError, match=r"run\.limit"):
        kernels.add_one[(1,)](x, x, 128)


def test_prints_and_assertions_show(results, capsys):
    with pytest.raises(DescriptorError, match=rf"py:{line_with('device_assert')} fails: x must be positive"):
        kernels.print_and_assert[(1,)](np.array([-7], np.int32), debug=True, num_warps=1)
    assert "pid (0, 0, 0) idx () x is: -7\n" in capsys.readouterr().out


def test_scalars_and_tuples(results):
    out = np.zeros(6)
    kernels.store_scalars[(1,)](out, (np.array([3.0], np.float32), 0.5), None, True, -(2**40), 0.25, -3.5, 0.1)
    assert out.tolist() == [1.5, 1, -(2**40), 0.25, -3.5, 0.1]


def test_a_view_reaches_all_of_its_array(results):
    x = np.arange(200).astype(ml_dtypes.bfloat16)
    kernels.add_one[(1,)](x[:1], x[100:], 100)
    assert x.tolist() == [*range(100), *range(1, 101)]
    with pytest.raises(DescriptorError, match="offset 400 "):
        kernels.add_one[(1,)](x[:1], x[100:], 101)


def test_a_read_only_array_is_not_written(results):
    x = np.zeros(128, np.float32)
    with pytest.raises(DescriptorError, match="writes to y, but that array is read-only"):
        kernels.add_one[(1,)](np.ones(128, np.float32), np.broadcast_to(x, (2, 128)), 128)
    assert not x.any()


def test_a_table_of_pointers_reaches_live_arrays_only(results):
    first, rest, out = np.array([1], np.float32), [np.array([2], np.float32)], np.zeros(2, np.float32)
    table = np.array([first.ctypes.data, rest[0].ctypes.data])
    kernels.follow_pointers[(2,)](table, out)
    assert out.tolist() == [1, 2]
    with pytest.raises(DescriptorError, match=r"run\.address"):
        kernels.follow_pointers[(2,)](table ^ 1 << 46, out)


@pytest.mark.needs_torch
def test_pytorch_tensors_that_share_storage(results):
    torch = pytest.importorskip("torch")
    x = torch.arange(200, dtype=torch.bfloat16, device=triton.runtime.driver.active.get_active_torch_device())
    kernels.add_one[(1,)](x.requires_grad_()[::2], x[100:], 100)
    assert x.tolist() == [*range(100), *range(1, 101)]
    out = torch.zeros(1, dtype=torch.int32)
    pointed_to = torch.ones(1)
    kernels.follow_pointers[(1,)](torch.tensor([pointed_to.data_ptr()]), triton.reinterpret(out, gl.float32))
    assert out.item() == 0x3F800000
    with pytest.raises(DescriptorError, match="x lies on the device meta"):
        kernels.add_one[(1,)](x.to("meta"), x, 100)


@pytest.mark.needs_torch
def test_a_question_to_torch_cuda_gets_advice():
    torch = pytest.importorskip("torch")
    with pytest.raises(Exception, match="gives PyTorch no GPU"), triton_on_cpu("sm_90a"):
        torch.cuda.get_device_capability(99)


def test_what_the_tutorials_ask_of_a_device(results):
    x = np.zeros(128, np.float32)
    assert triton.runtime.driver.active.utils.get_device_properties(None)["max_shared_mem"] == 227 * 1024
    compiled = kernels.add_one.warmup(x, x, 128, grid=(1,))
    launch = compiled[1, 1, 1]
    assert 4 <= compiled.n_regs <= 32 and compiled.n_spills == 0
    kernels.add_one[(0,)](x, x, 128)
    assert not results
    with pytest.warns(RuntimeWarning, match="says nothing of a GPU"):
        assert triton.testing.do_bench(lambda: launch(x, x, 128, 128), warmup=0, rep=0) > 0
    assert results and (x == len(results)).all()


def test_blocks_nest_and_leave_triton_as_it_was():
    def state():
        classes = [JITFunction, Autotuner, CompiledKernel, TensorDescriptor, hopper.TensorDescriptor]
        return [dict(vars(each)) for each in [triton.runtime.driver, *classes]], dict(kernels.add_one.device_caches)

    def launch():
        held.append(kernels.add_one[(1,)](x, x, 128))
        return re.search(r"\.target (\w+)", held[-1].asm["ptx"])[1]

    before, x, held = state(), np.zeros(128, np.float32), []
    with pytest.raises(KeyError), triton_on_cpu("sm_90a") as outer:
        assert launch() == "sm_90a"
        with triton_on_cpu("sm_100a") as inner:
            assert launch() == "sm_100a"
        assert launch() == "sm_90a"
        raise KeyError
    assert (x == 3).all() and (len(outer), len(inner)) == (2, 1)
    assert state() == before
    assert [(kernel.module, kernel.function) for kernel in held] == [(None, None)] * 3
    with triton_on_cpu("sm_90a") as later:
        held[0][1, 1, 1](x, x, 128, 128)
    assert (x == 4).all() and len(later) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda patch: patch.setattr(triton, "__version__", "3.2.0"), "3.5 to 3.9, and Triton 3.2.0 differs"),
        (lambda patch: patch.delattr(CompiledKernel, "_init_handles"), "differs: .*_init_handles"),
        (lambda patch: patch.setenv("TRITON_INTERPRET", "1"), "TRITON_INTERPRET is set"),
    ],
)
def test_a_triton_that_cannot_be_driven_is_refused(monkeypatch, change, message):
    run = JITFunction.run
    change(monkeypatch)
    with pytest.raises(RuntimeError, match=message), triton_on_cpu("sm_90a"):
        pass
    assert JITFunction.run is run


def test_the_example_of_the_manual(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/triton.md").read_text(), re.S)
    (tmp_path / "example.py").write_text(example)
    assert runpy.run_path(str(tmp_path / "example.py"))["c"].all()


def test_nothing_is_imported_before_it_is_used():
    script = "import sys, {}; print(*sys.modules)"
    assert "triton" not in call([sys.executable, "-c", script.format("gpudesc.run")], cwd=ROOT).split()
    assert "gpudesc" not in call([sys.executable, "-c", script.format("pytest_gpudesc")], cwd=ROOT).split()


SUITE = """
import numpy as np
from tests.oracles.triton_kernels import add_one

def test_right():
    x = np.zeros(100, np.float32)
    add_one[(1,)](x, x, 100)
    assert x.all()

def test_overrun():
    x = np.zeros(100, np.float32)
    add_one[(1,)](x, x, 101)
"""


def test_the_pytest_option(tmp_path):
    def pytest_with(*options):
        command = [sys.executable, "-m", "pytest", "-p", plugin, *options]
        return subprocess.run(command, cwd=tmp_path, env=environment, text=True, capture_output=True)

    (plugin,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"].values()
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    (tmp_path / "conftest.py").write_text("import triton; triton.runtime.driver.active.get_current_target()")
    (tmp_path / "test_suite.py").write_text(SUITE)
    output = pytest_with("--triton-on-cpu=sm_100a").stdout
    assert "1 failed, 1 passed" in output and "gpudesc ran for sm_100a: 2\n" in output
    assert "values = tl.load(x + i, i < n)" in output
    assert "def run(self" not in output
    (tmp_path / "test_skipped.py").write_text("import pytest\ndef test_on_a_gpu(): pytest.skip('no GPU')")
    skipped = pytest_with("--triton-on-cpu=sm_100a", "test_skipped.py")
    assert skipped.returncode == pytest.ExitCode.NO_TESTS_COLLECTED and "No kernel was checked" in skipped.stdout
    refused = pytest_with("--triton-on-cpu=sm_80")
    assert refused.returncode == pytest.ExitCode.USAGE_ERROR and "sm_80" in refused.stderr
