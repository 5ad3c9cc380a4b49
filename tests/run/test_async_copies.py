"""Copies with no tensor map: the bulk copies, cp.async, st.async and red.async."""

import numpy as np
import pytest

from gpudesc import intrinsics as I
from tests.run.reductions import REDUCTIONS, operands
from tests.run.tensors import on_device, random_bytes
from tests.run.writing import Kernel, braced, vector

SIZE = 512
FINISH_STORES = I.CommitGroup(), I.WaitGroup(count=0)


def in_the_peer(kernel, address):
    return kernel.computed("mapa.shared::cluster.u32", address, kernel.computed("xor.b32", "%rank", 1))


def expect_and_wait(kernel, mbarrier, size):
    kernel.emit(I.MbarrierArriveExpectTx(mbarrier=mbarrier, size=size), guard="%leader")
    kernel.wait(mbarrier)
    kernel.sync()


@pytest.mark.parametrize("options", [{}, {"space": "cta"}, {"cache_hint": I.CacheHint.EVICT_LAST}])
def test_a_bulk_load(options, rng):
    kernel, before, data = Kernel(), random_bytes(rng, 1, SIZE), random_bytes(rng, SIZE)
    start, full, source = kernel.fill_shared(before), kernel.mbarrier(), kernel.pointer(data)
    load = I.BulkLoad(dst="%pool+16", src=f"{source}+32", size=kernel.number(48), mbarrier=full, **options)
    kernel.emit(I.BulkPrefetch(src=source, size=SIZE), load, guard="%leader")
    expect_and_wait(kernel, full, 48)
    after = kernel.dump_shared(start, SIZE)
    kernel.run()
    before[0, 16:64] = data[32:80]
    np.testing.assert_array_equal(after, before)


def test_each_thread_may_load_a_row_of_its_own(rng):
    kernel, data = Kernel(threads=32), random_bytes(rng, 32, 16)
    start, full = kernel.reserve(SIZE), kernel.mbarrier(32)
    dst, src = (
        kernel.computed("mad.lo.u32", "%thread", -16, f"{kernel.address(SIZE - 16)}"),
        kernel.pointer(data, "%thread"),
    )
    kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=16), I.BulkLoad(dst=dst, src=src, size=16, mbarrier=full))
    kernel.wait(full)
    after = kernel.dump_shared(start, SIZE)
    kernel.run()
    np.testing.assert_array_equal(after.reshape(32, 16), data[::-1])


def test_two_ctas_multicast_their_halves_to_each_other(rng):
    kernel, data = Kernel(ctas=2), random_bytes(rng, 2, SIZE)
    start, full = kernel.reserve(2 * SIZE), kernel.mbarrier()
    dst, src = kernel.computed("mad.lo.u32", "%rank", SIZE, "%pool"), kernel.pointer(data, "%rank")
    kernel.emit(I.BulkLoad(dst=dst, src=src, size=SIZE, mbarrier=full, multicast_mask=0b11), guard="%leader")
    expect_and_wait(kernel, full, 2 * SIZE)
    after = kernel.dump_shared(start, 2 * SIZE)
    kernel.run()
    np.testing.assert_array_equal(after, [data.ravel()] * 2)


@pytest.mark.parametrize("mask", [None, 0b1000_0000_0011_0101])
def test_a_bulk_store_writes_the_bytes_of_its_mask(mask, rng):
    kernel, data, target = Kernel(), random_bytes(rng, 1, SIZE), random_bytes(rng, SIZE)
    kernel.fill_shared(data)
    store = I.BulkStore(dst=f"{kernel.pointer(target)}+16", src="%pool+32", size=64, byte_mask=mask)
    kernel.emit(store, *FINISH_STORES, guard="%leader")
    wanted, is_stored = target.copy(), np.isin(np.arange(64) % 16, (0, 2, 4, 5, 15)) if mask else True
    np.copyto(wanted[16:80], data[0, 32:96], where=is_stored)
    kernel.run()
    np.testing.assert_array_equal(target, wanted)


