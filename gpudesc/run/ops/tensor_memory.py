"""Tensor memory: its allocation, and the loads, stores and copies that reach it."""

import functools

import numpy as np

from gpudesc.enums import Major
from gpudesc.findings import errors_in
from gpudesc.geometry.fragments import WARP_SIZE, WARPGROUP_SIZE, tmem_cell
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.geometry.tmem import DEALLOC, EXCLUSIVE, LANE_STEP, LANES, PERMIT, WARP_LANES
from gpudesc.intrinsics.model.tmem_operands import WARP
from gpudesc.intrinsics.tmem_copy import CopyMulticast, CopyShape, CopySource
from gpudesc.intrinsics.tmem_sync import Access
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.checks.clocks import Work
from gpudesc.run.checks.ordering import UNIT_LANES, units_of
from gpudesc.run.checks.origins import accumulator_origin
from gpudesc.run.checks.register_origins import is_followed, note_results, origins_in
from gpudesc.run.machine.spaces import shared_place
from gpudesc.run.machine.threads import Strand, Threads, Wait, in_thread
from gpudesc.run.matrices import codes_in
from gpudesc.run.ops.floats import extreme_of
from gpudesc.run.ops.loads_and_stores import write_rows
from gpudesc.run.ops.queues import waiting
from gpudesc.run.ops.registry import family_operation, nothing
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import Typed
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import TYPES, U32, Array, stacked

# In a byte of tensor memory, a 4-bit element lies this far up.
E2M1_SHIFT = 2
_HALF_CELL = 16
# For each multicast of tcgen05.cp: which 32 rows each warp's lanes get.
_ROWS_OF_WARPS = {
    CopyMulticast.NONE: (0, 1, 2, 3),
    CopyMulticast.WARPX2_02_13: (0, 1, 0, 1),
    CopyMulticast.WARPX2_01_23: (0, 0, 1, 1),
    CopyMulticast.WARPX4: (0, 0, 0, 0),
}


def _one_warp(strand: Strand, pc: int) -> None:
    """Leave the other warps of a strand to run the instruction after the first."""
    first, *others = strand.threads.by_group(WARP_SIZE)
    if others:
        strand.split_off(~first.bits, pc)


def _judge(typed: Typed, strand: Strand, thread: int) -> None:
    """For an instruction that has no meaning with an illegal operand."""
    if errors_in((verdict := typed.verdict(strand, thread)).findings):
        raise verdict.stop(typed.instruction)


