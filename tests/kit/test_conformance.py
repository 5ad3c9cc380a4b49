import subprocess
import sys

import pytest

from gpudesc import InstructionDescriptor, SmemDescriptor
from gpudesc.descriptors.base import format_of
from gpudesc.testing import check_encoder

SWIZZLES = {"none": 0, "128B_atom32B": 1, "128B": 2, "64B": 4, "32B": 6}


def smem(d, *, version=1, checked=True, divide=16):
    offsets = d.start_address, d.leading_byte_offset, d.stride_byte_offset
    if any(offset % 16 or offset < 0 or (checked and offset >= 2**18) for offset in offsets):
        raise ValueError("offset")
    if not 0 <= d.base_offset < 8 or d.leading_mode != "relative" or d.lut_segment:
        raise ValueError("mode")
    fields = offsets[0] // 16 | offsets[1] // divide << 16 | offsets[2] // 16 << 32
    return fields | version << 46 | d.base_offset << 49 | SWIZZLES[d.swizzle] << 61


def complaint(cls, encoder, **options):
    with pytest.raises(AssertionError) as caught:
        check_encoder(cls, encoder, **options)
    return str(caught.value)


def test_a_right_encoder_passes():
    check_encoder(SmemDescriptor, smem, refuses=True, examples=200)
    check_encoder(SmemDescriptor, lambda d: (smem(d) + 2**63) % 2**64 - 2**63, examples=50)


def test_bit_46_never_set():
    text = complaint(SmemDescriptor, lambda d: smem(d, version=0))
    assert "disagrees on SmemDescriptor():" in text
    assert [line.split()[1] for line in text.splitlines() if "differs" in line] == ["version"]


def test_an_offset_that_spills_into_the_next_field():
    assert "leading_byte_offset=16)" in complaint(SmemDescriptor, lambda d: smem(d, divide=1))
    assert "=262144)" in complaint(SmemDescriptor, lambda d: smem(d, checked=False), refuses=True, examples=100)


def test_saturate_on_bf16():
    def encoder(d):
        fields = {name: getattr(d, name) for name in ("kind", *format_of(InstructionDescriptor).declarations)}
        return InstructionDescriptor(**fields | {"saturate": False}).pack() | d.saturate << 3

    check_encoder(InstructionDescriptor, encoder, examples=50)
    text = complaint(InstructionDescriptor, encoder, kind="f16", a_type="bf16", refuses=True, examples=50)
    assert (text.count("for the illegal"), "[idesc.saturate]" in text) == (1, True)


def test_an_encoder_that_raises_or_returns_nonsense():
    assert "ZeroDivisionError" in complaint(SmemDescriptor, lambda d: 1 // d.base_offset)
    assert "no 64-bit value" in complaint(SmemDescriptor, lambda d: None)


@pytest.mark.oracle
def test_pyptx_packs_rightly_but_accepts_illegal_fields():
    build = pytest.importorskip("pyptx").ptx.tcgen05.make_instr_desc_f16bf16_f32

    def encoder(d):
        majors = {f"{x}_major": "MN" if getattr(d, f"transpose_{x}") else "K" for x in "ab"}
        signs = {f"scale_{x}": -1 if getattr(d, f"negate_{x}") else 1 for x in "ab"}
        shift = (0, 8, 16, 32).index(d.max_shift)
        return build(
            m=d.m, n=d.n, ab_dtype="bf16", saturate=d.saturate, sparse=d.sparse, max_shift=shift, **majors, **signs
        )

    scope = {"kind": "f16", "a_type": "bf16", "b_type": "bf16", "d_type": "f32", "sparsity_selector": 0, "ws": False}
    check_encoder(InstructionDescriptor, encoder, examples=300, **scope)
    text = complaint(InstructionDescriptor, encoder, refuses=True, examples=300, **scope)
    assert "[idesc.saturate]" in text


@pytest.mark.parametrize(("module", "missing"), [("testing", "hypothesis"), ("arrays", "numpy")])
def test_without_the_extra_the_import_says_what_to_install(module, missing):
    script = f"import sys; sys.modules['{missing}'] = None; import gpudesc.export; import gpudesc.{module}"
    assert (
        f"pip install {missing}"
        in subprocess.run([sys.executable, "-c", script], text=True, capture_output=True).stderr
    )
