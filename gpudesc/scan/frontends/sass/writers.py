"""For each register of a function, the instructions that write it."""

import functools
import re
from collections import defaultdict

from gpudesc.scan.frontends.sass.blocks import Blocks
from gpudesc.scan.frontends.sass.instructions import Instructions
from gpudesc.scan.frontends.sass.writes import EVERYTHING, written_by_each

_STACK_POINTER = re.compile(r"\bR1\b")


class Writers:
    """A call counts as a write of all that its subroutine writes."""

    def __init__(self, code: Instructions, blocks: Blocks) -> None:
        self._code, self._blocks = code, blocks
        self._direct: dict[str, list[int]] = defaultdict(list)
        self._all: dict[str, list[int]] = {}
        for index, names in enumerate(written_by_each(code.opcodes, code.texts)):
            for name in names:
                self._direct[name].append(index)
        self._calls_of: dict[frozenset[int] | None, list[int]] = defaultdict(list)
        for index, body in blocks.calls.items():
            self._calls_of[body].append(index)

    def of(self, register: str) -> list[int]:
        """In order."""
        if register not in self._all:
            direct = [*self._direct[register], *self._direct[EVERYTHING]]
            bodies = [body for body in self._calls_of if body is None or not body.isdisjoint(direct)]
            self._all[register] = sorted([*direct, *(call for body in bodies for call in self._calls_of[body])])
        return self._all[register]

    def is_spill(self, index: int) -> bool:
        """Whether a load from a fixed place on the stack gets what a store to that place wrote."""
        moves_stack = any(self._blocks.block_of(writer) > 1 for writer in self._direct["R1"])
        return not moves_stack and ("SpillRefill" in self._code.texts[index] or self._stack_is_private)

    @functools.cached_property
    def _stack_is_private(self) -> bool:
        """Whether no pointer into the stack is ever made."""
        code, own = self._code, self._direct["R1"]
        users = (index for index, text in enumerate(code.texts) if _STACK_POINTER.search(text))
        return all(index in own or code.opcodes[index].startswith(("STL", "LDL")) for index in users)
