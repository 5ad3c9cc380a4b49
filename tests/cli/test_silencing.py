"""Comments that silence a rule, and what else may and may not hide a run's findings."""

import os

import pytest

from gpudesc import Finding, Severity
from gpudesc.memory import TiledMap
from gpudesc.places import Place, PlacedFinding
from gpudesc.scan import scan
from tests.scan.kernels import CALL, MMA, SATURATING, inlined, ptx
from tests.support import DATA, records

COMMENT = "gpudesc: ignore[idesc.saturate]"
# Two warps store to one word, and then read a word that nothing wrote.
RACING = """.version 9.0
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 out) .reqntid 64 {
.shared .align 16 .b8 words[32];
.reg .b32 x; .reg .b64 w;
mov.u32 x, %tid.x; ld.param.u64 w, [out]; fence.proxy.async;
st.shared.u32 [words], x; // RACE
bar.sync 0;
cp.async.bulk.global.shared::cta.bulk_group [w], [words+16], 16; // UNWRITTEN
cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
// END
}
"""
LAUNCH = ("run", "k.ptx", "--grid=1", "--arg=0=zeros:64", "--strict")


def rules(text, **options):
    return [finding.rule for finding in scan(text, **options).findings]


def source(here, line, text, name="kernel.cu"):
    (here / name).write_text("code();\n" * (line - 1) + text + "\ncode();\n")


@pytest.mark.parametrize(
    ("lines", "is_silenced"),
    [
        (f"{MMA} // {COMMENT}", True),
        (f"// Because of this. {COMMENT}\n{MMA}", True),
        (f"{MMA} /* gpudesc:ignore [ slice, idesc ] */", True),
        (f"mov.b32 x, 0; // {COMMENT}\n{MMA}", False),
        (f"// {COMMENT}\n\n{MMA}", False),
        (f"{MMA} // gpudesc: ignore[idesc.shape]", False),
    ],
    ids=range(6),
)
def test_a_comment_covers_its_line_or_the_next(lines, is_silenced):
    assert ("idesc.saturate" not in rules(ptx(f"{SATURATING}\n{lines}"))) == is_silenced


def test_llvm_ir_and_its_source(here):
    call = CALL.replace("%i", "138413208")
    assert (rules(call), rules(f"{call} ; {COMMENT}")) == (["idesc.saturate"], [])
    (here / "src").mkdir()
    source(here, 5, f"dot()  # {COMMENT}", "src/k.py")
    debug = "!1 = !DILocation(line: 5, scope: !2)\n!2 = !DISubprogram(file: !3)\n"
    assert rules(f'{call}, !dbg !1\n{debug}!3 = !DIFile(filename: "k.py", directory: "{here}/src")') == []


def test_a_comment_at_one_call_leaves_the_other_and_is_counted(run, here):
    source(here, 40, f"mma(); // {COMMENT}")
    text = inlined("kernel.cu", lines=(40, 50))
    result = run("scan", "-q", input=text)
    assert result.exit_code == 1 and "(from kernel.cu:50," in result.stdout
    assert "Comments silence 1 finding\n" in result.stdout
    assert [len(record["silenced"]) for record in records(run("scan", "--json", input=text))] == [1, 0]


@pytest.mark.parametrize(
    ("comment", "words"),
    [("ignore[idesc.saturat]", "Did you mean idesc.saturate"), ("ignore", "no rule in"), ("noqa[idesc]", "no rule in")],
)
def test_a_wrong_comment_gets_one_warning_and_silences_nothing(run, here, comment, words):
    source(here, 40, f"mma(); // gpudesc: {comment}")
    result = run("scan", "-q", input=inlined("kernel.cu", lines=(40, 40)))
    assert (
        "2 errors, 1 warning" in result.stdout and "comment at kernel.cu:40" in result.stdout and words in result.stdout
    )


