"""One PTX statement while its step is being built: its modifiers, and access to its operands."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence

from gpudesc.phrases import quote
from gpudesc.ptx.declarations import SPACES, PtxSpace
from gpudesc.run.machine.threads import Strand
from gpudesc.run.program.kernel import Kernel, Step
from gpudesc.run.program.literals import literal_bits
from gpudesc.run.program.specials import SHARED_BASE
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import PRED, TYPES, U32, U64, UNSIGNED, Registers, ScalarType, Value
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate

Reader = Callable[[Registers], Value]
Writer = Callable[[Registers, Value], None]

SINK = "_"
_PRIORITIES = ("evict_first", "evict_normal", "evict_last", "evict_unchanged")
CACHE_HINTS = (
    *(f"L1::{word}" for word in (*_PRIORITIES, "no_allocate")),
    *(f"L2::{word}" for word in (*_PRIORITIES, "cache_hint", "64B", "128B", "256B")),
)
_ELEMENTS = {letter: place % 4 for place, letter in enumerate("xyzwrgba")}
_NAME_AND_OFFSET = re.compile(r"([a-zA-Z_$%][\w$]*+(?:\.[xyz])?)\s*+([-+].*)?", re.S)


class RunInstruction:
    """One PTX statement, as the builder of its step sees it: its modifiers, and readers and writers of its operands.

    Building a step takes each modifier that it honours. One that is left over stops the run, so none is ignored.
    """

    def __init__(self, kernel: Kernel, pc: int) -> None:
        self.kernel, self.pc = kernel, pc
        self.function, self.block, self.index = kernel.code[pc]
        body = self.function.body
        self.opcode = body.opcodes[self.index]
        self.name, *self.modifiers = self.opcode.split(".")
        self.operands = split_list(body.operands[self.index])
        self.guard = body.guards.get(self.index)
        # The slots that the step writes.
        self.written: list[int] = []
        # Whether the step can wait or jump.
        self.may_leave = False
        # Of an .aligned instruction: the threads that execute it together, which are a warp or a warpgroup.
        self.group_size = 0

    # Modifiers

    def take(self, *words: str) -> str | None:
        """The first modifier that is one of these words."""
        for word in self.modifiers:
            if word in words:
                self.modifiers.remove(word)
                return word
        return None

    def need(self, *words: str) -> str:
        if word := self.take(*words):
            return word
        raise self.unmodelled()

    def take_all(self, *words: str) -> None:
        """Take modifiers that change no result."""
        self.modifiers = [word for word in self.modifiers if word not in words]

    def take_type(self) -> ScalarType:
        return TYPES[self.need(*TYPES)]

    def take_space(self) -> PtxSpace:
        return SPACES.get(self.take(*SPACES) or "", PtxSpace.GENERIC)

    def unmodelled(self) -> Stop:
        return unmodelled(f"this form of {self.opcode}")

    # Operands

    def expect_operands(self, *counts: int) -> list[str]:
        if len(self.operands) not in counts:
            raise unmodelled(f"{self.opcode} with {len(self.operands)} operands")
        return self.operands

    def slots(self, text: str) -> tuple[int, ...]:
        """Those of a register, and none for anything else."""
        if text in self.kernel.special_slots:
            return (self.kernel.special_slots[text],)
        name, _, element = text.partition(".")
        slots = self.function.slots.get(self.function.body.register(name, self.index), ())
        return slots[_ELEMENTS.get(element, len(slots)) :][:1] if element else slots

    def slot(self, text: str) -> int:
        slots = self.slots(text)
        if len(slots) != 1:
            raise unmodelled(f"the operand {quote(text)}, which is no declared register,")
        return slots[0]

    def bits_of(self, slot: int) -> int:
        return self.kernel.frame.slot_bits[slot]

    def constant(self, text: str) -> int:
        """An operand that must be an integer constant."""
        if (number := evaluate(text)) is None:
            raise unmodelled(f"{self.opcode} with {quote(text)} in place of a constant")
        return number

    def source(self, text: str, kind: ScalarType) -> Reader:
        """Reads an operand as a type. A packed type comes as its bits. A wider register gives its low bits."""
        dtype = UNSIGNED[kind.bits] if kind.elements > 1 else kind.dtype
        slots = self.slots(text)
        if len(slots) == 1:
            return self.slot_reader(slots[0], kind)
        if kind is PRED and text.startswith("!"):
            read = self.source(text[1:].strip(), PRED)
            return lambda registers: ~read(registers)
        if (bits := self.literal(text, kind)) is not None:
            constant = UNSIGNED[kind.bits](bits).view(dtype)
            return lambda registers: constant
        address, raw = self.address(text), UNSIGNED[kind.bits]
        return lambda registers: address(registers).astype(raw).view(dtype)

    def literal(self, text: str, kind: ScalarType) -> int | None:
        return None if self.slots(text) else literal_bits(text, kind)

    def bits_source(self, text: str, kind: ScalarType) -> Reader:
        """Reads an operand's bits. The type only says how a constant is stored."""
        bits = self.literal(text, kind)
        return self.source(text if bits is None else str(bits), kind.raw)

    def part_sources(self, text: str, kind: ScalarType) -> list[Reader]:
        """As `bits_source`, but a vector register gives its elements, and one of 128 bits its halves."""
        slots = self.slots(text)
        return (
            [self.slot_reader(slot, kind.raw) for slot in slots] if len(slots) > 1 else [self.bits_source(text, kind)]
        )

    def part_results(self, text: str, kind: ScalarType) -> list[Writer]:
        slots = self.slots(text)
        return [self.slot_writer(slot, kind) for slot in slots] if len(slots) > 1 else [self.result(text, kind)]

    def slot_reader(self, slot: int, kind: ScalarType) -> Reader:
        raw = UNSIGNED[max(kind.bits, 8) if kind.bits > 1 else 1]
        dtype = raw if kind.elements > 1 else kind.dtype
        if UNSIGNED[self.bits_of(slot)] is not raw:
            return lambda registers: registers[slot].astype(raw).view(dtype)
        return operator.itemgetter(slot) if dtype is raw else lambda registers: registers[slot].view(dtype)

    def result(self, text: str, kind: ScalarType) -> Writer:
        """Writes a value of a type to a register. A wider register gets an integer's sign, or else zeros."""
        if text == SINK:
            return lambda registers, value: None
        return self.slot_writer(self.slot(text), kind)

    def slot_writer(self, slot: int, kind: ScalarType) -> Writer:
        self.written.append(slot)
        raw, own = UNSIGNED[kind.bits], UNSIGNED[self.bits_of(slot)]

        def as_it_is(registers: Registers, value: Value) -> None:
            registers[slot] = value

        def as_bits(registers: Registers, value: Value) -> None:
            registers[slot] = value.view(raw)

        def widened(registers: Registers, value: Value) -> None:
            registers[slot] = (value if kind.is_signed and kind.elements == 1 else value.view(raw)).astype(own)

        if own is not raw:
            return widened
        return as_it_is if kind.dtype is raw or kind.elements > 1 else as_bits

    def address(self, text: str) -> Reader:
        """Reads a register or a variable's address, plus an offset. It has 32 bits in a 32-bit register, or else 64."""
        text = text.strip("[] \t\n")
        match = _NAME_AND_OFFSET.fullmatch(text)
        offset = evaluate(match[2] or "0") if match else evaluate(text)
        if offset is None:
            raise unmodelled(f"the operand {quote(text)}")
        slots = self.slots(match[1]) if match else ()
        if match and not slots:
            offset += self._offset_of(match[1])
            is_shared = match[1] in self.kernel.shared.variables
            slots = (self.kernel.special_slots[SHARED_BASE],) if is_shared else ()
        kind = U32 if slots and self.bits_of(slots[0]) <= 32 else U64
        added = kind.dtype(offset % (1 << kind.bits))
        if not slots:
            return lambda registers: added
        base = self.slot_reader(slots[0], kind)
        return (lambda registers: base(registers) + added) if offset else base

    def variable_space(self, text: str) -> PtxSpace | None:
        """Where the variable lies that an address names, if it names one. A function's parameters are local."""
        match = _NAME_AND_OFFSET.fullmatch(text.strip("[] \t\n"))
        if not match or self.slots(match[1]):
            return None
        if match[1] in self.function.locals:
            return PtxSpace.LOCAL
        variable = self.function.definition.variable(match[1])
        return variable.space if variable else PtxSpace.PARAM

    def _offset_of(self, name: str) -> int:
        """A variable's address in its own space."""
        kernel, definition = self.kernel, self.function.definition
        if name in self.function.locals:
            return self.function.locals[name][0]
        if name in kernel.shared.variables:
            return kernel.shared.variables[name].start
        if name in kernel.parameter_offsets:
            return kernel.parameter_offsets[name]
        if variable := definition.variable(name):
            return int(kernel.module.array_of(variable, definition).ctypes.data)
        if name in kernel.module.function_addresses:
            return kernel.module.function_addresses[name]
        raise unmodelled(f"the operand {quote(name)}, which is no declared register or variable,")

    # Steps

    def computes(self, function: Callable[..., Value], result: ScalarType, *sources: ScalarType) -> Step:
        """The step that gives the first operand a function of the others."""
        first, *others = self.expect_operands(1 + len(sources))
        return computing(function, self.result(first, result), list(map(self.source, others, sources)))


