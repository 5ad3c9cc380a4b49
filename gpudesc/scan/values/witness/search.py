"""Steers paths towards an instruction, until one bears out a claim about it or the effort is spent."""

import collections
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.values.affine.forms import FEW
from gpudesc.scan.values.affine.operations import WARP_SIZE
from gpudesc.scan.values.witness.path import BEFORE_START, Entry, Path, Thread

# The search for one block ends after so many paths, or once they have entered so many blocks.
_TRIES, _STEPS_OF_A_SEARCH = 200, 6000
# Limits on the blocks that one path enters, and that all the paths through one function do.
_STEPS_OF_A_PATH, _STEPS_IN_ALL = 1500, 200_000
# A path ends after this many times at its instruction: enough for the largest ring around a short loop.
_MOST_VISITS = 2 * FEW
# After this many trips a loop's counters become unknown, so that a path can leave a long loop.
_MOST_TRIPS = FEW + 8
# Paths take turns with these least values of the scalar parameters. Only a large problem goes round a ring.
_PROBLEM_SIZES = (1024, 0, 8, None)
# How often a path takes a longer way than it must, unless it is the first.
_DETOURS = 0.3
_THREADS = [
    Thread(warp, lane, rank) for lane, rank in ((0, 0), (0, 1), (1, 0), (WARP_SIZE - 1, 0)) for warp in range(32)
] + [Thread(0, lane, 0) for lane in range(2, WARP_SIZE - 1)]


class InBlock(Protocol):
    """An instruction: its basic block, and the predicates that hold when it runs."""

    @property
    def block(self) -> int: ...

    @property
    def conditions(self) -> Callable[[], list[Node]]: ...


class Visit(NamedTuple):
    """One time that a path runs an instruction."""

    path: Path
    entry: Entry
    witnesses: "Witnesses"

    def value(self, node: Node) -> int:
        return self.path.value(node, self.entry.epoch)

    def meets(self, guards: Sequence[Node]) -> bool:
        return all(self.path.grants(guard, self.entry.epoch) for guard in guards)

    def latest(self, other: InBlock, *, may_share_block: bool) -> "Visit | None":
        """The last time before this that another instruction ran. `may_share_block` says that it stands above."""
        for entry in reversed(self.path.entries.get(other.block, [])):
            if entry.step < self.entry.step + may_share_block:
                earlier = self._replace(entry=entry)
                return earlier if earlier.meets(self.witnesses.guards_of(other)) else None
        return None


Claim = Callable[[Visit], bool]


