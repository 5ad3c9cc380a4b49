"""From an instruction descriptor to the tensor memory that a mainloop needs."""

import math
from typing import Literal, NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import to_flag, to_integer
from gpudesc.descriptors.instruction import BlockScaledDescriptor, InstructionDescriptor, MmaDescriptor
from gpudesc.descriptors.tmem import TmemAddress
from gpudesc.enums import Kind
from gpudesc.findings import DescriptorError, bad_argument, raise_errors
from gpudesc.geometry.mma_tmem import SCALES_IN_CELL, MmaShape
from gpudesc.geometry.tmem import (
    ALLOCATION_UNIT,
    LANES,
    RANGE,
    USUAL_COLUMNS,
    WARP_LANES,
    TmemExtent,
    columns_on,
    shared_allocation,
)
from gpudesc.memory.scale_tile import ATOM_COLUMNS, ScaleTile
from gpudesc.phrases import one_of, quote

# The ISA states no alignment. CUTLASS assumes this one for metadata, and a tcgen05.cp writes as many columns.
_COLUMN_ALIGNMENT = 4


class TmemPart(NamedTuple):
    """Where a `TmemPlan` puts one operand. The address counts from the start of the allocation.

    >>> from gpudesc import InstructionDescriptor
    >>> from gpudesc.memory import TmemPlan
    >>> idesc = InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", m=128, n=128)
    >>> part = TmemPlan(idesc, a_in_tmem=True).a
    >>> part.address.column, part.lanes, part.columns
    (128, 128, 8)
    """

    address: TmemAddress
    lanes: int
    columns: int


class TmemStep(NamedTuple):
    """The operands of the MMA that begins at element `k` of the tile. Those not in tensor memory are None.

    >>> from gpudesc import InstructionDescriptor
    >>> from gpudesc.memory import TmemPlan
    >>> idesc = InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", m=128, n=128)
    >>> [(step.k, step.a.column) for step in TmemPlan(idesc, k=32, a_in_tmem=True).steps]
    [(0, 128), (16, 136)]
    """

    k: int
    idesc: MmaDescriptor
    a: TmemAddress | None
    metadata: TmemAddress | None
    scale_a: TmemAddress | None
    scale_b: TmemAddress | None


