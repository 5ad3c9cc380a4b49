"""Guesses what an illegal instruction descriptor was meant to be."""

from collections.abc import Iterator, Sequence

from gpudesc.bits.field import ones
from gpudesc.bits.format import Format
from gpudesc.bits.hooks import Guess, Suspect
from gpudesc.descriptors.instruction_rules import LARGEST_N, SHAPE
from gpudesc.phrases import hex_value, one_of


def instruction_guesses(suspect: Suspect, formats: Sequence[Format]) -> Iterator[Guess]:
    """The guesses for one value. `formats` has the formats of all kinds, to try the value under each."""
    yield from _overflowed_n(suspect)
    yield from _undivided_n(suspect)
    yield from _other_kinds(suspect, formats)


def _overflowed_n(suspect: Suspect) -> Iterator[Guess]:
    layout, known, _ = suspect
    n = layout.fields["n"]
    above = n.low + n.width
    # Where the bit above N is in use, only an N of 0 betrays the overflow.
    if known.value >> above & 1 and (layout.reserved.mask >> above & 1 or n.code_in(known) == 0):
        meant = (known.value >> n.low & ones(n.width + 1)) * n.unit
        yield Guess(f"N={meant} would overflow into bit {above} like this; N is at most {LARGEST_N}, so split the MMA.")


def _undivided_n(suspect: Suspect) -> Iterator[Guess]:
    layout, known, _ = suspect
    n = layout.fields["n"]
    code = n.extract(known.value)
    fixed = n.replace(known.value, code // n.unit)
    if code * n.unit > LARGEST_N and not code % n.unit and suspect.is_cured_by(fixed):
        shown = hex_value(fixed, layout.width)
        if not known.covers(ones(layout.width)):
            shown += " for the known bits"
        yield Guess(f"If N is {code}, it was not divided by {n.unit}: use {shown}.", SHAPE)


def _other_kinds(suspect: Suspect, formats: Sequence[Format]) -> Iterator[Guess]:
    layout, known, _ = suspect
    # If only the qualifiers are at fault, another kind is no answer.
    if suspect.is_legal_as(layout, known.value):
        return
    layouts = [bit_format.layout(layout.target, kind) for bit_format in formats for kind in bit_format.kinds]
    if kinds := [other.kind for other in layouts if suspect.is_legal_as(other, known.value)]:
        yield Guess(f"This value is legal with kind {one_of(kinds)}.")
