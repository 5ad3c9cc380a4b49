"""The system calls behind printf and assert."""

import re
import struct
from collections.abc import Callable, Iterator

import numpy as np

from gpudesc.phrases import quote
from gpudesc.ptx.declarations import Space
from gpudesc.run.machine.spaces import parts_of
from gpudesc.run.machine.threads import Strand, in_thread
from gpudesc.run.program.instruction import Instruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import U64
from gpudesc.run_rules import TRAP

# Flags, width and precision; the size; the conversion.
_CONVERSION = re.compile(r"%([-+ #0]*(?:\*|\d{0,4})(?:\.(?:\*|\d{0,4}))?)(hh|h|ll|l|z|j|t)?(.)", re.S)
_INTEGER_CODES = {"hh": "b", "h": "h", None: "i"}
_LONGEST_STRING = 4096


class _Thread:
    """One thread's view of memory."""

    def __init__(self, strand: Strand, number: int) -> None:
        self.number = number
        self._alone = Strand(strand.cta, strand.threads.only(1 << number), strand.registers, strand.pc, strand.calls)

    def arguments(self, instruction: Instruction, texts: list[str]) -> Iterator[int]:
        for text in texts:
            if text in instruction.function.locals:
                offset, variable = instruction.function.locals[text]
                data = self._alone.cta.frames[self.number, offset : offset + (variable.size or 0)]
                yield int.from_bytes(data.tobytes(), "little")
            else:
                yield in_thread(instruction.source(text, U64)(self._alone.registers), self.number)

    def read(self, address: int, size: int) -> bytes:
        ((block, _, offsets),) = parts_of(self._alone, Space.GENERIC, np.uint64(address), size, is_write=False)
        start = int(np.ravel(offsets)[0])
        return bytes(block.data[start : start + size])

    def string(self, address: int) -> str:
        data = bytearray()
        while len(data) < _LONGEST_STRING and (byte := self.read(address + len(data), 1)) != b"\0":
            data += byte
        return data.decode(errors="replace")

    def formatted(self, template: str, address: int) -> str:
        """The values lie from `address` on, each aligned to its size, and none in fewer than 4 bytes."""

        def take(code: str) -> int | float:
            nonlocal address
            size = max(struct.calcsize(code), 4)
            address += -address % size + size
            value: int | float = struct.unpack_from(code, self.read(address - size, size))[0]
            return value

        def converted(match: re.Match[str]) -> str:
            options, size, letter = match.groups()
            options = re.sub(r"\*", lambda _: str(max(min(take("i"), _LONGEST_STRING), -_LONGEST_STRING)), options)
            if letter in "diuxXoc":
                code = _INTEGER_CODES.get(size, "q")
                number = take(code if letter in "di" else code.upper())
                return f"%{options}{letter}" % (int(number) % 256 if letter == "c" else number)
            if letter in "eEfFgG":
                return f"%{options}{letter}" % take("d")
            if letter in "sp":
                return f"%{options}s" % (self.string(int(take("Q"))) if letter == "s" else hex(int(take("Q"))))
            if letter != "%":
                raise unmodelled(f"{quote(match[0])} in printf")
            return letter

        return _CONVERSION.sub(converted, template)


def _printf(instruction: Instruction, arguments: list[str]) -> Step:
    def step(strand: Strand) -> None:
        grid = strand.cta.cluster.grid
        for number in strand.threads.numbers.tolist():
            if grid.can_print:
                thread = _Thread(strand, number)
                template, values = thread.arguments(instruction, arguments)
                grid.printed.write(thread.formatted(thread.string(template), values))

    return step


def _failed_assertion(instruction: Instruction, arguments: list[str]) -> Step:
    def step(strand: Strand) -> None:
        thread = _Thread(strand, strand.threads.first)
        condition, file, line, *_ = thread.arguments(instruction, arguments)
        raise Stop(TRAP.error(f"the assertion at {thread.string(file)}:{line} fails: {thread.string(condition)}"))

    return step


SYSTEM_CALLS: dict[str, Callable[[Instruction, list[str]], Step]] = {
    "vprintf": _printf,
    "__assertfail": _failed_assertion,
}
