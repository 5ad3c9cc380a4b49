"""Guesses what an illegal matrix descriptor was meant to be. Most slips mix up tcgen05's format with wgmma's."""

import itertools
from collections.abc import Iterator

from gpudesc.bits.field import Field, Span
from gpudesc.bits.format import Format
from gpudesc.bits.halves import HALF_BITS, HIGH_HALF, LOW_HALF, high_half, low_half
from gpudesc.bits.hooks import Guess, Suspect
from gpudesc.enums import Swizzle
from gpudesc.phrases import bit_names, hex_value
from gpudesc.swizzles import TENSOR_MAP_SWIZZLES

# Each offset has room to overflow up to the next field.
_OFFSETS_AND_NEXT = ("start_address", "leading_byte_offset", "stride_byte_offset", "base_offset")


class MatrixGuesser:
    """Makes the guesses for one illegal value, which was read as tcgen05's format or as wgmma's."""

    def __init__(self, suspect: Suspect, smem: Format, wgmma: Format) -> None:
        assert smem.constant is not None
        self._suspect = suspect
        self._value = suspect.known.value
        self._smem = smem
        self._wgmma = wgmma
        self._version = smem.constant
        self._smem_swizzle = smem.layout().fields["swizzle"]
        self._wgmma_swizzle = wgmma.layout().fields["swizzle"]

    def for_smem(self) -> list[Guess]:
        if swapped := self._swapped_halves():
            return [swapped]
        return [*self._version_slips(), *self._foreign_swizzle(), *self._low_swizzle(), *self._undivided(self._smem)]

    def for_wgmma(self) -> list[Guess]:
        if swapped := self._swapped_halves():
            return [swapped]
        return [*self._written_for_tcgen05(), *self._undivided(self._wgmma)]

    def _is_whole(self) -> bool:
        return self._suspect.known.covers(HIGH_HALF | LOW_HALF)

    def _is_valid(self, bit_format: Format, value: int) -> bool:
        return self._suspect.is_legal_as(bit_format.layout(), value)

    def _shown(self, fixed: int) -> str:
        """A corrected value as a hint gives it. If only the high word is known, just that word."""
        whole = hex_value(fixed, self._suspect.layout.width)
        if self._is_whole():
            return whole
        if self._suspect.known.covers(HIGH_HALF) and low_half(fixed) == low_half(self._value):
            return f"the high word {hex_value(high_half(fixed), HALF_BITS)}"
        return f"{whole} for the known bits"

    def _swapped_halves(self) -> Guess | None:
        value = self._value
        swapped = low_half(value) << HALF_BITS | high_half(value)
        # The low word must look like a high word: a swizzle or the version bit, above a stride.
        has_marks = swapped & (self._smem_swizzle.mask | self._version.pattern)
        has_stride = swapped & self._smem.layout().fields["stride_byte_offset"].mask
        if not (self._is_whole() and has_marks and has_stride) or self._is_valid(self._wgmma, value):
            return None
        # A start address that was not divided by 16 sets such bits too, but leaves the true high word intact.
        if value & self._smem_swizzle.mask and self._suspect.is_cured_by(value & HIGH_HALF):
            return None
        for bit_format in (self._smem, self._wgmma):
            if self._is_valid(bit_format, swapped):
                return Guess(f"The 32-bit halves look swapped: {self._shown(swapped)} is a valid {bit_format.title}.")
        return None

    def _version_slips(self) -> Iterator[Guess]:
        span, _, rule = self._version
        found = self._value & span.mask
        fixed = self._value & ~span.mask | self._version.pattern
        if self._is_valid(self._wgmma, self._value):
            yield Guess(f"This is a valid wgmma descriptor; for tcgen05 use {self._shown(fixed)}.", rule)
        elif not found:
            yield Guess(f"Set bit {span.low}: {self._shown(fixed)}.", rule)
        elif found.bit_count() == 1 and fixed != self._value and self._suspect.is_cured_by(fixed):
            yield Guess(f"The 1 belongs at bit {span.low}: {self._shown(fixed)}.", rule)

    def _with_swizzle(self, value: int, swizzle: object) -> str:
        code = self._smem_swizzle.code_of(swizzle) or 0
        return f"code {code} for {swizzle} ({self._shown(self._smem_swizzle.replace(value, code))})"

    def _foreign_swizzle(self) -> Iterator[Guess]:
        """A swizzle code that is illegal for tcgen05, but is wgmma's or a tensor map's code for some swizzle."""
        code, rule = self._smem_swizzle.code_in(self._suspect.known), self._smem_swizzle.declared.rule
        if code is None or self._smem_swizzle.meaning(code):
            return
        to_wgmma, in_map = self._wgmma_swizzle.meaning(code), TENSOR_MAP_SWIZZLES.get(code)
        if to_wgmma:
            options = f"{self._with_swizzle(self._value, to_wgmma)} or {self._with_swizzle(self._value, in_map)}"
            yield Guess(
                f"{code} means {to_wgmma} to wgmma and {in_map} in a tensor map; tcgen05 needs {options}.", rule
            )
        elif in_map is Swizzle.B128_ATOM32_FLIP8:
            yield Guess(f"{code} is a tensor map's code for {in_map}, which no MMA reads.", rule)

    def _low_swizzle(self) -> Iterator[Guess]:
        """A swizzle code that was not shifted far enough, and lies in the reserved bits."""
        field, rule = self._smem_swizzle, self._smem.rules["reserved"]
        field_below = self._smem.layout().fields["leading_mode"]
        for shift in range(field.low - 1, field_below.low, -1):
            code, rest = divmod(self._value, 1 << shift)
            # A lone 1 could be any stray bit.
            if code > 1 and field.meaning(code) and self._suspect.is_cured_by(rest):
                fix = self._with_swizzle(rest, field.meaning(code))
                yield Guess(f"If this is a swizzle code shifted by {shift}, shift it by {field.low}: {fix}.", rule)
                return
        shift = field.low - 1
        code, rest = divmod(self._value, 1 << shift)
        if self._is_odd_wgmma_swizzle(code) and self._suspect.is_cured_by(rest):
            fix = f"{self._with_swizzle(rest, self._wgmma_swizzle.meaning(code))} in {bit_names(field.mask)}"
            yield Guess(f"If this is wgmma's swizzle code shifted by {shift}, tcgen05 needs {fix}.", rule)

    def _is_odd_wgmma_swizzle(self, code: int) -> bool:
        """Whether a code is an odd one of wgmma's. Only those reach a reserved bit when shifted one bit too little."""
        return code % 2 == 1 and self._wgmma_swizzle.meaning(code) is not None

    def _written_for_tcgen05(self) -> Iterator[Guess]:
        value, rule = self._value, self._wgmma.rules["reserved"]
        if value & self._version.pattern and self._is_valid(self._smem, value):
            fixed = value ^ self._version.pattern
            if self._suspect.is_cured_by(fixed):
                yield Guess(f"This is a valid tcgen05 descriptor; for wgmma use {self._shown(fixed)}.", rule)
            else:
                yield Guess("This is a valid tcgen05 descriptor; wgmma has no such swizzle.", rule)
            return
        theirs, ours = self._smem_swizzle, self._wgmma_swizzle
        code = theirs.extract(value)
        fixed = value & ~theirs.mask | ours.deposit(code)
        if self._is_odd_wgmma_swizzle(code) and self._suspect.is_cured_by(fixed):
            slip = f"The swizzle code looks shifted by {theirs.low}; wgmma shifts it by {ours.low}"
            yield Guess(f"{slip}: {self._shown(fixed)}.", rule)

    def _undivided(self, bit_format: Format) -> Iterator[Guess]:
        """An address or offset that was stored in bytes, not units of 16, and so overflowed its field."""
        fields = self._suspect.layout.fields
        for name, following in itertools.pairwise(_OFFSETS_AND_NEXT):
            room = Span(fields[name].low, fields[following].low - 1).mask
            if self._suspect.known.covers(room):
                yield from self._overflow(bit_format, fields[name], room)

    def _overflow(self, bit_format: Format, field: Field, room: int) -> Iterator[Guess]:
        constant_bits = self._suspect.layout.constant_bits
        found = self._value & room & ~constant_bits
        overflow, byte_count = found & ~field.mask, found >> field.low
        # In a wgmma descriptor, tcgen05's version bit is no overflow.
        if not overflow or overflow == self._version.pattern or byte_count % field.unit:
            return
        fixed = self._value & ~room | field.deposit(byte_count // field.unit) | constant_bits
        if self._suspect.is_cured_by(fixed):
            rule = self._version.rule if room & constant_bits else bit_format.rules["reserved"]
            slip = f"If {field.name} is {byte_count} bytes, it was not divided by {field.unit} and overflowed"
            yield Guess(f"{slip}: use {self._shown(fixed)}. Check the other offsets too.", rule)
