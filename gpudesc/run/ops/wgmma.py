"""Hopper's wgmma, in which a warpgroup multiplies into its registers."""

import functools

import numpy as np

from gpudesc.enums import ElementType
from gpudesc.geometry.fragments import WARP_SIZE, WARPGROUP_SIZE, a_element, accumulator_element, wgmma_metadata
from gpudesc.run.checks.async_registers import Result
from gpudesc.run.checks.clocks import Party, Work
from gpudesc.run.checks.k_order import Slices
from gpudesc.run.checks.origins import accumulator_origin
from gpudesc.run.checks.register_origins import Bytes, is_followed, origins_in
from gpudesc.run.checks.watch import Watch
from gpudesc.run.machine.threads import Strand, Threads, in_thread
from gpudesc.run.matrices import STEPS_OF_AN_MMA, accumulated, codes_in, expanded, values_of
from gpudesc.run.ops.queues import committing, waiting
from gpudesc.run.ops.registry import family_operation, nothing
from gpudesc.run.ops.warp_matrices import register_rows
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import Typed
from gpudesc.run.values import U32, Array, stacked

_M = 64
_THREADS = np.arange(WARPGROUP_SIZE)[:, None]


@functools.lru_cache(maxsize=16)
def _first_origins(width: int) -> Array:
    return accumulator_origin(*accumulator_element(np.arange(width) % WARPGROUP_SIZE, 0))


