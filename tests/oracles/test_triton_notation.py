"""What Triton prints reads as the addresses of Triton's own linear layout, and Triton parses what a tile prints."""

import functools
import operator

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpudesc import DescriptorError
from gpudesc.memory import Layout, Tile
from gpudesc.memory.notations.reading import read_text
from gpudesc.memory.notations.triton import triton_text
from gpudesc.memory.tile import tiling_of

gl = pytest.importorskip("triton.experimental.gluon.language")
native = pytest.importorskip("triton._C.libtriton")

TYPES = {"e4m3": "float8e4nv", "s8": "int8", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "e2m1": "uint8"}


@pytest.fixture(scope="module")
def triton():
    context = native.ir.context()
    native.ir.load_dialects(context)
    return context, native.gluon_ir.GluonOpBuilder(context)


@st.composite
def buffers(draw):
    """An element type, a layout, and a shape that Triton takes for it."""
    element = draw(st.sampled_from(list(TYPES)))
    bits, is_transposed = getattr(gl, TYPES[element]).primitive_bitwidth, draw(st.booleans())
    is_padded = element == "e2m1" and draw(st.booleans())
    width = 128 if is_padded else draw(st.sampled_from([0, 32, 64, 128]))
    columns = max(width, 16) * 8 // bits // (1 + is_padded) * draw(st.sampled_from([1, 2, 4]))
    rows = draw(st.sampled_from([32, 64, 512]))
    assume(rows * columns * bits * (1 + is_padded) <= 8 << 16)
    shape = [columns, rows] if is_transposed else [rows, columns]
    bases = draw(st.sampled_from([[], [[1, 0]], [[0, 0], [0, 1]]]))
    whole = [size << sum(basis[index] for basis in bases) for index, size in enumerate(shape)]
    return element, gl.NVMMASharedLayout(width, bits, 2, is_transposed, is_padded, bases), shape, whole


def assert_reads_tritons_addresses(builder, slices, tiling, packing, layout, whole, is_b):
    """Triton gives the index at each offset as an XOR of one basis for each bit. A padding byte has a basis of 0."""
    bases = builder.to_linear_layout(layout._to_ir(builder), whole).offset_bases  # noqa: SLF001
    padding = sum(1 << bit for bit, basis in enumerate(bases) if not any(basis))
    for first_k, descriptor in slices:
        shape = tiling.shape[0], tiling.slice_k
        read = Layout(descriptor, type=tiling.type, major=tiling.major, shape=shape, packing=packing)
        for mn, k in [(mn, k) for mn in range(0, shape[0], 3) for k in (0, 1, 5, shape[1] - 1)]:
            offset = read.address(mn, k) * 8 // layout.element_bitwidth
            chosen = [basis for bit, basis in enumerate(bases) if offset >> bit & 1]
            index = [first_k + k, mn] if is_b else [mn, first_k + k]
            index[not layout.transposed] //= 2 if tiling.type == "e2m1" else 1
            assert index == [functools.reduce(operator.xor, (basis[i] for basis in chosen), 0) for i in (0, 1)]
            assert offset < 1 << len(bases) and not offset & padding


@given(buffers(), st.sampled_from(["k", "mn"]), st.sampled_from(["ir", "gluon", "layout"]), st.booleans())
def test_reading(triton, buffer, major, form, is_staged):
    element, layout, shape, whole = buffer
    _, builder = triton
    staged = [3, *whole] if is_staged else whole
    descriptor_type = gl.shared_memory_descriptor_type(getattr(gl, TYPES[element]), staged, layout, staged)
    text = str({"ir": descriptor_type.to_ir(builder), "gluon": descriptor_type, "layout": layout}[form])
    shape[not layout.transposed] *= 2 if element == "e2m1" else 1
    is_b = layout.transposed != (major == "mn")
    shape = tuple(shape[::-1] if is_b else shape)
    row_bits = shape[major == "k"] * (4 if element == "e2m1" else layout.element_bitwidth)
    is_plain_rows = layout.swizzle_byte_width == 0 and (row_bits > 128 or major == "k")
    is_dense_fp4 = element == "e2m1" and not layout.fp4_padded
    try:
        found = read_text(text, target="sm_100a", type=element, major=major, shape=shape if form == "layout" else None)
    except DescriptorError:
        assert is_plain_rows or (major == "mn" and (element == "f32" or is_dense_fp4))
    else:
        assert found.fit.tiling.shape == shape
        slices = found.fit.slices(found.target)
        assert_reads_tritons_addresses(builder, slices, found.fit.tiling, found.packing, layout, whole, is_b)


@given(buffers())
def test_printing(triton, tmp_path_factory, buffer):
    element, layout, shape, _ = buffer
    context, builder = triton
    own = gl.NVMMASharedLayout(
        layout.swizzle_byte_width, layout.element_bitwidth, 2, layout.transposed, layout.fp4_padded
    )
    elements = list(shape)
    elements[not own.transposed] *= 2 if element == "e2m1" else 1
    major, packing = "mn" if own.transposed else "k", "padded" if own.fp4_padded else None
    try:
        tile = Tile(shape=elements, type=element, major=major, swizzle=own.swizzle_byte_width, packing=packing)
    except DescriptorError:
        return
    check = functools.partial(
        assert_reads_tritons_addresses, builder, tile.slices, tiling_of(tile), packing, own, shape, False
    )
    try:
        text = triton_text(tiling_of(tile))
    except DescriptorError:
        with pytest.raises(AssertionError):
            check()
        return
    check()
    theirs = gl.shared_memory_descriptor_type(getattr(gl, TYPES[element]), shape, own, shape).to_ir(builder)
    assert text == str(theirs).replace(", mutable", "")
    path = tmp_path_factory.getbasetemp() / "tile.ttgir"
    path.write_text(f"module {{ tt.func @f(%a: {text}) {{ tt.return }} }}")
    parsed = str(native.ir.parse_mlir_module(str(path), context))
    assert Tile(**read_text(parsed, target="sm_100a", type=element).tile_arguments()) == tile
