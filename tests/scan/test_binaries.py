"""Containers, folders and tools that misbehave. tests/oracles/test_binaries.py has the real tools."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpudesc.findings import InputError
from gpudesc.scan import scan, scan_files
from gpudesc.scan.inputs.binaries import tools
from tests.scan.binaries import CUOBJDUMP, NOP, archive, cubin, elf, fatbin, host, install_tool, remove_tools, write
from tests.scan.kernels import MMA, ptx
from tests.support import ROOT, records, rules_of

CLEAN, FAULTY = ptx(MMA), ptx(f"mov.b64 a, 0x4000004000010040; {MMA}")
OBJECT = host(fatbin(("sm_100a", cubin()), ("sm_100a", FAULTY)))
FIND_TOOLS = tools.find_tools


@pytest.fixture(autouse=True)
def site(tmp_path_factory, monkeypatch):
    """Has a cuobjdump that works and an nvdisasm that fails, and no other. No test may leave a temporary file."""
    folder, temporary = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("temporary")
    install_tool(folder, "cuobjdump", CUOBJDUMP)
    install_tool(folder, "nvdisasm", "echo 'nvdisasm fatal : not today' >&2; exit 1")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), str(ROOT)]))
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    monkeypatch.setattr(tools, "find_tools", lambda name: FIND_TOOLS(name)[:1])
    yield folder
    assert comes_true(lambda: not list(temporary.iterdir()))


def test_ptx_is_preferred_only_for_its_own_target_and_source_file():
    report = scan(OBJECT, name="k.o")
    assert (report.problem, rules_of(report.findings)) == (None, {"smem.version"})
    assert [(each.file, each.part) for each in report.instructions] == [("k.o", "sm_100a PTX")]
    other_suffix = fatbin(("sm_100f", cubin()), ("sm_100", ".version 9.0"))
    assert scan(other_suffix).problem.message.startswith("sm_100f cubin: nvdisasm failed")
    assert scan(host(fatbin(("sm_100a", CLEAN)), fatbin(("sm_100a", cubin())))).problem


@pytest.mark.parametrize("code", [cubin(NOP), cubin(architecture=80), fatbin(("sm_80", cubin()))], ids=range(3))
def test_nvdisasm_is_not_run_for_nothing(code):
    report = scan(code)
    assert (report.problem, report.instructions) == (None, ())


def test_a_bad_member_stops_no_other():
    members = {"cut.o": OBJECT[:-9], "a_member_with_a_long_name.o": OBJECT, "notes": b"odd", "c.cubin": cubin()}
    report = scan(archive(members))
    assert [each.part for each in report.instructions] == ["a_member_with_a_long_name.o, sm_100a PTX"]
    assert report.problem.message.startswith(
        "cut.o: the binary is damaged: the table of sections is cut short; 1 other"
    )


def test_damage_is_a_problem_and_never_an_exception(monkeypatch):
    remove_tools(monkeypatch)
    members = {"k.o": OBJECT, "c.cubin": cubin(NOP), "data.o": elf({".rodata": cubin(NOP) + fatbin(("sm_90", "x"))})}
    whole, choices = archive(members).replace(b"tcgen05", b"nothing"), random.Random(0)
    for code in (cubin(NOP), fatbin(("sm_80", cubin())), host(fatbin(("sm_80", cubin())))):
        assert all(scan(code[:size]).problem for size in range(len(code)))
    for _ in range(2000):
        damaged = bytearray(whole)
        damaged[choices.randrange(len(whole))] = choices.choice([0, 255, choices.randrange(256)])
        assert scan(bytes(damaged)).instructions == ()


def test_a_build_folder_reports_each_kernel_once(run, tmp_path):
    files = {"k.o": OBJECT, "libk.a": archive({"k.o": OBJECT}), "libk.so": OBJECT, "main.o": elf({}), "Makefile": ""}
    write(tmp_path, files)
    result = run("scan", "--no-binaries", tmp_path)
    assert result.exit_code == 2 and "Leave out --no-binaries" in result.stderr
    assert "Skipped: 4 binaries (because of --no-binaries" in result.stdout
    result = run("scan", tmp_path)
    assert (result.exit_code, result.stderr, result.stdout) == (1, "", run("scan", "--binaries", tmp_path).stdout)
    assert "3 files: 1 MMA; 1 error" in result.stdout
    assert "1 binary with no device code, kernels in 2 binaries that repeat earlier ones and 1 other" in result.stdout
    counts = [(Path(each.file).name, len(each.instructions)) for each in scan_files(tmp_path)]
    assert counts == [("k.o", 1), ("libk.a", 0), ("libk.so", 0)]


@pytest.mark.parametrize(
    ("code", "tool"),
    [
        (cubin(), "nvdisasm"),
        (host(fatbin(("sm_100a", CLEAN), compressed=True)), "cuobjdump"),
        (host(fatbin(("sm_100a", CLEAN))), None),
        (host(fatbin(("sm_100a", cubin(NOP)))), None),
        (host(fatbin(("sm_80", cubin()), compressed=True)), None),
    ],
    ids=range(5),
)
def test_a_missing_tool_fails_a_folder_only_where_it_is_needed(run, tmp_path, monkeypatch, code, tool):
    remove_tools(monkeypatch)
    result = run("scan", write(tmp_path, {"other.ptx": CLEAN, "k": code}))
    assert result.exit_code == (2 if tool else 0)
    assert not tool or (f"needs NVIDIA's {tool}" in result.stderr and "pip install" in result.stderr)


def test_a_file_that_is_named_is_reported_whole(run, tmp_path):
    write(tmp_path, {"k.o": OBJECT, "libk.so": OBJECT, "main.o": elf({})})
    result = run("scan", *sorted(tmp_path.iterdir()))
    assert (result.exit_code, "2 MMAs" in result.stdout) == (2, True)
    assert "main.o: error: this binary has no device code" in result.stderr


def test_kernels_that_only_share_a_name_are_all_reported(tmp_path):
    texts = {"a": CLEAN, "b": FAULTY, "c": f"// The same kernel, from another source file.\n{FAULTY}"}
    write(tmp_path, {f"{name}.o": host(fatbin(("sm_100a", text))) for name, text in texts.items()})
    assert [len(report.instructions) for report in scan_files(tmp_path)] == [1, 1, 0]


def test_odd_names_and_standard_input(run, tmp_path, monkeypatch):
    names = ["-", "-xptx all.o", "-1.o", "a,b;$(c)*\n.so"]
    monkeypatch.chdir(write(tmp_path, dict.fromkeys(names, OBJECT)))
    result = run("scan", "--json", "--", "./-", *names[1:])
    assert [record["file"] for record in records(result)] == names
    piped = subprocess.run([sys.executable, "-m", "gpudesc", "scan"], input=OBJECT, capture_output=True)
    assert (piped.returncode, b"[smem.version]" in piped.stdout) == (1, True)


def test_the_limit_on_text_does_not_hold_for_a_binary(tmp_path):
    with (tmp_path / "libk.so").open("wb") as file:
        file.write(OBJECT)
        file.truncate(2**31)
    [report] = scan_files(tmp_path / "libk.so")
    assert (report.problem, len(report.instructions)) == (None, 1)


def test_tools_come_from_wheels_then_the_path_then_the_installation(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"(?s)needs NVIDIA's some-tool.*`binaries` extra"):
        FIND_TOOLS("some-tool")
    wheel, on_path, installed = (install_tool(tmp_path / name, "some-tool", "") for name in "abc")
    monkeypatch.syspath_prepend(tmp_path / "a")
    monkeypatch.setenv("PATH", os.pathsep.join([str(on_path.parent), str(wheel.parent)]))
    monkeypatch.setenv("CUDA_HOME", str(installed.parent.parent))
    assert FIND_TOOLS("some-tool") == [str(wheel), str(on_path), str(installed)]


def test_a_tool_that_refuses_a_file_gives_way_to_the_next_copy(site, tmp_path, monkeypatch):
    newer = install_tool(site, "cuobjdump", "echo junk > x.ptx; echo 'Invalid ELF' >&2; exit 1")
    code = fatbin(("sm_100a", FAULTY), compressed=True)
    assert "cuobjdump of CUDA 12" in scan(code).problem.hint
    older = install_tool(tmp_path, "cuobjdump", CUOBJDUMP.replace("x.ptx", "y.ptx"))
    monkeypatch.setattr(tools, "find_tools", lambda name: [str(newer), str(older)])
    assert rules_of(scan(code).findings) == {"smem.version"}


@pytest.mark.parametrize(
    ("tool", "script", "words"),
    [
        ("nvdisasm", "echo bad $PWD/input >&2; exit 3", "nvdisasm failed with status 3: bad input"),
        ("nvdisasm", "kill -SEGV $$", "nvdisasm was ended by signal 11"),
        ("nvdisasm", "exit 0", "nvdisasm left out a function"),
        ("cuobjdump", "exit 0", "cuobjdump extracted nothing"),
    ],
)
def test_a_tool_that_fails_stops_nothing_else(run, site, tmp_path, tool, script, words):
    install_tool(site, tool, script)
    code = fatbin(("sm_100a", cubin()), compressed=True)
    result = run("scan", write(tmp_path, {"k.fatbin": code, "z.ptx": CLEAN}))
    assert (result.exit_code, "2 files (1 unreadable): 1 MMA" in result.stdout) == (2, True)
    assert words in result.stderr


def hang(site):
    """Makes nvdisasm hang in a child of its own. Returns a function that lists those children."""
    log = site / "sleepers"
    log.touch()
    install_tool(site, "nvdisasm", f"sleep 100 & echo $! >> {log}; wait")
    return lambda: log.read_text().split()


def comes_true(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_ended(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_tool_that_hangs_is_ended(site, monkeypatch):
    sleepers = hang(site)
    monkeypatch.setattr(tools, "SECONDS_TO_START", 0.5)
    assert "nvdisasm did not finish within" in scan(cubin()).problem.message
    assert comes_true(lambda: all(map(has_ended, sleepers())))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGHUP, -1)])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_leaves_nothing_behind(site, tmp_path, jobs, number, status, send):
    def listen():
        signal.signal(number, signal.SIG_DFL)

    sleepers = hang(site)
    write(tmp_path, {f"{name}.cubin": cubin(name=name) for name in "abc"})
    command = [sys.executable, "-m", "gpudesc", "scan", f"--jobs={jobs}", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen, process_group=0) as process:
        assert comes_true(lambda: len(sleepers()) == jobs)
        send(process.pid, number)
        assert process.wait(30) == status
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
        assert b"Traceback" not in process.stderr.read()
    assert len(sleepers()) == jobs and comes_true(lambda: all(map(has_ended, sleepers())))


def test_a_worker_that_is_killed_costs_only_its_task_and_leaves_no_tool(site, tmp_path):
    log = site / "tools"
    install_tool(site, "nvdisasm", f"sleep 100 & echo $$ $! >> {log}; kill -KILL $PPID; wait")
    write(tmp_path, {"a.cubin": cubin(name="a"), "b.cubin": cubin(name="b"), "k.o": OBJECT})
    command = [sys.executable, "-m", "gpudesc", "scan", "--jobs=2", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr.count("the process that scanned it ended with status -9") == 2
    assert (done.returncode, "3 files (2 unreadable): 1 MMA" in done.stdout) == (2, True)
    assert len(log.read_text().split()) == 4 and comes_true(lambda: all(map(has_ended, log.read_text().split())))
