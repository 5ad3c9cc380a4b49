"""tcgen05.commit, fence and wait, which order the work on tensor memory."""

import enum
from collections.abc import Mapping, Sequence
from typing import ClassVar

import attrs

from gpudesc import targets
from gpudesc.arguments import Names
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.bulk import COPY_FORM, SIGNALLED_MBARRIER, MulticastFamily
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import Llvm, Param
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import TraitText, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Arrives, Drains, If, Multicasts, Queue
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import Operand
from gpudesc.intrinsics.model.shared_fields import (
    MASK_BITS,
    MASK_MODIFIERS,
    MASK_SLOT,
    MASK_SUFFIX,
    MASK_SYNONYMS,
    MASK_TYPE,
    MASK_VALUE,
)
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


class FenceSide(enum.StrEnum):
    """Whether a tcgen05.fence stands before or after the threads synchronise.

    >>> from gpudesc.intrinsics import TmemFence
    >>> TmemFence(side="after_thread_sync").side
    <FenceSide.AFTER: 'after'>
    """

    BEFORE = "before"
    AFTER = "after"


class Access(enum.StrEnum):
    """The kind of access to tensor memory that a tcgen05.wait waits for.

    >>> from gpudesc.intrinsics import TmemWait
    >>> TmemWait(access="ld").access
    <Access.LOAD: 'load'>
    """

    LOAD = "load"
    STORE = "store"


_ACCESS_WORDS = {Access.LOAD: "ld", Access.STORE: "st"}
_SIDES = Names(FenceSide, "side", {f"{side}_thread_sync": side for side in FenceSide})
_ACCESSES = Names(Access, "access", {word: access for access, word in _ACCESS_WORDS.items()})


def _to_side(value: FenceSide | str) -> FenceSide:
    return _SIDES(value)


def _to_access(value: Access | str) -> Access:
    return _ACCESSES(value)


@attrs.frozen(kw_only=True)
class TmemCommit(Intrinsic):
    """tcgen05.commit: `mbarrier` gets one arrival when this thread's earlier MMAs, copies and shifts are done.

    >>> from gpudesc.intrinsics import TmemCommit
    >>> print(TmemCommit(mbarrier="%done").to_ptx())
    tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%done];
    """

    mbarrier: Operand = attrs.field(metadata=SIGNALLED_MBARRIER)
    cta_group: int = attrs.field(default=1, metadata=roles.qualifier("cta_group of the work waited for", (1, 2)))
    multicast_mask: Operand | None = attrs.field(
        default=None, metadata=roles.value("a 1 for each CTA whose mbarrier is signalled", 32)
    )
    multicast_bits: int = attrs.field(default=16, metadata=MASK_BITS)
    a_read: bool = attrs.field(
        default=False,
        metadata=roles.switch("signal as soon as A is read from shared memory", needs=targets.COMMIT_OF_A_READ),
    )
    generic: bool = attrs.field(default=False, metadata=roles.switch("mbarrier is a generic address"))


_MC = flag("multicast_mask?", ".mc")
_NAME_IN_24 = "tcgen05.commit", flag("a_read", ".smem.a.read"), _MC, GROUP_IN_LLVM
_MBARRIER = Param("mbarrier", POINTER)
_A_READ = Property("a_read", "smem_a_read = {}", {False: "false", True: "true"}, default=False)


def _commit_traits(types: Mapping[str, str]) -> Traits:
    bits = 32 if types.get("multicast_mask") == "i32" else 16
    return {**pointer_traits(types.get("mbarrier")), "multicast_bits": bits}


def _commit_op(*properties: Property) -> Mlir:
    return Mlir(
        ("tcgen05.commit",),
        (Value("mbarrier", types=POINTER_TYPES), MASK_VALUE),
        properties,
        from_types=_commit_traits,
        told_by_types=("generic", "multicast_bits"),
    )


