"""Generates the code that makes a matrix descriptor from an address in a register, and the code that steps it."""

import re
from collections.abc import Iterator
from typing import NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import to_flag
from gpudesc.bits.field import Field
from gpudesc.bits.known import signed
from gpudesc.descriptors.base import own_layout
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import LeadingMode
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.geometry.storage import CHUNK
from gpudesc.intrinsics.base import to_guard
from gpudesc.intrinsics.dialects.names import llvm_text, mlir_text, mlir_type, ptx_text
from gpudesc.intrinsics.dialects.ptx_writer import guard_prefix
from gpudesc.intrinsics.model.operands import OPERAND_FITS, constant, stored_form
from gpudesc.intrinsics.model.roles import OperandRole
from gpudesc.phrases import hex_value, quote
from gpudesc.syntax.brackets import split_list

_UNIT_SHIFT = CHUNK.bit_length() - 1
_NAME = OperandRole(about="a register", width=64, is_result=True)
_BYTE_COUNT = OperandRole(about="bytes to step", width=32, signed=True)
_C_EXPRESSION = re.compile(r"[\w.+\-*&>()\[\] ]{1,200}", re.A)
_SHARED_POINTER = "ptr addrspace(3)"
# By LLVM's name of an operation on 32 bits.
_PTX_OPCODES = {"add": "add.u32", "and": "and.b32", "mul": "mul.lo.u32"}
_C_OPERATIONS = {"add": "+ {}u", "lshr": ">> {}", "and": "& {:#x}u", "mul": "* {:#x}u"}


class _IntegerOp(NamedTuple):
    """One integer operation on the value so far. A cast has no `operand`, and `to` is the type of its result."""

    name: str
    type: str
    operand: str | int | None = None
    to: str = ""


def _chain(source: str, ops: list[_IntegerOp], result: str) -> list[tuple[str, _IntegerOp, str]]:
    """Each op with the names of its result and its input. Intermediate values are named after `result`."""
    between: list[str] = []
    for index, op in enumerate(ops[:-1]):
        name = f"{result}.{op.name}"
        between.append(f"{name}{index}" if name in between else name)
    names = [source, *between, result]
    return list(zip(names[1:], ops, names, strict=False))


def _in_llvm(source: str, ops: list[_IntegerOp], result: str) -> str:
    lines = []
    for name, op, value in _chain(source, ops, result):
        tail = f" to {op.to}" if op.operand is None else f", {llvm_text(op.type, op.operand, 'operand')}"
        lines.append(f"{llvm_text('', name, 'result')} = {op.name} {op.type} {llvm_text('', value, 'value')}{tail}")
    return "\n".join(lines)


def _in_mlir(source: str, ops: list[_IntegerOp], result: str) -> str:
    lines = []
    # A name that is a number takes no ending in MLIR.
    stem = f"%_{result.lstrip('%')}" if result.lstrip("%").isdecimal() else result
    for name, op, value in _chain(source, ops, stem):
        defined, operands = mlir_text(result if name == stem else name, "result"), mlir_text(value, "value")
        kind = mlir_type(op.type)
        if isinstance(op.operand, int):
            number = mlir_text(f"{name}.operand", "operand")
            lines.append(f"{number} = llvm.mlir.constant({signed(op.operand, int(kind[1:]))} : {kind}) : {kind}")
            operands += f", {number}"
        elif op.operand:
            operands += f", {mlir_text(op.operand, 'operand')}"
        lines.append(f"{defined} = llvm.{op.name} {operands} : {kind}" + (f" to {op.to}" if op.to else ""))
    return "\n".join(lines)


def _in_ptx(steps: list[tuple[str, int]], register: str) -> Iterator[str]:
    """The PTX for operations on one register. A shift and the mask after it become one bfe."""
    rest = iter(steps)
    for name, number in rest:
        if name == "lshr":
            _, mask = next(rest)
            yield f"bfe.u32 {register}, {register}, {number}, {mask.bit_length()};"
        else:
            yield f"{_PTX_OPCODES[name]} {register}, {register}, {number};"


