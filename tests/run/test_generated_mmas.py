"""gpudesc's tuples generate a kernel, ptxas assembles it, and its run equals NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import intrinsics as I
from gpudesc.memory import Tile
from tests.run import isa_layouts as isa
from tests.run.mma_designs import TYPES, Design, Operand, designs
from tests.run.mma_kernels import generate
from tests.run.tensors import random_bytes
from tests.run.writing import Kernel, vector


def assert_equals_numpy(design):
    kernel, output, wanted = generate(design)
    kernel.run()
    np.testing.assert_array_equal(output, wanted)


@pytest.mark.parametrize("kind", TYPES)
@settings(max_examples=settings.default.max_examples // 12)
@given(data=st.data())
def test_a_drawn_kernel_equals_numpy(kind, data):
    assert_equals_numpy(data.draw(designs(kind)))


def design(kind, a_type, b_type=None, *, a=None, b=None, **choices):
    """`a` and `b` have further fields of the operands."""
    operands = Operand(type=a_type, **a or {}), Operand(type=b_type or a_type, **b or {})
    return Design(kind=kind, a=operands[0], b=operands[1], **choices)


TMA, MN = {"writer": "tma"}, {"major": "mn"}
INTEGERS = {"d_type": "s32", "accumulates": True}
NVFP4 = {"block_size": 16, "scale_type": "ue4m3"}
# A few draws cannot reach every form, so each has a kernel here.
FORMS = {
    "wgmma, unswizzled and transposed": design("wgmma", "bf16", a=MN | {"swizzle": "none"}, b=MN | {"swizzle": "none"}),
    "wgmma, f16 accumulator": design("wgmma", "e4m3", "e5m2", d_type="f16", accumulates=True, negate_a=True, a=TMA),
    "wgmma, saturating": design("wgmma", "s8", "u8", **INTEGERS, saturate=True, home="registers"),
    "wgmma, wrapping": design("wgmma", "u8", "s8", **INTEGERS, m=64, n=24),
    "wgmma, sparse from registers": design("wgmma", "f16", sparse=True, selector=1, home="registers", b=MN | TMA),
    "wgmma, sparse tf32": design("wgmma", "tf32", sparse=True, negate_a=True, negate_b=True),
    "wgmma, sparse bytes": design("wgmma", "e5m2", sparse=True, b={"swizzle": "64B"}, negate_b=True),
    "wgmma, base offset": design("wgmma", "f16", a={"base_offset": 3}, b={"base_offset": 1, "swizzle": "64B"}),
    "base offset": design("f16", "f16", a={"base_offset": 5}, b=MN | {"base_offset": 1, "swizzle": "32B"}),
    "ragged boxes": design("f16", "bf16", a=TMA | {"is_ragged": True}, b=MN | TMA | {"has_margin": True}, steps=5),
    "spread atoms": design("f16", "f16", a={"is_spread": True, "swizzle": "none"}, b=MN | {"is_spread": True}, n=192),
    "transposed tf32": design(
        "tf32", "tf32", a=MN | {"swizzle": "128B_atom32B"}, b=MN | TMA | {"swizzle": "128B_atom32B"}
    ),
    "f16 accumulator, scaled": design("f16", "f16", d_type="f16", accumulates=True, scale_input_d=2, negate_b=True),
    "saturating": design("i8", "u8", "s8", **INTEGERS, saturate=True, b=MN),
    "wrapping": design("i8", "s8", "u8", **INTEGERS, home="stored"),
    "6 and 4 bits through TMA": design("f8f6f4", "e3m2", "e2m1", a=TMA, b=TMA | MN, n=128),
    "4 bits stored in tensor memory": design("f8f6f4", "e2m1", "e2m3", home="stored", negate_a=True),
    "4 bits copied to tensor memory": design("f8f6f4", "e2m1", "e4m3", home="copied"),
    "6 bits copied by a pair": design("f8f6f4", "e2m3", "e5m2", home="copied", a=TMA, cta_group=2, m=256),
    "layout F, upper lanes": design("f16", "bf16", m=64, in_upper_lanes=True, home="stored", sparse=True),
    "layout B": design("tf32", "tf32", cta_group=2, m=128, home="stored", masks_lanes=True),
    "layout C": design("i8", "s8", **INTEGERS, cta_group=2, m=128, sparse=True),
    "layout E": design("f16", "f16", ws=True, m=64, home="stored", masks_columns=True),
    "layout G": design("tf32", "tf32", ws=True, m=32, n=128, sparse=True, masks_columns=True),
    "ws with 128 rows": design("f8f6f4", "e4m3", ws=True, n=256, masks_columns=True),
    "lane masks": design("f16", "f16", masks_lanes=True, accumulates=True),
    "mxfp8, copied scales": design("mxf8f6f4", "e4m3", "e2m1", n=192, steps=5, scales="copied"),
    "mxfp8, layout B": design("mxf8f6f4", "e5m2", "e3m2", cta_group=2, m=128, n=160),
    "mxfp8, sparse": design("mxf8f6f4", "e2m3", "e4m3", sparse=True, home="stored", steps=3),
    "mxfp4 from tensor memory": design("mxf4", "e2m1", home="stored", steps=3, negate_b=True),
    "nvfp4, sparse pair": design("mxf4nvf4", "e2m1", **NVFP4, sparse=True, cta_group=2, m=256, scales="copied", b=TMA),
    "K of 96, absolute LBO": design("mxf4", "e2m1", target="sm_103a", larger_k=96, steps=1, b={"is_split": True}),
    "K of 64": design("f8f6f4", "e4m3", "e5m2", target="sm_107a", larger_k=64, home="stored"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_equals_numpy(name):
    assert_equals_numpy(FORMS[name])


def test_a_wgmma_of_single_bits_counts_those_that_both_rows_have(rng):
    """B is the first 8 rows of A."""
    kernel, shared, descriptor = Kernel("sm_90a"), random_bytes(rng, 1, 64 * 32), "%tile"
    tile = Tile(
        shape=(64, 32), type="u8", major="k", swizzle="32B", target="sm_90a", address=kernel.fill_shared(shared)
    )
    kernel.emit(".reg .b64 %tile;", I.DescriptorAt(result=descriptor, descriptor=tile.descriptor(), address="%pool"))
    mma = I.Wgmma(n=8, a_type="b1", b_type="b1", d=vector(4), a=descriptor, b=descriptor, enable_input_d=False)
    kernel.emit(I.WgmmaFence(), mma, I.WgmmaCommit(), I.WgmmaWait(count=0))
    found = kernel.dump_registers(vector(4))
    kernel.run()
    bits = np.unpackbits(shared[0, isa.swizzled(np.arange(64 * 32), "32B")]).reshape(64, 256).astype(int)
    np.testing.assert_array_equal(
        found, (bits @ bits[:8].T)[isa.accumulator_place(np.arange(128)[:, None], np.arange(4))]
    )
