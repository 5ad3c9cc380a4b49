"""A legal form that a run does not model stops it by name and line."""

from functools import partial

import pytest

from gpudesc import BlockScaledDescriptor, InstructionDescriptor, ZeroColumnMask
from gpudesc import intrinsics as I
from gpudesc.run import run
from gpudesc.samples.intrinsics import CLASSES
from tests.oracles.families import draft_behind, ptx_body, variants_of
from tests.run.outcomes import stop_of
from tests.run.small_kernels import bulk_load, mma, tensor_load, with_tensor_memory
from tests.run.writing import Kernel


def plain(kind="f16", type="f16", n=32, **fields):
    return InstructionDescriptor(kind=kind, a_type=type, b_type=type, m=128, n=n, **fields)


def fp4_mma(target, kind="mxf4", operands=(), **fields):
    idesc = BlockScaledDescriptor(kind=kind, a_type="e2m1", b_type="e2m1", m=128, n=32, target=target, **fields)
    return mma(
        I.BlockScaledMma, target, kind=kind, idesc=idesc, scale_a="%tmem+32", scale_b="%tmem+40", **dict(operands)
    )


def line(text, target="sm_100a"):
    kernel = Kernel(target)
    kernel.reserve(1024)
    kernel.emit(text)
    return kernel


def set_the_96b_flag(map_bytes):
    """It is bit 86, which only tensormap.replace sets."""
    map_bytes[10] |= 1 << 6


IMAGE = {"at": (0, 0, 0), "offsets": (0, 0)}
# By the words that the message must have: the kernel, and the start of the instruction that stops it.
REFUSED = {
    "tcgen05.shift": (partial(with_tensor_memory, lambda *_: I.TmemShift(address="%tmem")), "tcgen05.shift"),
    "4x256b": (
        partial(with_tensor_memory, lambda _, src: I.TmemCopy(dst="%tmem", src=src, shape="4x256b")),
        "tcgen05.cp",
    ),
    "ashift": (partial(mma, a="%tmem+32", a_in_tmem=True, ashift=True), "tcgen05.mma"),
    "lut_table": (
        partial(
            mma,
            target="sm_107a",
            kind="f8f6f4",
            idesc=plain("f8f6f4", "e4m3", k=64, target="sm_107a"),
            lut_table="%tmem+32",
        ),
        "tcgen05.mma",
    ),
    "s1z4m11": (
        partial(mma, target="sm_107a", kind="ti16", idesc=plain("ti16", "s1z4m11", target="sm_107a")),
        "tcgen05.mma",
    ),
    "column shift": (
        partial(
            mma, I.WeightStationaryMma, idesc=plain(n=64, max_shift=8), zero_column_mask=ZeroColumnMask(column_shift=2)
        ),
        "tcgen05.mma",
    ),
    "row of scale factors": (partial(fp4_mma, "sm_103a", k=96, a_scale_id=2), "tcgen05.mma"),
    "layout of scale factors": (partial(fp4_mma, "sm_107a", a_scale_lanes=128), "tcgen05.mma"),
    "ue5m3": (partial(fp4_mma, "sm_107a", "mxf4nvf4", {"block_size": 16}, scale_type="ue5m3"), "tcgen05.mma"),
    "version of sparsity": (partial(fp4_mma, "sm_107a", operands={"metadata": "%tmem+48"}, sparse=True), "tcgen05.mma"),
    "mode im2col_w is": (partial(tensor_load, mode="im2col_w", **IMAGE), "cp.async.bulk"),
    "mode im2col_w_128": (partial(tensor_load, mode="im2col_w_128", **IMAGE), "cp.async.bulk"),
    "interleave 16B": (
        partial(tensor_load, map_fields={"dims": (8, 4, 4), "box": (8, 4, 4), "interleave": "16B"}, at=(0, 0, 0)),
        "cp.async.bulk",
    ),
    "swizzle 96B": (partial(tensor_load, "sm_103a", edit=set_the_96b_flag), "cp.async.bulk"),
    "override_address": (partial(tensor_load, "sm_107a", override_address=4096), "cp.async.bulk"),
    "valid_pattern": (partial(bulk_load, "sm_107a", valid_pattern="per_element::ff"), "cp.async.bulk"),
    "ignore_oob": (partial(bulk_load, space="cta", ignore_oob=(1, 2)), "cp.async.bulk"),
    "layout::v1": (partial(line, I.MbarrierInit(mbarrier="%pool", count=1, layout=1)), "mbarrier.init"),
    "m8n16": (partial(line, "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {%v_0}, [%pool];"), "ldmatrix"),
    "m8n8k32": (
        partial(line, "mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32 {%v_0, %v_1}, {%lane}, {%lane}, {%lane, %lane};"),
        "mma.sync",
    ),
    "mma.sp": (
        partial(
            line,
            "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"
            " {%v_0, %v_1}, {%lane, %lane}, {%lane, %lane}, {%lane, %lane}, %lane, 0;",
        ),
        "mma.sp",
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_form_is_refused(words):
    make, opcode = REFUSED[words]
    kernel = make()
    result = kernel.attempt()
    assert stop_of(result).rule == "run.unmodelled" and words in stop_of(result).message
    assert result.placed[-1].place.line == kernel.line_of(opcode)


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_any_tuple_runs_or_ends_in_a_finding(cls):
    """Its registers are all 0, so most are illegal. tests/oracles/test_families.py has ptxas assemble these lines."""
    for variant in variants_of(cls, 8):
        head = f".version 9.4\n.target {next(iter(variant.targets()))}\n.address_size 64"
        result = run(f"{head}\n.entry k() {{ {ptx_body(draft_behind(variant))} }}", block=128, shared=4096)
        assert result.finished or stop_of(result).message
