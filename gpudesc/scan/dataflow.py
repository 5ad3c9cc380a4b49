"""Known bits by sparse fixpoint: only over the nodes that a descriptor depends on."""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal

from gpudesc.bits.known import KnownBits
from gpudesc.scan import transfer
from gpudesc.scan.graph import ALWAYS, SELECT, Constant, Join, Loop, Node
from gpudesc.scan.transfer import UNKNOWN, Operation, ones
from gpudesc.scan.trips import trip_count

MOST_VALUES = 16
_MOST_CHOICES = 6
_MOST_ROUNDS = 300
_LARGE_CYCLE = 200
# The fields that kernels step: a start address, and the two scale-factor ids of an instruction descriptor.
_STEPPED = 14
START_FIELD, SCALE_ID_FIELDS = ones(_STEPPED), 0x60000030

# A choice is a predicate or block, and the way it went. A value occurs only under all of its choices.
Choices = frozenset[tuple[Hashable, int]]
Values = tuple[tuple[KnownBits, Choices], ...]
# Marks a value from a later trip of a loop, which the loop may never make.
LATER_TRIP = ("trip", 1)
# Marks a value that combines two choices, which may be tied in a way that is not seen.
COMBINED = ("combined", 1)
MARKS = frozenset((LATER_TRIP, COMBINED))
_NOTHING_KNOWN: Values = ((UNKNOWN, ALWAYS),)


def merged(values: Iterable[tuple[KnownBits, Choices]]) -> Values:
    return ((functools.reduce(transfer.common, (known for known, _ in values)), ALWAYS),)


def plain(values: Values) -> Values:
    return tuple((known, ALWAYS) for known, _ in values)


@functools.lru_cache(maxsize=4096)
def _single(known: KnownBits, marks: Choices) -> Values:
    """Most nodes have one value, and the same as many others, so they share it."""
    return ((known, marks),)


def _collect(values: Iterable[tuple[KnownBits, Choices]]) -> Values:
    found: dict[KnownBits, Choices] = {}
    for known, choices in values:
        found[known] = found[known] & choices if known in found else choices
    if len(found) == 1:
        return next(_single(known, choices & MARKS) for known, choices in found.items())
    if len(found) > MOST_VALUES:
        return merged(found.items())
    return tuple((known, c if len(c) <= _MOST_CHOICES else c & MARKS) for known, c in found.items())


def _is_possible(choices: Choices) -> bool:
    return len(choices) < 2 or len({subject for subject, _ in choices}) == len(choices)


def under(values: Values, subject: Hashable, way: int) -> list[tuple[KnownBits, Choices]]:
    """The values that can occur if a choice goes one way, marked with it."""
    return [(known, both) for known, choices in values if _is_possible(both := choices | {(subject, way)})]


@functools.lru_cache(maxsize=2048)
def _apply(operation: Operation, width: int, arguments: tuple[Values, ...], looping: bool) -> Values:
    if sum(len(values) > 1 for values in arguments) > 2:
        arguments = tuple(map(merged, arguments))
    results = []
    for picks in itertools.product(*arguments):
        parts = [part for _, part in picks if part]
        if _is_possible(choices := parts[0] if len(parts) == 1 else ALWAYS.union(*parts)):
            marks = [COMBINED] * all(choices - part - MARKS for _, part in picks) + [LATER_TRIP] * looping
            results.append(
                (operation(width, *(known for known, _ in picks)), choices.union(marks) if marks else choices)
            )
    return _collect(results)


def _without_carry(whole: Operation, looping: bool) -> Operation:
    def stepped(width: int, a: KnownBits, b: KnownBits) -> KnownBits:
        sound, upper = whole(width, a, b), ones(width) & ~ones(_STEPPED)
        if sound.covers(upper) and not looping:
            return sound
        highs = [KnownBits(known.value & upper, known.mask | ones(_STEPPED)) for known in (a, b)]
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


_ASSUMING: dict[tuple[Operation, int, bool], Operation] = {
    **{
        (op, START_FIELD, loop): _without_carry(op, loop)
        for op in (transfer.add, transfer.subtract)
        for loop in (False, True)
    },
    **{(transfer.add, SCALE_ID_FIELDS, loop): _stepping_ids for loop in (False, True)},
}
_KEEP_PLACE = (transfer.bit_or, transfer.bit_and, transfer.bit_xor, transfer.add, transfer.subtract)
_COPIES = (transfer.resize, transfer.extend)


