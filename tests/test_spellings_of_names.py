"""Every class and command takes the names that other tools give to types, swizzles and targets."""

import enum
import sys

import numpy as np
import pytest

from gpudesc import DescriptorError, InstructionDescriptor, SmemDescriptor, Target, WgmmaDescriptor
from gpudesc import intrinsics as I
from gpudesc.memory import Layout, Tile, TiledMap, read_dumps
from tests.oracles.compilers import call
from tests.support import DATA, ROOT, records

TYPES = {
    "f16": "__half half_t cutlass::half_t at::Half tl.float16 Float16 fp16",
    "bf16": "__nv_bfloat16 nv_bfloat16 cutlass::bfloat16_t BFloat16 jnp.bfloat16 CU_TENSOR_MAP_DATA_TYPE_BFLOAT16",
    "f32": "float Float32 torch.float",
    "tf32": "cute::tfloat32_t cutlass.TFloat32",
    "e4m3": "fp8e4nv tl.float8e4nv Float8E4M3FN f8E4M3FN __nv_fp8_e4m3 cutlass::float_e4m3_t torch.float8_e4m3fn",
    "e5m2": "fp8e5 Float8E5M2 f8E5M2 __nv_fp8_e5m2",
    "e2m1": "Float4E2M1FN f4E2M1FN cutlass::float_e2m1_t __nv_fp4_e2m1",
    "s8": "int8_t i8 Int8",
    "u8": "std::uint8_t ui8 Uint8 unsigned_char",
}
SWIZZLES = {
    "none": [0, "0", 16, "Sw<0,4,3>", "SWIZZLE_NONE", "UMMA::LayoutType::SWIZZLE_NONE", "INTERLEAVE", "K_INTER"],
    "32B": [32, "S<1,4,3>", "SW32", "tcgen05.SmemLayoutAtomKind.MN_SW32"],
    "64B": [np.int64(64), "cute::Swizzle<2, 4, 3>{}", "CU_TENSOR_MAP_SWIZZLE_64B"],
    "128B": [128, " 128", "SWIZZLE_128B", "Sw<3,4,3>", "LayoutType::B128", enum.IntEnum("Mode", "SWIZZLE_128B")(1)],
}
MAP = {"dims": [256, 256], "box": [16, 16]}


def refusal(function, *arguments, **keywords):
    with pytest.raises(DescriptorError) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


@pytest.mark.parametrize("own", TYPES)
def test_types(own):
    for name in TYPES[own].split():
        assert Tile(shape=(128, 128), type=name, major="k").type == own
        assert TiledMap(type=name, dims=[256], box=[64]) == TiledMap(type=own, dims=[256], box=[64])


def test_every_class_and_command_has_the_same_types(run):
    name = "__nv_bfloat16"
    assert InstructionDescriptor(kind="f16", a_type=name, b_type=name, m=128, n=64).a_type == "bf16"
    assert I.BulkReduce(dst="%d", src="%s", size=16, reduction="add", type=name).type == "bf16"
    assert I.TensorMapReplace(tensor_map="%m", field="elemtype", value=name).value == 10
    options = ["--kind", "f16", "--a-type", name, "--b-type", name, "--d-type", "float", "--m", 128, "--n", 256]
    assert run("encode", "idesc", *options, "--target", "100a").stdout == "0x08400490\n"


@pytest.mark.parametrize("name", ["fp8e4b8", "fp8e4b15", "f8E4M3FNUZ", "float8_e4m3", "f8E4M3", float, int])
def test_types_that_only_sound_like_ours_are_refused(name):
    assert "unknown type" in refusal(Tile, shape=(128, 128), type=name, major="k")
    assert "unknown data type" in refusal(TiledMap, type=name, **MAP)


@pytest.mark.oracle
def test_a_map_refuses_the_dtype_of_an_array_that_is_not_packed_as_it_counts():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    for dtype in (np.dtype(ml_dtypes.float4_e2m1fn), "torch.float4_e2m1fn_x2"):
        assert "sizes in 4-bit elements" in refusal(TiledMap, type=dtype, **MAP)


@pytest.mark.parametrize("own", SWIZZLES)
def test_swizzles(own):
    for name in SWIZZLES[own]:
        made = [SmemDescriptor(swizzle=name), WgmmaDescriptor(swizzle=name), TiledMap(type="f16", swizzle=name, **MAP)]
        made.append(Tile(shape=(64, 64), type="f16", major="k", swizzle=name))
        assert {each.swizzle for each in made} == {own}
    assert I.TensorMapReplace(tensor_map="%m", field="swizzle_mode", value="SWIZZLE_128B").value == 3


def test_a_number_that_is_a_code_is_ambiguous_except_in_a_tensor_map():
    for code in (1, 2, "3", 6):
        assert f"swizzle {code} is ambiguous" in refusal(SmemDescriptor, swizzle=code)
    assert TiledMap(type="f16", swizzle=2, **MAP).swizzle == "64B"
    for other in (False, 128.0, 256, "Sw<3,3,3>"):
        assert "input.argument" in refusal(SmemDescriptor, swizzle=other)


def test_a_width_that_was_passed_to_the_driver_or_stands_in_ptx_is_still_an_error():
    arguments = list(TiledMap(type="f16", address=0, **MAP).pack())
    arguments[-3] = 128
    assert "swizzle is 128, must be 0 to 6" in refusal(TiledMap.unpack, arguments)
    lines = (DATA / "dumps" / "cutlass.log").read_text().splitlines()
    (report,) = read_dumps("swizzle        128" if line.startswith("swizzle") else line for line in lines)
    assert "swizzle is 128, must be 0 to 6" in [finding.message for finding in report.findings]
    (finding,) = I.parse("tensormap.replace.tile.swizzle_mode.global.b1024.b32 [m], 128;").findings
    assert "must be one of the constants" in finding.message


def test_targets_and_major_ness(run):
    for name in ("90a", "compute_90a", "sm90a", "9.0a", "Arch.sm_90a", "90a-real"):
        assert Target(name) is Tile(shape=(64, 64), type="f16", major="k", target=name).target is Target.SM_90A
    assert records(run("decode", "0x4000004000010040", "--target", "compute_90a", "--json"))
    assert "unknown target '80'" in run("decode", "0", "--target", "80").stderr
    for name, own in {"UMMA::Major::MN": "mn", "OperandMajorMode.K": "k", "K-major": "k"}.items():
        assert Layout(0x4000404000010040, type="f16", major=name, shape=(64, 16)).major == own


TYPED = """
from gpudesc import Major, SmemDescriptor
from gpudesc.memory import Layout, Tile

Tile(shape=(64, 64), type="__nv_bfloat16", major={major}, swizzle=128, target="90a")
Layout(0, type="BF16", major={major}, shape=(64, 16))
SmemDescriptor(swizzle=128).check(major={major})
"""


@pytest.mark.oracle
def test_type_checkers_refuse_a_major_ness_that_is_none(tmp_path):
    pytest.importorskip("mypy")
    majors = ['"k"', '"K"', '"mn"', '"MN"', '"m"', '"n"', "Major.K", 'Major("mn")']
    right = "".join(TYPED.format(major=major) for major in majors)
    # An ignore that is not needed is an error under --strict.
    wrong = TYPED.format(major='"row"').replace(")\n", ")  # type: ignore[arg-type]\n")
    (tmp_path / "user.py").write_text(right + wrong)
    options = ["--strict", "--follow-imports=silent", "--cache-dir", tmp_path]
    assert "Success" in call([sys.executable, "-m", "mypy", *options, tmp_path / "user.py"], cwd=ROOT)
