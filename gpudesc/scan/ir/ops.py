"""The operations of the IR: each computes an integer from the integers that are its arguments."""

from enum import StrEnum, auto


class Op(StrEnum):
    """An operation. Its arguments are as wide as its result, except where a comment says otherwise."""

    # One argument, of any width.
    RESIZE = auto()  # Truncates, or widens with bits of which nothing is known. At the same width, a copy.
    ZERO_EXTEND = auto()
    SIGN_EXTEND = auto()
    CHANGE_SPACE = auto()  # Converts a pointer to another state space, as cvta does.

    NOT = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    DIVIDE_SIGNED = auto()
    REMAINDER = auto()
    REMAINDER_SIGNED = auto()
    MIN = auto()
    MIN_SIGNED = auto()
    MAX = auto()
    MAX_SIGNED = auto()

    # A value, and an amount of at least 32 bits.
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    SHIFT_RIGHT_SIGNED = auto()

    # A low half, a high half, and an amount that wraps.
    FUNNEL_LEFT = auto()
    FUNNEL_RIGHT = auto()

    # These take the operands of the PTX instruction.
    EXTRACT = auto()  # bfe: value, position, length.
    INSERT = auto()  # bfi: part, whole, position, length. The whole may end where the part begins.
    LOOKUP3 = auto()  # lop3: a, b, c, truth table.
    PERMUTE = auto()  # prmt: a, b, selectors.

    # Two arguments of one width give one bit.
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    LT_SIGNED = auto()
    LE_SIGNED = auto()
    GT_SIGNED = auto()
    GE_SIGNED = auto()

    SELECT = auto()  # A predicate, the value if it is true, and the value if it is false.
    SHUFFLE = auto()  # A value, and the lane of the warp to take it from.


# The operations that leave the low bits of their one argument as they are.
COPIES = frozenset((Op.RESIZE, Op.ZERO_EXTEND, Op.SIGN_EXTEND, Op.CHANGE_SPACE))
SHIFTS = frozenset((Op.SHIFT_LEFT, Op.SHIFT_RIGHT, Op.SHIFT_RIGHT_SIGNED))

# The clamp of a shfl that does not cut the warp into segments.
WHOLE_WARP = 31

# The comparisons, by the name that PTX and LLVM share and by whether the operands are signed.
COMPARISONS = {
    ("eq", False): Op.EQ,
    ("ne", False): Op.NE,
    ("lt", False): Op.LT,
    ("le", False): Op.LE,
    ("gt", False): Op.GT,
    ("ge", False): Op.GE,
    ("eq", True): Op.EQ,
    ("ne", True): Op.NE,
    ("lt", True): Op.LT_SIGNED,
    ("le", True): Op.LE_SIGNED,
    ("gt", True): Op.GT_SIGNED,
    ("ge", True): Op.GE_SIGNED,
}
# The other way round: the name and the signedness of each comparison.
COMPARED = {op: comparison for comparison, op in COMPARISONS.items()}
