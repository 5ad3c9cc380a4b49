"""The value of a PTX register at a statement. PTX is not SSA, so joins are placed here, on demand."""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator

from gpudesc.scan import transfer
from gpudesc.scan.ir import nodes as graph
from gpudesc.scan.ir.flow import Flow
from gpudesc.scan.ir.nodes import SELECT, Join, Loop, Node
from gpudesc.scan.ir.program import Site, is_of_interest
from gpudesc.scan.ptx.body import Body
from gpudesc.scan.ptx.operations import lower, result_width
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate

_OPERAND = re.compile(r"(!?)\s*+([a-zA-Z_$%][\w$.]*+)\s*+([-+].*)?", re.S)
# Gives the node for a name that the function has not written: an input of inline assembly, a symbol or nothing.
Outside = Callable[[str], Node | None]


class _Placement:
    """The blocks that define one register or join its definitions, in the order of the dominator tree."""

    def __init__(self, flow: Flow, blocks: set[int]) -> None:
        self.joins = flow.meeting_points(blocks)
        entered = flow.intervals[0]
        self.blocks = sorted(blocks | self.joins, key=entered.__getitem__)
        self.times = [entered[block] for block in self.blocks]
        self.parents: list[int] = []
        for place, block in enumerate(self.blocks):
            self.parents.append(self._climb(flow, place - 1, block))

    def _climb(self, flow: Flow, place: int, block: int) -> int:
        while place >= 0 and not flow.dominates(self.blocks[place], block):
            place = self.parents[place]
            flow.spend(1)
        return place

    def nearest_above(self, flow: Flow, block: int) -> int | None:
        place = self._climb(flow, bisect.bisect_left(self.times, flow.intervals[0][block]) - 1, block)
        return self.blocks[place] if place >= 0 else None


