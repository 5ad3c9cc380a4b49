"""Compilers' output for kernels whose values are legal but wrong, and for their corrected twins. Model-labelled."""

import pytest

from gpudesc.scan import scan
from tests.support import DATA

SLIPS = DATA / "slips"
WRONG = {
    "copy_coordinate": ("error", "tensormap.copy"),
    "device_map_swizzle": ("error", "tensormap.operand"),
    "expect_bytes": ("error", "mbarrier.bytes"),
    "gemm_expect_half": ("warning", "mbarrier.bytes"),
    "gemm_step_16": ("warning", "slice.step"),
    "k_step": ("warning", "slice.start"),
    "k_step_unshifted": ("warning", "slice.step"),
    "narrow_swizzle": ("warning", "slice.gap"),
    "no_expect_tx": ("error", "mbarrier.bytes"),
    "operand_past_buffer": ("error", "smem.buffer"),
    "signed_address": ("warning", "smem.version"),
    "stage_alignment": ("error", "copy.alignment"),
    "tile_off_period": ("warning", "slice.start"),
    "tmem_dealloc": ("error", "tmem.dealloc"),
    "tmem_lane": ("error", "mma.lane"),
    "tmem_total": ("error", "tmem.total"),
    "tmem_unallocated": ("error", "tmem.allocation"),
    "triton_lanes": ("error", "mma.lane"),
}
# Its copies are 128 bytes apart, but ptxas puts their variable on a multiple of only 16.
NOTED = {"stage_alignment_fixed": ("note", "copy.alignment")}


def report_on(name):
    return scan((SLIPS / f"{name}.ptx").read_text())


@pytest.mark.parametrize("name", sorted(path.stem for path in SLIPS.iterdir()))
def test_each_slip_breaks_its_rule_and_no_other(name):
    found = {(finding.severity, finding.rule) for finding in report_on(name).findings}
    if name in WRONG:
        assert {pair for pair in found if pair[0] != "note"} == {WRONG[name]}
    else:
        assert found == ({NOTED[name]} if name in NOTED else set())


def test_an_operand_is_unknown_if_an_offset_that_it_uses_is():
    (mma,) = report_on("used_lbo_unknown").instructions
    assert list(mma.unknown) == ["b"]


def test_a_pointer_that_wraps_has_three_stages_and_a_known_layout():
    report = report_on("wrapping_pointer")
    (steps,) = [steps for steps in report.memory[0].steps if steps.operand == "b"]
    assert (steps.offsets, steps.stages, steps.stride) == ((0, 32), 3, 16384)
    assert not any(mma.assumed for mma in report.instructions)


def test_an_instruction_of_another_family_is_listed_only_with_its_finding():
    assert {found.family for found in report_on("expect_bytes_fixed").instructions} == {"bulk-copy"}
    expectation, *copies = report_on("expect_bytes").instructions
    assert expectation.family == "mbarrier.arrive.expect_tx"
    assert f"49152 bytes, but gets only 32768 from the copies on lines {copies[0].line} and {copies[1].line}" in str(
        expectation.findings[0]
    )
