"""What a code generator needs in order to put emitted text together."""

import re

import numpy as np
import pytest

from gpudesc import BlockScaledDescriptor, InstructionDescriptor, SmemDescriptor, TmemAddress, WgmmaDescriptor
from gpudesc import intrinsics as I
from gpudesc.memory import Im2colMap, Tile, TiledMap
from tests.support import refusal


class TorchDtype:
    """As much of torch.dtype as gpudesc looks at."""

    itemsize = 1

    def __init__(self, name):
        self.name = name

    def __str__(self):
        return f"torch.{self.name}"


@pytest.mark.parametrize("dtype", [np.float16, np.dtype("f2"), "float16", "torch.float16", TorchDtype("float16")])
def test_every_element_type_takes_a_dtype(dtype):
    idesc = InstructionDescriptor(kind="f16", a_type=dtype, b_type=dtype, d_type=dtype, m=128, n=64)
    mma = I.Wgmma(d="%d", a="%a", b="%b", enable_input_d="%p", n=64, a_type=dtype, b_type=dtype, d_type=dtype)
    tile = Tile(shape=(128, 64), type=dtype, major="k")
    tensor_map = TiledMap(type=dtype, dims=[64], box=[64])
    assert {idesc.a_type, idesc.b_type, idesc.d_type, mma.a_type, mma.d_type, tile.type, tensor_map.type} == {"f16"}
    assert I.BulkReduce(dst="%d", src="%s", size=16, reduction="add", type=dtype).type == "f16"
    assert I.TensorMapReplace(tensor_map="%m", field="elemtype", value=dtype).value == 6


def test_narrow_dtypes_go_by_their_encoding():
    a, b, scale = map(TorchDtype, ["float8_e4m3fn", "float4_e2m1fn_x2", "float8_e8m0fnu"])
    idesc = BlockScaledDescriptor(kind="mxf8f6f4", a_type=a, b_type=b, scale_type=scale, m=128, n=64)
    assert (idesc.a_type, idesc.b_type, idesc.scale_type) == ("e4m3", "e2m1", "ue8m0")
    for other in (TorchDtype("float8_e4m3fnuz"), np.float64):
        assert "unknown type 'float" in str(refusal(Tile, shape=(128, 128), type=other, major="k"))


def test_a_repr_has_the_value_and_no_defaults():
    made = SmemDescriptor(start_address=1024, swizzle="128B")
    assert repr(made) == "<SmemDescriptor 0x4000400000000040 start_address=1024, swizzle=128B>"
    assert repr(TmemAddress()) == "<TmemAddress 0x00000000>"


def test_the_words_of_a_descriptor():
    made = WgmmaDescriptor(start_address=1024, leading_byte_offset=16, stride_byte_offset=1024, swizzle="128B")
    assert (made.high_word, made.low_word) == (0x40000040, 0x00010040)


def test_the_bytes_to_expect_of_a_map():
    matrix = {"dims": [1024, 1024]}
    assert TiledMap(type="bf16", box=[64, 128], **matrix).box_bytes == 16384
    assert TiledMap(type="f32", box=[32, 9], element_strides=[1, 2], **matrix).box_bytes == 32 * 5 * 4
    assert TiledMap(type="b4x16_p64", box=[128, 128], swizzle="128B", **matrix).box_bytes == 8192
    assert Im2colMap(type="f16", dims=[64, 8, 8], channels_per_pixel=64, pixels_per_column=16).box_bytes == 2048
    interleaved = TiledMap(type="f16", dims=[8, 8, 8], box=[8, 8, 8], interleave="16B")
    assert "interleaved" in str(refusal(lambda: interleaved.box_bytes))


def test_two_results_define_no_name_twice():
    mma = I.Mma(kind="f16", d=TmemAddress(column=32), a="%a", b="%b", idesc="%i", enable_input_d=True)
    made = [I.DescriptorAt(result=name, descriptor=SmemDescriptor(), address="%s") for name in ("%1", "%2")]
    text = "\n".join(code.to_mlir() for code in [mma, mma, *made])
    names = re.findall(r"^(%\S+) =", text, re.M)
    assert len(names) == len(set(names)) > 4


def test_a_guard_stands_at_the_instruction_inside_its_scope():
    mma = I.Mma(kind="f16", d=TmemAddress(column=32), a="%a", b="%b", idesc="%i", enable_input_d="%q")
    assert re.fullmatch(r"\{ \.reg [^@]*; @!%p tcgen05\.mma[^;]*; \}", mma.to_ptx(guard="!%p"))
    step = I.DescriptorStep(result="%b", descriptor="%a", byte_count=32)
    assert step.to_ptx(guard="%p") == "@%p add.s64 %b, %a, 2;"
    assert "guard must be" in str(refusal(mma.to_ptx, guard=""))


@pytest.mark.parametrize("address", ["a); evil(", "a /* b", "a; b", "a)+(b", "(a", "a\nb"])
def test_a_name_cannot_reach_outside_a_c_expression(address):
    assert refusal(lambda: I.DescriptorAt(result="r", descriptor=SmemDescriptor(), address=address).to_c()).findings


def test_a_step_in_units_of_16_is_told_apart():
    assert "pass 32" in str(refusal(I.DescriptorStep, result="%b", descriptor="%a", byte_count=2))
