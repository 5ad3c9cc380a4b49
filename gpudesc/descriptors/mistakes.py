"""Guesses what an illegal value was meant to be. A guess is offered only if the value it leads to is legal."""

from collections.abc import Iterator

import attrs

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.field import Field
from gpudesc.bits.format import Format
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.descriptors.instruction import class_for
from gpudesc.descriptors.matrix import SMEM, SMEM_SWIZZLES, WGMMA_MATRIX, WGMMA_SWIZZLES
from gpudesc.enums import Kind, Swizzle
from gpudesc.findings import Finding, Severity
from gpudesc.phrases import hex_value, one_of
from gpudesc.targets import target_list

# Each guess is (the end of the name of the rule that it explains, or "" for the first error; the hint).
Guess = tuple[str, str]
_SMEM_SWIZZLE = SMEM.layout().fields["swizzle"]
_VERSION = SMEM.layout().constant_bits


def judge(form: Format, layout: BitLayout, known: KnownBits, given: Qualifiers) -> list[Finding]:
    """The findings of a packed value, with the likely fix added to its errors."""
    findings = layout.check(known, given)
    errors = [i for i, finding in enumerate(findings) if finding.severity is Severity.ERROR]
    if not errors:
        return findings
    guesses = [*_Guesser(layout, known, given).for_format(form), *_other_targets(form, layout, known, given)]
    for ending, hint in guesses:
        index = next((i for i in errors if findings[i].rule.endswith(ending)), None)
        if index is not None:
            old = findings[index].hint
            findings[index] = attrs.evolve(findings[index], hint=f"{old} {hint}" if old else hint)
    return findings


def _other_targets(form: Format, layout: BitLayout, known: KnownBits, given: Qualifiers) -> Iterator[Guess]:
    if layout.target in form.feature:
        others = [t for t in form.targets if not form.layout(t, layout.kind).count_errors(known, given)]
        if others:
            yield "", f"This value is legal on {target_list(others, 'and')}."