def computing(function: Callable[..., Value], write: Writer, readers: Sequence[Reader]) -> Step:
    if len(readers) == 2:
        a, b = readers

        def binary(strand: Strand) -> None:
            registers = strand.registers
            write(registers, function(a(registers), b(registers)))

        return binary

    def step(strand: Strand) -> None:
        registers = strand.registers
        write(registers, function(*[read(registers) for read in readers]))

    return step


def items_of(text: str) -> list[str]:
    """The parts of a vector in braces, or else the operand itself."""
    return split_list(text.strip()[1:-1]) if text.lstrip().startswith(("{", "(")) else [text]


def by_value(strand: Strand, readers: Iterable[Reader]) -> dict[tuple[int, ...], int]:
    """Each combination of some operands' values, with the bits of the threads that have it."""
    threads = strand.threads
    values = [threads.collapsed(read(strand.registers)) for read in readers]
    if not any(value.ndim for value in values):
        return {tuple(map(int, values)): threads.bits}
    columns = [threads.pick(value).tolist() if value.ndim else [int(value)] * threads.count for value in values]
    groups: dict[tuple[int, ...], int] = {}
    for thread, combination in zip(threads.numbers.tolist(), zip(*columns, strict=True), strict=True):
        groups[combination] = groups.get(combination, 0) | 1 << thread
    return groups
