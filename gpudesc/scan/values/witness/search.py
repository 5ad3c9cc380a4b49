"""The search for witnesses: it steers symbolic paths towards an instruction, within a fixed budget of steps."""

import collections
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.values.affine.forms import FEW
from gpudesc.scan.values.affine.operations import WARP_SIZE, WARPS_IN_CTA
from gpudesc.scan.values.witness.path import BEFORE_START, BlockEntry, SymbolicPath, Thread

# The search for one block ends after so many paths, or once they have entered so many blocks.
_PATHS_OF_A_SEARCH, _STEPS_OF_A_SEARCH = 200, 6000
# Limits on the blocks that one path enters, and that all the paths through one function do.
_STEPS_OF_A_PATH, _STEPS_IN_ALL = 1500, 200_000
# A path ends after this many visits to its instruction: enough for the largest ring around a short loop.
_MOST_VISITS = 2 * FEW
# After this many trips a loop's phis become unknown, so that a path can leave a long loop.
_MOST_EXACT_TRIPS = FEW + 8
# Paths take turns with these least values of the scalar parameters. Only a large problem goes round a ring.
_PROBLEM_SIZES = (1024, 0, 8, None)
# At each branch, how likely a path is to pick at random instead of taking the shortest way. The first path never does.
_DETOUR_CHANCE = 0.3
# The threads to try, in order. Kernels usually give their special work to the first lane of some warp.
_THREADS = [
    Thread(warp, lane, rank)
    for lane, rank in ((0, 0), (0, 1), (1, 0), (WARP_SIZE - 1, 0))
    for warp in range(WARPS_IN_CTA)
] + [Thread(0, lane, 0) for lane in range(2, WARP_SIZE - 1)]


class Guarded(Protocol):
    """An instruction, as far as the search needs it: its basic block, and the predicates that hold when it runs."""

    @property
    def block(self) -> int: ...

    @property
    def conditions(self) -> Callable[[], list[Node]]: ...


class Visit(NamedTuple):
    """One time that a path enters an instruction's block. Claims about the instruction are tested on it."""

    path: SymbolicPath
    entry: BlockEntry
    witnesses: "Witnesses"

    def value(self, node: Node) -> int:
        return self.path.value(node, self.entry.epoch)

    @property
    def may_have_skipped_trips(self) -> bool:
        """Whether the path may have left a long loop, whose counters are unknown from then on."""
        return self.entry.epoch >= _MOST_EXACT_TRIPS

    @property
    def is_late(self) -> bool:
        """Whether the path is so long that it may be cut off before the next visit."""
        return self.entry.step > _STEPS_OF_A_PATH // 2

    def assume(self, guards: Sequence[Node]) -> bool:
        """Try to make these predicates true at this visit, and return whether that worked."""
        return all(self.path.assume(guard, self.entry.epoch) for guard in guards)

    def latest(self, other: Guarded, *, may_share_block: bool) -> "Visit | None":
        """The path's last visit to another instruction before this one, if that instruction ran then.

        Pass `may_share_block` if the other comes first in the text, so that the same entry into a block counts.
        """
        for entry in reversed(self.path.entries.get(other.block, [])):
            if entry.step < self.entry.step or (may_share_block and entry.step == self.entry.step):
                earlier = self._replace(entry=entry)
                return earlier if earlier.assume(self.witnesses.own_guards(other)) else None
        return None


# What a rule wants to see before it reports a finding, such as an address with a certain value.
Claim = Callable[[Visit], bool]


