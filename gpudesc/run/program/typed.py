"""An instruction of one of gpudesc's families. It is read and judged as a tuple or a pasted line is."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, InputError, errors_in
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.intrinsics.dialects.ptx_opcodes import read_opcode
from gpudesc.intrinsics.dialects.ptx_reader import read_instruction
from gpudesc.intrinsics.model.judge import judge
from gpudesc.run.machine.threads import Strand, in_thread
from gpudesc.run.matrices import SharedOperand
from gpudesc.run.program.instruction import Reader, RunInstruction, by_value
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import PRED, TYPES
from gpudesc.run_rules import UNMODELLED

_REMEMBERED = 4096
_ALIGNMENT_BITS = 1023
# The verdicts of all instructions, since unrolling repeats one with the same values.
_VERDICTS: dict[object, "RunVerdict"] = {}


class RunVerdict(NamedTuple):
    """The judge's findings on one execution, each descriptor's reading, and the bytes that each one locates."""

    findings: tuple[Finding, ...]
    readings: Mapping[str, Reading]
    operands: Mapping[str, SharedOperand | None]

    def operand(self, name: str, instruction: RunInstruction) -> SharedOperand:
        if operand := self.operands.get(name):
            return operand
        raise self.stop(instruction)

    def stop(self, instruction: RunInstruction) -> Stop:
        """For descriptors that give no layout. Their error says why, if they have one."""
        errors = errors_in(self.findings)
        return Stop(errors[0]) if errors else unmodelled(f"{instruction.opcode} with these descriptors")


class Typed:
    """A statement of one of the families in `intrinsics`, with its fields by name, as in `typed["cta_group"]`.

    As with modifiers, a field that the step does not ask for must have its default, or the run stops.
    """

    def __init__(self, instruction: RunInstruction) -> None:
        self.instruction = instruction
        try:
            self.draft = read_instruction(instruction.opcode, instruction.operands)
        except InputError as error:
            raise Stop(UNMODELLED.error(error.findings[0].message, error.findings[0].hint)) from None
        if errors := errors_in(self.draft.faults):
            raise Stop(errors[0])
        assert self.draft.form
        self.form = self.draft.form
        # The matrices behind descriptors whose shapes the family does not give.
        self.shapes: dict[str, MatrixShape] = {}
        # By operand: the bits that the hardware is known to ignore.
        self.ignored_bits: dict[str, int] = {}
        self._unasked = set(self.draft.fields)

    @classmethod
    def if_known(cls, instruction: RunInstruction) -> "Typed | None":
        """For an operation of which the families have only some forms."""
        try:
            read_opcode(instruction.opcode)
        except InputError:
            return None
        return cls(instruction)

    def __getitem__(self, name: str) -> Any:
        self._unasked.discard(name)
        return self.draft.fields[name]

    def get(self, name: str) -> Any:
        """For a field that only some of an operation's families have."""
        return self[name] if name in self.draft.fields else None

    def accept(self, *names: str) -> None:
        """These fields change no result, as a cache hint does not."""
        self._unasked.difference_update(names)

    def refuse_the_rest(self) -> None:
        for name in sorted(self._unasked):
            if self.draft.fields[name] != self.draft.family.defaults.get(name):
                raise unmodelled(f"{self.draft.family.name} with {name}")

    def reader(self, name: str) -> Reader:
        """An operand that is absent reads as 0."""
        operand = self.get(name)
        return self._reader(0 if operand is None else operand, 64 if operand is None else self.draft.width_of(name))

    def readers(self, name: str) -> list[Reader]:
        """Those of a sequence of operands."""
        return [self._reader(each, self.draft.family.operands[name].width) for each in self.get(name) or ()]

    def _reader(self, operand: Any, width: int) -> Reader:
        if not isinstance(operand, str):
            return self.instruction.source(str(int(operand)), PRED if width == 1 else TYPES[f"b{width}"])
        return self.instruction.source(operand, PRED) if width == 1 else self.instruction.address(operand)

    @functools.cached_property
    def _followed(self) -> list[tuple[str, Reader, int]]:
        """Each operand that a rule is about, and the bits of it that matter. Of an address, only the low ones do."""
        followed = []
        for key, operand, role in self.draft.followed():
            mask = (1 << role.width) - 1 if role.holds or role.checked else _ALIGNMENT_BITS
            followed.append((key, self._reader(operand, role.width), mask & ~self.ignored_bits.get(key, 0)))
        return followed

    def verdict(self, strand: Strand, thread: int) -> RunVerdict:
        """Judge what one thread executes, and report the findings. A run goes on after an error where it can."""
        registers, kernel = strand.registers, self.instruction.kernel
        values = [in_thread(read(registers), thread) & mask for _, read, mask in self._followed]
        key = self.form, kernel.target, *values
        if key not in _VERDICTS:
            if len(_VERDICTS) > _REMEMBERED:
                _VERDICTS.clear()
            known = {
                name: [KnownBits(value, mask)] for (name, _, mask), value in zip(self._followed, values, strict=True)
            }
            judgement = judge(self.draft, known, kernel.target)
            readings = {name: found[0] for name, found in judgement.readings.items()}
            shapes = {**self.draft.family.matrices(self.form, judgement.readings), **self.shapes}
            operands = {name: SharedOperand.of(shape, readings[name]) for name, shape in shapes.items()}
            _VERDICTS[key] = RunVerdict(judgement.findings, readings, operands)
        verdict, grid = _VERDICTS[key], strand.cta.cluster.grid
        for finding in verdict.findings:
            grid.reports.add(finding, strand, self.instruction.pc, thread)
        if grid.observer:
            grid.observer.saw_descriptors(self.instruction.pc, verdict.readings)
        return verdict

    def executions(self, strand: Strand, readers: list[Reader]) -> Iterator[tuple[int, tuple[int, ...], RunVerdict]]:
        """For an instruction that each thread issues by itself: the thread, its operands' values and its verdict."""
        for values, bits in by_value(strand, readers).items():
            for thread in strand.threads.only(bits).numbers.tolist():
                yield thread, values, self.verdict(strand, thread)