def test_sources_that_cannot_be_read_silence_nothing(here):
    os.mkfifo("pipe")
    source(here, 40, f"// {COMMENT}", "huge")
    os.truncate("huge", 1 << 30)
    for name in ("missing", "pipe", "huge", ".", "/dev/zero", "x" * 5000, r"nul\000"):
        assert rules(inlined(name)) == ["idesc.saturate"]


def test_a_source_that_is_newer_than_its_build_gets_a_note(run, here):
    source(here, 40, f"mma(); // {COMMENT}")
    (here / "k.ptx").write_text(inlined("kernel.cu"))
    assert "may have moved" not in run("scan", "k.ptx").stdout
    os.utime("k.ptx", (0, 0))
    assert "may have moved" in run("scan", "k.ptx").stdout


def test_an_unknown_descriptor_can_be_accepted(run):
    texts = (ptx(f"mov.b64 a, w; {MMA} // {comment}") for comment in ("", "gpudesc: ignore[scan.unknown]"))
    assert [run("scan", "--known", input=text).exit_code for text in texts] == [1, 0]


def with_comments(text, rule):
    return "\n".join(
        f"{line} // gpudesc: ignore[{rule}]" if "tcgen05.mma" in line else line for line in text.split("\n")
    )


def test_a_silenced_finding_leaves_no_mark_in_the_map_of_memory(run):
    text = with_comments((DATA / "slips/gemm_step_16.ptx").read_text(), "slice.step")
    assert "slice.step" not in run("scan", input=text).stdout


def test_an_accepted_descriptor_is_still_compared_with_its_map():
    text = (DATA / "slips/gemm.ptx").read_text().replace(str(0x4000404000010000), str(0x4000004000010000))
    maps = {0: TiledMap(type="bf16", dims=(4096, 4096), box=(32, 256), swizzle="64B")}
    assert "smem.version" in rules(text, maps=maps)
    assert set(rules(with_comments(text, "smem.version"), maps=maps)) == {"tensormap.operand"}


def ran(run, here, *options, **lines):
    text = RACING
    for mark, line in lines.items():
        text = text.replace(f"// {mark}", line)
    (here / "k.ptx").write_text(text)
    result = run(*LAUNCH, "--json", *options)
    return result.exit_code, {each["findings"][0]["rule"] for each in records(result)[0]["findings"]}


def test_an_accepted_cause_hides_no_other_finding_of_a_run(run, here):
    assert ran(run, here) == (1, {"run.race"})
    assert ran(run, here, RACE="// gpudesc: ignore[run.race]") == (1, {"run.unwritten"})
    assert "Comments silence 1 finding" in run(*LAUNCH).stdout
    assert ran(run, here, "--ignore=run.race") == (1, {"run.unwritten"})


def test_a_comment_leaves_the_same_fault_on_a_later_line(run, here):
    accepted = "// gpudesc: ignore[run.race, run.unwritten]"
    assert ran(run, here, RACE=accepted, UNWRITTEN=accepted) == (0, set())
    again = "st.shared.u32 [words+4], x;"
    assert ran(run, here, RACE=accepted, UNWRITTEN=accepted, END=again) == (1, {"run.race"})


def test_a_baseline_of_a_run_outlasts_moved_lines_and_shows_a_later_fault(run, here):
    assert ran(run, here, "--write-baseline=known.json") == (0, {"run.race"})
    assert ran(run, here, "--baseline=known.json", RACE="\n\n") == (0, set())
    assert ran(run, here, "--baseline=known.json", END="st.shared.u32 [words+4], x;") == (1, {"run.race"})


def test_an_entry_of_a_baseline_has_no_line_and_no_thread():
    finding = Finding("run.race", Severity.ERROR, "it races with line 9 (k.cu:37 from 84) (CTA (1, 0), warp 2)")
    assert PlacedFinding(finding, Place("k.ptx", 3)).identity.message == "it races with ..."


def test_what_stops_a_run_cannot_be_hidden(run, here):
    trap = "trap; // gpudesc: ignore[run]"
    assert ran(run, here, "--ignore=run", "--write-baseline=known.json", END=trap) == (1, {"run.trap"})
    assert not (here / "known.json").exists()