class Registers:
    def __init__(self, body: Body, outside: Outside) -> None:
        self._body, self._outside = body, outside
        self._results: list[Node | None] = [None] * len(body.opcodes)
        self._further_results: dict[tuple[int, str], Node] = {}
        self._joins: dict[tuple[str, int], Node] = {}
        self._placements: dict[str, _Placement] = {}
        self._loops: dict[int, Loop] = {}
        # Nodes hold these, and a bound method is a new object each time.
        self._build_result, self._build_join, self._given_on = self._result, self._join, self._given

    @functools.cached_property
    def _flow(self) -> Flow:
        return self._body.flow()

    def sites(
        self, source_of: Callable[[int], str | None], line: int | None = None, around: Callable[[], list[Node]] = list
    ) -> Iterator[Site]:
        """Inline assembly has the `line` of its call, and runs under the conditions `around` that."""
        body = self._body
        for index, opcode in enumerate(body.opcodes):
            if is_of_interest(opcode):
                node, conditions = (
                    functools.partial(self.operand, index),
                    functools.partial(self._conditions, index, around),
                )
                yield Site(
                    line or body.lines[index],
                    source_of(index),
                    opcode,
                    split_list(body.operands[index]),
                    node,
                    conditions,
                )

    def _conditions(self, index: int, around: Callable[[], list[Node]]) -> list[Node]:
        body = self._body
        guard = [self.operand(index, body.guards[index], 1)] if index in body.guards else []
        return [
            *guard,
            *self._holding(self._flow.edges_above(body.block_of(index))),
            *around(),
        ]

    def operand(self, index: int, text: str, width: int) -> Node:
        if (number := evaluate(text)) is not None:
            return graph.constant(bool(number) if width == 1 else number, width)
        match = _OPERAND.fullmatch(text)
        offset = evaluate(match[3]) if match and match[3] else 0
        if not match or offset is None or "." in match[2]:
            special = match and match[2].startswith("%")
            return graph.unknown(
                "it comes from a special register" if special else "its operand is not understood", width
            )
        key = self._body.register(match[2], index)
        node = graph.fit(self._before(key, index, self._body.block_of(index)), width)
        node = Node(transfer.add, width, node, graph.constant(offset, width)) if offset else node
        return graph.negate(node) if match[1] and width == 1 else node

    def at_end(self, name: str, width: int) -> Node:
        return self.operand(len(self._body.opcodes), name, width)

    def _writers(self, key: str) -> list[int]:
        found = self._body.writers.get(key, [])
        return found if isinstance(found, list) else [found]

    def _before(self, key: str, index: int, block: int) -> Node:
        """The register's value just before a statement of a block, or at its end."""
        writers, starts = self._writers(key), self._body.block_starts
        place = bisect.bisect_left(writers, index)
        if place and writers[place - 1] >= starts[block]:
            return self._written(key, writers[place - 1])
        flow = self._flow if writers else None
        if flow and flow.is_reachable(block):
            home = self._body.block_of(writers[0])
            if len(writers) == 1 and home != block and flow.is_reachable(home) and flow.dominates(home, block):
                return self._written(key, writers[0])
            if key not in self._placements:
                homes = filter(flow.is_reachable, map(self._body.block_of, writers))
                self._placements[key] = _Placement(flow, set(homes))
            placement = self._placements[key]
            if block in placement.joins:
                if (key, block) not in self._joins:
                    self._joins[key, block] = Node.later(self._width(key, writers[0]), self._build_join, key, block)
                return self._joins[key, block]
            if (above := placement.nearest_above(flow, block)) is not None:
                return self._at_end_of(key, above)
        elif flow:
            return graph.unknown("the code cannot be reached", 64)
        return self._outside(key) or graph.unknown("a register is not set on every path", 64)

    def _at_end_of(self, key: str, block: int) -> Node:
        starts = self._body.block_starts
        return self._before(key, starts[block + 1] if block + 1 < len(starts) else len(self._body.opcodes), block)

    def _join(self, key: str, block: int) -> Node:
        width = self._width(key, self._writers(key)[0])
        inputs = (graph.fit(self._at_end_of(key, source), width) for source in self._flow.predecessors[block])
        flow = self._flow
        flow.spend(20 * len(flow.predecessors[block]))
        if not flow.is_loop_head(block):
            return Node(Join((flow, block), given=self._given_on), width, *inputs)
        loop = self._loops.setdefault(block, Loop(lambda: self._holding(flow.way_back(block))))
        return Node(Join(None, loop), width, *inputs)

    def _given(self, place: tuple[Flow, int], way: int) -> list[Node]:
        return self._holding(self._flow.way_in(place[1], way))

    def _holding(self, edges: Iterable[tuple[int, int]]) -> list[Node]:
        """The predicates that are true if these edges are taken."""
        branches = filter(None, (self._body.branch_on(*edge) for edge in edges))
        guards = ((self.operand(index, self._body.guards[index], 1), holds) for index, holds in branches)
        return [guard if holds else graph.negate(guard) for guard, holds in guards]

    def _width(self, key: str, index: int) -> int:
        return result_width(self._body.opcodes[index], self._body.operands[index], self._position(key, index))

    def _position(self, key: str, index: int) -> int:
        names = self._body.written(index)
        return (
            max(place for place, name in enumerate(names) if self._body.register(name, index) == key)
            if names[1:]
            else 0
        )

    def _written(self, key: str, index: int) -> Node:
        further = self._position(key, index)
        node = self._further_results.get((index, key)) if further else self._results[index]
        if not node:
            node = Node.later(self._width(key, index), self._build_result, key, index)
            if further:
                self._further_results[index, key] = node
            else:
                self._results[index] = node
        return node

    def _result(self, key: str, index: int) -> Node:
        body, width = self._body, self._width(key, index)
        read = functools.partial(self.operand, index)
        node = graph.fit(lower(body.opcodes[index], body.operands[index], self._position(key, index), read), width)
        if index not in body.guards:
            return node
        previous = self._before(key, index, body.block_of(index))
        return Node(SELECT, width, read(body.guards[index], 1), node, graph.fit(previous, width))