@attrs.frozen(init=False)
class TmemPlan:
    """A layout of one CTA's tensor memory for the MMAs over a tile that is `k` deep, with its parts side by side.

    `k` is by default that of one MMA. `stages` is the number of accumulators.

    >>> from gpudesc import InstructionDescriptor
    >>> from gpudesc.memory import TmemPlan
    >>> idesc = InstructionDescriptor(kind="f16", a_type="bf16", b_type="bf16", m=128, n=128)
    >>> plan = TmemPlan(idesc, stages=3)
    >>> plan.columns, plan.allocation
    (384, 512)
    """

    idesc: MmaDescriptor
    k: int = attrs.field(kw_only=True)
    stages: int = attrs.field(kw_only=True)
    cta_group: int = attrs.field(kw_only=True)
    ws: bool = attrs.field(kw_only=True)
    a_in_tmem: bool = attrs.field(kw_only=True)
    block_size: int | None = attrs.field(kw_only=True)

    def __init__(
        self,
        idesc: MmaDescriptor,
        *,
        k: SupportsIndex | None = None,
        stages: SupportsIndex = 1,
        cta_group: SupportsIndex = 1,
        ws: bool = False,
        a_in_tmem: bool = False,
        block_size: SupportsIndex | None = None,
    ) -> None:
        if not isinstance(idesc, MmaDescriptor):
            hint = "A number does not tell its kind: use InstructionDescriptor.unpack or BlockScaledDescriptor.unpack."
            raise bad_argument(f"idesc must be an instruction descriptor, not {quote(idesc)}", hint)
        self.__attrs_init__(
            idesc,
            k=idesc.k if k is None else to_integer(k, "k"),
            stages=to_integer(stages, "stages"),
            cta_group=to_integer(cta_group, "cta_group"),
            ws=to_flag(ws, "ws"),
            a_in_tmem=to_flag(a_in_tmem, "a_in_tmem"),
            block_size=None if block_size is None else to_integer(block_size, "block_size"),
        )

    def __attrs_post_init__(self) -> None:
        idesc = self.idesc
        if idesc.kind is Kind.MXF4NVF4 and self.block_size is None:
            raise bad_argument("kind mxf4nvf4 needs a block_size", "NVFP4 uses 16; MXFP4 uses 32.")
        raise_errors(
            idesc.check(cta_group=self.cta_group, ws=self.ws, a_in_tmem=self.a_in_tmem, block_size=self.block_size)
        )
        if self.k <= 0 or self.k % idesc.k:
            raise bad_argument(f"k is {quote(self.k)}, must be a positive multiple of one MMA's K, {idesc.k}")
        if self.stages <= 0:
            raise bad_argument(f"stages is {quote(self.stages)}, must be at least 1")
        if self.columns > (limit := columns_on(idesc.target)):
            parts = one_of((f"{name} {quote(extent.columns)}" for name, extent in self._extents().items()), "and")
            message = f"the plan takes {quote(self.columns)} columns ({parts}), but {idesc.target} has {limit}"
            raise DescriptorError([RANGE.error(message, "Use a smaller N or k, or fewer stages.")])

    @property
    def columns(self) -> int:
        """The columns that the parts take together."""
        return sum(_rounded(extent.columns, _COLUMN_ALIGNMENT) for extent in self._extents().values())

    @property
    def exclusive(self) -> bool:
        """Whether only an exclusive allocation is large enough."""
        return self.columns > USUAL_COLUMNS

    @property
    def allocation(self) -> int:
        """The columns to ask of tcgen05.alloc."""
        return _rounded(self.columns, ALLOCATION_UNIT) if self.exclusive else shared_allocation(self.columns)

    @property
    def accumulators(self) -> tuple[TmemPart, ...]:
        """D in each stage."""
        lanes, columns = self._shape.d
        return tuple(TmemPart(self._at(stage * columns), lanes, columns) for stage in range(self.stages))

    @property
    def d(self) -> TmemPart:
        """The first accumulator."""
        return self.accumulators[0]

    @property
    def a(self) -> TmemPart | None:
        return self._part("a")

    @property
    def metadata(self) -> TmemPart | None:
        return self._part("metadata")

    @property
    def scale_a(self) -> TmemPart | None:
        return self._part("scale_a")

    @property
    def scale_b(self) -> TmemPart | None:
        return self._part("scale_b")

    @property
    def steps(self) -> tuple[TmemStep, ...]:
        """The MMAs along K. Each has the descriptor with its own scale ids or sparsity selector."""
        return tuple(self._step(index) for index in range(self.k // self.idesc.k))

    def scale_tile(self, operand: Literal["a", "b"], *, address: SupportsIndex = 0) -> ScaleTile:
        """The scale factors of A or B at an address in shared memory, with copies that fill this plan's part."""
        if operand not in ("a", "b"):
            raise bad_argument(f"operand is {quote(operand)}, must be 'a' or 'b'")
        part, shape = self._part(f"scale_{operand}"), self._shape
        if not part:
            raise bad_argument(f"kind {shape.kind} has no scale factors")
        is_repeated = shape.a_scale_lanes == WARP_LANES if operand == "a" else shape.path.folds == 1
        if not is_repeated:
            message = f"this MMA reads other scale factors of {operand.upper()} in different warps' lanes"
            raise bad_argument(message, "A ScaleTile gives all warps the same. Use M=128 a CTA and a_scale_lanes=32.")
        rows = shape.m // shape.cta_group if operand == "a" else shape.n
        return ScaleTile(
            shape=(rows, self.k),
            block_size=shape.k // shape.scales,
            address=address,
            column=part.address.column,
            target=self.idesc.target,
        )

    def to_svg(self) -> str:
        """A picture of the lanes and columns that each part takes."""
        from gpudesc.pictures.plans import plan_svg

        return plan_svg(plan_heading(self), named_parts(self), self.allocation, columns_on(self.idesc.target))

    _repr_svg_ = to_svg

    @property
    def _shape(self) -> MmaShape:
        idesc = self.idesc
        shape = MmaShape(
            idesc.kind, self.cta_group, self.ws, idesc.sparse, idesc.m, idesc.n, idesc.k, idesc.a_type.bits
        )
        if not isinstance(idesc, BlockScaledDescriptor):
            return shape
        return shape._replace(
            block_size=self.block_size or shape.block_size,
            a_scale_lanes=idesc.a_scale_lanes,
            sparsity_version=idesc.sparsity_version,
        )

    def _set_columns(self, name: str) -> int:
        """The columns for 4 scale factors of each row, in whole copies."""
        shape = self._shape
        rows = shape.m // shape.cta_group if name == "scale_a" else shape.n // shape.path.folds
        return _rounded(math.ceil(rows / WARP_LANES), ATOM_COLUMNS)

    def _extents(self) -> dict[str, TmemExtent]:
        shape, mmas = self._shape, self.k // self.idesc.k
        found = {"d": TmemExtent(shape.d.lanes, self.stages * shape.d.columns)}
        if self.a_in_tmem:
            found["a"] = TmemExtent(shape.a.lanes, mmas * shape.a.columns)
        if shape.sparse:
            found["metadata"] = TmemExtent(shape.metadata.lanes, mmas * shape.metadata.columns)
        if isinstance(self.idesc, BlockScaledDescriptor):
            sets = _rounded(mmas * shape.scales, SCALES_IN_CELL) // SCALES_IN_CELL
            found |= {name: TmemExtent(LANES, sets * self._set_columns(name)) for name in ("scale_a", "scale_b")}
        return found

    def _at(self, column: int) -> TmemAddress:
        return TmemAddress(column=column, target=self.idesc.target)

    def _part(self, wanted: str) -> TmemPart | None:
        column = 0
        for name, extent in self._extents().items():
            if name == wanted:
                return TmemPart(self._at(column), *extent)
            column += _rounded(extent.columns, _COLUMN_ALIGNMENT)
        return None

    def _within(self, name: str, columns: int) -> TmemAddress | None:
        part = self._part(name)
        return self._at(part.address.column + columns) if part else None

    def _step(self, index: int) -> TmemStep:
        shape, idesc = self._shape, self.idesc
        scale_set, scale_id = divmod(index * shape.scales, SCALES_IN_CELL)
        # Metadata of one column is found by an even address and the selector, as CUTLASS does it.
        selector = index * shape.metadata.columns % 2
        if isinstance(idesc, BlockScaledDescriptor):
            idesc = attrs.evolve(idesc, a_scale_id=scale_id, b_scale_id=scale_id)
        elif isinstance(idesc, InstructionDescriptor) and idesc.sparse:
            idesc = attrs.evolve(idesc, sparsity_selector=selector)
        return TmemStep(
            k=index * shape.k,
            idesc=idesc,
            a=self._within("a", index * shape.a.columns),
            metadata=self._within("metadata", index * shape.metadata.columns - selector),
            scale_a=self._within("scale_a", scale_set * self._set_columns("scale_a")),
            scale_b=self._within("scale_b", scale_set * self._set_columns("scale_b")),
        )


def plan_heading(plan: TmemPlan) -> str:
    idesc = plan.idesc
    return f"Tensor memory of a CTA for kind {idesc.kind}, {idesc.m} x {idesc.n} x {plan.k}: {plan.columns} columns"


def named_parts(plan: TmemPlan) -> dict[str, tuple[int, int, int]]:
    """The first column, the lanes and the columns of each part that the plan has."""
    stages = {f"d[{stage}]" if plan.stages > 1 else "d": part for stage, part in enumerate(plan.accumulators)}
    parts = {**stages, "a": plan.a, "metadata": plan.metadata, "scale_a": plan.scale_a, "scale_b": plan.scale_b}
    return {name: (part.address.column, part.lanes, part.columns) for name, part in parts.items() if part}


def _rounded(number: int, multiple: int) -> int:
    return number + -number % multiple
