"""Runs a plan as NumPy operations on flat arrays. Packed values are uint64, with a row for each word."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.defaults import Required
from gpudesc.bits.field import NARROW_BITS, ones
from gpudesc.bits.layout import modes_under
from gpudesc.bits.plan import WORD_BITS, Check, CodeTable, CodeTest, FieldSlot, Flag, Move, Plan, Scaled

Words: TypeAlias = NDArray[np.uint64]
Marks: TypeAlias = NDArray[np.bool_]
Column: TypeAlias = NDArray[np.generic]

# Arrays are processed in batches that fit the CPU cache.
_BATCH_SIZE = 1 << 14
_ALL = ones(WORD_BITS)


def _batches(size: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH_SIZE) for start in range(0, size, _BATCH_SIZE))


def _shifted(array: Words, left: int) -> Words:
    if left > 0:
        return array << np.uint64(left)
    if left < 0:
        return array >> np.uint64(-left)
    return array


def _gather(moves: Sequence[Move], words: Words, scale_bits: int = 0) -> Words:
    """The codes of one field, shifted left by `scale_bits`."""
    parts = []
    for move in moves:
        destination = move.shift + scale_bits
        parts.append(_shifted(words[move.word], destination - move.low) & np.uint64(ones(move.length) << destination))
    if not parts:
        return np.zeros(words.shape[1], np.uint64)
    return functools.reduce(np.bitwise_or, parts)


def _scatter(moves: Sequence[Move], codes: Words, words: Words, scale_bits: int = 0) -> None:
    """OR one field's codes, which come shifted left by `scale_bits`, into the words."""
    for move in moves:
        origin = move.shift + scale_bits
        part = codes if len(moves) == 1 else codes & np.uint64(ones(move.length) << origin)
        words[move.word] |= _shifted(part, move.low - origin)


def _width(moves: Iterable[Move]) -> int:
    return sum(move.length for move in moves)


@functools.cache
def _truth_table(test: CodeTest) -> Marks:
    return np.array([code in test.codes for code in range(1 << _width(test.moves))])


def _holds(test: CodeTest, words: Words) -> Marks:
    codes = _gather(test.moves, words)
    if _width(test.moves) <= NARROW_BITS:
        return _truth_table(test).take(codes.view(np.int64))
    if not isinstance(test.codes, range):
        return np.isin(codes, np.array(test.codes, np.uint64))
    # A code below the first wraps around to a large offset.
    offsets = codes - np.uint64(test.codes[0])
    inside = offsets <= np.uint64(test.codes[-1] - test.codes[0])
    if test.codes.step > 1:
        inside &= offsets % np.uint64(test.codes.step) == 0
    return inside


