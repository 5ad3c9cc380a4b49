"""A function's control-flow graph, with its loop headers, dominator tree and dominance frontiers."""

import functools
from array import array
from collections.abc import Iterable, Sequence

from gpudesc.findings import unreadable

# The steps of work allowed for each block and edge. Compilers' output needs a handful; only a contrived graph needs
# more.
_EFFORT = 400
# How many blocks are searched for branch conditions: before a back edge, above an instruction, and above a phi's edge.
_BLOCKS_BACK, BLOCKS_ABOVE, _BLOCKS_BEFORE_PHI = 6, 24, 3


class Cfg:
    """A control-flow graph. Blocks are numbered from 0, the entry, which has no predecessor.

    `predecessors` lists only reachable blocks, in reverse postorder, so a loop header's back edges come last.
    """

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
        """The successors of each block. An unreachable block has none."""
        found: list[list[int]] = [[] for _ in self.predecessors]
        for block, sources in enumerate(self.predecessors):
            for source in sources:
                found[source].append(block)
        return found

    def reachable_from(self, block: int) -> set[int]:
        """The blocks that can run after this one. They include the block itself only if it lies in a loop."""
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
        """The last few edges before a loop's header, all of which must be taken for the loop to run again.

        There are none for a loop with several back edges, or one that can be entered past its header.
        """
        *entries, block = self.predecessors[header]
        if not entries or self._rank[entries[-1]] >= self._rank[header] or not self.dominates(header, block):
            return []
        edges = [(block, header)]
        while block != header and len(self.predecessors[block]) == 1 and len(edges) < _BLOCKS_BACK:
            edges.append((self.predecessors[block][0], block))
            block = edges[-1][0]
        return edges

    def edges_above(self, block: int, most: int) -> list[tuple[int, int]]:
        """The edges that every path to a block takes, nearest first, as far as its `most` nearest dominators show."""
        if not self.is_reachable(block):
            return []
        edges = []
        for _ in range(most):
            if not block:
                break
            if self._has_one_entry[block]:
                edges.append((self.predecessors[block][0], block))
            block = self._dominator[block]
        return edges

    @functools.cached_property
    def _has_one_entry(self) -> Sequence[int]:
        """For each block, whether all its edges but the first are back edges from blocks that it dominates."""
        return bytes(
            all(self.dominates(block, other) for other in sources[1:])
            for block, sources in enumerate(self.predecessors)
        )

    def edges_to_enter(self, block: int, edge_index: int) -> list[tuple[int, int]]:
        """An edge into a block, and the nearest edges that dominate that edge but not the block itself."""
        source = self.predecessors[block][edge_index]
        above = (edge for edge in self.edges_above(source, _BLOCKS_BEFORE_PHI) if not self.dominates(edge[1], block))
        return [(source, block), *above]

    def spend(self, steps: int) -> None:
        """Count work against the function's budget, and raise `InputError` once that is used up."""
        self._effort -= steps
        if self._effort < 0:
            raise unreadable("the control flow is too tangled to analyse", "Split the function.")

    @functools.cached_property
    def _dominator(self) -> Sequence[int]:
        """Each block's immediate dominator, by the iterative algorithm of Cooper, Harvey and Kennedy."""
        rank, parent, changed = self._rank, array("i", [-1]) * len(self._rank), True
        parent[0] = 0
        while changed:
            changed = False
            for block in self._order[1:]:
                # Taking the predecessors last to first, the common dominator only ever moves up the tree.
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
        """Each block's preorder and postorder number in the dominator tree."""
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
        """The dominance frontier of each block that has one."""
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
        """The iterated dominance frontier of some blocks, which is where a register that they write needs phis."""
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
