"""What CI asks of `scan`: baselines, --known, and findings that point at the user's source."""

import json
import shutil

import pytest

from gpudesc.scan import scan
from tests.scan.kernels import CALL, GOOD, MMA, SATURATING, inlined, only, ptx
from tests.scan.pipelines import gemm

FAULT = ptx(f"{SATURATING} {MMA}")


def test_inlining_is_followed_in_ptx_and_llvm():
    first, second = scan(inlined(lines=(40, 50))).instructions
    assert (first.source, first.inlined_at) == (
        "/opt/cutlass/include/cute/mma.hpp:900",
        ("ops/wrap.cuh:7", "src/kernel.cu:40"),
    )
    assert second.inlined_at == ("ops/wrap.cuh:7", "src/kernel.cu:50")
    module = f"""define void @k(i64 %a, i64 %b, i32 %i, i1 %p) {{\n{CALL}, !dbg !5\nret void\n}}
!1 = !DIFile(filename: "k.py", directory: "")
!2 = distinct !DISubprogram(name: "k", file: !1)
!5 = !DILocation(line: 9, column: 1, scope: !2, inlinedAt: !6)
!6 = !DILocation(line: 30, column: 1, scope: !2, inlinedAt: !6)"""
    assert only(module).inlined_at[0] == "k.py:30"


def test_annotations_point_at_each_of_the_users_lines(run, here):
    lines = run("scan", "--github", input=inlined(f"{here}/src/kernel.cu", (40, 40, 50))).stdout.splitlines()
    assert [line.partition(",title")[0] for line in lines if line.startswith("::")] == [
        f"::error file=src/kernel.cu,line={n}" for n in (40, 50)
    ]
    assert (
        "(from src/kernel.cu:40, through /opt/cutlass/include/cute/mma.hpp:900)" in run("scan", input=inlined()).stdout
    )
    # Where the kernel itself is a library's, the user's header is the nearest that they own.
    in_library = inlined("/usr/include/cutlass/device_kernel.h")
    assert run("scan", "--github", input=in_library).stdout.startswith("::error file=ops/wrap.cuh,line=7,")


def test_names_are_demangled_if_they_can_be_and_never_share_a_heading(run, monkeypatch):
    names = ["_Z4gemmILi128EEvPf", "_Z4gemmILi128EEvPd", "x" * 200 + "a", "x" * 200 + "b", "_Z3onePf"]
    text = "".join(ptx(MMA).replace(" k(", f" {name}(") for name in names)

    def headings():
        return [
            line.removeprefix("<stdin>: in ") for line in run("scan", input=text).stdout.splitlines() if ": in " in line
        ]

    assert len(set(headings())) == 5
    if shutil.which("c++filt"):
        assert [heading.partition(" [")[0] for heading in headings()[::4]] == ["gemm<128>", "one"]
    monkeypatch.setenv("PATH", "")
    assert headings()[:2] == names[:2]


def test_one_kernel_for_two_targets_has_two_headings(run):
    output = run("scan", input=ptx(MMA) + ptx(MMA, "sm_103a")).stdout
    assert "in k, for sm_100a" in output
    assert "in k, for sm_103a" in output


def test_known_fails_on_what_was_not_checked(run, here):
    (here / "clean.ptx").write_text(ptx(MMA))
    (here / "empty.ptx").write_text(ptx(""))
    unknown = run("scan", "--known", input=ptx(f"mov.b64 b, w; {MMA}"))
    assert unknown.exit_code == 1
    assert "operand b is unknown: it is a parameter [scan.unknown]" in unknown.stdout
    for form in ((), ("--json",), ("--sarif",), ("--github",)):
        nothing = run("scan", "--known", *form, "empty.ptx")
        assert (nothing.exit_code, "no MMA or bulk copy was found" in nothing.output) == (1, True)
    assert run("scan", "--known", ".").exit_code == run("scan", "empty.ptx").exit_code == 0