def _in_c(name: str) -> str:
    """A name, or a plain expression such as `stage * 1024`, that cannot reach outside its brackets."""
    text = name.removeprefix("%")
    closes_early = any(text[:end].count(")") > text[:end].count("(") for end in range(min(len(text), 200) + 1))
    if not _C_EXPRESSION.fullmatch(text) or closes_early:
        raise bad_argument(f"{quote(name)} is no C name or plain expression")
    split_list(text)  # Raises if a bracket is left open.
    return f"({text})"


def _to_name(value: str) -> str:
    return str(stored_form(value, "each register", _NAME))


def _to_matrix_descriptor(value: SmemDescriptor | WgmmaDescriptor) -> SmemDescriptor | WgmmaDescriptor:
    if not isinstance(value, SmemDescriptor | WgmmaDescriptor):
        raise bad_argument(f"descriptor must be a SmemDescriptor or a WgmmaDescriptor, not {quote(value)}")
    return value


def _to_is_pointer(value: bool) -> bool:
    return to_flag(value, "is_pointer")


@attrs.frozen(kw_only=True)
class DescriptorAt:
    """Code that sets `result` to `descriptor`, with its start counted from the 32-bit shared-memory `address`.

    With `is_pointer`, the address is a pointer to shared memory in LLVM IR and MLIR. The sum is cut to the start
    field, which drops the bits by which a cluster address names its CTA. An absolute LBO is an address too, and is
    counted and cut in the same way.

    >>> from gpudesc import SmemDescriptor
    >>> from gpudesc.intrinsics import DescriptorAt
    >>> layout = SmemDescriptor(leading_byte_offset=16, stride_byte_offset=1024, swizzle="128B")
    >>> print(DescriptorAt(result="desc", descriptor=layout, address="tile").to_c())
    ((uint64_t)0x4000404000010000ull | ((((uint32_t)(tile) + 0u) >> 4) & 0x3fffu))
    """

    result: str = attrs.field(converter=_to_name)
    descriptor: SmemDescriptor | WgmmaDescriptor = attrs.field(converter=_to_matrix_descriptor)
    address: str = attrs.field(converter=_to_name)
    is_pointer: bool = attrs.field(default=False, converter=_to_is_pointer)

    @property
    def _start_mask(self) -> int:
        return own_layout(self.descriptor).fields["start_address"].mask

    @property
    def _absolute_lbo(self) -> Field | None:
        is_absolute = getattr(self.descriptor, "leading_mode", None) is LeadingMode.ABSOLUTE
        return own_layout(self.descriptor).fields["leading_byte_offset"] if is_absolute else None

    @property
    def _other_fields(self) -> SmemDescriptor | WgmmaDescriptor:
        lbo = 0 if self._absolute_lbo else self.descriptor.leading_byte_offset
        return attrs.evolve(self.descriptor, start_address=0, leading_byte_offset=lbo)

    def _address_steps(self) -> list[tuple[str, int]]:
        """The 32-bit operations, each with its constant, that turn the address into the fields that hold one."""
        start, lbo = self.descriptor.start_address, self._absolute_lbo
        if not lbo:
            return [("add", start), ("lshr", _UNIT_SHIFT), ("and", self._start_mask)]
        # The product has the address in both fields. Each has a spare bit above it, so neither sum reaches the other.
        both = self._start_mask | lbo.mask
        to_units = [("lshr", _UNIT_SHIFT), ("and", self._start_mask)]
        return [*to_units, ("mul", 1 | 1 << lbo.low), ("add", self.descriptor.low_word & both), ("and", both)]

    def _ops(self) -> list[_IntegerOp]:
        return [
            *([_IntegerOp("ptrtoint", _SHARED_POINTER, to="i32")] if self.is_pointer else []),
            *(_IntegerOp(name, "i32", number) for name, number in self._address_steps() if number),
            _IntegerOp("zext", "i32", to="i64"),
            _IntegerOp("or", "i64", self._other_fields.pack()),
        ]

    def to_ptx(self, *, guard: str | None = None) -> str:
        """One line, with a scope of its own. `result` is set only if the predicate `guard` holds."""
        low, high = (hex_value(word, 32) for word in (self._other_fields.low_word, self._other_fields.high_word))
        statements = [
            ".reg .b32 low_word$;",
            f"mov.u32 low_word$, {ptx_text(self.address, 'address')};",
            *_in_ptx(self._address_steps(), "low_word$"),
            f"or.b32 low_word$, low_word$, {low};",
            f"{guard_prefix(to_guard(guard))}mov.b64 {ptx_text(self.result, 'result')}, {{low_word$, {high}}};",
        ]
        return f"{{ {' '.join(statements)} }}"

    def to_llvm(self) -> str:
        """Lines of LLVM IR, for any version. Intermediate values are named after `result`."""
        return _in_llvm(self.address, self._ops(), self.result)

    def to_mlir(self) -> str:
        """Ops of the llvm dialect. Intermediate values are named after `result`."""
        return _in_mlir(self.address, self._ops(), self.result)

    def to_c(self) -> str:
        """An expression of type uint64_t, for an integer address."""
        moved = f"(uint32_t){_in_c(self.address)}"
        for name, number in self._address_steps():
            moved = f"({moved} {_C_OPERATIONS[name].format(number)})"
        return f"((uint64_t){hex_value(self._other_fields.pack(), 64)}ull | {moved})"


