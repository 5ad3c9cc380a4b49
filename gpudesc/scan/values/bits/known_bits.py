"""The domain of known bits: each node has a small set of partly known values."""

import functools

from gpudesc.bits.arithmetic import ones
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import MergePhi, Node, Phi
from gpudesc.scan.ir.ops import COPIES, Op
from gpudesc.scan.ir.predicates import question_of
from gpudesc.scan.values.bits.fields import lowest_bit, matrix_fields
from gpudesc.scan.values.bits.transfer import Transfer, bits_of_leaf, transfer_of
from gpudesc.scan.values.bits.value_sets import (
    ALWAYS,
    MARKS,
    MOST_VALUES,
    NOTHING_KNOWN,
    ValueSet,
    collect,
    combine,
    forget_choices,
    given,
    merged,
    single,
    under,
)
from gpudesc.targets import Target

# A large cycle cannot afford a round for each value, nor for each bit that a carry creeps over.
_MOST_VALUES_IN_A_HURRY = 2
# Kernels repeat their arithmetic. What follows from values without choices holds in any function.
_combine_without_choices = functools.lru_cache(maxsize=1024)(combine)


class KnownBitsDomain:
    """Sound: every value that a node can take is in its set. The target only says where widening stops."""

    unreached: ValueSet = ()
    unknown = NOTHING_KNOWN

    def __init__(self, target: Target | None) -> None:
        self.target = target
        # Choices refer to the function, so a cache that outlived it would keep it in memory.
        self._combine_with_choices = functools.lru_cache(maxsize=512)(combine)

    def leaf(self, node: Node) -> ValueSet:
        return single(bits_of_leaf(node), ALWAYS)

    def apply(self, op: Op, node: Node, inputs: tuple[ValueSet, ...], looping: bool) -> ValueSet:
        if op is Op.SELECT:
            return _select(node.args[0], *inputs)
        if op is Op.SHUFFLE:
            return forget_choices(inputs[0])
        cached = self._combine_with_choices if _has_choices(inputs) else _combine_without_choices
        return cached(self.transfer(op, node, looping), node.width, inputs, looping and op not in COPIES)

    def transfer(self, op: Op, node: Node, looping: bool) -> Transfer:
        return transfer_of(op, node.args[0].width)

    def join(self, join: Phi, inputs: tuple[ValueSet, ...], looping: bool) -> ValueSet:
        if not isinstance(join, MergePhi):
            return forget_choices(pair for values in inputs for pair in values)
        # Conditions cost lifting, so they are asked for only where there are values to tell apart.
        if not looping and len({known for values in inputs for known, _ in values}) > 1:
            inputs = tuple(given(values, join.conditions(edge)) for edge, values in enumerate(inputs))
        return collect(pair for edge, values in enumerate(inputs) for pair in under(values, join, edge))

    def accumulate(self, old: ValueSet, new: ValueSet, hurried: bool) -> ValueSet | None:
        most = _MOST_VALUES_IN_A_HURRY if hurried else MOST_VALUES
        return collect(old + new) if len({known for known, _ in old + new}) <= most else None

    def widen(self, old: ValueSet, new: ValueSet, hurried: bool) -> ValueSet:
        both = merged(old + new)
        if not hurried:
            return both
        (before, _), (after, _) = old[0], both[0]
        kept = ~self._rest_of_field(before.mask & ~after.mask)
        return single(KnownBits(after.value & kept, after.mask & kept), ALWAYS)

    def _rest_of_field(self, lost: int) -> int:
        """The bits from the lowest that was just lost to the end of the field or word that holds the highest."""
        fields = matrix_fields(self.target)
        below_lbo = lowest_bit(fields.leading_byte_offset) - 1
        regions = (fields.start_address, below_lbo, ones(WORD), ones(2 * WORD))
        region = next((mask for mask in regions if lost <= mask), -1)
        return region & -lowest_bit(lost)


def _has_choices(inputs: tuple[ValueSet, ...]) -> bool:
    for values in inputs:
        for _, choices in values:
            if not choices <= MARKS:
                return True
    return False


def _select(predicate: Node, truths: ValueSet, if_true: ValueSet, if_false: ValueSet) -> ValueSet:
    question, answer = question_of(predicate)
    can_be_true = any(not known.mask or known.value for known, _ in truths)
    can_be_false = any(not known.value for known, _ in truths)
    if can_be_true and can_be_false:
        return collect([*under(if_true, question, answer), *under(if_false, question, not answer)])
    if can_be_true:
        return if_true
    return if_false if can_be_false else ()
