"""Blackwell's tcgen05.mma, which one thread issues into tensor memory, and tcgen05.commit."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpudesc.enums import ElementType
from gpudesc.findings import errors_in
from gpudesc.geometry.fragments import WARP_SIZE, tmem_metadata
from gpudesc.geometry.mma_tmem import SCALES_IN_CELL, DataPath, MmaShape
from gpudesc.geometry.tmem import LANE_STEP, LANES, WARP_LANES
from gpudesc.intrinsics.model.mma_operands import shape_of
from gpudesc.run.checks.clocks import Party, Work
from gpudesc.run.checks.ordering import units_of
from gpudesc.run.checks.watch import Watch
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.threads import Strand
from gpudesc.run.matrices import STEPS_OF_AN_MMA, accumulated, codes_in, expanded, values_of
from gpudesc.run.ops.mbarriers import mbarrier_place, signalled
from gpudesc.run.ops.registry import family_operation
from gpudesc.run.ops.tensor_memory import E2M1_SHIFT
from gpudesc.run.program.instruction import Reader
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import RunVerdict, Typed
from gpudesc.run.results import unmodelled
from gpudesc.run.values import Array
from gpudesc.run_rules import ACCUMULATOR

_ADDRESSES = ("d", "a", "metadata", "scale_a", "scale_b")
_MASKS_OF_A_CTA = LANES // 32
_shape_of = functools.lru_cache(maxsize=64)(shape_of)


@functools.cache
def _lanes(path: DataPath, rows: int, fold: int, first: int) -> Array:
    return path.lane_of(np.arange(rows), fold) + first


class _Execution:
    """One MMA with the values of its operands. The collector buffers are only a cache, so they play no part."""

    def __init__(self, typed: Typed, verdict: RunVerdict, addresses: Mapping[str, int]) -> None:
        self.typed, self.verdict, self.addresses = typed, verdict, addresses
        if errors_in(
            [finding for name in verdict.readings.keys() - {"a", "b"} for finding in verdict.readings[name].findings]
        ):
            raise verdict.stop(typed.instruction)
        self.idesc: Mapping[str, Any] = verdict.readings["idesc"].fields
        self.shape: MmaShape = _shape_of(typed.form, verdict.readings["idesc"])
        self.rows = self.shape.m // self.shape.cta_group
        # By operand other than D: the first column and the columns that it has read of tensor memory.
        self._read: dict[str, tuple[int, int]] = {}

    def cells(self, cta: Cta, operand: str, columns: int, first: int | None = None) -> Array:
        """A view of the columns that an operand takes."""
        first = self.addresses[operand] % LANE_STEP if first is None else first
        cta.tensor_memory.check_columns(operand, first, columns)
        if operand != "d":
            self._read[operand] = first, columns
        return cta.tensor_memory.cells[first : first + columns]

    def lanes(self, fold: int) -> Array:
        """Those of a CTA's rows of D, and of its A and metadata."""
        return _lanes(self.shape.path, self.rows, fold, self.addresses["d"] // LANE_STEP)

    def a(self, cta: Cta, fold: int) -> Array:
        element = self.idesc["a_type"]
        if self.typed["a_in_tmem"]:
            a = values_of(self._codes_in_tmem(cta, fold, element), element)
        else:
            a = self.verdict.operand("a", self.typed.instruction).matrix_in(cta.shared, element)
        if self.shape.sparse:
            a = expanded(a, self._nibbles(cta, fold), element)
        if self.typed.get("scale_a") is not None:
            a = a * self._scales(cta, "a", np.arange(self.rows), self.lanes(fold))
        return -a if self.idesc.get("negate_a") else a

    def _codes_in_tmem(self, cta: Cta, fold: int, element: ElementType) -> Array:
        """A narrow element has a byte to itself, unless that leaves no room for all of K."""
        rows = np.ascontiguousarray(self.cells(cta, "a", self.shape.a.columns)[:, self.lanes(fold)].T).view(np.uint8)
        if element.bits < 8 and rows.shape[1] == self.shape.stored_k:
            return rows >> E2M1_SHIFT * (element.bits == 4) & (1 << element.bits) - 1
        return codes_in(rows, element.bits)

    def _nibbles(self, cta: Cta, fold: int) -> Array:
        if self.idesc.get("sparsity_version"):
            raise unmodelled("the second version of sparsity")
        groups = np.arange(self.shape.k // self.shape.sparsity_group)
        lane, column, nibble = tmem_metadata(self.lanes(fold)[:, None], groups, self.idesc["a_type"].bits)
        first = self.addresses["metadata"] % LANE_STEP + (self.idesc.get("sparsity_selector") or 0)
        return np.asarray(
            self.cells(cta, "metadata", self.shape.metadata.columns, first)[column, lane] >> 4 * nibble & 0xF
        )

    def b(self, ctas: list[Cta]) -> Array:
        """Each CTA of a pair holds half of B, and both use all of it."""
        operand = self.verdict.operand("b", self.typed.instruction)
        parts = [operand.matrix_in(cta.shared, self.idesc["b_type"]) for cta in ctas]
        b = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if mask := self.verdict.readings.get("zero_column_mask"):
            if mask.fields["column_shift"]:
                raise unmodelled("a zero-column mask with a column shift")
            zeroed = mask.to_descriptor().expand(self.shape.m, self.shape.n)  # type: ignore[attr-defined]
            b[[column for column in range(self.shape.n) if zeroed >> column & 1]] = 0
        return -b if self.idesc.get("negate_b") else b

    def _scales(self, cta: Cta, matrix: str, mn: Array, lanes_of_d: Array) -> Array:
        """A factor for each element. Each warp's lanes have a copy of them, and its rows of D use that copy."""
        count, first_byte = self.shape.scales, self.idesc[f"{matrix}_scale_id"]
        if first_byte + count > SCALES_IN_CELL:
            raise unmodelled("a row of scale factors that passes the end of a cell")
        if self.shape.a_scale_lanes != WARP_LANES:
            raise unmodelled(f"a layout of scale factors on {self.shape.a_scale_lanes} lanes")
        cells = self.cells(cta, f"scale_{matrix}", int(mn[-1]) // WARP_LANES + 1)
        words = cells[mn // WARP_LANES, lanes_of_d // WARP_LANES * WARP_LANES + mn % WARP_LANES]
        codes = words[:, None].view(np.uint8)[:, first_byte : first_byte + count]
        return np.repeat(values_of(codes, self.idesc["scale_type"]), self.shape.k // count, axis=1)

    def product(self, cta: Cta, b: Array, fold: int) -> Array:
        """One part of a CTA's A x B, with a row for each column of tensor memory."""
        columns, a = self.shape.d.columns, self.a(cta, fold)
        part = b[fold * columns : (fold + 1) * columns]
        if self.typed.get("scale_b") is None:
            return np.asarray(part @ a.T)
        lanes, starts = self.lanes(fold), range(0, self.rows, WARP_LANES)
        scales = [self._scales(cta, "b", np.arange(columns), lanes[start]) for start in starts]
        if all(np.array_equal(each, scales[0]) for each in scales[1:]):
            return np.asarray(part * scales[0] @ a.T)
        return np.hstack(
            [part * each @ a[start : start + WARP_LANES].T for start, each in zip(starts, scales, strict=True)]
        )

    def accumulate(self, cta: Cta, product: Array, fold: int, masks: tuple[int, ...], *, adds: bool) -> None:
        """Each cell holds one element of D. A lane whose bit is set in the masks keeps what it has."""
        d_type, lanes = self.idesc.get("d_type") or ElementType.F32, self.lanes(fold)
        if any(masks):
            is_written = np.array(masks)[lanes // 32] >> lanes % 32 & 1 == 0
            lanes, product = lanes[is_written], product[:, is_written]
        cells, where = self.cells(cta, "d", len(product)), slice(None) if len(lanes) == LANES else lanes
        old = cells[:, where].astype(f"u{d_type.bits // 8}", copy=False) if adds else None
        scale, saturates = 2.0 ** -(self.typed.get("scale_input_d") or 0), bool(self.idesc.get("saturate"))
        cells[:, where] = accumulated(product, old, d_type, saturates=saturates, scale=scale)

    def watch(self, watch: Watch, party: Party, ctas: list[Cta], *, adds: bool) -> None:
        """Tell the checks what the MMA has read and written."""
        lanes = np.concatenate([self.lanes(fold) for fold in range(self.shape.path.folds)])
        operands, checks_layout = watch.operands, watch.operands.wants_layouts(party.pc)
        for cta in ctas:
            slices = {
                name: operands.read(
                    party, cta, name.upper(), operand, self.idesc[f"{name}_type"], checks_layout=checks_layout
                )
                for name, operand in self.verdict.operands.items()
                if operand
            }
            key = cta.rank, self.addresses["d"]
            before = operands.last_slices.get(key) if adds else None
            operands.last_slices[key] = operands.check_k(party, slices.get("a"), slices["b"], before)
            for name, (first, columns) in self._read.items():
                watch.read_tensor(party, cta, units_of(first, columns, lanes))
                if name == "a" and checks_layout:
                    origins = operands.of(cta).cell_origins[first : first + columns, self.lanes(0)].T
                    operands.check_matrix(party, "A in tensor memory", origins, self.shape.stored_k // columns)
            watch.accumulate(
                party, cta, units_of(self.addresses["d"] % LANE_STEP, self.shape.d.columns, lanes), adds=adds
            )


def _check_issuers(typed: Typed, strand: Strand, read_d: Reader) -> None:
    reports, issuers = strand.cta.cluster.grid.reports, strand.threads.by_group(WARP_SIZE)[0]
    is_repeated = issuers.count > 1 and not issuers.collapsed(read_d(strand.registers)).ndim
    if is_repeated and reports.is_first(ACCUMULATOR.name, "enable-input-d"):
        message = f"{issuers.count} threads of a warp each issue this MMA, into one accumulator"
        hint = "Let one thread issue the MMAs and their commits: choose it with elect.sync."
        reports.add(ACCUMULATOR.warning(message, hint), strand, typed.instruction.pc)


@family_operation("tcgen05.mma", "tcgen05.mma.block_scale", "tcgen05.mma.ws")
def tensor_core_mma(typed: Typed) -> Step:
    typed.accept("kind", "a_in_tmem", "block_size", "scale_input_d", "collector_a", "collector_b", "buffer")
    typed.accept("b", "idesc", "zero_column_mask")
    readers = [*map(typed.reader, (*_ADDRESSES, "enable_input_d")), *typed.readers("disable_output_lane")]
    cta_group = typed["cta_group"]

    def step(strand: Strand) -> None:
        if strand.watch and strand.threads.count > 1:
            _check_issuers(typed, strand, readers[0])
        for thread, values, verdict in typed.executions(strand, readers):
            addresses, (adds, *masks) = values[: len(_ADDRESSES)], values[len(_ADDRESSES) :]
            execution = _Execution(typed, verdict, dict(zip(_ADDRESSES, addresses, strict=True)))
            ctas = strand.cta.group(cta_group)
            b = execution.b(ctas)
            for place, cta in enumerate(ctas):
                own_masks = tuple(masks[place * _MASKS_OF_A_CTA : (place + 1) * _MASKS_OF_A_CTA])
                for fold in range(execution.shape.path.folds):
                    execution.accumulate(cta, execution.product(cta, b, fold), fold, own_masks, adds=bool(adds))
            if watch := strand.watch:
                party = watch.sync.issue(Work.TCGEN05, strand, strand.threads.only(1 << thread), typed.instruction.pc)
                execution.watch(watch, party, ctas, adds=bool(adds))
            strand.cta.cluster.steps += STEPS_OF_AN_MMA

    return step


@family_operation("tcgen05.commit")
def commit(typed: Typed) -> Step:
    """One arrival once the thread's earlier MMAs and copies are done, which here they are.

    ptxas uses only the low half of a generic address, so libraries also give a shared address in its place.
    """
    typed.accept("cta_group", "multicast_bits", "a_read", "generic")
    pc = typed.instruction.pc
    readers, is_multicast = (
        [typed.reader("mbarrier"), typed.reader("multicast_mask")],
        typed["multicast_mask"] is not None,
    )

    def step(strand: Strand) -> None:
        for thread, (address, mask), _ in typed.executions(strand, readers):
            owner, offset = mbarrier_place(strand.cta, address)
            for cta in owner.cluster.ctas_in(mask) if is_multicast else (owner,):
                signalled(strand, strand.threads.only(1 << thread), pc, cta, offset, after=Work.TCGEN05).arrive(1, pc)

    return step
