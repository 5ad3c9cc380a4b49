"""Tensor copies (TMA): load, prefetch, store and reduce."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import attrs

from gpudesc import targets
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import Values, intrinsic
from gpudesc.intrinsics.bulk import ALIGNMENT, CACHE_HINT, FORM, SOURCE, Copy, Load, misaligned
from gpudesc.intrinsics.operands import Operand, Operands, constant, role
from gpudesc.intrinsics.vocabulary import Mode, Reduction, Space, to_mode, to_reduction
from gpudesc.phrases import count, one_of, quote
from gpudesc.targets import Feature, Target

MODE = rule("copy.mode", "9.7.10.28.5", "The mode exists for this direction of copy")
RANK = rule("copy.rank", "9.7.10.28.5", "The numbers of coordinates and offsets suit the mode and rank")
OFFSET = rule("copy.offset", "5.5.4, 5.5.5", "im2col offsets, wHalo and wOffset are in range")
COORDINATE = rule("copy.coordinate", "9.7.10.28.5.1", "A store or reduce starts at non-negative coordinates")

FOUR_ROWS = (Mode.TILE_GATHER4, Mode.TILE_SCATTER4)
WIDE_MODES = (Mode.IM2COL_W, Mode.IM2COL_W_128)
READ_MODES = (Mode.TILE, Mode.IM2COL, *WIDE_MODES, Mode.TILE_GATHER4)
REDUCE_MODES = (Mode.TILE, Mode.IM2COL, Mode.IM2COL_W)
STORE_MODES = (*REDUCE_MODES, Mode.TILE_SCATTER4)

_MAP = role("address of the tensor map", 64)
_COORDINATES = role("start, innermost first", 32, signed=True, many=True)
_OFFSETS = role("im2col offsets, or wHalo and wOffset", 16, many=True)
_MODE = role("how the box walks the tensor")


def coordinate_count(mode: Mode, rank: int) -> int:
    return 5 if mode in FOUR_ROWS else rank


def ranks(mode: Mode) -> range:
    return range(2, 3) if mode in FOUR_ROWS else range(1 if mode is Mode.TILE else 3, 6)


def offset_limits(mode: Mode, rank: int) -> Sequence[int]:
    """For each offset that a load or prefetch takes, the number that it must stay below."""
    if mode is Mode.IM2COL:
        return [{3: 1 << 16, 4: 256}.get(rank, 32)] * (rank - 2)
    return {Mode.IM2COL_W: (512, 32), Mode.IM2COL_W_128: (32, 32)}.get(mode, ())


class TensorCopy(Copy):
    """Any copy through a tensor map. Gather and scatter take one column and then four rows as coordinates."""

    __slots__ = ()
    _modes: ClassVar[tuple[Mode, ...]] = READ_MODES
    _aligned: ClassVar[dict[str, int]] = Copy._aligned | {"tensor_map": 64}

    @property
    def rank(self) -> int:
        own: Any = self
        return 2 if own.mode in FOUR_ROWS else len(own.coordinates)

    def _structure(self) -> Iterator[Finding]:
        own: Any = self
        mode, given = own.mode, len(own.coordinates)
        if mode not in self._modes:
            yield MODE.error(f"mode is {mode}, must be {one_of(self._modes)} for a {self.family}")
        wanted = [coordinate_count(mode, rank) for rank in ranks(mode)]
        if given not in wanted:
            yield RANK.error(f"{count(given, 'coordinate')} given, mode {mode} needs {one_of(wanted)}")
        elif hasattr(own, "offsets"):
            limits = offset_limits(mode, self.rank)
            if len(own.offsets) != len(limits):
                yield RANK.error(f"{count(len(own.offsets), 'offset')} given, {self.rank}d {mode} needs {len(limits)}")

    def _operand_findings(self, values: Values, target: Target) -> Iterator[Finding]:
        yield from Copy._operand_findings(self, values, target)
        own: Any = self
        for name in ("dst", "src"):
            if misaligned(values, name, 128) and not misaligned(values, name, 16):
                yield ALIGNMENT.warning(f"{name} should be a multiple of 128 bytes for a tensor copy")
        if hasattr(own, "offsets"):
            for index, (offset, limit) in enumerate(zip(own.offsets, offset_limits(own.mode, self.rank), strict=False)):
                if (constant(offset) or 0) >= limit:
                    yield OFFSET.error(
                        f"offsets[{index}] is {offset}, must be below {limit} for {self.rank}d {own.mode}"
                    )
        elif not (own.mode is Mode.TILE_SCATTER4 and target in targets.WIDE_STORE):
            for index, coordinate in enumerate(own.coordinates):
                if (constant(coordinate) or 0) < 0:
                    yield COORDINATE.error(f"coordinates[{index}] is {coordinate}; only loads may start below 0")

    def _features(self) -> Iterator[Feature]:
        mode, space = getattr(self, "mode", None), getattr(self, "space", None)
        yield targets.BULK_COPY
        if mode is Mode.IM2COL_W and self._modes is not READ_MODES:
            yield targets.WIDE_STORE
        elif space is Space.CTA and mode in (Mode.IM2COL_W, Mode.TILE_GATHER4):
            yield targets.CTA_LOAD_MODES
        elif mode not in (Mode.TILE, Mode.IM2COL):
            yield targets.MORE_COPY_MODES


@intrinsic("tensor-load")
@attrs.frozen(kw_only=True)
class TensorLoad(Load, TensorCopy):
    """cp.async.bulk.tensor from global to shared memory."""

    tensor_map: Operand = attrs.field(metadata=_MAP)
    coordinates: Operands = attrs.field(metadata=_COORDINATES)
    mode: Mode = attrs.field(default=Mode.TILE, converter=to_mode, metadata=_MODE)
    offsets: Operands = attrs.field(default=(), metadata=_OFFSETS)
    cta_group: int | None = attrs.field(default=None, metadata=role("2 lets the mbarrier lie in the peer CTA"))

    def _structure(self) -> Iterator[Finding]:
        yield from Load._structure(self)
        yield from TensorCopy._structure(self)
        if self.cta_group not in (None, 1, 2):
            yield FORM.error(f"cta_group is {quote(self.cta_group)}, must be 1, 2 or left out")

    def _features(self) -> Iterator[Feature]:
        yield from dict.fromkeys([*Load._features(self), *TensorCopy._features(self)])
        if self.cta_group:
            yield targets.LOAD_CTA_GROUP


@intrinsic("tensor-prefetch")
@attrs.frozen(kw_only=True)
class TensorPrefetch(TensorCopy):
    """cp.async.bulk.prefetch.tensor into L2."""

    tensor_map: Operand = attrs.field(metadata=_MAP)
    coordinates: Operands = attrs.field(metadata=_COORDINATES)
    mode: Mode = attrs.field(default=Mode.TILE, converter=to_mode, metadata=_MODE)
    offsets: Operands = attrs.field(default=(), metadata=_OFFSETS)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)


@attrs.frozen(kw_only=True)
class TensorWrite(TensorCopy):
    """What store and reduce share."""

    src: Operand = attrs.field(metadata=SOURCE)
    tensor_map: Operand = attrs.field(metadata=_MAP)
    coordinates: Operands = attrs.field(metadata=_COORDINATES)
    mode: Mode = attrs.field(default=Mode.TILE, converter=to_mode, metadata=_MODE)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)


@intrinsic("tensor-store")
@attrs.frozen(kw_only=True)
class TensorStore(TensorWrite):
    """cp.async.bulk.tensor from shared to global memory."""

    _modes: ClassVar[tuple[Mode, ...]] = STORE_MODES


@intrinsic("tensor-reduce")
@attrs.frozen(kw_only=True)
class TensorReduce(TensorWrite):
    """cp.reduce.async.bulk.tensor from shared into global memory."""

    _modes: ClassVar[tuple[Mode, ...]] = REDUCE_MODES

    reduction: Reduction = attrs.field(converter=to_reduction, metadata=role("how it combines with global memory"))
