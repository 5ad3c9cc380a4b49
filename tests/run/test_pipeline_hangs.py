"""A kernel that would hang ends with one finding, which says who waits for what. So does a misused allocation."""

import pytest

from gpudesc import intrinsics as I
from tests.run.launches import launch
from tests.run.outcomes import stop_of
from tests.run.small_kernels import on_an_mbarrier, tensor_load
from tests.run.writing import Kernel

ARRIVE = "mbarrier.arrive.shared.b64 _, [BAR];"


def hang_of(kernel, at="mbarrier.try_wait"):
    result = kernel.attempt()
    assert not result.finished and [finding.rule for finding in result.findings] == ["run.hang"]
    assert result.placed[0].place.line == kernel.line_of(at)
    return result.findings[0]


@pytest.mark.parametrize("expects", [256, 1024])
def test_other_bytes_are_expected_than_the_copy_brings(expects):
    kernel = tensor_load(expects=expects)
    hang, expect_line, copy_line = hang_of(kernel), kernel.line_of("expect_tx"), kernel.line_of("cp.async.bulk")
    assert hang.message.startswith("warps 0-3 wait for ever: phase 0 of the mbarrier at pool + 1024")
    assert (
        f"expects {expects} bytes from line {expect_line}, but the copies on line {copy_line} bring 512" in hang.message
    )
    assert hang.hint.startswith("Expect 512 bytes")


def test_bytes_are_expected_but_nothing_is_copied():
    hang = hang_of(on_an_mbarrier(1, "mbarrier.arrive.expect_tx.shared.b64 _, [BAR], 64;"))
    assert "expects 64 bytes" in hang.message and "no copy completes on it" in hang.message


def test_the_count_is_too_high():
    kernel = on_an_mbarrier(2, ARRIVE)
    hang, init_line, arrive_line = hang_of(kernel), kernel.line_of("mbarrier.init"), kernel.line_of("mbarrier.arrive")
    assert f"awaits 2 arrivals, by its init on line {init_line}, but gets 1, from line {arrive_line}" in hang.message
    assert hang.hint.startswith("Initialise it with 1")


def test_the_count_is_too_low():
    stop = stop_of(on_an_mbarrier(1, "mbarrier.arrive.shared.b64 _, [BAR], 2;").attempt())
    assert stop.rule == "run.arrival" and "initialise the mbarrier with 2" in stop.hint


def test_a_first_wait_has_the_parity_that_blocks():
    assert "wait with parity 1" in hang_of(on_an_mbarrier(1)).hint


def test_the_mbarrier_was_never_initialised():
    kernel = Kernel("sm_90a")
    kernel.wait(kernel.address(kernel.reserve(8)))
    assert "no mbarrier is initialised at pool + 0" in hang_of(kernel).message


def test_the_hint_names_the_warps_that_wait_behind_the_cause():
    kernel = Kernel("sm_90a")
    bar = kernel.mbarrier()
    with kernel.only("%first_warp"):
        kernel.wait(bar)
    kernel.emit("bar.sync 3;")
    hang = hang_of(kernel)
    assert hang.message.startswith("warp 0 waits for ever")
    assert f"warps 1-3 wait on line {kernel.line_of('bar.sync 3')} at barrier 3" in hang.hint


def test_a_commit_that_is_not_multicast_leaves_the_peer_waiting():
    kernel = Kernel(ctas=2)
    with kernel.tensor_memory(32):
        done = kernel.mbarrier()
        kernel.emit(I.TmemCommit(mbarrier=done, cta_group=2), guard="%issuer")
        kernel.wait(done)
    hang = hang_of(kernel)
    assert "gets none" in hang.message and "(CTA 1," in hang.message and "in CTA 0" in hang.hint


def test_in_a_compiled_pipeline_the_stage_with_the_wrong_bytes_is_blamed():
    """Producers and consumers all end up waiting, each on another barrier."""
    correct = launch("triton_sm100_attention_f16_d128")
    assert "], 16384;" in correct.ptx
    hang = stop_of(correct.run(correct.ptx.replace("], 16384;", "], 16400;", 1)))
    assert hang.rule == "run.hang" and "expects 16400 bytes" in hang.message and "bring 16384" in hang.message
    assert "Meanwhile" in hang.hint


def allocating(*steps):
    """One warp allocates 512 columns, whose address is then in %v_0, and takes the steps."""
    kernel = Kernel(threads=32)
    kernel.reserve(8)
    kernel.emit(I.TmemAlloc(dst="%pool", columns=512))
    kernel.sync_tensor_memory()
    kernel.emit("ld.shared.b32 %v_0, [%pool];", *steps)
    return kernel


def test_an_allocation_waits_for_columns_that_are_never_freed():
    hang = hang_of(allocating(I.TmemAlloc(dst="%pool+4", columns=32)), at="[%pool+4]")
    assert "asks for 32 columns of tensor memory while the CTA holds 512" in hang.message


FREE = I.TmemDealloc(address="%v_0", columns=512)


@pytest.mark.parametrize(
    ("steps", "rule", "words"),
    [
        ([], "tmem.dealloc", "exits without freeing"),
        ([I.TmemDealloc(address="%v_0", columns=256)], "tmem.dealloc", "exits without freeing"),
        ([FREE, FREE], "tmem.dealloc", "has freed all"),
        ([FREE, I.TmemRelinquish(), I.TmemAlloc(dst="%pool+4", columns=32)], "tmem.permit", "given up the permit"),
        ([FREE, I.TmemLoad(dst=["%v_1"], src="%v_0", shape="32x32b", repeat=1)], "tmem.allocation", "has freed all"),
        ([I.TmemDealloc(address="%v_0", columns=512, exclusive=True)], "tmem.exclusive", "differ in .exclusive"),
    ],
)
def test_an_allocation_is_misused(steps, rule, words):
    (finding,) = allocating(*steps).attempt().findings
    assert (finding.rule, finding.severity) == (rule, "error") and words in finding.message
