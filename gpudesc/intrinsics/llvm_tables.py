"""Intrinsic names and signatures by LLVM version. A new LLVM is a new table here."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from gpudesc.descriptors.instruction_rules import PLAIN_KINDS, SCALED_KINDS
from gpudesc.intrinsics import bulk, mma, tensor
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.templates import Piece, each, flag
from gpudesc.intrinsics.vocabulary import Collector, Mode, Reduction, Space, ValidPattern

GENERIC, GLOBAL, SHARED, TENSOR, CLUSTER = ("ptr", *(f"ptr addrspace({space})" for space in (1, 3, 6, 7)))


class Param(NamedTuple):
    """Arguments that come from one field.

    A "value" is passed as it is, and left out if the name says that the field is absent. An "immediate" must be a
    constant, and is the field's key in `codes` if there are any. A "padded" field is 0 when absent, which its "flag"
    then says. `length` spreads a sequence over several arguments.
    """

    field: str
    type: str | Piece
    how: Literal["value", "immediate", "padded", "flag"] = "value"
    codes: Mapping[int, Any] | None = None
    length: Callable[[Mapping[str, Any]], int] | None = None


class Form(NamedTuple):
    """A group of intrinsics. Their names follow `llvm.nvvm.`, and `when` holds the traits that all of them share."""

    cls: type[Intrinsic]
    name: tuple[str | Piece, ...]
    params: tuple[Param, ...]
    when: Mapping[str, Any] = {}

    def appending(self, *params: Param) -> "Form":
        return self._replace(params=(*self.params, *params))


def _choice(field: str, values: Any, start: int = 0) -> Param:
    return Param(field, "i32", "immediate", dict(enumerate(values, start)))


def _modes(modes: tuple[Mode, ...]) -> tuple[Piece, Piece]:
    return Piece("mode", {mode: f".{mode}".replace("_", ".") for mode in modes}), each("rank", ".{}d", range(1, 6))


_SP, _SPACE = flag("metadata?", ".sp"), Piece("a_in_tmem", {False: ".shared", True: ".tensor"})
_SCALED, _ASHIFT = flag("scale_input_d?", ".scale_d"), flag("ashift", ".ashift")
MMA_HEAD = (
    Param("d", TENSOR),
    Param("a", Piece("a_in_tmem", {False: "i64", True: TENSOR})),
    Param("b", "i64"),
    Param("idesc", "i32"),
    Param("enable_input_d", "i1"),
    Param("metadata", TENSOR),
)
SCALE = Param("scale_input_d", "i64", "immediate")
LANES = Param("disable_output_lane", Piece("cta_group", {1: "<4 x i32>", 2: "<8 x i32>"}))
_GROUP, _COLLECTOR_A, _COLLECTOR_B = (
    _choice("cta_group", (1, 2), 1),
    *(_choice(f"collector_{x}", Collector) for x in "ab"),
)


def _mma_forms(kinds: Param, *last: Param) -> dict[str, Form]:
    block = each("kind", ".{}", SCALED_KINDS), ".block_scale", each("block_size", ".block{}", (16, 32), [None])
    return {
        "mma": Form(
            mma.Mma,
            ("tcgen05.mma", _SP, _SPACE, _SCALED, _ASHIFT),
            (*MMA_HEAD, SCALE, kinds, _GROUP, _COLLECTOR_A, *last),
            {"disable_output_lane?": False},
        ),
        "mma with lanes": Form(
            mma.Mma,
            ("tcgen05.mma", _SP, _SPACE, _SCALED, each("cta_group", ".disable_output_lane.cg{}", (1, 2)), _ASHIFT),
            (*MMA_HEAD, SCALE, LANES, kinds, _COLLECTOR_A, *last),
            {"disable_output_lane?": True},
        ),
        "block scale": Form(
            mma.BlockScaledMma,
            ("tcgen05.mma", _SP, _SPACE, *block),
            (*MMA_HEAD, Param("scale_a", TENSOR), Param("scale_b", TENSOR), _GROUP, _COLLECTOR_A, *last),
        ),
        "ws": Form(
            mma.WeightStationaryMma,
            ("tcgen05.mma.ws", _SP, _SPACE, flag("zero_column_mask?", ".zero_col_mask")),
            (*MMA_HEAD, Param("zero_column_mask", "i64"), kinds, _choice("buffer", range(4)), _COLLECTOR_B),
        ),
    }


_BULK, _TENSOR = "cp.async.bulk", "cp.async.bulk.tensor"
_TO_CLUSTER, _TO_CTA = ((Param("dst", space), Param("mbarrier", SHARED)) for space in (CLUSTER, SHARED))
_IN_CLUSTER, _IN_CTA = {"space": Space.CLUSTER}, {"space": Space.CTA}
_FROM_SHARED, _FROM_GLOBAL, _SIZE = Param("src", SHARED), Param("src", GLOBAL), Param("size", "i32")
_BOX = (
    Param("tensor_map", GENERIC),
    Param("coordinates", "i32", length=lambda traits: tensor.coordinate_count(traits["mode"], traits["rank"])),
)
_OFFSETS = Param("offsets", "i16", length=lambda traits: len(tensor.offset_limits(traits["mode"], traits["rank"])))
_HINT, _USE_HINT = Param("cache_hint", "i64", "padded"), Param("cache_hint", "i1", "flag")
_HINTED = (_HINT, _USE_HINT)
_LOAD_GROUP, _PATTERN = _choice("cta_group", (None, 1, 2)), _choice("valid_pattern", ValidPattern)
_MASK_TYPE = Piece("multicast_bits", {16: "i16", 32: "i32"})
_MASK_SUFFIX = each("multicast_bits", ".i{}", (16, 32))


def _multicast(mask_type: str | Piece) -> tuple[Param, ...]:
    return Param("multicast_mask", mask_type, "padded"), _HINT, Param("multicast_mask", "i1", "flag"), _USE_HINT


LLVM_22 = _mma_forms(_choice("kind", PLAIN_KINDS[:4])) | {
    "tensor load": Form(
        tensor.TensorLoad,
        (f"{_TENSOR}.g2s", *_modes(tensor.READ_MODES)),
        (*_TO_CLUSTER, *_BOX, _OFFSETS, *_multicast("i16"), _LOAD_GROUP),
        _IN_CLUSTER,
    ),
    "tensor load to CTA": Form(
        tensor.TensorLoad,
        (f"{_TENSOR}.g2s.cta", *_modes(tensor.READ_MODES)),
        (*_TO_CTA, *_BOX, _OFFSETS, *_HINTED),
        _IN_CTA,
    ),
    "tensor prefetch": Form(
        tensor.TensorPrefetch, (f"{_TENSOR}.prefetch", *_modes(tensor.READ_MODES)), (*_BOX, _OFFSETS, *_HINTED)
    ),
    "tensor store": Form(
        tensor.TensorStore,
        (f"{_TENSOR}.s2g", *_modes((Mode.TILE, Mode.IM2COL, Mode.TILE_SCATTER4))),
        (_FROM_SHARED, *_BOX, *_HINTED),
    ),
    "tensor reduce": Form(
        tensor.TensorReduce,
        (f"{_TENSOR}.reduce", each("reduction", ".{}", Reduction), *_modes((Mode.TILE, Mode.IM2COL))),
        (_FROM_SHARED, *_BOX, *_HINTED),
    ),
    "load": Form(
        bulk.BulkLoad,
        (f"{_BULK}.global.to.shared.cluster",),
        (*_TO_CLUSTER, _FROM_GLOBAL, _SIZE, *_multicast("i16")),
        _IN_CLUSTER,
    ),
    "load to CTA": Form(
        bulk.BulkLoad, (f"{_BULK}.global.to.shared.cta",), (*_TO_CTA, _FROM_GLOBAL, _SIZE, *_HINTED), _IN_CTA
    ),
    "store": Form(
        bulk.BulkStore,
        (f"{_BULK}.shared.cta.to.global", flag("byte_mask?", ".bytemask")),
        (Param("dst", GLOBAL), _FROM_SHARED, _SIZE, *_HINTED, Param("byte_mask", "i16")),
    ),
    "cluster copy": Form(
        bulk.BulkClusterCopy, (f"{_BULK}.shared.cta.to.cluster",), (*_TO_CLUSTER, _FROM_SHARED, _SIZE)
    ),
    "prefetch": Form(bulk.BulkPrefetch, (f"{_BULK}.prefetch.L2",), (_FROM_GLOBAL, _SIZE, *_HINTED)),
    "commit": Form(bulk.CommitGroup, (f"{_BULK}.commit.group",), ()),
    "wait": Form(bulk.WaitGroup, (f"{_BULK}.wait.group", flag("read", ".read")), (Param("count", "i32", "immediate"),)),
}

_IGNORED, _USE_IGNORED = (
    Param("ignore_oob", "i32", "padded", length=lambda traits: 2),
    Param("ignore_oob", "i1", "flag"),
)
LLVM_24 = (LLVM_22 | _mma_forms(_choice("kind", PLAIN_KINDS), _COLLECTOR_B)) | {
    "tensor load": LLVM_22["tensor load"]._replace(
        name=(*LLVM_22["tensor load"].name, _MASK_SUFFIX),
        params=(*_TO_CLUSTER, *_BOX, _OFFSETS, *_multicast(_MASK_TYPE), _LOAD_GROUP, _PATTERN),
    ),
    "tensor load to CTA": LLVM_22["tensor load to CTA"].appending(_PATTERN),
    "tensor store": LLVM_22["tensor store"]._replace(name=(f"{_TENSOR}.s2g", *_modes(tensor.STORE_MODES))),
    "tensor reduce": Form(
        tensor.TensorReduce,
        (f"{_TENSOR}.reduce", *_modes(tensor.REDUCE_MODES)),
        (_FROM_SHARED, *_BOX, _HINT, _choice("reduction", Reduction), _USE_HINT),
    ),
    "load": LLVM_22["load"]._replace(
        name=(*LLVM_22["load"].name, _MASK_SUFFIX),
        params=(*_TO_CLUSTER, _FROM_GLOBAL, _SIZE, *_multicast(_MASK_TYPE), _PATTERN),
    ),
    "load to CTA": LLVM_22["load to CTA"]._replace(
        params=(*_TO_CTA, _FROM_GLOBAL, _SIZE, _IGNORED, *_HINTED, _USE_IGNORED, _PATTERN)
    ),
}

_OLD_LOAD = LLVM_22["tensor load"]._replace(name=(f"{_TENSOR}.g2s", *_modes((Mode.TILE, Mode.IM2COL))))
_WITHOUT_GROUP = _OLD_LOAD._replace(params=_OLD_LOAD.params[:-1])
# Older forms that LLVM 22 still reads: a destination in shared::cta's address space, and no cta_group.
UPGRADED_BY_22 = {"no group": _WITHOUT_GROUP} | {
    f"shared {index}": form._replace(params=(*_TO_CTA, *form.params[2:]))
    for index, form in enumerate((_OLD_LOAD, _WITHOUT_GROUP, LLVM_22["load"], LLVM_22["cluster copy"]))
}

VERSIONS = {22: LLVM_22, 24: LLVM_24}
