import subprocess
import sys

import pytest

from gpudesc.cli import COMMANDS
from tests.support import load, records

SMEM = "0x4000404000010040"


@pytest.mark.parametrize("case", load("values.json"), ids=lambda case: case["form"])
def test_every_form_as_argument_and_on_standard_input(run, case):
    command = ["decode", "--json", *case["args"]]
    for result in (run(*command, case["input"]), run(*command, input=case["input"])):
        (record,) = records(result)
        assert result.exit_code == 0
        expected = {key: case[key] for key in ("format", "value", "known_mask") if key in case}
        assert expected.items() <= record["readings"][0].items()


@pytest.mark.parametrize("words", [["i64", "-9223301530671578048"], ["hi=0x80004020", "lo=0x10440"]])
def test_a_value_that_the_shell_split(run, words):
    assert [r["readings"][0]["value"] for r in records(run("decode", "--json", *words))] == ["0x8000402000010440"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_saved_text_reads_like_clean_text(run, encoding, newline):
    text = f"{SMEM}\n0x08400490\n"
    assert run("decode", input=text.replace("\n", newline).encode(encoding)).output == run("decode", input=text).output


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (f"decode {SMEM}", 0),
        ("decode 0x6000404000010040", 1),
        ("decode 0x08208da0 --kind ti16 --target sm_107a", 0),
        ("decode 0x08208da0 --kind ti16 --target sm_107a --strict", 1),
        ("decode nothing", 2),
        (f"decode {SMEM} --kind f16", 2),
        (f"decode {SMEM} --as smem --kind f16", 2),
        (f"decode {SMEM} --target sm_9000", 2),
        ("decode 0x08400490 --cta-group 3", 2),
        (f"diff {SMEM} 0x4000404000010042", 0),
        (f"diff {SMEM} 0x6000404000010040", 1),
        (f"diff {SMEM}", 2),
        ("encode smem --start-address -16", 1),
        ("encode smem --start-address 1.5", 2),
        ("encode smem --swizzle 48B", 2),
        ("encode idesc --kind f16 --a-type f16 --b-type f16 --m 256 --n 16 --cta-group 1", 1),
        ("encode idesc --kind f16 --a-type f16 --b-type f16 --m 128 --n 16 --a-scale-id 1", 2),
        ("rules smem.swizzle", 0),
        ("rules smem.swizle", 2),
    ],
)
def test_exit_status(run, arguments, status):
    result = run(*arguments.split())
    assert result.exit_code == status
    assert status < 2 or (result.stderr and not result.stdout)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("smem --start-address 0x400 --leading-byte-offset 16 --stride-byte-offset 1024 --swizzle 128b", SMEM),
        ("IDESC --kind i8 --a-type s8 --b-type u8 --m 128 --n 64 --sparse --saturate true", "0x081000ac"),
        ("idesc --kind mxf4nvf4 --a-type e2m1 --b-type e2m1 --scale-type ue4m3 --m 256 --n 256", "0x10400480"),
        ("zero-column-mask --non-zero-mask --skip-span 2 --use-span 3", "0x0003028000000000"),
        ("tmem --lane 32 --column 64", "0x00200040"),
    ],
)
def test_encode_prints_only_the_value(run, arguments, value):
    assert run("encode", *arguments.split()).output == f"{value}\n"
    assert records(run("encode", *arguments.split(), "--json"))[0]["value"] == value


def test_a_bad_line_loses_no_other(run):
    result = run("decode", "--json", input=f"{SMEM}\n0x{'f' * 17}\n{SMEM}\n")
    assert (result.exit_code, len(records(result))) == (2, 2)
    assert "line 2" in result.stderr


def test_an_endless_line_is_refused(run):
    result = run("decode", input=f"{SMEM}\n" + "0" * 2**21)
    assert result.exit_code == 2
    assert "line 2" in result.stderr
    assert "1 MiB" in result.stderr


def test_echoed_input_cannot_drive_the_terminal(run):
    assert "\x1b" not in run("decode", f"\x1b]0;title\x07 desc={SMEM}").output + run("decode", "\x1b[2J").output


def test_output_streams_and_a_closed_pipe_is_quiet():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "gpudesc", "decode", "--json"], text=True, **pipes) as process:
        print(SMEM, file=process.stdin, flush=True)
        assert SMEM in process.stdout.readline()
        process.stdout.close()
        print(SMEM, file=process.stdin, flush=True)
        process.stdin.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run, command):
    assert f"  gpudesc {command} " in run(command, "--help").output


def test_brief_gives_a_line_for_each_value_and_names_the_fix(run):
    result = run("decode", "--brief", input=f"start\ndesc_a={SMEM} desc_b=0x6000404000010040\n")
    good, bad = result.stdout.splitlines()
    assert result.exit_code == 1
    assert good.split()[:4] == ["line", "2:", "desc_a", SMEM]
    assert good.endswith("ok")
    assert all(words in bad for words in ("desc_b", "error [smem.swizzle]", "code 6 for 32B"))


def test_brief_keeps_a_name_from_driving_the_terminal(run):
    assert "\x1b" not in run("decode", "--brief", input=f"desc[\x1b]={SMEM}").output


def test_a_value_that_cannot_be_read_loses_no_other_on_its_line(run):
    result = run("decode", "--json", input=f"desc_a=4.6e18 desc_b={SMEM}")
    assert (result.exit_code, len(records(result))) == (2, 1)