@functools.lru_cache(maxsize=64)
def _origins_of_d(registers: int, bits: int, width: int) -> list[Bytes]:
    """For each register of D: where its bytes lie in the accumulator, counted from each thread's first element."""
    first, size = _first_origins(width), bits // 8
    steps = [accumulator_origin(*accumulator_element(0, index)) - first[0] for index in range(registers * 4 // size)]
    every = [(first, int(step) + byte, True) for step in steps for byte in range(size)]
    return [tuple(every[start : start + 4]) for start in range(0, len(every), 4)]


class _WgmmaStep:
    """The step of one wgmma.

    Each warp computes 16 rows. It reads them through its own descriptor, which is nearly always the warpgroup's.
    """

    def __init__(self, typed: Typed) -> None:
        self.typed, instruction = typed, typed.instruction
        instruction.group_size = WARPGROUP_SIZE
        self.a_type, self.b_type, self.d_type = typed["a_type"], typed["b_type"], typed["d_type"]
        self.n, self.k, self.selector = typed["n"], typed.form.number("k") or 0, typed["selector"]
        self.is_negated, self.saturates = typed["negate_a"] != typed["negate_b"], typed["saturate"]
        self.d_slots = [instruction.slot(text) for text in typed["d"]]
        instruction.written += self.d_slots
        self.a_registers = [instruction.source(text, U32) for text in typed["a_registers"] or ()]
        self.a_slots = [slot for text in typed["a_registers"] or () for slot in instruction.slots(text)]
        self._keeps_origins = is_followed(instruction)
        self.metadata = None if typed["metadata"] is None else typed.reader("metadata")
        self.uniform = [typed.reader(name) for name in ("a", "b", "enable_input_d")]
        typed.accept("transpose_a", "transpose_b")
        # For each register, thread and element in that register: its place in the flattened product.
        per_register = 32 // self.d_type.bits
        elements = np.arange(self.n // 2).reshape(-1, 1, per_register)
        row, column = accumulator_element(_THREADS, elements)
        self.d_places = (row * self.n + column).reshape(len(self.d_slots), -1)

    def step(self, strand: Strand) -> None:
        registers = strand.registers
        d = stacked([registers[slot] for slot in self.d_slots], strand.threads.width)
        for group in strand.threads.by_group(WARPGROUP_SIZE):
            is_uniform = not any(group.collapsed(read(registers)).ndim for read in self.uniform)
            for threads in (group,) if is_uniform else group.by_group(WARP_SIZE):
                self._multiply(strand, group, threads, d[:, threads.first : threads.first + threads.count])
        if strand.watch:
            self._watch(strand, strand.watch, d)
        values = list(d)
        for slot, value in zip(self.d_slots, values, strict=True):
            registers[slot] = value
        if strand.watch and self._keeps_origins:
            origins = _origins_of_d(len(self.d_slots), self.d_type.bits, strand.threads.width)
            strand.origins.update(zip(self.d_slots, zip(values, origins, strict=True), strict=True))

    def _watch(self, strand: Strand, watch: Watch, d: Array) -> None:
        pc, adds = self.typed.instruction.pc, bool(strand.threads.where(self.uniform[-1](strand.registers)))
        before, parties, slices = watch.registers.before(strand, pc, self.d_slots, adds=adds), [], {}
        for group in strand.threads.by_group(WARPGROUP_SIZE):
            parties.append(watch.sync.issue(Work.WGMMA, strand, group, pc))
            slices[group.first] = self._watch_operands(watch, parties[-1], before.get(group.first))
        watch.registers.after(Result(d, parties, slices), self.a_slots)

    def _watch_operands(self, watch: Watch, party: Party, before: Slices | None) -> Slices | None:
        """Each warp reads only its own rows of A, so any warp's knowledge will do. All four read B."""
        strand, checks_layout = party.strand, watch.operands.wants_layouts(party.pc)
        operands, a = self.typed.verdict(strand, party.threads.first).operands, None
        if operand := operands.get("a"):
            any_warp = party._replace(clocks=party.clocks.max(axis=0, keepdims=True))
            a = watch.operands.read(any_warp, strand.cta, "A", operand, self.a_type, checks_layout=checks_layout)
        elif checks_layout:
            self._watch_a_in_registers(watch, party)
        every_warp, operand = party._replace(clocks=party.clocks.min(axis=0, keepdims=True)), operands["b"]
        assert operand
        b = watch.operands.read(every_warp, strand.cta, "B", operand, self.b_type, checks_layout=checks_layout)
        return watch.operands.check_k(party, a, b, before)

    def _watch_a_in_registers(self, watch: Watch, party: Party) -> None:
        origins, per_register = (
            origins_in(party.strand, party.threads, self.a_slots, 4, largest_part=4),
            32 // self.a_type.bits,
        )
        if origins is not None and (in_part := per_register * len(self.a_slots) // origins.shape[1]):
            row, k = a_element(_THREADS, np.arange(origins.shape[1]) * in_part, per_register)
            matrix = np.zeros((_M, origins.size // _M), np.int64)
            matrix[row, k // in_part] = origins
            watch.operands.check_matrix(party, "A in registers", matrix, in_part)

    def _multiply(self, strand: Strand, group: Threads, threads: Threads, d: Array) -> None:
        """Update `d`, which has a row for each register and a column for each of `threads`."""
        verdict, shared = self.typed.verdict(strand, threads.first), strand.cta.shared
        if self.a_registers:
            a = self._a_in_registers(strand, group)
        else:
            a = verdict.operand("a", self.typed.instruction).matrix_in(shared, self.a_type)
        if self.metadata:
            thread, nibble = wgmma_metadata(
                np.arange(_M)[:, None], np.arange(self._groups), self.a_type.bits, self.selector
            )
            a = expanded(a, group.each(self.metadata(strand.registers))[thread] >> 4 * nibble & 0xF, self.a_type)
        b = verdict.operand("b", self.typed.instruction).matrix_in(shared, self.b_type)
        codes, first = d.view(f"u{self.d_type.bits // 8}"), threads.first % WARPGROUP_SIZE * 32 // self.d_type.bits
        product = ((-a if self.is_negated else a) @ b.T).take(self.d_places[:, first : first + codes.shape[1]])
        adds = in_thread(self.uniform[-1](strand.registers), threads.first)
        codes[...] = accumulated(product, codes if adds else None, self.d_type, saturates=self.saturates)
        strand.cta.cluster.steps += STEPS_OF_AN_MMA

    @property
    def _groups(self) -> int:
        return self.k // (2 if self.a_type is ElementType.TF32 else 4)

    def _a_in_registers(self, strand: Strand, group: Threads) -> Array:
        codes = codes_in(register_rows(strand.registers, group, self.a_registers), self.a_type.bits)
        a = np.empty((_M, codes.size // _M))
        a[a_element(_THREADS, np.arange(codes.shape[1]), 32 // self.a_type.bits)] = values_of(codes, self.a_type)
        return a


@family_operation("wgmma")
def warpgroup_mma(typed: Typed) -> Step:
    return _WgmmaStep(typed).step


@family_operation("wgmma.fence", "wgmma.commit", "wgmma.wait")
def group(typed: Typed) -> Step:
    typed.instruction.group_size = WARP_SIZE
    if typed.draft.family.name == "wgmma.wait":
        return waiting(Work.WGMMA, typed.instruction.pc, typed["count"])
    return committing(Work.WGMMA) if typed.draft.family.name == "wgmma.commit" else nothing
