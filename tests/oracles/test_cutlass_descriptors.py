"""The descriptors that LLVM never looks inside, against CUTLASS's own structs and builders."""

import itertools

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import BlockScaledDescriptor, InstructionDescriptor, SmemDescriptor, WgmmaDescriptor, ZeroColumnMask
from tests.oracles.compilers import build_with_cutlass, call

TYPES = {
    "f16": "half_t",
    "bf16": "bfloat16_t",
    "tf32": "tfloat32_t",
    "f32": "float",
    "u8": "uint8_t",
    "s8": "int8_t",
    "s32": "int32_t",
    "e4m3": "cutlass::float_e4m3_t",
    "e5m2": "cutlass::float_e5m2_t",
    "e2m3": "cutlass::detail::float_e2m3_unpacksmem_t",
    "e3m2": "cutlass::detail::float_e3m2_unpacksmem_t",
    "e2m1": "cutlass::detail::float_e2m1_unpacksmem_t",
    "ue8m0": "cutlass::float_ue8m0_t",
    "ue4m3": "cutlass::float_ue4m3_t",
}
SMALL = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]
# (kind, A, B, D or scale type)
COMBINATIONS = [
    ("f16", "f16", "f16", "f16"),
    ("tf32", "tf32", "tf32", "f32"),
    *itertools.product(["f16"], ["f16", "bf16"], ["f16", "bf16"], ["f32"]),
    *itertools.product(["f8f6f4"], SMALL, SMALL, ["f16", "f32"]),
    *itertools.product(["i8"], ["u8", "s8"], ["u8", "s8"], ["s32"]),
    *itertools.product(["mxf8f6f4"], SMALL, SMALL, ["ue8m0"]),
    ("mxf4", "e2m1", "e2m1", "ue8m0"),
    ("mxf4nvf4", "e2m1", "e2m1", "ue8m0"),
    ("mxf4nvf4", "e2m1", "e2m1", "ue4m3"),
]
FLAGS = ["transpose_a", "transpose_b", "negate_a", "negate_b", "sparse", "saturate"]


def shapes(kind):
    """Every (M, N) of the ISA's shape table, written out apart from the rules under test."""
    narrow = [8, 24, *range(16, 257, 16)] if kind == "i8" else range(8, 257, 8)
    found = [(m, n) for m in ([128] if kind.startswith("mx") else [64, 128]) for n in narrow]
    found += [(256, n) for n in range(0, 257, 32 if kind == "i8" else 16) if n]
    return found if kind.startswith("mx") else [*found, (32, 64), (32, 128), (32, 256)]


def instruction_cases():
    for kind, a, b, last in COMBINATIONS:
        base = {"kind": kind, "a_type": a, "b_type": b, "scale_type" if kind.startswith("mx") else "d_type": last}
        yield from (base | {"m": m, "n": n} for m, n in shapes(kind))
    for kind, a, b, last in {combination[0]: combination for combination in reversed(COMBINATIONS)}.values():
        base = {"kind": kind, "a_type": a, "b_type": b, "scale_type" if kind.startswith("mx") else "d_type": last}
        banned = {"i8": ("negate",), "mxf4": ("transpose", "saturate"), "mxf4nvf4": ("transpose", "saturate")}
        flags = [flag for flag in FLAGS if not flag.startswith(banned.get(kind, ("saturate",)))]
        for values in itertools.product([False, True], repeat=len(flags)):
            yield base | {"m": 128, "n": 128} | dict(zip(flags, values, strict=True))
        if not kind.startswith("mx"):
            yield from (base | {"m": 128, "n": 128, "max_shift": shift} for shift in (8, 16, 32))


def builder_call(case):
    fp4 = case["kind"] in ("mxf4", "mxf4nvf4")
    a, b = ("cutlass::float_e2m1_t" if fp4 else TYPES[case[name]] for name in ("a_type", "b_type"))
    majors = ["Major::MN" if case.get(f"transpose_{x}") else "Major::K" for x in "ab"]
    signs = ["ScaleIn::Neg" if case.get(f"negate_{x}") else "ScaleIn::One" for x in "ab"]
    common, sparse = [case["m"], case["n"], *majors, *signs], int(case.get("sparse", False))
    if "scale_type" in case:
        name, arguments = "make_instr_desc_block_scaled", [a, b, "float", TYPES[case["scale_type"]], *common, sparse]
    else:
        shift = f"MaxShift::MaxShift{case['max_shift']}" if "max_shift" in case else "MaxShift::NoShift"
        saturate = f"Saturate::{case.get('saturate', False)}"
        name, arguments = "make_instr_desc", [a, b, TYPES[case["d_type"]], *common, saturate, sparse, shift]
    return f"{name}<{', '.join(map(str, arguments))}>().desc_"


PROLOGUE = """
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cute/numeric/numeric_types.hpp>
#include <cute/arch/mma_sm90_desc.hpp>
#include <cute/arch/mma_sm100_desc.hpp>
using namespace cute;
using namespace cute::UMMA;
"""


