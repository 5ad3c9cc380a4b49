"""The statements of one PTX function, indexed by scope, block and the registers that they write."""

import bisect
import functools
import re
import sys
from array import array
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.brackets import NESTING_LIMIT
from gpudesc.syntax.ptx import CLOSE, LABEL, OPEN, Statement
from gpudesc.syntax.texts import Texts

_WRITTEN = re.compile(r"\{[^}]*+\}?(?:\s*+\|[^,]*+)?|\([^)]*+|[^,\[]*+")
_CALLEE = re.compile(r"\s*+(?:\([^)]*+\)\s*+,\s*+)?([\w$%]++)")
NAME = re.compile(r"(?<![\w.$%])[a-zA-Z_$%][\w$]*+")
DECLARED_NAME = re.compile(r"(?<![\w.$%])([a-zA-Z_$%][\w$]*+)(?:\s*+<\s*+(\d{1,9})\s*+>)?")
# Instructions whose first operand is read. For any other, taking it as written is the safe guess.
_WRITE_NOTHING = (
    "bar.sync",
    "bar.arrive",
    "bar.warp",
    "barrier.sync",
    "barrier.arrive",
    "nanosleep",
    "tcgen05.dealloc",
)
_JUMPS = ("bra", "brx", "ret", "exit", "trap")
_MOST_TARGETS = 4096


class _BraceScope:
    """The registers and labels that one pair of braces declares."""

    __slots__ = ("declared", "labels", "number", "parent")

    def __init__(self, number: int, parent: "_BraceScope | None") -> None:
        self.number, self.parent = number, parent
        # A name, or the stem of a numbered range, with the statement that it is declared before and the range's size.
        self.declared: dict[str, tuple[int, int]] | None = None
        self.labels: dict[str, int | list[str]] | None = None


