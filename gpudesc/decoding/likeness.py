"""Judges how much a number looks like a descriptor, and by that in which base its digits are meant."""

from typing import NamedTuple

from gpudesc.decoding.formats import Options, readings_of
from gpudesc.decoding.notes import CORE_MATRIX_BYTES, for_spelling
from gpudesc.decoding.numbers import WORD_LIMIT, Numeral
from gpudesc.descriptors.reading import Reading, with_findings
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, InputError, errors_in, unreadable

_ADDRESS_LIMIT = 1 << 48
# Linux maps programs, heaps, stacks and GPU memory here, and itself at the very top.
_USER_POINTERS = range(0x5000_0000_0000, _ADDRESS_LIMIT)
_KERNEL_POINTERS = range((1 << 64) - _ADDRESS_LIMIT, (1 << 64) - WORD_LIMIT)
# Seconds since 1970, for the years 2017 to 2036.
_EPOCH_SECONDS = range(1_500_000_000, 2_100_000_000)


class FoundValue(NamedTuple):
    """A value in an argument or a log. `input` is its line if that holds no other, and else the value as written."""

    name: str
    input: str
    readings: tuple[Reading, ...]


def is_pointer(numeral: Numeral) -> bool:
    """Whether a number lies where Linux puts pointers. As a descriptor, it would have strides that no layout has."""
    is_padded_hex = numeral.text.startswith("0000")
    values = [number.value for number in (numeral.meanings[-1:] if is_padded_hex else numeral.meanings[:1])]
    return any(value in _USER_POINTERS or value in _KERNEL_POINTERS for value in values)


def is_time(numeral: Numeral) -> bool:
    """Whether a decimal is a Unix time, in seconds or in milli-, micro- or nanoseconds."""
    if not numeral.meanings or numeral.meanings[0].base != 10:
        return False
    return any(numeral.value // 1000**power in _EPOCH_SECONDS for power in range(4))


def is_blank(reading: Reading) -> bool:
    """Whether a value reads as wgmma only by default: it has no version bit, no swizzle and no stride."""
    fields = reading.fields
    return reading.format == "wgmma" and not fields["stride_byte_offset"] and fields["swizzle"] is Swizzle.NONE


def doubt(reading: Reading) -> int:
    """A score for how unlike a real descriptor a reading is: 1 for each error, and 2 for strides that no layout has."""
    stride, leading = (reading.fields.get(name) or 0 for name in ("stride_byte_offset", "leading_byte_offset"))
    odd_leading = leading > 16 and leading % CORE_MATRIX_BYTES and reading.fields.get("leading_mode") != "absolute"
    errors = len(errors_in(reading.findings))
    if stride % CORE_MATRIX_BYTES or odd_leading or is_blank(reading):
        return errors + 2
    return errors


def is_round(reading: Reading) -> bool:
    """Whether a value is more likely a size, a flag or a float, whose long runs of zeros make it legal or nearly so."""
    fields = reading.fields
    if reading.format == "idesc":
        return not reading.legal and (not reading.value % (1 << 16) or not fields["m"])
    if reading.format != "wgmma":
        return False
    if fields["swizzle"] is Swizzle.NONE:
        # A high word without a swizzle has no LBO to show, and is no more than a small number.
        return is_blank(reading) or not fields["leading_byte_offset"]
    return not (fields["stride_byte_offset"] or fields["leading_byte_offset"] or fields["start_address"])


def looks_real(reading: Reading) -> bool:
    """Whether a value among arbitrary data is a descriptor with at most one slip, which leaves its shape intact."""
    is_shaped = not any(error.rule.endswith(("shape", "reserved")) for error in errors_in(reading.findings))
    if not reading.legal and reading.fields.get("swizzle") is Swizzle.NONE:
        return False
    return is_shaped and doubt(reading) <= 1 and not is_round(reading)


def read_numeral(numeral: Numeral, options: Options, *remarks: Finding) -> tuple[Reading, ...]:
    """The readings of a number in its likeliest base, with `remarks` and a note for each guess."""
    if not numeral.meanings:
        raise unreadable(*numeral.fault)
    choices, failures = [], []
    # printf's %x gives these lengths; at any other, hex must be flawless to win.
    is_padded = numeral.text.startswith("0")
    may_be_hex = len(numeral.meanings) == 1 or numeral.digits in (7, 8, 12, 16) or is_padded
    favourite = 16 if numeral.digits == 16 or is_padded else 10
    for number in numeral.meanings:
        try:
            readings = readings_of(number, options)
        except InputError as error:
            failures.append(error)
            continue
        if number.base == 10 or may_be_hex or not doubt(readings[0]):
            choices.append((number, readings))
    if not choices:
        raise failures[0]
    taken, readings = min(choices, key=lambda choice: (doubt(choice[1][0]), choice[0].base != favourite))
    others = [number for number in numeral.meanings if number.value != taken.value]
    added = [*for_spelling(numeral, taken, others), *remarks]
    return tuple(with_findings(reading, *added) for reading in readings)