class Witnesses:
    """The paths found so far through one function, and the searches for more. All the rules share them.

    The paths are random but seeded, so a scan gives the same result each time. A witness that is not found may still
    exist. A fragment has no `control`, and its paths consist of the instruction's block alone.
    """

    def __init__(self, layout: SharedLayout, control: ControlFlow | None) -> None:
        self._layout, self._control = layout, control
        self._random = random.Random(0)
        self._steps_left = _STEPS_IN_ALL
        # By block: each time that any path has entered it, and the paused search for more.
        self._visits = collections.defaultdict[int, list[Visit]](list)
        self._searches: dict[int, Iterator[int]] = {}
        self._dominating: dict[int, list[Node]] = {}
        self._can_share: dict[tuple[int, int], bool] = {}

    def visits(self, instruction: Guarded, most_steps: int = _STEPS_IN_ALL) -> Iterator[Visit]:
        """Each time that the instruction runs on some path.

        It searches further only once the known ones run out, and until the search has taken `most_steps`.
        """
        block, guards = instruction.block, self.own_guards(instruction)
        if block not in self._searches:
            self._searches[block] = self._search(block, guards)
        found, given = self._visits[block], 0
        while given < len(found) or next(self._searches[block], most_steps) < most_steps:
            if given < len(found):
                given += 1
                if found[given - 1].assume(guards):
                    yield found[given - 1]

    def own_guards(self, instruction: Guarded) -> list[Node]:
        """The predicates of an instruction that do not already follow from its block being entered."""
        above = set(self._dominating_conditions(instruction.block))
        return [condition for condition in instruction.conditions() if condition not in above]

    def confirm(self, instruction: Guarded, claim: Claim | None) -> bool:
        """Whether some path runs the instruction, and the claim holds there."""
        return any(claim is None or claim(visit) for visit in self.visits(instruction))

    def can_share_a_cta(self, first: Guarded, second: Guarded) -> bool:
        """Whether the parameters can be such that both instructions run in one CTA, by any of its threads."""
        key = first.block, second.block
        if key not in self._can_share:
            path = SymbolicPath(self._layout, None, None, self._random, least_parameter=0)
            # Each condition gets an epoch, and so a thread, of its own. Only what it says of the parameters lasts.
            conditions = [*self._dominating_conditions(first.block), *self._dominating_conditions(second.block)]
            self._can_share[key] = not any(path.rules_out(each, epoch) for epoch, each in enumerate(conditions))
        return self._can_share[key]

    def _dominating_conditions(self, block: int) -> list[Node]:
        """The conditions of all the branches that every path to a block takes, the earliest first."""
        if block not in self._dominating:
            control = self._control
            self._dominating[block] = (
                control.conditions_at(block, len(control.cfg.predecessors))[::-1] if control else []
            )
        return self._dominating[block]

    def _start(self, thread: Thread, needed: Sequence[Node], problem_size: int | None) -> SymbolicPath | None:
        """A new path whose inputs let the needed predicates hold, or None if this thread and size do not."""
        path = SymbolicPath(self._layout, self._control, thread, self._random, problem_size)
        return path if all(path.assume(condition, BEFORE_START) for condition in needed) else None

    def _search(self, target: int, guards: Sequence[Node]) -> Iterator[int]:
        """Walk one path after another towards a block, and yield the number of steps so far after each.

        The paths alternate between the first thread that can reach the block and each of the others.
        """
        yield 0
        needed = [*self._dominating_conditions(target), *guards]
        suitable = (thread for thread in _THREADS if self._start(thread, needed, 0))
        first = next(suitable, _THREADS[0])
        distances, steps = self._distances_to(target), 0
        for number in range(_PATHS_OF_A_SEARCH):
            if steps > _STEPS_OF_A_SEARCH:
                return
            thread = next(suitable, first) if number % 2 else first
            size = _PROBLEM_SIZES[number // 2 % len(_PROBLEM_SIZES)]
            if path := self._start(thread, needed, size):
                arrivals = 0
                for block in self._walk(path, target, distances, _DETOUR_CHANCE if number else 0):
                    steps, arrivals = steps + 1, arrivals + (block == target)
                    yield steps
                    if arrivals == _MOST_VISITS:
                        break

    def _distances_to(self, target: int) -> dict[int, int]:
        """The fewest edges to the target, from each block that can reach it."""
        distances, waiting = {target: 0}, collections.deque([target])
        while waiting and self._control:
            block = waiting.popleft()
            for source in self._control.cfg.predecessors[block]:
                if source not in distances:
                    distances[source] = distances[block] + 1
                    waiting.append(source)
        return distances

    def _walk(self, path: SymbolicPath, target: int, distances: dict[int, int], detour_chance: float) -> Iterator[int]:
        """Extend a path towards the target. Each block that it enters gets a visit, and is yielded."""
        control, trips = self._control, collections.Counter[int]()
        block = 0 if control else target
        entry = BlockEntry(epoch=0, step=0, edge=None, is_back_edge=False)
        while entry.step < _STEPS_OF_A_PATH and self._steps_left:
            self._steps_left -= 1
            path.entries.setdefault(block, []).append(entry)
            self._visits[block].append(Visit(path, entry, self))
            yield block
            if not control:
                return
            ways = sorted(filter(distances.__contains__, control.cfg.successors[block]), key=distances.__getitem__)
            if self._random.random() < detour_chance:
                self._random.shuffle(ways)
            following = next((way for way in ways if _can_take(path, control, block, way, entry.epoch)), None)
            if following is None:
                return
            is_back_edge = control.cfg.is_back_edge(block, following)
            trips[following] = trips[following] + 1 if is_back_edge else 0
            edge = control.cfg.predecessors[following].index(block) if trips[following] < _MOST_EXACT_TRIPS else None
            block, entry = following, BlockEntry(entry.epoch + is_back_edge, entry.step + 1, edge, is_back_edge)


def _can_take(path: SymbolicPath, control: ControlFlow, source: int, target: int, epoch: int) -> bool:
    condition = control.condition_on(source, target)
    return condition is None or path.assume(condition, epoch)
