"""Parses the instructions of one SASS function, with their labels and source lines."""

import bisect
import functools
import re

from gpudesc.ptx.locations import unescaped
from gpudesc.scan.frontends.sass.listing import INSTRUCTION_BYTES, FunctionListing

# The opcode that stands where the offsets show that lines are missing or damaged.
MISSING_LINE = "a missing line"

_INSTRUCTION = re.compile(
    r"/\*([0-9a-f]{4,8})\*/[ \t]*+(?:@(!?U?P[0-6T])[ \t]++)?([A-Z][\w.]*+)(?![^ \t;])[ \t]*+([^;\n]*+);"
)
_LABEL = re.compile(r"\n[ \t]*+([.$\w]++):")
# Remarks such as (*"SpillRefill"*), and the scheduling hints &req={0} and ?trans3.
_REMARK = re.compile(r"\(\*|[&?]")
_SOURCE_MARK = '//## File "'
_FILE_AND_LINE = re.compile(r'"([^"\n]*+)", line (\d++)')


class Instructions:
    """A function's instructions as parallel lists, by index. Operands stay text, because few are ever looked at."""

    def __init__(self, listed: FunctionListing) -> None:
        self._listed = listed
        self.offsets: list[int] = []
        self.guards: list[str | None] = []
        self.opcodes: list[str] = []
        self.texts: list[str] = []
        self._positions: list[int] = []
        self._counted = 0, listed.line
        expected = None
        for match in _INSTRUCTION.finditer(listed.text):
            digits, guard, opcode, text = match.groups()
            offset = int(digits, 16)
            if offset != expected and expected is not None:
                self._add(expected, None, MISSING_LINE, "", match.start() - 1)
            self._add(offset, guard, opcode, text, match.start())
            expected = offset + INSTRUCTION_BYTES

    def _add(self, offset: int, guard: str | None, opcode: str, text: str, position: int) -> None:
        self.offsets.append(offset)
        self.guards.append(guard)
        self.opcodes.append(opcode)
        self.texts.append(text)
        self._positions.append(position)

    def __len__(self) -> int:
        return len(self.opcodes)

    def operands(self, index: int) -> tuple[str, ...]:
        return split_operands(self.texts[index])

    def index_of(self, target: str) -> int | None:
        """The instruction that a label or an offset names, if it is in the text."""
        return self._by_offset.get(target) if target.startswith("0x") else self._by_label.get(target)

    @functools.cached_property
    def _by_offset(self) -> dict[str, int]:
        return {hex(offset): index for index, offset in enumerate(self.offsets)}

    @functools.cached_property
    def _by_label(self) -> dict[str, int]:
        labels = _LABEL.finditer(self._listed.text)
        found = {label[1]: bisect.bisect_left(self._positions, label.end()) for label in labels}
        return {name: index for name, index in found.items() if index < len(self)}

    def line_of(self, index: int) -> int:
        """An instruction's line in the file. It counts on from the last one asked for, so ask in order."""
        start, line = self._counted
        position = self._positions[index]
        if position < start:
            start, line = 0, self._listed.line
        self._counted = position, line + self._listed.text.count("\n", start, position)
        return self._counted[1]

    @functools.cached_property
    def _has_sources(self) -> bool:
        return _SOURCE_MARK in self._listed.text

    def sources_of(self, index: int) -> list[str]:
        """An instruction's file and line, and then the calls that it was inlined through."""
        text = self._listed.text
        last = text.rfind(_SOURCE_MARK, 0, self._positions[index]) if self._has_sources else -1
        if last < 0:
            return []
        # The comments between two instructions belong together, and each repeats the call that the one before ends in.
        following = bisect.bisect_left(self._positions, last)
        start = self._positions[following - 1] if following else 0
        places: list[str] = []
        for file, line in _FILE_AND_LINE.findall(text, start, self._positions[following]):
            if places[-1:] != [f"{file}:{line}"]:
                places.append(f"{file}:{line}")
        return [unescaped(place) for place in places]


@functools.lru_cache(maxsize=4096)
def split_operands(text: str) -> tuple[str, ...]:
    bare = _REMARK.split(text, maxsplit=1)[0].replace(".reuse", "").strip()
    return tuple([operand.strip() for operand in bare.split(",")]) if bare else ()
