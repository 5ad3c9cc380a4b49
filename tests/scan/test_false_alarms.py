"""What a report says where a check stays open, or where a finding has two possible fixes."""

import pytest

from gpudesc.memory import TiledMap
from gpudesc.scan import scan
from tests.scan.pipelines import gemm
from tests.support import DATA

CORRECT = DATA / "correct"


def test_a_ring_that_rewinds_is_blamed_only_for_a_stage_that_it_reaches():
    text = (CORRECT / "ring_rewind.ptx").read_text()
    twin = text.replace("4611756662049539072", "4611756662049552384")
    broken = [{each.rule for each in scan(code).findings if each.severity != "note"} for code in (text, twin)]
    assert broken == [set(), {"smem.buffer"}]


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
