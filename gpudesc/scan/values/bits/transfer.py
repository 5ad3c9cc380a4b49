"""The transfer functions of the known-bits analysis: the known bits of each leaf and operation of the IR."""

import functools
import operator
from collections.abc import Callable

from gpudesc.bits import arithmetic
from gpudesc.bits.arithmetic import UNKNOWN, ones
from gpudesc.bits.known import KnownBits
from gpudesc.scan.ir.leaves import Constant, Symbol
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import COMPARED, Op

# A transfer function takes the width of the result and then the operands' known bits.
Transfer = Callable[..., KnownBits]

# The most that a variable, or the window of a state space, is trusted to be aligned to.
_GREATEST_ALIGNMENT = 1024
_ALIGNED_BITS = _GREATEST_ALIGNMENT.bit_length() - 1


def _change_space(width: int, pointer: KnownBits) -> KnownBits:
    """Converting a pointer adds the base of a state space's window, which keeps only its aligned low bits."""
    return arithmetic.resize(min(width, _ALIGNED_BITS), pointer)


def _shuffle(width: int, value: KnownBits, lane: KnownBits) -> KnownBits:
    """What is known of a value is known in every lane."""
    return value


_TRANSFERS: dict[Op, Transfer] = {
    Op.RESIZE: arithmetic.resize,
    Op.CHANGE_SPACE: _change_space,
    Op.NOT: arithmetic.bit_not,
    Op.AND: arithmetic.bit_and,
    Op.OR: arithmetic.bit_or,
    Op.XOR: arithmetic.bit_xor,
    Op.ADD: arithmetic.add,
    Op.SUBTRACT: arithmetic.subtract,
    Op.MULTIPLY: arithmetic.multiply,
    Op.DIVIDE: arithmetic.divide,
    Op.DIVIDE_SIGNED: arithmetic.signed_divide,
    Op.REMAINDER: arithmetic.remainder,
    Op.REMAINDER_SIGNED: arithmetic.signed_remainder,
    Op.MIN: functools.partial(arithmetic.extreme, pick=min, is_signed=False),
    Op.MIN_SIGNED: functools.partial(arithmetic.extreme, pick=min, is_signed=True),
    Op.MAX: functools.partial(arithmetic.extreme, pick=max, is_signed=False),
    Op.MAX_SIGNED: functools.partial(arithmetic.extreme, pick=max, is_signed=True),
    Op.SHIFT_LEFT: arithmetic.shift_left,
    Op.SHIFT_RIGHT: arithmetic.shift_right,
    Op.SHIFT_RIGHT_SIGNED: arithmetic.shift_right_signed,
    Op.FUNNEL_LEFT: arithmetic.funnel_left,
    Op.FUNNEL_RIGHT: arithmetic.funnel_right,
    Op.EXTRACT: arithmetic.extract,
    Op.INSERT: arithmetic.insert,
    Op.LOOKUP3: arithmetic.lookup3,
    Op.PERMUTE: arithmetic.permute,
    Op.SHUFFLE: _shuffle,
}
_EXTENSIONS = {Op.ZERO_EXTEND: arithmetic.zero_extend, Op.SIGN_EXTEND: arithmetic.sign_extend}


@functools.cache
def transfer_of(op: Op, source_width: int) -> Transfer:
    """The transfer function of any operation but a select. `source_width` is the width of its first argument."""
    if op in _EXTENSIONS:
        return functools.partial(_EXTENSIONS[op], source_width=source_width)
    if op in COMPARED:
        name, is_signed = COMPARED[op]
        test = getattr(operator, name)
        return lambda width, a, b: arithmetic.compare(source_width, a, b, test=test, is_signed=is_signed)
    return _TRANSFERS[op]


def bits_of_leaf(node: Node) -> KnownBits:
    if isinstance(node.op, Constant):
        return KnownBits(node.op.value, ones(node.width))
    if isinstance(node.op, Symbol):
        return KnownBits(0, min(node.op.variable.alignment, _GREATEST_ALIGNMENT) - 1)
    return UNKNOWN
