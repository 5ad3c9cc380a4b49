"""Settings in gpudesc.toml and pyproject.toml, --kernel, maps for one kernel, and what a large scan prints."""

import json
import re
from types import SimpleNamespace

import pytest

from gpudesc.scan import assert_clean
from tests.scan.kernels import MMA, SATURATING, ptx
from tests.support import DATA, ROOT, records

FAULTY = ptx(f"{SATURATING} {MMA}")
GEMM, WARNS = ((DATA / "slips" / name).read_text() for name in ("gemm.ptx", "k_step_unshifted.ptx"))
NARROW = "--type bf16 --dims 4096,4096 --box 32,256 --swizzle 64B"


@pytest.fixture
def write(here):
    def write(name, text):
        (here / name).parent.mkdir(exist_ok=True, parents=True)
        (here / name).write_text(text)

    return write


def named(name, text=FAULTY):
    return text.replace(".entry k(", f".entry {name}(")


@pytest.mark.parametrize(("file", "heading"), [("gpudesc.toml", ""), ("pyproject.toml", "[tool.gpudesc]\n")])
def test_settings_are_found_above_and_their_paths_start_there(run, write, here, monkeypatch, file, heading):
    write(file, heading + 'paths = ["build"]\nstrict = true\nexclude = ["old"]')
    write("build/k.ptx", WARNS)
    write("build/old/k.ptx", FAULTY)
    write("a/b/pyproject.toml", '[project]\ndependencies = ["gpudesc"]')
    write("a/pyproject.toml", "not TOML")
    monkeypatch.chdir(here / "a/b")
    result = run("scan")
    assert result.exit_code == 1 and f"Settings from ../../{file}: paths, strict, exclude\n" in result.stdout
    assert "Settings from" in run("scan", "--json").stderr
    assert run("scan", "--no-strict").exit_code == run("scan", "--isolated", "../../build/k.ptx").exit_code == 0
    assert "idesc.saturate" in run("scan", "../../build/old/k.ptx").stdout
    assert "idesc.saturate" in run("scan", "-", input=FAULTY).stdout


def test_the_command_line_wins_over_a_commands_table_and_that_over_the_rest(run, write):
    write("pyproject.toml", "[tool.gpudesc]\nwrong = 1")
    write("gpudesc.toml", 'ignore = ["slice"]\n[scan]\nignore = ["idesc"]\n[run]\nignore = []')
    write("other.toml", "[tool.gpudesc]\nstrict = true")
    result = run("scan", input=FAULTY)
    assert result.exit_code == 0 and result.stdout.endswith("Settings from gpudesc.toml: ignore (idesc)\n")
    assert run("scan", "--ignore=tmem", input=FAULTY).exit_code == 1
    assert run("scan", "--config=other.toml", input=WARNS).exit_code == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("strikt = true", "unknown key 'strikt' [input.argument]\n  Did you mean strict?"),
        ('[exec]\npaths = ["a"]', "the table exec of gpudesc.toml has the unknown key 'paths'"),
        ('strict = "false"', "must be true or false"),
        ('paths = "build"', "must be a list of strings"),
        ('paths = ["\\u0000"]', "must be a list of strings"),
        ("steps = true", "must be a positive integer"),
        ('[maps.gemm]\n0 = "a.txt"', '"gemm:0" = '),
        ('ignore = ["slice.stp"]', "in gpudesc.toml, no rule is named 'slice.stp'"),
        ("run = 1", "a table of settings"),
        ("strict = True", "line 1"),
        ("a = " + "[" * 5000, "not TOML"),
        ('baseline = "gone.json"', "Settings from gpudesc.toml: baseline"),
    ],
    ids=range(12),
)
def test_bad_settings_give_status_2(run, write, text, words):
    write("gpudesc.toml", text)
    result = run("scan", input=ptx(MMA))
    assert result.exit_code == 2 and words in result.stderr
    assert run("scan", "--isolated", input=ptx(MMA)).exit_code == 0


def test_the_documented_settings_are_accepted(run, write):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/projects.md").read_text(), re.S)
    for block in blocks:
        write("some.toml", block)
        assert "Settings from some.toml" in run("scan", "--config=some.toml").output
    assert blocks


