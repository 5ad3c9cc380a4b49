"""When each form of arrival completes an mbarrier's phase, and launch control, which answers through one."""

import numpy as np
import pytest

from gpudesc import intrinsics as I
from tests.run.tensors import on_device
from tests.run.writing import Kernel, vector

ARRIVE = "mbarrier.arrive.shared::cta.b64 _, [BAR];"


def on_bytes(operation, size):
    return f"mbarrier.{operation}.relaxed.cta.shared::cta.b64 [BAR], {size};"


# An mbarrier's count, and what one thread does to it, with the parity of the current phase after each step.
SEQUENCES = {
    "plain arrivals": (2, [(ARRIVE, 0), (ARRIVE, 1), (ARRIVE, 1), (ARRIVE, 0)]),
    "counted arrivals": (5, [("mbarrier.arrive.shared.b64 %state, [BAR], 4;", 0), (ARRIVE, 1)]),
    "bytes after the arrival": (
        1,
        [
            ("mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [BAR], 48;", 0),
            (on_bytes("complete_tx", 32), 0),
            (on_bytes("complete_tx", 16), 1),
        ],
    ),
    "bytes before they are expected": (
        1,
        [(on_bytes("complete_tx", 16), 0), (on_bytes("expect_tx", 16), 0), (ARRIVE, 1)],
    ),
    "a dropped arrival": (2, [("mbarrier.arrive_drop.shared.b64 _, [BAR];", 0), (ARRIVE, 1), (ARRIVE, 0)]),
    "a drop that expects": (
        2,
        [
            ("mbarrier.arrive_drop.expect_tx.shared.b64 _, [BAR], 16;", 0),
            (ARRIVE, 0),
            (on_bytes("complete_tx", 16), 1),
            (ARRIVE, 0),
        ],
    ),
    "no completion": (3, [("mbarrier.arrive.noComplete.shared.b64 %state, [BAR], 2;", 0), (ARRIVE, 1)]),
    "a generic address": (
        1,
        [("mbarrier.arrive.b64 _, [GENERIC];", 1), ("mbarrier.arrive.relaxed.cluster.b64 _, [GENERIC];", 0)],
    ),
    "a new life": (
        1,
        [
            (ARRIVE, 1),
            ("mbarrier.inval.shared.b64 [BAR]; mbarrier.init.b64 [GENERIC], 2;", 0),
            (ARRIVE, 0),
            (ARRIVE, 1),
        ],
    ),
}


def record(kernel, register, test):
    """Sets a register to the predicate that an instruction gives."""
    passed = kernel.register("pred")
    kernel.emit(test.replace("PASSED", passed), f"selp.b32 {register}, 1, 0, {passed};")


@pytest.mark.parametrize("name", SEQUENCES)
def test_the_phase_after_each_step(name):
    kernel, (count, steps) = Kernel("sm_90a", threads=1), SEQUENCES[name]
    bar, registers = kernel.mbarrier(count), vector(len(steps))
    generic = kernel.computed("cvta.shared.u64", kernel.computed("cvt.u64.u32", bar, type="b64"), type="b64")
    kernel.emit(".reg .b64 %state;")
    for register, (step, _) in zip(registers, steps, strict=True):
        kernel.emit(step.replace("BAR", bar).replace("GENERIC", generic))
        record(kernel, register, f"mbarrier.test_wait.parity.shared.b64 PASSED, [{bar}], 0;")
    found = kernel.dump_registers(registers)
    kernel.run()
    assert found[0].tolist() == [parity for _, parity in steps]


def test_a_state_names_its_phase_and_the_arrivals_that_were_pending():
    kernel = Kernel("sm_90a", threads=1)
    bar, state = kernel.mbarrier(5), kernel.register("b64")
    kernel.emit(
        f"mbarrier.arrive.noComplete.shared.b64 {state}, [{bar}], 2;", f"mbarrier.pending_count.b64 %v_0, {state};"
    )
    record(kernel, "%v_1", f"mbarrier.test_wait.shared.b64 PASSED, [{bar}], {state};")
    record(kernel, "%v_2", f"mbarrier.try_wait.shared.b64 PASSED, [{bar}], {state}, 1000;")
    kernel.emit(I.MbarrierArrive(mbarrier=bar, count=3))
    record(kernel, "%v_3", f"mbarrier.try_wait.shared.b64 PASSED, [{bar}], {state};")
    found = kernel.dump_registers(vector(4))
    kernel.run()
    assert found[0].tolist() == [5, 0, 0, 1]


