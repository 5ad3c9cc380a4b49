"""Matrices in the registers of one warp: ldmatrix, stmatrix and mma.sync."""

import functools

import numpy as np

from gpudesc.enums import ElementType
from gpudesc.geometry.fragments import WARP_SIZE, a_element, accumulator_element, b_element, matrix_byte
from gpudesc.geometry.storage import CHUNK
from gpudesc.ptx.declarations import Space
from gpudesc.run.checks.register_origins import is_followed, note_loaded, origins_in, source_slots
from gpudesc.run.machine.spaces import own_offsets
from gpudesc.run.machine.threads import Strand, Threads
from gpudesc.run.matrices import accumulated, codes_in, values_of
from gpudesc.run.ops.loads_and_stores import write_rows
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import Instruction, Reader, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import U32, Array, Registers, stacked

_MATRIX_SHAPES = {"ldmatrix": {"m8n8": "b16", "m16n16": "b8"}, "stmatrix": {"m8n8": "b16", "m16n8": "b8"}}
_MMA_INPUTS = ("f16", "bf16", "tf32", "s8", "u8", "e4m3", "e5m2")
_MMA_M, _MMA_N = 16, 8
_LANES = np.arange(WARP_SIZE)[:, None]


def register_rows(registers: Registers, threads: Threads, readers: list[Reader]) -> Array:
    """The bytes of some registers, as a row for each thread."""
    columns = stacked([threads.pick(read(registers)) for read in readers], threads.count)
    return np.ascontiguousarray(columns.T).view(np.uint8)


def _take_aligned(instruction: Instruction) -> None:
    instruction.need("sync")
    instruction.need("aligned")
    instruction.group_size = WARP_SIZE


@operation(*_MATRIX_SHAPES)
def move_matrices(instruction: Instruction) -> Step:
    """Each of the first lanes gives the address of one row of 16 bytes."""
    _take_aligned(instruction)
    is_load, shapes = instruction.name == "ldmatrix", _MATRIX_SHAPES[instruction.name]
    shape, is_transposed = instruction.need(*shapes), bool(instruction.take("trans"))
    instruction.need(shapes[shape])
    instruction.need("x1", "x2", "x4")
    vector, address = instruction.expect_operands(2)[:: 1 if is_load else -1]
    space, read_address = instruction.take_space(), instruction.address(address)
    space = Space.SHARED if instruction.variable_space(address) else space
    texts = items_of(vector)
    row, within = matrix_byte(shape, _LANES, np.arange(4 * len(texts)), transposed=is_transposed)
    writers = [instruction.result(text, U32) for text in texts if is_load]
    readers = [instruction.source(text, U32) for text in texts if not is_load]

    slots, keeps_origins, pc = source_slots(instruction, vector), is_followed(instruction), instruction.pc
    element = 2 if shapes[shape] == "b16" else 1

    def load(strand: Strand, offsets: Array, places: Array) -> None:
        write_rows(strand, writers, strand.cta.shared.data.take(places).view(np.uint32))
        if watch := strand.watch:
            watch.load(strand, strand.threads, pc, strand.cta, CHUNK, offsets)
            if keeps_origins:
                origins = watch.operands.of(strand.cta).origins.read(element, places[:, ::element] // element)
                note_loaded(strand, instruction.written, places.shape[1], origins[..., 0])

    def store(strand: Strand, offsets: Array, places: Array) -> None:
        rows = register_rows(strand.registers, strand.threads, readers)
        if watch := strand.watch:
            # Neighbours in a register stay together, unless the matrix is transposed.
            size = element if is_transposed else 4
            origins = origins_in(strand, strand.threads, slots, 4, largest_part=size)
            origins = None if origins is None else origins.reshape(places.size // size, -1)
            watch.store(
                strand, strand.threads, pc, strand.cta, places[:, ::size].ravel(), rows.reshape(-1, size), origins
            )
        strand.cta.shared.data[places] = rows

    def step(strand: Strand) -> None:
        addresses = strand.threads.each(read_address(strand.registers)).reshape(-1, WARP_SIZE)[:, : 8 * len(texts)]
        offsets = own_offsets(strand, space, addresses, CHUNK)
        places = (offsets.take(row, axis=1) + within).reshape(strand.threads.count, -1)
        (load if is_load else store)(strand, offsets, places)

    return step


@functools.cache
def _fragment_places(k: int, a_bits: int) -> tuple[tuple[Array, ...], ...]:
    """The row and column of each element of each lane, for A, B and D."""
    per_register = 32 // a_bits
    return (
        np.broadcast_arrays(*a_element(_LANES, np.arange(_MMA_M * k // WARP_SIZE), per_register)),
        np.broadcast_arrays(*b_element(_LANES, np.arange(_MMA_N * k // WARP_SIZE), per_register)),
        np.broadcast_arrays(*accumulator_element(_LANES, np.arange(_MMA_M * _MMA_N // WARP_SIZE))),
    )


@operation("mma.sync")
def warp_mma(instruction: Instruction) -> Step:
    """The dense shapes with M = 16, which kernels for Hopper and Blackwell use for small products."""
    instruction.modifiers.append("sync")
    _take_aligned(instruction)
    k = int(instruction.need(*(f"m16n8k{k}" for k in (4, 8, 16, 32))).partition("k")[2])
    instruction.need("row")
    instruction.need("col")
    saturates, d_type = bool(instruction.take("satfinite")), ElementType(instruction.need("f32", "f16", "s32"))
    types = [ElementType(instruction.need(*_MMA_INPUTS)) for _ in "ab"]
    instruction.need(d_type)
    target, *sources = map(items_of, instruction.expect_operands(4))
    writers = [instruction.result(text, U32) for text in target]
    *inputs, c = ([instruction.source(text, U32) for text in texts] for texts in sources)
    *input_places, (d_row, d_column) = _fragment_places(k, types[0].bits)

    def step(strand: Strand) -> None:
        registers, threads = strand.registers, strand.threads
        warps, matrices = threads.count // WARP_SIZE, []
        for readers, element, (row, column), rows in zip(inputs, types, input_places, (_MMA_M, _MMA_N), strict=True):
            matrices.append(np.empty((warps, rows, k)))
            codes = codes_in(register_rows(registers, threads, readers), element.bits)
            matrices[-1][:, row, column] = values_of(codes, element).reshape(warps, WARP_SIZE, -1)
        product = (matrices[0] @ matrices[1].transpose(0, 2, 1))[:, d_row, d_column].reshape(threads.count, -1)
        old = codes_in(register_rows(registers, threads, c), d_type.bits)
        total = accumulated(np.ascontiguousarray(product), old, d_type, saturates=saturates)
        write_rows(strand, writers, total.view(np.uint32))

    return step
