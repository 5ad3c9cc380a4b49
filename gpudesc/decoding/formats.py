"""Settles the format of a number, then its kind. A far-fetched legal reading must never hide an error."""

import functools
from typing import NamedTuple

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.known import KnownBits
from gpudesc.decoding import notes
from gpudesc.decoding.numbers import Number
from gpudesc.descriptors import class_named, to_format_name
from gpudesc.descriptors.instruction import class_for, mma_qualifiers
from gpudesc.descriptors.instruction_rules import PLAIN_KINDS
from gpudesc.descriptors.matrix import SMEM
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import hex_value
from gpudesc.targets import Target, to_target

_WORD = 0xFFFFFFFF
_HOPPER = (Target.SM_90, Target.SM_90A)
# Where one value is legal under several kinds, the kind with fewer type codes is the likelier match.
_KIND_ORDER = (Kind.F16, Kind.TF32, Kind.I8, Kind.TI16, Kind.MXF4, Kind.MXF4NVF4, Kind.F8F6F4, Kind.MXF8F6F4)


class Options(NamedTuple):
    """What the user has said about the values."""

    format: str | None
    kind: Kind | None
    cta_group: int | None
    ws: bool | None
    target: Target | None

    @classmethod
    def of(
        cls, format: str | None, kind: str | None, cta_group: int | None, ws: bool | None, target: str | None
    ) -> "Options":
        name = None if format is None else to_format_name(format)
        given = mma_qualifiers(cta_group=cta_group, ws=ws)
        if kind is not None or given:
            if name not in (None, "idesc"):
                raise bad_argument(f"kind, cta_group and ws describe an idesc, not the format {name}")
            name = "idesc"
        return cls(
            name,
            None if kind is None else to_kind(kind),
            given.get("cta_group"),
            given.get("ws"),
            None if target is None else to_target(target),
        )

    @property
    def qualifiers(self) -> Qualifiers:
        return mma_qualifiers(cta_group=self.cta_group, ws=self.ws)


@functools.lru_cache(maxsize=256)
def readings_of(number: Number, options: Options) -> tuple[Reading, ...]:
    name = options.format or _settle(number, options)
    if name == "idesc":
        return _instruction_readings(number, options)
    if class_named(name)._format.width == 32:
        if number.value >> 32:
            raise unreadable(f"{hex_value(number.value, 64)} exceeds the 32 bits of the format {name}")
        return (read(name, KnownBits.exactly(number.value, 32), None, options.target),)
    half = number.half
    if not half and number.width == 32 and name in ("smem", "wgmma"):
        half = "hi" if not options.format or _is_smem_high(number.value) or _is_wgmma_high(number.value) else "lo"
    if half:
        shift = 32 if half == "hi" else 0
        known = KnownBits(number.value << shift, _WORD << shift)
    else:
        known = KnownBits.exactly(number.value, 64)
    reading = read(name, known, None, options.target)
    return (
        with_findings(reading, *notes.for_matrix(reading, half, guessed=not options.format and not options.target)),
    )


def _settle(number: Number, options: Options) -> str:
    value, target = number.value, options.target
    # Hopper has no idesc, so there a word is one only if it has a shape.
    shaped = target not in _HOPPER or (value & 0x1F000000 and value & 0x7E0000)
    if number.width == 32 and not number.half and shaped and not _is_high_word(value):
        return "idesc"
    if target:
        return "wgmma" if target in _HOPPER else "smem"
    if number.half == "lo":
        return "smem"
    constant = SMEM.layout().constant
    return "smem" if constant and (value if number.width == 64 else value << 32) & constant.mask else "wgmma"


def _is_smem_high(word: int) -> bool:
    # An idesc has M where a high word has reserved bits, so the two cannot both be legal.
    return word & 0x1FC1C000 == 0x4000


def _is_wgmma_high(word: int) -> bool:
    stride = word & 0x3FFF
    return not word & 0x3FF1C000 and (bool(word >> 30) or (stride >= 8 and stride.bit_count() == 1))


def _is_high_word(word: int) -> bool:
    if _is_smem_high(word) or (_is_wgmma_high(word) and word >> 30):
        return True
    # A lone power of two is an unswizzled wgmma stride, unless it is the D type of an idesc without a shape.
    return _is_wgmma_high(word) and word == word & 0x3FFF and word not in (0x10, 0x20)


def _instruction_readings(number: Number, options: Options) -> tuple[Reading, ...]:
    value, extra = number.value, []
    if value >> 32:
        signed = value >> 31 == (1 << 33) - 1
        if not signed and (value & _WORD >= 1 << 24 or _is_high_word(value >> 32)):
            raise unreadable(
                f"{hex_value(value, 64)} exceeds the 32 bits of an instruction descriptor",
                "Leave out --kind, --cta-group and --as to read it as a shared-memory descriptor.",
            )
        value = value & _WORD if signed else value >> 32
        extra = [] if signed else [notes.upper_half(number.value)]
    known, given = KnownBits.exactly(value, 32), options.qualifiers

    def errors(kind: Kind, target: Target | None) -> int:
        return class_for(kind)._format.layout(target, kind).count_errors(known, given)

    counts = {kind: errors(kind, options.target) for kind in ([options.kind] if options.kind else _KIND_ORDER)}
    kinds = [kind for kind, count in counts.items() if not count]
    if not kinds:
        if value >> 17 & 0x7F == 64:
            # N=512 clears N and sets the bit above: one slip, though it shows as two errors where that bit is reserved.
            counts = {kind: count - (kind in PLAIN_KINDS) for kind, count in counts.items()}
        close = [kind for kind, count in counts.items() if count <= min(counts.values()) + 1]
        elsewhere = [kind for kind in close if any(not errors(kind, target) for target in SMEM.targets)]
        kinds = [min(elsewhere or close, key=lambda kind: counts[kind])]
    readings = [with_findings(read("idesc", known, kind, options.target, given), *extra) for kind in kinds]
    return tuple(sorted(readings, key=_oddness))


def _oddness(reading: Reading) -> int:
    return len(reading.findings) + (reading.kind is Kind.F16 and reading.fields["a_type"] != reading.fields["b_type"])
