"""A function's control flow: loop heads, dominators, and where definitions meet."""

import functools
from array import array
from collections.abc import Iterable, Sequence

from gpudesc.findings import unreadable

# Steps allowed for each block and edge. Compilers' output needs a handful; only a contrived graph needs more.
_EFFORT = 400
# How many blocks are searched for branches: before a back edge, above an instruction, and above an edge into a join.
_BLOCKS_BACK, BLOCKS_ABOVE, _BLOCKS_BEFORE_PHI = 6, 24, 3


class Cfg:
    """Blocks are numbered from 0, the entry, which has no predecessor."""

    def __init__(self, successors: Sequence[Sequence[int]]) -> None:
        self._effort = _EFFORT * (1000 + len(successors) + sum(map(len, successors)))
        self._order = array("i", reversed(_depth_first(successors)[1]))
        self._rank = array("i", [-1]) * len(successors)
        self.predecessors: list[tuple[int, ...]] = [()] * len(successors)
        incoming: dict[int, list[int]] = {}
        for rank, block in enumerate(self._order):
            self._rank[block] = rank
            for successor in dict.fromkeys(successors[block]):
                incoming.setdefault(successor, []).append(block)
        for block, sources in incoming.items():
            self.predecessors[block] = tuple(sources)

    @functools.cached_property
    def successors(self) -> list[list[int]]:
        """Of the blocks that can be reached."""
        found: list[list[int]] = [[] for _ in self.predecessors]
        for block, sources in enumerate(self.predecessors):
            for source in sources:
                found[source].append(block)
        return found

    def reachable_from(self, block: int) -> set[int]:
        """The blocks that can run after this one, which is among them only if it lies in a loop."""
        found, waiting = set[int](), [block]
        while waiting:
            fresh = [each for each in self.successors[waiting.pop()] if each not in found]
            found.update(fresh)
            waiting += fresh
        return found

    def is_back_edge(self, source: int, target: int) -> bool:
        return self._rank[source] >= self._rank[target]

    def is_reachable(self, block: int) -> bool:
        return self._rank[block] >= 0

    def is_loop_header(self, block: int) -> bool:
        sources = self.predecessors[block]
        return bool(sources) and self.is_back_edge(sources[-1], block)

    def edges_to_repeat(self, header: int) -> list[tuple[int, int]]:
        """For a loop with one back edge and no other way in: the last few edges, all of which a repeat must take."""
        *entries, block = self.predecessors[header]
        if not entries or self._rank[entries[-1]] >= self._rank[header] or not self.dominates(header, block):
            return []
        edges = [(block, header)]
        while block != header and len(self.predecessors[block]) == 1 and len(edges) < _BLOCKS_BACK:
            edges.append((self.predecessors[block][0], block))
            block = edges[-1][0]
        return edges

    def edges_above(self, block: int, most: int) -> list[tuple[int, int]]:
        """Some of the edges that every path to a block takes, nearest first."""
        if not self.is_reachable(block):
            return []
        edges = []
        for _ in range(most):
            if not block:
                break
            first, *others = self.predecessors[block]
            if all(self.dominates(block, other) for other in others):
                edges.append((first, block))
            block = self._dominator[block]
        return edges

    def edges_to_enter(self, block: int, edge_index: int) -> list[tuple[int, int]]:
        """An edge into a block, and the nearest that lead to it but not to the block's other edges."""
        source = self.predecessors[block][edge_index]
        above = (edge for edge in self.edges_above(source, _BLOCKS_BEFORE_PHI) if not self.dominates(edge[1], block))
        return [(source, block), *above]

    def spend(self, steps: int) -> None:
        self._effort -= steps
        if self._effort < 0:
            raise unreadable("the control flow is too tangled to analyse", "Split the function.")

    @functools.cached_property
    def _dominator(self) -> Sequence[int]:
        """Each block's immediate dominator, by the iteration of Cooper, Harvey and Kennedy."""
        rank, parent, changed = self._rank, array("i", [-1]) * len(self._rank), True
        parent[0] = 0
        while changed:
            changed = False
            for block in self._order[1:]:
                # From the latest predecessor back, the shared finger only ever climbs.
                new, steps = -1, 1
                for other in reversed(self.predecessors[block]):
                    if parent[other] < 0:
                        continue
                    while new >= 0 and other != new:
                        if rank[other] > rank[new]:
                            other = parent[other]
                        else:
                            new = parent[new]
                        steps += 1
                    new = other
                self.spend(steps)
                changed |= parent[block] != new
                parent[block] = new
        return parent

    @functools.cached_property
    def intervals(self) -> tuple[Sequence[int], Sequence[int]]:
        """When a walk of the dominator tree enters and leaves each block."""
        children: list[list[int]] = [[] for _ in self._rank]
        for block in self._order[1:]:
            children[self._dominator[block]].append(block)
        entered, left = (array("i", [0]) * len(children) for _ in range(2))
        for times, order in zip((entered, left), _depth_first(children), strict=True):
            for time, block in enumerate(order):
                times[block] = time
        return entered, left

    def dominates(self, upper: int, lower: int) -> bool:
        entered, left = self.intervals
        return entered[upper] <= entered[lower] and left[upper] >= left[lower]

    @functools.cached_property
    def _frontier(self) -> dict[int, list[int]]:
        frontier: dict[int, list[int]] = {}
        for block in self._order:
            if len(self.predecessors[block]) < 2:
                continue
            for runner in self.predecessors[block]:
                while runner != self._dominator[block] and frontier.setdefault(runner, [])[-1:] != [block]:
                    frontier[runner].append(block)
                    runner = self._dominator[runner]
                    self.spend(1)
        return frontier

    def iterated_frontier(self, blocks: Iterable[int]) -> set[int]:
        """The blocks where definitions made in these can meet others: their iterated dominance frontier."""
        found, stack = set[int](), list(blocks)
        while stack:
            fresh = [block for block in self._frontier.get(stack.pop(), ()) if block not in found]
            found.update(fresh)
            stack += fresh
        self.spend(len(found) // 8)
        return found


def _depth_first(successors: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """The blocks reached from 0, in preorder and in postorder."""
    before, after, seen = [0], [], bytearray(len(successors))
    seen[0] = True
    stack, nexts = [0], [0]
    while stack:
        following = successors[stack[-1]]
        if nexts[-1] == len(following):
            after.append(stack.pop())
            nexts.pop()
            continue
        block = following[nexts[-1]]
        nexts[-1] += 1
        if not seen[block]:
            seen[block] = True
            before.append(block)
            stack.append(block)
            nexts.append(0)
    return before, after
