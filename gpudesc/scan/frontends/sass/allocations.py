"""Recovers tcgen05.alloc, dealloc and relinquish_alloc_permit from the sequences that ptxas makes of them.

The hardware keeps a bit for each 32 columns. An alloc sets a run of bits, and a dealloc clears it. A sequence that is
not recognised is left unread, which silences the rules on what a kernel fails to allocate or to free.
"""

from collections.abc import Callable

from gpudesc.bits.arithmetic import ones
from gpudesc.scan.frontends.sass.instructions import Instructions
from gpudesc.scan.frontends.sass.operands import SassOperands
from gpudesc.scan.frontends.sass.spelling import Spelling, cta_group
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_UNIT_BITS = 5
_COLUMNS_A_UNIT = 1 << _UNIT_BITS
_UNIT_COUNTS = (1, 2, 4, 8, 16)
_COLUMN_MASK = 0xFFFF
# The most instructions from the first try to the retry, and from the first try to the store of the address.
_TO_RETRY, _TO_STORE = 16, 64


def is_retry(code: Instructions, index: int) -> bool:
    """Whether an instruction is the second try of an alloc, which ptxas puts in a loop that sleeps."""
    before = code.opcodes[max(index - _TO_RETRY, 0) : index]
    return code.opcodes[index] in before and "NANOSLEEP" in before[before.index(code.opcodes[index]) :]


def alloc(code: Instructions, index: int, operands_at: Callable[[int], SassOperands]) -> Spelling:
    operands = code.operands(index)
    units = operands_at(index).word(operands[-1]).constant if operands else None
    store = _store_of_address(code, index, operands_at)
    # Without .ALIGN the alloc is exclusive, and may take any number of units.
    if units not in _UNIT_COUNTS or store is None or not code.opcodes[index].endswith(".ALIGN"):
        return Spelling("tcgen05.alloc")
    return Spelling(
        f"tcgen05.alloc{cta_group(code.opcodes[index].split('.'))}.sync.aligned.shared::cta.b32",
        ["[%slot]", str(units * _COLUMNS_A_UNIT)],
        {"%slot": lambda: operands_at(store).address(code.operands(store)[0])},
    )


def _store_of_address(code: Instructions, index: int, operands_at: Callable[[int], SassOperands]) -> int | None:
    """The index of the next store, if what it writes is a unit's number turned into a column."""
    following = range(index, min(index + _TO_STORE, len(code)))
    store = next((other for other in following if code.opcodes[other] == "STS"), None)
    if store is None or len(code.operands(store)) != 2:
        return None
    stored = operands_at(store).word(code.operands(store)[1])
    is_column = _without(stored, Op.MULTIPLY, _COLUMNS_A_UNIT) or _without(stored, Op.SHIFT_LEFT, _UNIT_BITS)
    return store if is_column else None


def _group_of_allocs(code: Instructions) -> str | None:
    """The cta_group of the function's allocs, if they agree. A dealloc or a relinquish does not show its own."""
    allocs = {opcode for opcode in set(code.opcodes) if "FIND_AND_SET" in opcode}
    return cta_group(allocs.pop().split(".")) if len(allocs) == 1 else None


def relinquish(code: Instructions) -> Spelling | None:
    group = _group_of_allocs(code)
    return Spelling(f"tcgen05.relinquish_alloc_permit{group}.sync.aligned", []) if group else None


def dealloc(code: Instructions, index: int, read: SassOperands) -> Spelling:
    operands = code.operands(index)
    run = _freed_run(read.values.invert(read.word(operands[-1])), read) if operands else None
    group = _group_of_allocs(code)
    if not (run and group) or run[1] not in _UNIT_COUNTS:
        return Spelling("tcgen05.dealloc")
    address, units = run
    spelled = f"tcgen05.dealloc{group}.sync.aligned.b32"
    return Spelling(spelled, ["%address", str(units * _COLUMNS_A_UNIT)], {"%address": lambda: address})


def _freed_run(mask: Node, read: SassOperands) -> tuple[Node, int] | None:
    """The address and the number of units that a dealloc frees, from its mask.

    The mask is `ones(units) << (address & 0xffff) / 32`. An older ptxas also marks where the run begins, in the upper
    half.
    """
    if number := mask.constant:
        bits = number & ones(WORD // 2)
        first = (bits & -bits).bit_length() - 1
        is_run = bits and bits >> first == ones(bits.bit_count())
        return (read.values.word(first * _COLUMNS_A_UNIT), bits.bit_count()) if is_run else None
    for part in mask.args if mask.op is Op.OR else (mask,):
        if part.op is not Op.SHIFT_LEFT:
            continue
        run, column = part.args[0].constant, _without(part.args[1], Op.SHIFT_RIGHT, _UNIT_BITS)
        address = column and _without(column, Op.AND, _COLUMN_MASK)
        if run and address and run == ones(run.bit_length()):
            return address, run.bit_length()
    return None


def _without(node: Node, op: Op, number: int) -> Node | None:
    """The x of a node that is `x op number`."""
    return node.args[0] if node.op is op and node.args[1].constant == number else None
