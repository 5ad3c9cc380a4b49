"""tcgen05.alloc, dealloc and relinquish_alloc_permit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from gpudesc import targets
from gpudesc.bits.known import KnownBits
from gpudesc.findings import Finding, explain, rule
from gpudesc.geometry.tmem import ALLOCATION_UNIT, LANES, USUAL_COLUMNS, TmemExtent, columns_on, shared_allocation
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import TENSOR, Llvm, Param
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property
from gpudesc.intrinsics.dialects.tables.pieces import TraitText, flag
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Allocates, Frees, Relinquishes
from gpudesc.intrinsics.model.family import Fields, OperandValues, Readings, ValueFault
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.operands import Operand, comparable
from gpudesc.intrinsics.model.tmem_operands import read_address
from gpudesc.intrinsics.tmem_common import (
    GROUP_IN_LLVM,
    GROUP_IN_MLIR,
    GROUP_IN_PTX,
    POINTER,
    POINTER_IN_22,
    POINTER_IN_24,
    POINTER_TYPES,
    CtaGroupFamily,
    pointer_traits,
)
from gpudesc.phrases import number_list
from gpudesc.targets import Target

COLUMNS = rule(
    "tmem.columns", "9.7.18.7.1", "An allocation is a power of two from 32 to 512 columns, or 32 times any if exclusive"
)

explain(
    COLUMNS,
    why="""Tensor memory is handed out in 32, 64, 128, 256 or 512 columns. A kernel that asks for just what its
        accumulator needs, such as 192 columns for N = 192, is illegal.""",
    example="""
        - tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 192;
        + tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 256;
    """,
    fix="Round up to a power of two, in the dealloc too.",
    exceptions="With `.exclusive` any multiple of 32 will do, up to 512, or 576 on sm_107.",
)

_POWERS_OF_TWO = (32, 64, 128, 256, 512)
_COLUMNS_BITS = 32

_COLUMNS = roles.value("columns of tensor memory", _COLUMNS_BITS, checked=True)
_GROUP = roles.qualifier("CTAs that allocate together", (1, 2))
_EXCLUSIVE = roles.switch("no other allocation may exist beside this one", needs=targets.EXCLUSIVE_ALLOCATION)

_MODIFIERS = flag("exclusive", ".exclusive"), GROUP_IN_PTX, ".sync.aligned"
_COUNT = Param("columns", "i32")
_PROPERTIES = {
    22: (GROUP_IN_MLIR,),
    24: (GROUP_IN_MLIR, Property("exclusive", "isExclusive = {}", {False: "false", True: "true"}, "exclusive", False)),
}


def _legal_counts(form: Form, target: Target) -> Sequence[int]:
    if form.flag("exclusive"):
        return range(ALLOCATION_UNIT, columns_on(target) + 1, ALLOCATION_UNIT)
    return _POWERS_OF_TWO


def _count_finding(known: KnownBits, form: Form, target: Target) -> Finding:
    legal = _legal_counts(form, target)
    wanted = number_list(legal) + (f" on {target}" if form.flag("exclusive") else "")
    if known.mask.bit_count() < _COLUMNS_BITS:
        return COLUMNS.error(f"the known bits of columns rule out each of {wanted}")
    hint = None
    if known.value <= USUAL_COLUMNS and not form.flag("exclusive"):
        hint = f"Use {shared_allocation(known.value)}."
    elif known.value < legal[-1]:
        hint = f"Use {next(count for count in legal if count > known.value)}."
    elif known.value <= columns_on(target):
        hint = f"Only an exclusive allocation has more than {USUAL_COLUMNS}."
    return COLUMNS.error(f"columns is {known.value}, must be {wanted}", hint)


class _AllocationFamily(CtaGroupFamily):
    """The check of the number of columns, which alloc and dealloc share."""

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        for known in values.get("columns", ()):
            if not any(count & known.mask == known.value for count in _legal_counts(form, target)):
                yield "columns", _count_finding(known, form, target)

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        counts: list[Fields] = [{"columns": 16}, {"columns": 1024}, {"columns": 96, "exclusive": False}]
        return {**super().mistakes(form), COLUMNS.name: counts}


@attrs.frozen(kw_only=True)
class TmemAlloc(Intrinsic):
    """tcgen05.alloc. It writes the tensor-memory address of the allocation to the shared memory at `dst`.

    >>> from gpudesc.intrinsics import TmemAlloc
    >>> print(TmemAlloc(dst="%slot", columns=128).to_ptx())
    tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%slot], 128;
    """

    dst: Operand = attrs.field(metadata=roles.address("word of shared memory that receives the address", aligned=4))
    columns: Operand = attrs.field(metadata=_COLUMNS)
    cta_group: int = attrs.field(default=1, metadata=_GROUP)
    exclusive: bool = attrs.field(default=False, metadata=_EXCLUSIVE)
    generic: bool = attrs.field(default=False, metadata=roles.switch("dst is a generic address"))


@family_of(TmemAlloc)
class _TmemAllocFamily(_AllocationFamily):
    name = "tcgen05.alloc"
    effects = (Allocates("dst", "columns", "exclusive"),)
    ptx = Ptx(
        "tcgen05.alloc",
        (*_MODIFIERS, TraitText("generic", {False: ".shared::cta", True: ""}), ".b32"),
        (bracketed("dst"), PtxSlot("columns")),
        slips=dict.fromkeys(["shared", "shared::cluster"], "Write .shared::cta."),
    )
    llvm: ClassVar = {
        22: (Llvm(("tcgen05.alloc", POINTER_IN_22, GROUP_IN_LLVM), (Param("dst", POINTER), _COUNT)),),
        24: (
            Llvm(
                ("tcgen05.alloc", GROUP_IN_LLVM),
                (Param("dst", POINTER), _COUNT, llvm.boolean("exclusive")),
                suffix=(POINTER_IN_24,),
            ),
        ),
    }
    mlir: ClassVar = {
        version: (
            Mlir(
                ("tcgen05.alloc",),
                (mlir.Value("dst", types=POINTER_TYPES), mlir.Value("columns")),
                properties,
                from_types=lambda types: pointer_traits(types.get("dst")),
                told_by_types=("generic",),
            ),
        )
        for version, properties in _PROPERTIES.items()
    }


@attrs.frozen(kw_only=True)
class TmemDealloc(Intrinsic):
    """tcgen05.dealloc, which frees an allocation. It is `exclusive` exactly if the allocation was.

    >>> from gpudesc.intrinsics import TmemDealloc
    >>> print(TmemDealloc(address="%d", columns=128).to_ptx())
    tcgen05.dealloc.cta_group::1.sync.aligned.b32 %d, 128;
    """

    address: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("the allocation, in tensor memory"))
    columns: Operand = attrs.field(metadata=_COLUMNS)
    cta_group: int = attrs.field(default=1, metadata=_GROUP)
    exclusive: bool = attrs.field(default=False, metadata=_EXCLUSIVE)


@family_of(TmemDealloc)
class _TmemDeallocFamily(_AllocationFamily):
    name = "tcgen05.dealloc"
    effects = (Frees("address", "columns", "exclusive"),)
    ptx = Ptx("tcgen05.dealloc", (*_MODIFIERS, ".b32"), (PtxSlot("address"), PtxSlot("columns")))
    llvm: ClassVar = {
        22: (Llvm(("tcgen05.dealloc", GROUP_IN_LLVM), (Param("address", TENSOR), _COUNT)),),
        24: (Llvm(("tcgen05.dealloc", GROUP_IN_LLVM), (Param("address", TENSOR), _COUNT, llvm.boolean("exclusive"))),),
    }
    mlir: ClassVar = {
        version: (Mlir(("tcgen05.dealloc",), mlir.positional("address columns"), properties),)
        for version, properties in _PROPERTIES.items()
    }

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        least = min((known.value for known in values.get("columns", ())), default=0)
        # A count that is too large has its own finding.
        extent = TmemExtent(LANES, least if ALLOCATION_UNIT <= least <= columns_on(target) else ALLOCATION_UNIT)
        found = [read_address(known, target, extent) for known in values.get("address", ())]
        return {"address": found} if found else {}


@attrs.frozen(kw_only=True)
class TmemRelinquish(Intrinsic):
    """tcgen05.relinquish_alloc_permit: this CTA will allocate no more.

    >>> from gpudesc.intrinsics import TmemRelinquish
    >>> print(TmemRelinquish().to_ptx())
    tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
    """

    cta_group: int = attrs.field(default=1, metadata=_GROUP)


@family_of(TmemRelinquish)
class _TmemRelinquishFamily(CtaGroupFamily):
    name = "tcgen05.relinquish_alloc_permit"
    effects = (Relinquishes(),)
    ptx = Ptx("tcgen05.relinquish_alloc_permit", (GROUP_IN_PTX, ".sync.aligned"))
    llvm = llvm.in_every_version(Llvm(("tcgen05.relinq.alloc.permit", GROUP_IN_LLVM)))
    mlir = mlir.in_every_version(Mlir(("tcgen05.relinquish_alloc_permit",), (), (GROUP_IN_MLIR,)))
