"""`gpudesc run` on faulty kernels and their corrected twins: its findings, guesses, statuses, outputs and pictures."""

import json
import shlex
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

from tests.support import DATA, ROOT, records

RUNS, GEMM = DATA / "runs", DATA / "slips" / "gemm_expect_half.ptx"

# For each kernel: the rule of its one finding, the instruction that is blamed, and words of the finding.
FAULTS = {
    "a-registers-reused": ("run.in-flight", "ld.", "overwrites a register of A"),
    "accumulate-first": ("run.unwritten", "tcgen05.mma", "Clear enable-input-d"),
    "accumulate-never": ("run.accumulator", "tcgen05.mma", "Set enable-input-d"),
    "accumulator-unset": ("run.unwritten", "wgmma.mma", "registers that nothing has set"),
    "alloc-one-thread": ("run.aligned", "tcgen05.alloc", "with 1 thread"),
    "arrival-count": ("run.hang", "try_wait", "awaits 128 arrivals"),
    "dealloc-early": ("run.race", "tcgen05.dealloc", "while tcgen05.ld"),
    "init-unsynced": ("run.mbarrier", "try_wait", "bar.sync between the init and the first use"),
    "load-unwritten-columns": ("run.unwritten", "tcgen05.ld", "column 120"),
    "mbarrier-in-tile": ("run.mbarrier", "cp.async.bulk", "overwrites the mbarrier"),
    "mn-major-lbo-halved": ("run.unread", "cp.async.bulk", "nothing reads 8192"),
    "no-proxy-fence": ("run.fence", "tcgen05.mma", "Put fence.proxy.async"),
    "one-thread-load": ("run.aligned", "tcgen05.ld", "with 1 thread"),
    "parity-loop-start": ("run.unwritten", "wgmma.mma", "passed at once"),
    "peer-not-awaited": ("run.race", "tcgen05.mma", "of CTA 1"),
    "register-budget": ("run.hang", "setmaxnreg", "need 33792 registers, but have 32768"),
    "release-before-wait": ("run.race", "cp.async.bulk", "Put wgmma.wait_group"),
    "threads-swizzle": ("run.layout", "wgmma.mma", "Read it with swizzle 128B and SBO 1024"),
    "tmem-lane-16": ("tmem.warp", "tcgen05.ld", "16 lanes into a warp's 32"),
    "tmem-store-wait": ("run.race", "tcgen05.mma", "tcgen05.wait::st"),
    "whole-warp-arrives": ("run.arrival", "expect_tx", "32 arrivals"),
}


def alarms_of(result):
    (record,) = records(result)
    placed = [(each["line"], finding) for each in record["findings"] for finding in each["findings"]]
    return [(line, finding) for line, finding in placed if finding["severity"] != "note"]


