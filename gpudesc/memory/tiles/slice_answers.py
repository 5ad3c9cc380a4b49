"""Answers, for each of some values, which slice of a tile it describes or why it describes none."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gpudesc.bits.halves import WHOLE_BITS
from gpudesc.decoding.values import decode
from gpudesc.descriptors.base import Packed
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.findings import DescriptorError, Finding, InputError, errors_in
from gpudesc.memory.layout import matrix_reading, to_matrix_descriptor
from gpudesc.memory.tiles.slice_rules import SLICE, Matrix, slice_findings, slice_of
from gpudesc.memory.tiles.tiling import Position, Tiling
from gpudesc.phrases import hex_value
from gpudesc.targets import WGMMA, Target


class SliceAnswer(NamedTuple):
    """The answer for one `value`: the `position` at which its slice begins, or None if it is no slice."""

    value: int
    position: Position | None
    findings: tuple[Finding, ...]

    def to_json(self) -> dict[str, Any]:
        mn, k = self.position or (None, None)
        findings = [finding.to_json() for finding in self.findings]
        return {"descriptor": hex_value(self.value, WHOLE_BITS), "mn": mn, "k": k, "findings": findings}


class _GivenValue(NamedTuple):
    """A value, the descriptor that it is in the target's format if any, and what is wrong with its bits."""

    value: int
    descriptor: Matrix | None
    findings: tuple[Finding, ...] = ()


def slice_answers(
    tiling: Tiling, target: Target, values: Iterable["str | Packed"], *, is_placed: bool
) -> list[SliceAnswer]:
    """An answer for each value. Unless the tile `is_placed`, its address is a default, and hints suggest another."""
    given = [_read(value, target) for value in values]
    lowest_start = min((one.descriptor.start_address for one in given if one.descriptor), default=0)
    likely_address = None if is_placed else tiling.period_start(lowest_start)
    answers = []
    for value, descriptor, findings in given:
        position = None
        if descriptor:
            findings += tuple(slice_findings(tiling, descriptor, target, likely_address))
            position = None if errors_in(findings) else slice_of(tiling, descriptor)
        answers.append(SliceAnswer(value, position, findings))
    return answers


def _read(value: "str | Packed", target: Target) -> _GivenValue:
    """Read a value in the target's format. Raises `InputError` for anything but a whole 64-bit value."""
    if isinstance(value, SmemDescriptor | WgmmaDescriptor):
        value = hex_value(value.pack(), WHOLE_BITS)
    reading = matrix_reading(value, target)
    try:
        return _GivenValue(reading.value, to_matrix_descriptor(reading.to_descriptor()))
    except InputError:
        raise
    except DescriptorError as error:
        return _in_other_format(reading.value, target) or _GivenValue(reading.value, None, error.findings)


def _in_other_format(value: int, target: Target) -> _GivenValue | None:
    """A value that is legal only in the other generation's format. Its fields can still be compared."""
    is_hopper = target in WGMMA
    (reading,) = decode(value, "smem" if is_hopper else "wgmma")
    if not reading.legal:
        return None
    other = to_matrix_descriptor(reading.to_descriptor())
    try:
        converted: Matrix = other.to_wgmma() if isinstance(other, SmemDescriptor) else other.to_smem(target)
    except DescriptorError:
        return None
    found, wanted = ("tcgen05", "wgmma") if is_hopper else ("wgmma", "tcgen05")
    message = f"this looks like a {found} descriptor, but {target} takes {wanted} descriptors"
    hint = f"Give --target {other.target}, or write it as {hex_value(converted.pack(), WHOLE_BITS)}."
    return _GivenValue(value, converted, (SLICE.error(message, hint),))
