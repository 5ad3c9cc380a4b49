"""Adds that are assumed not to carry out of the field they step, and where in the graph that is assumed."""

from collections.abc import Sequence

from gpudesc.bits.known import KnownBits
from gpudesc.scan import transfer
from gpudesc.scan.ir.nodes import SELECT, Constant, Join, Node
from gpudesc.scan.transfer import Operation, ones

# The fields that kernels step: a start address, and the two scale-factor ids of an instruction descriptor.
START_BITS = 14
START_FIELD, SCALE_ID_FIELDS = ones(START_BITS), 0x60000030


def _without_carry(whole: Operation, looping: bool) -> Operation:
    def stepped(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
        sound, upper = whole(width, a, b), ones(width) & ~ones(START_BITS)
        if sound.covers(upper) and not looping:
            return sound
        highs = [KnownBits(known.value & upper, known.mask | ones(START_BITS)) for known in (a, b)]
        for base, step in ((0, 1), (1, 0))[: 2 if whole is transfer.add else 1]:
            # The step has no known 1 above the field, or is negative; a wide descriptor has a 1 in its high word.
            small = not highs[step].value or highs[step].value == upper
            if small and (highs[step].covers(upper) or highs[base].value >> (32 if width > 32 else 0)):
                high = highs[base]
                break
        else:
            high = whole(width, *highs)
        return KnownBits(sound.value & ~upper | high.value & upper, sound.mask & ~upper | high.mask & upper)

    return stepped


def _stepping_ids(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
    sound, rest = transfer.add(width, a, b), ones(width) & ~SCALE_ID_FIELDS
    base = next((base for base, step in ((a, b), (b, a)) if step.covers(rest) and not step.value & rest), sound)
    return KnownBits(sound.value & ~rest | base.value & rest, sound.mask & ~rest | base.mask & rest)


ASSUMING: dict[tuple[Operation, int, bool], Operation] = {
    **{
        (op, START_FIELD, loop): _without_carry(op, loop)
        for op in (transfer.add, transfer.subtract)
        for loop in (False, True)
    },
    **{(transfer.add, SCALE_ID_FIELDS, loop): _stepping_ids for loop in (False, True)},
}
_KEEP_PLACE = (transfer.bit_or, transfer.bit_and, transfer.bit_xor, transfer.add, transfer.subtract)
COPIES = (transfer.resize, transfer.extend)


def inputs_in_place(node: Node) -> Sequence[Node]:
    """The inputs whose bits stay where they are, so that their low bits are the same field as the node's."""
    if node.op is transfer.bit_and and any(map(_only_low_bits, node.args)):
        return ()
    if node.op in _KEEP_PLACE or isinstance(node.op, Join):
        return node.args
    if node.op is transfer.insert:
        return node.args[:2] if _is_zero(node.args[2]) else node.args[1:2]
    return node.args[1:] if node.op == SELECT else node.args[:1] if node.op in COPIES else ()


def _only_low_bits(node: Node) -> bool:
    return isinstance(node.op, Constant) and not node.op.why and node.op.known.value < 1 << 16


def _is_zero(node: Node) -> bool:
    return isinstance(node.op, Constant) and not node.op.known.value
