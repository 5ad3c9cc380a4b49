"""A sparse fixpoint for any domain: only over the nodes that the one asked for depends on."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from gpudesc.scan.ir.leaves import Leaf
from gpudesc.scan.ir.nodes import AnyOf, LoopPhi, Node, Phi
from gpudesc.scan.ir.ops import Op

_MOST_ROUNDS = 300
_LARGE_CYCLE = 200
_NOT_WAITING = -1

V = TypeVar("V")


class Domain(Protocol[V]):
    """What an analysis knows about a node, as a V: a value that can be compared, and is never None.

    `looping` says that the node is in a cycle which is being iterated. Only then can an input be `unreached`.
    """

    @property
    def unreached(self) -> V:
        """No value yet: where a cycle starts."""

    @property
    def unknown(self) -> V:
        """Any value: where a cycle that does not settle ends."""

    def leaf(self, node: Node) -> V:
        """To look at the address of a load, give its argument to another solver."""

    def apply(self, op: Op, node: Node, inputs: tuple[V, ...], looping: bool) -> V: ...

    def join(self, join: Phi, inputs: tuple[V, ...], looping: bool) -> V: ...

    def accumulate(self, old: V, new: V, hurried: bool) -> V | None:
        """Both of two rounds' results for a join in a cycle, or None once it is time to widen that join."""

    def widen(self, old: V, new: V, hurried: bool) -> V:
        """Something that covers both, and can grow only a few times. `hurried` says that rounds are costly."""


def inputs_of(node: Node) -> tuple[Node, ...]:
    """The nodes that a defined node is computed from. A load's address is not one."""
    return () if isinstance(node.op, Leaf) else node.args


def is_cyclic(component: Sequence[Node]) -> bool:
    return len(component) > 1 or component[0] in inputs_of(component[0])


def is_head(node: Node) -> bool:
    """Whether the node's last argument may be a value of the trip before."""
    return isinstance(node.op, (LoopPhi, AnyOf))


class Walk(Generic[V]):
    """Gives each node of one function a result, after its inputs. `on_solved` hears of each component, inputs first."""

    def __init__(self, on_solved: Callable[[list[Node]], None] | None = None) -> None:
        self._on_solved = on_solved
        # Both are by the number of a node. The second is its place in the search's stack.
        self._results: list[V | None] = []
        self._places = array("i")

    def solve(self, root: Node) -> V:
        if not self.is_solved(root):
            for component in self._components(root):
                if is_cyclic(component):
                    self.solve_cycle(_inputs_first(component))
                else:
                    self._results[component[0].number] = self.compute(component[0], False)
                if self._on_solved:
                    self._on_solved(component)
        return self[root]

    def is_solved(self, node: Node) -> bool:
        return node.number < len(self._results) and self._results[node.number] is not None

    def __getitem__(self, node: Node) -> V:
        """The result for a node that is solved, or is in the cycle being solved."""
        result = self._results[node.number]
        assert result is not None
        return result

    def __setitem__(self, node: Node, result: V) -> None:
        self._results[node.number] = result

    def compute(self, node: Node, looping: bool) -> V:
        """A node's result from the present results of its inputs."""
        raise NotImplementedError

    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        """Store a result for each node. In `cycle`, only a head comes before one of its inputs."""
        raise NotImplementedError

    def _make_room(self, node: Node) -> None:
        missing = node.number + 64 - len(self._results)  # A few to spare, so that this is rarely called.
        if missing > 0:
            self._results += [None] * missing
            self._places += array("i", [_NOT_WAITING]) * missing

    def _components(self, root: Node) -> Iterator[list[Node]]:
        """The unsolved strongly connected components below `root`, inputs first, by Tarjan's method."""
        self._make_room(root)
        results, places = self._results, self._places
        waiting: list[Node] = []
        # For each node on the path from the root: its next input, and the lowest place in `waiting` that it reaches.
        path, next_inputs, lows = [root], [0], [0]
        while path:
            node, position = path[-1], next_inputs[-1]
            if not position:
                node.define()
                lows[-1] = places[node.number] = len(waiting)
                waiting.append(node)
            inputs = inputs_of(node)
            while position < len(inputs):
                child = inputs[position]
                position += 1
                if child.number >= len(results):
                    self._make_room(child)
                if places[child.number] != _NOT_WAITING:
                    lows[-1] = min(lows[-1], places[child.number])
                elif results[child.number] is None:
                    next_inputs[-1] = position
                    path.append(child)
                    next_inputs.append(0)
                    lows.append(0)
                    break
            else:
                low = lows.pop()
                del path[-1], next_inputs[-1]
                if low < places[node.number]:
                    lows[-1] = min(lows[-1], low)
                    continue
                component = waiting[low:]
                del waiting[low:]
                for member in component:
                    places[member.number] = _NOT_WAITING
                yield component


class Solver(Walk[V]):
    """Solves the nodes of one function in one domain."""

    def __init__(self, domain: Domain[V], on_solved: Callable[[list[Node]], None] | None = None) -> None:
        super().__init__(on_solved)
        self._domain = domain

    def compute(self, node: Node, looping: bool) -> V:
        op = node.op
        if isinstance(op, Op):
            return self._domain.apply(op, node, tuple([self[arg] for arg in node.args]), looping)
        if isinstance(op, Phi):
            return self._domain.join(op, tuple([self[arg] for arg in node.args]), looping)
        return self._domain.leaf(node)

    def solve_cycle(self, cycle: Sequence[Node]) -> None:
        """Iterate until nothing changes."""
        domain = self._domain
        for node in cycle:
            self[node] = domain.unreached
        hurried = len(cycle) > _LARGE_CYCLE
        widened: set[Node] = set()

        def grown(node: Node, old: V, new: V) -> V:
            # Results only accumulate, and a join that was once widened always is, so the rounds end.
            if node not in widened and (both := domain.accumulate(old, new, hurried)) is not None:
                return both
            widened.add(node)
            return domain.widen(old, new, hurried)

        for _ in range(_MOST_ROUNDS):
            changed = False
            for node in cycle:
                old, new = self[node], self.compute(node, True)
                if new != old and isinstance(node.op, Phi) and old != domain.unreached:
                    new = grown(node, old, new)
                if new != old:
                    self[node] = new
                    changed = True
            if not changed:
                return
        for node in cycle:
            self[node] = domain.unknown


def _inputs_first(component: list[Node]) -> list[Node]:
    """An order in which only a head comes before an input, so that one round is one trip."""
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
                this_trip = node.args[:-1] if is_head(node) else node.args
                stack += [(arg, False) for arg in this_trip]
    return order
