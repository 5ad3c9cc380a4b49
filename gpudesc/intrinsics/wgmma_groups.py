"""wgmma.fence, commit_group and wait_group, which order wgmma.mma_async."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from gpudesc import targets
from gpudesc.findings import Finding
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Commits, Drains, Queue
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.shared_fields import (
    pending_count_faults,
)
from gpudesc.intrinsics.wgmma import WGMMA_FORM


@attrs.frozen(kw_only=True)
class WgmmaFence(Intrinsic):
    """wgmma.fence, which orders earlier accesses to registers before the wgmmas that use them.

    >>> from gpudesc.intrinsics import WgmmaFence
    >>> print(WgmmaFence().to_ptx())
    wgmma.fence.sync.aligned;
    """


@family_of(WgmmaFence)
class _FenceFamily(Family):
    name = "wgmma.fence"
    needs = (targets.WGMMA,)
    ptx = Ptx("wgmma.fence", (".sync.aligned",), unenforced=(".aligned",))
    llvm = llvm.in_every_version(Llvm(("wgmma.fence.sync.aligned",)))
    mlir = mlir.in_every_version(Mlir(("wgmma.fence.aligned",)))


@attrs.frozen(kw_only=True)
class WgmmaCommit(Intrinsic):
    """wgmma.commit_group: the wgmmas since the last commit become one group.

    >>> from gpudesc.intrinsics import WgmmaCommit
    >>> print(WgmmaCommit().to_ptx())
    wgmma.commit_group.sync.aligned;
    """


@family_of(WgmmaCommit)
class _CommitFamily(Family):
    name = "wgmma.commit"
    needs = (targets.WGMMA,)
    effects = (Commits(Queue.WGMMAS),)
    ptx = Ptx("wgmma.commit_group", (".sync.aligned",), unenforced=(".aligned",))
    llvm = llvm.in_every_version(Llvm(("wgmma.commit_group.sync.aligned",)))
    mlir = mlir.in_every_version(Mlir(("wgmma.commit.group.sync.aligned",)))


@attrs.frozen(kw_only=True)
class WgmmaWait(Intrinsic):
    """wgmma.wait_group: waits until at most `count` groups of wgmmas are unfinished.

    >>> from gpudesc.intrinsics import WgmmaWait
    >>> print(WgmmaWait(count=1).to_ptx())
    wgmma.wait_group.sync.aligned 1;
    """

    count: int = attrs.field(default=0, metadata=roles.qualifier("groups that may stay pending", [0], most=7))


@family_of(WgmmaWait)
class _WaitFamily(Family):
    name = "wgmma.wait"
    needs = (targets.WGMMA,)
    effects = (Drains(Queue.WGMMAS, pending="count"),)
    ptx = Ptx("wgmma.wait_group", (".sync.aligned",), (PtxSlot("count"),), unenforced=(".aligned",))
    llvm = llvm.in_every_version(Llvm(("wgmma.wait_group.sync.aligned",), (Param("count", "i64", Passed.IMMEDIATE),)))
    mlir = mlir.in_every_version(Mlir(("wgmma.wait.group.sync.aligned",), (), (Property("count", "group = {} : i64"),)))

    def faults(self, form: Form) -> Iterator[Finding]:
        return pending_count_faults(form, WGMMA_FORM)

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {WGMMA_FORM.name: [{"count": -1}]}