def predicate_of(node: Node) -> tuple[Node, int]:
    """The predicate behind copies and negations, and the way it goes when `node` is true."""
    way = 1
    for _ in range(8):
        node.define()
        if node.op is transfer.bit_not or (
            node.op is transfer.bit_xor and node.args[1].op == Constant(KnownBits(1, 1))
        ):
            way ^= 1
        elif node.op is not transfer.resize or node.args[0].width != 1:
            break
        node = node.args[0]
    return node, way


class Analysis:
    """The values of nodes, kept in one of their slots. It is sound unless `assume_steps` is called."""

    def __init__(self, slot: Literal["sound", "assumed"]) -> None:
        self._get: Callable[[Node], Values] = operator.attrgetter(slot)
        self._set: Callable[[Node, Values], None] = getattr(Node, slot).__set__
        self._explains = slot == "sound"
        self._steps: dict[Node, int] = {}
        self._trips: dict[Loop, int | None] = {}

    def assume_steps(self, root: Node, fields: int) -> None:
        """Take it that no add on the way to a descriptor carries out of the fields in this mask."""
        stack = [root]
        while stack:
            if (node := stack.pop()) in self._steps or node.assumed is not None:
                continue
            node.define()
            self._steps[node] = fields
            if node.op is transfer.bit_and and any(_only_low_bits(arg) for arg in node.args):
                continue
            if node.op in _KEEP_PLACE or isinstance(node.op, Join):
                stack += node.args
            elif node.op == SELECT:
                stack += node.args[1:]
            elif node.op in _COPIES:
                stack.append(node.args[0])
            elif node.op is transfer.insert:
                stack += node.args[: 2 if _is_zero(node.args[2]) else 0] or node.args[1:2]

    def values(self, root: Node) -> Values:
        for component in self._components(root):
            self._solve(component)
            for node in component if self._steps else ():
                self._steps.pop(node, None)
        return self._get(root) or _NOTHING_KNOWN

    def _components(self, root: Node) -> Iterator[list[Node]]:
        """The unsolved strongly connected components below `root`, inputs first, by Tarjan's method."""
        waiting: list[Node] = []
        # A frame is a node, its next argument, and the lowest place in `waiting` that it reaches.
        nodes, nexts, lows = [root], [0], [0]
        while nodes and self._get(root) is None:
            node = nodes[-1]
            if not nexts[-1]:
                node.define()
                lows[-1] = node.place = len(waiting)
                waiting.append(node)
            if nexts[-1] < len(node.args):
                child = node.args[nexts[-1]]
                nexts[-1] += 1
                if child.place >= 0:
                    lows[-1] = min(lows[-1], child.place)
                elif self._get(child) is None:
                    nodes.append(child)
                    nexts.append(0)
                    lows.append(0)
                continue
            low = lows.pop()
            del nodes[-1], nexts[-1]
            if low < node.place:
                lows[-1] = min(lows[-1], low)
                continue
            component = waiting[low:]
            del waiting[low:]
            for member in component:
                member.place = -1
            yield component

    def _solve(self, component: list[Node]) -> None:
        node = component[0]
        if cyclic := len(component) > 1 or node in node.args:
            ordered = _inputs_first(component)
            if not self._unroll(ordered):
                self._iterate(ordered)
        else:
            self._set(node, self._compute(node, False))
        if self._explains:
            why = node.op.why if isinstance(node.op, Constant) else _reason(component, cyclic)
            for member in component:
                if why and any(known.mask.bit_count() < member.width for known, _ in member.sound):
                    member.why = why

    def _unroll(self, component: Sequence[Node]) -> bool:
        """Solve the cycle of one short counted loop trip by trip. False if the component is anything else."""
        heads = [node for node in component if _is_head(node)]
        loops = {node.op.loop for node in heads if isinstance(node.op, Join)}
        if len(loops) != 1 or not (loop := loops.pop()):
            return False
        if loop not in self._trips:
            self._trips[loop] = trip_count(loop, MOST_VALUES)
        inside = set(component)
        if not (trips := self._trips[loop]) or any(arg in inside for head in heads for arg in head.args[:-1]):
            return False
        outside = {arg: self._get(arg) for node in component for arg in node.args if arg not in inside}
        outside = {arg: values for arg, values in outside.items() if len(values) > 1}
        entering = {head: [pair for arg in head.args[:-1] for pair in self._get(arg)] for head in heads}
        found: dict[Node, list[tuple[KnownBits, Choices]]] = {node: [] for node in component}
        for trip in range(trips):
            for arg, values in outside.items():
                self._set(arg, tuple(pair for pair in values if under((pair,), loop, trip)))
            for head in heads:
                self._set(head, _collect((known, choices & MARKS) for known, choices in entering[head]))
            for node in component:
                if node not in entering:
                    self._set(node, self._compute(node, False))
                found[node] += under(self._get(node), loop, trip)
            entering = {head: list(self._get(head.args[-1])) for head in heads}
        for node, values in (outside | {node: _collect(pairs) for node, pairs in found.items()}).items():
            self._set(node, values)
        return True

    def _iterate(self, component: Sequence[Node]) -> None:
        for node in component:
            self._set(node, ())
        overflowed: set[Node] = set()
        # A large cycle cannot afford a round for each value and each bit that a carry creeps over.
        hurried = len(component) > _LARGE_CYCLE
        for _ in range(_MOST_ROUNDS):
            changed = False
            for node in component:
                old, new = self._get(node), self._compute(node, True)
                if isinstance(node.op, Join) and old and new != old:
                    # Values only accumulate, and a set that was once too large stays merged, so this ends.
                    if len({known for known, _ in old + new}) > (2 if hurried else MOST_VALUES):
                        overflowed.add(node)
                    new = merged(old + new) if node in overflowed else _collect(old + new)
                    new = _widened(old[0][0], new[0][0]) if hurried and node in overflowed else new
                if new != old:
                    self._set(node, new)
                    changed = True
            if not changed:
                return
        for node in component:
            self._set(node, _NOTHING_KNOWN)

    def _compute(self, node: Node, looping: bool) -> Values:
        op, arguments = node.op, tuple(map(self._get, node.args))
        if isinstance(op, Constant):
            return _single(op.known, ALWAYS)
        if isinstance(op, Join):
            if op.block is None:
                return _collect((known, choices & MARKS) for values in arguments for known, choices in values)
            return _collect(pair for way, values in enumerate(arguments) for pair in under(values, op.block, way))
        if op is None or isinstance(op, str):
            subject, way = predicate_of(node.args[0])
            taken = [truth for truth in (1, 0) if any(not k.mask or k.value == truth for k, _ in arguments[0])]
            if len(taken) == 1:
                return arguments[2 - taken[0]]
            return _collect(pair for truth in taken for pair in under(arguments[2 - truth], subject, int(way == truth)))
        if node in self._steps and node.width > _STEPPED:
            op = _ASSUMING.get((op, self._steps[node], looping), op)
        return _apply(op, node.width, arguments, looping and op not in _COPIES)


