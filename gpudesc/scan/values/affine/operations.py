"""The transfer functions of the affine analysis: the form of each operation of the IR."""

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpudesc.bits.field import ones
from gpudesc.bits.known import KnownBits, signed
from gpudesc.phrases import runs_of
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import COMPARED, Op
from gpudesc.scan.values.affine.algebra import Algebra
from gpudesc.scan.values.affine.covering import covering
from gpudesc.scan.values.affine.forms import ONE, RINGS, ZERO, Affine, Cause, Unknown
from gpudesc.scan.values.bits.fields import lowest_bit
from gpudesc.scan.values.bits.transfer import transfer_of

WARP_SIZE, WARPS_IN_CTA = 32, 32

# What is left of a start address's mask once a compiler has dropped the bits that a 1024-byte alignment clears.
_LEAST_ADDRESS_MASK = 0xFF
_CACHED_RESULTS = 4096
# The key of a cached result: an operation, the width of its result, and the widths and forms of its arguments.
_Key = tuple[Op, int, tuple[int, ...], tuple[Affine, ...]]


class Comparison(NamedTuple):
    """A comparison as a test of the `difference` of its sides: for zero if it `is_equality`, else for being negative.

    The comparison is true when that test gives this `answer`.
    """

    difference: Affine
    is_equality: bool
    answer: bool


def constant_form(value: int, width: int) -> Affine:
    """The form of a constant, read as signed: kernels add small negative numbers far more often than huge ones."""
    return Affine(signed(value, width) if width > 1 else value)


