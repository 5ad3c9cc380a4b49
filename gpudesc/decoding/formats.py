"""Decides which format a number has and, for an instruction descriptor, which kinds it may have.

The format is chosen first, by the number's width and marker bits, so that a far-fetched legal reading in another
format never hides an error.
"""

import functools
from typing import NamedTuple

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.halves import HALF_BITS, HIGH_HALF, LOW_HALF, WHOLE_BITS, high_half, low_half
from gpudesc.bits.known import KnownBits, signed
from gpudesc.decoding.notes import for_matrix, upper_half
from gpudesc.decoding.numbers import Number
from gpudesc.descriptors import format_named, to_format_name
from gpudesc.descriptors.instruction import PLAIN, mma_qualifiers
from gpudesc.descriptors.instruction_rules import PLAIN_KINDS
from gpudesc.descriptors.matrix import SMEM, SMEM_VERSION, WGMMA_MATRIX
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import Finding, bad_argument, unreadable
from gpudesc.phrases import hex_value
from gpudesc.targets import Target, to_target

# The masks of a matrix descriptor's fields, as they lie in its high word.
_SMEM_OUTSIDE_FIELDS = high_half(~SMEM.field_bits)
_SMEM_VERSION = high_half(SMEM_VERSION.pattern)
_WGMMA_OUTSIDE_FIELDS = high_half(~WGMMA_MATRIX.field_bits)
_WGMMA_SWIZZLE = high_half(WGMMA_MATRIX.field("swizzle").mask)
_WGMMA_STRIDE = high_half(WGMMA_MATRIX.field("stride_byte_offset").mask)
# The code of the smallest stride, one core matrix of 128 bytes.
_LEAST_STRIDE = 8
_M = PLAIN.field("m")
_N = PLAIN.field("n")
_D_TYPE = PLAIN.field("d_type")

_HOPPER = (Target.SM_90, Target.SM_90A)
# Where one value is legal under several kinds, the kind with fewer type codes is the likelier match.
_KIND_ORDER = (Kind.F16, Kind.TF32, Kind.I8, Kind.TI16, Kind.MXF4, Kind.MXF4NVF4, Kind.F8F6F4, Kind.MXF8F6F4)


class Options(NamedTuple):
    """The format, kind, qualifiers and target that the user gave. Each is None if it was left open."""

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
            cta_group,
            None if ws is None else bool(ws),
            None if target is None else to_target(target),
        )

    @property
    def qualifiers(self) -> Qualifiers:
        return mma_qualifiers(cta_group=self.cta_group, ws=self.ws)


@functools.lru_cache(maxsize=256)
def readings_of(number: Number, options: Options) -> tuple[Reading, ...]:
    """The readings of a number, likeliest first."""
    name = options.format or _likely_format(number, options)
    if name == "idesc":
        return _instruction_readings(number, options)
    if format_named(name).width == HALF_BITS:
        if high_half(number.value):
            raise unreadable(f"{hex_value(number.value, WHOLE_BITS)} exceeds the 32 bits of the format {name}")
        return (read(name, KnownBits.exactly(number.value, HALF_BITS), None, options.target),)
    half = _half_of(number, name, options)
    if half == "hi":
        known = KnownBits(number.value << HALF_BITS, HIGH_HALF)
    elif half == "lo":
        known = KnownBits(number.value, LOW_HALF)
    else:
        known = KnownBits.exactly(number.value, WHOLE_BITS)
    reading = read(name, known, None, options.target)
    is_guessed = not options.format and not options.target
    return (with_findings(reading, *for_matrix(reading, half, guessed=is_guessed)),)


def _half_of(number: Number, format_name: str, options: Options) -> str:
    """Which half of a 64-bit format a number is: "hi", "lo", or "" for the whole."""
    if number.half or number.width != HALF_BITS or format_name not in ("smem", "wgmma"):
        return number.half
    if not options.format or _is_smem_high(number.value) or _is_wgmma_high(number.value):
        return "hi"
    return "lo"


