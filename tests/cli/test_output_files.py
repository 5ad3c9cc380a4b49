"""No command loses a file: each output is written whole or not at all, and replaces only its own kind."""

import resource
import stat
import subprocess
import sys

import pytest

from tests.scan.kernels import MMA, SATURATING, ptx
from tests.scan.pipelines import gemm
from tests.support import ROOT

LAYOUT = ("layout", "0x4000404000010040", "--type=bf16", "--major=k", "--shape=128,16")
COMMANDS = [("scan", "k.ptx", "--svg"), ("scan", "k.ptx", "--write-baseline"), (*LAYOUT, "--svg")]
each_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0] + command[-1])


@pytest.fixture(autouse=True)
def kernel(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (here / "k.ptx").write_text(gemm(expected=16))


def in_a_process(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "gpudesc", *arguments], capture_output=True, text=True, **options)


@each_command
def test_a_write_that_fails_leaves_the_old_file(run, here, command):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    run(*command, "out")
    before = (here / "out").read_bytes()
    done = in_a_process(*command, "out", preexec_fn=fill_the_disk)
    assert (done.returncode, "out: File too large" in done.stderr) == (2, True)
    assert len(before) > 100 and (here / "out").read_bytes() == before
    assert sorted(path.name for path in here.iterdir()) == ["k.ptx", "out"]


@each_command
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("other.ptx", f"// <svg> gpudesc-baseline\n{ptx(MMA)}".encode()),
        ("package.json", b'{"name": "gpudesc-baseline"}'),
        ("notes.svg", b"<html><svg></svg></html>"),
        ("k.cubin", b"\x7fELF\2\1\0\0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_not_replaced(run, here, command, name, data):
    (here / name).write_bytes(data)
    result = run(*command, name)
    assert (result.exit_code, "would overwrite" in result.stderr) == (2, True)
    assert (here / name).read_bytes() == data


@each_command
def test_its_own_kind_is_replaced_through_a_link_and_keeps_its_mode(run, here, command):
    run(*command, "real")
    written = (here / "real").read_text()
    (here / "real").write_text(f"{written}\n\n")
    (here / "real").chmod(0o640)
    (here / "link").symlink_to("real")
    assert run(*command, "link").exit_code != 2
    assert (here / "link").is_symlink() and (here / "real").read_text() == written
    assert stat.S_IMODE((here / "real").stat().st_mode) == 0o640
    assert "folder does not exist" in run(*command, "no/out").stderr


def test_an_input_or_another_output_is_not_replaced(run, here):
    (here / "link").hardlink_to("k.ptx")
    assert "which is an input" in run("scan", "k.ptx", "--svg", "link").stderr
    assert "name the same file" in run("scan", "k.ptx", "--svg", "out", "--write-baseline", "./out").stderr


@pytest.mark.parametrize("option", ["--svg", "--write-baseline"])
@pytest.mark.parametrize("trouble", [["missing.ptx"], ["--map", "9=map.txt"]])
def test_a_scan_with_status_2_writes_nothing(run, here, option, trouble):
    (here / "map.txt").write_text(run("tensormap", "--type=bf16", "--dims=64,64", "--box=64,64").stdout)
    run("scan", option, "out", input=ptx(f"{SATURATING} {MMA}"))
    before = (here / "out").read_text()
    assert run("scan", "k.ptx", *trouble, option, "out").exit_code == 2
    assert (here / "out").read_text() == before


def test_a_pipe_is_written_to():
    assert in_a_process(*LAYOUT, "--svg", "/dev/stdout").stdout.startswith("<svg")
