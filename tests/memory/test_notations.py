"""Layouts as people paste them. tests/oracles holds the addresses to CuTe and Triton."""

import contextlib
import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import DescriptorError
from gpudesc.memory import Tile
from gpudesc.memory.notations.reading import read_text
from tests.pastes.wrappings import COMBINED, WRAPPINGS
from tests.support import records

HEAD = "Sw<3,4,3> o smem_ptr[16b](unset) o "
CUTE = HEAD + "(_128,_64):(_64,_1)"
NVMMA = "#ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>"
GLUON = (
    "NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=2, transposed=False, fp4_padded=False,"
    " cga_layout=[])"
)
DSL = "tensor<ptr<f16, smem, align<1024>, S<3,4,3>> o ((128,16),1,4,3):((64,1),0,16,8192)>"
TTGIR = (
    f"#shared = {NVMMA}\n#smem = #ttg.shared_memory\n%a = ttg.local_alloc : () -> !ttg.memdesc<3x128x64xf16, #shared>\n"
)
SPLIT = NVMMA.replace("}", ", CTAsPerCGA = [2, 1], CTASplitNum = [2, 1], CTAOrder = [1, 0]}")
OTHER_ORDER = HEAD + "((_64,_2),(_8,_8)):((_1,_512),(_64,_1024))"
# Text and options that all mean 128 x 64 elements of 16 bits, K-major under swizzle 128B.
SAME_TILE = [
    (CUTE, ""),
    (f"- sA:\t{CUTE}", "--shape 128,64 --major k --swizzle 128 --type half"),
    (DSL, ""),
    ("S<3,4,3> o 0 o ((8,16),(64,1),(1,3)):((64,512),(1,0),(0,8192))", ""),
    ("S<3,3,3> o 0 o ((128, 64), 2) : ((64, 1), 8192)", ""),
    ('!cute.memref<bf16, smem, align<1024>, S<3,4,3>, "(128,64):(64,1)">', ""),
    ("raw_ptr(0x0000000000000000: bf16, smem, align<1024>) o (128,64):(64,1) = ( 1.0, 2.0 )", "--swizzle 128B"),
    ("(128,64):(64,1)", "--swizzle 128B"),
    ("Sw<3,4,3>_smem_ptr[16b](0x7f3a00000400) o\n  (_128,_64):\n  (_64,_1):\n  1.00e+00", ""),
    (HEAD + "(_8,_64):(_64,_1)", "--shape 128,64"),
    ("Sw<3,4,3> o smem_sparse<2>_ptr[16b](unset) o (_128,(_2,_64)):(_128,(_1,_2))", ""),
    (f"gA: gmem_ptr[16b](0x7f00) o (128,64):(4096,_1)\nsA: {CUTE}\nsB: {HEAD}(_128,_64,_2):(_64,_1,_8192)", ""),
    (NVMMA, "--shape 128,64"),
    (NVMMA.replace("false", "true"), "--shape 128,64 --major k"),
    (TTGIR, ""),
    (f"!tt.tensordesc<tensor<256x64xbf16, {SPLIT}>>", ""),
    (f"!ttg.memdesc<1x128x64xf16, {NVMMA.replace('}', ', rank = 3}')}, #smem>", ""),
    (f"tensor_descriptor<fp16[128, 64], {GLUON}>", ""),
    ("gl.NVMMASharedLayout(128, 16, rank=2)", "--shape 128,64"),
]


@pytest.mark.parametrize(("text", "options"), SAME_TILE)
def test_spellings_of_one_tile(run, text, options):
    result = run("tile", "--from", text, *options.split(), "--json")
    (record,) = records(result)
    assert (record["shape"], record["major"], record["box"], result.exit_code) == ([128, 64], "k", [64, 128], 0)
    assert [each["descriptor"] for each in record["slices"]] == [f"0x400040400001000{k}" for k in (0, 2, 4, 6)]


@pytest.mark.parametrize("text", [CUTE, DSL, TTGIR, f"shared_memory_descriptor<fp16, [128, 64], {GLUON}, [128, 64]>"])
def test_every_wrapping(run, text):
    expected = run("tile", "--from", text).output
    misread = []
    for layers in [*((wrapping,) for wrapping in WRAPPINGS), *COMBINED]:
        wrapped = functools.reduce(lambda inner, layer: WRAPPINGS[layer](inner), layers, text + "\n")
        if run("tile", "--from", "-", input=wrapped).output != expected:
            misread.append(layers)
    assert misread == []