def test_the_first_baseline_can_be_written_and_other_commands_keep_their_entries(run, write, here):
    write("gpudesc.toml", 'paths = ["k.ptx"]\nbaseline = "known.json"')
    write("k.ptx", FAULTY)
    assert [run("scan", *more).exit_code for more in ([], ["--write-baseline=known.json"], [])] == [2, 0, 0]
    stored = json.loads((here / "known.json").read_text())
    stored["findings"][0]["command"] = "run"
    write("known.json", json.dumps(stored))
    assert [run("scan", *more).exit_code for more in ([], ["--write-baseline=known.json"], [])] == [1, 0, 0]
    assert [each.get("command") for each in json.loads((here / "known.json").read_text())["findings"]] == ["run", None]


def test_kernel_chooses_by_any_form_of_the_name(run):
    text = named("_ZN2ns4gemmILi4EEEvjm") + named("other", ptx(MMA))
    globs = {"gemm": 1, "ns::gemm": 1, "g*": 1, "_ZN2ns*": 1, "oth?r": 0, "gem": 2, "": 2}
    assert {glob: run("scan", "--kernel", glob, input=text).exit_code for glob in globs} == globs
    assert "--kernel leaves out 1 other function" in run("scan", "--kernel=other", input=text).stdout
    assert "Did you mean gemm?" in run("scan", "--kernel=gem", input=text).stderr
    result = run("run", "--kernel=gem", input=text)
    assert result.exit_code == 2 and "Did you mean gemm?" in result.stderr


def test_a_map_for_one_kernel_applies_to_no_other(run, write):
    write("k.ptx", GEMM + GEMM.replace("gemm", "twin"))
    found = records(run("scan", "--json", "-q", "k.ptx", f"--map=tw*:0={NARROW}"))
    assert {record["function"] for record in found} == {"twin"}
    assert run("scan", "k.ptx", f"--map=none:0={NARROW}").exit_code == 2
    assert "two maps" in run("scan", "k.ptx", f"--map=0={NARROW}", f"--map=twin:0={NARROW[:-3]}128B").stderr


def test_a_projects_map_need_not_apply_to_a_file_that_is_named(run, write):
    write("gpudesc.toml", f'paths = ["k.ptx"]\nmaps = {{"twin:0" = "{NARROW}"}}')
    write("k.ptx", GEMM)
    result = run("scan", "k.ptx")
    assert result.exit_code == 0 and "No kernel here takes the settings' map 'twin:0'" in result.stdout
    assert run("scan").exit_code == 2


def test_a_large_scan_prints_only_its_findings(run, write):
    for number in range(11):
        write(f"build/{number}.ptx", FAULTY)
    brief, whole = run("scan", "build").stdout, run("scan", "--verbose", "build").stdout
    assert (brief.count("[idesc.saturate]"), brief.count(": in k"), whole.count(": in k")) == (11, 0, 11)
    assert "11 kernels. Give --verbose" in brief
    assert run("scan", "--exclude=0.ptx", "build").stdout.count(": in k") == 10


def test_the_map_of_memory_as_json(run):
    *_, memory = records(run("scan", "--json", "-v", DATA / "slips/gemm_step_16.ptx"))
    assert (memory["family"], memory["function"], memory["faults"][0][1]["rule"]) == ("memory", "gemm", "slice.step")
    assert [(each["role"], each["offset"]) for each in memory["buffers"][1]["regions"]] == [("a", 0), ("b", 16384)]
    *_, memory = records(run("scan", "--json", "-v", input=GEMM))
    assert [(need["index"], need["swizzle"]) for need in memory["map_needs"]] == [(0, "128B"), (1, "128B")]


def test_unknown_descriptors_get_their_cause_and_a_way_out(run):
    said = run("scan", "-q", input=ptx(f"ld.local.b64 a, [w]; {MMA}")).stdout
    assert "1 unknown because it is loaded from memory. If this is a -G build" in said and "`gpudesc run`" in said
    assert "gpudesc run" not in run("scan", "-q", input=ptx(MMA)).stdout


def test_assert_clean_takes_what_triton_compiles():
    with pytest.raises(AssertionError, match=r"matmul\.ptx:9: .*idesc.saturate"):
        assert_clean(SimpleNamespace(name="matmul", asm={"ptx": FAULTY}))
