"""A hand-written GEMM with its own `main`, built for both targets into one program."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.exec.programs import SOURCES, ptx_for
from tests.oracles.compilers import call, cuda_tool, program
from tests.support import ROOT, records

pytestmark = pytest.mark.oracle
each_target = pytest.mark.parametrize("target", ["sm_90a", "sm_100a"])


@pytest.fixture(scope="module")
def gemm(build):
    return build("gemm.cu", "gemm", "-lineinfo", ptx_for("90a"), ptx_for("100a"))


@each_target
def test_it_passes_unchanged(execute, gemm, target):
    summary = f"Ran 2 launches of PTX for {target}: 0 errors, 0 warnings, 0 notes.\n"
    assert execute("--strict", "--target", target, gemm) == (0, "pass\n", "", summary)


def test_the_newest_target_is_the_default_and_one_that_is_missing_is_refused(execute, gemm):
    assert "PTX for sm_100a" in execute(gemm).stderr
    outcome = execute("--target=sm_103a", gemm)
    assert outcome.status == 2 and "It has code for sm_90a and sm_100a" in outcome.stderr


@each_target
@pytest.mark.parametrize(
    ("fault", "rule", "printed"),
    [
        ("swizzle", "run.layout", "fail"),
        ("wait", "run.race", "pass"),
        ("bytes", "run.hang", "cudaGetLastError(): 719"),
        ("overrun", "run.address", "cudaGetLastError(): 700"),
        ("stride", "tensormap.stride", "FILL_NONE): 1"),
        ("attribute", "exec.refused", "cudaGetLastError(): 1"),
    ],
)
def test_a_planted_fault_is_named_once(execute, gemm, target, fault, rule, printed):
    outcome = execute("--target", target, gemm, fault)
    assert (outcome.status, outcome.printed.endswith(f"{printed}\n")) == (1, True)
    assert set(re.findall(r"(?:error|warning): .* \[(\S+)\]", outcome.stderr)) - {"exec.failed"} == {rule}
    assert "launch 2" not in outcome.stderr


def test_too_much_shared_memory_names_the_kernel_and_the_attribute(execute, gemm):
    said = execute(gemm, "attribute").stderr
    assert "cudaLaunchKernel of gemm: error:" in said and "cudaFuncAttributeMaxDynamicSharedMemorySize, 65536" in said


def test_ignoring_a_rule_passes_a_run_only_if_it_finished(execute, gemm):
    assert execute("--ignore=run.race", gemm, "wait").status == 0
    outcome = execute("--ignore=run,exec", gemm, "bytes")
    assert outcome.status == 1 and "[run.hang]" in outcome.stderr


def test_a_baseline_accepts_a_race_but_not_a_program_that_fails(execute, gemm, here):
    (here / "gpudesc.toml").write_text('[exec]\nbaseline = "known.json"')
    assert execute("--write-baseline=known.json", gemm, "swizzle").status == 1
    assert execute("--write-baseline=known.json", gemm, "wait").status == 0
    outcome = execute(gemm, "wait")
    assert outcome.status == 0 and "The baseline hides" in outcome.stderr and "gpudesc.toml" in outcome.stderr


def test_the_trace_decodes_maps_and_descriptors(execute, gemm):
    said = execute("--trace", gemm).stderr
    assert "launch 2: gemm finished" in said and "grid 2 x 1 x 1, block 256 x 1 x 1, cluster 2 x 1 x 1, 65536" in said
    assert "tensor map bf16 192 x 256, box 64 x 128, swizzle 128B" in said
    assert re.search(r"idesc +0x08040490 +bf16 x bf16 -> f32, 128x16x16", said)
    first, _ = records(execute("--trace", "--json", "--target=sm_90a", gemm))
    assert [each["fields"]["box"] for each in first["maps"]] == [[64, 128], [64, 16]]
    starts = [each["fields"]["start_address"] for each in first["descriptors"] if each["operand"] == "b"]
    assert starts == [1024 + 16384 + offset for offset in (0, 32, 64, 96)]


def test_outputs_for_ci_have_standard_output_to_themselves(execute, gemm, here):
    outcome = execute("--sarif", "--svg=faults.svg", gemm, "swizzle")
    results = json.loads(outcome.stdout)["runs"][0]["results"]
    assert (outcome.printed, {each["ruleId"] for each in results}) == ("", {"run.layout", "exec.failed"})
    assert "<rect" in (here / "faults.svg").read_text()
    assert re.match(r"::error file=\S*gemm.cu,line=\d+,title=run.race::", execute("--github", gemm, "wait").stdout)
    found = records(execute("--json", gemm, "stride"))
    assert (found[0]["function"], found[0]["findings"][0]["rule"]) == ("cuTensorMapEncodeTiled", "tensormap.stride")


def test_the_recipe_for_cmake_in_the_docs(build, here, monkeypatch):
    (recipe,) = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs" / "exec.md").read_text(), re.S)
    (here / "CMakeLists.txt").write_text(recipe)
    (here / "test_gemm.cu").write_text(f'#include "{SOURCES / "gemm.cu"}"\n')
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("CUDACXX", str(cuda_tool("nvcc")))
    monkeypatch.setenv("LIBRARY_PATH", str(build.links))
    call([program("cmake"), "-B", "build"])
    call(["cmake", "--build", "build"])
    assert "Ran 2 launches of PTX for sm_90a: 0 errors" in call(["ctest", "--test-dir", "build", "--verbose"])