def test_sass_without_offsets_is_told_what_it_lacks(run):
    assert (
        "each line's offset"
        in run("scan", input="UTCHMMA gdesc[UR4], gdesc[UR6], tmem[UR8], tmem[UR10], idesc[UR11], UPT ;").stderr
    )


class TestBaseline:
    @pytest.fixture
    def status(self, run, here):
        def status_after(before, after, name="k.ptx"):
            (here / "k.ptx").write_text(before)
            assert run("scan", "--strict", "k.ptx", "--write-baseline", "known.json").exit_code == 0
            (here / name).parent.mkdir(exist_ok=True)
            (here / name).write_text(after)
            return run("scan", "--strict", name, "--baseline", "known.json").exit_code

        return status_after

    def test_it_survives_moved_lines_folders_and_unrolling(self, status):
        wrong = gemm(expected=16384, b_steps=(0, 16, 32, 48))
        assert status(wrong, "\n" * 30 + wrong.replace("tile", "%r77"), "build/k.ptx") == 0
        assert status(inlined(), inlined(lines=(44, 44, 44))) == 0
        private = "_ZN36_GLOBAL__N__{}_4_k_cu_{}1kEv"
        assert status(*(FAULT.replace(" k(", f" {private.format(x * 8, x * 8)}(") for x in "ab")) == 0

    def test_it_hides_no_new_finding(self, status):
        assert status(FAULT, ptx(f"{SATURATING} {MMA}\n{MMA}")) == 1
        assert status(inlined(), inlined(lines=(40, 50))) == 1
        assert status(FAULT, FAULT.replace(" k(", " other(")) == 1
        assert status(FAULT, FAULT, "other.ptx") == 1
        assert status(FAULT, ptx(f"{SATURATING} mov.b64 b, {GOOD ^ 1 << 46}; {MMA}")) == 1
        assert status(gemm(expected=16384), gemm(expected=8192)) == 1

    def test_it_says_what_it_hides_and_what_is_gone(self, run, status, here):
        status(FAULT, FAULT)
        assert json.loads((here / "known.json").read_text())["version"] == 1
        assert "The baseline hides 1 finding\n" in run("scan", "k.ptx", "--baseline", "known.json").stdout
        assert "has 1 entry that nothing matches" in run("scan", "--baseline", "known.json", input=ptx(MMA)).stdout

    def test_version_1_keeps_opening_as_an_editor_saves_it(self, run, here):
        entry = {"file": "<stdin>", "function": "k", "rule": "idesc.saturate", "severity": "error", "count": 1}
        entry["message"] = "operand idesc: saturate is set, must be clear for kind f16"
        text = json.dumps({"format": "gpudesc-baseline", "version": 1, "findings": [entry]}, indent=1)
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (here / "known.json").write_text(text, encoding=encoding, newline="\r\n")
            assert run("scan", "--baseline", "known.json", input=FAULT).exit_code == 0

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            ("<<<<<<< HEAD", "is not JSON"),
            ("[" * 100000, "is not JSON"),
            ("[]", "not one that gpudesc wrote"),
            ('{"format": "gpudesc-baseline", "version": 2, "findings": []}', "format version 2"),
            ('{"format": "gpudesc-baseline", "version": 1, "findings": [7]}', "entry 1 of the baseline"),
        ],
        ids=range(5),
    )
    def test_a_damaged_one_is_refused(self, run, here, text, words):
        (here / "known.json").write_text(text)
        result = run("scan", "--baseline", "known.json", input=FAULT)
        assert (result.exit_code, words in result.stderr) == (2, True)

    def test_it_is_not_overwritten_by_a_scan_that_failed(self, run, here):
        run("scan", "--write-baseline", "known.json", input=FAULT)
        before = (here / "known.json").read_text()
        assert run("scan", "missing.ptx", "--write-baseline", "known.json").exit_code == 2
        assert (here / "known.json").read_text() == before
