"""Descriptor values for the tables, packed by the independent codec, and the tables whose rows are such values."""

import functools
from typing import NamedTuple

from tests.boundaries.codec import CODECS
from tests.boundaries.names import FP4_KINDS
from tests.boundaries.table import Table

USUAL_TYPES = {
    "f16": {"a_type": "f16", "b_type": "f16", "d_type": "f32"},
    "tf32": {"a_type": "tf32", "b_type": "tf32", "d_type": "f32"},
    "f8f6f4": {"a_type": "e4m3", "b_type": "e4m3", "d_type": "f32"},
    "i8": {"a_type": "s8", "b_type": "s8", "d_type": "s32"},
    "ti16": {"a_type": "s1z4m11", "b_type": "s1z4m11", "d_type": "s32"},
    "mxf8f6f4": {"a_type": "e4m3", "b_type": "e4m3", "scale_type": "ue8m0"},
    "mxf4": {"a_type": "e2m1", "b_type": "e2m1", "scale_type": "ue8m0"},
    "mxf4nvf4": {"a_type": "e2m1", "b_type": "e2m1", "scale_type": "ue8m0"},
}


def home_of(kind):
    """The first target that has a kind."""
    return "sm_107a" if kind == "ti16" else "sm_100a"


@functools.cache
def idesc(kind, target=None, **fields):
    """A dense, K-major 128 x 128 MMA at the base K, but for `fields`."""
    usual = {"m": 128, "n": 128, **USUAL_TYPES[kind]}
    if kind in FP4_KINDS and target == "sm_107a":
        usual["sparsity_version"] = 1
    return CODECS["idesc", kind].encode(usual | fields)


@functools.cache
def matrix(format, start=0, lbo=16, sbo=1024, swizzle="128B", **fields):
    """A shared-memory descriptor of the format "smem" or "wgmma"."""
    values = {"start_address": start, "leading_byte_offset": lbo, "stride_byte_offset": sbo, "swizzle": swizzle}
    if format == "smem":
        values["version"] = 1
    return CODECS[format, None].encode(values | fields)


class Packed(NamedTuple):
    """A value of a class, and the arguments of its `check`."""

    cls: type
    value: int
    target: str
    kind: str | None = None
    qualifiers: dict | None = None


def with_bit(value, bit):
    return value if bit is None else value | 1 << bit


class PackedTable(Table):
    """Decorates a function that returns a `Packed`."""

    def findings(self, arguments):
        packed = self.ask(**arguments)
        kind = {"kind": packed.kind} if packed.kind else {}
        return packed.cls.unpack(packed.value, target=packed.target, **kind).check(**packed.qualifiers or {})
