"""Known bits by sparse fixpoint: only over the nodes that a descriptor depends on."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal

from gpudesc.bits.known import KnownBits
from gpudesc.scan import transfer
from gpudesc.scan.analysis.assumptions import ASSUMING, COPIES, START_BITS, inputs_in_place
from gpudesc.scan.analysis.trips import trip_count
from gpudesc.scan.analysis.value_sets import (
    MARKS,
    MOST_VALUES,
    NOTHING_KNOWN,
    SOME_TRIP,
    Choices,
    Values,
    apply,
    collect,
    merged,
    single,
    under,
)
from gpudesc.scan.ir.nodes import ALWAYS, SELECT, Constant, Join, Loop, Node
from gpudesc.scan.transfer import ones

_MOST_ROUNDS = 300
_LARGE_CYCLE = 200
# Each comparison, as one of three tests or its opposite.
_OPPOSITES = {"ne": "eq", "ge": "lt", "le": "gt"}
_TESTS: dict[object, tuple[tuple[str, bool], bool]] = {
    operation: ((_OPPOSITES.get(name, name), signed and name not in ("eq", "ne")), name in _OPPOSITES)
    for (name, signed), operation in transfer.COMPARISONS.items()
}


def predicate_of(node: Node) -> tuple[Hashable, int]:
    """What a predicate tests, behind copies and negations, and the way that goes when the predicate is true."""
    way = 1
    for _ in range(8):
        node.define()
        if node.op is transfer.bit_not or (
            node.op is transfer.bit_xor and node.args[1].op == Constant(KnownBits(1, 1))
        ):
            way ^= 1
        elif node.op in _TESTS:
            test, opposite = _TESTS[node.op]
            return (test, *node.args), way ^ opposite
        elif node.op is not transfer.resize or node.args[0].width != 1:
            break
        node = node.args[0]
    return node, way


def given(values: Values, conditions: Iterable[Node]) -> Values:
    """The values that can occur while all of these predicates hold, marked with them."""
    for condition in conditions:
        values = tuple(under(values, *predicate_of(condition)))
    return values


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
            stack += inputs_in_place(node)

    def values(self, root: Node) -> Values:
        for component in self._components(root):
            self._solve(component)
            for node in component if self._steps else ():
                self._steps.pop(node, None)
        return self._get(root) or NOTHING_KNOWN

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
                self._set(head, collect((known, choices & MARKS) for known, choices in entering[head]))
            for node in component:
                if node not in entering:
                    self._set(node, self._compute(node, False))
                found[node] += under(tuple(under(self._get(node), *SOME_TRIP)), loop, trip)
            entering = {head: list(self._get(head.args[-1])) for head in heads}
        for node, values in (outside | {node: collect(pairs) for node, pairs in found.items()}).items():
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
                    new = merged(old + new) if node in overflowed else collect(old + new)
                    new = _widened(old[0][0], new[0][0]) if hurried and node in overflowed else new
                if new != old:
                    self._set(node, new)
                    changed = True
            if not changed:
                return
        for node in component:
            self._set(node, NOTHING_KNOWN)

    def _compute(self, node: Node, looping: bool) -> Values:
        op, arguments = node.op, tuple(map(self._get, node.args))
        if isinstance(op, Constant):
            return single(op.known, ALWAYS)
        if isinstance(op, Join):
            if op.block is None:
                return collect((known, choices & MARKS) for values in arguments for known, choices in values)
            if op.given and not looping and len({known for values in arguments for known, _ in values}) > 1:
                arguments = tuple(given(values, op.given(op.block, way)) for way, values in enumerate(arguments))
            return collect(pair for way, values in enumerate(arguments) for pair in under(values, op.block, way))
        if op is None or isinstance(op, str):
            subject, way = predicate_of(node.args[0])
            taken = [truth for truth in (1, 0) if any(not k.mask or k.value == truth for k, _ in arguments[0])]
            if len(taken) == 1:
                return arguments[2 - taken[0]]
            return collect(pair for truth in taken for pair in under(arguments[2 - truth], subject, int(way == truth)))
        if node in self._steps and node.width > START_BITS:
            op = ASSUMING.get((op, self._steps[node], looping), op)
        return apply(op, node.width, arguments, looping and op not in COPIES)


def _widened(old: KnownBits, new: KnownBits) -> Values:
    """Give up at once the rest of the field in which a bit was just lost."""
    lost = old.mask & ~new.mask
    top = next((edge for edge in (START_BITS, 16, 32, 64) if lost.bit_length() <= edge), 128)
    kept = ~(ones(top) & -(lost & -lost))
    return single(KnownBits(new.value & kept, new.mask & kept), ALWAYS)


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