def _to_byte_count(value: str | SupportsIndex) -> str | int:
    stored = stored_form(value, "byte_count", _BYTE_COUNT)
    number = constant(stored)
    if number is None:
        return str(stored)
    if number % CHUNK:
        hint = f"If {number} is already divided by {CHUNK}, pass {number * CHUNK}."
        raise DescriptorError([OPERAND_FITS.error(f"byte_count is {number}, must be a multiple of {CHUNK}", hint)])
    return number


@attrs.frozen(kw_only=True)
class DescriptorStep:
    """Code that sets `result` to the descriptor in the register `descriptor`, moved by a signed 32-bit `byte_count`.

    It is one add, as compilers emit it, so the new start must lie in shared memory.

    >>> from gpudesc.intrinsics import DescriptorStep
    >>> print(DescriptorStep(result="%next", descriptor="%desc", byte_count=32).to_ptx())
    add.s64 %next, %desc, 2;
    """

    result: str = attrs.field(converter=_to_name)
    descriptor: str = attrs.field(converter=_to_name)
    byte_count: str | int = attrs.field(converter=_to_byte_count)

    def _ops(self) -> tuple[str, list[_IntegerOp]]:
        if isinstance(self.byte_count, int):
            return self.descriptor, [_IntegerOp("add", "i64", self.byte_count // CHUNK)]
        to_units = [_IntegerOp("ashr", "i32", _UNIT_SHIFT), _IntegerOp("sext", "i32", to="i64")]
        return self.byte_count, [*to_units, _IntegerOp("add", "i64", self.descriptor)]

    def to_ptx(self, *, guard: str | None = None) -> str:
        """One line. `result` is set only if the predicate `guard` holds."""
        result, descriptor = ptx_text(self.result, "result"), ptx_text(self.descriptor, "descriptor")
        add = f"{guard_prefix(to_guard(guard))}add.s64 {result}, {descriptor}"
        if isinstance(self.byte_count, int):
            return f"{add}, {self.byte_count // CHUNK};"
        widen = f"cvt.s64.s32 units$, {ptx_text(self.byte_count, 'byte_count')};"
        return f"{{ .reg .b64 units$; {widen} shr.s64 units$, units$, {_UNIT_SHIFT}; {add}, units$; }}"

    def to_llvm(self) -> str:
        """Lines of LLVM IR, for any version. Intermediate values are named after `result`."""
        return _in_llvm(*self._ops(), self.result)

    def to_mlir(self) -> str:
        """Ops of the llvm dialect. Intermediate values are named after `result`."""
        return _in_mlir(*self._ops(), self.result)

    def to_c(self) -> str:
        """An expression of type uint64_t."""
        count = self.byte_count
        units = count // CHUNK if isinstance(count, int) else f"(int32_t){_in_c(count)} / {CHUNK}"
        return f"((uint64_t){_in_c(self.descriptor)} + (uint64_t)({units}))"
