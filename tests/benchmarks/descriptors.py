import ctypes
import sys
import tempfile

import attrs
import bitstring

from gpudesc import DescriptorError, SmemDescriptor
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of, own_layout
from gpudesc.samples.choices import Chooser
from gpudesc.samples.descriptors import Descriptors
from tests.benchmarks.by_hand import BY_HAND
from tests.benchmarks.measure import GPUDESC, best_times, faster, larger, peak_bytes, process, slower, typical_pair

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


# Beside a random value, each target and kind is timed with those of these that it has.
RARE = {
    "SmemDescriptor": [{"leading_mode": "absolute"}, {"start_address": 0x7FFF0, "lut_segment": 1}],
    "InstructionDescriptor": [{"sparse": True, "ws": True}, {"k": 64, "sparse": False, "cta_group": 2}],
    "BlockScaledDescriptor": [{"sparse": True}, {"k": [96, 128], "sparse": False, "cta_group": 2}],
}


def samples(cls):
    form, chooser = format_of(cls), Chooser.seeded(0)
    for target in form.targets:
        for kind in form.kinds or [None]:
            for pinned in [{}, *RARE.get(cls.__name__, [])]:
                try:
                    yield Descriptors(cls, {"target": target, "kind": kind, **pinned}).legal(chooser)
                except DescriptorError:
                    continue


def statements(made):
    """Ours and the baseline's, to pack and then to unpack. We get every field by keyword, and names as text."""
    layout = own_layout(made)
    given = {name: str(value) if isinstance(value, str) else value for name, value in attrs.asdict(made).items()}
    keywords = {name: f"{name}={value!r}" for name, value in given.items()}
    # The baseline gets its arguments by position, and the codes of whatever has a table.
    raw = [field.extract(made.pack()) if field.codes else given[name] for name, field in layout.fields.items()]
    stated = [keywords[name] for name in ("kind", "target") if name in keywords]
    return [
        f"cls({', '.join(keywords.values())}).pack()",
        f"pack({', '.join(map(str, raw))})",
        f"cls.unpack({made.pack()}, {', '.join(stated)})",
        f"unpack({made.pack()})",
    ]


def class_rows(cls):
    """The worst and the best kind and target, each way."""
    scope = dict(zip(["cls", "pack", "unpack"], [cls, *BY_HAND[cls.__name__]], strict=True))
    cases = list(samples(cls))
    texts = [statements(made) for made in cases]
    for made, (ours, theirs, our_reading, their_reading) in zip(cases, texts, strict=True):
        assert eval(ours, scope) == eval(theirs, scope) == made.pack()
        assert eval(our_reading, scope) == made
        assert len(eval(their_reading, scope)) == len(own_layout(made).fields)
    for what, pair in (("construct and pack", slice(0, 2)), ("unpack", slice(2, 4))):
        results = [(*typical_pair(*four[pair], scope), made) for four, made in zip(texts, cases, strict=True)]
        ranked = sorted(results, key=lambda result: result[0] / result[1])
        for rank, (ours, plain, made) in (("worst", ranked[-1]), ("best", ranked[0])):
            place = " ".join(filter(None, (own_layout(made).kind, made.target)))
            yield slower(f"`{cls.__name__}`, {what}, {rank} ({place})", ours, "unchecked shifts", plain)


class Idle:
    def __init__(self, *, column, lane, target):
        pass


def rows():
    for cls in CLASSES:
        yield from class_rows(cls)
    scope = {"Idle": Idle, "pack": BY_HAND["TmemAddress"][0]}
    idle, plain = typical_pair("Idle(column=300, lane=32, target='sm_100a')", "pack(300, 32)", scope)
    yield slower("A class with `TmemAddress`'s keywords that does nothing", idle, "unchecked shifts", plain)
    scope = globals() | {"S": SmemDescriptor}
    packs = [
        "S(start_address=1024, leading_byte_offset=16, stride_byte_offset=1024, base_offset=0,"
        " leading_mode='relative', swizzle='128B').pack()",
        *(f"{name}(1024, 16, 1024, 0, 0, 2)" for name in ("shifts", "with_ctypes", "with_bitstring")),
    ]
    assert {eval(statement, scope) for statement in packs} == {0x4000404000010040}
    unpacks = [f"{name}(0x4000404000010040)" for name in ("S.unpack", "unshifts", "from_ctypes", "from_bitstring")]
    for what, rivals in (
        ("`SmemDescriptor`, six fields, construct and pack", packs),
        ("`SmemDescriptor`, six fields, unpack", unpacks),
    ):
        ours, plain, struct, string = best_times(*rivals, number=5000, rounds=25, scope=scope)
        yield slower(what, ours, "unchecked shifts", plain)
        yield slower(what, ours, "unchecked ctypes", struct)
        yield faster(what, ours, "unchecked bitstring", string)
    with tempfile.TemporaryDirectory() as cache:
        # An installed package has its bytecode, whatever this checkout's environment says about writing any.
        installed = ["env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPYCACHEPREFIX={cache}"]
        decode = process(*installed, GPUDESC, "decode", "0x4000404000010040")
        ours, bare = best_times(decode, process(*installed, sys.executable, "-c", "import attrs"), rounds=25)
    yield slower("A `gpudesc decode` process, with cached bytecode", ours, "`import attrs`", bare)
    commands = process(GPUDESC, "decode", "0x4000404000010040"), process(sys.executable, "-c", "import attrs")
    ours, bare = best_times(*commands, rounds=25)
    yield slower("A `gpudesc decode` process, as this checkout runs", ours, "`import attrs`", bare)
    yield larger("Decode a million distinct lines", decode_peak(10**6), "a thousand", decode_peak(1000))