def test_every_kind_type_and_shape_equals_the_builders(tmp_path):
    cases = list(instruction_cases())
    values = ",\n".join(map(builder_call, cases))
    source = f'{PROLOGUE} const uint32_t all[] = {{{values}}};\nint main() {{ for (auto v : all) printf("%u ", v); }}'
    expected = [int(value) for value in call([build_with_cutlass(source, tmp_path)]).split()]
    assert len(cases) > 6000
    for case, value in zip(cases, expected, strict=True):
        cls = BlockScaledDescriptor if "scale_type" in case else InstructionDescriptor
        assert cls(**case).pack() == value, case
        assert cls.unpack(value, kind=case["kind"]) == cls(**case)


STRUCTS = r"""
int main(int count, char** words) {
  unsigned long long v[16] = {}, out = 0;
  for (int i = 2; i < count; ++i) v[i - 2] = strtoull(words[i], nullptr, 10);
  if (!strcmp(words[1], "smem")) {
    const UMMA::LayoutType modes[] = {UMMA::LayoutType::SWIZZLE_NONE, UMMA::LayoutType::SWIZZLE_32B,
      UMMA::LayoutType::SWIZZLE_64B, UMMA::LayoutType::SWIZZLE_128B, UMMA::LayoutType::SWIZZLE_128B_BASE32B};
    SmemDescriptor d; d.version_ = 1;
    d.start_address_ = v[0]; d.leading_byte_offset_ = v[1]; d.stride_byte_offset_ = v[2]; d.base_offset_ = v[3];
    d.layout_type_ = uint8_t(modes[v[4]]);
    out = d.desc_;
  } else if (!strcmp(words[1], "wgmma")) {
    using L = SM90::GMMA::LayoutType;
    const L modes[] = {L::INTERLEAVE, L::B32, L::B64, L::B128};
    GmmaDescriptor d;
    d.bitfield.start_address_ = v[0]; d.bitfield.leading_byte_offset_ = v[1]; d.bitfield.stride_byte_offset_ = v[2];
    d.bitfield.base_offset_ = v[3]; d.bitfield.layout_type_ = uint8_t(modes[v[4]]);
    out = d.desc_;
  } else if (!strcmp(words[1], "mask")) {
    MaskAndShiftB d; d.uri[0] = d.uri[1] = 0;
    for (int i = 0; i < 4; ++i) { d.start_count_[i] = v[i]; d.first_span_ |= v[4 + i] << i; }
    d.nzm_ = v[8]; d.skip_span_ = v[9]; d.use_span_ = v[10]; d.shift_ = v[11];
    out = (unsigned long long)d.uri[1] << 32 | d.uri[0];
  } else if (!strcmp(words[1], "selector")) {
    auto d = make_instr_desc<half_t, half_t, float, 128, 128, Major::K, Major::K>();
    d.sparse_flag_ = 1; d.sparse_id2_ = v[0];
    out = d.desc_;
  } else {
    auto d = make_instr_desc_block_scaled<cutlass::float_e2m1_t, cutlass::float_e2m1_t, float, cutlass::float_ue8m0_t,
                                          128, 128, Major::K, Major::K>();
    d.a_sf_id_ = v[0]; d.b_sf_id_ = v[1]; d.k_size_ = 1;
    out = d.desc_;
  }
  printf("%llu", out);
}"""
SWIZZLES = ["none", "32B", "64B", "128B", "128B_atom32B"]


@pytest.fixture(scope="module")
def struct(tmp_path_factory):
    binary = build_with_cutlass(PROLOGUE + STRUCTS, tmp_path_factory.mktemp("structs"))
    return lambda name, *values: int(call([binary, name, *map(int, values)]))


@given(st.tuples(*[st.integers(0, 2**14 - 1)] * 3), st.integers(0, 7), st.integers(0, 4))
def test_matrix_descriptors_equal_the_structs(struct, units, base, mode):
    names = ["start_address", "leading_byte_offset", "stride_byte_offset"]
    fields = {name: 16 * unit for name, unit in zip(names, units, strict=True)}
    smem = SmemDescriptor(**fields, base_offset=base, swizzle=SWIZZLES[mode])
    assert smem.pack() == struct("smem", *units, base, mode)
    if mode < 4:
        wgmma = WgmmaDescriptor.unpack(struct("wgmma", *units, base, mode))
        assert wgmma == WgmmaDescriptor(**fields, base_offset=base, swizzle=SWIZZLES[mode]) == smem.to_wgmma()
        assert wgmma.to_smem() == smem
        assert smem.to_wgmma().pack() == wgmma.pack()


byte = st.integers(0, 255)


@given(st.tuples(*[byte] * 4, *[st.booleans()] * 5, byte, byte, st.integers(0, 32)))
def test_zero_column_mask_equals_the_struct(struct, values):
    mask = ZeroColumnMask(**dict(zip(attrs.fields_dict(ZeroColumnMask), values, strict=False)))
    assert mask.pack() == struct("mask", *values)
    assert ZeroColumnMask.unpack(mask.pack()) == mask


@pytest.mark.parametrize(("a", "b"), list(itertools.product(range(4), repeat=2)))
def test_run_time_fields_equal_the_structs(struct, a, b):
    shape = {"m": 128, "n": 128}
    sparse = InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", sparse=True, sparsity_selector=a, **shape)
    assert sparse.pack() == struct("selector", a)
    scaled = BlockScaledDescriptor(
        kind="mxf4", a_type="e2m1", b_type="e2m1", k=96, a_scale_id=a, b_scale_id=b, target="sm_103a", **shape
    )
    assert scaled.pack() == struct("scale-ids", a, b)
