"""The MMAs of one warp, on fragments in its registers: mma.sync and wmma."""

import re
from collections.abc import Sequence

import numpy as np

from gpudesc.enums import ElementType
from gpudesc.geometry.fragments import WARP_SIZE, a_element, b_element
from gpudesc.run.machine.threads import Strand
from gpudesc.run.matrices import accumulated, codes_in, values_of
from gpudesc.run.ops.loads_and_stores import MemoryAccess, write_rows
from gpudesc.run.ops.registry import operation
from gpudesc.run.ops.warp_matrices import register_rows, take_aligned
from gpudesc.run.program.instruction import RunInstruction, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import TYPES, U32, U64, Array, ScalarType

_MMA_SHAPES = ("m8n8k4", "m8n8k16", "m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32")
_WMMA_SHAPES = ("m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4")
_INPUTS = ("f16", "bf16", "tf32", "f64", "s8", "u8", "e4m3", "e5m2")
_ACCUMULATORS = ("f16", "f32", "f64", "s32")
_LANES = np.arange(WARP_SIZE)[:, None]


class WarpFragment:
    """The operand "a", "b", "c" or "d" of a shape, in the registers that `text` lists. B has a row for each n.

    The ISA leaves the order of a wmma fragment open. Here it is that of mma.sync, one tile of rows after another, and a
    fragment with more registers than its matrix needs holds that twice.
    """

    def __init__(self, instruction: RunInstruction, operand: str, shape: str, kind: ScalarType, text: str) -> None:
        m, n, k = map(int, re.findall(r"\d+", shape))
        self.rows, self.columns = {"a": (m, k), "b": (n, k)}.get(operand, (m, n))
        self.kind, texts = kind, items_of(text)
        self.register = U64 if kind.bits == 64 else U32
        in_register = self.register.bits // kind.bits
        self.count = len(texts) * in_register
        needed = self.rows * self.columns // WARP_SIZE
        is_repeated = instruction.name.startswith("wmma") and operand in "ab" and kind.name == "f16"
        if not needed or self.count != (16 if is_repeated else needed):
            raise instruction.unmodelled()
        tile_rows, element = (8, b_element) if operand == "b" or self.rows == 8 else (16, a_element)
        tile, index = np.divmod(np.arange(self.count), needed * tile_rows // self.rows)
        row, column = element(_LANES, index, in_register if operand in "ab" else 2)
        self.row, self.column = np.broadcast_arrays(row + tile * tile_rows % self.rows, column)
        self.readers = [instruction.source(each, self.register) for each in texts]
        is_result = instruction.name == "wmma.load" or (operand == "d" and instruction.name != "wmma.store")
        self.writers = [instruction.result(each, self.register) for each in texts if is_result]

    def write(self, strand: Strand, codes: Array) -> None:
        write_rows(strand, self.writers, np.ascontiguousarray(codes).view(self.register.dtype))

    def codes(self, strand: Strand) -> Array:
        """The bits of its elements, with a row for each thread."""
        return codes_in(register_rows(strand.registers, strand.threads, self.readers), self.kind.bits)

    def matrices(self, strand: Strand) -> Array:
        """One for each warp."""
        codes = self.codes(strand).reshape(-1, WARP_SIZE, self.count)
        matrices = np.empty((len(codes), self.rows, self.columns))
        is_double = self.kind.name == "f64"
        values = codes.view(np.float64) if is_double else values_of(codes, ElementType(self.kind.name))
        matrices[:, self.row, self.column] = values
        return matrices


def _multiplication(instruction: RunInstruction, shape: str, types: Sequence[str]) -> Step:
    """D = A x B + C. The types are in the order of the operands."""
    saturates, kinds = bool(instruction.take("satfinite")), [TYPES[name] for name in types]
    if types[0] == "f64":
        instruction.take("rn")
    if types[0] != types[3] or (saturates and types[0] != "s32"):
        raise instruction.unmodelled()
    d, a, b, c = (
        WarpFragment(instruction, operand, shape, kind, text)
        for operand, kind, text in zip("dabc", kinds, instruction.expect_operands(4), strict=True)
    )

    def step(strand: Strand) -> None:
        product = a.matrices(strand) @ b.matrices(strand).transpose(0, 2, 1)
        own = np.ascontiguousarray(product[:, d.row, d.column]).reshape(strand.threads.count, -1)
        if types[0] == "f64":
            d.write(strand, own + c.codes(strand).view(np.float64))
        else:
            d.write(strand, accumulated(own, c.codes(strand), ElementType(types[0]), saturates=saturates))

    return step


def _take_types(instruction: RunInstruction) -> list[str]:
    return [instruction.need(*names) for names in (_ACCUMULATORS, _INPUTS, _INPUTS, _ACCUMULATORS)]


@operation("mma.sync")
def warp_mma(instruction: RunInstruction) -> Step:
    """The dense shapes, with inputs of 8 bits or more."""
    instruction.modifiers.append("sync")
    take_aligned(instruction)
    if (instruction.need("row", "col"), instruction.need("row", "col")) != ("row", "col"):
        raise instruction.unmodelled()
    return _multiplication(instruction, instruction.need(*_MMA_SHAPES), _take_types(instruction))


@operation("wmma.mma")
def wmma(instruction: RunInstruction) -> Step:
    """A fragment is the same whichever layout it was loaded from. An opcode with two types multiplies f16."""
    take_aligned(instruction)
    for _ in "ab":
        instruction.need("row", "col")
    if sum(word in TYPES for word in instruction.modifiers) == 2:
        types = [instruction.need("f16", "f32"), "f16", "f16", instruction.need("f16", "f32")]
    else:
        types = _take_types(instruction)
    return _multiplication(instruction, instruction.need(*_WMMA_SHAPES), types)


@operation("wmma.load", "wmma.store")
def move_fragment(instruction: RunInstruction) -> Step:
    take_aligned(instruction)
    is_load, operands = instruction.name == "wmma.load", instruction.expect_operands(2, 3)
    operand = instruction.need("a", "b", "c") if is_load else instruction.need("d")
    text, address = operands[:2] if is_load else operands[1::-1]
    access = MemoryAccess(instruction, address)
    if access.kind.name not in (_INPUTS if operand in "ab" else _ACCUMULATORS):
        raise instruction.unmodelled()
    fragment = WarpFragment(instruction, operand, instruction.need(*_WMMA_SHAPES), access.kind, text)
    line, within, length = fragment.row, fragment.column, fragment.columns
    if (instruction.need("row", "col") == "col") != (operand == "b"):
        line, within, length = fragment.column, fragment.row, fragment.rows
    read_stride = instruction.source(operands[2] if operands[2:] else str(length), U32)

    def step(strand: Strand) -> None:
        threads = strand.threads
        lanes, stride = threads.numbers % WARP_SIZE, threads.each(read_stride(strand.registers))
        offsets = (line[lanes].T * stride + within[lanes].T) * access.size
        addresses = access.addresses(strand) + offsets.astype(np.uint64)
        if is_load:
            fragment.write(strand, np.hstack([access.load(strand, each) for each in addresses]))
        else:
            for each, codes in zip(addresses, fragment.codes(strand).T, strict=True):
                access.store(strand, each, codes[:, None], ())

    return step