@pytest.mark.parametrize(
    ("reduction", "types"),
    [
        ("add", "u32 s32 u64 f16 bf16 f32 f64"),
        *((reduction, "u32 s32 u64 s64 f16 bf16") for reduction in ("min", "max")),
        *((reduction, "u32") for reduction in ("inc", "dec")),
        *((reduction, "b32 b64") for reduction in ("and", "or", "xor")),
    ],
)
def test_a_bulk_reduce_into_global_memory(reduction, types, rng):
    kernel, pairs = Kernel(), []
    for type in types.split():
        target, data = operands(rng, reduction, type, 32), operands(rng, reduction, type, 1, 32)
        fields = {"dst": kernel.pointer(target), "src": f"%pool+{kernel.fill_shared(data)}", "size": data.nbytes}
        kernel.emit(I.BulkReduce(**fields, reduction=reduction, type=type), *FINISH_STORES, guard="%leader")
        pairs.append((target, REDUCTIONS[reduction](target, data[0])))
    kernel.run()
    assert [target.tobytes() for target, _ in pairs] == [wanted.tobytes() for _, wanted in pairs]


@pytest.mark.parametrize(("noftz", "wanted"), [(False, 0), (True, 2.0**-139)])
def test_a_bulk_add_of_f32_flushes_subnormals_unless_told_not_to(noftz, wanted):
    kernel, (target, data) = Kernel(), (on_device(np.full((1, 4), 2.0**-140, np.float32)) for _ in range(2))
    fields = {"dst": kernel.pointer(target), "src": f"%pool+{kernel.fill_shared(data)}", "size": 16}
    kernel.emit(I.BulkReduce(**fields, reduction="add", type="f32", noftz=noftz), *FINISH_STORES, guard="%leader")
    kernel.run()
    np.testing.assert_array_equal(target, wanted)


@pytest.mark.parametrize(("reduction", "type"), [(None, "u32"), ("add", "u64"), ("min", "s32"), ("xor", "b32")])
def test_a_bulk_copy_or_reduce_into_the_peer(reduction, type, rng):
    kernel, (data, before) = Kernel(ctas=2), (operands(rng, reduction, type, 2, 64) for _ in range(2))
    source, target, full, size = kernel.fill_shared(data), kernel.fill_shared(before), kernel.mbarrier(), data[0].nbytes
    fields = {"src": f"%pool+{source}", "size": size}
    fields |= {"dst": in_the_peer(kernel, kernel.address(target)), "mbarrier": in_the_peer(kernel, full)}
    copy = I.BulkReduce(**fields, reduction=reduction, type=type) if reduction else I.BulkClusterCopy(**fields)
    kernel.emit(copy, guard="%leader")
    expect_and_wait(kernel, full, size)
    after = kernel.dump_shared(target, size)
    kernel.run()
    wanted = REDUCTIONS[reduction](before, data[::-1]) if reduction else data[::-1]
    np.testing.assert_array_equal(after.view(data.dtype), wanted)


def test_st_bulk_zeroes_a_run_of_bytes(rng):
    kernel, before = Kernel(), random_bytes(rng, 1, SIZE)
    start = kernel.fill_shared(before)
    kernel.emit("st.bulk.weak.shared::cta [%pool+8], 40, 0;", guard="%leader")
    kernel.sync()
    after = kernel.dump_shared(start, SIZE)
    kernel.run()
    before[0, 8:48] = 0
    np.testing.assert_array_equal(after, before)


WAITS = {
    "group": ["cp.async.commit_group;", "cp.async.wait_group 0;", "bar.sync 0;"],
    "all": ["cp.async.wait_all;", "bar.sync 0;"],
}