def _likely_format(number: Number, options: Options) -> str:
    value, target = number.value, options.target
    # Hopper has no idesc, so there a word is one only if it has a shape.
    may_be_idesc = target not in _HOPPER or (value & _M.mask and value & _N.mask)
    if number.width == HALF_BITS and not number.half and may_be_idesc and not _is_high_word(value):
        return "idesc"
    if target:
        return "wgmma" if target in _HOPPER else "smem"
    if number.half == "lo":
        return "smem"
    whole = value if number.width == WHOLE_BITS else value << HALF_BITS
    return "smem" if whole & SMEM_VERSION.span.mask else "wgmma"


def _is_smem_high(word: int) -> bool:
    # An idesc has M where a high word has reserved bits, so the two cannot both be legal.
    return word & _SMEM_OUTSIDE_FIELDS == _SMEM_VERSION


def _is_wgmma_high(word: int) -> bool:
    if word & _WGMMA_OUTSIDE_FIELDS:
        return False
    stride = word & _WGMMA_STRIDE
    return bool(word & _WGMMA_SWIZZLE) or (stride >= _LEAST_STRIDE and stride.bit_count() == 1)


def _is_high_word(word: int) -> bool:
    if _is_smem_high(word):
        return True
    if not _is_wgmma_high(word):
        return False
    if word & _WGMMA_SWIZZLE:
        return True
    # A lone power of two is an unswizzled wgmma stride, unless it is the D type of an idesc without a shape.
    return word.bit_count() == 1 and not word & _D_TYPE.mask


def may_be_descriptor(value: int) -> bool:
    """A quick test that most other data fails: a matrix descriptor's high word, or a half with an idesc's M and N."""
    words = high_half(value), low_half(value)
    return _is_high_word(words[0]) or any((word & _M.mask).bit_count() == 1 and word & _N.mask for word in words)


def _instruction_word(value: int) -> tuple[int, list[Finding]]:
    """The 32 bits of an instruction descriptor in a number that may have 64, and a note if they were its upper half."""
    is_sign_extended = signed(value, WHOLE_BITS) == signed(value, HALF_BITS)
    if not high_half(value) or is_sign_extended:
        return low_half(value), []
    # What CuTe keeps below an idesc never reaches the bits of M.
    if low_half(value) >> _M.low or _is_high_word(high_half(value)):
        raise unreadable(
            f"{hex_value(value, WHOLE_BITS)} exceeds the 32 bits of an instruction descriptor",
            "Leave out --kind, --cta-group and --as to read it as a shared-memory descriptor.",
        )
    return high_half(value), [upper_half(value)]


def _instruction_readings(number: Number, options: Options) -> tuple[Reading, ...]:
    word, remarks = _instruction_word(number.value)
    known, given = KnownBits.exactly(word, HALF_BITS), options.qualifiers
    kinds = _likely_kinds(known, given, options)
    readings = [with_findings(read("idesc", known, kind, options.target, given), *remarks) for kind in kinds]
    return tuple(sorted(readings, key=_oddness))


def _likely_kinds(known: KnownBits, given: Qualifiers, options: Options) -> list[Kind]:
    """Every kind under which the value is legal, or else the nearest."""

    def errors(kind: Kind, target: Target | None) -> int:
        return format_named("idesc", kind).layout(target, kind).count_errors(known, given)

    candidates = [options.kind] if options.kind else _KIND_ORDER
    counts = {kind: errors(kind, options.target) for kind in candidates}
    if legal := [kind for kind, count in counts.items() if not count]:
        return legal
    bit_above_n = 1 << _N.low + _N.width
    if known.value & (_N.mask | bit_above_n) == bit_above_n:
        # N=512 clears N and sets the bit above: one slip, though it shows as two errors where that bit is reserved.
        for kind in counts.keys() & PLAIN_KINDS:
            counts[kind] -= 1
    close = [kind for kind, count in counts.items() if count <= min(counts.values()) + 1]
    legal_elsewhere = [kind for kind in close if any(not errors(kind, target) for target in PLAIN.targets)]
    return [min(legal_elsewhere or close, key=lambda kind: counts[kind])]


def _oddness(reading: Reading) -> int:
    """A key that sorts the likelier kind first. Kind f16 seldom mixes f16 and bf16."""
    oddness = len(reading.findings)
    if reading.kind is Kind.F16 and reading.fields["a_type"] != reading.fields["b_type"]:
        oddness += 1
    return oddness
