"""Plain bulk copies and their completion groups."""

from collections.abc import Iterator
from typing import Any, ClassVar

import attrs

from gpudesc import targets
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import Intrinsic, Values, intrinsic
from gpudesc.intrinsics.operands import Operand, Operands, constant, role
from gpudesc.intrinsics.vocabulary import Space, ValidPattern, to_space, to_valid_pattern
from gpudesc.phrases import quote
from gpudesc.targets import Feature, Target

SIZE = rule("copy.size", "9.7.10.28", "A bulk copy moves a multiple of 16 bytes; ptxas allows at most 1,048,560")
ALIGNMENT = rule(
    "copy.alignment",
    "9.7.10.28; cuda.h for the tensor map",
    "Copies use 16-byte aligned addresses, tensor copies 128 in shared memory, and a tensor map lies on 64",
)
FORM = rule("copy.form", "9.7.10.28", "Multicast, .ignore_oob, cta_group and counts suit the copy")

LARGEST_COPY = (1 << 20) - 16
SOURCE, DESTINATION, MBARRIER = (
    role("source address", 64),
    role("destination address", 64),
    role("mbarrier to signal", 64),
)
CACHE_HINT, _SIZE = role("L2 cache policy", 64), role("bytes to copy", 32)


def size_findings(size: int) -> Iterator[Finding]:
    if size > LARGEST_COPY:
        yield SIZE.error(f"size is {size} bytes, must be at most {LARGEST_COPY}", "Split the copy.")
    if size % 16:
        yield SIZE.error(f"size is {size} bytes, must be a multiple of 16", f"Use {size & -16} or {size + 15 & -16}.")


def misaligned(values: Values, name: str, alignment: int) -> int:
    """How far past a multiple of `alignment` a value is proved to be, at least; 0 if it may be aligned."""
    return max((known.value & alignment - 1 for known in values.get(name, ())), default=0)


class Copy(Intrinsic):
    """Any copy. `_aligned` says what each address must be a multiple of."""

    __slots__ = ()
    _aligned: ClassVar[dict[str, int]] = {"dst": 16, "src": 16, "mbarrier": 8}

    def _features(self) -> Iterator[Feature]:
        yield targets.BULK_COPY

    def _operand_findings(self, values: Values, target: Target) -> Iterator[Finding]:
        for name, alignment in self._aligned.items():
            if misaligned(values, name, alignment):
                yield ALIGNMENT.error(f"{name} is not a multiple of {alignment} bytes")
        for known in values.get("size", ()):
            if known.covers(0xFFFFFFFF):
                yield from size_findings(known.value)
            elif known.value & 15:
                yield SIZE.error("size is not a multiple of 16 bytes")


@attrs.frozen(kw_only=True)
class Load(Copy):
    """What the plain and the tensor load share."""

    dst: Operand = attrs.field(metadata=DESTINATION)
    mbarrier: Operand = attrs.field(metadata=MBARRIER)
    space: Space = attrs.field(default=Space.CLUSTER, converter=to_space, metadata=role("shared memory written"))
    multicast_mask: Operand | None = attrs.field(default=None, metadata=role("a 1 for each CTA that receives", 32))
    multicast_bits: int = attrs.field(default=16, metadata=role("width of the multicast mask"))
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    valid_pattern: ValidPattern = attrs.field(
        default=ValidPattern.DISABLED, converter=to_valid_pattern, metadata=role("pattern that the mbarrier reports")
    )

    def _normalise(self, *, partial: bool = False) -> tuple[list[Finding], bool]:
        result = Copy._normalise(self, partial=partial)
        mask = self.multicast_mask
        if mask is None and self.multicast_bits == 32:
            object.__setattr__(self, "multicast_bits", 16)
        elif isinstance(mask, int) and self.multicast_bits == 16 and mask >= 0xFFFF8000:
            # A negative 16-bit mask, as LLVM prints one.
            object.__setattr__(self, "multicast_mask", mask & 0xFFFF)
        return result

    def _structure(self) -> Iterator[Finding]:
        if self.multicast_bits not in (16, 32):
            yield FORM.error(f"multicast_bits is {quote(self.multicast_bits)}, must be 16 or 32")
        elif (constant(self.multicast_mask) or 0) >> self.multicast_bits:
            yield FORM.error("multicast_mask does not fit 16 bits", "sm_107 takes multicast_bits=32.")
        if self.multicast_mask is not None and self.space is Space.CTA:
            yield FORM.error("multicast needs a shared::cluster destination, not shared::cta")

    def _features(self) -> Iterator[Feature]:
        yield targets.BULK_COPY
        if self.space is Space.CTA:
            yield targets.CTA_LOAD
        if self.multicast_bits == 32:
            yield targets.WIDE_MULTICAST
        if self.valid_pattern not in (ValidPattern.DISABLED, None):
            yield targets.VALIDITY_REPORT


