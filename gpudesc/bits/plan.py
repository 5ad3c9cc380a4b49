"""A layout flattened into steps, from which the Python, NumPy and C codecs are generated.

To pack, turn each slot's value into a code with its coder, and make its moves. To unpack, go the other way. A value is
legal if it has the fixed bits, and under at least one mode no check that applies refuses it.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.bits.codes import CodeSet
from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.defaults import Required
from gpudesc.bits.field import Codes, Field, ones
from gpudesc.bits.layout import BitLayout

WORD_BITS = 64


class Move(NamedTuple):
    """A copy of `length` bits from bit `shift` of a code to bit `low` of one word. Word 0 is the least significant."""

    word: int
    low: int
    length: int
    shift: int


class Scaled(NamedTuple):
    """The coder of a number: the code is `(value - smallest) // unit`, and the unit is a power of two."""

    unit: int
    smallest: int
    largest: int

    @property
    def unit_bits(self) -> int:
        return self.unit.bit_length() - 1


class Flag(NamedTuple):
    """The coder of a flag: the code is 0 for False, and 1 for True."""


class CodeTable(NamedTuple):
    """The coder of a field with listed values. There is one row, or two that the earlier flag `key` chooses between."""

    rows: tuple[Codes, ...]
    key: str | None
    holds_numbers: bool


class FieldSlot(NamedTuple):
    """One field of a plan. `default` is a code."""

    name: str
    coder: Scaled | Flag | CodeTable
    moves: tuple[Move, ...]
    default: int | Required


class CodeTest(NamedTuple):
    """A test of whether a field's code, which `moves` gather, is one of `codes`."""

    field: str
    moves: tuple[Move, ...]
    codes: range | tuple[int, ...]


class Check(NamedTuple):
    """An error constraint. Under the qualifiers `when`, a value that passes every `where` must pass `allowed`."""

    when: Qualifiers
    where: tuple[CodeTest, ...]
    allowed: CodeTest | None

    def applies(self, mode: Qualifiers) -> bool:
        return self.when.items() <= mode.items()


class Plan(NamedTuple):
    """The steps of one layout.

    Word i of a legal value has `fixed_bits[i]` under `fixed_masks[i]`: the constant, and zeros where reserved.
    """

    width: int
    slots: Mapping[str, FieldSlot]
    fixed_masks: tuple[int, ...]
    fixed_bits: tuple[int, ...]
    checks: tuple[Check, ...]
    modes: Sequence[Qualifiers]

    @property
    def word_count(self) -> int:
        return len(self.fixed_masks)


@functools.cache
def plan_of(layout: BitLayout) -> Plan:
    fixed_mask = layout.reserved.mask | (layout.constant.mask if layout.constant else 0)
    return Plan(
        width=layout.width,
        slots={name: _slot(layout, field) for name, field in layout.fields.items()},
        fixed_masks=_words(fixed_mask, layout.width),
        fixed_bits=_words(layout.constant_bits, layout.width),
        checks=tuple(_checks(layout)),
        modes=layout.modes,
    )


def _words(value: int, width: int) -> tuple[int, ...]:
    return tuple(value >> start & ones(WORD_BITS) for start in range(0, width, WORD_BITS))


def _slot(layout: BitLayout, field: Field) -> FieldSlot:
    if field.codes is None and field.largest.bit_length() > WORD_BITS:
        raise ValueError(f"the values of {field.name} do not fit a word")
    return FieldSlot(field.name, _coder(field), _moves(field), field.default_code(layout.target, layout.kind))


def _coder(field: Field) -> Scaled | Flag | CodeTable:
    if field.is_flag:
        return Flag()
    if field.codes is None:
        return Scaled(field.unit, field.smallest, field.largest)
    if field.declared.doubled_by:
        doubled = {code: 2 * value for code, value in field.codes.items()}
        return CodeTable((field.codes, doubled), field.declared.doubled_by, field.is_number)
    return CodeTable((field.codes,), None, field.is_number)


def _moves(field: Field) -> tuple[Move, ...]:
    """The field's runs, cut where they pass from one word to the next."""
    moves = []
    for start, left, shift in field.runs:
        while left:
            word, low = divmod(start, WORD_BITS)
            length = min(left, WORD_BITS - low)
            moves.append(Move(word, low, length, shift))
            start += length
            shift += length
            left -= length
    return tuple(moves)


def _checks(layout: BitLayout) -> Iterator[Check]:
    for constraint in layout.constraints:
        allowed = constraint.allowed
        is_fixed = allowed is not None and allowed.field in (layout.constant, layout.reserved)
        if constraint.is_error and not is_fixed:
            # A value with an unassigned code is refused anyway, so no other check needs to ask again.
            where = tuple(_test(codes) for codes in constraint.where if not _is_all_assigned(codes))
            yield Check(constraint.when, where, _test(allowed) if allowed else None)


def _is_all_assigned(codes: CodeSet) -> bool:
    table = codes.field.codes
    return table is not None and set(table) == set(codes.codes)


def _test(code_set: CodeSet) -> CodeTest:
    name, moves, codes = code_set.field.name, _moves(code_set.field), code_set.codes
    if not codes[1:]:
        return CodeTest(name, moves, tuple(codes))
    if isinstance(codes, range):
        return CodeTest(name, moves, codes)
    if codes[-1] - codes[0] + 1 == len(codes):
        return CodeTest(name, moves, range(codes[0], codes[-1] + 1))
    return CodeTest(name, moves, tuple(codes))
