"""How MLIR's nvvm dialect spells each tuple, in the generic form that every version reads."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gpudesc.descriptors.instruction_rules import PLAIN_KINDS, SCALED_KINDS
from gpudesc.intrinsics import bulk, mma, tensor
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.templates import Piece, each, flag
from gpudesc.intrinsics.vocabulary import Collector, Mode, Reduction, Space


class Op(NamedTuple):
    """`operands` are fields, with the types of the LLVM call; "-" is one that no tuple has, and "f?" is in the name.

    A property spells to `name = value`, or to nothing at its default. `segments` says that the op needs
    operandSegmentSizes.
    """

    cls: type[Intrinsic]
    name: tuple[str | Piece, ...]
    operands: str
    properties: tuple[Piece, ...] = ()
    segments: bool = False


def _enum(trait: str, name: str, attribute: str, values: Iterable[Any], silent: Iterable[Any] = ()) -> Piece:
    return each(trait, f"{name} = #nvvm.{attribute.replace('*', '{}')}", values, list(silent))


_SP, _HEAD = flag("metadata?", ".sp"), "d a b idesc enable_input_d metadata?"
_GROUP = _enum("cta_group", "ctaGroup", "cta_group<cta_*>", (1, 2))
_BLOCK = Piece(
    "block_size", {None: ""} | {n: f"blockScale = #nvvm.tcgen05_mma_block_scale<block{n}>" for n in (16, 32)}
)


def _collector(trait: str, name: str) -> Piece:
    return _enum(trait, name, "tcgen05_mma_collectorop<*>", Collector, [Collector.DISCARD])


def _ops(kinds: Iterable[Any], scaled_kind: str, last: tuple[Piece, ...], without: Mode | None) -> tuple[Op, ...]:
    kind, collectors = (
        _enum("kind", "kind", "tcgen05_mma_kind<*>", kinds),
        (_collector("collector_a", "collectorOp"), *last),
    )
    buffer = _enum("buffer", "collectorBBuffer", "tcgen05_mma_collectorb<b*>", range(4))
    load_mode = _enum("mode", "mode", "tma_load_mode<*>", tensor.READ_MODES, [Mode.TILE])
    store_mode = _enum(
        "mode", "mode", "tma_store_mode<*>", (m for m in tensor.STORE_MODES if m is not without), [Mode.TILE]
    )
    only_cta = Piece("space", {Space.CLUSTER: "", Space.CTA: "isCTAOnly = true"})
    copy, tensor_copy = "cp.async.bulk", "cp.async.bulk.tensor"
    return (
        Op(
            mma.Mma,
            ("tcgen05.mma", _SP),
            f"{_HEAD} scale_input_d disable_output_lane",
            (kind, _GROUP, *collectors, flag("ashift", "aShift")),
            True,
        ),
        Op(
            mma.BlockScaledMma,
            ("tcgen05.mma", _SP, ".block_scale"),
            f"{_HEAD} scale_a scale_b",
            (_enum("kind", "kind", f"{scaled_kind}<*>", SCALED_KINDS), _GROUP, _BLOCK, *collectors),
        ),
        Op(
            mma.WeightStationaryMma,
            ("tcgen05.mma.ws", _SP),
            f"{_HEAD} zero_column_mask",
            (kind, buffer, _collector("collector_b", "collectorOp")),
        ),
        Op(
            tensor.TensorLoad,
            (f"{tensor_copy}.shared.cluster.global",),
            "dst tensor_map coordinates mbarrier offsets multicast_mask cache_hint -",
            (load_mode, only_cta, _enum("cta_group", "group", "cta_group<cta_*>", (1, 2), [None])),
            True,
        ),
        Op(
            tensor.TensorPrefetch,
            (f"{tensor_copy}.prefetch",),
            "tensor_map coordinates offsets cache_hint",
            (load_mode,),
            True,
        ),
        Op(
            tensor.TensorStore,
            (f"{tensor_copy}.global.shared.cta",),
            "tensor_map src coordinates cache_hint -",
            (store_mode,),
            True,
        ),
        Op(
            tensor.TensorReduce,
            (f"{tensor_copy}.reduce",),
            "tensor_map src coordinates cache_hint",
            (_enum("reduction", "redKind", "tma_redux_kind<*>", Reduction), store_mode),
            True,
        ),
        Op(
            bulk.BulkLoad,
            (f"{copy}.shared.cluster.global",),
            "dst src mbarrier size multicast_mask cache_hint",
            (),
            True,
        ),
        Op(bulk.BulkStore, (f"{copy}.global.shared.cta",), "dst src size cache_hint byte_mask", (), True),
        Op(bulk.BulkClusterCopy, (f"{copy}.shared.cluster.shared.cta",), "dst src mbarrier size"),
        Op(bulk.BulkPrefetch, (f"{copy}.prefetch",), "src size cache_hint"),
        Op(bulk.CommitGroup, (f"{copy}.commit.group",), ""),
        Op(bulk.WaitGroup, (f"{copy}.wait_group",), "", (flag("read", "read"),)),
    )


OPS: Mapping[int, tuple[Op, ...]] = {
    22: _ops(PLAIN_KINDS[:4], "block_scale_kind", (), Mode.IM2COL_W),
    24: _ops(PLAIN_KINDS, "tcgen05_mma_kind", (_collector("collector_b", "collectorOpB"),), None),
}
