"""The descriptors' bit layouts, typed from the tables of PTX ISA 9.4 and packed by bitstring. It does not use gpudesc.

A layout lists (name, width) from bit 0 upwards. A code is what a field's bits hold, and a value is what that means.
"""

import bitstring

from tests.boundaries.names import FP4_KINDS, PLAIN_KINDS, SM_107

# Table 49. Before sm_107 both addresses have 14 bits.
SMEM = [
    ("start_address", 14),
    ("start_address.high", 1),
    ("reserved.15", 1),
    ("leading_byte_offset", 14),
    ("leading_byte_offset.high", 1),
    ("reserved.31", 1),
    ("stride_byte_offset", 14),
    ("version", 3),
    ("base_offset", 3),
    ("leading_mode", 1),
    ("lut_segment", 1),
    ("reserved.54", 7),
    ("swizzle", 3),
]
# 9.7.17.5.1.2.2.
WGMMA = [
    ("start_address", 14),
    ("reserved.14", 2),
    ("leading_byte_offset", 14),
    ("reserved.30", 2),
    ("stride_byte_offset", 14),
    ("reserved.46", 3),
    ("base_offset", 3),
    ("reserved.52", 10),
    ("swizzle", 2),
]
# Table 51.
IDESC_PLAIN = [
    ("sparsity_selector", 2),
    ("sparse", 1),
    ("saturate", 1),
    ("d_type", 2),
    ("reserved.6", 1),
    ("a_type", 3),
    ("b_type", 3),
    ("negate_a", 1),
    ("negate_b", 1),
    ("transpose_a", 1),
    ("transpose_b", 1),
    ("n", 6),
    ("reserved.23", 1),
    ("m", 5),
    ("k", 1),
    ("max_shift", 2),
]
# Table 52.
IDESC_MXF8F6F4 = [
    ("reserved.0", 2),
    ("sparse", 1),
    ("reserved.3", 1),
    ("b_scale_id", 2),
    ("reserved.6", 1),
    ("a_type", 3),
    ("b_type", 3),
    ("negate_a", 1),
    ("negate_b", 1),
    ("transpose_a", 1),
    ("transpose_b", 1),
    ("n", 6),
    ("scale_type", 1),
    ("reserved.24", 2),
    ("a_scale_lanes", 1),
    ("m", 2),
    ("a_scale_id", 2),
    ("k", 1),
]
# Table 53.
IDESC_FP4 = [
    ("reserved.0", 2),
    ("sparse", 1),
    ("k.high", 1),
    ("b_scale_id", 2),
    ("reserved.6", 1),
    ("a_type", 3),
    ("b_type", 2),
    ("sparsity_version", 1),
    ("negate_a", 1),
    ("negate_b", 1),
    ("transpose_a", 1),
    ("transpose_b", 1),
    ("n", 6),
    ("scale_type", 1),
    ("scale_type.high", 1),
    ("reserved.25", 1),
    ("a_scale_lanes", 1),
    ("m", 2),
    ("a_scale_id", 2),
    ("k", 1),
]
# Table 54.
ZERO_COLUMN_MASK = [
    *((f"start_count{index}", 8) for index in range(4)),
    *((f"first_span{index}", 1) for index in range(4)),
    ("reserved.36", 3),
    ("non_zero_mask", 1),
    ("skip_span", 8),
    ("use_span", 8),
    ("column_shift", 6),
    ("reserved.62", 2),
]
# 9.7.18.1.
TMEM = [("column", 16), ("lane", 16)]

