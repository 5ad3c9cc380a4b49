"""The check and the spellings of cta_group, and of generic pointers, for the tcgen05 instructions other than MMAs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from gpudesc import targets
from gpudesc.findings import Finding
from gpudesc.intrinsics.dialects.tables import mlir
from gpudesc.intrinsics.dialects.tables.llvm import GENERIC, SHARED
from gpudesc.intrinsics.dialects.tables.pieces import TraitText, each
from gpudesc.intrinsics.mma import MMA_CTA_GROUP, cta_group_faults
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.targets import Feature

GROUP_IN_PTX = each("cta_group", ".cta_group::{}", (1, 2))
GROUP_IN_LLVM = each("cta_group", ".cg{}", (1, 2))
GROUP_IN_MLIR = mlir.named("cta_group", "group", "cta_group<cta_{}>", (1, 2), default=1)

# An address in shared memory may be given as a generic one. LLVM 22 says so in the name, and 24 in a suffix.
POINTER = TraitText("generic", {False: SHARED, True: GENERIC})
POINTER_IN_22 = TraitText("generic", {False: ".shared", True: ""})
POINTER_IN_24 = TraitText("generic", {False: ".p3", True: ".p0"})
POINTER_TYPES = SHARED, GENERIC


def pointer_traits(mlir_type: str | None) -> Traits:
    return {"generic": mlir_type == "!llvm.ptr"}


class CtaGroupFamily(Family):
    """A family of tcgen05 instructions that have a cta_group."""

    needs: ClassVar[Sequence[Feature]] = (targets.TCGEN05,)

    def faults(self, form: Form) -> Iterator[Finding]:
        return cta_group_faults(form)

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {MMA_CTA_GROUP.name: [{"cta_group": 0}, {"cta_group": 3}]}
