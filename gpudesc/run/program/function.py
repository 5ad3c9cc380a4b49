"""One function of a kernel: its registers, its frame, the order of its blocks, and which registers are live."""

import functools
import re
from collections.abc import Sequence

from gpudesc.ptx.body import DECLARED_NAME, NAME
from gpudesc.ptx.declarations import PtxSpace, Variable, element_width, read_variable, signature_of
from gpudesc.ptx.module import Definition

# These read their first operand too.
_ACCUMULATING = ("wgmma.mma",)
_WRITES_MEMORY = re.compile(r"st\.(?!local|param)|stmatrix|atom|red\.|cp\.|wgmma|tcgen05")
_LOADS_A_NUMBER = re.compile(r"ld(?!.*\.(?:param|local|shared))\..*(?:8|16|32)")
_VECTOR = re.compile(r"\.v([248])\b")
_STEM = re.compile(r"(.*?)(\d*)(@\d+)?")


class ThreadFrame:
    """One thread's storage, which a kernel's functions share: a slot for each register, and bytes of local memory."""

    def __init__(self) -> None:
        self.slot_bits: list[int] = []
        self.size = 0

    def new_slot(self, bits: int) -> int:
        self.slot_bits.append(bits)
        return len(self.slot_bits) - 1

    def new_bytes(self, size: int, alignment: int) -> int:
        start = self.size + -self.size % alignment
        self.size = start + size
        return start


