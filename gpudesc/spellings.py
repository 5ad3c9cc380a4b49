"""The names that CUDA, CuTe, Triton, MLIR, NumPy and PyTorch give to types, swizzles, targets and major-ness.

Every class and command falls back on this table for a name that is not PTX's own. Case, underscores and a namespace
such as `cutlass::` or `torch.` do not count.
"""

import functools
import re

# Left out on purpose: the "fnuz" types, Triton's fp8e4b8, fp8e4b15 and fp8e5b16, and the float8_e4m3 of ml_dtypes and
# MLIR. They encode other values than any type that a tensor core reads.
_TYPES = {
    "f16": "fp16 float16 half",
    "bf16": "bfloat16",
    "tf32": "tfloat32 tensorfloat32",
    "f32": "fp32 float32 float",
    "f64": "fp64 float64 double",
    "e4m3": "float8_e4m3fn f8E4M3FN float_e4m3 fp8_e4m3 fp8e4nv float8e4nv",
    "e5m2": "float8_e5m2 f8E5M2 float_e5m2 fp8_e5m2 fp8e5 float8e5",
    "e2m3": "float6_e2m3fn f6E2M3FN float_e2m3 fp6_e2m3",
    "e3m2": "float6_e3m2fn f6E3M2FN float_e3m2 fp6_e3m2",
    "e2m1": "float4_e2m1fn f4E2M1FN float_e2m1 fp4_e2m1 float4_e2m1fn_x2",
    "ue8m0": "float8_e8m0fnu f8E8M0FNU float_ue8m0 fp8_e8m0",
    "ue4m3": "float_ue4m3",
    "b1": "uint1",
    "u8": "uint8 ui8 unsigned_char",
    "s8": "int8 si8 i8 signed_char",
    **{f"u{bits}": f"uint{bits} ui{bits}" for bits in (16, 32, 64)},
    **{f"s{bits}": f"int{bits} si{bits} i{bits}" for bits in (16, 32, 64)},
}
# CuTe's swizzles are those of byte addresses. Mosaic and DeepGEMM call rows of 16 bytes a swizzle of 16.
_SWIZZLES = {
    "none": "0 16 <0,4,3> no_swizzle disable inter interleave",
    "32B": "32 B32 <1,4,3>",
    "64B": "64 B64 <2,4,3>",
    "96B": "96 B96",
    "128B": "128 B128 <3,4,3>",
    "128B_atom32B": "<2,5,2> 128_32B 128B_base32B",
    "128B_atom32B_flip8B": "",
    "128B_atom64B": "",
}
_MAJORS = {"k": "k_major", "mn": "mn_major m_major n_major m n"}

_NAMESPACE = r"^(?:[a-z_]\w*+(?:::|\.))+"


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _by_spelling(table: dict[str, str]) -> dict[str, str]:
    return {_squeezed(spelling): own for own, others in table.items() for spelling in (own, *others.split())}


# By what is named: the table, and the prefixes and suffixes that say nothing more.
_TYPE_NAMES = _by_spelling(_TYPES), r"^(?:__nv_|nv_|cu_tensor_map_data_type_)|_t$"
_NAMES = {
    "type": _TYPE_NAMES,
    "data type": _TYPE_NAMES,
    "swizzle": (_by_spelling(_SWIZZLES), r"^(?:(?:k|mn)_)?(?:(?:cu_tensor_map_|k)?swizzle|sw|s(?=<))?|\{\}$"),
    "major-ness": (_by_spelling(_MAJORS), r"^$"),
}


@functools.lru_cache(maxsize=256)
def own_name(noun: str, name: str) -> str:
    """PTX's name for a "type", "swizzle", "target" or "major-ness" as another tool spells it. Others stay unchanged."""
    bare = re.sub(_NAMESPACE, "", name.strip().lower())
    if noun == "target":
        number = re.fullmatch(r"(?:sm|compute)?(\d{1,2})\.?(\d[af]?)(?:real|virtual)?", _squeezed(bare))
        return f"sm_{number[1]}{number[2]}" if number else name
    if noun not in _NAMES:
        return name
    table, affixes = _NAMES[noun]
    return table.get(_squeezed(re.sub(affixes, "", bare)), name)
