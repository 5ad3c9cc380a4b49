"""Nothing that was not checked passes, in a real process with real streams."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.scan.kernels import MMA, ptx
from tests.support import DATA, ROOT

FAULTY = DATA / "kernels" / "faulty_missing_version.ptx"
GPUDESC = f"'{sys.executable}' -m gpudesc"


def shell(command, **options):
    done = subprocess.run(["bash", "-c", command], cwd=ROOT, text=True, capture_output=True, timeout=60, **options)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr
    return done


@pytest.fixture
def faulty_last(tmp_path):
    """Far more output than a pipe holds comes before the faulty file."""
    for number in range(40):
        (tmp_path / f"a{number}.ptx").write_text(ptx(MMA * 40))
    (tmp_path / "z.ptx").write_text(FAULTY.read_text())
    return tmp_path


@pytest.mark.parametrize("closing", ["| head -c 1; exit ${PIPESTATUS[0]}", ">&-", ">&- 2>&-"])
def test_a_scan_finishes_without_its_reader(faulty_last, closing):
    assert shell(f"{GPUDESC} scan --json '{faulty_last}' {closing}").returncode == 1


def test_a_stream_that_loses_its_reader_stops_and_does_not_pass():
    assert shell(f"yes 0x08400490 | {GPUDESC} decode | head -1; exit ${{PIPESTATUS[1]}}").returncode == 141


def test_a_full_disk_is_reported():
    done = shell(f"{GPUDESC} scan '{FAULTY}' >/dev/full")
    assert (done.returncode, "No space left" in done.stderr) == (2, True)


@pytest.mark.parametrize("command", ["scan", "decode", "intrinsic", "tensormap"])
def test_endless_input_under_a_memory_cap(command):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))

    done = shell(f"{GPUDESC} {command} </dev/zero", preexec_fn=cap)
    assert (done.returncode, "limit of" in done.stderr) == (2, True)


def test_ctrl_c_is_no_finding():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def listen():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([sys.executable, "-m", "gpudesc", "decode"], cwd=ROOT, preexec_fn=listen, **pipes) as process:
        process.stdin.write(b"0x08400490\n")
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def test_linked_folders_are_scanned_once_and_the_rest_is_counted(run, tmp_path):
    for name in ("build", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "k.ptx").write_text(FAULTY.read_text())
    for name, target in {"link": "elsewhere", "again": "elsewhere", "loop": "build"}.items():
        (tmp_path / "build" / name).symlink_to(tmp_path / target)
    (tmp_path / "build" / "k.cubin").write_bytes(b"\x7fELF")
    (tmp_path / "build" / "program").write_bytes(b"\x7fELF")
    os.mkfifo(tmp_path / "build" / "pipe.ptx")
    result = run("scan", "--no-binaries", tmp_path / "build")
    assert (result.exit_code, "1 file: 4 MMAs" in result.stdout) == (1, True)
    assert "Skipped: 2 binaries" in result.stdout and "1 other file" in result.stdout
    assert "Skipped: 2 binaries" in run("scan", "--no-binaries", "--json", tmp_path / "build").stderr


def test_paths_that_cannot_be_opened_stop_nothing(tmp_path):
    (tmp_path / "locked").mkdir(mode=0)
    (tmp_path / "gone.ptx").symlink_to("nowhere")
    (tmp_path / "z.ptx").write_text(ptx(MMA))
    # Root may read anything, unless it gives up the capabilities for that.
    as_user = "setpriv --bounding-set=-dac_override,-dac_read_search" if os.geteuid() == 0 else ""
    done = shell(f"{as_user} {GPUDESC} scan '{tmp_path}' '{tmp_path}/locked/k.ptx' {'x' * 300}")
    assert done.returncode == 2
    assert "locked: error: cannot read it: Permission denied" in done.stderr
    assert "5 files (4 unreadable): 1 MMA" in done.stdout


def test_one_unreadable_input_is_counted_as_one(run):
    assert "1 file (1 unreadable)" in run("scan", "-", input="hello").stdout
