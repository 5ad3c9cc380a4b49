import ctypes
import sys
import tempfile

import bitstring

from gpudesc import SmemDescriptor
from tests.benchmarks.measure import GPUDESC, best_times, faster, larger, peak_bytes, process, slower

FORMAT = "u3, u8, u1, u3, u3, u14, u2, u14, u2, u14"


def shifts(start, leading, stride, base, mode, swizzle):
    return (
        (start >> 4 & 0x3FFF)
        | (leading >> 4 & 0x3FFF) << 16
        | (stride >> 4 & 0x3FFF) << 32
        | 1 << 46
        | (base & 7) << 49
        | (mode & 1) << 52
        | (swizzle & 7) << 61
    )


def unshifts(v):
    return (v & 0x3FFF) << 4, (v >> 16 & 0x3FFF) << 4, (v >> 32 & 0x3FFF) << 4, v >> 49 & 7, v >> 52 & 1, v >> 61 & 7


class Struct(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64, width)
        for name, width in zip("abcdefghij", (14, 2, 14, 2, 14, 3, 3, 1, 8, 3), strict=True)
    ]


def with_ctypes(start, leading, stride, base, mode, swizzle):
    return int.from_bytes(Struct(start >> 4, 0, leading >> 4, 0, stride >> 4, 1, base, mode, 0, swizzle), "little")


def from_ctypes(value):
    s = Struct.from_buffer_copy(value.to_bytes(8, "little"))
    return s.a << 4, s.c << 4, s.e << 4, s.g, s.h, s.j


def with_bitstring(start, leading, stride, base, mode, swizzle):
    return bitstring.pack(FORMAT, swizzle, 0, mode, base, 1, stride >> 4, 0, leading >> 4, 0, start >> 4).uint


def from_bitstring(value):
    return bitstring.Bits(uint=value, length=64).unpack(FORMAT)


def decode_peak(lines):
    with tempfile.TemporaryFile("w+") as log:
        log.writelines(f"{0x4000404000000000 | i % 1000 << 16 | i // 1000:#x}\n" for i in range(lines))
        log.seek(0)
        return peak_bytes(GPUDESC, "decode", "--json", stdin=log)


def rows():
    scope = globals() | {"S": SmemDescriptor}
    packs = [
        "S(start_address=1024, leading_byte_offset=16, stride_byte_offset=1024, base_offset=0,"
        " leading_mode='relative', swizzle='128B').pack()",
        *(f"{name}(1024, 16, 1024, 0, 0, 2)" for name in ("shifts", "with_ctypes", "with_bitstring")),
    ]
    assert {eval(statement, scope) for statement in packs} == {0x4000404000010040}
    unpacks = [f"{name}(0x4000404000010040)" for name in ("S.unpack", "unshifts", "from_ctypes", "from_bitstring")]
    for what, statements in (("Construct, check and pack", packs), ("Unpack and check", unpacks)):
        ours, plain, struct, string = best_times(*statements, number=5000, rounds=25, scope=scope)
        yield slower(what, ours, "unchecked shifts", plain)
        yield slower(what, ours, "unchecked ctypes", struct)
        yield faster(what, ours, "unchecked bitstring", string)
    commands = process(GPUDESC, "decode", "0x4000404000010040"), process(sys.executable, "-c", "import attrs")
    ours, bare = best_times(*commands, rounds=25)
    yield slower("A `gpudesc decode` process", ours, "`import attrs`", bare)
    yield larger("Decode a million distinct lines", decode_peak(10**6), "a thousand", decode_peak(1000))
