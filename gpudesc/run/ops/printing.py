"""The system calls behind printf and assert."""

import ctypes
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from gpudesc.phrases import printable, quote
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.machine.spaces import parts_of, window_of
from gpudesc.run.machine.threads import Strand, in_thread
from gpudesc.run.program.instruction import SINK, RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import U32, U64, Array
from gpudesc.run_rules import TRAP

# Flags, width and precision; the size; the conversion.
_CONVERSION = re.compile(rb"%([-+ #0]*+(?:\*|\d{0,4})(?:\.(?:\*|\d{0,4}))?)(hh|h|ll|l|z|j|t|)(.)", re.S)
# By size: how `struct` reads an integer. All other sizes have 64 bits.
_INTEGER_CODES = {b"hh": "b", b"h": "h", b"": "i"}
_LONGEST_STRING = 4096
# Only the fixed parameters are declared, as ctypes asks of a variadic function.
_snprintf = ctypes.pythonapi["PyOS_snprintf"]
_snprintf.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p


def _as_c_prints(conversion: bytes, value: object) -> bytes:
    """As with a GPU, the host's C library formats each value."""
    buffer = ctypes.create_string_buffer(_LONGEST_STRING + 1)
    length = _snprintf(buffer, len(buffer), conversion, value)
    return buffer.raw[: min(length, _LONGEST_STRING)]


class _CallingThread:
    """One thread in a system call. `strings` has those of global memory that other threads of the call have read."""

    def __init__(self, instruction: RunInstruction, strand: Strand, number: int, strings: dict[int, bytes]) -> None:
        self._instruction, self._number, self._strings = instruction, number, strings
        self._alone = Strand(strand.cta, strand.threads.only(1 << number), strand.registers, strand.pc, strand.calls)

    def argument(self, text: str) -> int:
        if text not in self._instruction.function.locals:
            return in_thread(self._instruction.source(text, U64)(self._alone.registers), self._number)
        offset, variable = self._instruction.function.locals[text]
        data = self._alone.cta.frames[self._number, offset : offset + min(variable.size or 0, 8)]
        return int.from_bytes(data.tobytes(), "little")

    def read(self, address: int, size: int) -> bytes:
        ((block, _, offsets),) = parts_of(self._alone, PtxSpace.GENERIC, np.uint64(address), size, is_write=False)
        start = int(np.ravel(offsets)[0])
        return bytes(block.data[start : start + size])

    def string(self, address: int) -> bytes:
        if address in self._strings:
            return self._strings[address]
        data = b""
        while len(data) < _LONGEST_STRING and (byte := self.read(address + len(data), 1)) != b"\0":
            data += byte
        if not window_of(address):
            self._strings[address] = data
        return data

    def formatted(self, template: bytes, address: int) -> tuple[bytes, int]:
        """The text, and how many values it took. Those lie from `address` on, each aligned, and of 4 bytes or more."""
        taken = 0

        def take(code: str) -> Any:
            nonlocal address, taken
            size = max(struct.calcsize(code), 4)
            data = self.read(address + -address % size, size)
            address, taken = address + -address % size + size, taken + 1
            return struct.unpack_from(code, data)[0]

        def given_number(star: re.Match[bytes]) -> bytes:
            """A negative precision counts as none."""
            number = max(min(take("i"), _LONGEST_STRING), -_LONGEST_STRING)
            return b"" if star[1] and number < 0 else b"%s%d" % (star[1], number)

        def converted(match: re.Match[bytes]) -> bytes:
            options, size, letter = match.groups()
            start = b"%" + re.sub(rb"(\.?)\*", given_number, options)
            if letter in b"diuxXo":
                code = _INTEGER_CODES.get(size, "q")
                number = take(code if letter in b"di" else code.upper())
                return _as_c_prints(start + b"ll" + letter, ctypes.c_longlong(number))
            if letter in b"aAeEfFgG":
                return _as_c_prints(start + letter, ctypes.c_double(take("d")))
            if letter == b"s":
                return _as_c_prints(start + letter, self.string(pointer) if (pointer := take("Q")) else b"(null)")
            if letter in b"cp":
                return _as_c_prints(start + letter, take("i") if letter == b"c" else ctypes.c_void_p(take("Q")))
            if letter != b"%":
                raise unmodelled(f"{quote(match[0].decode(errors='replace'))} in printf")
            return b"%"

        return _CONVERSION.sub(converted, template), taken


def _printf(instruction: RunInstruction, results: list[str], arguments: list[str]) -> Step:
    """Unlike C's, it returns the number of values."""
    if len(arguments) != 2:
        raise instruction.unmodelled()
    (template, values), give_result = arguments, _returning_integers(instruction, results)

    def step(strand: Strand) -> None:
        strand.cta.cluster.show_order()
        grid, counts = strand.cta.cluster.grid, np.zeros(strand.threads.width, np.uint32)
        strings: dict[int, bytes] = {}
        for number in strand.threads.numbers.tolist():
            if not grid.can_print:
                break
            caller = _CallingThread(instruction, strand, number, strings)
            text, counts[number] = caller.formatted(caller.string(caller.argument(template)), caller.argument(values))
            grid.printed.write(text.decode(errors="replace"))
        give_result(strand, counts)

    return step


def _returning_integers(instruction: RunInstruction, results: list[str]) -> Callable[[Strand, Array], None]:
    """Hands each thread its entry of an array, in the register or the .param variable that the call names."""
    target = results[0] if results else SINK
    if target not in instruction.function.locals:
        write = instruction.result(target, U32)
        return lambda strand, values: write(strand.registers, values)
    offset, variable = instruction.function.locals[target]
    if (variable.size or 0) < 4:
        raise instruction.unmodelled()

    def to_frames(strand: Strand, values: Array) -> None:
        threads = strand.threads.numbers
        strand.cta.frames[threads, offset : offset + 4] = values[threads, None].view(np.uint8)

    return to_frames


def _failed_assertion(instruction: RunInstruction, results: list[str], arguments: list[str]) -> Step:
    if len(arguments) < 3:
        raise instruction.unmodelled()

    def step(strand: Strand) -> None:
        caller = _CallingThread(instruction, strand, strand.threads.first, {})
        *addresses, line = map(caller.argument, arguments[:3])
        condition, file = (printable(caller.string(each).decode(errors="replace")) for each in addresses)
        raise Stop(TRAP.error(f"the assertion at {file}:{line} fails: {condition}"))

    return step


# Each builds a step from the call's results and arguments.
SYSTEM_CALLS: dict[str, Callable[[RunInstruction, list[str], list[str]], Step]] = {
    "vprintf": _printf,
    "__assertfail": _failed_assertion,
}