class Witnesses:
    """The paths through one function. They are random but seeded, so a scan gives the same result each time."""

    def __init__(self, layout: SharedLayout, control: ControlFlow | None) -> None:
        self._layout, self._control = layout, control
        self._random = random.Random(0)
        self._steps_left = _STEPS_IN_ALL
        # By block: the times that any path has entered it, and the search for more.
        self._passes = collections.defaultdict[int, list[Visit]](list)
        self._searches: dict[int, Iterator[bool]] = {}
        self._above: dict[int, list[Node]] = {}
        self._together: dict[tuple[int, int], bool] = {}

    def visits(self, instruction: InBlock) -> Iterator[Visit]:
        """The times that the instruction runs, on one path after another."""
        block, guards = instruction.block, self.guards_of(instruction)
        if block not in self._searches:
            self._searches[block] = self._search(block, guards)
        passes, seen = self._passes[block], 0
        while seen < len(passes) or next(self._searches[block], False):
            visit = passes[seen]
            seen += 1
            if visit.meets(guards):
                yield visit

    def guards_of(self, instruction: InBlock) -> list[Node]:
        """An instruction's own predicates, which do not follow from its block being entered."""
        above = set(self._conditions_above(instruction.block))
        return [condition for condition in instruction.conditions() if condition not in above]

    def confirm(self, instruction: InBlock, claim: Claim | None) -> bool:
        """Whether some path runs the instruction, and the claim holds there."""
        return any(claim is None or claim(visit) for visit in self.visits(instruction))

    def can_share_a_cta(self, first: InBlock, second: InBlock) -> bool:
        """Whether the parameters can be such that both instructions run in one CTA, by any of its threads."""
        key = first.block, second.block
        if key not in self._together:
            path = Path(self._layout, None, None, self._random, least_parameter=0)
            # Each condition gets an epoch, and so a thread, of its own. Only what it says of the parameters lasts.
            conditions = [*self._conditions_above(first.block), *self._conditions_above(second.block)]
            self._together[key] = not any(path.rules_out(each, epoch) for epoch, each in enumerate(conditions))
        return self._together[key]

    def _conditions_above(self, block: int) -> list[Node]:
        """The predicates of all the branches that every path to a block takes, the earliest first."""
        if block not in self._above:
            control = self._control
            self._above[block] = control.conditions_at(block, len(control.cfg.predecessors))[::-1] if control else []
        return self._above[block]

    def _start(self, thread: Thread, needed: Sequence[Node], problem_size: int | None) -> Path | None:
        """A path that has not begun, with inputs for which the needed predicates can hold."""
        path = Path(self._layout, self._control, thread, self._random, problem_size)
        return path if all(path.grants(condition, BEFORE_START) for condition in needed) else None

    def _search(self, target: int, guards: Sequence[Node]) -> Iterator[bool]:
        """Pauses each time that a path enters the target. Every other path is that of the first suitable thread."""
        needed = [*self._conditions_above(target), *guards]
        suitable = (thread for thread in _THREADS if self._start(thread, needed, 0))
        first = next(suitable, _THREADS[0])
        distances, steps = self._distances_to(target), 0
        for number in range(_TRIES):
            if steps > _STEPS_OF_A_SEARCH:
                return
            thread = next(suitable, first) if number % 2 else first
            size = _PROBLEM_SIZES[number // 2 % len(_PROBLEM_SIZES)]
            if path := self._start(thread, needed, size):
                detours = _DETOURS if number else 0
                arrivals = (True for block in self._walk(path, target, distances, detours) if block == target)
                yield from itertools.islice(arrivals, _MOST_VISITS)
                steps += sum(map(len, path.entries.values()))

    def _distances_to(self, target: int) -> dict[int, int]:
        """For each block from which the target can be reached, in how few edges."""
        distances, waiting = {target: 0}, collections.deque([target])
        while waiting and self._control:
            block = waiting.popleft()
            for source in self._control.cfg.predecessors[block]:
                if source not in distances:
                    distances[source] = distances[block] + 1
                    waiting.append(source)
        return distances

    def _walk(self, path: Path, target: int, distances: dict[int, int], detours: float) -> Iterator[int]:
        """Extends a path towards the target, and gives each block that it enters."""
        control, trips = self._control, collections.Counter[int]()
        block, entry = 0 if control else target, Entry(0, 0, None, is_back_edge=False)
        while entry.step < _STEPS_OF_A_PATH and self._steps_left:
            self._steps_left -= 1
            path.entries.setdefault(block, []).append(entry)
            self._passes[block].append(Visit(path, entry, self))
            yield block
            if not control:
                return
            ways = sorted(filter(distances.__contains__, control.cfg.successors[block]), key=distances.__getitem__)
            if self._random.random() < detours:
                self._random.shuffle(ways)
            following = next((way for way in ways if _can_take(path, control, block, way, entry.epoch)), None)
            if following is None:
                return
            is_back_edge = control.cfg.is_back_edge(block, following)
            trips[following] = trips[following] + 1 if is_back_edge else 0
            edge = control.cfg.predecessors[following].index(block) if trips[following] < _MOST_TRIPS else None
            block, entry = following, Entry(entry.epoch + is_back_edge, entry.step + 1, edge, is_back_edge)


def _can_take(path: Path, control: ControlFlow, source: int, target: int, epoch: int) -> bool:
    condition = control.condition_on(source, target)
    return condition is None or path.grants(condition, epoch)