SMALL_FLOATS = {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"}
INPUT_TYPES = {
    "tf32": {2: "tf32"},
    "f16": {0: "f16", 1: "bf16"},
    "f8f6f4": SMALL_FLOATS,
    "i8": {0: "u8", 1: "s8"},
    "ti16": {3: "s1z4m11"},
    "mxf8f6f4": SMALL_FLOATS,
    "mxf4": {1: "e2m1"},
    "mxf4nvf4": {1: "e2m1"},
}
D_TYPES = {
    "tf32": {1: "f32"},
    "f16": {0: "f16", 1: "f32"},
    "f8f6f4": {0: "f16", 1: "f32"},
    "i8": {2: "s32"},
    "ti16": {2: "s32"},
}
SCALE_TYPES = {"mxf8f6f4": {1: "ue8m0"}, "mxf4": {1: "ue8m0"}, "mxf4nvf4": {0: "ue4m3", 1: "ue8m0", 2: "ue5m3"}}
# A sparse MMA has twice the K.
DENSE_K = {
    "tf32": {0: 8},
    "f16": {0: 16},
    "f8f6f4": {0: 32, 1: 64},
    "i8": {0: 32},
    "ti16": {0: 16},
    "mxf8f6f4": {0: 32, 1: 64},
    "mxf4": {0: 64, 1: 96, 2: 128},
    "mxf4nvf4": {0: 64, 1: 96, 2: 128},
}

# The parts that only some targets have. Elsewhere their bits are reserved.
ONLY_ON = dict.fromkeys(
    [
        "start_address.high",
        "leading_byte_offset.high",
        "lut_segment",
        "k",
        "k.high",
        "scale_type.high",
        "a_scale_lanes",
    ],
    SM_107,
)
ONLY_ON_FOR_FP4 = ONLY_ON | {"k": ["sm_103a", "sm_103f", *SM_107]}

BYTE_UNITS = {"start_address": 16, "leading_byte_offset": 16, "stride_byte_offset": 16}


class Codec:
    """A field has a table of codes in `tables`, a multiplier in `units`, or else means its code."""

    def __init__(self, layout, tables, units, only_on=ONLY_ON):
        self.widths = dict(layout)
        self.width = sum(self.widths.values())
        self.tables, self.units, self.only_on = tables, units, only_on
        self.fields = [name for name in self.widths if "." not in name]
        # bitstring puts the first token in the highest bits.
        self.downwards = list(reversed(self.widths))
        self.tokens = ", ".join(f"u{self.widths[name]}" for name in self.downwards)

    def is_reserved(self, part, target):
        if part in self.only_on:
            return target not in self.only_on[part]
        return part.startswith("reserved")

    def split(self, number):
        """The bits of each part of the layout."""
        found = bitstring.Bits(u=number, length=self.width).unpack(self.tokens)
        return dict(zip(self.downwards, found, strict=True))

    def join(self, parts):
        return bitstring.pack(self.tokens, *(parts.get(name, 0) for name in self.downwards)).u

    def decode(self, number, target):
        """The value of each field, or None for a code without a meaning."""
        parts = {part: bits for part, bits in self.split(number).items() if not self.is_reserved(part, target)}
        values = {}
        for name in self.fields:
            code = parts.get(name, 0) + (parts.get(f"{name}.high", 0) << self.widths[name])
            if name in self.tables:
                values[name] = self.tables[name].get(code)
            else:
                values[name] = code * self.units.get(name, 1)
        if values.get("sparse") and values["k"]:
            values["k"] *= 2
        return values

    def encode(self, values):
        """Fields that are left out have code 0. Text such as "code 3" gives a field that very code."""
        parts = {}
        for name, value in values.items():
            code = self.code_of(name, value, values.get("sparse"))
            if f"{name}.high" in self.widths:
                parts[f"{name}.high"], parts[name] = divmod(code, 1 << self.widths[name])
            else:
                parts[name] = code
        if unknown := parts.keys() - self.widths.keys():
            raise ValueError(f"the layout has no {unknown}")
        return self.join(parts)

    def code_of(self, name, value, sparse):
        if str(value).startswith("code "):
            return int(value.removeprefix("code "))
        if name == "k" and sparse:
            value /= 2
        if name in self.tables:
            return {meaning: code for code, meaning in self.tables[name].items()}[value]
        code, rest = divmod(value, self.units.get(name, 1))
        if rest:
            raise ValueError(f"{name} cannot hold {value}")
        return code


def instruction_codec(kind):
    tables = {"a_type": INPUT_TYPES[kind], "b_type": INPUT_TYPES[kind], "k": DENSE_K[kind]}
    if kind in PLAIN_KINDS:
        tables |= {"d_type": D_TYPES[kind], "max_shift": {0: 0, 1: 8, 2: 16, 3: 32}}
        return Codec(IDESC_PLAIN, tables, {"m": 16, "n": 8})
    tables |= {"scale_type": SCALE_TYPES[kind], "a_scale_lanes": {0: 32, 1: 128}}
    if kind in FP4_KINDS:
        return Codec(IDESC_FP4, tables, {"m": 128, "n": 8}, ONLY_ON_FOR_FP4)
    return Codec(IDESC_MXF8F6F4, tables, {"m": 128, "n": 8})


SMEM_CODES = {
    "leading_mode": {0: "relative", 1: "absolute"},
    "swizzle": {0: "none", 1: "128B_atom32B", 2: "128B", 4: "64B", 6: "32B"},
}
WGMMA_CODES = {"swizzle": {0: "none", 1: "128B", 2: "64B", 3: "32B"}}

# By format and kind.
CODECS = {
    ("smem", None): Codec(SMEM, SMEM_CODES, BYTE_UNITS),
    ("wgmma", None): Codec(WGMMA, WGMMA_CODES, BYTE_UNITS),
    ("zero-column-mask", None): Codec(ZERO_COLUMN_MASK, {}, {}),
    ("tmem", None): Codec(TMEM, {}, {}),
    **{("idesc", kind): instruction_codec(kind) for kind in INPUT_TYPES},
}