@pytest.mark.parametrize(
    ("modifiers", "size", "limit", "wait"),
    [
        ("ca.shared.global", 4, None, "all"),
        ("ca.shared::cta.global.L2::128B", 8, "bytes", "group"),
        ("cg.shared.global", 16, "bytes", "mbarrier"),
        ("cg.shared.global.L2::cache_hint", 16, "predicate", "mbarrier.noinc"),
        ("ca.shared.global.L2::cache_hint", 16, None, "group"),
    ],
)
def test_cp_async_fills_what_it_does_not_read_with_zeros(modifiers, size, limit, wait, rng):
    kernel, data = Kernel("sm_90a"), random_bytes(rng, 128, size)
    lengths = {
        None: np.full(128, size),
        "bytes": rng.integers(0, size + 1, 128),
        "predicate": size * rng.integers(0, 2, 128),
    }[limit]
    start, full = kernel.fill_shared(random_bytes(rng, 1, data.nbytes)), kernel.mbarrier(128)
    kernel.load_registers(["%v_0"], on_device(lengths.astype(np.uint32)[:, None]))
    dst, src = kernel.computed("mad.lo.u32", "%thread", size, "%pool"), kernel.pointer(data, "%thread")
    more = {None: [], "bytes": ["%v_0"], "predicate": [kernel.computed("setp.eq.u32", "%v_0", 0, type="pred")]}[limit]
    if "cache_hint" in modifiers:
        more.append(kernel.number(int(I.CacheHint.EVICT_FIRST), "b64"))
    kernel.emit(f"cp.async.{modifiers} {', '.join([f'[{dst}]', f'[{src}]', str(size), *more])};")
    if wait in WAITS:
        kernel.emit(*WAITS[wait])
    else:
        counts = wait.endswith("noinc")
        kernel.emit(f"cp.async.mbarrier.arrive{'.noinc' * counts}.shared.b64 [{full}];")
        kernel.emit(*[I.MbarrierArrive(mbarrier=full)] * (not counts))
        kernel.wait(full)
    after = kernel.dump_shared(start, data.nbytes)
    kernel.run()
    np.testing.assert_array_equal(after.reshape(data.shape), np.where(np.arange(size) < lengths[:, None], data, 0))


@pytest.mark.parametrize(("type", "words"), [("b32", 1), ("v2.f32", 2), ("v4.b32", 4), ("b64", 2)])
def test_st_async_writes_the_peer_and_counts_its_bytes(type, words, rng):
    kernel, data = Kernel("sm_90a", ctas=2), random_bytes(rng, 2, 128, 4 * words)
    start, full, size = kernel.reserve(data[0].nbytes), kernel.mbarrier(), data[0].nbytes
    value = kernel.register("b64") if type == "b64" else braced(vector(words)) if words > 1 else "%v_0"
    kernel.emit(f"ld.global.{type} {value}, [{kernel.pointer(data, '%rank', '%thread')}];")
    dst, bar = (
        in_the_peer(kernel, kernel.computed("mad.lo.u32", "%thread", 4 * words, "%pool")),
        in_the_peer(kernel, full),
    )
    kernel.emit(f"st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.{type} [{dst}], {value}, [{bar}];")
    expect_and_wait(kernel, full, size)
    after = kernel.dump_shared(start, size)
    kernel.run()
    np.testing.assert_array_equal(after.reshape(data.shape), data[::-1])


@pytest.mark.parametrize(("reduction", "type"), [("add", "u32"), ("max", "s32"), ("or", "b32")])
def test_red_async_combines_every_threads_value(reduction, type, rng):
    kernel, before, data = Kernel("sm_90a", ctas=2), *(operands(rng, reduction, type, 2, count) for count in (32, 128))
    start, full = kernel.fill_shared(before), kernel.mbarrier()
    kernel.emit(f"ld.global.b32 %v_0, [{kernel.pointer(data, '%rank', '%thread')}];")
    dst, bar = in_the_peer(kernel, kernel.computed("mad.lo.u32", "%lane", 4, "%pool")), in_the_peer(kernel, full)
    opcode = f"red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.{reduction}.{type}"
    kernel.emit(f"{opcode} [{dst}], %v_0, [{bar}];")
    expect_and_wait(kernel, full, data[0].nbytes)
    after = kernel.dump_shared(start, before[0].nbytes)
    kernel.run()
    terms = np.concatenate([before[:, None], data[::-1].reshape(2, 4, 32)], axis=1)
    np.testing.assert_array_equal(after.view(data.dtype), REDUCTIONS[reduction].reduce(terms, 1, data.dtype))