def _widened(old: KnownBits, new: KnownBits) -> Values:
    """Give up at once the rest of the field in which a bit was just lost."""
    lost = old.mask & ~new.mask
    top = next((edge for edge in (_STEPPED, 16, 32, 64) if lost.bit_length() <= edge), 128)
    kept = ~(ones(top) & -(lost & -lost))
    return _single(KnownBits(new.value & kept, new.mask & kept), ALWAYS)


def _reason(component: list[Node], cyclic: bool) -> str:
    """Why bits are unknown: the reason of the input that is least known, unless it is the loop that loses them."""
    inputs = [arg for node in component for arg in node.args[node.op == SELECT :] if arg.why]
    worst = min(inputs, key=lambda arg: arg.sound[0][0].mask.bit_count() - arg.width, default=None)
    if cyclic and (not worst or worst.sound[0][0].mask >> 32):
        return "it changes in a loop"
    return worst.why if worst else ""


def _inputs_first(component: list[Node]) -> list[Node]:
    """An order in which only a loop's head comes before an input, so that one round is one trip."""
    inside, order = set(component), []
    for root in component:
        stack = [(root, False)]
        while stack:
            node, ready = stack.pop()
            if ready:
                order.append(node)
            elif node in inside:
                inside.remove(node)
                stack.append((node, True))
                stack += [(arg, False) for arg in node.args[: -1 if _is_head(node) else None]]
    return order


def _is_head(node: Node) -> bool:
    return isinstance(node.op, Join) and node.op.block is None


def _only_low_bits(node: Node) -> bool:
    return isinstance(node.op, Constant) and not node.op.why and node.op.known.value < 1 << 16


def _is_zero(node: Node) -> bool:
    return isinstance(node.op, Constant) and not node.op.known.value
