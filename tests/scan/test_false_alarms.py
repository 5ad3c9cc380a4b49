"""Correct kernels with values that an analysis imagines but no execution has, or with counts that threads share."""

import pytest

from gpudesc.memory import TiledMap
from gpudesc.scan import scan
from tests.scan.pipelines import gemm
from tests.support import DATA

CORRECT = DATA / "correct"
# For each kernel: an edit that makes it faulty, and the rule that must then find it.
FAULTY_TWINS = {
    "ring_rewind.ptx": ("4611756662049539072", "4611756662049552384", "smem.buffer"),
    "loop_lagging_offset.ptx": ("8320", "8352", "slice.start"),
    "loop_test_at_top.ptx": ("%r1, 2;", "%r1, 3;", "tmem.allocation"),
    "every_thread_expects.ptx": ("[bars], 32;", "[bars], 16;", "mbarrier.bytes"),
    "expect_shared_by_threads.ptx": ("[bar], 72;", "[bar], 64;", "mbarrier.bytes"),
    "multicast_to_other_ctas.ptx": ("[bars], 12;", "[bars], 3;", "mbarrier.bytes"),
    "expect_between_copies.ptx": ("[bars], 3072;", "[bars], 2048;", "mbarrier.bytes"),
    "try_cancel_bytes.ptx": ("[bars], 1040;", "[bars], 512;", "mbarrier.bytes"),
    "exclusive_layouts_start.ptx": ("%rd7, %rd4, 2;", "%rd7, %rd4, 1;", "slice.step"),
}


def broken_rules(text):
    return {finding.rule for finding in scan(text).findings if finding.severity != "note"}


@pytest.mark.parametrize("name", sorted(path.name for path in CORRECT.iterdir()))
def test_a_correct_kernel_is_not_blamed(name):
    assert broken_rules((CORRECT / name).read_text()) == set()


@pytest.mark.parametrize("name", FAULTY_TWINS)
def test_its_faulty_twin_is(name):
    right, wrong, rule = FAULTY_TWINS[name]
    assert rule in broken_rules((CORRECT / name).read_text().replace(right, wrong))


def test_the_summary_says_what_was_left_unchecked(run):
    path = CORRECT / "loop_test_at_top.ptx"
    assert scan(path.read_text()).memory[0].unchecked == ((24, "tmem.allocation"),)
    assert "Left unchecked: 1 tensor-memory operand" in run("scan", path).output
    assert "unchecked" not in run("scan", "--ignore", "tmem", path).output
    assert "unchecked" not in run("scan", "-", input=gemm()).output


@pytest.mark.parametrize(("given", "gets"), [([0], "gets at least 65536"), ([0, 1], "gets 65536")])
def test_a_box_that_is_too_large_is_named_as_the_fix(given, gets):
    tall = TiledMap(type="f16", dims=(4096, 4096), box=(64, 256), swizzle="128B")
    findings = scan(gemm(), maps=dict.fromkeys(given, tall)).findings
    (finding,) = [each for each in findings if each.rule == "mbarrier.bytes"]
    assert f"expects 49152 bytes, but {gets}" in finding.message
    assert (
        finding.hint == "A box of the map map_a has 32768 bytes, of which the MMAs read 16384: make it 128 rows high."
    )
