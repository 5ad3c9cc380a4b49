"""cp.async.bulk without a tensor map, its completion groups, and what all copies share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from gpudesc import targets
from gpudesc.findings import Finding, explain, rule
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import GLOBAL, SHARED, SHARED_CLUSTER, Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, Synonym, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import (
    Commits,
    Completes,
    Copies,
    Drains,
    Enqueues,
    Memory,
    Multicasts,
    Queue,
    Reads,
    Writes,
)
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, ValueFault
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.judge import misalignment
from gpudesc.intrinsics.model.operands import Operand, Operands, constant
from gpudesc.intrinsics.model.shared_fields import (
    MASK_BITS,
    MASK_MODIFIERS,
    MASK_SLOT,
    MASK_SUFFIX,
    MASK_SYNONYMS,
    MASK_TYPE,
    MASK_VALUE,
    MASK_WIDTHS,
    pending_count_faults,
)
from gpudesc.intrinsics.vocabulary import (
    CacheHint,
    Scope,
    Space,
    ValidPattern,
    to_optional_scope,
    to_space,
    to_valid_pattern,
)
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Feature, Target

SIZE = rule("copy.size", "9.7.10.28", "A bulk copy moves a multiple of 16 bytes; ptxas allows at most 1,048,560")
COPY_FORM = rule("copy.form", "9.7.10.28", "Multicast, .ignore_oob, cta_group and counts suit the copy")

explain(
    SIZE,
    why="""A bulk copy moves whole chunks of 16 bytes, and the ISA leaves any other size undefined. ptxas checks only a
        constant. The usual causes are a size in elements, and the tail of an array.""",
    example="""
        - gpudesc intrinsic 'cp.async.bulk.global.shared::cta.bulk_group [%dst], [%src], 1000;'
        + gpudesc intrinsic 'cp.async.bulk.global.shared::cta.bulk_group [%dst], [%src], 992;'
    """,
    fix="Copy a multiple of 16 bytes, and let threads move the rest. A tensor copy handles a tensor's edge by itself.",
    exceptions="A size in a register is judged only if `scan` knows its low bits.",
)

UNIT = 16
LARGEST_COPY = (1 << 20) - UNIT
_MOST_IGNORED = 15

# Fields that several copies have.

SOURCE = roles.address("source address", aligned=UNIT)
DESTINATION = roles.address("destination address", aligned=UNIT)
SIGNALLED_MBARRIER = roles.mbarrier("mbarrier to signal")
CACHE_HINT = roles.value("L2 cache policy", 64, named=dict(CacheHint.__members__))
COPY_SIZE = roles.value("bytes to copy", 32, checked=True)
SCOPE = roles.qualifier("makes the copy relaxed, for these threads", (None, *Scope), needs=targets.RELAXED_COPY)
KEEP_IN_L2 = roles.switch("keep the data in L2 for as long as can be", needs=targets.EVICT_LAST)

# Their spellings in PTX.

SIGNAL = ".mbarrier::complete_tx::bytes"
TO_SHARED = each("space", ".shared::{}", Space), ".global"
VALIDITY = each("valid_pattern", ".mbarrier::report::validity::{}", ValidPattern, [ValidPattern.DISABLED])
HINTED = flag("cache_hint?", ".L2::cache_hint")
RELAXED = flag("relaxed", ".relaxed"), each("scope", ".{}", Scope, [None])
EVICTION = flag("evict_last", ".L2::evict_last")
_B128 = flag("b128", ".b128")
_WEAK = Synonym(".weak", {"relaxed": False}, needs=targets.RELAXED_COPY)
LOAD_SYNONYMS = (
    *MASK_SYNONYMS,
    Synonym(".mbarrier::report::disabled", {"valid_pattern": ValidPattern.DISABLED}, needs=targets.VALIDITY_REPORT),
)
HINT_SLOT = PtxSlot("cache_hint", optional=True)
_DST_SRC_SIZE = bracketed("dst"), bracketed("src"), PtxSlot("size")

# In LLVM IR.

IN_CLUSTER, IN_CTA = {"space": Space.CLUSTER}, {"space": Space.CTA}
TO_CLUSTER = Param("dst", SHARED_CLUSTER), Param("mbarrier", SHARED)
TO_CTA = Param("dst", SHARED), Param("mbarrier", SHARED)
HINT, USE_HINT = Param("cache_hint", "i64", Passed.PADDED), Param("cache_hint", "i1", Passed.FLAG)
PATTERN = llvm.choice("valid_pattern", ValidPattern)
PRIORITY = llvm.choice("evict_last", (False, True))
_USE_MASK = Param("multicast_mask", "i1", Passed.FLAG)
MASK_AND_HINT_22 = Param("multicast_mask", "i16", Passed.PADDED), HINT, _USE_MASK, USE_HINT
MASK_AND_HINT_24 = Param("multicast_mask", MASK_TYPE, Passed.PADDED), HINT, _USE_MASK, USE_HINT
_FROM_GLOBAL = Param("src", GLOBAL), Param("size", "i32")
_FROM_SHARED = Param("src", SHARED), Param("size", "i32")

# In MLIR.

HINT_VALUE = Value("cache_hint", "l2_cache_hint")


def size_findings(size: int, rounding_hint: str | None = None) -> Iterator[Finding]:
    if size > LARGEST_COPY:
        yield SIZE.error(f"size is {size} bytes, must be at most {LARGEST_COPY}", "Split the copy.")
    if size % UNIT:
        below = size - size % UNIT
        hint = rounding_hint or f"Use {below} or {below + UNIT}."
        yield SIZE.error(f"size is {size} bytes, must be a multiple of {UNIT}", hint)


class AnyCopy(Intrinsic):
    """The base class of the bulk copies, with or without a tensor map, and of their commit and wait."""

    __slots__ = ()


def cluster_scope_faults(form: Form) -> Iterator[Finding]:
    if (scope := form.get("scope", Scope)) in (Scope.GPU, Scope.SYS):
        yield COPY_FORM.error(f"scope is {scope}, must be cta or cluster for a copy between CTAs")


def eviction_faults(form: Form) -> Iterator[Finding]:
    if form.flag("evict_last") and form.has("cache_hint"):
        yield COPY_FORM.error("evict_last cannot be combined with a cache hint", "Drop one of the two.")


class CopyFamily(Family):
    """The rules that all bulk copies share. A copy with a scope is relaxed, which PTX spells .relaxed and .b128."""

    needs = (targets.BULK_COPY,)

    def derived(self, form: Form) -> Traits:
        return dict.fromkeys(("relaxed", "b128"), form.shared.flag("scope"))

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        if spelled.get("relaxed", bool) not in (None, form.flag("relaxed")):
            yield SIGNATURE.error(".relaxed and a scope go together", "Write both, as in .relaxed.cta, or neither.")
        elif spelled.get("b128", bool) not in (None, form.flag("b128")):
            yield SIGNATURE.error("a relaxed copy needs .b128, and no other takes it")

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        for size in values.get("size", ()):
            if size.mask.bit_count() == self.operands["size"].width:
                yield from (("size", finding) for finding in size_findings(size.value))
            elif misalignment({"size": [size]}, "size", UNIT):
                yield "size", SIZE.error(f"size is not a multiple of {UNIT} bytes")

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {SIZE.name: [{"size": 8}, {"size": LARGEST_COPY + UNIT}]} if form.shared.has("size") else {}


@attrs.frozen(kw_only=True)
class AnyLoad(AnyCopy):
    """The fields that `BulkLoad` and `TensorLoad` share."""

    dst: Operand = attrs.field(metadata=DESTINATION)
    mbarrier: Operand = attrs.field(metadata=SIGNALLED_MBARRIER)
    space: Space = attrs.field(
        default=Space.CLUSTER,
        converter=to_space,
        metadata=roles.qualifier("shared memory written", Space, needs={Space.CTA: targets.CTA_LOAD}),
    )
    multicast_mask: Operand | None = attrs.field(
        default=None, metadata=roles.value("a 1 for each CTA that receives", 32)
    )
    multicast_bits: int = attrs.field(default=16, metadata=MASK_BITS)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    valid_pattern: ValidPattern = attrs.field(
        default=ValidPattern.DISABLED,
        converter=to_valid_pattern,
        metadata=roles.qualifier("pattern that the mbarrier reports", ValidPattern, needs=targets.VALIDITY_REPORT),
    )


def _has_report(form: Form) -> bool:
    return form.get("valid_pattern", ValidPattern) not in (ValidPattern.DISABLED, None)


class MulticastFamily(Family):
    """For an instruction whose `multicast_mask` has the 16 or 32 bits that `multicast_bits` says."""

    def settle(self, fields: Fields) -> Iterator[Finding]:
        """The field holds 32 bits, of which a 16-bit mask uses the lower half."""
        mask, half = constant(fields["multicast_mask"]), 1 << 16
        if fields["multicast_mask"] is None and fields["multicast_bits"] == 32:
            fields["multicast_bits"] = 16
        if mask is None or fields["multicast_bits"] != 16:
            return
        if mask >= (1 << 32) - half // 2:
            # A negative 16-bit mask, as LLVM prints one.
            fields["multicast_mask"] = mask % half
        elif mask >= half:
            yield COPY_FORM.error("multicast_mask does not fit 16 bits", "sm_107 takes multicast_bits=32.")

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if (bits := form.number("multicast_bits")) not in MASK_WIDTHS:
            yield COPY_FORM.error(f"multicast_bits is {quote(bits)}, must be {one_of(MASK_WIDTHS)}")

    def width_of(self, form: Form, operand: str) -> int:
        if operand == "multicast_mask":
            return form.number("multicast_bits") or 16
        return super().width_of(form, operand)


class LoadFamily(MulticastFamily, CopyFamily):
    """The rules that plain and tensor loads share."""

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if form.has("multicast_mask") and form.get("space", Space) is Space.CTA:
            yield COPY_FORM.error("multicast needs a shared::cluster destination, not shared::cta")


@attrs.frozen(kw_only=True)
class BulkLoad(AnyLoad):
    """cp.async.bulk from global to shared memory. `ignore_oob` is the pair of byte counts, left and right.

    >>> from gpudesc.intrinsics import BulkLoad
    >>> print(BulkLoad(dst="%tile", src="%data", size=256, mbarrier="%full").to_ptx())
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%tile], [%data], 256, [%full];
    """

    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=COPY_SIZE)
    ignore_oob: Operands | None = attrs.field(
        default=None, metadata=roles.values("bytes to ignore at each end", 32, checked=True, needs=targets.IGNORE_OOB)
    )
    scope: Scope | None = attrs.field(default=None, converter=to_optional_scope, metadata=SCOPE)


_TO_CLUSTER_NAME, _TO_CTA_NAME = ("cp.async.bulk.global.to.shared.cluster",), ("cp.async.bulk.global.to.shared.cta",)
_IGNORED = Param("ignore_oob", "i32", Passed.PADDED, length=lambda form: 2)
_USE_IGNORED = Param("ignore_oob", "i1", Passed.FLAG)


def _loads_24(*scope: Param) -> tuple[Llvm, ...]:
    """With a parameter for the scope, the relaxed ones."""
    ending, when = ".relaxed" if scope else "", {"relaxed": bool(scope)}
    to_cluster = *TO_CLUSTER, *_FROM_GLOBAL, *MASK_AND_HINT_24, *scope, PATTERN
    to_cta = *TO_CTA, *_FROM_GLOBAL, _IGNORED, HINT, USE_HINT, _USE_IGNORED, *scope, PATTERN
    return (
        Llvm((*_TO_CLUSTER_NAME, ending), to_cluster, {**IN_CLUSTER, **when}, suffix=(MASK_SUFFIX,)),
        Llvm((*_TO_CTA_NAME, ending), to_cta, {**IN_CTA, **when}),
    )


@family_of(BulkLoad)
class _BulkLoadFamily(LoadFamily):
    name = "bulk-load"
    listed_as = "bulk-copy"
    effects = (
        Copies("src", "dst", size="size"),
        Reads("src", Memory.GLOBAL),
        Writes("dst", Memory.SHARED),
        Completes("mbarrier"),
        Multicasts("multicast_mask"),
    )
    ptx = Ptx(
        "cp.async.bulk",
        (*RELAXED, *TO_SHARED, SIGNAL, VALIDITY, *MASK_MODIFIERS, HINTED, flag("ignore_oob?", ".ignore_oob"), _B128),
        (
            *_DST_SRC_SIZE,
            PtxSlot("ignore_oob", optional=True, length=lambda form: 2),
            bracketed("mbarrier"),
            MASK_SLOT,
            HINT_SLOT,
        ),
        synonyms=(*LOAD_SYNONYMS, _WEAK),
    )
    llvm: ClassVar = {
        22: (
            Llvm(_TO_CLUSTER_NAME, (*TO_CLUSTER, *_FROM_GLOBAL, *MASK_AND_HINT_22), IN_CLUSTER),
            Llvm(_TO_CTA_NAME, (*TO_CTA, *_FROM_GLOBAL, HINT, USE_HINT), IN_CTA),
        ),
        24: (*_loads_24(), *_loads_24(llvm.choice("scope", Scope))),
    }
    upgraded: ClassVar = {22: (Llvm(_TO_CLUSTER_NAME, (*TO_CTA, *_FROM_GLOBAL, *MASK_AND_HINT_22), IN_CLUSTER),)}
    mlir = mlir.in_every_version(
        Mlir(
            ("cp.async.bulk.shared.cluster.global",),
            (
                Value("dst", types=(SHARED_CLUSTER, SHARED)),
                *mlir.positional("src mbarrier size"),
                MASK_VALUE,
                HINT_VALUE,
            ),
            has_segments=True,
            typed=("dst", "src"),
            from_types=lambda types: IN_CTA if types.get("dst") == "!llvm.ptr<3>" else IN_CLUSTER,
            told_by_types=("space",),
        )
    )

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if not form.has("ignore_oob"):
            return
        if form.get("space", Space) is not Space.CTA:
            yield COPY_FORM.error(".ignore_oob needs a shared::cta destination")
        if _has_report(form):
            yield COPY_FORM.error(".ignore_oob cannot be combined with a validity report", "Drop one of the two.")
        if form.length("ignore_oob") != 2:
            yield COPY_FORM.error(f"ignore_oob has {form.length('ignore_oob')} counts, must have 2: left and right")

    def features(self, form: Form) -> Iterator[Feature]:
        yield from super().features(form)
        if form.flag("scope") and form.get("space", Space) is Space.CLUSTER:
            yield targets.RELAXED_CLUSTER_LOAD

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        yield from super().value_faults(form, values, target)
        for name in ("ignore_oob[0]", "ignore_oob[1]"):
            if any(count.value > _MOST_IGNORED for count in values.get(name, ())):
                yield "ignore_oob", COPY_FORM.error(f"{name} is above {_MOST_IGNORED}, must be 0 to {_MOST_IGNORED}")

    def sample_settings(self) -> Iterator[Fields]:
        for ignored in (None, ("%left", "%right")):
            yield {"ignore_oob": ignored, "scope": None}
            yield {"ignore_oob": ignored, "valid_pattern": ValidPattern.DISABLED}
        yield {"ignore_oob": None, "scope": Scope.GPU, "valid_pattern": ValidPattern.PER_ELEMENT_FF}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {**super().mistakes(form), COPY_FORM.name: [{"space": Space.CTA, "multicast_mask": 3}]}


@attrs.frozen(kw_only=True)
class BulkStore(AnyCopy):
    """cp.async.bulk from shared to global memory. `CommitGroup` and `WaitGroup` wait for it.

    >>> from gpudesc.intrinsics import BulkStore
    >>> print(BulkStore(dst="%data", src="%tile", size=256).to_ptx())
    cp.async.bulk.global.shared::cta.bulk_group [%data], [%tile], 256;
    """

    dst: Operand = attrs.field(metadata=DESTINATION)
    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=COPY_SIZE)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    byte_mask: Operand | None = attrs.field(
        default=None, metadata=roles.value("a 1 for each byte of 16 to write", 16, needs=targets.BYTE_MASK)
    )
    scope: Scope | None = attrs.field(default=None, converter=to_optional_scope, metadata=SCOPE)


@family_of(BulkStore)
class _BulkStoreFamily(CopyFamily):
    name = "bulk-store"
    listed_as = "bulk-copy"
    effects = (
        Copies("src", "dst", size="size"),
        Reads("src", Memory.SHARED),
        Writes("dst", Memory.GLOBAL),
        Enqueues(Queue.BULK_COPIES),
    )
    ptx = Ptx(
        "cp.async.bulk",
        (*RELAXED, ".global", ".shared::cta", ".bulk_group", HINTED, flag("byte_mask?", ".cp_mask"), _B128),
        (*_DST_SRC_SIZE, HINT_SLOT, PtxSlot("byte_mask", optional=True)),
        marks=("bulk_group", "global shared::cta"),
        synonyms=(_WEAK,),
    )
    llvm = llvm.in_every_version(
        Llvm(
            ("cp.async.bulk.shared.cta.to.global", flag("byte_mask?", ".bytemask")),
            (Param("dst", GLOBAL), *_FROM_SHARED, HINT, USE_HINT, Param("byte_mask", "i16")),
        )
    )
    mlir = mlir.in_every_version(
        Mlir(
            ("cp.async.bulk.global.shared.cta",),
            (*mlir.positional("dst src size"), HINT_VALUE, Value("byte_mask", "byte_mask")),
            has_segments=True,
            typed=("dst", "src"),
        )
    )


@attrs.frozen(kw_only=True)
class BulkClusterCopy(AnyCopy):
    """cp.async.bulk from this CTA's shared memory to another's in the cluster.

    >>> from gpudesc.intrinsics import BulkClusterCopy
    >>> print(BulkClusterCopy(dst="%peer", src="%own", size=256, mbarrier="%full").to_ptx())
    cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%peer], [%own], 256, [%full];
    """

    dst: Operand = attrs.field(metadata=DESTINATION)
    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=COPY_SIZE)
    mbarrier: Operand = attrs.field(metadata=SIGNALLED_MBARRIER)
    scope: Scope | None = attrs.field(default=None, converter=to_optional_scope, metadata=SCOPE)


@family_of(BulkClusterCopy)
class _BulkClusterCopyFamily(CopyFamily):
    name = "bulk-cluster-copy"
    listed_as = "bulk-copy"
    effects = (
        Copies("src", "dst", size="size"),
        Reads("src", Memory.SHARED),
        Writes("dst", Memory.SHARED),
        Completes("mbarrier"),
    )
    ptx = Ptx(
        "cp.async.bulk",
        (*RELAXED, ".shared::cluster", ".shared::cta", SIGNAL, _B128),
        (*_DST_SRC_SIZE, bracketed("mbarrier")),
        marks=("shared::cluster shared::cta", "shared::cta shared::cluster"),
        synonyms=(_WEAK,),
    )
    llvm = llvm.in_every_version(Llvm(("cp.async.bulk.shared.cta.to.cluster",), (*TO_CLUSTER, *_FROM_SHARED)))
    upgraded: ClassVar = {22: (Llvm(("cp.async.bulk.shared.cta.to.cluster",), (*TO_CTA, *_FROM_SHARED)),)}
    mlir = mlir.in_every_version(
        Mlir(
            ("cp.async.bulk.shared.cluster.shared.cta",), mlir.positional("dst src mbarrier size"), typed=("dst", "src")
        )
    )

    def faults(self, form: Form) -> Iterator[Finding]:
        return cluster_scope_faults(form)


@attrs.frozen(kw_only=True)
class BulkPrefetch(AnyCopy):
    """cp.async.bulk.prefetch, which brings bytes of global memory into the L2 cache.

    >>> from gpudesc.intrinsics import BulkPrefetch
    >>> print(BulkPrefetch(src="%data", size=1024).to_ptx())
    cp.async.bulk.prefetch.L2.global [%data], 1024;
    """

    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=COPY_SIZE)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    evict_last: bool = attrs.field(default=False, metadata=KEEP_IN_L2)


_PREFETCH = Llvm(("cp.async.bulk.prefetch.L2",), (*_FROM_GLOBAL, HINT, USE_HINT))
_PREFETCH_WITH_PRIORITY = Llvm(
    ("cp.async.bulk.prefetch.evict.priority",), (*_FROM_GLOBAL, PRIORITY), {"evict_last": True}
)


@family_of(BulkPrefetch)
class _BulkPrefetchFamily(CopyFamily):
    name = "bulk-prefetch"
    listed_as = "bulk-copy"
    ptx = Ptx(
        "cp.async.bulk.prefetch", (".L2.global", HINTED, EVICTION), (bracketed("src"), PtxSlot("size"), HINT_SLOT)
    )
    llvm: ClassVar = {22: (_PREFETCH,), 24: (_PREFETCH_WITH_PRIORITY, _PREFETCH)}
    mlir = mlir.in_every_version(
        Mlir(("cp.async.bulk.prefetch",), (*mlir.positional("src size"), HINT_VALUE), typed=("src",))
    )

    def faults(self, form: Form) -> Iterator[Finding]:
        return eviction_faults(form)


@attrs.frozen(kw_only=True)
class CommitGroup(AnyCopy):
    """cp.async.bulk.commit_group: this thread's bulk stores since the last commit become one group.

    >>> from gpudesc.intrinsics import CommitGroup
    >>> print(CommitGroup().pack(22))
    call void @llvm.nvvm.cp.async.bulk.commit.group()
    """


@family_of(CommitGroup)
class _CommitGroupFamily(CopyFamily):
    name = "commit-group"
    effects = (Commits(Queue.BULK_COPIES),)
    ptx = Ptx("cp.async.bulk.commit_group")
    llvm = llvm.in_every_version(Llvm(("cp.async.bulk.commit.group",)))
    mlir = mlir.in_every_version(Mlir(("cp.async.bulk.commit.group",)))


@attrs.frozen(kw_only=True)
class WaitGroup(AnyCopy):
    """cp.async.bulk.wait_group: waits until at most `count` of this thread's groups are unfinished.

    >>> from gpudesc.intrinsics import WaitGroup
    >>> print(WaitGroup(count=1, read=True).to_ptx())
    cp.async.bulk.wait_group.read 1;
    """

    count: int = attrs.field(default=0, metadata=roles.qualifier("groups that may stay pending", [0], most=63))
    read: bool = attrs.field(default=False, metadata=roles.switch("wait only until the sources have been read"))


@family_of(WaitGroup)
class _WaitGroupFamily(CopyFamily):
    name = "wait-group"
    effects = (Drains(Queue.BULK_COPIES, pending="count"),)
    ptx = Ptx("cp.async.bulk.wait_group", (flag("read", ".read"),), (PtxSlot("count"),))
    llvm = llvm.in_every_version(
        Llvm(("cp.async.bulk.wait.group", flag("read", ".read")), (Param("count", "i32", Passed.IMMEDIATE),))
    )
    mlir = mlir.in_every_version(
        Mlir(("cp.async.bulk.wait_group",), (), (mlir.unit("read", "read"), Property("count", "group = {} : i32")))
    )

    def faults(self, form: Form) -> Iterator[Finding]:
        return pending_count_faults(form, COPY_FORM)
