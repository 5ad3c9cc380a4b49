"""The basic blocks and control-flow graph of one SASS function, and the subroutines that it calls."""

import bisect
import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from gpudesc.scan.frontends.sass.instructions import MISSING_LINE, Instructions
from gpudesc.scan.ir.cfg import Cfg

_JUMPS = ("BRA", "BRX", "JMP", "JMX", "CALL", "RET", "EXIT", "BPT.TRAP", "KILL")
_ENDS = ("RET", "EXIT", "BPT.TRAP", "KILL")
_BRANCH_TARGET = re.compile(r"`\(([^)]++)\)|(0x[0-9a-f]++)")
_TABLE = re.compile(r'BRANCH_TARGETS ([^"]++)"')
# The most instructions in the loop with which ptxas gives each lane its turn at a uniform instruction.
_LONGEST_TURN = 64


class Jump(NamedTuple):
    """Where a jump leads: `targets` are indexes of instructions. If it `may_pass`, it may fall through instead."""

    targets: tuple[int, ...]
    may_pass: bool


class Blocks:
    """Cuts a function into basic blocks.

    Block 0 is an empty entry. It leads to the first instruction, to each subroutine, and to wherever code that is not
    in the text may jump. `calls` has the instructions that each call may run, or None if those are not in the text.
    """

    def __init__(self, code: Instructions, *, may_be_partial: bool) -> None:
        self._code = code
        self.jumps: dict[int, Jump] = {}
        self.calls: dict[int, frozenset[int] | None] = {}
        self.lacks_a_target = False
        self._has_unseen_jumps = may_be_partial or MISSING_LINE in code.opcodes
        self._callees: dict[int, int] = {}
        self._slow_paths: set[int] = set()
        for index, opcode in enumerate(code.opcodes):
            if opcode.startswith(_JUMPS):
                self._read(index, opcode)
        self._ordered_jumps = list(self.jumps)
        self._settle_calls()
        leaders = {0, *self._callees.values(), *self._slow_paths}
        for index, jump in self.jumps.items():
            leaders.update(jump.targets, (index + 1,))
        self.block_starts = [0, *sorted(leaders - {len(code)})]

    def _read(self, index: int, opcode: str) -> None:
        code = self._code
        is_guarded = code.guards[index] not in (None, "PT")
        operands = code.operands(index)
        if opcode.startswith(_ENDS):
            self.jumps[index] = Jump((), is_guarded or any("P" in operand[:3] for operand in operands[:1]))
        elif opcode.startswith("CALL"):
            callee = self._target(operands) if opcode.startswith("CALL.REL") and len(operands) == 1 else None
            if callee is None:
                self.calls[index] = None
            else:
                self._callees[index] = callee
        elif opcode.startswith("BRA"):
            self._read_branch(index, opcode, may_pass=is_guarded or len(operands) > 1)
        else:
            table = _TABLE.search(code.texts[index])
            targets = [code.index_of(label.strip()) for label in table[1].split(",")] if table else [None]
            self._has_unseen_jumps |= None in targets
            self.jumps[index] = Jump(tuple(target for target in targets if target is not None), is_guarded)

    def _target(self, operands: tuple[str, ...]) -> int | None:
        named = _BRANCH_TARGET.fullmatch(operands[-1]) if operands else None
        return self._code.index_of(named[1] or named[2]) if named else None

    def _read_branch(self, index: int, opcode: str, *, may_pass: bool) -> None:
        target = self._target(self._code.operands(index))
        if target is None:
            self.lacks_a_target = self._has_unseen_jumps = True
            self.jumps[index] = Jump((), may_pass)
        elif opcode == "BRA.DIV":
            # It leads to a slower way to compute the same, for a warp that has diverged.
            self._slow_paths.add(target)
        elif not (opcode == "BRA.U.ANY" and self._is_turn(target, index)):
            self.jumps[index] = Jump((target,), may_pass)

    def _is_turn(self, start: int, end: int) -> bool:
        """Whether a loop only elects one lane after another. Each lane runs its body once, so it is read as no loop."""
        opcodes = self._code.opcodes[start:end] if end - start < _LONGEST_TURN else []
        return "ELECT" in opcodes and not any(opcode.startswith(_JUMPS) for opcode in opcodes)

    def _settle_calls(self) -> None:
        """Find what each call may run. One that never returns is a jump, for which ptxas also uses CALL."""
        code = self._code
        entries = set(self._callees.values())
        returning = {
            entry for entry in entries if any(code.opcodes[index].startswith("RET") for index in self._run_from(entry))
        }
        bodies = {entry: self._with_callees(entry) for entry in returning}
        for index, entry in list(self._callees.items()):
            if entry in returning:
                self.calls[index] = bodies[entry]
            else:
                del self._callees[index]
                self.jumps[index] = Jump((entry,), code.guards[index] is not None)

    def _run_from(self, entry: int) -> set[int]:
        """The instructions that can run from `entry` on, without those of the subroutines that they call."""
        found, waiting = set[int](), [entry]
        while waiting:
            start = waiting.pop()
            if start in found:
                continue
            place = bisect.bisect_left(self._ordered_jumps, start)
            if place == len(self._ordered_jumps):
                found.update(range(start, len(self._code)))
                continue
            last = self._ordered_jumps[place]
            found.update(range(start, last + 1))
            waiting += self._after(last)
        return found

    def _with_callees(self, entry: int) -> frozenset[int] | None:
        """The instructions of a subroutine and of all that it calls, or None if some are not in the text."""
        found, waiting = set[int](), {entry}
        while waiting:
            found |= self._run_from(waiting.pop())
            waiting = {callee for index, callee in self._callees.items() if index in found and callee not in found}
        calls_unseen_code = any(index in found and body is None for index, body in self.calls.items())
        return None if calls_unseen_code else frozenset(found)

    def _after(self, index: int) -> list[int]:
        """The instructions that may run next."""
        jump = self.jumps.get(index, Jump((), may_pass=True))
        passes = jump.may_pass and index + 1 < len(self._code)
        return [index + 1, *jump.targets] if passes else list(jump.targets)

    def block_of(self, index: int) -> int:
        return bisect.bisect_right(self.block_starts, index) - 1

    def end_of(self, block: int) -> int:
        """The index after a block's last instruction."""
        return self.block_starts[block + 1] if block + 1 < len(self.block_starts) else len(self._code)

    def branch_on(self, source: int, target: int) -> tuple[int, bool] | None:
        """The conditional jump that decides an edge, and whether it is taken."""
        index = self.end_of(source) - 1
        jump = self.jumps.get(index)
        if not (jump and jump.may_pass):
            return None
        jumps, passes = self.block_starts[target] in jump.targets, target == source + 1
        return (index, jumps) if jumps != passes else None

    def is_on_slow_path(self, index: int) -> bool:
        """Whether an instruction is in the copy of some code that ptxas adds for a warp that has diverged."""
        return bool(self._slow_paths) and not self.cfg.is_reachable(self.block_of(index))

    @functools.cached_property
    def cfg(self) -> Cfg:
        following = [self._blocks_at(self._after(self.end_of(block) - 1)) for block in range(1, len(self.block_starts))]
        entries = self._blocks_at([0, *self._callees.values()])
        if self._has_unseen_jumps:
            entered = {block for blocks in following for block in blocks}.union(self._blocks_at(self._slow_paths))
            entries += [block for block in range(1, len(self.block_starts)) if block not in entered]
        return Cfg([entries, *following])

    def _blocks_at(self, indexes: Iterable[int]) -> list[int]:
        return [self.block_of(index) for index in indexes]