class Body:
    """The instructions of one function, cut into basic blocks. An instruction is named by its index.

    Statements are kept in columns, because a long kernel has hundreds of thousands.
    """

    def __init__(self) -> None:
        self.opcodes: list[str] = []
        self.operands = Texts()
        self.guards: dict[int, str] = {}
        self.lines = array("I")
        self.block_starts = array("I", [0, 0])
        # The statements that write each register: one index, or a list of them.
        self._writers: dict[str, int | list[int]] = {}
        self._writing_several: set[int] = set()
        self._scope = _BraceScope(0, None)
        self._scopes: list[_BraceScope] = []
        self._label = ""
        # Each .reg and .param statement, after what `register` appends to the names that it declares.
        self.declarations: list[tuple[str, str]] = []
        self._opened = self.depth = 0

    def add(self, statement: Statement) -> None:
        if statement.opcode[0].isalpha():
            self.add_instruction(statement)
            return
        line, opcode, operands, _ = statement
        index, scope = len(self.opcodes), self._scope
        if opcode == OPEN:
            self.depth, self._opened = self.depth + 1, self._opened + 1
            self._scope = _BraceScope(self._opened, scope)
            if self.depth > NESTING_LIMIT:
                raise unreadable(f"line {line}: scopes are nested deeper than the limit of {NESTING_LIMIT}")
        elif opcode == CLOSE:
            self.depth, self._scope = self.depth - 1, scope.parent or scope
        elif opcode == LABEL:
            self.block_starts.append(index)
            self._label, scope.labels = operands, scope.labels or {}
            scope.labels[operands] = len(self.block_starts) - 1
        elif opcode == ".branchtargets" and scope.labels:
            scope.labels[self._label] = list(_expanded(operands))
        elif opcode.startswith((".reg", ".param")):
            self.declarations.append((f"@{scope.number}" if scope.parent else "", f"{opcode} {operands}"))
        if opcode.startswith(".reg") and scope.parent:
            scope.declared = scope.declared or {}
            for name, size in DECLARED_NAME.findall(operands):
                scope.declared.setdefault(f"{name}<" if size else sys.intern(name), (index, int(size or 0)))

    def add_instruction(self, statement: Statement) -> None:
        line, opcode, operands, guard = statement
        index = len(self.opcodes)
        self.opcodes.append(sys.intern(opcode))
        self.operands.append(operands)
        self.lines.append(line)
        self._scopes.append(self._scope)
        if guard:
            self.guards[index] = sys.intern(guard)
        if _is_jump(opcode):
            self.block_starts.append(index + 1)
        names = _written(opcode, operands)
        if len(names) > 1:
            self._writing_several.add(index)
        for name in names:
            key = self.register(name, index) if self._scope.parent else name
            earlier = self._writers.setdefault(key, index)
            if isinstance(earlier, list):
                earlier.append(index)
            elif earlier != index:
                self._writers[key] = [earlier, index]

    def block_of(self, index: int) -> int:
        return bisect.bisect_right(self.block_starts, index) - 1

    def end_of(self, block: int) -> int:
        """The index after a block's last statement."""
        return self.block_starts[block + 1] if block + 1 < len(self.block_starts) else len(self.opcodes)

    def writers(self, register: str) -> list[int]:
        """The statements that write a register, in order."""
        found = self._writers.get(register, [])
        return found if isinstance(found, list) else [found]

    def position_of(self, register: str, index: int) -> int:
        """Which of the results of a statement that writes it the register is."""
        if index not in self._writing_several:
            return 0
        names = self.written_by(index)
        return max(place for place, name in enumerate(names) if self.register(name, index) == register)

    def written_by(self, index: int) -> list[str]:
        """The names that a statement writes, as it spells them."""
        return _written(self.opcodes[index], self.operands[index])

    def first_written(self, index: int) -> str | None:
        name = NAME.search(self.operands[index])
        return self.register(name[0], index) if name else None

    def register(self, name: str, index: int) -> str:
        """A name that is unique in the function, for what a statement calls `name`."""
        scope = self._scopes[index] if index < len(self._scopes) else self._scope
        while scope.parent:
            if declared := scope.declared:
                if declared.get(name, (index + 1,))[0] <= index:
                    return f"{name}@{scope.number}"
                digits = len(name) - len(name.rstrip("0123456789"))
                for cut in range(max(len(name) - digits, len(name) - 9), len(name)):
                    since, size = declared.get(f"{name[:cut]}<", (0, 0))
                    if since <= index and int(name[cut:]) < size:
                        return f"{name}@{scope.number}"
            scope = scope.parent
        return name

    def _label_at(self, name: str, index: int) -> int | list[str]:
        scope: _BraceScope | None = self._scopes[index]
        while scope:
            if scope.labels and name in scope.labels:
                return scope.labels[name]
            scope = scope.parent
        raise unreadable(f"line {self.lines[index]}: there is no label {quote(name)}")

    def _destination(self, index: int) -> int | list[str]:
        return self._label_at(self.operands[index].rpartition(",")[2].strip(), index)

    def _jump_ending(self, block: int) -> int | None:
        """The statement that ends a block, if it is a jump."""
        last = self.end_of(block) - 1
        return last if last >= self.block_starts[block] and _is_jump(self.opcodes[last]) else None

    def branch_on(self, source: int, target: int) -> tuple[int, bool] | None:
        """The guarded jump that decides an edge, and whether its guard must hold for the edge to be taken."""
        index = self._jump_ending(source)
        if index is None or index not in self.guards or self.opcodes[index].startswith("brx"):
            return None
        if not self.opcodes[index].startswith("bra"):
            # A guarded ret, exit or trap has only the edge on which it is passed over.
            return index, False
        jumps, falls = self._destination(index) == target, source + 1 == target
        return (index, jumps) if jumps != falls else None

    def case_on(self, source: int, target: int) -> tuple[int, int] | None:
        """The indexed jump that decides an edge, and the only index for which it takes that edge."""
        index = self._jump_ending(source)
        if index is None or index in self.guards or not isinstance(names := self._indexed_labels(index), list):
            return None
        cases = [case for case, name in enumerate(names) if self._label_at(name, index) == target]
        return (index, cases[0]) if len(cases) == 1 else None

    def _indexed_labels(self, index: int) -> int | list[str] | None:
        return self._destination(index) if self.opcodes[index].startswith("brx") else None

    def targets_of(self, index: int) -> list[int]:
        """The block that a `bra` jumps to, or those among which a `brx` chooses."""
        label = self._destination(index)
        targets = [self._label_at(name, index) for name in label] if isinstance(label, list) else [label]
        return [target for target in targets if isinstance(target, int)]

    def callees(self) -> list[str]:
        """The name that each call goes to, which may be a register's. It is empty if it cannot be read."""
        calls = (self.operands[index] for index, opcode in enumerate(self.opcodes) if opcode.startswith("call"))
        return [callee[1] if callee else "" for callee in map(_CALLEE.match, calls)]

    def successors(self) -> list[tuple[int, ...]]:
        """For each basic block, the blocks that can follow it."""
        count = len(self.block_starts)
        successors: list[tuple[int, ...]] = [(block + 1,) for block in range(count - 1)] + [()]
        for block in range(count):
            if (index := self._jump_ending(block)) is None:
                continue
            targets = self.targets_of(index) if self.opcodes[index].startswith("br") else []
            successors[block] = (*(successors[block] if index in self.guards else ()), *targets)
        return successors


@functools.lru_cache(maxsize=1024)
def _is_jump(opcode: str) -> bool:
    return opcode.partition(".")[0] in _JUMPS


def _written(opcode: str, operands: str) -> list[str]:
    """The names that a statement writes, in order, with `_` for a result that is dropped."""
    if _is_jump(opcode) or opcode.startswith(_WRITE_NOTHING):
        return []
    if ".red" in opcode and opcode.startswith("tcgen05.ld"):
        return NAME.findall(operands.partition("[")[0])
    first = operands.partition(",")[0]
    if NAME.fullmatch(first):  # Nearly always, the operand is one register.
        return [first]
    bracketed = _WRITTEN.match(operands)
    return NAME.findall(bracketed[0]) if bracketed else []


def _expanded(labels: str) -> Iterator[str]:
    """`L<3>` stands for L0, L1 and L2."""
    for name, size in DECLARED_NAME.findall(labels):
        if size:
            yield from (f"{name}{number}" for number in range(min(int(size), _MOST_TARGETS)))
        else:
            yield name