def texts_in(picture):
    return [each.text for each in ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("name", FAULTS)
def test_with_a_guessed_launch_a_fault_is_one_warning(run, name):
    rule, instruction, words = FAULTS[name]
    text = (RUNS / f"{name}.ptx").read_text()
    result = run("run", "--strict", "--json", "-", input=text)
    ((line, finding),) = alarms_of(result)
    assert (result.exit_code, finding["rule"], finding["severity"]) == (1, rule, "warning")
    assert instruction in text.splitlines()[line - 1] and words in f"{finding['message']} {finding['hint']}"


@pytest.mark.parametrize("twin", sorted(RUNS.glob("*.fixed.ptx")), ids=lambda path: path.name)
def test_a_corrected_kernel_passes(run, twin):
    assert run("run", "--strict", twin).exit_code == 0


def test_the_guesses_repeat_the_launch_and_then_the_fault_is_an_error(run):
    guessed = run("run", "--json", RUNS / "dealloc-early.ptx")
    given = run("run", "--json", RUNS / "dealloc-early.ptx", *shlex.split(" ".join(records(guessed)[0]["guessed"])))
    ((_, warning),), ((_, error),) = alarms_of(guessed), alarms_of(given)
    assert (guessed.exit_code, given.exit_code, records(given)[0]["guessed"]) == (0, 1, [])
    assert error == warning | {"severity": "error"}


def test_a_guessed_box_holds_what_the_mmas_read_so_too_few_expected_bytes_show(run):
    result = run("run", GEMM, "--block", 128)
    assert "--box 64,128" in result.stdout and "--box 64,256" in result.stdout
    assert "expects 24576 bytes" in result.stdout and "bring 49152" in result.stdout
    assert result.exit_code == 2 and "reaching 2 of 30 MMAs and copies" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([GEMM], "above all --block"),
        ([RUNS / "release-before-wait.fixed.ptx", "--steps", 50], "after 50 steps"),
        ([DATA / "kernels" / "triton_sm90_f16_128x128x32.ptx", "--arg", "3=7", "--arg", "0=noise:64"], "real launch"),
    ],
    ids=["a hang with a guessed block", "the limit", "an array that is too small"],
)
def test_an_inconclusive_run_has_status_2_and_says_what_to_give(run, arguments, words):
    result = run("run", "--strict", *arguments)
    assert result.exit_code == 2 and "[run.inconclusive]" in result.stderr and words in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--grid", "2,two"], "--grid is"),
        (["--arg", "9=1"], "no parameter '9'"),
        (["--arg", "0=nothing.npy"], "no number and no file"),
        (["--kernel", "other"], "Name 'k'"),
        (["--arg", "0=zeros:1M"], "must be a number of bytes"),
        (["--arg", "K=1"], "a name in the PTX, such as"),
        (["--map", "0=--type f16"], "in the map for '0': Missing option '--dims'"),
    ],
)
def test_a_wrong_option_is_named(run, arguments, words):
    result = run("run", RUNS / "one-tile.fixed.ptx", *arguments)
    assert result.exit_code == 2 and words in result.stderr


def test_an_array_from_a_file_names_its_elements_and_stays_as_it_is(run, here):
    np.save("b.npy", np.ones((64, 64), np.float16))
    before = (here / "b.npy").read_bytes()
    result = run("run", RUNS / "threads-swizzle.ptx", "--arg", "1=b.npy")
    assert "row 8 has param_1[4, 32]" in result.stdout and (here / "b.npy").read_bytes() == before


def test_a_triton_cache_gives_its_own_shared_memory(run, here):
    (here / "k.ptx").write_text((DATA / "kernels" / "triton_sm90_f16_128x128x32.ptx").read_text())
    (here / "k.json").write_text(json.dumps({"shared": 49152, "num_warps": 4}))
    result = run("run", ".")
    assert result.exit_code == 0 and "finished" in result.stdout and "--shared" not in result.stdout


def test_a_folder_is_run_file_by_file_and_a_damaged_one_stops_no_other(run, here):
    (here / "a.ptx").write_text(".version 9.0\n.target sm_90a\n.entry k( {")
    (here / "b.ptx").write_text((RUNS / "accumulator-unset.ptx").read_text())
    result = run("run", ".")
    assert result.exit_code == 2 and "a.ptx" in result.stderr and "[run.unwritten]" in result.stdout


NO_KERNEL = ".version 9.0\n.target sm_90a\n.address_size 64\n"
FATBIN_HEADER = "\nFatbin ptx code:\n================\narch = sm_90a\ncode version = [9,0]\nhost = linux\n\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [(FATBIN_HEADER + NO_KERNEL + FATBIN_HEADER, ""), ("It fails:\n\n```ptx\n", "```\nWhy?\n")],
    ids=["cuobjdump", "Markdown"],
)
def test_ptx_is_found_among_other_text_and_keeps_its_lines(run, before, after):
    result = run("run", "--json", "-", input=before + (RUNS / "no-proxy-fence.ptx").read_text() + after)
    ((line, finding),) = alarms_of(result)
    assert (line, finding["rule"]) == (92 + before.count("\n"), "run.fence")