@attrs.frozen
class _Guesser:
    layout: BitLayout
    known: KnownBits
    given: Qualifiers

    def for_format(self, form: Format) -> Iterator[Guess]:
        if form.kinds:
            yield from self._instruction()
        elif form in (SMEM, WGMMA_MATRIX):
            if swapped := self._swapped():
                yield "", swapped
                return
            yield from self._smem() if form is SMEM else self._wgmma()
            yield from self._undivided()

    def _is_legal(self, value: int, layout: BitLayout | None = None) -> bool:
        known = KnownBits(value & self.known.mask, self.known.mask)
        return not (layout or self.layout).count_errors(known, {} if layout else self.given)

    def _use(self, value: int) -> str:
        """A corrected value; of a partly known one, the word that changes."""
        if self.known.mask.bit_count() == self.layout.width:
            return hex_value(value, self.layout.width)
        if self.known.covers(0xFFFFFFFF << 32) and not (value ^ self.known.value) & 0xFFFFFFFF:
            return f"the high word {hex_value(value >> 32, 32)}"
        return f"{hex_value(value, self.layout.width)} for the known bits"

    def _swapped(self) -> str | None:
        value = self.known.value
        swapped = value >> 32 | (value & 0xFFFFFFFF) << 32
        # The low word must look like a high word: a swizzle or the version bit, above a small stride.
        if self.known.mask.bit_count() < 64 or not value & 0xE0004000 or self._is_legal(value, WGMMA_MATRIX.layout()):
            return None
        for form in (SMEM, WGMMA_MATRIX):
            if self._is_legal(swapped, form.layout()) and swapped >> 32 & 0x3FFF:
                # A start address that was not divided by 16 sets bit 14 too, but leaves the true high word intact.
                if self._is_legal(value & ~0xFFFFFFFF) and value >> 61:
                    return None
                return f"The 32-bit halves look swapped: {self._use(swapped)} is a valid {form.title}."
        return None

    def _smem(self) -> Iterator[Guess]:
        value, version = self.known.value, self.known.value >> 46 & 7
        if self._is_legal(value, WGMMA_MATRIX.layout()):
            yield ".version", f"This is a valid wgmma descriptor; for tcgen05 use {self._use(value | _VERSION)}."
        elif not version:
            yield ".version", f"Set bit 46: {self._use(value | _VERSION)}."
        elif version in (2, 4) and self._is_legal(fixed := value & ~(7 << 46) | _VERSION):
            yield ".version", f"The 1 belongs at bit 46: {self._use(fixed)}."

        def with_swizzle(swizzle: Swizzle, base: int = value) -> str:
            code = _SMEM_SWIZZLE.code_of(swizzle) or 0
            return f"code {code} for {swizzle} ({self._use(base & ~_SMEM_SWIZZLE.mask | _SMEM_SWIZZLE.deposit(code))})"

        if _SMEM_SWIZZLE.code_in(self.known) == 3:
            options = f"{with_swizzle(Swizzle.B32)} or {with_swizzle(Swizzle.B128)}"
            yield ".swizzle", f"3 means 32B to wgmma and 128B in a tensor map; tcgen05 needs {options}."
        elif _SMEM_SWIZZLE.code_in(self.known) == 5:
            yield ".swizzle", "5 is a tensor map's code for 128B_atom32B_flip8B, which no MMA reads."
        for shift in range(60, 52, -1):
            rest = value & (1 << shift) - 1
            if value >> shift in SMEM_SWIZZLES and value >> shift > 1 and self._is_legal(rest):
                fix = with_swizzle(SMEM_SWIZZLES[value >> shift], rest)
                yield ".reserved", f"If this is a swizzle code shifted by {shift}, shift it by 61: {fix}."
                return
        if value >> 60 in (1, 3) and self._is_legal(rest := value & (1 << 60) - 1):
            fix = with_swizzle(WGMMA_SWIZZLES[value >> 60], rest)
            yield ".reserved", f"If this is wgmma's swizzle code shifted by 60, tcgen05 needs {fix} in bits 61-63."

    def _wgmma(self) -> Iterator[Guess]:
        value = self.known.value
        if self._is_legal(value, SMEM.layout()) and value & _VERSION:
            fix = f"for wgmma use {self._use(value ^ _VERSION)}"
            legal = self._is_legal(value ^ _VERSION)
            yield ".reserved", f"This is a valid tcgen05 descriptor; {fix if legal else 'wgmma has no such swizzle'}."
        elif value >> 61 in (1, 3) and self._is_legal(fixed := value & (1 << 61) - 1 | value >> 61 << 62):
            yield ".reserved", f"The swizzle code looks shifted by 61; wgmma shifts it by 62: {self._use(fixed)}."

    def _undivided(self) -> Iterator[Guess]:
        value = self.known.value
        for name, room in (("start_address", 16), ("leading_byte_offset", 16), ("stride_byte_offset", 17)):
            field: Field = self.layout.fields[name]
            low = field.runs[0][0]
            window = (1 << room) - 1 << low
            raw = (value & window & ~self.layout.constant_bits) >> low
            if raw >> field.width and not raw % field.unit and self.known.covers(window):
                fixed = value & ~window | field.deposit(raw // field.unit) | self.layout.constant_bits
                # Bit 46 in a wgmma descriptor is tcgen05's version bit, not an overflow.
                if self._is_legal(fixed) and not (raw >> field.width == 1 and low == 32 and not self.layout.constant):
                    ending = ".version" if low == 32 and self.layout.constant else ".reserved"
                    hint = f"If {name} is {raw} bytes, it was not divided by 16 and overflowed: use {self._use(fixed)}."
                    yield ending, f"{hint} Check the other offsets too."

    def _instruction(self) -> Iterator[Guess]:
        value, layout = self.known.value, self.layout
        n = layout.fields["n"]
        if value >> 23 & 1 and (layout.reserved.mask >> 23 & 1 or n.code_in(self.known) == 0):
            wide = (value >> 17 & 0x7F) * n.unit
            yield "", f"N={wide} would overflow into bit 23 like this; N is at most 256, so split the MMA."
        raw_n = n.extract(value)
        if raw_n > 32 and not raw_n % n.unit and self._is_legal(fixed := value & ~n.mask | n.deposit(raw_n // n.unit)):
            yield ".shape", f"If N is {raw_n}, it was not divided by 8: use {self._use(fixed)}."
        if layout.kind:
            others = [
                kind
                for kind in Kind
                if kind is not layout.kind
                and self._is_legal(value, class_for(kind)._format.layout(layout.target, kind))
            ]
            if others and not self._is_legal(value, layout):
                yield "", f"This value is legal with kind {one_of(others)}."
