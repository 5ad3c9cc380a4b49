import pytest

from tests.scan.kernels import MMA, ptx
from tests.support import DATA, records

KERNELS = DATA / "kernels"
FAULTY, CLEAN = KERNELS / "faulty_missing_version.ptx", KERNELS / "triton_sm100_attention_f16_d128.ptx"


def test_output_is_a_compilers_and_ends_with_counts(run):
    result = run("scan", FAULTY)
    assert result.exit_code == 1
    assert f"{FAULTY}:177: error: operand a: bits 46-48 are 0, must be 1 [smem.version]" in result.stdout
    assert run("scan", FAULTY, "--ignore", "smem.version").exit_code == 0
    assert run("scan", FAULTY, "--ignore", "smem.verison").exit_code == 2
    assert len(run("scan", CLEAN).stdout.splitlines()) < 30
    assert "3 descriptor operands, 3 unknown" in run("scan", KERNELS / "nvcc_sm100_f16_debug.ptx").stdout


def test_json_and_annotations(run):
    record = next(record for record in records(run("scan", "--json", FAULTY)) if record["family"] == "tcgen05.mma")
    assert {"file", "line", "function", "source", "opcode", "assumed", "findings", "operands"} < set(record)
    assert record["operands"]["idesc"][0]["value"] == "0x08200490"
    assert f"::error file={FAULTY},line=177,title=smem.version::operand a" in run("scan", "--github", FAULTY).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_text_reads_like_clean_text(run, encoding):
    text = FAULTY.read_text()
    assert run("scan", input=text.replace("\n", "\r\n").encode(encoding)).output == run("scan", "-", input=text).output


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x7fELF\2\1", "ELF header is cut short"),
        (b"BC\xc0\xde5", "llvm-dis"),
        (b"\1\0\0\2\3", "binary"),
        (b"", "empty"),
        (CLEAN.read_bytes()[:9000], "truncated"),
    ],
    ids=["cubin", "bitcode", "binary", "empty", "truncated"],
)
def test_a_bad_file_stops_no_other(run, tmp_path, content, words):
    (tmp_path / "a.ptx").write_bytes(content)
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "b.ptx").write_text(ptx(MMA))
    result = run("scan", tmp_path, tmp_path / "missing.ptx")
    assert result.exit_code == 2
    assert words in result.stderr
    assert "3 files (2 unreadable): 1 MMA" in result.stdout


def test_a_file_past_the_limit_is_refused_unread(run, tmp_path):
    with open(tmp_path / "huge.ptx", "wb") as file:
        file.write(b" " * 8192)
        file.truncate(2**30)
    assert "limit of 256 MiB" in run("scan", tmp_path / "huge.ptx").stderr


def test_names_cannot_drive_the_terminal_or_the_ci_log(run, tmp_path):
    path = tmp_path / "a\n::error::b.ptx"
    path.write_text(ptx(f'.file 1 "\x1b]0;x\x07.cu"\n.loc 1 5 0\nmov.b32 i, 0; {MMA}'))
    output = run("scan", path).output + run("scan", "--github", path).output
    assert "\x1b" not in output
    assert "\n::error::" not in output