def test_every_module_of_a_text_runs(run):
    text = "".join((RUNS / f"{name}.ptx").read_text() for name in ("no-proxy-fence", "no-proxy-fence.fixed"))
    result = run("run", "--strict", "-", input=text)
    assert result.exit_code == 1 and "Ran 2 kernels" in result.stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("define ptx_kernel void @k() {\n  ret void\n}\n", "this is LLVM IR"),
        ("__global__ void k() {}\n", "this is CUDA source"),
        ("mov.b32 %r1, 0;\n", "no whole PTX module"),
        ("", "the input is empty"),
        (NO_KERNEL, "has no kernel"),
    ],
)
def test_other_text_is_called_what_it_is(run, text, words):
    result = run("run", "-", input=text)
    assert result.exit_code == 2 and words in result.stderr and result.stdout == "Ran no kernel.\n"


def test_a_builds_modules_without_kernels_are_passed_over_but_are_no_pass(run, here):
    assert "no .ptx file to run" in run("run", ".").stderr
    (here / "CMakeCUDACompilerId.ptx").write_text(NO_KERNEL)
    assert run("run", ".").exit_code == 2
    (here / "k.ptx").write_text((RUNS / "one-tile.fixed.ptx").read_text())
    assert run("run", ".").exit_code == 0


def test_a_map_that_cannot_be_guessed_is_not_blamed_for_its_fields(run):
    load = "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%rd, {0}], [bar];"
    text = f"""{NO_KERNEL}.entry k(.param .u64 map) .reqntid 1 {{
        .reg .b64 %rd; .shared .align 128 .b8 tile[128]; .shared .b64 bar;
        ld.param.u64 %rd, [map]; mbarrier.init.shared.b64 [bar], 1; {load} }}"""
    result = run("run", "-", input=text)
    assert result.exit_code == 2 and "could not be guessed" in result.stderr and "--map 0=MAP" in result.stderr


@pytest.mark.parametrize("command", ["run", "exec"])
def test_without_numpy_the_extra_is_named(command):
    script = "import sys; sys.modules['numpy'] = None; from gpudesc.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, command, "k"], cwd=ROOT, text=True, capture_output=True)
    assert result.returncode == 2 and 'pip install ".[run]"' in result.stderr


def test_scan_does_not_doubt_the_build_for_what_it_could_not_read(run, here):
    result = run("scan", "--known", "missing.ptx")
    assert result.exit_code == 2 and "right build" not in result.stdout + result.stderr


def test_outputs_for_ci(run):
    file = RUNS / "no-proxy-fence.ptx"
    assert "::warning file=" in run("run", "--github", file).stdout
    (result,) = json.loads(run("run", "--sarif", file).stdout)["runs"][0]["results"]
    assert result["ruleId"] == "run.fence" and result["locations"][0]["physicalLocation"]["region"]["startLine"] == 92
    assert run("run", "--strict", "--ignore", "run.fence", file).exit_code == 0


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("threads-swizzle", ["As written", "The marked bytes hold row 0, chunk 4, but are read as row 1, chunk 0."]),
        ("release-before-wait", ["warps 0-3", "line 106: wgmma.mma_async: reads", "line 58: cp.async.bulk: writes"]),
        ("arrival-count", ["line 83: mbarrier.try_wait on bars + 8, phase 0: waits for ever"]),
        ("one-tile.fixed", ["The run met no layout fault, race or hang."]),
    ],
)
def test_a_picture_marks_the_fault(run, here, name, texts):
    run("run", RUNS / f"{name}.ptx", "--svg", "fault.svg")
    assert set(texts) <= set(texts_in(here / "fault.svg"))


def test_a_run_that_failed_to_start_leaves_the_last_picture(run, here):
    run("run", RUNS / "release-before-wait.ptx", "--svg", "fault.svg")
    before = (here / "fault.svg").read_text()
    result = run("run", "misspelt.ptx", "--svg", "fault.svg")
    assert "fault.svg is not written" in result.stderr and (here / "fault.svg").read_text() == before


def test_a_source_files_name_stays_text_in_a_picture(run, here):
    text = (RUNS / "release-before-wait.ptx").read_text().replace("wgmma.fence", ".loc 1 7 0\nwgmma.fence", 1)
    run("run", "--svg", "fault.svg", input=f'{text}\n.file 1 "<b>&.cu"\n')
    assert "line 107 (<b>&.cu:7): wgmma.mma_async: reads" in texts_in(here / "fault.svg")
