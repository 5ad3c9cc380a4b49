"""Overlap in a kernel, against the addresses of every element."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import InstructionDescriptor, SmemDescriptor
from gpudesc.memory import Layout, TiledMap
from gpudesc.scan import scan
from tests.support import rules_of

OFFSETS = st.sampled_from([0, 16, 64, 128, 256, 384, 512, 1024, 2048])


def findings(b, *, n=128, transposed=False, a="a"):
    idesc = InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=128, n=n, transpose_b=transposed)
    return scan(f"tcgen05.mma.cta_group::1.kind::f16 [d], {a}, {b:#x}, {idesc:#x}, 1;").findings


@given(OFFSETS, OFFSETS, st.sampled_from(["none", "32B", "64B", "128B"]), st.sampled_from([8, 16, 128]), st.booleans())
def test_overlap_is_reported_exactly_when_two_elements_share_an_address(lbo, sbo, swizzle, n, transposed):
    b = SmemDescriptor(leading_byte_offset=lbo, stride_byte_offset=sbo, swizzle=swizzle)
    rows = Layout(b, type="f16", major="mn" if transposed else "k", shape=(n, 16)).addresses()
    overlaps = len({address for row in rows for address in row}) < n * 16
    assert rules_of(findings(b, n=n, transposed=transposed), "warning") == ({"layout.overlap"} if overlaps else set())


@pytest.mark.parametrize("sbo", [0, 16])
def test_swapped_offsets_are_suggested_only_where_that_helps(sbo):
    swapped = SmemDescriptor(leading_byte_offset=1024, stride_byte_offset=sbo, swizzle="128B")
    tensor_map = TiledMap(type="f16", dims=(64, 128), box=(64, 128), swizzle="128B")
    for found in (
        findings(swapped),
        Layout(swapped, type="f16", major="k", shape=(128, 16)).findings,
        tensor_map.check(swapped),
    ):
        assert "swapped" in found[0].hint
    assert "swap" not in findings(SmemDescriptor(stride_byte_offset=sbo, swizzle="128B"))[0].hint


def test_no_stride_is_suggested_while_the_swizzles_differ():
    tensor_map = TiledMap(type="bf16", dims=(4096, 4096), box=(64, 128), swizzle="128B")
    assert not any("stride_byte_offset" in str(finding) for finding in tensor_map.check(0x8000404000010040))


def test_a_narrow_n_with_a_in_tensor_memory_is_only_noted():
    b = SmemDescriptor(stride_byte_offset=1024, swizzle="128B")
    assert [finding.severity for finding in findings(b, n=8, a="[t]")] == ["note"]
