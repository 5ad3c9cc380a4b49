"""Real compilers' output. The expectations are model-derived from the kernels' sources."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc.scan import scan, scan_files
from tests.support import DATA, load

KERNELS = DATA / "kernels"
EXPECTED = load("kernels/expected.json")


def readings(instructions, *names):
    return [reading for found in instructions for name in names for reading in found.operands.get(name, ())]


@pytest.mark.parametrize("name", EXPECTED)
def test_counts_descriptors_and_verdict(name):
    expected, (report,) = EXPECTED[name], scan_files(KERNELS / name)
    mmas = [found for found in report.instructions if found.family in ("tcgen05.mma", "wgmma")]
    assert len(mmas) == expected["mma_count"]
    assert sum(found.family == "tensor-copy" for found in report.instructions) == expected["tma_count"]
    if name == "nvcc_sm100_asm_blocks.ptx":
        # Its descriptors are legal, but it frees another address than it allocated.
        assert [finding.rule for finding in report.findings] == ["tmem.dealloc"]
    else:
        assert {finding.severity for finding in report.findings} == ({"error"} if expected["faulty"] else set())
    if name == "nvcc_sm100_f16_debug.ptx":
        assert mmas[0].unknown == dict.fromkeys(["a", "b", "idesc"], "it is a parameter")
        return
    free = sum(int(idesc.get("unknown_mask", "0"), 16) for idesc in expected["idescs"])
    whole = {reading.value & ~free for reading in readings(mmas, "idesc") if reading.known_mask == 0xFFFFFFFF}
    assert whole == {int(idesc["value"], 16) for idesc in expected["idescs"]}
    for names, key in ((("a", "b"), "swizzles"), (("src",), "cp_swizzles")):
        swizzles = {reading.fields["swizzle"] for reading in readings(report.instructions, *names)}
        assert swizzles - {None} == set(expected.get(key, []))


@pytest.mark.parametrize(
    ("name", "old", "new", "rule"),
    [
        ("triton_sm100_f16_128x128x64.ptx", "1073758272", "1073741888", "smem.version"),
        ("triton_sm100_f16_128x128x64.ptx", "kind::f16", "kind::i8", "idesc.type"),
        ("triton_sm100_attention_f16_d128.ptx", "1073758272", "536887360", "smem.major-swizzle"),
        ("triton_sm100_nvfp4_128x256x256.ptx", "block16", "block32", "idesc.scale-type"),
        ("triton_sm100_nvfp4_128x256x256.ptx", "commit.cta_group::1", "commit.cta_group::2", "kernel.cta-group"),
        ("gluon_sm100_bf16_2cta_256x128x64.ll", "cta_group::2", "cta_group::1", "idesc.shape"),
        ("triton_sm90_f16_128x128x32.ptx", "-9223371899415822336", "-9223301530671644672", "wgmma.reserved"),
        ("triton_sm90_f16_128x128x32.ptx", "sm_90a", "sm_100a", "intrinsic.target"),
        ("nvcc_sm100_sparse_ws_select.ptx", "sm_100a", "sm_103a", "intrinsic.target"),
    ],
)
def test_a_planted_fault_is_an_error(name, old, new, rule):
    text = (KERNELS / name).read_text()
    assert old in text
    assert rule in {finding.rule for finding in scan(text.replace(old, new)).findings if finding.severity == "error"}


@pytest.mark.parametrize("name", ["triton_sm100_f16_128x128x64.ptx", "gluon_sm100_bf16_2cta_256x128x64.ll"])
def test_source_lines(name):
    (report,) = scan_files(KERNELS / name)
    assert all(re.fullmatch(r"\S+\.py:\d+", found.source) for found in report.instructions)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_truncated_file_is_reported(name):
    text = (KERNELS / name).read_text()
    for cut in (
        text.index(".mma", text.rindex("\n", 0, re.search(r"^[^/\n]*\.mma", text, re.M).end())),
        re.search(r"\sret[; ]", text).start(),
    ):
        assert "truncated" in scan(text[: cut + 2]).problem.hint


TEXTS = [(KERNELS / name).read_text() for name in EXPECTED if "attention" not in name]
JUNK = ["", *'{}[](),;:"@%$!<>|.-', "\n", "/*", "0", "9" * 30, " bra x;", " phi ", "_", "\0"]


@given(st.integers(0, len(TEXTS) - 1), st.randoms(use_true_random=True))
def test_mutated_files_never_crash(index, random):
    lines = TEXTS[index].splitlines()
    busy = [i for i, line in enumerate(lines) if re.search("mma|b64|i64|bulk|bra|br |phi|element", line)]
    for _ in range(random.randint(1, 12)):
        place = random.choice(busy)
        line, cut = lines[place], random.randint(0, len(lines[place]))
        lines[place] = random.choice(
            [line[:cut] + random.choice(JUNK) + line[cut + random.randint(0, 6) :], random.choice(lines)]
        )
    report = scan("\n".join(lines))
    assert report.problem or all(found.to_json()["line"] for found in report.instructions)
