"""Several inputs: what is excluded, and scanning in parallel."""

import multiprocessing
import os
import pty
import re
import subprocess
import sys

import pytest

from gpudesc.scan import scan_files
from gpudesc.scan.inputs import workers
from tests.scan.kernels import MMA, ptx
from tests.support import DATA, ROOT, refusal

KERNELS = DATA / "kernels"
FILES = ["src/a.ptx", "src/a_test.ptx", "src/vendor/b.ptx", "src/vendor/deep/c.ptx"]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src/vendor/deep").mkdir(parents=True)
    for name in FILES:
        (tmp_path / name).write_text(ptx(MMA))


@pytest.mark.parametrize(
    ("glob", "kept"),
    [
        ("vendor", [0, 1]),
        ("./src/vendor/", [0, 1]),
        ("vendor/deep", [0, 1, 2]),
        ("*_test.ptx", [0, 2, 3]),
        ("vendor/*.ptx", [0, 1]),
        ("endor", [0, 1, 2, 3]),
        ("*/vendor/*", [0, 1]),
        ("src/vendor/*.ptx", [0, 1]),
    ],
)
@pytest.mark.parametrize("paths", ["src", FILES], ids=["folder", "named"])
def test_exclude(tree, paths, glob, kept):
    assert [report.file for report in scan_files(paths, exclude=glob)] == [FILES[index] for index in kept]


def test_excluded_paths_are_counted_and_an_idle_glob_is_named(tree, run):
    result = run("scan", "src", "--exclude", "vendor", "--exclude", "*_test.ptx", "--exclude", "vendr")
    assert (result.exit_code, "Skipped: 2 excluded paths" in result.stdout) == (0, True)
    assert re.findall(r"--exclude '(.*)' matches nothing", result.stdout) == ["vendr"]


@pytest.mark.parametrize("glob", ["vendor", "*vendor*", "*/vendor/*", "src", "src/*/deep/../x", "*test*"])
def test_no_glob_matches_the_scanned_folder_or_one_above_it(tree, tmp_path, monkeypatch, glob):
    for folder in ("src/vendor", tmp_path / "src/vendor"):
        assert len(list(scan_files(folder, exclude=glob))) == 2
    monkeypatch.chdir(tmp_path / "src/vendor/deep")
    reports = scan_files([tmp_path / name for name in FILES[2:]], exclude=glob)
    assert [len(report.instructions) for report in reports] == [1, 1]


def test_a_glob_may_spell_out_the_folder(tree, tmp_path):
    for glob in ("src/vendor", str(tmp_path / "src/vendor")):
        assert len(list(scan_files(tmp_path / "src", exclude=glob))) == 2


@pytest.mark.parametrize("paths", [["src"], FILES])
def test_having_no_file_to_read_is_a_failure(tree, run, paths):
    result = run("scan", *paths, "--exclude", "*.ptx")
    assert (result.exit_code, "--exclude leaves no file to read" in result.stderr) == (2, True)
    assert [bool(report.problem) for report in scan_files([])] == [True]


def test_bad_arguments(run):
    assert "must be 1 or more" in str(refusal(list, scan_files(KERNELS, jobs=0)))
    assert "must have globs" in str(refusal(list, scan_files(KERNELS, exclude=[5])))
    assert run("scan", "--jobs=0", KERNELS).exit_code == 2


def test_jobs_change_no_report():
    paths = [KERNELS, KERNELS / "missing.ptx"]
    alone, together = list(scan_files(paths)), list(scan_files(paths, jobs=3))
    assert together == alone and [each.memory for each in together] == [each.memory for each in alone]


def test_workers_end_with_a_scan_that_is_abandoned():
    reports = scan_files(KERNELS, jobs=2)
    next(reports)
    assert len(multiprocessing.active_children()) == 2
    reports.close()
    assert multiprocessing.active_children() == []


def test_no_pool_starts_unasked_or_where_it_cannot_pay(tree, monkeypatch):
    monkeypatch.setattr(workers, "Pool", None)
    assert list(scan_files("src", jobs=2))
    assert list(scan_files(KERNELS / "gluon_sm100_bf16_2cta_256x128x64.ll", jobs=2))
    assert list(scan_files(KERNELS.glob("triton*.ptx")))


def test_a_scan_of_text_loads_nothing_for_binaries(tree):
    script = "import sys; from gpudesc.scan import scan_files; list(scan_files('src')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert not {b"gpudesc.scan.inputs.binaries", b"multiprocessing", b"subprocess"} & set(loaded.split())


def test_the_bar_moves_on_a_terminal(tmp_path):
    for name in "abcd":
        (tmp_path / f"{name}.ptx").write_text(ptx(MMA) + " " * 300_000)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "gpudesc", "scan", tmp_path]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, cwd=ROOT, check=True)
    assert {b"25", b"50", b"100"} <= set(re.findall(rb"(\d+)%", os.read(screen, 1 << 16)))
    os.close(screen)
    os.close(terminal)
