"""Known bits under the assumption that an add to a descriptor does not carry out of the field that it steps.

Kernels step a start address by adding to the whole descriptor. If the step is unknown, a sound analysis must allow for
a carry, and so loses every field above. A report says which readings rest on this assumption.
"""

import functools
from collections.abc import Sequence
from enum import Enum, auto

from gpudesc.bits import arithmetic
from gpudesc.bits.arithmetic import ones, splice
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import Node, Phi
from gpudesc.scan.ir.ops import COPIES, Op
from gpudesc.scan.values.bits.fields import lowest_bit, matrix_fields, scale_ids
from gpudesc.scan.values.bits.solver import KnownBitsSolver
from gpudesc.scan.values.bits.transfer import Transfer, transfer_of
from gpudesc.targets import Target

_ADDS = frozenset((Op.ADD, Op.SUBTRACT))
_KEEP_PLACE = _ADDS | {Op.OR, Op.AND, Op.XOR}
# What each signed operation does to an address that is kept in a C int, since that is never negative.
_AS_UNSIGNED = {Op.SIGN_EXTEND: Op.ZERO_EXTEND, Op.SHIFT_RIGHT_SIGNED: Op.SHIFT_RIGHT}


class Stepped(Enum):
    """The fields that kernels step by adding to a whole descriptor."""

    START_ADDRESS = auto()
    SCALE_IDS = auto()


class NoCarrySolver(KnownBitsSolver):
    """Finds known bits, but not soundly: the adds that `assume` marks are taken to stay within their fields."""

    def __init__(self, target: Target | None) -> None:
        super().__init__(target)
        self._stepped: dict[Node, Stepped] = {}

    def assume(self, root: Node, stepped: Stepped) -> None:
        """Mark the unsolved nodes that lead to the descriptor `root`, so that no add among them leaves these fields."""
        stack = [root]
        while stack:
            node = stack.pop()
            if node not in self._stepped and not self.is_solved(node):
                node.define()
                self._stepped[node] = stepped
                stack += self._inputs_in_place(node)

    def solve_component(self, component: list[Node]) -> None:
        super().solve_component(component)
        for node in component:
            self._stepped.pop(node, None)

    def transfer(self, op: Op, node: Node, looping: bool) -> Transfer:
        if op in _ADDS and node in self._stepped:
            start = matrix_fields(self._target).start_address
            if node.width > start.bit_length():
                if self._stepped[node] is Stepped.START_ADDRESS:
                    return _stepping_start(op, start, looping)
                if op is Op.ADD:
                    return _stepping_ids(scale_ids(self._target))
        if op in _AS_UNSIGNED and self._stepped.get(node) is Stepped.START_ADDRESS:
            return _not_negative(op, node.args[0].width)
        return transfer_of(op, node.args[0].width)

    def _inputs_in_place(self, node: Node) -> Sequence[Node]:
        """The inputs whose bits are not moved, so that they hold the same descriptor fields as the node."""
        op, args = node.op, node.args
        if op is Op.AND and any(map(self._masks_an_address, args)):
            return ()
        if isinstance(op, Phi):
            return args
        if not isinstance(op, Op):
            return ()
        if op in _KEEP_PLACE or op in COPIES:
            return args
        if op is Op.SELECT:
            return args[1:]
        if op is Op.SHUFFLE:
            return args[:1]
        if op is Op.INSERT:
            part, whole, position, _ = args
            return (part, whole) if position.constant == 0 else (whole,)
        return ()

    def _masks_an_address(self, node: Node) -> bool:
        """Whether a node is a mask that clears all from the LBO up. Its input is an address, not yet a descriptor."""
        first_lbo_bit = lowest_bit(matrix_fields(self._target).leading_byte_offset)
        return node.constant is not None and node.constant < first_lbo_bit


@functools.cache
def _not_negative(op: Op, source_width: int) -> Transfer:
    """The transfer function of a signed operation, where an unknown sign counts as 0."""

    def transfer(width: int, value: KnownBits, *others: KnownBits) -> KnownBits:
        is_negative = value.value >> source_width - 1
        return transfer_of(op if is_negative else _AS_UNSIGNED[op], source_width)(width, value, *others)

    return transfer


@functools.cache
def _stepping_start(op: Op, start: int, looping: bool) -> Transfer:
    """The transfer function of an add or subtract that does not carry out of `start`, the start address's mask."""
    whole = arithmetic.add if op is Op.ADD else arithmetic.subtract

    def stepped(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
        sound, upper = whole(width, a, b), ones(width) & ~start
        if sound.covers(upper) and not looping:
            return sound
        high_a, high_b = a.replace(start, 0), b.replace(start, 0)
        if _is_step_of(high_a, high_b, width, upper):
            high = high_a
        elif op is Op.ADD and _is_step_of(high_b, high_a, width, upper):
            high = high_b
        else:
            high = whole(width, high_a, high_b)
        return splice(sound, high, upper)

    return stepped


def _is_step_of(base: KnownBits, step: KnownBits, width: int, upper: int) -> bool:
    """Whether `step` only moves the start address of the descriptor `base`. `upper` masks the bits above that field."""
    is_small_or_negative = step.value in (0, upper)
    # A descriptor has a 1 in its highest word.
    highest_word = base.value >> WORD if width > WORD else base.value
    return is_small_or_negative and (step.covers(upper) or highest_word != 0)


@functools.cache
def _stepping_ids(ids: int) -> Transfer:
    """The transfer function of an add in which a step within the mask `ids` changes no other field."""

    def stepped(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
        sound, rest = arithmetic.add(width, a, b), ones(width) & ~ids
        for base, step in ((a, b), (b, a)):
            if step.covers(rest) and not step.value & rest:
                return splice(sound, base, rest)
        return sound

    return stepped
