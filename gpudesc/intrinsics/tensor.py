"""Tensor copies (TMA): load, prefetch, store and reduce."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import attrs

from gpudesc import targets
from gpudesc.bits.known import signed
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics import bulk
from gpudesc.intrinsics.base import family_of
from gpudesc.intrinsics.bulk import (
    CACHE_HINT,
    COPY_FORM,
    HINT,
    HINT_SLOT,
    HINT_VALUE,
    HINTED,
    SOURCE,
    USE_HINT,
    AnyCopy,
    AnyLoad,
)
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import GENERIC, SHARED, Llvm, Param
from gpudesc.intrinsics.dialects.tables.mlir import PREDICATE, Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import TraitText, each
from gpudesc.intrinsics.dialects.tables.ptx import OperandShape, Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import overrides, roles
from gpudesc.intrinsics.model.effects import Completes, Copies, Enqueues, Memory, Multicasts, Queue, Reads, Writes
from gpudesc.intrinsics.model.family import Fields, OperandValues, ValueFault
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.judge import ALIGNMENT, misalignment
from gpudesc.intrinsics.model.operands import Operand, Operands
from gpudesc.intrinsics.model.shared_fields import (
    MASK_MODIFIERS,
    MASK_SLOT,
    MASK_SUFFIX,
    MASK_VALUE,
    MASK_WIDTHS,
)
from gpudesc.intrinsics.vocabulary import Mode, Reduction, Space, ValidPattern, to_mode, to_reduction
from gpudesc.phrases import count, one_of, quote
from gpudesc.targets import Feature, Target

MODE = rule("copy.mode", "9.7.10.28.5", "The mode exists for this direction of copy")
COPY_RANK = rule("copy.rank", "9.7.10.28.5", "The numbers of coordinates and offsets suit the mode and rank")
OFFSET = rule("copy.offset", "5.5.4, 5.5.5", "im2col offsets, wHalo and wOffset are in range")
COORDINATE = rule("copy.coordinate", "9.7.10.28.5.1", "A store or reduce starts at non-negative coordinates")

FOUR_ROWS = (Mode.TILE_GATHER4, Mode.TILE_SCATTER4)
READ_MODES = (Mode.TILE, Mode.IM2COL, Mode.IM2COL_W, Mode.IM2COL_W_128, Mode.TILE_GATHER4)
REDUCE_MODES = (Mode.TILE, Mode.IM2COL, Mode.IM2COL_W)
STORE_MODES = (*REDUCE_MODES, Mode.TILE_SCATTER4)

_RANKS = {
    Mode.TILE: (1, 2, 3, 4, 5),
    Mode.IM2COL: (3, 4, 5),
    Mode.IM2COL_W: (3, 4, 5),
    Mode.IM2COL_W_128: (3, 4, 5),
    Mode.TILE_GATHER4: (2,),
    Mode.TILE_SCATTER4: (2,),
}
# What each offset must stay below: by rank for im2col, and wHalo and wOffset for the wide modes.
_IM2COL_LIMITS = {3: (65536,), 4: (256, 256), 5: (32, 32, 32)}
_WIDE_LIMITS = {Mode.IM2COL_W: (512, 32), Mode.IM2COL_W_128: (32, 32)}
_SHARED_ALIGNMENT = 128


def _mode_of(form: Form) -> Mode:
    return form.get("mode", Mode) or Mode.TILE


def _coordinate_count(mode: Mode, rank: int) -> int:
    """Gather and scatter take one column and four rows."""
    return 5 if mode in FOUR_ROWS else rank


def _rank(mode: Mode, coordinates: int) -> int:
    return 2 if mode in FOUR_ROWS else coordinates


def _offset_limits(form: Form) -> Sequence[int]:
    if _mode_of(form) is Mode.IM2COL:
        return _IM2COL_LIMITS.get(form.number("rank") or 0, ())
    return _WIDE_LIMITS.get(_mode_of(form), ())


# Fields that all tensor copies have.

_ANY_COORDINATES = roles.values("start, innermost first", 32, signed=True)
_CHECKED_COORDINATES = roles.values("start, innermost first", 32, signed=True, checked=True)
_OFFSETS = roles.values("im2col offsets, or wHalo and wOffset", 16, checked=True)
_MODE = roles.qualifier("how the box walks the tensor", Mode)

# Their spellings in PTX.

_RANK = each("rank", ".{}d", range(1, 6))
_READ_MODE = TraitText("mode", {mode: f".{mode}".replace("_", "::") for mode in Mode})
_WRITE_MODE = TraitText(
    "mode", {**_READ_MODE.spellings, Mode.IM2COL: ".im2col_no_offs", Mode.IM2COL_W: ".im2col_no_offs::w"}
)
_NO_OFFSETS = dict.fromkeys(("im2col", "im2col::w"), "Stores and reduces spell it .im2col_no_offs.")
_BOX_SLOT = bracketed("tensor_map", *overrides.PTX_SLOTS, PtxSlot("coordinates", OperandShape.VECTOR))
_OFFSETS_SLOT = PtxSlot("offsets", OperandShape.VECTOR, optional=True)

# In LLVM IR.

_MAP_PARAM, _SOURCE_PARAM = Param("tensor_map", GENERIC), Param("src", SHARED)
_COORDINATES_PARAM = Param(
    "coordinates", "i32", length=lambda form: _coordinate_count(_mode_of(form), form.number("rank") or 0)
)
_READ_PARAMS = (_MAP_PARAM, _COORDINATES_PARAM, Param("offsets", "i16", length=lambda form: len(_offset_limits(form))))
_WRITE_PARAMS = (_SOURCE_PARAM, _MAP_PARAM, _COORDINATES_PARAM)


def _name(direction: str, modes: Sequence[Mode], *between: TraitText) -> tuple[str | TraitText, ...]:
    mode = TraitText("mode", {mode: f".{mode}".replace("_", ".") for mode in modes})
    return f"cp.async.bulk.tensor.{direction}", *between, mode, _RANK


def _with_overrides(plain: Llvm) -> Iterator[Llvm]:
    """An intrinsic of LLVM 24 and its override variants, whose extra arguments follow the tensor map."""
    yield attrs.evolve(plain, when={**plain.when, "override": None})
    place = plain.params.index(_MAP_PARAM) + 1
    for override, params in overrides.PARAMS.items():
        yield attrs.evolve(
            plain,
            name=(*plain.name[:-1], f".override.{override}", _RANK),
            params=(*plain.params[:place], *params, *plain.params[place:]),
            when={**plain.when, "override": override},
        )


# In MLIR.

_BOX_VALUE, _OFFSETS_VALUE = Value("coordinates", "box"), Value("offsets", "im2col")
_PREDICATE_VALUE = Value(PREDICATE, PREDICATE)
_LOAD_MODE = mlir.named("mode", "mode", "tma_load_mode<{}>", READ_MODES, default=Mode.TILE)
# The reader takes every mode, so that a wrong one gets the family's own message.
_STORE_MODE = mlir.named("mode", "mode", "tma_store_mode<{}>", Mode, default=Mode.TILE)


class TensorCopy(AnyCopy):
    """The base class of the copies through a tensor map. Gather and scatter take one column and then four rows."""

    __slots__ = ()
    if TYPE_CHECKING:

        @property
        def mode(self) -> Mode: ...
        @property
        def coordinates(self) -> Operands: ...

    @property
    def rank(self) -> int:
        return _rank(self.mode, len(tuple(self.coordinates)))


class _TensorFamily(bulk.CopyFamily):
    """The rules that all copies through a tensor map share."""

    listed_as = "tensor-copy"
    shown = ("rank",)
    modes: ClassVar[Sequence[Mode]] = READ_MODES

    def settle(self, fields: Fields) -> Iterator[Finding]:
        yield from super().settle(fields)
        yield from overrides.settle(fields)

    def derived(self, form: Form) -> Traits:
        return {"rank": _rank(_mode_of(form), form.length("coordinates") or 0), **overrides.derived(form)}

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        yield from overrides.faults(form)
        mode, given, offsets = _mode_of(form), form.length("coordinates") or 0, form.shared.length("offsets")
        if mode not in self.modes:
            yield MODE.error(f"mode is {mode}, must be {one_of(self.modes)} for a {self.name}")
        wanted = [_coordinate_count(mode, rank) for rank in _RANKS[mode]]
        if given not in wanted:
            yield COPY_RANK.error(f"{count(given, 'coordinate')} given, mode {mode} needs {one_of(wanted)}")
        elif offsets is not None and offsets != (needed := len(_offset_limits(form))):
            yield COPY_RANK.error(f"{count(offsets, 'offset')} given, {form.number('rank')}d {mode} needs {needed}")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        mode, rank, given = _mode_of(form), spelled.number("rank"), form.length("coordinates")
        if rank is None:
            return
        if given != (needed := _coordinate_count(mode, rank)):
            yield COPY_RANK.error(f"{rank}d {mode} needs {count(needed, 'coordinate')}, not {given}")
        elif rank != form.number("rank"):
            yield COPY_RANK.error(f"mode {mode} is {form.number('rank')}d, not {rank}d")

    def features(self, form: Form) -> Iterator[Feature]:
        yield from super().features(form)
        mode = _mode_of(form)
        if mode is Mode.IM2COL_W and self.modes is not READ_MODES:
            yield targets.WIDE_STORE
        elif mode in (Mode.IM2COL_W, Mode.TILE_GATHER4) and form.shared.get("space", Space) is Space.CTA:
            yield targets.CTA_LOAD_MODES
        elif mode not in (Mode.TILE, Mode.IM2COL):
            yield targets.MORE_COPY_MODES

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        yield from overrides.value_faults(form, values)
        for name in ("dst", "src"):
            if misalignment(values, name, _SHARED_ALIGNMENT) and not misalignment(values, name, bulk.UNIT):
                message = f"{name} should be a multiple of {_SHARED_ALIGNMENT} bytes for a tensor copy"
                yield name, ALIGNMENT.warning(message)
        for index, limit in enumerate(_offset_limits(form)):
            for offset in values.get(f"offsets[{index}]", ()):
                if offset.value >= limit:
                    least = offset.value if offset.mask.bit_count() == 16 else f"at least {offset.value}"
                    where = f"{form.number('rank')}d {_mode_of(form)}"
                    yield "offsets", OFFSET.error(f"offsets[{index}] is {least}, must be below {limit} for {where}")

    def sample_settings(self) -> Iterator[Fields]:
        for mode in self.modes:
            for rank in _RANKS[mode]:
                setting: Fields = {
                    "mode": mode,
                    "coordinates": [f"%c{i}" for i in range(_coordinate_count(mode, rank))],
                }
                if "offsets" in self.operands:
                    setting["offsets"] = [
                        f"%o{i}" for i, _ in enumerate(_offset_limits(self.form(setting | {"rank": rank})))
                    ]
                yield setting | overrides.NONE
                # A validity report has no bearing on an override, and would multiply the samples by six.
                if "valid_pattern" in self.qualifiers:
                    setting["valid_pattern"] = ValidPattern.DISABLED
                yield from (setting | override for override in overrides.samples(rank))

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        found: dict[str, Sequence[Fields]] = {COPY_RANK.name: [{"coordinates": ()}, {"coordinates": (0,) * 6}]}
        found[overrides.OVERRIDE.name] = [{"override_address": None, "override_dims": (1,)}]
        limits = _offset_limits(form) if "offsets" in self.operands else ()
        if limits and limits[0] < 1 << 16:
            found[OFFSET.name] = [{"offsets": limits}]
        return found


@attrs.frozen(kw_only=True)
class TensorLoad(AnyLoad, TensorCopy):
    """cp.async.bulk.tensor from global to shared memory: a TMA load of the box at `coordinates`.

    >>> from gpudesc.intrinsics import TensorLoad
    >>> load = TensorLoad(dst="%tile", tensor_map="%map", coordinates=["%k", "%m"], mbarrier="%full")
    >>> load.rank, load.pack(22).name
    (2, 'llvm.nvvm.cp.async.bulk.tensor.g2s.tile.2d')
    """

    tensor_map: Operand = attrs.field(metadata=roles.tensor_map())
    coordinates: Operands = attrs.field(metadata=_ANY_COORDINATES)
    mode: Mode = attrs.field(default=Mode.TILE, converter=to_mode, metadata=_MODE)
    offsets: Operands = attrs.field(default=(), metadata=_OFFSETS)
    cta_group: int | None = attrs.field(
        default=None,
        metadata=roles.qualifier("2 lets the mbarrier lie in the peer CTA", (None, 1, 2), needs=targets.LOAD_CTA_GROUP),
    )
    override_address: Operand | None = attrs.field(default=None, metadata=overrides.GLOBAL_ADDRESS)
    override_dims: Operands | None = attrs.field(default=None, metadata=overrides.GLOBAL_DIMS)
    override_lower_strides: Operands | None = attrs.field(default=None, metadata=overrides.LOWER_STRIDES)
    override_upper_strides: Operand | None = attrs.field(default=None, metadata=overrides.UPPER_STRIDES)


_LOAD_GROUP = llvm.choice("cta_group", (None, 1, 2))


def _older_load(destination: Sequence[Param], *group: Param) -> Llvm:
    params = (*destination, *_READ_PARAMS, *bulk.MASK_AND_HINT_22, *group)
    return Llvm(_name("g2s", (Mode.TILE, Mode.IM2COL)), params, bulk.IN_CLUSTER)


def _loads_24() -> Iterator[Llvm]:
    params = *bulk.TO_CLUSTER, *_READ_PARAMS, *bulk.MASK_AND_HINT_24, _LOAD_GROUP, bulk.PATTERN
    for row in _with_overrides(Llvm(_name("g2s", READ_MODES), params, bulk.IN_CLUSTER, suffix=(MASK_SUFFIX,))):
        if row.when["override"] in (None, overrides.ADDRESS_ONLY):
            yield row
            continue
        # With sizes the mask has 32 bits even if it is absent, so the name has no suffix.
        wide = tuple(p._replace(type="i32") if p is bulk.MASK_AND_HINT_24[0] else p for p in row.params)
        for bits in MASK_WIDTHS:
            yield Llvm(row.name, wide, {**row.when, "multicast_bits": bits})
    to_cta = *bulk.TO_CTA, *_READ_PARAMS, HINT, USE_HINT, bulk.PATTERN
    yield from _with_overrides(Llvm(_name("g2s.cta", READ_MODES), to_cta, bulk.IN_CTA))


@family_of(TensorLoad)
class _TensorLoadFamily(_TensorFamily, bulk.LoadFamily):
    name = "tensor-load"
    effects = (
        Copies("tensor_map", "dst", coordinates="coordinates"),
        Reads("tensor_map", Memory.GLOBAL),
        Writes("dst", Memory.SHARED),
        Completes("mbarrier"),
        Multicasts("multicast_mask"),
    )
    ptx = Ptx(
        "cp.async.bulk.tensor",
        (
            _RANK,
            *bulk.TO_SHARED,
            _READ_MODE,
            bulk.SIGNAL,
            bulk.VALIDITY,
            each("cta_group", ".cta_group::{}", (1, 2), [None]),
            *MASK_MODIFIERS,
            HINTED,
            *overrides.MODIFIERS,
        ),
        (bracketed("dst"), _BOX_SLOT, bracketed("mbarrier"), _OFFSETS_SLOT, MASK_SLOT, HINT_SLOT),
        synonyms=bulk.LOAD_SYNONYMS,
        may_omit=("mode",),
    )
    llvm: ClassVar = {
        22: (
            Llvm(
                _name("g2s", READ_MODES),
                (*bulk.TO_CLUSTER, *_READ_PARAMS, *bulk.MASK_AND_HINT_22, _LOAD_GROUP),
                bulk.IN_CLUSTER,
            ),
            Llvm(_name("g2s.cta", READ_MODES), (*bulk.TO_CTA, *_READ_PARAMS, HINT, USE_HINT), bulk.IN_CTA),
        ),
        24: tuple(_loads_24()),
    }
    upgraded: ClassVar = {
        22: (_older_load(bulk.TO_CLUSTER), _older_load(bulk.TO_CTA), _older_load(bulk.TO_CTA, _LOAD_GROUP))
    }
    mlir = mlir.in_every_version(
        Mlir(
            ("cp.async.bulk.tensor.shared.cluster.global",),
            (
                *mlir.positional("dst tensor_map"),
                _BOX_VALUE,
                Value("mbarrier"),
                _OFFSETS_VALUE,
                MASK_VALUE,
                HINT_VALUE,
                _PREDICATE_VALUE,
            ),
            (
                _LOAD_MODE,
                Property("space", "isCTAOnly = {}", {Space.CTA: "true"}, "cta_only", default=Space.CLUSTER),
                mlir.named("cta_group", "group", "cta_group<cta_{}>", (1, 2), default=None),
            ),
            has_segments=True,
            typed=("dst", "tensor_map"),
            limits={
                PREDICATE: {"mode": [Mode.TILE, Mode.IM2COL], "space": [Space.CLUSTER]},
                "cta_group": {"space": [Space.CLUSTER]},
            },
        )
    )

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if (group := form.number("cta_group")) not in (None, 1, 2):
            yield COPY_FORM.error(f"cta_group is {quote(group)}, must be 1, 2 or left out")


@attrs.frozen(kw_only=True)
class TensorPrefetch(TensorCopy):
    """cp.async.bulk.prefetch.tensor, which brings the box at `coordinates` into the L2 cache.

    >>> from gpudesc.intrinsics import TensorPrefetch
    >>> print(TensorPrefetch(tensor_map="%map", coordinates=["%k", "%m"]).to_ptx())
    cp.async.bulk.prefetch.tensor.2d.L2.global.tile [%map, {%k, %m}];
    """

    tensor_map: Operand = attrs.field(metadata=roles.tensor_map())
    coordinates: Operands = attrs.field(metadata=_ANY_COORDINATES)
    mode: Mode = attrs.field(default=Mode.TILE, converter=to_mode, metadata=_MODE)
    offsets: Operands = attrs.field(default=(), metadata=_OFFSETS)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    evict_last: bool = attrs.field(default=False, metadata=bulk.KEEP_IN_L2)
    override_address: Operand | None = attrs.field(default=None, metadata=overrides.GLOBAL_ADDRESS)
    override_dims: Operands | None = attrs.field(default=None, metadata=overrides.GLOBAL_DIMS)
    override_lower_strides: Operands | None = attrs.field(default=None, metadata=overrides.LOWER_STRIDES)
    override_upper_strides: Operand | None = attrs.field(default=None, metadata=overrides.UPPER_STRIDES)


_PREFETCH = Llvm(_name("prefetch", READ_MODES), (*_READ_PARAMS, HINT, USE_HINT))
_PREFETCH_WITH_PRIORITY = Llvm(
    _name("prefetch.evict.priority", READ_MODES), (*_READ_PARAMS, bulk.PRIORITY), {"evict_last": True}
)


@family_of(TensorPrefetch)
class _TensorPrefetchFamily(_TensorFamily):
    name = "tensor-prefetch"
    ptx = Ptx(
        "cp.async.bulk.prefetch.tensor",
        (_RANK, ".L2.global", _READ_MODE, HINTED, bulk.EVICTION, *overrides.MODIFIERS),
        (_BOX_SLOT, _OFFSETS_SLOT, HINT_SLOT),
        may_omit=("mode",),
    )
    llvm: ClassVar = {22: (_PREFETCH,), 24: (*_with_overrides(_PREFETCH_WITH_PRIORITY), *_with_overrides(_PREFETCH))}
    mlir = mlir.in_every_version(
        Mlir(
            ("cp.async.bulk.tensor.prefetch",),
            (Value("tensor_map"), _BOX_VALUE, _OFFSETS_VALUE, HINT_VALUE),
            (_LOAD_MODE,),
            has_segments=True,
            typed=("tensor_map",),
        )
    )

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        yield from bulk.eviction_faults(form)


@attrs.frozen(kw_only=True)
class TensorWrite(TensorCopy):
    """The fields that `TensorStore` and `TensorReduce` share."""

    src: Operand = attrs.field(metadata=SOURCE)
    tensor_map: Operand = attrs.field(metadata=roles.tensor_map())
    coordinates: Operands = attrs.field(metadata=_CHECKED_COORDINATES)
    mode: Mode = attrs.field(default=Mode.TILE, converter=to_mode, metadata=_MODE)
    cache_hint: Operand | None = attrs.field(default=None, metadata=CACHE_HINT)
    override_address: Operand | None = attrs.field(default=None, metadata=overrides.GLOBAL_ADDRESS)
    override_dims: Operands | None = attrs.field(default=None, metadata=overrides.GLOBAL_DIMS)
    override_lower_strides: Operands | None = attrs.field(default=None, metadata=overrides.LOWER_STRIDES)
    override_upper_strides: Operand | None = attrs.field(default=None, metadata=overrides.UPPER_STRIDES)


_WRITE_EFFECTS = Reads("src", Memory.SHARED), Writes("tensor_map", Memory.GLOBAL), Enqueues(Queue.BULK_COPIES)
_WRITE_SLOTS = _BOX_SLOT, bracketed("src"), HINT_SLOT
_WRITE_VALUES = *mlir.positional("tensor_map src"), _BOX_VALUE, HINT_VALUE


def _write_ops(plain: Mlir) -> Mapping[int, Sequence[Mlir]]:
    """The MLIR ops of a store or reduce, by version. MLIR 24 has a second op, for the overrides."""
    operands = *mlir.positional("tensor_map src override_address"), _BOX_VALUE, *overrides.SIZE_VALUES, HINT_VALUE
    overriding = Mlir(
        (*plain.name, ".override"),
        operands,
        plain.properties,
        when={"override_address?": True},
        has_segments=True,
        typed=("tensor_map", "src", "override_address"),
    )
    return {22: (plain,), 24: (overriding, plain)}


class _WriteFamily(_TensorFamily):
    """The rules that tensor stores and reduces share."""

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        yield from super().value_faults(form, values, target)
        if _mode_of(form) is Mode.TILE_SCATTER4 and target in targets.WIDE_STORE:
            return
        for index in range(form.length("coordinates") or 0):
            for coordinate in values.get(f"coordinates[{index}]", ()):
                if (number := signed(coordinate.value, 32)) < 0:
                    shown = number if coordinate.mask.bit_count() == 32 else "negative"
                    message = f"coordinates[{index}] is {shown}; only loads may start below 0"
                    yield "coordinates", COORDINATE.error(message)

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        found = dict(super().mistakes(form))
        found[MODE.name] = [{"mode": Mode.TILE_GATHER4, "coordinates": (0,) * 5}]
        if _mode_of(form) is not Mode.TILE_SCATTER4:
            found[COORDINATE.name] = [{"coordinates": (-16,) * (form.length("coordinates") or 0)}]
        return found


@attrs.frozen(kw_only=True)
class TensorStore(TensorWrite):
    """cp.async.bulk.tensor from shared to global memory: a TMA store of the box at `coordinates`.

    >>> from gpudesc.intrinsics import TensorStore
    >>> print(TensorStore(src="%tile", tensor_map="%map", coordinates=["%n", "%m"]).to_ptx())
    cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%map, {%n, %m}], [%tile];
    """


@family_of(TensorStore)
class _TensorStoreFamily(_WriteFamily):
    name = "tensor-store"
    effects = (Copies("src", "tensor_map", coordinates="coordinates"), *_WRITE_EFFECTS)
    modes = STORE_MODES
    ptx = Ptx(
        "cp.async.bulk.tensor",
        (_RANK, ".global", ".shared::cta", _WRITE_MODE, ".bulk_group", HINTED, *overrides.MODIFIERS),
        _WRITE_SLOTS,
        marks=("bulk_group", "global shared::cta"),
        may_omit=("mode",),
        slips=_NO_OFFSETS,
    )
    llvm: ClassVar = {
        22: (Llvm(_name("s2g", (Mode.TILE, Mode.IM2COL, Mode.TILE_SCATTER4)), (*_WRITE_PARAMS, HINT, USE_HINT)),),
        24: tuple(_with_overrides(Llvm(_name("s2g", STORE_MODES), (*_WRITE_PARAMS, HINT, USE_HINT)))),
    }
    mlir = _write_ops(
        Mlir(
            ("cp.async.bulk.tensor.global.shared.cta",),
            (*_WRITE_VALUES, _PREDICATE_VALUE),
            (_STORE_MODE,),
            has_segments=True,
            typed=("tensor_map", "src"),
            limits={PREDICATE: {"cache_hint?": [False], "mode": [Mode.TILE]}},
        )
    )


@attrs.frozen(kw_only=True)
class TensorReduce(TensorWrite):
    """cp.reduce.async.bulk.tensor: a TMA store that combines the box with what global memory holds.

    >>> from gpudesc.intrinsics import TensorReduce
    >>> print(TensorReduce(src="%tile", tensor_map="%map", coordinates=["%x"], reduction="add").to_ptx())
    cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.tile.bulk_group [%map, {%x}], [%tile];
    """

    reduction: Reduction = attrs.field(
        converter=to_reduction, metadata=roles.qualifier("how it combines with global memory", Reduction)
    )


_REDUCTION = each("reduction", ".{}", Reduction)
_REDUCTION_PARAM = llvm.choice("reduction", Reduction)


@family_of(TensorReduce)
class _TensorReduceFamily(_WriteFamily):
    name = "tensor-reduce"
    effects = (Copies("src", "tensor_map", coordinates="coordinates", reduction="reduction"), *_WRITE_EFFECTS)
    modes = REDUCE_MODES
    ptx = Ptx(
        "cp.reduce.async.bulk.tensor",
        (_RANK, ".global", ".shared::cta", _REDUCTION, _WRITE_MODE, ".bulk_group", HINTED, *overrides.MODIFIERS),
        _WRITE_SLOTS,
        may_omit=("mode",),
        slips=_NO_OFFSETS,
    )
    llvm: ClassVar = {
        22: (Llvm(_name("reduce", (Mode.TILE, Mode.IM2COL), _REDUCTION), (*_WRITE_PARAMS, HINT, USE_HINT)),),
        24: tuple(
            _with_overrides(Llvm(_name("reduce", REDUCE_MODES), (*_WRITE_PARAMS, HINT, _REDUCTION_PARAM, USE_HINT)))
        ),
    }
    mlir = _write_ops(
        Mlir(
            ("cp.async.bulk.tensor.reduce",),
            _WRITE_VALUES,
            (mlir.named("reduction", "redKind", "tma_redux_kind<{}>", Reduction, short_name="reduction"), _STORE_MODE),
            has_segments=True,
            typed=("tensor_map", "src"),
        )
    )