@family_of(TmemCommit)
class _TmemCommitFamily(MulticastFamily, CtaGroupFamily):
    name = "tcgen05.commit"
    effects = (Arrives("mbarrier", after=Queue.TCGEN05), Multicasts("multicast_mask"))
    ptx = Ptx(
        "tcgen05.commit",
        (
            GROUP_IN_PTX,
            ".mbarrier::arrive::one",
            flag("a_read", ".sync_restrict::shared::read::mma::a"),
            TraitText("generic", {False: ".shared::cluster", True: ""}),
            *MASK_MODIFIERS,
            ".b64",
        ),
        (bracketed("mbarrier"), MASK_SLOT),
        synonyms=MASK_SYNONYMS,
        slips=dict.fromkeys(["shared", "shared::cta"], "Write .shared::cluster, which includes this CTA's memory."),
    )
    llvm: ClassVar = {
        22: (Llvm(("tcgen05.commit", _MC, POINTER_IN_22, GROUP_IN_LLVM), (_MBARRIER, Param("multicast_mask", "i16"))),),
        24: (
            Llvm(_NAME_IN_24, (_MBARRIER,), {"multicast_mask?": False}, suffix=(POINTER_IN_24,)),
            Llvm(
                _NAME_IN_24,
                (_MBARRIER, Param("multicast_mask", MASK_TYPE)),
                {"multicast_mask?": True},
                suffix=(POINTER_IN_24, MASK_SUFFIX),
            ),
        ),
    }
    mlir: ClassVar = {22: (_commit_op(GROUP_IN_MLIR),), 24: (_commit_op(GROUP_IN_MLIR, _A_READ),)}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {**super().mistakes(form), COPY_FORM.name: [{"multicast_mask": 1 << 16, "multicast_bits": 16}]}


@attrs.frozen(kw_only=True)
class TmemFence(Intrinsic):
    """tcgen05.fence, which orders tcgen05 work with a synchronisation of threads that follows or precedes it.

    >>> from gpudesc.intrinsics import TmemFence
    >>> print(TmemFence(side="before").to_ptx())
    tcgen05.fence::before_thread_sync;
    """

    side: FenceSide = attrs.field(
        converter=_to_side, metadata=roles.qualifier("place beside the threads' synchronisation", FenceSide)
    )


@family_of(TmemFence)
class _TmemFenceFamily(Family):
    name = "tcgen05.fence"
    needs = (targets.TCGEN05,)
    ptx = Ptx(
        "tcgen05",
        (each("side", ".fence::{}_thread_sync", FenceSide),),
        marks=("fence::before_thread_sync", "fence::after_thread_sync"),
    )
    llvm = llvm.in_every_version(Llvm(("tcgen05.fence", each("side", ".{}.thread.sync", FenceSide))))
    mlir = mlir.in_every_version(
        Mlir(("tcgen05.fence",), (), (mlir.named("side", "kind", "tcgen05_fence<{}>", FenceSide),))
    )


@attrs.frozen(kw_only=True)
class TmemWait(Intrinsic):
    """tcgen05.wait::ld or ::st: waits for this thread's earlier loads, or stores, of tensor memory.

    >>> from gpudesc.intrinsics import TmemWait
    >>> print(TmemWait(access="load").to_ptx())
    tcgen05.wait::ld.sync.aligned;
    """

    access: Access = attrs.field(converter=_to_access, metadata=roles.qualifier("what is waited for", Access))


@family_of(TmemWait)
class _TmemWaitFamily(Family):
    name = "tcgen05.wait"
    needs = (targets.TCGEN05,)
    effects = (If("access", Drains(Queue.TMEM_LOADS), Drains(Queue.TMEM_STORES), equals=Access.LOAD),)
    ptx = Ptx(
        "tcgen05",
        (TraitText("access", {access: f".wait::{word}" for access, word in _ACCESS_WORDS.items()}), ".sync.aligned"),
        marks=("wait::ld", "wait::st"),
        follows={"access": "tcgen05"},
    )
    llvm = llvm.in_every_version(
        Llvm(("tcgen05.wait", TraitText("access", {access: f".{word}" for access, word in _ACCESS_WORDS.items()})))
    )
    mlir = mlir.in_every_version(
        Mlir(("tcgen05.wait",), (), (mlir.named("access", "kind", "tcgen05_wait<{}>", Access),))
    )