class _ColumnBatch:
    """A batch of packed values. Most fields are the same in all of them, and are then tested only once."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._in_all: list[int] = np.bitwise_and.reduce(words, axis=1).tolist()
        self._in_any: list[int] = np.bitwise_or.reduce(words, axis=1).tolist()

    def _varies(self, word: int, mask: int) -> bool:
        return bool((self._in_all[word] ^ self._in_any[word]) & mask)

    def lacks(self, word: int, mask: int, bits: int) -> Marks | bool:
        """Which values do not have `bits` under `mask`. A bool stands for all of them."""
        if self._varies(word, mask):
            wrong: Words = self._words[word] & np.uint64(mask) ^ np.uint64(bits)
            return wrong.astype(np.bool_)
        return self._in_all[word] & mask != bits

    def _verdict_on_all(self, test: CodeTest) -> bool | None:
        code = 0
        for word, low, length, shift in test.moves:
            if self._varies(word, ones(length) << low):
                return None
            code |= (self._in_all[word] >> low & ones(length)) << shift
        return code in test.codes

    def breaks(self, check: Check) -> Marks | bool:
        """Which values the check refuses. A bool stands for all of them."""
        # Each test, with the outcome that it has for a refused value.
        needed = [(test, True) for test in check.where]
        if check.allowed:
            needed.append((check.allowed, False))
        varying = []
        for test, outcome in needed:
            verdict = self._verdict_on_all(test)
            if verdict is None:
                varying.append((test, outcome))
            elif verdict != outcome:
                return False
        broken: Marks | bool = True
        for test, outcome in varying:
            broken &= _holds(test, self._words) == outcome
        return broken


def _illegal_in_batch(plan: Plan, words: Words, modes: Sequence[Qualifiers]) -> Marks | bool:
    batch = _ColumnBatch(words)
    failing: list[Marks | bool] = [False for _ in modes]
    for check in plan.checks:
        concerned = [index for index, mode in enumerate(modes) if check.applies(mode)]
        if concerned:
            broken = batch.breaks(check)
            for index in concerned:
                failing[index] = failing[index] | broken
    refused = functools.reduce(lambda first, second: first & second, failing)
    for word, (mask, bits) in enumerate(zip(plan.fixed_masks, plan.fixed_bits, strict=True)):
        refused = refused | batch.lacks(word, mask, bits)
    return refused


def illegal(plan: Plan, words: Words, given: Qualifiers) -> Marks:
    """Which values are legal under no setting that `given` leaves open."""
    modes = modes_under(plan.modes, given)
    marks = np.empty(words.shape[1], np.bool_)
    for batch in _batches(marks.size):
        marks[batch] = _illegal_in_batch(plan, words[:, batch], modes)
    return marks


def unpack_columns(plan: Plan, words: Words) -> dict[str, Column]:
    """The fields of legal values: bool for flags, objects for names, and int64 for numbers that always fit it."""
    return {name: _column(plan, slot, words) for name, slot in plan.slots.items()}


def _column(plan: Plan, slot: FieldSlot, words: Words) -> Column:
    size = words.shape[1]
    match slot.coder:
        case Scaled(smallest=smallest, largest=largest):
            numbers = np.empty(size, np.uint64)
            for batch in _batches(size):
                offsets = _gather(slot.moves, words[:, batch], slot.coder.unit_bits)
                np.add(offsets, np.uint64(smallest), out=numbers[batch])
            return numbers.view(np.int64) if largest.bit_length() < WORD_BITS else numbers
        case Flag():
            return _look_up(np.array([False, True]), slot.moves, words)
        case CodeTable(rows, key, holds_numbers):
            # The rows lie end to end, so the key is one more bit above the code.
            width = _width(slot.moves)
            key_moves = [move._replace(shift=width) for move in plan.slots[key].moves] if key else []
            values = [row.get(code, 0) for row in rows for code in range(1 << width)]
            return _look_up(np.array(values, np.int64 if holds_numbers else object), [*slot.moves, *key_moves], words)


def _look_up(values: Column, moves: Sequence[Move], words: Words) -> Column:
    column = np.empty(words.shape[1], values.dtype)
    for batch in _batches(column.size):
        values.take(_gather(moves, words[:, batch]).view(np.int64), out=column[batch], mode="clip")
    return column


def pack_columns(plan: Plan, columns: Mapping[str, Column], size: int) -> tuple[Words, Marks]:
    """The packed values, and which are illegal or have a field that does not fit.

    A column holds integers, one or `size` of them: values for numbers and flags, and codes for names. A field without
    a column takes its default.
    """
    start = np.array(plan.fixed_bits, np.uint64).reshape(-1, 1)
    refused = np.zeros(size, np.bool_)
    varying = []
    for name, slot in plan.slots.items():
        if name not in columns:
            if isinstance(slot.default, Required):
                raise slot.default.error()
            _scatter(slot.moves, np.array([slot.default], np.uint64), start)
        elif columns[name].size == 1 and not (isinstance(slot.coder, CodeTable) and slot.coder.key):
            refused |= _pack_field(plan, slot, columns[name], start)
        else:
            varying.append((slot, np.broadcast_to(columns[name], size)))
    words = np.empty((plan.word_count, size), np.uint64)
    for batch in _batches(size):
        words[:, batch] = start
        for slot, column in varying:
            misfits = _pack_field(plan, slot, column[batch], words[:, batch])
            if misfits is not False:
                refused[batch] |= misfits
        refused[batch] |= _illegal_in_batch(plan, words[:, batch], plan.modes)
    return words, refused


def _pack_field(plan: Plan, slot: FieldSlot, column: Column, words: Words) -> Marks | bool:
    """Add one field to `words`, and say which of its values do not fit."""
    # A negative number becomes a large one, which fits no field of less than a whole word.
    numbers = column.view(np.uint64) if column.dtype == np.int64 else column.astype(np.uint64, copy=False)
    match slot.coder:
        case Scaled(smallest=smallest, largest=largest):
            offsets = numbers - np.uint64(smallest) if smallest else numbers
            _scatter(slot.moves, offsets, words, slot.coder.unit_bits)
            misfits = _has_bits_outside(offsets, largest - smallest)
            if largest.bit_length() == WORD_BITS and column.dtype.kind == "i":
                misfits |= numbers.view(np.int64) < 0
            return misfits
        case CodeTable(rows, key, holds_numbers=True):
            row_numbers = _gather(plan.slots[key].moves, words) if key else np.zeros(1, np.uint64)
            codes = np.full(numbers.shape, _ALL, np.uint64)
            for row_number, row in enumerate(rows):
                in_row = row_numbers == row_number
                for code, value in row.items():
                    np.putmask(codes, in_row & (numbers == np.uint64(value)), code)
        case _:
            codes = numbers
    _scatter(slot.moves, codes, words)
    return _has_bits_outside(codes, ones(_width(slot.moves)))


def _has_bits_outside(numbers: Words, mask: int) -> Marks | bool:
    stray = np.uint64(_ALL & ~mask)
    if np.bitwise_or.reduce(numbers) & stray:
        return (numbers & stray).astype(np.bool_)
    return False
