import subprocess
import sys

import pytest

from gpudesc import DescriptorError, InstructionDescriptor, SmemDescriptor
from gpudesc.descriptors.base import format_of
from gpudesc.intrinsics import BulkPrefetch, Intrinsic, Mma, Wgmma
from gpudesc.memory import Im2colMap, Tile, TiledMap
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


def test_the_hint_names_the_field_to_pin():
    text = complaint(SmemDescriptor, lambda d: smem(d) & ~(7 << 49))
    assert text.endswith(
        "right with base_offset=0. If it is not meant for another base_offset, pin that with a keyword."
    )


def k_steps(tile):
    return [1 << 46 | 2 << 61 | 64 << 32 | (tile.address + 2 * k) >> 4 for k in range(0, tile.shape[1], 16)]


def test_an_encoder_of_tiles():
    narrowed = {"type": "bf16", "major": "k", "swizzle": "128B", "examples": 40}
    check_encoder(Tile, k_steps, shape=[(128, 64), (256, 64)], **narrowed)
    check_encoder(Tile, lambda tile: k_steps(tile)[0], **narrowed)
    text = complaint(Tile, k_steps, **narrowed)
    assert "Tile(shape=(8, 128)" in text and "slice at k=64" in text and "start_address is 128" in text
    assert "of the slice at mn=0, k=48" in complaint(Tile, lambda tile: k_steps(tile)[::-1], **narrowed)
    assert "1 descriptor, but" in complaint(Tile, lambda tile: k_steps(tile)[:1], **narrowed)
    assert "[tile.alignment]" in complaint(Tile, k_steps, shape=(8, 64), refuses="tile.alignment", **narrowed)


def test_an_encoder_of_tensor_maps():
    def arguments(m, swizzle=3):
        return 9, 2, m.address, m.dims, m.strides, m.box, (1, 1), 0, swizzle, 0, 0

    narrowed = {"type": "bf16", "box": (64, 128), "swizzle": "128B", "element_strides": (1, 1), "examples": 40}
    narrowed |= dict.fromkeys(["interleave", "oob_fill", "l2_promotion"], "none")
    check_encoder(TiledMap, arguments, **narrowed)
    check_encoder(TiledMap, lambda m: m.to_bytes()[:64], **narrowed)
    assert "swizzle is 64B, should be 128B" in complaint(TiledMap, lambda m: arguments(m, 2), **narrowed)
    assert "address is" in complaint(TiledMap, lambda m: b"\0" + m.to_bytes()[1:], **narrowed)
    assert "[tensormap.dim]" in complaint(TiledMap, arguments, refuses="tensormap.dim", **narrowed)
    seen = []
    fixed = {"rank": 4, "type": "f16", "channels_per_pixel": 64, "upper_corner": (-2, -2), "examples": 20}
    check_encoder(Im2colMap, lambda m: seen.append((m.channels_per_pixel, m.upper_corner)) or m.pack(), **fixed)
    assert set(seen) == {(64, (-2, -2))}


def test_an_encoder_of_tuples():
    def prefetch(t):
        return f"cp.async.bulk.prefetch.L2.global [{t.src}], {t.size};"

    text = complaint(BulkPrefetch, prefetch, target="sm_90a", examples=40)
    assert "cache_hint is None, should be" in text and "right with cache_hint=None" in text
    check_encoder(BulkPrefetch, prefetch, target="sm_90a", cache_hint=None, examples=40)
    assert "[copy.size]" in complaint(
        BulkPrefetch, prefetch, target="sm_90a", cache_hint=None, refuses="copy.size", examples=20
    )
    assert "n is 64, should be 128" in complaint(Wgmma, lambda t: t.to_ptx().replace("n128", "n64"), n=128)
    idesc, seen = InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", m=128, n=256), set()
    check_encoder(Mma, lambda t: seen.add(t.idesc) or t.to_ptx(), kind="f16", idesc=idesc, examples=10)
    assert seen == {idesc}


@pytest.mark.parametrize("language", ["llvm22", "llvm24", "mlir"])
def test_a_right_line_passes_in_every_language(language):
    def encoder(t):
        try:
            return t.to_mlir() if language == "mlir" else t.to_llvm(int(language[4:]))
        except DescriptorError:
            return t.to_ptx()

    check_encoder(Intrinsic, encoder, examples=150)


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
