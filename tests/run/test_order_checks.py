"""Planted faults are found, and what libraries do on purpose is let pass."""

import functools
import random

import numpy as np
import pytest

from gpudesc import intrinsics as I
from gpudesc.run import run
from gpudesc.run.checks.k_order import AlongK, disagreement
from gpudesc.run.machine.memory import GlobalMemory
from tests.run.launches import launch
from tests.run.outcomes import alarms
from tests.run.small_kernels import on_an_mbarrier
from tests.run.writing import Kernel
from tests.run_planting.plants import KINDS, outcomes
from tests.support import DATA

ARRIVE = "mbarrier.arrive.shared.b64 _, [BAR];"


def test_a_fault_of_each_kind_is_found_in_two_kernels_of_tritons():
    found = set()
    for name in ("t100_f16_m64_k16", "t90_tma_f16_nt"):
        planted = outcomes(functools.partial(launch, name), random.Random(0))
        found |= {plant.kind for plant, findings, _ in planted if findings}
    assert found >= KINDS.keys() - {"tcgen05.wait deleted"}


def test_a_wait_that_passes_at_once_only_because_it_comes_early():
    kernel = Kernel("sm_90a")
    bar = kernel.mbarrier()
    with kernel.only(kernel.computed("not.pred", "%first_warp", type="pred")):
        kernel.wait(bar, 1)
    kernel.emit(ARRIVE.replace("BAR", bar), guard="%leader")
    (finding,) = kernel.attempt().findings
    assert (finding.rule, finding.severity) == ("run.hang", "warning") and "use parity 0" in finding.hint


def test_two_phases_that_end_before_a_wait_blame_the_count():
    (finding,) = on_an_mbarrier(1, ARRIVE, ARRIVE).attempt().findings
    assert "has completed 2 phases" in finding.message and "Raise the count of 1" in finding.hint


@pytest.mark.parametrize(("barrier", "rules"), [("bar.sync 1;", []), ("bar.sync 1, 32;", ["run.race"])])
def test_a_barrier_of_all_threads_also_waits_for_those_that_exit(barrier, rules):
    kernel = Kernel("sm_90a", threads=64)
    kernel.reserve(8)
    with kernel.only(kernel.computed("not.pred", "%first_warp", type="pred")):
        kernel.emit("st.shared.b32 [%pool], 7;", "exit;")
    kernel.emit(barrier, "ld.shared.b32 %v_0, [%pool];")
    assert [finding.rule for finding in kernel.attempt().findings] == rules


@pytest.mark.parametrize(("grid", "severity"), [(1, "warning"), (2, "note")])
def test_a_load_of_unwritten_columns_is_a_note_if_another_cta_writes_them(grid, severity):
    kernel = Kernel(grid=grid)
    with kernel.tensor_memory(32):
        with kernel.only(kernel.computed("setp.eq.u32", kernel.computed("mov.u32", "%ctaid.x"), 1, type="pred")):
            kernel.fill_tensor_memory(np.zeros((1, 128, 4), np.uint32))
        kernel.emit(I.TmemLoad(dst=["%v_0"], src="%lanes", shape="32x32b", repeat=1), "tcgen05.wait::ld.sync.aligned;")
    assert [(each.rule, each.severity) for each in kernel.attempt().findings] == [("run.unwritten", severity)]


def test_a_commit_may_give_a_shared_address_as_a_generic_one():
    kernel = Kernel()
    done = kernel.mbarrier()
    address = kernel.computed("cvt.u64.u32", done, type="b64")
    kernel.emit(f"tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [{address}];", guard="%issuer")
    kernel.wait(done)
    result = kernel.attempt()
    assert result.finished and not alarms(result)


def test_storing_the_accumulator_on_the_stack_frees_the_registers_of_a():
    """As nvcc does under -G, where ptxas waits for the wgmma before the store."""
    faulty = (DATA / "runs" / "a-registers-reused.ptx").read_text()
    stack = ".local .align 4 .b8 depot[4]; .reg .b64 %SP; cvta.local.u64 %SP, depot;\n$L__BB0_3:"
    commit = "wgmma.commit_group.sync.aligned;"
    spilling = faulty.replace("$L__BB0_3:", stack).replace(commit, f"{commit} st.f32 [%SP+0], %f192;")
    results = [run(ptx, list(np.zeros((3, 1 << 16), np.uint8))) for ptx in (faulty, spilling)]
    assert [[each.rule for each in alarms(result)] for result in results] == [["run.in-flight"], []]


@pytest.mark.parametrize(("order", "is_blamed"), [([0, 1, 2, 3], False), ([3, 2, 1, 0], False), ([2, 3, 0, 1], True)])
def test_only_a_whole_reversal_along_k_passes_as_a_filter(order, is_blamed):
    memory, array = GlobalMemory(), np.zeros(8, np.uint8)
    memory.add(array, "x")
    origins = array.ctypes.data + np.arange(8)
    a, b = (AlongK(along_k, origins, is_k_major=True) for along_k in (origins[:4], origins[4:][order]))
    assert bool(disagreement(a, b, None, memory)) == is_blamed