def test_a_peek_in_a_loop_lets_the_thread_go_on():
    """Only the peeking thread can complete the phase, which it does on its fourth trip."""
    kernel = Kernel("sm_90a", threads=1)
    bar = kernel.mbarrier()
    kernel.emit("mov.b32 %v_0, 0;")
    with kernel.loop(0, 6, 1) as trip:
        kernel.emit(I.MbarrierArrive(mbarrier=bar), guard=kernel.computed("setp.eq.u32", trip, 3, type="pred"))
        record(kernel, "%v_1", f"mbarrier.test_wait.parity.shared.b64 PASSED, [{bar}], 0;")
        kernel.emit("add.u32 %v_0, %v_0, %v_1;")
    found = kernel.dump_registers(["%v_0"])
    kernel.run()
    assert found.item() == 3


def test_threads_pass_a_value_round_with_states_as_tokens():
    kernel, rounds = Kernel("sm_90a"), 3
    cells, bar, state = kernel.reserve(512), kernel.mbarrier(128), kernel.register("b64")
    own = kernel.computed("mad.lo.u32", "%thread", 4, kernel.address(cells))
    following = kernel.computed("and.b32", kernel.computed("add.u32", "%thread", 33), 127)
    other, done = kernel.computed("mad.lo.u32", following, 4, kernel.address(cells)), kernel.register("pred")
    kernel.emit("mov.b32 %v_0, %thread;")
    with kernel.loop(0, rounds, 1):
        for label, access in (
            ("WRITTEN", f"st.shared.b32 [{own}], %v_0;"),
            ("READ", f"ld.shared.b32 %v_0, [{other}];"),
        ):
            kernel.emit(access, I.MbarrierArrive(mbarrier=bar, state=state), f"{label}:")
            kernel.emit(f"mbarrier.try_wait.shared.b64 {done}, [{bar}], {state};", f"@!{done} bra {label};")
    found = kernel.dump_registers(["%v_0"])
    kernel.run()
    np.testing.assert_array_equal(found[:, 0], (np.arange(128) + 33 * rounds) % 128)


@pytest.mark.parametrize("is_multicast", [False, True])
def test_arrivals_from_the_whole_cluster(is_multicast):
    """Each CTA writes its rank, and then tells the first. A multicast tells them all."""
    kernel = Kernel("sm_107a" if is_multicast else "sm_90a", threads=1, ctas=4)
    cell, bar = kernel.address(kernel.reserve(4)), kernel.mbarrier(4)
    kernel.emit(f"st.shared.b32 [{cell}], %rank;")
    first = kernel.computed("mapa.shared::cluster.u32", bar, 0)
    kernel.emit(
        I.MbarrierArrive(
            mbarrier=first, space="cluster", scope="cluster", multicast_mask=0b1111 if is_multicast else None
        )
    )
    with kernel.only("%leader" if is_multicast else "%first_cta"):
        kernel.wait(bar)
        for rank in range(4):
            kernel.emit(
                f"ld.shared::cluster.b32 %v_{rank}, [{kernel.computed('mapa.shared::cluster.u32', cell, rank)}];"
            )
        found = kernel.dump_registers(vector(4))
    kernel.sync()
    kernel.run()
    assert found[0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("ctas", "query"), [(1, "get_first_ctaid::x.b32.b128 %v_0"), (2, "get_first_ctaid.v4.b32.b128 {%v_0, _, _, _}")]
)
def test_with_launch_control_every_tile_is_done_once(ctas, query):
    """A cluster does its own tiles, and then those of each cluster that it manages to cancel."""
    kernel, counts = Kernel(threads=1, ctas=ctas, grid=5 * ctas), on_device(np.zeros(5 * ctas, np.uint32))
    answer, bar = kernel.address(kernel.reserve(16)), kernel.mbarrier()
    tile, parity = kernel.computed("mov.u32", "%ctaid.x"), kernel.computed("mov.u32", 0)
    kernel.emit("NEXT:")
    kernel.emit(
        f"red.global.add.u32 [{kernel.pointer(counts, tile)}], 1;", I.MbarrierArriveExpectTx(mbarrier=bar, size=16)
    )
    kernel.publish()
    opcode = "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
    kernel.emit(f"{opcode}{'.multicast::cluster::all' * (ctas > 1)}.b128 [{answer}], [{bar}];", guard="%issuer")
    kernel.wait(bar, parity)
    response = kernel.computed("ld.shared.b128", f"[{answer}]", type="b128")
    with kernel.only(kernel.computed("clusterlaunchcontrol.query_cancel.is_canceled.pred.b128", response, type="pred")):
        kernel.emit(f"clusterlaunchcontrol.query_cancel.{query}, {response};", f"add.u32 {tile}, %v_0, %rank;")
        kernel.emit(f"xor.b32 {parity}, {parity}, 1;", "bra NEXT;")
    kernel.sync()
    kernel.run()
    assert counts.tolist() == [1] * len(counts)
