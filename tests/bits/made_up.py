"""Formats that no GPU has, each beside the same format in plain integer arithmetic."""

from collections.abc import Callable
from typing import NamedTuple

import attrs
from bitstring import Bits

from gpudesc.bits.defaults import per_layout
from gpudesc.bits.field import FLAG, bits
from gpudesc.bits.format import Format
from gpudesc.findings import RULES
from gpudesc.targets import TCGEN05, WIDE_ADDRESSES


class MadeUp(NamedTuple):
    """`values` lists a field's telling values, the first of them legal. `pack` gives None for illegal fields."""

    form: Format
    values: dict[str, list[int]]
    pack: Callable
    unpack: Callable


def declared(record, name, width, **hooks):
    form = Format(name=name, title=name, source="a test", width=width, feature=TCGEN05, **hooks)
    form.declare(record)
    # Other tests list the rules of the product.
    for rule in form.rules.values():
        del RULES[rule.name]
    return form


@attrs.frozen(kw_only=True)
class Split:
    twice: bool = attrs.field(default=False, metadata=bits(4, codes=FLAG, about=""))
    parts: int = attrs.field(
        default=per_layout(lambda target, kind: 255 if target in WIDE_ADDRESSES else 7),
        metadata=bits((0, 3), (8, 11), about=""),
    )
    size: int = attrs.field(default=3, metadata=bits(31, 5, codes={0: 3, 1: 5, 2: 6}, doubled_by="twice", about=""))


def pack_split(twice, parts, size):
    sizes = [6, 10, 12] if twice else [3, 5, 6]
    if twice not in (0, 1) or not 0 <= parts < 256 or size not in sizes:
        return None
    return (
        parts % 16 + 16 * twice + 32 * (sizes.index(size) // 2) + 256 * (parts // 16) + 2**31 * (sizes.index(size) % 2)
    )


def unpack_split(value):
    twice = value // 16 % 2
    size = [3, 5, 6, 0][value // 2**31 + value // 32 % 2 * 2]
    return {"twice": twice, "parts": value % 16 + value // 256 % 16 * 16, "size": size << twice}


@attrs.frozen(kw_only=True)
class Ranged:
    count: int = attrs.field(default=1000, metadata=bits((0, 31), about=""))
    offset: int = attrs.field(default=0, metadata=bits((32, 59), unit=4, about=""))


def constrain_ranged(rules, target, kind):
    rule = RANGED.form.rules["range"]
    rules.require(rule, "count", range(1000, 3_000_000_001, 24))
    rules.require(rule, "offset", range(0, 2**20, 6), "with a large count", where={"count": range(2**31, 2**32)})


def pack_ranged(count, offset):
    if not (1000 <= count <= 3_000_000_000 and count % 24 == 16 and 0 <= offset < 2**30 and offset % 4 == 0):
        return None
    if count >= 2**31 and (offset >= 2**20 or offset % 6):
        return None
    return count + 2**30 * offset


def unpack_ranged(value):
    return {"count": value % 2**32, "offset": value // 2**32 % 2**28 * 4}


@attrs.frozen(kw_only=True)
class Wide:
    address: int = attrs.field(default=0, metadata=bits((0, 63), about=""))
    type: int = attrs.field(default=1, metadata=bits((68, 70), minus=1, about=""))
    stride: int = attrs.field(default=0, metadata=bits((96, 127), (224, 227), unit=16, about=""))
    dim: int = attrs.field(default=1, metadata=bits((256, 287), minus=1, about=""))
    straddler: int = attrs.field(default=0, metadata=bits((440, 459), about=""))
    last: bool = attrs.field(default=False, metadata=bits(1023, codes=FLAG, about=""))


WIDE_PARTS = "u1, u563, u20, u152, u32, u28, u4, u96, u32, u25, u3, u4, u64"


def constrain_wide(rules, target, kind):
    rule = WIDE.form.rules["range"]
    rules.require(rule, "type", range(1, 6))
    rules.require(rule, "straddler", [0, 255, 256, 2**20 - 1], where={"last": [True]})
    rules.require(rule, "stride", range(0, 2**40, 32), where={"type": [5]})


def pack_wide(address, type, stride, dim, straddler, last):
    fits = 0 <= address < 2**64 and 1 <= type <= 5 and 1 <= dim <= 2**32 and 0 <= straddler < 2**20 and last in (0, 1)
    if not fits or not 0 <= stride < 2**40 or stride % (32 if type == 5 else 16):
        return None
    if last and straddler not in (0, 255, 256, 2**20 - 1):
        return None
    high, low = divmod(stride // 16, 2**32)
    parts = [last, 0, straddler, 0, dim - 1, 0, high, 0, low, 0, type - 1, 0, address]
    lengths = [int(part[1:]) for part in WIDE_PARTS.split(", ")]
    return int("".join(f"{part:0{length}b}" for part, length in zip(parts, lengths, strict=True)), 2)


def unpack_wide(value):
    last, _, straddler, _, dim, _, high, _, low, _, rank, _, address = Bits(uint=value, length=1024).unpack(WIDE_PARTS)
    stride = 16 * (high * 2**32 + low)
    return {
        "address": address,
        "type": rank + 1,
        "stride": stride,
        "dim": dim + 1,
        "straddler": straddler,
        "last": last,
    }


SPLIT = MadeUp(
    declared(Split, "split", 32),
    {"twice": [0, 1, 1, 2], "parts": [0, 15, 16, 0xA5, 255, 256, -1], "size": [6, 3, 5, 10, 12, 4]},
    pack_split,
    unpack_split,
)
RANGED = MadeUp(
    declared(Ranged, "ranged", 64, constrain=constrain_ranged),
    {
        "count": [1000, 976, 1008, 1024, 2**31 - 16, 2**31 + 8, 2_999_999_992, 3_000_000_016, 2**32 + 1000],
        "offset": [0, 4, 6, 12, 2**20 - 4, 2**20 + 8, 2**30 - 4, 2**30, -4],
    },
    pack_ranged,
    unpack_ranged,
)
WIDE = MadeUp(
    declared(Wide, "wide", 1024, constrain=constrain_wide),
    {
        "address": [0, 0x7F00_0000_0040, 2**63, 2**64 - 1],
        "type": [1, 4, 5, 5, 6, 0],
        "stride": [0, 16, 2**36 - 32, 2**36, 2**40 - 16, 2**40, 8],
        "dim": [1, 4096, 2**32 - 1, 2**32, 2**32 + 1, 0],
        "straddler": [0, 255, 256, 0xABCDE, 2**20 - 1, 2**20],
        "last": [0, 1],
    },
    pack_wide,
    unpack_wide,
)
