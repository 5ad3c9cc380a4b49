"""How PTX spells each tuple."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from gpudesc.enums import Kind
from gpudesc.intrinsics import bulk, mma, tensor
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.templates import Piece, each, flag
from gpudesc.intrinsics.vocabulary import Collector, Mode, Reduction, Space, ValidPattern
from gpudesc.targets import COLLECTOR_B, SPELLED_16B, VALIDITY_REPORT


class Slot(NamedTuple):
    """An operand. "box" is `[map, {coordinates}]`; "either" is an address or a value; "pair" is two values.

    An optional one is there if a modifier says so or, where none does, if the next operand has its form.
    """

    field: str
    form: Literal["value", "address", "either", "vector", "box", "pair"] = "value"
    optional: bool = False


class Syntax(NamedTuple):
    """`pieces` are printed in order and read in any. `marks` are the modifiers that tell this form from the others."""

    cls: type[Intrinsic]
    pieces: tuple[str | Piece, ...]
    slots: tuple[Slot, ...]
    marks: str
    also: Mapping[str, Mapping[str, Any]] = {}


# Bytes of scale factors in a row, to the block size at base K.
SCALE_VECTORS = {
    Kind.MXF8F6F4: {"1X": 32},
    Kind.MXF4: {"2X": 32},
    Kind.MXF4NVF4: {"2X": 32, "4X": 16},
}

_MMA = flag("metadata?", ".sp"), each("cta_group", ".cta_group::{}", (1, 2)), each("kind", ".kind::{}", Kind)
_COLLECTORS = (
    each("collector_a", ".collector::a::{}", Collector),
    each("collector_b", ".collector::b::{}", Collector, [Collector.DISCARD]),
)
_DISCARD_B = {".collector::b::discard": {"collector_b": Collector.DISCARD, "needs collector": COLLECTOR_B}}
_MMA_HEAD = Slot("d", "address"), Slot("a", "either"), Slot("b"), Slot("metadata", "address", True), Slot("idesc")
_ENABLE = Slot("enable_input_d")

_RANK = each("rank", ".{}d", range(1, 6))
_MODES = {mode: f".{mode}".replace("_", "::") for mode in Mode}
_READ_MODE = Piece("mode", _MODES)
_WRITE_MODE = Piece("mode", _MODES | {Mode.IM2COL: ".im2col_no_offs", Mode.IM2COL_W: ".im2col_no_offs::w"})
_TO_SHARED = each("space", ".shared::{}", Space), ".global"
_SIGNAL = ".mbarrier::complete_tx::bytes"
_VALIDITY = each("valid_pattern", ".mbarrier::report::validity::{}", ValidPattern, [ValidPattern.DISABLED])
_MULTICAST = flag("multicast_mask?", ".multicast::cluster"), Piece("multicast_bits", {16: "", 32: "::32b"})
_LOAD_ALSO: Mapping[str, Mapping[str, Any]] = {
    ".multicast::cluster::16b": {"multicast_mask?": True, "needs 16b": SPELLED_16B},
    ".multicast::cluster::32b": {"multicast_mask?": True, "multicast_bits": 32},
    ".mbarrier::report::disabled": {"valid_pattern": ValidPattern.DISABLED, "needs report": VALIDITY_REPORT},
}
_HINTED = flag("cache_hint?", ".L2::cache_hint")
_DST, _SRC, _MBARRIER = (Slot(name, "address") for name in ("dst", "src", "mbarrier"))
_BOX, _OFFSETS, _SIZE = Slot("tensor_map", "box"), Slot("offsets", "vector", True), Slot("size")
_MASK, _HINT = Slot("multicast_mask", optional=True), Slot("cache_hint", optional=True)

# The first row whose marks all appear, in that order, is the one.
SYNTAXES = (
    Syntax(
        mma.WeightStationaryMma,
        ("tcgen05.mma.ws", *_MMA, each("buffer", ".collector::b{}", range(4)), each("collector_b", "::{}", Collector)),
        (*_MMA_HEAD, _ENABLE, Slot("zero_column_mask", optional=True)),
        "tcgen05 mma ws",
        {f".collector::b{i}::{use}": {"buffer": i, "collector_b": use} for i in range(4) for use in Collector},
    ),
    Syntax(
        mma.BlockScaledMma,
        ("tcgen05.mma", *_MMA, ".block_scale", each("block_size", ".block{}", (16, 32), [None]), *_COLLECTORS),
        (*_MMA_HEAD, Slot("scale_a", "address"), Slot("scale_b", "address"), _ENABLE),
        "tcgen05 mma block_scale",
        _DISCARD_B | {f".scale_vec::{size}": {"scale_vec": size} for size in ("1X", "2X", "4X")},
    ),
    Syntax(
        mma.Mma,
        ("tcgen05.mma", *_MMA, flag("ashift", ".ashift"), *_COLLECTORS),
        (*_MMA_HEAD, Slot("disable_output_lane", "vector", True), _ENABLE, Slot("scale_input_d", optional=True)),
        "tcgen05 mma",
        _DISCARD_B,
    ),
    Syntax(
        tensor.TensorReduce,
        (
            "cp.reduce.async.bulk.tensor",
            _RANK,
            ".global.shared::cta",
            each("reduction", ".{}", Reduction),
            _WRITE_MODE,
            ".bulk_group",
            _HINTED,
        ),
        (_BOX, _SRC, _HINT),
        "cp reduce async bulk tensor",
    ),
    Syntax(
        tensor.TensorPrefetch,
        ("cp.async.bulk.prefetch.tensor", _RANK, ".L2.global", _READ_MODE, _HINTED),
        (_BOX, _OFFSETS, _HINT),
        "cp async bulk prefetch tensor",
    ),
    Syntax(
        tensor.TensorStore,
        ("cp.async.bulk.tensor", _RANK, ".global.shared::cta", _WRITE_MODE, ".bulk_group", _HINTED),
        (_BOX, _SRC, _HINT),
        "cp async bulk tensor global shared::cta",
    ),
    Syntax(
        tensor.TensorLoad,
        (
            "cp.async.bulk.tensor",
            _RANK,
            *_TO_SHARED,
            _READ_MODE,
            _SIGNAL,
            _VALIDITY,
            each("cta_group", ".cta_group::{}", (1, 2), [None]),
            *_MULTICAST,
            _HINTED,
        ),
        (_DST, _BOX, _MBARRIER, _OFFSETS, _MASK, _HINT),
        "cp async bulk tensor",
        _LOAD_ALSO,
    ),
    Syntax(bulk.CommitGroup, ("cp.async.bulk.commit_group",), (), "cp async bulk commit_group"),
    Syntax(
        bulk.WaitGroup,
        ("cp.async.bulk.wait_group", flag("read", ".read")),
        (Slot("count"),),
        "cp async bulk wait_group",
    ),
    Syntax(
        bulk.BulkPrefetch, ("cp.async.bulk.prefetch.L2.global", _HINTED), (_SRC, _SIZE, _HINT), "cp async bulk prefetch"
    ),
    Syntax(
        bulk.BulkStore,
        ("cp.async.bulk.global.shared::cta.bulk_group", _HINTED, flag("byte_mask?", ".cp_mask")),
        (_DST, _SRC, _SIZE, _HINT, Slot("byte_mask", optional=True)),
        "cp async bulk global shared::cta",
    ),
    Syntax(
        bulk.BulkClusterCopy,
        (f"cp.async.bulk.shared::cluster.shared::cta{_SIGNAL}",),
        (_DST, _SRC, _SIZE, _MBARRIER),
        "cp async bulk shared::cluster shared::cta",
    ),
    Syntax(
        bulk.BulkLoad,
        ("cp.async.bulk", *_TO_SHARED, _SIGNAL, _VALIDITY, *_MULTICAST, _HINTED, flag("ignore_oob?", ".ignore_oob")),
        (_DST, _SRC, _SIZE, Slot("ignore_oob", "pair", True), _MBARRIER, _MASK, _HINT),
        "cp async bulk",
        _LOAD_ALSO,
    ),
)