class KernelFunction:
    """A kernel or a device function, with a place for each of its registers and local variables.

    No function may call itself, so each register has one slot and each local variable one offset.

    `order` has the basic blocks such that each follows those that lead to it, and a loop's blocks stand together. The
    scheduler runs the strand that is furthest behind in this order, which makes divergent threads meet again.
    """

    def __init__(self, definition: Definition, frame: ThreadFrame) -> None:
        self.definition, self.body, self._frame = definition, definition.body, frame
        self.results, self.parameters = signature_of(definition.header)
        # The widths of a register's slots. A vector has one for each element, and 128 bits take two.
        self._widths: dict[str, list[int]] = {}
        self.locals: dict[str, tuple[int, Variable]] = {}
        self._declare()
        self.slots: dict[str, tuple[int, ...]] = {}
        for variable in (*self.results, *self.parameters):
            self.slots_of(variable.name)
        self.uses_and_writes = [self._uses_and_writes(index) for index in range(len(self.body.opcodes))]
        self.successors = self.body.successors()
        self.order, self.loops = _ordered(self.successors)
        # The loop head at the start of a block counts the trips in a register of its own.
        self.trip_slots = {heads[-1]: frame.new_slot(32) for block, heads in self.loops.items() if block in heads}
        self.first_pcs: dict[int, int] = {}

    def _declare(self) -> None:
        own = [] if self.definition.header.is_kernel else [*self.results, *self.parameters]
        for suffix, text in self.body.declarations:
            if text.startswith(".param") and (variable := read_variable(text)):
                own.append(variable)
            else:
                for name, size in DECLARED_NAME.findall(text):
                    self._widths[f"{name}{'<' * bool(size)}{suffix}"] = _widths_of(text)
        own += [variable for variable in self.definition.variables.values() if variable.space is PtxSpace.LOCAL]
        # Each call declares its parameters again, under the same names. The largest of each name serves all.
        for variable in sorted(own, key=lambda variable: -(variable.size or 0)):
            if ".reg" in variable.modifiers:
                self._widths[variable.name] = _widths_of(variable.modifiers)
            elif variable.name not in self.locals:
                offset = self._frame.new_bytes(variable.size or 0, max(variable.alignment, 16))
                self.locals[variable.name] = offset, variable

    def slots_of(self, register: str) -> tuple[int, ...]:
        """There are none for a name that is no register. The name is made unique by the body."""
        slots = self.slots.get(register)
        if slots is None:
            widths = self._widths.get(register) or self._widths_in_a_range(register)
            slots = self.slots[register] = tuple(map(self._frame.new_slot, widths))
        return slots

    def _widths_in_a_range(self, register: str) -> list[int]:
        """%r<8> declares %r0 to %r7, and its stem may itself end in digits."""
        match = _STEM.fullmatch(register)
        stem, digits, scope = match.groups("") if match else ("", "", "")
        keys = (f"{stem}{digits[:kept]}<{scope}" for kept in range(len(digits)))
        return next((self._widths[key] for key in keys if key in self._widths), [])

    def _uses_and_writes(self, index: int) -> tuple[list[int], list[int]]:
        body = self.body
        guard = body.guards.get(index, "")
        names, written = NAME.findall(f"{body.operands[index]} {guard}"), body.written_by(index)
        slots = [self.slots_of(body.register(name, index)) for name in names]
        writes = [slot for each in slots[: len(written)] for slot in each]
        keeps_old_values = guard or len(writes) > len(written) or body.opcodes[index].startswith(_ACCUMULATING)
        return [slot for each in slots[0 if keeps_old_values else len(written) :] for slot in each], writes

    def statements_of(self, block: int) -> range:
        return range(self.body.block_starts[block], self.body.end_of(block))

    def statements_in_loop(self, head: int) -> list[int]:
        return [index for block in self.order if head in self.loops[block] for index in self.statements_of(block)]

    def is_polled(self, index: int) -> bool:
        """Whether what a statement reads decides a branch in its loop, and that loop writes no memory."""
        loops = self.loops[self.body.block_of(index)]
        statements = self.statements_in_loop(loops[-1]) if loops else []
        if any(_WRITES_MEMORY.match(self.body.opcodes[each]) for each in statements if each != index):
            return False
        affected = set(self.uses_and_writes[index][1])
        for each in statements * 2:
            uses, writes = self.uses_and_writes[each]
            if affected.intersection(uses):
                if self.body.opcodes[each].startswith("bra"):
                    return True
                affected.update(writes)
        return False

    @functools.cached_property
    def slots_from_memory(self) -> set[int]:
        """The registers whose values follow from a number, other than a pointer, that is loaded from global memory."""
        found: set[int] = set()
        for opcode, (uses, writes) in zip(self.body.opcodes, self.uses_and_writes, strict=True):
            if _LOADS_A_NUMBER.fullmatch(opcode) or not found.isdisjoint(uses):
                found.update(writes)
        return found

    def live_before(self, block: int, index: int) -> list[int]:
        """The slots whose values may still be read from a statement on."""
        live = self._through(range(index, self.body.end_of(block)), self._live_after(block, self._live_at_starts))
        return [*live, *(self.trip_slots[head] for head in self.loops[block])]

    def _through(self, statements: Sequence[int], live_after: frozenset[int]) -> frozenset[int]:
        live = set(live_after)
        for index in reversed(statements):
            uses, writes = self.uses_and_writes[index]
            live.difference_update(writes)
            live.update(uses)
        return frozenset(live)

    def _live_after(self, block: int, at_starts: dict[int, frozenset[int]]) -> frozenset[int]:
        results = [slot for variable in self.results for slot in self.slots_of(variable.name)]
        return frozenset(results).union(*(at_starts[following] for following in self.successors[block]))

    @functools.cached_property
    def _live_at_starts(self) -> dict[int, frozenset[int]]:
        read, written = {}, {}
        for block in self.order:
            read[block] = self._through(self.statements_of(block), frozenset())
            written[block] = {slot for index in self.statements_of(block) for slot in self.uses_and_writes[index][1]}
        live, has_changed = dict(read), True
        while has_changed:
            has_changed = False
            for block in reversed(self.order):
                found = read[block] | self._live_after(block, live) - written[block]
                has_changed |= len(found) != len(live[block])
                live[block] = found
        return live


def _widths_of(declaration: str) -> list[int]:
    bits, vector = element_width(declaration) or 1, _VECTOR.search(declaration)
    return [64, 64] if bits == 128 else [bits] * (int(vector[1]) if vector else 1)


def _ordered(successors: Sequence[Sequence[int]]) -> tuple[list[int], dict[int, list[int]]]:
    """The reachable blocks in order, and for each the heads of the loops around it, the outermost first."""
    postorder, seen, stack = [], {0}, [(0, iter(successors[0]))]
    while stack:
        following = next((block for block in stack[-1][1] if block not in seen), None)
        if following is None:
            postorder.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    rank = {block: place for place, block in enumerate(reversed(postorder))}
    predecessors: dict[int, list[int]] = {block: [] for block in rank}
    for block in rank:
        for following in successors[block]:
            predecessors[following].append(block)
    loops: dict[int, list[int]] = {block: [] for block in rank}
    for head in rank:
        waiting, members = [source for source in predecessors[head] if rank[source] >= rank[head]], set[int]()
        while waiting:
            if (block := waiting.pop()) not in members and rank[block] >= rank[head]:
                members.add(block)
                loops[block].append(head)
                waiting += predecessors[block] if block != head else ()
    return sorted(rank, key=lambda block: [rank[each] for each in (*loops[block], block)]), loops
