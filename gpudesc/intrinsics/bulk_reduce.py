"""cp.reduce.async.bulk: a plain bulk copy that combines with its destination."""

import enum
from collections.abc import Iterator, Mapping, Sequence

import attrs

from gpudesc import targets
from gpudesc.arguments import Dtype, Names, dtype_name
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics import bulk
from gpudesc.intrinsics.base import family_of
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Completes, Copies, Enqueues, If, Memory, Queue, Reads, Writes
from gpudesc.intrinsics.model.family import Fields
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import Operand
from gpudesc.intrinsics.vocabulary import Reduction, Scope, to_optional_scope, to_reduction
from gpudesc.phrases import one_of
from gpudesc.targets import Feature

REDUCE_TYPE = rule(
    "copy.reduce-type", "9.7.10.28.4.2", "The type of a bulk reduce suits its operation and its destination"
)


class ReduceType(enum.StrEnum):
    """The type of the elements that a bulk reduce combines.

    >>> from gpudesc.intrinsics import ReduceType
    >>> ReduceType("bf16")
    <ReduceType.BF16: 'bf16'>
    """

    U32 = "u32"
    S32 = "s32"
    U64 = "u64"
    S64 = "s64"
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"
    B32 = "b32"
    B64 = "b64"


# The operations, their types in global memory, and their types in the cluster's shared memory.
_ROWS = (
    ("add", "u32 s32 u64 f16 bf16 f32 f64", "u32 s32 u64"),
    ("min max", "u32 s32 u64 s64 f16 bf16", "u32 s32"),
    ("inc dec", "u32", "u32"),
    ("and or xor", "b32 b64", "b32"),
)
_GLOBAL, _CLUSTER = "global", "shared::cluster"
_TYPES = {
    (Reduction(operation), destination): types.split()
    for operations, in_global, in_cluster in _ROWS
    for operation in operations.split()
    for destination, types in ((_GLOBAL, in_global), (_CLUSTER, in_cluster))
}
_COMPLETIONS = {_GLOBAL: ".bulk_group", _CLUSTER: bulk.SIGNAL}
_HALF_FLOATS = (ReduceType.F16, ReduceType.BF16)
_REDUCE_TYPES = Names(ReduceType, "type")


def _to_type(value: ReduceType | str | Dtype) -> ReduceType:
    return _REDUCE_TYPES(dtype_name(value))


@attrs.frozen(kw_only=True)
class BulkReduce(bulk.AnyCopy):
    """cp.reduce.async.bulk from shared into global memory or, with an `mbarrier`, into a CTA of the cluster.

    An add of f16 or bf16 always has `noftz`.

    >>> from gpudesc.intrinsics import BulkReduce
    >>> print(BulkReduce(dst="%sum", src="%tile", size=256, reduction="add", type="f16").to_ptx())
    cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16 [%sum], [%tile], 256;
    """

    dst: Operand = attrs.field(metadata=bulk.DESTINATION)
    src: Operand = attrs.field(metadata=bulk.SOURCE)
    size: Operand = attrs.field(metadata=bulk.COPY_SIZE)
    reduction: Reduction = attrs.field(
        converter=to_reduction, metadata=roles.qualifier("how it combines with the destination", Reduction)
    )
    type: ReduceType = attrs.field(converter=_to_type, metadata=roles.qualifier("type of the elements", ReduceType))
    mbarrier: Operand | None = attrs.field(default=None, metadata=bulk.SIGNALLED_MBARRIER)
    cache_hint: Operand | None = attrs.field(default=None, metadata=bulk.CACHE_HINT)
    noftz: bool = attrs.field(default=False, metadata=roles.switch("keep subnormal numbers"))
    scope: Scope | None = attrs.field(default=None, converter=to_optional_scope, metadata=bulk.SCOPE)


@family_of(BulkReduce)
class _BulkReduceFamily(bulk.CopyFamily):
    name = "bulk-reduce"
    listed_as = "bulk-copy"
    effects = (
        Copies("src", "dst", size="size", reduction="reduction"),
        Reads("src", Memory.SHARED),
        If("mbarrier?", Writes("dst", Memory.SHARED), Writes("dst", Memory.GLOBAL)),
        If("mbarrier?", Completes("mbarrier"), Enqueues(Queue.BULK_COPIES)),
    )
    ptx = Ptx(
        "cp.reduce.async.bulk",
        (
            *bulk.RELAXED,
            each("destination", ".{}", _COMPLETIONS),
            ".shared::cta",
            each("completion", "{}", _COMPLETIONS.values()),
            bulk.HINTED,
            each("reduction", ".{}", Reduction),
            flag("noftz", ".noftz"),
            each("type", ".{}", ReduceType),
        ),
        (bracketed("dst"), bracketed("src"), PtxSlot("size"), bracketed("mbarrier", optional=True), bulk.HINT_SLOT),
    )

    def settle(self, fields: Fields) -> tuple[Finding, ...]:
        if fields["reduction"] is Reduction.ADD and fields["type"] in _HALF_FLOATS:
            fields["noftz"] = True
        return ()

    def derived(self, form: Form) -> Traits:
        destination = _CLUSTER if form.has("mbarrier") else _GLOBAL
        return {**super().derived(form), "destination": destination, "completion": _COMPLETIONS[destination]}

    def faults(self, form: Form) -> Iterator[Finding]:
        reduction, element = form.get("reduction", Reduction), form.get("type", ReduceType)
        if form.has("mbarrier"):
            yield from bulk.cluster_scope_faults(form)
            if form.has("cache_hint"):
                yield bulk.COPY_FORM.error("a cache hint needs a destination in global memory")
        if not (reduction and element):
            return
        destination = str(form.traits["destination"])
        if element not in (types := _TYPES[reduction, destination]):
            yield REDUCE_TYPE.error(f"type is {element}, must be {one_of(types)} for {reduction} into {destination}")
        elif form.flag("noftz") and not (reduction is Reduction.ADD and element in (*_HALF_FLOATS, ReduceType.F32)):
            yield REDUCE_TYPE.error(f"noftz needs an add of f16, bf16 or f32, not {reduction} of {element}")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        yield from super().spelling_faults(form, spelled)
        if any(spelled.traits[trait] not in (None, form.traits[trait]) for trait in ("destination", "completion")):
            hint = f".global takes .bulk_group; .shared::cluster takes {bulk.SIGNAL} and an mbarrier."
            yield SIGNATURE.error("the destination, the completion and the operands disagree", hint)
        if form.flag("noftz") and not spelled.flag("noftz"):
            yield SIGNATURE.error(f"an add of {form.traits['type']} needs .noftz")

    def features(self, form: Form) -> Iterator[Feature]:
        yield from super().features(form)
        if form.flag("noftz") and form.get("type", ReduceType) is ReduceType.F32:
            yield targets.NOFTZ_F32

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {**super().mistakes(form), REDUCE_TYPE.name: [{"reduction": Reduction.INC, "type": ReduceType.S32}]}