@intrinsic("bulk-load")
@attrs.frozen(kw_only=True)
class BulkLoad(Load):
    """cp.async.bulk from global to shared memory. `ignore_oob` is the pair of byte counts, left and right."""

    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=_SIZE)
    ignore_oob: Operands | None = attrs.field(default=None, metadata=role("bytes to ignore at each end", 32, many=True))

    def _structure(self) -> Iterator[Finding]:
        yield from Load._structure(self)
        counts: Any = self.ignore_oob
        if counts is not None:
            if self.space is not Space.CTA:
                yield FORM.error(".ignore_oob needs a shared::cta destination")
            if self.valid_pattern not in (ValidPattern.DISABLED, None):
                yield FORM.error(".ignore_oob cannot be combined with a validity report", "Drop one of the two.")
            if len(counts) != 2 or any((constant(count) or 0) > 15 for count in counts):
                yield FORM.error(f"ignore_oob is {quote(counts)}, must be two counts from 0 to 15")

    def _features(self) -> Iterator[Feature]:
        yield from Load._features(self)
        if self.ignore_oob is not None:
            yield targets.IGNORE_OOB


@intrinsic("bulk-store")
@attrs.frozen(kw_only=True)
class BulkStore(Copy):
    """cp.async.bulk from shared to global memory."""

    dst: Operand = attrs.field(metadata=DESTINATION)
    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=_SIZE)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    byte_mask: Operand | None = attrs.field(default=None, metadata=role("a 1 for each byte of 16 to write", 16))

    def _features(self) -> Iterator[Feature]:
        yield targets.BULK_COPY
        if self.byte_mask is not None:
            yield targets.BYTE_MASK


@intrinsic("bulk-cluster-copy")
@attrs.frozen(kw_only=True)
class BulkClusterCopy(Copy):
    """cp.async.bulk from this CTA's shared memory to another's in the cluster."""

    dst: Operand = attrs.field(metadata=DESTINATION)
    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=_SIZE)
    mbarrier: Operand = attrs.field(metadata=MBARRIER)


@intrinsic("bulk-prefetch")
@attrs.frozen(kw_only=True)
class BulkPrefetch(Copy):
    """cp.async.bulk.prefetch into L2."""

    src: Operand = attrs.field(metadata=SOURCE)
    size: Operand = attrs.field(metadata=_SIZE)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)


@intrinsic("commit-group")
@attrs.frozen(kw_only=True)
class CommitGroup(Copy):
    """cp.async.bulk.commit_group."""


@intrinsic("wait-group")
@attrs.frozen(kw_only=True)
class WaitGroup(Copy):
    """cp.async.bulk.wait_group."""

    count: int = attrs.field(default=0, metadata=role("groups that may stay pending"))
    read: bool = attrs.field(default=False, metadata=role("wait only until the sources have been read"))

    def _structure(self) -> Iterator[Finding]:
        if not 0 <= (self.count or 0) < 1 << 31:
            yield FORM.error(f"count is {quote(self.count)}, must be 0 to {(1 << 31) - 1}")