class AffineOperations:
    """Computes an operation's form from its arguments' forms. A node's value is the low bits of its form."""

    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self._results: dict[_Key, Affine] = {}
        self.lane = algebra.unknown("lane", WARP_SIZE - 1, Cause.LANE)

    def apply(self, op: Op, node: Node, args: tuple[Affine, ...]) -> Affine:
        if op is Op.ADD:
            return self._algebra.sum(args[0], args[1], node.width)
        if op is Op.RESIZE and node.width <= node.args[0].width:
            return args[0]
        if op is Op.RESIZE:
            return args[0].plus(self._algebra.anything(node, node.width, 1 << node.args[0].width))
        key = op, node.width, tuple([arg.width for arg in node.args]), args
        if key not in self._results:
            if len(self._results) > _CACHED_RESULTS:
                self.forget()
            self._results[key] = self._tightest(key)
        return self._results[key]

    def forget(self) -> None:
        """Drop the cached results, which rest on the bounds that the unknowns had."""
        self._results.clear()

    def _tightest(self, key: _Key) -> Affine:
        """The result of an operation, as a table of values where that avoids a new, unrelated unknown.

        If the arguments depend on one unknown with few values, the operation is computed for each. That keeps rings, `i
        % n` and lane arithmetic exact.
        """
        op, width, widths, args = key
        result = self._computed(key)
        given = {unknown for arg in args for unknown, _ in arg.terms}
        if op is Op.SHUFFLE or all(unknown in given or _is_masked_address(unknown) for unknown, _ in result.terms):
            return result
        root = _deciding_root(given)
        if root is None:
            return result
        results = []
        for value in range(root.most + 1):
            results.append(self._computed((op, width, widths, tuple([arg.at(root, value) for arg in args]))))
            if results[-1].terms != results[0].terms:
                return result
        return Affine(0, results[0].terms).plus(self._algebra.tabulated(root, [each.constant for each in results]))

    def _computed(self, key: _Key) -> Affine:
        op, width, widths, args = key
        if op is Op.SELECT:
            return self._select(width, *args)
        if op is Op.CHANGE_SPACE:
            # Only the upper word of a generic address tells its window.
            return args[0].plus(self._algebra.anything(key, width, 1 << WORD))
        if not any(arg.terms for arg in args):
            exact = [KnownBits.exactly(arg.constant, own) for arg, own in zip(args, widths, strict=True)]
            known = transfer_of(op, widths[0])(width, *exact)
            if known.covers(ones(width)):
                return constant_form(known.value, width)
        if op in COMPARED:
            return self._compare(op, widths[0], *args)
        if op is Op.ZERO_EXTEND:
            return self._algebra.low_bits(args[0], widths[0])
        if op is Op.SIGN_EXTEND:
            return self._algebra.signed(args[0], widths[0])
        numbers = [arg.constant & ones(own) for arg, own in zip(args[1:], widths[1:], strict=True) if not arg.terms]
        if len(numbers) == len(args) - 1 and (result := self._with_constants(op, width, args[0], numbers)):
            return result
        return self._with_forms(op, width, widths, args) or self._algebra.anything(key, width)

    def _with_constants(self, op: Op, width: int, form: Affine, numbers: Sequence[int]) -> Affine | None:
        """The form of an operation of which only the first argument varies, or None if there is no rule for it."""
        algebra = self._algebra
        match op, numbers:
            case Op.NOT, []:
                return form.times(-1).offset(-1)
            case Op.SHIFT_LEFT, [amount] if amount < width:
                return form.times(1 << amount)
            case Op.SHIFT_RIGHT, [amount] if amount < width:
                return self._field(form, amount, width)
            case Op.SHIFT_RIGHT_SIGNED, [amount] if amount < width:
                return algebra.signed(self._field(form, amount, width), width - amount)
            case Op.EXTRACT, [position, length] if 0 < length <= width - position:
                return self._field(form, position, position + length)
            case Op.DIVIDE, [divisor] if divisor:
                return algebra.quotient(algebra.low_bits(form, width), divisor)
            case Op.REMAINDER, [divisor] if divisor:
                return algebra.remainder(algebra.low_bits(form, width), divisor)
            case Op.DIVIDE_SIGNED | Op.REMAINDER_SIGNED, [divisor] if signed(divisor, width) > 0:
                return self._signed_division(op, algebra.signed(form, width), divisor)
        return None

    def _signed_division(self, op: Op, dividend: Affine, divisor: int) -> Affine | None:
        algebra = self._algebra
        if dividend.bounds()[0] >= 0:
            return (
                algebra.quotient(dividend, divisor) if op is Op.DIVIDE_SIGNED else algebra.remainder(dividend, divisor)
            )
        if op is Op.DIVIDE_SIGNED:
            return None
        return Affine.of(algebra.unknown((op, dividend, divisor), divisor - 1, least=1 - divisor))

    def _with_forms(self, op: Op, width: int, widths: Sequence[int], args: Sequence[Affine]) -> Affine | None:
        """The form of an operation of which any argument may vary, or None if there is no rule for it."""
        algebra = self._algebra
        match op, args:
            case Op.SUBTRACT, [a, b]:
                return algebra.sum(a, b.times(-1), width)
            case Op.MULTIPLY, [a, Affine(factor, ())] | [Affine(factor, ()), a]:
                return a.times(factor)
            case Op.MULTIPLY, [a, b]:
                return algebra.anything((op, a, b), width, _multiple(a, width) * _multiple(b, width))
            case Op.AND, [a, b]:
                return self._and(a, b, width)
            case Op.OR, [a, b]:
                return self._or(a, b, width)
            case Op.XOR, [a, b]:
                return algebra.sum(a, b).minus(self._and(a, b, width).times(2))
            case Op.INSERT, [part, whole, Affine(position, ()), Affine(length, ())]:
                if 0 <= position < position + length <= width and length <= widths[0]:
                    kept = self._masked(whole, ones(width) & ~(ones(length) << position))
                    return algebra.sum(kept, algebra.low_bits(part, length).times(1 << position))
            case Op.MIN | Op.MAX | Op.MIN_SIGNED | Op.MAX_SIGNED, [a, b]:
                first_is_less = self._compare(Op.LT if op in (Op.MIN, Op.MAX) else Op.LT_SIGNED, width, a, b)
                picks = (a, b) if op in (Op.MIN, Op.MIN_SIGNED) else (b, a)
                return self._select(width, first_is_less, *picks)
            case Op.SHUFFLE, [value, lane]:
                return self.from_other_lane(value, lane, algebra.low_bits(lane, WARP_SIZE.bit_length() - 1))
        return None

    def _field(self, form: Affine, low: int, end: int) -> Affine:
        """The bit field from bit `low` to below bit `end`."""
        algebra = self._algebra
        least, most = form.bounds()
        if least < 0 or most >> end:
            form = form.modulo(end)
        return algebra.low_bits(algebra.quotient(form, 1 << low), end - low)

    def _masked(self, form: Affine, mask: int) -> Affine:
        total = ZERO
        for low, high in _fields_of(mask):
            total = self._algebra.sum(total, self._field(form, low, high + 1).times(1 << low))
        return total

    def _possible_ones(self, form: Affine, width: int) -> int:
        known = self._algebra.known_bits(form, width)
        return ones(width) & ~known.mask | known.value

    def _and(self, a: Affine, b: Affine, width: int) -> Affine:
        if not a.terms:
            a, b = b, a
        possible = self._possible_ones(a, width) & self._possible_ones(b, width)
        if not possible:
            return ZERO
        if not b.terms:
            # Bits that `a` cannot have would only cut the mask into more runs.
            return self._masked(a, b.constant & ones(possible.bit_length()))
        cause = Cause.CHOICE if width == 1 else Cause.OTHER
        return self._algebra.between((Op.AND, a, b, width), 0, possible, lowest_bit(possible), cause)

    def _or(self, a: Affine, b: Affine, width: int) -> Affine:
        both = self._and(a, b, width)
        if not a.terms:
            a, b = b, a
        if both == ZERO or b.terms:
            return self._algebra.sum(a, b).minus(both)
        return self._masked(a, ones(width) & ~b.constant).offset(b.constant)

    def comparison(self, op: Op, width: int, a: Affine, b: Affine) -> Comparison:
        algebra, (test, is_signed) = self._algebra, COMPARED[op]
        if test in ("eq", "ne"):
            return Comparison(algebra.signed(a.minus(b), width), is_equality=True, answer=test == "eq")
        if test in ("gt", "le"):
            a, b = b, a
        number = algebra.signed if is_signed else algebra.low_bits
        return Comparison(number(a, width).minus(number(b, width)), is_equality=False, answer=test in ("lt", "gt"))

    def _compare(self, op: Op, width: int, a: Affine, b: Affine) -> Affine:
        difference, is_equality, answer = self.comparison(op, width, a, b)
        least, most = difference.bounds()
        always, never = (least == most == 0, least > 0 or most < 0) if is_equality else (most < 0, least >= 0)
        if always or never:
            holds = Affine(int(always))
        else:
            unknown = self._algebra.unknown((is_equality, difference), 1, Cause.CHOICE)
            unknown.negative = None if is_equality else difference
            holds = Affine.of(unknown)
        return holds if answer else ONE.minus(holds)

    def _select(self, width: int, predicate: Affine, if_true: Affine, if_false: Affine) -> Affine:
        predicate = self._algebra.low_bits(predicate, 1)
        if not predicate.terms:
            return if_true if predicate.constant else if_false
        if if_true.terms == if_false.terms:
            return self._algebra.sum(if_false, predicate.times(if_true.constant - if_false.constant))
        test = predicate.terms[0][0]
        # In `stage + 1 < n ? stage + 1 : 0`, the comparison bounds the value that it picks.
        if (
            test.negative
            and predicate == Affine.of(test)
            and test.negative.terms == if_true.terms
            and if_true.has(Cause.STAGE)
        ):
            least, limit = if_true.bounds()[0], if_true.constant - test.negative.constant
            most = limit - 1 - (limit - 1 - least) % if_true.step
            if_true = self._algebra.between((predicate, if_true), least, most, if_true.step, Cause.STAGE)
        return covering(self._algebra, (if_true, if_false), width, predicate)

    def from_other_lane(self, form: Affine, which: Hashable, lane: Affine | None = None) -> Affine:
        """A form's value in another lane of the warp. `which` is a key for that lane, and `lane` its number if known.

        The lanes of a warp go through loops together, so they agree on stages and trips.
        """
        algebra, result = self._algebra, Affine(form.constant)
        for unknown, factor in form.terms:
            if unknown.root is self.lane and lane and (picked := self._in_lane(unknown, lane)):
                other = picked
            elif unknown.cause in (*RINGS, Cause.TRIP, Cause.WARP, Cause.RANK):
                other = Affine.of(unknown)
            else:
                copy = algebra.unknown((Op.SHUFFLE, unknown, which), unknown.most, unknown.cause, least=unknown.least)
                copy.origin = unknown.origin
                other = Affine.of(copy)
            result = algebra.sum(result, other.times(factor))
        return result

    def _in_lane(self, unknown: Unknown, lane: Affine) -> Affine | None:
        """The value in another lane of an unknown that is a function of the lane."""
        if not unknown.table:
            return lane
        if not lane.terms:
            return Affine(unknown.table[lane.constant])
        root = lane.terms[0][0].root
        if len(lane.terms) > 1 or not root.has_few_values:
            return None
        lanes = [lane.at(root, value).constant for value in range(root.most + 1)]
        return self._algebra.tabulated(root, [unknown.table[each] for each in lanes])


@functools.lru_cache(maxsize=1024)
def _fields_of(mask: int) -> tuple[tuple[int, int], ...]:
    """The lowest and the highest bit of each run of ones. Kernels use the same few masks again and again."""
    return tuple(runs_of(mask))


def _multiple(form: Affine, width: int) -> int:
    """A power of two that divides every value."""
    return lowest_bit(form.step | form.constant | 1 << width)


def _is_masked_address(unknown: Unknown) -> bool:
    """Whether an unknown is an address under a descriptor's mask.

    Those are not tabulated. A table would hide the form behind the mask, which tells how far apart two addresses are.
    """
    return unknown.low is not None and unknown.most >= _LEAST_ADDRESS_MASK


def _deciding_root(unknowns: set[Unknown]) -> Unknown | None:
    """The one root with few values over which to tabulate, if any. A ring is preferred, and the lane comes last."""
    roots = {unknown.root for unknown in unknowns if unknown.root.has_few_values and unknown.cause is not Cause.RANK}
    if len(roots) > 1:
        rings = {root for root in roots if root.cause in RINGS}
        roots = rings or {root for root in roots if root.cause is not Cause.LANE}
    return roots.pop() if len(roots) == 1 and next(iter(roots)).most else None
