"""Plans for tensor memory and tiles of scale factors, as a code generator uses them."""

import pytest

from gpudesc import BlockScaledDescriptor, DescriptorError, InstructionDescriptor, TmemAddress
from gpudesc import intrinsics as I
from gpudesc.memory import ScaleTile, Tile, TmemPlan
from gpudesc.scan import scan
from tests.oracles.compilers import ptxas_rejections


def mxfp8(m=128, n=256, **fields):
    return BlockScaledDescriptor(kind="mxf8f6f4", a_type="e4m3", b_type="e4m3", m=m, n=n, **fields)


def mainloop(plan, at):
    """The instructions of one tile, from the allocation to the last load."""
    idesc, group = plan.idesc, {"cta_group": plan.cta_group}
    a = Tile(shape=(128, plan.k), type="e4m3", major="k", address=1024)
    b = Tile(shape=(idesc.n // plan.cta_group, plan.k), type="e4m3", major="k", address=a.address + a.bytes)
    scale_a = plan.scale_tile("a", address=b.address + b.bytes)
    scale_b = plan.scale_tile("b", address=scale_a.address + scale_a.bytes)
    yield I.TmemAlloc(dst="%slot", columns=plan.allocation, exclusive=plan.exclusive, **group)
    yield I.TmemRelinquish(**group)
    for copy in (*scale_a.copies, *scale_b.copies):
        yield I.TmemCopy(dst=at(copy.dst), src=copy.src, shape="32x128b", multicast="warpx4", **group)
    d = plan.accumulators[-1]
    for step in plan.steps:
        matrices = {"d": at(d.address), "a": a.descriptor(k=step.k), "b": b.descriptor(k=step.k)}
        scales = {"scale_a": at(step.scale_a), "scale_b": at(step.scale_b)}
        yield I.BlockScaledMma(
            kind=idesc.kind, idesc=step.idesc, enable_input_d=step.k > 0, **matrices, **scales, **group
        )
    yield I.TmemCommit(mbarrier="%slot", **group)
    yield I.TmemFence(side="after")
    for column in range(0, d.columns, 32):
        yield I.TmemLoad(dst="%v", src=at(d.address.advance(column, lanes=96)), shape="32x32b", repeat=32)
        yield I.TmemWait(access="load")
    yield I.TmemDealloc(address="%tmem", columns=plan.allocation, exclusive=plan.exclusive, **group)


@pytest.mark.parametrize(
    "plan",
    [
        TmemPlan(mxfp8(), k=128),
        TmemPlan(mxfp8(256, 192), k=256, stages=2, cta_group=2),
        TmemPlan(mxfp8(target="sm_107a"), k=128, stages=2),
    ],
)
@pytest.mark.oracle
def test_a_planned_mainloop_is_clean_and_assembles(plan):
    target = plan.idesc.target
    # With constant addresses, each tuple checks its own extent.
    assert [finding for made in mainloop(plan, lambda address: address) for finding in made.check(target)] == []
    lines = [made.to_ptx() for made in mainloop(plan, lambda address: f"%tmem+{address.pack()}")]
    body = " ".join([".reg .b32 %slot, %tmem, %v_<32>; mov.b32 %tmem, 0;", *lines])
    assert scan(body, target=target).findings == ()
    assert ptxas_rejections([body], target, "9.4") == set()


def test_the_allocation_is_the_least_that_is_legal():
    plans = [TmemPlan(mxfp8(n=8)), TmemPlan(mxfp8(n=120)), TmemPlan(mxfp8(n=128))]
    plans.append(TmemPlan(mxfp8(target="sm_107a"), stages=2))
    found = [(plan.columns, plan.allocation, plan.exclusive) for plan in plans]
    assert found == [(16, 32, False), (128, 128, False), (136, 256, False), (524, 544, True)]


def test_a_and_the_metadata_step_along_k():
    idesc = InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=128, n=64, sparse=True)
    steps = TmemPlan(idesc, k=96, a_in_tmem=True).steps
    found = [(step.k, step.a.column, step.metadata.column, step.idesc.sparsity_selector) for step in steps]
    assert found == [(0, 64, 88, 0), (32, 72, 88, 1), (64, 80, 90, 0)]


def test_three_scale_factors_a_row_run_on_into_the_next_cell():
    idesc = BlockScaledDescriptor(kind="mxf4", a_type="e2m1", b_type="e2m1", m=128, n=256, k=96, target="sm_103a")
    plan = TmemPlan(idesc, k=384)
    assert [(step.scale_a.column, step.idesc.a_scale_id) for step in plan.steps] == [
        (256, 0),
        (256, 3),
        (260, 2),
        (264, 1),
    ]
    assert (plan.scale_a.columns, plan.scale_b.columns) == (12, 24)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TmemPlan(0x08400490), "must be an instruction descriptor"),
        (lambda: TmemPlan(mxfp8(), cta_group=3), "must be 1 or 2"),
        (lambda: TmemPlan(mxfp8(), ws=True), "no .ws form"),
        (lambda: TmemPlan(mxfp8()).scale_tile("d"), "must be 'a' or 'b'"),
        (lambda: TmemPlan(mxfp8(), cta_group=2).scale_tile("b"), "different warps"),
        (lambda: ScaleTile(shape=(128, 4)), "multiple of the block size"),
        (lambda: ScaleTile(shape=(128, 128), block_size=0), "must be 16, 32"),
        (lambda: ScaleTile(shape=(128, 128), address=8), "multiple of 16"),
        (lambda: ScaleTile(shape=(128, 128), address=228 * 1024 - 16), "past the 233472 bytes"),
        (lambda: ScaleTile(shape=(256, 128), column=508), "8 columns from column 508"),
        (lambda: ScaleTile(shape=(128, 128)).address_of(0, 4), "block is 4, must be 0 to 3"),
        (lambda: TmemAddress(column=500).advance(12), "column is 512"),
        (lambda: TmemAddress().advance(lanes=-1), "lane is -1"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(DescriptorError, match=message):
        make()