@family_operation("tcgen05.alloc")
def allocate(typed: Typed) -> Step:
    """Each CTA of a pair allocates its own columns."""
    instruction, is_exclusive, pair = typed.instruction, typed["exclusive"], typed["cta_group"] == 2
    read_slot, read_columns, instruction.group_size = typed.reader("dst"), typed.reader("columns"), WARP_SIZE
    space = PtxSpace.GENERIC if typed["generic"] and not instruction.variable_space(typed["dst"]) else PtxSpace.SHARED

    def step(strand: Strand) -> Wait | None:
        _one_warp(strand, instruction.pc)
        thread, memory = strand.threads.first, (strand.cta.peer.peer if pair else strand.cta).tensor_memory
        _judge(typed, strand, thread)
        if memory.relinquished_at is not None:
            message = f"line {instruction.kernel.line_name(memory.relinquished_at)} has given up the permit to allocate"
            raise Stop(PERMIT.error(message, "Relinquish it after the last tcgen05.alloc, and allocate in one warp."))
        columns = in_thread(read_columns(strand.registers), thread)
        first = memory.allocate(columns, instruction.pc, is_exclusive=is_exclusive)
        if first is None:
            return strand.waits(Wait.COLUMNS, columns)
        cta, offset = shared_place(strand.cta, in_thread(read_slot(strand.registers), thread), 4, space)
        if strand.watch:
            strand.watch.store(
                strand, strand.threads, instruction.pc, cta, np.array([offset]), np.array([[first]], np.uint32), None
            )
        cta.shared.vectors(np.uint32, 1)[offset // 4] = first
        return None

    return step


@family_operation("tcgen05.dealloc")
def free(typed: Typed) -> Step:
    instruction, readers = typed.instruction, [typed.reader("address"), typed.reader("columns")]
    instruction.group_size, is_exclusive = WARP_SIZE, typed["exclusive"]
    typed.accept("cta_group")

    def step(strand: Strand) -> None:
        for warp in strand.threads.by_group(WARP_SIZE):
            _judge(typed, strand, warp.first)
            address, columns = (in_thread(read(strand.registers), warp.first) for read in readers)
            memory, column = strand.cta.tensor_memory, address % LANE_STEP
            units = memory.units[memory.units_of(column, columns)]
            held = list(filter(None, units))
            if len(held) * WARP_LANES < columns:
                has = memory.holdings(column)
                hint = "Let one warp free each allocation once, with the address and the size that it was given."
                raise Stop(DEALLOC.error(f"this frees {columns} columns from column {column}, but {has}", hint))
            if held[0].is_exclusive != is_exclusive:
                message = f"this and the alloc on line {instruction.kernel.line_name(held[0].pc)} differ in .exclusive"
                raise Stop(EXCLUSIVE.error(message, "Give both the modifier, or neither."))
            if strand.watch:
                strand.watch.free_tensor(strand, warp, instruction.pc, column, columns)
            memory.free(column, columns, instruction.pc)
        strand.cta.cluster.wake(Wait.COLUMNS)

    return step


@family_operation("tcgen05.relinquish_alloc_permit")
def relinquish(typed: Typed) -> Step:
    typed.accept("cta_group")
    typed.instruction.group_size = WARP_SIZE

    def step(strand: Strand) -> None:
        strand.cta.tensor_memory.relinquished_at = typed.instruction.pc

    return step


class _CellAccess:
    """The cells of a tcgen05.ld or tcgen05.st. With .pack or .unpack, a register has the low halves of two."""

    def __init__(self, typed: Typed, address: str, registers: int) -> None:
        self.typed, self.operand, self.read_address = typed, address, typed.reader(address)
        typed.instruction.group_size, self.is_packed = WARP_SIZE, typed.get("packed")
        typed.accept("repeat")
        typed.ignored_bits[address] = LANES * LANE_STEP
        threads = np.arange(WARP_SIZE)
        lane, column = np.broadcast_arrays(*tmem_cell(typed["shape"], threads, np.arange(registers)[:, None]))
        if self.is_packed:
            lane, column = np.repeat(lane, 2, axis=0), np.stack([2 * column, 2 * column + 1], 1).reshape(-1, WARP_SIZE)
        column = column + (typed["split"] or 0) * (threads >= WARP_SIZE // 2)
        self.columns, self._cells = int(column.max()) + 1, column * LANES + lane
        self._units = np.unique(self._cells // UNIT_LANES).reshape(len(np.unique(column)), -1)

    def origin_steps(self) -> list[int]:
        """For each byte of a thread's registers: how far its origin lies from that of the first."""
        origins = accumulator_origin(self._cells[:, 0] % LANES, self._cells[:, 0] // LANES)
        return [int(origin - origins[0]) + byte for origin in origins for byte in range(2 if self.is_packed else 4)]

    def cells(self, strand: Strand) -> Array:
        """Flat indexes, with a row for each register or half of one, and a column for each thread."""
        firsts = [self._first_cell(strand, warp) for warp in strand.threads.by_group(WARP_SIZE)]
        if watch := strand.watch:
            is_load, units = self.operand == "src", self._units + np.array(firsts)[:, None, None] // UNIT_LANES
            party = watch.sync.issue(
                Work.TMEM_LOADS if is_load else Work.TMEM_STORES, strand, strand.threads, self.typed.instruction.pc
            )
            (watch.read_tensor if is_load else watch.write_tensor)(party, strand.cta, units)
            watch.operands.last_slices.clear()
        return (self._cells[:, None, :] + np.array(firsts)[:, None]).reshape(len(self._cells), -1)

    def _first_cell(self, strand: Strand, warp: Threads) -> int:
        """A warp reaches only its own lanes. Libraries rely on the hardware ignoring an address that names others."""
        _judge(self.typed, strand, warp.first)
        address = warp.collapsed(self.read_address(strand.registers))
        if address.ndim:
            hint = "Give the whole warp one address: each thread's lane follows from its place in the warp."
            raise Stop(WARP.error("the threads of a warp give different tensor-memory addresses", hint))
        lane, column = divmod(int(address) & 0xFFFFFFFF, LANE_STEP)
        strand.cta.tensor_memory.check_columns(self.operand, column, self.columns)
        own = warp.first % WARPGROUP_SIZE
        if lane // WARP_LANES * WARP_LANES != own:
            report = WARP.note if lane % LANES // WARP_LANES * WARP_LANES in (0, own) else WARP.error
            message = f"the address names lane {lane}, but this warp reaches only lanes {own} to {own + WARP_LANES - 1}"
            hint = "The run used the warp's own lanes. Add (32 * (warp % 4)) << 16 to the allocation's address."
            strand.cta.cluster.grid.reports.add(report(message, hint), strand, self.typed.instruction.pc, warp.first)
        return column * LANES + own + lane % WARP_LANES


@family_operation("tcgen05.ld", "tcgen05.ld.red")
def load(typed: Typed) -> Step:
    """With .red, a further register gets the least or the greatest of a thread's values."""
    instruction, reduction = typed.instruction, typed.get("reduction")
    access, writers = (
        _CellAccess(typed, "src", len(typed["dst"])),
        [instruction.result(text, U32) for text in typed["dst"]],
    )
    if reduction:
        kind, takes_magnitudes = TYPES[typed["type"]], typed["abs"]
        choose = functools.partial(extreme_of, is_least=reduction == "min", keeps_nan=typed["nan"])
        writers.append(instruction.result(typed["result"], U32))
    keeps_origins, steps = is_followed(instruction), access.origin_steps()

    def step(strand: Strand) -> None:
        cells = access.cells(strand)
        values: Array = strand.cta.tensor_memory.cells.take(cells)
        if access.is_packed:
            values = values[::2] & 0xFFFF | values[1::2] << _HALF_CELL
        if reduction:
            compared = abs(values.view(kind.dtype)) if takes_magnitudes else values.view(kind.dtype)
            values = np.vstack([values, functools.reduce(choose, compared).view(np.uint32)])
        write_rows(strand, writers, values.T)
        if strand.watch and keeps_origins:
            first = strand.threads.spread(accumulator_origin(cells[:1] % LANES, cells[:1] // LANES))[0]
            note_results(
                strand, instruction.written[: len(typed["dst"])], tuple([(first, step, True) for step in steps])
            )

    return step


@family_operation("tcgen05.st")
def store(typed: Typed) -> Step:
    access = _CellAccess(typed, "dst", len(typed["src"]))
    readers = [typed.instruction.source(str(text), U32) for text in typed["src"]]
    slots = [next(iter(typed.instruction.slots(str(text))), None) for text in typed["src"]]
    reads_a_from_there = typed.instruction.kernel.has_mma

    def step(strand: Strand) -> None:
        values = stacked([strand.threads.pick(read(strand.registers)) for read in readers], strand.threads.count)
        if access.is_packed:
            values = np.stack([values & 0xFFFF, values >> _HALF_CELL], 1).reshape(-1, values.shape[1])
        cells = access.cells(strand)
        strand.cta.tensor_memory.cells.put(cells, values)
        if strand.watch and reads_a_from_there:
            origins = None if access.is_packed else origins_in(strand, strand.threads, slots, 4, largest_part=4)
            firsts = 0 if origins is None else origins[:, :: origins.shape[1] // len(slots)].T
            strand.watch.operands.of(strand.cta).cell_origins.put(cells, firsts)

    return step


@family_operation("tcgen05.cp")
def copy_from_shared(typed: Typed) -> Step:
    """Each CTA of a pair copies from its own shared memory."""
    if typed["shape"] is CopyShape.S4X256B:
        raise unmodelled(f"tcgen05.cp of shape {typed['shape']}")
    rows, bits = map(int, typed["shape"].rstrip("b").split("x"))
    typed.shapes = {"src": MatrixShape(Major.K, rows, bits // 8, 8, 8)}
    row_of_lane = np.add.outer(np.array(_ROWS_OF_WARPS[typed["multicast"]]) * WARP_LANES, np.arange(WARP_LANES)).ravel()
    element_bits = {CopySource.PLAIN: 8, CopySource.B6X16_P32: 6, CopySource.B4X16_P64: 4}[typed["source_format"]]
    readers, cta_group = [typed.reader("dst"), typed.reader("src")], typed["cta_group"]

    def step(strand: Strand) -> None:
        for thread, (address, _), verdict in typed.executions(strand, readers):
            if errors_in(verdict.findings):
                raise verdict.stop(typed.instruction)
            operand, column = verdict.operand("src", typed.instruction), address % LANE_STEP
            watch = strand.watch
            party = watch and watch.sync.issue(
                Work.TCGEN05, strand, strand.threads.only(1 << thread), typed.instruction.pc
            )
            for cta in strand.cta.group(cta_group):
                codes = codes_in(operand.bytes_in(cta.shared), element_bits, is_padded=True)
                cells = (codes << E2M1_SHIFT * (element_bits == 4))[row_of_lane].view(np.uint32).T
                cta.tensor_memory.check_columns("dst", column, len(cells))
                cta.tensor_memory.cells[column : column + len(cells)] = cells
                if watch and party:
                    watch.copy_out(party, cta, operand.chunks.ravel())
                    watch.write_tensor(party, cta, units_of(column, len(cells), np.arange(LANES)))
                    watch.operands.of(cta).cell_origins[column : column + len(cells)] = 0

    return step


@family_operation("tcgen05.wait")
def wait(typed: Typed) -> Step:
    return waiting(Work.TMEM_LOADS if typed["access"] is Access.LOAD else Work.TMEM_STORES, typed.instruction.pc, None)


@family_operation("tcgen05.fence")
def fence(typed: Typed) -> Step:
    """The checks do not ask for one: most libraries leave it out."""
    typed.accept("side")
    return nothing