@pytest.mark.parametrize(
    ("text", "options", "status", "words"),
    [
        (CUTE, "", 0, "only a width of 16 bits, so bf16 is assumed"),
        (DSL, "", 0, "3 stages, 16384 bytes apart"),
        (TTGIR, "", 0, "as B is in tl.dot, give --major mn"),
        (TTGIR, "--major mn", 0, "64 x 128 f16, MN-major"),
        (CUTE.replace("unset", "0x400"), "--descriptor 0x4000404000010042", 0, "is the slice at mn=0, k=16"),
        ("S<3,4,3> o 0 o ((8,8),1,4):((32,1),0,8)", "", 0, "8 x 32 tf32, K-major, swizzle 128B"),
        (f"!tt.tensordesc<1x128xbf16, {NVMMA}>", "", 1, "nearest tile is 8 x 128 bf16, K-major, swizzle 128B"),
        (CUTE, "--target 90a --address 1024", 0, "0x4000004000010040"),
        (HEAD.replace("16b", "8b") + "(_128,_128):(_128,_1)", "--type e2m1", 0, "padded packing of e2m1"),
        (OTHER_ORDER, "", 0, "with LBO 1024 and SBO 2048"),
        ("Sw<3,4,3>_smem_ptr[16b](0x420) o (_64,_16):(_64,_1)", "", 0, "0x4000404000010042"),
        (HEAD + "((_8,_16),_64):((_64,_0),_1)", "--strict", 1, "share an address"),
        (OTHER_ORDER, "--descriptor 0x4000408000400000", 1, "it is no Tile"),
        ("Sw<0,4,3> o smem_ptr[16b](unset) o (_128,_64):(_72,_1)", "", 1, f"swizzle 128B: {CUTE}"),
        (CUTE.replace("(_64,_1)", "(_72,_1)"), "", 1, "its rows are 144 bytes apart"),
        (HEAD + "(_128,_64,_2):(_64,_1,_8200)", "", 1, "stage 1 lies 16400 bytes on"),
        (HEAD + "((_4,_32),_64):((_64,_512),_1)", "", 1, "mn=4, k=0 lies at byte 1024"),
        (HEAD + "(_128,_64):(_128,_2)", "", 1, "adjacent neither"),
        (HEAD + "(_100,_64):(_64,_1)", "", 1, "Pad the shape to 104,64"),
        ("tensor<ptr<bf16, smem> o S<3,4,3> o 0 o (128,64):(64,1)>", "", 1, "Sw<3,4,3> of 16-bit elements"),
        ("smem_ptr[16b](0x480) o Sw<3,3,3> o _0 o (_128,_64):(_64,_1)", "", 1, "no multiple of 1024 bytes"),
        ("(128,64):(64,1)", "--type f16", 1, "If the pointer has a swizzle, give --swizzle 128B"),
        (NVMMA.replace("128", "0"), "--shape 128,64", 1, "its rows are 128 bytes apart"),
        ("(128,64):(64,1)", "", 2, "Give --type"),
        (HEAD + "(_64,_8):(_1,_64)", "", 2, "one swizzle atom"),
        (HEAD + "_4096:_1", "", 2, "Give --shape"),
        (HEAD + "((_8192,_1),_3):((_1,_0),_8192)", "", 2, "partitioned for a copy"),
        (CUTE, "--shape 64,64", 2, "the layout's is (128, 64)"),
        (CUTE, "--major mn", 2, "the layout's is k"),
        (CUTE, "--type e4m3", 2, "take 16 bits"),
        (DSL, "--type bf16", 2, "the layout's is f16"),
        (CUTE[:-4], "", 2, "Paste a whole line"),
        (CUTE[5:], "", 2, "paste the whole line"),
        (CUTE.replace(":(_64,_1)", ":(_64,_1,_2)"), "", 2, "not nested alike"),
        (HEAD + "(_99999,_99999):(_64,_1)", "", 2, "1048576 elements"),
        ("S<3,4,3> o 0 o (?{div=8},64):(64,1)", "", 2, "only at run time"),
        ("gmem_ptr[16b](0x7f00) o (128,64):(64,_1)", "", 2, "lies in gmem"),
        ("raw_ptr(0x400: f16, smem, align<16>) o (128,64):(64,1)", "", 2, "Give --swizzle"),
        (f"{CUTE}\n{CUTE.replace('128', '256')}", "", 2, "(_256,_64)"),
        (NVMMA, "", 2, "Give --shape"),
        (NVMMA, "--shape 128,32", 2, "needs a multiple of 64"),
        (NVMMA.replace("}", ", later = 1}"), "--shape 128,64", 2, "'later = 1'"),
        ("NVMMASharedLayout(WIDTH, 16)", "--shape 128,64", 2, "is no constant"),
    ],
)
def test_what_is_said(run, text, options, status, words):
    result = run("tile", "--from", text, *options.split())
    assert words in result.output and result.exit_code == status


def test_a_tile_from_text_says_what_was_assumed_and_equals_one_that_was_built():
    tile = Tile.from_text(CUTE)
    assert "so bf16 is assumed" in tile.findings[0].message
    assert tile == Tile(shape=(128, 64), type="bf16", major="k")
    assert Tile.from_text(CUTE, type="f16").findings == ()


def test_a_tile_prints_itself_for_those_who_have_it(run):
    options = ["tile", "--shape", "128,64", "--type", "f16", "--major", "k", "--json"]
    (record,) = records(run(*options))
    assert (record["cute"], record["triton"]) == (CUTE, f"!ttg.memdesc<128x64xf16, {NVMMA}, #ttg.shared_memory>")
    assert records(run(*options, "--swizzle", "none"))[0]["triton"] is None
    assert "Give --major, or a layout with --from" in run(*options[:5]).stderr


@pytest.mark.parametrize("text", [CUTE, DSL, NVMMA, GLUON, "smem_ptr[16b](0x7f7292139800) o (_128,_64):(_64,_1)"])
def test_decode_points_to_tile(run, text):
    for result in (run("decode", text), run("decode", input=text)):
        assert "gpudesc tile --from" in result.stderr and result.exit_code == 2
    assert run("decode", f"{text} desc=0x4000404000010040").exit_code == 0


@given(st.sampled_from(SAME_TILE), st.data())
def test_a_damaged_text_gives_a_result_or_a_message(case, data):
    text = case[0]
    for _ in range(2):
        start = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.sampled_from(["", "0", "1", "9", "-", ",", "(", ")", "[", "]", "x", "_", " ", "\n"]))
        text = text[:start] + patch + text[start + data.draw(st.integers(0, 3)) :]
    with contextlib.suppress(DescriptorError):
        found = read_text(text, target="sm_100a", shape=(128, 64) if "--shape" in case[1] else None)
        assert all(descriptor.pack() for _, descriptor in found.fit.slices(found.target))
