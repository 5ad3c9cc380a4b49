"""Matrices in the registers of one warp: ldmatrix and stmatrix."""

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE, matrix_byte
from gpudesc.geometry.storage import CHUNK
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.register_origins import is_followed, note_loaded, origins_in, source_slots
from gpudesc.run.machine.spaces import own_offsets
from gpudesc.run.machine.threads import Strand, Threads
from gpudesc.run.ops.loads_and_stores import write_rows
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import Reader, RunInstruction, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import U32, Array, Registers, stacked

_MATRIX_SHAPES = {"ldmatrix": {"m8n8": "b16", "m16n16": "b8"}, "stmatrix": {"m8n8": "b16", "m16n8": "b8"}}
_LANES = np.arange(WARP_SIZE)[:, None]


def register_rows(registers: Registers, threads: Threads, readers: list[Reader]) -> Array:
    """The bytes of some registers, as a row for each thread."""
    columns = stacked([threads.pick(read(registers)) for read in readers], threads.count)
    return np.ascontiguousarray(columns.T).view(np.uint8)


def take_aligned(instruction: RunInstruction) -> None:
    instruction.need("sync")
    instruction.need("aligned")
    instruction.group_size = WARP_SIZE


@operation(*_MATRIX_SHAPES)
def move_matrices(instruction: RunInstruction) -> Step:
    """Each of the first lanes gives the address of one row of 16 bytes."""
    take_aligned(instruction)
    is_load, shapes = instruction.name == "ldmatrix", _MATRIX_SHAPES[instruction.name]
    shape, is_transposed = instruction.need(*shapes), bool(instruction.take("trans"))
    instruction.need(shapes[shape])
    instruction.need("x1", "x2", "x4")
    vector, address = instruction.expect_operands(2)[:: 1 if is_load else -1]
    space, read_address = instruction.take_space(), instruction.address(address)
    space = PtxSpace.SHARED if instruction.variable_space(address) else space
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
